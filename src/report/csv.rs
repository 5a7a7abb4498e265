//! Evidence as CSV: a row for each release and Python.

use anyhow::Result;

use crate::model::evidence::gather::Evidence;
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
    fn or_empty(value: Option<impl ToString>) -> String {
        value.map(|it| it.to_string()).unwrap_or_default()
    }
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(COLUMNS)?;
    for cell in all.iter().flat_map(Evidence::cells) {
        let it = &cell.summary;
        let fields: [String; COLUMNS.len()] = [
            it.package.clone(),
            it.probe.clone(),
            or_empty(it.title.as_ref()),
            it.version.to_string(),
            it.python.to_string(),
            cell.outcome().to_string(),
            or_empty(it.blocked.as_ref().map(|blocked| blocked.reason)),
            or_empty(it.blocked.as_ref().map(|blocked| &blocked.detail)),
            or_empty(it.identical),
            it.runs.to_string(),
            or_empty(it.workaround),
            it.yanked.to_string(),
            or_empty(it.stdout_sha256.as_ref()),
            it.checked_at.to_string(),
            it.id.clone(),
        ];
        writer.write_record(fields.map(|field| spreadsheet(&field)))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}
