//! The images that one session built, so that it can keep within its disk budget.

use std::cell::RefCell;
use std::rc::Rc;

use crate::sandbox::docker::api::images::Image;

/// An image that is in use for as long as this is held.
pub struct Lease {
    pub image: Image,
    pub tag: String,
    pub is_shared: bool,
    /// An image keeps the one that it is built on.
    pub _parent: Option<Rc<Lease>>,
}

struct Built {
    lease: Rc<Lease>,
    added_bytes: u64,
}

/// Oldest first.
#[derive(Default)]
pub struct BuiltImages(RefCell<Vec<Built>>);

impl BuiltImages {
    pub fn add(&self, lease: Lease, added_bytes: u64) -> Rc<Lease> {
        let lease = Rc::new(lease);
        self.0.borrow_mut().push(Built {
            lease: lease.clone(),
            added_bytes,
        });
        lease
    }

    /// A hold on an image, whether or not this session built it.
    pub fn lease(&self, tag: &str, image: Image) -> Rc<Lease> {
        for Built { lease, .. } in self.0.borrow().iter() {
            if lease.tag == tag && lease.image.base.id == image.base.id {
                return lease.clone();
            }
        }
        Rc::new(Lease {
            image,
            tag: tag.into(),
            is_shared: true,
            _parent: None,
        })
    }

    pub fn bytes(&self) -> u64 {
        self.0.borrow().iter().map(|built| built.added_bytes).sum()
    }

    /// Forgets the oldest image of this kind that nothing holds, and gives its tag.
    pub fn take_idle(&self, shared: bool) -> Option<String> {
        let mut images = self.0.borrow_mut();
        let is_idle =
            |built: &Built| built.lease.is_shared == shared && Rc::strong_count(&built.lease) == 1;
        let position = images.iter().position(is_idle)?;
        Some(images.remove(position).lease.tag.clone())
    }
}
