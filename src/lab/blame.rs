//! Names the dependency release that flips an outcome.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::SignedDuration;
use pep440_rs::Version;

use crate::lab::Lab;
use crate::lab::batch::Batch;
use crate::lab::plan::Wish;
use crate::lab::trial::{Done, Setup, Trial};
use crate::model::event::Event;
use crate::model::failure::usage;
use crate::model::package::lock::{Lock, Locked};
use crate::model::package::requirement::Requirement;
use crate::model::search::bisection::Seen;
use crate::model::search::{bisection, smallest_set};
use crate::model::trial::experiment::{AsOf, Experiment};
use crate::model::trial::outcome::{Outcome, OutcomeWithReason};
use crate::model::trial::record::Record;
use crate::model::trial::resources::Limits;
use crate::model::trial::side_trial::{Blame, Culprit, Purpose};

/// How many independent causes are looked for, one after another.
const ROUNDS: usize = 3;

pub struct Blamed {
    /// The trials with the old and the new dependencies come first.
    pub batch: Batch,
    /// The outcomes, and as much as was found.
    pub blame: Blame,
    /// Why no constraint was proved.
    pub inconclusive: Option<String>,
}

type Versions = BTreeMap<String, Version>;

/// A search between two environments of one release.
struct Inquiry<'a> {
    lab: &'a Lab,
    /// The trial with the new dependencies, which the others explain.
    subject: Trial,
    old: Lock,
    new: Lock,
    blame: Blame,
    /// The result of each environment that has been run.
    results: BTreeMap<Versions, OutcomeWithReason>,
    batch: Batch,
}

fn versions(lock: &Lock) -> Versions {
    lock.versions()
        .into_iter()
        .map(|(name, version)| (name.to_owned(), version.clone()))
        .collect()
}

fn bound(name: &str, operator: &str, version: &Version) -> Requirement {
    format!("{name}{operator}{}", version.clone().without_local())
        .parse()
        .expect("a checked name and version")
}

fn pinned(experiment: &Experiment, lock: &Lock) -> Experiment {
    let others = lock.installed().filter(|it| it.name != experiment.package);
    Experiment {
        as_of: None,
        constraints: others.map(Locked::pin).collect(),
        ..experiment.clone()
    }
}

/// The constraint that keeps a culprit on the side where the old outcome was seen.
fn constraint(culprit: &Culprit) -> Requirement {
    match (culprit.from < culprit.to, culprit.untested.is_empty()) {
        (true, true) => bound(&culprit.name, "<", &culprit.to),
        (true, false) => bound(&culprit.name, "<=", &culprit.from),
        (false, _) => bound(&culprit.name, ">=", &culprit.from),
    }
}

impl Lab {
    /// Compares the dependencies of two moments: by default, the release's own day and today.
    pub async fn blame(&self, wish: &Wish, from: Option<AsOf>, to: Option<AsOf>) -> Result<Blamed> {
        let mut subject = self.only_trial(wish).await?;
        subject.setup.experiment.as_of = to;
        let at = |moment| {
            subject.side_trial(
                Purpose::Blame,
                Experiment {
                    as_of: Some(moment),
                    ..subject.setup.experiment.clone()
                },
            )
        };
        let (mut old, new) = tokio::try_join!(
            self.trial(at(from.unwrap_or(AsOf::Release))),
            self.trial(subject.clone())
        )?;
        let mut passed_over = None;
        // The break may have come within the release's first day. Its siblings may need an hour to arrive.
        let moments = [0, 1].into_iter().filter_map(|hours| {
            subject
                .release
                .uploaded?
                .checked_add(SignedDuration::from_hours(hours))
                .ok()
        });
        for moment in moments
            .filter(|_| {
                from.is_none()
                    && old.summary.outcome_with_reason() == new.summary.outcome_with_reason()
            })
            .collect::<Vec<_>>()
        {
            let earlier = self
                .prepare_preferring(at(AsOf::Moment(moment)), Vec::new())
                .await?;
            if earlier.blocked.is_none() {
                if earlier.fingerprint() != old.summary.environment {
                    self.note("the outcome was the same a day after the release, so the search starts from its upload");
                    passed_over = Some(std::mem::replace(
                        &mut old,
                        self.prepared_trial(earlier).await?,
                    ));
                }
                break;
            }
        }
        self.inquire(subject, [old, new], passed_over).await
    }

