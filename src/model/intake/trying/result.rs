//! Whether a run showed the report's own symptom, and whether that came from the package.

use crate::model::evidence::triaged::Doubt;
use crate::model::intake::pieces::errors::ReportedError;
use crate::model::intake::pieces::outputs::Outputs;
use crate::model::intake::readings::reading::{Reading, ReportedSymptom};
use crate::model::intake::readings::rewrite::always_prints;
use crate::model::package::import_names::provides;
use crate::model::probe::workload::Form;
use crate::model::trial::caution::CautionKind;
use crate::model::trial::facts::Exception;
use crate::model::trial::failure_text::{passages, plain};
use crate::model::trial::outcome::Outcome;
use crate::model::trial::record::Record;
use crate::model::trial::refusal;
use crate::model::trial::run::Captured;
use crate::model::trial::test_results::failing_tests;

/// Endings of the names of exceptions that a missing file, module, server or network raises.
const OF_THE_MACHINE: [&str; 12] = [
    "FileNotFoundError",
    "ModuleNotFoundError",
    "PermissionError",
    "OSError",
    "IOError",
    "URLError",
    "ConnectionError",
    "ConnectError",
    "RefusedError",
    "TimeoutError",
    "MemoryError",
    "OperationalError",
];

pub fn is_of_the_machine(kind: &str) -> bool {
    OF_THE_MACHINE.iter().any(|ending| kind.ends_with(ending))
}

/// From the least telling to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReadingResult {
    /// It could not be installed or imported.
    NeverRan,
    /// It uses a name that nothing defines, or a file that is not there.
    Incomplete,
    /// It went neither as the report says, nor well.
    Otherwise,
    Clean,
    /// It printed what the report expects, or its assertions held.
    AsExpected,
    /// Something looked like the symptom, and may be none.
    Doubted(Doubt),
    Seen,
}

impl ReadingResult {
    /// Whether it is worth searching the releases for.
    pub fn may_count(self) -> bool {
        match self {
            Self::Doubted(doubt) => doubt.can_be_lifted(),
            other => other == Self::Seen,
        }
    }

    pub fn doubt(self) -> Option<Doubt> {
        match self {
            Self::Doubted(doubt) => Some(doubt),
            _ => None,
        }
    }
}

pub fn exceptions(run: &Captured) -> impl Iterator<Item = &Exception> {
    run.facts.iter().flat_map(|facts| {
        let others = facts
            .thread_exceptions
            .iter()
            .chain(&facts.child_exceptions);
        facts.exception.iter().chain(others)
    })
}

pub fn all_output(run: &Captured) -> String {
    format!("{}{}", plain(&run.stdout), plain(&run.stderr))
}

fn shows_a_frame_of(package: &str, run: &Captured) -> bool {
    let is_its_frame =
        |path: &str| provides(package, path.split(['/', '.']).next().unwrap_or(path));
    all_output(run)
        .split("/site-packages/")
        .skip(1)
        .any(is_its_frame)
}

/// Whether the package's own code was among the frames.
pub fn went_through(package: &str, exception: &Exception, run: &Captured) -> bool {
    // Compiled code leaves no frame, and is not seen to run.
    let may_be_compiled = run
        .facts
        .iter()
        .flat_map(|facts| &facts.trace)
        .any(|trace| trace.package_ran.is_none());
    let is_of_a_call = exception
        .source
        .as_ref()
        .is_some_and(|source| !source.is_raise && !source.in_standard_library)
        && ![
            "AttributeError",
            "NameError",
            "ImportError",
            "KeyError",
            "IndexError",
        ]
        .contains(&&*exception.kind);
    (may_be_compiled && is_of_a_call && exception.package.is_none())
        || exception.package.as_deref() == Some(package)
        || (exception.package.is_some() && shows_a_frame_of(package, run))
}

fn doubt_of_error(error: &ReportedError, package: &str, run: &Captured) -> Option<Doubt> {
    let says_it = |text: &String| text.contains(&error.kind) && text.contains(&error.text());
    let is_a_failure = !error.is_warning() || !error.functions.is_empty();
    if !is_a_failure {
        return error.is_only_named.then_some(Doubt::OnlyTypeNamed);
    }
    if !passages(run).iter().any(says_it) {
        return Some(Doubt::OtherPlace);
    }
    let raised = exceptions(run).find(|exception| exception.says.iter().any(says_it));
    let is_elsewhere = |exception: &Exception| {
        let is_named =
            |function: &String| error.functions.contains(function) || function.starts_with('<');
        error.has_common_message()
            && !error.functions.is_empty()
            && !exception.function.as_ref().is_some_and(is_named)
    };
    // A program that prints its error and exits leaves no exception, and nor does a test.
    let ran_tests = run.form() == Form::Tests || all_output(run).contains("test session starts");
    let is_of_the_package = match raised {
        // pytest repeats whatever a test raises.
        _ if ran_tests => package != "pytest" && shows_a_frame_of(package, run),
        Some(exception) => went_through(package, exception, run),
        None => run.form() == Form::Session || shows_a_frame_of(package, run),
    };
    match () {
        () if raised.is_some_and(is_elsewhere) => Some(Doubt::OtherPlace),
        () if !is_of_the_package => Some(Doubt::RaisedByTheExample),
        () if is_of_the_machine(&error.kind) => Some(Doubt::MayBeTheMachine),
        () if error.is_only_named => Some(Doubt::OnlyTypeNamed),
        () => None,
    }
}

