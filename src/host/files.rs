//! Reading users' files within a limit, and writing without losing anything.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};

use crate::model::failure::usage;
use crate::model::units::show_size;

/// Reads a file that the user named. `what` says what it was meant to be.
pub fn read(path: &Path, limit: u64, what: &str) -> Result<Vec<u8>> {
    let unreadable = |error: io::Error| {
        usage(
            format!("cannot read {}: {error}", path.display()),
            format!("check the path of the {what}"),
        )
    };
    let file = fs::File::open(path).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len();
    let mut bytes = Vec::new();
    if size <= limit {
        file.take(limit + 1)
            .read_to_end(&mut bytes)
            .map_err(unreadable)?;
    }
    if size.max(bytes.len() as u64) > limit {
        return Err(usage(
            format!(
                "{} is over the limit of {} for a {what}",
                path.display(),
                show_size(limit)
            ),
            format!("check that it really is the {what}, or make it smaller"),
        ));
    }
    Ok(bytes)
}

/// Writes a new file whole or not at all. Gives `false` if the path is taken.
pub fn create(path: &Path, bytes: &[u8]) -> Result<bool> {
    let write = || -> io::Result<bool> {
        let folder = path
            .parent()
            .filter(|it| !it.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(path) {
            Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            result => result.map(|_| true).map_err(|failed| failed.error),
        }
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// The bytes free on the disk that holds `path`.
pub fn free_space(path: &Path) -> Result<u64> {
    let disk = rustix::fs::statvfs(path)?;
    Ok(disk.f_bavail * disk.f_frsize)
}
