//! One trial for the terminal, to be read at a glance.

use crate::model::digest;
use crate::model::evidence::variation::Variation;
use crate::model::folder::suite_run::SuiteRun;
use crate::model::hint::{Hint, Reader};
use crate::model::probe::file::Scope;
use crate::model::probe::symptom::ReadyMade;
use crate::model::probe::workload::Form;
use crate::model::trial::caution::Caution;
use crate::model::trial::facts::Exception;
use crate::model::trial::outcome::{Outcome, Reason, WorkaroundStatus};
use crate::model::trial::record::Record;
use crate::model::trial::run::{Captured, last_lines};
use crate::report::escape::{one_line, shortened};
use crate::report::hints::after_trial;
use crate::report::wording::requests::request_lines;
use crate::report::wording::words;

/// How many bytes of a line are shown before the first one that differs.
const CONTEXT: usize = 40;
const MOST_SYMPTOMS: usize = 12;
const STACK_LINES: usize = 24;

/// Lines under a label, the first beside it.
pub fn labelled(label: &str, lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut text = String::new();
    for (index, line) in lines.into_iter().enumerate() {
        let label = if index == 0 { label } else { "" };
        text += &format!("  {label:<12} {}\n", line.as_ref());
    }
    text
}

/// `saved_at` is `None` for a record that was not saved.
pub fn render(record: &Record, saved_at: Option<&str>) -> String {
    with_hints(record, saved_at, after_trial::for_trial(record))
}

pub fn with_hints(record: &Record, saved_at: Option<&str>, hints: Vec<Hint>) -> String {
    facts(record, saved_at) + &labelled("try", after_trial::words(&hints, Reader::Terminal))
}

/// A factor that flips the outcome leads, since the plain trial saw only one side of it.
pub fn varied(record: &Record, saved_at: Option<&str>, variations: &[Variation]) -> String {
    let mut lines = String::new();
    for variation in variations {
        lines += &format!("  {}\n", words::variation(variation));
    }
    let plain = facts(record, saved_at);
    if !variations.iter().any(Variation::flips) {
        return format!("{plain}\nno factor that was varied flips the outcome\n{lines}");
    }
    let subject = format!(
        "{} {}, {}",
        record.package,
        record.version,
        one_line(&record.probe.name)
    );
    format!(
        "{} conditionally reproduced: {subject}\n{lines}\nwith nothing varied:\n{plain}",
        words::mark(Outcome::Conditional)
    )
}

fn facts(record: &Record, saved_at: Option<&str>) -> String {
    let mut text = headline(record);
    if let Some(title) = &record.probe.prose.title {
        text += &format!("  {}\n", one_line(title));
    }
    if let Some(unreleased) = &record.unreleased {
        text += &labelled("unreleased", [words::unreleased(unreleased)]);
    }
    if record.probe.prose.scope == Scope::Mechanism {
        text += &labelled("scope", ["the mechanism only, not the reported symptom"]);
    }
    if let Some(blocked) = &record.verdict.blocked {
        text += &labelled("why", blocked.detail.lines());
        text += &evidence(record);
        text += &runs(record);
    } else {
        text += &evidence(record);
        text += &runs(record);
        text += &claims(record);
    }
    text += &labelled("requests", request_lines(record, 400));
    text += &cautions(record);
    let workload = &record.experiment.inputs.workload;
    text += &labelled("run as", words::form(workload));
    if !workload.files.is_empty() {
        text += &labelled("files", [words::brief_list(workload.files.keys())]);
    }
    text += &labelled("environment", [words::environment(record)]);
    if let Some(sandbox) = &record.sandbox
        && !sandbox.not_applied.is_empty()
    {
        text += &labelled("not applied", [words::list(&sandbox.not_applied)]);
    }
    text + &labelled("record", [saved_at.unwrap_or("not saved")])
}

fn headline(record: &Record) -> String {
    let Record {
        package,
        version,
        verdict,
        ..
    } = record;
    let outcome = verdict.outcome;
    let mark = words::mark(outcome);
    let reason = match verdict.reason() {
        Some(reason) => format!(" ({reason})"),
        None => String::new(),
    };
    let yanked = if record.yanked { " (yanked)" } else { "" };
    let name = one_line(&record.probe.name);
    format!("{mark} {outcome}{reason}: {package} {version}{yanked}, {name}\n")
}

