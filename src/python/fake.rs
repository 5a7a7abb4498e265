//! An index and a resolver in memory, for tests.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use jiff::Timestamp;
use pep440_rs::Version;

use crate::host::blob::Blob;
use crate::model::digest;
use crate::model::failure::outside;
use crate::model::package::lock::Locked;
use crate::model::package::project::{File, Project};
use crate::model::package::requirement::Requirement;
use crate::python::index::interface::Index;
use crate::python::resolver::filter::IndexFilter;
use crate::python::resolver::interface::{Pick, ResolveRequest, Resolver, Solution};
use crate::python::wheel::Metadata;

/// Pure wheels that have names, dates and requirements, and no content.
#[derive(Clone, Default)]
pub struct FakeIndex {
    projects: BTreeMap<String, Arc<Project>>,
    /// By file name.
    requires: HashMap<String, Arc<[Requirement]>>,
    /// Packages whose pages cannot be had.
    pub down: BTreeSet<String>,
}

impl FakeIndex {
    pub fn publish(
        &mut self,
        name: &str,
        version: &Version,
        uploaded: Timestamp,
        requires: &[&str],
    ) {
        let file_name = format!("{}-{version}-py3-none-any.whl", name.replace('-', "_"));
        let requires = requires.iter().map(|text| text.parse().unwrap()).collect();
        self.requires.insert(file_name.clone(), requires);
        let file = File {
            sha256: Some(digest::of_bytes(&file_name)),
            name: file_name,
            uploaded: Some(uploaded),
            ..File::default()
        };
        self.edit(name, |files| {
            files.insert(version.clone(), vec![file]);
        });
    }

    pub fn yank(&mut self, name: &str, version: &Version) {
        self.edit(name, |files| {
            for file in files.get_mut(version).into_iter().flatten() {
                file.yanked = true;
            }
        });
    }

    pub fn delete(&mut self, name: &str, version: &Version) {
        self.edit(name, |files| {
            files.remove(version);
        });
    }

    fn edit(&mut self, name: &str, change: impl FnOnce(&mut BTreeMap<Version, Vec<File>>)) {
        let mut files = self
            .projects
            .get(name)
            .map(|project| project.files.clone())
            .unwrap_or_default();
        change(&mut files);
        self.projects.insert(
            name.into(),
            Arc::new(Project {
                name: name.into(),
                files,
            }),
        );
    }

    fn page(&self, name: &str) -> Result<Option<&Arc<Project>>> {
        if self.down.contains(name) {
            return Err(outside(
                format!("cannot get the page of {name}"),
                "try again later",
            ));
        }
        Ok(self
            .projects
            .get(name)
            .filter(|project| !project.files.is_empty()))
    }
}

#[async_trait]
impl Index for FakeIndex {
    fn shown(&self) -> String {
        "the fake index".into()
    }

    async fn project(&self, name: &str) -> Result<Option<Arc<Project>>> {
        Ok(self.page(name)?.cloned())
    }

    async fn sha256(&self, file: &File) -> Result<String> {
        Ok(digest::of_bytes(&file.name))
    }

    async fn locked(&self, entry: &Locked) -> Result<Blob> {
        anyhow::bail!("{} has no content", entry.file)
    }

    async fn metadata(&self, file: &File) -> Result<Metadata> {
        let requires = self.requires[&file.name]
            .iter()
            .map(ToString::to_string)
            .collect();
        Ok(Metadata {
            requires,
            ..Metadata::default()
        })
    }
}

/// Tries the newest releases first, and backtracks.
pub struct FakeResolver(pub Arc<FakeIndex>);

struct Backtracking<'a> {
    index: &'a FakeIndex,
    request: &'a ResolveRequest,
    filter: &'a IndexFilter,
    /// Grows with the requirements of each pick.
    wanted: Vec<&'a Requirement>,
    picks: BTreeMap<&'a str, Pick>,
}

#[async_trait(?Send)]
impl Resolver for FakeResolver {
    fn version(&self) -> String {
        "0".into()
    }

    async fn solve(&self, request: &ResolveRequest, filter: &IndexFilter) -> Result<Solution> {
        let mut search = Backtracking {
            index: &self.0,
            request,
            filter,
            wanted: request.requirements.iter().collect(),
            picks: BTreeMap::new(),
        };
        let picks = match search.satisfy_from(0)? {
            true => Ok(search.picks.into_values().collect()),
            false => Err("the requirements conflict".into()),
        };
        Ok(Solution {
            picks,
            consulted: BTreeMap::new(),
            warnings: Vec::new(),
        })
    }
}

impl<'a> Backtracking<'a> {
    fn satisfy_from(&mut self, position: usize) -> Result<bool> {
        let Some(requirement) = self.wanted.get(position).copied() else {
            return Ok(true);
        };
        let name = requirement.name();
        if let Some(pick) = self.picks.get(name) {
            return Ok(requirement.allows(&pick.version) && self.satisfy_from(position + 1)?);
        }
        let known = self.wanted.len();
        for pick in self.candidates(name)? {
            self.wanted
                .extend(self.index.requires[&pick.file.name].iter());
            self.picks.insert(name, pick);
            if self.satisfy_from(position + 1)? {
                return Ok(true);
            }
            self.wanted.truncate(known);
            self.picks.remove(name);
        }
        Ok(false)
    }

    /// A preferred release first. A yanked one counts only where it is pinned.
    fn candidates(&self, name: &str) -> Result<Vec<Pick>> {
        let Some(project) = self.index.page(name)? else {
            return Ok(Vec::new());
        };
        let all_bounds = self.wanted.iter().copied().chain(&self.request.constraints);
        let bounds: Vec<_> = all_bounds.filter(|bound| bound.name() == name).collect();
        let is_pinned = bounds.iter().any(|bound| bound.pinned().is_some());
        let mut candidates = Vec::new();
        for (version, files) in project.files.iter().rev() {
            if bounds.iter().all(|bound| bound.allows(version))
                && let Some(file) = self.filter.offer(name, version, files)
                && (is_pinned || !file.yanked)
            {
                candidates.push(Pick {
                    project: project.clone(),
                    version: version.clone(),
                    file: file.clone(),
                });
            }
        }
        if let Some(preferred) = self
            .request
            .preferences
            .iter()
            .find(|pin| pin.name() == name)
        {
            candidates.sort_by_key(|pick| !preferred.allows(&pick.version));
        }
        Ok(candidates)
    }
}
