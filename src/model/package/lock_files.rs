//! Reads the versions in uv.lock, pylock.toml and poetry.lock.

use serde::Deserialize;
use toml::{Table, Value};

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

#[derive(Deserialize)]
struct LockFile {
    #[serde(alias = "packages")]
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
