//! The keys of `doctor` and `gc`.

use serde::Serialize;

use crate::model::hint::Reader;
use crate::ops::machine::doctor::{Check, Health};
use crate::ops::machine::gc::GcResult;
use crate::report::json::object::JsonObject;

#[derive(Serialize)]
struct DoctorJson<'a> {
    checks: Vec<CheckJson<'a>>,
}

#[derive(Serialize)]
pub struct CheckJson<'a> {
    pub name: &'a str,
    pub status: &'static str,
    pub detail: &'a str,
    pub remedy: Option<String>,
}

#[derive(Serialize)]
struct GcJson<'a> {
    dry_run: bool,
    images: &'a [String],
    files: usize,
    freed_bytes: u64,
    kept_bytes: u64,
}

impl<'a> CheckJson<'a> {
    pub fn of(check: &'a Check) -> Self {
        let (status, detail, remedy) = match &check.health {
            Health::Good(detail) => ("ok", detail.as_str(), None),
            Health::Weak(failure) => (
                "warning",
                &*failure.message,
                Some(failure.hint_for(Reader::Terminal)),
            ),
            Health::Broken(failure) => (
                "failed",
                &*failure.message,
                Some(failure.hint_for(Reader::Terminal)),
            ),
            Health::Unchecked => ("unchecked", "it needs a check above to pass", None),
        };
        Self {
            name: check.name,
            status,
            detail,
            remedy,
        }
    }
}

pub fn doctor(checks: &[Check]) -> JsonObject<'static> {
    JsonObject::plain(DoctorJson {
        checks: checks.iter().map(CheckJson::of).collect(),
    })
}

pub fn gc(result: &GcResult) -> JsonObject<'static> {
    JsonObject::plain(GcJson {
        dry_run: result.dry_run,
        images: &result.from_engine,
        files: result.files,
        freed_bytes: result.freed_bytes,
        kept_bytes: result.kept_bytes,
    })
}
