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
use crate::model::trial::side_trial::Blame;
use crate::report::escape::shortened;

pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items
        .into_iter()
        .map(|it| it.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

/// A list that drops its middle when it is long.
pub fn brief_list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    match &items.into_iter().collect::<Vec<_>>()[..] {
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
    format!(
        "{}{}",
        cell.outcome_with_reason(),
        if differs { ", runs differ" } else { "" }
    )
}

pub fn unreleased(unreleased: &Unreleased) -> String {
    match unreleased {
        Unreleased::Wheel { file, sha256 } => format!("the wheel {file} with SHA-256 {sha256}"),
        Unreleased::Git {
            commit, reference, ..
        } if commit.starts_with(reference) => format!("commit {commit}"),
        Unreleased::Git {
            commit, reference, ..
        } => format!("commit {commit} ({reference})"),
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
    let status = match &record.verdict.workaround {
        None => note.map(|_| "not tested".to_owned())?,
        Some(workaround) => match workaround.status {
            WorkaroundStatus::NotNeeded => return Some("not needed".into()),
            WorkaroundStatus::Error => {
                format!(
                    "could not be checked ({})",
                    workaround.detail.as_deref().unwrap_or_default()
                )
            }
            status => status.to_string(),
        },
    };
    Some(note.map_or(status.clone(), |note| format!("{status}: {note}")))
}

pub fn dependencies_date(record: &Record) -> Option<String> {
    let relaxed = record
        .relaxed
        .iter()
        .map(|it| format!("{} {}", it.name, it.version));
    let except = if record.relaxed.is_empty() {
        String::new()
    } else {
        format!(", but for {}, with nothing usable then", list(relaxed))
    };
    record.as_of.map(|moment| {
        format!(
            "dependencies as of {}{except}",
            moment.strftime("%Y-%m-%d %H:%M UTC")
        )
    })
}

pub fn environment(record: &Record) -> String {
    let packages =
        (!record.lock.0.is_empty()).then(|| count(record.lock.installed().count(), "package"));
    let parts = [
        format!("Python {}", record.base.python_version),
        record.platform.to_string(),
        record.base.to_string(),
    ];
    list(
        parts
            .into_iter()
            .chain(packages)
            .chain(dependencies_date(record)),
    )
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
    let at_least = if finding.gaps_are_complete {
        ""
    } else {
        "at least "
    };
    let at_bounds = || finding.affected.iter().flat_map(|range| &range.untested);
    let (weak, unknown): (BTreeSet<_>, BTreeSet<_>) =
        at_bounds().partition(|it| finding.clean.contains(it));
    if !unknown.is_empty() {
        lines.push(format!(
            "blocked or not tested, and could move a bound: {at_least}{}",
            brief_list(unknown)
        ));
    }
    if !weak.is_empty() {
        lines.push(format!(
            "clean, but a conditional bug needs {RUNS_FOR_A_BOUND} runs to set a bound: {}",
            brief_list(weak)
        ));
    }
    let inside: Vec<_> = finding
        .affected
        .iter()
        .flat_map(|range| &range.inferred)
        .collect();
    if !inside.is_empty() {
        lines.push(format!(
            "between affected releases, with no verdict of their own: {at_least}{}",
            brief_list(inside)
        ));
    }
    lines
}

pub fn variation(variation: &Variation) -> String {
    let (factor, version) = (variation.factor.in_words(), &variation.version);
    let sides = [
        ("reproduced", &variation.reproduced),
        ("not reproduced", &variation.not_reproduced),
        ("no verdict", &variation.undecided),
    ];
    let sides: Vec<_> = sides
        .iter()
        .filter(|(_, it)| !it.is_empty())
        .map(|(outcome, it)| format!("{outcome} with {}", list(*it)))
        .collect();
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
    let gave =
        |outcome: &Option<OutcomeWithReason>| outcome.map_or("not tested".into(), String::from);
    format!(
        "from {from} to {to} {who} ({to} on the old dependencies: {}; {from} on the new: {})",
        gave(&crossing.new_on_old_dependencies),
        gave(&crossing.old_on_new_dependencies),
    )
}

pub fn culprits(blame: &Blame) -> Vec<String> {
    let lines = blame.culprits.iter().map(|culprit| {
        let mut line = format!("{} from {} to {}", culprit.name, culprit.from, culprit.to);
        if !culprit.untested.is_empty() {
            line += &format!(
                "; no verdict on {} in between",
                brief_list(&culprit.untested)
            );
        }
        if !culprit.moved_with.is_empty() {
            line += &format!("; it brings along {}", brief_list(&culprit.moved_with));
        }
        line
    });
    lines.collect()
}

/// What `--vary`, `bisect` and `blame` found out about the cause.
pub fn explanations(evidence: &Evidence) -> Vec<String> {
    let blames = evidence.blames().into_iter().map(|(version, blame)| {
        let Blame { before, after, constraints, .. } = blame;
        let culprits = culprits(blame).join(" and ");
        format!(
            "on {version} a dependency turns {before} into {after}: {culprits}; a run with {} was {before} again",
            constraints.join(" and ")
        )
    });
    blames
        .chain(evidence.crossings().iter().map(crossing))
        .chain(evidence.variations().iter().map(variation))
        .collect()
}

pub fn change(change: &Change) -> String {
    let Change { version, after, .. } = change;
    let what = match change.kind {
        ChangeKind::Fixed => "fixed",
        ChangeKind::Regressed => "regressed",
        ChangeKind::Blocked => "blocked",
        ChangeKind::WorkaroundBroken => "workaround broken",
    };
    let when = match change.untested.len() {
        _ if version == after => format!("on {version}, by a change in its dependencies or base"),
        0 => format!("in {version}"),
        _ => format!(
            "by {version}, after {after} (no verdict on {})",
            brief_list(&change.untested)
        ),
    };
    format!(
        "{} {} on Python {}: {what} {when}",
        change.package, change.probe, change.python
    )
}

/// The values that differ between two observations, as `path: old → new`.
pub fn observation_changes(old: Option<&Observation>, new: Option<&Observation>) -> Vec<String> {
    let [old, new] = [old, new].map(|it| Value::Object(it.cloned().unwrap_or_default()));
    value_changes("", Some(&old), Some(&new))
}

fn value_changes(path: &str, old: Option<&Value>, new: Option<&Value>) -> Vec<String> {
    let show =
        |value: Option<&Value>| value.map_or("absent".into(), |it| shortened(&it.to_string(), 200));
    match (old, new) {
        _ if old == new => Vec::new(),
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
            let dot = if path.is_empty() { "" } else { "." };
            keys.into_iter()
                .flat_map(|key| {
                    value_changes(&format!("{path}{dot}{key}"), old.get(key), new.get(key))
                })
                .collect()
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) if old.len() == new.len() => (0..old
            .len())
            .flat_map(|at| value_changes(&format!("{path}[{at}]"), old.get(at), new.get(at)))
            .collect(),
        _ => vec![format!("{path}: {} → {}", show(old), show(new))],
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::evidence::ranges::Timeline;

    #[test]
    fn a_gap_turns_in_into_by() {
        let words = |picture| range(&Timeline::drawn(picture).ranges()[0]);
        assert_eq!(
            words(".XX."),
            "affected 1 to 2: introduced in 1; fixed in 3"
        );
        assert_eq!(
            words(".!X?."),
            "affected 2: introduced by 2, after 0; fixed by 4, after 2"
        );
        assert_eq!(
            words("X!"),
            "affected 0: start not established; no fix seen"
        );
    }
}
