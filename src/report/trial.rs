//! One trial for the terminal, to be read at a glance.

use crate::model::digest;
use crate::model::evidence::variation::Variation;
use crate::model::limits::OUTPUT_BYTES;
use crate::model::probe::file::Scope;
use crate::model::trial::outcome::{Blocked, Outcome, Reason};
use crate::model::trial::record::Record;
use crate::model::trial::run::{Captured, last_lines};
use crate::model::units::show_size;
use crate::report::escape::{one_line, shortened};
use crate::report::words;

const CONTEXT: usize = 40;

/// Lines under a label, the first beside it.
pub fn labelled(label: &str, lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let labels = std::iter::once(label).chain(std::iter::repeat(""));
    labels
        .zip(lines)
        .map(|(label, line)| format!("  {label:<12} {}\n", line.as_ref()))
        .collect()
}

/// `saved_at` is `None` for a record that was not saved.
pub fn render(record: &Record, saved_at: Option<&str>) -> String {
    facts(record, saved_at) + &labelled("try", hints(record))
}

/// A factor that flips the outcome leads, since the plain trial saw only one side of it.
pub fn varied(record: &Record, saved_at: Option<&str>, variations: &[Variation]) -> String {
    let lines: String = variations
        .iter()
        .map(|it| format!("  {}\n", words::variation(it)))
        .collect();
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
    let verdict = &record.verdict;
    let reason = verdict
        .reason()
        .map(|it| format!(" ({it})"))
        .unwrap_or_default();
    let yanked = if record.yanked { " (yanked)" } else { "" };
    let name = one_line(&record.probe.name);
    let mut text = format!(
        "{} {}{reason}: {} {}{yanked}, {name}\n",
        words::mark(verdict.outcome),
        verdict.outcome,
        record.package,
        record.version
    );
    text.extend(
        record
            .probe
            .prose
            .title
            .iter()
            .map(|title| format!("  {}\n", one_line(title))),
    );
    text += &labelled(
        "unreleased",
        record.unreleased.iter().map(words::unreleased),
    );
    if record.probe.prose.scope == Scope::Mechanism {
        text += &labelled("scope", ["the mechanism only, not the reported symptom"]);
    }
    if let Some(blocked) = &verdict.blocked {
        text += &labelled("why", blocked.detail.lines());
        text += &explaining_output(record, blocked);
    }
    text += &runs(record);
    if verdict.blocked.is_none() {
        let symptoms = verdict
            .symptoms
            .keys()
            .map(|name| format!("{}: {}", one_line(name), words::symptom(record, name)));
        text += &labelled("symptoms", symptoms);
        text += &labelled(
            "control",
            [if verdict.control.is_some() {
                "holds"
            } else {
                "no control"
            }],
        );
        text += &labelled(
            "workaround",
            words::workaround(record).map(|it| one_line(&it)),
        );
    }
    if verdict.outcome == Outcome::Observed {
        text += &labelled(
            "stdout",
            record
                .captured()
                .next()
                .map(|run| last_lines(&run.stdout, 10))
                .unwrap_or_default(),
        );
    }
    text += &labelled("environment", [words::environment(record)]);
    let dropped = record
        .sandbox
        .iter()
        .filter(|it| !it.not_applied.is_empty());
    text += &labelled(
        "not applied",
        dropped.map(|it| words::list(&it.not_applied)),
    );
    text + &labelled("record", [saved_at.unwrap_or("not saved")])
}

