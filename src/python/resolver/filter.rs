//! What the resolver may see of the index: for each release, the one file that would be installed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use pep440_rs::Version;

use crate::model::package::project::{File, Project};
use crate::model::package::tags::Machine;
use crate::python::wheel::Metadata;

#[derive(Clone)]
pub struct IndexFilter {
    pub machine: Machine,
    pub cutoff: Option<Timestamp>,
    /// Releases that were asked for by number, and so are visible whatever their date.
    pub exempt: Vec<(String, Version)>,
    /// Later cut-offs, for packages with nothing usable before the common one.
    pub relaxed: BTreeMap<String, Timestamp>,
    /// Packages whose releases count only with a fitting wheel.
    pub wheels_only: BTreeSet<String>,
    /// Unreleased code, in place of the index's page for it.
    pub stand_in: Option<Arc<Project>>,
    /// By file name. An sdist with none yet is shown as having no dependencies.
    pub metadata: HashMap<String, Metadata>,
}

impl IndexFilter {
    pub fn new(machine: Machine, cutoff: Option<Timestamp>) -> Self {
        Self {
            machine,
            cutoff,
            exempt: Vec::new(),
            relaxed: BTreeMap::new(),
            wheels_only: BTreeSet::new(),
            stand_in: None,
            metadata: HashMap::new(),
        }
    }

    pub fn cutoff_for(&self, name: &str, version: &Version) -> Option<Timestamp> {
        let exempt = self
            .exempt
            .iter()
            .any(|(exempt, pinned)| exempt == name && pinned == version);
        self.relaxed
            .get(name)
            .copied()
            .or(self.cutoff)
            .filter(|_| !exempt)
    }

    /// The best wheel for the machine, or else the sdist.
    pub fn offer<'a>(&self, name: &str, version: &Version, files: &'a [File]) -> Option<&'a File> {
        let cutoff = self.cutoff_for(name, version);
        let ranked = files.iter().filter_map(|file| {
            let rank = match file.tags() {
                Some(tags) => Some(tags.rank(&self.machine)?),
                None if self.wheels_only.contains(name) => return None,
                None => None,
            };
            let in_time = cutoff.is_none_or(|cutoff| file.uploaded.is_some_and(|it| it <= cutoff));
            (in_time && file.allows(&self.machine.python_version)).then_some((file, rank))
        });
        let best = ranked.max_by(|(a, a_rank), (b, b_rank)| {
            (!a.yanked, a_rank, &a.name).cmp(&(!b.yanked, b_rank, &b.name))
        });
        best.map(|(file, _)| file)
    }

    /// Whether the newest release of the day has no file for this machine.
    pub fn lacks_usable_file(&self, project: &Project) -> bool {
        let of_the_day = |files: &[File]| {
            files
                .iter()
                .any(|file| file.uploaded.is_some() && file.uploaded <= self.cutoff)
        };
        let newest = project
            .files
            .iter()
            .rfind(|(version, files)| !version.any_prerelease() && of_the_day(files));
        newest.is_some_and(|(version, files)| self.offer(&project.name, version, files).is_none())
    }

    /// The cut-offs to try for a package, least relaxed first.
    pub fn later_cutoffs(&self, project: &Project) -> Vec<Timestamp> {
        let Some(cutoff) = self.cutoff else {
            return Vec::new();
        };
        let undated = Self {
            cutoff: None,
            ..self.clone()
        };
        let finals = project
            .files
            .iter()
            .filter(|(version, _)| !version.any_prerelease());
        let usable =
            finals.filter_map(|(version, files)| undated.offer(&project.name, version, files));
        let first = usable
            .filter(|file| !file.yanked)
            .filter_map(|file| file.uploaded)
            .filter(|it| *it > cutoff)
            .min();
        first
            .map(|first| vec![first, Timestamp::MAX])
            .unwrap_or_default()
    }
}
