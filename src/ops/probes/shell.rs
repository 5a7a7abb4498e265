//! A trial's sandbox, opened for the user.

use std::cell::RefCell;

use anyhow::Result;

use crate::model::event::Event;
use crate::model::event::Events;
use crate::model::failure::usage;
use crate::model::privacy::masking::Masker;
use crate::model::trial::outcome::Blocked;
use crate::model::trial::record::Operation;
use crate::model::trial::step::or_blocked;
use crate::sandbox::interface::LazySandbox;
use crate::sandbox::interface::{Console, OutputStream};
use crate::trial::planner::{Planner, TrialRequest};
use crate::trial::runner::Runner;

/// Runs the base's shell, or Python where it has none.
const ANY_SHELL: &str = "import os, shutil, sys
shell = shutil.which('bash') or shutil.which('sh') or sys.executable
os.execv(shell, [shell])";

const LONGEST_HELD_LINE: usize = 1 << 20;

pub struct ShellRequest {
    pub trial: TrialRequest,
    /// Empty for a shell.
    pub command: Vec<String>,
}

/// Gives the command's exit code.
pub async fn shell(
    planner: &Planner,
    runner: &Runner,
    sandbox: &LazySandbox,
    events: &Events,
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
    let setup = &locked.trial.setup;
    let mut job = setup.job(&locked.environment.runtime, command)?;
    if console.is_terminal {
        job.env.entry("TERM".into()).or_insert("xterm".into());
    }
    events.emit(Event::HandingOver);
    let masked = MaskedConsole {
        console,
        masker: setup.credentials.masker(),
        held: Default::default(),
    };
    let console = Console {
        is_terminal: console.is_terminal,
        show: &|stream, bytes| masked.show(stream, bytes),
    };
    let sandbox = sandbox.get().await?;
    let code = sandbox.interact(&environment, &job, &console).await;
    masked.finish();
    code.map_err(|error| masked.masker.error(error))
}

/// Hides credentials in output on its way to the user.
struct MaskedConsole<'a> {
    console: &'a Console<'a>,
    masker: Masker,
    /// The unfinished line of each stream, in which a credential may have begun.
    held: [RefCell<Vec<u8>>; 2],
}

impl MaskedConsole<'_> {
    fn show(&self, stream: OutputStream, bytes: &[u8]) -> bool {
        let mut held = self.held[stream as usize].borrow_mut();
        held.extend(bytes);
        // A prompt has no line end, and cannot wait for one.
        let cannot_wait =
            self.console.is_terminal || self.masker.is_empty() || held.len() > LONGEST_HELD_LINE;
        let ready = match cannot_wait {
            true => held.len(),
            false => memchr::memrchr(b'\n', &held).map_or(0, |end| end + 1),
        };
        let shown = self.masker.bytes(held.drain(..ready).as_slice());
        (self.console.show)(stream, &shown)
    }

    fn finish(&self) {
        for stream in [OutputStream::Stdout, OutputStream::Stderr] {
            let rest = self.held[stream as usize].take();
            (self.console.show)(stream, &self.masker.bytes(&rest));
        }
    }
}
