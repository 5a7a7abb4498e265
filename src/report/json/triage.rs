//! The keys of `triage`.

use pep440_rs::Version;
use serde::Serialize;

use crate::host::language_model::client::Usage;
use crate::model::conclusion::conclude::Conclusion;
use crate::model::conclusion::obstacle::Obstacle;
use crate::model::conclusion::status::Status;
use crate::model::evidence::author::{Author, NoExample};
use crate::model::evidence::commit_change::CommitChange;
use crate::model::evidence::finding::Finding;
use crate::model::package::python::Python;
use crate::model::trial::side_trial::Culprit;
use crate::ops::causes::commits::Unanswered;
use crate::ops::triage::operation::TriageResult;
use crate::report::comment::asking::wanted;
use crate::report::json::object::JsonObject;
use crate::report::wording::assumption_words::assumption;

#[derive(Serialize)]
struct ModelJson<'a> {
    name: &'a str,
    #[serde(flatten)]
    usage: &'a Usage,
    no_example: Option<NoExample>,
    error: Option<&'a str>,
}

#[derive(Serialize)]
pub struct TriageJson<'a> {
    /// `null` for a plan.
    status: Option<Status>,
    /// Why an example that was run settles nothing.
    reason: Option<Obstacle>,
    author: &'static str,
    /// The report's sentence from which the author stated the symptom.
    quote: Option<&'a str>,
    /// `null` if none was asked.
    model: Option<ModelJson<'a>>,
    package: Option<&'a str>,
    version: Option<&'a Version>,
    python: Option<Python>,
    /// Where it was saved.
    probe: Option<String>,
    name: Option<&'a str>,
    script: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reduced: Option<&'a str>,
    introduced: Option<&'a Version>,
    fixed: Option<&'a Version>,
    changed_in: Option<&'a Version>,
    assumed: Vec<String>,
    missing: Vec<String>,
    comment: Option<&'a str>,
    worth_posting: bool,
    ran_out_of_time: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    planned: Option<&'a [Version]>,
}

#[derive(Serialize)]
pub struct TriageKeys<'a> {
    pub triage: TriageJson<'a>,
    findings: Vec<&'a Finding>,
    pub culprits: Vec<&'a Culprit>,
    pub commits: Vec<&'a CommitChange>,
    unanswered: &'a [Unanswered],
}

impl<'a> TriageKeys<'a> {
    pub fn of(result: &'a TriageResult, comment: Option<&'a str>) -> Self {
        let (package, conclusion) = (result.package.as_deref(), result.conclusion.as_ref());
        let mut keys = Self {
            triage: TriageJson {
                status: result.status(),
                reason: conclusion.and_then(|conclusion| conclusion.obstacle),
                author: match result.author {
                    Author::Reporter => "reporter",
                    Author::User => "user",
                    Author::Model(_) => "model",
                },
                quote: conclusion.and_then(|conclusion| conclusion.triaged()?.quote.as_deref()),
                model: result.model.as_ref().map(|used| ModelJson {
                    name: &used.name,
                    usage: &used.usage,
                    no_example: used.no_example,
                    error: used.failure.as_ref().map(|failure| &*failure.message),
                }),
                package,
                version: result.version.as_ref(),
                python: result.python,
                probe: result.path.as_ref().map(|path| path.display().to_string()),
                name: result.name.as_deref(),
                script: result.script.as_deref(),
                reduced: conclusion.and_then(|it| Some(&*it.triaged()?.smaller.as_ref()?.code)),
                introduced: conclusion.and_then(Conclusion::introduced),
                fixed: conclusion.and_then(Conclusion::fixed),
                changed_in: conclusion.and_then(Conclusion::changed_in),
                assumed: result.assumed.iter().map(assumption).collect(),
                missing: result
                    .missing
                    .iter()
                    .map(|asked| wanted(asked, package))
                    .collect(),
                comment,
                worth_posting: result.is_worth_posting(),
                ran_out_of_time: result.ran_out_of_time,
                planned: result.planned.as_ref().map(|(releases, _)| &releases[..]),
            },
            findings: Vec::new(),
            culprits: Vec::new(),
            commits: Vec::new(),
            unanswered: &result.unanswered,
        };
        if let Some(Conclusion {
            findings,
            blames,
            evidence,
            ..
        }) = conclusion
        {
            keys.findings.extend(findings);
            // A reader that takes the first finding gets the one with the bounds.
            keys.findings.sort_by_key(|finding| {
                let bounds = finding
                    .affected
                    .iter()
                    .flat_map(|range| [&range.start, &range.end]);
                std::cmp::Reverse((bounds.flatten().count(), finding.affected.len()))
            });
            keys.culprits
                .extend(blames.values().flat_map(|blame| &blame.culprits));
            keys.commits
                .extend(evidence.commits.iter().map(|found| &found.change));
        }
        keys
    }
}

pub fn triage<'a>(result: &'a TriageResult, comment: Option<&str>) -> JsonObject<'a> {
    JsonObject::of_batch(&result.batch, TriageKeys::of(result, comment))
}
