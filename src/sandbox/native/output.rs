//! The output of a sandbox, read as it arrives.

use std::time::Duration;

use anyhow::Result;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdout};

use crate::sandbox::interface::OutputStream;
use crate::sandbox::watchdog::OutputReader;

pub struct Output {
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
}

async fn read_some(stream: &mut Option<impl AsyncReadExt + Unpin>) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(1 << 16);
    if stream.as_mut()?.read_buf(&mut bytes).await.unwrap_or(0) == 0 {
        *stream = None;
    }
    Some(bytes)
}

impl Output {
    pub fn of(child: &mut Child) -> Self {
        Self {
            stdout: child.stdout.take(),
            stderr: child.stderr.take(),
        }
    }

    /// `None` once both have ended.
    pub async fn next(&mut self) -> Option<(OutputStream, Vec<u8>)> {
        tokio::select! {
            Some(bytes) = read_some(&mut self.stdout) => Some((OutputStream::Stdout, bytes)),
            Some(bytes) = read_some(&mut self.stderr) => Some((OutputStream::Stderr, bytes)),
            else => None,
        }
    }
}

/// Reads both streams to their end, a limit, or the end of `patience`.
pub async fn drain(
    mut output: Output,
    mut reader: OutputReader,
    patience: Duration,
) -> Result<OutputReader> {
    let deadline = tokio::time::Instant::now() + patience;
    while reader.wants_more() {
        match tokio::time::timeout_at(deadline, output.next()).await {
            Ok(Some((stream, bytes))) => reader.push(stream, &bytes)?,
            Ok(None) => break,
            Err(_) => {
                reader.time_out();
                break;
            }
        }
    }
    Ok(reader)
}
