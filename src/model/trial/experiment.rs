//! An experiment: everything but the release that can change a result.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::model::digest;
use crate::model::package::python::Python;
use crate::model::package::requirement::Requirement;
use crate::model::probe::claims::Claims;
use crate::model::probe::file::ProbeFile;
use crate::model::probe::script;
use crate::model::probe::services::Service;
use crate::model::probe::workload::{Form, Workload};
use crate::model::trial::resources::{Limits, Overrides};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum AsOf {
    /// A day after the release's first upload, since sibling packages arrive minutes apart.
    Release,
    Moment(Timestamp),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Experiment {
    pub package: String,
    /// Of the script without its header.
    pub code_sha256: String,
    #[serde(flatten)]
    pub workload: Workload,
    pub claims: Claims,
    pub python: Python,
    pub base: String,
    pub extras: BTreeSet<String>,
    /// Installed beside the package.
    pub requirements: Vec<Requirement>,
    /// Bounds on whatever gets installed.
    pub constraints: Vec<Requirement>,
    /// Packages from conda-forge.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub system: BTreeSet<String>,
    pub as_of: Option<AsOf>,
    pub env: BTreeMap<String, String>,
    pub sandbox: Limits,
}

/// What the command line adds to a probe file.
#[derive(Clone, Debug, Default)]
pub struct Adjustments {
    pub extras: BTreeSet<String>,
    pub with: Vec<Requirement>,
    pub as_of: Option<AsOf>,
    pub env: Vec<(String, String)>,
    pub sandbox: Overrides,
}

impl Experiment {
    pub fn new(
        package: &str,
        file: &ProbeFile,
        flags: &Adjustments,
        python: Python,
        base: String,
    ) -> Self {
        let mut defaults = match file.workload.form {
            Form::Suite => Limits::for_building(),
            _ => Limits::default(),
        };
        if file.probe.claims.are_about_warnings() || script::is_about_warnings(&file.probe.script) {
            defaults.warnings = "default".into();
        }
        let mut experiment = Self {
            package: package.to_owned(),
            code_sha256: digest::of_bytes(script::code(&file.probe.script)),
            workload: file.workload.clone(),
            claims: file.probe.claims.clone(),
            python,
            base,
            extras: flags.extras.clone(),
            requirements: Vec::new(),
            constraints: file.held.clone(),
            system: file.system.iter().cloned().collect(),
            as_of: flags.as_of,
            env: file
                .env
                .clone()
                .into_iter()
                .chain(flags.env.iter().cloned())
                .collect(),
            sandbox: defaults.with(&file.sandbox).with(&flags.sandbox),
        };
        experiment.require(file.dependencies.iter().chain(&flags.with));
        let Workload { form, command, .. } = &file.workload;
        let starts_pytest = command.as_ref().is_none_or(|it| it.contains("pytest"));
        if (*form == Form::Tests || (*form == Form::Suite && starts_pytest))
            && !experiment
                .requirements
                .iter()
                .any(|wanted| wanted.name() == "pytest")
        {
            experiment.require([&"pytest".parse().expect("a valid requirement")]);
        }
        experiment
    }

    /// Adds requirements. Of one on the package itself only the extras count: the target picks the release.
    pub fn require<'a>(&mut self, requirements: impl IntoIterator<Item = &'a Requirement>) {
        for requirement in requirements {
            if requirement.name() == self.package {
                self.extras.extend(requirement.extras());
            } else {
                self.requirements.push(requirement.tidied());
            }
        }
        self.requirements.sort_by_key(ToString::to_string);
        self.requirements.dedup();
    }

    /// Its own, and those of its services.
    pub fn system_specs(&self) -> Vec<String> {
        let mut specs = self.system.clone();
        specs.extend(
            self.workload
                .services
                .iter()
                .filter_map(Service::package)
                .map(String::from),
        );
        specs.into_iter().collect()
    }

    pub fn hash(&self) -> String {
        digest::of_json(self)
    }

    /// The package with its extras, as pip spells it.
    pub fn package_with_extras(&self) -> String {
        match Vec::from_iter(self.extras.iter().map(String::as_str)).join(",") {
            extras if extras.is_empty() => self.package.clone(),
            extras => format!("{}[{extras}]", self.package),
        }
    }

    pub fn command(&self) -> Vec<String> {
        self.workload.start(&self.sandbox.warnings)
    }
}

impl AsOf {
    /// `None` if it goes by a release whose upload time is unknown.
    pub fn cutoff(self, uploaded: Option<Timestamp>) -> Option<Timestamp> {
        match self {
            Self::Release => uploaded?.checked_add(SignedDuration::from_hours(24)).ok(),
            Self::Moment(moment) => Some(moment),
        }
    }
}

pub fn parse_date(text: &str) -> Result<Timestamp, String> {
    match text.parse() {
        Ok(AsOf::Moment(moment)) => Ok(moment),
        _ => Err(format!(
            "`{text}` is not a date: write 2025-03-13 or 2025-03-13T12:00:00Z"
        )),
    }
}

impl FromStr for AsOf {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.eq_ignore_ascii_case("release") {
            return Ok(Self::Release);
        }
        // The whole day, in UTC, so that a date means the same on every machine.
        let end_of_day = || {
            let date = text.parse::<Date>().ok().filter(|_| text.len() <= 10)?;
            Some(
                date.at(23, 59, 59, 0)
                    .to_zoned(TimeZone::UTC)
                    .ok()?
                    .timestamp(),
            )
        };
        let moment = text.parse().ok().or_else(end_of_day);
        moment.map(Self::Moment).ok_or_else(|| {
            format!("`{text}` is not a date: write 2025-03-13, 2025-03-13T12:00:00Z or `release`")
        })
    }
}

impl fmt::Display for AsOf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Release => f.write_str("release"),
            Self::Moment(moment) => moment.fmt(f),
        }
    }
}

impl TryFrom<String> for AsOf {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<AsOf> for String {
    fn from(as_of: AsOf) -> Self {
        as_of.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::probe::header;

    fn hash(settings: &str, code: &str) -> String {
        let script = format!("# /// script\n# [tool.probe]\n# {settings}\n# ///\n{code}");
        let file = header::parse("p", "p.py", script.as_bytes()).unwrap();
        Experiment::new(
            "x",
            &file,
            &Adjustments::default(),
            Python::DEFAULT,
            "local".into(),
        )
        .hash()
    }

    #[test]
    fn prose_is_no_part_of_an_experiment_but_code_and_claims_are() {
        assert_eq!(
            hash("title = 'a'", "1"),
            hash("cause = 'b'\n# workaround.note = 'c'", "1")
        );
        assert_ne!(hash("title = 'a'", "1"), hash("title = 'a'", "2"));
        assert_ne!(hash("bug = 'a'", "1"), hash("bug = 'b'", "1"));
    }

    #[test]
    fn a_date_is_its_whole_day_in_utc() {
        assert_eq!(
            "2025-03-13".parse::<AsOf>().unwrap().to_string(),
            "2025-03-13T23:59:59Z"
        );
        assert!("03/04/2025".parse::<AsOf>().is_err());
    }
}
