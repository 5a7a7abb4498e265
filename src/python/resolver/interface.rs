//! What the rest of `probe` asks of a resolver.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use pep440_rs::Version;

use crate::host::lazy::Lazy;
use crate::model::failure::usage;
use crate::model::hint::hint;
use crate::model::package::project::{File, Project};
use crate::model::package::requirement::Requirement;
use crate::model::setting::Setting;
use crate::python::resolver::filter::IndexFilter;

pub type LazyResolver = Lazy<Rc<dyn Resolver>>;

#[derive(Clone, Default)]
pub struct ResolveRequest {
    pub requirements: Vec<Requirement>,
    pub constraints: Vec<Requirement>,
    /// Pins to keep wherever the rest allows it.
    pub preferences: Vec<Requirement>,
}

pub struct Pick {
    pub project: Arc<Project>,
    pub version: Version,
    pub file: File,
}

pub struct Solution {
    /// By name, or uv's explanation of why there are none.
    pub picks: Result<Vec<Pick>, String>,
    pub consulted: BTreeMap<String, Arc<Project>>,
    pub warnings: Vec<String>,
}

#[async_trait(?Send)]
pub trait Resolver {
    fn version(&self) -> String;

    /// The address of the index that is used where none is named.
    async fn public_index(&self) -> Result<String> {
        Ok(String::new())
    }

    /// Chooses a file for each package, from those that `filter` lets through.
    async fn solve(&self, request: &ResolveRequest, filter: &IndexFilter) -> Result<Solution>;
}

pub fn no_upload_times(package: &str) -> anyhow::Error {
    usage(
        format!(
            "the index gives no upload times for {package}, so dependencies cannot be taken as of a date"
        ),
        hint![
            "use an index that has them, or drop ",
            Setting::AsOf,
            " and pin with ",
            Setting::With
        ],
    )
}
