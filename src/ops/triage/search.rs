//! Once a report's symptom has been seen: the newest release, the range, and any dependency behind it.

use anyhow::Result;
use jiff::tz::TimeZone;
use pep440_rs::Version;

use crate::model::evidence::answer::newest_range;
use crate::model::evidence::gather::Evidence;
use crate::model::evidence::triaged::Doubt;
use crate::model::intake::starts::newest_release;
use crate::model::package::project::{Project, Release};
use crate::model::package::python::Python;
use crate::model::probe::file::ProbeFile;
use crate::model::trial::outcome::Outcome;
use crate::model::trial::record::Record;
use crate::model::trial::resources::Limits;
use crate::ops::causes::blame::{BlameRequest, blame};
use crate::ops::releases::bisect::{BisectRequest, BisectResult, bisect};
use crate::ops::triage::trials::{Conditions, Triage};

/// A probe that shows the symptom, and where.
pub struct SeenSymptom<'a> {
    pub file: &'a ProbeFile,
    pub record: &'a Record,
    pub conditions: &'a Conditions,
    pub doubt: Option<Doubt>,
    /// The reporter's release, if that is another one.
    pub reported: Option<&'a Version>,
}

/// Whether it has only source archives, from years when most of those were for Python 2 alone.
fn is_ancient_source(project: &Project, release: &Release) -> bool {
    let has_wheel = project.files[&release.version]
        .iter()
        .any(|file| file.tags().is_some());
    let year = release
        .uploaded
        .map(|at| TimeZone::UTC.to_datetime(at).year());
    !has_wheel && year.is_some_and(|year| year < 2014)
}

/// Releases from before one that no Python can install would each be compiled, and in vain.
fn oldest_worth_trying(project: &Project, start: &Version) -> Option<Version> {
    let line = project.line(false);
    let is_usable = |release: &Release| {
        project.runs_anywhere(&release.version) && !is_ancient_source(project, release)
    };
    let mut older = line.iter().rev().filter(|release| release.version < *start);
    let mut oldest = start.clone();
    while let Some(release) = older.next() {
        if is_usable(release) {
            oldest = release.version.clone();
        } else if !older.clone().take(2).any(is_usable) {
            return Some(oldest);
        }
    }
    None
}

impl Triage<'_> {
    /// The plainest conditions that show the symptom, so that they suit other releases too, and a
    /// clean run on the same Python if it takes certain dependencies.
    async fn plainest(&self, seen: &SeenSymptom<'_>) -> Result<(Conditions, Option<Record>)> {
        let (version, python) = (&seen.record.version, Some(seen.record.python));
        let own_day = self.own_day();
        let on_its_python = Conditions {
            python,
            ..own_day.clone()
        };
        let today = Conditions {
            python,
            ..Conditions::default()
        };
        let mut clean = None;
        for conditions in [own_day, on_its_python, today] {
            if conditions == *seen.conditions {
                return Ok((conditions, clean));
            }
            let record = self.run_once(seen.file, version, &conditions).await?;
            if record.has_symptom() {
                return Ok((conditions, clean));
            }
            if record.verdict.outcome == Outcome::NotReproduced
                && record.python == seen.record.python
            {
                clean = clean.or(Some(record));
            }
        }
        Ok((seen.conditions.clone(), clean))
    }

    async fn bisect_from(
        &self,
        seen: &SeenSymptom<'_>,
        start: &Version,
        conditions: &Conditions,
    ) -> Result<BisectResult> {
        let request = BisectRequest {
            trials: self.trials(seen.file, start, conditions),
            pre: false,
            oldest: oldest_worth_trying(&self.parsed.project, start),
            commits: self.request.commits.clone(),
        };
        Box::pin(bisect(self.planner, self.runner, &request)).await
    }

    /// Whether the newest release has the bug again, after clean ones, from a release not yet found.
    fn has_come_back(&self, file: &ProbeFile, start: &Version) -> bool {
        let history = self
            .runner
            .store
            .history(&self.parsed.project.name, &file.probe.name);
        let range = Evidence::of(&history).as_ref().and_then(newest_range);
        range.is_some_and(|range| {
            range.first_affected > *start && range.first_affected == range.last_affected
        })
    }

    /// With no search, the last release for `python` is the likeliest to be clean on it.
    async fn seek_contrast(
        &self,
        seen: &SeenSymptom<'_>,
        python: Python,
        conditions: &Conditions,
    ) -> Result<()> {
        let project = &self.parsed.project;
        let line = project.line(false);
        if let Some(last) = line
            .iter()
            .rfind(|release| !release.yanked && project.supports(&release.version, python))
        {
            let on_it = Conditions {
                python: Some(python),
                ..conditions.clone()
            };
            self.record(seen.file, &last.version, &on_it).await?;
        }
        Ok(())
    }

    /// The records go to the store, so that what was found stays if time runs out.
    pub async fn follow(&self, seen: &SeenSymptom<'_>) -> Result<Vec<BisectResult>> {
        let (conditions, clean) = self.plainest(seen).await?;
        let start = &seen.record.version;
        let newest = newest_release(&self.parsed.project).map(|release| release.version);
        let newest = newest
            .filter(|newest| newest > start)
            .unwrap_or(start.clone());
        let own = self.record(seen.file, start, &conditions).await?.summary;
        let mut is_in_newest = true;
        if newest != *start {
            let finished = self.record(seen.file, &newest, &conditions).await?;
            is_in_newest = finished.summary.shows_bug() == Some(true);
        }
        if let Some(reported) = seen.reported.filter(|reported| **reported != newest) {
            self.record(seen.file, reported, &conditions).await?;
        }
        if self.request.quick {
            if let Some(good) = self
                .parsed
                .starts
                .good
                .as_ref()
                .filter(|_| seen.doubt.is_some())
            {
                let on_it = Conditions {
                    python: Some(own.python),
                    ..conditions.clone()
                };
                self.record(seen.file, good, &on_it).await?;
            }
            if seen
                .doubt
                .is_some_and(|doubt| doubt != Doubt::SeveralOutputs)
                && !is_in_newest
            {
                self.seek_contrast(seen, own.python, &conditions).await?;
            }
            return Ok(Vec::new());
        }
        let mut results = vec![self.bisect_from(seen, start, &conditions).await?];
        if is_in_newest && self.has_come_back(seen.file, start) {
            results.push(self.bisect_from(seen, &newest, &conditions).await?);
        }
        if let Some(old) = clean {
            let request = BlameRequest::Records {
                variables: Vec::new(),
                old: Box::new(old),
                new: Box::new(seen.record.clone()),
                ceiling: Limits::default().with(&self.request.limits),
            };
            Box::pin(blame(self.planner, self.runner, &request)).await?;
        }
        Ok(results)
    }
}
