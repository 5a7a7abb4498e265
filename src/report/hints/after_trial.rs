//! What to try next, after a trial that did not settle the question.

use crate::model::hint::{Hint, Part, Reader, at_terminal, for_agent, hint};
use crate::model::limits::OUTPUT_BYTES;
use crate::model::package::import_names::package_of;
use crate::model::probe::workload::is_script_path;
use crate::model::setting::Setting;
use crate::model::trial::caution::CautionKind;
use crate::model::trial::failure_text::{compile_error, passages, plain};
use crate::model::trial::matching::sign_of;
use crate::model::trial::outcome::{Blocked, Outcome, Reason};
use crate::model::trial::record::{Record, Unreleased};
use crate::model::trial::refusal;
use crate::model::trial::run::Captured;
use crate::model::units::show_size;
use crate::report::escape::shell;
use crate::report::hints::system_names;
use crate::report::hints::{downloads, near_miss};
use crate::trial::own_day::OwnDay;

/// Text in a failed build's output that shows that it needs a compiler.
const COMPILER_SIGNS: [&str; 4] = ["Rust compiler", "Fortran compiler", "cargo", "cmake"];
fn vary() -> Hint {
    hint![at_terminal(
        "--vary hashseed,timezone,locale,python to find the condition"
    )]
}

fn as_of() -> Hint {
    hint![
        Setting::AsOf,
        " release, for the Python and dependencies of this release's day"
    ]
}

fn look_around(before: &str) -> [Part; 2] {
    [
        at_terminal(format!("{before}`probe shell` to look around")),
        for_agent(format!("{before}`read_source` to look around")),
    ]
}

/// Those that this reader can follow.
pub fn words(hints: &[Hint], reader: Reader) -> Vec<String> {
    let all = hints.iter().map(|hint| hint.words(reader));
    all.filter(|words| !words.is_empty()).collect()
}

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
pub fn after_trying(record: &Record, own_day: Option<OwnDay>, typed: &[String]) -> Vec<Hint> {
    let mut hints = for_trial(record);
    match own_day {
        None => {}
        Some(OwnDay::DoesNotHelp) => hints.retain(|hint| *hint != as_of()),
        Some(OwnDay::Helps {
            outcome,
            python,
            without_named_python,
        }) => {
            hints = vec![
                dated_command(typed, without_named_python).into(),
                format!("one run of that, on Python {python}, gave: {outcome}").into(),
            ];
        }
    }
    hints
}

