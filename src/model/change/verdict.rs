//! What the runs before and after a change show of it. Every output only words this.

use serde::Serialize;

use crate::model::evidence::flakiness::flakiness;
use crate::model::evidence::shortfall::Shortfall;
use crate::model::evidence::summary::Summary;
use crate::model::evidence::triaged::Doubt;
use crate::model::folder::suite_run::{SuiteRun, TestFailure};
use crate::model::trial::outcome::Reason;

/// From the least that can be said of a change to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckResult {
    DoesNotFix,
    PassesWithoutTheChange,
    Inconclusive,
    Fixes,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckReason {
    FailsOnlyBefore,
    StillFails,
    FailsOtherwise,
    FailsOnlyAfter,
    /// It is back once the change's new handlers let errors through.
    Hidden,
    NeverFails,
    /// Before the change it lacks a name that the change adds.
    NeedsANewName,
    NeedsNetwork,
    Flaky,
    NotRun,
    CannotRunBefore,
    CannotRunAfter,
    NothingToLookFor,
    NoExample,
    NoTest,
    OutOfTime,
    #[serde(untagged)]
    Shortfall(Shortfall),
    #[serde(untagged)]
    Doubt(Doubt),
}

/// An example or a test, and how it went on each side.
#[derive(Clone, Debug, PartialEq)]
pub struct Checked {
    pub name: String,
    pub reason: CheckReason,
    /// The line that tells what went wrong there, if anything did.
    pub before: Option<String>,
    pub after: Option<String>,
}

crate::model::json_name::display_as_json!(CheckResult);

impl CheckReason {
    pub fn result(self) -> CheckResult {
        match self {
            Self::FailsOnlyBefore => CheckResult::Fixes,
            Self::NeverFails => CheckResult::PassesWithoutTheChange,
            Self::StillFails
            | Self::FailsOtherwise
            | Self::FailsOnlyAfter
            | Self::Hidden
            | Self::Shortfall(Shortfall::Skipped | Shortfall::Swallowed | Shortfall::NotReached) => {
                CheckResult::DoesNotFix
            }
            _ => CheckResult::Inconclusive,
        }
    }

    /// `doubt` is what the reading of the report left open.
    pub fn of_example(before: &Summary, after: &Summary, doubt: Option<Doubt>) -> Self {
        let stands = |doubt: &Doubt| match doubt {
            Doubt::SeveralOutputs => after.course.earlier_steps_differ,
            _ => !doubt.can_be_lifted(),
        };
        let doubt = Doubt::of_cautions(&before.cautions).or(doubt.filter(stands));
        let is_beside_the_point = after.had_no_environment()
            || after.outcome_with_reason().reason.is_some_and(|reason| {
                reason.is_resource_limit() || reason == Reason::ServiceFailed
            });
        let needed = flakiness([before, after], &after.inputs).clean_runs_needed();
        match (before.shows_bug(), after.shows_bug()) {
            _ if before.inputs.claims.bug.is_empty() => Self::NothingToLookFor,
            (None, _) => Self::CannotRunBefore,
            _ if let Some(doubt) = doubt => Self::Doubt(doubt),
            (Some(false), Some(true)) => Self::FailsOnlyAfter,
            (Some(false), _) => Self::NeverFails,
            (_, Some(true)) => Self::StillFails,
            (_, None) if is_beside_the_point => Self::CannotRunAfter,
            (_, None) => Self::FailsOtherwise,
            _ if let Some(shortfall) = Shortfall::of(before, after) => Self::Shortfall(shortfall),
            _ if after.runs < needed => Self::Flaky,
            _ => Self::FailsOnlyBefore,
        }
    }
}

/// Its first failure, and whether it ever passed.
fn course<'a>(case: &str, runs: &'a [SuiteRun]) -> (Option<&'a TestFailure>, bool) {
    let failure = runs.iter().find_map(|run| run.failure_of(case));
    (failure, runs.iter().any(|run| run.passed.contains(case)))
}

