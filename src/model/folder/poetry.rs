//! Reads Poetry's own tables, and its ways to write a bound.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::model::folder::declared::Declared;
use crate::model::folder::source::Source;
use crate::model::package::requirement::{Requirement, normalise};

static BOUND: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\^|~=?|[<>!=]=?)?\s*v?(\d[\w.*+!-]*)").unwrap());

/// The first version that `^` or `~` no longer allows.
fn ceiling(operator: &str, version: &str) -> String {
    let mut numbers: Vec<u64> = version.split('.').map_while(|it| it.parse().ok()).collect();
    let last = numbers.len().saturating_sub(1);
    let raised = match operator {
        "^" => numbers.iter().position(|it| *it != 0).unwrap_or(last),
        _ => last.min(1),
    };
    numbers.resize(raised + 1, 0);
    numbers[raised] += 1;
    Vec::from_iter(numbers.iter().map(u64::to_string)).join(".")
}

/// Each alternative, as operators and versions.
fn alternatives(text: &str) -> Vec<Vec<(&str, String)>> {
    let mut all = Vec::new();
    for alternative in text.split('|').filter(|part| !part.is_empty()) {
        let mut bounds = Vec::new();
        for found in BOUND.captures_iter(alternative) {
            let version = found[2].to_owned();
            match found.get(1).map_or("=", |operator| operator.as_str()) {
                operator @ ("^" | "~") => {
                    bounds.extend([(">=", version.clone()), ("<", ceiling(operator, &version))])
                }
                "=" => bounds.push(("==", version)),
                operator => bounds.push((operator, version)),
            }
        }
        all.push(bounds);
    }
    all
}

/// Standard bounds have no "or", so alternatives become the one range that spans them.
fn specifiers(text: &str) -> String {
    let bounds = match &alternatives(text)[..] {
        [] => Vec::new(),
        [only] => only.clone(),
        [first, .., last] => {
            let lower = first.iter().filter(|bound| bound.0.starts_with('>'));
            let upper = last.iter().filter(|bound| bound.0.starts_with('<'));
            lower.chain(upper).cloned().collect()
        }
    };
    let spelt = bounds
        .iter()
        .map(|(operator, version)| format!("{operator}{version}"));
    Vec::from_iter(spelt).join(",")
}

fn python_marker(text: &str) -> String {
    let spelt = |bounds: &Vec<(&str, String)>| {
        let each = bounds
            .iter()
            .map(|(operator, version)| match version.matches('.').count() {
                0 | 1 => format!("python_version {operator} '{version}'"),
                _ => format!("python_full_version {operator} '{version}'"),
            });
        Vec::from_iter(each).join(" and ")
    };
    Vec::from_iter(alternatives(text).iter().map(spelt)).join(" or ")
}

fn source_of(entry: &Value, poetry: &Value) -> Option<Source> {
    let mut indexes = poetry["source"].as_array().into_iter().flatten();
    Some(match () {
        () if let Some(path) = entry["path"].as_str() => Source::of_address(path),
        () if entry["git"].is_string() => Source::Repository,
        () if entry["url"].is_string() || entry["file"].is_string() => Source::File,
        // The public index is the one source with no address.
        () => {
            let name = entry.get("source")?;
            Source::of_index(indexes.find(|index| index["name"] == *name)?["url"].as_str()?)
        }
    })
}

fn requirement(name: &str, entry: &Value) -> Result<Requirement, String> {
    let mut text = name.to_owned();
    if let Some(extras) = entry["extras"].as_array() {
        let extras = Vec::from_iter(extras.iter().filter_map(Value::as_str));
        text += &format!("[{}]", extras.join(","));
    }
    text += &specifiers(entry.as_str().or(entry["version"].as_str()).unwrap_or("*"));
    let markers = [
        entry["markers"].as_str().map(String::from),
        entry["python"].as_str().map(python_marker),
        entry["platform"]
            .as_str()
            .map(|name| format!("sys_platform == '{name}'")),
    ];
    let markers = markers.iter().flatten().filter(|marker| !marker.is_empty());
    let markers = Vec::from_iter(markers.map(|marker| format!("({marker})")));
    if !markers.is_empty() {
        text += &format!(" ; {}", markers.join(" and "));
    }
    text.parse()
}

