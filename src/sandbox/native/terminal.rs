//! A sandbox joined to the user's own streams, for `probe shell`.

use std::fs::File;
use std::io::{Write, stdin};
use std::process::Stdio;

use anyhow::Result;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{tcgetwinsize, tcsetwinsize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::ChildStdin;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::task::AbortOnDropHandle;

use crate::host::keyboard::{RawMode, typed};
use crate::sandbox::interface::{Console, OutputStream};
use crate::sandbox::job::Job;
use crate::sandbox::native::launcher::{Launcher, Root};
use crate::sandbox::native::output::Output;

/// Gives the command's exit code.
pub async fn interact(
    launcher: &Launcher,
    root: &Root<'_>,
    job: &Job,
    console: &Console<'_>,
) -> Result<i64> {
    if console.is_terminal {
        return on_a_terminal(launcher, root, job, console).await;
    }
    let mut launched = launcher.launch(root, job, "", [(); 3].map(|()| Stdio::piped()))?;
    let _typing = launched
        .child
        .stdin
        .take()
        .map(|input| AbortOnDropHandle::new(tokio::spawn(pass_on_input(input))));
    let mut output = Output::of(&mut launched.child);
    while let Some((stream, bytes)) = output.next().await {
        if !(console.show)(stream, &bytes) {
            return Ok(0);
        }
    }
    launched.exit_code().await
}

async fn pass_on_input(mut input: ChildStdin) -> std::io::Result<()> {
    let mut keys = typed();
    while let Some(bytes) = keys.recv().await {
        input.write_all(&bytes).await?;
    }
    Ok(())
}

fn match_size(terminal: &File) {
    let _ = tcgetwinsize(stdin()).and_then(|size| tcsetwinsize(terminal, size));
}

/// The sandbox gets a terminal of its own, so that it cannot type into the user's.
async fn on_a_terminal(
    launcher: &Launcher,
    root: &Root<'_>,
    job: &Job,
    console: &Console<'_>,
) -> Result<i64> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let our_end = File::from(openpt(flags)?);
    unlockpt(&our_end)?;
    let its_end = ioctl_tiocgptpeer(&our_end, flags)?;
    match_size(&our_end);
    let streams = [its_end.try_clone()?, its_end.try_clone()?, its_end].map(Stdio::from);
    let _raw = RawMode::enter()?;
    let mut launched = launcher.launch(root, job, "", streams)?;

    let (mut keys, mut input) = (typed(), our_end.try_clone()?);
    std::thread::spawn(move || {
        while let Some(bytes) = keys.blocking_recv()
            && input.write_all(&bytes).is_ok()
        {}
    });
    let mut output = tokio::fs::File::from_std(our_end.try_clone()?);
    let (mut resized, mut bytes) = (signal(SignalKind::window_change())?, [0; 4096]);
    loop {
        tokio::select! {
            _ = resized.recv() => match_size(&our_end),
            read = output.read(&mut bytes) => match read {
                // A terminal ends with an error, once nothing has it open.
                Ok(0) | Err(_) => return launched.exit_code().await,
                Ok(length) if (console.show)(OutputStream::Stdout, &bytes[..length]) => {}
                Ok(_) => return Ok(0),
            }
        }
    }
}
