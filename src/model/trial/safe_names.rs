//! The names in a record, which is a stranger's input.

use anyhow::Result;

use crate::model::digest;
use crate::model::limits::RUNS;
use crate::model::package::base;
use crate::model::package::base::BaseKind;
use crate::model::package::project::{is_plain_file_name, is_plain_path};
use crate::model::package::requirement::normalise;
use crate::model::trial::record::{Record, Unreleased};
use crate::model::trial::resources;

/// Refuses any name that could act as more than a name in a path, URL, Dockerfile or command.
pub fn check_names(record: &Record) -> Result<(), String> {
    let require = |holds: bool, what: &str| {
        holds
            .then_some(())
            .ok_or_else(|| format!("{what} is not valid"))
    };
    let is_name = |name: &String| normalise(name).as_ref() == Some(name);
    let is_file = |file: &str, hash: &str| is_plain_file_name(file) && digest::is_valid(hash);
    let experiment = &record.experiment.inputs;
    require(digest::is_valid(&record.id), "the id")?;
    require(
        [&record.package, &experiment.package]
            .into_iter()
            .chain(&experiment.extras)
            .all(is_name),
        "the package",
    )?;
    require(
        (1..=RUNS).contains(&record.runs_requested),
        "the number of runs",
    )?;
    require(
        record
            .runs
            .iter()
            .all(|run| digest::is_valid(&run.stdout_sha256)),
        "a run's hash",
    )?;
    for entry in &record.lock.0 {
        let names = entry.build_for.iter().chain([&entry.name]).all(is_name);
        let files = entry
            .alternates
            .iter()
            .all(|it| is_file(&it.file, &it.sha256))
            && is_file(&entry.file, &entry.sha256);
        require(names && files, "an entry of the lock")?;
    }
    for pin in &record.base.pins {
        let (subdir, file) = pin.file.split_once('/').unwrap_or_default();
        require(
            ["linux-64", "linux-aarch64", "noarch"].contains(&subdir) && is_file(file, &pin.sha256),
            "a pin of the base",
        )?;
    }
    require(
        digest::is_valid_prefixed(&record.base.digest),
        "the base's digest",
    )?;
    require(
        (record.base.kind == BaseKind::Local) != record.base.pins.is_empty(),
        "the base's list of pins",
    )?;
    let is_bare =
        |name: &str| base::is_plain_reference(name) && base::split_registry(name).0.is_none();
    require(
        record.base.name.as_deref().is_none_or(is_bare),
        "the base's name",
    )?;
    match &record.unreleased {
        Some(Unreleased::Wheel { file, sha256 }) => require(is_file(file, sha256), "the wheel")?,
        Some(Unreleased::Git {
            commit,
            subdirectory,
            ..
        }) => {
            require(
                commit.len() >= 40 && hex::decode(commit).is_ok(),
                "the commit",
            )?;
            require(
                subdirectory.as_deref().is_none_or(is_plain_path),
                "the subdirectory",
            )?;
        }
        None => {}
    }
    for (name, value) in &experiment.env {
        resources::check_variable(name, value)?;
    }
    experiment.sandbox.check()
}
