//! Stored records, sorted into what can be compared.

use std::collections::BTreeSet;
use std::{collections::BTreeMap, path::PathBuf};

use jiff::Timestamp;
use pep440_rs::Version;

use super::{
    factors::Factor,
    python::Python,
    ranges::{Finding, State, Timeline},
    record::Record,
    study::{Blame, Crossing, Step, Study, Variation},
    verdict::{Blocked, Outcome, WorkaroundStatus},
};

/// What lists, ranges and reuse need of a record, so that thousands fit in memory.
#[derive(Clone, Debug)]
pub struct Summary {
    pub id: String,
    pub path: PathBuf,
    pub checked_at: Timestamp,
    pub command: String,
    pub package: String,
    pub probe: String,
    pub title: Option<String>,
    pub experiment: String,
    pub family: String,
    /// Shared by experiments with the same code and claims.
    pub question: String,
    pub environment: String,
    pub study: Option<Study>,
    pub version: Version,
    pub previous_release: Option<Version>,
    pub yanked: bool,
    pub unreleased: bool,
    pub python: Python,
    pub runs: u32,
    pub outcome: Outcome,
    pub blocked: Option<Blocked>,
    pub identical: Option<bool>,
    pub workaround: Option<WorkaroundStatus>,
    pub stdout_sha256: Option<String>,
}

/// All that is known of one release under one experiment.
#[derive(Clone, Debug)]
pub struct Cell {
    /// The record that best stands for it.
    pub summary: Summary,
    /// Conditional also where separate trials of one environment disagreed.
    pub state: State,
}

/// The releases tested under one experiment.
#[derive(Clone, Debug, Default)]
pub struct Series {
    pub cells: BTreeMap<Version, Cell>,
    /// Releases that the index lists; those with no cell are untested. Empty where only records were read.
    pub skipped: Vec<Version>,
    pub known_conditional: bool,
}

/// One probe's latest experiment, on each Python that it was run on.
#[derive(Clone, Debug)]
pub struct Evidence {
    pub latest: Summary,
    pub series: BTreeMap<Python, Series>,
    pub unreleased: Vec<Summary>,
    pub studies: Vec<Summary>,
    /// How many records of the probe belong to other experiments.
    pub set_aside: usize,
}

impl Summary {
    pub fn of(record: &Record, path: PathBuf) -> Self {
        Self {
            id: record.id.clone(),
            path,
            checked_at: record.checked_at,
            command: record.tool.command.clone(),
            package: record.package.clone(),
            probe: record.probe.name.clone(),
            title: record.probe.prose.title.clone(),
            experiment: record.experiment.sha256.clone(),
            family: record.experiment.inputs.family(),
            question: super::digest::of_json(&(
                &record.experiment.inputs.code_sha256,
                &record.probe.claims,
            )),
            environment: record.environment(),
            study: record.study.clone(),
            version: record.version.clone(),
            previous_release: record.previous_release.clone(),
            yanked: record.yanked,
            unreleased: record.unreleased.is_some(),
            python: record.python,
            runs: record.runs_requested,
            outcome: record.verdict.outcome,
            blocked: record.verdict.blocked.clone(),
            identical: record.verdict.identical,
            workaround: record.verdict.workaround_status(),
            stdout_sha256: record.runs.first().map(|run| run.stdout_sha256.clone()),
        }
    }

    /// Whether it is of `package` and one of `probes`, where those are named.
    pub fn is_of(&self, package: Option<&str>, probes: &[String]) -> bool {
        package.is_none_or(|it| it == self.package)
            && (probes.is_empty() || probes.contains(&self.probe))
    }

    pub fn state(&self) -> State {
        match self.outcome {
            Outcome::Reproduced => State::Reproduced,
            Outcome::Conditional => State::Conditional,
            Outcome::NotReproduced => State::Clean { runs: self.runs },
            Outcome::Observed | Outcome::Blocked => State::Undecided,
        }
    }

    pub fn is_conclusive(&self) -> bool {
        !matches!(self.outcome, Outcome::Blocked | Outcome::Conditional)
            && self.identical != Some(false)
    }

    /// The outcome, with the reason if it is blocked.
    pub fn result(&self) -> String {
        match &self.blocked {
            Some(blocked) => format!("blocked ({})", blocked.reason),
            None => self.outcome.to_string(),
        }
    }
}

impl Cell {
    pub fn outcome(&self) -> Outcome {
        if self.state == State::Conditional {
            Outcome::Conditional
        } else {
            self.summary.outcome
        }
    }

    pub fn result(&self) -> String {
        if self.state == State::Conditional {
            self.outcome().to_string()
        } else {
            self.summary.result()
        }
    }

    /// A later trial in another environment replaces this one. In the same environment both
    /// count: a symptom once seen is not undone by clean runs, nor a verdict by a limit.
    fn update(&mut self, later: Summary) {
        let state = later.state();
        let hit_limit = later
            .blocked
            .as_ref()
            .is_some_and(|it| it.reason.is_resource_limit());
        let (keep, state) = match (self.state, state) {
            _ if later.environment != self.summary.environment => (false, state),
            (State::Undecided, _) => (false, state),
            (_, State::Undecided) if hit_limit => (true, self.state),
            (State::Clean { runs: before }, State::Clean { runs }) => (
                before > runs,
                State::Clean {
                    runs: runs.max(before),
                },
            ),
            (State::Reproduced | State::Conditional, State::Clean { .. }) => {
                (true, State::Conditional)
            }
            (State::Clean { .. } | State::Conditional, State::Reproduced) => (
                self.summary.outcome == Outcome::Conditional,
                State::Conditional,
            ),
            _ => (false, state),
        };
        self.state = state;
        if !keep {
            self.summary = later;
        }
    }
}

