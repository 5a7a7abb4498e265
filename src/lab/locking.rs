//! From requirements to a lock: resolving, relaxing the date, and building what has no wheel.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use futures_util::future::try_join_all;

use crate::lab::Lab;
use crate::lab::build::Environment;
use crate::model::package::lock::{Alternate, Lock, Locked, Relaxed};
use crate::model::package::requirement::Requirement;
use crate::model::trial::outcome::Reason;
use crate::python::index::Index;
use crate::python::resolver;
use crate::python::resolver::filter::IndexFilter;
use crate::python::resolver::{Pick, Request, Solution};

fn mentions(explanation: &str, name: &str) -> bool {
    explanation
        .split(|it: char| !it.is_ascii_alphanumeric() && it != '-')
        .any(|word| word == name)
}

/// An sdist of a release whose wheels are compiled, and so one that will want a compiler.
fn wants_compiler(pick: &Pick) -> bool {
    let mut wheels = pick.project.files[&pick.version]
        .iter()
        .filter_map(|file| file.tags());
    pick.file.tags().is_none() && wheels.any(|tags| tags.is_native() && tags.is_for_linux())
}

impl Lab {
    /// Starts on the pages that this package needed last time, which uv would ask for level by level.
    pub(super) fn prefetch_dependencies(&self, index: &Arc<Index>, package: &str) {
        for name in self
            .cache
            .note::<Vec<String>>("dependencies", &format!("{} {package}", index.shown()))
            .unwrap_or_default()
        {
            let index = index.clone();
            tokio::spawn(async move { index.project(&name).await.is_ok() });
        }
    }

    pub(super) async fn remember_dependencies(&self, package: &str, lock: &Lock) -> Result<()> {
        let names: Vec<_> = lock.installed().map(|it| &it.name).collect();
        self.cache.put_note(
            "dependencies",
            &format!("{} {package}", self.index().await?.shown()),
            &names,
        )
    }

    async fn solve(&self, request: &Request, view: &IndexFilter) -> Result<Solution> {
        resolver::solve(
            self.uv().await?,
            self.index().await?,
            &self.cache,
            request,
            view,
        )
        .await
    }

    /// `outer` gives the runtime in which any sdists are built.
    pub(super) async fn lock(
        &self,
        outer: &Environment,
        request: &Request,
        mut view: IndexFilter,
    ) -> Result<(Lock, Vec<Relaxed>)> {
        let pinned = request
            .requirements
            .iter()
            .chain(&request.constraints)
            .filter_map(|it| Some((it.name().to_owned(), it.pinned()?.clone())));
        view.exempt.extend(pinned);
        let mut builds: Vec<(String, Lock)> = Vec::new();
        let mut tried_without_compiler = BTreeSet::new();
        let picks = loop {
            let picks = self.solve_relaxing(request, &mut view).await?;
            if let Some(pick) = picks.iter().find(|it| {
                wants_compiler(it) && tried_without_compiler.insert(it.project.name.clone())
            }) {
                view = self
                    .find_wheel_instead(request, &view, pick, &picks)
                    .await?
                    .unwrap_or(view);
                continue;
            }
            let unbuilt: Vec<_> = picks
                .iter()
                .filter(|it| it.file.tags().is_none() && !view.metadata.contains_key(&it.file.name))
                .collect();
            if unbuilt.is_empty() {
                break picks;
            }
            // Their dependencies are known only once they are built, so the resolver goes again.
            for pick in unbuilt {
                let (tools, metadata) = self
                    .lock_build(outer, &self.locked(pick, &view).await?, view.cutoff)
                    .await?;
                view.metadata.insert(pick.file.name.clone(), metadata);
                builds.push((pick.file.name.clone(), tools));
            }
        };
        let mut lock = Lock(try_join_all(picks.iter().map(|pick| self.locked(pick, &view))).await?);
        for pick in &picks {
            if let Some((_, tools)) = builds.iter().find(|(file, _)| *file == pick.file.name) {
                lock.add_build(&pick.project.name, tools);
            }
        }
        let relaxed = picks.iter().filter(|it| {
            view.relaxed.contains_key(&it.project.name) && it.file.uploaded > view.cutoff
        });
        let relaxed = relaxed.filter_map(|it| {
            Some(Relaxed {
                name: it.project.name.clone(),
                version: it.version.clone(),
                uploaded: it.file.uploaded?,
            })
        });
        Ok((lock, relaxed.collect()))
    }

