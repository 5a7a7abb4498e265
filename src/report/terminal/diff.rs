//! The result of `diff`.

use crate::model::hint::Reader;
use crate::model::limits::MIB;
use crate::model::trial::record::Record;
use crate::ops::releases::diff::{DiffAnswer, DiffResult, Pair, Side};
use crate::report::escape::one_line;
use crate::report::hints::after_trial;
use crate::report::terminal::trial::labelled;
use crate::report::wording::differences::{Aspect, aspects};
use crate::report::wording::words;

pub fn aspects_of(Pair { old, new, .. }: &Pair) -> Vec<Aspect> {
    match (&old.steady, &new.steady) {
        (Some(before), Some(after)) => aspects((&old.record, before), (&new.record, after)),
        _ => Vec::new(),
    }
}

fn headline(pair: &Pair) -> String {
    let answer = match pair.answer {
        DiffAnswer::Differs => "behaviour differs",
        DiffAnswer::Same => "no difference seen",
        DiffAnswer::Unstable => "unstable output, and no steady difference",
        DiffAnswer::NotCompared => "cannot compare",
    };
    let Record {
        package,
        version,
        probe,
        ..
    } = &*pair.old.record;
    format!(
        "{answer}: {package} {version} → {}, {}\n",
        pair.new.record.version,
        one_line(&probe.name)
    )
}

/// What a reader has to know of one side.
fn remarks(Side { record, steady }: &Side, has_differences: bool) -> String {
    let (version, mut text) = (&record.version, String::new());
    if let Some(blocked) = record.verdict.blocked.as_ref().filter(|_| !has_differences) {
        let label = if steady.is_some() { "fails" } else { "blocked" };
        text += &labelled(label, [format!("{version}: {}", one_line(&blocked.detail))]);
    }
    if steady.as_ref().is_some_and(|steady| !steady.is_steady()) {
        text += &labelled(
            "unstable",
            [format!(
                "the runs of {version} differ from each other; what varies was not compared"
            )],
        );
    }
    if steady
        .as_ref()
        .is_some_and(|steady| !steady.stderr.is_steady())
    {
        text += &labelled(
            "unstable",
            [format!(
                "stderr differs between the runs of {version}; what varies was not compared"
            )],
        );
    }
    for caution in &record.cautions {
        text += &labelled(
            "caution",
            [format!("{version}: {}", one_line(&words::caution(caution)))],
        );
    }
    text
}

fn usage(old: &Record, new: &Record) -> String {
    let Some(((old_seconds, old_memory), (new_seconds, new_memory))) = old.usage().zip(new.usage())
    else {
        return String::new();
    };
    labelled(
        "CPU time",
        [format!("{old_seconds:.2} s → {new_seconds:.2} s")],
    ) + &labelled(
        "memory",
        [format!(
            "{} MiB → {} MiB",
            old_memory / MIB,
            new_memory / MIB
        )],
    )
}

pub fn dependency_changes(old: &Record, new: &Record) -> Vec<String> {
    let mut differences = old.lock.differences(&new.lock);
    differences.retain(|difference| {
        difference.name != old.package && !old.runs.is_empty() && !new.runs.is_empty()
    });
    differences.iter().map(ToString::to_string).collect()
}

fn render_pair(pair: &Pair, reader: Reader) -> String {
    let (old, new) = (&*pair.old.record, &*pair.new.record);
    let mut text = headline(pair);
    for aspect in aspects_of(pair) {
        text += &labelled(aspect.name, aspect.lines);
    }
    if !old.probe.claims.bug.is_empty() {
        text += &labelled(
            "claim",
            [format!("{} → {}", old.verdict.outcome, new.verdict.outcome).replace('_', " ")],
        );
    }
    for side in [&pair.old, &pair.new] {
        text += &remarks(side, pair.answer == DiffAnswer::Differs);
    }
    text += &usage(old, new);
    text += &labelled("dependencies", dependency_changes(old, new));
    if pair.answer == DiffAnswer::NotCompared {
        let blocked = if old.verdict.blocked.is_some() {
            old
        } else {
            new
        };
        text += &labelled(
            "try",
            after_trial::words(&after_trial::for_trial(blocked), reader),
        );
    }
    text + &labelled("environment", [words::environment(new)])
}

pub fn render(result: &DiffResult, reader: Reader) -> String {
    Vec::from_iter(result.pairs.iter().map(|pair| render_pair(pair, reader))).join("\n")
}
