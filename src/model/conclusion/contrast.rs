//! A release that does something else with the example, though it sets no bound.

use crate::model::evidence::course::kind_of;
use crate::model::evidence::gather::Evidence;
use crate::model::evidence::summary::Summary;
use crate::model::trial::outcome::Reason;

/// A release that fails in other words still fails, and an older one that fails in another way may
/// just lack what the example uses. Neither is a contrast.
pub fn contrast(evidence: &Evidence, affected: &Summary) -> Option<Summary> {
    let of_symptom = affected
        .course
        .origin
        .as_ref()
        .and_then(|origin| origin.error.as_ref());
    let of_symptom = of_symptom
        .or(affected.course.error.as_ref())
        .map(|error| kind_of(error));
    let does_something_else = |trial: &&Summary| match trial.outcome_with_reason().reason {
        Some(Reason::UnexpectedOutput) => true,
        Some(Reason::Crashed) if trial.version > affected.version && !trial.course.never_began => {
            trial
                .course
                .error
                .as_ref()
                .is_some_and(|error| Some(kind_of(error)) != of_symptom)
        }
        _ => false,
    };
    let cells = evidence.cells_by_release();
    let others = Vec::from_iter(
        cells
            .values()
            .map(|cell| &cell.summary)
            .filter(does_something_else),
    );
    let next = others.iter().find(|trial| trial.version > affected.version);
    next.or(others.last())
        .copied()
        .or(evidence.any_clean.as_ref())
        .cloned()
}
