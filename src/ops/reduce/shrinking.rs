//! The search between a release with the bug and those without it, and the trial that confirms its result.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use pep440_rs::Version;
use tokio::time::{Instant, timeout_at};

use crate::model::conclusion::conclude::Conclusion;
use crate::model::evidence::shortfall::Shortfall;
use crate::model::evidence::summary::Summary;
use crate::model::failure::{Failure, Fault, usage};
use crate::model::package::target::Selector;
use crate::model::probe::file::ProbeFile;
use crate::model::reduce::header::with_header;
use crate::model::reduce::reproduction::Reproduction;
use crate::model::reduce::sameness::fails_alike;
use crate::model::reduce::search::{BothSides, Search};
use crate::model::trial::origin::OWN_FILE;
use crate::model::trial::record::Record;
use crate::ops::parts::SearchParts;
use crate::ops::reduce::candidate_runs::{CandidateRuns, probe_of, reproduction_of, summary_of};
use crate::trial::batch::Batch;
use crate::trial::planner::TrialRequest;

/// A cut may make an endless loop. A candidate gets this many times as long as the whole took, and some seconds.
const SLOWDOWN: f64 = 4.0;
const SPARE_SECONDS: u64 = 5;
/// How far back to go, where a whole trial does not bear out what single runs showed.
const MOST_TO_CONFIRM: usize = 4;

/// All that is known so far. It is kept up to date, since a reduction may be dropped at any time.
#[derive(Default)]
pub struct Reduction {
    /// The whole probe.
    pub file: Option<ProbeFile>,
    pub affected: Option<Version>,
    /// The releases that lack the symptom with the best too, each with why that may not be right.
    pub clean: Vec<(Version, Option<Shortfall>)>,
    /// From the whole reproduction to the best.
    pub steps: Vec<Reproduction>,
    pub runs: usize,
    /// Whether no step is left.
    pub is_finished: bool,
    pub is_confirmed: bool,
    pub batch: Batch,
}

impl Reduction {
    pub fn best(&self) -> Option<Reproduction> {
        let last = self.steps.last()?;
        Some(if self.is_confirmed {
            last.clone()
        } else {
            last.laid_out()
        })
    }

    pub fn script(&self) -> Option<String> {
        Some(with_header(
            &self.file.as_ref()?.probe.script,
            &self.best()?,
        ))
    }
}

struct CleanSide<'a> {
    runs: CandidateRuns<'a>,
    shortfall: Option<Shortfall>,
}

struct Shrinker<'a> {
    parts: SearchParts<'a>,
    file: &'a ProbeFile,
    whole: Reproduction,
    affected: CandidateRuns<'a>,
    /// Of the whole, there.
    first: Summary,
    clean: Vec<CleanSide<'a>>,
    /// How many of those each step has to keep. The others are looked at only in the end.
    guarding: Cell<usize>,
    most_seconds: u64,
    /// The latest candidates that still fail, each with its run.
    failing: RefCell<Vec<(Reproduction, Summary)>>,
    reduction: &'a RefCell<Reduction>,
}

/// `request`, as it was for one of its stored trials.
pub fn request_like(request: &TrialRequest, trial: &Summary) -> TrialRequest {
    let mut like = request.clone();
    like.target.selector = Selector::List(vec![trial.version.clone()]);
    (like.pythons, like.adjustments.as_of) = (vec![trial.python], trial.inputs.as_of);
    like.files[0].held.clone_from(&trial.inputs.constraints);
    like
}

/// The nearest release without the symptom on each side of `affected`.
pub fn clean_neighbours(conclusion: &Conclusion, affected: &Version) -> Vec<Summary> {
    let mut found = [None, None];
    for finding in &conclusion.findings {
        let cells = &conclusion.evidence.series[&finding.python].cells;
        let mut ranges = finding.affected.iter();
        let own = ranges.find(|it| (&it.first_affected..=&it.last_affected).contains(&affected));
        let own = own.or(conclusion
            .lifetime
            .as_ref()
            .map(|it| &it.range)
            .filter(|_| finding.affected.len() == 1));
        for (side, bound) in found
            .iter_mut()
            .zip(own.into_iter().flat_map(|it| [&it.start, &it.end]))
        {
            let cell = bound
                .as_ref()
                .and_then(|bound| cells.get(&bound.unaffected));
            *side = side.take().or(cell.map(|cell| cell.summary.clone()));
        }
    }
    found.into_iter().flatten().collect()
}

