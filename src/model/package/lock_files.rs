//! Reads the versions in uv.lock, pylock.toml and poetry.lock.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use toml::{Table, Value};

use crate::model::folder::source::Source;
use crate::model::package::python::Python;
use crate::model::package::requirement::normalise;
use crate::model::package::requirement_list::RequirementList;

/// The keys by which uv.lock's `source`, or a package in pylock.toml, says that it is on no index.
const OTHER_SOURCES: [&str; 8] = [
    "git",
    "vcs",
    "url",
    "archive",
    "path",
    "directory",
    "editable",
    "virtual",
];

static HASH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b[0-9a-f]{64}\b").unwrap());
static COMPILED_WHEEL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"([\w.+!-]+)-cp3(\d+)-cp3\d+m?-manylinux").unwrap());

#[derive(Deserialize)]
struct LockFile {
    #[serde(default, alias = "packages")]
    package: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    #[serde(default)]
    version: String,
    #[serde(default)]
    source: Table,
    #[serde(flatten)]
    rest: Table,
}

fn texts_in(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        Value::Table(by_group) => by_group.values().filter_map(Value::as_str).collect(),
        other => Vec::from_iter(other.as_str()),
    }
}

impl Package {
    fn is_on_an_index(&self) -> bool {
        // Poetry names the kind, and gives another index a `url` too.
        if let Some(kind) = self.source.get("type") {
            return kind.as_str() == Some("legacy");
        }
        !OTHER_SOURCES
            .iter()
            .any(|key| self.source.contains_key(*key) || self.rest.contains_key(*key))
    }

    /// `None` for the public index, where the lock does not name that.
    fn origin(&self) -> Option<Source> {
        let field = |key: &str| self.source.get(key).or(self.rest.get(key));
        let text = |key: &str| field(key)?.get("path").or(field(key))?.as_str();
        if self.is_on_an_index() {
            let files = self.rest.to_string();
            return Some(Source::Index {
                url: ["registry", "index", "url"]
                    .into_iter()
                    .find_map(text)?
                    .into(),
                hashes: HASH
                    .find_iter(&files)
                    .map(|it| it.as_str().into())
                    .collect(),
            });
        }
        let of_poetry = text("url").filter(|_| text("type") == Some("directory"));
        let folder = ["editable", "virtual", "directory"]
            .into_iter()
            .find_map(text);
        Some(match folder.or(of_poetry) {
            Some(path) => Source::Folder(path.into()),
            None if field("git").or(field("vcs")).is_some() || text("type") == Some("git") => {
                Source::Repository
            }
            None => Source::File,
        })
    }

    fn marker(&self) -> Option<String> {
        let mut keys = ["resolution-markers", "marker", "markers"].into_iter();
        let markers = texts_in(keys.find_map(|key| self.rest.get(key))?);
        Some(Vec::from_iter(markers.iter().map(|marker| format!("({marker})"))).join(" or "))
    }
}

pub fn looks_like_a_lock_file(text: &str) -> bool {
    text.lines()
        .any(|line| matches!(line.trim(), "[[package]]" | "[[packages]]"))
}

/// Those that the most of its compiled packages have a wheel for.
pub fn pythons_with_wheels(text: &str) -> Vec<Python> {
    let mut packages: BTreeMap<Python, Vec<&str>> = BTreeMap::new();
    for (_, [release, minor]) in COMPILED_WHEEL.captures_iter(text).map(|it| it.extract()) {
        if let Ok(minor) = minor.parse() {
            let names = packages.entry(Python { minor }).or_default();
            names.extend(release.split('-').next());
            names.dedup();
        }
    }
    let most = packages.values().map(Vec::len).max();
    packages.retain(|_, names| Some(names.len()) == most);
    packages.into_keys().collect()
}

/// An error starts with the number of its line.
pub fn parse_lock_file(text: &str) -> Result<RequirementList, String> {
    let lock: LockFile = toml::from_str(text).map_err(|error| {
        let start = error.span().map_or(0, |span| span.start);
        let line = 1 + text
            .bytes()
            .take(start)
            .filter(|byte| *byte == b'\n')
            .count();
        format!("{line}: {}", error.message())
    })?;
    let mut list = RequirementList::default();
    for package in &lock.package {
        list.sources
            .extend(normalise(&package.name).zip(package.origin()));
        // A marker matters only in choosing between versions.
        let has_others = lock
            .package
            .iter()
            .any(|other| other.name == package.name && other.version != package.version);
        let marker = package.marker().filter(|_| has_others);
        if package.is_on_an_index() && (marker.is_some() || !has_others) {
            list.add_pin(&package.name, &package.version, marker.as_deref());
        } else {
            list.skipped.push(package.name.clone());
        }
    }
    Ok(list)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> (Vec<String>, Vec<String>) {
        let list = parse_lock_file(text).unwrap();
        (
            list.requirements.iter().map(ToString::to_string).collect(),
            list.skipped,
        )
    }

    #[test]
    fn each_format_gives_its_pins_and_skips_what_is_on_no_index() {
        for text in [
            "[[package]]\nname = 'a'\nversion = '1'\nsource = { registry = 'x' }\n[[package]]\nname = 'b'\nsource = { editable = '.' }",
            "[[packages]]\nname = 'a'\nversion = '1'\n[[packages]]\nname = 'b'\nversion = '2'\nvcs = { type = 'git' }",
            "[[package]]\nname = 'a'\nversion = '1'\nsource = { type = 'legacy', url = 'x' }\n[[package]]\nname = 'b'\nversion = '2'\nsource = { type = 'git' }",
        ] {
            assert_eq!(
                read(text),
                (vec!["a==1".into()], vec!["b".into()]),
                "{text}"
            );
        }
    }

    #[test]
    fn two_versions_of_a_package_keep_their_markers() {
        let text = "[[package]]\nname = 'a'\nversion = '1'\nresolution-markers = [\"python_version < '3.11'\"]\n\
                    [[package]]\nname = 'a'\nversion = '2'\nresolution-markers = [\"python_version == '3.11'\", \"python_version > '3.11'\"]";
        let expected = [
            "a==1 ; (python_version < '3.11')",
            "a==2 ; (python_version == '3.11') or (python_version > '3.11')",
        ];
        assert_eq!(read(text).0, expected);
    }
}
