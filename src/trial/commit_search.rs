//! Tests the commits between two ends on one set of dependencies, until one makes the difference.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::{Context, Result};
use jiff::Timestamp;

use crate::host::git_mirror::{Ancestry, Mirror};
use crate::model::digest;
use crate::model::evidence::commit_change::{CommitChange, CommitKind};
use crate::model::evidence::flakiness::RUNS_FOR_A_BOUND;
use crate::model::evidence::summary::Summary;
use crate::model::package::lock::Versions;
use crate::model::package::project::Release;
use crate::model::package::repository_links::commit_page;
use crate::model::package::requirement::Requirement;
use crate::model::search::commits::{self, Answers, Flip, Step};
use crate::model::trial::outcome::Outcome;
use crate::model::trial::side_trial::Purpose;
use crate::trial::runner::{FinishedTrial, Runner};
use crate::trial::setup::Setup;
use crate::trial::unreleased::UnreleasedCode;

/// A mirror, and where the user said that the package is in it.
pub struct Repository {
    pub mirror: Mirror,
    pub subdirectory: Option<String>,
}

pub struct End {
    /// The release or ref.
    pub name: String,
    pub commit: String,
    /// The record of the release that the commit has to behave like.
    pub release: Option<Summary>,
}

pub enum Searched {
    Found(Box<CommitChange>),
    /// The record of the new end, which behaves as the old one does.
    NoChange(Summary),
    /// Why there is no answer.
    Undecided(String),
}

pub struct CommitSearch<'a> {
    pub runner: &'a Runner,
    pub repository: &'a Repository,
    pub setup: Setup,
    /// What `--as-of release` means for every commit.
    pub day: Option<Timestamp>,
    pub trials: &'a mut Vec<FinishedTrial>,
}

/// The commits tested on one set of dependencies.
#[derive(Default)]
struct TriedCommit {
    dependencies: Versions,
    records: BTreeMap<String, Summary>,
}

