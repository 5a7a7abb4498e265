//! The next change to an example that its run asks for.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::evidence::assumption::Assumption;
use crate::model::intake::pieces::names::Names;
use crate::model::intake::pieces::setup::DUMMY;
use crate::model::intake::readings::reading::{Reading, ReportedSymptom};
use crate::model::intake::trying::django::with_a_project;
use crate::model::intake::trying::draft::Draft;
use crate::model::intake::trying::imports::{
    Answers, with_imports, with_imports_restored, without_import,
};
use crate::model::intake::trying::model_replies::{plain_reply, tool_call};
use crate::model::intake::trying::pushes::{
    in_an_event_loop, with_its_app_started, with_its_function_called, with_pretty_printing,
};
use crate::model::intake::trying::result::{all_output, exceptions};
use crate::model::package::import_names::package_of;
use crate::model::package::requirement::{Requirement, normalise};
use crate::model::trial::facts::Request;
use crate::model::trial::origin::own_lines;
use crate::model::trial::outcome::Reason;
use crate::model::trial::record::Record;
use crate::model::trial::run::Captured;

static KEY_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b[A-Z][A-Z0-9_]*_(?:KEY|TOKEN|SECRET)\b").unwrap());
static WANTS_A_MODEL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)api[ _-]?key|auth.?token|name resolution|name or service not known|connect(?:ion)? ?(?:error|refused)|network is unreachable|failed to connect").unwrap()
});
static ADVICE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"pip install (?:-U |--upgrade )?["'`]?([A-Za-z][\w.-]*\w(?:\[[\w,-]+\])?)"#)
        .unwrap()
});
static NO_MODULE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"No module named '([\w.]+)'").unwrap());
static NO_SUBMODULE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"AttributeError: module '([\w.]+)' has no attribute '([a-z]\w*)'").unwrap()
});

struct Repairer<'a> {
    reading: &'a Reading,
    package: &'a str,
    answers: &'a Answers,
    run: Captured,
    /// Every error of the run, caught or not.
    errors: String,
}

fn errors_of(run: &Captured) -> String {
    let trace = run.facts.iter().flat_map(|facts| &facts.trace);
    let all =
        exceptions(run).chain(trace.flat_map(|trace| trace.caught.iter().chain(&trace.unread)));
    let said = all.flat_map(|error| error.says.iter().chain(&error.context));
    let of_tests = run.tests().iter().map(|test| &test.message);
    String::from_iter(said.chain(of_tests).map(|said| format!("{said}\n")))
}

/// Those that the scripted model replied to.
pub fn answered_requests(record: &Record) -> Vec<Request> {
    let facts = record.telling_run().and_then(|run| run.facts);
    facts
        .into_iter()
        .flat_map(|facts| facts.requests)
        .filter(|request| request.matched && request.method == "POST")
        .collect()
}

impl Repairer<'_> {
    fn has(&self, assumption: &Assumption) -> bool {
        self.reading.assumed.contains(assumption)
    }

    fn with_its_imports(&self) -> Option<Reading> {
        if self.errors.contains("NameError") {
            return with_imports_restored(self.reading, self.package, self.answers);
        }
        // A notebook has often imported it on the way to something else.
        let found = NO_SUBMODULE.captures(&self.errors)?;
        let line = format!("import {}.{}", &found[1], &found[2]);
        let lines = vec![line.clone()];
        let code = (!self.reading.code.contains(&line)).then(|| with_imports(self.reading, &lines));
        self.reading
            .rewritten(code, Assumption::RestoredImports { lines })
    }

    fn without_a_failed_import(&self, record: &Record) -> Option<Reading> {
        let error = self
            .run
            .exception()
            .filter(|error| matches!(&*error.kind, "ImportError" | "ModuleNotFoundError"))?;
        let line = own_lines(error)
            .next()
            .filter(|_| error.package.is_none())?;
        let header = record
            .probe
            .script
            .lines()
            .count()
            .checked_sub(self.reading.code.trim_end().lines().count())?;
        without_import(
            self.reading,
            line.checked_sub(header as u32)?,
            self.package,
            self.answers,
        )
    }

    /// The package that an import's error advises, or else the one of the missing module's name.
    fn with_a_missing_package(&self, draft: &Draft) -> Option<Reading> {
        let errors = &self.errors;
        let advised = ADVICE
            .captures(errors)
            .filter(|_| errors.contains("ImportError") || errors.contains("ModuleNotFoundError"));
        let wanted = match advised {
            Some(found) => found[1].parse::<Requirement>().ok()?.to_string(),
            None => match &NO_MODULE.captures(errors)?[1] {
                dotted if dotted.contains('.') => normalise(dotted)?,
                // One that the example itself imports has been installed, or is the reporter's own.
                top => package_of(top)
                    .filter(|_| exceptions(&self.run).any(|error| error.package.is_some()))?,
            },
        };
        let mut reading = self.reading.clone();
        (!draft.dependencies.contains(&wanted) && reading.installs.insert(wanted))
            .then_some(reading)
    }

    fn with_a_dummy_key(&self) -> Option<Reading> {
        let variable = KEY_VARIABLE.find(&self.errors)?.as_str().to_owned();
        let mut reading = self.reading.clone();
        let is_new = reading
            .variables
            .insert(variable.clone(), DUMMY.into())
            .is_none();
        is_new.then(|| reading.assuming(Assumption::DummyKey { variable }))
    }

    /// First one that only talks, and if the example offers it tools, one that calls the first.
    fn with_a_model(&self, record: &Record) -> Option<Reading> {
        let mut reading = self.reading.clone();
        // An author's own script for it stands.
        if reading.replies.is_empty() && self.has(&Assumption::ScriptedModel) {
            return None;
        }
        if reading.replies.is_empty() && WANTS_A_MODEL.is_match(&self.errors) {
            reading.replies.push(plain_reply());
            return Some(reading.assuming(Assumption::ScriptedModel));
        }
        let call = answered_requests(record)
            .iter()
            .find_map(tool_call)
            .filter(|_| reading.replies.len() == 1)?;
        reading.replies.insert(0, call);
        Some(reading)
    }

    fn pushed(&self) -> Option<Reading> {
        let is_pushed = [
            Assumption::RunsInAnEventLoop,
            Assumption::AppIsStarted,
            Assumption::FunctionIsCalled,
        ];
        if !self.reading.form.is_script() || is_pushed.iter().any(|push| self.has(push)) {
            return None;
        }
        let trace = self
            .run
            .facts
            .as_ref()
            .and_then(|facts| facts.trace.as_ref());
        let never_awaited = trace.map_or(&[][..], |trace| &trace.never_awaited);
        let is_idle = self.run.exception().is_none() || self.run.stopped == Some(Reason::Timeout);
        in_an_event_loop(self.reading, never_awaited).or_else(|| {
            with_its_app_started(self.reading)
                .or_else(|| with_its_function_called(self.reading))
                .filter(|_| is_idle)
        })
    }
}

