//! The probes that can be run: from `--probe-dir`, from `./probes`, and those compiled in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::host::files;
use crate::model::failure::usage;
use crate::model::limits::SCRIPT_BYTES;
use crate::model::package::requirement::normalise;
use crate::model::probe::file::ProbeFile;
use crate::model::probe::header;
use crate::model::probe::script::decode;

/// Package, name and script of each probe in the repository; build.rs writes the list.
const BUILT_IN: &[(&str, &str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/built_in.rs"));
pub const DEFAULT_FOLDER: &str = "probes";
pub const EXTENSIONS: [&str; 3] = ["py", "sh", "txt"];

pub struct Entry {
    pub package: String,
    pub name: String,
    source: Source,
}

enum Source {
    BuiltIn(&'static [u8]),
    File(PathBuf),
}

/// Every probe, by package and name. Where names collide the first folder wins.
pub fn entries(folders: &[PathBuf]) -> Result<Vec<Entry>> {
    if let Some(missing) = folders.iter().find(|folder| !folder.is_dir()) {
        return Err(usage(
            format!("{} is not a folder", missing.display()),
            "--probe-dir takes a folder of <package>/<name>.py",
        ));
    }
    let mut found = Vec::new();
    for folder in folders {
        found.extend(entries_in(folder));
    }
    found.extend(entries_in(Path::new(DEFAULT_FOLDER)));
    for &(package, name, script) in BUILT_IN {
        found.push(Entry {
            package: package.into(),
            name: name.into(),
            source: Source::BuiltIn(script),
        });
    }

    let mut by_name = BTreeMap::new();
    for entry in found {
        let key = (entry.package.clone(), entry.name.clone());
        by_name.entry(key).or_insert(entry);
    }
    Ok(by_name.into_values().collect())
}

fn entries_in(folder: &Path) -> Vec<Entry> {
    let mut entries = Vec::new();
    for package_folder in files::children(folder) {
        for path in files::children(&package_folder) {
            if let Some(entry) = Entry::at(path) {
                entries.push(entry);
            }
        }
    }
    entries
}

fn has_a_header(path: &Path) -> bool {
    const TABLE: &str = "[tool.probe";
    let bytes = files::read(path, SCRIPT_BYTES, "probe").unwrap_or_default();
    match decode(&bytes) {
        Ok(text) => text.contains(TABLE),
        // It stays a probe, so that loading it says what is wrong.
        Err(_) => memchr::memmem::find(&bytes, TABLE.as_bytes()).is_some(),
    }
}

/// Reads any script as a probe named after its file.
pub fn script(path: &Path) -> Result<ProbeFile> {
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    let bytes = files::read(path, SCRIPT_BYTES, "script")?;
    header::parse(&name, &path.display().to_string(), &bytes)
}

impl Entry {
    /// The probe at `<package>/<name>.py`, or `None` if the path does not name one.
    fn at(path: PathBuf) -> Option<Self> {
        let package = normalise(path.parent()?.file_name()?.to_str()?)?;
        let (name, extension) = path.file_name()?.to_str()?.rsplit_once('.')?;
        // Other text beside a probe may be its data.
        let is_probe =
            extension == "py" || (EXTENSIONS.contains(&extension) && has_a_header(&path));
        if name.is_empty() || name.starts_with(['.', '_']) || !is_probe {
            return None;
        }
        Some(Self {
            package,
            name: name.to_owned(),
            source: Source::File(path),
        })
    }

    pub fn origin(&self) -> String {
        match &self.source {
            Source::BuiltIn(_) => "built in".into(),
            Source::File(path) => path.display().to_string(),
        }
    }

    pub fn load(&self) -> Result<ProbeFile> {
        let file = match &self.source {
            Source::BuiltIn(script) => ProbeFile {
                path: PathBuf::new(),
                ..header::parse(&self.name, &self.name, script)?
            },
            Source::File(path) => script(path)?,
        };
        match &file.package {
            Some(package) if *package != self.package => Err(usage(
                format!(
                    "{} is a probe of {package}, in the folder of {}",
                    self.origin(),
                    self.package
                ),
                "move the file, or correct `package` in its header",
            )),
            _ => Ok(file),
        }
    }
}