impl CommitSearch<'_> {
    pub async fn between(&mut self, old: &End, new: &End) -> Result<Searched> {
        loop {
            let runs = self.setup.runs;
            let searched = self.try_each_environment(old, new).await?;
            // More runs mean that the bug proved conditional, so the clean verdicts do not count.
            if self.setup.runs == runs {
                return Ok(searched);
            }
        }
    }

    /// A bound that was raised shows only on the old dependencies, and one that was lifted only
    /// on the new.
    async fn try_each_environment(&mut self, old: &End, new: &End) -> Result<Searched> {
        let releases = Vec::from_iter([&new.release, &old.release].into_iter().flatten());
        let mut choices =
            Vec::from_iter(releases.iter().map(|release| release.dependencies.clone()));
        choices.dedup();
        if choices.is_empty() {
            choices.push(Versions::new());
        }
        let mut why = String::new();
        for dependencies in choices {
            let mut attempt = TriedCommit {
                dependencies,
                ..TriedCommit::default()
            };
            let at_new = self.test(&mut attempt, &new.commit).await?;
            let at_old = self.test(&mut attempt, &old.commit).await?;
            match unfit(new, &at_new).or_else(|| unfit(old, &at_old)) {
                Some(reason) => why = reason,
                None if at_old.shows_bug() == at_new.shows_bug() => {
                    return Ok(Searched::NoChange(at_new));
                }
                None => return self.narrow(&mut attempt, old, new).await,
            }
        }
        Ok(Searched::Undecided(why))
    }

    async fn narrow(
        &mut self,
        attempt: &mut TriedCommit,
        old: &End,
        new: &End,
    ) -> Result<Searched> {
        let Ancestry { hashes, graph } = self
            .repository
            .mirror
            .ancestry([&old.commit, &new.commit])
            .await?;
        let position = |end: &End| {
            hashes
                .iter()
                .position(|hash| *hash == end.commit)
                .context("git left out a commit")
        };
        let (from, to) = (position(old)?, position(new)?);
        let (mut answers, runs) = (Answers::new(), self.setup.runs);
        while self.setup.runs == runs {
            match commits::next(&graph, from, to, &answers) {
                Step::Test(commit) => {
                    answers.insert(
                        commit,
                        self.test(attempt, &hashes[commit]).await?.shows_bug(),
                    );
                }
                Step::Found(flip) => {
                    let change = self.describe(attempt, &flip, &hashes, [old, new]).await?;
                    return Ok(Searched::Found(Box::new(change)));
                }
                Step::EndsAgree | Step::Unrelated => break,
            }
        }
        Ok(Searched::Undecided(format!(
            "{} and {} have no history in common",
            old.name, new.name
        )))
    }

    async fn test(&mut self, attempt: &mut TriedCommit, commit: &str) -> Result<Summary> {
        if let Some(record) = attempt.records.get(commit) {
            return Ok(record.clone());
        }
        let Repository {
            mirror,
            subdirectory,
        } = self.repository;
        let (experiment, events) = (&self.setup.experiment, &self.runner.events);
        let code = UnreleasedCode::of_commit(
            mirror,
            &experiment.package,
            commit,
            commit,
            subdirectory.clone(),
            events,
        )
        .await?;
        let release = Release {
            version: code.version.clone(),
            previous: None,
            yanked: false,
            uploaded: self.day,
        };
        let mut trial = self
            .setup
            .on(&release)
            .on_the_side(Purpose::Commit, experiment.clone());
        trial.code = Some(Rc::new(code));
        let pins = attempt
            .dependencies
            .iter()
            .map(|(name, version)| Requirement::pin(name, version));
        let locked = self.runner.lock_preferring(trial, pins.collect()).await?;
        let finished = self.runner.run_locked(locked).await?;
        let record = finished.summary.clone();
        self.trials.push(finished);
        // What one commit adds is then held fixed for the others.
        for (name, version) in &record.dependencies {
            attempt
                .dependencies
                .entry(name.clone())
                .or_insert_with(|| version.clone());
        }
        if record.outcome == Outcome::Conditional {
            self.setup.runs = self.setup.runs.max(RUNS_FOR_A_BOUND);
        }
        attempt.records.insert(commit.to_owned(), record.clone());
        Ok(record)
    }

    async fn describe(
        &self,
        attempt: &TriedCommit,
        flip: &Flip,
        hashes: &[String],
        [old, new]: [&End; 2],
    ) -> Result<CommitChange> {
        let mirror = &self.repository.mirror;
        let (parent, commit) = (&hashes[flip.before], &hashes[flip.commit]);
        let (before, own) = (&attempt.records[parent], &attempt.records[commit]);
        let differences = before.surroundings_against(own);
        let changed = mirror.changed_paths(parent, commit).await?;
        Ok(CommitChange {
            kind: match attempt.records[&new.commit].shows_bug() {
                Some(true) => CommitKind::Introduced,
                _ if flip.is_missing => CommitKind::of_ending(own, before),
                _ => CommitKind::of_ending(before, own),
            },
            commit: commit.clone(),
            subject: mirror.subject(commit).await?,
            untested: flip.untested.iter().map(|&at| hashes[at].clone()).collect(),
            url: commit_page(&mirror.remote.url, commit),
            merge: flip.merge.map(|at| hashes[at].clone()),
            from: old.name.clone(),
            to: new.name.clone(),
            of_releases: old.release.is_some(),
            unreleased: old.release.is_some() && new.release.is_none(),
            missing: flip.is_missing,
            only_dependencies: !differences.is_empty()
                && changed.iter().all(|path| holds_no_code(path)),
            differences,
            probe: own.probe.clone(),
            python: own.python,
            records: [before.id.clone(), own.id.clone()],
        })
    }
}

/// Why a search cannot start from this end, if it cannot.
fn unfit(end: &End, record: &Summary) -> Option<String> {
    let (name, commit) = (&end.name, digest::short(&end.commit));
    if let Some(blocked) = &record.blocked {
        return Some(format!(
            "{name} (commit {commit}) is {}: {}",
            record.outcome_with_reason(),
            blocked.detail
        ));
    }
    let release = end
        .release
        .as_ref()
        .filter(|release| release.shows_bug() != record.shows_bug())?;
    let differences = release.surroundings_against(record);
    let cause = match differences.is_empty() {
        true => "so the release was not built from that commit alone".into(),
        false => format!(
            "on other dependencies ({}), so a blame of those may find the cause",
            differences.join(", ")
        ),
    };
    Some(format!(
        "release {name} is {}, but its commit {commit} is {}, {cause}",
        release.outcome, record.outcome
    ))
}

/// Whether a file only declares dependencies, or is a document.
fn holds_no_code(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    ["pyproject.toml", "setup.py", "setup.cfg"].contains(&name)
        || (path.contains("requirements") && (name.ends_with(".txt") || name.ends_with(".in")))
        || [".lock", ".md", ".rst"]
            .iter()
            .any(|ending| name.ends_with(ending))
}
