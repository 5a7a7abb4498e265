//! From a locked trial and its runs to a record.

use anyhow::Result;
use jiff::Timestamp;

use crate::model::probe::file::Probe;
use crate::model::trial::caution;
use crate::model::trial::controls;
use crate::model::trial::outcome::Blocked;
use crate::model::trial::record::{HashedExperiment, Record, SCHEMA, Tool};
use crate::model::trial::verdict::Verdict;
use crate::sandbox::interface::EngineFacts;
use crate::trial::locked::LockedTrial;
use crate::trial::runs::Runs;
use crate::trial::setup::Trial;

/// The runs of a trial, and the engine's name for where they ran.
pub struct Executed {
    pub environment_id: String,
    pub runs: Runs,
}

pub fn make_record(
    locked: LockedTrial,
    executed: Result<Executed, Blocked>,
    engine: &EngineFacts,
    checked_at: Timestamp,
) -> Record {
    let LockedTrial {
        trial, environment, ..
    } = locked;
    let Trial { setup, release, .. } = trial;
    let (verdict, image, runs) = match executed {
        Ok(Executed {
            environment_id,
            runs,
        }) => {
            let verdict = controls::verdict(
                &setup.probe.claims,
                &setup.probe.script,
                &runs.runs,
                &runs.controls,
                &runs.outputs,
            );
            (verdict, Some(environment_id), runs)
        }
        Err(blocked) => (Verdict::blocked(blocked), None, Runs::default()),
    };
    let mut record = Record {
        schema: SCHEMA,
        id: String::new(),
        checked_at,
        tool: Tool {
            probe: env!("CARGO_PKG_VERSION").into(),
            uv: locked.resolved_by,
            engine: engine.description.clone(),
            command: setup.made_by,
        },
        package: setup.experiment.package.clone(),
        version: locked.version,
        previous_release: release.previous,
        yanked: release.yanked,
        unreleased: environment.unreleased,
        python: setup.experiment.python,
        platform: engine.arch,
        verdict,
        cautions: caution::of_dependencies(locked.swapped, &locked.relaxed),
        probe: Probe::clone(&setup.probe),
        experiment: HashedExperiment {
            sha256: setup.experiment.hash(),
            inputs: setup.experiment,
        },
        side_trial: trial.side_trial,
        verifies: trial.repeats.map(|repeated| repeated.id),
        base: environment.runtime.base.clone(),
        image,
        as_of: locked.as_of,
        relaxed: locked.relaxed,
        lock: environment.lock,
        system: environment.system,
        sandbox: runs.in_force,
        runs_requested: setup.runs,
        runs_repeated_alone: runs.repeated_alone,
        runs: runs.runs,
        controls: runs.controls,
        outputs: runs.outputs,
        past: Default::default(),
    };
    record.cautions.extend(record.cautions_of_runs());
    record.cautions.sort();
    record.sealed()
}
