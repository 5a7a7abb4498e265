//! A report from its text to its comment, against the plain recipe on two releases.

use std::fs;

use serde_json::Value;

use crate::measure::{stdout, timed};
use crate::recipe::Recipe;
use crate::subject::Subject;

const REPORT: &str = include_str!("../../docs/examples/report.md");

pub fn against_two_releases([docker, native]: &[Subject; 2]) -> String {
    let report = match std::env::var("TRIAGE_REPORT") {
        Ok(path) => fs::read_to_string(path).unwrap(),
        Err(_) => REPORT.into(),
    };
    fs::write(native.path("report.md"), report).unwrap();
    let mut recipe = Recipe::below(&docker.ready_base("3.12"));
    native.ready_base("3.12");
    native.go_cold();

    let (ours, printed) = timed(|| stdout(&mut native.command("triage report.md --json")));
    let found: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(found["triage"]["fixed"], "8.3.2");
    let records = found["records"].as_array().unwrap();
    let repeat = |version: &str| {
        let record = records.iter().find(|record| record["version"] == version);
        recipe.repeat("click", record.unwrap())
    };
    let (plain, _) = timed(|| ["8.3.0", "8.3.2"].map(repeat));
    format!(
        "recipe {plain:.1} s for 2 releases; native {ours:.1} s for {} trials, {:.2}× faster",
        records.len(),
        plain / ours,
    )
}
