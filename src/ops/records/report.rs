//! Gathers the conclusions that a report renders.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use crate::host::record_files::read_intact;
use crate::host::store::Store;
use crate::model::conclusion::conclude::Conclusion;
use crate::model::evidence::history::History;
use crate::model::evidence::summary::Summary;
use crate::model::failure::usage;
use crate::model::privacy::credentials::without_credentials;
use crate::model::privacy::publishing::{Public, published};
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

#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    /// The user's own terminal or program.
    User,
    Public,
}

pub struct ReportResult<'a> {
    pub conclusions: Vec<Conclusion>,
    /// The one record, if that is what was asked for. Its JSON is always the file's own.
    pub single: Option<Document>,
    audience: Audience,
    store: &'a Store,
}

pub fn gather<'a>(
    store: &'a Store,
    request: &ReportRequest,
    audience: Audience,
) -> Result<ReportResult<'a>> {
    let (conclusions, single) = match request {
        ReportRequest::Record(path) => {
            let mut document = read_intact(path)?;
            let record = without_credentials(&document.record).into_owned();
            let stored = Summary::of(&record, path.clone());
            document.record = match audience {
                Audience::User => record,
                Audience::Public => published(&document.record, &Public::of([&stored])),
            };
            let summary = Summary::of(&document.record, path.clone()).with_identity_of(&stored);
            let history = History::new(vec![summary], Vec::new());
            (Vec::from_iter(Conclusion::of(&history)), Some(document))
        }
        ReportRequest::Stored { package, probes } => match audience {
            Audience::User => (store.conclusions(package.as_deref(), probes), None),
            Audience::Public => (
                store.published_conclusions(package.as_deref(), probes)?,
                None,
            ),
        },
    };
    if conclusions.is_empty() {
        return Err(usage(
            format!("{} holds no such evidence", store.root().display()),
            "`probe list` shows what there is; `probe run` makes more, \
             and --store names another folder",
        ));
    }
    Ok(ReportResult {
        conclusions,
        single,
        audience,
        store,
    })
}

impl ReportResult<'_> {
    pub fn record(&self, summary: &Summary) -> Result<Record> {
        match &self.single {
            Some(document) => Ok(document.record.clone()),
            None if self.audience == Audience::Public => self.store.published_record(summary),
            None => self.store.owned_record(summary),
        }
    }

    pub fn was_run_here(&self, summary: &Summary) -> bool {
        self.store.was_run_here(summary)
    }

    pub fn json(&self, summary: &Summary) -> Result<Value> {
        match &self.single {
            Some(document) => Ok(document.json.clone()),
            None => self.store.json(summary),
        }
    }
}
