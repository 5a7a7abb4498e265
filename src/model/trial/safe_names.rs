//! The names in a record, which is a stranger's input.

use anyhow::Result;

use crate::model::digest;
use crate::model::limits::RUNS;
use crate::model::package::base;
use crate::model::package::base::{Arch, Pin};
use crate::model::package::base::{Base, BaseKind};
use crate::model::package::lock::Locked;
use crate::model::package::project::{is_plain_file_name, is_plain_path};
use crate::model::package::requirement::normalise;
use crate::model::package::system::parse_system_spec;
use crate::model::probe::paths::check_path;
use crate::model::trial::record::{Record, Unreleased};
use crate::model::trial::resources;

/// Refuses any name that could act as more than a name in a path, URL, Dockerfile or command.
pub fn check_names(record: &Record) -> Result<(), String> {
    let experiment = &record.experiment.inputs;
    require(digest::is_valid(&record.id), "the id")?;
    for name in [&record.package, &experiment.package] {
        require(is_normalised(name), "the package")?;
    }
    for extra in &experiment.extras {
        require(is_normalised(extra), "the package")?;
    }
    require(
        (1..=RUNS).contains(&record.runs_requested),
        "the number of runs",
    )?;
    for run in &record.runs {
        require(digest::is_valid(&run.stdout_sha256), "a run's hash")?;
    }
    for entry in &record.lock.0 {
        require(is_plain_entry(entry), "an entry of the lock")?;
    }
    for package in record
        .system
        .installed
        .iter()
        .chain(&record.system.to_compile)
    {
        require(
            is_plain_pin(&package.pin) && is_plain_file_name(&package.name),
            "a system package",
        )?;
    }
    for spec in &experiment.system {
        parse_system_spec(spec)?;
    }
    check_base(&record.base)?;
    if let Some(unreleased) = &record.unreleased {
        check_unreleased(unreleased)?;
    }
    for (name, value) in &experiment.env {
        resources::check_variable(name, value)?;
    }
    experiment.workload.check()?;
    require(
        record
            .probe
            .files
            .keys()
            .eq(experiment.workload.files.keys()),
        "the list of files",
    )?;
    experiment.sandbox.check()
}

fn check_base(base: &Base) -> Result<(), String> {
    require(base.pins.iter().all(is_plain_pin), "a pin of the base")?;
    require(digest::is_valid_prefixed(&base.digest), "the base's digest")?;
    let is_local = base.kind == BaseKind::Local;
    let has_pins = !base.pins.is_empty();
    require(is_local == has_pins, "the base's list of pins")?;
    if let Some(name) = &base.name {
        let (registry, _) = base::split_registry(name);
        require(
            base::is_plain_reference(name) && registry.is_none(),
            "the base's name",
        )?;
    }
    Ok(())
}

fn check_unreleased(unreleased: &Unreleased) -> Result<(), String> {
    match unreleased {
        Unreleased::Wheel { file, sha256 } => require(is_hashed_file(file, sha256), "the wheel"),
        Unreleased::Folder {
            sha256,
            subdirectory,
            packages,
        } => {
            let mut folders = packages
                .values()
                .map(|it| &it.subdirectory)
                .chain([subdirectory])
                .flatten();
            require(
                digest::is_valid(sha256) && folders.all(|it| check_path(it).is_ok()),
                "the folder",
            )
        }
        Unreleased::Git {
            commit,
            subdirectory,
            ..
        } => {
            require(
                commit.len() >= 40 && hex::decode(commit).is_ok(),
                "the commit",
            )?;
            require(
                subdirectory.as_deref().is_none_or(is_plain_path),
                "the subdirectory",
            )
        }
    }
}

fn require(holds: bool, what: &str) -> Result<(), String> {
    if holds {
        Ok(())
    } else {
        Err(format!("{what} is not valid"))
    }
}

fn is_plain_pin(pin: &Pin) -> bool {
    let (subdir, file) = pin.file.split_once('/').unwrap_or_default();
    let is_known_subdir =
        subdir == "noarch" || Arch::ALL.iter().any(|arch| arch.subdir() == subdir);
    is_known_subdir && is_hashed_file(file, &pin.sha256)
}

fn is_plain_entry(entry: &Locked) -> bool {
    is_normalised(&entry.name)
        && entry.build_for.as_deref().is_none_or(is_normalised)
        && is_hashed_file(&entry.file, &entry.sha256)
        && entry
            .alternates
            .iter()
            .all(|wheel| is_hashed_file(&wheel.file, &wheel.sha256))
}

fn is_normalised(name: &str) -> bool {
    normalise(name).as_deref() == Some(name)
}

fn is_hashed_file(file: &str, hash: &str) -> bool {
    is_plain_file_name(file) && digest::is_valid(hash)
}
