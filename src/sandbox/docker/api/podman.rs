//! Podman's API service, started for the length of one command.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use bollard::Docker;
use tempfile::TempDir;
use tokio::process::Command;
use tokio_util::task::AbortOnDropHandle;

use crate::host::helpers::ending_with_us;
use crate::host::system::variable;
use crate::model::failure::outside;
use crate::model::trial::run::last_lines;
use crate::sandbox::docker::api::endpoint::{Helper, open_socket};
use crate::sandbox::policy::ISOLATION;

/// Without requests for this long the service ends, so that it cannot outlive a killed `probe`.
const IDLE: Duration = Duration::from_secs(30);

/// How many further user IDs the text of /etc/subuid grants to any of `names`.
fn granted_ids(subuid: &str, names: &[&str]) -> u64 {
    let mut granted = 0;
    for line in subuid.lines() {
        if let [name, _first, count] = line.trim().split(':').collect::<Vec<_>>()[..]
            && names.contains(&name)
        {
            granted += count.parse().unwrap_or(0);
        }
    }
    granted
}

/// Without root, Podman has only the user IDs that /etc/subuid grants, which may lack the sandbox's.
/// It is not asked itself, since that would leave a process of its own running.
pub fn can_run_sandboxes() -> bool {
    let uid = rustix::process::geteuid().as_raw().to_string();
    let [passwd, subuid] =
        ["/etc/passwd", "/etc/subuid"].map(|path| fs::read_to_string(path).unwrap_or_default());
    let account = passwd
        .lines()
        .find(|line| line.split(':').nth(2) == Some(&uid));
    let name = account
        .and_then(|line| line.split(':').next())
        .map(String::from)
        .or(variable("USER"));
    let has_enough = uid == "0"
        || granted_ids(&subuid, &[&uid, &name.unwrap_or_default()]) >= ISOLATION.uid.into();
    has_enough && which::which("podman").is_ok()
}

pub async fn start(program: &Path) -> Result<(Docker, Helper)> {
    // Not in the cache: a socket's path has to be short.
    let folder = TempDir::with_prefix("probe-podman-")?;
    let (socket, log) = (folder.path().join("api.sock"), folder.path().join("log"));
    let mut command = Command::new(program);
    // crun refuses the mixed layout of cgroup v1 hosts.
    if !Path::new("/sys/fs/cgroup/cgroup.controllers").exists() && which::which("runc").is_ok() {
        command.arg("--runtime=runc");
    }
    command.args([
        "system",
        "service",
        &format!("--time={}", IDLE.as_secs()),
        &format!("unix://{}", socket.display()),
    ]);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(fs::File::create(&log)?);
    // In a group of its own, Ctrl-C leaves it running for the clean-up.
    let mut process = ending_with_us(&mut command)
        .process_group(0)
        .spawn()
        .context("cannot start Podman")?;
    for _ in 0..400 {
        if let Ok(docker) = open_socket(&socket).await {
            let pinged = docker.clone();
            let keep_alive = tokio::spawn(async move {
                while pinged.ping().await.is_ok() {
                    tokio::time::sleep(IDLE / 3).await;
                }
            });
            return Ok((
                docker,
                Box::new((AbortOnDropHandle::new(keep_alive), process, folder)),
            ));
        }
        if process.try_wait()?.is_some() {
            break;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Err(outside(
        format!(
            "Podman's service does not start: {}",
            last_lines(&fs::read(log)?, 2).join(" ")
        ),
        "check that `podman info` works; on macOS, run `podman machine start`",
    ))
}
