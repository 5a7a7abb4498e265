//! Evidence as Markdown, for a pull request or a job summary.

use crate::model::digest;
use crate::model::evidence::gather::Evidence;
use crate::model::evidence::series::Cell;
use crate::report::escape::markdown;
use crate::report::words;

const TABLE_HEAD: &str = "| Version | Python | Outcome | Runs | Record |\n|---|---|---|---|---|\n";

pub fn table(cells: &[Cell]) -> String {
    let rows: String = cells.iter().map(row).collect();
    format!("{TABLE_HEAD}{rows}")
}

fn row(cell: &Cell) -> String {
    let summary = &cell.summary;
    let runs = match (summary.identical, &summary.blocked) {
        (Some(true), _) => format!("{0} of {0} identical", summary.runs),
        (Some(false), _) => format!("{}, not identical", summary.runs),
        (None, Some(_)) => "none compared".into(),
        (None, None) => summary.runs.to_string(),
    };
    let outcome = cell.outcome_with_reason().to_string().replace('_', " ");
    format!(
        "| {} | {} | {outcome} | {runs} | `{}` |\n",
        words::release(summary),
        summary.python,
        digest::short(&summary.id)
    )
}

pub fn render(evidence: &Evidence) -> String {
    let latest = &evidence.latest;
    let mut text = format!("## {}: {}\n\n", latest.package, markdown(&latest.probe));
    if let Some(title) = &latest.title {
        text += &format!("{}\n\n", markdown(title));
    }
    for finding in evidence.findings() {
        for line in words::finding(&finding) {
            text += &format!("- Python {}: {}\n", finding.python, markdown(&line));
        }
    }
    for line in words::explanations(evidence) {
        text += &format!("- {}\n", markdown(&line));
    }
    format!("{text}\n{}", table(&evidence.cells()))
}
