//! Bars and a live matrix on a terminal, plain lines elsewhere.

use std::collections::BTreeMap;
use std::io::{IsTerminal, Write};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use pep440_rs::Version;

use crate::cli::output::outcome_style;
use crate::host::system::variable;
use crate::model::event::{Event, Stage, TrialName};
use crate::model::package::python::Python;
use crate::model::trial::outcome::Outcome;
use crate::model::trial::side_trial::Purpose;
use crate::report::escape::one_line;
use crate::report::words;

/// A longer row is shown around its first open cell.
const WIDEST_ROW: usize = 60;

pub struct Progress {
    quiet: bool,
    verbose: bool,
    planned: u64,
    finished: u64,
    live: Option<Live>,
}

/// `None` until a release's trial has ended.
type Cells = BTreeMap<Version, Option<Outcome>>;

struct Live {
    all: MultiProgress,
    total: ProgressBar,
    /// A row of the matrix for each probe and Python.
    rows: BTreeMap<(String, Python), (ProgressBar, Cells)>,
    active: Vec<(TrialName, ProgressBar)>,
}

fn describe(trial: &TrialName) -> String {
    let step = match &trial.purpose {
        None => String::new(),
        Some(Purpose::Vary { factor, setting }) => format!(", {factor} {setting}"),
        Some(Purpose::Cross { dependencies_of }) => {
            format!(", on the dependencies of {dependencies_of}")
        }
        Some(Purpose::Blame) => ", other dependencies".into(),
        Some(Purpose::Proof(blame)) => format!(", with {}", words::list(&blame.constraints)),
    };
    one_line(&format!(
        "{} {} {}, Python {}{step}",
        trial.package, trial.version, trial.probe, trial.python
    ))
}

fn doing(stage: Stage) -> String {
    match stage {
        Stage::Locking => "locking".into(),
        Stage::Building => "building".into(),
        Stage::Running { finished, of } => format!("running {finished}/{of}"),
    }
}

fn bar(template: &str) -> ProgressBar {
    ProgressBar::hidden().with_style(
        ProgressStyle::with_template(template)
            .expect("a valid template")
            .progress_chars("━╸ "),
    )
}

impl Progress {
    pub fn new(quiet: bool, verbose: bool) -> Self {
        Self {
            quiet,
            verbose,
            planned: 0,
            finished: 0,
            live: None,
        }
    }

    pub fn print(&self, line: &str) {
        let write = || drop(writeln!(std::io::stderr(), "{line}"));
        self.live
            .as_ref()
            .map_or_else(write, |live| live.all.suspend(write));
    }

    pub fn end(&mut self) {
        if let Some(live) = self.live.take() {
            let bars = live
                .rows
                .values()
                .map(|(bar, _)| bar)
                .chain(live.active.iter().map(|(_, bar)| bar));
            bars.chain([&live.total])
                .for_each(ProgressBar::finish_and_clear);
        }
    }

    pub fn hear(&mut self, event: Event) {
        match &event {
            Event::Planned(trials) => self.planned += trials.len() as u64,
            Event::Finished { .. } | Event::Failed(_) => self.finished += 1,
            _ => {}
        }
        if self.quiet {
            return;
        }
        if std::io::stderr().is_terminal() && variable("TERM").is_some_and(|it| it != "dumb") {
            let live = self.live.get_or_insert_with(Live::new);
            live.total.set_length(self.planned.max(1));
            live.total.set_position(self.finished);
            return live.hear(event);
        }
        let count = format!("[{}/{}]", self.finished, self.planned);
        match event {
            Event::Preparing(what) => self.print(&one_line(&what)),
            Event::Reached(_, Stage::Running { finished: 1.., .. }) => {}
            Event::Reached(trial, stage) if self.verbose || self.planned <= 1 => {
                self.print(&format!("{}: {}", describe(&trial), doing(stage)))
            }
            Event::Finished {
                trial,
                summary,
                reused,
            } => {
                self.print(&format!(
                    "{count} {}: {}{}",
                    describe(&trial),
                    summary.outcome_with_reason(),
                    if reused { " (reused)" } else { "" }
                ));
            }
            Event::Failed(trial) => self.print(&format!("{count} {}: no record", describe(&trial))),
            _ => {}
        }
    }
}

impl Live {
    fn new() -> Self {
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

    fn hear(&mut self, event: Event) {
        match event {
            Event::Preparing(what) => self.total.set_message(one_line(&what)),
            Event::Planned(trials) => trials.iter().for_each(|trial| self.mark(trial, None)),
            Event::Reached(trial, Stage::Locking) => self
                .total
                .set_message(format!("locking {} {}", trial.package, trial.version)),
            Event::Reached(trial, stage) => {
                self.total.set_message("");
                let at = self
                    .active
                    .iter()
                    .position(|(name, _)| *name == trial)
                    .unwrap_or_else(|| {
                        self.active
                            .push((trial.clone(), self.all.add(bar("  {prefix:12} {wide_msg}"))));
                        self.active.len() - 1
                    });
                self.active[at].1.set_prefix(doing(stage));
                self.active[at].1.set_message(describe(&trial));
            }
            Event::Finished { trial, summary, .. } => {
                self.mark(&trial, Some(summary.outcome));
                self.retire(&trial);
            }
            Event::Failed(trial) => self.retire(&trial),
            _ => {}
        }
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
        let new_row = || (self.all.insert(place, bar("  {wide_msg}")), BTreeMap::new());
        let (bar, cells) = self
            .rows
            .entry((trial.probe.clone(), trial.python))
            .or_insert_with(new_row);
        cells.insert(trial.version.clone(), outcome);
        let first_open = cells
            .values()
            .position(Option::is_none)
            .unwrap_or(cells.len());
        let start = first_open
            .saturating_sub(WIDEST_ROW / 2)
            .min(cells.len().saturating_sub(WIDEST_ROW));
        let shown: Vec<_> = cells.iter().skip(start).take(WIDEST_ROW).collect();
        let mark = |outcome: &Option<Outcome>| {
            outcome.map_or("·".into(), |it| {
                outcome_style(it)
                    .for_stderr()
                    .apply_to(words::mark(it))
                    .to_string()
            })
        };
        let marks: String = shown.iter().map(|(_, outcome)| mark(outcome)).collect();
        let last = shown
            .last()
            .filter(|_| shown.len() > 1)
            .map(|(version, _)| version.to_string())
            .unwrap_or_default();
        bar.set_message(format!(
            "{} {marks} {last}  {} on Python {}",
            shown[0].0,
            one_line(&trial.probe),
            trial.python
        ));
    }
}
