//! What an index lists for one package.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use pep440_rs::{Version, VersionSpecifiers};

use crate::model::failure::usage;
use crate::model::package::python::Python;
use crate::model::package::requirement::normalise;
use crate::model::package::tags::WheelTags;

pub const SDIST_ENDINGS: [&str; 4] = [".tar.gz", ".zip", ".tar.bz2", ".tgz"];

#[derive(Clone, Debug, Default)]
pub struct File {
    pub name: String,

    pub link: String,
    pub sha256: Option<String>,
    pub size: Option<u64>,
    pub uploaded: Option<Timestamp>,
    pub requires_python: Option<String>,
    pub yanked: bool,
    /// Whether the index serves the wheel's METADATA beside it (PEP 658).
    pub has_metadata: bool,
}

#[derive(Debug)]
pub struct Project {
    pub name: String,
    pub files: BTreeMap<Version, Vec<File>>,
}

#[derive(Clone, Debug)]
pub struct Release {
    pub version: Version,
    /// The release just before it. For a final release, pre-releases do not count.
    pub previous: Option<Version>,
    pub yanked: bool,
    /// The first upload.
    pub uploaded: Option<Timestamp>,
}

impl File {
    pub fn tags(&self) -> Option<WheelTags<'_>> {
        WheelTags::of(&self.name)
    }

    /// An unreadable `requires-python` restricts nothing, as with pip.
    pub fn allows(&self, python: &Version) -> bool {
        let specifiers = self
            .requires_python
            .as_ref()
            .and_then(|it| it.parse::<VersionSpecifiers>().ok());
        specifiers.is_none_or(|it| it.contains(python))
    }
}

/// Whether a file name can be put in a path, a URL or a Dockerfile as it stands.
pub fn is_plain_file_name(name: &str) -> bool {
    name.starts_with(|it: char| it.is_ascii_alphanumeric() || it == '_')
        && name
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || "._-+!".contains(it))
}

pub fn is_plain_path(path: &str) -> bool {
    path.split('/').all(is_plain_file_name)
}

/// The version in the name of a wheel or sdist of `package`.
pub fn version_in(package: &str, file: &str) -> Option<Version> {
    if !is_plain_file_name(file) {
        return None;
    }
    if WheelTags::of(file).is_some() {
        let mut parts = file.split('-');
        let (name, version) = (parts.next()?, parts.next()?);
        return version
            .parse()
            .ok()
            .filter(|_| normalise(name).as_deref() == Some(package));
    }
    let stem = SDIST_ENDINGS
        .iter()
        .find_map(|ending| file.strip_suffix(ending))?;
    let (dash, _) = stem
        .match_indices('-')
        .find(|(at, _)| normalise(&stem[..*at]).as_deref() == Some(package))?;
    stem[dash + 1..].parse().ok()
}

impl Project {
    pub fn new(name: &str, listed: impl IntoIterator<Item = File>) -> Self {
        let mut files: BTreeMap<Version, Vec<File>> = BTreeMap::new();
        for file in listed {
            if let Some(version) = version_in(name, &file.name) {
                files.entry(version).or_default().push(file);
            }
        }
        Self {
            name: name.to_owned(),
            files,
        }
    }

    /// The releases, oldest first. A package with only pre-releases has them as its line.
    pub fn line(&self, pre: bool) -> Vec<Release> {
        let pre = pre || self.files.keys().all(Version::any_prerelease);
        let wanted = self
            .files
            .iter()
            .filter(|(version, _)| pre || !version.any_prerelease());
        wanted
            .map(|(version, files)| self.describe(version, files))
            .collect()
    }

    pub fn release(&self, version: &Version) -> Result<Release> {
        if let Some((version, files)) = self.files.get_key_value(version) {
            return Ok(self.describe(version, files));
        }
        let line = self.line(version.any_prerelease());
        let place = line.partition_point(|it| it.version < *version);
        let nearest = line
            .iter()
            .skip(place.saturating_sub(3))
            .take(place.min(3) + 3);
        let nearest: Vec<_> = nearest.map(|it| it.version.to_string()).collect();
        Err(usage(
            format!("{} has no release {version}", self.name),
            format!("the nearest releases are {}", nearest.join(", ")),
        ))
    }

    fn describe(&self, version: &Version, files: &[File]) -> Release {
        let mut earlier = self
            .files
            .range(..version)
            .rev()
            .map(|(earlier, _)| earlier);
        Release {
            version: version.clone(),
            previous: earlier
                .find(|it| version.any_prerelease() || !it.any_prerelease())
                .cloned(),
            yanked: files.iter().all(|file| file.yanked),
            uploaded: files.iter().filter_map(|file| file.uploaded).min(),
        }
    }

    /// Whether the release can be had on `python`. One with wheels needs a wheel for it.
    pub fn supports(&self, version: &Version, python: Python) -> bool {
        let files = self
            .files
            .get(version)
            .map(Vec::as_slice)
            .unwrap_or_default();
        let has_wheels = files
            .iter()
            .any(|file| file.tags().is_some_and(|tags| tags.is_for_linux()));
        files
            .iter()
            .filter(|file| file.allows(&python.late_patch()))
            .any(|file| match file.tags() {
                Some(tags) => tags.is_for_linux() && tags.python_rank(python).is_some(),
                None => !has_wheels,
            })
    }

    #[cfg(test)]
    pub fn with_versions(versions: &[&str]) -> Self {
        let file = |version| File {
            name: format!("x-{version}-py3-none-any.whl"),
            ..File::default()
        };
        Self::new("x", versions.iter().map(file))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_from_old_and_new_file_names() {
        let read = |file| version_in("a-b", file).map(|it| it.to_string());
        assert_eq!(read("A.b-1.0-1-py3-none-any.whl").as_deref(), Some("1.0"));
        assert_eq!(read("a-b-1.0-rc1.tar.gz").as_deref(), Some("1.0rc1"));
        for other in [
            "a_b-1.0.win32.exe",
            "a_b-nightly.zip",
            "c-1.0.zip",
            "../a_b-1.0.zip",
        ] {
            assert_eq!(read(other), None);
        }
    }

    #[test]
    fn a_final_release_follows_the_final_release_before_it() {
        let project = Project::with_versions(&["1.0", "2.0a1", "2.0a2", "2.0"]);
        let previous = |version: &str| {
            project
                .release(&version.parse().unwrap())
                .unwrap()
                .previous
                .unwrap()
                .to_string()
        };
        assert_eq!(previous("2.0"), "1.0");
        assert_eq!(previous("2.0a2"), "2.0a1");
    }
}
