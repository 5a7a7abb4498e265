//! What one folder says of itself, as far as that can be read without running any of it.

use std::collections::{BTreeMap, BTreeSet};

use pep440_rs::{Version, VersionSpecifiers};

use crate::model::folder::source::{Place, Source};
use crate::model::package::requirement::Requirement;

/// The group that is installed whichever others are chosen.
pub const MAIN: &str = "main";

#[derive(Clone, Debug, Default)]
pub struct Declared {
    pub name: Option<String>,
    pub version: Option<Version>,
    /// Whether it is built. An application is only run from its folder.
    pub is_package: bool,
    pub requires_python: Option<VersionSpecifiers>,
    pub dependencies: Vec<Requirement>,
    pub extras: BTreeMap<String, Vec<Requirement>>,
    pub groups: BTreeMap<String, Vec<Requirement>>,
    /// Those that its tool installs unasked.
    pub default_groups: Vec<String>,
    /// Bounds on whatever gets installed.
    pub constraints: Vec<Requirement>,
    pub sources: BTreeMap<String, Source>,
    /// The addresses of the indexes that any dependency may be on.
    pub indexes: BTreeSet<String>,
    /// The patterns of a uv workspace's members.
    pub members: Vec<String>,
    /// The dependencies that have to be such members.
    pub from_workspace: BTreeSet<String>,
    pub is_poetrys: bool,
}

impl Declared {
    /// A requirement that names a place leaves that in `sources`.
    pub fn requirement(&mut self, text: &str) -> Result<Requirement, String> {
        let Some(place) = Place::of(text) else {
            return text.parse();
        };
        let name = place.name.clone().ok_or("a dependency has no name")?;
        let requirement = place.as_requirement(&name);
        self.sources.insert(name, place.source);
        requirement
    }

    /// Those of its dependencies, extras and groups alike.
    pub fn all_requirements(&self) -> impl Iterator<Item = &Requirement> {
        let optional = self.extras.values().chain(self.groups.values()).flatten();
        self.dependencies.iter().chain(optional)
    }
}
