//! From a trial's requirements to its lock, building whatever has no wheel on the way.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use futures_util::future::try_join_all;
use jiff::Timestamp;
use pep440_rs::Version;

use crate::host::blob::Blob;
use crate::model::event::Events;
use crate::model::package::base::Libc;
use crate::model::package::lock::{Alternate, Lock, Locked, Relaxed};
use crate::model::package::project::{File, Project};
use crate::model::package::python::Python;
use crate::model::package::requirement::{Requirement, normalise};
use crate::model::trial::caution::Caution;
use crate::model::trial::outcome::{Blocked, Reason};
use crate::model::trial::record::Operation;
use crate::model::trial::step::{StepError, StepResult, or_blocked};
use crate::python::conda::layer::SystemLayer;
use crate::python::index::interface::{Index, LazyIndex};
use crate::python::resolver::filter::IndexFilter;
use crate::python::resolver::interface::{LazyResolver, Pick, ResolveRequest};
use crate::python::resolver::relax::{RelaxingResolver, swaps, wants_compiler};
use crate::python::sdist::BuildSystem;
use crate::python::sisters::mark_sisters;
use crate::python::wheel::Metadata;
use crate::python::wheel::Wheel;
use crate::sandbox::environment::Runtime;
use crate::trial::locked::{LockedEnvironment, LockedTrial};
use crate::trial::setup::Trial;
use crate::trial::unreleased::UnreleasedCode;
use crate::trial::wheel_builder::{BuildResult, WheelBuilder, build_failed};

pub struct Locker {
    pub index: LazyIndex,
    pub resolver: LazyResolver,
    pub builder: WheelBuilder,
    pub events: Events,
}

#[derive(Default)]
struct Resolution {
    lock: Lock,
    relaxed: Vec<Relaxed>,
    swapped: Vec<Caution>,
}

/// A source that has been built.
#[derive(Default)]
struct BuiltSource {
    tools: Lock,
    metadata: Metadata,
    had_compiler: bool,
    /// Whether it has C sources, and its wheel has nothing compiled.
    left_out_its_c: bool,
}

impl Resolution {
    fn add_source(&mut self, name: &str, built: &BuiltSource) {
        for entry in self
            .lock
            .0
            .iter_mut()
            .filter(|entry| entry.name == name && entry.build_for.is_none())
        {
            entry.compiled = built.had_compiler;
        }
        self.lock.add_build(name, &built.tools);
        if built.left_out_its_c {
            let detail = format!(
                "{name} {} has C sources, and was built with none of them compiled.",
                built.metadata.version
            );
            self.swapped.push(Caution::of_substitute(name, detail));
        }
    }
}

impl Locker {
    /// Keeps to `preferences` where it can.
    pub async fn lock(
        &self,
        trial: Trial,
        runtime: Rc<Runtime>,
        preferences: Vec<Requirement>,
    ) -> Result<LockedTrial> {
        let as_of = trial.cutoff()?;
        let filter = IndexFilter::new(runtime.machine.clone(), as_of);
        let unreleased = trial.code.as_ref().map(|code| code.unreleased.clone());
        let mut environment = LockedEnvironment::new(runtime, Lock::default(), unreleased);
        let mut version = trial.release.version.clone();
        let resolving =
            self.resolve_trial(&trial, &mut environment, filter, preferences, &mut version);
        let (resolution, blocked) = match or_blocked(Box::pin(resolving).await)? {
            Ok(resolution) => (resolution, None),
            Err(blocked) => (Resolution::default(), Some(blocked)),
        };
        environment.lock = resolution.lock;
        if let Some(unreleased) = &environment.unreleased {
            version = unreleased.mark(&version);
        }
        Ok(LockedTrial {
            likely_shared: environment.dependency_names(&trial.setup.experiment.package),
            resolved_by: Some(self.resolver.get().await?.version()),
            relaxed: resolution.relaxed,
            swapped: resolution.swapped,
            version,
            environment,
            as_of,
            blocked,
            trial,
        })
    }

