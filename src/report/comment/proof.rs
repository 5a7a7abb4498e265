//! What a comment folds away: the example, the assumptions, the output, and how to run it again.

use crate::model::conclusion::conclude::Conclusion;
use crate::model::digest::short;
use crate::model::trial::record::Record;
use crate::model::trial::run::last_lines;
use crate::report::comment::example::{command, example};
use crate::report::escape::{code, fenced, markdown, shortened, visible, with_code};
use crate::report::wording::assumption_words::assumption;
use crate::report::wording::cause_words;
use crate::report::wording::range_words;
use crate::report::wording::words::brief_list;

const LONGEST_DETAIL: usize = 1500;
const OUTPUT_LINES: usize = 12;
const LONGEST_LIST: usize = 8000;
/// Characters kept for the tags, and the short lines between the parts.
const FRAME: usize = 600;
const MORE: &str = "- … and more, for which there is no room\n";

fn output(record: &Record) -> Option<String> {
    let Some(run) = record.run_with_symptom().or(record.telling_run()) else {
        return record
            .verdict
            .blocked
            .as_ref()
            .map(|blocked| shortened(&blocked.detail, LONGEST_DETAIL));
    };
    let lines = last_lines(&[run.stdout, run.stderr].concat(), OUTPUT_LINES);
    let cut = Vec::from_iter(lines.iter().map(|line| shortened(&visible(line), 200)));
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

/// As many of the items as fit in `room` characters.
fn list_within(heading: &str, items: &[String], room: usize) -> String {
    let mut text = format!("{heading}\n\n");
    let mut length = text.len() + MORE.len();
    for item in items {
        length += item.chars().count() + "- \n".len();
        if length > room {
            return text + MORE;
        }
        text += &format!("- {item}\n");
    }
    if items.is_empty() {
        String::new()
    } else {
        text
    }
}

fn all_that_was_tested(conclusion: &Conclusion) -> Vec<String> {
    let (evidence, mut lines) = (&conclusion.evidence, Vec::new());
    if evidence.cells().len() + evidence.also_tested.len() < 2 {
        return lines;
    }
    for finding in &conclusion.findings {
        let said = range_words::finding(finding, &evidence.series[&finding.python]);
        lines.push(format!("Python {}: {}", finding.python, said.join("; ")));
    }
    lines.extend(range_words::also_tested(evidence));
    lines.extend(cause_words::explanations(conclusion));
    lines.iter().map(|line| markdown(line)).collect()
}

/// The lists give way, so that the whole has at most `room` characters.
pub fn folded(conclusion: &Conclusion, record: &Record, room: usize) -> String {
    let mut parts = vec![example(record), method(record)];
    parts.extend(
        output(record).map(|text| format!("The output ends:\n\n{}", fenced("text", &text))),
    );
    let repeat = format!(
        "To run it again (record {}):\n\n{}",
        code(short(&record.id)),
        fenced("sh", &command(record))
    );
    let taken: usize = parts
        .iter()
        .chain([&repeat])
        .map(|part| part.chars().count())
        .sum();
    let room = (room.saturating_sub(taken + FRAME) / 2).min(LONGEST_LIST);
    if let Some(triaged) = conclusion.triaged() {
        let assumed = triaged
            .assumed
            .iter()
            .map(|assumed| with_code(&assumption(assumed)));
        parts.push(list_within("Assumed:", &Vec::from_iter(assumed), room));
        if !triaged.also_tried.is_empty() {
            let releases = brief_list(&triaged.also_tried);
            parts.push(format!(
                "One run each on {releases} did not settle it either."
            ));
        }
    }
    parts.push(list_within(
        "All that was tested:",
        &all_that_was_tested(conclusion),
        room,
    ));
    parts.push(repeat);
    parts.retain(|part| !part.is_empty());
    let body = Vec::from_iter(parts.iter().map(|part| part.trim_end())).join("\n\n");
    format!("<details><summary>How this was checked</summary>\n\n{body}\n\n</details>\n")
}
