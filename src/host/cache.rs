//! The cache: files by their hash, small notes by key, and a work folder for each command.
//!
//! Every entry is checked when read, so a damaged one is only a miss. Entries appear by rename,
//! so commands can share a cache.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use tempfile::{NamedTempFile, TempDir};

use crate::model::digest;
use crate::model::failure::{is_disk_full, outside};

const OWNER_LOCK: &str = "probe-owner.lock";

pub struct Cache {
    root: PathBuf,
    work: TempDir,
    /// Locked for as long as this command lives.
    _owner: File,
    checked: Mutex<HashMap<String, Blob>>,
    /// What this command added, oldest first.
    added: Mutex<Vec<(String, u64)>>,
}

/// A file in the cache that matches its hash.
#[derive(Clone, Debug)]
pub struct Blob {
    pub path: Arc<Path>,
    pub sha256: String,
    pub size: u64,
}

pub struct Entry {
    pub path: PathBuf,
    pub size: u64,
    pub used: SystemTime,
}

/// Whether the command that made `lock` is running; `None` if that cannot be seen from here.
pub fn owner_is_alive(lock: &Path) -> Option<bool> {
    let file =
        File::open(Some(lock).filter(|it| it.ends_with(OWNER_LOCK) && it.is_file())?).ok()?;
    Some(file.try_lock_shared().is_err())
}

pub fn hash_file(path: &Path) -> io::Result<(String, u64)> {
    let mut reader = BufReader::with_capacity(1 << 18, File::open(path)?);
    let (mut hasher, mut size) = (Sha256::new(), 0);
    loop {
        let chunk = reader.fill_buf()?;
        let length = chunk.len();
        if length == 0 {
            return Ok((hex::encode(hasher.finalize()), size));
        }
        hasher.update(chunk);
        size += length as u64;
        reader.consume(length);
    }
}

/// Marks an entry as used, for `gc`.
fn touch(path: &Path) {
    let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
}

