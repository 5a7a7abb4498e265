//! What to ask a reporter for, which is never what the report holds.

use crate::model::evidence::assumption::Assumption;
use crate::model::evidence::triaged::{Doubt, Missing};
use crate::model::intake::pieces::blocks::{Block, Content};
use crate::model::intake::pieces::errors::errors_in;
use crate::model::intake::pieces::report::BugReport;
use crate::model::intake::pieces::roles::Role;
use crate::model::intake::pieces::versions::Standing;
use crate::model::intake::readings::reading::ReportedSymptom;
use crate::model::intake::trying::draft::Draft;
use crate::model::intake::trying::result::ReadingResult;
use crate::model::probe::workload::Form;
use crate::model::trial::caution::CautionKind;
use crate::model::trial::outcome::Reason;
use crate::model::trial::record::Record;

/// So many versions are a list of what is installed.
const FEWEST_IN_A_LIST: usize = 4;

/// So many words tell what goes wrong, if not in a way that a run can check.
const FEWEST_IN_AN_ACCOUNT: usize = 40;

fn holds(report: &BugReport, package: &str, asked: &Missing) -> bool {
    let mentions = &report.versions.mentions;
    let mut own = mentions.iter().filter(|mention| mention.is_of(package));
    match asked {
        Missing::Version => {
            own.any(|mention| mention.standing != Standing::Good)
                || !report.own_versions.is_empty()
                || report.versions.speaks_of_unreleased_code
        }
        Missing::WorkingVersion => own.any(|mention| mention.standing == Standing::Good),
        Missing::Environment => {
            mentions
                .iter()
                .filter(|mention| mention.standing == Standing::Listed)
                .count()
                >= FEWEST_IN_A_LIST
        }
        Missing::Symptom => {
            let words: usize = report
                .words()
                .map(|words| words.split_whitespace().count())
                .sum();
            let shows_output = |block: &Block| {
                block.content == Content::Transcript
                    || block.is_called_output
                    || block.role != Role::Unsaid
            };
            words >= FEWEST_IN_AN_ACCOUNT
                || report.blocks.iter().any(shows_output)
                || errors_in(report).iter().any(|error| !error.is_only_named)
        }
        _ => false,
    }
}

/// For a report of which nothing could be run.
pub fn missing_with_nothing_run(report: &BugReport, package: &str) -> Vec<Missing> {
    let mut missing = vec![Missing::Reproduction, Missing::Symptom, Missing::Version];
    missing.retain(|asked| !holds(report, package, asked));
    missing
}

/// `record` is of `draft`.
pub fn missing_after(
    report: &BugReport,
    draft: &Draft,
    record: &Record,
    result: ReadingResult,
) -> Vec<Missing> {
    let was_refused = record
        .cautions
        .iter()
        .any(|caution| caution.kind == CautionKind::SandboxRefused);
    let lacks_a_name = record.captured().any(|run| {
        run.exception()
            .is_some_and(|error| error.kind == "NameError")
    });
    let lacks_a_module = draft
        .reading
        .assumed
        .iter()
        .any(|assumed| matches!(assumed, Assumption::ImportLeftOut { .. }));
    let has_nothing_to_look_for = draft.reading.symptom == ReportedSymptom::Unknown;
    let is_a_fragment = record.verdict.reason() == Some(Reason::NoTestRan)
        || (draft.reading.form == Form::Tests
            && result <= ReadingResult::Otherwise
            && !record.runs.is_empty())
        || Doubt::of_cautions(&record.cautions) == Some(Doubt::PackageNotUsed);
    let first = match result {
        ReadingResult::Seen => return Vec::new(),
        _ if was_refused => Missing::OfflineReproduction,
        ReadingResult::Doubted(
            Doubt::SandboxRefused | Doubt::CausedByTheStandIn | Doubt::MayBeTheStandIn,
        ) => Missing::OfflineReproduction,
        ReadingResult::Incomplete if lacks_a_module || !lacks_a_name => Missing::Files,
        ReadingResult::Incomplete if draft.undefined.is_empty() => Missing::Reproduction,
        ReadingResult::Incomplete => Missing::Definitions {
            names: draft.undefined.clone(),
        },
        _ if is_a_fragment => Missing::Reproduction,
        _ if has_nothing_to_look_for => Missing::Symptom,
        ReadingResult::Doubted(
            Doubt::RaisedByTheExample
            | Doubt::MayBeTheMachine
            | Doubt::FailsOtherwise
            | Doubt::MayBeOurRepairs
            | Doubt::MayBeRightOnLinux
            | Doubt::MayBeWaiting,
        ) => Missing::WorkingVersion,
        ReadingResult::Doubted(
            Doubt::PackageNotUsed
            | Doubt::MadeByTheExample
            | Doubt::AlwaysPrinted
            | Doubt::PatchMayMatter,
        ) => Missing::Reproduction,
        ReadingResult::Doubted(_) => Missing::Symptom,
        ReadingResult::Otherwise
            if draft.reading.form == Form::Session || !draft.reading.assumed.is_empty() =>
        {
            Missing::Reproduction
        }
        _ => Missing::Environment,
    };
    let has_failed = record.captured().any(|run| run.exit_code != 0);
    let has_both_outputs = draft.reading.right_output.is_some() && !has_nothing_to_look_for;
    let is_held = |asked: &Missing| holds(report, &record.package, asked);
    let first = match first {
        // The example fails already, and what is open is whether it is the reporter's error.
        Missing::Symptom if has_failed => errors_in(report)
            .iter()
            .all(|error| error.is_only_named)
            .then_some(Missing::Error),
        Missing::Symptom if is_held(&first) => (!has_both_outputs).then_some(Missing::Check),
        Missing::WorkingVersion if is_held(&first) => Some(Missing::Environment),
        first => Some(first),
    };
    let mut missing = Vec::from_iter(
        first
            .into_iter()
            .chain([Missing::Version])
            .filter(|asked| !is_held(asked)),
    );
    // The list of what is installed has the version.
    if missing.contains(&Missing::Environment) {
        missing.retain(|asked| *asked != Missing::Version);
    }
    missing
}
