//! Unreleased code: a wheel or a folder from the user's disk, or a commit.

use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use pep440_rs::Version;

use crate::host::blob::Blob;
use crate::host::cache::Cache;
use crate::host::folder::project::UserProject;
use crate::host::git;
use crate::host::git_mirror::{Mirror, Remote};
use crate::host::git_snapshot::{Snapshot, package_folder};
use crate::model::digest;
use crate::model::event::Events;
use crate::model::failure::usage;
use crate::model::limits::DOWNLOAD_BYTES;
use crate::model::package::lock::TREE_ENDING;
use crate::model::package::project;
use crate::model::trial::record::{Record, Unreleased};
use crate::model::units::show_size;
use crate::python::wheel::Metadata;
use crate::trial::folder_code::{FolderCode, OwnPackage, pack};

#[derive(Clone)]
pub enum Origin {
    Wheel(PathBuf),
    Git(git::Location),
    Folder(Rc<UserProject>),
}

#[derive(Clone)]
pub struct UnreleasedCode {
    pub unreleased: Unreleased,
    /// As far as it is known before building.
    pub version: Version,
    pub file: String,
    pub content: Blob,
    pub folder: Option<FolderCode>,
}

/// Brings unreleased code into the cache.
#[derive(Clone)]
pub struct CodeFetcher {
    pub cache: Arc<Cache>,
    pub events: Events,
}

impl CodeFetcher {
    pub async fn mirror(&self, remote: Remote) -> Result<Mirror> {
        self.events.preparing("fetching the repository with git");
        Mirror::update(remote, &self.cache).await
    }

    pub async fn fetch(&self, package: &str, origin: &Origin) -> Result<UnreleasedCode> {
        match origin {
            Origin::Wheel(path) => self.copy_wheel(package, path),
            Origin::Git(location) => self.fetch_commit(package, location).await,
            Origin::Folder(project) => self.pack_folder(project),
        }
    }

    fn pack_folder(&self, project: &UserProject) -> Result<UnreleasedCode> {
        let (unreleased, folder) = pack(project, &self.cache)?;
        let OwnPackage { file, content } = folder.packages[&project.name].clone();
        let version = project.needs.own.version.clone();
        let described = unreleased
            .tree_of(&project.name)
            .map(|it| it.described_version);
        Ok(UnreleasedCode {
            version: version.or(described).unwrap_or(Version::new([0])),
            folder: Some(folder),
            unreleased,
            file,
            content,
        })
    }

    /// The unreleased code of a record, if the cache still has the very file.
    pub fn cached(&self, record: &Record) -> Option<Rc<UnreleasedCode>> {
        let unreleased = record.unreleased.clone();
        let unreleased = unreleased.filter(|it| !matches!(it, Unreleased::Folder { .. }))?;
        let entry = record
            .lock
            .installed()
            .find(|entry| entry.name == record.package)?;
        Some(Rc::new(UnreleasedCode {
            content: self.cache.blob(&entry.sha256)?,
            file: entry.file.clone(),
            version: entry.version.clone(),
            folder: None,
            unreleased,
        }))
    }

    /// The unreleased code of a record, from the user's flag and held to the record's hash.
    pub async fn fetch_recorded(
        &self,
        record: &Record,
        origin: Option<&Origin>,
    ) -> Result<Option<Rc<UnreleasedCode>>> {
        let Some(recorded) = &record.unreleased else {
            return match origin {
                None => Ok(None),
                Some(_) => Err(usage(
                    "the record is of a release",
                    "leave out --wheel, --git and --folder",
                )),
            };
        };
        let code = self
            .fetch(&record.package, &origin_for(recorded, origin)?)
            .await?;
        if content_hash(&code.unreleased) != content_hash(recorded) {
            return Err(usage(
                format!(
                    "that code has hash {}, which is not the record's",
                    content_hash(&code.unreleased)
                ),
                "pass the very wheel, commit or state of the folder that the record names",
            ));
        }
        Ok(Some(Rc::new(UnreleasedCode {
            unreleased: recorded.clone(),
            ..code
        })))
    }

