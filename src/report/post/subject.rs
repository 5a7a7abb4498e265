//! What a post is about: one release's record, and the affected range around it.

use anyhow::Result;
use pep440_rs::Version;

use crate::model::evidence::cell::Cell;
use crate::model::evidence::commit_change::CommitChange;
use crate::model::evidence::gather::Evidence;
use crate::model::evidence::ranges::Range;
use crate::model::evidence::summary::Summary;
use crate::model::evidence::variation::Variation;
use crate::model::trial::outcome::Outcome;
use crate::model::trial::record::Record;
use crate::model::trial::side_trial::Blame;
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
    pub(super) headline: &'a Cell,
    /// Whether this machine is known to have made or repeated every record that the post rests on.
    pub(super) was_run_here: bool,
}

impl<'a> Post<'a> {
    /// `None` for a probe that claims no bug.
    pub fn of(
        evidence: &'a Evidence,
        load: Load,
        was_run_here: &dyn Fn(&Summary) -> bool,
    ) -> Result<Option<Self>> {
        if evidence.latest.inputs.claims.bug.is_empty() {
            return Ok(None);
        }
        let mut variations = evidence.variations();
        variations.retain(|variation| evidence.experiments.contains(&variation.of));
        let headline = headline(&evidence.cells(), &variations);
        let mut shown = &headline.summary;
        let (mut range, mut fixed) = (None, None);
        if shown.unreleased.is_none()
            && let Some(series) = evidence.series.get(&shown.python)
        {
            let finding = series.finding(&shown.package, &shown.probe, shown.python);
            range = finding
                .affected
                .into_iter()
                .find(|range| range.last_affected == shown.version);
            let mut boundaries = series.boundaries().into_iter();
            if range.is_some()
                && let Some(end) = boundaries.find(|boundary| boundary.old.version == shown.version)
            {
                (shown, fixed) = (end.old, Some(end.new));
            }
        }
        let mut record = load(shown)?;
        record.probe.prose = evidence.prose.clone();
        Ok(Some(Self {
            evidence,
            record,
            outcome: if is_flipped(headline, &variations) {
                Outcome::Conditional
            } else {
                headline.outcome()
            },
            range,
            headline,
            was_run_here: was_run_here(shown) && fixed.is_none_or(was_run_here),
            fixed: fixed.map(load).transpose()?,
        }))
    }

    /// The proved blame that says most about the headline release, if it is of the bug.
    pub(super) fn blame(&self) -> Option<(&'a Version, &'a Blame)> {
        let mut of_bug = self.evidence.blames();
        of_bug.retain(|_, blame| {
            let outcomes = [blame.before.outcome, blame.after.outcome];
            outcomes.contains(&Outcome::Reproduced) && outcomes.contains(&Outcome::NotReproduced)
        });
        of_bug
            .into_iter()
            .max_by_key(|(version, _)| **version == self.record.version)
    }

    /// The commits that began and ended the headline release's range.
    pub(super) fn commits(&self) -> Vec<&'a CommitChange> {
        let bounds = self
            .range
            .as_ref()
            .map(|range| [range.last_clean.as_ref(), Some(&range.last_affected)]);
        let is_at_bound = |change: &&CommitChange| match (bounds, change.release_before()) {
            (Some(bounds), Some(from)) => bounds.contains(&Some(&from)),
            (_, from) => from.is_none(),
        };
        let changes = self.evidence.commits.iter().map(|found| &found.change);
        changes
            .filter(|change| change.python == self.record.python)
            .filter(is_at_bound)
            .collect()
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
fn headline<'a>(cells: &[&'a Cell], variations: &[Variation]) -> &'a Cell {
    let best = cells.iter().copied().max_by_key(|cell| {
        let summary = &cell.summary;
        let is_released = summary.unreleased.is_none();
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
        && variations.iter().any(|variation| {
            variation.flips()
                && variation.version == summary.version
                && variation
                    .python
                    .is_none_or(|python| python == summary.python)
        })
}
