//! The host's side of the watchdog, which is process 1 of every sandbox.

use std::fs::File;
use std::io;
use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::model::failure::outside;
use crate::model::hint::Hint;
use crate::model::limits::{FACTS_BYTES, OUTPUT_BYTES};
use crate::model::trial::facts::RunFacts;
use crate::model::trial::outcome::Reason;
use crate::model::trial::run::{Captured, last_lines};
use crate::python::guest::WATCHDOG;
use crate::sandbox::capture::Capture;
use crate::sandbox::fault::engine_failed;
use crate::sandbox::interface::OutputStream;
use crate::sandbox::job::{Finished, Job};
use crate::sandbox::notes;
use crate::sandbox::policy::{ISOLATION, Inside};

/// How long after the time limit the host steps in, should the watchdog not.
pub const GRACE: Duration = Duration::from_secs(20);
/// The exit code of a process that got SIGKILL.
pub const KILLED: i64 = 137;

/// The watchdog's own arguments. With no `mark` it adds nothing to the output.
/// Variables travel as arguments, where no engine acts on them.
pub fn arguments(job: &Job, mark: &str) -> Vec<String> {
    let mut arguments = vec![
        ISOLATION.uid.to_string(),
        job.limits.timeout.to_string(),
        mark.to_owned(),
    ];
    if let Some(package) = &job.watched
        && !mark.is_empty()
    {
        arguments.push(format!("--watch={package}"));
    }
    if job.is_patient {
        arguments.push("--patient".into());
    }
    if job.limits_own_processes {
        arguments.push(format!("--pids={}", job.limits.pids));
    }
    if job.hardens {
        arguments.push("--harden".into());
    }
    for (name, value) in &job.env {
        arguments.push(format!("{name}={value}"));
    }
    arguments.push("--".into());
    arguments.extend(job.command.iter().cloned());
    arguments
}

/// What the base's Python is given to run `job` under the watchdog.
pub fn python_arguments(job: &Job, mark: &str) -> Vec<String> {
    let mut all = ["-I", "-S", "-c", WATCHDOG].map(String::from).to_vec();
    all.extend(arguments(job, mark));
    all
}

enum Sink {
    Memory(Vec<u8>),
    File(File),
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Memory(kept) => kept.write(bytes),
            Self::File(file) => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Takes both streams of a sandbox as they arrive, and parts the watchdog's words from the job's.
pub struct OutputReader {
    stdout: Capture<Sink>,
    stderr: Capture<Vec<u8>>,
    /// The watchdog's first line.
    report: Vec<u8>,
    cut_short: Option<Reason>,
}

/// All that came out of a sandbox.
pub struct SandboxOutput {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    inside: Inside,
    facts: Option<RunFacts>,
    pub ending: Ending,
}

#[derive(Clone, Copy)]
pub enum Ending {
    /// The watchdog closed both streams, and named the limit that ended the job, if one did.
    Whole(Option<Reason>),
    /// The host stopped reading at this limit.
    CutShort(Reason),
    /// The streams ended without the watchdog's mark.
    Broken,
}

impl OutputReader {
    pub fn new(job: &Job, mark: &str) -> Result<Self> {
        let sink = match &job.output {
            Some(path) => Sink::File(File::create(path).context("cannot write to the cache")?),
            None => Sink::Memory(Vec::new()),
        };
        Ok(Self {
            stdout: Capture::new(sink, mark, job.stdout_limit),
            stderr: Capture::new(Vec::new(), mark, OUTPUT_BYTES + FACTS_BYTES),
            report: Vec::new(),
            cut_short: None,
        })
    }

    /// After an overflow the watchdog's first line may still be on its way.
    pub fn wants_more(&self) -> bool {
        self.cut_short.is_none() || !self.has_report()
    }

    pub fn push(&mut self, stream: OutputStream, bytes: &[u8]) -> Result<()> {
        let fits = match stream {
            OutputStream::Stdout => self
                .stdout
                .push(bytes)
                .context("cannot write to the cache")?,
            OutputStream::Stderr if self.has_report() => self.stderr.push(bytes)?,
            OutputStream::Stderr => {
                let line_end = memchr::memchr(b'\n', bytes).map_or(bytes.len(), |at| at + 1);
                self.report.extend_from_slice(&bytes[..line_end]);
                self.stderr.push(&bytes[line_end..])?
            }
        };
        if !fits {
            self.cut_short = Some(Reason::OutputLimit);
        }
        Ok(())
    }

    pub fn time_out(&mut self) {
        self.cut_short.get_or_insert(Reason::Timeout);
    }

    fn has_report(&self) -> bool {
        self.report.ends_with(b"\n")
    }

    /// Fails unless the watchdog started and found the sandbox whole.
    pub fn finish(self) -> Result<SandboxOutput> {
        let (stdout, stdout_letter) = self.stdout.finish()?;
        let (mut stderr, stderr_letter) = self.stderr.finish()?;
        let facts = stderr_letter.and_then(|_| notes::take_facts(&mut stderr));
        let overflow = (stderr.len() as u64 > OUTPUT_BYTES).then_some(Reason::OutputLimit);
        let inside = read_report(&self.report, &stderr)?;
        let ending = match (overflow.or(self.cut_short), stdout_letter) {
            (Some(reason), _) => Ending::CutShort(reason),
            (None, None) => Ending::Broken,
            _ if stdout_letter != stderr_letter => Ending::Broken,
            (None, Some(b't')) => Ending::Whole(Some(Reason::Timeout)),
            (None, Some(b'm')) => Ending::Whole(Some(Reason::OutOfMemory)),
            (None, Some(_)) => Ending::Whole(None),
        };
        let stdout = match stdout {
            Sink::Memory(kept) => kept,
            Sink::File(_) => Vec::new(),
        };
        Ok(SandboxOutput {
            stdout,
            stderr,
            inside,
            facts,
            ending,
        })
    }
}

fn read_report(report: &[u8], stderr: &[u8]) -> Result<Inside> {
    let Ok(inside) = serde_json::from_slice::<Inside>(report) else {
        let said = last_lines(&[report, stderr].concat(), 2).join(" ");
        let why = if said.is_empty() {
            "the container reported nothing"
        } else {
            &said
        };
        return Err(engine_failed("starting the watchdog", why));
    };
    if !inside.missing.is_empty() {
        return Err(outside(
            format!(
                "the engine did not give the container {}, so nothing was run",
                inside.missing.join(", ")
            ),
            Hint::NoIsolation,
        ));
    }
    Ok(inside)
}

impl SandboxOutput {
    pub fn finished(self, exit_code: i64, stopped: Option<Reason>, seconds: f64) -> Finished {
        let mut facts = self.facts;
        if let Some(facts) = &mut facts
            && stopped.is_some()
        {
            // The signal that enforces a limit is the sandbox's doing.
            facts.signal = None;
        }
        let run = Captured {
            exit_code,
            stdout: self.stdout,
            stderr: self.stderr,
            seconds,
            stopped,
            facts,
        };
        Finished {
            run,
            inside: self.inside,
        }
    }
}