    /// Unreleased code corrects `version` as soon as it is built, even if the rest is blocked.
    async fn resolve_trial(
        &self,
        trial: &Trial,
        outer: &mut LockedEnvironment,
        mut filter: IndexFilter,
        preferences: Vec<Requirement>,
        version: &mut Version,
    ) -> StepResult<Resolution> {
        let experiment = &trial.setup.experiment;
        let system = &self.builder.system;
        outer.system.installed = system
            .lock(&experiment.system_specs(), &outer.runtime)
            .await?;
        outer.runtime = system
            .lay_on(
                &outer.without_system,
                &SystemLayer::of(&outer.system.installed),
            )
            .await?;
        let mut unreleased = None;
        if let Some(code) = &trial.code {
            let (own_version, built) = self
                .stand_in(outer, &experiment.package, code, &mut filter)
                .await?;
            (*version, unreleased) = (own_version, Some(built));
        }
        let mut requirements = vec![Requirement::pin(&experiment.package_with_extras(), version)];
        requirements.extend(experiment.requirements.iter().cloned());
        requirements.extend(self.tools_of_the_day(trial, &mut filter).await?);
        let request = ResolveRequest {
            requirements,
            constraints: experiment.constraints.clone(),
            preferences,
        };
        let mut resolution = self.resolve(outer, &request, filter).await?;
        if let Some(built) = unreleased {
            resolution.add_source(&experiment.package, &built);
        }
        if resolution.lock.0.iter().any(|entry| entry.compiled) {
            outer.system.to_compile = system
                .lock_compiler(&outer.system.installed, &outer.runtime)
                .await?;
        }
        mark_sisters(
            &*self.index.get().await?,
            &mut resolution.lock,
            &experiment.package,
        )
        .await?;
        let names: Vec<_> = resolution
            .lock
            .installed()
            .map(|entry| entry.name.as_str())
            .collect();
        self.index
            .get()
            .await?
            .remember_dependencies(&experiment.package, &names)?;
        Ok(resolution)
    }

    /// What every environment of an old day had, and packages used without asking for it.
    async fn tools_of_the_day(
        &self,
        trial: &Trial,
        filter: &mut IndexFilter,
    ) -> Result<Option<Requirement>> {
        const SETUPTOOLS: &str = "setuptools";
        let python = filter.machine.python;
        // Blame compares a dated environment with today's, and this is to be no difference.
        let is_of_an_old_day = filter.cutoff.is_some() || trial.setup.made_by == Operation::Blame;
        if !is_of_an_old_day
            || !python.came_with_setuptools()
            || trial.setup.experiment.package == SETUPTOOLS
        {
            return Ok(None);
        }
        if self.index.get().await?.project(SETUPTOOLS).await?.is_none() {
            return Ok(None);
        }
        // One from before the Python itself may not run on it.
        if let Some(released) = python.first_released()
            && filter.cutoff.is_some_and(|cutoff| cutoff < released)
        {
            filter.relaxed.insert(SETUPTOOLS.into(), released);
        }
        Ok(SETUPTOOLS.parse().ok())
    }

    /// Shows the resolver `code` in place of the package's releases.
    /// Gives its version, and how it was built.
    async fn stand_in(
        &self,
        outer: &LockedEnvironment,
        package: &str,
        code: &UnreleasedCode,
        filter: &mut IndexFilter,
    ) -> StepResult<(Version, BuiltSource)> {
        let entry = Locked {
            name: package.to_owned(),
            version: code.version.clone(),
            file: code.file.clone(),
            sha256: code.content.sha256.clone(),
            build_for: None,
            sister: false,
            compiled: false,
            alternates: Vec::new(),
        };
        let built = if entry.is_wheel() {
            let metadata = Metadata::in_wheel(fs::File::open(&code.content.path)?)?;
            BuiltSource {
                metadata,
                ..BuiltSource::default()
            }
        } else {
            self.build_source(outer, &entry, filter.cutoff).await?
        };
        let metadata = built.metadata.clone();
        let Ok(version) = metadata.version.parse::<Version>() else {
            let detail = format!("`{}` is not a version", metadata.version);
            return Err(Reason::BuildFailed.because(detail).into());
        };
        let file = File {
            name: entry.file.clone(),
            sha256: Some(entry.sha256),
            ..File::default()
        };
        filter.stand_in = Some(Arc::new(Project {
            name: entry.name,
            files: BTreeMap::from([(version.clone(), vec![file])]),
        }));
        filter.metadata.insert(entry.file, metadata);
        Ok((version, built))
    }

