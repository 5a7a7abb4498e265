//! The user's project as a commit has it, or with other content in some files, made in the cache.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::host::cache::Cache;
use crate::host::files;
use crate::host::folder::checkout::{Checkout, Kind};
use crate::host::folder::files::ProjectFiles;
use crate::host::folder::project::UserProject;
use crate::model::change::added_tests::ChangedFile;
use crate::model::failure::usage;
use crate::model::limits::PROJECT_BYTES;
use crate::model::probe::script;

const LARGE_FILE_POINTER: &[u8] = b"version https://git-lfs";

pub struct ProjectCopy {
    /// With the working tree's lock and groups.
    pub project: UserProject,
    /// What stands for the top of the checkout.
    top: PathBuf,
    _folder: TempDir,
}

fn folders_of(project: &UserProject) -> BTreeSet<&Path> {
    let folders = project.packages.values().map(|it| it.0.as_path());
    let beside = folders
        .filter(|it| it.starts_with(&project.files.boundary) && !it.starts_with(&project.root));
    beside.chain([project.root.as_path()]).collect()
}

/// From the top of the checkout.
fn paths_of(project: &UserProject) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for folder in folders_of(project) {
        for path in project.files_in(folder)? {
            paths.push(path.strip_prefix(&project.files.boundary)?.to_owned());
        }
    }
    Ok(paths)
}

/// A link is its target, and is never followed.
fn content(path: &Path) -> Option<(Kind, Vec<u8>)> {
    if let Ok(target) = fs::read_link(path) {
        return Some((Kind::Link, target.as_os_str().as_bytes().into()));
    }
    let is_executable = fs::metadata(path).ok()?.permissions().mode() & 0o100 != 0;
    let kind = if is_executable {
        Kind::Program
    } else {
        Kind::File
    };
    Some((kind, files::read_within(path, PROJECT_BYTES).ok()??))
}

impl ProjectCopy {
    fn empty(original: &UserProject, cache: &Cache) -> Result<Self> {
        let folder = TempDir::new_in(cache.work()).context("cannot write to the cache")?;
        let (top, mut project) = (folder.path().canonicalize()?, original.clone());
        let folders = project.packages.values_mut().map(|it| &mut it.0);
        for path in folders.chain([&mut project.folder, &mut project.root]) {
            if let Ok(inside) = path.strip_prefix(&original.files.boundary) {
                *path = top.join(inside).components().collect();
            }
        }
        project.copied_to = Some(top.clone());
        Ok(Self {
            project,
            top,
            _folder: folder,
        })
    }

    pub fn of_working_tree(project: &UserProject, cache: &Cache) -> Result<Self> {
        let copy = Self::empty(project, cache)?;
        for path in paths_of(project)? {
            copy.take(&path)?;
        }
        Ok(copy)
    }

    /// Submodules, and files that Git LFS keeps, are as the working tree has them.
    pub fn of_commit(
        project: &UserProject,
        checkout: &Checkout,
        commit: &str,
        cache: &Cache,
    ) -> Result<Self> {
        let (mut copy, folders) = (Self::empty(project, cache)?, folders_of(project));
        let is_wanted = |path: &Path| {
            folders
                .iter()
                .any(|it| checkout.top.join(path).starts_with(it))
        };
        let (own, mut elsewhere) = (paths_of(project)?, Vec::new());
        checkout.each_file(commit, cache, &is_wanted, |path, kind, bytes| {
            if kind == Kind::Submodule || bytes.starts_with(LARGE_FILE_POINTER) {
                elsewhere.push(path.to_owned());
                return Ok(());
            }
            copy.write(path, kind, bytes)
        })?;
        for path in own
            .iter()
            .filter(|it| elsewhere.iter().any(|top| it.starts_with(top)))
        {
            copy.take(path)?;
        }
        if !copy.project.folder.is_dir() {
            return Err(usage(
                format!("{} is not there at that ref", project.folder.display()),
                "name a ref that has the project",
            ));
        }
        let files = ProjectFiles {
            boundary: copy.top.clone(),
            commit: None,
        };
        copy.project
            .packages
            .retain(|_, (folder, _)| folder.is_dir());
        for (folder, declared) in copy
            .project
            .packages
            .values_mut()
            .filter(|it| it.0.starts_with(&copy.top))
        {
            let is_package = declared.is_package;
            *declared = files.declared(folder)?;
            declared.is_package = is_package;
        }
        Ok(copy)
    }

    /// `path` is from the top of the checkout. A commit may be a stranger's, so nothing is written through a link.
    pub fn write(&self, path: &Path, kind: Kind, bytes: &[u8]) -> Result<()> {
        let mut place = self.top.clone();
        for part in path.components() {
            let Component::Normal(name) = part else {
                return Ok(());
            };
            fs::create_dir_all(&place)?;
            place.push(name);
            if fs::symlink_metadata(&place).is_ok_and(|it| !it.is_dir()) {
                fs::remove_file(&place)?;
            }
        }
        if place.is_dir() {
            fs::remove_dir_all(&place)?;
        }
        if kind == Kind::Link {
            return Ok(symlink(std::ffi::OsStr::from_bytes(bytes), &place)?);
        }
        fs::write(&place, bytes).context("cannot write to the cache")?;
        let mode = if kind == Kind::Program { 0o755 } else { 0o644 };
        Ok(fs::set_permissions(
            &place,
            fs::Permissions::from_mode(mode),
        )?)
    }

    /// Makes one file as the working tree has it.
    pub fn take(&self, path: &Path) -> Result<()> {
        let original = self.project.files.boundary.join(path);
        let (kind, bytes) = content(&original).ok_or_else(|| {
            usage(
                format!("cannot read {}", original.display()),
                "make it readable, or list it in .gitignore",
            )
        })?;
        self.write(path, kind, &bytes)
    }

    /// The files that `project` adds to this copy, or has otherwise.
    pub fn changes_in(&self, project: &UserProject) -> Result<Vec<ChangedFile>> {
        let mut changed = Vec::new();
        for path in paths_of(project)? {
            let here = self.top.join(&path);
            let is_in_place = here
                .parent()
                .is_some_and(|it| it.canonicalize().is_ok_and(|real| real == it));
            let old = is_in_place.then(|| content(&here)).flatten();
            let new = content(&project.files.boundary.join(&path));
            if old == new {
                continue;
            }
            let [old, new] = [old, new].map(|side| {
                let code = side.filter(|_| path.extension().is_some_and(|it| it == "py"));
                code.and_then(|it| script::decode(&it.1).ok())
                    .unwrap_or_default()
            });
            changed.extend(path.to_str().map(|path| ChangedFile {
                path: path.into(),
                old,
                new,
            }));
        }
        Ok(changed)
    }
}
