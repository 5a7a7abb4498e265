//! One commit as an archive that the sandbox can build, with its submodules and its version.

use std::fs::File;
use std::io::BufReader;

use anyhow::{Context, Result};
use pep440_rs::Version;
use tempfile::NamedTempFile;

use crate::host::blob::Blob;
use crate::host::git_mirror::{Mirror, Remote};
use crate::model::event::Events;
use crate::model::package::project::is_plain_path;
use crate::model::package::release_tags::version_of;
use crate::model::package::repository_links::forge_page;

const SUBMODULE_DEPTH: usize = 4;

pub struct Snapshot {
    pub described_version: Version,
    pub archive: Blob,
}

/// A commit, and the folder of the archive that it fills.
struct Part {
    commit: String,
    folder: String,
}

struct Submodule {
    url: String,
    part: Part,
}

impl Snapshot {
    pub async fn of(mirror: &Mirror, commit: &str, package: &str, events: &Events) -> Result<Self> {
        let whole = Part {
            commit: commit.to_owned(),
            folder: "source".into(),
        };
        let mut archives = Vec::new();
        add_archives(mirror, &whole, SUBMODULE_DEPTH, &mut archives, events).await?;
        let archive = match archives.len() {
            1 => archives.remove(0),
            _ => joined(&archives, mirror.cache.temporary()?)?,
        };
        Ok(Self {
            described_version: describe(mirror, commit, package).await?,
            archive: mirror.cache.keep(archive)?,
        })
    }
}

async fn add_archives(
    mirror: &Mirror,
    part: &Part,
    depth: usize,
    archives: &mut Vec<NamedTempFile>,
    events: &Events,
) -> Result<()> {
    let archive = mirror.cache.temporary()?;
    mirror
        .write_archive(&part.commit, &part.folder, archive.path())
        .await?;
    archives.push(archive);
    if depth == 0 {
        return Ok(());
    }
    for submodule in submodules(mirror, part).await {
        match fetch_submodule(mirror, &submodule).await {
            Ok(inner) => {
                Box::pin(add_archives(
                    &inner,
                    &submodule.part,
                    depth - 1,
                    archives,
                    events,
                ))
                .await?
            }
            // Many hold only documents or test data, so the build is still tried.
            Err(error) => {
                let path = submodule.part.folder.trim_start_matches("source/");
                events.warn(format!("the submodule {path} is left out: {error}"));
            }
        }
    }
    Ok(())
}

async fn submodules(mirror: &Mirror, part: &Part) -> Vec<Submodule> {
    let blob = format!("--blob={}:.gitmodules", part.commit);
    let listed = mirror
        .git(&["config", &blob, "--no-includes", "--null", "--list"])
        .await
        .unwrap_or_default();
    let settings = Vec::from_iter(
        listed
            .split('\0')
            .filter_map(|setting| setting.split_once('\n')),
    );
    let mut submodules = Vec::new();
    for (key, path) in &settings {
        if let Some(section) = key.strip_suffix(".path")
            && let Some((_, url)) = settings
                .iter()
                .find(|(key, _)| key.strip_suffix(".url") == Some(section))
            && is_plain_path(path)
            && let Ok(entry) = mirror.git(&["ls-tree", &part.commit, "--", path]).await
            && let Some(rest) = entry.strip_prefix("160000 commit ")
            && let Some((commit, _)) = rest.split_once('\t')
        {
            let part = Part {
                commit: commit.to_owned(),
                folder: format!("{}/{path}", part.folder),
            };
            submodules.push(Submodule {
                url: (*url).to_owned(),
                part,
            });
        }
    }
    submodules
}

async fn fetch_submodule(outer: &Mirror, Submodule { url, part }: &Submodule) -> Result<Mirror> {
    let remote = match url.strip_prefix("../") {
        Some(name) => outer.remote.sibling(name),
        None => Remote::public(&forge_page(url).unwrap_or_else(|| url.clone())).await,
    };
    let remote = remote
        .context("its address is neither https on a public host, nor beside the repository")?;
    let mirror = Mirror::open(remote.clone(), &outer.cache).await?;
    if mirror.known(&part.commit).await.is_none() {
        Mirror::update(remote, &outer.cache)
            .await?
            .resolve(&part.commit)
            .await?;
    }
    Ok(mirror)
}

fn joined(archives: &[NamedTempFile], output: NamedTempFile) -> Result<NamedTempFile> {
    let mut joined = tar::Builder::new(output);
    for archive in archives {
        let mut archive = tar::Archive::new(BufReader::new(File::open(archive)?));
        for entry in archive.entries()?.raw(true) {
            let entry = entry?;
            joined.append(&entry.header().clone(), entry)?;
        }
    }
    Ok(joined.into_inner()?)
}

/// The version of the package's nearest tag, marked as later if commits follow it.
async fn describe(mirror: &Mirror, commit: &str, package: &str) -> Result<Version> {
    let mut patterns = Vec::new();
    for tag in mirror.tags().await? {
        if version_of(&tag, package).is_some_and(|version| version.release().len() > 1) {
            patterns.push(format!("--match={tag}"));
        }
    }
    if patterns.is_empty() {
        patterns.push("--match=*[0-9].[0-9]*".into());
    }
    let mut arguments = vec!["describe", "--tags", "--long", commit];
    arguments.extend(patterns.iter().map(String::as_str));
    let described = mirror.git(&arguments).await.unwrap_or_default();
    Ok(version_from(&described, package).unwrap_or_else(|| Version::new([0])))
}

pub fn version_from(described: &str, package: &str) -> Option<Version> {
    let (tag_and_distance, _commit) = described.rsplit_once('-')?;
    let (tag, distance) = tag_and_distance.rsplit_once('-')?;
    let number = tag.trim_start_matches(|character: char| !character.is_ascii_digit());
    let tagged = version_of(tag, package).or_else(|| number.parse().ok())?;
    match distance.parse().ok()? {
        0 => Some(tagged),
        distance => Some(tagged.with_post(Some(distance))),
    }
}

/// The folder whose build settings name the package, where that is not the repository's top.
pub async fn package_folder(mirror: &Mirror, commit: &str, package: &str) -> Option<String> {
    let name = package.replace('-', "[-_.]");
    let pattern = format!(r#"(^|[[:space:](,])name *= *["']?{name}["']?([[:space:],)]|$)"#);
    let grep = [
        "grep",
        "-l",
        "-z",
        "-i",
        "-E",
        "--no-color",
        "-e",
        &pattern,
        commit,
        "--",
    ];
    let listed = mirror
        .git(&[&grep[..], &["*pyproject.toml", "*setup.py", "*setup.cfg"]].concat())
        .await
        .ok()?;
    let paths = listed
        .split('\0')
        .filter_map(|found| Some(found.split_once(':')?.1));
    let (folder, _) = paths
        .min_by_key(|path| path.matches('/').count())?
        .rsplit_once('/')?;
    is_plain_path(folder).then(|| folder.to_owned())
}
