//! What the operations that test releases are handed. The others take their few parts one by one.

use crate::host::store::Store;
use crate::model::event::Events;
use crate::python::index::interface::LazyIndex;
use crate::trial::planner::Planner;
use crate::trial::runner::Runner;
use crate::trial::unreleased::CodeFetcher;

#[derive(Clone, Copy)]
pub struct SearchParts<'a> {
    pub planner: &'a Planner,
    pub runner: &'a Runner,
    pub index: &'a LazyIndex,
    pub fetcher: &'a CodeFetcher,
    pub store: &'a Store,
    pub events: &'a Events,
}
