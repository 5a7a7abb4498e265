//! The error for an engine that failed.

use crate::model::failure::{is_disk_full, outside};
use crate::model::hint::Hint;

pub fn engine_failed(doing: &str, why: impl AsRef<str>) -> anyhow::Error {
    let why = why.as_ref().trim();
    let hint = if is_disk_full(why) {
        Hint::DiskFull
    } else {
        Hint::CheckEngine
    };
    outside(format!("the engine failed while {doing}: {why}"), hint)
}
