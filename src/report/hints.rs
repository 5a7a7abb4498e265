//! What to try next, after a trial that did not settle the question.

use crate::model::limits::OUTPUT_BYTES;
use crate::model::trial::outcome::{Blocked, Outcome, Reason};
use crate::model::trial::record::Record;
use crate::model::trial::run::last_lines;
use crate::model::units::show_size;

/// Text in a traceback that shows that an import failed.
const IMPORT_SIGNS: [&str; 4] = [
    "ImportError",
    "ModuleNotFoundError",
    "in <module>\n    import",
    "in <module>\n    from",
];
/// Text in a failed build's output that shows that it needs a compiler.
const COMPILER_SIGNS: [&str; 8] = [
    "gcc", "g++", "'cc'", "clang", "compiler", "cargo", "Python.h", "cmake",
];
const VARY: &str = "--vary hashseed,timezone,locale,python to find the condition";

pub fn for_trial(record: &Record) -> Vec<String> {
    let verdict = &record.verdict;
    let mut hints = Vec::new();
    if let Some(blocked) = &verdict.blocked {
        if older_dependencies_may_help(record, blocked.reason) {
            hints.push("--as-of release, for the dependencies of this release's day".into());
        }
        hints.push(remedy(record, blocked));
    } else if verdict.outcome == Outcome::Conditional {
        hints.push(VARY.into());
    } else if verdict.identical == Some(false) {
        hints.push(VARY.into());
        hints.push("keeping times, ids and addresses out of stdout".into());
    } else if verdict.outcome == Outcome::Observed {
        hints.push("--bug CLAIM or --fails-with TEXT, to get a verdict".into());
    }
    hints
}

/// An old release often fails to install or import beside today's dependencies.
fn older_dependencies_may_help(record: &Record, reason: Reason) -> bool {
    if record.experiment.inputs.as_of.is_some() || record.unreleased.is_some() {
        return false;
    }
    match reason {
        Reason::Unresolvable | Reason::BuildFailed => true,
        Reason::Crashed => crashed_on_import(record),
        _ => false,
    }
}

fn crashed_on_import(record: &Record) -> bool {
    let mut stderr = String::new();
    for run in record.captured() {
        stderr += &last_lines(&run.stderr, 40).join("\n");
    }
    mentions_any(&stderr, &IMPORT_SIGNS)
}

fn mentions_any(text: &str, signs: &[&str]) -> bool {
    signs.iter().any(|sign| text.contains(sign))
}

fn remedy(record: &Record, blocked: &Blocked) -> String {
    let Blocked { reason, detail } = blocked;
    let sandbox = &record.experiment.inputs.sandbox;
    match reason {
        Reason::Timeout => format!(
            "--timeout with more than {} seconds; the sandbox has no network to wait for",
            sandbox.timeout
        ),
        Reason::OutOfMemory => format!("--memory with more than {}", show_size(sandbox.memory)),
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
        Reason::BuildFailed if mentions_any(detail, &COMPILER_SIGNS) => {
            format!(
                "--base with an image that has a compiler, such as python:{}",
                record.python
            )
        }
        Reason::BuildFailed => {
            "another --python, or --base with an image that has what the build needs".into()
        }
    }
}
