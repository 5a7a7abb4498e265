//! What is asked of a triage, and what the report and the index say before anything is run.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use crate::model::evidence::assumption::{Assumption, InsteadOf};
use crate::model::evidence::triaged::Missing;
use crate::model::failure::usage;
use crate::model::hint::hint;
use crate::model::intake::attempt::Attempt;
use crate::model::intake::draft::Heading;
use crate::model::intake::errors::errors_in;
use crate::model::intake::list_attempts::attempts;
use crate::model::intake::package_guess::guess_packages;
use crate::model::intake::report::BugReport;
use crate::model::intake::starts::{Start, Starts, starts};
use crate::model::package::project::Project;
use crate::model::package::python::Python;
use crate::model::package::requirement::Requirement;
use crate::model::package::target::{Selector, Target};
use crate::model::setting::Setting;
use crate::model::trial::resources::Overrides;
use crate::ops::causes::commits::CommitRequest;
use crate::python::index::interface::{LazyIndex, find_project};

pub const DEFAULT_BUDGET: Duration = Duration::from_secs(600);
/// How many guesses at the package are looked up in the index.
const MOST_GUESSES: usize = 4;

#[derive(Default)]
pub struct TriageRequest {
    pub text: String,
    pub source_url: Option<String>,
    /// The name of the repository that it was filed in.
    pub repository: Option<String>,
    /// The package, perhaps with the reporter's release.
    pub target: Option<Target>,
    pub date: Option<Timestamp>,
    pub python: Option<Python>,
    pub with: Vec<Requirement>,
    pub limits: Overrides,
    pub runs: Option<u32>,
    pub quick: bool,
    pub commits: Option<CommitRequest>,
    pub budget: Option<Duration>,
    /// For the probe. Without one, it is named after the report's title.
    pub name: Option<String>,
    /// Where the probe is saved, if it is to be.
    pub folder: Option<PathBuf>,
}

pub struct ParsedReport {
    pub report: BugReport,
    pub project: Arc<Project>,
    pub heading: Heading,
    pub date: Option<Timestamp>,
    pub attempts: Vec<Attempt>,
    pub starts: Starts,
    /// What holds whichever attempt is chosen.
    pub assumed: Vec<Assumption>,
}

async fn guessed_project(
    index: &LazyIndex,
    report: &BugReport,
    request: &TriageRequest,
) -> Result<Option<Arc<Project>>> {
    let guesses = guess_packages(report, request.repository.as_deref());
    for name in guesses.iter().take(MOST_GUESSES) {
        let project = index.get().await?.project(name).await?;
        if project
            .as_ref()
            .is_some_and(|project| !project.files.is_empty())
        {
            return Ok(project);
        }
    }
    Ok(None)
}

/// What to ask for, where not even the package is known.
pub fn missing_with_no_package(text: &str) -> Vec<Missing> {
    let mut missing = vec![Missing::Package];
    if attempts(&BugReport::read(text), "").is_empty() {
        missing.extend([Missing::Reproduction, Missing::Symptom]);
    }
    missing
}

impl ParsedReport {
    /// `None` if the package cannot be told.
    pub async fn open(index: &LazyIndex, request: &TriageRequest) -> Result<Option<Self>> {
        let (mut report, mut assumed) = (BugReport::read(&request.text), Vec::new());
        let project = match &request.target {
            Some(target) => find_project(index, &target.package).await?,
            None => match guessed_project(index, &report, request).await? {
                Some(project) => {
                    assumed.push(Assumption::Package {
                        name: project.name.clone(),
                    });
                    project
                }
                None => return Ok(None),
            },
        };
        let given = match request
            .target
            .as_ref()
            .filter(|target| target.selector != Selector::Unspecified)
        {
            Some(target) => match &target.select(&project, false)?.chosen[..] {
                [only] => Some(only.version.clone()),
                _ => {
                    return Err(usage(
                        "a report is about one release",
                        "write name or name@1.2.0",
                    ));
                }
            },
            None => None,
        };
        report.settle_roles(&project.name);
        report.own_versions.extend(given.clone());
        let has_upload_times = project
            .line(true)
            .iter()
            .any(|release| release.uploaded.is_some());
        let date = request
            .date
            .or(report.versions.date)
            .filter(|_| has_upload_times);
        let starts = starts(&report.versions, &project, given.as_ref(), date);
        if starts.all.is_empty() {
            return Err(usage(
                format!(
                    "{} has no release that runs on Linux with Python 3.7 or later",
                    project.name
                ),
                hint!["name another package with ", Setting::Package],
            ));
        }
        Ok(Some(Self {
            heading: Heading {
                package: project.name.clone(),
                title: report.title.clone(),
                source_url: request.source_url.clone(),
            },
            attempts: attempts(&report, &project.name),
            report,
            project,
            date,
            starts,
            assumed,
        }))
    }

    pub fn names_a_version(&self) -> bool {
        self.starts.all[0].is_named
            || self.starts.unreleased.is_some()
            || self.starts.unusable.is_some()
    }

    /// Why `start` stands in for the reporter's release, if it is not that.
    pub fn assumption_of(&self, start: &Start) -> Option<Assumption> {
        let first = &self.starts.all[0];
        let instead_of = match (&self.starts.unreleased, &self.starts.unusable) {
            _ if start.is_named => return None,
            (Some(own), _) => InsteadOf::Unreleased(own.clone()),
            (None, Some(own)) => InsteadOf::Uninstallable(own.clone()),
            _ if first.is_named => InsteadOf::Unusable(first.version.clone()),
            _ => InsteadOf::Unnamed,
        };
        Some(Assumption::Release {
            package: self.project.name.clone(),
            version: start.version.clone(),
            instead_of,
            choice: start.choice,
        })
    }

    /// For a report with nothing to run.
    pub fn missing(&self) -> Vec<Missing> {
        let mut missing = vec![Missing::Reproduction];
        let errors = errors_in(&self.report);
        if errors.iter().all(|error| error.is_only_named) {
            missing.push(Missing::Symptom);
        }
        if !self.names_a_version() {
            missing.push(Missing::Version);
        }
        missing
    }
}
