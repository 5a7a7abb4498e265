//! The JSON of `reduce`.

use std::collections::{BTreeMap, BTreeSet};

use pep440_rs::Version;
use serde::Serialize;

use crate::ops::reduce::shrinking::Reduction;
use crate::report::json::object::JsonObject;

#[derive(Serialize)]
struct ReducedJson<'a> {
    script: Option<String>,
    /// `null` for one that is not text.
    files: BTreeMap<String, Option<String>>,
    dependencies: BTreeSet<String>,
    lines: usize,
    lines_before: usize,
    affected: &'a Option<Version>,
    clean: Vec<&'a Version>,
    runs: usize,
    finished: bool,
    confirmed: bool,
}

#[derive(Serialize)]
pub struct ReduceKeys<'a> {
    reduced: ReducedJson<'a>,
}

impl<'a> ReduceKeys<'a> {
    pub fn of(reduction: &'a Reduction) -> Self {
        let best = reduction.best().unwrap_or_default();
        let reduced = ReducedJson {
            script: reduction.script(),
            lines: best.lines(),
            lines_before: reduction.steps.first().map_or(0, |whole| whole.lines()),
            files: best.files,
            dependencies: best.dependencies,
            affected: &reduction.affected,
            clean: reduction.clean.iter().map(|it| &it.0).collect(),
            runs: reduction.runs,
            finished: reduction.is_finished,
            confirmed: reduction.is_confirmed,
        };
        Self { reduced }
    }
}

pub fn reduce(reduction: &Reduction) -> JsonObject<'_> {
    JsonObject::of_batch(&reduction.batch, ReduceKeys::of(reduction))
}
