//! What a result rests on that its reader would not expect.

use serde::{Deserialize, Serialize};

use crate::model::package::lock::Relaxed;
use crate::model::probe::claims::Claims;
use crate::model::trial::controls::{ControlRun, Controlled, MadeBy};
use crate::model::trial::facts::RunFacts;
use crate::model::trial::failure_text::{compile_error, task_deaths};
use crate::model::trial::outcome::Outcome;
use crate::model::trial::refusal;
use crate::model::trial::run::{Outputs, Run};
use crate::model::trial::transcript_match::steps_that_differ;

const MOST_NAMES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CautionKind {
    /// The failure came from no network, the read-only root, or a full or exhausted limit.
    SandboxRefused,
    PackageNotLoaded,
    /// The symptom shows just the same with a stand-in for the package.
    MadeByTheExample,
    /// It takes the example's own replacement of the package's code.
    MadeByAPatch,
    /// Without that replacement the example fails in another way.
    PatchMayMatter,
    /// The result is clean, and the filter hid warnings that were raised.
    WarningsSilenced,
    DependencySubstituted,
    ThreadFailed,
    UnansweredRequest,
    /// The result is clean, and a test that might have failed gave no result.
    TestsSkipped,
    /// A transcript's ending was seen, and another of its steps went otherwise.
    TranscriptDiffers,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Caution {
    pub kind: CautionKind,
    /// A sentence that stands by itself.
    pub detail: String,
    /// The dependency that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
}

crate::model::json_name::display_as_json!(CautionKind);

impl CautionKind {
    /// Whether [`of_runs`] gives it.
    pub fn follows_from_runs(self) -> bool {
        self != Self::DependencySubstituted
    }

    pub fn because(self, detail: String) -> Caution {
        Caution {
            kind: self,
            detail,
            package: None,
        }
    }
}

impl Caution {
    pub fn of_substitute(package: &str, detail: String) -> Self {
        Self {
            kind: CautionKind::DependencySubstituted,
            detail,
            package: Some(package.into()),
        }
    }
}

/// The runs of a trial, and what they were judged to show.
pub struct JudgedRuns<'a> {
    pub package: &'a str,
    pub claims: &'a Claims,
    pub outcome: Outcome,
    pub runs: &'a [Run],
    pub script: &'a str,
    pub controls: &'a [ControlRun],
    pub outputs: &'a Outputs,
}

/// The cautions that follow from the runs. Runs with no facts give none.
pub fn of_runs(judged: &JudgedRuns) -> Vec<Caution> {
    let facts = Vec::from_iter(judged.runs.iter().filter_map(|run| run.facts.as_ref()));
    if facts.is_empty() {
        return Vec::new();
    }
    let found = [
        (CautionKind::SandboxRefused, sandbox_refused(judged)),
        (
            CautionKind::PackageNotLoaded,
            package_not_loaded(judged, &facts),
        ),
        (
            CautionKind::WarningsSilenced,
            warnings_silenced(judged, &facts),
        ),
        (CautionKind::ThreadFailed, thread_failed(judged, &facts)),
        (CautionKind::UnansweredRequest, unanswered_request(&facts)),
        (CautionKind::TestsSkipped, tests_skipped(judged, &facts)),
        (CautionKind::TranscriptDiffers, transcript_differs(judged)),
    ];
    let mut cautions = Vec::new();
    for (kind, detail) in found {
        cautions.extend(detail.map(|detail| kind.because(detail)));
    }
    cautions.extend(of_controls(judged));
    cautions
}

fn of_controls(judged: &JudgedRuns) -> Option<Caution> {
    let JudgedRuns {
        package,
        claims,
        script,
        runs,
        controls,
        outputs,
        ..
    } = *judged;
    if controls.is_empty() || judged.outcome == Outcome::Blocked {
        return None;
    }
    let controlled = Controlled::of(claims, script, runs, controls, outputs)?;
    let names = Vec::from_iter(
        controlled
            .replaced()
            .iter()
            .take(MOST_NAMES)
            .map(|name| format!("`{name}`")),
    )
    .join(", ");
    Some(match controlled.made_by()? {
        MadeBy::TheExample => CautionKind::MadeByTheExample.because(format!(
            "The example does the same when a stand-in that does nothing takes the place of {package}."
        )),
        MadeBy::ItsPatch => CautionKind::MadeByAPatch.because(format!(
            "The example replaces {names}, and without that replacement this does not happen."
        )),
        MadeBy::PerhapsItsPatch => CautionKind::PatchMayMatter.because(format!(
            "The example replaces {names}, and goes another way without that replacement."
        )),
    })
}

