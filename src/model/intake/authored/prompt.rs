//! What a language model is told: its task, the report, and what its last try did.

use std::fmt::Write;

use crate::model::evidence::triaged::Doubt;
use crate::model::intake::authored::readings::binding_errors;
use crate::model::intake::pieces::report::BugReport;
use crate::model::intake::readings::reading::{Reading, ReportedSymptom};
use crate::model::intake::sources::thread::{Thread, fenced};
use crate::model::intake::trying::result::ReadingResult;
use crate::model::trial::failure_text::plain;
use crate::model::trial::record::Record;
use crate::model::trial::run::Captured;

/// Agents that call our tools are given it too.
pub const GOOD_PROBE: &str = include_str!("good_probe.md");
const TASK: &str = include_str!("prompt.md");

// In bytes.
const LONGEST_REPORT: usize = 24_000;
const LONGEST_COMMENTS: usize = 8000;
const LONGEST_OUTPUT: usize = 3000;
const LONGEST_REQUEST: usize = 1500;
const MOST_REQUESTS: usize = 3;

pub fn instructions() -> String {
    format!("{TASK}{GOOD_PROBE}")
}

/// A log has its cause at one end or the other.
fn both_ends(text: &str, longest: usize) -> String {
    if text.len() <= longest {
        return text.into();
    }
    let start = &text[..text.floor_char_boundary(longest / 2)];
    let end = &text[text.ceil_char_boundary(text.len() - longest / 2)..];
    format!("{start}\n[…]\n{end}")
}

/// `installed` is any record of the reporter's environment.
pub fn first_message(thread: &Thread, report: &BugReport, installed: &Record) -> String {
    let Record {
        package,
        version,
        python,
        lock,
        ..
    } = installed;
    let mut text = format!("The example will run on {package} {version}, with Python {python}");
    for entry in lock.dependencies_of(package) {
        let _ = write!(text, ", {} {}", entry.name, entry.version);
    }
    text += ".\n\nThe report:\n";
    let (own, comments) = thread.posts.split_first().expect("a thread has a report");
    text += &fenced("", &both_ends(&own.text, LONGEST_REPORT));
    if !comments.is_empty() {
        let all = Vec::from_iter(comments.iter().map(|post| &*post.text)).join("\n\n---\n\n");
        text += "\nThe comments on it:\n";
        text += &fenced("", &both_ends(&all, LONGEST_COMMENTS));
    }
    let errors = Vec::from_iter(binding_errors(report).iter().map(|error| error.text()));
    match errors.is_empty() {
        true => {
            text + "\nNo error that a sandbox can give was found in it, so state the symptom, and quote its sentence."
        }
        false => {
            text + "\nThe example has to raise an error that holds one of these:\n"
                + &fenced("", &errors.join("\n"))
        }
    }
}

fn why_it_does_not_count(doubt: Doubt) -> String {
    let why = match doubt {
        Doubt::NotTiedToTheReport | Doubt::NoSymptomGiven => {
            "nothing ties it to the report. Either no comment quotes a sentence of the report word for word, or this error is not one that the report tells of"
        }
        Doubt::OnlyACheck | Doubt::OnlyRightOutputGiven => {
            "it shows only that a check fails. Print the wrong value itself, and give it as `prints`"
        }
        Doubt::MadeByTheExample | Doubt::AlwaysPrinted => {
            "the example or its stand-in supplies the symptom's own words, or shows the same without the package"
        }
        Doubt::RaisedByTheExample => "the error arises in the example's own lines",
        Doubt::ErrorIsNotQuoted => "its words are not quite those of the report",
        Doubt::OtherPlace => "the error comes from another place than in the report",
        Doubt::PrintedElsewhere => "the wrong output is not the last, or is printed more than once",
        other => return other.to_string().replace('_', " "),
    };
    why.into()
}

fn result_in_words(reading: &Reading, result: ReadingResult) -> String {
    match result {
        _ if reading.symptom == ReportedSymptom::Unknown => {
            "The example claims no symptom, so there was nothing to look for.".into()
        }
        ReadingResult::Seen => "It shows the symptom.".into(),
        ReadingResult::Doubted(doubt) if doubt.can_be_lifted() => format!(
            "It shows the symptom, which will count only if another release is free of it: {}. \
             Send a better example if you can, or else no code block.",
            why_it_does_not_count(doubt)
        ),
        ReadingResult::Doubted(doubt) => {
            format!("This does not count: {}.", why_it_does_not_count(doubt))
        }
        ReadingResult::Clean | ReadingResult::AsExpected => "The symptom did not show.".into(),
        ReadingResult::NeverRan => "It did not get as far as its work.".into(),
        ReadingResult::Incomplete | ReadingResult::Otherwise => {
            "It went neither as the report says, nor well.".into()
        }
    }
}

fn facts_in_words(run: &Captured) -> String {
    let mut text = format!("\nIts exit code was {}.\n", run.exit_code);
    for (name, stream) in [("stdout", &run.stdout), ("stderr", &run.stderr)] {
        if !stream.is_empty() {
            let shown = fenced("", &both_ends(&plain(stream), LONGEST_OUTPUT));
            let _ = write!(text, "\n{name}:{shown}");
        }
    }
    let Some(facts) = &run.facts else {
        return text;
    };
    let earlier = facts.requests.len().saturating_sub(MOST_REQUESTS);
    for request in &facts.requests[earlier..] {
        let body = fenced("", &both_ends(&request.body, LONGEST_REQUEST));
        let _ = write!(text, "\nIt sent {}:{body}", request.headline());
    }
    if let Some(trace) = &facts.trace {
        if trace.package_ran == Some(false) {
            text += "\nNone of the package's code ran after its import.";
        }
        if !trace.replaced.is_empty() {
            let _ = write!(text, "\nIt replaced {}.", trace.replaced.join(", "));
        }
    }
    text
}

/// `record` is of `reading`, and holds the script as it was run.
pub fn what_happened(reading: &Reading, result: ReadingResult, record: &Record) -> String {
    let mut text = format!(
        "It ran on {} {}. {}\n",
        record.package,
        record.version,
        result_in_words(reading, result)
    );
    for symptom in record.probe.claims.bug.values() {
        let _ = writeln!(text, "Looked for: it {symptom}.");
    }
    let blocked = record.verdict.blocked.iter().map(|blocked| &blocked.detail);
    for detail in blocked.chain(record.cautions.iter().map(|caution| &caution.detail)) {
        let _ = writeln!(text, "Note: {}", both_ends(detail, LONGEST_REQUEST));
    }
    let run = record.run_with_symptom().or(record.telling_run());
    text.extend(run.as_ref().map(facts_in_words));
    text
}
