//! Whether a worker's record is intact, and is of the trial that was ordered.

use serde_json::Value;

use crate::model::package::base::{Arch, Base};
use crate::model::trial::audit::contradictions;
use crate::model::trial::document::Document;
use crate::model::trial::record::{Record, id_of};
use crate::model::trial::resources::InForce;
use crate::sandbox::policy::ISOLATION;
use crate::trial::setup::Trial;

/// The record, or why it is refused.
pub fn accept(json: Value, trial: &Trial, base: &Base) -> Result<Record, String> {
    let document = Document::from_json(json).map_err(|error| error.to_string())?;
    if let Some(problem) = contradictions(&document).first() {
        return Err((*problem).to_owned());
    }
    let record = document.record;
    // The store writes the keys that it knows, and they have to keep their id.
    if id_of(&serde_json::json!(record)) != record.id {
        return Err("it has keys that this probe would not write".into());
    }
    match departure_from_plan(&record, trial, base) {
        Some(part) => Err(format!("its {part} is not the plan's")),
        None => Ok(record),
    }
}

fn is_isolated(sandbox: &InForce) -> bool {
    sandbox.network == ISOLATION.network
        && sandbox.read_only_root == ISOLATION.read_only_root
        && sandbox.user == ISOLATION.user()
        && sandbox.capabilities == ISOLATION.capabilities
        && sandbox.no_new_privileges == ISOLATION.no_new_privileges
}

fn departure_from_plan(record: &Record, trial: &Trial, base: &Base) -> Option<&'static str> {
    let Trial { setup, release, .. } = trial;
    let is_of_the_release = record.version == release.version
        && record.previous_release == release.previous
        && record.yanked == release.yanked
        && record.unreleased.is_none();
    let has_the_purpose = record.side_trial == trial.side_trial
        && record.tool.command == setup.made_by
        && record.verifies.is_none();
    let parts = [
        ("release", is_of_the_release),
        ("probe", record.probe == *setup.probe),
        ("experiment", record.experiment.inputs == setup.experiment),
        (
            "date",
            trial.cutoff().is_ok_and(|cutoff| cutoff == record.as_of),
        ),
        ("base", record.base == *base),
        ("platform", record.platform == Arch::Amd64),
        ("number of runs", record.runs_requested == setup.runs),
        ("purpose", has_the_purpose),
        (
            "sandbox",
            record.runs.is_empty() || record.sandbox.as_ref().is_some_and(is_isolated),
        ),
    ];
    parts
        .into_iter()
        .find(|(_, is_as_planned)| !is_as_planned)
        .map(|(part, _)| part)
}
