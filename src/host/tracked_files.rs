//! What git would track in a folder, less virtual environments and files of logins.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

use crate::host::files;
use crate::model::limits::ATTACHED_BYTES;
use crate::model::privacy::private_files::{
    ENVIRONMENT_MARKS, Private, has_login_name, holds_keys, is_login_folder,
};

pub fn is_environment(folder: &Path) -> bool {
    let mut marks = ENVIRONMENT_MARKS.iter();
    marks.any(|mark| folder.join(mark).exists())
}

/// Walks `root` by git's rules, which hold outside a repository too. `root` itself is never ignored.
pub fn walker(root: &Path) -> WalkBuilder {
    let repository = root.ancestors().find(|folder| folder.join(".git").exists());
    let mut builder = WalkBuilder::new(root);
    builder
        .hidden(false)
        .ignore(false)
        // Inside a repository, this stops at its top as git does.
        .require_git(repository.is_some())
        .current_dir(repository.unwrap_or(root))
        .sort_by_file_name(Ord::cmp);
    builder
}

/// Why an entry of a folder is private, whatever git says of it. No file is read.
pub fn private_by_name(path: &Path) -> Option<Private> {
    let name = path.file_name()?.to_string_lossy();
    match path.is_dir() {
        true if is_environment(path) => Some(Private::Environment),
        true => is_login_folder(&name).then_some(Private::Logins),
        false => has_login_name(&name).then_some(Private::Logins),
    }
}

pub fn has_keys_inside(file: &Path) -> bool {
    let content = files::read_within(file, ATTACHED_BYTES).ok().flatten();
    content.is_some_and(|content| holds_keys(&content))
}

/// Why the folder `root` would not bring the file at `path`, or that which `path` is a link to.
pub fn why_left_out(root: &Path, path: &str) -> Option<Private> {
    let root = fs::canonicalize(root).ok()?;
    let named = root.join(path);
    let real = fs::canonicalize(&named).ok()?;
    let mut way = BTreeSet::<PathBuf>::new();
    for end in [&named, &real] {
        let below_root = |step: &&Path| step.starts_with(&root) && *step != root;
        way.extend(end.ancestors().take_while(below_root).map(PathBuf::from));
    }
    if let Some(why) = way.iter().find_map(|step| private_by_name(step)) {
        return Some(why);
    }
    if has_keys_inside(&real) {
        return Some(Private::Logins);
    }
    let mut walk = walker(&root);
    walk.filter_entry(move |found| way.contains(found.path()));
    let mut reached = walk.build().flatten();
    (!reached.any(|found| found.path() == real)).then_some(Private::Ignored)
}

/// As seen from the probe's folder or the current one, if the file is below either.
pub fn is_ignored(file: &Path, probes_folder: &Path) -> bool {
    let Ok(real) = fs::canonicalize(file) else {
        return false;
    };
    let roots = [
        probes_folder,
        Path::new("."),
        real.parent().unwrap_or(&real),
    ];
    roots.iter().flat_map(fs::canonicalize).any(|root| {
        let inner = real.strip_prefix(&root).ok().and_then(Path::to_str);
        inner.is_some_and(|inner| why_left_out(&root, inner) == Some(Private::Ignored))
    })
}
