//! Trials under different resource limits share a range, unless a limit is what makes the symptom.
//!
//! A script that hangs at 5 seconds on one release and ends within 60 on the next shows no fix.

use std::collections::BTreeSet;

use crate::model::evidence::summary::Summary;
use crate::model::trial::resources::Limits;

pub fn fits_within(limits: &Limits, ceiling: &Limits) -> bool {
    limits.timeout <= ceiling.timeout
        && limits.memory <= ceiling.memory
        && limits.cpus <= ceiling.cpus
        && limits.pids <= ceiling.pids
        && limits.tmp <= ceiling.tmp
}

/// Whether a trial's verdict would be the same under `common`.
pub fn holds_under(trial: &Summary, common: Option<&Limits>) -> bool {
    let (own, Some(common)) = (&trial.inputs.sandbox, common) else {
        return true;
    };
    match trial.shows_bug() {
        Some(true) if trial.rests_on_limit => fits_within(common, own),
        Some(false) => fits_within(own, common),
        _ => true,
    }
}

/// The limits under which the most releases have a verdict; among equals, the first used.
/// `None` where no symptom came from a limit.
pub fn common_limits(trials: &[&Summary]) -> Option<Limits> {
    let mut tried: Vec<&Limits> = Vec::new();
    let mut best: Option<(usize, &Limits)> = None;
    for trial in trials.iter().filter(|trial| trial.rests_on_limit) {
        let limits = &trial.inputs.sandbox;
        if tried.contains(&limits) {
            continue;
        }
        tried.push(limits);
        let releases = releases_decided_under(trials, limits);
        if best.is_none_or(|(most, _)| releases > most) {
            best = Some((releases, limits));
        }
    }
    best.map(|(_, limits)| limits.clone())
}

fn releases_decided_under(trials: &[&Summary], limits: &Limits) -> usize {
    let decided = trials
        .iter()
        .filter(|trial| trial.shows_bug().is_some() && holds_under(trial, Some(limits)));
    BTreeSet::from_iter(decided.map(|trial| &trial.version)).len()
}
