//! Resolves, and steps around releases that have no usable file for this Python.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use pep440_rs::Version;

use crate::model::event::Events;
use crate::model::package::project::{File, Project};
use crate::model::package::python::Python;
use crate::model::trial::caution::Caution;
use crate::model::trial::outcome::Reason;
use crate::model::trial::step::StepResult;
use crate::python::resolver::filter::IndexFilter;
use crate::python::resolver::interface::{Pick, ResolveRequest, Resolver};

/// How long after its core a parent that pins it exactly, as pydantic does, may be released.
const PARENT_DELAY: SignedDuration = SignedDuration::from_hours(24 * 14);

pub struct RelaxingResolver<'a> {
    pub resolver: &'a dyn Resolver,
    pub events: &'a Events,
    pub request: &'a ResolveRequest,
}

fn mentions(explanation: &str, name: &str) -> bool {
    let mut words =
        explanation.split(|character: char| !character.is_ascii_alphanumeric() && character != '-');
    words.any(|word| word == name)
}

/// An sdist of a release whose wheels are compiled, and so one that will want a compiler.
pub fn wants_compiler(pick: &Pick) -> bool {
    let mut wheels = pick.project.files[&pick.version]
        .iter()
        .filter_map(File::tags);
    pick.file.tags().is_none() && wheels.any(|tags| tags.is_native() && tags.is_for_linux())
}

/// A caution for each release that was `passed_over` for want of a wheel.
pub fn swaps(
    passed_over: &BTreeMap<String, Version>,
    picks: &[Pick],
    python: Python,
) -> Vec<Caution> {
    let mut cautions = Vec::new();
    for Pick {
        project, version, ..
    } in picks
    {
        if let Some(wanted) = passed_over.get(&project.name)
            && wanted != version
        {
            cautions.push(Caution::of_substitute(
                &project.name,
                format!(
                    "{} {version} is used in place of {wanted}, \
                 which has no wheel for Python {python}.",
                    project.name
                ),
            ));
        }
    }
    cautions
}

/// The packages that the explanation speaks of, and that have nothing usable of the day.
fn candidates_to_move<'a>(
    filter: &IndexFilter,
    consulted: &'a BTreeMap<String, Arc<Project>>,
    explanation: &str,
) -> Vec<&'a Project> {
    let projects = consulted.values().map(Arc::as_ref);
    projects
        .filter(|project| mentions(explanation, &project.name) && filter.lacks_usable_file(project))
        .collect()
}

/// The first, the second, the fourth and so on, and the last.
fn in_growing_strides(times: &[Timestamp]) -> Vec<Timestamp> {
    let is_stride = |at: usize| (at + 1).is_power_of_two() || at + 1 == times.len();
    (0..times.len())
        .filter(|at| is_stride(*at))
        .map(|at| times[at])
        .collect()
}

impl RelaxingResolver<'_> {
    /// Lets past the date any package whose release of the day has no usable file.
    pub async fn solve(&self, filter: &mut IndexFilter) -> StepResult<Vec<Pick>> {
        let solution = self.resolver.solve(self.request, filter).await?;
        for warning in solution.warnings {
            self.events.warn(warning);
        }
        let explanation = match solution.picks {
            Ok(picks) => return Ok(picks),
            Err(explanation) => explanation,
        };
        for project in candidates_to_move(filter, &solution.consulted, &explanation) {
            if let Some((moved, picks)) = self.least_move(filter, project).await? {
                *filter = moved;
                return Ok(picks);
            }
        }
        Err(Reason::Unresolvable.because(explanation).into())
    }

    /// `None` unless there is a solution, and it has the package `name`.
    async fn picks_with(&self, filter: &IndexFilter, name: &str) -> Result<Option<Vec<Pick>>> {
        let picks = self.resolver.solve(self.request, filter).await?.picks.ok();
        Ok(picks.filter(|picks| picks.iter().any(|pick| pick.project.name == name)))
    }

    /// Moves the date for all packages until `project` can be had, and then each back as far as it goes.
    async fn least_move(
        &self,
        filter: &IndexFilter,
        project: &Project,
    ) -> Result<Option<(IndexFilter, Vec<Pick>)>> {
        for upload in in_growing_strides(&filter.later_uploads(project)) {
            let horizon = upload.checked_add(PARENT_DELAY)?;
            let mut wide = IndexFilter {
                cutoff: Some(horizon),
                ..filter.clone()
            };
            wide.relaxed.retain(|_, own| *own > horizon);
            if let Some(picks) = self.picks_with(&wide, &project.name).await? {
                return self.narrowed(filter, picks, &project.name).await.map(Some);
            }
        }
        Ok(None)
    }

    async fn narrowed(
        &self,
        strict: &IndexFilter,
        mut picks: Vec<Pick>,
        name: &str,
    ) -> Result<(IndexFilter, Vec<Pick>)> {
        let (mut filter, mut moved) = (strict.clone(), Vec::new());
        for Pick {
            project,
            version,
            file,
        } in &picks
        {
            if let (Some(uploaded), Some(cutoff)) =
                (file.uploaded, strict.cutoff_for(&project.name, version))
                && uploaded > cutoff
            {
                filter.relaxed.insert(project.name.clone(), uploaded);
                // An older release of the one that has to move would be a move too, the other way.
                let mut earlier = Vec::from_iter((project.name != name).then_some(cutoff));
                earlier.extend(
                    strict
                        .later_uploads(project)
                        .into_iter()
                        .filter(|time| *time < uploaded),
                );
                moved.push((project.name.clone(), earlier));
            }
        }
        // The one that forces the move goes first, since what the others need follows from it.
        moved.sort_by_key(|(package, _)| package != name);
        for (package, earlier) in moved {
            let (mut low, mut high) = (0, earlier.len());
            while low < high {
                // Most need not move at all.
                let middle = if low == 0 { 0 } else { low.midpoint(high) };
                let mut tighter = filter.clone();
                tighter.relaxed.insert(package.clone(), earlier[middle]);
                match self.picks_with(&tighter, name).await? {
                    Some(found) => (filter, picks, high) = (tighter, found, middle),
                    None => low = middle + 1,
                }
            }
        }
        Ok((filter, picks))
    }

    /// A filter under which `pick`'s package comes as a wheel: a later one, or else an older one.
    pub async fn find_wheel_instead(
        &self,
        filter: &IndexFilter,
        pick: &Pick,
    ) -> Result<Option<IndexFilter>> {
        let (name, mut with_wheel) = (&pick.project.name, filter.clone());
        with_wheel.wheels_only.insert(name.clone());
        let found = match self.least_move(&with_wheel, &pick.project).await? {
            None => self
                .picks_with(&with_wheel, name)
                .await?
                .map(|picks| (with_wheel, picks)),
            later => later,
        };
        let Some((filter, picks)) = found else {
            return Ok(None);
        };
        for wheel in picks.iter().filter(|other| other.project.name == *name) {
            self.events.note(format!(
                "{name} {} has no wheel for Python {}, so {} is used",
                pick.version, filter.machine.python, wheel.version
            ));
        }
        Ok(Some(filter))
    }
}
