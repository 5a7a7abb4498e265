//! Why the evidence settles nothing.

use serde::Serialize;

use crate::model::conclusion::lifetime::Lifetime;
use crate::model::evidence::finding::Finding;
use crate::model::evidence::gather::Evidence;
use crate::model::evidence::summary::Summary;
use crate::model::evidence::triaged::Doubt;
use crate::model::trial::outcome::Reason;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    CannotInstall,
    /// There is no claim.
    NothingToLookFor,
    AnotherError,
    AnotherOutput,
    Blocked,
    /// It is clean on Linux, and the report is about something else.
    AnotherSystem,
    /// It is clean, and nothing shows that the example is the one that the reporter ran.
    NotSeen,
    /// Something like the symptom was seen, and does not count.
    #[serde(untagged)]
    Doubt(Doubt),
}

/// The reason to doubt a symptom that the other releases have not lifted.
pub fn standing_doubt(
    evidence: &Evidence,
    findings: &[Finding],
    lifetime: &Lifetime,
) -> Option<Doubt> {
    let cells = evidence.cells_by_release();
    let affected = &cells[&lifetime.range.last_affected].summary;
    let later = lifetime
        .first_unaffected()
        .map(|version| &cells[version].summary);
    let mut ranges = findings.iter().flat_map(|finding| &finding.affected);
    let has_contrast = ranges.any(|range| range.start.is_some() || range.end.is_some());
    let is_lifted = |doubt: &Doubt| match doubt {
        Doubt::SeveralOutputs => !later.unwrap_or(affected).course.earlier_steps_differ,
        _ if doubt.needs_a_later_release() => later.is_some() && has_contrast,
        _ => doubt.can_be_lifted() && has_contrast,
    };
    evidence
        .doubt_of_triage()
        .filter(|doubt| !is_lifted(doubt))
        .or(Doubt::of_cautions(&affected.cautions))
}

/// A check that passes on the reporter's release, and fails on a later one, may hold just where the
/// bug is. Its range would then be the wrong way round.
pub fn may_assert_the_bug(evidence: &Evidence, subject: &Summary, affected: &Summary) -> bool {
    let is_a_check = |error: &String| error.starts_with("AssertionError");
    let origin = affected.course.origin.as_deref();
    evidence.triaged.is_some()
        && subject.shows_bug() == Some(false)
        && origin.is_some_and(|origin| {
            !origin.source.through_package && origin.error.iter().any(is_a_check)
        })
}

/// For evidence with no symptom in it. `None` if that speaks against the report: a probe's author
/// vouches for it, and one that was made from a report has to show that it is valid.
pub fn with_no_symptom(evidence: &Evidence, subject: &Summary) -> Option<Obstacle> {
    let triaged = evidence.triaged.as_ref().map(|(triaged, _)| triaged);
    Some(match subject.outcome_with_reason().reason {
        _ if let Some(doubt) = Doubt::of_cautions(&subject.cautions) => Obstacle::Doubt(doubt),
        _ if subject.had_no_environment() => Obstacle::CannotInstall,
        _ if subject.inputs.claims.bug.is_empty() => Obstacle::NothingToLookFor,
        Some(_) if subject.course.error.is_some() => Obstacle::AnotherError,
        Some(Reason::UnexpectedOutput) => Obstacle::AnotherOutput,
        Some(_) => Obstacle::Blocked,
        None if triaged.is_some_and(|triaged| triaged.is_of_another_system) => {
            Obstacle::AnotherSystem
        }
        None if evidence.doubt_of_triage() == Some(Doubt::CheckPasses) => {
            Obstacle::Doubt(Doubt::CheckPasses)
        }
        None if subject.shows_bug().is_none() => Obstacle::NotSeen,
        None if triaged.is_some_and(|triaged| !triaged.is_as_expected) => Obstacle::NotSeen,
        None => return None,
    })
}
