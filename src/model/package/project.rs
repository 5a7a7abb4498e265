//! What an index lists for one package.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use pep440_rs::{Version, VersionSpecifiers};
use serde::{Deserialize, Serialize};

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

#[derive(Clone, Debug, Serialize, Deserialize)]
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
        let Some(text) = &self.requires_python else {
            return true;
        };
        match text.parse::<VersionSpecifiers>() {
            Ok(specifiers) => specifiers.contains(python),
            Err(_) => true,
        }
    }
}

/// Whether a file name can be put in a path, a URL or a Dockerfile as it stands.
pub fn is_plain_file_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-+!".contains(c))
}

pub fn is_plain_path(path: &str) -> bool {
    path.split('/').all(is_plain_file_name)
}

/// The version in the name of a wheel or sdist of `package`.
pub fn version_in(package: &str, file: &str) -> Option<Version> {
    if !is_plain_file_name(file) {
        return None;
    }
    let version = if WheelTags::of(file).is_some() {
        wheel_version(package, file)?
    } else {
        sdist_version(package, file)?
    };
    version.parse().ok()
}

fn wheel_version<'a>(package: &str, file: &'a str) -> Option<&'a str> {
    let mut parts = file.split('-');
    if !is_spelling_of(package, parts.next()?) {
        return None;
    }
    parts.next()
}

/// Both the name and the version of an old sdist may hold dashes, so each dash is tried.
fn sdist_version<'a>(package: &str, file: &'a str) -> Option<&'a str> {
    let stem = SDIST_ENDINGS
        .iter()
        .find_map(|ending| file.strip_suffix(ending))?;
    for (dash, _) in stem.match_indices('-') {
        if is_spelling_of(package, &stem[..dash]) {
            return Some(&stem[dash + 1..]);
        }
    }
    None
}

fn is_spelling_of(package: &str, name: &str) -> bool {
    normalise(name).as_deref() == Some(package)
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
        Err(usage(
            format!("{} has no release {version}", self.name),
            format!(
                "the nearest releases are {}",
                self.releases_around(version).join(", ")
            ),
        ))
    }

    /// Up to three releases on each side of where `version` would be.
    fn releases_around(&self, version: &Version) -> Vec<String> {
        let line = self.line(version.any_prerelease());
        let place = line.partition_point(|release| release.version < *version);
        let around = &line[place.saturating_sub(3)..line.len().min(place + 3)];
        around
            .iter()
            .map(|release| release.version.to_string())
            .collect()
    }

    fn describe(&self, version: &Version, files: &[File]) -> Release {
        let previous = self
            .files
            .range(..version)
            .map(|(earlier, _)| earlier)
            .rfind(|earlier| version.any_prerelease() || !earlier.any_prerelease());
        Release {
            version: version.clone(),
            previous: previous.cloned(),
            yanked: files.iter().all(|file| file.yanked),
            uploaded: files.iter().filter_map(|file| file.uploaded).min(),
        }
    }

    pub fn has_upload_times(&self) -> bool {
        self.files
            .values()
            .flatten()
            .any(|file| file.uploaded.is_some())
    }

    pub fn runs_anywhere(&self, version: &Version) -> bool {
        Python::offered().any(|python| self.supports(version, python))
    }

    /// Whether the release can be had on `python`. One with wheels needs a wheel for it.
    pub fn supports(&self, version: &Version, python: Python) -> bool {
        let Some(files) = self.files.get(version) else {
            return false;
        };
        let has_wheels = files
            .iter()
            .filter_map(File::tags)
            .any(|tags| tags.is_for_linux());
        for file in files {
            let fits = match file.tags() {
                Some(tags) => tags.is_for_linux() && tags.python_rank(python).is_some(),
                None => !has_wheels,
            };
            if fits && file.allows(&python.late_patch()) {
                return true;
            }
        }
        false
    }

    #[cfg(test)]
    pub fn with_versions(versions: &[&str]) -> Self {
        let files = versions.iter().map(|version| File {
            name: format!("x-{version}-py3-none-any.whl"),
            ..File::default()
        });
        Self::new("x", files)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(file: &str) -> Option<String> {
        version_in("a-b", file).map(|version| version.to_string())
    }

    fn previous(version: &str) -> String {
        let project = Project::with_versions(&["1.0", "2.0a1", "2.0a2", "2.0"]);
        let release = project.release(&version.parse().unwrap()).unwrap();
        release.previous.unwrap().to_string()
    }

    #[test]
    fn versions_are_read_from_old_and_new_file_names() {
        assert_eq!(read("A.b-1.0-1-py3-none-any.whl").as_deref(), Some("1.0"));
        assert_eq!(read("a-b-1.0-rc1.tar.gz").as_deref(), Some("1.0rc1"));
    }

    #[test]
    fn other_files_have_no_version() {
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
        assert_eq!(previous("2.0"), "1.0");
    }

    #[test]
    fn a_prerelease_follows_the_prerelease_before_it() {
        assert_eq!(previous("2.0a2"), "2.0a1");
    }
}