impl Checked {
    pub fn with_no_run(name: &str, reason: CheckReason) -> Self {
        Self {
            name: name.into(),
            reason,
            before: None,
            after: None,
        }
    }

    fn of_case(
        case: &str,
        [before, after]: [&[SuiteRun]; 2],
        lacks_a_new_name: &dyn Fn(&TestFailure) -> bool,
    ) -> Self {
        let is_skipped = after.iter().any(|run| run.skipped.contains(case));
        let (before, after) = (course(case, before), course(case, after));
        let reason = match (before, after) {
            ((Some(_), true), _) | (_, (Some(_), true)) => CheckReason::Flaky,
            (_, (Some(failure), _)) if failure.needs_the_network() => CheckReason::NeedsNetwork,
            ((_, true), (Some(_), _)) => CheckReason::FailsOnlyAfter,
            (_, (Some(_), _)) => CheckReason::StillFails,
            ((Some(_), _), (_, false)) if is_skipped => CheckReason::Shortfall(Shortfall::Skipped),
            (_, (_, false)) | ((None, false), _) => CheckReason::NotRun,
            ((Some(failure), _), _) if lacks_a_new_name(failure) => CheckReason::NeedsANewName,
            ((Some(_), _), _) => CheckReason::FailsOnlyBefore,
            ((None, true), _) => CheckReason::NeverFails,
        };
        let [before, after] = [before, after].map(|side| side.0.map(|it| it.error.clone()));
        Self {
            name: case.into(),
            reason,
            before,
            after,
        }
    }

    /// For a test with these cases. One that fails only before is enough, if none still fails.
    pub fn of_test(
        name: &str,
        cases: &[&str],
        runs: [&[SuiteRun]; 2],
        lacks_a_new_name: &dyn Fn(&TestFailure) -> bool,
    ) -> Self {
        let weight = |case: &Self| match case.reason {
            reason if reason.result() == CheckResult::DoesNotFix => 4,
            CheckReason::FailsOnlyBefore => 3,
            CheckReason::NeverFails => 1,
            CheckReason::NotRun => 0,
            _ => 2,
        };
        let cases = cases
            .iter()
            .rev()
            .map(|case| Self::of_case(case, runs, lacks_a_new_name));
        Self {
            name: name.into(),
            ..cases
                .max_by_key(weight)
                .unwrap_or(Self::of_case(name, runs, lacks_a_new_name))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::trial::run::Captured;

    /// A run for each letter: passed, failed or skipped.
    fn runs(letters: &str) -> Vec<SuiteRun> {
        let line = |letter| match letter {
            'p' => "passed t::a[1]\npassed t::a[2]",
            'f' => "passed t::a[1]\nfailed t::a[2]",
            _ => "passed t::a[1]\nskipped t::a[2]",
        };
        let run = |letter| SuiteRun::of(&Captured::printing(line(letter), 0));
        letters.chars().map(run).collect()
    }

    #[test]
    fn a_test_fixes_only_if_a_case_always_fails_before_and_always_passes_after() {
        for (before, after, reason) in [
            ("ff", "pp", CheckReason::FailsOnlyBefore),
            ("pp", "pp", CheckReason::NeverFails),
            ("ss", "pp", CheckReason::NeverFails),
            ("fp", "pp", CheckReason::Flaky),
            ("ff", "pf", CheckReason::Flaky),
            ("ff", "ff", CheckReason::StillFails),
            ("pp", "ff", CheckReason::FailsOnlyAfter),
            ("ff", "ss", CheckReason::Shortfall(Shortfall::Skipped)),
        ] {
            let sides = [&runs(before)[..], &runs(after)];
            let checked = Checked::of_test("t::a", &["t::a[1]", "t::a[2]"], sides, &|_| false);
            assert_eq!(checked.reason, reason, "{before} {after}");
        }
    }
}
