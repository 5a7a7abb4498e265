//! Results on stdout; progress, notes and errors on stderr.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::io;
use std::io::Write;

use anyhow::{Context, Result};
use console::{Style, style};
use serde_json::{Value, json};

use crate::cli::Exit;
use crate::cli::flags::Global;
use crate::cli::progress::Progress;
use crate::lab::trial::Done;
use crate::model::event::Event;
use crate::model::failure::Failure;
use crate::model::trial::outcome::Outcome;
use crate::report::escape::visible;
use crate::report::words;

pub struct Output {
    pub json: bool,
    quiet: bool,
    verbose: bool,
    progress: RefCell<Progress>,
    /// Many trials can meet the same thing, which is said once.
    said: RefCell<HashSet<String>>,
    wrote_json: Cell<bool>,
}

pub fn outcome_style(outcome: Outcome) -> Style {
    match outcome {
        Outcome::Reproduced => Style::new().red().bold(),
        Outcome::NotReproduced => Style::new().green(),
        Outcome::Conditional | Outcome::Blocked => Style::new().yellow(),
        Outcome::Observed => Style::new().cyan(),
    }
}

/// A reader that has gone away is no fault; a full disk is.
fn write_stdout(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the result"),
    }
}

impl Output {
    pub fn new(flags: &Global) -> Self {
        Self {
            json: flags.json,
            quiet: flags.quiet,
            verbose: flags.verbose,
            progress: RefCell::new(Progress::new(flags.quiet, flags.verbose)),
            said: RefCell::default(),
            wrote_json: Cell::new(false),
        }
    }

    pub fn hear(&self, event: Event) {
        match event {
            Event::Note(text) => self.note(&text),
            Event::Warning(text) => self.warn(&text),
            Event::Skipped(failure) => self.skipped(&failure),
            Event::Detail(text) if self.verbose => self.say(&text),
            Event::Detail(_) => {}
            progress => self.progress.borrow_mut().hear(progress),
        }
    }

    pub fn say(&self, text: &str) {
        self.progress.borrow().print(&visible(text));
    }

    fn say_once(&self, label: console::StyledObject<&str>, text: &str) {
        if self.said.borrow_mut().insert(text.to_owned()) {
            self.progress.borrow().print(&format!(
                "{} {}",
                label.for_stderr().bold(),
                visible(text)
            ));
        }
    }

    pub fn note(&self, text: &str) {
        if !self.quiet {
            self.say_once(style("note:").cyan(), text);
        }
    }

    pub fn warn(&self, text: &str) {
        self.say_once(style("warning:").yellow(), text);
    }

    pub fn skipped(&self, failure: &Failure) {
        self.warn(&format!("skipped {}; {}", failure.message, failure.hint));
    }

    /// Says what went wrong and what to do, and gives the exit that it calls for.
    pub fn error(&self, failure: &Failure) -> Exit {
        let hint = style("hint:").for_stderr().bold();
        if self.said.borrow_mut().insert(failure.message.clone()) {
            let error = style("error:").for_stderr().red().bold();
            self.progress.borrow().print(&format!(
                "{error} {}\n{hint} {}",
                visible(&failure.message),
                visible(&failure.hint)
            ));
        }
        Exit::of(failure)
    }

    pub fn errors(&self, failures: &[Failure]) -> Exit {
        failures
            .iter()
            .map(|failure| self.error(failure))
            .max()
            .unwrap_or(Exit::Done)
    }

    /// An error that ends the command. A reader of JSON still gets its object.
    pub fn fail(&self, failure: &Failure) -> Exit {
        if self.json && !self.wrote_json.get() {
            let _ = self.object([], json!({}), std::slice::from_ref(failure));
        }
        self.error(failure)
    }

    pub fn end_progress(&self) {
        self.progress.borrow_mut().end();
    }

    /// For the next round of a watch.
    pub fn start_over(&self) {
        self.said.take();
        self.progress
            .replace(Progress::new(self.quiet, self.verbose));
    }

    /// Text for a person. Outcomes are coloured where stdout takes colour.
    pub fn text(&self, text: &str) -> Result<()> {
        let mut text = visible(text);
        for outcome in [
            Outcome::Reproduced,
            Outcome::NotReproduced,
            Outcome::Conditional,
            Outcome::Observed,
            Outcome::Blocked,
        ] {
            let marked = format!("{} {outcome}", words::mark(outcome));
            text = text.replace(
                &marked,
                &outcome_style(outcome).apply_to(&marked).to_string(),
            );
        }
        self.document(&text.replace(
            "NOT IDENTICAL",
            &style("NOT IDENTICAL").red().bold().to_string(),
        ))
    }

    /// A finished document, as it is.
    pub fn document(&self, text: &str) -> Result<()> {
        self.end_progress();
        write_stdout(text.as_bytes())
    }

    /// One object on one line: `fields`, `errors`, and `records`, which are read one at a time.
    pub fn object(
        &self,
        records: impl IntoIterator<Item = Result<Value>>,
        mut fields: Value,
        failures: &[Failure],
    ) -> Result<()> {
        self.wrote_json.set(true);
        self.document("{\"records\":[")?;
        for (at, record) in records.into_iter().enumerate() {
            write_stdout(format!("{}{}", if at == 0 { "" } else { "," }, record?).as_bytes())?;
        }
        fields["errors"] = failures
            .iter()
            .map(|it| json!({"message": it.message, "hint": it.hint, "exit_code": Exit::of(it).code()}))
            .collect();
        write_stdout(format!("],{}\n", &fields.to_string()[1..]).as_bytes())
    }

    /// The result of a command that made trials, as JSON or as text, and then its errors.
    pub fn trials<'a>(
        &self,
        done: impl IntoIterator<Item = &'a Done> + Clone,
        failures: &[Failure],
        mut fields: Value,
        text: impl FnOnce() -> Result<String>,
    ) -> Result<Exit> {
        let all = || done.clone().into_iter();
        let reused = all().filter(|it| it.reused).count();
        if self.json {
            fields["reused"] = reused.into();
            fields["paths"] = all()
                .map(|it| it.is_saved().then(|| it.summary.path.display().to_string()))
                .collect();
            self.object(all().map(Done::json), fields, failures)?;
        } else {
            self.text(&text()?)?;
        }
        if reused > 0 {
            self.note(&format!(
                "reused {reused} of {} from the store",
                words::count(all().count(), "record")
            ));
        }
        Ok(self.errors(failures))
    }
}
