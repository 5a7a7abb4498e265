//! Asks git about the user's checkout, by commands that run no hook or filter and write nothing.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Result;
use jiff::Timestamp;
use pep440_rs::Version;

use crate::host::cache::Cache;
use crate::host::git_snapshot::version_from;
use crate::model::failure::usage;

#[derive(Clone)]
pub struct Checkout {
    pub top: PathBuf,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    File,
    Program,
    Link,
    Submodule,
}

impl Checkout {
    pub fn around(folder: &Path) -> Option<Self> {
        let top = folder.ancestors().find(|it| it.join(".git").exists())?;
        Some(Self { top: top.into() })
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        command
            .args(["-c", "core.fsmonitor=false", "--no-optional-locks", "-C"])
            .arg(&self.top)
            .args(arguments)
            .env_remove("GIT_DIR")
            .env_remove("GIT_WORK_TREE")
            .env("GIT_NO_LAZY_FETCH", "1")
            .stdin(Stdio::null());
        command
    }

    /// `None` if git fails.
    fn git(&self, arguments: &[&str]) -> Option<Vec<u8>> {
        let output = self.command(arguments).output().ok()?;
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

    /// Hands over each wanted file of a commit, by its path from the top.
    pub fn each_file(
        &self,
        commit: &str,
        cache: &Cache,
        is_wanted: &dyn Fn(&Path) -> bool,
        mut take: impl FnMut(&Path, Kind, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let lacking = || {
            usage(
                "the checkout lacks some files of that ref",
                "fetch it whole, with no --filter",
            )
        };
        let listed = self
            .git(&["ls-tree", "-r", "-z", commit])
            .ok_or_else(lacking)?;
        let (mut wanted, mut ids) = (Vec::new(), cache.temporary()?);
        for entry in listed.split(|byte| *byte == 0) {
            let mut fields = entry.splitn(4, |byte| b" \t".contains(byte));
            let [mode, _, id, path] = std::array::from_fn(|_| fields.next().unwrap_or_default());
            let path = Path::new(OsStr::from_bytes(path));
            let kind = match mode {
                _ if id.is_empty() || !is_wanted(path) => continue,
                b"160000" => {
                    take(path, Kind::Submodule, &[])?;
                    continue;
                }
                b"120000" => Kind::Link,
                b"100755" => Kind::Program,
                _ => Kind::File,
            };
            ids.write_all(&[id, b"\n"].concat())?;
            wanted.push((path, kind));
        }
        let contents = cache.temporary()?;
        let mut command = self.command(&["cat-file", "--batch=%(objectsize)"]);
        command
            .stdin(ids.reopen()?)
            .stdout(contents.reopen()?)
            .output()?;
        let mut contents = BufReader::new(contents);
        for (path, kind) in wanted {
            let mut size = String::new();
            contents.read_line(&mut size)?;
            let size: usize = size.trim().parse().map_err(|_| lacking())?;
            let mut bytes = vec![0; size + "\n".len()];
            contents.read_exact(&mut bytes)?;
            take(path, kind, &bytes[..size])?;
        }
        Ok(())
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