/// How the symptoms, the control and the workaround came out.
fn claims(record: &Record) -> String {
    if record.probe.claims.are_of_a_suite() {
        return String::new();
    }
    let mut symptoms = Vec::new();
    let mut names = Vec::from_iter(&record.verdict.symptoms);
    if names.len() > MOST_SYMPTOMS {
        names.sort_by_key(|(_, was_seen)| !**was_seen);
    }
    for (name, _) in names.iter().take(MOST_SYMPTOMS) {
        let seen = words::symptom(record, name);
        symptoms.push(format!("{}: {seen}", one_line(name)));
    }
    if names.len() > MOST_SYMPTOMS {
        symptoms.push(format!("… the record has all {}", names.len()));
    }
    let mut text = labelled("symptoms", symptoms);
    text += &labelled("control", record.verdict.control.map(|_| "holds"));
    let is_needed = record.verdict.workaround_status() != Some(WorkaroundStatus::NotNeeded);
    if is_needed && let Some(workaround) = words::workaround(record) {
        text += &labelled("workaround", [one_line(&workaround)]);
    }
    text
}

fn runs(record: &Record) -> String {
    let Some(first) = record.runs.first() else {
        return String::new();
    };
    let mut lines = vec![words::identity(record)];
    if record.has_symptom() && record.runs.iter().all(|run| run.stopped.is_some()) {
        lines[0] = format!("{0} of {0} stopped at the limit", record.runs.len());
    }
    if record.verdict.identical != Some(false) && first.stopped.is_none() {
        lines[0] += &format!(", exit code {}", first.exit_code);
        if first.stdout_sha256 == digest::of_bytes([]) {
            lines[0] += " (stdout was empty)";
        } else {
            lines.push(format!("sha256:{}", first.stdout_sha256));
        }
    }
    let were_compared = record.verdict.identical.is_some();
    let differing = record
        .runs
        .iter()
        .position(|run| run.identity() != first.identity());
    if were_compared && let Some(index) = differing {
        let first = first.restored(&record.outputs);
        let other = record.runs[index].restored(&record.outputs);
        let other_name = format!("run {}", index + 1);
        lines.extend(difference(("run 1", &first), (&other_name, &other)));
    }
    if record.runs_repeated_alone > 0 {
        lines.push(format!(
            "{} timed out beside other work, so the rest ran alone",
            words::count(record.runs_repeated_alone as usize, "run")
        ));
    }
    labelled("runs", lines)
}

/// Where two runs first differ.
pub fn difference((a_name, a): (&str, &Captured), (b_name, b): (&str, &Captured)) -> Vec<String> {
    let mut lines = Vec::new();
    if a.exit_code != b.exit_code {
        lines.push(format!(
            "exit code {} in {a_name}, {} in {b_name}",
            a.exit_code, b.exit_code
        ));
    }
    if a.stdout == b.stdout {
        return lines;
    }

    let pairs = a.stdout.iter().zip(&b.stdout);
    let differs_at = pairs.take_while(|(a, b)| a == b).count();
    let common = &a.stdout[..differs_at];
    let line_start = memchr::memrchr(b'\n', common).map_or(0, |newline| newline + 1);
    let line = memchr::memchr_iter(b'\n', common).count() + 1;
    let byte = differs_at - line_start + 1;
    lines.push(format!("stdout first differs at line {line}, byte {byte}:"));

    let start = line_start.max(differs_at.saturating_sub(CONTEXT));
    let ellipsis = if start > line_start { "…" } else { "" };
    let width = a_name.len().max(b_name.len());
    for (name, stdout) in [(a_name, &a.stdout), (b_name, &b.stdout)] {
        let excerpt = start_of_line(&stdout[start..]);
        lines.push(format!("  {name:<width$}  {ellipsis}{excerpt}"));
    }
    lines
}

/// The start of the first line of `output`, with escapes if it is not UTF-8.
fn start_of_line(output: &[u8]) -> String {
    const LONGEST: usize = 3 * CONTEXT;
    if output.is_empty() {
        return "(end of output)".into();
    }
    let end = memchr::memchr(b'\n', output).unwrap_or(output.len());
    match std::str::from_utf8(&output[..end]) {
        Ok(line) => shortened(line, LONGEST),
        Err(_) => {
            let escaped = output[..end.min(LONGEST)].escape_ascii().to_string();
            shortened(&escaped, LONGEST)
        }
    }
}

pub fn cautions(record: &Record) -> String {
    let mut text = String::new();
    for Caution { kind, detail, .. } in &record.cautions {
        text += &labelled("caution", [format!("{kind}: {}", one_line(detail))]);
    }
    text
}

