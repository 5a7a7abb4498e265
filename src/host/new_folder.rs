//! Writes a folder of files whole or not at all.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};

use crate::model::failure::usage;

pub enum Content {
    Text(String),
    /// With whether it is executable. A path that ends with a slash makes a folder.
    Bytes(Vec<u8>, bool),
    CopyOf(PathBuf),
}

pub fn require_new_or_empty(folder: &Path) -> Result<()> {
    let is_empty = fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none());
    if folder.exists() && !is_empty {
        return Err(usage(
            format!("{} is not an empty folder", folder.display()),
            "name a new one; nothing is overwritten",
        ));
    }
    Ok(())
}

/// `files` are by their paths inside the folder.
pub fn write_folder(folder: &Path, files: &[(String, Content)]) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let staging = tempfile::tempdir_in(folder)?;
    for (name, content) in files {
        write_file(&staging.path().join(name), content)?;
    }
    for entry in fs::read_dir(&staging)? {
        let entry = entry?;
        fs::rename(entry.path(), folder.join(entry.file_name()))?;
    }
    Ok(())
}

fn write_file(path: &Path, content: &Content) -> io::Result<()> {
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent)?;
    }
    match content {
        Content::Text(text) => fs::write(path, text),
        Content::Bytes(..) if path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
            fs::create_dir_all(path)
        }
        Content::Bytes(bytes, executable) => {
            fs::write(path, bytes)?;
            fs::set_permissions(
                path,
                fs::Permissions::from_mode(if *executable { 0o755 } else { 0o644 }),
            )
        }
        // Not fs::copy, which would bring the cache's private mode along.
        Content::CopyOf(source) => {
            io::copy(&mut fs::File::open(source)?, &mut fs::File::create(path)?).map(drop)
        }
    }
}
