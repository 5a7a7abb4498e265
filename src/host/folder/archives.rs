//! Packs a project's files: all of them for its tests, and each package's own for its build.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pep440_rs::Version;
use zip::write::{SimpleFileOptions, ZipWriter};

use crate::host::blob::Blob;
use crate::host::cache::Cache;
use crate::host::folder::checkout::Checkout;
use crate::host::folder::files::joined;
use crate::host::folder::needs::LOCK_FILES;
use crate::host::tracked_files::{private_by_name, walker};
use crate::host::tree_tar::TreeTar;
use crate::model::failure::usage;
use crate::model::folder::declared::Declared;
use crate::model::limits::PROJECT_BYTES;
use crate::model::units::show_size;

const MADE_BY_TOOLS: [&str; 8] = [
    ".git",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".tox",
    ".nox",
    "node_modules",
];

/// Those that git tracks, and those that it would, but for logins and virtual environments.
pub fn files_in(root: &Path, left_out: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
    let (mut walk, own) = (walker(root), left_out.to_vec());
    walk.filter_entry(move |found| {
        !MADE_BY_TOOLS.iter().any(|name| found.file_name() == *name)
            && !own.iter().any(|folder| folder == found.path())
            && private_by_name(found.path()).is_none()
    });
    let mut paths = BTreeSet::from_iter(
        Checkout::around(root)
            .iter()
            .flat_map(Checkout::tracked_files),
    );
    for found in walk.build() {
        paths.insert(found.context("cannot read the project")?.into_path());
    }
    paths.retain(|path| {
        // A tracked file may be gone, or lie below what has since become a link.
        let is_in_place = path
            .parent()
            .is_some_and(|it| it.canonicalize().is_ok_and(|real| real == it));
        let is_of_ours = left_out
            .iter()
            .any(|it| it != root && it.starts_with(root) && path.starts_with(it));
        let kind = fs::symlink_metadata(path).map(|it| it.file_type());
        path.starts_with(root)
            && is_in_place
            && !is_of_ours
            && kind.is_ok_and(|it| it.is_file() || it.is_symlink())
    });
    Ok(paths)
}

/// An edit to any other file builds nothing again.
pub fn is_needed_to_build(inside: &Path) -> bool {
    let name = inside.file_name().unwrap_or_default().to_string_lossy();
    let is_a_test =
        name.starts_with("test_") || name.ends_with("_test.py") || name == "conftest.py";
    let is_among_tests = inside.starts_with("tests") || inside.starts_with("test");
    !(LOCK_FILES.contains(&&*name) || (is_a_test && is_among_tests))
}

/// With `top` as the folder that holds them.
pub fn archive<'a>(
    root: &Path,
    paths: impl IntoIterator<Item = &'a PathBuf>,
    top: &str,
    cache: &Cache,
) -> Result<Blob> {
    let (file, mut bytes) = (cache.temporary()?, 0);
    let mut tar = TreeTar::new(BufWriter::new(file.as_file()));
    tar.folder(top, 0o755)?;
    for path in paths {
        let name = format!("{top}/{}", path.strip_prefix(root)?.display());
        let about = fs::symlink_metadata(path)?;
        if let Ok(target) = fs::read_link(path) {
            let target = target.to_string_lossy();
            if !target.starts_with('/')
                && joined(&path.with_file_name(""), &target).starts_with(root)
            {
                tar.link(&name, &target)?;
            }
            continue;
        }
        bytes += about.len();
        if bytes > PROJECT_BYTES {
            return Err(usage(
                format!(
                    "the project is over {} at {}",
                    show_size(PROJECT_BYTES),
                    path.display()
                ),
                "list what its tests do not need in .gitignore",
            ));
        }
        File::open(path)
            .and_then(|content| {
                tar.stream(
                    &name,
                    about.permissions().mode() & 0o100 != 0,
                    about.len(),
                    content,
                )
            })
            .map_err(|why| {
                usage(
                    format!("cannot read {}: {why}", path.display()),
                    "make it readable, or list it in .gitignore",
                )
            })?;
    }
    tar.finish()?.flush()?;
    cache.keep(file)
}

/// The file name and content of a wheel that has an application's dependencies, and puts `folder` on Python's path.
pub fn application_wheel(
    (name, version): (&str, &Version),
    declared: &Declared,
    folder: &str,
    cache: &Cache,
) -> Result<(String, Blob)> {
    let mut metadata = format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n");
    for wanted in &declared.dependencies {
        writeln!(metadata, "Requires-Dist: {wanted}")?;
    }
    for (extra, members) in &declared.extras {
        writeln!(metadata, "Provides-Extra: {extra}")?;
        for wanted in members.iter().map(ToString::to_string) {
            let (head, marker) = wanted.split_once(';').unwrap_or((&wanted, "os_name != ''"));
            writeln!(
                metadata,
                "Requires-Dist: {head} ; ({marker}) and extra == '{extra}'"
            )?;
        }
    }
    let stem = format!("{}-{version}", name.replace('-', "_"));
    let members = [
        (format!("{stem}.pth"), format!("{folder}\n{folder}/src\n")),
        (format!("{stem}.dist-info/METADATA"), metadata),
        (
            format!("{stem}.dist-info/WHEEL"),
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".into(),
        ),
        (
            format!("{stem}.dist-info/RECORD"),
            format!("{stem}.pth,,\n"),
        ),
    ];
    let mut zip = ZipWriter::new(cache.temporary()?);
    let options = SimpleFileOptions::default().last_modified_time(zip::DateTime::default());
    for (path, text) in members {
        zip.start_file(path, options)?;
        zip.write_all(text.as_bytes())?;
    }
    Ok((
        format!("{stem}-py3-none-any.whl"),
        cache.keep(zip.finish()?)?,
    ))
}
