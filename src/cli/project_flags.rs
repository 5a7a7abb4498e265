//! The flags that say what a project's tests need.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::cli::flags::{group_name, parse_variables, requirement};
use crate::model::package::requirement::Requirement;
use crate::model::package::system::parse_system_spec;
use crate::model::probe::attachment::Attachment;
use crate::model::probe::services::{Service, parse_service};
use crate::ops::probes::complete::Additions;

#[derive(Args)]
#[command(next_help_heading = "What the tests need")]
pub struct ProjectFlags {
    /// The dependency groups, extras or requirements files that the tests need [default: test, else dev]
    #[arg(long, value_delimiter = ',', value_parser = group_name, value_name = "NAME")]
    pub group: Vec<String>,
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
}

impl ProjectFlags {
    pub fn additions(&self, own_folders: Vec<PathBuf>) -> Result<Additions> {
        Ok(Additions {
            files: self.file.clone(),
            system: self.system.clone(),
            services: self.service.clone(),
            variables: parse_variables(&self.env)?,
            own_folders,
            ..Additions::default()
        })
    }
}
