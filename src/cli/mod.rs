//! The command line: arguments, progress and exit codes.

mod args;
mod commands;
mod flags;
mod output;
mod progress;
mod wish;

use std::cell::RefCell;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use crate::cli::args::Cli;
use crate::cli::output::Output;
use crate::lab::{Lab, Settings};
use crate::model::failure::{Failure, Fault};

/// Room for parsers that recurse on a stranger's claims.
const STACK_BYTES: usize = 256 << 20;

/// In rising precedence: where several apply, the last wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Done,
    Inconclusive,
    Unexpected,
    Outside,
    Usage,
    Interrupted,
    /// The command that `probe shell` ran.
    Passed(u8),
}

impl Exit {
    fn of(failure: &Failure) -> Self {
        match failure.fault {
            Fault::Usage => Self::Usage,
            Fault::Outside => Self::Outside,
        }
    }

    fn code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Unexpected => 1,
            Self::Usage => 2,
            Self::Inconclusive => 3,
            Self::Outside => 4,
            Self::Interrupted => 130,
            Self::Passed(code) => code,
        }
    }

    /// `self` if `condition` holds, else success.
    fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::Done }
    }
}

/// What every command is given.
struct App {
    settings: Settings,
    probe_dirs: Vec<std::path::PathBuf>,
    /// Whether `--base` was typed, and not just set in the environment.
    base_was_named: bool,
    output: Rc<Output>,
    /// Kept here so that it is closed even when its command is dropped by a signal.
    lab: RefCell<Option<Rc<Lab>>>,
}

impl App {
    fn lab(&self) -> Result<Rc<Lab>> {
        let output = self.output.clone();
        let lab = Rc::new(Lab::open(
            self.settings.clone(),
            Rc::new(move |event| output.hear(event)),
        )?);
        self.lab.replace(Some(lab.clone()));
        Ok(lab)
    }

    async fn close_lab(&self) {
        let lab = self.lab.borrow().clone();
        if let Some(lab) = lab {
            lab.close().await;
        }
        self.lab.take();
    }
}

/// Runs `probe` with the process's arguments.
pub fn main() -> ExitCode {
    let matches = Cli::command().get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let base_was_named = matches.value_source("base") == Some(ValueSource::CommandLine);
    // A sweep holds many sockets and files open, and macOS starts at 256.
    let files = getrlimit(Resource::Nofile);
    let wanted = files.maximum.unwrap_or(u64::MAX).min(10_240);
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: files.current.map(|now| now.max(wanted)),
            ..files
        },
    );
    let work = move || {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .enable_all()
            .max_blocking_threads(8)
            .build()
            .expect("threads can be started");
        let exit = runtime.block_on(run(cli, base_was_named));
        runtime.shutdown_background();
        exit
    };
    let thread = std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(work)
        .expect("threads can be started");
    thread
        .join()
        .map_or(ExitCode::from(101), |exit| exit.code().into())
}

/// Passes on Ctrl-C and SIGTERM. If the command is too busy to take one, as a costly claim can make it, exits anyway.
fn listen_for_signals() -> mpsc::Receiver<()> {
    let [mut interrupt, mut terminate] = [SignalKind::interrupt(), SignalKind::terminate()]
        .map(|kind| signal(kind).expect("signals can be handled"));
    let (sender, receiver) = mpsc::channel(1);
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            let _ = sender.try_send(());
            if tokio::time::timeout(Duration::from_secs(3), sender.reserve())
                .await
                .is_err()
            {
                std::process::exit(Exit::Interrupted.code().into());
            }
        }
    });
    receiver
}

async fn run(cli: Cli, base_was_named: bool) -> Exit {
    let output = Rc::new(Output::new(&cli.global));
    let app = App {
        settings: cli.global.settings(cli.command.name()),
        probe_dirs: cli.global.probe_dir.clone(),
        base_was_named,
        output: output.clone(),
        lab: RefCell::default(),
    };
    let mut signals = listen_for_signals();
    let result = tokio::select! {
        biased;
        _ = signals.recv() => Ok(Exit::Interrupted),
        result = Box::pin(commands::dispatch(&app, cli.command)) => result,
    };
    output.end_progress();
    let exit = result.unwrap_or_else(|error| output.fail(&Failure::of(&error)));
    if exit == Exit::Interrupted {
        output.say("interrupted; finished records are kept");
    }
    tokio::select! {
        () = app.close_lab() => exit,
        _ = signals.recv() => Exit::Interrupted,
    }
}