    /// `outer` gives the runtime in which any sdists are built.
    async fn resolve(
        &self,
        outer: &LockedEnvironment,
        request: &ResolveRequest,
        mut filter: IndexFilter,
    ) -> StepResult<Resolution> {
        filter.exempt_pins(&request.requirements);
        filter.exempt_pins(&request.constraints);
        let (resolver, index) = (self.resolver.get().await?, self.index.get().await?);
        let relaxing = RelaxingResolver {
            resolver: &*resolver,
            events: &self.events,
            request,
        };
        let mut built_by_file = HashMap::new();
        let mut looked_for_wheel = BTreeSet::new();
        let mut passed_over = BTreeMap::new();
        let picks = loop {
            let picks = relaxing.solve(&mut filter).await?;
            let mut uncompiled = picks.iter().filter(|pick| wants_compiler(pick));
            if let Some(pick) =
                uncompiled.find(|pick| looked_for_wheel.insert(pick.project.name.clone()))
            {
                if let Some(with_wheel) = relaxing.find_wheel_instead(&filter, pick).await? {
                    filter = with_wheel;
                    passed_over.insert(pick.project.name.clone(), pick.version.clone());
                }
                continue;
            }
            let unbuilt: Vec<_> = picks
                .iter()
                .filter(|pick| is_unbuilt(pick, &filter))
                .collect();
            if unbuilt.is_empty() {
                break picks;
            }
            // Their dependencies are known only once they are built, so the resolver goes again.
            for pick in unbuilt {
                let entry = lock_entry(&*index, pick, filter.machine.python).await?;
                let built = self.build_source(outer, &entry, filter.cutoff).await?;
                filter
                    .metadata
                    .insert(entry.file.clone(), built.metadata.clone());
                built_by_file.insert(entry.file, built);
            }
        };
        let entries = picks
            .iter()
            .map(|pick| lock_entry(&*index, pick, filter.machine.python));
        let mut resolution = Resolution {
            lock: Lock(try_join_all(entries).await?),
            relaxed: let_past_the_date(&picks, &filter),
            swapped: swaps(&passed_over, &picks, filter.machine.python),
        };
        for pick in &picks {
            if let Some(built) = built_by_file.get(&pick.file.name) {
                resolution.add_source(&pick.project.name, built);
            }
        }
        Ok(resolution)
    }

    /// Locks what `entry` needs to build, and builds it.
    async fn build_source(
        &self,
        outer: &LockedEnvironment,
        entry: &Locked,
        cutoff: Option<Timestamp>,
    ) -> StepResult<BuiltSource> {
        let (_, system) = self.builder.read_source(outer, entry).await?;
        let can_have_compiler =
            !outer.runtime.has_compiler && outer.runtime.machine.libc != Libc::Musl;
        let entry = &Locked {
            compiled: system.has_c_sources && can_have_compiler,
            ..entry.clone()
        };
        let outer = &mut outer.clone();
        if entry.compiled {
            outer.system.to_compile = self
                .builder
                .system
                .lock_compiler(&outer.system.installed, &outer.runtime)
                .await?;
        }
        let (tools, wheel) = match self
            .build_with_tools_of(cutoff, outer, entry, &system)
            .await
        {
            // The build tools of an old day often cannot run on a newer Python.
            Err(StepError::Blocked(_)) if cutoff.is_some() => {
                self.build_with_tools_of(None, outer, entry, &system)
                    .await?
            }
            result => result?,
        };
        let metadata = Metadata::in_wheel(fs::File::open(&wheel.path)?)
            .map_err(|why| build_failed(entry, why))?;
        if normalise(&metadata.name).as_ref() != Some(&entry.name) {
            return Err(build_failed(
                entry,
                format!("it builds {}, not {}", metadata.name, entry.name),
            ));
        }
        let built_version = metadata.version.parse::<Version>().ok();
        if outer.tree_of(entry).is_none()
            && built_version.map(Version::without_local)
                != Some(entry.version.clone().without_local())
        {
            return Err(build_failed(
                entry,
                format!("it builds version {}", metadata.version),
            ));
        }
        let members = Wheel::open(&wheel.path, outer.runtime.machine.python)
            .map_err(|why| build_failed(entry, why))?
            .members;
        let has_compiled_code = members.iter().any(|member| member.path.contains(".so"));
        Ok(BuiltSource {
            tools,
            metadata,
            had_compiler: entry.compiled,
            left_out_its_c: system.has_c_sources && !has_compiled_code,
        })
    }

