//! A trial's sandbox, opened for the user.

use anyhow::Result;

use crate::model::event::Event;
use crate::model::failure::usage;
use crate::model::trial::outcome::Blocked;
use crate::model::trial::record::Operation;
use crate::model::trial::step::or_blocked;
use crate::sandbox::interface::Console;
use crate::trial::planner::{Planner, TrialRequest};
use crate::trial::runner::Runner;

/// Runs the base's shell, or Python where it has none.
const ANY_SHELL: &str = "import os, shutil, sys
shell = shutil.which('bash') or shutil.which('sh') or sys.executable
os.execv(shell, [shell])";

pub struct ShellRequest {
    pub trial: TrialRequest,
    /// Empty for a shell.
    pub command: Vec<String>,
}

/// Gives the command's exit code.
pub async fn shell(
    planner: &Planner,
    runner: &Runner,
    request: &ShellRequest,
    console: &Console<'_>,
) -> Result<i64> {
    let locked = runner
        .lock(planner.only_trial(&request.trial, Operation::Shell).await?)
        .await?;
    let environment = match or_blocked(runner.prepare(&locked).await)? {
        Ok(environment) => environment,
        Err(Blocked { detail, .. }) => {
            return Err(usage(
                format!("the environment cannot be made: {detail}"),
                "try --as-of release, or another --python",
            ));
        }
    };
    let mut command = request.command.clone();
    if command.is_empty() {
        command = ["python", "-c", ANY_SHELL].map(String::from).into();
    }
    let mut job = locked
        .environment
        .runtime
        .experiment_job(command, &locked.trial.setup.experiment);
    if console.is_terminal {
        job.env.entry("TERM".into()).or_insert("xterm".into());
    }
    runner.events.emit(Event::HandingOver);
    runner
        .sandbox
        .get()
        .await?
        .interact(&environment, &job, console)
        .await
}
