//! Finds every change between two environments that breaks a test, and the most that breaks none.
//!
//! A cause is a smallest set of changes that break a test together. Once every way to hold back one
//! member of each known cause leaves the tests passing, there is no other cause.

use std::collections::BTreeSet;

use anyhow::Result;
use pep440_rs::Version;

use crate::model::folder::suite_run::Tests;
use crate::model::package::lock::{Difference, Versions};
use crate::model::search::bisection::{self, Seen};
use crate::model::search::smallest_set::smallest;
use crate::model::trial::side_trial::Culprit;

/// The name under which an environment has its Python.
pub const PYTHON: &str = "python";
/// Where more tests fail, the search follows only this many.
const FOLLOWED_TESTS: usize = 12;
const MOST_CAUSES: usize = 24;
const MOST_WAYS_TO_HOLD: usize = 64;

/// Environments that can be made and tested.
pub trait Mixtures {
    /// One that meets every package's requirements, and has `pins`. The rest stay as in `base` if they
    /// can, and otherwise move no further than `toward`.
    async fn resolve(
        &mut self,
        base: &Versions,
        toward: &Versions,
        pins: &Versions,
    ) -> Result<Option<Versions>>;

    /// Those of `tests` that fail there. `None` if there is no telling.
    async fn failing(&mut self, environment: &Versions, tests: &Tests) -> Result<Option<Tests>>;

    /// From `from` to `to`, with both of them.
    async fn releases(&mut self, name: &str, from: &Version, to: &Version) -> Result<Vec<Version>>;
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    /// Several, if they break nothing by themselves.
    pub members: Vec<Culprit>,
    pub tests: Tests,
    /// The environments on either side of its first member's release.
    pub good: Versions,
    pub bad: Versions,
}

/// An environment in which the tests pass, and the pins that it took.
#[derive(Clone, Debug, PartialEq)]
pub struct Safe {
    pub versions: Versions,
    pub holds: Versions,
}

pub struct Search<'a, M> {
    pub mixtures: &'a mut M,
    /// Kept up to date, in case time runs out.
    pub causes: &'a mut Vec<Cause>,
}

pub fn sample(tests: &Tests) -> Tests {
    tests.iter().take(FOLLOWED_TESTS).cloned().collect()
}

fn changed(old: &Versions, new: &Versions) -> Vec<String> {
    let names = old
        .keys()
        .filter(|name| new.get(*name).is_some_and(|it| *it != old[*name]));
    names.cloned().collect()
}

fn only(versions: &Versions, names: &[String]) -> Versions {
    let mut kept = versions.clone();
    kept.retain(|name, _| names.contains(name));
    kept
}

/// The least sets of pins that hold back a member of each cause, but none of `free`.
fn ways_to_hold<'a>(causes: impl Iterator<Item = &'a Cause>, free: &[Culprit]) -> Vec<Versions> {
    let mut ways = BTreeSet::from([Versions::new()]);
    for cause in causes {
        let mut longer = BTreeSet::new();
        for member in &cause.members {
            for mut way in ways.clone() {
                let held = way
                    .entry(member.name.clone())
                    .or_insert(member.from.clone());
                if (*held > member.from) == (member.to > member.from) {
                    held.clone_from(&member.from);
                }
                if free.iter().all(|other| other.name != member.name) {
                    longer.insert(way);
                }
            }
        }
        let has_a_smaller = |way: &&Versions| {
            let is_within =
                |other: &Versions| other.iter().all(|(name, it)| way.get(name) == Some(it));
            longer.iter().any(|other| other != *way && is_within(other))
        };
        let least = longer.iter().filter(|way| !has_a_smaller(way));
        ways = least.take(MOST_WAYS_TO_HOLD).cloned().collect();
    }
    ways.into_iter().collect()
}

