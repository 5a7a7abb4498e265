//! The evidence store, as one session sees it: what was there, and what it has added.

use std::cell::{Ref, RefCell, RefMut};
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
use serde_json::Value;

use crate::model::event::{Event, Events};
use crate::model::evidence::gather::Evidence;
use crate::model::evidence::history::History;
use crate::model::evidence::note::Note;
use crate::model::evidence::summary::Summary;
use crate::model::failure::Failure;
use crate::model::trial::record::Record;

/// Where records and notes are kept between sessions.
pub trait Storage {
    fn root(&self) -> &Path;
    /// Fails if a record of this probe could not be saved.
    fn check_writable(&self, _package: &str, _probe: &str) -> Result<()> {
        Ok(())
    }
    fn save(&self, record: &Record) -> Result<PathBuf>;
    fn record(&self, path: &Path) -> Result<Rc<Record>>;
    /// The exact JSON that a record's id covers.
    fn json(&self, path: &Path) -> Result<Value>;
    /// Whether this machine made the record where it lies, as opposed to being given a copy.
    fn was_made_here(&self, record: &Summary) -> bool;
    fn save_note(&self, note: &Note) -> Result<()>;
    fn remove_note(&self, note: &Note) -> Result<()>;
    fn scan(&self) -> Scan;
}

#[derive(Default)]
pub struct Scan {
    pub summaries: Vec<Summary>,
    pub notes: Vec<Note>,
    /// Why each file that is not a usable record was passed over.
    pub skipped: Vec<Failure>,
}

pub struct Store {
    storage: Rc<dyn Storage>,
    pub saves: bool,
    events: Events,
    /// The storage is read only once something asks.
    histories: std::cell::OnceCell<RefCell<Histories>>,
    /// By id. A saved record is not held in memory, so that a sweep's size is no burden.
    unsaved: RefCell<HashMap<String, Rc<Record>>>,
}

/// By package and probe.
type Histories = BTreeMap<(String, String), History>;

impl Store {
    /// Unless it `saves`, new records and notes last only as long as the session.
    pub fn new(storage: Rc<dyn Storage>, saves: bool, events: Events) -> Self {
        Self {
            storage,
            saves,
            events,
            histories: std::cell::OnceCell::new(),
            unsaved: RefCell::default(),
        }
    }

    pub fn root(&self) -> &Path {
        self.storage.root()
    }

    pub fn check_writable(&self, package: &str, probe: &str) -> Result<()> {
        match self.saves {
            true => self.storage.check_writable(package, probe),
            false => Ok(()),
        }
    }

    pub fn add(&self, record: Record) -> Result<Summary> {
        let mut history = self.history_mut(&record.package, &record.probe.name);
        let summary = if self.saves {
            Summary::of(&record, self.storage.save(&record)?)
        } else {
            let summary = Summary::of(&record, PathBuf::new());
            self.unsaved
                .borrow_mut()
                .insert(record.id.clone(), Rc::new(record));
            summary
        };
        history.add_record(summary.clone());
        Ok(summary)
    }

    /// The session knows the note even if it cannot be saved.
    pub fn add_note(&self, note: &Note) -> Result<()> {
        self.history_mut(&note.package, &note.probe)
            .add_note(note.clone());
        if self.saves {
            self.storage.save_note(note)
        } else {
            Ok(())
        }
    }

    pub fn add_note_once(&self, note: &Note) -> Result<()> {
        let is_known = self
            .history(&note.package, &note.probe)
            .notes
            .contains(note);
        if is_known {
            Ok(())
        } else {
            self.add_note(note)
        }
    }

    pub fn remove_note(&self, note: &Note) -> Result<()> {
        self.history_mut(&note.package, &note.probe)
            .notes
            .retain(|known| known != note);
        if self.saves {
            self.storage.remove_note(note)
        } else {
            Ok(())
        }
    }

    pub fn record(&self, summary: &Summary) -> Result<Rc<Record>> {
        match self.unsaved.borrow().get(&summary.id) {
            Some(record) => Ok(record.clone()),
            None => self.storage.record(&summary.path),
        }
    }

    /// Gives up an unsaved record, for a session that passes each one on.
    pub fn take_unsaved(&self, summary: &Summary) -> Option<Rc<Record>> {
        self.unsaved.borrow_mut().remove(&summary.id)
    }

    pub fn owned_record(&self, summary: &Summary) -> Result<Record> {
        self.record(summary).map(Rc::unwrap_or_clone)
    }

    pub fn json(&self, summary: &Summary) -> Result<Value> {
        match self.unsaved.borrow().get(&summary.id) {
            Some(record) => Ok(serde_json::to_value(&**record)?),
            None => self.storage.json(&summary.path),
        }
    }

    /// Whether this machine made the record, or has got the same result in the same environment.
    pub fn was_run_here(&self, record: &Summary) -> bool {
        let repeats_it = |other: &&Summary| {
            other.identity.question == record.identity.question
                && other.environment == record.environment
                && other.outcome == record.outcome
        };
        let history = self.history(&record.package, &record.probe);
        let mut alike = history.records().iter().filter(repeats_it).chain([record]);
        alike.any(|other| self.storage.was_made_here(other))
    }

    /// The evidence of `package` and `probes`, or of all where those are not named.
    pub fn evidence(&self, package: Option<&str>, probes: &[String]) -> Vec<Evidence> {
        let mut all = Vec::new();
        for ((own_package, probe), history) in self.histories().borrow().iter() {
            if package.is_none_or(|wanted| wanted == own_package)
                && (probes.is_empty() || probes.contains(probe))
            {
                all.extend(Evidence::of(history));
            }
        }
        all
    }

    /// The record whose id starts so.
    pub fn find(&self, id: &str) -> Option<Summary> {
        let histories = self.histories().borrow();
        let mut records = histories.values().flat_map(History::records);
        records.find(|record| record.id.starts_with(id)).cloned()
    }

    pub fn history(&self, package: &str, probe: &str) -> Ref<'_, History> {
        let key = (package.to_owned(), probe.to_owned());
        if !self.histories().borrow().contains_key(&key) {
            self.histories()
                .borrow_mut()
                .insert(key.clone(), History::default());
        }
        Ref::map(self.histories().borrow(), |all| &all[&key])
    }

    fn history_mut(&self, package: &str, probe: &str) -> RefMut<'_, History> {
        let key = (package.to_owned(), probe.to_owned());
        RefMut::map(self.histories().borrow_mut(), |all| {
            all.entry(key).or_default()
        })
    }

    fn histories(&self) -> &RefCell<Histories> {
        self.histories
            .get_or_init(|| RefCell::new(self.read_storage()))
    }

    fn read_storage(&self) -> Histories {
        let scan = self.storage.scan();
        for failure in scan.skipped {
            self.events.emit(Event::Skipped(failure));
        }
        let mut by_probe: BTreeMap<_, (Vec<Summary>, Vec<Note>)> = BTreeMap::new();
        for record in scan.summaries {
            let (records, _) = by_probe
                .entry((record.package.clone(), record.probe.clone()))
                .or_default();
            records.push(record);
        }
        for note in scan.notes {
            let (_, notes) = by_probe
                .entry((note.package.clone(), note.probe.clone()))
                .or_default();
            notes.push(note);
        }
        by_probe
            .into_iter()
            .map(|(key, (records, notes))| (key, History::new(records, notes)))
            .collect()
    }
}
