//! Joins the host's parts into trials, and trials into commands. Emits events and never prints.

pub mod base;
pub mod batch;
pub mod bisect;
pub mod blame;
pub mod build;
pub mod bytecode;
pub mod doctor;

pub mod export;
pub mod gc;
pub mod image;
pub mod ledger;
pub mod locking;
pub mod plan;
pub mod recheck;
pub mod runs;
pub mod shell;
pub mod source;
pub mod sweep;
pub mod trial;
pub mod vary;
pub mod verify;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::OnceCell;

pub use self::base::BaseChoice;
use crate::host::cache::Cache;
use crate::host::http::Http;
use crate::host::store::Store;
use crate::lab::base::Runtime;
use crate::lab::ledger::Ledger;
use crate::lab::runs::Slots;
use crate::model::event::Event;
use crate::model::evidence::summary::Summary;
use crate::model::failure::{Failure, usage};
use crate::model::package::project::Project;
use crate::model::package::python::Python;
use crate::model::suggest;
use crate::model::trial::record::Operation;
use crate::python::index::Index;
use crate::python::index::config::Config;
use crate::python::resolver::uv::Uv;
use crate::sandbox::docker::api::Engine;

#[derive(Clone)]
pub struct Settings {
    /// The subcommand, which records name.
    pub command: Operation,
    pub cache: PathBuf,
    pub store: PathBuf,
    pub save: bool,
    pub index_url: Option<String>,
    pub base: BaseChoice,
    pub registry: Option<String>,
    pub official_pins: Vec<(Python, String)>,
    pub podman_only: bool,
    /// The repository that our images are tagged in.
    pub namespace: String,
    pub jobs: Option<usize>,
    pub disk_budget: u64,
}

/// Made once for each command; a failure is kept, so that many trials wait for it only once.
struct Once<T>(OnceCell<Result<T, Failure>>);

/// One command's hold on the machine. Each part is set up when it is first needed.
pub struct Lab {
    settings: Settings,
    listener: Rc<dyn Fn(Event)>,
    cache: Arc<Cache>,
    store: Store,
    uv: Once<Uv>,
    http: Once<Arc<Http>>,
    index: Once<Arc<Index>>,
    engine: Once<(Engine, Slots)>,
    runtimes: RefCell<HashMap<String, Rc<Once<Rc<Runtime>>>>>,
    stored: std::cell::OnceCell<Vec<Summary>>,
    reusable: std::cell::OnceCell<HashMap<String, usize>>,
    ledger: Ledger,
}

impl<T> Default for Once<T> {
    fn default() -> Self {
        Self(OnceCell::new())
    }
}

impl<T> Once<T> {
    async fn get(&self, make: impl Future<Output = Result<T>>) -> Result<&T> {
        let made = self
            .0
            .get_or_init(|| async { make.await.map_err(|error| Failure::of(&error)) })
            .await;
        made.as_ref().map_err(|failure| failure.clone().into())
    }
}

impl Lab {
    pub fn open(settings: Settings, listener: Rc<dyn Fn(Event)>) -> Result<Self> {
        Ok(Self {
            cache: Arc::new(Cache::open(&settings.cache)?),
            store: Store {
                root: settings.store.clone(),
            },
            settings,
            listener,
            uv: Once::default(),
            http: Once::default(),
            index: Once::default(),
            engine: Once::default(),
            runtimes: RefCell::default(),
            stored: Default::default(),
            reusable: Default::default(),
            ledger: Ledger::default(),
        })
    }

    /// Removes this command's containers and work files.
    pub async fn close(&self) {
        match self.engine.0.get() {
            // The lock file stays, to tell the next command that their owner is gone.
            Some(Ok((engine, _))) if !engine.close().await => {
                self.warn("the engine did not remove every container; the next command will");
            }
            _ => self.cache.close(),
        }
    }

    fn emit(&self, event: Event) {
        (self.listener)(event);
    }

    fn note(&self, text: impl Into<String>) {
        self.emit(Event::Note(text.into()));
    }

    fn warn(&self, text: impl Into<String>) {
        self.emit(Event::Warning(text.into()));
    }

    async fn uv(&self) -> Result<&Uv> {
        self.uv
            .get(Box::pin(Uv::find(
                &self.cache,
                self.settings.index_url.as_deref(),
            )))
            .await
    }

    fn index_config(&self) -> Result<Config> {
        Config::read(self.settings.index_url.as_deref())
    }

    async fn http(&self) -> Result<&Arc<Http>> {
        self.http
            .get(async {
                Ok(Arc::new(Http::new(
                    self.index_config()?.http,
                    self.cache.clone(),
                )?))
            })
            .await
    }

    async fn index(&self) -> Result<&Arc<Index>> {
        let make = async {
            let mut config = self.index_config()?;
            let default = match config.default.take() {
                Some(url) => url,
                None => config.address(&self.uv().await?.default_index(&self.cache).await?)?,
            };
            config.extra.push(default);
            Ok(Arc::new(Index::new(
                config.extra,
                config.pooled,
                self.http().await?.clone(),
                self.cache.clone(),
            )))
        };
        self.index.get(Box::pin(make)).await
    }

    async fn engine_and_slots(&self) -> Result<&(Engine, Slots)> {
        let connect = async {
            let engine =
                Engine::connect(self.settings.podman_only, &self.cache.owner_lock()).await?;
            self.emit(Event::Detail(format!(
                "engine: {}, {} CPUs",
                engine.description, engine.cpus
            )));
            engine.clear_abandoned().await;
            self.cache.clear_dead_work();
            let slots = Slots::new(self.settings.jobs, &engine);
            Ok((engine, slots))
        };
        self.engine.get(Box::pin(connect)).await
    }

    async fn engine(&self) -> Result<&Engine> {
        Ok(&self.engine_and_slots().await?.0)
    }

    async fn slots(&self) -> Result<&Slots> {
        Ok(&self.engine_and_slots().await?.1)
    }

    /// The records that were in the store when this command first looked.
    fn stored(&self) -> &[Summary] {
        self.stored.get_or_init(|| {
            let scan = self.store.scan();
            scan.skipped
                .into_iter()
                .for_each(|failure| self.emit(Event::Skipped(failure)));
            scan.summaries
        })
    }

    pub async fn project(&self, name: &str) -> Result<Arc<Project>> {
        let index = self.index().await?;
        self.prefetch_dependencies(index, name);
        index.project(name).await?.ok_or_else(|| {
            let entries = crate::host::catalogue::entries(&[]).unwrap_or_default();
            let near = suggest::nearest(name, entries.iter().map(|it| it.package.as_str()))
                .filter(|near| *near != name);
            let hint = near.map_or(
                "check the name, which is the one given to pip, and the index's address".into(),
                |near| format!("did you mean `{near}`?"),
            );
            usage(
                format!("{} has no package called {name}", index.shown()),
                hint,
            )
        })
    }
}
