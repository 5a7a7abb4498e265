//! Evidence as JUnit XML.
//!
//! An affected release fails, a blocked one errs, and one with no claim is skipped.

use crate::model::evidence::cell::Cell;
use crate::model::evidence::gather::Evidence;
use crate::model::probe::file::Prose;
use crate::model::trial::outcome::Outcome;
use crate::report::escape::xml;
use crate::report::wording::range_words;
use crate::report::wording::words;

fn element(cell: &Cell) -> Option<&'static str> {
    match cell.outcome() {
        Outcome::Reproduced | Outcome::Conditional => Some("failure"),
        Outcome::Blocked => Some("error"),
        Outcome::Observed => Some("skipped"),
        Outcome::NotReproduced => None,
    }
}

pub fn render(all: &[Evidence]) -> String {
    let mut text =
        String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"probe\">\n");
    for evidence in all {
        text += &test_suite(evidence);
    }
    text + "</testsuites>\n"
}

fn test_suite(evidence: &Evidence) -> String {
    let latest = &evidence.latest;
    let suite = xml(&format!("{}.{}", latest.package, latest.probe));
    let cells = evidence.cells();
    let tests = cells.len();
    let failures = count_elements(&cells, "failure");
    let errors = count_elements(&cells, "error");
    let skipped = count_elements(&cells, "skipped");
    let mut text = format!(
        "  <testsuite name=\"{suite}\" tests=\"{tests}\" failures=\"{failures}\" \
         errors=\"{errors}\" skipped=\"{skipped}\">\n"
    );
    for cell in &cells {
        text += &test_case(&suite, cell, &evidence.prose);
    }
    text + "  </testsuite>\n"
}

fn count_elements(cells: &[&Cell], name: &str) -> usize {
    cells
        .iter()
        .filter(|cell| element(cell) == Some(name))
        .count()
}

/// `suite` is already escaped.
fn test_case(suite: &str, cell: &Cell, prose: &Prose) -> String {
    let summary = &cell.summary;
    let mut text = format!(
        "    <testcase classname=\"{suite}\" name=\"{} on Python {}\">",
        words::release(summary),
        summary.python
    );
    if let Some(name) = element(cell) {
        let message = xml(&words::cell(cell));
        let detail = match &summary.blocked {
            Some(blocked) => xml(&blocked.detail),
            None => xml(prose.title.as_deref().unwrap_or_default()),
        };
        text += &format!("<{name} message=\"{message}\">{detail}</{name}>");
    }
    let remarks = range_words::remarks([cell]);
    if !remarks.is_empty() {
        text += &format!("<system-err>{}</system-err>", xml(&remarks.join("\n")));
    }
    text + "</testcase>\n"
}
