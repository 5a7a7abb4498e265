//! What the resolver may see of the index: for each release, the one file that would be installed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use pep440_rs::Version;

use crate::model::failure::Failure;
use crate::model::package::project::{File, Project};
use crate::model::package::requirement::Requirement;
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
    pub stand_ins: BTreeMap<String, Arc<Project>>,
    pub withheld: BTreeMap<String, Withheld>,
    /// By file name. An sdist with none yet is shown as having no dependencies.
    pub metadata: HashMap<String, Metadata>,
}

/// A package whose page on the index may be that of a namesake.
#[derive(Clone)]
pub struct Withheld {
    /// For whatever needs it.
    pub failure: Failure,
    /// Hashes, any of which shows that the page is its own.
    pub unless_it_has: BTreeSet<String>,
}

impl IndexFilter {
    pub fn new(machine: Machine, cutoff: Option<Timestamp>) -> Self {
        Self {
            machine,
            cutoff,
            exempt: Vec::new(),
            relaxed: BTreeMap::new(),
            wheels_only: BTreeSet::new(),
            stand_ins: BTreeMap::new(),
            withheld: BTreeMap::new(),
            metadata: HashMap::new(),
        }
    }

    pub fn exempt_pins(&mut self, requirements: &[Requirement]) {
        for requirement in requirements {
            if let Some(version) = requirement.pinned() {
                self.exempt
                    .push((requirement.name().to_owned(), version.clone()));
            }
        }
    }

    pub fn cutoff_for(&self, name: &str, version: &Version) -> Option<Timestamp> {
        let exempt = self
            .exempt
            .iter()
            .any(|(exempt, pinned)| exempt == name && pinned == version);
        if exempt {
            return None;
        }
        self.relaxed.get(name).copied().or(self.cutoff)
    }

    /// The best wheel for the machine, or else the sdist.
    pub fn offer<'a>(&self, name: &str, version: &Version, files: &'a [File]) -> Option<&'a File> {
        let cutoff = self.cutoff_for(name, version);
        let mut usable = Vec::new();
        for file in files {
            // An sdist has no rank, which sorts below that of any wheel.
            let rank = match file.tags() {
                Some(tags) => match tags.rank(&self.machine) {
                    Some(rank) => Some(rank),
                    None => continue,
                },
                None if self.wheels_only.contains(name) => continue,
                None => None,
            };
            let in_time = cutoff.is_none_or(|cutoff| uploaded_by(file, cutoff));
            if in_time && file.allows(&self.machine.python_version) {
                let preference = (!file.yanked, rank, &file.name);
                usable.push((preference, file));
            }
        }
        let (_, best) = usable.into_iter().max_by(|(a, _), (b, _)| a.cmp(b))?;
        Some(best)
    }

    /// Whether the newest release of the day has no file for this machine. Where files were uploaded
    /// again, there may be no release of the day at all.
    pub fn lacks_usable_file(&self, project: &Project) -> bool {
        let Some(cutoff) = self.cutoff else {
            return false;
        };
        for (version, files) in project.files.iter().rev() {
            if !version.any_prerelease() && files.iter().any(|file| uploaded_by(file, cutoff)) {
                return self.offer(&project.name, version, files).is_none();
            }
        }
        true
    }

    /// When each usable release that this filter hides was uploaded, the earliest first.
    pub fn later_uploads(&self, project: &Project) -> Vec<Timestamp> {
        let Some(cutoff) = self.relaxed.get(&project.name).copied().or(self.cutoff) else {
            return Vec::new();
        };
        let undated = Self {
            cutoff: None,
            relaxed: BTreeMap::new(),
            ..self.clone()
        };
        let mut uploads = BTreeSet::new();
        for (version, files) in project
            .files
            .iter()
            .filter(|(version, _)| !version.any_prerelease())
        {
            let usable = files
                .chunks(1)
                .filter_map(|file| undated.offer(&project.name, version, file));
            let first = usable
                .filter(|file| !file.yanked)
                .filter_map(|file| file.uploaded)
                .min();
            uploads.extend(first.filter(|uploaded| *uploaded > cutoff));
        }
        uploads.into_iter().collect()
    }
}

/// A file with no date is never in time.
fn uploaded_by(file: &File, cutoff: Timestamp) -> bool {
    file.uploaded.is_some_and(|uploaded| uploaded <= cutoff)
}