fn runs(record: &Record) -> String {
    let Some(first) = record.runs.first() else {
        return String::new();
    };
    let mut lines = vec![words::identity(record)];
    if record.verdict.identical != Some(false) && first.stopped.is_none() {
        let empty = if first.stdout_sha256 == digest::of_bytes([]) {
            " (stdout was empty)"
        } else {
            ""
        };
        lines[0] += &format!(", exit code {}{empty}", first.exit_code);
        lines.push(format!("sha256:{}", first.stdout_sha256));
    }
    if let Some(other) = record
        .runs
        .iter()
        .position(|run| run.identity() != first.identity())
        .filter(|_| record.verdict.identical.is_some())
    {
        let [a, b] = [0, other].map(|at| record.runs[at].restored(&record.outputs));
        lines.extend(difference(
            ("run 1", &a),
            (&format!("run {}", other + 1), &b),
        ));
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
    if a.stdout != b.stdout {
        let at = a
            .stdout
            .iter()
            .zip(&b.stdout)
            .take_while(|(a, b)| a == b)
            .count();
        let line_start = memchr::memrchr(b'\n', &a.stdout[..at]).map_or(0, |it| it + 1);
        let number = memchr::memchr_iter(b'\n', &a.stdout[..at]).count() + 1;
        lines.push(format!(
            "stdout first differs at line {number}, byte {}:",
            at - line_start + 1
        ));
        let width = a_name.len().max(b_name.len());
        for (name, output) in [(a_name, &a.stdout), (b_name, &b.stdout)] {
            let start = line_start.max(at.saturating_sub(CONTEXT));
            let line = output[start..]
                .split(|byte| *byte == b'\n')
                .next()
                .unwrap_or_default();
            let shown = match std::str::from_utf8(line) {
                _ if start == output.len() => "(end of output)".into(),
                Ok(text) => text.to_owned(),
                Err(_) => line[..line.len().min(3 * CONTEXT)]
                    .escape_ascii()
                    .to_string(),
            };
            lines.push(format!(
                "  {name:<width$}  {}{}",
                if start > line_start { "…" } else { "" },
                shortened(&shown, 3 * CONTEXT)
            ));
        }
    }
    lines
}

/// The output that shows why a trial is blocked.
fn explaining_output(record: &Record, blocked: &Blocked) -> String {
    let Some(worst) = record
        .runs
        .iter()
        .rev()
        .max_by_key(|run| (run.stopped.is_some(), run.exit_code != 0))
    else {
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

fn hints(record: &Record) -> Vec<String> {
    let (verdict, experiment) = (&record.verdict, &record.experiment.inputs);
    let mut hints = Vec::new();
    if let Some(Blocked { reason, detail }) = &verdict.blocked {
        let stderr = record
            .captured()
            .map(|run| last_lines(&run.stderr, 40).join("\n"))
            .collect::<String>();
        let on_import = stderr.contains("ImportError")
            || stderr.contains("ModuleNotFoundError")
            || stderr.contains("in <module>\n    import")
            || stderr.contains("in <module>\n    from");
        let may_be_dated = matches!(reason, Reason::Unresolvable | Reason::BuildFailed)
            || (*reason == Reason::Crashed && on_import);
        if may_be_dated && experiment.as_of.is_none() && record.unreleased.is_none() {
            hints.push("--as-of release, for the dependencies of this release's day".into());
        }
        let needs_compiler = [
            "gcc", "g++", "'cc'", "clang", "compiler", "cargo", "Python.h", "cmake",
        ]
        .iter()
        .any(|it| detail.contains(it));
        hints.push(match reason {
            Reason::Timeout => format!(
                "--timeout with more than {} seconds; the sandbox has no network to wait for",
                experiment.sandbox.timeout
            ),
            Reason::OutOfMemory => format!(
                "--memory with more than {}",
                show_size(experiment.sandbox.memory)
            ),
            Reason::OutputLimit => format!(
                "printing less: each stream may carry {}",
                show_size(OUTPUT_BYTES)
            ),
            Reason::Crashed if detail.contains("ModuleNotFoundError") => {
                "--with PACKAGE, if the script needs one that is not installed".into()
            }
            Reason::Crashed => {
                "--fails-with TEXT if this crash is the bug, or `probe shell` to look around".into()
            }
            Reason::NoObservation => {
                "ending the script with print(json.dumps({...})), or a claim on run.stdout".into()
            }
            Reason::ClaimError => {
                "correcting the claim; has(a.b) tests for a key that may be absent".into()
            }
            Reason::ControlFailed => {
                "adapting the script to this release: without its control the result means nothing"
                    .into()
            }
            Reason::Unresolvable => "another --python, or looser requirements".into(),
            Reason::BuildFailed if needs_compiler => {
                format!(
                    "--base with an image that has a compiler, such as python:{}",
                    record.python
                )
            }
            Reason::BuildFailed => {
                "another --python, or --base with an image that has what the build needs".into()
            }
        });
    } else if verdict.outcome == Outcome::Conditional || verdict.identical == Some(false) {
        hints.push("--vary hashseed,timezone,locale,python to find the condition".into());
        hints.extend(
            (verdict.outcome != Outcome::Conditional)
                .then(|| "keeping times, ids and addresses out of stdout".into()),
        );
    } else if verdict.outcome == Outcome::Observed {
        hints.push("--bug CLAIM or --fails-with TEXT, to get a verdict".into());
    }
    hints
}
