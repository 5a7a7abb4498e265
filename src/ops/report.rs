//! Gathers the evidence that a report renders.

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;
use serde_json::Value;

use crate::host::record_files::read_intact;
use crate::host::store::Store;
use crate::model::evidence::gather::Evidence;
use crate::model::evidence::summary::Summary;
use crate::model::failure::usage;
use crate::model::trial::document::Document;
use crate::model::trial::record::Record;

pub enum ReportRequest {
    Record(PathBuf),
    /// All of the store, unless a package or probes are named.
    Stored {
        package: Option<String>,
        probes: Vec<String>,
    },
}

pub struct ReportResult<'a> {
    pub evidence: Vec<Evidence>,
    /// The one record, if that is what was asked for.
    pub single: Option<Document>,
    store: &'a Store,
}

pub fn gather<'a>(store: &'a Store, request: &ReportRequest) -> Result<ReportResult<'a>> {
    let (summaries, single) = match request {
        ReportRequest::Record(path) => {
            let document = read_intact(path)?;
            (
                vec![Summary::of(&document.record, path.clone())],
                Some(document),
            )
        }
        ReportRequest::Stored { package, probes } => {
            (store.summaries(package.as_deref(), probes), None)
        }
    };
    if summaries.is_empty() {
        return Err(usage(
            format!("{} holds no such evidence", store.root().display()),
            "`probe list` shows what there is; `probe run` makes more, \
             and --store names another folder",
        ));
    }
    Ok(ReportResult {
        evidence: Evidence::gather(summaries),
        single,
        store,
    })
}

impl ReportResult<'_> {
    pub fn record(&self, summary: &Summary) -> Result<Record> {
        match &self.single {
            Some(document) => Ok(document.record.clone()),
            None => self.store.record(summary).map(Rc::unwrap_or_clone),
        }
    }

    pub fn json(&self, summary: &Summary) -> Result<Value> {
        match &self.single {
            Some(document) => Ok(document.json.clone()),
            None => self.store.json(summary),
        }
    }
}
