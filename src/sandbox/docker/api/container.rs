//! One command in one fresh container, in the sandbox.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bollard::container::{AttachContainerResults, LogOutput};
use bollard::errors::Error;
use bollard::models::{
    ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig, ResourcesUlimits,
};
use bollard::query_parameters::{AttachContainerOptionsBuilder, CreateContainerOptionsBuilder};
use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;
use tokio_util::task::AbortOnDropHandle;

use crate::host::system::random_token;
use crate::model::failure::outside;
use crate::model::limits::OUTPUT_BYTES;
use crate::model::trial::outcome::Reason;
use crate::model::trial::resources::{Inside, Limits, UID};
use crate::model::trial::run::last_lines;
use crate::python::guest::WATCHDOG;
use crate::sandbox::capture::Capture;
use crate::sandbox::docker::api::{EXPIRES_LABEL, Engine, OWNER_LABEL, cause, failed, while_};

/// How long after the time limit the host steps in, should the watchdog not.
const GRACE: Duration = Duration::from_secs(20);
const OPEN_FILES: i64 = 4096;
const KILLED: i64 = 137;

#[derive(Clone)]
pub struct Job {
    /// An ID, never a tag: a tag can outlive a failed build.
    pub image: String,
    /// The base's own interpreter, for the watchdog.
    pub python: String,
    pub command: Vec<String>,
    /// The command's whole environment. It travels as arguments, where no engine acts on it.
    pub env: BTreeMap<String, String>,
    pub limits: Limits,
    /// Builds run what they compile.
    pub executable_tmp: bool,
    pub input: Option<PathBuf>,
    pub stdout_limit: u64,
}

pub struct Finished<W> {
    pub exit_code: i64,
    pub stdout: W,
    pub stderr: Vec<u8>,
    pub seconds: f64,
    pub stopped: Option<Reason>,
    pub inside: Inside,
}

/// How the container's streams are used.
#[derive(Clone, Copy, PartialEq)]
pub enum Streams<'a> {
    Captured { mark: &'a str },
    Passed { terminal: bool },
}

struct Drained<W> {
    stdout: W,
    stderr: Vec<u8>,
    /// The watchdog's first line.
    report: Vec<u8>,
    /// The watchdog's last letter, if both streams arrived whole.
    ending: Option<u8>,
    cut_short: Option<Reason>,
}

impl Engine {
    fn definition(&self, job: &Job, streams: Streams) -> ContainerCreateBody {
        let limits = &job.limits;
        let (mark, has_input) = match streams {
            Streams::Captured { mark } => (mark, job.input.is_some()),
            Streams::Passed { .. } => ("", true),
        };
        let mut arguments = [
            "-I",
            "-S",
            "-c",
            WATCHDOG,
            &limits.timeout.to_string(),
            mark,
        ]
        .map(String::from)
        .to_vec();
        arguments.extend(
            job.env
                .iter()
                .map(|(name, value)| format!("{name}={value}")),
        );
        arguments.push("--".into());
        arguments.extend(job.command.iter().cloned());

        let exec = if job.executable_tmp { "exec" } else { "noexec" };
        let mut tmpfs = HashMap::from([(
            "/tmp".to_owned(),
            format!("rw,{exec},nosuid,nodev,size={},mode=1777", limits.tmp),
        )]);
        let ulimit = |name: &str, value| ResourcesUlimits {
            name: Some(name.into()),
            soft: Some(value),
            hard: Some(value),
        };
        let mut ulimits = vec![ulimit("nofile", OPEN_FILES), ulimit("core", 0)];
        let mut env = vec!["LANG=C.UTF-8".to_owned()];
        if self.is_podman {
            // Unasked, Podman adds writable folders, the host's proxies and an nproc that hosts refuse.
            tmpfs.extend(
                ["/run", "/var/tmp"].map(|path| (path.to_owned(), "ro,size=1m".to_owned())),
            );
            env.extend(["http", "https", "ftp", "no"].iter().flat_map(|it| {
                [
                    format!("{it}_proxy="),
                    format!("{}_PROXY=", it.to_uppercase()),
                ]
            }));
            ulimits.push(ulimit("nproc", OPEN_FILES));
        }
        let expires =
            jiff::Timestamp::now().as_second() + (limits.timeout + 6 * GRACE.as_secs()) as i64;
        ContainerCreateBody {
            image: Some(job.image.clone()),
            entrypoint: Some(vec![job.python.clone()]),
            cmd: Some(arguments),
            env: Some(env),
            user: Some(format!("{UID}:{UID}")),
            hostname: Some("localhost".into()),
            working_dir: Some("/tmp".into()),
            tty: Some(streams == Streams::Passed { terminal: true }),
            open_stdin: Some(has_input),
            stdin_once: Some(has_input),
            attach_stdin: Some(has_input),
            healthcheck: Some(HealthConfig {
                test: Some(vec!["NONE".into()]),
                ..Default::default()
            }),
            labels: Some(HashMap::from([
                (OWNER_LABEL.into(), self.owner.clone()),
                (EXPIRES_LABEL.into(), expires.to_string()),
            ])),
            host_config: Some(HostConfig {
                network_mode: Some("none".into()),
                readonly_rootfs: Some(true),
                cap_drop: Some(vec!["ALL".into()]),
                security_opt: Some(vec!["no-new-privileges".into()]),
                init: Some(false),
                memory: Some(limits.memory as i64),
                memory_swap: Some(limits.memory as i64),
                cpu_period: Some(100_000),
                cpu_quota: Some((limits.cpus * 100_000.0) as i64),
                pids_limit: Some(limits.pids as i64),
                tmpfs: Some(tmpfs),
                ulimits: Some(ulimits),
                // The usual driver rewrites invalid UTF-8, and would fill the disk for an endless printer.
                log_config: Some(HostConfigLogConfig {
                    typ: Some("none".into()),
                    config: None,
                }),
                ..Default::default()
            }),
            ..Default::default()
        }
    }

