//! One command for the sandbox, and how it ended.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::model::limits::OUTPUT_BYTES;
use crate::model::limits::SERVICE_SECONDS;
use crate::model::probe::workload::Form;
use crate::model::trial::experiment::Experiment;
use crate::model::trial::outcome::Reason;
use crate::model::trial::resources::Limits;
use crate::model::trial::run::Captured;
use crate::sandbox::policy::Inside;

#[derive(Clone)]
pub struct Job {
    pub command: Vec<String>,
    /// The command's whole environment.
    pub env: BTreeMap<String, String>,
    pub limits: Limits,
    /// Builds run what they compile.
    pub executable_tmp: bool,
    /// A file for stdin.
    pub input: Option<PathBuf>,
    /// A file for stdout, which is otherwise kept in memory.
    pub output: Option<PathBuf>,
    pub stdout_limit: u64,
    /// The package under test, where the facts of the run are wanted.
    pub watched: Option<String>,
    pub form: Form,
    /// Where there are stand-ins, the names that lead to them.
    pub stand_in_hosts: Option<BTreeSet<String>>,
    /// How long services may take to start, before the time limit begins.
    pub seconds_to_start: u64,
    /// Whether time spent waiting for a CPU is added to the limit, so that load is no hang.
    pub is_patient: bool,
    /// Whether the watchdog has to limit processes, because no cgroup does.
    pub limits_own_processes: bool,
    /// Whether the watchdog has to forbid new namespaces and core dumps, because the engine allows them.
    pub hardens: bool,
}

pub struct Finished {
    /// With no stdout if the job named a file for it.
    pub run: Captured,
    pub inside: Inside,
}

impl Job {
    /// A command under an experiment's limits, with its variables added to `env`.
    pub fn of_experiment(
        command: Vec<String>,
        mut env: BTreeMap<String, String>,
        experiment: &Experiment,
    ) -> Self {
        env.extend(experiment.workload.variables(&experiment.sandbox.warnings));
        env.extend(experiment.env.clone());
        Self {
            // Following each line would slow a whole suite down.
            watched: experiment
                .workload
                .suite
                .is_none()
                .then(|| experiment.package.clone()),
            form: experiment.workload.form,
            stand_in_hosts: experiment
                .workload
                .has_stand_ins()
                .then(|| experiment.workload.hosts()),
            seconds_to_start: if experiment.workload.has_surroundings() {
                SERVICE_SECONDS
            } else {
                0
            },
            is_patient: experiment.claims.is_symptom(Reason::Timeout),
            ..Self::new(command, env, experiment.sandbox.clone())
        }
    }

    pub fn new(command: Vec<String>, env: BTreeMap<String, String>, limits: Limits) -> Self {
        Self {
            command,
            env,
            limits,
            executable_tmp: false,
            input: None,
            output: None,
            stdout_limit: OUTPUT_BYTES,
            watched: None,
            form: Form::Script,
            stand_in_hosts: None,
            seconds_to_start: 0,
            is_patient: false,
            limits_own_processes: false,
            hardens: false,
        }
    }
}