impl<M: Mixtures> Search<'_, M> {
    async fn fails(&mut self, mixture: Option<&Versions>, tests: &Tests) -> Result<Option<bool>> {
        let Some(mixture) = mixture else {
            return Ok(None);
        };
        let failing = self.mixtures.failing(mixture, tests).await?;
        Ok(failing.map(|failing| !failing.is_empty()))
    }

    async fn smallest_among(
        &mut self,
        names: &[String],
        [old, new]: [&Versions; 2],
        tests: &Tests,
    ) -> Result<(Vec<String>, Option<Versions>)> {
        let set = smallest(names, async |set: Vec<String>| {
            let mixture = self.mixtures.resolve(old, new, &only(new, &set)).await?;
            anyhow::Ok(self.fails(mixture.as_ref(), tests).await? == Some(true))
        });
        let set = set.await?;
        let mixture = self.mixtures.resolve(old, new, &only(new, &set)).await?;
        Ok((set, mixture))
    }

    /// A package is not blamed for what it only drags along.
    async fn needed_changes(&mut self, ends: [&Versions; 2], tests: &Tests) -> Result<Vec<String>> {
        let [old, new] = ends;
        let (mut set, mut mixture) = self.smallest_among(&changed(old, new), ends, tests).await?;
        while let Some(mut moved) = mixture.map(|mixture| changed(old, &mixture))
            && moved.len() > set.len()
        {
            moved.sort_by_key(|name| set.contains(name));
            let other;
            (other, mixture) = self.smallest_among(&moved, ends, tests).await?;
            if mixture
                .as_ref()
                .is_none_or(|it| changed(old, it).len() >= moved.len())
            {
                break;
            }
            set = other;
        }
        set.sort();
        Ok(set)
    }

    /// The release of `name` at which `tests` begin to fail, and the environments on either side.
    async fn first_bad_release(
        &mut self,
        name: &str,
        [old, new]: [&Versions; 2],
        mut pins: Versions,
        tests: &Tests,
    ) -> Result<Option<(Culprit, [Versions; 2])>> {
        let releases = self.mixtures.releases(name, &old[name], &new[name]).await?;
        let mut seen = vec![Seen::Untested; releases.len()];
        let mut mixtures = vec![None; releases.len()];
        while let Some(at) = bisection::between_ends(&seen) {
            pins.insert(name.into(), releases[at].clone());
            mixtures[at] = self.mixtures.resolve(old, new, &pins).await?;
            let fails = self.fails(mixtures[at].as_ref(), tests).await?;
            seen[at] = fails.map_or(Seen::Blocked, Seen::Answer);
        }
        let mut boundaries = bisection::boundaries(&seen).into_iter();
        let Some((low, high)) = boundaries.find(|(low, _)| seen[*low] == Seen::Answer(false))
        else {
            return Ok(None);
        };
        let sides = [low, high].map(|at| mixtures[at].take().expect("it gave an answer"));
        let mut others = Difference::all_between(&sides[0], &sides[1]);
        others.retain(|other| other.name != name);
        let culprit = Culprit {
            name: name.into(),
            from: releases[low].clone(),
            to: releases[high].clone(),
            untested: releases[low + 1..high].to_vec(),
            moved_with: others.iter().map(ToString::to_string).collect(),
        };
        Ok(Some((culprit, sides)))
    }

    /// A few of `failing`, if those show the difference by themselves.
    async fn tests_to_follow(
        &mut self,
        [old, new]: [&Versions; 2],
        failing: &Tests,
    ) -> Result<Tests> {
        let few = sample(failing);
        let suffice = few.len() < failing.len()
            && self.fails(Some(old), &few).await? == Some(false)
            && self.fails(Some(new), &few).await? == Some(true);
        Ok(if suffice { few } else { failing.clone() })
    }

    /// Adds the cause that `names` make up, with the rest of `pins` held. Gives whether that is a new one.
    async fn add_cause(
        &mut self,
        names: &[String],
        ends: [&Versions; 2],
        mut pins: Versions,
        [followed, all]: [&Tests; 2],
    ) -> Result<bool> {
        let (mut members, mut last_sides) = (Vec::new(), None);
        for name in names {
            let found = self.first_bad_release(name, ends, pins.clone(), followed);
            if let Some((culprit, sides)) = found.await? {
                // The next member is then searched for at the very edge.
                pins.insert(name.clone(), culprit.to.clone());
                members.insert(0, culprit);
                last_sides = Some(sides);
            }
        }
        let is_known = self.causes.iter().any(|known| known.members == members);
        let Some([good, bad]) = last_sides.filter(|_| !is_known) else {
            return Ok(false);
        };
        let mut tests = self.mixtures.failing(&bad, all).await?.unwrap_or_default();
        match self.mixtures.failing(&good, &tests).await? {
            Some(already) => tests.retain(|test| !already.contains(test)),
            None => tests.clear(),
        }
        if tests.is_empty() || self.causes.len() >= MOST_CAUSES {
            return Ok(false);
        }
        self.causes.push(Cause {
            members,
            tests,
            good,
            bad,
        });
        Ok(true)
    }

    /// `failing` pass at the first end, and fail at the second.
    async fn explain(
        &mut self,
        ends: [&Versions; 2],
        failing: &Tests,
        all: &Tests,
    ) -> Result<bool> {
        let followed = self.tests_to_follow(ends, failing).await?;
        let names = self.needed_changes(ends, &followed).await?;
        self.add_cause(&names, ends, only(ends[1], &names), [&followed, all])
            .await
    }

    /// The newest environment under `holds`, with the tests that fail there.
    async fn try_holding(
        &mut self,
        [old, new]: [&Versions; 2],
        holds: &Versions,
        tests: &Tests,
    ) -> Result<Option<(Safe, Tests)>> {
        let Some(versions) = self.mixtures.resolve(new, old, holds).await? else {
            return Ok(None);
        };
        let failing = self.mixtures.failing(&versions, tests).await?;
        let holds = holds.clone();
        Ok(failing.map(|failing| (Safe { versions, holds }, failing)))
    }

    /// Tries each way to hold back the causes from `first` on, which may turn up more of them.
    async fn hold_back(
        &mut self,
        ends: [&Versions; 2],
        first: usize,
        tests: &Tests,
    ) -> Result<Vec<Safe>> {
        let (mut tried, mut safe) = (BTreeSet::new(), Vec::new());
        while let Some(holds) = ways_to_hold(self.causes[first..].iter(), &[])
            .into_iter()
            .find(|holds| !tried.contains(holds))
        {
            match self.try_holding(ends, &holds, tests).await? {
                Some((top, failing)) if failing.is_empty() => safe.push(top),
                Some((top, failing)) => {
                    self.explain([ends[0], &top.versions], &failing, tests)
                        .await?;
                }
                None => {}
            }
            tried.insert(holds);
        }
        Ok(safe)
    }

    /// A cause is found among old packages, and may fail only beside those. Among the new ones it is
    /// then dropped, or moved on to a later release. Gives whether either happened.
    async fn check_among_the_new(
        &mut self,
        ends: [&Versions; 2],
        (first, at): (usize, usize),
        tests: &Tests,
    ) -> Result<bool> {
        let (cause, [old, new]) = (self.causes[at].clone(), ends);
        let others = self.causes[first..at].iter().chain(&self.causes[at + 1..]);
        let Some(holds) = ways_to_hold(others, &cause.members).pop() else {
            return Ok(false);
        };
        let Some((top, failing)) = self.try_holding(ends, &holds, tests).await? else {
            return Ok(false);
        };
        if let ([only], false) = (&cause.members[..], failing.is_empty()) {
            let mut pins = holds.clone();
            pins.insert(only.name.clone(), only.to.clone());
            let (edge, names) = (
                self.mixtures.resolve(new, old, &pins).await?,
                [only.name.clone()],
            );
            let followed = sample(&failing);
            if self.fails(edge.as_ref(), &sample(&cause.tests)).await? != Some(false)
                || !self
                    .add_cause(
                        &names,
                        [&edge.unwrap_or_default(), &top.versions],
                        holds,
                        [&followed, tests],
                    )
                    .await?
            {
                return Ok(false);
            }
        } else if !failing.is_empty() {
            return Ok(false);
        }
        self.causes.remove(at);
        Ok(true)
    }

    /// Both ends have one Python. The causes that are known already are those of other ends.
    async fn among_packages(
        &mut self,
        ends: [&Versions; 2],
        tests: &Tests,
    ) -> Result<Option<Safe>> {
        let (new, first) = (ends[1], self.causes.len());
        let (mut safe, mut has_changed) = (self.hold_back(ends, first, tests).await?, false);
        for at in (first..self.causes.len()).rev() {
            has_changed |= self.check_among_the_new(ends, (first, at), tests).await?;
        }
        if has_changed {
            safe.splice(0..0, self.hold_back(ends, first, tests).await?);
        }
        // A culprit's later release may break further tests.
        let mut rest = self.mixtures.failing(new, tests).await?.unwrap_or_default();
        loop {
            rest.retain(|test| self.causes.iter().all(|cause| !cause.tests.contains(test)));
            if rest.is_empty() || !self.explain(ends, &rest, &rest).await? {
                break;
            }
        }
        let distance = |safe: &Safe| (changed(&safe.versions, new).len(), safe.holds.len());
        Ok(safe.into_iter().min_by_key(distance))
    }

    /// The newest environments under `holds` on either side of the first Python on which any of `tests` fails.
    /// With no such Python, that of the last on which they pass.
    async fn first_bad_python(
        &mut self,
        [old, new]: [&Versions; 2],
        mut holds: Versions,
        tests: &Tests,
    ) -> Result<[Option<Versions>; 2]> {
        let pythons = self
            .mixtures
            .releases(PYTHON, &old[PYTHON], &new[PYTHON])
            .await?;
        let (mut seen, mut tops) = (
            vec![Seen::Untested; pythons.len()],
            vec![None; pythons.len()],
        );
        let last = pythons.len() - 1;
        while seen[last] != Seen::Answer(false)
            && let Some(at) = bisection::between_ends(&seen)
        {
            holds.insert(PYTHON.into(), pythons[at].clone());
            tops[at] = self.mixtures.resolve(new, old, &holds).await?;
            seen[at] = self
                .fails(tops[at].as_ref(), tests)
                .await?
                .map_or(Seen::Blocked, Seen::Answer);
        }
        let good = seen.iter().rposition(|it| *it == Seen::Answer(false));
        let bad = good.and_then(|good| (good..=last).find(|at| seen[*at] == Seen::Answer(true)));
        Ok([good, bad].map(|at| tops[at?].take()))
    }

    /// Old packages seldom run on a new Python, and new ones on an old. So each Python is tried with
    /// the newest packages that it can have, and is blamed only if those of the one before fail on it.
    async fn across_pythons(
        &mut self,
        ends: [&Versions; 2],
        tests: &Tests,
    ) -> Result<Option<Safe>> {
        let ([old, new], names) = (ends, [PYTHON.to_owned()]);
        let middle = self.mixtures.resolve(new, old, &only(old, &names)).await?;
        let Some(mut safe) = self
            .among_packages([old, middle.as_ref().unwrap_or(old)], tests)
            .await?
        else {
            return Ok(None);
        };
        let (mut holds, mut rest) = (safe.holds.clone(), tests.clone());
        safe.holds.extend(only(old, &names));
        while let [Some(good), bad] = self.first_bad_python(ends, holds.clone(), &rest).await? {
            if rest.len() == tests.len() {
                safe = Safe {
                    versions: good.clone(),
                    holds: holds.clone(),
                };
                safe.holds.extend(
                    only(&good, &names)
                        .into_iter()
                        .filter(|it| it.1 != new[PYTHON]),
                );
            }
            let Some(bad) = bad else {
                break;
            };
            let (mut pins, known) = (holds.clone(), self.causes.len());
            pins.extend(only(&bad, &names));
            let Some(carried) = self.mixtures.resolve(&good, &bad, &pins).await? else {
                break;
            };
            let of_python = self
                .mixtures
                .failing(&carried, &rest)
                .await?
                .unwrap_or_default();
            if of_python.is_empty() {
                holds.extend(
                    self.among_packages([&carried, &bad], &rest)
                        .await?
                        .into_iter()
                        .flat_map(|it| it.holds),
                );
            } else {
                self.add_cause(
                    &names,
                    [&good, &carried],
                    holds.clone(),
                    [&of_python, &rest],
                )
                .await?;
                rest = &rest - &of_python;
            }
            if rest.is_empty() || self.causes.len() == known {
                break;
            }
        }
        Ok(Some(safe))
    }

    /// `tests` pass at the first end. `None` if no environment was found in which they pass.
    pub async fn between(&mut self, ends: [&Versions; 2], tests: &Tests) -> Result<Option<Safe>> {
        match ends[0].get(PYTHON) == ends[1].get(PYTHON) {
            true => self.among_packages(ends, tests).await,
            false => self.across_pythons(ends, tests).await,
        }
    }
}