    /// Creates a container and attaches to it, hands it to `work`, and removes it whatever happens.
    pub(super) async fn with_container<T>(
        &self,
        job: &Job,
        streams: Streams<'_>,
        work: impl AsyncFnOnce(&str, AttachContainerResults) -> Result<T>,
    ) -> Result<T> {
        let name = format!("probe-{}", &random_token()[..16]);
        self.containers.lock().unwrap().insert(name.clone());
        let (docker, definition) = (self.docker.clone(), self.definition(job, streams));
        let attach = AttachContainerOptionsBuilder::new()
            .stream(true)
            .stdout(true)
            .stderr(true)
            .stdin(definition.open_stdin == Some(true));
        let options = CreateContainerOptionsBuilder::new().name(&name).build();
        let created = self
            .creating
            .spawn(async move { docker.create_container(Some(options), definition).await });
        let result = async {
            created.await?.map_err(while_("creating a container"))?;
            let attached = self
                .docker
                .attach_container(&name, Some(attach.build()))
                .await
                .map_err(while_("attaching to a container"))?;
            work(&name, attached).await
        };
        let result = result.await;
        self.remove_container(&name).await;
        result
    }

    pub(super) async fn start(&self, name: &str) -> Result<()> {
        self.docker
            .start_container(name, None)
            .await
            .map_err(while_("starting a container"))
    }

    pub(super) async fn exit_code(&self, name: &str) -> Result<i64> {
        match tokio::time::timeout(GRACE, self.docker.wait_container(name, None).next()).await {
            Ok(Some(Ok(response))) => Ok(response.status_code),
            Ok(Some(Err(Error::DockerContainerWaitError { code, .. }))) => Ok(code),
            Ok(Some(Err(error))) => Err(failed("waiting for a container", cause(error))),
            _ => Err(failed("waiting for a container", "it gave no exit code")),
        }
    }

