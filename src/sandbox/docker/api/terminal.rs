//! A container joined to the user's own streams, for `probe shell`.

use std::io::{Read, stdin};

use anyhow::Result;
use bollard::container::{AttachContainerResults, LogOutput};
use bollard::query_parameters::ResizeContainerTTYOptionsBuilder;
use futures_util::StreamExt;
use rustix::termios;
use rustix::termios::{OptionalActions, Termios};
use tokio::io::AsyncWriteExt;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::sandbox::docker::api::container::{Job, Streams};
use crate::sandbox::docker::api::{Engine, while_};

/// Passes keys through untouched until it is dropped.
struct RawMode(Termios);

impl RawMode {
    fn enter() -> Result<Self> {
        let before = termios::tcgetattr(stdin())?;
        let mut raw = before.clone();
        raw.make_raw();
        termios::tcsetattr(stdin(), OptionalActions::Now, &raw)?;
        Ok(Self(before))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(stdin(), OptionalActions::Now, &self.0);
    }
}

/// On a plain thread, since a read of stdin cannot be cancelled.
fn typed() -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel(4);
    std::thread::spawn(move || {
        let mut buffer = [0; 8192];
        while let Ok(length @ 1..) = stdin().read(&mut buffer) {
            if sender.blocking_send(buffer[..length].to_vec()).is_err() {
                break;
            }
        }
    });
    receiver
}

impl Engine {
    /// Gives the command's exit code.
    pub async fn interact(
        &self,
        job: &Job,
        terminal: bool,
        mut show: impl FnMut(bool, &[u8]) -> bool,
    ) -> Result<i64> {
        let work = async |name: &str,
                          AttachContainerResults {
                              mut output,
                              mut input,
                          }| {
            let _raw = terminal.then(RawMode::enter).transpose()?;
            self.start(name).await?;
            let resize = async || {
                if terminal && let Ok(size) = termios::tcgetwinsize(stdin()) {
                    let options = ResizeContainerTTYOptionsBuilder::new()
                        .h(size.ws_row.into())
                        .w(size.ws_col.into());
                    let _ = self
                        .docker
                        .resize_container_tty(name, options.build())
                        .await;
                }
            };
            resize().await;
            let _typing = AbortOnDropHandle::new(tokio::spawn(async move {
                let mut typed = typed();
                while let Some(bytes) = typed.recv().await {
                    input.write_all(&bytes).await?;
                    input.flush().await?;
                }
                input.shutdown().await
            }));
            let mut resized = signal(SignalKind::window_change())?;
            loop {
                tokio::select! {
                    _ = resized.recv() => resize().await,
                    frame = output.next() => match frame.transpose().map_err(while_("passing on a container's output"))? {
                        None => return self.exit_code(name).await,
                        Some(frame) if show(matches!(frame, LogOutput::StdErr { .. }), frame.as_ref()) => {}
                        Some(_) => return Ok(0),
                    },
                }
            }
        };
        self.with_container(job, Streams::Passed { terminal }, work)
            .await
    }
}
