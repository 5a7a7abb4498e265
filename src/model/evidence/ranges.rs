//! From the states of releases to the ranges that they prove.

use pep440_rs::Version;
use serde::Serialize;

use crate::model::evidence::crossing::{Cause, Responsible};
use crate::model::package::python::Python;

/// Once a bug is seen to be conditional, a release needs this many clean runs to set a bound.
pub const RUNS_FOR_A_BOUND: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReleaseState {
    Reproduced,
    Conditional,
    /// Reproduced in one environment, and clean in another.
    Disputed,
    Clean {
        runs: u32,
    },
    /// Blocked, or run with no claim.
    Undecided,
    Untested,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Range {
    /// The first affected release after one seen clean.
    pub introduced: Option<Version>,
    /// The first release seen clean after the range.
    pub fixed: Option<Version>,
    /// Blocked or skipped releases that could move either bound.
    pub untested: Vec<Version>,
    pub last_clean: Option<Version>,
    pub first_affected: Version,
    pub last_affected: Version,
    /// Blocked or skipped releases between affected ones.
    pub inferred: Vec<Version>,
    /// Whose change lies behind each bound that is established.
    pub introduced_cause: Option<Cause>,
    pub fixed_cause: Option<Cause>,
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
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct OutputChange {
    pub from: Version,
    pub to: Version,
}

/// Releases in version order, each with its state.
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    pub states: Vec<(Version, ReleaseState)>,
    /// Whether the bug has been seen to come and go between runs.
    pub is_conditional: bool,
}

impl ReleaseState {
    pub fn is_affected(self) -> bool {
        matches!(self, Self::Reproduced | Self::Conditional | Self::Disputed)
    }

    pub fn is_clean(self) -> bool {
        matches!(self, Self::Clean { .. })
    }

    pub fn is_weak(self) -> bool {
        matches!(self, Self::Clean { runs } if runs < RUNS_FOR_A_BOUND)
    }
}

impl Range {
    pub fn untested_before(&self) -> impl Iterator<Item = &Version> {
        self.untested
            .iter()
            .filter(|version| **version < self.first_affected)
    }

    pub fn untested_after(&self) -> impl Iterator<Item = &Version> {
        self.untested
            .iter()
            .filter(|version| **version > self.last_affected)
    }

    /// The release that fixed it, if nothing untested stands in between and the change was its own.
    pub fn fixed_exactly(&self) -> Option<&Version> {
        let by_package = self.fixed_cause.as_ref()?.responsible == Responsible::Package;
        let is_adjacent = self.untested_after().next().is_none();
        if by_package && is_adjacent {
            self.fixed.as_ref()
        } else {
            None
        }
    }
}

impl Timeline {
    pub fn versions(&self, wanted: impl Fn(ReleaseState) -> bool) -> Vec<Version> {
        self.states
            .iter()
            .filter(|(_, state)| wanted(*state))
            .map(|(version, _)| version.clone())
            .collect()
    }

    /// Clean releases that would set a bound, but have too few runs for a conditional bug.
    pub fn weak_bounds(&self) -> Vec<Version> {
        if !self.is_conditional {
            return Vec::new();
        }
        let decided: Vec<_> = self
            .states
            .iter()
            .filter(|(_, state)| state.is_affected() || state.is_clean())
            .collect();
        let mut weak = Vec::new();
        for [(older, older_state), (newer, newer_state)] in decided.array_windows() {
            if older_state.is_weak() && newer_state.is_affected() {
                weak.push(older.clone());
            }
            if newer_state.is_weak() && older_state.is_affected() {
                weak.push(newer.clone());
            }
        }
        weak.dedup();
        weak
    }

    pub fn ranges(&self) -> Vec<Range> {
        let conditional = self.is_conditional;
        let mut ranges = Vec::new();
        let mut open: Option<Range> = None;
        let mut last_clean = None;
        let mut unknown = Vec::new();
        for (version, state) in &self.states {
            if state.is_affected() {
                let range = open.get_or_insert_with(|| Range {
                    introduced: last_clean.as_ref().map(|_| version.clone()),
                    fixed: None,
                    untested: std::mem::take(&mut unknown),
                    last_clean: last_clean.clone(),
                    first_affected: version.clone(),
                    last_affected: version.clone(),
                    inferred: Vec::new(),
                    introduced_cause: None,
                    fixed_cause: None,
                });
                range.last_affected = version.clone();
                range.inferred.append(&mut unknown);
            } else if state.is_clean() && !(conditional && state.is_weak()) {
                if let Some(mut range) = open.take() {
                    range.fixed = Some(version.clone());
                    range.untested.append(&mut unknown);
                    ranges.push(range);
                }
                unknown.clear();
                last_clean = Some(version.clone());
            } else {
                unknown.push(version.clone());
            }
        }
        if let Some(mut range) = open {
            range.untested.append(&mut unknown);
            ranges.push(range);
        }
        ranges
    }

    /// The untested releases between two with the same verdict, then the other untested ones.
    pub fn inferred_and_unknown(&self) -> (Vec<Version>, Vec<Version>) {
        let mut inferred = Vec::new();
        let mut unknown = Vec::new();
        let mut gap = Vec::new();
        let mut affected_before = None;
        for (version, state) in &self.states {
            match state {
                ReleaseState::Undecided => {}
                ReleaseState::Untested => gap.push(version.clone()),
                decided => {
                    let affected = Some(decided.is_affected());
                    if affected == affected_before {
                        inferred.append(&mut gap);
                    } else {
                        unknown.append(&mut gap);
                    }
                    affected_before = affected;
                }
            }
        }
        unknown.append(&mut gap);
        (inferred, unknown)
    }

    /// Releases 0, 1, 2…: `X` reproduced, `~` conditional, `.` clean,
    /// `:` clean twenty times, `!` blocked.
    #[cfg(test)]
    pub fn drawn(picture: &str) -> Self {
        let mut timeline = Self {
            is_conditional: picture.contains('~'),
            ..Self::default()
        };
        for (at, mark) in picture.chars().enumerate() {
            let state = match mark {
                'X' => ReleaseState::Reproduced,
                '~' => ReleaseState::Conditional,
                '.' => ReleaseState::Clean { runs: 3 },
                ':' => ReleaseState::Clean { runs: 20 },
                '!' => ReleaseState::Undecided,
                _ => ReleaseState::Untested,
            };
            timeline.states.push((Version::new([at as u64]), state));
        }
        timeline
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn bounds(picture: &str) -> Value {
        Timeline::drawn(picture)
            .ranges()
            .iter()
            .map(|range| json!([range.introduced, range.fixed, range.untested]))
            .collect()
    }

    #[test]
    fn bounds_are_set_only_by_releases_seen_clean() {
        assert_eq!(bounds(".XX."), json!([["1", "3", []]]));
        assert_eq!(bounds("X.X!X."), json!([[null, "1", []], ["2", "5", []]]));
        assert_eq!(bounds("!.!X?!."), json!([["3", "6", ["2", "4", "5"]]]));
        assert_eq!(bounds("!X!"), json!([[null, null, ["0", "2"]]]));
        assert_eq!(bounds(".!?"), json!([]));
    }

    #[test]
    fn only_releases_between_two_that_agree_are_inferred() {
        assert_eq!(
            json!(Timeline::drawn("?.?.?!X?!X?").inferred_and_unknown()),
            json!([["2", "7"], ["0", "4", "10"]])
        );
    }

    #[test]
    fn a_conditional_bug_needs_twenty_clean_runs_at_a_bound() {
        assert_eq!(bounds(".~X.."), json!([[null, null, ["0", "3", "4"]]]));
        assert_eq!(
            json!(Timeline::drawn("..~X!..").weak_bounds()),
            json!(["1", "5"])
        );
        assert_eq!(bounds(".:~X:."), json!([["2", "4", []]]));
        assert!(Timeline::drawn(".:~X:.").weak_bounds().is_empty());
    }
}
