//! The keys that `probe triage --json` adds. They may be added to, and never changed.

use pep440_rs::Version;
use serde::Serialize;

use crate::model::evidence::answer::Status;
use crate::model::evidence::commit_change::CommitChange;
use crate::model::evidence::ranges::Finding;
use crate::model::package::python::Python;
use crate::model::trial::side_trial::Culprit;
use crate::ops::causes::commits::Unanswered;
use crate::ops::triage::operation::TriageResult;
use crate::report::comment::asking::wanted;

#[derive(Serialize)]
pub struct TriageJson<'a> {
    /// `null` for a plan.
    status: Option<Status>,
    package: Option<&'a str>,
    version: Option<&'a Version>,
    python: Option<Python>,
    /// Where it was saved.
    probe: Option<String>,
    name: Option<&'a str>,
    script: Option<&'a str>,
    /// Each only where it is known to the release.
    introduced: Option<&'a Version>,
    fixed: Option<&'a Version>,
    assumed: &'a [String],
    missing: Vec<String>,
    comment: Option<&'a str>,
    ran_out_of_time: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    planned: Option<&'a [Version]>,
}

#[derive(Serialize)]
pub struct TriageKeys<'a> {
    pub triage: TriageJson<'a>,
    findings: Vec<Finding>,
    pub culprits: Vec<&'a Culprit>,
    pub commits: Vec<&'a CommitChange>,
    unanswered: &'a [Unanswered],
}

impl<'a> TriageKeys<'a> {
    pub fn of(result: &'a TriageResult, comment: Option<&'a str>) -> Self {
        let package = result.package.as_deref();
        let answer = result.found.as_ref().map(|(_, answer)| answer);
        let range = answer
            .filter(|answer| answer.status.is_conclusive())
            .and_then(|answer| answer.range.as_ref());
        let mut keys = Self {
            triage: TriageJson {
                status: result.status(),
                package,
                version: result.version.as_ref(),
                python: result.python,
                probe: result.path.as_ref().map(|path| path.display().to_string()),
                name: result.name.as_deref(),
                script: result.script.as_deref(),
                introduced: range
                    .filter(|range| range.untested_before().next().is_none())
                    .and_then(|range| range.introduced.as_ref()),
                fixed: range
                    .filter(|range| range.untested_after().next().is_none())
                    .and_then(|range| range.fixed.as_ref()),
                assumed: &result.assumed,
                missing: result
                    .missing
                    .iter()
                    .map(|asked| wanted(asked, package))
                    .collect(),
                comment,
                ran_out_of_time: result.ran_out_of_time,
                planned: result.planned.as_ref().map(|(releases, _)| &releases[..]),
            },
            findings: Vec::new(),
            culprits: Vec::new(),
            commits: Vec::new(),
            unanswered: &result.unanswered,
        };
        if let Some((evidence, _)) = &result.found {
            keys.findings = evidence.findings();
            // A reader that takes the first finding gets the one with the bounds.
            keys.findings.sort_by_key(|finding| {
                let bounds = finding
                    .affected
                    .iter()
                    .flat_map(|range| [&range.introduced, &range.fixed]);
                std::cmp::Reverse((bounds.flatten().count(), finding.affected.len()))
            });
            keys.culprits.extend(
                evidence
                    .blames()
                    .into_values()
                    .flat_map(|blame| &blame.culprits),
            );
            keys.commits
                .extend(evidence.commits.iter().map(|found| &found.change));
        }
        keys
    }
}
