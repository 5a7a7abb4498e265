//! Reads pyproject.toml: the standard tables, and uv's.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::model::folder::declared::Declared;
use crate::model::folder::poetry::add_poetry;
use crate::model::folder::source::Source;
use crate::model::package::requirement::{Requirement, normalise};

const DEEPEST_INCLUDE: usize = 16;

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    items(list).filter_map(Value::as_str)
}

fn by_name(table: &Value) -> BTreeMap<String, &Value> {
    let entries = table.as_object().into_iter().flatten();
    entries
        .filter_map(|(key, value)| Some((normalise(key)?, value)))
        .collect()
}

fn requirements(list: &Value, declared: &mut Declared) -> Result<Vec<Requirement>, String> {
    texts(list).map(|text| declared.requirement(text)).collect()
}

fn group(
    name: &str,
    groups: &BTreeMap<String, &Value>,
    depth: usize,
    declared: &mut Declared,
) -> Result<Vec<Requirement>, String> {
    let list = groups.get(name).filter(|_| depth < DEEPEST_INCLUDE);
    let list = list.ok_or(format!("the group `{name}` is missing, or includes itself"))?;
    let mut all = requirements(list, declared)?;
    for included in items(list).filter_map(|item| normalise(item["include-group"].as_str()?)) {
        all.extend(group(&included, groups, depth + 1, declared)?);
    }
    Ok(all)
}

fn add_uv(uv: &Value, declared: &mut Declared) -> Result<(), String> {
    let development = requirements(&uv["dev-dependencies"], declared)?;
    if !development.is_empty() {
        let own = declared.groups.entry("dev".into()).or_default();
        own.extend(development);
    }
    declared.default_groups = texts(&uv["default-groups"]).filter_map(normalise).collect();
    declared.constraints = requirements(&uv["constraint-dependencies"], declared)?;
    declared.members = texts(&uv["workspace"]["members"])
        .map(String::from)
        .collect();
    declared.is_package = uv["package"].as_bool().unwrap_or(declared.is_package);
    let open = items(&uv["index"]).filter(|index| index["explicit"] != true);
    let urls = open.map(|index| &index["url"]).chain([&uv["index-url"]]);
    let urls = urls.chain(items(&uv["extra-index-url"]));
    declared
        .indexes
        .extend(urls.filter_map(Value::as_str).map(String::from));
    for (name, source) in by_name(&uv["sources"]) {
        // Of several, which differ by marker, any that is not public keeps a namesake out.
        let source = items(source).next().unwrap_or(source);
        let index = items(&uv["index"]).find(|index| index["name"] == source["index"]);
        let source = match () {
            () if source["workspace"] == true => {
                declared.from_workspace.insert(name);
                continue;
            }
            () if let Some(path) = source["path"].as_str() => Source::of_address(path),
            () if source["git"].is_string() => Source::Repository,
            () if source["index"].is_string() => {
                Source::of_index(index.and_then(|it| it["url"].as_str()).unwrap_or_default())
            }
            () => Source::File,
        };
        declared.sources.insert(name, source);
    }
    Ok(())
}

pub fn read_pyproject(text: &str) -> Result<Declared, String> {
    let file: Value = toml::from_str(text).map_err(|error| error.to_string())?;
    let project = &file["project"];
    let is_dynamic = texts(&project["dynamic"]).any(|key| key == "dependencies");
    let mut declared = Declared {
        name: project["name"].as_str().and_then(normalise),
        version: project["version"]
            .as_str()
            .and_then(|text| text.parse().ok()),
        is_package: is_dynamic || (file["build-system"].is_object() && project.is_object()),
        requires_python: project["requires-python"]
            .as_str()
            .and_then(|text| text.parse().ok()),
        ..Declared::default()
    };
    declared.dependencies = requirements(&project["dependencies"], &mut declared)?;
    for (name, list) in by_name(&project["optional-dependencies"]) {
        let list = requirements(list, &mut declared)?;
        declared.extras.insert(name, list);
    }
    let mut groups = by_name(&file["tool"]["pdm"]["dev-dependencies"]);
    groups.extend(by_name(&file["dependency-groups"]));
    for name in groups.keys() {
        let list = group(name, &groups, 0, &mut declared)?;
        declared.groups.insert(name.clone(), list);
    }
    if let Some(module) = file["tool"]["flit"]["metadata"]["module"].as_str() {
        (declared.name, declared.is_package) = (normalise(module), true);
    }
    add_uv(&file["tool"]["uv"], &mut declared)?;
    add_poetry(&file, &mut declared)?;
    Ok(declared)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_has_those_that_it_includes_and_cannot_include_itself() {
        let groups = "[dependency-groups]\nA = ['x']\nb = ['y', {include-group = 'a'}]\n";
        let declared = read_pyproject(groups).unwrap();
        let names = Vec::from_iter(declared.groups["b"].iter().map(Requirement::name));
        assert_eq!(names, ["y", "x"]);
        let circle = groups.replace("['x']", "[{include-group = 'b'}]");
        assert!(read_pyproject(&circle).unwrap_err().contains("itself"));
    }

    #[test]
    fn sources_are_kept_by_name() {
        let declared = read_pyproject(
            "[project]\nname = 'p'\ndependencies = ['d @ https://example.org/d.zip']\n\
             [tool.uv]\nindex = [{name = 'own', url = 'https://example.org/s', explicit = true}]\n\
             sources = {a = {git = 'x'}, b = {path = '../b'}, c = {index = 'own'}, e = {workspace = true}}",
        )
        .unwrap();
        let wanted = [
            Source::Repository,
            Source::Folder("../b".into()),
            Source::of_index("https://example.org/s"),
            Source::File,
        ];
        assert_eq!(Vec::from_iter(declared.sources.into_values()), wanted);
        assert!(declared.from_workspace.contains("e"));
        assert!(declared.indexes.is_empty() && !declared.is_package);
    }
}
