//! The JSON of `check`.

use serde::Serialize;

use crate::model::change::verdict::{CheckReason, CheckResult};
use crate::ops::check::operation::ChangeCheck;
use crate::report::check::{comment, explanation};
use crate::report::json::object::JsonObject;

#[derive(Serialize)]
struct CheckedJson<'a> {
    name: &'a str,
    result: CheckResult,
    reason: CheckReason,
    explanation: String,
    before: &'a Option<String>,
    after: &'a Option<String>,
}

#[derive(Serialize)]
struct ChangeJson<'a> {
    result: CheckResult,
    project: &'a str,
    base_commit: &'a str,
    test: Option<&'a str>,
    comment: String,
}

#[derive(Serialize)]
pub struct CheckKeys<'a> {
    checked: Vec<CheckedJson<'a>>,
    check: ChangeJson<'a>,
}

impl<'a> CheckKeys<'a> {
    pub fn of(check: &'a ChangeCheck) -> Self {
        let each = check.checked.iter().map(|it| CheckedJson {
            name: &it.name,
            result: it.reason.result(),
            reason: it.reason,
            explanation: explanation(it.reason, &check.project),
            before: &it.before,
            after: &it.after,
        });
        Self {
            checked: each.collect(),
            check: ChangeJson {
                result: check.result(),
                project: &check.project,
                base_commit: &check.base_commit,
                test: check.test.as_ref().map(|test| &*test.text),
                comment: comment(check),
            },
        }
    }
}

pub fn check(check: &ChangeCheck) -> JsonObject<'_> {
    JsonObject::of_batch(&check.batch, CheckKeys::of(check))
}
