//! Evidence as CSV: a row for each release and Python, or for each record where they disagree.

use anyhow::Result;

use crate::model::conclusion::conclude::Conclusion;
use crate::model::evidence::summary::Summary;
use crate::model::probe::file::Prose;
use crate::model::trial::outcome::Outcome;
use crate::report::escape::spreadsheet;
use crate::report::wording::words;

const COLUMNS: [&str; 16] = [
    "package",
    "probe",
    "title",
    "version",
    "python",
    "outcome",
    "blocked_reason",
    "blocked_detail",
    "identical",
    "runs",
    "workaround",
    "yanked",
    "stdout_sha256",
    "checked_at",
    "id",
    "cautions",
];

pub fn render(all: &[Conclusion]) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(COLUMNS)?;
    for Conclusion { evidence, .. } in all {
        for cell in evidence.cells() {
            let shown = cell.shown();
            for record in &shown {
                let outcome = if shown.len() == 1 {
                    cell.outcome()
                } else {
                    record.outcome
                };
                let fields = row(record, outcome, &evidence.prose);
                writer.write_record(fields.map(|field| spreadsheet(&field)))?;
            }
        }
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn row(summary: &Summary, outcome: Outcome, prose: &Prose) -> [String; COLUMNS.len()] {
    [
        summary.package.clone(),
        summary.probe.clone(),
        or_empty(prose.title.as_ref()),
        summary.version.to_string(),
        summary.python.to_string(),
        outcome.to_string(),
        or_empty(summary.blocked.as_ref().map(|blocked| blocked.reason)),
        or_empty(summary.blocked.as_ref().map(|blocked| &blocked.detail)),
        or_empty(summary.identical),
        summary.runs.to_string(),
        or_empty(summary.workaround),
        summary.yanked.to_string(),
        or_empty(
            summary
                .output
                .as_ref()
                .map(|(_, stdout_sha256)| stdout_sha256),
        ),
        summary.checked_at.to_string(),
        summary.id.clone(),
        words::cautions(summary).join("; "),
    ]
}

fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
