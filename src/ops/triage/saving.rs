//! Names and saves the probe that a triage made. Nothing is ever overwritten.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::host::new_folder::{Content, write_folder};
use crate::host::store::Store;
use crate::host::{catalogue, files};
use crate::model::intake::trying::draft::{Draft, Heading};
use crate::model::probe::script;
use crate::model::trial::record::Record;

const WORDS_IN_A_NAME: usize = 6;
const LONGEST_NAME: usize = 48;

pub struct SavedProbe {
    pub name: String,
    pub text: String,
    pub path: Option<PathBuf>,
}

pub fn name_from(title: Option<&str>) -> String {
    let title = title.unwrap_or_default().to_lowercase();
    let words = title.split(|character: char| !character.is_ascii_alphanumeric());
    let is_telling = |word: &&str| word.len() > 1 && !["bug", "an", "the"].contains(word);
    let mut name = Vec::from_iter(words.filter(is_telling).take(WORDS_IN_A_NAME)).join("-");
    name.truncate(LONGEST_NAME);
    match name.trim_end_matches('-') {
        "" => "report".into(),
        name => name.into(),
    }
}

fn holds(path: &Path, content: &[u8]) -> bool {
    let bytes = files::read_within(path, content.len() as u64);
    bytes.is_ok_and(|bytes| bytes.as_deref() == Some(content))
        || (content.is_empty() && path.is_dir())
}

/// Gives the probe's path if it is there as drafted, having written it if the name was free.
fn write_or_find(draft: &Draft, text: &str, folder: &Path, name: &str) -> Result<Option<PathBuf>> {
    let path = folder.join(format!("{name}.{}", draft.reading.form.extension()));
    let beside = folder.join(format!("{name}.files"));
    let own_files = draft.files();
    let is_beside =
        |(path, (content, _)): (&String, &(Vec<u8>, bool))| holds(&beside.join(path), content);
    if holds(&path, text.as_bytes()) && own_files.iter().all(is_beside) {
        return Ok(Some(path));
    }
    let mut endings = catalogue::EXTENSIONS.iter().chain(&["files"]);
    if endings.any(|ending| folder.join(format!("{name}.{ending}")).exists())
        || !files::create(&path, text.as_bytes())?
    {
        return Ok(None);
    }
    if !own_files.is_empty() {
        let files = own_files.into_iter();
        let files =
            files.map(|(path, (content, executable))| (path, Content::Bytes(content, executable)));
        write_folder(&beside, &Vec::from_iter(files))?;
    }
    Ok(Some(path))
}

/// Under `wanted`, or with a number after it where another probe has that name or its records.
pub fn save(
    draft: &Draft,
    heading: &Heading,
    wanted: &str,
    folder: Option<&Path>,
    store: &Store,
) -> Result<SavedProbe> {
    let mut number = 0;
    loop {
        number += 1;
        let name = if number == 1 {
            wanted.to_owned()
        } else {
            format!("{wanted}-{number}")
        };
        let text = draft.text(heading, &name);
        let current = store.history(&heading.package, &name).current().cloned();
        let is_another =
            |record: &Record| script::code(&record.probe.script) != script::code(&text);
        if current.is_some_and(|current| {
            store
                .record(&current)
                .is_ok_and(|record| is_another(&record))
        }) {
            continue;
        }
        let Some(folder) = folder else {
            return Ok(SavedProbe {
                name,
                text,
                path: None,
            });
        };
        if let path @ Some(_) = write_or_find(draft, &text, &folder.join(&heading.package), &name)?
        {
            return Ok(SavedProbe { name, text, path });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_holds_nothing_of_a_path() {
        assert_eq!(
            name_from(Some("[Bug]: ../../etc/passwd is `read`")),
            "etc-passwd-is-read"
        );
        assert_eq!(name_from(Some("……")), "report");
    }
}
