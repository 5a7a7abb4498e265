//! Which base the user asked for.

use std::str::FromStr;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::model::package::base;
use crate::model::package::base::{Base, BaseKind};
use crate::model::suggest;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum BaseChoice {
    Auto,
    Official,
    Local,
    Image(String),
    /// Exactly the base of a record.
    Recorded(Box<Base>),
}

impl FromStr for BaseChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let slip = suggest::nearest(text, ["auto", "official", "local"]);
        match (text.trim(), slip) {
            ("auto" | "", _) => Ok(Self::Auto),
            ("official", _) => Ok(Self::Official),
            ("local", _) => Ok(Self::Local),
            (_, Some(meant)) => Err(format!(
                "did you mean `{meant}`? For an image of that name, add its tag"
            )),
            (reference, _) if base::is_plain_reference(reference) => {
                Ok(Self::Image(reference.into()))
            }
            _ => Err("write auto, official, local or an image reference".into()),
        }
    }
}

impl BaseChoice {
    /// The same kind of base as a record's, as it is today.
    pub fn like(base: &Base) -> Self {
        match base.kind {
            BaseKind::Official => Self::Official,
            BaseKind::Local => Self::Local,
            BaseKind::Image => Self::Recorded(Box::new(base.clone())),
        }
    }
}
