//! A record's base and sandbox, in plain Docker's terms.

use crate::model::limits::MIB;
use crate::model::package::base::{BaseKind, official_digest};
use crate::model::trial::record::Record;
use crate::model::trial::resources::Limits;
use crate::sandbox::job::Job;
use crate::sandbox::policy::{ISOLATION, Isolation};

/// The record's image, or for a `local` base the official one as a substitute.
pub fn image(record: &Record) -> String {
    let official = format!("python:{}-slim", record.python);
    match (record.base.kind, official_digest(record.python)) {
        (BaseKind::Local, Some(digest)) => format!("{official}@{digest}"),
        (BaseKind::Local, None) => official,
        _ => format!(
            "{}@{}",
            record.base.name.as_ref().unwrap_or(&official),
            record.base.digest
        ),
    }
}

fn size_flag(bytes: u64) -> String {
    if bytes.is_multiple_of(MIB) {
        format!("{}m", bytes / MIB)
    } else {
        bytes.to_string()
    }
}

/// The flags of `docker run`, as lines of a shell command.
pub fn sandbox_flags(limits: &Limits) -> String {
    let Isolation {
        network,
        hostname,
        scratch,
        ..
    } = ISOLATION;
    let mut isolation = format!("--network {network}");
    if ISOLATION.read_only_root {
        isolation += " --read-only";
    }
    isolation += " --cap-drop ALL";
    if ISOLATION.no_new_privileges {
        isolation += " --security-opt no-new-privileges";
    }
    let (user, memory, tmp) = (
        ISOLATION.user(),
        size_flag(limits.memory),
        size_flag(limits.tmp),
    );
    let Limits { cpus, pids, .. } = limits;
    [
        isolation,
        format!(
            "--user {user} --hostname {hostname} --workdir {scratch} \
                 --tmpfs {scratch}:size={tmp},mode=1777"
        ),
        format!("--memory {memory} --memory-swap {memory} --cpus {cpus} --pids-limit {pids}"),
    ]
    .join(" \\\n  ")
}

/// Further flags, which lead the stand-ins' hosts to the container itself.
pub fn host_flags(job: &Job) -> String {
    let Some(hosts) = &job.stand_in_hosts else {
        return String::new();
    };
    let added = String::from_iter(
        hosts
            .iter()
            .map(|host| format!(" \\\n    --add-host {host}:127.0.0.1")),
    );
    format!(" --sysctl net.ipv4.ip_unprivileged_port_start=0{added}")
}
