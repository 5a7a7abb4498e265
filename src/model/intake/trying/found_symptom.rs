//! Finds the symptom from a run: what the example raised or printed, where the report tells of that.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::evidence::assumption::Assumption;
use crate::model::evidence::triaged::Doubt;
use crate::model::intake::authored::readings::is_shown_in;
use crate::model::intake::pieces::errors::{ReportedError, errors_in};
use crate::model::intake::pieces::outputs::{LONGEST_OUTPUT, Outputs};
use crate::model::intake::pieces::quotations::{Quotation, quotations_of};
use crate::model::intake::pieces::report::BugReport;
use crate::model::intake::pieces::roles::Role;
use crate::model::intake::readings::reading::{Reading, ReportedSymptom};
use crate::model::intake::trying::result::{is_of_the_machine, went_through};
use crate::model::probe::claims::Claims;
use crate::model::probe::symptom::ReadyMade;
use crate::model::probe::workload::Form;
use crate::model::trial::facts::Exception;
use crate::model::trial::failure_text::plain;
use crate::model::trial::record::Record;
use crate::model::trial::replayed::replayed_steps;
use crate::model::trial::run::{Captured, last_lines};

/// Only the end of a long output is looked for.
const MOST_LINES: usize = 30;
const SHORTEST_MESSAGE: usize = 12;

