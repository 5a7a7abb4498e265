//! Reading users' files within a limit, and writing without losing anything.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};

use crate::model::failure::usage;
use crate::model::text;
use crate::model::units::show_size;

/// Reads a file that the user named. `what` says what it was meant to be.
pub fn read(path: &Path, limit: u64, what: &str) -> Result<Vec<u8>> {
    let bytes = read_within(path, limit).map_err(|error| {
        usage(
            format!("cannot read {}: {error}", path.display()),
            format!("check the path of the {what}"),
        )
    })?;
    let Some(bytes) = bytes else {
        return Err(usage(
            format!(
                "{} is over the limit of {} for a {what}",
                path.display(),
                show_size(limit)
            ),
            format!("check that it really is the {what}, or make it smaller"),
        ));
    };
    Ok(bytes)
}

/// As [`read`], for a file that has to be text.
pub fn read_text(path: &Path, limit: u64, what: &str) -> Result<String> {
    text::decode(&read(path, limit, what)?).map_err(|why| why.in_file(path.display()))
}

/// `None` if the file is over the limit.
pub fn read_within(path: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let file = fs::File::open(path)?;
    if file.metadata()?.len() > limit {
        return Ok(None);
    }
    // A pipe or a device states no size, so the reading is limited too.
    let mut bytes = Vec::new();
    file.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Ok(None);
    }
    Ok(Some(bytes))
}

/// Writes a new file whole or not at all. Gives `false` if the path is taken.
pub fn create(path: &Path, bytes: &[u8]) -> Result<bool> {
    write_whole(path, bytes, false).with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a file whole or not at all, over any that is there.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    write_whole(path, bytes, true)
        .map(drop)
        .with_context(|| format!("cannot write {}", path.display()))
}

fn write_whole(path: &Path, bytes: &[u8], replaces: bool) -> io::Result<bool> {
    let folder = match path.parent() {
        Some(parent) if !parent.as_os_str().is_empty() => parent,
        _ => Path::new("."),
    };
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    match if replaces {
        file.persist(path)
    } else {
        file.persist_noclobber(path)
    } {
        Ok(_) => Ok(true),
        Err(failed) if failed.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(failed) => Err(failed.error),
    }
}

/// What is in `folder`, passing over whatever cannot be read.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(folder) else {
        return Vec::new();
    };
    entries.flatten().map(|entry| entry.path()).collect()
}

/// The bytes free on the disk that holds `path`.
pub fn free_space(path: &Path) -> Result<u64> {
    let disk = rustix::fs::statvfs(path)?;
    Ok(disk.f_bavail * disk.f_frsize)
}
