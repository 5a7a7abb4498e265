//! A file or folder that the user wants in the working folder.

use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use crate::model::probe::paths::check_path;

#[derive(Clone, Debug, PartialEq)]
pub struct Attachment {
    pub path: PathBuf,
    /// Empty for the working folder itself. With a slash at its end, the folder to put it in.
    pub destination: Option<String>,
}

/// A relative path that never goes up, without its `.` parts.
pub fn downward(path: &Path) -> Option<String> {
    let mut names = Vec::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::Normal(name) => names.push(name.to_str()?),
            _ => return None,
        }
    }
    Some(names.join("/"))
}

impl Attachment {
    /// The `PATH=DEST` that puts the file `source` at `path`, which ends in the same name.
    pub fn spell(source: &str, path: &str) -> String {
        // By its folder, since the last `=` parts the two and a name may have one.
        let folder = path.rfind('/').map_or(".", |slash| &path[..=slash]);
        format!("{source}={folder}")
    }
}

impl FromStr for Attachment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (path, destination) = match text.rsplit_once('=') {
            Some((path, destination)) => (path, Some(destination)),
            None => (text, None),
        };
        if path.is_empty() {
            return Err("write PATH, or PATH=DEST".into());
        }
        let destination = destination.map(parse_destination).transpose()?;
        Ok(Self {
            path: path.into(),
            destination,
        })
    }
}

fn parse_destination(text: &str) -> Result<String, String> {
    let Some(mut path) = downward(Path::new(text)) else {
        return Err(format!(
            "`{text}` is outside the working folder; write DEST as a relative path with no `..`"
        ));
    };
    if !path.is_empty() {
        check_path(&path).map_err(|why| format!("`{text}` {why}"))?;
        if text.ends_with('/') {
            path.push('/');
        }
    }
    Ok(path)
}
