//! Requirements, restricted to name, extras, specifier and marker.
//!
//! A URL, path or option would make the resolver fetch and build code on the host.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use pep440_rs::{Operator, Version};
use pep508_rs::{PackageName, VersionOrUrl};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Requirement {
    /// Kept as text: the experiment's hash must not move when a library prints it differently.
    text: String,
    parsed: pep508_rs::Requirement,
}

/// The PEP 503 form of a package name.
pub fn normalise(name: &str) -> Option<String> {
    if name.is_empty() {
        return None;
    }
    Some(PackageName::from_str(name).ok()?.to_string())
}

impl Requirement {
    pub fn pin(name: &str, version: &Version) -> Self {
        format!("{name}=={version}")
            .parse()
            .expect("a checked name and version")
    }

    pub fn bound(name: &str, operator: &str, version: &Version) -> Self {
        let text = format!("{name}{operator}{}", version.clone().without_local());
        text.parse().expect("a checked name and version")
    }

    pub fn name(&self) -> &str {
        self.parsed.name.as_ref()
    }

    pub fn extras(&self) -> impl Iterator<Item = String> {
        self.parsed.extras.iter().map(ToString::to_string)
    }

    /// The one version that this allows, if it is an exact pin.
    pub fn pinned(&self) -> Option<&Version> {
        let Some(VersionOrUrl::VersionSpecifier(specifiers)) = &self.parsed.version_or_url else {
            return None;
        };
        specifiers
            .iter()
            .find(|specifier| *specifier.operator() == Operator::Equal)
            .map(|specifier| specifier.version())
    }

    pub fn is_bounded(&self) -> bool {
        self.unbounded() != self.tidied()
    }

    pub fn allows(&self, version: &Version) -> bool {
        match &self.parsed.version_or_url {
            Some(VersionOrUrl::VersionSpecifier(specifiers)) => specifiers.contains(version),
            _ => true,
        }
    }

    /// The same requirement at any version.
    pub fn unbounded(&self) -> Self {
        Self::from_parsed(pep508_rs::Requirement {
            version_or_url: None,
            ..self.parsed.clone()
        })
    }

    pub fn without_extras(&self) -> Self {
        Self::from_parsed(pep508_rs::Requirement {
            extras: Vec::new(),
            ..self.parsed.clone()
        })
    }

    /// One spelling for all the ways to type the same requirement.
    pub fn tidied(&self) -> Self {
        Self::from_parsed(self.parsed.clone())
    }

    fn from_parsed(parsed: pep508_rs::Requirement) -> Self {
        Self {
            text: parsed.to_string(),
            parsed,
        }
    }
}

impl FromStr for Requirement {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        match parse_plain(text) {
            Ok(parsed) => Ok(Self {
                text: text.to_owned(),
                parsed,
            }),
            Err(why) => Err(format!(
                "`{text}` is not a plain requirement ({why}). Write it as `name[extra]>=1.0`, with no address or path"
            )),
        }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl TryFrom<String> for Requirement {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Requirement> for String {
    fn from(requirement: Requirement) -> Self {
        requirement.text
    }
}

/// The error says why `text` is not a plain requirement.
fn parse_plain(text: &str) -> Result<pep508_rs::Requirement, String> {
    let before_marker = text.split(';').next().unwrap_or_default();
    if before_marker.contains(['@', '/', ':']) || text.contains(['\\', '$', '#']) {
        return Err("URLs, paths and comments are not accepted".into());
    }
    if !text.chars().all(|c| c == ' ' || c.is_ascii_graphic()) {
        return Err("it holds a control or non-ASCII character".into());
    }
    // pep508_rs panics on these.
    if has_an_unfinished_name(before_marker) {
        return Err("a name has to end with a letter or digit".into());
    }
    let parsed =
        pep508_rs::Requirement::from_str(text).map_err(|error| error.message.to_string())?;
    if names_an_archive(before_marker) {
        return Err("it names a file".into());
    }
    Ok(parsed)
}

/// Whether the package's name, or that of an extra, ends in a separator.
fn has_an_unfinished_name(requirement: &str) -> bool {
    const SEPARATORS: [char; 3] = ['.', '-', '_'];
    let names = requirement
        .split(['=', '<', '>'])
        .next()
        .unwrap_or_default();
    names
        .split(|c: char| !c.is_ascii_alphanumeric() && !SEPARATORS.contains(&c))
        .any(|name| name.ends_with(SEPARATORS))
}

fn names_an_archive(requirement: &str) -> bool {
    const ENDINGS: [&str; 8] = [".whl", ".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst"];
    let mut parts = requirement.split(['[', ' ', '=', '<', '>', '!', '~', '(']);
    let name = parts.next().unwrap_or_default().to_lowercase();
    ENDINGS.iter().any(|ending| name.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tidy(text: &str) -> String {
        text.parse::<Requirement>().unwrap().tidied().to_string()
    }

    #[test]
    fn anything_that_is_not_a_name_is_refused() {
        let refused = [
            "-e .",
            ".",
            "../x",
            "x @ https://example.org/x.zip",
            "git+ssh://example.org/x",
            "x.tar.gz",
            "x\n--index-url y",
            "--no-binary=x",
            "x # c",
            "x; os_name == '${HOME}'",
            "",
        ];
        for text in refused {
            assert!(text.parse::<Requirement>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_name_that_ends_in_a_separator_is_refused() {
        for text in [
            "x.==1",
            "x- y",
            "x_[a]",
            "x[a.]",
            "x[a-,b]",
            "x.; extra == 'a'",
        ] {
            let error = text.parse::<Requirement>().unwrap_err();
            assert!(error.contains("end with a letter or digit"), "{error}");
        }
    }

    #[test]
    fn spellings_tidy_to_one() {
        assert_eq!(tidy("Foo_Bar [X] >= 1.0"), "foo-bar[x]>=1.0");
        assert_eq!(
            tidy("a ; sys_platform=='linux'"),
            "a ; sys_platform == 'linux'"
        );
    }
}
