//! The files that a reader saves before repeating a trial. Each is shown whole, or only named.

use crate::model::digest::short;
use crate::model::privacy::credentials::withheld_names;
use crate::model::probe::workload::Form;
use crate::model::trial::record::{Record, Unreleased};
use crate::model::trial::run::Output;
use crate::report::escape::{code, fenced, shortened, visible};
use crate::report::repeat::command::{clone_folder, record_file, run_command};
use crate::report::repeat::saved_script::SavedScript;
use crate::report::wording::words::brief_list;

// In bytes of Markdown. With the sentences around them, they come to under 24,000.
const LONGEST_SCRIPT: usize = 12_000;
const SHOWN_FILES: usize = 6000;
const LISTED_FILES: usize = 3000;
const LONGEST_NAME: usize = 200;

/// A block that gives back exactly `text` when it is copied, if there is room for one.
fn whole_block(language: &str, text: &str, room: usize) -> Option<String> {
    let block = fenced(language, text);
    (block.len() <= room && visible(text) == text).then_some(block)
}

fn script(record: &Record) -> String {
    let SavedScript { name, text, .. } = SavedScript::of(record);
    if text.is_empty() {
        return String::new();
    }
    let language = match record.experiment.inputs.workload.form {
        Form::Script | Form::Tests | Form::Command | Form::Suite => "python",
        Form::Shell => "sh",
        Form::Transcript | Form::Session => "text",
    };
    let name = code(&name);
    match whole_block(language, &text, LONGEST_SCRIPT) {
        Some(block) => format!("Save this as {name}:\n\n{block}"),
        None if text == record.probe.script => format!(
            "The script cannot be shown whole here. Save the record's `probe.script` as {name} (SHA-256 {}).\n",
            code(short(&record.probe.sha256))
        ),
        None => format!(
            "The script cannot be shown whole here. Save the record's `probe.script` as {name}, without `files` in its header.\n"
        ),
    }
}

/// Those whose content `record` has are shown, within `room` bytes. The rest are named, with
/// their hashes. `folder` comes before each name.
pub fn attached_files(record: &Record, folder: &str, room: usize) -> String {
    let (mut shown, mut listed, mut unlisted) = (String::new(), String::new(), 0);
    for (path, file) in &record.experiment.inputs.workload.files {
        let name = code(&format!("{folder}{path}"));
        let left = room.saturating_sub(shown.len() + name.len() + ":\n\n\n".len());
        if let Some(Output::Text(text)) = record.probe.files.get(path)
            && !path.ends_with('/')
            && let Some(block) = whole_block("text", text, left)
        {
            shown += &format!("{name}:\n\n{block}\n");
            continue;
        }
        let line = match short(&file.sha256) {
            _ if path.ends_with('/') => format!("- {name}, an empty folder\n"),
            "" => format!("- {name}, which is private\n"),
            hash => format!("- {name}, SHA-256 {}\n", code(hash)),
        };
        match listed.len() + line.len() <= LISTED_FILES {
            true => listed += &line,
            false => unlisted += 1,
        }
    }
    if unlisted > 0 {
        listed += &format!("- {unlisted} more, which the record lists\n");
    }
    match listed.is_empty() {
        true => shown.strip_suffix('\n').unwrap_or_default().into(),
        false => format!("{shown}It needs these files, which are not shown:\n\n{listed}"),
    }
}

pub fn credentials(record: &Record) -> String {
    let names = withheld_names(&record.experiment.inputs);
    if names.is_empty() {
        return String::new();
    }
    let names = names
        .iter()
        .map(|name| code(&shortened(name, LONGEST_NAME)));
    format!(
        "Credentials are withheld, so export your own as {}.\n",
        brief_list(names)
    )
}

fn unreleased_code(record: &Record) -> String {
    match &record.unreleased {
        None => String::new(),
        Some(Unreleased::Folder { sha256, .. }) => format!(
            "Run it in the project's folder, as that was: {}.\n",
            code(short(sha256))
        ),
        Some(Unreleased::Wheel { file, sha256 }) => format!(
            "It needs the wheel {}, SHA-256 {}.\n",
            code(&shortened(file, LONGEST_NAME)),
            code(short(sha256))
        ),
        Some(Unreleased::Git { commit, .. }) => format!(
            "It needs a clone of the repository in {}, with commit {}.\n",
            code(&shortened(&clone_folder(record), LONGEST_NAME)),
            code(short(commit))
        ),
    }
}

/// In Markdown. `record` has to be a published one, since any file that it holds may be shown.
pub fn example(record: &Record) -> String {
    let mut parts = vec![
        script(record),
        attached_files(record, "", SHOWN_FILES),
        unreleased_code(record),
        credentials(record),
    ];
    if run_command(record).is_none() {
        parts.push(format!(
            "No short command can repeat this trial, so it needs the record itself, saved as {}.\n",
            code(&record_file(record))
        ));
    }
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::digest;
    use crate::model::probe::workload::Attached;
    use crate::report::repeat::command::command;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 40, ..crate::model::seeded() })]

        #[test]
        fn an_example_and_its_command_fit_a_comment(
            filler in "[a`'é\n]",
            length in prop_oneof![1..50usize, 3000..13_000usize, 60_000..70_000usize],
            count in prop_oneof![0..15usize, 500..2000usize],
        ) {
            let fixture = include_str!("../../../tests/fixtures/schema-1/reproduced.json");
            let mut record: Record = serde_json::from_str(fixture).unwrap();
            let (text, experiment) = (filler.repeat(length), &mut record.experiment.inputs);
            record.probe.script += &text;
            experiment.env.insert("A".into(), text.clone());
            for number in 0..count {
                let (path, sha256) = (format!("file-{number}"), digest::of_bytes(""));
                record.probe.files.insert(path.clone(), Output::Text(text.chars().take(3000).collect()));
                experiment.workload.files.insert(path, Attached { sha256, executable: true });
                experiment.env.insert(format!("KEY_{number}"), "<withheld:KEY>".into());
            }
            prop_assert!(example(&record).len() + fenced("sh", &command(&record)).len() < 45_000);
        }
    }
}
