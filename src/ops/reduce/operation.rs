//! A whole reduction of the user's script.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::Result;
use pep440_rs::Version;
use tokio::time::{Instant, timeout};

use crate::model::conclusion::conclude::Conclusion;
use crate::model::evidence::summary::Summary;
use crate::model::failure::usage;
use crate::model::package::target::Selector;
use crate::model::trial::record::Operation;
use crate::ops::parts::SearchParts;
use crate::ops::reduce::preparation::prepare;
use crate::ops::reduce::shrinking::{Reduction, clean_neighbours, request_like, shrink};
use crate::ops::releases::bisect::{BisectRequest, bisect, oldest_worth_trying};
use crate::python::index::interface::find_project;
use crate::trial::planner::TrialRequest;

pub struct ReduceRequest {
    pub trials: TrialRequest,
    /// A release that the user knows to run the script properly.
    pub good: Option<Version>,
    pub budget: Duration,
}

/// The search gets half the budget. What it has found by then is in the store.
async fn search_for_clean(
    parts: SearchParts<'_>,
    trials: &TrialRequest,
    affected: &Summary,
    budget: Duration,
) -> Result<Vec<TrialRequest>> {
    parts
        .events
        .preparing("looking for a release that runs the script properly");
    let project = find_project(parts.index, &affected.package).await?;
    let mut request = BisectRequest {
        trials: trials.clone(),
        pre: false,
        oldest: oldest_worth_trying(&project, &affected.version),
        commits: None,
    };
    request.trials.target.selector = Selector::List(vec![affected.version.clone()]);
    if let Ok(searched) = timeout(budget / 2, Box::pin(bisect(parts, &request))).await {
        searched?;
    }
    let conclusion = Conclusion::of(&parts.store.history(&affected.package, &affected.probe));
    let neighbours = conclusion
        .iter()
        .flat_map(|it| clean_neighbours(it, &affected.version));
    Ok(neighbours
        .map(|clean| request_like(trials, &clean))
        .collect())
}

async fn named_clean(
    parts: SearchParts<'_>,
    trials: &TrialRequest,
    affected: &Summary,
    good: &Version,
) -> Result<TrialRequest> {
    let mut request = TrialRequest {
        origin: None,
        ..request_like(trials, affected)
    };
    request.target.selector = Selector::List(vec![good.clone()]);
    let trial = parts
        .planner
        .only_trial(&request, Operation::Reduce)
        .await?;
    let own = Box::pin(parts.runner.run(trial)).await?.summary;
    if own.shows_bug() != Some(false) {
        return Err(usage(
            format!(
                "on {} {good} the script is {}",
                own.package,
                own.outcome_with_reason()
            ),
            "name a release that runs it properly, or none to have one looked for",
        ));
    }
    Ok(request)
}

pub async fn reduce(
    parts: SearchParts<'_>,
    request: &ReduceRequest,
    reduction: &RefCell<Reduction>,
) -> Result<()> {
    let (deadline, mut trials) = (Instant::now() + request.budget, request.trials.clone());
    // Those of a folder are the project's, and not the script's to drop.
    if let ([file], None) = (&mut trials.files[..], &trials.origin) {
        file.dependencies.append(&mut trials.adjustments.with);
    }
    let affected = prepare(parts, &mut trials).await?;
    let clean = match &request.good {
        Some(good) => vec![named_clean(parts, &trials, &affected, good).await?],
        None if trials.origin.is_some() => Vec::new(),
        None => search_for_clean(parts, &trials, &affected, request.budget).await?,
    };
    Box::pin(shrink(
        parts,
        [vec![trials], clean].concat(),
        (true, deadline),
        reduction,
    ))
    .await
}
