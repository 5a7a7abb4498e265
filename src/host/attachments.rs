//! Reads the files that come with a probe. Nothing outside what was named is read.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::{DirEntry, WalkDir};

use crate::host::files;
use crate::model::event::Events;
use crate::model::failure::usage;
use crate::model::limits::{ATTACHED_BYTES, ATTACHED_FILES};
use crate::model::probe::attachment::{Attachment, downward};
use crate::model::probe::file::ProbeFile;
use crate::model::units::show_size;

/// Left out of a named folder. One holds stale bytecode, and the other may hold logins.
const NEVER_WANTED: [&str; 2] = ["__pycache__", ".git"];

pub struct Attacher<'a> {
    pub file: &'a mut ProbeFile,
    pub events: &'a Events,
    /// The store and the cache, which change with every run.
    pub own_folders: &'a [PathBuf],
    pub bytes: u64,
}

fn unreadable(path: &Path, error: impl std::fmt::Display) -> anyhow::Error {
    usage(
        format!("cannot read {}: {error}", path.display()),
        "check the path given to --file, or in `files`",
    )
}

pub fn real_path(path: &Path) -> Result<PathBuf> {
    fs::canonicalize(path).map_err(|error| unreadable(path, error))
}

fn joined(folder: &str, name: &str) -> String {
    format!("{}/{name}", folder.trim_end_matches('/'))
        .trim_start_matches('/')
        .to_owned()
}

impl Attacher<'_> {
    fn too_much(path: &Path) -> anyhow::Error {
        usage(
            format!(
                "{} takes the probe's files over the limit of {} or {ATTACHED_FILES} files",
                path.display(),
                show_size(ATTACHED_BYTES)
            ),
            "every record holds them, so name only those that the bug needs, or have the script make its data",
        )
    }

    fn add(&mut self, source: &Path, path: String, content: &[u8], executable: bool) -> Result<()> {
        let count = self.file.workload.files.len();
        if !self.file.attach(path.clone(), content, executable) {
            return Err(usage(
                format!(
                    "two files would be `{path}`, one of them {}",
                    source.display()
                ),
                "give one another name, with --file PATH=DEST",
            ));
        }
        if self.file.workload.files.len() > count {
            self.bytes += content.len() as u64;
        }
        if self.bytes > ATTACHED_BYTES || self.file.workload.files.len() > ATTACHED_FILES {
            return Err(Self::too_much(source));
        }
        Ok(())
    }

    pub fn add_file(&mut self, source: &Path, path: String) -> Result<()> {
        let content = files::read_within(source, ATTACHED_BYTES)
            .map_err(|error| unreadable(source, error))?;
        let content = content.ok_or_else(|| Self::too_much(source))?;
        let executable =
            fs::metadata(source).is_ok_and(|found| found.permissions().mode() & 0o100 != 0);
        self.add(source, path, &content, executable)
    }

    fn is_wanted(&self, found: &DirEntry) -> bool {
        let is_own = self
            .own_folders
            .iter()
            .any(|own| fs::canonicalize(own).is_ok_and(|own| own == found.path()));
        found.depth() == 0
            || !(is_own || NEVER_WANTED.iter().any(|name| found.file_name() == *name))
    }

    fn add_entry(&mut self, root: &Path, found: &DirEntry, path: String) -> Result<()> {
        let real = fs::canonicalize(found.path())
            .ok()
            .filter(|real| real.starts_with(root));
        if found.file_type().is_dir() {
            if !path.is_empty() && files::children(found.path()).is_empty() {
                self.add(found.path(), path + "/", b"", false)?;
            }
        } else if let Some(real) = real.filter(|real| real.is_file()) {
            if fs::canonicalize(&self.file.path).ok().as_ref() != Some(&real)
                || Some(&*path) != self.file.workload.form.file_name()
            {
                self.add_file(&real, path)?;
            }
        } else {
            self.events.warn(format!("`{path}` is left out: it is neither a file nor a link to a file in the folder that was named"));
        }
        Ok(())
    }

    fn add_folder(&mut self, source: &Path, destination: &str) -> Result<()> {
        let root = real_path(source)?;
        let mut walk = WalkDir::new(&root).sort_by_file_name().into_iter();
        while let Some(found) = walk.next() {
            let found = found.map_err(|error| unreadable(source, error))?;
            if !self.is_wanted(&found) {
                if found.file_type().is_dir() {
                    walk.skip_current_dir();
                }
                continue;
            }
            let Some(inner) = downward(found.path().strip_prefix(&root)?) else {
                return Err(usage(
                    format!("the name of {} is not UTF-8", found.path().display()),
                    "rename it",
                ));
            };
            let path = joined(destination, &inner).trim_end_matches('/').to_owned();
            self.add_entry(&root, &found, path)?;
        }
        Ok(())
    }

    /// `usual` is its place if it names no other.
    fn add_attachment(
        &mut self,
        source: &Path,
        attachment: &Attachment,
        usual: String,
    ) -> Result<()> {
        let destination = attachment.destination.clone().unwrap_or(usual);
        if source.is_dir() {
            return self.add_folder(source, &destination);
        }
        if destination.is_empty() || destination.ends_with('/') {
            let name = source.file_name().unwrap_or_default().to_string_lossy();
            return self.add_file(source, joined(&destination, &name));
        }
        self.add_file(source, destination)
    }

    /// What is below the script's folder keeps its path from there, as the script knew it.
    pub fn add_named(&mut self, attachment: &Attachment) -> Result<()> {
        let source = &attachment.path;
        let (absolute, folder) = (
            std::path::absolute(source)?,
            std::path::absolute(self.file.folder())?,
        );
        let from_script = absolute.strip_prefix(folder).ok().and_then(downward);
        let name = source
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let usual = from_script.or_else(|| downward(source)).unwrap_or(name);
        self.add_attachment(source, attachment, usual)
    }

    pub fn add_those_of_the_header(&mut self) -> Result<()> {
        for attachment in self.file.attachments.clone() {
            let source = self.file.folder().join(&attachment.path);
            self.require_beside_the_probe(&source)?;
            self.add_attachment(
                &source,
                &attachment,
                downward(&attachment.path).unwrap_or_default(),
            )?;
        }
        Ok(())
    }

    pub fn require_beside_the_probe(&self, source: &Path) -> Result<()> {
        if real_path(source)?.starts_with(real_path(self.file.folder())?) {
            return Ok(());
        }
        Err(usage(
            format!(
                "{} is a link that leads out of the probe's folder",
                source.display()
            ),
            "if you want it in the record, name it with --file",
        ))
    }
}
