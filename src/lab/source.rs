//! Unreleased code: a wheel from the user's disk, or a commit.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use pep440_rs::Version;

use crate::host::cache::Blob;
use crate::host::git;
use crate::lab::Lab;
use crate::lab::build::{Environment, TREE_ENDING};
use crate::model::digest;
use crate::model::event::Event;
use crate::model::failure::usage;
use crate::model::limits::DOWNLOAD_BYTES;
use crate::model::package::lock::{Lock, Locked};
use crate::model::package::project;
use crate::model::package::project::Project;
use crate::model::trial::outcome::Reason;
use crate::model::trial::record::Unreleased;
use crate::model::units::show_size;
use crate::python::resolver::filter::IndexFilter;
use crate::python::wheel::Metadata;

#[derive(Clone)]
pub enum Origin {
    Wheel(PathBuf),
    Git(git::Location),
}

pub struct Source {
    pub unreleased: Unreleased,
    /// As far as it is known before building.
    pub version: Version,
    pub file: String,
    pub content: Blob,
}

impl Lab {
    pub(super) async fn source(&self, package: &str, origin: &Origin) -> Result<Source> {
        let location = match origin {
            Origin::Git(location) => location,
            Origin::Wheel(path) => {
                let refuse = |why: String| {
                    usage(
                        format!("{} {why}", path.display()),
                        format!("pass a wheel of {package}, under the name that it was built with"),
                    )
                };
                let size = std::fs::metadata(path)
                    .map_err(|error| refuse(format!("cannot be read: {error}")))?
                    .len();
                let file = path
                    .file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into_owned();
                let version =
                    project::version_in(package, &file).filter(|_| file.ends_with(".whl"));
                let version = version
                    .ok_or_else(|| refuse(format!("is not named as a wheel of {package}")))?;
                if size > DOWNLOAD_BYTES {
                    return Err(refuse(format!(
                        "is over the limit of {}",
                        show_size(DOWNLOAD_BYTES)
                    )));
                }
                let content = self.cache.keep_copy(path)?;
                Metadata::in_wheel(File::open(&content.path)?)
                    .map_err(|why| refuse(format!("is not a wheel: {why}")))?;
                let unreleased = Unreleased::Wheel {
                    file: file.clone(),
                    sha256: content.sha256.clone(),
                };
                return Ok(Source {
                    unreleased,
                    version,
                    file,
                    content,
                });
            }
        };
        self.emit(Event::Preparing(format!(
            "fetching {} with git",
            location.reference
        )));
        let git::Snapshot {
            commit,
            described_version,
            archive,
        } = location.fetch(&self.cache).await?;
        Ok(Source {
            file: format!("{package}-{}{TREE_ENDING}", digest::short(&commit)),
            version: described_version.clone(),
            unreleased: Unreleased::Git {
                commit,
                reference: location.reference.clone(),
                subdirectory: location.subdirectory.clone(),
                described_version,
            },
            content: archive,
        })
    }

    /// Shows the resolver `source` in place of the package's releases. Gives its version, and the lock that built it.
    pub(super) async fn stand_in(
        &self,
        outer: &Environment,
        package: &str,
        source: &Source,
        view: &mut IndexFilter,
    ) -> Result<(Version, Lock)> {
        let entry = Locked {
            name: package.to_owned(),
            version: source.version.clone(),
            file: source.file.clone(),
            sha256: source.content.sha256.clone(),
            build_for: None,
            alternates: Vec::new(),
        };
        let (tools, metadata) = match entry.is_wheel() {
            true => (
                Lock::default(),
                Metadata::in_wheel(File::open(&source.content.path)?)?,
            ),
            false => self.lock_build(outer, &entry, view.cutoff).await?,
        };
        let version: Version = metadata.version.parse().map_err(|_| {
            Reason::BuildFailed.because(format!("`{}` is not a version", metadata.version))
        })?;
        let file = project::File {
            name: entry.file.clone(),
            sha256: Some(entry.sha256),
            ..Default::default()
        };
        view.stand_in = Some(Arc::new(Project {
            name: entry.name,
            files: BTreeMap::from([(version.clone(), vec![file])]),
        }));
        view.metadata.insert(entry.file, metadata);
        Ok((version, tools))
    }
}
