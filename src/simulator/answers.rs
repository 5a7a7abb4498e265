//! The first law, for the status of a probe and for the comment that words it.

use anyhow::{Context, Result, ensure};
use pep440_rs::Version;

use crate::model::conclusion::conclude::Conclusion;
use crate::model::conclusion::dependencies::DependencyCause;
use crate::model::conclusion::lifetime::{Ending, Lifetime, Onset};
use crate::model::conclusion::status::Status;
use crate::model::evidence::finding::Bound;
use crate::model::evidence::summary::Summary;
use crate::report::comment::body::comment;
use crate::simulator::reports::Behind;
use crate::simulator::soundness::{ExactBounds, Truth, versions_after};
use crate::simulator::world::{PACKAGE, Script};

const FIXED: &str = "status `fixed`";
const CHANGED: &str = "status `changed`";
const ENDED_BY_DEPENDENCY: &str = "dependency that ends it";
const OF_TRIAGE: &str = "conclusion of a triage";
const IN_COMMENT: &str = "release named in a comment";
const REGRESSION: &str = "status `confirmed`";
const FALSE_REPORT: &str = "false report";
pub const KINDS_OF_CLAIM: [&str; 7] = [
    REGRESSION,
    FALSE_REPORT,
    FIXED,
    CHANGED,
    ENDED_BY_DEPENDENCY,
    OF_TRIAGE,
    IN_COMMENT,
];

