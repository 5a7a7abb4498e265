//! A trial's sandbox, opened for the user.

use anyhow::Result;

use crate::lab::Lab;
use crate::lab::plan::Wish;
use crate::lab::trial::unless_blocked;
use crate::model::failure::usage;
use crate::model::trial::outcome::Blocked;

/// Runs the base's shell, or Python where it has none.
const ANY_SHELL: &str = "import os, shutil, sys\nshell = shutil.which('bash') or shutil.which('sh') or sys.executable\nos.execv(shell, [shell])";

impl Lab {
    /// `ready` is called once the image is there. `show` gets (is stderr, bytes) and says whether to go on.
    pub async fn shell(
        &self,
        wish: &Wish,
        command: Vec<String>,
        terminal: bool,
        ready: impl FnOnce(),
        show: impl FnMut(bool, &[u8]) -> bool,
    ) -> Result<i64> {
        let prepared = self.prepare(self.only_trial(wish).await?).await?;
        let (setup, environment) = (&prepared.trial.setup, &prepared.environment);
        let image = match prepared.blocked.clone() {
            Some(blocked) => Err(blocked),
            None => unless_blocked(
                self.image(environment, &self.script_of(setup)?, &prepared.chain)
                    .await,
            )?,
        };
        let image = image.map_err(|Blocked { detail, .. }| {
            usage(
                format!("the environment cannot be made: {detail}"),
                "try --as-of release, or another --python",
            )
        })?;
        let command = if command.is_empty() {
            ["python", "-c", ANY_SHELL].map(String::from).into()
        } else {
            command
        };
        let mut job =
            environment
                .runtime
                .job(&image.image.id, command, setup.experiment.sandbox.clone());
        job.env
            .extend(terminal.then(|| ("TERM".to_owned(), "xterm".to_owned())));
        job.env.extend(setup.experiment.env.clone());
        ready();
        self.engine().await?.interact(&job, terminal, show).await
    }
}
