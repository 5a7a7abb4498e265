//! One job in one fresh container.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::Result;
use async_trait::async_trait;
use bollard::container::{AttachContainerResults, LogOutput};
use bollard::errors::Error;
use bollard::models::ContainerCreateBody;
use bollard::query_parameters::{AttachContainerOptionsBuilder, CreateContainerOptionsBuilder};
use futures_util::{Stream, StreamExt};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use crate::host::system::random_token;
use crate::model::trial::outcome::Reason;
use crate::sandbox::docker::api::client::Engine;
use crate::sandbox::docker::api::definition::{Streams, definition};
use crate::sandbox::docker::api::errors::{cause, while_};
use crate::sandbox::environment::Environment;
use crate::sandbox::fault::engine_failed;
use crate::sandbox::interface::{EngineFacts, JobRunner, OutputStream};
use crate::sandbox::job::{Finished, Job};
use crate::sandbox::watchdog::{Ending, GRACE, KILLED, OutputReader};

/// In the words of crun, runc and Docker.
fn refuses_a_cpu_limit(error: &anyhow::Error) -> bool {
    let said = error.to_string().to_lowercase();
    ["controller `cpu`", "cpu.max", "cpu.cfs_", "cpu cfs"]
        .iter()
        .any(|words| said.contains(words))
}

impl Engine {
    /// Names a container, which is then ours to remove whatever happens.
    pub(super) fn reserve_name(&self) -> String {
        let name = format!("probe-{}", &random_token()[..16]);
        self.containers.lock().unwrap().insert(name.clone());
        name
    }

    pub(super) async fn create_and_attach(
        &self,
        name: &str,
        definition: ContainerCreateBody,
    ) -> Result<AttachContainerResults> {
        let has_input = definition.open_stdin == Some(true);
        let (docker, options) = (
            self.docker.clone(),
            CreateContainerOptionsBuilder::new().name(name).build(),
        );
        let creating = self
            .creating
            .spawn(async move { docker.create_container(Some(options), definition).await });
        creating.await?.map_err(while_("creating a container"))?;
        let options = AttachContainerOptionsBuilder::new()
            .stream(true)
            .stdout(true)
            .stderr(true)
            .stdin(has_input)
            .build();
        let attached = self.docker.attach_container(name, Some(options)).await;
        attached.map_err(while_("attaching to a container"))
    }

    pub(super) async fn start(&self, name: &str) -> Result<()> {
        let started = self.docker.start_container(name, None).await;
        started.map_err(while_("starting a container"))
    }

    pub(super) async fn exit_code(&self, name: &str) -> Result<i64> {
        match tokio::time::timeout(GRACE, self.docker.wait_container(name, None).next()).await {
            Ok(Some(Ok(response))) => Ok(response.status_code),
            Ok(Some(Err(Error::DockerContainerWaitError { code, .. }))) => Ok(code),
            Ok(Some(Err(error))) => Err(engine_failed("waiting for a container", cause(error))),
            _ => Err(engine_failed(
                "waiting for a container",
                "it gave no exit code",
            )),
        }
    }

    async fn run_as(&self, name: &str, environment: &Environment, job: &Job) -> Result<Finished> {
        let mark = random_token();
        let definition = definition(self, environment, job, Streams::Captured { mark: &mark });
        let AttachContainerResults { output, input } =
            self.create_and_attach(name, definition).await?;
        let (start, started) = oneshot::channel();
        // In a task of its own: the engine drops what is unread soon after the exit.
        let draining = AbortOnDropHandle::new(tokio::spawn(drain(
            output,
            OutputReader::new(job, &mark)?,
            started,
        )));
        self.start(name).await?;
        let began = Instant::now();
        let _ = start.send(Duration::from_secs(job.seconds_to_start + job.limits.timeout) + GRACE);
        let _feeding = job
            .input
            .clone()
            .map(|path| AbortOnDropHandle::new(tokio::spawn(feed(path, input))));
        let output = draining.await??.finish()?;
        let seconds = began.elapsed().as_secs_f64();
        let (exit_code, stopped) = match output.ending {
            Ending::Whole(stopped) => (self.exit_code(name).await?, stopped),
            Ending::CutShort(reason) => (KILLED, Some(reason)),
            Ending::Broken if self.was_out_of_memory(name).await => {
                (KILLED, Some(Reason::OutOfMemory))
            }
            Ending::Broken => {
                return Err(engine_failed(
                    "running a container",
                    "it was killed from outside, or its output was cut off",
                ));
            }
        };
        Ok(output.finished(exit_code, stopped, seconds))
    }

    async fn run_and_remove(&self, environment: &Environment, job: &Job) -> Result<Finished> {
        let name = self.reserve_name();
        let finished = self.run_as(&name, environment, job).await;
        self.remove_container(&name).await;
        finished
    }

    /// For when the kernel took the watchdog too.
    async fn was_out_of_memory(&self, name: &str) -> bool {
        let _ = tokio::time::timeout(Duration::from_secs(2), self.exit_code(name)).await;
        let Ok(container) = self.docker.inspect_container(name, None).await else {
            return false;
        };
        container.state.and_then(|state| state.oom_killed) == Some(true)
    }
}

#[async_trait(?Send)]
impl JobRunner for Engine {
    fn facts(&self) -> &EngineFacts {
        &self.facts
    }

    async fn run(&self, environment: &Environment, job: &Job) -> Result<Finished> {
        match self.run_and_remove(environment, job).await {
            // The watchdog finds the limit missing, and the record says so.
            Err(error) if refuses_a_cpu_limit(&error) => {
                self.cannot_limit_cpus.store(true, Ordering::Relaxed);
                self.run_and_remove(environment, job).await
            }
            finished => finished,
        }
    }
}

async fn feed(path: PathBuf, mut input: impl AsyncWrite + Unpin) -> io::Result<()> {
    let mut file = tokio::io::BufReader::with_capacity(1 << 18, tokio::fs::File::open(path).await?);
    tokio::io::copy_buf(&mut file, &mut input).await?;
    input.flush().await?;
    // Some transports close both ways at once, so the input stays open.
    std::future::pending().await
}

/// Reads both streams to their end, a limit, or the deadline that arrives with the start.
async fn drain(
    mut frames: impl Stream<Item = Result<LogOutput, Error>> + Unpin,
    mut reader: OutputReader,
    started: oneshot::Receiver<Duration>,
) -> Result<OutputReader> {
    const DOING: &str = "passing on a container's output";
    let mut deadline =
        std::pin::pin!(async { tokio::time::sleep(started.await.unwrap_or_default()).await });
    while reader.wants_more() {
        let frame = tokio::select! {
            biased;
            frame = frames.next() => frame,
            () = &mut deadline => {
                reader.time_out();
                break;
            }
        };
        match frame.transpose().map_err(while_(DOING))? {
            None => break,
            Some(LogOutput::StdOut { message }) => reader.push(OutputStream::Stdout, &message)?,
            Some(LogOutput::StdErr { message }) => reader.push(OutputStream::Stderr, &message)?,
            Some(_) => return Err(engine_failed(DOING, "a frame was incomplete")),
        }
    }
    Ok(reader)
}