/// Each with whether it is optional.
fn requirements(
    table: &Value,
    poetry: &Value,
    declared: &mut Declared,
) -> Result<Vec<(Requirement, bool)>, String> {
    let mut all = Vec::new();
    for (name, entries) in table.as_object().into_iter().flatten() {
        let entries = entries
            .as_array()
            .map_or(std::slice::from_ref(entries), Vec::as_slice);
        for entry in entries.iter().filter(|_| name != "python") {
            let wanted = requirement(name, entry)?;
            if let Some(source) = source_of(entry, poetry) {
                declared.sources.insert(wanted.name().into(), source);
            }
            all.push((wanted, entry["optional"] == true));
        }
    }
    Ok(all)
}

/// `file` is all of pyproject.toml.
pub fn add_poetry(file: &Value, declared: &mut Declared) -> Result<(), String> {
    let poetry = &file["tool"]["poetry"];
    if !poetry.is_object() {
        return Ok(());
    }
    (declared.is_poetrys, declared.is_package) = (true, poetry["package-mode"] != false);
    let own_name = poetry["name"].as_str().and_then(normalise);
    declared.name = declared.name.take().or(own_name);
    if let Some(pythons) = poetry["dependencies"]["python"].as_str() {
        declared.requires_python = specifiers(pythons).parse().ok();
    }
    let main = requirements(&poetry["dependencies"], poetry, declared)?;
    // Beside the standard list, Poetry's only says where those come from.
    if !file["project"]["dependencies"].is_array() {
        let needed = main.iter().filter(|(_, is_optional)| !is_optional);
        declared.dependencies = needed.map(|(wanted, _)| wanted.clone()).collect();
    }
    for (extra, names) in poetry["extras"].as_object().into_iter().flatten() {
        let names = names.as_array().into_iter().flatten();
        let names = Vec::from_iter(names.filter_map(|name| normalise(name.as_str()?)));
        let mut members = Vec::from_iter(main.iter().map(|(wanted, _)| wanted.clone()));
        members.retain(|wanted| names.iter().any(|name| name == wanted.name()));
        declared.extras.extend(normalise(extra).zip(Some(members)));
    }
    let groups = poetry["group"].as_object().into_iter().flatten();
    let groups = groups.map(|(name, group)| (name.as_str(), &group["dependencies"]));
    for (name, table) in groups.chain([("dev", &poetry["dev-dependencies"])]) {
        let members = requirements(table, poetry, declared)?;
        if let Some(name) = normalise(name).filter(|_| !members.is_empty()) {
            let group = declared.groups.entry(name).or_default();
            group.extend(members.into_iter().map(|(wanted, _)| wanted));
        }
    }
    let indexes = poetry["source"].as_array().into_iter().flatten();
    let open = indexes.filter(|index| index["priority"] != "explicit");
    declared
        .indexes
        .extend(open.filter_map(|index| Some(index["url"].as_str()?.to_owned())));
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_of_bound_becomes_a_standard_one() {
        for (own, standard) in [
            ("^1.2.3", ">=1.2.3,<2"),
            ("^0.2.3", ">=0.2.3,<0.3"),
            ("^0.0", ">=0.0,<0.1"),
            ("~1.2.3", ">=1.2.3,<1.3"),
            ("~1", ">=1,<2"),
            ("1.2.*", "==1.2.*"),
            (">= 1, != 1.5 <2", ">=1,!=1.5,<2"),
            ("^1 || ^2", ">=1,<3"),
            ("*", ""),
        ] {
            assert_eq!(specifiers(own), standard, "{own}");
        }
    }

    #[test]
    fn a_table_gives_extras_and_a_marker() {
        let entry = json!({"version": "1", "extras": ["x"], "python": "<3.11"});
        let wanted = requirement("a", &entry).unwrap().to_string();
        assert_eq!(wanted, "a[x]==1 ; (python_version < '3.11')");
    }
}
