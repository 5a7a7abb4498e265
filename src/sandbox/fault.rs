//! The error for an engine that failed.

use crate::model::failure::{DISK_FULL_HINT, is_disk_full, outside};

pub fn engine_failed(doing: &str, why: impl AsRef<str>) -> anyhow::Error {
    let why = why.as_ref().trim();
    let hint = if is_disk_full(why) {
        DISK_FULL_HINT
    } else {
        "check the engine with `probe doctor`, and run the command again"
    };
    outside(format!("the engine failed while {doing}: {why}"), hint)
}
