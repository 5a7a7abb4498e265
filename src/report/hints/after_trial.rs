//! What to try next, after a trial that did not settle the question.

use crate::model::limits::OUTPUT_BYTES;
use crate::model::probe::claims::OVER_BUDGET;
use crate::model::probe::workload::is_script_path;
use crate::model::trial::caution::CautionKind;
use crate::model::trial::failure_text::{compile_error, passages, plain};
use crate::model::trial::outcome::{Blocked, Outcome, Reason};
use crate::model::trial::record::Record;
use crate::model::trial::refusal;
use crate::model::trial::run::Captured;
use crate::model::units::show_size;
use crate::report::escape::shell;
use crate::report::hints::near_miss;
use crate::report::hints::system_names;
use crate::trial::own_day::OwnDay;

/// Text in a failed build's output that shows that it needs a compiler.
const COMPILER_SIGNS: [&str; 4] = ["Rust compiler", "Fortran compiler", "cargo", "cmake"];
const VARY: &str = "--vary hashseed,timezone,locale,python to find the condition";
const AS_OF: &str = "--as-of release, for the Python and dependencies of this release's day";

fn dated_command(typed: &[String], without_named_python: bool) -> String {
    let (mut words, mut kept) = (typed.iter(), Vec::new());
    while let Some(word) = words.next() {
        if without_named_python && word == "--python" {
            words.next();
        } else if !(without_named_python && word.starts_with("--python=")) {
            kept.push(shell(word));
        }
    }
    kept.join(" ") + " --as-of release"
}

/// As [`for_trial`], where the environment of the release's own day may have been tried.
pub fn after_trying(record: &Record, own_day: Option<OwnDay>, typed: &[String]) -> Vec<String> {
    let mut hints = for_trial(record);
    match own_day {
        None => {}
        Some(OwnDay::DoesNotHelp) => hints.retain(|hint| hint != AS_OF),
        Some(OwnDay::Helps {
            outcome,
            python,
            without_named_python,
        }) => {
            hints = vec![
                dated_command(typed, without_named_python),
                format!("one run of that, on Python {python}, gave: {outcome}"),
            ];
        }
    }
    hints
}

pub fn for_trial(record: &Record) -> Vec<String> {
    let verdict = &record.verdict;
    let mut hints = Vec::from_iter(for_a_missing_service(record));
    if let Some(blocked) = &verdict.blocked {
        if record.runs.is_empty() && record.may_need_its_own_day() {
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

fn for_a_missing_service(record: &Record) -> Option<String> {
    let said = passages(&record.telling_run()?).join("\n");
    let mut usual = [("redis", "6379"), ("postgresql", "5432")].into_iter();
    let (name, port) = usual.find(|(_, port)| said.contains(port))?;
    let has_none = record.experiment.inputs.workload.services.is_empty();
    (has_none && said.contains("Connection refused"))
        .then(|| format!("--service {name}: the failure is that nothing listens on port {port}"))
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
    if let Some(hint) = system_names::hint_for(&said, &plain(&run.stderr)) {
        return vec![hint];
    }
    if let Some(hint) = for_a_missing_part(&said) {
        return vec![hint.into()];
    }
    let mut hints = Vec::new();
    if record.may_need_its_own_day() {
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
        (None, None) if record.probe.claims.transcript().is_some() => {
            "correcting the transcript, with `...` for what may differ; or --prints LINE, or --fails-with TEXT".into()
        }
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
        Reason::ServiceFailed => "correcting the service's command or port, or --system with its program".into(),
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
        Reason::ClaimError if detail.contains(OVER_BUDGET) => {
            "working the answer out in the script, and printing it for a shorter claim".into()
        }
        Reason::ClaimError => {
            "correcting the claim; has(a.b) tests for a key that may be absent".into()
        }
        Reason::ControlFailed => {
            "adapting the script to this release: without its control the result means nothing"
                .into()
        }
        Reason::Unresolvable if blocked.is_of_system_packages() => "--system with no version, or with one that conda-forge has".into(),
        Reason::Unresolvable if !record.experiment.inputs.constraints.is_empty() => {
            "taking out of --requirements the pin that this release cannot have".into()
        }
        Reason::Unresolvable => "another --python, or looser requirements".into(),
        Reason::BuildFailed if let Some(hint) = system_names::hint_for(detail, "") => hint,
        Reason::BuildFailed if mentions_any(detail, &COMPILER_SIGNS) => {
            "--system with the tool that it needs: rust, gfortran or cmake".into()
        }
        Reason::BuildFailed => {
            "another --python, or --system with what the build needs".into()
        }
    }
}