impl Truth<'_> {
    fn has_bug(&self, script: Script, trial: &Summary) -> bool {
        let own = self
            .world
            .own_symptoms(script, &trial.version, trial.python);
        own.any()
            || self
                .world
                .others_symptoms(script, &trial.dependencies)
                .any()
    }

    fn is_broken(&self, trial: &Summary) -> bool {
        let own = (PACKAGE, &trial.version);
        let others = trial
            .dependencies
            .iter()
            .map(|(name, version)| (name.as_str(), version));
        others
            .chain([own])
            .any(|(name, version)| self.world.releases[name][version].is_broken)
    }

    /// With `ends`, the newer release of each culprit has to be the clean one.
    fn check_dependency_cause(&self, cause: &DependencyCause, ends: bool) -> Result<()> {
        for step in &cause.steps {
            let releases = &self.world.releases[step.name.as_str()];
            let has_bug = |version: &Version| releases[version].symptoms.any();
            ensure!(
                has_bug(&step.affected)
                    && !has_bug(&step.unaffected)
                    && (!ends || step.affected < step.unaffected),
                "unsound: {cause:?}"
            );
        }
        Ok(())
    }

    fn check_ending(
        &self,
        conclusion: &Conclusion,
        lifetime: &Lifetime,
        script: Script,
    ) -> Result<()> {
        let last = &lifetime.range.last_affected;
        match &lifetime.ending {
            Ending::Fixed(end, _) => {
                let is_fixed_on = |python| {
                    let has_bug = |release| self.world.own_symptoms(script, release, python).any();
                    has_bug(&end.affected) && !has_bug(&end.unaffected)
                };
                let mut pythons = conclusion.evidence.series.keys().copied();
                ensure!(
                    pythons.any(is_fixed_on),
                    "unsound: the package did not fix it: {end:?}"
                );
            }
            Ending::Dependency(cause) => {
                self.count(ENDED_BY_DEPENDENCY);
                self.check_dependency_cause(cause, true)?;
            }
            Ending::NoVerdict(newest) => {
                ensure!(
                    self.is_broken(newest),
                    "unsound: {} goes no other way",
                    newest.version
                );
            }
            Ending::InNewestRelease | Ending::InNewestTested => {
                let mut records = self.snapshot.records.iter();
                let is_later = |record: &Summary| {
                    record.unreleased.is_none()
                        && record.version > *last
                        && self.snapshot.script_of(record) == script
                };
                ensure!(!records.any(is_later), "unsound: {last} is not the newest");
            }
            _ => {}
        }
        Ok(())
    }

    /// No release runs the example of a false report properly, or none differs from another.
    fn check_false_report(&self, conclusion: &Conclusion) -> Result<()> {
        let (behind, status) = (self.world.behind_the_report, conclusion.status);
        self.count(FALSE_REPORT);
        ensure!(
            !matches!(status, Status::Confirmed | Status::Fixed),
            "unsound: {behind:?} is {status}"
        );
        for range in conclusion
            .findings
            .iter()
            .flat_map(|finding| &finding.affected)
        {
            let is_false = |bound: &Bound| behind == Behind::Fluke || bound.is_proper();
            ensure!(
                !range.start.iter().chain(&range.end).any(is_false),
                "unsound: {behind:?} has {range:?}"
            );
        }
        ensure!(
            behind != Behind::Patch
                || conclusion.affected.is_none()
                || status == Status::NotThePackage,
            "unsound: a patch is {status}"
        );
        Ok(())
    }

    pub fn check_conclusion(&self, conclusion: &Conclusion, script: Script) -> Result<()> {
        let Conclusion {
            status,
            subject,
            lifetime,
            ..
        } = conclusion;
        match self.world.behind_the_report {
            Behind::ABug => ensure!(
                *status != Status::NotThePackage,
                "unsound: the package had its part"
            ),
            _ => self.check_false_report(conclusion)?,
        }
        if *status == Status::Confirmed {
            self.count(REGRESSION);
            let has_contrast = self
                .snapshot
                .records
                .iter()
                .any(|record| record.shows_bug() == Some(false));
            ensure!(
                has_contrast,
                "unsound: confirmed, though nothing runs it properly"
            );
        }
        if conclusion.triaged().is_some() {
            self.count(OF_TRIAGE);
            ensure!(
                subject.shows_bug() != Some(true)
                    || status.is_seen()
                    || self.world.behind_the_report == Behind::OwnRaise,
                "vanished: the reporter's release has it, and the status is {status}"
            );
        }
        for trial in conclusion
            .key_trials
            .iter()
            .filter(|trial| trial.works && trial.summary.unreleased.is_none())
        {
            ensure!(
                self.world.is_flaky() || !self.has_bug(script, &trial.summary),
                "unsound: {} does not work",
                trial.summary.version
            );
        }
        let Some(lifetime) = lifetime else {
            return Ok(());
        };
        match status {
            Status::Fixed => self.count(FIXED),
            Status::Changed => self.count(CHANGED),
            _ => {}
        }
        ensure!(
            *status != Status::Fixed || matches!(lifetime.ending, Ending::Fixed(..)),
            "unsound: fixed, with {:?}",
            lifetime.ending
        );
        if let Onset::Dependency(cause) = &lifetime.onset {
            self.check_dependency_cause(cause, false)?;
        }
        self.check_ending(conclusion, lifetime, script)
    }

    pub fn check_comment(&self, conclusion: &Conclusion, exact: &ExactBounds) -> Result<()> {
        let text = comment(conclusion, &|summary| {
            self.snapshot.store.owned_record(summary)
        })?;
        let subject = &conclusion.subject;
        let opening = text.split("\n\n").next().unwrap_or_default();
        let opening = opening.replace("that release", &subject.version.to_string());
        // A sentence that speaks of dependencies does not credit the release.
        for sentence in opening
            .split_inclusive(". ")
            .flat_map(str::lines)
            .filter(|sentence| !sentence.contains("dependenc"))
        {
            for (phrase, true_ones) in [
                ("began in ", &exact.introduced),
                ("fixed in ", &exact.fixed),
            ] {
                for version in versions_after(sentence, phrase) {
                    self.count(IN_COMMENT);
                    ensure!(
                        true_ones.contains(version),
                        "unsound: `{phrase}{version}` in\n{text}"
                    );
                }
            }
        }
        ensure!(
            opening.contains("since fixed") == (conclusion.status == Status::Fixed),
            "inconsistent: the status is {}, and the comment\n{text}",
            conclusion.status
        );
        if conclusion.status == Status::AsDescribed {
            let (answer, _) = text
                .split_once("<details>")
                .context("a comment has no proof")?;
            let answer = answer.to_lowercase();
            ensure!(
                !answer.contains("bug") && !answer.contains("confirmed"),
                "unsound: a judgement in\n{text}"
            );
        }
        let (_, command) = text
            .split_once("probe run ")
            .context("a comment has no command")?;
        for (name, value) in &subject.inputs.env {
            ensure!(
                command.contains(&format!("{name}={value}")),
                "unsound: the command lacks {name} in\n{text}"
            );
        }
        Ok(())
    }
}
