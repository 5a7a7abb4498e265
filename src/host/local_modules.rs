//! Finds the modules that a script imports from beside itself.

use std::fs;
use std::path::Path;

use anyhow::Result;
use walkdir::WalkDir;

use crate::host::attachments::Attacher;
use crate::model::probe::attachment::downward;
use crate::model::probe::outline::Outline;
use crate::model::probe::script;

/// The paths, from `folder`, of the Python files that importing `name` may need.
fn files_of(folder: &Path, name: &str) -> Vec<String> {
    let mut path = String::new();
    // A folder with no `__init__.py` may be any folder, so of that only what is named is taken.
    for part in name.split('.') {
        path += part;
        if folder.join(&path).join("__init__.py").is_file() {
            let walk = WalkDir::new(folder.join(&path))
                .sort_by_file_name()
                .into_iter()
                .flatten();
            let paths = walk.filter_map(|found| downward(found.path().strip_prefix(folder).ok()?));
            return paths
                .filter(|path| path.ends_with(".py") && folder.join(path).is_file())
                .collect();
        }
        if folder.join(format!("{path}.py")).is_file() {
            return vec![format!("{path}.py")];
        }
        path.push('/');
    }
    Vec::new()
}

/// Whether `import name` would find a module or a package in `folder`.
pub fn is_local_module(folder: &Path, name: &str, script: &Path) -> bool {
    let found = files_of(folder, name);
    found
        .first()
        .is_some_and(|path| !is_same_file(&folder.join(path), script))
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    fs::canonicalize(a).ok() == fs::canonicalize(b).ok()
}

/// Follows `imports` from module to module, and adds what it meets to them. Gives the paths added.
pub fn add_local_modules(
    attacher: &mut Attacher,
    imports: &mut Vec<String>,
) -> Result<Vec<String>> {
    let (folder, mut added, mut next) = (attacher.file.folder().to_owned(), Vec::new(), 0);
    while let Some(name) = imports.get(next).cloned() {
        next += 1;
        for path in files_of(&folder, &name) {
            let source = folder.join(&path);
            if attacher.file.workload.files.contains_key(&path)
                || is_same_file(&source, &attacher.file.path)
                || !attacher.add_module(&path)?
            {
                continue;
            }
            let bytes = attacher.file.probe.files[&path].bytes().unwrap_or_default();
            let code = script::decode(&bytes).map_err(|why| why.in_file(source.display()))?;
            imports.extend(Outline::of(&code).imports);
            added.push(path);
        }
    }
    Ok(added)
}