/// Whether the run has the error that the report shows, which is then no accident to repair.
fn has_the_reported_error(reading: &Reading, record: &Record) -> bool {
    let ReportedSymptom::Error(error) = &reading.symptom else {
        return false;
    };
    let is_from_deeper = error.kind == "NameError"
        && error
            .functions
            .iter()
            .any(|function| !function.starts_with('<'));
    record.has_symptom() && !error.is_only_named && !is_from_deeper
}

/// `record` is of `draft`. `None` if its run asks for nothing.
pub fn next_repair(draft: &Draft, record: &Record, answers: &Answers) -> Option<Reading> {
    let reading = &draft.reading;
    let Some(run) = record.telling_run() else {
        // A module of the reporter's own may have a namesake that cannot be installed.
        let guessed = draft
            .dependencies
            .iter()
            .filter(|name| !Names::is_well_known(name));
        let mut without = reading.clone();
        without.uninstallable.extend(guessed.cloned());
        return (without != *reading).then_some(without);
    };
    if has_the_reported_error(reading, record) {
        return None;
    }
    let repairer = Repairer {
        errors: errors_of(&run),
        package: &record.package,
        reading,
        answers,
        run,
    };
    let said = format!("{}{}", repairer.errors, all_output(&repairer.run));
    (repairer.with_its_imports())
        .or_else(|| repairer.with_a_missing_package(draft))
        .or_else(|| repairer.without_a_failed_import(record))
        .or_else(|| with_a_project(reading, &said))
        .or_else(|| repairer.with_a_dummy_key())
        .or_else(|| repairer.with_a_model(record))
        .or_else(|| repairer.pushed())
        .or_else(|| {
            with_pretty_printing(reading, &record.package).filter(|_| !record.has_symptom())
        })
}

/// Whether a repair's run says more about the report than the run that asked for it.
pub fn has_helped(before: (&Draft, &Record), after: (&Draft, &Record)) -> bool {
    let errors = |record: &Record| record.telling_run().map(|run| errors_of(&run));
    let (old, new) = (&before.0.reading, &after.0.reading);
    match errors(after.1) {
        None => false,
        Some(_) if new.assumed.last() == Some(&Assumption::PrettyPrinted) => after.1.has_symptom(),
        Some(now) if old.replies.len() < new.replies.len() => {
            let got_further =
                errors(before.1).is_some_and(|then| !WANTS_A_MODEL.is_match(&now) && then != now);
            // An error that the call of a tool brings about is worth having only if it is the report's.
            after.1.has_symptom()
                || (old.replies.is_empty()
                    && (got_further || !answered_requests(after.1).is_empty()))
                || now.is_empty()
        }
        // A name that the module lacks is no submodule either.
        Some(now) => {
            !(now.contains("No module named")
                && errors(before.1).is_some_and(|then| NO_SUBMODULE.is_match(&then)))
        }
    }
}
