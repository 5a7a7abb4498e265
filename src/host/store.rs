//! The evidence store: a folder of records, each written once.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::host::files;
use crate::model::digest;
use crate::model::evidence::summary::Summary;
use crate::model::failure::Failure;
use crate::model::limits::RECORD_BYTES;
use crate::model::trial::document::{Document, damaged};
use crate::model::trial::record::{Record, check_size};

/// The ending of a signed record, which may lie beside the record itself.
pub const ENVELOPE_ENDING: &str = ".dsse.json";

#[derive(Clone)]
pub struct Store {
    pub root: PathBuf,
}

#[derive(Default)]
pub struct Scan {
    pub summaries: Vec<Summary>,
    /// Why each file that is not a usable record was passed over.
    pub skipped: Vec<Failure>,
}

pub fn read_json(path: &Path) -> Result<Value> {
    let bytes = files::read(path, RECORD_BYTES, "record")?;
    let json = serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes));
    json.map_err(|error| damaged(&error.to_string()))
        .with_context(|| path.display().to_string())
}

/// Reads a record whose id matches its content.
pub fn read(path: &Path) -> Result<Document> {
    let document =
        Document::from_json(read_json(path)?).and_then(|document| match document.id_matches() {
            true => Ok(document),
            false => Err(damaged("its id is not the hash of its content")),
        });
    document.with_context(|| path.display().to_string())
}

impl Store {
    pub fn save(&self, record: &Record) -> Result<PathBuf> {
        let safe = |text: &str| -> String {
            text.chars()
                .map(|it| {
                    if it.is_alphanumeric() || "-_".contains(it) {
                        it
                    } else {
                        '_'
                    }
                })
                .take(60)
                .collect()
        };
        let version: String = record.version.to_string().chars().take(100).collect();
        let name = format!(
            "{version}-py{}-{}.json",
            record.python,
            digest::short(&record.id)
        );
        let path = self
            .root
            .join(safe(&record.package))
            .join(safe(&record.probe.name))
            .join(name);
        let mut json = serde_json::to_vec_pretty(record)?;
        json.push(b'\n');
        check_size(json.len())?;
        files::create(&path, &json)?;
        Ok(path)
    }

    /// Every record at any depth, since stores are merged by copying.
    pub fn scan(&self) -> Scan {
        let mut scan = Scan::default();
        let entries = walkdir::WalkDir::new(&self.root)
            .follow_links(true)
            .sort_by_file_name();
        for entry in entries
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file())
        {
            let name = entry.file_name().to_string_lossy();
            if !name.ends_with(".json") || name.ends_with(ENVELOPE_ENDING) || name.starts_with('.')
            {
                continue;
            }
            match read(entry.path()) {
                Ok(document) => scan
                    .summaries
                    .push(Summary::of(&document.record, entry.into_path())),
                Err(error) => scan.skipped.push(Failure::of(&error)),
            }
        }
        scan
    }
}
