//! Asks git about the user's checkout, by commands that run no hook or filter and write nothing.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use jiff::Timestamp;
use pep440_rs::Version;

use crate::host::git_snapshot::version_from;

#[derive(Clone)]
pub struct Checkout {
    pub top: PathBuf,
}

impl Checkout {
    pub fn around(folder: &Path) -> Option<Self> {
        let top = folder.ancestors().find(|it| it.join(".git").exists())?;
        Some(Self { top: top.into() })
    }

    /// `None` if git fails.
    fn git(&self, arguments: &[&str]) -> Option<Vec<u8>> {
        let mut command = Command::new("git");
        command
            .args(["-c", "core.fsmonitor=false", "--no-optional-locks", "-C"])
            .arg(&self.top)
            .args(arguments)
            .env_remove("GIT_DIR")
            .env_remove("GIT_WORK_TREE")
            .env("GIT_NO_LAZY_FETCH", "1")
            .stdin(Stdio::null());
        let output = command.output().ok()?;
        output.status.success().then_some(output.stdout)
    }

    fn line(&self, arguments: &[&str]) -> Option<String> {
        let printed = self.git(arguments)?;
        Some(String::from_utf8_lossy(&printed).lines().last()?.into())
    }

    pub fn commit(&self, reference: &str) -> Option<String> {
        let name = format!("{reference}^{{commit}}");
        self.line(&[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &name,
        ])
    }

    pub fn date(&self, commit: &str) -> Option<Timestamp> {
        let seconds = self.line(&["rev-list", "-1", "--format=%ct", commit, "--"])?;
        Timestamp::from_second(seconds.parse().ok()?).ok()
    }

    pub fn content(&self, commit: &str, file: &Path) -> Option<Vec<u8>> {
        let inside = file.strip_prefix(&self.top).ok()?.to_str()?;
        self.git(&["cat-file", "blob", &format!("{commit}:{inside}")])
    }

    pub fn tracked_files(&self) -> Vec<PathBuf> {
        let listed = self.git(&["ls-files", "-z"]).unwrap_or_default();
        let names = listed
            .split(|byte| *byte == 0)
            .filter(|name| !name.is_empty());
        names
            .map(|name| self.top.join(OsStr::from_bytes(name)))
            .collect()
    }

    /// That of the nearest tag, for a backend that would ask git.
    pub fn described_version(&self, package: &str) -> Option<Version> {
        let described = self.line(&["describe", "--tags", "--long", "--match=*[0-9].[0-9]*"])?;
        version_from(&described, package)
    }
}
