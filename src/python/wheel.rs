//! Reads wheels, and lays them out in a layer as an installer would. Nothing in them is run.

use std::fs::File;
use std::io;
use std::io::{BufReader, Read, Seek, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use zip::ZipArchive;

use crate::host::tree_tar::{TreeTar, stays_inside};
use crate::model::limits::{MEMBER_BYTES, UNPACKED_WHEEL_BYTES};
use crate::model::package::base::{PREFIX, site_packages};
use crate::model::package::python::Python;
use crate::model::units::show_size;

/// The fields of METADATA that resolution needs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Metadata {
    pub name: String,
    pub version: String,
    pub requires_python: Option<String>,
    pub requires: Vec<String>,
    pub extras: Vec<String>,
}

/// A file of a wheel, with the path that it is installed at.
pub struct Member {
    index: usize,
    pub path: String,
    pub crc: u32,
    pub size: u64,
}

pub struct Wheel {
    archive: ZipArchive<BufReader<File>>,
    pub members: Vec<Member>,
    dist_info: String,
}

/// An error of this kind is the package's fault, not the disk's.
pub fn invalid(why: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why.to_string())
}

/// INI as Python's configparser reads it.
pub fn python_ini() -> ini::ParseOption {
    ini::ParseOption {
        enabled_quote: false,
        enabled_escape: false,
        enabled_indented_mutiline_value: true,
        ..Default::default()
    }
}

