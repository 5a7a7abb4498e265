//! Records kept in memory, for tests.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::host::store::{Scan, Storage};
use crate::model::evidence::summary::Summary;
use crate::model::trial::record::Record;

#[derive(Clone, Default)]
pub struct FakeStorage {
    /// In the order of arrival, which a merge can change.
    pub records: RefCell<Vec<(Summary, Rc<Record>)>>,
}

impl Storage for FakeStorage {
    fn root(&self) -> &Path {
        Path::new("memory")
    }

    fn save(&self, record: &Record) -> Result<PathBuf> {
        let path = PathBuf::from(&record.id);
        self.records
            .borrow_mut()
            .push((Summary::of(record, path.clone()), Rc::new(record.clone())));
        Ok(path)
    }

    fn record(&self, path: &Path) -> Result<Rc<Record>> {
        let records = self.records.borrow();
        let found = records
            .iter()
            .find(|(summary, _)| summary.path.as_os_str() == path.as_os_str());
        Ok(found.context("there is no such record")?.1.clone())
    }

    fn json(&self, path: &Path) -> Result<Value> {
        Ok(json!(*self.record(path)?))
    }

    fn scan(&self) -> Scan {
        let summaries = self
            .records
            .borrow()
            .iter()
            .map(|(summary, _)| summary.clone())
            .collect();
        Scan {
            summaries,
            skipped: Vec::new(),
        }
    }
}
