//! One trial for the terminal, to be read at a glance.

use crate::model::digest;
use crate::model::evidence::variation::Variation;
use crate::model::probe::file::Scope;
use crate::model::trial::outcome::{Blocked, Outcome, Reason};
use crate::model::trial::record::Record;
use crate::model::trial::run::{Captured, last_lines};
use crate::report::escape::{one_line, shortened};
use crate::report::{hints, words};

/// How many bytes of a line are shown before the first one that differs.
const CONTEXT: usize = 40;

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
    facts(record, saved_at) + &labelled("try", hints::for_trial(record))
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
        text += &explaining_output(record, blocked);
        text += &runs(record);
    } else {
        text += &runs(record);
        text += &claims(record);
    }
    if record.verdict.outcome == Outcome::Observed
        && let Some(run) = record.captured().next()
    {
        text += &labelled("stdout", last_lines(&run.stdout, 10));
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
    let mut symptoms = Vec::new();
    for name in record.verdict.symptoms.keys() {
        let seen = words::symptom(record, name);
        symptoms.push(format!("{}: {seen}", one_line(name)));
    }
    let mut text = labelled("symptoms", symptoms);
    let control = match record.verdict.control {
        Some(_) => "holds",
        None => "no control",
    };
    text += &labelled("control", [control]);
    if let Some(workaround) = words::workaround(record) {
        text += &labelled("workaround", [one_line(&workaround)]);
    }
    text
}

fn runs(record: &Record) -> String {
    let Some(first) = record.runs.first() else {
        return String::new();
    };
    let mut lines = vec![words::identity(record)];
    if record.verdict.identical != Some(false) && first.stopped.is_none() {
        lines[0] += &format!(", exit code {}", first.exit_code);
        if first.stdout_sha256 == digest::of_bytes([]) {
            lines[0] += " (stdout was empty)";
        }
        lines.push(format!("sha256:{}", first.stdout_sha256));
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

/// The output that shows why a trial is blocked.
fn explaining_output(record: &Record, blocked: &Blocked) -> String {
    // Reversed so that, of equally bad runs, the first is shown.
    let runs = record.runs.iter().rev();
    let Some(worst) = runs.max_by_key(|run| (run.stopped.is_some(), run.exit_code != 0)) else {
        return String::new();
    };
    let run = worst.restored(&record.outputs);
    match (&record.verdict.observation, blocked.reason) {
        (Some(observation), Reason::ClaimError | Reason::ControlFailed) => labelled(
            "observation",
            [shortened(&serde_json::json!(observation).to_string(), 600)],
        ),
        (_, Reason::Crashed) if !run.stderr.is_empty() => {
            labelled("stderr", last_lines(&run.stderr, 8))
        }
        _ => {
            labelled("stdout", last_lines(&run.stdout, 3))
                + &labelled("stderr", last_lines(&run.stderr, 3))
        }
    }
}