    fn copy_wheel(&self, package: &str, path: &Path) -> Result<UnreleasedCode> {
        let refuse = |why: String| {
            usage(
                format!("{} {why}", path.display()),
                format!("pass a wheel of {package}, under the name that it was built with"),
            )
        };
        let size = fs::metadata(path)
            .map_err(|error| refuse(format!("cannot be read: {error}")))?
            .len();
        let file = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let version = match project::version_in(package, &file) {
            Some(version) if file.ends_with(".whl") => version,
            _ => return Err(refuse(format!("is not named as a wheel of {package}"))),
        };
        if size > DOWNLOAD_BYTES {
            return Err(refuse(format!(
                "is over the limit of {}",
                show_size(DOWNLOAD_BYTES)
            )));
        }
        let content = self.cache.keep_copy(path)?;
        if let Err(why) = Metadata::in_wheel(fs::File::open(&content.path)?) {
            return Err(refuse(format!("is not a wheel: {why}")));
        }
        let unreleased = Unreleased::Wheel {
            file: file.clone(),
            sha256: content.sha256.clone(),
        };
        Ok(UnreleasedCode {
            unreleased,
            version,
            file,
            content,
            folder: None,
        })
    }

    async fn fetch_commit(
        &self,
        package: &str,
        location: &git::Location,
    ) -> Result<UnreleasedCode> {
        self.events
            .preparing(format!("fetching {} with git", location.reference));
        let mirror = Mirror::update(Remote::trusted(&location.url), &self.cache).await?;
        let commit = mirror.resolve(&location.reference).await?;
        UnreleasedCode::of_commit(
            &mirror,
            package,
            &commit,
            &location.reference,
            location.subdirectory.clone(),
            &self.events,
        )
        .await
    }
}

impl UnreleasedCode {
    /// With no `subdirectory`, the package is looked for.
    pub async fn of_commit(
        mirror: &Mirror,
        package: &str,
        commit: &str,
        reference: &str,
        subdirectory: Option<String>,
        events: &Events,
    ) -> Result<Self> {
        let snapshot = Snapshot::of(mirror, commit, package, events).await?;
        let subdirectory = match subdirectory {
            None => package_folder(mirror, commit, package).await,
            given => given,
        };
        Ok(Self {
            file: format!("{package}-{}{TREE_ENDING}", digest::short(commit)),
            version: snapshot.described_version.clone(),
            unreleased: Unreleased::Git {
                commit: commit.to_owned(),
                reference: reference.to_owned(),
                subdirectory,
                described_version: snapshot.described_version,
            },
            content: snapshot.archive,
            folder: None,
        })
    }
}

/// Where to find a record's code, given the user's flag.
fn origin_for(recorded: &Unreleased, given: Option<&Origin>) -> Result<Origin> {
    match (recorded, given) {
        (Unreleased::Wheel { .. }, Some(own @ Origin::Wheel(_)))
        | (Unreleased::Folder { .. }, Some(own @ Origin::Folder(_))) => Ok(own.clone()),
        (Unreleased::Folder { .. }, _) => Err(usage(
            "the record is of a project's folder, and holds none of its files",
            "pass that folder with --folder",
        )),
        (
            Unreleased::Git {
                commit,
                subdirectory,
                ..
            },
            Some(Origin::Git(location)),
        ) => {
            let mut location = location.clone();
            if location.reference == "HEAD" {
                location.reference.clone_from(commit);
            }
            location.subdirectory.clone_from(subdirectory);
            Ok(Origin::Git(location))
        }
        (Unreleased::Wheel { file, .. }, _) => Err(usage(
            format!("the record is of the unreleased wheel {file}"),
            "pass that file with --wheel",
        )),
        (Unreleased::Git { commit, .. }, _) => Err(usage(
            format!("the record is of commit {commit}"),
            "pass its repository with --git",
        )),
    }
}

fn content_hash(unreleased: &Unreleased) -> &str {
    match unreleased {
        Unreleased::Wheel { sha256, .. } | Unreleased::Folder { sha256, .. } => sha256,
        Unreleased::Git { commit, .. } => commit,
    }
}
