//! Evidence as Markdown, for a pull request or a job summary.

use crate::model::conclusion::conclude::Conclusion;
use crate::model::digest;
use crate::model::evidence::cell::Cell;
use crate::model::evidence::summary::Summary;
use crate::report::escape::markdown;
use crate::report::wording::cause_words;
use crate::report::wording::range_words;
use crate::report::wording::words;

const TABLE_HEAD: &str = "| Version | Python | Outcome | Runs | Record |\n|---|---|---|---|---|\n";

/// A row for each cell, and one more for each record that disagrees with it.
pub fn table(cells: &[&Cell]) -> String {
    let mut text = TABLE_HEAD.to_owned();
    for cell in cells {
        match &cell.shown()[..] {
            [only] => text += &row(only, &words::cell(cell)),
            several => {
                for record in several {
                    text += &row(
                        record,
                        &format!("{}, records disagree", record.outcome_with_reason()),
                    );
                }
            }
        }
    }
    text
}

fn row(summary: &Summary, outcome: &str) -> String {
    let runs = match (summary.identical, &summary.blocked) {
        (Some(true), _) => format!("{0} of {0} identical", summary.runs),
        (Some(false), _) => format!("{}, not identical", summary.runs),
        (None, Some(_)) => "none compared".into(),
        (None, None) => summary.runs.to_string(),
    };
    let outcome = outcome.replace('_', " ");
    format!(
        "| {} | {} | {outcome} | {runs} | `{}` |\n",
        words::release(summary),
        summary.python,
        digest::short(&summary.id)
    )
}

pub fn render(conclusion: &Conclusion) -> String {
    let evidence = &conclusion.evidence;
    let latest = &evidence.latest;
    let mut text = format!("## {}: {}\n\n", latest.package, markdown(&latest.probe));
    if let Some(title) = &evidence.prose.title {
        text += &format!("{}\n\n", markdown(title));
    }
    for (finding, series) in conclusion.findings.iter().zip(evidence.series.values()) {
        for line in range_words::finding(finding, series) {
            text += &format!("- Python {}: {}\n", finding.python, markdown(&line));
        }
    }
    let mut lines = range_words::remarks(&evidence.unreleased);
    lines.extend(cause_words::explanations(conclusion));
    lines.extend(range_words::also_tested(evidence));
    for line in lines {
        text += &format!("- {}\n", markdown(&line));
    }
    format!("{text}\n{}", table(&evidence.cells()))
}