    /// Compares the locks of two records, each run again within `ceiling`.
    pub async fn blame_records(
        &self,
        [old, new]: [&Record; 2],
        ceiling: &Limits,
    ) -> Result<Blamed> {
        let same = |it: &Record| {
            (
                it.package.clone(),
                it.version.clone(),
                it.python,
                it.experiment.inputs.code_sha256.clone(),
                it.probe.claims.clone(),
            )
        };
        if same(old) != same(new)
            || [old, new]
                .iter()
                .any(|it| it.unreleased.is_some() || it.lock.0.is_empty())
        {
            return Err(usage(
                "the two records must have locks, and be of one probe, release and Python",
                "to compare releases, use `probe bisect`",
            ));
        }
        let mut setup = Setup::of(new);
        setup.experiment.sandbox = setup.experiment.sandbox.capped_at(ceiling);
        let subject = setup.on(&self.project(&new.package).await?.release(&new.version)?);
        let ends = [old, new].map(|record| {
            let mut experiment = pinned(&setup.experiment, &record.lock);
            experiment
                .requirements
                .clone_from(&record.experiment.inputs.requirements);
            subject.side_trial(Purpose::Blame, experiment)
        });
        // What either record asked for is wanted throughout, at whatever version is being tried.
        let mut subject = subject;
        let asked = [old, new]
            .into_iter()
            .flat_map(|it| &it.experiment.inputs.requirements);
        let loosened: Vec<_> = asked.map(Requirement::unbounded).collect();
        subject.setup.experiment.requirements.clear();
        subject.setup.experiment.constraints.clear();
        subject.setup.experiment.require(&loosened);
        let [old, new] = ends;
        self.inquire(
            subject,
            tokio::try_join!(self.trial(old), self.trial(new))?.into(),
            None,
        )
        .await
    }

    async fn inquire(
        &self,
        subject: Trial,
        [old, new]: [Done; 2],
        also_run: Option<Done>,
    ) -> Result<Blamed> {
        let blame = Blame {
            before: old.summary.outcome_with_reason(),
            after: new.summary.outcome_with_reason(),
            culprits: Vec::new(),
            constraints: Vec::new(),
        };
        let mut inquiry = Inquiry {
            lab: self,
            subject,
            old: old.record()?.lock.clone(),
            new: new.record()?.lock.clone(),
            blame,
            results: BTreeMap::new(),
            batch: Batch::default(),
        };
        let is_conditional = [&old, &new]
            .iter()
            .any(|it| it.summary.outcome == Outcome::Conditional);
        for done in [old, new].into_iter().chain(also_run) {
            inquiry.keep(done)?;
        }
        let inconclusive = if inquiry.blame.before == inquiry.blame.after {
            Some("the outcome is the same with both sets of dependencies".into())
        } else if is_conditional {
            Some("the outcome varies from run to run; find its condition with `probe run --vary`, and hold it with --env".into())
        } else if inquiry.old.0.is_empty() || inquiry.new.0.is_empty() {
            Some(
                "one of the two environments cannot be installed, so there are no locks to compare"
                    .into(),
            )
        } else {
            Box::pin(inquiry.pursue()).await?
        };
        Ok(Blamed {
            batch: inquiry.batch,
            blame: inquiry.blame,
            inconclusive,
        })
    }
}