/// What differs between the reporter's real code and the example that they cut from it.
static VALUE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"'[^']*'|"[^"]*"|\d+"#).unwrap());

fn with_doubt(mut reading: Reading, doubt: Option<Doubt>, how: Assumption) -> Reading {
    reading.doubt = doubt.or(reading.doubt);
    reading.is_a_long_shot = false;
    reading.assuming(how)
}

/// Of the reporter, or in the post that the example is from.
fn quotations(text: &str, reading: &Reading, report: &BugReport) -> Vec<Quotation> {
    let blocks = &report.blocks;
    let mut all = quotations_of(text, blocks);
    all.retain(|found| {
        blocks[found.block].is_the_reporters
            || (found.is_remarked && blocks[found.block].post == blocks[reading.block].post)
    });
    all
}

fn is_like(reported: &ReportedError, raised: &ReportedError, function: Option<&String>) -> bool {
    let shape = |error: &ReportedError| VALUE.replace_all(&error.message, "").into_owned();
    let has_its_words = shape(reported) == shape(raised)
        && (!raised.has_common_message() || reported.functions.is_empty());
    let has_its_place = function.is_some() && reported.functions.last() == function;
    reported.kind == raised.kind && (reported.is_only_named || has_its_words || has_its_place)
}

fn from_error(
    reading: &Reading,
    exception: &Exception,
    run: &Captured,
    record: &Record,
    report: &BugReport,
) -> Option<Reading> {
    let is_an_accident = is_of_the_machine(&exception.kind) || exception.kind == "ImportError";
    // With no frame of the package, only a later release can show that the error is its doing.
    let is_of_the_package = went_through(&record.package, exception, run);
    let is_own = exception
        .source
        .as_ref()
        .is_none_or(|source| source.is_raise)
        || exception.kind == "NameError";
    if is_an_accident || (is_own && !is_of_the_package) {
        return None;
    }
    let raised = ReportedError::of_run(&exception.kind, &exception.message, reading.block, report);
    let is_telling = raised.message.len() >= SHORTEST_MESSAGE && !raised.has_common_message();
    let quoted = quotations(raised.message.trim_end_matches('.'), reading, report);
    let is_a_suspect = report.blocks[reading.block].role.may_be_the_bug();
    let mut reported = errors_in(report);
    reported.retain(|error| !error.is_warning());
    let doubt = if is_telling && !quoted.is_empty() {
        let is_the_bug = is_a_suspect
            && is_of_the_package
            && quoted.iter().all(|found| found.role.may_be_the_bug());
        (!is_the_bug).then_some(Doubt::ErrorMayBeWanted)
    } else {
        let is_meant = match reported.is_empty() {
            true => is_a_suspect && report.tells_of_a_failure() && reading.right_output.is_none(),
            false => reported
                .iter()
                .any(|error| is_like(error, &raised, exception.function.as_ref())),
        };
        Some(is_meant.then_some(Doubt::ErrorIsNotQuoted)?)
    };
    Some(with_doubt(
        reading.looking_for(ReportedSymptom::Error(raised)),
        doubt,
        Assumption::RunsErrorIsTheSymptom,
    ))
}

fn from_output(reading: &Reading, run: &Captured, report: &BugReport) -> Option<Reading> {
    let printed = match run.form() {
        Form::Script => plain(&run.stdout).into_owned(),
        Form::Session => replayed_steps(run).pop()?.output,
        _ => return None,
    };
    let all = Vec::from_iter(printed.trim_end().lines());
    let lines = &all[all.len().saturating_sub(MOST_LINES)..];
    let is_the_bug = |text: &str| {
        let found = quotations(text, reading, report);
        let is_wrong = found
            .iter()
            .any(|found| found.role == Role::Wrong || found.is_remarked);
        let is_unsaid = !found.is_empty() && found.iter().all(|found| found.role.may_be_the_bug());
        (is_wrong || is_unsaid) && text.len() <= LONGEST_OUTPUT && text.trim() != "None"
    };
    let is_remarked = |line: &&&str| {
        quotations(line, reading, report)
            .iter()
            .any(|found| found.is_remarked && found.role != Role::Expected)
    };
    let remarked = lines.iter().find(is_remarked).map(ToString::to_string);
    let endings = (0..lines.len()).map(|start| lines[start..].join("\n"));
    let mut candidates = remarked.clone().into_iter().chain(endings);
    let wrong = candidates.find(|text| is_the_bug(text))?;
    let right = reading.right_output.clone();
    if right
        .as_ref()
        .is_some_and(|right| right.split_whitespace().eq(wrong.split_whitespace()))
    {
        return None;
    }
    let is_all_of_it = wrong.lines().count() == all.len();
    let is_called_wrong = quotations(&wrong, reading, report)
        .iter()
        .all(|found| found.role == Role::Wrong);
    let is_sure = report.blocks[reading.block].role.may_be_the_bug()
        && (remarked.is_some() || (is_all_of_it && (is_called_wrong || right.is_some())));
    let symptom = ReportedSymptom::Output(Outputs {
        wrong: Some(wrong),
        right,
        is_called_wrong: is_sure,
    });
    let doubt = (!is_sure).then_some(Doubt::OutputMayBeRight);
    Some(with_doubt(
        reading.looking_for(symptom),
        doubt,
        Assumption::QuotedOutputIsWrong,
    ))
}

/// A program's last words, which have no type of error to be known by.
fn from_complaint(reading: &Reading, run: &Captured, report: &BugReport) -> Option<Reading> {
    let (text, mut claims) = (last_lines(&run.stderr, 1).pop()?, Claims::default());
    claims.set_symptoms(Default::default(), vec![ReadyMade::FailsWith { text }]);
    let found =
        is_shown_in(&claims, report).then(|| reading.looking_for(ReportedSymptom::Claimed(claims)));
    Some(with_doubt(found?, None, Assumption::RunsErrorIsTheSymptom))
}

/// `record` is of `reading`, on a release that the reporter could have had.
pub fn found_symptom(reading: &Reading, record: &Record, report: &BugReport) -> Option<Reading> {
    let run = record.telling_run().filter(|run| run.stopped.is_none())?;
    match run.exception() {
        Some(exception) => from_error(reading, exception, &run, record, report),
        None if run.exit_code != 0 && reading.example.is_some() => {
            from_complaint(reading, &run, report).or_else(|| from_output(reading, &run, report))
        }
        // What is printed on the way to a reported error is not the bug.
        None if errors_in(report)
            .iter()
            .any(|error| !error.may_be_wanted && !error.is_only_named && !error.is_warning()) =>
        {
            None
        }
        None => from_output(reading, &run, report),
    }
}
