//! The JSON of `upgrade`.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::model::folder::suite_run::{TestFailure, Tests};
use crate::model::hint::Reader;
use crate::model::package::lock::Difference;
use crate::model::package::requirement::Requirement;
use crate::model::trial::side_trial::Culprit;
use crate::ops::project::result::{
    CulpritCommit, Obstacle, SetAside, UpgradeResult, UpgradeStatus,
};
use crate::report::json::object::JsonObject;
use crate::report::upgrade::account::Account;
use crate::report::upgrade::formats::comment;

#[derive(Serialize)]
struct CulpritJson<'a> {
    #[serde(flatten)]
    culprit: &'a Culprit,
    tests: &'a Tests,
    /// The packages without whose change it breaks nothing.
    together_with: Vec<&'a str>,
    #[serde(flatten)]
    failure: &'a TestFailure,
    commit: Option<&'a CulpritCommit>,
}

#[derive(Serialize)]
struct UpgradeJson<'a> {
    status: UpgradeStatus,
    project: &'a str,
    from: &'a str,
    to: &'a str,
    changes: &'a [Difference],
    passing: usize,
    broken: Vec<&'a String>,
    set_aside: &'a BTreeMap<String, SetAside>,
    safe: Option<&'a [Difference]>,
    constraints: &'a [Requirement],
    commands: Vec<String>,
    ran_out_of_time: bool,
    comment: String,
}

#[derive(Serialize)]
pub struct UpgradeKeys<'a> {
    culprits: Vec<CulpritJson<'a>>,
    upgrade: UpgradeJson<'a>,
}

impl<'a> UpgradeKeys<'a> {
    pub fn of(result: &'a UpgradeResult) -> Self {
        let mut culprits = Vec::new();
        for breakage in &result.breakages {
            for (position, culprit) in breakage.members.iter().enumerate() {
                let others = breakage.members.iter().filter(|other| *other != culprit);
                culprits.push(CulpritJson {
                    culprit,
                    tests: &breakage.tests,
                    together_with: others.map(|other| other.name.as_str()).collect(),
                    failure: &breakage.failure,
                    commit: breakage
                        .commit
                        .iter()
                        .flatten()
                        .next()
                        .filter(|_| position == 0),
                });
            }
        }
        let safe = result.safe.as_ref();
        let upgrade = UpgradeJson {
            status: result.status(),
            project: &result.project,
            from: &result.from,
            to: &result.to,
            changes: &result.changes,
            passing: result.passing,
            broken: result.broken.keys().collect(),
            set_aside: &result.set_aside,
            safe: safe.map(|safe| &safe.changes[..]),
            constraints: safe.map_or(&[], |safe| &safe.constraints),
            commands: Account::of(result, Reader::Terminal).commands,
            ran_out_of_time: matches!(result.obstacle, Some(Obstacle::OutOfTime)),
            comment: comment(result),
        };
        Self { culprits, upgrade }
    }
}

pub fn upgrade(result: &UpgradeResult) -> JsonObject<'_> {
    JsonObject::of_batch(&result.batch, UpgradeKeys::of(result))
}
