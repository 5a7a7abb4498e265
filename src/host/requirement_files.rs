//! Reads a file of requirements or a lock file, with the files that it includes.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::host::files;
use crate::model::event::Events;
use crate::model::failure::usage;
use crate::model::limits::REQUIREMENTS_BYTES;
use crate::model::package::lock_files::{looks_like_a_lock_file, parse_lock_file};
use crate::model::package::requirement::Requirement;
use crate::model::package::requirement_list::RequirementList;
use crate::model::text;

const FORMATS: &str = "correct that line; a requirements file, the output of `pip freeze` or `pip list`, \
                       uv.lock, pylock.toml and poetry.lock are read";
const MOST_FILES: usize = 100;

pub fn read_from_disk(path: &Path) -> Result<Vec<u8>> {
    files::read(path, REQUIREMENTS_BYTES, "requirements file")
}

fn parse(path: &Path, bytes: &[u8]) -> Result<RequirementList> {
    let text = text::decode(bytes).map_err(|why| why.in_file(path.display()))?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if ["Pipfile", "pyproject.toml", "setup.", "environment.y"]
        .iter()
        .any(|start| name.starts_with(start))
    {
        return Err(usage(
            format!("{} is of a kind that is not read", path.display()),
            "give the output of `pip freeze` in that environment",
        ));
    }
    let list = if looks_like_a_lock_file(&text) {
        parse_lock_file(&text)
    } else {
        RequirementList::parse(&text)
    };
    list.map_err(|why| usage(format!("{}:{why}", path.display()), FORMATS))
}

/// `read` gives a file's bytes.
pub fn requirements_in(
    first: &Path,
    read: impl Fn(&Path) -> Result<Vec<u8>>,
    events: &Events,
) -> Result<Vec<Requirement>> {
    let (mut paths, mut next): (Vec<PathBuf>, usize) = (vec![first.into()], 0);
    let (mut requirements, mut contents) = (Vec::new(), Vec::new());
    while let Some(path) = paths.get(next).cloned() {
        next += 1;
        let bytes = read(&path)?;
        // Files may include each other, under any spelling of their paths.
        let real = (path.canonicalize().unwrap_or(path.clone()), bytes);
        if contents.contains(&real) {
            continue;
        }
        if contents.len() == MOST_FILES {
            return Err(usage(
                format!("{} includes over {MOST_FILES} files", first.display()),
                "give the output of `pip freeze`",
            ));
        }
        let list = parse(&path, &real.1)?;
        contents.push(real);
        if !list.skipped.is_empty() {
            events.note(format!(
                "{}: skipped {}, since options, paths and addresses are never followed",
                path.display(),
                list.skipped.join(", ")
            ));
        }
        paths.extend(
            list.includes
                .iter()
                .map(|name| path.with_file_name("").join(name)),
        );
        requirements.extend(list.requirements);
    }
    Ok(requirements)
}