/// What matched, where a symptom showed, and otherwise the end of the output.
pub fn evidence(record: &Record) -> String {
    if record.probe.claims.are_of_a_suite() {
        return record
            .run_with_symptom()
            .or(record.telling_run())
            .map(|run| tests(&run))
            .unwrap_or_default();
    }
    if let Some(run) = record.run_with_symptom() {
        return what_matched(record, &run) + &stacks(&run);
    }
    let Some(run) = record.telling_run() else {
        return String::new();
    };
    let verdict = &record.verdict;
    let output = match (&verdict.observation, verdict.reason()) {
        // The reason has its log.
        (_, Some(Reason::ServiceFailed)) => String::new(),
        (Some(observation), Some(Reason::ClaimError | Reason::ControlFailed)) => {
            labelled(
                "observation",
                [shortened(&serde_json::json!(observation).to_string(), 600)],
            ) + &end_of_output(&run, 0, 3)
        }
        (_, Some(Reason::Crashed)) => {
            end_of_output(&run, if run.stderr.is_empty() { 8 } else { 3 }, 8)
        }
        (_, Some(Reason::UnexpectedOutput)) => end_of_output(&run, 10, 3),
        _ if verdict.outcome == Outcome::Observed => end_of_output(&run, 10, 3),
        _ => end_of_output(&run, 3, 3),
    };
    output + &stacks(&run)
}

fn tests(run: &Captured) -> String {
    let SuiteRun {
        passed,
        skipped,
        failed,
    } = SuiteRun::of(run);
    let mut lines = vec![format!(
        "{} passed, {} failed, {} skipped",
        passed.len(),
        failed.len(),
        skipped.len()
    )];
    for (name, failure) in failed.iter().take(MOST_SYMPTOMS / 2) {
        let why = if failure.needs_the_network() {
            " (it needs the network)"
        } else {
            ""
        };
        lines.push(format!("{}{why}", one_line(name)));
        lines.extend(
            failure
                .line
                .iter()
                .chain([&failure.error])
                .map(|line| format!("  {}", shortened(&one_line(line), 200))),
        );
    }
    lines.extend((failed.len() > MOST_SYMPTOMS / 2).then(|| "… the record has them all".into()));
    labelled("tests", lines.into_iter().filter(|_| run.stopped.is_none()))
}

fn what_matched(record: &Record, run: &Captured) -> String {
    let mut signs = record.signs(run);
    if signs.is_empty() {
        // A claim in CEL held, of the observation or of how the run ended.
        let observation = record.verdict.observation.as_ref();
        signs.extend(observation.map(|seen| shortened(&serde_json::json!(seen).to_string(), 300)));
        signs.extend(run.exception().map(Exception::headline));
        signs.extend(run.signal().map(|signal| format!("ended by {signal}")));
    }
    if signs.is_empty() {
        return end_of_output(run, 3, 3);
    }
    let mut text = labelled("matched", signs);
    let is_should_print = |symptom: &ReadyMade| matches!(symptom, ReadyMade::ShouldPrint { .. });
    if record.probe.claims.ready_made().any(is_should_print) {
        text += &end_of_output(run, 10, 3);
    }
    if let Some(facts) = &run.facts
        && run.stopped == Some(Reason::Timeout)
    {
        let limit = record.experiment.inputs.sandbox.timeout;
        let used = format!(
            "the limit was {limit} s, and it used {:.1} s of CPU",
            facts.cpu_seconds
        );
        text += &labelled("", [used]);
    }
    text
}

fn end_of_output(run: &Captured, stdout_lines: usize, stderr_lines: usize) -> String {
    if run.stdout.is_empty() && run.stderr.is_empty() {
        return labelled("output", ["none"]);
    }
    // Those forms tell all on stdout, unless they never got that far.
    if (run.form() == Form::Tests || run.form().is_replayed()) && !run.stdout.is_empty() {
        return labelled("output", last_lines(&run.stdout, stdout_lines.max(6)));
    }
    labelled("stdout", last_lines(&run.stdout, stdout_lines))
        + &labelled("stderr", last_lines(&run.stderr, stderr_lines))
}

fn stacks(run: &Captured) -> String {
    let Some(facts) = &run.facts else {
        return String::new();
    };
    // A script that turns on faulthandler itself has the stack on stderr.
    if facts.stacks.is_empty() && facts.signal.is_some() {
        let end = last_lines(&run.stderr, STACK_LINES);
        let start = end
            .iter()
            .position(|line| line.ends_with("(most recent call first):"));
        return labelled("stack", start.map_or(&[][..], |start| &end[start..]));
    }
    let mut lines = Vec::from_iter(facts.stacks.iter().take(STACK_LINES).cloned());
    if facts.stacks.len() > STACK_LINES {
        lines.push("… the record has more".into());
    }
    labelled("stack", lines)
}
