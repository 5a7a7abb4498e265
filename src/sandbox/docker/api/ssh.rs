//! An engine on another machine, joined to a local socket through the user's own ssh.
//!
//! bollard's ssh transport cannot take a port, and logs in anew for every request.

use std::path::PathBuf;
use std::process::Stdio;
use std::{fs, io};

use anyhow::Result;
use bollard::Docker;
use tempfile::TempDir;
use tokio::net::{UnixListener, UnixStream};
use tokio::process::Command;
use tokio_util::task::AbortOnDropHandle;

use crate::host::helpers::ending_with_us;
use crate::model::trial::run::last_lines;
use crate::sandbox::docker::api::endpoint::{Helper, open_socket};

pub async fn open(address: &str) -> Result<(Docker, Helper), String> {
    let set_up = || -> io::Result<_> {
        let folder = TempDir::with_prefix("probe-ssh-")?;
        let listener = UnixListener::bind(folder.path().join("api.sock"))?;
        Ok((folder, listener))
    };
    let (folder, listener) = set_up().map_err(|error| error.to_string())?;
    let (address, path) = (
        address.trim_end_matches('/').to_owned(),
        folder.path().to_owned(),
    );
    let forwarding = AbortOnDropHandle::new(tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(forward(stream, address.clone(), path.clone()));
        }
    }));
    match open_socket(&folder.path().join("api.sock")).await {
        Ok(docker) => Ok((docker, Box::new((forwarding, folder)))),
        Err(why) => Err(
            last_lines(&fs::read(folder.path().join("log")).unwrap_or_default(), 1)
                .pop()
                .unwrap_or(why),
        ),
    }
}

async fn forward(mut stream: UnixStream, address: String, folder: PathBuf) -> io::Result<()> {
    let mut ssh = Command::new("ssh");
    ssh.args([
        "-T",
        "-o",
        "BatchMode=yes",
        "-o",
        "ControlMaster=auto",
        "-o",
        "ControlPersist=10",
    ]);
    ssh.arg("-S").arg(folder.join("master")).args([
        "--",
        &address,
        "docker",
        "system",
        "dial-stdio",
    ]);
    ssh.stdin(Stdio::piped()).stdout(Stdio::piped());
    ssh.stderr(
        fs::File::options()
            .create(true)
            .append(true)
            .open(folder.join("log"))?,
    );
    // In a group of its own, Ctrl-C leaves it running for the clean-up.
    let mut ssh = ending_with_us(&mut ssh).process_group(0).spawn()?;
    let (mut to_engine, mut from_engine) = ssh
        .stdin
        .take()
        .zip(ssh.stdout.take())
        .ok_or(io::ErrorKind::BrokenPipe)?;
    let (mut reader, mut writer) = stream.split();
    let sending = async move {
        let _ = tokio::io::copy(&mut reader, &mut to_engine).await;
        // Closing its input is how ssh hears of the end; the answer may go on.
        drop(to_engine);
        std::future::pending().await
    };
    tokio::select! {
        result = sending => result,
        result = tokio::io::copy(&mut from_engine, &mut writer) => result.map(drop),
    }
}