/// `swapped` are the cautions that the resolver gave.
pub fn of_dependencies(mut swapped: Vec<Caution>, relaxed: &[Relaxed]) -> Vec<Caution> {
    for Relaxed {
        name,
        version,
        uploaded,
    } in relaxed
    {
        if swapped
            .iter()
            .all(|known| known.package.as_ref() != Some(name))
        {
            swapped.push(Caution::of_substitute(
                name,
                format!(
                    "{name} {version} was uploaded on {}, after the date asked for, \
                 and is used because nothing of that date was usable.",
                    uploaded.strftime("%Y-%m-%d")
                ),
            ));
        }
    }
    swapped
}

fn sandbox_refused(judged: &JudgedRuns) -> Option<String> {
    let has_symptom = matches!(judged.outcome, Outcome::Reproduced | Outcome::Conditional);
    let mut runs = judged.runs.iter().map(|run| run.restored(judged.outputs));
    let refusal = runs.find_map(|run| refusal::find(&run, has_symptom))?;
    Some(format!(
        "The result may come from the sandbox, which {}: the run says `{}`.",
        refusal.rule, refusal.sign
    ))
}

fn package_not_loaded(judged: &JudgedRuns, facts: &[&RunFacts]) -> Option<String> {
    if facts
        .iter()
        .any(|facts| facts.package_loaded != Some(false))
        || compile_error(&judged.runs[0].restored(judged.outputs)).is_some()
    {
        return None;
    }
    Some(format!(
        "The script never imported {}, so the result may say nothing about it.",
        judged.package
    ))
}

fn warnings_silenced(judged: &JudgedRuns, facts: &[&RunFacts]) -> Option<String> {
    if judged.outcome != Outcome::NotReproduced {
        return None;
    }
    let mut warnings = facts.iter().flat_map(|facts| &facts.warnings);
    let first = warnings.find(|warning| warning.silenced)?;
    Some(format!(
        "Warnings were raised and the filter hid them, the first being `{}`.",
        first.headline()
    ))
}

fn unanswered_request(facts: &[&RunFacts]) -> Option<String> {
    let mut requests = facts.iter().flat_map(|facts| &facts.requests);
    if let Some(request) = requests.find(|request| !request.matched) {
        return Some(format!(
            "The probe has no reply for `{}`, which got a 404.",
            request.headline()
        ));
    }
    let host = facts.iter().flat_map(|facts| &facts.unknown_hosts).next()?;
    Some(format!(
        "The script looked for `{host}`, which has no stand-in."
    ))
}

fn transcript_differs(judged: &JudgedRuns) -> Option<String> {
    let shown = judged
        .claims
        .transcript()
        .filter(|_| judged.outcome == Outcome::Reproduced)?;
    let different = steps_that_differ(shown, &judged.runs[0].restored(judged.outputs));
    let (_, code) = different.first()?;
    Some(format!(
        "The ending was seen, but `{code}` did not go as the transcript shows. If that is the bug, end the transcript there."
    ))
}

fn tests_skipped(judged: &JudgedRuns, facts: &[&RunFacts]) -> Option<String> {
    if judged.outcome != Outcome::NotReproduced {
        return None;
    }
    let mut tests = facts.iter().flat_map(|facts| &facts.tests);
    let first = tests.find(|test| !test.outcome.is_a_pass())?;
    Some(format!(
        "Not every test gave a result: `{}` was {}.",
        first.name, first.outcome
    ))
}

/// A death that is itself the claimed failure needs no caution.
fn thread_failed(judged: &JudgedRuns, facts: &[&RunFacts]) -> Option<String> {
    let claimed = judged.claims.failure_text();
    for exception in facts.iter().flat_map(|facts| &facts.thread_exceptions) {
        if !claimed.is_some_and(|text| exception.says.iter().any(|said| said.contains(text))) {
            return Some(format!("A thread died of `{}`.", exception.headline()));
        }
    }
    for run in judged.runs {
        for said in task_deaths(&run.restored(judged.outputs)) {
            if !claimed.is_some_and(|text| said.contains(text)) {
                return Some(format!("An asyncio task died of `{said}`."));
            }
        }
    }
    None
}
