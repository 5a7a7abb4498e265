//! The script as a reader saves it, in a folder that holds nothing else but its files.

use crate::model::probe::file::ProbeFile;
use crate::model::probe::{header, script};
use crate::model::trial::record::Record;
use crate::ops::probes::new::is_probe_name;

const LONGEST_NAME: usize = 100;
/// Of a header's list of files.
const MOST_LINES: usize = 200;

pub struct SavedScript {
    pub name: String,
    /// Empty where a command stands in for it.
    pub text: String,
    /// As `probe run` will read it. `None` if it would be refused, or would look for other files.
    pub file: Option<ProbeFile>,
}

/// `stem.ending`, or with a number where an attached file has that name.
pub fn free_name(record: &Record, stem: &str, ending: &str) -> String {
    let files = &record.experiment.inputs.workload.files;
    let (mut name, mut number) = (format!("{stem}.{ending}"), 1);
    while files
        .keys()
        .any(|path| path.split('/').next() == Some(&name))
    {
        number += 1;
        name = format!("{stem}-{number}.{ending}");
    }
    name
}

fn read(name: &str, text: &str) -> Option<ProbeFile> {
    let file = header::parse(name, name, text.as_bytes()).ok()?;
    file.attachments.is_empty().then_some(file)
}

/// The header's `files` names places on the author's machine, so the command names them instead.
fn without_list_of_files(name: &str, text: &str) -> Option<String> {
    let header = script::block(text).ok()??.lines;
    let lines = Vec::from_iter(text.split_inclusive('\n'));
    let starts_the_list = |at: &usize| {
        let key = lines[*at].split('=').next().unwrap_or_default();
        key.trim_matches(['#', ' ', '"', '\'']).rsplit('.').next() == Some("files")
    };
    for start in header.clone().filter(starts_the_list).take(3) {
        // The list ends where the rest is a header again.
        for end in (start + 1..header.end).take(MOST_LINES) {
            let rest = lines[..start].concat() + &lines[end..].concat();
            if read(name, &rest).is_some() {
                return Some(rest);
            }
        }
    }
    None
}

impl SavedScript {
    pub fn of(record: &Record) -> Self {
        let own_name = &record.probe.name;
        let is_usable = is_probe_name(own_name) && own_name.len() <= LONGEST_NAME;
        let ending = record.experiment.inputs.workload.form.extension();
        let name = free_name(record, if is_usable { own_name } else { "example" }, ending);
        let mut text = record.probe.script.clone();
        if read(&name, &text).is_none() {
            text = without_list_of_files(&name, &text).unwrap_or(text);
        }
        Self {
            file: read(&name, &text),
            name,
            text,
        }
    }
}