/// A control may print the same lines earlier, so only the end tells.
fn ends_with(run: &Captured, text: &str) -> bool {
    let lines = |text: &str| {
        String::from_iter(
            text.trim_end()
                .lines()
                .map(|line| format!("\n{}", line.trim_end())),
        )
    };
    [&run.stdout, &run.stderr]
        .iter()
        .any(|stream| lines(&plain(stream)).ends_with(&lines(text)))
}

fn doubt_of_output(outputs: &Outputs, code: &str, run: &Captured) -> Option<Doubt> {
    let Some(wrong) = &outputs.wrong else {
        return Some(Doubt::OnlyRightOutputGiven);
    };
    let printed = all_output(run);
    let times = printed
        .lines()
        .filter(|line| line.trim_end() == wrong)
        .count();
    match () {
        () if always_prints(code, wrong) => Some(Doubt::AlwaysPrinted),
        () if times > 1 || !ends_with(run, wrong) => Some(Doubt::PrintedElsewhere),
        () => None,
    }
}

fn doubt_of_assertion(run: &Captured) -> Option<Doubt> {
    let is_an_assertion = |said: &str| {
        ["AssertionError", "Failed: ", "assert "]
            .iter()
            .any(|start| said.starts_with(start))
    };
    let has_only_assertions = match run.exception() {
        Some(exception) => exception.kind == "AssertionError",
        None => failing_tests(run).all(|test| is_an_assertion(&test.message)),
    };
    (!has_only_assertions).then_some(Doubt::FailsOtherwise)
}

fn of_symptom(reading: &Reading, record: &Record, run: &Captured) -> ReadingResult {
    let differs = record
        .cautions
        .iter()
        .any(|caution| caution.kind == CautionKind::TranscriptDiffers);
    if differs && reading.doubt == Some(Doubt::SeveralOutputs) {
        return ReadingResult::Doubted(Doubt::OtherOutputsDiffer);
    }
    let own = match &reading.symptom {
        ReportedSymptom::Error(error) => doubt_of_error(error, &record.package, run),
        ReportedSymptom::Output(outputs) => doubt_of_output(outputs, &reading.code, run),
        ReportedSymptom::Assertion { .. } => doubt_of_assertion(run),
        ReportedSymptom::Unknown => Some(Doubt::NoSymptomGiven),
        ReportedSymptom::Ending { .. }
        | ReportedSymptom::Segfault
        | ReportedSymptom::Hang
        | ReportedSymptom::Claimed(_) => None,
    };
    let hardest = Doubt::hardest(own.into_iter().chain(reading.doubt));
    let doubt = Doubt::of_cautions(&record.cautions).or(hardest);
    doubt.map_or(ReadingResult::Seen, ReadingResult::Doubted)
}

/// `record` is of `reading`'s probe.
pub fn judge_reading(reading: &Reading, record: &Record) -> ReadingResult {
    if let Some(run) = record.run_with_symptom() {
        return of_symptom(reading, record, &run);
    }
    let run = record.telling_run();
    let Some(run) = run.filter(|_| !record.was_blocked_before_its_work()) else {
        return ReadingResult::NeverRan;
    };
    let lacks_something = |exception: &Exception| {
        let is_undefined = matches!(&*exception.kind, "NameError" | "ModuleNotFoundError");
        exception.kind == "FileNotFoundError" || (is_undefined && exception.package.is_none())
    };
    let is_clean = record.verdict.outcome == Outcome::NotReproduced;
    let is_right = reading
        .right_output
        .as_ref()
        .is_some_and(|right| ends_with(&run, right));
    match () {
        () if exceptions(&run).any(lacks_something) => ReadingResult::Incomplete,
        () if !is_clean || Doubt::of_cautions(&record.cautions).is_some() => {
            ReadingResult::Otherwise
        }
        // An author may have missed what the reporter did.
        () if reading.example.is_some() => ReadingResult::Clean,
        () if is_right
            || reading.symptom
                == (ReportedSymptom::Assertion {
                    is_said_to_fail: true,
                }) =>
        {
            ReadingResult::AsExpected
        }
        () => ReadingResult::Clean,
    }
}

/// For an example that catches exceptions, from a run that lets them through.
pub fn doubt_of_what_is_caught(uncaught: &Record) -> Option<Doubt> {
    let run = uncaught.telling_run()?;
    let exception = run.exception()?;
    match () {
        () if refusal::find(&run, true).is_some() => Some(Doubt::SandboxRefused),
        () if !went_through(&uncaught.package, exception, &run) => Some(Doubt::RaisedByTheExample),
        () if is_of_the_machine(&exception.kind) => Some(Doubt::MayBeTheMachine),
        () => None,
    }
}