    pub async fn run<W: Write + Send + 'static>(
        &self,
        job: &Job,
        stdout: W,
    ) -> Result<Finished<W>> {
        let mark = random_token();
        let work = async |name: &str, attached: AttachContainerResults| {
            let AttachContainerResults { output, mut input } = attached;
            let streams = (
                Capture::new(stdout, &mark, job.stdout_limit),
                Capture::new(Vec::new(), &mark, OUTPUT_BYTES),
            );
            let (start, started) = tokio::sync::oneshot::channel();
            // In a task of its own: the engine drops what is unread soon after the exit.
            let draining = AbortOnDropHandle::new(tokio::spawn(drain(output, streams, started)));
            self.start(name).await?;
            let began = Instant::now();
            let _ = start.send(Duration::from_secs(job.limits.timeout) + GRACE);
            let _feeding = job.input.clone().map(|path| {
                AbortOnDropHandle::new(tokio::spawn(async move {
                    let mut file = tokio::io::BufReader::with_capacity(
                        1 << 18,
                        tokio::fs::File::open(path).await?,
                    );
                    tokio::io::copy_buf(&mut file, &mut input).await?;
                    input.flush().await?;
                    // Some transports close both ways at once, so the input stays open.
                    std::future::pending::<std::io::Result<()>>().await
                }))
            });
            let drained = draining.await??;
            self.conclude(name, drained, began.elapsed().as_secs_f64())
                .await
        };
        self.with_container(job, Streams::Captured { mark: &mark }, work)
            .await
    }

    async fn conclude<W>(
        &self,
        name: &str,
        drained: Drained<W>,
        seconds: f64,
    ) -> Result<Finished<W>> {
        let inside: Inside = serde_json::from_slice(&drained.report).map_err(|_| {
            let said = last_lines(&[&drained.report[..], &drained.stderr].concat(), 2).join(" ");
            failed(
                "starting the watchdog",
                if said.is_empty() {
                    "the container reported nothing"
                } else {
                    &said
                },
            )
        })?;
        if !inside.missing.is_empty() {
            return Err(outside(
                format!(
                    "the engine did not give the container {}, so nothing was run",
                    inside.missing.join(", ")
                ),
                "use an engine that applies the sandbox; docs/sandbox.md lists what it needs",
            ));
        }
        let (exit_code, stopped) = match (drained.cut_short, drained.ending) {
            (Some(reason), _) => (KILLED, Some(reason)),
            (None, Some(b't')) => (self.exit_code(name).await?, Some(Reason::Timeout)),
            (None, Some(b'm')) => (self.exit_code(name).await?, Some(Reason::OutOfMemory)),
            (None, Some(_)) => (self.exit_code(name).await?, None),
            (None, None) if self.was_out_of_memory(name).await => {
                (KILLED, Some(Reason::OutOfMemory))
            }
            (None, None) => {
                return Err(failed(
                    "running a container",
                    "it was killed from outside, or its output was cut off",
                ));
            }
        };
        Ok(Finished {
            exit_code,
            stdout: drained.stdout,
            stderr: drained.stderr,
            seconds,
            stopped,
            inside,
        })
    }

    /// For when the kernel took the watchdog too.
    async fn was_out_of_memory(&self, name: &str) -> bool {
        let _ = tokio::time::timeout(Duration::from_secs(2), self.exit_code(name)).await;
        let state = self
            .docker
            .inspect_container(name, None)
            .await
            .ok()
            .and_then(|it| it.state);
        state.and_then(|it| it.oom_killed) == Some(true)
    }
}

/// Reads both streams to their end, a limit, or the deadline that arrives once the container starts.
async fn drain<W: Write>(
    mut frames: impl futures_util::Stream<Item = Result<LogOutput, Error>> + Unpin,
    (mut stdout, mut stderr): (Capture<W>, Capture<Vec<u8>>),
    started: tokio::sync::oneshot::Receiver<Duration>,
) -> Result<Drained<W>> {
    let mut deadline =
        std::pin::pin!(async { tokio::time::sleep(started.await.unwrap_or_default()).await });
    let mut report = Vec::new();
    let mut cut_short = None;
    // After an overflow the watchdog's first line may still be on its way.
    while cut_short.is_none() || !report.ends_with(b"\n") {
        let frame = tokio::select! {
            biased;
            frame = frames.next() => frame,
            () = &mut deadline => {
                cut_short.get_or_insert(Reason::Timeout);
                break;
            }
        };
        let fits = match frame
            .transpose()
            .map_err(while_("passing on a container's output"))?
        {
            None => break,
            Some(LogOutput::StdOut { message }) => {
                stdout.push(&message).context("cannot write to the cache")?
            }
            Some(LogOutput::StdErr { message }) if report.ends_with(b"\n") => {
                stderr.push(&message)?
            }
            Some(LogOutput::StdErr { message }) => {
                let (line, rest) = message
                    .split_at(memchr::memchr(b'\n', &message).map_or(message.len(), |at| at + 1));
                report.extend_from_slice(line);
                stderr.push(rest)?
            }
            Some(_) => {
                return Err(failed(
                    "passing on a container's output",
                    "a frame was incomplete",
                ));
            }
        };
        if !fits {
            cut_short = Some(Reason::OutputLimit);
        }
    }
    let ((stdout, ending), (stderr, stderr_ending)) = (stdout.finish()?, stderr.finish()?);
    Ok(Drained {
        stdout,
        stderr,
        report,
        ending: ending.filter(|_| ending == stderr_ending),
        cut_short,
    })
}
