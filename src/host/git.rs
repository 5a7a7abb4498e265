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
        let (text, subdirectory) = text
            .split_once("#subdirectory=")
            .map_or((text, None), |(text, it)| (text, Some(it)));
        // An @ before the path belongs to a login.
        let path_start = match text.split_once("://") {
            Some((scheme, rest)) => scheme.len() + 3 + rest.find('/').unwrap_or(rest.len()),
            None => text.find(':').unwrap_or(0),
        };
        let at = text[path_start..].rfind('@').map(|at| path_start + at);
        let (url, reference) = at.map_or((text, "HEAD"), |at| (&text[..at], &text[at + 1..]));
        if [url, reference]
            .iter()
            .any(|it| it.is_empty() || it.starts_with('-'))
            || reference.contains([':', ' ', '*'])
        {
            return Err(
                "write it as URL@REF, with a branch, tag, commit or refs/pull/N/head".into(),
            );
        }
        let subdirectory = subdirectory.map(|it| it.trim_end_matches('/'));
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

impl Location {
    pub async fn fetch(&self, cache: &Cache) -> Result<Snapshot> {
        if which::which("git").is_err() {
            return Err(outside(
                "--git needs git, which is not on PATH",
                "install git, or build a wheel and pass --wheel",
            ));
        }
        let repository = tempfile::tempdir_in(cache.work())?;
        let git = async |arguments: &[&str]| {
            run(repository.path(), arguments)
                .await
                .map_err(|said| self.explain(&said))
        };
        git(&["init", "--quiet", "--bare", "--template="]).await?;
        let commit = if git(&[
            "fetch",
            "--quiet",
            "--tags",
            "--",
            &self.url,
            &format!("{}:refs/wanted", self.reference),
        ])
        .await
        .is_ok()
        {
            git(&["rev-parse", "refs/wanted^{commit}"]).await?
        } else {
            // A short commit cannot be asked for by name.
            git(&[
                "fetch",
                "--quiet",
                "--tags",
                "--",
                &self.url,
                "+refs/heads/*:refs/heads/*",
            ])
            .await?;
            git(&[
                "rev-parse",
                "--verify",
                &format!("{}^{{commit}}", self.reference),
            ])
            .await
            .map_err(|_| {
                usage(
                    format!("the repository has no `{}`", self.reference),
                    "name a branch, tag, commit or refs/pull/N/head",
                )
            })?
        };
        // The archive is the commit's tree and no more or less, whatever .gitattributes says.
        std::fs::create_dir_all(repository.path().join("info"))?;
        std::fs::write(
            repository.path().join("info/attributes"),
            "* -export-ignore -export-subst -filter -text -ident\n",
        )?;
        let archive = cache.temporary()?;
        let output = format!("--output={}", archive.path().display());
        git(&[
            "-c",
            "tar.umask=022",
            "archive",
            "--format=tar",
            "--prefix=source/",
            &output,
            &commit,
        ])
        .await?;
        let described = git(&[
            "describe",
            "--tags",
            "--long",
            "--match=*[0-9].[0-9]*",
            &commit,
        ])
        .await
        .unwrap_or_default();
        Ok(Snapshot {
            commit,
            described_version: version_from(&described),
            archive: cache.keep(archive)?,
        })
    }

    fn explain(&self, said: &str) -> anyhow::Error {
        let mut said = said
            .lines()
            .find(|line| line.starts_with("fatal"))
            .unwrap_or(said.trim())
            .to_owned();
        if let Ok(url) = url::Url::parse(&self.url) {
            for secret in [url.password().unwrap_or_default(), url.username()]
                .into_iter()
                .filter(|it| !["", "git"].contains(it))
            {
                said = said.replace(secret, "***");
            }
        }
        let message = format!("git cannot fetch the repository: {said}");
        let hint = "check the address given to --git, and that `git ls-remote` can read it";
        if ["not found", "not appear to be"]
            .iter()
            .any(|it| said.contains(it))
        {
            usage(message, hint)
        } else {
            outside(message, hint)
        }
    }
}

async fn run(repository: &Path, arguments: &[&str]) -> Result<String, String> {
    let mut command = Command::new("git");
    command
        .env("GIT_DIR", repository)
        .env_remove("GIT_WORK_TREE");
    command
        .env("GIT_TERMINAL_PROMPT", "0")
        .env("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh")
        .env("LC_ALL", "C");
    command
        .args([
            "-c",
            "core.hooksPath=/dev/null",
            "-c",
            "gc.auto=0",
            "-c",
            "maintenance.auto=false",
        ])
        .args(arguments);
    let output = command
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output()
        .await
        .map_err(|error| error.to_string())?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(text(&output.stderr))
    }
}

/// From `git describe --long`: the tag's version, marked as later if commits follow it.
fn version_from(described: &str) -> Version {
    let read = || {
        let [_, distance, tag] = described.rsplitn(3, '-').collect::<Vec<_>>()[..] else {
            return None;
        };
        let tagged: Version = tag
            .trim_start_matches(|it: char| !it.is_ascii_digit())
            .parse()
            .ok()?;
        let distance: u64 = distance.parse().ok()?;
        Some(if distance == 0 {
            tagged
        } else {
            tagged.with_post(Some(distance))
        })
    };
    read().unwrap_or_else(|| Version::new([0]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_not_taken_for_the_ref() {
        let parts = |text: &str| {
            text.parse::<Location>()
                .map(|it| format!("{} {} {:?}", it.url, it.reference, it.subdirectory))
        };
        assert_eq!(
            parts("git@example.org:a/b.git").unwrap(),
            "git@example.org:a/b.git HEAD None"
        );
        assert_eq!(
            parts("git+https://u:p@example.org/a@refs/pull/1/head#subdirectory=lib").unwrap(),
            "https://u:p@example.org/a refs/pull/1/head Some(\"lib\")"
        );
        assert!(parts("--upload-pack=x@main").is_err() && parts("a@b#subdirectory=../c").is_err());
    }
}
