//! Reads how a source archive wants to be built, without unpacking or running it.

use std::fs::File;
use std::io;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use bzip2::bufread::BzDecoder;
use flate2::bufread::MultiGzDecoder;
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
                .map(|text| text.parse().expect("a valid requirement"))
                .into(),
            build_backend: "setuptools.build_meta:__legacy__".into(),
            backend_path: Vec::new(),
        }
    }
}

impl BuildSystem {
    pub fn of(archive: &Path, subdirectory: &str) -> io::Result<Self> {
        let wanted = Path::new(subdirectory).join("pyproject.toml");
        let archive = BufReader::new(File::open(archive)?);
        let Some(bytes) = find_member(archive, &wanted).map_err(invalid)? else {
            return Ok(Self::default());
        };
        let project: PyProject = toml::from_slice(&bytes)
            .map_err(|error| invalid(format!("pyproject.toml: {}", error.message())))?;
        Ok(project.build_system)
    }
}

/// Reads `wanted` from the archive's top folder. The first bytes tell the archive's format.
fn find_member(mut archive: BufReader<File>, wanted: &Path) -> io::Result<Option<Vec<u8>>> {
    match archive.fill_buf()? {
        [b'P', b'K', 3, 4, ..] => find_in_zip(archive, wanted),
        [0x1f, 0x8b, ..] => find_in_tar(&mut MultiGzDecoder::new(archive), wanted),
        [b'B', b'Z', b'h', ..] => find_in_tar(&mut BzDecoder::new(archive), wanted),
        _ => find_in_tar(&mut archive, wanted),
    }
}

fn find_in_zip(archive: BufReader<File>, wanted: &Path) -> io::Result<Option<Vec<u8>>> {
    let mut zip = zip::ZipArchive::new(archive)?;
    let found = zip
        .file_names()
        .flatten()
        .find(|name| is_wanted(name, wanted));
    let Some(name) = found.map(String::from) else {
        return Ok(None);
    };
    read_member(zip.by_name(&name)?).map(Some)
}

fn find_in_tar(archive: &mut dyn Read, wanted: &Path) -> io::Result<Option<Vec<u8>>> {
    for entry in tar::Archive::new(archive).entries()? {
        let entry = entry?;
        if is_wanted(&String::from_utf8_lossy(&entry.path_bytes()), wanted) {
            return read_member(entry).map(Some);
        }
    }
    Ok(None)
}

fn is_wanted(member: &str, wanted: &Path) -> bool {
    match member.trim_start_matches("./").split_once('/') {
        Some((_top_folder, rest)) => Path::new(rest) == wanted,
        None => false,
    }
}
