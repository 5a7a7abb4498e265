//! The sandbox's policy and a job's limits, as the engine's settings for a container.

use std::collections::HashMap;
use std::sync::atomic::Ordering;

use bollard::models::{
    ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig, ResourcesUlimits,
};
use jiff::Timestamp;

use crate::sandbox::docker::api::client::{EXPIRES_LABEL, Engine, OWNER_LABEL};
use crate::sandbox::environment::Environment;
use crate::sandbox::job::Job;
use crate::sandbox::policy::{ISOLATION, LOCALE};
use crate::sandbox::watchdog;
use crate::sandbox::watchdog::GRACE;

const LOOPBACK: &str = "127.0.0.1";
const CPU_PERIOD: i64 = 100_000;

/// How the container's streams are used.
#[derive(Clone, Copy, PartialEq)]
pub enum Streams<'a> {
    Captured { mark: &'a str },
    Passed { terminal: bool },
}

fn ulimit(name: &str, value: u64) -> ResourcesUlimits {
    ResourcesUlimits {
        name: Some(name.into()),
        soft: Some(value as i64),
        hard: Some(value as i64),
    }
}

pub fn definition(
    engine: &Engine,
    environment: &Environment,
    job: &Job,
    streams: Streams,
) -> ContainerCreateBody {
    // Podman's filter of system calls is wider than Docker's, and its API takes no other.
    let job = &Job {
        hardens: engine.is_podman,
        ..job.clone()
    };
    let (mark, has_input) = match streams {
        Streams::Captured { mark } => (mark, job.input.is_some()),
        Streams::Passed { .. } => ("", true),
    };
    let mut env = vec![format!("LANG={LOCALE}")];
    if engine.is_podman {
        // Unasked, Podman passes on the host's proxies.
        for scheme in ["http", "https", "ftp", "no"] {
            env.push(format!("{scheme}_proxy="));
            env.push(format!("{}_PROXY=", scheme.to_uppercase()));
        }
    }
    let lifetime = job.seconds_to_start + job.limits.timeout + 6 * GRACE.as_secs();
    let expires = Timestamp::now().as_second() + lifetime as i64;
    ContainerCreateBody {
        // An ID, never a tag: a tag can outlive a failed build.
        image: Some(environment.id.clone()),
        entrypoint: Some(vec![environment.interpreter.clone()]),
        cmd: Some(watchdog::python_arguments(job, mark)),
        env: Some(env),
        user: Some(ISOLATION.user()),
        hostname: Some(ISOLATION.hostname.into()),
        working_dir: Some(ISOLATION.scratch.into()),
        tty: Some(streams == Streams::Passed { terminal: true }),
        open_stdin: Some(has_input),
        stdin_once: Some(has_input),
        attach_stdin: Some(has_input),
        healthcheck: Some(HealthConfig {
            test: Some(vec!["NONE".into()]),
            ..Default::default()
        }),
        labels: Some(HashMap::from([
            (OWNER_LABEL.into(), engine.owner.clone()),
            (EXPIRES_LABEL.into(), expires.to_string()),
        ])),
        host_config: Some(host_config(job, engine)),
        ..Default::default()
    }
}

fn host_config(job: &Job, engine: &Engine) -> HostConfig {
    let (limits, is_podman) = (&job.limits, engine.is_podman);
    let limits_cpus = !engine.cannot_limit_cpus.load(Ordering::Relaxed);
    let exec = if job.executable_tmp { "exec" } else { "noexec" };
    let scratch = format!("rw,{exec},nosuid,nodev,size={},mode=1777", limits.tmp);
    let mut tmpfs = HashMap::from([(ISOLATION.scratch.to_owned(), scratch)]);
    let mut ulimits = vec![ulimit("nofile", ISOLATION.open_files), ulimit("core", 0)];
    if is_podman {
        // Unasked, Podman adds writable folders, and an nproc that hosts refuse.
        for folder in ["/run", "/var/tmp"] {
            tmpfs.insert(folder.into(), "ro,size=1m".into());
        }
        ulimits.push(ulimit("nproc", ISOLATION.open_files));
    }
    let hosts = job.stand_in_hosts.as_ref();
    // Podman takes no name server with no network.
    let name_server = hosts.filter(|_| !is_podman).map(|_| vec![LOOPBACK.into()]);
    HostConfig {
        extra_hosts: hosts.map(|hosts| {
            hosts
                .iter()
                .map(|host| format!("{host}:{LOOPBACK}"))
                .collect()
        }),
        dns_search: name_server.as_ref().map(|_| vec![".".into()]),
        dns: name_server,
        // Docker lets anyone listen on a low port unasked, and Podman does not.
        sysctls: (is_podman || hosts.is_some())
            .then(|| HashMap::from([("net.ipv4.ip_unprivileged_port_start".into(), "0".into())])),
        network_mode: Some(ISOLATION.network.into()),
        readonly_rootfs: Some(ISOLATION.read_only_root),
        cap_drop: Some(vec!["ALL".into()]),
        security_opt: ISOLATION
            .no_new_privileges
            .then(|| vec!["no-new-privileges".into()]),
        init: Some(false),
        memory: Some(limits.memory as i64),
        memory_swap: Some(limits.memory as i64),
        cpu_period: limits_cpus.then_some(CPU_PERIOD),
        cpu_quota: limits_cpus.then_some((limits.cpus * CPU_PERIOD as f64) as i64),
        pids_limit: Some(limits.pids as i64),
        tmpfs: Some(tmpfs),
        ulimits: Some(ulimits),
        // The usual driver rewrites invalid UTF-8, and would fill the disk for an endless printer.
        log_config: Some(HostConfigLogConfig {
            typ: Some("none".into()),
            config: None,
        }),
        ..Default::default()
    }
}