    /// Resolves, letting past the date any package whose release of the day has no usable file.
    async fn solve_relaxing(&self, request: &Request, view: &mut IndexFilter) -> Result<Vec<Pick>> {
        let mut first_explanation = None;
        loop {
            let solution = self.solve(request, view).await?;
            solution
                .warnings
                .into_iter()
                .for_each(|warning| self.warn(warning));
            let explanation = match solution.picks {
                Ok(picks) => return Ok(picks),
                Err(explanation) => explanation,
            };
            let undated = IndexFilter {
                relaxed: Default::default(),
                ..view.clone()
            };
            let mut suspects = solution
                .consulted
                .values()
                .filter(|it| mentions(&explanation, &it.name) && undated.lacks_usable_file(it));
            let next = suspects.find_map(|project| {
                let later = view
                    .later_cutoffs(project)
                    .into_iter()
                    .find(|it| Some(it) > view.relaxed.get(&project.name))?;
                Some((project.name.clone(), later))
            });
            let first = first_explanation.get_or_insert(explanation);
            let (name, later) = next.ok_or_else(|| Reason::Unresolvable.because(first.clone()))?;
            view.relaxed.insert(name, later);
        }
    }

    /// A view in which `pick`'s package comes as a wheel: a later one, or else an older one.
    async fn find_wheel_instead(
        &self,
        request: &Request,
        view: &IndexFilter,
        pick: &Pick,
        picks: &[Pick],
    ) -> Result<Option<IndexFilter>> {
        let name = &pick.project.name;
        let mut older = view.clone();
        older.wheels_only.insert(name.clone());
        // A parent that pins it exactly, as pydantic does its core, has to move with it.
        let mut parents = Vec::new();
        for other in picks
            .iter()
            .filter(|it| it.file.tags().is_some() && view.cutoff.is_some())
        {
            let requires = self
                .index()
                .await?
                .metadata(&other.file)
                .await
                .map(|it| it.requires)
                .unwrap_or_default();
            if requires
                .iter()
                .filter_map(|it| it.parse::<Requirement>().ok())
                .any(|it| it.name() == name && it.pinned().is_some())
            {
                parents.push(other.project.name.clone());
            }
        }
        let mut candidates = Vec::new();
        for cutoff in older.later_cutoffs(&pick.project) {
            let mut later = older.clone();
            later.relaxed.insert(name.clone(), cutoff);
            let after_parents = cutoff
                .checked_add(jiff::SignedDuration::from_hours(24 * 14))
                .unwrap_or(cutoff);
            later
                .relaxed
                .extend(parents.iter().map(|parent| (parent.clone(), after_parents)));
            candidates.push(later);
        }
        for candidate in candidates.into_iter().chain([older]) {
            let Ok(picks) = self.solve(request, &candidate).await?.picks else {
                continue;
            };
            if let Some(wheel) = picks.iter().find(|it| it.project.name == *name) {
                self.note(format!(
                    "{name} {} has no wheel for Python {}, so {} is used",
                    pick.version, view.machine.python, wheel.version
                ));
                return Ok(Some(candidate));
            }
        }
        Ok(None)
    }

    async fn locked(&self, pick: &Pick, view: &IndexFilter) -> Result<Locked> {
        let others = pick.project.files[&pick.version].iter().filter(|file| {
            let fits = file.tags().is_some_and(|tags| {
                tags.is_for_linux() && tags.python_rank(view.machine.python).is_some()
            });
            fits && file.name != pick.file.name
        });
        Ok(Locked {
            name: pick.project.name.clone(),
            version: pick.version.clone(),
            file: pick.file.name.clone(),
            sha256: self.index().await?.sha256(&pick.file).await?,
            build_for: None,
            alternates: others
                .filter_map(|file| {
                    Some(Alternate {
                        file: file.name.clone(),
                        sha256: file.sha256.clone()?,
                    })
                })
                .collect(),
        })
    }
}
