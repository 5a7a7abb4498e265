//! The dependencies that were proved to bring a symptom, or to end it.

use std::collections::BTreeMap;

use pep440_rs::Version;

use crate::model::evidence::gather::Evidence;
use crate::model::evidence::shortfall::Shortfall;
use crate::model::trial::outcome::Outcome;
use crate::model::trial::side_trial::{Blame, Purpose};

/// What newer releases of the culprits do to the symptom.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Brings,
    Ends,
}

/// A blame whose two sides are the symptom and a clean run.
#[derive(Clone, Debug, PartialEq)]
pub struct DependencyCause {
    /// Of the package.
    pub release: Version,
    pub effect: Effect,
    pub steps: Vec<DependencyStep>,
    /// Requirements with which the example was seen to be clean.
    pub avoided_by: Vec<String>,
    /// Whether it then ran properly.
    pub is_proper: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DependencyStep {
    pub name: String,
    pub affected: Version,
    pub unaffected: Version,
    pub is_adjacent: bool,
}

/// The latest blame of each release whose constraint restored the old outcome, unless the bug
/// has since been seen to come and go in fewer runs than it had.
pub fn proved_blames(evidence: &Evidence) -> BTreeMap<Version, Blame> {
    let mut blames = BTreeMap::new();
    for proof in &evidence.side_trials {
        if let Some(Purpose::Proof(blame)) = proof.purpose()
            && proof.outcome_with_reason() == blame.before
            && proof.outcome_today.is_none()
            && proof.runs >= evidence.clean_runs_needed
        {
            blames.insert(proof.version.clone(), blame.clone());
        }
    }
    blames
}

impl DependencyCause {
    /// A blame goes from one environment to another, and either may be the newer.
    pub fn of(evidence: &Evidence, release: &Version, blame: &Blame) -> Option<Self> {
        let began_clean = match (blame.before.outcome, blame.after.outcome) {
            (Outcome::NotReproduced, Outcome::Reproduced) => true,
            (Outcome::Reproduced, Outcome::NotReproduced) => false,
            _ => return None,
        };
        let mut steps = Vec::new();
        for culprit in &blame.culprits {
            let (from, to) = (culprit.from.clone(), culprit.to.clone());
            let (unaffected, affected) = if began_clean { (from, to) } else { (to, from) };
            steps.push(DependencyStep {
                name: culprit.name.clone(),
                affected,
                unaffected,
                is_adjacent: culprit.untested.is_empty(),
            });
        }
        let pin = |step: &DependencyStep| format!("{}=={}", step.name, step.unaffected);
        let sides = evidence.side_trials.iter().filter(|trial| {
            trial.version == *release
                && matches!(trial.purpose(), Some(Purpose::Blame | Purpose::Proof(_)))
        });
        let cells = evidence.cells().into_iter().map(|cell| &cell.summary);
        let trials = Vec::from_iter(
            cells
                .chain(&evidence.only_checked)
                .filter(|trial| trial.version == *release)
                .chain(sides),
        );
        let [affected, clean] = [true, false].map(|shows| {
            trials
                .iter()
                .rfind(|trial| trial.shows_bug() == Some(shows))
        });
        Some(Self {
            is_proper: affected
                .zip(clean)
                .is_some_and(|(affected, clean)| Shortfall::of(affected, clean).is_none()),
            release: release.clone(),
            effect: match steps.iter().all(|step| step.affected < step.unaffected) {
                true => Effect::Ends,
                false => Effect::Brings,
            },
            avoided_by: match began_clean {
                true => blame.constraints.clone(),
                false => steps.iter().map(pin).collect(),
            },
            steps,
        })
    }
}
