//! Our own images: their names, building them from Dockerfile.template, and listing them.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io};

use anyhow::{Context, Result};
use async_trait::async_trait;
use tar::EntryType;

use crate::host::cache::Cache;
use crate::host::tasks::blocking;
use crate::host::tree_tar;
use crate::host::tree_tar::TreeTar;
use crate::model::event::Events;
use crate::model::package::base::{PREFIX, SCRIPT_PATH};
use crate::model::trial::step::{StepResult, or_blocked};
use crate::python::local_base;
use crate::sandbox::bases::{BaseImage, BaseStore, Pulled};
use crate::sandbox::docker::api::client::Engine;
use crate::sandbox::docker::api::images::{Image, Tagged};
use crate::sandbox::interface::Stored;
use crate::sandbox::policy::ISOLATION;

const TEMPLATE: &str = include_str!("../../../Dockerfile.template");

pub type LayerWriter<'a> = TreeTar<BufWriter<tar::EntryWriter<'a>>>;

pub struct Repository {
    pub engine: Engine,
    pub cache: Arc<Cache>,
    pub events: Events,
    pub namespace: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LayerKind {
    /// The first layer on a base, which also sets the image's user and command.
    Runtime,
    Wheels,
}

fn write_context(
    file: &mut fs::File,
    dockerfile: &str,
    fill: impl FnOnce(&mut LayerWriter) -> StepResult<()>,
) -> StepResult<()> {
    let mut context = tar::Builder::new(file);
    let mut header = tree_tar::header(EntryType::Regular, 0o644, dockerfile.len() as u64);
    context.append_data(&mut header.clone(), "Dockerfile", dockerfile.as_bytes())?;
    let member = context.append_writer(&mut header, "layer.tar")?;
    let mut layer = TreeTar::new(BufWriter::with_capacity(1 << 18, member));
    fill(&mut layer)?;
    layer
        .finish()?
        .into_inner()
        .map_err(io::IntoInnerError::into_error)?
        .finish()?;
    Ok(context.into_inner()?.flush()?)
}

impl Repository {
    fn name(&self) -> String {
        format!("localhost/{}", self.namespace)
    }

    /// Every image that is built on one of our runtimes inherits it.
    fn label(&self) -> String {
        format!("probe.namespace={}", self.namespace)
    }

    pub fn tag(&self, kind: &str, hash: &str) -> String {
        format!(
            "{}:{kind}-{}",
            self.name(),
            &hash.trim_start_matches("sha256:")[..40]
        )
    }

    /// Looks for one of our images, and marks it as used for `gc`.
    pub async fn find_tagged(&self, tag: &str) -> Result<Option<Image>> {
        let image = self.engine.image(tag).await?;
        if image.is_some() {
            self.cache.put_note("used", tag, &())?;
        }
        Ok(image)
    }

    /// Puts one layer, which `fill` writes, on the image with the ID `parent`.
    pub async fn build(
        &self,
        parent: &str,
        tag: &str,
        kind: LayerKind,
        fill: impl FnOnce(&mut LayerWriter) -> StepResult<()> + Send + 'static,
    ) -> StepResult<Image> {
        let values = minijinja::context! {
            parent,
            label => self.label(),
            runtime => kind == LayerKind::Runtime,
            prefix => PREFIX,
            user => ISOLATION.user(),
            home => ISOLATION.scratch,
            script => SCRIPT_PATH,
        };
        let dockerfile = minijinja::Environment::new()
            .render_str(TEMPLATE, values)
            .context("cannot fill Dockerfile.template")?;
        let _slot = self.engine.facts.slots.for_build().await;
        let began = Instant::now();
        let context = self.cache.temporary()?;
        let mut file = context.reopen()?;
        let written = blocking(move || write_context(&mut file, &dockerfile, fill)).await;
        or_blocked(written).context("cannot write a layer")??;
        let image = self.engine.build(context.path(), tag).await?;
        self.events.detail(format!(
            "built {tag} in {:.1} s",
            began.elapsed().as_secs_f64()
        ));
        Ok(image)
    }

    pub async fn stored(&self) -> Result<Vec<Stored>> {
        let mut images = Vec::new();
        let mut own = self.engine.tagged(&self.name()).await?;
        own.extend(self.engine.unnamed(&self.label()).await?);
        for Tagged { tag, created } in own {
            let created = SystemTime::UNIX_EPOCH + Duration::from_secs(created.max(0) as u64);
            let used = self
                .cache
                .note_used("used", &tag)
                .unwrap_or(created)
                .max(created);
            if let Some(image) = self.engine.image(&tag).await? {
                images.push((tag, image, used));
            }
        }
        let mut stored = Vec::new();
        for (tag, image, own_use) in &images {
            let (mut bytes_below, mut used) = (0, *own_use);
            for (_, other, other_use) in &images {
                if other.layers.starts_with(&image.layers) {
                    used = used.max(*other_use);
                } else if image.layers.starts_with(&other.layers) {
                    bytes_below = bytes_below.max(other.size);
                }
            }
            stored.push(Stored {
                name: tag.clone(),
                bytes: image.size.saturating_sub(bytes_below),
                used,
                depth: image.layers.len(),
            });
        }
        Ok(stored)
    }
}

#[async_trait(?Send)]
impl BaseStore for Repository {
    async fn find_local(&self, digest: &str) -> Result<Option<BaseImage>> {
        Ok(self
            .find_tagged(&self.tag("base", digest))
            .await?
            .map(|image| image.base))
    }

    async fn add_local(&self, digest: &str, tar: &Path) -> Result<BaseImage> {
        let tag = self.tag("base", digest);
        Ok(self.engine.import(tar, &tag, local_base::PATH).await?.base)
    }

    async fn find(&self, reference: &str) -> Result<Option<BaseImage>> {
        Ok(self.engine.image(reference).await?.map(|image| image.base))
    }

    async fn find_by_digest(&self, digest: &str) -> Result<Option<BaseImage>> {
        Ok(self
            .engine
            .image_by_digest(digest)
            .await?
            .map(|image| image.base))
    }

    async fn pull(&self, reference: &str) -> Result<Pulled> {
        self.engine.pull(reference).await
    }
}
