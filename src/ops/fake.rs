//! Sessions on a fake sandbox, index and store, for testing operations with no engine or network.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use crate::host::cache::Cache;
use crate::host::fake_storage::FakeStorage;
use crate::host::lazy::Lazy;
use crate::host::store::Store;
use crate::model::digest;
use crate::model::event::{Event, Events};
use crate::model::evidence::summary::Summary;
use crate::model::hint::Reader;
use crate::model::probe::header;
use crate::model::trial::experiment::Adjustments;
use crate::model::trial::facts::{Exception, Owner, Place, RunFacts, Source, Trace};
use crate::model::trial::origin::OWN_FILE;
use crate::model::trial::record::{Operation, Unreleased};
use crate::model::trial::run::Captured;
use crate::ops::session::Session;
use crate::python::clients::Clients;
use crate::python::fake::{FakeIndex, FakeResolver};
use crate::python::index::interface::Index;
use crate::python::resolver::interface::Resolver;
use crate::sandbox::base_choice::BaseChoice;
use crate::sandbox::fake::{FakeRun, FakeSandbox, FakeScript};
use crate::sandbox::interface::Sandbox;
use crate::trial::planner::{DEFAULT_RUNS, TrialRequest};

#[derive(Clone)]
pub struct FakeMachine {
    pub index: FakeIndex,
    pub storage: Rc<FakeStorage>,
    pub script_stand_in: FakeScript,
    /// Moves a second on at each reading.
    pub now: Rc<Cell<Timestamp>>,
    pub warnings: Rc<RefCell<Vec<String>>>,
    /// Sessions need one, though nothing is downloaded.
    cache: Arc<Cache>,
    _folder: Rc<tempfile::TempDir>,
}

fn ready<T: Clone + 'static>(part: T) -> Lazy<T> {
    Lazy::new(async { Ok(part) })
}

/// Runs `script` on `target`, as the command line would with no flags.
pub fn request(target: &str, script: &str) -> TrialRequest {
    TrialRequest {
        target: target.parse().unwrap(),
        files: vec![header::parse("p", "p.py", script.as_bytes()).unwrap()],
        adjustments: Adjustments::default(),
        pythons: Vec::new(),
        origin: None,
        runs: DEFAULT_RUNS,
        reuse: true,
    }
}

/// Stands for the last line of the script, whatever the length of its header.
pub const CHECKING_LINE: u32 = 12;

/// A run of `import app` and `app.check()` in which the package raises `Type: message`.
pub fn raising(error: &str) -> Captured {
    let (kind, message) = error.split_once(": ").unwrap();
    let mut run = watched("");
    run.exit_code = 1;
    run.stderr = format!(
        "Traceback (most recent call last):\n  File \"app.py\", line 1, in check\n{error}\n"
    )
    .into();
    run.facts.as_mut().unwrap().exception = Some(Exception {
        kind: kind.into(),
        message: message.into(),
        package: Some("app".into()),
        function: Some("check".into()),
        says: vec![error.into()],
        source: Some(Source {
            owner: Owner::Package,
            through_package: true,
            example: vec![Place {
                file: OWN_FILE.into(),
                line: CHECKING_LINE,
            }],
            path: Some("app.py".into()),
            line: Some(1),
            code: Some(format!("raise {kind}(why)")),
            is_raise: true,
            in_standard_library: false,
        }),
        ..Exception::default()
    });
    run
}

/// A run of that script that gets to its end.
pub fn watched(stdout: &str) -> Captured {
    Captured {
        facts: Some(RunFacts {
            package_loaded: Some(true),
            trace: Some(Trace {
                package_ran: Some(true),
                lines: Some([(OWN_FILE.into(), (1..=CHECKING_LINE).collect())].into()),
                ..Trace::default()
            }),
            ..RunFacts::default()
        }),
        ..Captured::printing(stdout, 0)
    }
}

/// Stores the outcome of `like` as that of a commit, which was run with today's dependencies.
pub fn add_commit(session: &Session, like: &Summary) -> Result<Summary> {
    let mut record = session.store.owned_record(like)?;
    record.checked_at = session.runner.now();
    let unreleased = Unreleased::Git {
        commit: digest::of_bytes(record.checked_at.to_string()),
        reference: "main".into(),
        subdirectory: None,
        described_version: record.version.clone(),
    };
    record.version = unreleased.mark(&record.version);
    (record.unreleased, record.side_trial) = (Some(unreleased), None);
    record.tool.command = Operation::Run;
    record.experiment.inputs.as_of = None;
    record.experiment.sha256 = record.experiment.inputs.hash();
    session.store.add(record.sealed())
}

impl FakeMachine {
    pub fn new(script_stand_in: impl Fn(&FakeRun) -> Result<Captured> + 'static) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            index: FakeIndex::default(),
            storage: Rc::default(),
            warnings: Rc::default(),
            script_stand_in: Rc::new(script_stand_in),
            now: Rc::new(Cell::new("2020-01-01T00:00:00Z".parse().unwrap())),
            cache: Arc::new(Cache::open(folder.path()).unwrap()),
            _folder: Rc::new(folder),
        }
    }

    pub fn with_no_records(&self) -> Self {
        Self {
            storage: Rc::default(),
            ..self.clone()
        }
    }

    /// Publishes a release two days after whatever happened last.
    pub fn publish(&mut self, name: &str, version: &str, requires: &[&str]) {
        self.now.update(|now| now + SignedDuration::from_hours(48));
        self.index
            .publish(name, &version.parse().unwrap(), self.now.get(), requires);
    }

    pub fn session(&self) -> Session {
        let warnings = self.warnings.clone();
        let events = Events::to(move |event| match event {
            Event::Warning(text) => warnings.borrow_mut().push(text),
            Event::Risk(what, hint) => warnings
                .borrow_mut()
                .push(format!("{what}; {}", hint.words(Reader::Terminal))),
            _ => {}
        });
        self.session_with(events, true)
    }

    pub fn session_with(&self, events: Events, saves: bool) -> Session {
        let index = Arc::new(self.index.clone());
        let clients = Clients {
            http: Lazy::new(async { anyhow::bail!("there is no network") }),
            resolver: ready(Rc::new(FakeResolver(index.clone())) as Rc<dyn Resolver>),
            index: ready(index as Arc<dyn Index>),
        };
        let sandbox: Rc<dyn Sandbox> = Rc::new(FakeSandbox::new(self.script_stand_in.clone()));
        let store = Rc::new(Store::new(self.storage.clone(), saves, events.clone()));
        let mut session = Session::from_parts(
            ready(sandbox),
            clients,
            self.cache.clone(),
            BaseChoice::Official,
            store,
            events,
        );
        let now = self.now.clone();
        session.runner.set_clock(move || {
            now.update(|now| now + SignedDuration::from_secs(1));
            now.get()
        });
        session
    }
}
