//! Repeats a record's experiment from its exact lock and base.

use std::rc::Rc;

use anyhow::Result;

use crate::lab::Lab;
use crate::lab::base::{BaseChoice, Runtime};
use crate::lab::build::Environment;
use crate::lab::source::{Origin, Source};
use crate::lab::trial::{Done, Prepared, Setup, Trial};
use crate::model::evidence::ranges::RUNS_FOR_A_BOUND;
use crate::model::failure::usage;
use crate::model::package::lock::Lock;
use crate::model::package::project::Release;
use crate::model::trial::record::{Record, Unreleased};
use crate::model::trial::resources::Limits;

/// What the user allows beyond the record.
pub struct Allowance {
    /// A substitute for the record's base.
    pub base: Option<BaseChoice>,
    pub origin: Option<Origin>,
    /// The record cannot raise a limit above this.
    pub ceiling: Limits,
    pub runs: Option<u32>,
}

pub struct Repeated {
    pub done: Done,
    /// How this trial's conditions differ from the record's.
    pub differences: Vec<String>,
    /// Whether it had less room than the record had.
    pub was_capped: bool,
}

impl Lab {
    /// The unreleased code of a record, from the user's flag and held to the record's hash.
    pub(super) async fn source_of(
        &self,
        record: &Record,
        origin: Option<&Origin>,
    ) -> Result<Option<Rc<Source>>> {
        let (unreleased, origin) = match (&record.unreleased, origin) {
            (None, None) => return Ok(None),
            (None, Some(_)) => {
                return Err(usage(
                    "the record is of a release",
                    "leave out --wheel and --git",
                ));
            }
            (Some(Unreleased::Wheel { .. }), Some(origin @ Origin::Wheel(_))) => {
                (&record.unreleased, origin.clone())
            }
            (
                Some(Unreleased::Git {
                    commit,
                    subdirectory,
                    ..
                }),
                Some(Origin::Git(location)),
            ) => {
                let mut location = location.clone();
                if location.reference == "HEAD" {
                    location.reference.clone_from(commit);
                }
                location.subdirectory.clone_from(subdirectory);
                (&record.unreleased, Origin::Git(location))
            }
            (Some(Unreleased::Wheel { file, .. }), _) => {
                return Err(usage(
                    format!("the record is of the unreleased wheel {file}"),
                    "pass that file with --wheel",
                ));
            }
            (Some(Unreleased::Git { commit, .. }), _) => {
                return Err(usage(
                    format!("the record is of commit {commit}"),
                    "pass its repository with --git",
                ));
            }
        };
        let source = self.source(&record.package, &origin).await?;
        let hash = |it: &Unreleased| match it {
            Unreleased::Wheel { sha256: hash, .. } | Unreleased::Git { commit: hash, .. } => {
                hash.clone()
            }
        };
        match unreleased {
            Some(recorded) if hash(recorded) == hash(&source.unreleased) => {
                Ok(Some(Rc::new(Source {
                    unreleased: recorded.clone(),
                    ..source
                })))
            }
            _ => Err(usage(
                format!(
                    "that code has hash {}, which is not the record's",
                    hash(&source.unreleased)
                ),
                "pass the very wheel or commit that the record names",
            )),
        }
    }

    pub async fn verify(&self, record: &Record, allowance: &Allowance) -> Result<Repeated> {
        let source = self.source_of(record, allowance.origin.as_ref()).await?;
        let arch = self.engine().await?.arch;
        let mut differences = Vec::new();
        if arch != record.platform {
            differences.push(format!("platform: {} → {arch}", record.platform));
            if allowance.base.is_none() {
                let message = format!(
                    "the record is from {}, and this engine runs {arch}, so the base and compiled wheels would differ",
                    record.platform
                );
                return Err(usage(
                    message,
                    "accept that by naming a base: --base official or --base local",
                ));
            }
        }
        let mut setup = Setup {
            reuse: false,
            ..Setup::of(record)
        };
        setup.runs = allowance
            .runs
            .unwrap_or(record.runs_requested.min(RUNS_FOR_A_BOUND));
        setup.base = allowance
            .base
            .clone()
            .unwrap_or_else(|| BaseChoice::Recorded(Box::new(record.base.clone())));
        setup.experiment.base = self.base_family(&setup.base, record.python).await?;
        let runtime = self.runtime(&setup.base, record.python).await?;
        if runtime.base.digest != record.base.digest {
            differences.push(format!("base: {} → {}", record.base, runtime.base));
        }
        if runtime.base.python_version != record.base.python_version {
            differences.push(format!(
                "Python: {} → {}",
                record.base.python_version, runtime.base.python_version
            ));
        }
        let asked = &record.experiment.inputs.sandbox;
        setup.experiment.sandbox = asked.capped_at(&allowance.ceiling);
        let withheld = asked.flags_against(&setup.experiment.sandbox);
        if !withheld.is_empty() {
            differences.push(format!(
                "limits: a record cannot raise them; to allow its own, pass {}",
                withheld.join(" ")
            ));
        }
        if setup.runs != record.runs_requested {
            differences.push(format!("runs: {} → {}", record.runs_requested, setup.runs));
        }
        let release = Release {
            version: record.version.clone(),
            previous: record.previous_release.clone(),
            yanked: record.yanked,
            // From which `--as-of release` comes to the record's own cut-off.
            uploaded: record
                .as_of
                .and_then(|it| it.checked_sub(jiff::SignedDuration::from_hours(24)).ok()),
        };
        let trial = Trial {
            setup,
            release,
            source,
            side_trial: record.side_trial.clone(),
            verifies: Some(record.id.clone()),
        };
        let done = if record.lock.0.is_empty() {
            differences.push("lock: the record has none, so it was resolved afresh".into());
            self.trial(trial).await?
        } else {
            let lock = refit(record, &runtime, trial.source.as_deref(), &mut differences)?;
            let environment = Environment::new(runtime, lock, record.unreleased.clone());
            let prepared = Prepared {
                chain: environment.dependency_layer(&record.package),
                environment,
                version: record.version.clone(),
                as_of: record.as_of,
                relaxed: record.relaxed.clone(),
                blocked: None,
                resolved_by: None,
                trial,
            };
            self.prepared_trial(prepared).await?
        };
        Ok(Repeated {
            done,
            differences,
            was_capped: !withheld.is_empty(),
        })
    }
}

/// The record's lock, with other wheels of the same releases where its own do not fit.
fn refit(
    record: &Record,
    runtime: &Runtime,
    source: Option<&Source>,
    differences: &mut Vec<String>,
) -> Result<Lock> {
    let mut lock = record.lock.clone();
    for entry in &mut lock.0 {
        let fitted = entry.fitted_to(&runtime.machine).ok_or_else(|| {
            usage(
                format!(
                    "{} does not fit this machine, and the record knows no other wheel of it",
                    entry.file
                ),
                "verify on the record's own platform and base",
            )
        })?;
        if fitted.file != entry.file {
            differences.push(format!("file: {} → {}", entry.file, fitted.file));
        }
        *entry = fitted;
        // The commit has been checked, and another git may archive it to other bytes.
        if let Some(source) =
            source.filter(|_| entry.name == record.package && entry.build_for.is_none())
        {
            entry.sha256.clone_from(&source.content.sha256);
        }
    }
    Ok(lock)
}
