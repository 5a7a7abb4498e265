//! The exact files of an environment.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use pep440_rs::Version;
use serde::{Deserialize, Serialize};

use crate::model::digest;
use crate::model::package::requirement::Requirement;
use crate::model::package::tags::{Machine, WheelTags};

/// The ending of a tree's file in a lock; no sdist has it.
pub const TREE_ENDING: &str = ".tar";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Locked {
    pub name: String,
    pub version: Version,
    pub file: String,
    pub sha256: String,
    /// The package whose build needs this one, which is then not installed for the probe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build_for: Option<String>,
    /// Whether it is released in step with the package under test, which pins it exactly.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sister: bool,
    /// Whether it is an sdist with C or C++ sources, which is given a compiler.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub compiled: bool,
    /// The release's other Linux wheels for this Python, for other machines.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub alternates: Vec<Alternate>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alternate {
    pub file: String,
    pub sha256: String,
}

/// A dependency that was let past the as-of date.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relaxed {
    pub name: String,
    pub version: Version,
    pub uploaded: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Lock(pub Vec<Locked>);

/// One package that differs between two locks; `None` where it is absent.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    pub name: String,
    pub from: Option<Version>,
    pub to: Option<Version>,
}

/// Packages by name.
pub type Versions = BTreeMap<String, Version>;

impl Difference {
    pub fn all_between(old: &Versions, new: &Versions) -> Vec<Self> {
        let mut differences = Vec::new();
        for name in BTreeSet::from_iter(old.keys().chain(new.keys())) {
            let (from, to) = (old.get(name), new.get(name));
            if from != to {
                differences.push(Self {
                    name: name.clone(),
                    from: from.cloned(),
                    to: to.cloned(),
                });
            }
        }
        differences
    }
}

impl Locked {
    pub fn pin(&self) -> Requirement {
        Requirement::pin(&self.name, &self.version)
    }

    pub fn is_wheel(&self) -> bool {
        self.file.ends_with(".whl")
    }

    /// The same release for another machine: the best of the wheels that the lock knows.
    pub fn fitted_to(&self, machine: &Machine) -> Option<Self> {
        let own = Alternate {
            file: self.file.clone(),
            sha256: self.sha256.clone(),
        };
        if !self.is_wheel() || own.rank(machine).is_some() {
            return Some(self.clone());
        }
        let best = self
            .alternates
            .iter()
            .filter(|wheel| wheel.rank(machine).is_some())
            .max_by_key(|wheel| wheel.rank(machine))?;
        let mut alternates = self.alternates.clone();
        alternates.retain(|wheel| wheel != best);
        alternates.push(own);
        Some(Self {
            file: best.file.clone(),
            sha256: best.sha256.clone(),
            alternates,
            ..self.clone()
        })
    }
}

impl Alternate {
    fn rank(&self, machine: &Machine) -> Option<impl Ord + use<>> {
        WheelTags::of(&self.file)?.rank(machine)
    }
}

impl Lock {
    /// What the probe can import.
    pub fn installed(&self) -> impl Iterator<Item = &Locked> {
        self.0.iter().filter(|entry| entry.build_for.is_none())
    }

    /// The environment in which `name` is built, as a lock of its own.
    pub fn to_build(&self, name: &str) -> Self {
        let mut entries = Vec::new();
        let mut pending = vec![name];
        let mut seen = BTreeSet::from([name]);
        while let Some(built) = pending.pop() {
            for entry in &self.0 {
                if entry.build_for.as_deref() != Some(built) {
                    continue;
                }
                let mut needed = entry.clone();
                if built == name {
                    // What `name` needs directly is what the new lock installs.
                    needed.build_for = None;
                }
                entries.push(needed);
                if !entry.is_wheel() && seen.insert(&entry.name) {
                    pending.push(&entry.name);
                }
            }
        }
        Self(entries)
    }

    /// Adds the environment in which `name` is built: the reverse of [`Self::to_build`].
    pub fn add_build(&mut self, name: &str, environment: &Self) {
        let known: BTreeSet<_> = self
            .0
            .iter()
            .filter_map(|entry| entry.build_for.clone())
            .collect();
        for entry in &environment.0 {
            let build_for = entry.build_for.clone().unwrap_or_else(|| name.to_owned());
            if !known.contains(&build_for) {
                self.0.push(Locked {
                    build_for: Some(build_for),
                    ..entry.clone()
                });
            }
        }
    }

    /// Equal for locks with the same files, whatever else the index listed at the time.
    pub fn fingerprint(&self) -> String {
        let files: BTreeSet<_> = self
            .0
            .iter()
            .map(|entry| (&entry.build_for, &entry.name, &entry.sha256))
            .collect();
        digest::of_json(&files)
    }

    pub fn versions(&self) -> Versions {
        self.installed()
            .map(|entry| (entry.name.clone(), entry.version.clone()))
            .collect()
    }

    /// What is installed besides `package` and its sisters.
    pub fn dependencies_of(&self, package: &str) -> impl Iterator<Item = &Locked> {
        self.installed()
            .filter(move |entry| entry.name != package && !entry.sister)
    }

    pub fn dependency_versions(&self, package: &str) -> Versions {
        let dependencies = self.dependencies_of(package);
        dependencies
            .map(|entry| (entry.name.clone(), entry.version.clone()))
            .collect()
    }

    pub fn differences(&self, newer: &Self) -> Vec<Difference> {
        Difference::all_between(&self.versions(), &newer.versions())
    }
}

impl std::fmt::Display for Difference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.from, &self.to) {
            (Some(from), Some(to)) => write!(f, "{} {from} → {to}", self.name),
            (Some(from), None) => write!(f, "{} {from} removed", self.name),
            (None, Some(to)) => write!(f, "{} {to} added", self.name),
            (None, None) => f.write_str(&self.name),
        }
    }
}
