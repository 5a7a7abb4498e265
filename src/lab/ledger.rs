//! Keeps what one command adds to the disk within its budget.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;

use crate::lab::Lab;
use crate::sandbox::docker::api::images::Image;

/// An image that is in use for as long as this is held.
pub struct Lease {
    pub image: Image,
    pub tag: String,
    pub is_shared: bool,
    /// An image keeps the one that it is built on.
    pub _parent: Option<Rc<Lease>>,
}

/// The images that this command built, oldest first, with the bytes that each added.
#[derive(Default)]
pub struct Ledger(RefCell<Vec<(Rc<Lease>, u64)>>);

impl Ledger {
    pub fn add(&self, lease: Lease, bytes: u64) -> Rc<Lease> {
        let lease = Rc::new(lease);
        self.0.borrow_mut().push((lease.clone(), bytes));
        lease
    }

    pub fn lease(&self, tag: &str, image: Image) -> Rc<Lease> {
        let built = self
            .0
            .borrow()
            .iter()
            .find(|(it, _)| it.tag == tag && it.image.id == image.id)
            .map(|(it, _)| it.clone());
        built.unwrap_or_else(|| {
            Rc::new(Lease {
                image,
                tag: tag.into(),
                is_shared: true,
                _parent: None,
            })
        })
    }

    fn bytes(&self) -> u64 {
        self.0.borrow().iter().map(|(_, bytes)| bytes).sum()
    }

    fn take_idle(&self, shared: bool) -> Option<Rc<Lease>> {
        let mut images = self.0.borrow_mut();
        let at = images
            .iter()
            .position(|(it, _)| it.is_shared == shared && Rc::strong_count(it) == 1)?;
        Some(images.remove(at).0)
    }
}

impl Lab {
    /// Drops finished images first, then downloads, and shared layers last.
    pub(super) async fn keep_within_budget(&self) -> Result<()> {
        while self.ledger.bytes() + self.cache.added_bytes() > self.settings.disk_budget {
            let idle = self.ledger.take_idle(false);
            if idle.is_none() && self.cache.shed_one() {
                continue;
            }
            let Some(idle) = idle.or_else(|| self.ledger.take_idle(true)) else {
                break;
            };
            let _only = self.cache.exclusive(&idle.tag).await?;
            self.engine().await?.remove_image(&idle.tag).await?;
        }
        Ok(())
    }
}
