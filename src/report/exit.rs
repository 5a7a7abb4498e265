//! Exit codes, and the one that each result calls for.

use crate::model::failure::{Failure, Fault};
use crate::ops::records::verify::Comparison;
use crate::ops::releases::diff::DiffAnswer;

/// In rising precedence: where several apply, the last wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done,
    Inconclusive,
    Unexpected,
    Outside,
    Usage,
    Interrupted,
    /// The command that `probe shell` ran.
    Passed(u8),
}

impl Exit {
    pub fn of(failure: &Failure) -> Self {
        match failure.fault {
            Fault::Usage => Self::Usage,
            Fault::Outside => Self::Outside,
        }
    }

    pub fn code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Unexpected => 1,
            Self::Usage => 2,
            Self::Inconclusive => 3,
            Self::Outside => 4,
            Self::Interrupted => 130,
            Self::Passed(code) => code,
        }
    }

    /// `self` if `condition` holds, else success.
    pub fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::Done }
    }

    pub fn of_failures(failures: &[Failure]) -> Self {
        failures.iter().map(Self::of).max().unwrap_or(Self::Done)
    }

    pub fn of_diff(answer: DiffAnswer) -> Self {
        match answer {
            DiffAnswer::Same => Self::Done,
            DiffAnswer::Differs => Self::Unexpected,
            DiffAnswer::Unstable | DiffAnswer::NotCompared => Self::Inconclusive,
        }
    }

    pub fn of_comparison(comparison: Comparison) -> Self {
        match comparison {
            Comparison::SameBytes | Comparison::SameVerdict | Comparison::NothingToRun => {
                Self::Done
            }
            Comparison::DifferentVerdict => Self::Unexpected,
            Comparison::HitLoweredLimit => Self::Inconclusive,
        }
    }
}
