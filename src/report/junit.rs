//! Evidence as JUnit XML: an affected release fails, a blocked one errs, one with no claim is skipped.

use crate::model::evidence::gather::Evidence;
use crate::model::evidence::series::Cell;
use crate::model::trial::outcome::Outcome;
use crate::report::escape::xml;
use crate::report::words;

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
        let (suite, cells) = (
            xml(&format!(
                "{}.{}",
                evidence.latest.package, evidence.latest.probe
            )),
            evidence.cells(),
        );
        let [failures, errors, skipped] = ["failure", "error", "skipped"]
            .map(|name| cells.iter().filter(|it| element(it) == Some(name)).count());
        let tests = cells.len();
        text += &format!(
            "  <testsuite name=\"{suite}\" tests=\"{tests}\" failures=\"{failures}\" errors=\"{errors}\" skipped=\"{skipped}\">\n"
        );
        for cell in &cells {
            let summary = &cell.summary;
            text += &format!(
                "    <testcase classname=\"{suite}\" name=\"{} on Python {}\">",
                words::release(summary),
                summary.python
            );
            if let Some(name) = element(cell) {
                let detail = summary
                    .blocked
                    .as_ref()
                    .map(|it| &it.detail)
                    .or(summary.title.as_ref());
                text += &format!(
                    "<{name} message=\"{}\">{}</{name}>",
                    xml(&words::cell(cell)),
                    xml(detail.map_or("", String::as_str))
                );
            }
            text += "</testcase>\n";
        }
        text += "  </testsuite>\n";
    }
    text + "</testsuites>\n"
}
