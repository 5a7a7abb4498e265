//! A project's files, as they are now or as a commit has them.

use std::path::{Component, Path, PathBuf};

use anyhow::Result;

use crate::host::files;
use crate::host::folder::checkout::Checkout;
use crate::model::failure::usage;
use crate::model::folder::declared::Declared;
use crate::model::folder::pyproject::read_pyproject;
use crate::model::folder::setup_files::add_setup_files;
use crate::model::folder::source::Source;
use crate::model::limits::REQUIREMENTS_BYTES;
use crate::model::probe::script;
use crate::model::text;

#[derive(Clone)]
pub struct ProjectFiles {
    /// A project may be a stranger's, so no path or link in it is followed out of here.
    pub boundary: PathBuf,
    pub commit: Option<(Checkout, String)>,
}

pub fn joined(folder: &Path, path: &str) -> PathBuf {
    let mut joined = PathBuf::new();
    for part in folder.join(path).components() {
        match part {
            Component::ParentDir => drop(joined.pop()),
            part => joined.push(part),
        }
    }
    joined
}

/// With a folder's path made absolute.
pub fn seen_from(folder: &Path, source: Source) -> Source {
    match source {
        Source::Folder(path) => Source::Folder(joined(folder, &path).display().to_string()),
        other => other,
    }
}

impl ProjectFiles {
    pub fn may_read(&self, path: &Path) -> bool {
        let real = path.canonicalize();
        real.is_ok_and(|real| real.starts_with(&self.boundary))
    }

    fn bytes(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        match &self.commit {
            Some((checkout, commit)) => Ok(checkout.content(commit, path)),
            None if !path.is_file() => Ok(None),
            None if self.may_read(path) => {
                files::read(path, REQUIREMENTS_BYTES, "project's file").map(Some)
            }
            None => Err(usage(
                format!("{} lies outside the project", path.display()),
                "copy it into the project",
            )),
        }
    }

    /// `None` if there is no such file.
    pub fn text(&self, path: &Path) -> Result<Option<String>> {
        let text = self.bytes(path)?.map(|bytes| text::decode(&bytes));
        text.transpose().map_err(|why| why.in_file(path.display()))
    }

    pub fn declared(&self, folder: &Path) -> Result<Declared> {
        let path = folder.join("pyproject.toml");
        let mut declared = read_pyproject(&self.text(&path)?.unwrap_or_default())
            .map_err(|why| usage(format!("{}: {why}", path.display()), "correct that file"))?;
        let settings = self.text(&folder.join("setup.cfg"))?.unwrap_or_default();
        let program = self.bytes(&folder.join("setup.py"))?;
        // Many an application has a setup.cfg for its linter alone.
        if program.is_some() || settings.contains("[options]") {
            let program = script::decode(&program.unwrap_or_default());
            add_setup_files(
                &format!("{settings}\n{}", program.unwrap_or_default()),
                &mut declared,
            );
            declared.is_package = true;
        }
        for source in declared.sources.values_mut() {
            *source = seen_from(folder, source.clone());
        }
        Ok(declared)
    }
}