impl Cache {
    pub fn open(root: &Path) -> Result<Self> {
        let open = || -> io::Result<Self> {
            let root = std::path::absolute(root)?;
            for folder in ["files", "notes", "locks", "work"] {
                fs::create_dir_all(root.join(folder))?;
            }
            let work = TempDir::with_prefix_in("probe-", root.join("work"))?;
            // Locked before it has its name, or another command could take this one for dead.
            let owner = NamedTempFile::new_in(&work)?;
            owner.as_file().lock()?;
            let owner = owner.persist(work.path().join(OWNER_LOCK))?;
            Ok(Self {
                root,
                work,
                _owner: owner,
                checked: Mutex::default(),
                added: Mutex::default(),
            })
        };
        open().map_err(|error| {
            let message = format!("cannot use the cache {}: {error}", root.display());
            if is_disk_full(&message) {
                anyhow::anyhow!(message)
            } else {
                outside(message, "name a writable folder with --cache")
            }
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn work(&self) -> &Path {
        self.work.path()
    }

    pub fn owner_lock(&self) -> PathBuf {
        self.work().join(OWNER_LOCK)
    }

    pub fn temporary(&self) -> Result<NamedTempFile> {
        NamedTempFile::new_in(self.work()).context("cannot write to the cache")
    }

    pub fn blob(&self, sha256: &str) -> Option<Blob> {
        let known = self.checked.lock().unwrap().get(sha256).cloned();
        if let Some(blob) = known.filter(|blob| blob.path.exists()) {
            return Some(blob);
        }
        let path = self
            .root
            .join("files")
            .join(Some(sha256).filter(|it| digest::is_valid(it))?);
        let (_, size) = hash_file(&path)
            .ok()
            .filter(|(actual, _)| actual == sha256)?;
        touch(&path);
        Some(self.remember(path, sha256.to_owned(), size))
    }

    fn remember(&self, path: PathBuf, sha256: String, size: u64) -> Blob {
        self.checked
            .lock()
            .unwrap()
            .entry(sha256.clone())
            .or_insert(Blob {
                path: path.into(),
                sha256,
                size,
            })
            .clone()
    }

    /// Moves a finished file into the cache, under its own hash.
    pub fn keep(&self, file: NamedTempFile) -> Result<Blob> {
        let (sha256, size) = hash_file(file.path())?;
        let path = self.root.join("files").join(&sha256);
        file.persist(&path)
            .map_err(|failed| failed.error)
            .context("cannot write to the cache")?;
        self.added.lock().unwrap().push((sha256.clone(), size));
        Ok(self.remember(path, sha256, size))
    }

    pub fn keep_bytes(&self, bytes: &[u8]) -> Result<Blob> {
        if let Some(blob) = self.blob(&digest::of_bytes(bytes)) {
            return Ok(blob);
        }
        let mut file = self.temporary()?;
        file.write_all(bytes).context("cannot write to the cache")?;
        self.keep(file)
    }

    /// Copies one of the user's files in, so that it cannot change between hashing and use.
    pub fn keep_copy(&self, path: &Path) -> Result<Blob> {
        let mut copy = self.temporary()?;
        io::copy(&mut File::open(path)?, &mut copy)?;
        self.keep(copy)
    }

    fn note_path(&self, kind: &str, key: &str) -> PathBuf {
        self.root
            .join("notes")
            .join(kind)
            .join(digest::of_bytes(key))
    }

    fn read_note<T: DeserializeOwned>(path: &Path) -> Option<T> {
        let text = fs::read_to_string(path).ok()?;
        let (checksum, json) = text.split_once('\n')?;
        serde_json::from_str(json)
            .ok()
            .filter(|_| digest::of_bytes(json) == checksum)
    }

    pub fn note<T: DeserializeOwned>(&self, kind: &str, key: &str) -> Option<T> {
        let path = self.note_path(kind, key);
        Self::read_note(&path).inspect(|_| touch(&path))
    }

    pub fn notes<T: DeserializeOwned>(&self, kind: &str) -> Vec<T> {
        let entries = fs::read_dir(self.root.join("notes").join(kind))
            .into_iter()
            .flatten()
            .flatten();
        entries
            .filter_map(|entry| Self::read_note(&entry.path()))
            .collect()
    }

    pub fn put_note(&self, kind: &str, key: &str, value: &impl Serialize) -> Result<()> {
        let json = serde_json::to_string(value)?;
        let mut file = self.temporary()?;
        let written = write!(file, "{}\n{json}", digest::of_bytes(&json))
            .and_then(|()| fs::create_dir_all(self.root.join("notes").join(kind)))
            .and_then(|()| {
                file.persist(self.note_path(kind, key))
                    .map_err(|failed| failed.error)
            });
        written.map(drop).context("cannot write to the cache")
    }

    pub fn note_used(&self, kind: &str, key: &str) -> Option<SystemTime> {
        fs::metadata(self.note_path(kind, key))
            .ok()?
            .modified()
            .ok()
    }

    /// Waits until no other task or command is making `key`. Dropping the file frees it.
    pub async fn exclusive(&self, key: &str) -> Result<File> {
        let file = File::create(self.root.join("locks").join(digest::of_bytes(key)))
            .context("cannot write to the cache")?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => {
                    tokio::time::sleep(Duration::from_millis(20)).await
                }
                Err(TryLockError::Error(error)) => {
                    return Err(error).context("cannot lock a file in the cache");
                }
            }
        }
    }

    pub fn added_bytes(&self) -> u64 {
        self.added
            .lock()
            .unwrap()
            .iter()
            .map(|(_, size)| size)
            .sum()
    }

    /// Removes the oldest file that this command added and is not using, if there is one.
    pub fn shed_one(&self) -> bool {
        let (mut checked, mut added) = (self.checked.lock().unwrap(), self.added.lock().unwrap());
        let idle = added.iter().position(|(hash, _)| {
            checked
                .get(hash)
                .is_none_or(|blob| Arc::strong_count(&blob.path) == 1)
        });
        if let Some(blob) = idle.and_then(|at| checked.remove(&added.remove(at).0)) {
            let _ = fs::remove_file(&blob.path);
        }
        idle.is_some()
    }

    /// Only names that the cache itself gives, in case it was pointed at a folder with other things.
    pub fn entries(&self, folder: &str) -> Vec<Entry> {
        let found = walkdir::WalkDir::new(self.root.join(folder))
            .into_iter()
            .flatten();
        let ours = found.filter(|entry| {
            entry.file_type().is_file() && entry.file_name().to_str().is_some_and(digest::is_valid)
        });
        ours.filter_map(|entry| {
            let metadata = entry.metadata().ok()?;
            Some(Entry {
                path: entry.into_path(),
                size: metadata.len(),
                used: metadata.modified().ok()?,
            })
        })
        .collect()
    }

    fn other_owners(&self) -> impl Iterator<Item = PathBuf> {
        let folders = fs::read_dir(self.root.join("work"))
            .into_iter()
            .flatten()
            .flatten();
        folders
            .map(|folder| folder.path().join(OWNER_LOCK))
            .filter(|lock| *lock != self.owner_lock())
    }

    /// When the oldest of the other running commands began.
    pub fn busy_since(&self) -> Option<SystemTime> {
        let alive = self
            .other_owners()
            .filter(|lock| owner_is_alive(lock) == Some(true));
        alive
            .filter_map(|lock| fs::metadata(lock).ok()?.modified().ok())
            .min()
    }

    /// Removes the work folders of commands that were killed.
    pub fn clear_dead_work(&self) {
        for lock in self
            .other_owners()
            .filter(|lock| owner_is_alive(lock) == Some(false))
        {
            let _ = lock.parent().map(fs::remove_dir_all);
        }
    }

    pub fn close(&self) {
        let _ = fs::remove_dir_all(self.work());
    }
}
