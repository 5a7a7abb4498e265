//! What a post is about: one release's record, and the affected range around it.

use anyhow::Result;

use crate::model::evidence::gather::Evidence;
use crate::model::evidence::ranges::Range;
use crate::model::evidence::series::Cell;
use crate::model::evidence::variation::Variation;
use crate::model::failure::usage;
use crate::model::trial::outcome::Outcome;
use crate::model::trial::record::Record;
use crate::report::escape::one_line;
use crate::report::load::Load;

pub struct Post<'a> {
    pub(super) evidence: &'a Evidence,
    /// Of the newest affected release, else of the newest tested.
    pub record: Record,
    pub outcome: Outcome,
    /// The affected range that the headline release is in.
    pub range: Option<Range>,
    /// Of the first release seen clean after that range.
    pub(super) fixed: Option<Record>,
}

impl<'a> Post<'a> {
    pub fn of(evidence: &'a Evidence, load: Load) -> Result<Self> {
        let variations = evidence.variations();
        let cells = evidence.cells();
        let headline = headline(&cells, &variations);
        let mut record = load(&headline.summary)?;
        if record.probe.claims.bug.is_empty() {
            return Err(usage(
                format!(
                    "{} claims no bug, so its records only observe \
                     and there is nothing to post",
                    record.probe.name
                ),
                "add a claim with --bug or --fails-with, or in the header, and run it again",
            ));
        }
        // Prose is no part of an experiment, so the latest wording stands for all of its records.
        record.probe.prose = load(&evidence.latest)?.probe.prose;

        let outcome = if is_flipped(headline, &variations) {
            Outcome::Conditional
        } else {
            headline.outcome()
        };
        let mut range = None;
        let mut fixed = None;
        if record.unreleased.is_none()
            && let Some(series) = evidence.series.get(&record.python)
        {
            let mut ranges = series.timeline().ranges().into_iter();
            range = ranges.find(|range| range.last_affected == record.version);
            if let Some(range) = &range
                && let Some(version) = &range.fixed
                && let Some(cell) = series.cells.get(version)
            {
                fixed = Some(load(&cell.summary)?);
            }
        }
        Ok(Self {
            evidence,
            record,
            outcome,
            range,
            fixed,
        })
    }

    pub fn label(&self) -> &'static str {
        match self.outcome {
            Outcome::Reproduced => "reproduced",
            Outcome::Conditional => "conditionally reproduced",
            Outcome::NotReproduced => "not reproduced under the tested conditions",
            Outcome::Blocked | Outcome::Observed => "blocked before the behavior could be tested",
        }
    }

    pub fn title(&self) -> String {
        let Record {
            package,
            version,
            probe,
            ..
        } = &self.record;
        format!(
            "{package} {version}: {}",
            one_line(probe.prose.title.as_ref().unwrap_or(&probe.name))
        )
    }
}

/// The cell that a post leads with. Earlier criteria outrank later ones.
fn headline<'a>(cells: &'a [Cell], variations: &[Variation]) -> &'a Cell {
    let best = cells.iter().max_by_key(|cell| {
        let summary = &cell.summary;
        let is_released = !summary.unreleased;
        let is_affected = cell.state.is_affected() || is_flipped(cell, variations);
        let has_verdict = summary.blocked.is_none();
        (
            is_released,
            is_affected,
            &summary.version,
            has_verdict,
            summary.checked_at,
        )
    });
    best.expect("evidence has a record")
}

/// Whether varying some factor flipped the outcome on this cell's release.
fn is_flipped(cell: &Cell, variations: &[Variation]) -> bool {
    let summary = &cell.summary;
    summary.blocked.is_none()
        && variations
            .iter()
            .any(|variation| variation.flips() && variation.version == summary.version)
}
