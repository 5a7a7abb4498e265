//! What pytest said of each test.

use crate::model::probe::workload::Form;
use crate::model::trial::facts::{TestOutcome, TestResult, headline};
use crate::model::trial::outcome::{Blocked, Reason};
use crate::model::trial::run::Captured;

/// Exit codes of run_tests.py.
const TEST_FAILED: i64 = 1;
const NO_TEST_RAN: i64 = 5;

pub fn tests_with(run: &Captured, outcome: TestOutcome) -> impl Iterator<Item = &TestResult> {
    run.tests()
        .iter()
        .filter(move |test| test.outcome == outcome)
}

/// None, if an error outside a test spoils the run.
pub fn failing_tests(run: &Captured) -> impl Iterator<Item = &TestResult> {
    tests_with(run, TestOutcome::Failed).filter(|_| run.exit_code == TEST_FAILED)
}

pub fn check_tests_ran(run: &Captured) -> Result<(), Blocked> {
    if run.form() != Form::Tests {
        return Ok(());
    }
    if let Some(TestResult { name, message, .. }) = tests_with(run, TestOutcome::Error).next() {
        return Err(
            Reason::Crashed.because(format!("{name} could not be run: {}", headline(message)))
        );
    }
    let any_passed = run.tests().iter().any(|test| test.outcome.is_a_pass());
    if run.exit_code == NO_TEST_RAN || (run.exit_code == 0 && !any_passed) {
        return Err(Reason::NoTestRan.because(match run.tests().first() {
            Some(test) => format!(
                "no test ran to a result: {} was {}",
                test.name, test.outcome
            ),
            None => "pytest found no test in the file".into(),
        }));
    }
    Ok(())
}