impl Series {
    /// Adds a trial that is later than those before it.
    pub fn add(&mut self, summary: Summary) {
        match self.cells.get_mut(&summary.version) {
            Some(cell) => cell.update(summary),
            None => drop(self.cells.insert(
                summary.version.clone(),
                Cell {
                    state: summary.state(),
                    summary,
                },
            )),
        }
    }

    /// The cells in order, with the gaps that `skipped` and each record's previous release reveal.
    pub fn timeline(&self) -> Timeline {
        let first = self.cells.keys().next();
        let previous = self
            .cells
            .values()
            .filter_map(|cell| cell.summary.previous_release.as_ref());
        let gaps = previous
            .filter(|version| Some(*version) > first)
            .chain(&self.skipped);
        let mut states: BTreeMap<_, _> = gaps
            .map(|version| (version.clone(), State::Untested))
            .collect();
        states.extend(
            self.cells
                .iter()
                .map(|(version, cell)| (version.clone(), cell.state)),
        );
        Timeline {
            states: states.into_iter().collect(),
            known_conditional: self.known_conditional,
            gaps_are_complete: !self.skipped.is_empty(),
        }
    }

    /// Neighbouring releases with a verdict, one affected and the other clean.
    pub fn boundaries(&self) -> Vec<(&Summary, &Summary)> {
        let decided: Vec<_> = self
            .cells
            .values()
            .filter(|cell| cell.state != State::Undecided)
            .collect();
        let differing = decided
            .windows(2)
            .filter(|pair| pair[0].state.is_affected() != pair[1].state.is_affected());
        differing
            .map(|pair| (&pair[0].summary, &pair[1].summary))
            .collect()
    }
}

impl Evidence {
    /// The evidence for each probe, in order of package and name.
    pub fn gather(mut summaries: Vec<Summary>) -> Vec<Self> {
        summaries.sort_by(|a, b| (a.checked_at, &a.id).cmp(&(b.checked_at, &b.id)));
        summaries.dedup_by(|a, b| a.id == b.id);
        let mut probes: BTreeMap<_, Vec<Summary>> = BTreeMap::new();
        for summary in summaries {
            probes
                .entry((summary.package.clone(), summary.probe.clone()))
                .or_default()
                .push(summary);
        }
        probes.into_values().filter_map(Self::of_probe).collect()
    }

    fn of_probe(records: Vec<Summary>) -> Option<Self> {
        // Repeating an old record does not make its experiment the current one.
        let own = || records.iter().filter(|it| it.study.is_none());
        let latest = own()
            .rfind(|it| it.command != "verify")
            .or(own().next_back())
            .or(records.last())?
            .clone();
        let is_member = |it: &Summary| it.family == latest.family && it.study == latest.study;
        let experiments: BTreeSet<_> = records
            .iter()
            .filter(|it| is_member(it))
            .map(|it| it.experiment.clone())
            .collect();
        let mut evidence = Self {
            latest: latest.clone(),
            series: BTreeMap::new(),
            unreleased: Vec::new(),
            studies: Vec::new(),
            set_aside: 0,
        };
        for record in records {
            match &record.study {
                _ if is_member(&record) && record.unreleased => {
                    evidence
                        .unreleased
                        .retain(|it| (&it.version, it.python) != (&record.version, record.python));
                    evidence.unreleased.push(record);
                }
                _ if is_member(&record) => evidence
                    .series
                    .entry(record.python)
                    .or_default()
                    .add(record),
                Some(study) if experiments.contains(&study.of) => evidence.studies.push(record),
                // A blame compares sets of dependencies, so it speaks for any one of them.
                Some(Study {
                    step: Step::Proof(_),
                    ..
                }) if record.question == latest.question => evidence.studies.push(record),
                _ => evidence.set_aside += 1,
            }
        }
        let seeded = evidence
            .variations()
            .iter()
            .any(|it| it.factor == Factor::Hashseed && it.flips());
        evidence
            .series
            .values_mut()
            .for_each(|series| series.known_conditional = seeded);
        Some(evidence)
    }

    /// Every cell, by release and then Python, with unreleased code last.
    pub fn cells(&self) -> Vec<Cell> {
        let mut cells: Vec<_> = self
            .series
            .values()
            .flat_map(|series| series.cells.values().cloned())
            .collect();
        cells.sort_by(|a, b| a.summary.version.cmp(&b.summary.version));
        cells.extend(self.unreleased.iter().map(|summary| Cell {
            state: summary.state(),
            summary: summary.clone(),
        }));
        cells
    }

    pub fn findings(&self) -> Vec<Finding> {
        let Summary { package, probe, .. } = &self.latest;
        self.series
            .iter()
            .map(|(python, series)| series.timeline().finding(package, probe, *python))
            .collect()
    }

    pub fn variations(&self) -> Vec<Variation> {
        Variation::all_in(&self.studies)
    }

    pub fn crossings(&self) -> Vec<Crossing> {
        let boundaries = self.series.values().flat_map(Series::boundaries);
        let all = boundaries.map(|(old, new)| Crossing::of(old, new, &self.studies));
        all.filter(|it| {
            it.new_on_old_dependencies.is_some() || it.old_on_new_dependencies.is_some()
        })
        .collect()
    }

    /// The latest blame of each release whose constraint restored the old outcome.
    pub fn blames(&self) -> BTreeMap<&Version, &Blame> {
        let proofs = self
            .studies
            .iter()
            .filter_map(|summary| match summary.step()? {
                Step::Proof(blame) if summary.result() == blame.before => {
                    Some((&summary.version, blame))
                }
                _ => None,
            });
        proofs.collect()
    }
}