impl Shrinker<'_> {
    /// `None` for a candidate that is no probe, such as one whose file would hide a package.
    async fn run(
        &self,
        side: &CandidateRuns<'_>,
        candidate: &Reproduction,
    ) -> Result<Option<Summary>> {
        let Some(file) = probe_of(self.file, &self.whole, candidate, candidate.code.clone()) else {
            return Ok(None);
        };
        self.reduction.borrow_mut().runs += 1;
        match side.run_once(&file, self.most_seconds).await {
            Ok(record) => Ok(Some(summary_of(&record))),
            Err(error) if Failure::of(&error).fault == Fault::Usage => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn is_alike(&self, failing: &Summary) -> bool {
        fails_alike(&self.first, failing, !self.clean.is_empty())
    }

    /// The last of the steps that a whole trial on every side bears out.
    async fn confirm(&self) -> Result<()> {
        let mut steps = self.reduction.borrow().steps.clone();
        steps.extend(steps.last().map(Reproduction::laid_out));
        for (position, step) in steps.iter().enumerate().rev().take(MOST_TO_CONFIRM) {
            let script = with_header(&self.file.probe.script, step);
            let Some(mut file) = probe_of(self.file, &self.whole, step, script) else {
                continue;
            };
            file.probe.name += "-reduced";
            let mut trials = vec![
                self.parts
                    .runner
                    .run_locked(self.affected.lock(&file).await?)
                    .await?,
            ];
            let (failing, mut clean) = (trials[0].summary.clone(), Vec::new());
            for side in &self.clean {
                let trial = self
                    .parts
                    .runner
                    .run_locked(side.runs.lock(&file).await?)
                    .await?;
                clean.push(
                    side.holds(&failing, &trial.summary)
                        .then(|| side.in_brief()),
                );
                trials.push(trial);
            }
            if self.is_alike(&failing)
                && clean.iter().take(self.guarding.get()).all(Option::is_some)
            {
                let mut reduction = self.reduction.borrow_mut();
                reduction.is_finished &= position + 2 >= steps.len();
                (reduction.steps, reduction.batch.trials) = (steps[..=position].into(), trials);
                (reduction.clean, reduction.is_confirmed) =
                    (clean.into_iter().flatten().collect(), true);
                return Ok(());
            }
        }
        Err(usage(
            "the symptom shows only in some runs, so no smaller script could be confirmed",
            "make the script fail every time, as by repeating its work in a loop",
        ))
    }

    async fn search(&self, reached: Option<&BTreeSet<u32>>) -> Result<()> {
        let mut search = Search {
            sides: self,
            width: self.parts.runner.jobs().await?,
            may_change_values: self.clean.first().is_some_and(|it| it.shortfall.is_none()),
            best: self.whole.clone(),
            refused: HashSet::new(),
        };
        if let Some(step) = reached.and_then(|lines| self.whole.step_to_reached(lines)) {
            search.try_step(&step, true).await?;
        }
        search.run().await?;
        if self.guarding.replace(self.clean.len()) < self.clean.len() {
            // It goes on from the last step that the other release runs properly too.
            while search.best != self.whole
                && !(self.still_fails(&search.best).await?
                    && self.stays_clean(&search.best).await?)
            {
                let steps = &mut self.reduction.borrow_mut().steps;
                steps.pop();
                search.best = steps[steps.len() - 1].clone();
            }
            search.run().await?;
        }
        self.reduction.borrow_mut().is_finished = true;
        Ok(())
    }
}

impl CleanSide<'_> {
    fn holds(&self, failing: &Summary, own: &Summary) -> bool {
        own.shows_bug() == Some(false) && Shortfall::of(failing, own) == self.shortfall
    }

    fn in_brief(&self) -> (Version, Option<Shortfall>) {
        (self.runs.first.version.clone(), self.shortfall)
    }
}

