//! Puts a comment together.

use anyhow::Result;

use crate::model::evidence::answer::{Answer, Status};
use crate::model::evidence::gather::Evidence;
use crate::model::probe::script;
use crate::model::probe::symptom::ReadyMade;
use crate::model::trial::caution::CautionKind;
use crate::model::trial::outcome::WorkaroundStatus;
use crate::model::trial::record::Record;
use crate::ops::triage::operation::TriageResult;
use crate::report::comment::asking::{request, with_nothing_run};
use crate::report::comment::opening::{Opening, blame_of, knows_only_the_wrong_output};
use crate::report::comment::{proof, table};
use crate::report::escape::{code, markdown, with_code};
use crate::report::load::Load;

/// Only one that was seen to work.
fn workaround(evidence: &Evidence, record: &Record) -> Option<String> {
    if let Some(blame) = blame_of(evidence) {
        let pins = Vec::from_iter(blame.constraints.iter().map(|pin| code(pin)));
        return Some(format!("**Workaround:** install {}.", pins.join(" and ")));
    }
    let note = evidence.prose.workaround_note.as_ref()?;
    let works = record.verdict.workaround_status() == Some(WorkaroundStatus::Works);
    works.then(|| format!("**Workaround:** {}", markdown(note)))
}

/// Whether the example decides for itself that the package is wrong.
fn is_its_own_judge(record: &Record) -> bool {
    record
        .probe
        .claims
        .ready_made()
        .any(|symptom| match symptom {
            ReadyMade::TestFails => true,
            ReadyMade::FailsWith { text } => {
                text.starts_with("AssertionError") && record.probe.script.contains("assert ")
            }
            ReadyMade::Prints { text } => {
                text.contains(' ') && script::code(&record.probe.script).contains(text)
            }
            _ => false,
        })
}

/// An output that differs from the wrong one may be wrong too, on either side of the range.
fn outputs_to_check(answer: &Answer, record: &Record) -> Option<String> {
    if !matches!(answer.status, Status::Confirmed | Status::Fixed)
        || !knows_only_the_wrong_output(record)
    {
        return None;
    }
    let before = answer
        .range
        .as_ref()
        .and_then(|range| range.last_clean.as_ref());
    let after = answer.first_clean.as_ref().map(|clean| &clean.version);
    let releases = Vec::from_iter(before.into_iter().chain(after).map(ToString::to_string));
    (!releases.is_empty()).then(|| {
        format!(
            "I saw only that the output changed. Please check that it is right on {}.",
            releases.join(" and ")
        )
    })
}

fn cautions(evidence: &Evidence, answer: &Answer, record: &Record) -> Vec<String> {
    let mut cautions = Vec::new();
    for caution in &record.cautions {
        let is_said_above = matches!(
            caution.kind,
            CautionKind::SandboxRefused | CautionKind::PackageNotLoaded
        );
        let is_beside_the_point = match caution.kind {
            CautionKind::WarningsSilenced => answer.status != Status::NotReproduced,
            // It is added to every old environment, and the example seldom meets it.
            CautionKind::DependencySubstituted => caution.detail.starts_with("setuptools "),
            _ => false,
        };
        if !(is_beside_the_point || is_said_above && answer.doubt.is_some()) {
            cautions.push(with_code(&caution.detail));
        }
    }
    cautions.extend(outputs_to_check(answer, record));
    let is_unbounded = answer
        .range
        .as_ref()
        .is_some_and(|range| range.last_clean.is_none());
    if answer.status == Status::Confirmed && is_unbounded && is_its_own_judge(record) {
        cautions.push("This rests on the example's own check, which no release that I tried passes. Please see that the check is right.".into());
    }
    if answer.range.is_none() {
        cautions.extend(
            evidence
                .triaged
                .iter()
                .flat_map(|(triaged, _)| &triaged.stand_in)
                .map(|why| with_code(why)),
        );
    }
    if evidence
        .triaged
        .as_ref()
        .is_some_and(|(triaged, _)| triaged.ran_out_of_time)
    {
        cautions.push("The time ran out before every release that matters had been tried.".into());
    }
    cautions
}

pub fn comment(evidence: &Evidence, answer: &Answer, load: Load) -> Result<String> {
    let record = load(&answer.subject)?;
    let opening = Opening {
        evidence,
        answer,
        record: &record,
    };
    let mut parts = vec![opening.lines().join("\n")];
    parts.extend(workaround(evidence, &record).filter(|_| answer.status.is_conclusive()));
    parts.extend(
        cautions(evidence, answer, &record)
            .iter()
            .map(|caution| format!("**Note:** {caution}")),
    );
    parts.push(table::key_releases(evidence, answer, load)?);
    parts.push(request(
        answer.still_missing(evidence),
        Some(&record.package),
    ));
    parts.push(proof::folded(evidence, &record));
    parts.retain(|part| !part.is_empty());
    Ok(Vec::from_iter(parts.iter().map(|part| part.trim_end())).join("\n\n") + "\n")
}

pub fn of_triage(result: &TriageResult, load: Load) -> Result<String> {
    match &result.found {
        Some((evidence, answer)) => comment(evidence, answer, load),
        None => Ok(with_nothing_run(
            &result.missing,
            result.package.as_deref(),
            result.ran_out_of_time,
        )),
    }
}
