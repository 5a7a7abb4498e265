//! What the rest of `probe` asks of a package index.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use crate::host::blob::Blob;
use crate::host::catalogue;
use crate::host::lazy::Lazy;
use crate::model::failure::usage;
use crate::model::package::lock::Locked;
use crate::model::package::project::{File, Project};
use crate::model::suggest;
use crate::python::wheel::Metadata;

pub type LazyIndex = Lazy<Arc<dyn Index>>;

#[async_trait]
pub trait Index: Send + Sync {
    /// Its name in messages, with no login or path.
    fn shown(&self) -> String;

    /// Fetched once for each session, so that all its trials see one state of the index.
    async fn project(&self, name: &str) -> Result<Option<Arc<Project>>>;

    /// Whether that is one of its addresses.
    fn has_address(&self, _address: &str) -> bool {
        false
    }

    /// Takes a package from that address alone. Gives `false` if it is none of its own.
    fn bind(&self, _name: &str, _address: &str) -> bool {
        false
    }

    async fn sha256(&self, file: &File) -> Result<String>;

    /// Finds a locked file by its name, and holds it to the lock's hash.
    async fn locked(&self, entry: &Locked) -> Result<Blob>;

    /// A wheel's metadata. One that cannot be read has none, and fails when it is installed.
    async fn metadata(&self, file: &File) -> Result<Metadata>;

    fn remember_dependencies(&self, _package: &str, _names: &[&str]) -> Result<()> {
        Ok(())
    }

    /// Starts on the pages that `package` needed last time. uv asks for them level by level.
    fn prefetch_dependencies(self: Arc<Self>, _package: &str) {}
}

/// The page of a package that the user named.
pub async fn find_project(index: &LazyIndex, name: &str) -> Result<Arc<Project>> {
    let index = index.get().await?;
    index.clone().prefetch_dependencies(name);
    if let Some(project) = index.project(name).await? {
        return Ok(project);
    }
    let probes = catalogue::entries(&[]).unwrap_or_default();
    let hint = match suggest::nearest(name, probes.iter().map(|entry| entry.package.as_str())) {
        Some(near) if near != name => format!("did you mean `{near}`?"),
        _ => "check the name, which is the one given to pip, and the index's address".into(),
    };
    Err(usage(
        format!("{} has no package called {name}", index.shown()),
        hint,
    ))
}