impl Inquiry<'_> {
    fn keep(&mut self, done: Done) -> Result<OutcomeWithReason> {
        let result = done.summary.outcome_with_reason();
        self.results.insert(versions(&done.record()?.lock), result);
        self.batch.done.push(done);
        Ok(result)
    }

    /// Finds culprits until their constraints restore the old outcome. Gives the reason if they do not.
    async fn pursue(&mut self) -> Result<Option<String>> {
        for _ in 0..ROUNDS {
            let needed = self.narrow().await?;
            if needed.is_empty() {
                return Ok(Some(
                    "no package is at two versions in the two locks".into(),
                ));
            }
            for name in &needed {
                let culprit = self.bisect(name, &needed).await?;
                self.blame
                    .constraints
                    .push(constraint(&culprit).to_string());
                self.blame.culprits.push(culprit);
            }
            let mut experiment = self.subject.setup.experiment.clone();
            experiment
                .constraints
                .extend(self.blame.culprits.iter().map(constraint));
            let proof = self
                .lab
                .trial(
                    self.subject
                        .side_trial(Purpose::Proof(self.blame.clone()), experiment),
                )
                .await?;
            self.new = proof.record()?.lock.clone();
            match self.keep(proof)? {
                result if result == self.blame.before => return Ok(None),
                // Something else flips it too, and is looked for with this much held back.
                result if result == self.blame.after => {}
                result => return Ok(Some(format!("with the constraint the outcome is {result}"))),
            }
        }
        Ok(Some(
            "the constraints found do not restore the old outcome".into(),
        ))
    }

    /// The old environment with `moved` at the given versions, and only what they force moved too.
    async fn mixed(&self, moved: &Versions) -> Result<Option<Lock>> {
        let (old, new) = (versions(&self.old), versions(&self.new));
        let package = &self.subject.setup.experiment.package;
        let mut trial = self.subject.clone();
        let experiment = &mut trial.setup.experiment;
        experiment.as_of = None;
        for (name, version) in new.iter().filter(|(name, _)| *name != package) {
            experiment.constraints.push(match moved.get(name) {
                Some(wanted) => Requirement::pin(name, wanted),
                None if version.is_local() => continue,
                None => bound(
                    name,
                    "<=",
                    Ord::max(old.get(name).unwrap_or(version), version),
                ),
            });
        }
        let preferred: Versions = new.into_iter().chain(old).chain(moved.clone()).collect();
        let prepared = self
            .lab
            .prepare_preferring(
                trial,
                preferred
                    .iter()
                    .map(|(name, it)| Requirement::pin(name, it))
                    .collect(),
            )
            .await?;
        Ok(prepared
            .blocked
            .is_none()
            .then_some(prepared.environment.lock))
    }

    /// `true` for the new outcome and `false` for the old. Any other, or no environment, is no answer.
    async fn flips(&mut self, moved: &Versions) -> Result<Option<(bool, Lock)>> {
        let Some(lock) = self.mixed(moved).await? else {
            return Ok(None);
        };
        let result = match self.results.get(&versions(&lock)) {
            Some(known) => *known,
            None => {
                let trial = self.subject.side_trial(
                    Purpose::Blame,
                    pinned(&self.subject.setup.experiment, &lock),
                );
                self.lab.emit(Event::Planned(vec![trial.name()]));
                let mut prepared = self.lab.prepare(trial).await?;
                let unchanged = self
                    .old
                    .installed()
                    .filter(|it| self.new.installed().any(|other| other.sha256 == it.sha256));
                prepared.chain = vec![
                    unchanged
                        .filter(|it| lock.0.contains(it))
                        .map(|it| prepared.environment.key_of(it))
                        .collect(),
                ];
                self.keep(self.lab.complete(prepared).await?)?
            }
        };
        Ok([&self.blame.before, &self.blame.after]
            .contains(&&result)
            .then(|| (result == self.blame.after, lock)))
    }

    fn at_new(&self, names: &[String]) -> Versions {
        versions(&self.new)
            .into_iter()
            .filter(|(name, _)| names.contains(name))
            .collect()
    }

    async fn narrow(&mut self) -> Result<Vec<String>> {
        // A package that drags others along comes after them, so that it is not blamed for what they did.
        let changed = self
            .old
            .differences(&self.new)
            .into_iter()
            .filter(|it| it.from.is_some() && it.to.is_some());
        let mut ordered = Vec::new();
        for name in changed.map(|it| it.name) {
            let alone = self
                .mixed(&self.at_new(std::slice::from_ref(&name)))
                .await?;
            let dragged = alone.map(|lock| {
                self.old
                    .differences(&lock)
                    .iter()
                    .filter(|it| it.from.is_some() && it.to.is_some())
                    .count()
            });
            ordered.push((dragged.unwrap_or(usize::MAX), name));
        }
        ordered.sort();
        let names: Vec<_> = ordered.into_iter().map(|(_, name)| name).collect();
        smallest_set::smallest(&names, async |set: Vec<String>| {
            Ok(matches!(
                self.flips(&self.at_new(&set)).await?,
                Some((true, _))
            ))
        })
        .await
    }

    /// Searches one culprit's releases, with the other culprits at their new versions.
    async fn bisect(&mut self, name: &str, culprits: &[String]) -> Result<Culprit> {
        let (from, to) = (
            versions(&self.old)[name].clone(),
            versions(&self.new)[name].clone(),
        );
        let span = Ord::min(&from, &to)..=Ord::max(&from, &to);
        let project = self.lab.project(name).await?;
        let is_candidate = |it: &&Version| {
            span.contains(it) && (!it.any_prerelease() || [&from, &to].contains(it))
        };
        let mut releases: Vec<_> = project.files.keys().filter(is_candidate).cloned().collect();
        if from > to {
            releases.reverse();
        }
        let mut seen = vec![Seen::Untested; releases.len()];
        let mut locks = BTreeMap::new();
        while let Some(at) = bisection::between_ends(&seen) {
            let mut moved = self.at_new(culprits);
            moved.insert(name.to_owned(), releases[at].clone());
            let answer = self.flips(&moved).await?;
            seen[at] = answer
                .as_ref()
                .map_or(Seen::Blocked, |(flips, _)| Seen::Answer(*flips));
            locks.extend(answer.map(|(_, lock)| (at, lock)));
        }
        let mut boundaries = bisection::boundaries(&seen).into_iter();
        let (low, high) = boundaries
            .find(|(low, _)| seen[*low] == Seen::Answer(false))
            .unwrap_or((0, releases.len() - 1));
        let others = locks
            .get(&low)
            .zip(locks.get(&high))
            .map(|(low, high)| low.differences(high))
            .unwrap_or_default();
        Ok(Culprit {
            name: name.to_owned(),
            from: releases[low].clone(),
            to: releases[high].clone(),
            untested: releases[low + 1..high].to_vec(),
            moved_with: others
                .iter()
                .filter(|it| it.name != name)
                .map(ToString::to_string)
                .collect(),
        })
    }
}