pub fn read_member(member: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    member
        .take(MEMBER_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(invalid)?;
    if bytes.len() as u64 > MEMBER_BYTES {
        return Err(invalid(format!(
            "a file in it is over {}",
            show_size(MEMBER_BYTES)
        )));
    }
    Ok(bytes)
}

fn dist_info<R: Read + Seek>(archive: &ZipArchive<R>) -> io::Result<String> {
    let mut folders = archive
        .file_names()
        .flatten()
        .filter_map(|name| name.strip_suffix("/METADATA").map(String::from));
    folders
        .find(|it| it.ends_with(".dist-info") && !it.contains('/'))
        .ok_or_else(|| invalid("it has no .dist-info/METADATA"))
}

impl Metadata {
    pub fn parse(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
        let headers = text
            .split("\n\n")
            .next()
            .unwrap_or_default()
            .replace("\n ", " ")
            .replace("\n\t", " ");
        let all = |key: &str| -> Vec<String> {
            let fields = headers.lines().filter_map(|line| line.split_once(':'));
            fields
                .filter(|(name, _)| name.eq_ignore_ascii_case(key))
                .map(|(_, value)| value.trim().replace(char::is_control, " "))
                .collect()
        };
        Self {
            name: all("Name").pop().unwrap_or_default(),
            version: all("Version").pop().unwrap_or_default(),
            requires_python: all("Requires-Python").pop(),
            requires: all("Requires-Dist"),
            extras: all("Provides-Extra"),
        }
    }

    pub fn in_wheel(wheel: impl Read + Seek) -> io::Result<Self> {
        let mut archive = ZipArchive::new(wheel).map_err(invalid)?;
        let path = format!("{}/METADATA", dist_info(&archive)?);
        Ok(Self::parse(&read_member(
            archive.by_name(&path).map_err(invalid)?,
        )?))
    }
}

impl Member {
    pub fn is_module(&self) -> bool {
        self.path.ends_with(".py")
            && self.path.contains("/site-packages/")
            && self.size <= MEMBER_BYTES
    }
}

impl Wheel {
    pub fn open(path: &Path, python: Python) -> io::Result<Self> {
        let mut archive = ZipArchive::new(BufReader::new(File::open(path)?)).map_err(invalid)?;
        let dist_info = dist_info(&archive)?;
        let site = site_packages(python);
        let mut members = Vec::new();
        for index in 0..archive.len() {
            let entry = archive.by_index_raw(index).map_err(invalid)?;
            let name = entry.name().map_err(invalid)?;
            if !stays_inside(&name) {
                return Err(invalid(format!(
                    "its file `{name}` would land outside its folder"
                )));
            }
            if entry.is_dir() {
                continue;
            }
            let path = match name.splitn(3, '/').collect::<Vec<_>>()[..] {
                [top, scheme, rest] if top.ends_with(".data") => match scheme {
                    "purelib" | "platlib" => format!("{site}/{rest}"),
                    "scripts" => format!("{PREFIX}/bin/{rest}"),
                    "headers" => {
                        format!(
                            "{PREFIX}/include/site/python{python}/{}/{rest}",
                            top.split('-').next().unwrap_or(top)
                        )
                    }
                    "data" => format!("{PREFIX}/{rest}"),
                    _ => return Err(invalid(format!("its file `{name}` is in no known scheme"))),
                },
                _ => format!("{site}/{name}"),
            };
            members.push(Member {
                index,
                path,
                crc: entry.crc32(),
                size: entry.size(),
            });
        }
        if members
            .iter()
            .fold(0_u64, |total, it| total.saturating_add(it.size))
            > UNPACKED_WHEEL_BYTES
        {
            return Err(invalid(format!(
                "it unpacks to over the limit of {}",
                show_size(UNPACKED_WHEEL_BYTES)
            )));
        }
        Ok(Self {
            archive,
            members,
            dist_info: format!("{site}/{dist_info}"),
        })
    }

    /// Hands over each module's path and source.
    pub fn modules(
        &mut self,
        mut visit: impl FnMut(&str, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        for member in self.members.iter().filter(|it| it.is_module()) {
            visit(
                &member.path,
                &read_member(self.archive.by_index(member.index).map_err(invalid)?)?,
            )?;
        }
        Ok(())
    }

    pub fn install(&mut self, layer: &mut TreeTar<impl Write>) -> io::Result<()> {
        let shebang = format!("#!{PREFIX}/bin/python\n");
        for member in &self.members {
            let entry = self.archive.by_index(member.index).map_err(invalid)?;
            let is_script = member.path.starts_with(&format!("{PREFIX}/bin/"));
            let executable = entry.unix_mode().is_some_and(|mode| mode & 0o111 != 0);
            if is_script && member.size <= MEMBER_BYTES {
                let mut script = read_member(entry)?;
                if script.starts_with(b"#!python") {
                    script.splice(
                        ..memchr::memchr(b'\n', &script).map_or(script.len(), |at| at + 1),
                        shebang.bytes(),
                    );
                }
                layer.file(&member.path, executable, &script)?;
            } else if member.path == format!("{}/entry_points.txt", self.dist_info) {
                let text = read_member(entry)?;
                layer.file(&member.path, false, &text)?;
                for (name, code) in launchers(&String::from_utf8_lossy(&text))? {
                    layer.file(
                        &format!("{PREFIX}/bin/{name}"),
                        true,
                        format!("{shebang}{code}").as_bytes(),
                    )?;
                }
            } else {
                layer.stream(&member.path, executable, member.size, entry)?;
            }
        }
        layer.file(&format!("{}/INSTALLER", self.dist_info), false, b"probe\n")
    }
}

/// The name and code of each command that `entry_points.txt` declares.
fn launchers(entry_points: &str) -> io::Result<Vec<(String, String)>> {
    let unindented: Vec<_> = entry_points.lines().map(str::trim).collect();
    let groups =
        ini::Ini::load_from_str_opt(&unindented.join("\n"), python_ini()).unwrap_or_default();
    let commands = ["console_scripts", "gui_scripts"]
        .into_iter()
        .filter_map(|group| groups.section(Some(group)))
        .flatten();
    let mut launchers = Vec::new();
    for (name, target) in commands {
        if !stays_inside(name) {
            return Err(invalid(format!(
                "its command `{name}` would land outside its folder"
            )));
        }
        if let Some((module, function)) = target.split('[').next().and_then(|it| it.split_once(':'))
        {
            let (module, function) = (module.trim(), function.trim());
            let first = function.split('.').next().unwrap_or(function);
            let code = format!(
                "import sys\nfrom {module} import {first}\nif __name__ == '__main__':\n    sys.exit({function}())\n"
            );
            launchers.push((name.to_owned(), code));
        }
    }
    Ok(launchers)
}
