//! Evidence as CSV: a row for each release and Python.

use anyhow::Result;

use crate::model::evidence::gather::Evidence;
use crate::model::evidence::series::Cell;
use crate::report::escape::spreadsheet;

const COLUMNS: [&str; 15] = [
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
];

pub fn render(all: &[Evidence]) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(COLUMNS)?;
    for cell in all.iter().flat_map(Evidence::cells) {
        writer.write_record(row(&cell).map(|field| spreadsheet(&field)))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn row(cell: &Cell) -> [String; COLUMNS.len()] {
    let summary = &cell.summary;
    [
        summary.package.clone(),
        summary.probe.clone(),
        or_empty(summary.title.as_ref()),
        summary.version.to_string(),
        summary.python.to_string(),
        cell.outcome().to_string(),
        or_empty(summary.blocked.as_ref().map(|blocked| blocked.reason)),
        or_empty(summary.blocked.as_ref().map(|blocked| &blocked.detail)),
        or_empty(summary.identical),
        summary.runs.to_string(),
        or_empty(summary.workaround),
        summary.yanked.to_string(),
        or_empty(summary.stdout_sha256.as_ref()),
        summary.checked_at.to_string(),
        summary.id.clone(),
    ]
}

fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