impl BothSides for Shrinker<'_> {
    async fn still_fails(&self, candidate: &Reproduction) -> Result<bool> {
        let failing = self
            .run(&self.affected, candidate)
            .await?
            .filter(|it| self.is_alike(it));
        self.failing
            .borrow_mut()
            .extend(failing.clone().map(|it| (candidate.clone(), it)));
        Ok(failing.is_some())
    }

    async fn stays_clean(&self, candidate: &Reproduction) -> Result<bool> {
        let failing = self
            .failing
            .borrow()
            .iter()
            .rfind(|it| it.0 == *candidate)
            .map(|it| it.1.clone());
        for side in &self.clean[..self.guarding.get()] {
            let own = self.run(&side.runs, candidate).await?;
            if !failing
                .iter()
                .zip(&own)
                .any(|(failing, own)| side.holds(failing, own))
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn keep(&self, best: &Reproduction) {
        self.failing.take();
        let mut reduction = self.reduction.borrow_mut();
        reduction.steps.push(best.clone());
        let (lines, runs) = (best.lines(), reduction.runs);
        self.parts.events.preparing(format!(
            "down to {lines} of {} lines, after {runs} runs",
            self.whole.lines()
        ));
    }
}

fn seconds_of(record: &Record) -> u64 {
    let longest = record
        .runs
        .iter()
        .map(|run| run.seconds)
        .fold(0.0, f64::max);
    (SLOWDOWN * longest) as u64 + SPARE_SECONDS
}

/// `requests` are for the release with the symptom, and then for those that may lack it. The last trial
/// comes after `deadline`.
pub async fn shrink(
    parts: SearchParts<'_>,
    requests: Vec<TrialRequest>,
    (has_own_files, deadline): (bool, Instant),
    reduction: &RefCell<Reduction>,
) -> Result<()> {
    let file = &requests[0].files[0].clone();
    let whole = reproduction_of(file, has_own_files);
    let bare = probe_of(file, &whole, &whole, whole.code.clone()).unwrap_or(file.clone());
    let (mut sides, mut most_seconds) = (Vec::new(), 0);
    for request in requests {
        let runs = CandidateRuns::open(parts, request).await?;
        let record = runs.run_once(&bare, u64::MAX).await?;
        most_seconds = most_seconds.max(seconds_of(&record));
        sides.push((runs, summary_of(&record)));
    }
    let (affected, first) = sides.remove(0);
    sides.retain(|it| it.1.shows_bug() == Some(false));
    let mut clean = Vec::from_iter(sides.into_iter().map(|(runs, own)| CleanSide {
        runs,
        shortfall: Shortfall::of(&first, &own),
    }));
    clean.sort_by_key(|side| side.shortfall.is_some());
    reduction.replace(Reduction {
        file: Some(file.clone()),
        affected: Some(first.version.clone()),
        clean: clean.iter().take(1).map(CleanSide::in_brief).collect(),
        steps: vec![whole.clone()],
        ..Reduction::default()
    });
    let reached = first
        .course
        .lines
        .as_ref()
        .and_then(|all| all.get(OWN_FILE))
        .cloned();
    let guarding = Cell::new(clean.len().min(1));
    let shrinker = Shrinker {
        parts,
        file,
        whole,
        affected,
        first,
        clean,
        guarding,
        most_seconds,
        failing: RefCell::default(),
        reduction,
    };
    if let Ok(searched) = timeout_at(deadline, Box::pin(shrinker.search(reached.as_ref()))).await {
        searched?;
    } else {
        shrinker.guarding.update(|count| count.min(1));
    }
    Box::pin(shrinker.confirm()).await
}
