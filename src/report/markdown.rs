//! Evidence as Markdown, for a pull request or a job summary.

use crate::model::digest;
use crate::model::evidence::gather::Evidence;
use crate::model::evidence::series::Cell;
use crate::report::escape::markdown;
use crate::report::words;

pub fn table(cells: &[Cell]) -> String {
    let rows = cells.iter().map(|cell| {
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
    });
    format!(
        "| Version | Python | Outcome | Runs | Record |\n|---|---|---|---|---|\n{}",
        rows.collect::<String>()
    )
}

pub fn render(evidence: &Evidence) -> String {
    let latest = &evidence.latest;
    let mut text = format!("## {}: {}\n\n", latest.package, markdown(&latest.probe));
    text.extend(
        latest
            .title
            .iter()
            .map(|title| format!("{}\n\n", markdown(title))),
    );
    for finding in evidence.findings() {
        text.extend(
            words::finding(&finding)
                .iter()
                .map(|line| format!("- Python {}: {}\n", finding.python, markdown(line))),
        );
    }
    text.extend(
        words::explanations(evidence)
            .iter()
            .map(|line| format!("- {}\n", markdown(line))),
    );
    format!("{text}\n{}", table(&evidence.cells()))
}
