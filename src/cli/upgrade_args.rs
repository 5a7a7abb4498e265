//! The arguments of `probe upgrade`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use crate::cli::flags::{CommitFlags, LimitFlags, group_name, requirement};
use crate::model::package::python::Python;
use crate::model::package::requirement::Requirement;
use crate::model::package::system::parse_system_spec;
use crate::model::probe::attachment::Attachment;
use crate::model::probe::services::{Service, parse_service};
use crate::model::probe::workload::parse_command;
use crate::model::units::parse_seconds;

#[derive(Clone, Copy, ValueEnum)]
pub enum UpgradeFormat {
    Text,
    Comment,
    Html,
}

#[derive(Args)]
#[command(after_help = "Example: probe upgrade . --from main -- tests/unit\n\
                        Here the limits default to 30 minutes, 4g of memory, 512 processes and 2g in /tmp.")]
pub struct Upgrade {
    /// The project
    #[arg(default_value = ".", value_name = "DIR")]
    pub folder: PathBuf,
    /// A lock file, a git ref or a date [default: the committed lock]
    #[arg(long, value_name = "END")]
    pub from: Option<String>,
    /// The same, or `newest` [default: the lock if it has changed, else newest]
    #[arg(long, value_name = "END")]
    pub to: Option<String>,
    /// One Python for both ends, or one for each [default: the project's]
    #[arg(long, value_delimiter = ',', value_name = "3.12,3.13")]
    pub python: Vec<Python>,
    /// The dependency groups, extras or requirements files that the tests need [default: test, else dev]
    #[arg(long, value_delimiter = ',', value_parser = group_name, value_name = "NAME")]
    pub group: Vec<String>,
    /// A command for `sh`, in place of pytest
    #[arg(long, value_parser = parse_command, conflicts_with = "arguments")]
    pub command: Option<String>,
    /// Arguments for pytest
    #[arg(last = true)]
    pub arguments: Vec<String>,
    #[arg(long, value_enum, default_value = "text")]
    pub format: UpgradeFormat,
    /// After this long, answer with what is known
    #[arg(long, default_value = "2h", value_parser = parse_seconds, value_name = "TIME")]
    pub budget: u64,
    /// Install this too
    #[arg(long, value_parser = requirement, value_name = "REQUIREMENT")]
    pub with: Vec<Requirement>,
    /// A variable for the tests
    #[arg(long, value_name = "KEY=VALUE")]
    pub env: Vec<String>,
    /// A file that the tests need, and git ignores
    #[arg(long, value_name = "PATH[=DEST]")]
    pub file: Vec<Attachment>,
    /// A library or program from conda-forge
    #[arg(long, value_delimiter = ',', value_parser = parse_system_spec, value_name = "PACKAGE")]
    pub system: Vec<String>,
    /// A server that runs beside the tests: redis, postgresql, or PORT:COMMAND
    #[arg(long, value_parser = parse_service, value_name = "SERVICE")]
    pub service: Vec<Service>,
    /// Reuse no stored record
    #[arg(long)]
    pub fresh: bool,
    #[command(flatten)]
    pub commits: CommitFlags,
    #[command(flatten)]
    pub limits: LimitFlags,
}
