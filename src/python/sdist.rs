//! Reads how a source archive wants to be built, without unpacking or running it.

use std::fs::File;
use std::io;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use serde::Deserialize;

use crate::model::package::requirement::Requirement;
use crate::python::wheel::{invalid, read_member};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct BuildSystem {
    pub requires: Vec<Requirement>,
    pub build_backend: String,
    pub backend_path: Vec<String>,
}

#[derive(Deserialize)]
struct PyProject {
    #[serde(default, rename = "build-system")]
    build_system: BuildSystem,
}

impl Default for BuildSystem {
    /// What pip assumes of a project with only a setup.py.
    fn default() -> Self {
        Self {
            requires: ["setuptools>=40.8.0", "wheel"]
                .map(|it| it.parse().expect("a valid requirement"))
                .into(),
            build_backend: "setuptools.build_meta:__legacy__".into(),
            backend_path: Vec::new(),
        }
    }
}

impl BuildSystem {
    pub fn of(archive: &Path, subdirectory: &str) -> io::Result<Self> {
        let wanted = Path::new(subdirectory).join("pyproject.toml");
        let is_wanted = |path: &str| {
            path.trim_start_matches("./")
                .split_once('/')
                .is_some_and(|(_, rest)| Path::new(rest) == wanted)
        };
        let Some(bytes) =
            find_member(BufReader::new(File::open(archive)?), is_wanted).map_err(invalid)?
        else {
            return Ok(Self::default());
        };
        let project: PyProject = toml::from_slice(&bytes)
            .map_err(|error| invalid(format!("pyproject.toml: {}", error.message())))?;
        Ok(project.build_system)
    }
}

fn find_member(
    mut archive: BufReader<File>,
    is_wanted: impl Fn(&str) -> bool,
) -> io::Result<Option<Vec<u8>>> {
    let tar: Box<dyn Read> = match archive.fill_buf()? {
        [b'P', b'K', 3, 4, ..] => {
            let mut zip = zip::ZipArchive::new(archive)?;
            let Some(name) = zip
                .file_names()
                .flatten()
                .find(|name| is_wanted(name))
                .map(String::from)
            else {
                return Ok(None);
            };
            return read_member(zip.by_name(&name)?).map(Some);
        }
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(archive)),
        [b'B', b'Z', b'h', ..] => Box::new(bzip2::bufread::BzDecoder::new(archive)),
        _ => Box::new(archive),
    };
    for entry in tar::Archive::new(tar).entries()? {
        let entry = entry?;
        if is_wanted(&String::from_utf8_lossy(&entry.path_bytes())) {
            return read_member(entry).map(Some);
        }
    }
    Ok(None)
}
