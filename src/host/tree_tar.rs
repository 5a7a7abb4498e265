//! Writes an image layer as one tar, the same bytes from the same files.

use std::collections::HashSet;
use std::io;
use std::io::{Read, Write};

use tar::{Builder, EntryType, Header};

/// 2000-01-01. A build that zips these files refuses anything before 1980.
const MODIFIED: u64 = 946_684_800;

pub struct TreeTar<W: Write> {
    tar: Builder<W>,
    folders: HashSet<String>,
}

pub fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_mtime(MODIFIED);
    header.set_uid(0);
    header.set_gid(0);
    header
}

/// Whether an archive member's path stays below the folder that it is put in.
pub fn stays_inside(path: &str) -> bool {
    !path.is_empty()
        && !path.starts_with('/')
        && !path.contains('\0')
        && path.split(['/', '\\']).all(|part| part != "..")
}

impl<W: Write> TreeTar<W> {
    pub fn new(writer: W) -> Self {
        Self {
            tar: Builder::new(writer),
            folders: HashSet::new(),
        }
    }

    pub fn folder(&mut self, path: &str, mode: u32) -> io::Result<()> {
        let path = path.trim_start_matches('/');
        if !self.folders.insert(path.to_owned()) {
            return Ok(());
        }
        self.parent_of(path)?;
        let mut header = header(EntryType::Directory, mode, 0);
        self.tar.append_data(&mut header, path, io::empty())
    }

    fn parent_of(&mut self, path: &str) -> io::Result<()> {
        match path.rsplit_once('/') {
            Some((parent, _)) => self.folder(parent, 0o755),
            None => Ok(()),
        }
    }

    /// Leaves the base's own folders as they are: one of them may be a link.
    pub fn assume_parents(&mut self, path: &str) {
        let path = path.trim_start_matches('/');
        for (slash, _) in path.match_indices('/') {
            self.folders.insert(path[..slash].to_owned());
        }
    }

    pub fn stream(
        &mut self,
        path: &str,
        executable: bool,
        size: u64,
        content: impl Read,
    ) -> io::Result<()> {
        let path = path.trim_start_matches('/');
        self.parent_of(path)?;
        let mode = if executable { 0o755 } else { 0o644 };
        let mut header = header(EntryType::Regular, mode, size);
        let mut content = content.take(size);
        self.tar.append_data(&mut header, path, &mut content)?;
        // Reading on to the end is what makes a zip member check its CRC.
        if content.limit() > 0 || content.into_inner().read(&mut [0])? > 0 {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                format!("{path} is not of its stated size"),
            ));
        }
        Ok(())
    }

    pub fn file(&mut self, path: &str, executable: bool, content: &[u8]) -> io::Result<()> {
        self.stream(path, executable, content.len() as u64, content)
    }

    pub fn link(&mut self, path: &str, target: &str) -> io::Result<()> {
        let path = path.trim_start_matches('/');
        self.parent_of(path)?;
        let mut header = header(EntryType::Symlink, 0o777, 0);
        self.tar.append_link(&mut header, path, target)
    }

    pub fn finish(self) -> io::Result<W> {
        self.tar.into_inner()
    }
}
