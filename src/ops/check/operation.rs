//! A whole check, within its budget.

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use crate::host::cache::Cache;
use crate::host::folder::copy::ProjectCopy;
use crate::host::folder::project::UserProject;
use crate::model::change::verdict::{CheckReason, CheckResult, Checked};
use crate::model::failure::usage;
use crate::model::probe::file::ProbeFile;
use crate::ops::check::sides::{CheckSettings, Sides};
use crate::ops::parts::SearchParts;
use crate::ops::triage::request::TriageRequest;
use crate::trial::batch::Batch;

pub enum CheckWith {
    Report(Box<TriageRequest>),
    Probes(Vec<ProbeFile>),
    /// Those that the change adds, with these arguments for pytest.
    OwnTests(Vec<String>),
}

pub struct CheckRequest {
    pub project: UserProject,
    pub base_ref: String,
    pub with: CheckWith,
    pub settings: CheckSettings,
    /// Where a test is to go, if one is wanted. Nothing is written here.
    pub test_path: Option<PathBuf>,
    pub budget: Duration,
}

pub struct WrittenTest {
    pub text: String,
    /// What the example installs beside the project.
    pub needs: Vec<String>,
}

#[derive(Default)]
pub struct ChangeCheck {
    pub project: String,
    pub base_ref: String,
    pub base_commit: String,
    pub changed_files: usize,
    pub is_of_own_tests: bool,
    pub checked: Vec<Checked>,
    pub test: Option<WrittenTest>,
    pub batch: Batch,
}

impl ChangeCheck {
    pub fn result(&self) -> CheckResult {
        let each = self.checked.iter().map(|it| it.reason.result());
        each.min().unwrap_or(CheckResult::Inconclusive)
    }
}

async fn steps(
    sides: &Sides<'_>,
    request: &CheckRequest,
    base: &ProjectCopy,
    result: &mut ChangeCheck,
) -> Result<()> {
    let changes = base.changes_in(&request.project)?;
    result.changed_files = changes.len();
    let examples = match &request.with {
        CheckWith::OwnTests(arguments) => {
            result.checked = sides.check_tests(base, &changes, arguments).await?;
            return Ok(());
        }
        CheckWith::Probes(files) => Vec::from_iter(files.iter().map(|file| (file.clone(), None))),
        CheckWith::Report(report) => Vec::from_iter(sides.example_of(report, &base.project).await?),
    };
    if examples.is_empty() {
        result
            .checked
            .push(Checked::with_no_run("report", CheckReason::NoExample));
    }
    for (file, doubt) in &examples {
        let (checked, records) = sides
            .check_example((file, *doubt), &base.project, &changes)
            .await?;
        let fixes = checked.reason.result() == CheckResult::Fixes;
        result.checked.push(checked);
        if let Some(path) = request.test_path.as_ref().filter(|_| fixes) {
            let needs = file.dependencies.iter().map(ToString::to_string).collect();
            let text = sides.written_test((file, &records), base, path).await?;
            result.test = text.map(|text| WrittenTest { text, needs });
        }
    }
    Ok(())
}

pub async fn check(
    parts: SearchParts<'_>,
    cache: &Cache,
    request: &CheckRequest,
) -> Result<ChangeCheck> {
    let (project, base_ref) = (&request.project, &request.base_ref);
    let checkout = project.checkout.as_ref().ok_or_else(|| {
        let folder = project.folder.display();
        usage(
            format!("{folder} is not in a git checkout"),
            "the code before the change is read from git, so commit that first",
        )
    })?;
    let commit = checkout.commit(base_ref).ok_or_else(|| {
        usage(
            format!("the checkout has no ref `{base_ref}`"),
            "name a branch, tag or commit that it has, such as origin/main; a shallow clone may need `git fetch --unshallow`",
        )
    })?;
    let base = ProjectCopy::of_commit(project, checkout, &commit, cache)?;
    let sides = Sides {
        parts,
        cache,
        project,
        settings: &request.settings,
        trials: RefCell::default(),
    };
    let mut result = ChangeCheck {
        project: project.name.clone(),
        base_ref: base_ref.clone(),
        base_commit: commit,
        is_of_own_tests: matches!(request.with, CheckWith::OwnTests(_)),
        ..ChangeCheck::default()
    };
    match tokio::time::timeout(
        request.budget,
        Box::pin(steps(&sides, request, &base, &mut result)),
    )
    .await
    {
        Ok(ended) => ended?,
        Err(_) => result
            .checked
            .push(Checked::with_no_run("the rest", CheckReason::OutOfTime)),
    }
    result.batch.trials = sides.trials.take();
    Ok(result)
}
