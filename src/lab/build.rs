//! Turns sdists and git trees into wheels, inside the sandbox and offline.

use std::io::{BufRead, BufReader, Seek};
use std::rc::Rc;

use anyhow::Result;
use jiff::Timestamp;
use serde::Deserialize;

use crate::host::cache::Blob;
use crate::host::tasks::blocking;
use crate::lab::Lab;
use crate::lab::base::Runtime;
use crate::lab::image::Fixture;
use crate::model::digest;
use crate::model::event::Event;
use crate::model::limits::{BUILD_DEPTH, DOWNLOAD_BYTES};
use crate::model::package::base::PREFIX;
use crate::model::package::lock::{Lock, Locked};
use crate::model::package::requirement::{Requirement, normalise};
use crate::model::trial::outcome::{Blocked, Reason};
use crate::model::trial::record::Unreleased;
use crate::model::trial::resources::Limits;
use crate::model::trial::run::last_lines;
use crate::python::guest::BUILD_WHEEL;
use crate::python::resolver::Request;
use crate::python::resolver::filter::IndexFilter;
use crate::python::sdist::BuildSystem;
use crate::python::wheel::Metadata;
use crate::sandbox::docker::api::container::Job;
use crate::sandbox::docker::layer_plan::Chain;

/// The ending of a git tree's file in a lock; no sdist has it.
pub const TREE_ENDING: &str = ".tar";

/// All that is needed to make an image, with no resolver.
#[derive(Clone)]
pub struct Environment {
    pub runtime: Rc<Runtime>,
    pub lock: Lock,
    pub unreleased: Option<Unreleased>,
    /// How many builds this one serves.
    pub depth: usize,
}

enum Built {
    Wheel(Blob),
    /// The backend wants these installed first.
    Needs(Vec<Requirement>),
}

#[derive(Deserialize)]
struct Answer {
    needs: Option<Vec<Requirement>>,
}

fn failed(entry: &Locked, why: impl std::fmt::Display) -> anyhow::Error {
    Reason::BuildFailed
        .because(format!("{} does not build: {why}", entry.file))
        .into()
}

impl Environment {
    pub fn new(runtime: Rc<Runtime>, lock: Lock, unreleased: Option<Unreleased>) -> Self {
        Self {
            runtime,
            lock,
            unreleased,
            depth: 0,
        }
    }

    fn tree_of(&self, entry: &Locked) -> Option<&Unreleased> {
        self.unreleased
            .as_ref()
            .filter(|_| entry.file.ends_with(TREE_ENDING))
    }

    /// With no other locks to compare, the layer that other releases are likeliest to share.
    pub fn dependency_layer(&self, package: &str) -> Chain {
        vec![
            self.lock
                .dependencies_of(package)
                .map(|entry| self.key_of(entry))
                .collect(),
        ]
    }

    /// Names the wheel that an entry gives, without needing that wheel.
    pub fn key_of(&self, entry: &Locked) -> String {
        if entry.is_wheel() {
            return entry.sha256.clone();
        }
        digest::of_json(&(
            &entry.sha256,
            &self.runtime.key,
            self.lock.to_build(&entry.name).fingerprint(),
            self.tree_of(entry),
        ))
    }
}

impl Lab {
    pub(super) async fn wheel(&self, environment: &Environment, entry: &Locked) -> Result<Blob> {
        if entry.is_wheel() {
            return self.index().await?.locked(entry).await;
        }
        match Box::pin(self.build_wheel(environment, entry, false)).await? {
            Built::Wheel(wheel) => Ok(wheel),
            Built::Needs(_) => Err(failed(entry, "its backend gave no wheel")),
        }
    }

    async fn build_system(
        &self,
        environment: &Environment,
        entry: &Locked,
    ) -> Result<(Blob, BuildSystem)> {
        if environment.depth >= BUILD_DEPTH {
            return Err(failed(
                entry,
                format!("its build requirements need building over {BUILD_DEPTH} deep"),
            ));
        }
        let source = self.index().await?.locked(entry).await?;
        let subdirectory = environment
            .tree_of(entry)
            .and_then(Unreleased::subdirectory)
            .unwrap_or_default()
            .to_owned();
        let path = source.path.clone();
        match blocking(move || BuildSystem::of(&path, &subdirectory)).await {
            Err(error) if error.kind() == std::io::ErrorKind::InvalidData => {
                Err(failed(entry, error))
            }
            system => Ok((source, system?)),
        }
    }

