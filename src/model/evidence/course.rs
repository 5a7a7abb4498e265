//! How the example of a trial went, as far as a conclusion needs to know.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::probe::outline::Outline;
use crate::model::probe::script;
use crate::model::probe::statements::Statements;
use crate::model::probe::symptom::ReadyMade;
use crate::model::probe::workload::Form;
use crate::model::trial::facts::{Exception, Place, TestOutcome};
use crate::model::trial::failure_text::plain;
use crate::model::trial::matching::{prints, sign_of};
use crate::model::trial::origin::{OWN_FILE, Origin, is_told_in, own_lines};
use crate::model::trial::record::Record;
use crate::model::trial::replayed::replayed_steps;
use crate::model::trial::run::Captured;
use crate::model::trial::transcript_match::steps_that_differ;

/// Modules through which a script can look at a package without importing it.
const INSPECTING: [&str; 4] = ["importlib", "pkg_resources", "pkgutil", "subprocess"];

/// A shorter one could be in any output.
const SHORTEST_MESSAGE: usize = 12;

#[derive(Clone, Debug, Default)]
pub struct Course {
    /// The uncaught exception of the run that went worst, in one line.
    pub error: Option<String>,
    /// Whether nothing could be installed, or a package failed as it was imported.
    pub never_began: bool,
    /// Whether a transcript's steps before its last went otherwise than they are shown.
    pub earlier_steps_differ: bool,
    pub origin: Option<Box<Origin>>,
    /// Whether the symptom is an output, and no error or exit code.
    pub symptom_is_an_output: bool,
    pub has_the_right_output: bool,
    /// Whether the example may use the package in some way that is no import.
    pub may_inspect: bool,
    /// `None` where they were not followed.
    pub lines: Option<BTreeMap<String, BTreeSet<u32>>>,
    /// Whether an exit code of 0 shows by itself that every line was passed.
    pub is_straight: bool,
    /// Errors that did not end the run, but for those that the right output tells of.
    pub survived: Vec<Survived>,
    /// Whether a run that did not fail printed the message of the claimed error, as a value.
    pub prints_the_error: bool,
    pub idle_mock: bool,
    /// Whether a library ended the process in the middle of an `assert` or a `print`.
    pub was_cut_short: bool,
    pub failed_tests: Vec<String>,
    pub tests_without_a_pass: Vec<String>,
    /// Whether its runs were watched by a release that made no trace.
    pub predates_traces: bool,
}

#[derive(Clone, Debug)]
pub struct Survived {
    /// `Type: message` in one line.
    pub error: String,
    /// The innermost line of the example.
    pub place: Option<Place>,
    /// Whether a handler that names its errors took it.
    pub was_expected: bool,
    pub is_the_packages: bool,
}

/// The type in `Type: message`.
pub fn kind_of(error: &str) -> &str {
    error.split(':').next().unwrap_or(error)
}

fn is_an_output(symptom: &ReadyMade, run: &Captured) -> bool {
    let has_failed = match symptom {
        ReadyMade::Prints { .. } => run.exit_code != 0,
        ReadyMade::Transcript { shown } => {
            let steps = replayed_steps(run);
            let mut endings = shown
                .iter()
                .filter(|shown| shown.is_ending)
                .filter_map(|shown| steps.get(shown.step));
            endings.any(|step| step.exception.is_some() || step.exit_code != 0)
        }
        _ => return false,
    };
    !has_failed && sign_of(symptom, run).is_some()
}

fn survived(run: &Captured, statements: Option<&Statements>, right: Option<&str>) -> Vec<Survived> {
    let Some(facts) = &run.facts else {
        return Vec::new();
    };
    let traced = facts
        .trace
        .iter()
        .flat_map(|trace| trace.caught.iter().chain(&trace.unread));
    let errors = traced
        .chain(&facts.child_exceptions)
        .chain(&facts.thread_exceptions);
    let survived = |error: &Exception| Survived {
        error: error.gist(),
        place: error
            .source
            .as_ref()
            .and_then(|source| source.example.last().cloned()),
        is_the_packages: error
            .source
            .as_ref()
            .is_some_and(|source| source.through_package),
        was_expected: statements.is_some_and(|statements| {
            own_lines(error).any(|line| statements.expects_an_error(line))
        }),
    };
    errors
        .filter(|error| right.is_none_or(|right| !is_told_in(error, right)))
        .map(survived)
        .collect()
}

impl Course {
    pub fn of(record: &Record) -> Self {
        let (claims, script) = (&record.probe.claims, &record.probe.script);
        let Some(worst) = record.telling_run() else {
            return Self {
                never_began: true,
                ..Self::default()
            };
        };
        let mut course = Self {
            error: worst.exception().map(Exception::gist),
            never_began: record.was_blocked_before_its_work(),
            predates_traces: record.past.predates_traces,
            ..Self::default()
        };
        if record.verdict.blocked.is_some() || claims.bug.is_empty() {
            return course;
        }
        let run = record.run_with_symptom().unwrap_or(worst);
        let is_python = matches!(run.form(), Form::Script | Form::Tests);
        let statements = is_python.then(|| Statements::of(script)).flatten();
        let trace = run.facts.as_ref().and_then(|facts| facts.trace.as_ref());
        if record.has_symptom() {
            course.origin = Origin::of(claims, &run).map(Box::new);
            course.symptom_is_an_output = course.origin.is_none()
                && claims
                    .ready_made()
                    .any(|symptom| is_an_output(symptom, &run));
        }
        if run
            .facts
            .as_ref()
            .is_some_and(|facts| facts.package_loaded == Some(false))
        {
            let is_inspecting =
                |name: &String| INSPECTING.iter().any(|module| name.starts_with(module));
            course.may_inspect =
                !is_python || Outline::of(script).imports.iter().any(is_inspecting);
        }
        course.earlier_steps_differ = claims.transcript().is_some_and(|shown| {
            let ending = shown.last().map(|shown| shown.step);
            steps_that_differ(shown, &run)
                .iter()
                .any(|(step, _)| Some(*step) != ending)
        });
        let right = claims.right_lines().or(claims.right_output.as_deref());
        course.has_the_right_output = right.is_some_and(|right| prints(&run, right));
        let message = claims.failure_text().and_then(|text| text.split_once(": "));
        course.prints_the_error = message.is_some_and(|(_, message)| {
            message.len() >= SHORTEST_MESSAGE
                && !script::code(script).contains(message)
                && plain(&run.stdout).contains(message)
        });
        course.idle_mock = trace.is_some_and(|trace| trace.idle_mock);
        let ended_at = trace
            .and_then(|it| it.ended_at.as_ref())
            .filter(|it| it.file == OWN_FILE);
        course.was_cut_short = ended_at
            .zip(statements.as_ref())
            .is_some_and(|(at, all)| all.shows_a_result_at(at.line));
        course.lines = trace.and_then(|trace| trace.lines.clone());
        course.is_straight = statements
            .as_ref()
            .is_none_or(|statements| !statements.has_branches);
        course.survived = survived(&run, statements.as_ref(), right);
        for test in run.tests().iter().filter(|test| !test.outcome.is_a_pass()) {
            course.tests_without_a_pass.push(test.name.clone());
            course
                .failed_tests
                .extend((test.outcome == TestOutcome::Failed).then(|| test.name.clone()));
        }
        course
    }

    /// `None` where that is not known.
    pub fn has_reached(&self, place: &Place) -> Option<bool> {
        let lines = self.lines.as_ref()?.get(&place.file);
        Some(lines.is_some_and(|lines| lines.contains(&place.line)))
    }
}
