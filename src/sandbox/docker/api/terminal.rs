//! A container joined to the user's own streams, for `probe shell`.

use std::io;
use std::io::stdin;

use anyhow::Result;
use bollard::container::{AttachContainerResults, LogOutput};
use bollard::query_parameters::ResizeContainerTTYOptionsBuilder;
use futures_util::StreamExt;
use rustix::termios;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::task::AbortOnDropHandle;

use crate::host::keyboard::{RawMode, typed};
use crate::sandbox::docker::api::client::Engine;
use crate::sandbox::docker::api::definition::{Streams, definition};
use crate::sandbox::docker::api::errors::while_;
use crate::sandbox::environment::Environment;
use crate::sandbox::interface::{Console, OutputStream};
use crate::sandbox::job::Job;

async fn pass_on_input(mut input: impl AsyncWrite + Unpin) -> io::Result<()> {
    let mut keys = typed();
    while let Some(bytes) = keys.recv().await {
        input.write_all(&bytes).await?;
        input.flush().await?;
    }
    input.shutdown().await
}

impl Engine {
    /// Gives the command's exit code.
    pub async fn interact(
        &self,
        environment: &Environment,
        job: &Job,
        console: &Console<'_>,
    ) -> Result<i64> {
        let name = self.reserve_name();
        let exit_code = self.interact_as(&name, environment, job, console).await;
        self.remove_container(&name).await;
        exit_code
    }

    async fn interact_as(
        &self,
        name: &str,
        environment: &Environment,
        job: &Job,
        console: &Console<'_>,
    ) -> Result<i64> {
        let terminal = console.is_terminal;
        let definition = definition(self, environment, job, Streams::Passed { terminal });
        let AttachContainerResults { mut output, input } =
            self.create_and_attach(name, definition).await?;
        let _raw = terminal.then(RawMode::enter).transpose()?;
        self.start(name).await?;
        self.match_size(name, terminal).await;
        let _typing = AbortOnDropHandle::new(tokio::spawn(pass_on_input(input)));
        let mut resized = signal(SignalKind::window_change())?;
        loop {
            let frame = tokio::select! {
                frame = output.next() => frame,
                _ = resized.recv() => {
                    self.match_size(name, terminal).await;
                    continue;
                }
            };
            let Some(frame) = frame
                .transpose()
                .map_err(while_("passing on a container's output"))?
            else {
                return self.exit_code(name).await;
            };
            let stream = match frame {
                LogOutput::StdErr { .. } => OutputStream::Stderr,
                _ => OutputStream::Stdout,
            };
            if !(console.show)(stream, frame.as_ref()) {
                return Ok(0);
            }
        }
    }

    async fn match_size(&self, name: &str, terminal: bool) {
        if terminal && let Ok(size) = termios::tcgetwinsize(stdin()) {
            let options = ResizeContainerTTYOptionsBuilder::new()
                .h(size.ws_row.into())
                .w(size.ws_col.into());
            let _ = self
                .docker
                .resize_container_tty(name, options.build())
                .await;
        }
    }
}
