//! Bases as trees in the cache, with notes of what each is called.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use crate::host::cache::Cache;
use crate::model::package::base::Arch;
use crate::model::trial::step::{StepResult, or_blocked};
use crate::python::local_base;
use crate::sandbox::bases::{BaseImage, BaseStore, Pulled};
use crate::sandbox::fault::engine_failed;
use crate::sandbox::native::pull;
use crate::sandbox::native::trees::{Tree, Trees};
use crate::sandbox::native::unpack::Unpacker;

const NOTES: &str = "images";

pub struct BaseTrees {
    pub trees: Rc<Trees>,
    pub cache: Arc<Cache>,
    pub arch: Arch,
    /// Those that this command has asked for, by image ID.
    pub held: RefCell<HashMap<String, Rc<Tree>>>,
}

impl BaseTrees {
    pub fn tree(&self, id: &str) -> Result<Rc<Tree>> {
        let held = self.held.borrow().get(id).cloned();
        held.ok_or_else(|| engine_failed("starting a sandbox", "its base was removed"))
    }

    async fn hold(&self, image: BaseImage) -> Option<BaseImage> {
        let tree = self.trees.find(&Trees::name("base", &image.id)).await?;
        self.held.borrow_mut().insert(image.id.clone(), tree);
        Some(image)
    }

    async fn add(
        &self,
        id: &str,
        fill: impl FnOnce(&Path) -> StepResult<()> + Send + 'static,
    ) -> Result<()> {
        let made = or_blocked(self.trees.make(&Trees::name("base", &id), fill).await)?;
        let tree = made.map_err(|blocked| engine_failed("unpacking a base", blocked.detail))?;
        self.held.borrow_mut().insert(id.into(), tree);
        Ok(())
    }

    fn local_image(&self, digest: &str) -> BaseImage {
        BaseImage {
            id: digest.into(),
            architecture: self.arch.docker().into(),
            repo_digests: Vec::new(),
            env: vec![format!("PATH={}", local_base::PATH)],
            has_side_effects: false,
        }
    }
}

#[async_trait(?Send)]
impl BaseStore for BaseTrees {
    async fn find_local(&self, digest: &str) -> Result<Option<BaseImage>> {
        Ok(self.hold(self.local_image(digest)).await)
    }

    async fn add_local(&self, digest: &str, tar: &Path) -> Result<BaseImage> {
        let tar = BufReader::with_capacity(1 << 18, File::open(tar)?);
        self.add(digest, |root| Ok(Unpacker::of_image(root).unpack(tar)?))
            .await?;
        Ok(self.local_image(digest))
    }

    async fn find(&self, reference: &str) -> Result<Option<BaseImage>> {
        match self.cache.note(NOTES, reference) {
            Some(image) => Ok(self.hold(image).await),
            None => Ok(None),
        }
    }

    async fn find_by_digest(&self, digest: &str) -> Result<Option<BaseImage>> {
        self.find(digest).await
    }

    async fn pull(&self, reference: &str) -> Result<Pulled> {
        let (image, layers) = match pull::download(reference, self.arch, &self.cache).await? {
            Ok(downloaded) => downloaded,
            Err(failed) => return Ok(failed),
        };
        self.add(&image.id, move |root| Ok(pull::unpack(&layers, root)?))
            .await?;
        let mut names = vec![reference, &image.id];
        for pinned in &image.repo_digests {
            names.push(pinned);
            names.extend(pinned.rsplit('@').next());
        }
        for name in names {
            self.cache.put_note(NOTES, name, &image)?;
        }
        Ok(Pulled::Image(image))
    }
}
