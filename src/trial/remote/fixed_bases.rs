//! The one base of each Python that all workers use: the first that any of them readied.
//!
//! Only a worker can tell which registry answers there and what a tag stands for, and the client
//! may have no engine.

use std::collections::BTreeMap;

use tokio::sync::watch;

use crate::model::package::base::{Base, BaseKind};
use crate::model::package::python::Python;
use crate::sandbox::base_choice::BaseChoice;

pub struct FixedBases {
    asked_for: BaseChoice,
    fixed: watch::Sender<BTreeMap<Python, Base>>,
}

impl FixedBases {
    pub fn new(asked_for: BaseChoice) -> Self {
        Self {
            asked_for,
            fixed: watch::Sender::default(),
        }
    }

    pub fn all(&self) -> BTreeMap<Python, Base> {
        self.fixed.borrow().clone()
    }

    pub fn of(&self, python: Python) -> Option<Base> {
        self.fixed.borrow().get(&python).cloned()
    }

    pub fn any(&self) -> Option<Base> {
        self.fixed.borrow().values().next().cloned()
    }

    /// Waits for one, whose family is that of all.
    pub async fn first(&self) -> Base {
        let mut changes = self.fixed.subscribe();
        loop {
            if let Some(base) = self.any() {
                return base;
            }
            let _ = changes.changed().await;
        }
    }

    /// What to ask a worker for, for a Python that has none yet. `auto` is decided only once.
    pub fn to_ask_for(&self) -> BaseChoice {
        match (&self.asked_for, self.any()) {
            (BaseChoice::Auto, Some(base)) => BaseChoice::like(&base),
            (asked_for, _) => asked_for.clone(),
        }
    }

    /// Passes over one that came too late, or is of another family than the first.
    pub fn offer(&self, python: Python, base: Base) {
        if self
            .any()
            .is_none_or(|first| first.family() == base.family())
        {
            self.fixed.send_modify(|fixed| {
                fixed.entry(python).or_insert(base);
            });
        }
    }

    /// The choice that gives any worker just this base.
    pub fn exactly(&self, base: &Base) -> BaseChoice {
        match (&self.asked_for, base.kind) {
            // A recorded image is never pulled, and the other workers lack it.
            (BaseChoice::Image(reference), BaseKind::Image) => {
                let name = reference.split('@').next().unwrap_or(reference);
                BaseChoice::Image(format!("{name}@{}", base.digest))
            }
            _ => BaseChoice::Recorded(Box::new(base.clone())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn base(kind: BaseKind, digest: &str) -> Base {
        Base {
            kind,
            digest: digest.into(),
            name: None,
            pins: Vec::new(),
            python_version: "3.12.1".parse().unwrap(),
        }
    }

    #[test]
    fn a_tag_that_moves_between_two_workers_keeps_its_first_digest() {
        let bases = FixedBases::new(BaseChoice::Image("own:latest".into()));
        bases.offer(Python::DEFAULT, base(BaseKind::Image, "sha256:first"));
        bases.offer(Python::DEFAULT, base(BaseKind::Image, "sha256:second"));
        assert_eq!(
            bases.exactly(&bases.of(Python::DEFAULT).unwrap()),
            BaseChoice::Image("own:latest@sha256:first".into())
        );
    }

    #[test]
    fn a_worker_that_reaches_no_registry_does_not_change_what_auto_means() {
        let (bases, other) = (FixedBases::new(BaseChoice::Auto), "3.13".parse().unwrap());
        bases.offer(Python::DEFAULT, base(BaseKind::Official, "sha256:a"));
        bases.offer(other, base(BaseKind::Local, "sha256:b"));
        assert_eq!(bases.of(other), None);
        assert_eq!(bases.to_ask_for(), BaseChoice::Official);
    }
}