    async fn build_with_tools_of(
        &self,
        cutoff: Option<Timestamp>,
        outer: &LockedEnvironment,
        entry: &Locked,
        system: &BuildSystem,
    ) -> StepResult<(Lock, Blob)> {
        let mut request = ResolveRequest {
            requirements: system.requires.clone(),
            ..ResolveRequest::default()
        };
        let inner = outer.for_building(Lock::default());
        for ask in [true, false] {
            let filter = IndexFilter::new(outer.runtime.machine.clone(), cutoff);
            let tools = match or_blocked(Box::pin(self.resolve(&inner, &request, filter)).await)? {
                Ok(resolution) => resolution.lock,
                Err(Blocked { detail, .. }) => {
                    let why = format!("its build requirements are not to be had.\n{detail}");
                    return Err(build_failed(entry, why));
                }
            };
            let mut environment = LockedEnvironment {
                lock: Lock::default(),
                ..outer.clone()
            };
            environment.lock.add_build(&entry.name, &tools);
            if tools.0.iter().any(|tool| tool.compiled) {
                environment.system.to_compile = self
                    .builder
                    .system
                    .lock_compiler(&outer.system.installed, &outer.runtime)
                    .await?;
            }
            match self.builder.build(&environment, entry, ask).await? {
                BuildResult::Wheel(wheel) => return Ok((tools, wheel)),
                BuildResult::Needs(more) => request.requirements.extend(more),
            }
        }
        Err(build_failed(entry, "its backend gave no wheel"))
    }
}

fn is_unbuilt(pick: &Pick, filter: &IndexFilter) -> bool {
    pick.file.tags().is_none() && !filter.metadata.contains_key(&pick.file.name)
}

fn let_past_the_date(picks: &[Pick], filter: &IndexFilter) -> Vec<Relaxed> {
    let mut relaxed = Vec::new();
    for Pick {
        project,
        version,
        file,
    } in picks
    {
        if let Some(uploaded) = file.uploaded
            && file.uploaded > filter.cutoff
            && filter.relaxed.contains_key(&project.name)
        {
            relaxed.push(Relaxed {
                name: project.name.clone(),
                version: version.clone(),
                uploaded,
            });
        }
    }
    relaxed
}

async fn lock_entry(index: &dyn Index, pick: &Pick, python: Python) -> Result<Locked> {
    let mut alternates = Vec::new();
    for file in &pick.project.files[&pick.version] {
        let fits = file
            .tags()
            .is_some_and(|tags| tags.is_for_linux() && tags.python_rank(python).is_some());
        if let Some(sha256) = &file.sha256
            && fits
            && file.name != pick.file.name
        {
            alternates.push(Alternate {
                file: file.name.clone(),
                sha256: sha256.clone(),
            });
        }
    }
    Ok(Locked {
        name: pick.project.name.clone(),
        version: pick.version.clone(),
        file: pick.file.name.clone(),
        sha256: index.sha256(&pick.file).await?,
        build_for: None,
        sister: false,
        compiled: false,
        alternates,
    })
}
