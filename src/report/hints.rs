//! What to try next, after a trial that did not settle the question.

use crate::model::limits::OUTPUT_BYTES;
use crate::model::probe::workload::is_script_path;
use crate::model::trial::caution::CautionKind;
use crate::model::trial::failure_text::{compile_error, passages, plain};
use crate::model::trial::outcome::{Blocked, Outcome, Reason};
use crate::model::trial::record::Record;
use crate::model::trial::refusal;
use crate::model::trial::run::{Captured, last_lines};
use crate::model::units::show_size;
use crate::report::near_miss;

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
const AS_OF: &str = "--as-of release, for the dependencies of this release's day";

pub fn for_trial(record: &Record) -> Vec<String> {
    let verdict = &record.verdict;
    let mut hints = Vec::new();
    if let Some(blocked) = &verdict.blocked {
        let has_no_environment =
            matches!(blocked.reason, Reason::Unresolvable | Reason::BuildFailed);
        if has_no_environment && has_todays_dependencies(record) {
            hints.push(AS_OF.into());
        }
        match record.telling_run() {
            Some(run) if blocked.reason == Reason::Crashed => {
                hints.extend(after_crash(record, &run))
            }
            _ => hints.push(remedy(record, blocked)),
        }
    } else if verdict.outcome == Outcome::Conditional {
        hints.push(VARY.into());
    } else if verdict.identical == Some(false) {
        hints.push(VARY.into());
        hints.push("keeping times, ids and addresses out of stdout".into());
    } else if verdict.outcome == Outcome::Observed {
        hints.push("--prints TEXT, --should-print TEXT or --bug CLAIM, to get a verdict".into());
    } else if verdict.outcome == Outcome::NotReproduced {
        hints.extend(after_clean_runs(record));
    } else if verdict.outcome == Outcome::Reproduced {
        hints.extend(
            record
                .telling_run()
                .and_then(|run| near_miss::of_symptom(record, &run)),
        );
    }
    hints
}

fn has_todays_dependencies(record: &Record) -> bool {
    record.experiment.inputs.as_of.is_none() && record.unreleased.is_none()
}

/// For a claim that may have looked in the wrong place.
fn after_clean_runs(record: &Record) -> Option<String> {
    let run = record.telling_run()?;
    if let Some(text) = record.probe.claims.failure_text() {
        let mut warnings = run.facts.iter().flat_map(|facts| &facts.warnings);
        if warnings.any(|warning| warning.text().contains(text)) {
            return Some("--warns TEXT: the text is in a warning, and nothing failed".into());
        }
        if plain(&run.stdout).contains(text) || plain(&run.stderr).contains(text) {
            return Some(
                "--prints LINE: the text is in the output, but the script exited 0".into(),
            );
        }
    }
    if let Some(hint) =
        near_miss::of_claim(record, &run).or_else(|| near_miss::uncalled_test(record))
    {
        return Some(hint);
    }
    let mut kinds = record.cautions.iter().map(|caution| caution.kind);
    kinds
        .any(|kind| kind == CautionKind::WarningsSilenced)
        .then(|| "--warnings default to see the warnings, or --warns TEXT if one is the bug".into())
}

fn after_crash(record: &Record, run: &Captured) -> Vec<String> {
    if compile_error(run).is_some() {
        return vec![format!(
            "correcting that line, or another --python if its syntax is not that of {}",
            record.python
        )];
    }
    if let Some(refusal) = refusal::find(run, false) {
        return vec![match refusal.flag {
            Some(flag) => format!("a higher {flag}"),
            None => format!(
                "changing the script to suit the sandbox, which {}",
                refusal.rule
            ),
        }];
    }
    let said = passages(run).join("\n");
    if let Some(library) = missing_library(&said) {
        return vec![format!("--base with an image that has {library}")];
    }
    if let Some(hint) = for_a_missing_part(&said) {
        return vec![hint.into()];
    }
    let mut hints = Vec::new();
    if older_dependencies_may_help(record, run) {
        hints.push(AS_OF.into());
    }
    hints.push(match missing_module(&said) {
        Some(module) if failed_in_script(run) => format!(
            "--with PACKAGE if one provides `{module}`, or --file PATH if it is your own and is not beside the script"
        ),
        Some(module) => format!("--with PACKAGE, for the one that provides `{module}`"),
        None => near_miss::of_claim(record, run).unwrap_or_else(|| claim_or_explore(record, run)),
    });
    hints
}

