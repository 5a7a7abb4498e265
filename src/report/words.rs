//! Findings as sentences, shared by every format so that none claims more than another.

use std::collections::BTreeSet;
use std::fmt::Display;

use serde_json::Value;

use crate::model::evidence::changes::{Change, ChangeKind};
use crate::model::evidence::crossing::{Crossing, Responsible};
use crate::model::evidence::gather::Evidence;
use crate::model::evidence::ranges::{Finding, RUNS_FOR_A_BOUND, Range};
use crate::model::evidence::series::Cell;
use crate::model::evidence::summary::Summary;
use crate::model::evidence::variation::Variation;
use crate::model::trial::observation::Observation;
use crate::model::trial::outcome::{Outcome, OutcomeWithReason, WorkaroundStatus};
use crate::model::trial::record::{Record, Unreleased};
use crate::model::trial::side_trial::{Blame, Culprit};
use crate::report::escape::shortened;
use crate::trial::culprit_search::NoCulprit;

pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let texts: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    texts.join(", ")
}

/// A list that drops its middle when it is long.
pub fn brief_list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<_> = items.into_iter().collect();
    match items.as_slice() {
        all @ [first, second, .., last] if all.len() > 8 => {
            format!("{first}, {second}, … {last} ({} in all)", all.len())
        }
        all => list(all),
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Distinct without colour.
pub fn mark(outcome: Outcome) -> char {
    match outcome {
        Outcome::Reproduced => '●',
        Outcome::NotReproduced => '○',
        Outcome::Conditional => '◐',
        Outcome::Observed => '◇',
        Outcome::Blocked => '×',
    }
}

pub fn release(summary: &Summary) -> String {
    let remark = if summary.unreleased {
        " (unreleased)"
    } else if summary.yanked {
        " (yanked)"
    } else {
        ""
    };
    format!("{}{remark}", summary.version)
}

pub fn cell(cell: &Cell) -> String {
    let differs = cell.summary.identical == Some(false) && cell.summary.blocked.is_none();
    let remark = if differs { ", runs differ" } else { "" };
    format!("{}{remark}", cell.outcome_with_reason())
}

pub fn unreleased(unreleased: &Unreleased) -> String {
    match unreleased {
        Unreleased::Wheel { file, sha256 } => format!("the wheel {file} with SHA-256 {sha256}"),
        Unreleased::Git {
            commit, reference, ..
        } => {
            if commit.starts_with(reference) {
                format!("commit {commit}")
            } else {
                format!("commit {commit} ({reference})")
            }
        }
    }
}

pub fn identity(record: &Record) -> String {
    let total = record.runs.len();
    match record.verdict.identical {
        Some(true) => format!("{total} of {total} identical"),
        Some(false) => {
            let results: BTreeSet<_> = record.runs.iter().map(|run| run.identity()).collect();
            format!(
                "NOT IDENTICAL: {} in {total} runs",
                count(results.len(), "different result")
            )
        }
        None => {
            let finished = record
                .runs
                .iter()
                .filter(|run| run.stopped.is_none())
                .count();
            format!(
                "{finished} of {} finished, so none were compared",
                record.runs_requested
            )
        }
    }
}

pub fn symptom(record: &Record, name: &str) -> String {
    match record.verdict.symptom_runs.get(name).copied().unwrap_or(0) {
        0 => "not seen".into(),
        seen => format!("seen in {seen} of {}", count(record.runs.len(), "run")),
    }
}

pub fn workaround(record: &Record) -> Option<String> {
    let note = record.probe.prose.workaround_note.as_ref();
    let Some(workaround) = &record.verdict.workaround else {
        return note.map(|note| format!("not tested: {note}"));
    };
    let status = match workaround.status {
        WorkaroundStatus::NotNeeded => return Some("not needed".into()),
        WorkaroundStatus::Error => {
            let detail = workaround.detail.as_deref().unwrap_or_default();
            format!("could not be checked ({detail})")
        }
        status => status.to_string(),
    };
    match note {
        Some(note) => Some(format!("{status}: {note}")),
        None => Some(status),
    }
}

pub fn dependencies_date(record: &Record) -> Option<String> {
    let moment = record.as_of?.strftime("%Y-%m-%d %H:%M UTC");
    let mut text = format!("dependencies as of {moment}");
    if !record.relaxed.is_empty() {
        let relaxed = record
            .relaxed
            .iter()
            .map(|package| format!("{} {}", package.name, package.version));
        text += &format!(", but for {}, with nothing usable then", list(relaxed));
    }
    Some(text)
}

pub fn environment(record: &Record) -> String {
    let mut parts = vec![
        format!("Python {}", record.base.python_version),
        record.platform.to_string(),
        record.base.to_string(),
    ];
    if !record.lock.0.is_empty() {
        parts.push(count(record.lock.installed().count(), "package"));
    }
    if let Some(date) = dependencies_date(record) {
        parts.push(date);
    }
    list(parts)
}

pub fn range(range: &Range) -> String {
    let (first, last) = (&range.first_affected, &range.last_affected);
    let span = if first == last {
        first.to_string()
    } else {
        format!("{first} to {last}")
    };
    let start = match &range.last_clean {
        Some(_) if range.untested_before().next().is_none() => format!("introduced in {first}"),
        Some(clean) => format!("introduced by {first}, after {clean}"),
        None => "start not established".into(),
    };
    let end = match (range.fixed_exactly(), &range.fixed) {
        (Some(fixed), _) => format!("fixed in {fixed}"),
        (None, Some(fixed)) => format!("fixed by {fixed}, after {last}"),
        (None, None) => "no fix seen".into(),
    };
    format!("affected {span}: {start}; {end}")
}

pub fn finding(finding: &Finding) -> Vec<String> {
    let mut lines: Vec<_> = finding.affected.iter().map(range).collect();
    if lines.is_empty() {
        lines.push(match finding.clean.len() {
            0 => "no release gave a verdict on the bug".into(),
            _ => format!("not reproduced on {}", brief_list(&finding.clean)),
        });
    }
    if !finding.conditional.is_empty() {
        lines.push(format!(
            "only in some runs: {}",
            brief_list(&finding.conditional)
        ));
    }
    lines.extend(gaps(finding));
    lines
}

/// The releases that leave a finding's ranges uncertain.
fn gaps(finding: &Finding) -> Vec<String> {
    let mut without_verdict = BTreeSet::new();
    let mut too_few_runs = BTreeSet::new();
    let mut inside = Vec::new();
    for range in &finding.affected {
        for version in &range.untested {
            if finding.clean.contains(version) {
                too_few_runs.insert(version);
            } else {
                without_verdict.insert(version);
            }
        }
        inside.extend(&range.inferred);
    }

    let at_least = if finding.gaps_are_complete {
        ""
    } else {
        "at least "
    };
    let mut lines = Vec::new();
    if !without_verdict.is_empty() {
        lines.push(format!(
            "blocked or not tested, and could move a bound: {at_least}{}",
            brief_list(without_verdict)
        ));
    }
    if !too_few_runs.is_empty() {
        lines.push(format!(
            "clean, but a conditional bug needs {RUNS_FOR_A_BOUND} runs to set a bound: {}",
            brief_list(too_few_runs)
        ));
    }
    if !inside.is_empty() {
        lines.push(format!(
            "between affected releases, with no verdict of their own: {at_least}{}",
            brief_list(inside)
        ));
    }
    lines
}

pub fn variation(variation: &Variation) -> String {
    let factor = variation.factor.in_words();
    let version = &variation.version;
    let mut sides = Vec::new();
    for (outcome, values) in [
        ("reproduced", &variation.reproduced),
        ("not reproduced", &variation.not_reproduced),
        ("no verdict", &variation.undecided),
    ] {
        if !values.is_empty() {
            sides.push(format!("{outcome} with {}", list(values)));
        }
    }
    let verb = if variation.flips() {
        "flips the outcome"
    } else {
        "flipped nothing"
    };
    format!("on {version} {factor} {verb}: {}", sides.join("; "))
}

pub fn crossing(crossing: &Crossing) -> String {
    let Crossing { from, to, .. } = crossing;
    let who = match crossing.responsible {
        Responsible::Package => "the package is responsible, not a dependency",
        Responsible::Dependency => "a dependency is responsible, not the package",
        Responsible::Unknown => "could not tell whether the package or a dependency is responsible",
    };
    format!(
        "from {from} to {to} {who} ({to} on the old dependencies: {}; {from} on the new: {})",
        outcome_or_untested(crossing.new_on_old_dependencies),
        outcome_or_untested(crossing.old_on_new_dependencies),
    )
}

fn outcome_or_untested(outcome: Option<OutcomeWithReason>) -> String {
    outcome.map_or("not tested".into(), String::from)
}

pub fn culprits(blame: &Blame) -> Vec<String> {
    blame.culprits.iter().map(culprit).collect()
}

fn culprit(culprit: &Culprit) -> String {
    let mut line = format!("{} from {} to {}", culprit.name, culprit.from, culprit.to);
    if !culprit.untested.is_empty() {
        let untested = brief_list(&culprit.untested);
        line += &format!("; no verdict on {untested} in between");
    }
    if !culprit.moved_with.is_empty() {
        line += &format!("; it brings along {}", brief_list(&culprit.moved_with));
    }
    line
}

/// What `--vary`, `bisect` and `blame` found out about the cause.
pub fn explanations(evidence: &Evidence) -> Vec<String> {
    let mut lines = Vec::new();
    for (version, blame) in evidence.blames() {
        let Blame { before, after, .. } = blame;
        let culprits = culprits(blame).join(" and ");
        let constraints = blame.constraints.join(" and ");
        lines.push(format!(
            "on {version} a dependency turns {before} into {after}: {culprits}; \
             a run with {constraints} was {before} again"
        ));
    }
    lines.extend(evidence.crossings().iter().map(crossing));
    lines.extend(evidence.variations().iter().map(variation));
    lines
}

pub fn change(change: &Change) -> String {
    let Change { version, after, .. } = change;
    let what = match change.kind {
        ChangeKind::Fixed => "fixed",
        ChangeKind::Regressed => "regressed",
        ChangeKind::Blocked => "blocked",
        ChangeKind::WorkaroundBroken => "workaround broken",
    };
    let when = if version == after {
        format!("on {version}, by a change in its dependencies or base")
    } else if change.untested.is_empty() {
        format!("in {version}")
    } else {
        let untested = brief_list(&change.untested);
        format!("by {version}, after {after} (no verdict on {untested})")
    };
    format!(
        "{} {} on Python {}: {what} {when}",
        change.package, change.probe, change.python
    )
}

/// The values that differ between two observations, as `path: old → new`.
pub fn observation_changes(old: Option<&Observation>, new: Option<&Observation>) -> Vec<String> {
    let old = Value::Object(old.cloned().unwrap_or_default());
    let new = Value::Object(new.cloned().unwrap_or_default());
    value_changes("", Some(&old), Some(&new))
}

fn value_changes(path: &str, old: Option<&Value>, new: Option<&Value>) -> Vec<String> {
    if old == new {
        return Vec::new();
    }
    let mut changes = Vec::new();
    match (old, new) {
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
            let dot = if path.is_empty() { "" } else { "." };
            for key in keys {
                let path = format!("{path}{dot}{key}");
                changes.extend(value_changes(&path, old.get(key), new.get(key)));
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) if old.len() == new.len() => {
            for index in 0..old.len() {
                let path = format!("{path}[{index}]");
                changes.extend(value_changes(&path, old.get(index), new.get(index)));
            }
        }
        _ => changes.push(format!("{path}: {} → {}", value(old), value(new))),
    }
    changes
}

fn value(value: Option<&Value>) -> String {
    match value {
        Some(value) => shortened(&value.to_string(), 200),
        None => "absent".into(),
    }
}

pub fn no_culprit(why: NoCulprit) -> String {
    let fixed = match why {
        NoCulprit::SameOutcome => "the outcome is the same with both sets of dependencies",
        NoCulprit::Conditional => {
            "the outcome varies from run to run; find its condition with `probe run --vary`, \
             and hold it with --env"
        }
        NoCulprit::NoLock => {
            "one of the two environments cannot be installed, so there are no locks to compare"
        }
        NoCulprit::NoVersionDiffers => "no package is at two versions in the two locks",
        NoCulprit::NotRestored => "the constraints found do not restore the old outcome",
        NoCulprit::ConstraintGives(outcome) => {
            return format!("with the constraint the outcome is {outcome}");
        }
    };
    fixed.into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::evidence::ranges::Timeline;

    fn first_range(picture: &str) -> String {
        range(&Timeline::drawn(picture).ranges()[0])
    }

    #[test]
    fn clean_neighbours_give_exact_bounds() {
        assert_eq!(
            first_range(".XX."),
            "affected 1 to 2: introduced in 1; fixed in 3"
        );
    }

    #[test]
    fn a_gap_turns_in_into_by() {
        assert_eq!(
            first_range(".!X?."),
            "affected 2: introduced by 2, after 0; fixed by 4, after 2"
        );
    }

    #[test]
    fn without_a_clean_release_there_are_no_bounds() {
        assert_eq!(
            first_range("X!"),
            "affected 0: start not established; no fix seen"
        );
    }
}
