//! Fetches one commit as an archive. Nothing is checked out, so no hook or filter runs.

use std::path::Path;
use std::process::Stdio;
use std::str::FromStr;

use anyhow::Result;
use pep440_rs::Version;
use tokio::process::Command;

use crate::host::cache::{Blob, Cache};
use crate::model::failure::{outside, usage};
use crate::model::package::project::is_plain_path;

/// `URL@REF`, with an optional `#subdirectory=PATH`, as pip writes it.
#[derive(Clone)]
pub struct Location {
    pub url: String,
    pub reference: String,
    pub subdirectory: Option<String>,
}

pub struct Snapshot {
    pub commit: String,
    pub described_version: Version,
    pub archive: Blob,
}

impl FromStr for Location {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().trim_start_matches("git+");
        let (text, subdirectory) = match text.split_once("#subdirectory=") {
            Some((text, subdirectory)) => (text, Some(subdirectory.trim_end_matches('/'))),
            None => (text, None),
        };
        let (url, reference) = split_off_reference(text);
        if !is_operand(url) || !is_operand(reference) || reference.contains([':', ' ', '*']) {
            return Err(
                "write it as URL@REF, with a branch, tag, commit or refs/pull/N/head".into(),
            );
        }
        if !subdirectory.is_none_or(is_plain_path) {
            return Err(
                "the subdirectory must be a plain path inside the repository, as in libs/core"
                    .into(),
            );
        }
        Ok(Self {
            url: url.into(),
            reference: reference.into(),
            subdirectory: subdirectory.map(String::from),
        })
    }
}

fn split_off_reference(text: &str) -> (&str, &str) {
    // An @ before the path belongs to a login.
    let path_start = match text.split_once("://") {
        Some((scheme, rest)) => scheme.len() + 3 + rest.find('/').unwrap_or(rest.len()),
        None => text.find(':').unwrap_or(0),
    };
    match text.rsplit_once('@') {
        Some((url, reference)) if url.len() >= path_start => (url, reference),
        _ => (text, "HEAD"),
    }
}

/// Whether git will take the word as a value, and not as an option.
fn is_operand(word: &str) -> bool {
    !word.is_empty() && !word.starts_with('-')
}

impl Location {
    pub async fn fetch(&self, cache: &Cache) -> Result<Snapshot> {
        if which::which("git").is_err() {
            return Err(outside(
                "--git needs git, which is not on PATH",
                "install git, or build a wheel and pass --wheel",
            ));
        }
        let folder = tempfile::tempdir_in(cache.work())?;
        let repository = folder.path();
        self.git(repository, &["init", "--quiet", "--bare", "--template="])
            .await?;
        let commit = self.fetch_commit(repository).await?;
        let archive = cache.temporary()?;
        self.write_archive(repository, &commit, archive.path())
            .await?;
        let describe = [
            "describe",
            "--tags",
            "--long",
            "--match=*[0-9].[0-9]*",
            &commit,
        ];
        let described = run(repository, &describe).await.unwrap_or_default();
        Ok(Snapshot {
            commit,
            described_version: version_from(&described).unwrap_or_else(|| Version::new([0])),
            archive: cache.keep(archive)?,
        })
    }

    /// Fetches the reference, and gives its commit's full hash.
    async fn fetch_commit(&self, repository: &Path) -> Result<String> {
        let reference = &self.reference;
        let by_name = format!("{reference}:refs/wanted");
        if self.fetch_refs(repository, &by_name).await.is_ok() {
            return self
                .git(repository, &["rev-parse", "refs/wanted^{commit}"])
                .await;
        }
        // A short commit cannot be asked for by name.
        self.fetch_refs(repository, "+refs/heads/*:refs/heads/*")
            .await?;
        let revision = format!("{reference}^{{commit}}");
        let commit = run(repository, &["rev-parse", "--verify", &revision]).await;
        commit.map_err(|_| {
            usage(
                format!("the repository has no `{reference}`"),
                "name a branch, tag, commit or refs/pull/N/head",
            )
        })
    }

    async fn fetch_refs(&self, repository: &Path, refspec: &str) -> Result<()> {
        let arguments = ["fetch", "--quiet", "--tags", "--", &self.url, refspec];
        self.git(repository, &arguments).await?;
        Ok(())
    }

