//! Resolves, and steps around releases that have no usable file for this Python.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use pep440_rs::Version;

use crate::model::event::Events;
use crate::model::package::project::{File, Project};
use crate::model::package::python::Python;
use crate::model::package::requirement::Requirement;
use crate::model::trial::caution::{Caution, CautionKind};
use crate::model::trial::outcome::Reason;
use crate::model::trial::step::StepResult;
use crate::python::index::interface::Index;
use crate::python::resolver::filter::IndexFilter;
use crate::python::resolver::interface::{Pick, ResolveRequest, Resolver};

/// How long after its core a parent that pins it may be released.
const PARENT_DELAY: SignedDuration = SignedDuration::from_hours(24 * 14);

pub struct RelaxingResolver<'a> {
    pub resolver: &'a dyn Resolver,
    pub index: &'a dyn Index,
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
            cautions.push(CautionKind::DependencySubstituted.because(format!(
                "{} {version} is used in place of {wanted}, \
                 which has no wheel for Python {python}.",
                project.name
            )));
        }
    }
    cautions
}

/// The next package to let past the date, and how far.
fn next_relaxation(
    filter: &IndexFilter,
    consulted: &BTreeMap<String, Arc<Project>>,
    explanation: &str,
) -> Option<(String, Timestamp)> {
    let strict = IndexFilter {
        relaxed: BTreeMap::new(),
        ..filter.clone()
    };
    for project in consulted.values() {
        if !mentions(explanation, &project.name) || !strict.lacks_usable_file(project) {
            continue;
        }
        let current = filter.relaxed.get(&project.name);
        let mut cutoffs = filter.later_cutoffs(project).into_iter();
        if let Some(later) = cutoffs.find(|cutoff| Some(cutoff) > current) {
            return Some((project.name.clone(), later));
        }
    }
    None
}

impl RelaxingResolver<'_> {
    /// Lets past the date any package whose release of the day has no usable file.
    pub async fn solve(&self, filter: &mut IndexFilter) -> StepResult<Vec<Pick>> {
        let mut first_explanation = None;
        loop {
            let solution = self.resolver.solve(self.request, filter).await?;
            for warning in solution.warnings {
                self.events.warn(warning);
            }
            let explanation = match solution.picks {
                Ok(picks) => return Ok(picks),
                Err(explanation) => explanation,
            };
            let next = next_relaxation(filter, &solution.consulted, &explanation);
            let first = first_explanation.get_or_insert(explanation);
            let Some((name, later)) = next else {
                return Err(Reason::Unresolvable.because(first.clone()).into());
            };
            filter.relaxed.insert(name, later);
        }
    }

    /// A filter under which `pick`'s package comes as a wheel: a later one, or else an older one.
    pub async fn find_wheel_instead(
        &self,
        filter: &IndexFilter,
        pick: &Pick,
        picks: &[Pick],
    ) -> Result<Option<IndexFilter>> {
        let name = &pick.project.name;
        let mut older = filter.clone();
        older.wheels_only.insert(name.clone());
        let parents = match filter.cutoff {
            Some(_) => self.parents_pinning(name, picks).await,
            None => Vec::new(),
        };
        let mut candidates = Vec::new();
        for cutoff in older.later_cutoffs(&pick.project) {
            let mut later = older.clone();
            later.relaxed.insert(name.clone(), cutoff);
            let for_parents = cutoff.checked_add(PARENT_DELAY).unwrap_or(cutoff);
            for parent in &parents {
                later.relaxed.insert(parent.clone(), for_parents);
            }
            candidates.push(later);
        }
        candidates.push(older);
        for candidate in candidates {
            let Ok(picks) = self.resolver.solve(self.request, &candidate).await?.picks else {
                continue;
            };
            if let Some(wheel) = picks.iter().find(|other| other.project.name == *name) {
                self.events.note(format!(
                    "{name} {} has no wheel for Python {}, so {} is used",
                    pick.version, filter.machine.python, wheel.version
                ));
                return Ok(Some(candidate));
            }
        }
        Ok(None)
    }

    /// A parent that pins a package exactly, as pydantic does its core, has to move with it.
    async fn parents_pinning(&self, name: &str, picks: &[Pick]) -> Vec<String> {
        let pins_it = |text: &String| {
            text.parse::<Requirement>()
                .is_ok_and(|wanted| wanted.name() == name && wanted.pinned().is_some())
        };
        let mut parents = Vec::new();
        for pick in picks.iter().filter(|pick| pick.file.tags().is_some()) {
            let metadata = self.index.metadata(&pick.file).await.unwrap_or_default();
            if metadata.requires.iter().any(pins_it) {
                parents.push(pick.project.name.clone());
            }
        }
        parents
    }
}