fn for_a_missing_part(said: &str) -> Option<&'static str> {
    const REMEDIES: [(&str, &str); 3] = [
        (
            "async def functions are not natively supported",
            "--with pytest-asyncio, and its mark on the test",
        ),
        (
            "fixture '",
            "--file conftest.py if the fixture is your own, or --with the plugin that has it",
        ),
        (
            "No such file or directory",
            "--file PATH, if that is a file of yours: only those that are named come along",
        ),
    ];
    let found = REMEDIES.iter().find(|(sign, _)| said.contains(sign));
    found.map(|(_, remedy)| *remedy)
}

fn claim_or_explore(record: &Record, run: &Captured) -> String {
    const SHELL: &str = "`probe shell` to look around";
    match (
        run.signal(),
        record.probe.claims.as_read_today().failure_text(),
    ) {
        (Some(signal), _) => format!("--dies-of {signal} if this crash is the bug, or {SHELL}"),
        (None, None) if run.stopped.is_none() => {
            format!("--fails-with TEXT if this crash is the bug, or {SHELL}")
        }
        (None, Some(text))
            if plain(&run.stderr).contains(text) || plain(&run.stdout).contains(text) =>
        {
            "correcting the script: the text is only in a source line, \
             a caught exception or earlier output"
                .into()
        }
        _ => {
            format!("correcting the script or the claim, since this is another failure; or {SHELL}")
        }
    }
}

fn missing_library(said: &str) -> Option<&str> {
    let (before, _) = said.split_once(": cannot open shared object file")?;
    before.split_whitespace().next_back()
}

/// A whole top-level module, which no other release of an installed package would bring.
fn missing_module(said: &str) -> Option<&str> {
    let (_, rest) = said.split_once("No module named '")?;
    rest.split('\'').next().filter(|name| !name.contains('.'))
}

fn failed_in_script(run: &Captured) -> bool {
    let file = run
        .exception()
        .and_then(|exception| exception.file.as_deref());
    file.is_some_and(is_script_path)
}

/// An old release often fails to import beside today's dependencies.
fn older_dependencies_may_help(record: &Record, run: &Captured) -> bool {
    has_todays_dependencies(record)
        && record.lock.installed().count() > 1
        && !failed_in_script(run)
        && mentions_any(&last_lines(&run.stderr, 40).join("\n"), &IMPORT_SIGNS)
}

fn mentions_any(text: &str, signs: &[&str]) -> bool {
    signs.iter().any(|sign| text.contains(sign))
}

fn remedy(record: &Record, blocked: &Blocked) -> String {
    let Blocked { reason, detail } = blocked;
    let sandbox = &record.experiment.inputs.sandbox;
    match reason {
        Reason::Timeout => format!(
            "--hangs if that is the bug, or --timeout with more than {} seconds; \
             the sandbox has no network to wait for",
            sandbox.timeout
        ),
        Reason::OutOfMemory => format!(
            "--exhausts-memory if that is the bug, or --memory with more than {}",
            show_size(sandbox.memory)
        ),
        Reason::OutputLimit => format!(
            "printing less: each stream may carry {}",
            show_size(OUTPUT_BYTES)
        ),
        Reason::Crashed => "`probe shell` to look around".into(),
        Reason::NoTestRan => "naming a function test_…, and removing any mark that skips it or expects it to fail".into(),
        Reason::UnexpectedOutput if record.probe.claims.transcript().is_some() => {
            "ending the transcript at the step that shows the bug, with `...` on a line for output that is left out; \
             or --prints LINE, or --fails-with TEXT".into()
        }
        Reason::UnexpectedOutput => {
            "comparing the output with the claim, whose text has to be whole lines".into()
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
        Reason::Unresolvable if !record.experiment.inputs.constraints.is_empty() => {
            "taking out of --requirements the pin that this release cannot have".into()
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
