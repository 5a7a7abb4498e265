//! What can be read from a record beyond its verdict.

use crate::model::probe::claims::Claims;
use crate::model::trial::caution;
use crate::model::trial::caution::{Caution, CautionKind, JudgedRuns};
use crate::model::trial::controls;
use crate::model::trial::failure_text::plain;
use crate::model::trial::matching;
use crate::model::trial::outcome::Outcome;
use crate::model::trial::outcome::Reason;
use crate::model::trial::record::Record;
use crate::model::trial::refusal;
use crate::model::trial::run::{Captured, Run};
use crate::model::trial::traceback::{Frame, Layout, frames_in};
use crate::model::trial::verdict::Verdict;

/// The top level of an installed module is among the frames of its failure.
fn failed_on_import(run: &Captured) -> bool {
    let is_installed_top_level = |frame: Frame| {
        matches!(frame.layout, Layout::CPython | Layout::Pytest)
            && frame.is_top_level()
            && frame.file.contains("/site-packages/")
    };
    let said = format!("{}{}", plain(&run.stderr), plain(&run.stdout));
    let is_a_library_missing = said.contains("cannot open shared object file");
    !is_a_library_missing && frames_in(&said).any(is_installed_top_level)
}

impl Record {
    /// The median CPU seconds and peak memory of its runs.
    pub fn usage(&self) -> Option<(f64, u64)> {
        let facts = self.runs.iter().flat_map(|run| &run.facts);
        let (mut seconds, mut memory): (Vec<_>, Vec<_>) = facts
            .map(|facts| (facts.cpu_seconds, facts.peak_memory))
            .unzip();
        seconds.sort_by(f64::total_cmp);
        memory.sort();
        Some((*seconds.get(seconds.len() / 2)?, memory[memory.len() / 2]))
    }

    /// Whether nothing could be installed, or an installed package failed as it was imported.
    pub fn was_blocked_before_its_work(&self) -> bool {
        match (self.verdict.reason(), self.telling_run()) {
            (Some(Reason::Unresolvable | Reason::BuildFailed), _) => true,
            (Some(Reason::Crashed), Some(run)) => failed_on_import(&run),
            _ => false,
        }
    }

    pub fn may_need_its_own_day(&self) -> bool {
        self.experiment.inputs.as_of.is_none()
            && self.unreleased.is_none()
            && self.was_blocked_before_its_work()
            && !self.lacks_its_system_packages()
    }

    /// They are locked before anything else is.
    pub fn lacks_its_system_packages(&self) -> bool {
        self.system.installed.is_empty() && !self.experiment.inputs.system_specs().is_empty()
    }

    pub fn cautions_of_runs(&self) -> Vec<Caution> {
        caution::of_runs(&JudgedRuns {
            package: &self.package,
            claims: &self.probe.claims,
            outcome: self.verdict.outcome,
            script: &self.probe.script,
            controls: &self.controls,
            runs: &self.runs,
            outputs: &self.outputs,
        })
    }

    /// What the same runs would show under other claims. It is not a record to be kept.
    pub fn judged_by(&self, claims: &Claims) -> Self {
        let mut other = self.clone();
        other.probe.claims = claims.clone();
        if !self.runs.is_empty() {
            other.verdict = controls::verdict(
                claims,
                &self.probe.script,
                &self.runs,
                &self.controls,
                &self.outputs,
            );
            other.cautions = other.cautions_of_runs();
        }
        other
    }

    /// The cautions that belong to the lock, and so to any trial that repeats it.
    pub fn substitutions(&self) -> Vec<Caution> {
        let mut cautions = self.cautions.clone();
        cautions.retain(|caution| caution.kind == CautionKind::DependencySubstituted);
        cautions
    }

    /// Whether a symptom that showed came from a limit, so that another limit might not show it.
    pub fn rests_on_limit(&self) -> bool {
        self.has_symptom() && self.met_a_limit()
    }

    /// Whether a run was stopped at a limit, or failed in words that name one.
    pub fn met_a_limit(&self) -> bool {
        self.runs.iter().any(|run| run.stopped.is_some())
            || self
                .captured()
                .any(|run| refusal::find(&run, true).is_some_and(|refusal| refusal.limit.is_some()))
    }

    /// The line by which a symptom showed. `None` if none did, or only a claim in CEL.
    pub fn matched_line(&self) -> Option<String> {
        self.signs(&self.run_with_symptom()?).into_iter().next()
    }

    pub fn has_symptom(&self) -> bool {
        matches!(
            self.verdict.outcome,
            Outcome::Reproduced | Outcome::Conditional
        )
    }

    pub fn run_with_symptom(&self) -> Option<Captured> {
        let shows = |at: &usize| {
            let verdict = Verdict::of(
                &self.probe.claims,
                &self.probe.script,
                &self.runs[*at..=*at],
                &self.outputs,
            );
            verdict.outcome == Outcome::Reproduced
        };
        let at = match self.verdict.outcome {
            Outcome::Reproduced => 0,
            Outcome::Conditional => (0..self.runs.len()).find(shows)?,
            _ => return None,
        };
        Some(self.runs.get(at)?.restored(&self.outputs))
    }

    /// The first of the runs that went worst.
    pub fn telling_run(&self) -> Option<Captured> {
        let badness = |run: &&Run| {
            let lost_thread = run
                .facts
                .as_ref()
                .is_some_and(|facts| !facts.thread_exceptions.is_empty());
            let is_cut_off = run
                .stopped
                .is_some_and(|limit| !self.probe.claims.is_symptom(limit));
            let failed = run.stopped.is_none() && run.exit_code != 0;
            (is_cut_off, failed, lost_thread)
        };
        let worst = self.runs.iter().rev().max_by_key(badness)?;
        Some(worst.restored(&self.outputs))
    }

    /// A line for each ready-made symptom that `run` shows.
    pub fn signs(&self, run: &Captured) -> Vec<String> {
        let mut signs = Vec::new();
        for symptom in self.probe.claims.ready_made() {
            signs.extend(matching::sign_of(symptom, run));
        }
        if signs.is_empty() {
            signs.extend(self.past.matched.clone());
        }
        signs
    }
}
