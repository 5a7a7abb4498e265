//! A smaller example for the comment on a report.

use std::cell::RefCell;

use anyhow::Result;
use tokio::time::Instant;

use crate::model::conclusion::conclude::Conclusion;
use crate::model::evidence::triaged::SmallerExample;
use crate::model::package::target::Target;
use crate::model::trial::experiment::Adjustments;
use crate::ops::parts::SearchParts;
use crate::ops::probes::from_record::probe_in;
use crate::ops::reduce::shrinking::{clean_neighbours, request_like, shrink};
use crate::trial::planner::TrialRequest;

/// `None` if the example cannot be made smaller. Its files stay as they are.
pub async fn smaller_example(
    parts: SearchParts<'_>,
    conclusion: &Conclusion,
    deadline: Instant,
) -> Result<Option<SmallerExample>> {
    let Some(affected) = conclusion.affected.as_ref().filter(|it| it.is_conclusive()) else {
        return Ok(None);
    };
    let file = probe_in(parts.store.owned_record(affected)?);
    let request = TrialRequest::of(
        Target::bare(&affected.package),
        file,
        Adjustments::default(),
    );
    let trials = [
        vec![affected.clone()],
        clean_neighbours(conclusion, &affected.version),
    ]
    .concat();
    let (requests, reduction) = (
        trials.iter().map(|it| request_like(&request, it)),
        RefCell::default(),
    );
    Box::pin(shrink(
        parts,
        requests.collect(),
        (false, deadline),
        &reduction,
    ))
    .await?;
    let reduction = reduction.into_inner();
    let proper = reduction.clean.iter().filter(|it| it.1.is_none());
    Ok(reduction
        .best()
        .filter(|best| best.size() < reduction.steps[0].size())
        .map(|best| SmallerExample {
            code: best.code,
            affected: affected.version.clone(),
            works_on: proper.map(|it| it.0.clone()).collect(),
        }))
}
