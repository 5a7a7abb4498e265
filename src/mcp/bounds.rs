//! The most that a client may ask for.

use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use crate::model::failure::usage;
use crate::model::trial::resources::{Limits, Overrides};
use crate::trial::planner::DEFAULT_RUNS;

pub struct Bounds {
    pub limits: Limits,
    pub runs: u32,
    /// For one call.
    pub budget: Duration,
    /// After this long, a call is answered with the way to wait for it.
    pub patience: Duration,
    /// Where the user's own probes are, beside the usual folder.
    pub probe_folders: Vec<PathBuf>,
    /// The one folder of the host that a client may have tested.
    pub project: Option<PathBuf>,
    /// The limits that the user named, which hold for its tests too.
    pub suite_limits: Overrides,
}

fn at_most<T: PartialOrd + Display + Copy>(
    name: &str,
    asked: Option<T>,
    most: T,
) -> Result<Option<T>> {
    match asked {
        Some(asked) if asked > most => Err(usage(
            format!("{name} is {asked}, and this server allows at most {most}"),
            format!("ask for less; whoever starts `probe mcp` can raise it with --{name}"),
        )),
        _ => Ok(asked),
    }
}

/// What was asked for, or else the bound if that is below what would be used.
fn within<T: PartialOrd + Display + Copy>(
    name: &str,
    asked: Option<T>,
    usual: T,
    most: T,
) -> Result<Option<T>> {
    Ok(at_most(name, asked, most)?.or((most < usual).then_some(most)))
}

impl Bounds {
    pub fn limits(&self, asked: &Overrides) -> Result<Overrides> {
        let (usual, most) = (Limits::default(), &self.limits);
        let overrides = Overrides {
            timeout: within("timeout", asked.timeout, usual.timeout, most.timeout)?,
            memory: within("memory", asked.memory, usual.memory, most.memory)?,
            cpus: within("cpus", asked.cpus, usual.cpus, most.cpus)?,
            pids: within("pids", asked.pids, usual.pids, most.pids)?,
            tmp: within("tmp", asked.tmp, usual.tmp, most.tmp)?,
            warnings: asked.warnings.clone(),
        };
        match usual.with(&overrides).check() {
            Ok(()) => Ok(overrides),
            Err(rule) => Err(usage(rule, "choose a value in that range")),
        }
    }

    pub fn runs(&self, asked: Option<u32>) -> Result<u32> {
        let runs = within("runs", asked, DEFAULT_RUNS, self.runs)?;
        Ok(runs.unwrap_or(DEFAULT_RUNS).max(1))
    }

    pub fn budget(&self, seconds: Option<u64>) -> Result<Duration> {
        let seconds = at_most("budget", seconds, self.budget.as_secs())?;
        Ok(seconds.map_or(self.budget, Duration::from_secs))
    }
}
