//! Reads the files that come with a probe. Nothing outside what was named is read.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ignore::DirEntry;

use crate::host::files;
use crate::host::tracked_files::{
    has_keys_inside, is_environment, is_ignored, private_by_name, walker, why_left_out,
};
use crate::model::event::Events;
use crate::model::failure::usage;
use crate::model::limits::{ATTACHED_BYTES, ATTACHED_FILES};
use crate::model::privacy::masking::Masker;
use crate::model::privacy::private_files::Private;
use crate::model::probe::attachment::{Attachment, downward};
use crate::model::probe::file::ProbeFile;
use crate::model::units::show_size;

/// Left out of a named folder. One holds stale bytecode, and the other may hold logins.
const NEVER_WANTED: [&str; 2] = ["__pycache__", ".git"];

/// For each reason to leave files out.
const MOST_LISTED: usize = 5;

pub struct Attacher<'a> {
    pub file: &'a mut ProbeFile,
    pub events: &'a Events,
    /// The store and the cache, which change with every run.
    pub own_folders: &'a [PathBuf],
    /// Masks the credentials among the variables. No folder brings a file that holds one.
    pub credentials: Masker,
    pub bytes: u64,
    /// By their paths in the working folder.
    pub left_out: BTreeMap<String, Private>,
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

/// Nothing of it would be brought, which cannot be what was meant.
fn refuse_private_folder(source: &Path, real: &Path) -> Result<()> {
    let source = source.display();
    if is_environment(real) {
        return Err(usage(
            format!("{source} is a virtual environment, which no record may hold"),
            "give its `pip freeze` to --requirements, and name any file that the bug needs by itself",
        ));
    }
    if private_by_name(real).is_some() || real.ends_with(".git") {
        return Err(usage(
            format!("{source} is a folder that may hold logins or keys, and records are public"),
            "name any file that the bug needs by itself",
        ));
    }
    Ok(())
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

    fn add_file(&mut self, source: &Path, path: String) -> Result<()> {
        let content = files::read_within(source, ATTACHED_BYTES)
            .map_err(|error| unreadable(source, error))?;
        let content = content.ok_or_else(|| Self::too_much(source))?;
        let executable =
            fs::metadata(source).is_ok_and(|found| found.permissions().mode() & 0o100 != 0);
        self.add(source, path, &content, executable)
    }

    fn holds_credential(&self, file: &Path) -> bool {
        if self.credentials.is_empty() {
            return false;
        }
        let content = files::read_within(file, ATTACHED_BYTES).ok().flatten();
        content.is_some_and(|content| self.credentials.bytes(&content) != content)
    }

    /// Adds a file that nobody named, unless it is private. Gives whether it was added.
    fn add_unless(
        &mut self,
        private: Option<Private>,
        source: &Path,
        path: String,
    ) -> Result<bool> {
        match private.or_else(|| self.holds_credential(source).then_some(Private::Logins)) {
            Some(why) => {
                self.left_out.insert(path, why);
                Ok(false)
            }
            None => self.add_file(source, path).map(|()| true),
        }
    }

    /// A module from the probe's folder, under the rules for any folder. Gives whether it was added.
    pub fn add_module(&mut self, path: &str) -> Result<bool> {
        let source = self.file.folder().join(path);
        self.require_beside_the_probe(&source)?;
        self.add_unless(why_left_out(self.file.folder(), path), &source, path.into())
    }

    fn add_entry(&mut self, root: &Path, found: &DirEntry, path: String) -> Result<()> {
        let real = fs::canonicalize(found.path())
            .ok()
            .filter(|real| real.starts_with(root));
        if found.file_type().is_some_and(|kind| kind.is_dir()) {
            if !path.is_empty() && files::children(found.path()).is_empty() {
                self.add(found.path(), path + "/", b"", false)?;
            }
        } else if let Some(real) = real.filter(|real| real.is_file()) {
            if fs::canonicalize(&self.file.path).ok().as_ref() != Some(&real)
                || Some(&*path) != self.file.workload.file_name()
            {
                let private = match found.path_is_symlink() {
                    true => why_left_out(root, &real.strip_prefix(root)?.to_string_lossy()),
                    false => has_keys_inside(&real).then_some(Private::Logins),
                };
                self.add_unless(private, &real, path)?;
            }
        } else {
            self.events.warn(format!("`{path}` is left out: it is neither a file nor a link to a file in the folder that was named"));
        }
        Ok(())
    }

    fn add_folder(&mut self, source: &Path, destination: &str) -> Result<()> {
        let root = real_path(source)?;
        refuse_private_folder(source, &root)?;
        let own = Vec::from_iter(self.own_folders.iter().flat_map(fs::canonicalize));
        let is_wanted = move |path: &Path| {
            !own.iter().any(|own| own == path)
                && !NEVER_WANTED.iter().any(|name| path.ends_with(name))
        };
        let place = |inner: &str| joined(destination, inner).trim_end_matches('/').to_owned();
        let (mut walk, is_walked) = (walker(&root), is_wanted.clone());
        walk.filter_entry(move |found| {
            is_walked(found.path()) && private_by_name(found.path()).is_none()
        });
        // The walk does not say what it passes over.
        let mut passed_over = BTreeSet::new();
        for found in walk.build() {
            let found = match found {
                Ok(found) => found,
                // Git passes over a pattern that it cannot read, too.
                Err(error) if error.io_error().is_none() => continue,
                Err(error) => return Err(unreadable(source, error)),
            };
            passed_over.remove(found.path());
            if found.file_type().is_some_and(|kind| kind.is_dir()) {
                passed_over.extend(files::children(found.path()));
            }
            let Some(inner) = downward(found.path().strip_prefix(&root)?) else {
                return Err(usage(
                    format!("the name of {} is not UTF-8", found.path().display()),
                    "rename it",
                ));
            };
            self.add_entry(&root, &found, place(&inner))?;
        }
        for path in passed_over.iter().filter(|path| is_wanted(path)) {
            let name = place(&path.strip_prefix(&root)?.to_string_lossy());
            let slash = if path.is_dir() { "/" } else { "" };
            let why = private_by_name(path).unwrap_or(Private::Ignored);
            self.left_out.insert(name + slash, why);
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
            return self.add_single_file(source, joined(&destination, &name));
        }
        self.add_single_file(source, destination)
    }

    /// A file that is named by itself is always taken.
    fn add_single_file(&mut self, source: &Path, path: String) -> Result<()> {
        self.add_file(source, path.clone())?;
        if private_by_name(source).is_some()
            || has_keys_inside(source)
            || self.holds_credential(source)
        {
            self.events.warn(format!(
                "{} looks like a file of logins or keys, and the record holds it whole; \
                 a credential that is given only with --env stays out of records",
                source.display()
            ));
        } else if is_ignored(source, self.file.folder()) {
            self.events.warn(format!(
                "git ignores {}, and the record holds it whole",
                source.display()
            ));
            self.file.probe.ignored_files.insert(path);
        }
        Ok(())
    }

    /// Says what folders and imports did not bring, unless it was named too.
    pub fn note_left_out(&self) {
        let mut parts = Vec::new();
        for (kind, why) in [
            (Private::Logins, "logins or keys"),
            (Private::Environment, "a virtual environment"),
            (Private::Ignored, "ignored by git"),
        ] {
            let mut paths = Vec::new();
            for (path, own_kind) in &self.left_out {
                if *own_kind == kind && !self.file.workload.files.contains_key(path) {
                    paths.push(path.as_str());
                }
            }
            let mut listed = paths[..paths.len().min(MOST_LISTED)].join(", ");
            if paths.len() > MOST_LISTED {
                listed += &format!(" and {} more", paths.len() - MOST_LISTED);
            }
            if !paths.is_empty() {
                parts.push(format!("{listed} ({why})"));
            }
        }
        if !parts.is_empty() {
            self.events.note(format!(
                "left out, since records are public: {}; to take a file anyway, name it by itself with --file",
                parts.join("; ")
            ));
        }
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

    fn require_beside_the_probe(&self, source: &Path) -> Result<()> {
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
