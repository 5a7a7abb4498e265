//! From the states of releases to the stretches of them that are affected.

use pep440_rs::Version;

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

/// Affected releases with none between them that is known to be clean.
#[derive(Clone, Debug)]
pub struct Span {
    pub clean_before: Option<Version>,
    pub first_affected: Version,
    pub last_affected: Version,
    pub clean_after: Option<Version>,
    /// Blocked or skipped releases that could move either end.
    pub untested: Vec<Version>,
    /// Blocked or skipped releases between affected ones.
    pub inferred: Vec<Version>,
}

/// Releases in version order, each with its state.
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    pub states: Vec<(Version, ReleaseState)>,
    /// For a release to set a bound.
    pub clean_runs_needed: u32,
}

impl ReleaseState {
    pub fn is_affected(self) -> bool {
        matches!(self, Self::Reproduced | Self::Conditional | Self::Disputed)
    }

    pub fn is_clean(self) -> bool {
        matches!(self, Self::Clean { .. })
    }

    pub fn is_weak(self, runs_needed: u32) -> bool {
        matches!(self, Self::Clean { runs } if runs < runs_needed)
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
        let decided: Vec<_> = self
            .states
            .iter()
            .filter(|(_, state)| state.is_affected() || state.is_clean())
            .collect();
        let mut weak = Vec::new();
        for [(older, older_state), (newer, newer_state)] in decided.array_windows() {
            if older_state.is_weak(self.clean_runs_needed) && newer_state.is_affected() {
                weak.push(older.clone());
            }
            if newer_state.is_weak(self.clean_runs_needed) && older_state.is_affected() {
                weak.push(newer.clone());
            }
        }
        weak.dedup();
        weak
    }

    pub fn spans(&self) -> Vec<Span> {
        let mut spans = Vec::new();
        let mut open: Option<Span> = None;
        let mut last_clean = None;
        let mut unknown = Vec::new();
        for (version, state) in &self.states {
            if state.is_affected() {
                let span = open.get_or_insert_with(|| Span {
                    clean_before: last_clean.clone(),
                    first_affected: version.clone(),
                    last_affected: version.clone(),
                    clean_after: None,
                    untested: std::mem::take(&mut unknown),
                    inferred: Vec::new(),
                });
                span.last_affected = version.clone();
                span.inferred.append(&mut unknown);
            } else if state.is_clean() && !state.is_weak(self.clean_runs_needed) {
                if let Some(mut span) = open.take() {
                    span.clean_after = Some(version.clone());
                    span.untested.append(&mut unknown);
                    spans.push(span);
                }
                unknown.clear();
                last_clean = Some(version.clone());
            } else {
                unknown.push(version.clone());
            }
        }
        if let Some(mut span) = open {
            span.untested.append(&mut unknown);
            spans.push(span);
        }
        spans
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
            clean_runs_needed: if picture.contains('~') { 20 } else { 1 },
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
            .spans()
            .iter()
            .map(|span| {
                let introduced = span.clean_before.as_ref().map(|_| &span.first_affected);
                json!([introduced, span.clean_after, span.untested])
            })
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
