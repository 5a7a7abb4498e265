//! The evidence store, as one session sees it: what was there, and what it has added.

use std::cell::{Ref, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
use serde_json::{Value, json};

use crate::model::event::{Event, Events};
use crate::model::evidence::summary::Summary;
use crate::model::failure::Failure;
use crate::model::trial::record::Record;

/// Where records are kept between sessions.
pub trait Storage {
    fn root(&self) -> &Path;
    fn save(&self, record: &Record) -> Result<PathBuf>;
    fn record(&self, path: &Path) -> Result<Rc<Record>>;
    /// The exact JSON that a record's id covers.
    fn json(&self, path: &Path) -> Result<Value>;
    fn scan(&self) -> Scan;
}

#[derive(Default)]
pub struct Scan {
    pub summaries: Vec<Summary>,
    /// Why each file that is not a usable record was passed over.
    pub skipped: Vec<Failure>,
}

pub struct Store {
    storage: Rc<dyn Storage>,
    saves: bool,
    events: Events,
    /// By package and probe. The storage is read only once something asks.
    summaries: RefCell<Option<ByProbe>>,
    /// By id. A saved record is not held in memory, so that a sweep's size is no burden.
    unsaved: RefCell<HashMap<String, Rc<Record>>>,
}

type ByProbe = BTreeMap<(String, String), Vec<Summary>>;

fn file_under_probe(summaries: &mut ByProbe, summary: Summary) {
    let key = (summary.package.clone(), summary.probe.clone());
    summaries.entry(key).or_default().push(summary);
}

impl Store {
    /// Unless it `saves`, new records last only as long as the session.
    pub fn new(storage: Rc<dyn Storage>, saves: bool, events: Events) -> Self {
        Self {
            storage,
            saves,
            events,
            summaries: RefCell::default(),
            unsaved: RefCell::default(),
        }
    }

    pub fn root(&self) -> &Path {
        self.storage.root()
    }

    pub fn add(&self, record: Record) -> Result<Summary> {
        let summary = if self.saves {
            Summary::of(&record, self.storage.save(&record)?)
        } else {
            let summary = Summary::of(&record, PathBuf::new());
            self.unsaved
                .borrow_mut()
                .insert(record.id.clone(), Rc::new(record));
            summary
        };
        if let Some(summaries) = self.summaries.borrow_mut().as_mut() {
            file_under_probe(summaries, summary.clone());
        }
        Ok(summary)
    }

    pub fn record(&self, summary: &Summary) -> Result<Rc<Record>> {
        match self.unsaved.borrow().get(&summary.id) {
            Some(record) => Ok(record.clone()),
            None => self.storage.record(&summary.path),
        }
    }

    pub fn json(&self, summary: &Summary) -> Result<Value> {
        match self.unsaved.borrow().get(&summary.id) {
            Some(record) => Ok(json!(**record)),
            None => self.storage.json(&summary.path),
        }
    }

    /// The records of `package` and `probes`, or of all where those are not named.
    pub fn summaries(&self, package: Option<&str>, probes: &[String]) -> Vec<Summary> {
        let all = self.by_probe();
        let wanted = all
            .values()
            .flatten()
            .filter(|summary| summary.is_of(package, probes));
        wanted.cloned().collect()
    }

    pub fn of_probe(&self, package: &str, probe: &str) -> Ref<'_, [Summary]> {
        let key = (package.to_owned(), probe.to_owned());
        Ref::map(self.by_probe(), |all| {
            all.get(&key).map(Vec::as_slice).unwrap_or_default()
        })
    }

    fn by_probe(&self) -> Ref<'_, ByProbe> {
        if self.summaries.borrow().is_none() {
            self.summaries.replace(Some(self.read_storage()));
        }
        Ref::map(self.summaries.borrow(), |all| {
            all.as_ref().expect("just read")
        })
    }

    fn read_storage(&self) -> ByProbe {
        let scan = self.storage.scan();
        for failure in scan.skipped {
            self.events.emit(Event::Skipped(failure));
        }
        let mut summaries = ByProbe::new();
        for summary in scan.summaries {
            file_under_probe(&mut summaries, summary);
        }
        for record in self.unsaved.borrow().values() {
            file_under_probe(&mut summaries, Summary::of(record, PathBuf::new()));
        }
        summaries
    }
}