    /// Locks what `entry` needs to build, builds it, and gives that lock and the wheel's metadata.
    pub(super) async fn lock_build(
        &self,
        outer: &Environment,
        entry: &Locked,
        cutoff: Option<Timestamp>,
    ) -> Result<(Lock, Metadata)> {
        let (_, system) = self.build_system(outer, entry).await?;
        let attempt = async |cutoff| -> Result<(Lock, Blob)> {
            let mut request = Request {
                requirements: system.requires.clone(),
                ..Request::default()
            };
            for ask in [true, false] {
                let inner = Environment {
                    depth: outer.depth + 1,
                    unreleased: None,
                    ..outer.clone()
                };
                let locked = Box::pin(self.lock(
                    &inner,
                    &request,
                    IndexFilter::new(outer.runtime.machine.clone(), cutoff),
                ))
                .await;
                let (tools, _) = locked.map_err(|error| match error.downcast_ref::<Blocked>() {
                    Some(blocked) => failed(
                        entry,
                        format!(
                            "its build requirements are not to be had.\n{}",
                            blocked.detail
                        ),
                    ),
                    None => error,
                })?;
                let mut environment = Environment {
                    lock: Lock::default(),
                    ..outer.clone()
                };
                environment.lock.add_build(&entry.name, &tools);
                match self.build_wheel(&environment, entry, ask).await? {
                    Built::Wheel(wheel) => return Ok((tools, wheel)),
                    Built::Needs(more) => request.requirements.extend(more),
                }
            }
            Err(failed(entry, "its backend gave no wheel"))
        };
        let (tools, wheel) = match attempt(cutoff).await {
            // The build tools of an old day often cannot run on a newer Python.
            Err(error) if cutoff.is_some() && error.is::<Blocked>() => attempt(None).await?,
            result => result?,
        };
        let metadata = Metadata::in_wheel(std::fs::File::open(&wheel.path)?)
            .map_err(|why| failed(entry, why))?;
        if normalise(&metadata.name).as_ref() != Some(&entry.name) {
            return Err(failed(
                entry,
                format!("it builds {}, not {}", metadata.name, entry.name),
            ));
        }
        Ok((tools, metadata))
    }

    async fn build_wheel(&self, outer: &Environment, entry: &Locked, ask: bool) -> Result<Built> {
        let (source, system) = self.build_system(outer, entry).await?;
        let key = outer.key_of(entry);
        // The depth keeps a lock that builds a package with itself from waiting on itself.
        let _only = self
            .cache
            .exclusive(&format!("{key} {}", outer.depth))
            .await?;
        if let Some(wheel) = self
            .http()
            .await?
            .cached(self.cache.note::<String>("built", &key).as_deref())
            .await
        {
            return Ok(Built::Wheel(wheel));
        }
        if let Some(needs) = self.cache.note("needs", &key).filter(|_| ask) {
            return Ok(Built::Needs(needs));
        }
        self.emit(Event::Preparing(format!(
            "building {} in the sandbox",
            entry.file
        )));
        let inner = Environment {
            lock: outer.lock.to_build(&entry.name),
            depth: outer.depth + 1,
            unreleased: None,
            ..outer.clone()
        };
        let tools = vec![inner.lock.installed().map(|it| inner.key_of(it)).collect()];
        let image = Box::pin(self.image(
            &inner,
            &Fixture {
                path: "/fixture/source",
                content: source,
            },
            &tools,
        ))
        .await?;

        let tree = outer.tree_of(entry);
        let settings = serde_json::json!({
            "backend": system.build_backend,
            "backend_path": system.backend_path,
            "subdirectory": tree.and_then(Unreleased::subdirectory).unwrap_or_default(),
            "ask": ask,
        });
        let command = [
            &format!("{PREFIX}/bin/python"),
            "-I",
            "-B",
            "-c",
            BUILD_WHEEL,
            &settings.to_string(),
        ]
        .map(String::from)
        .into();
        let mut job = Job {
            executable_tmp: true,
            stdout_limit: DOWNLOAD_BYTES,
            ..outer
                .runtime
                .job(&image.image.id, command, Limits::for_building())
        };
        job.env
            .extend(tree.map(Unreleased::build_env).unwrap_or_default());
        let slot = self.slots().await?.shared().await;
        let mut finished = self
            .engine()
            .await?
            .run(&job, self.cache.temporary()?)
            .await?;
        drop(slot);
        if let Some(reason) = finished.stopped {
            return Err(failed(entry, format!("it was stopped ({reason})")));
        }
        finished.stdout.rewind()?;
        let (mut output, mut line) = (BufReader::new(finished.stdout), Vec::new());
        std::io::Read::take(&mut output, 1 << 20).read_until(b'\n', &mut line)?;
        match serde_json::from_slice::<Answer>(&line) {
            _ if finished.exit_code != 0 => Err(failed(
                entry,
                format!(
                    "it ended with\n{}",
                    last_lines(&finished.stderr, 8).join("\n")
                ),
            )),
            Err(why) => Err(failed(entry, why)),
            Ok(Answer { needs: Some(needs) }) => self
                .cache
                .put_note("needs", &key, &needs)
                .map(|()| Built::Needs(needs)),
            Ok(Answer { needs: None }) => {
                let mut wheel = self.cache.temporary()?;
                std::io::copy(&mut output, &mut wheel)?;
                let wheel = self.cache.keep(wheel)?;
                self.cache
                    .put_note("built", &key, &wheel.sha256)
                    .map(|()| Built::Wheel(wheel))
            }
        }
    }
}
