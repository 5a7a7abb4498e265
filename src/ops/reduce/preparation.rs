//! Gives a script what it lacks to show its bug: the packages that it imports, and a claim.

use anyhow::Result;

use crate::model::evidence::summary::Summary;
use crate::model::failure::usage;
use crate::model::hint::{command, hint};
use crate::model::intake::readings::reading::Reading;
use crate::model::intake::trying::draft::Draft;
use crate::model::intake::trying::imports::Answers;
use crate::model::intake::trying::result::is_of_the_machine;
use crate::model::masks::without_addresses;
use crate::model::package::requirement::Requirement;
use crate::model::probe::file::ProbeFile;
use crate::model::probe::symptom::ReadyMade;
use crate::model::setting::Setting;
use crate::model::trial::outcome::Outcome;
use crate::model::trial::record::{Operation, Record};
use crate::model::trial::refusal;
use crate::ops::parts::SearchParts;
use crate::ops::reduce::candidate_runs::{reproduction_of, summary_of};
use crate::trial::planner::TrialRequest;

async fn run_once(parts: SearchParts<'_>, request: &TrialRequest) -> Result<Record> {
    let mut trial = parts.planner.only_trial(request, Operation::Reduce).await?;
    trial.setup.runs = 1;
    Box::pin(parts.runner.run_unrecorded(trial)).await
}

/// Those that the index has, and that `record` did not install.
async fn imported_packages(
    parts: SearchParts<'_>,
    file: &ProbeFile,
    record: &Record,
) -> Result<Vec<Requirement>> {
    let whole = reproduction_of(file, true);
    let mut reading = Reading::new(file.workload.form, whole.code, 0);
    reading.files = whole
        .files
        .into_iter()
        .map(|(path, text)| (path, text.unwrap_or_default()))
        .collect();
    let (index, installed, mut found) =
        (parts.index.get().await?, record.lock.versions(), Vec::new());
    for name in Draft::of(&reading, &record.package, &Answers::default()).dependencies {
        if !installed.contains_key(&name)
            && index
                .project(&name)
                .await?
                .is_some_and(|it| !it.files.is_empty())
        {
            found.extend(name.parse::<Requirement>());
        }
    }
    Ok(found)
}

/// Gives a run that shows the bug.
pub async fn prepare(parts: SearchParts<'_>, request: &mut TrialRequest) -> Result<Summary> {
    let mut record = run_once(parts, request).await?;
    let error = |record: &Record| {
        record
            .telling_run()
            .and_then(|run| run.exception().cloned())
    };
    if !record.has_symptom()
        && error(&record).is_some_and(|it| it.kind == "ModuleNotFoundError" && it.package.is_none())
    {
        let packages = imported_packages(parts, &request.files[0], &record).await?;
        if !packages.is_empty() {
            let names = Vec::from_iter(packages.iter().map(Requirement::name)).join(", ");
            parts
                .events
                .note(format!("installing what the script imports: {names}"));
            request.files[0].dependencies.extend(packages);
            record = run_once(parts, request).await?;
        }
    }
    if let Some(error) = error(&record).filter(|_| record.probe.claims.bug.is_empty()) {
        let line = error.headline();
        if is_of_the_machine(&error.kind) || refusal::is_of_the_network(&line) {
            return Err(usage(
                format!(
                    "the script stops with {line}, which may be for want of a file, a package or the network"
                ),
                hint![
                    "add what it needs with ",
                    Setting::File,
                    " or ",
                    Setting::With,
                    "; if that is the bug, say so with ",
                    Setting::FailsWith
                ],
            ));
        }
        let text = if without_addresses(&line) == line {
            line
        } else {
            error.kind
        };
        parts
            .events
            .note(format!("taking the script's error for the bug: {text}"));
        request.files[0]
            .probe
            .claims
            .set_symptoms(Default::default(), vec![ReadyMade::FailsWith { text }]);
        record = run_once(parts, request).await?;
    }
    let (package, version) = (&record.package, &record.version);
    match &record.verdict.blocked {
        _ if record.verdict.outcome == Outcome::Reproduced => Ok(summary_of(&record)),
        None if record.probe.claims.bug.is_empty() => Err(usage(
            format!(
                "the script raises no error on {package} {version}, and nothing says what the bug is"
            ),
            hint![
                "add ",
                Setting::Prints,
                " with ",
                Setting::ShouldPrint,
                ", or ",
                Setting::FailsWith
            ],
        )),
        blocked => Err(usage(
            format!(
                "the script does not show the bug on {package} {version}{}",
                blocked
                    .as_ref()
                    .map(|it| format!(": {}", it.detail))
                    .unwrap_or_default()
            ),
            hint![
                "name a release that has it; ",
                command("run"),
                " shows what happens there"
            ],
        )),
    }
}