    async fn write_archive(&self, repository: &Path, commit: &str, path: &Path) -> Result<()> {
        // The archive is the commit's tree and no more or less, whatever .gitattributes says.
        std::fs::create_dir_all(repository.join("info"))?;
        std::fs::write(
            repository.join("info/attributes"),
            "* -export-ignore -export-subst -filter -text -ident\n",
        )?;
        let output = format!("--output={}", path.display());
        let arguments = [
            "-c",
            "tar.umask=022",
            "archive",
            "--format=tar",
            "--prefix=source/",
            &output,
            commit,
        ];
        self.git(repository, &arguments).await?;
        Ok(())
    }

    async fn git(&self, repository: &Path, arguments: &[&str]) -> Result<String> {
        let result = run(repository, arguments).await;
        result.map_err(|stderr| self.explain(&stderr))
    }

    fn explain(&self, stderr: &str) -> anyhow::Error {
        let fatal = stderr.lines().find(|line| line.starts_with("fatal"));
        let said = self.without_login(fatal.unwrap_or(stderr.trim()));
        let message = format!("git cannot fetch the repository: {said}");
        let hint = "check the address given to --git, and that `git ls-remote` can read it";
        if said.contains("not found") || said.contains("not appear to be") {
            usage(message, hint)
        } else {
            outside(message, hint)
        }
    }

    fn without_login(&self, text: &str) -> String {
        let mut text = text.to_owned();
        if let Ok(url) = url::Url::parse(&self.url) {
            for secret in [url.password().unwrap_or_default(), url.username()] {
                if !secret.is_empty() && secret != "git" {
                    text = text.replace(secret, "***");
                }
            }
        }
        text
    }
}

/// Git's stdout if it succeeds, or else its stderr.
async fn run(repository: &Path, arguments: &[&str]) -> Result<String, String> {
    let output = Command::new("git")
        .env("GIT_DIR", repository)
        .env_remove("GIT_WORK_TREE")
        .env("GIT_TERMINAL_PROMPT", "0")
        .env("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh")
        .env("LC_ALL", "C")
        .args(["-c", "core.hooksPath=/dev/null"])
        .args(["-c", "gc.auto=0"])
        .args(["-c", "maintenance.auto=false"])
        .args(arguments)
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output()
        .await
        .map_err(|error| error.to_string())?;
    if output.status.success() {
        Ok(trimmed(&output.stdout))
    } else {
        Err(trimmed(&output.stderr))
    }
}

fn trimmed(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim().to_owned()
}

/// From `git describe --long`: the tag's version, marked as later if commits follow it.
fn version_from(described: &str) -> Option<Version> {
    let (tag_and_distance, _commit) = described.rsplit_once('-')?;
    let (tag, distance) = tag_and_distance.rsplit_once('-')?;
    let number = tag.trim_start_matches(|character: char| !character.is_ascii_digit());
    let tagged: Version = number.parse().ok()?;
    match distance.parse().ok()? {
        0 => Some(tagged),
        distance => Some(tagged.with_post(Some(distance))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(text: &str) -> Result<String, String> {
        let Location {
            url,
            reference,
            subdirectory,
        } = text.parse()?;
        Ok(format!("{url} {reference} {subdirectory:?}"))
    }

    #[test]
    fn a_login_is_not_taken_for_the_ref() {
        assert_eq!(
            parts("git@example.org:a/b.git").unwrap(),
            "git@example.org:a/b.git HEAD None"
        );
    }

    #[test]
    fn a_ref_and_a_subdirectory_may_follow_a_login() {
        assert_eq!(
            parts("git+https://u:p@example.org/a@refs/pull/1/head#subdirectory=lib").unwrap(),
            "https://u:p@example.org/a refs/pull/1/head Some(\"lib\")"
        );
    }

    #[test]
    fn an_option_is_refused_as_the_url() {
        assert!(parts("--upload-pack=x@main").is_err());
    }

    #[test]
    fn a_subdirectory_outside_the_repository_is_refused() {
        assert!(parts("a@b#subdirectory=../c").is_err());
    }
}
