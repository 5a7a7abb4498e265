//! Progress on a terminal: a bar, a row of marks for each probe, and the trials in hand.

use std::collections::BTreeMap;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use pep440_rs::Version;

use crate::cli::colour::outcome_style;
use crate::model::event::{Event, Stage, TrialName};
use crate::model::package::python::Python;
use crate::model::trial::outcome::Outcome;
use crate::report::escape::one_line;
use crate::report::terminal::events::{describe_stage, describe_trial};
use crate::report::wording::words;

/// A longer row is shown around its first open cell.
const WIDEST_ROW: usize = 60;

/// `None` until a release's trial has ended.
type Cells = BTreeMap<Version, Option<Outcome>>;

pub struct LiveMatrix {
    all: MultiProgress,
    total: ProgressBar,
    /// One for each probe and Python.
    rows: BTreeMap<(String, Python), Row>,
    active: Vec<(TrialName, ProgressBar)>,
}

struct Row {
    bar: ProgressBar,
    cells: Cells,
}

fn bar(template: &str) -> ProgressBar {
    ProgressBar::hidden().with_style(
        ProgressStyle::with_template(template)
            .expect("a valid template")
            .progress_chars("━╸ "),
    )
}

fn coloured_mark(outcome: Option<Outcome>) -> String {
    match outcome {
        Some(outcome) => outcome_style(outcome)
            .for_stderr()
            .apply_to(words::mark(outcome))
            .to_string(),
        None => "·".into(),
    }
}

/// The marks between the first and the last release shown.
fn draw(cells: &Cells) -> String {
    let first_open = cells
        .values()
        .position(Option::is_none)
        .unwrap_or(cells.len());
    let start = first_open
        .saturating_sub(WIDEST_ROW / 2)
        .min(cells.len().saturating_sub(WIDEST_ROW));
    let shown: Vec<_> = cells.iter().skip(start).take(WIDEST_ROW).collect();
    let marks: String = shown
        .iter()
        .map(|(_, outcome)| coloured_mark(**outcome))
        .collect();
    match shown[..] {
        [(first, _), .., (last, _)] => format!("{first} {marks} {last}"),
        [(only, _)] => format!("{only} {marks} "),
        [] => marks,
    }
}

impl LiveMatrix {
    pub fn start() -> Self {
        let all = MultiProgress::new();
        let total = all.add(bar("{spinner} {bar:24} {pos}/{len} {elapsed} {wide_msg}"));
        total.enable_steady_tick(Duration::from_millis(100));
        Self {
            all,
            total,
            rows: BTreeMap::new(),
            active: Vec::new(),
        }
    }

    pub fn suspend(&self, write: impl FnOnce()) {
        self.all.suspend(write);
    }

    pub fn clear(self) {
        for row in self.rows.values() {
            row.bar.finish_and_clear();
        }
        for (_, bar) in &self.active {
            bar.finish_and_clear();
        }
        self.total.finish_and_clear();
    }

    pub fn count(&self, finished: u64, planned: u64) {
        self.total.set_length(planned.max(1));
        self.total.set_position(finished);
    }

    pub fn hear(&mut self, event: Event) {
        match event {
            Event::Preparing(what) => self.total.set_message(one_line(&what)),
            Event::Planned(trials) => {
                for trial in &trials {
                    self.mark(trial, None);
                }
            }
            Event::Reached(trial, Stage::Locking) => {
                self.total
                    .set_message(format!("locking {} {}", trial.package, trial.version));
            }
            Event::Reached(trial, stage) => {
                self.total.set_message("");
                let bar = self.bar_of(&trial);
                bar.set_prefix(describe_stage(stage));
                bar.set_message(describe_trial(&trial));
            }
            Event::Finished { trial, summary, .. } => {
                self.mark(&trial, Some(summary.outcome));
                self.retire(&trial);
            }
            Event::Failed(trial) => self.retire(&trial),
            _ => {}
        }
    }

    fn bar_of(&mut self, trial: &TrialName) -> ProgressBar {
        if let Some((_, bar)) = self.active.iter().find(|(name, _)| name == trial) {
            return bar.clone();
        }
        let bar = self.all.add(bar("  {prefix:12} {wide_msg}"));
        self.active.push((trial.clone(), bar.clone()));
        bar
    }

    fn retire(&mut self, trial: &TrialName) {
        for (_, bar) in self.active.extract_if(.., |(name, _)| name == trial) {
            bar.finish_and_clear();
            self.all.remove(&bar);
        }
    }

    fn mark(&mut self, trial: &TrialName, outcome: Option<Outcome>) {
        if trial.purpose.is_some() {
            return;
        }
        let place = self.rows.len() + 1;
        let row = self
            .rows
            .entry((trial.probe.clone(), trial.python))
            .or_insert_with(|| Row {
                bar: self.all.insert(place, bar("  {wide_msg}")),
                cells: Cells::new(),
            });
        row.cells.insert(trial.version.clone(), outcome);
        let (marks, probe) = (draw(&row.cells), one_line(&trial.probe));
        row.bar
            .set_message(format!("{marks}  {probe} on Python {}", trial.python));
    }
}
