//! What the trials of a probe on one Python prove: its ranges, and what caused each bound.

use pep440_rs::Version;
use serde::Serialize;

use crate::model::evidence::crossing::{Cause, Crossing, Responsible};
use crate::model::evidence::ranges::Span;
use crate::model::evidence::shortfall::Shortfall;
use crate::model::package::python::Python;

/// One end of a range: an affected release, and the nearest one without the symptom.
#[derive(Clone, Debug, PartialEq)]
pub struct Bound {
    pub affected: Version,
    pub unaffected: Version,
    /// Whether no blocked or skipped release lies between the two.
    pub is_adjacent: bool,
    pub cause: Cause,
    /// `None` if the unaffected release runs the example properly.
    pub shortfall: Option<Shortfall>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(into = "RangeJson")]
pub struct Range {
    pub first_affected: Version,
    pub last_affected: Version,
    pub start: Option<Bound>,
    pub end: Option<Bound>,
    /// Blocked or skipped releases that could move either bound.
    pub untested: Vec<Version>,
    /// Blocked or skipped releases between affected ones.
    pub inferred: Vec<Version>,
}

/// The public keys of a range.
#[derive(Serialize)]
struct RangeJson {
    introduced: Option<Version>,
    fixed: Option<Version>,
    changed_in: Option<Version>,
    changed_because: Option<Shortfall>,
    untested: Vec<Version>,
    last_clean: Option<Version>,
    first_affected: Version,
    last_affected: Version,
    inferred: Vec<Version>,
    introduced_cause: Option<Cause>,
    fixed_cause: Option<Cause>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub package: String,
    pub probe: String,
    pub python: Python,
    pub affected: Vec<Range>,
    pub conditional: Vec<Version>,
    /// Reproduced in one environment, and clean in another.
    pub disagreeing: Vec<Version>,
    pub clean: Vec<Version>,
    /// Every blocked or skipped release, whether or not it touches a range.
    pub untested: Vec<Version>,
    /// `false` where records show that a gap is there, but not all that is in it.
    pub gaps_are_complete: bool,
    /// For a probe that claims nothing.
    pub changed: Vec<OutputChange>,
    /// The releases that behave alike, for such a probe.
    pub behaviours: Vec<Vec<Version>>,
    /// Those whose own runs differ, for such a probe.
    pub unstable: Vec<Version>,
    /// The bounds that were tested across their dependencies.
    #[serde(skip)]
    pub crossings: Vec<Crossing>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct OutputChange {
    pub from: Version,
    pub to: Version,
}

impl Bound {
    pub fn is_the_packages(&self) -> bool {
        self.cause.responsible == Responsible::Package
    }

    pub fn is_proper(&self) -> bool {
        self.shortfall.is_none()
    }

    /// Whether the later of its two releases is the very one that made the difference.
    pub fn is_exact(&self) -> bool {
        self.is_adjacent && self.is_the_packages()
    }
}

impl Range {
    /// `compare` is asked about the older and the newer release of each bound.
    pub fn of(
        span: Span,
        mut compare: impl FnMut(&Version, &Version) -> (Cause, Option<Shortfall>),
    ) -> Self {
        let (first, last) = (span.first_affected, span.last_affected);
        let start = span.clean_before.map(|clean| {
            let (cause, shortfall) = compare(&clean, &first);
            Bound {
                is_adjacent: span.untested.iter().all(|version| *version > first),
                cause,
                shortfall,
                affected: first.clone(),
                unaffected: clean,
            }
        });
        let end = span.clean_after.map(|clean| {
            let (cause, shortfall) = compare(&last, &clean);
            Bound {
                is_adjacent: span.untested.iter().all(|version| *version < last),
                cause,
                shortfall,
                affected: last.clone(),
                unaffected: clean,
            }
        });
        Self {
            first_affected: first,
            last_affected: last,
            start,
            end,
            untested: span.untested,
            inferred: span.inferred,
        }
    }

    /// The release that fixed it, if nothing untested stands in between and the change was its own.
    pub fn fixed_in(&self) -> Option<&Version> {
        let end = self
            .end
            .as_ref()
            .filter(|end| end.is_exact() && end.is_proper())?;
        Some(&end.unaffected)
    }
}

impl From<Range> for RangeJson {
    fn from(
        Range {
            start,
            end,
            first_affected,
            last_affected,
            untested,
            inferred,
        }: Range,
    ) -> Self {
        Self {
            introduced: start.as_ref().map(|start| start.affected.clone()),
            fixed: end
                .as_ref()
                .filter(|end| end.is_proper())
                .map(|end| end.unaffected.clone()),
            changed_in: end
                .as_ref()
                .filter(|end| !end.is_proper())
                .map(|end| end.unaffected.clone()),
            changed_because: end.as_ref().and_then(|end| end.shortfall),
            last_clean: start.as_ref().map(|start| start.unaffected.clone()),
            introduced_cause: start.map(|start| start.cause),
            fixed_cause: end.map(|end| end.cause),
            first_affected,
            last_affected,
            untested,
            inferred,
        }
    }
}