pub fn for_trial(record: &Record) -> Vec<Hint> {
    let verdict = &record.verdict;
    let mut hints = Vec::from_iter(for_a_missing_service(record));
    hints.extend(
        downloads::flag_for(record)
            .map(|flag| hint![at_terminal(format!("{flag}, if that is a file to fetch"))]),
    );
    if let Some(blocked) = &verdict.blocked {
        if record.runs.is_empty() && record.may_need_its_own_day() {
            hints.push(as_of());
        }
        match record.telling_run() {
            Some(run) if blocked.reason == Reason::Crashed => {
                hints.extend(after_crash(record, &run))
            }
            _ => hints.push(remedy(record, blocked)),
        }
    } else if verdict.outcome == Outcome::Conditional {
        hints.push(vary());
    } else if verdict.identical == Some(false) {
        hints.push(vary());
        hints.push("keeping times, ids and addresses out of stdout".into());
    } else if verdict.outcome == Outcome::Observed {
        hints.push(hint![
            Setting::Prints,
            " TEXT, ",
            Setting::ShouldPrint,
            " TEXT or ",
            Setting::Bug,
            " CLAIM, to get a verdict"
        ]);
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

fn for_a_missing_service(record: &Record) -> Option<Hint> {
    let said = passages(&record.telling_run()?).join("\n");
    let mut usual = [("redis", "6379"), ("postgresql", "5432")].into_iter();
    let (name, port) = usual.find(|(_, port)| said.contains(port))?;
    let has_none = record.experiment.inputs.workload.services.is_empty();
    (has_none && said.contains("Connection refused")).then(|| {
        hint![
            Setting::Service,
            format!(" {name}: the failure is that nothing listens on port {port}")
        ]
    })
}

/// For a claim that may have looked in the wrong place.
fn after_clean_runs(record: &Record) -> Option<Hint> {
    let run = record.telling_run()?;
    if let Some(text) = record.probe.claims.failure_text() {
        let mut warnings = run.facts.iter().flat_map(|facts| &facts.warnings);
        if warnings.any(|warning| warning.text().contains(text)) {
            return Some(hint![
                Setting::Warns,
                " TEXT: the text is in a warning, and nothing failed"
            ]);
        }
        if plain(&run.stdout).contains(text) || plain(&run.stderr).contains(text) {
            return Some(hint![
                Setting::Prints,
                " LINE: the text is in the output, but the script exited 0"
            ]);
        }
    }
    if let Some(hint) = near_miss::of_claim(record, &run) {
        return Some(hint);
    }
    let mut kinds = record.cautions.iter().map(|caution| caution.kind);
    kinds
        .any(|kind| kind == CautionKind::WarningsSilenced)
        .then(|| {
            hint![
                Setting::Warnings,
                " default to see the warnings, or ",
                Setting::Warns,
                " TEXT if one is the bug"
            ]
        })
}

fn after_crash(record: &Record, run: &Captured) -> Vec<Hint> {
    if compile_error(run).is_some() {
        return vec![hint![
            "correcting that line, or another ",
            Setting::Python,
            format!(" if its syntax is not that of {}", record.python)
        ]];
    }
    if let Some(refusal) = refusal::find(run, false) {
        return vec![match refusal.limit {
            Some(limit) => hint!["a higher ", limit],
            None => format!(
                "changing the script to suit the sandbox, which {}",
                refusal.rule
            )
            .into(),
        }];
    }
    if record
        .probe
        .claims
        .ready_made()
        .any(|symptom| sign_of(symptom, run).is_some())
    {
        return vec![
            "mending the script, or claiming the package's own error with its type".into(),
        ];
    }
    if run.exit_code == 0
        && run
            .facts
            .iter()
            .any(|facts| !facts.child_exceptions.is_empty())
    {
        return vec!["letting the child's failure through, as `check=True` does".into()];
    }
    let said = passages(run).join("\n");
    if let Some(hint) = system_names::hint_for(&said, &plain(&run.stderr)) {
        return vec![hint];
    }
    if let Some(hint) = for_a_missing_part(&said) {
        return vec![hint];
    }
    let mut hints = Vec::new();
    if record.may_need_its_own_day() {
        hints.push(as_of());
    }
    hints.push(match missing_module(&said) {
        Some(module) if failed_in_script(run) => hint![
            Setting::With,
            format!(" {} if that provides `{module}`, or ", package_for(module)),
            Setting::File,
            " PATH if it is your own and did not come along"
        ],
        Some(module) => for_a_missing_module(module),
        None => near_miss::of_claim(record, run).unwrap_or_else(|| claim_or_explore(record, run)),
    });
    hints
}

fn package_for(module: &str) -> String {
    package_of(module).unwrap_or("PACKAGE".into())
}

pub fn for_a_missing_module(module: &str) -> Hint {
    hint![
        Setting::With,
        format!(" {} if that provides `{module}`", package_for(module))
    ]
}

fn for_a_missing_part(said: &str) -> Option<Hint> {
    Some(
        if said.contains("async def functions are not natively supported") {
            hint![Setting::With, " pytest-asyncio, and its mark on the test"]
        } else if said.contains("fixture '") {
            hint![
                Setting::File,
                " conftest.py if the fixture is your own, or ",
                Setting::With,
                " the plugin that has it"
            ]
        } else if said.contains("No such file or directory") {
            hint![
                Setting::File,
                " PATH, if that is a file of yours: only those that are named come along"
            ]
        } else {
            return None;
        },
    )
}

fn claim_or_explore(record: &Record, run: &Captured) -> Hint {
    let [shell, source] = look_around(", or ");
    match (run.signal(), record.probe.claims.failure_text()) {
        (Some(signal), _) => hint![
            Setting::DiesOf,
            format!(" {signal} if this crash is the bug"),
            shell,
            source
        ],
        (None, None) if record.probe.claims.transcript().is_some() => hint![
            "correcting the transcript, with `...` for what may differ; or ",
            Setting::Prints,
            " LINE, or ",
            Setting::FailsWith,
            " TEXT"
        ],
        (None, None) if run.stopped.is_none() => hint![
            Setting::FailsWith,
            " TEXT if this crash is the bug",
            shell,
            source
        ],
        (None, Some(text))
            if plain(&run.stderr).contains(text) || plain(&run.stdout).contains(text) =>
        {
            hint![
                "correcting the script: the text is only in a source line, a caught exception or earlier output"
            ]
        }
        _ => hint![
            "correcting the script or the claim, since this is another failure",
            shell,
            source
        ],
    }
}

/// A whole top-level module, which no other release of an installed package would bring.
pub fn missing_module(said: &str) -> Option<&str> {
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

fn remedy(record: &Record, blocked: &Blocked) -> Hint {
    let Blocked { reason, detail } = blocked;
    let sandbox = &record.experiment.inputs.sandbox;
    match reason {
        Reason::Timeout => hint![
            Setting::Hangs,
            " if that is the bug, or ",
            Setting::Timeout,
            format!(
                " with more than {} seconds; the sandbox has no network to wait for",
                sandbox.timeout
            )
        ],
        Reason::OutOfMemory => hint![
            Setting::ExhaustsMemory,
            " if that is the bug, or ",
            Setting::Memory,
            format!(" with more than {}", show_size(sandbox.memory))
        ],
        Reason::OutputLimit => hint![format!(
            "printing less: each stream may carry {}",
            show_size(OUTPUT_BYTES)
        )],
        Reason::Crashed => Hint::Parts(look_around("").into()),
        Reason::NeverRan => {
            hint!["making the script call, await or reach the code that shows the problem"]
        }
        Reason::SwallowedError => hint![
            "letting the error through; or ",
            Setting::Prints,
            " LINE, if the script prints it"
        ],
        Reason::ServiceFailed => hint![
            "correcting the service's command or port, or ",
            Setting::System,
            " with its program"
        ],
        Reason::NoTestRan => {
            "naming a function test_…, and removing any mark that skips it or expects it to fail"
                .into()
        }
        Reason::UnexpectedOutput if record.probe.claims.transcript().is_some() => {
            hint![
                "ending the transcript at the step that shows the bug, with `...` on a line for output that is left out; or ",
                Setting::Prints,
                " LINE, or ",
                Setting::FailsWith,
                " TEXT"
            ]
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
        Reason::Unresolvable if record.lacks_its_system_packages() => hint![
            Setting::System,
            " with no version, or with one that conda-forge has"
        ],
        Reason::Unresolvable if matches!(record.unreleased, Some(Unreleased::Folder { .. })) => {
            hint![
                "bringing the project's lock up to date, as with `uv lock`, or another ",
                Setting::Python
            ]
        }
        Reason::Unresolvable if !record.experiment.inputs.constraints.is_empty() => {
            hint![
                "taking out ",
                at_terminal("of --requirements "),
                "the pin that this release cannot have"
            ]
        }
        Reason::Unresolvable => hint!["another ", Setting::Python, ", or looser requirements"],
        Reason::BuildFailed if let Some(hint) = system_names::hint_for(detail, "") => hint,
        Reason::BuildFailed if mentions_any(detail, &COMPILER_SIGNS) => {
            hint![
                Setting::System,
                " with the tool that it needs: rust, gfortran or cmake"
            ]
        }
        Reason::BuildFailed => {
            hint![
                "another ",
                Setting::Python,
                ", or ",
                Setting::System,
                " with what the build needs"
            ]
        }
    }
}
