//! What a comment folds away: the example, the assumptions, the output, and how to run it again.

use crate::model::digest::short;
use crate::model::evidence::gather::Evidence;
use crate::model::trial::record::Record;
use crate::model::trial::run::last_lines;
use crate::report::comment::example::{command, example};
use crate::report::escape::{code, fenced, markdown, shortened, with_code};
use crate::report::wording::cause_words;
use crate::report::wording::range_words;
use crate::report::wording::words::brief_list;

const LONGEST_DETAIL: usize = 1500;
const OUTPUT_LINES: usize = 12;

fn output(record: &Record) -> Option<String> {
    let Some(run) = record.run_with_symptom().or(record.telling_run()) else {
        return record
            .verdict
            .blocked
            .as_ref()
            .map(|blocked| shortened(&blocked.detail, LONGEST_DETAIL));
    };
    let lines = last_lines(&[run.stdout, run.stderr].concat(), OUTPUT_LINES);
    let cut = Vec::from_iter(lines.iter().map(|line| shortened(line, 200)));
    (!cut.is_empty()).then(|| cut.join("\n"))
}

fn method(record: &Record) -> String {
    let runs = match (record.runs.len(), record.verdict.identical) {
        (0, _) => return String::new(),
        (1, _) => "once".into(),
        (runs, Some(true)) => format!("{runs} times, with the same output each time,"),
        (runs, _) => format!("{runs} times, with output that varies,"),
    };
    let others = record
        .lock
        .dependencies_of(&record.package)
        .map(|entry| format!("{} {}", entry.name, entry.version));
    let beside = match brief_list(others) {
        listed if listed.is_empty() => listed,
        listed => format!(", beside {}", markdown(&listed)),
    };
    let (package, version, python) = (markdown(&record.package), &record.version, record.python);
    format!(
        "It ran {runs} on Linux with no network: {package} {version} on Python {python}{beside}."
    )
}

pub fn folded(evidence: &Evidence, record: &Record) -> String {
    let mut parts = vec![example(record), method(record)];
    parts.extend(
        output(record).map(|text| format!("The output ends:\n\n{}", fenced("text", &text))),
    );
    if let Some((triaged, _)) = evidence
        .triaged
        .as_ref()
        .filter(|(triaged, _)| !triaged.assumed.is_empty())
    {
        let items = triaged
            .assumed
            .iter()
            .map(|sentence| format!("- {}\n", with_code(sentence)));
        parts.push(format!("Assumed:\n\n{}", String::from_iter(items)));
    }
    if let Some((triaged, _)) = evidence
        .triaged
        .as_ref()
        .filter(|(triaged, _)| !triaged.also_tried.is_empty())
    {
        parts.push(format!(
            "One run each on {} did not settle it either.",
            brief_list(&triaged.also_tried)
        ));
    }
    if evidence.cells().len() > 1 {
        let mut items = String::new();
        for finding in evidence.findings() {
            let lines = range_words::finding(&finding, &evidence.series[&finding.python]);
            items += &format!(
                "- Python {}: {}\n",
                finding.python,
                markdown(&lines.join("; "))
            );
        }
        for sentence in range_words::also_tested(evidence)
            .into_iter()
            .chain(cause_words::explanations(evidence))
        {
            items += &format!("- {}\n", markdown(&sentence));
        }
        parts.push(format!("All that was tested:\n\n{items}"));
    }
    parts.push(format!(
        "To run it again (record {}):\n\n{}",
        code(short(&record.id)),
        fenced("sh", &command(record))
    ));
    parts.retain(|part| !part.is_empty());
    let body = Vec::from_iter(parts.iter().map(|part| part.trim_end())).join("\n\n");
    format!("<details><summary>How this was checked</summary>\n\n{body}\n\n</details>\n")
}
