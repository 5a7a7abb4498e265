//! Evidence as JUnit XML.
//!
//! An affected release fails, a blocked one errs, and one with no claim is skipped.

use anyhow::Result;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::model::conclusion::conclude::Conclusion;
use crate::model::evidence::cell::Cell;
use crate::model::probe::file::Prose;
use crate::model::trial::outcome::Outcome;
use crate::report::escape::visible;
use crate::report::wording::range_words;
use crate::report::wording::words;

pub fn render(all: &[Conclusion]) -> Result<String> {
    let mut report = Report::new("probe");
    for Conclusion { evidence, .. } in all {
        let latest = &evidence.latest;
        let name = visible(&format!("{}.{}", latest.package, latest.probe));
        let mut suite = TestSuite::new(&name);
        for cell in evidence.cells() {
            suite.add_test_case(test_case(&name, cell, &evidence.prose));
        }
        report.add_test_suite(suite);
    }
    Ok(report.to_string()?)
}

fn status(cell: &Cell, prose: &Prose) -> TestCaseStatus {
    let mut status = match cell.outcome() {
        Outcome::NotReproduced => return TestCaseStatus::success(),
        Outcome::Reproduced | Outcome::Conditional => {
            TestCaseStatus::non_success(NonSuccessKind::Failure)
        }
        Outcome::Blocked => TestCaseStatus::non_success(NonSuccessKind::Error),
        Outcome::Observed => TestCaseStatus::skipped(),
    };
    let detail = match &cell.summary.blocked {
        Some(blocked) => &blocked.detail,
        None => prose.title.as_deref().unwrap_or_default(),
    };
    status.set_message(visible(&words::cell(cell)));
    status.set_description(visible(detail));
    status
}

fn test_case(suite: &str, cell: &Cell, prose: &Prose) -> TestCase {
    let summary = &cell.summary;
    let name = format!("{} on Python {}", words::release(summary), summary.python);
    let mut case = TestCase::new(name, status(cell, prose));
    case.set_classname(suite);
    let remarks = range_words::remarks([cell]);
    if !remarks.is_empty() {
        case.set_system_err(visible(&remarks.join("\n")));
    }
    case
}
