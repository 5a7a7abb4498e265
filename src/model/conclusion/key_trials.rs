//! The few trials that an answer rests on.

use std::collections::BTreeSet;

use crate::model::conclusion::lifetime::Lifetime;
use crate::model::evidence::cell::Cell;
use crate::model::evidence::gather::Evidence;
use crate::model::evidence::shortfall::Shortfall;
use crate::model::evidence::summary::Summary;
use crate::model::evidence::triaged::Doubt;
use crate::model::evidence::variation::Variation;
use crate::model::trial::outcome::Outcome;

const MOST_UNRELEASED: usize = 5;

#[derive(Clone, Debug)]
pub struct KeyTrial {
    pub summary: Summary,
    pub is_reported: bool,
    pub is_newest: bool,
    /// Whether it did what the example should do, and not just something else.
    pub works: bool,
}

/// The newest affected release, or else the newest tested.
#[derive(Clone, Debug)]
pub struct Headline {
    pub cell: Cell,
    /// The cell's record, or where the range ends after it the one that compares best with `after`.
    pub summary: Summary,
    /// Conditional too where varying some factor flipped it.
    pub outcome: Outcome,
    /// Of the first release seen clean after it.
    pub after: Option<Summary>,
}

/// The two sides of each bound, the subject, the newest release, and the latest unreleased code.
pub fn key_trials(
    evidence: &Evidence,
    subject: &Summary,
    lifetime: Option<&Lifetime>,
    affected: Option<&Summary>,
    contrast: Option<&Summary>,
) -> Vec<KeyTrial> {
    let cells = evidence.cells_by_release();
    let mut wanted = BTreeSet::from_iter(cells.keys().next_back().copied());
    if let Some(lifetime @ Lifetime { range, .. }) = lifetime {
        wanted.extend([&range.first_affected, &range.last_affected]);
        wanted.extend(range.start.iter().map(|start| &start.unaffected));
        wanted.extend(lifetime.first_unaffected());
    }
    let mut trials = Vec::from_iter(wanted.into_iter().map(|version| &cells[version].summary));
    let unreleased = evidence.unreleased.iter().map(|cell| &cell.summary);
    let mut unreleased = Vec::from_iter(unreleased);
    unreleased.sort_by_key(|trial| trial.checked_at);
    trials.extend(unreleased.into_iter().rev().take(MOST_UNRELEASED));
    let is_bounded = lifetime.is_some_and(|lifetime| {
        lifetime.range.start.is_some() || lifetime.first_unaffected().is_some()
    });
    trials.extend(contrast.filter(|contrast| {
        !is_bounded && trials.iter().all(|trial| trial.version != contrast.version)
    }));
    trials.retain(|trial| trial.version != subject.version);
    trials.push(subject);
    trials.sort_by_key(|trial| trial.place());

    let triaged = evidence.triaged.as_ref();
    let newest = triaged.map(|(triaged, _)| &triaged.newest);
    let newest = newest.filter(|newest| Some(*newest) >= evidence.newest_release.as_ref());
    let key_trial = |trial: &Summary| KeyTrial {
        summary: trial.clone(),
        is_reported: triaged.is_some_and(|(triaged, own)| triaged.is_named && own.id == trial.id),
        is_newest: newest == Some(&trial.version),
        works: trial.shows_bug() == Some(false)
            && match affected {
                Some(affected) => {
                    trial.runs >= evidence.clean_runs_needed
                        && Shortfall::of(affected, trial).is_none()
                }
                None => {
                    let is_valid = trial.course.has_the_right_output
                        || triaged.is_none_or(|(triaged, _)| triaged.is_as_expected);
                    is_valid && Doubt::of_cautions(&trial.cautions).is_none()
                }
            },
    };
    trials.into_iter().map(key_trial).collect()
}

impl Headline {
    pub fn of(evidence: &Evidence, variations: &[Variation]) -> Self {
        let is_flipped = |cell: &Cell| {
            let summary = &cell.summary;
            summary.blocked.is_none()
                && variations.iter().any(|variation| {
                    variation.flips()
                        && evidence.experiments.contains(&variation.of)
                        && variation.version == summary.version
                        && variation
                            .python
                            .is_none_or(|python| python == summary.python)
                })
        };
        let end_after = |cell: &Cell| {
            let boundaries = evidence.series.get(&cell.summary.python)?.boundaries();
            let mut ends = boundaries.into_iter().filter(|_| cell.state.is_affected());
            ends.find(|end| end.old.version == cell.summary.version)
        };
        // Earlier criteria outrank later ones.
        let best = evidence.cells().into_iter().max_by_key(|cell| {
            let summary = &cell.summary;
            (
                summary.unreleased.is_none(),
                cell.state.is_affected() || is_flipped(cell),
                &summary.version,
                summary.blocked.is_none(),
                summary.checked_at,
            )
        });
        let cell = best.expect("evidence has a record");
        let end = end_after(cell);
        Self {
            summary: end.map_or(&cell.summary, |end| end.old).clone(),
            after: end.map(|end| end.new.clone()),
            outcome: match is_flipped(cell) {
                true => Outcome::Conditional,
                false => cell.outcome(),
            },
            cell: cell.clone(),
        }
    }
}
