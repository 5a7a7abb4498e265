//! The evidence store, as one session sees it: what was there, and what it has added.

use std::cell::{Ref, RefCell, RefMut};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
use serde_json::Value;

use crate::model::conclusion::conclude::Conclusion;
use crate::model::event::{Event, Events};
use crate::model::evidence::history::History;
use crate::model::evidence::note::Note;
use crate::model::evidence::summary::Summary;
use crate::model::failure::Failure;
use crate::model::privacy::credentials::without_credentials;
use crate::model::privacy::detection::is_credential;
use crate::model::privacy::publishing::{Public, may_hold_private, published, published_summary};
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
    /// The ids of the records that this session added.
    added: RefCell<HashSet<String>>,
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
            added: RefCell::default(),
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
        self.added.borrow_mut().insert(summary.id.clone());
        Ok(summary)
    }

    /// Frees what is known of a probe, for a session that has done with it. Its files stay.
    pub fn forget(&self, package: &str, probe: &str) {
        let history = std::mem::take(&mut *self.history_mut(package, probe));
        for summary in history.records() {
            self.unsaved.borrow_mut().remove(&summary.id);
            self.added.borrow_mut().remove(&summary.id);
        }
    }

    /// Whether this session added the record.
    pub fn is_new(&self, summary: &Summary) -> bool {
        self.added.borrow().contains(&summary.id)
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

    /// For showing to the user: without any credentials that an older record holds.
    pub fn owned_record(&self, summary: &Summary) -> Result<Record> {
        Ok(without_credentials(&*self.record(summary)?).into_owned())
    }

    /// For a comment, a post, a page or an agent: with nothing private in it.
    pub fn published_record(&self, summary: &Summary) -> Result<Record> {
        let public = Public::of(self.history(&summary.package, &summary.probe).records());
        Ok(published(&*self.record(summary)?, &public))
    }

    /// The history whose summaries are those of the published records.
    pub fn published_history(&self, package: &str, probe: &str) -> Result<History> {
        let history = self.history(package, probe);
        let (public, mut summaries) = (Public::of(history.records()), Vec::new());
        for summary in history.records() {
            summaries.push(match may_hold_private(summary) {
                true => published_summary(summary, &*self.record(summary)?, &public),
                false => summary.clone(),
            });
        }
        Ok(History::new(summaries, history.notes.clone()))
    }

    /// As [`Self::conclusions`], from the published records.
    pub fn published_conclusions(
        &self,
        package: Option<&str>,
        probes: &[String],
    ) -> Result<Vec<Conclusion>> {
        let mut all = Vec::new();
        for (package, probe) in self.probes(package, probes) {
            all.extend(Conclusion::of(&self.published_history(&package, &probe)?));
        }
        Ok(all)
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

    /// Of `package` and `probes`, or of all where those are not named.
    pub fn conclusions(&self, package: Option<&str>, probes: &[String]) -> Vec<Conclusion> {
        let mut all = Vec::new();
        for (package, probe) in self.probes(package, probes) {
            all.extend(Conclusion::of(&self.history(&package, &probe)));
        }
        all
    }

    fn probes(&self, package: Option<&str>, probes: &[String]) -> Vec<(String, String)> {
        let mut keys = Vec::from_iter(self.histories().borrow().keys().cloned());
        keys.retain(|(own_package, probe)| {
            package.is_none_or(|wanted| wanted == own_package)
                && (probes.is_empty() || probes.contains(probe))
        });
        keys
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

    /// An older record that holds a credential joins the experiment that withholds it.
    fn without_credentials(&self, summary: Summary) -> Result<Summary> {
        let mut variables = summary.inputs.env.iter();
        if !variables.any(|(name, value)| is_credential(name, value)) {
            return Ok(summary);
        }
        Ok(Summary::of(
            &self.owned_record(&summary)?,
            summary.path.clone(),
        ))
    }

    fn read_storage(&self) -> Histories {
        let scan = self.storage.scan();
        for failure in scan.skipped {
            self.events.emit(Event::Skipped(failure));
        }
        let mut by_probe: BTreeMap<_, (Vec<Summary>, Vec<Note>)> = BTreeMap::new();
        for record in scan.summaries {
            let record = match self.without_credentials(record) {
                Ok(record) => record,
                Err(error) => {
                    self.events.emit(Event::Skipped(Failure::of(&error)));
                    continue;
                }
            };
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
