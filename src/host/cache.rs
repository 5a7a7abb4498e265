//! The cache: files by their hash, small notes by key, and a work folder for each command.
//!
//! Every entry is checked when read, so a damaged one is only a miss. Entries appear by rename,
//! so commands can share a cache.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::{NamedTempFile, PersistError, TempDir};

use crate::host::blob::{Blob, Stamp, hash_file, touch};
use crate::host::files::children;
use crate::model::digest;
use crate::model::failure::{is_disk_full, outside};

const OWNER_LOCK: &str = "probe-owner.lock";
/// In the work folder of a command that uses Docker or Podman.
const CONTAINERS_MARK: &str = "has-containers";
/// The file beside a tree's root that describes it. Its time is the tree's last use.
pub const TREE_LABEL: &str = "about.json";
const CANNOT_WRITE: &str = "cannot write to the cache";

pub struct Cache {
    root: PathBuf,
    work: TempDir,
    /// Locked for as long as this command lives.
    _owner: File,
    /// Whether the work folder is being removed.
    is_closed: Mutex<bool>,
    checked: Mutex<HashMap<String, Blob>>,
    /// What this command added, oldest first.
    added: Mutex<Vec<Added>>,
}

struct Added {
    sha256: String,
    size: u64,
}

pub struct Entry {
    pub path: PathBuf,
    pub size: u64,
    pub used: SystemTime,
}

/// Whether the command that made `lock` is running; `None` if that cannot be seen from here.
pub fn owner_is_alive(lock: &Path) -> Option<bool> {
    if !lock.ends_with(OWNER_LOCK) || !lock.is_file() {
        return None;
    }
    let file = File::open(lock).ok()?;
    Some(file.try_lock_shared().is_err())
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).ok()?.modified().ok()
}

impl Cache {
    pub fn open(root: &Path) -> Result<Self> {
        Self::set_up(root).map_err(|error| {
            let message = format!("cannot use the cache {}: {error}", root.display());
            if is_disk_full(&message) {
                anyhow::anyhow!(message)
            } else {
                outside(message, "name a writable folder with --cache")
            }
        })
    }

    fn set_up(root: &Path) -> io::Result<Self> {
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
            is_closed: Mutex::default(),
            checked: Mutex::default(),
            added: Mutex::default(),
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
        NamedTempFile::new_in(self.work()).context(CANNOT_WRITE)
    }

    pub fn blob(&self, sha256: &str) -> Option<Blob> {
        let known = self.checked.lock().unwrap().get(sha256).cloned();
        if let Some(blob) = known
            && blob.ensure_intact().is_ok()
        {
            return Some(blob);
        }
        if !digest::is_valid(sha256) {
            return None;
        }
        let path = self.root.join("files").join(sha256);
        let stamp = Stamp::renew(&path).ok()?;
        let (actual, size) = hash_file(&path).ok()?;
        (actual == sha256).then(|| self.remember(path, actual, size, stamp))
    }

    /// All blobs of one file share one `Arc`, whose count tells `shed_one` whether it is in use.
    fn remember(&self, path: PathBuf, sha256: String, size: u64, stamp: Stamp) -> Blob {
        let blob = Blob {
            path: path.into(),
            sha256: sha256.clone(),
            size,
            stamp,
        };
        let mut checked = self.checked.lock().unwrap();
        let known = checked.entry(sha256).or_insert(blob);
        known.stamp = stamp;
        known.clone()
    }

    /// Moves a finished file into the cache, under its own hash.
    pub fn keep(&self, file: NamedTempFile) -> Result<Blob> {
        let stamp = Stamp::renew(file.path())?;
        let (sha256, size) = hash_file(file.path())?;
        let path = self.root.join("files").join(&sha256);
        // Only a damaged file is replaced, since others may be reading the one that is there.
        if let Err(PersistError { file, .. }) = file.persist_noclobber(&path) {
            if let Some(intact) = self.blob(&sha256) {
                return Ok(intact);
            }
            file.persist(&path)
                .map_err(|failed| failed.error)
                .context(CANNOT_WRITE)?;
        }
        self.added.lock().unwrap().push(Added {
            sha256: sha256.clone(),
            size,
        });
        Ok(self.remember(path, sha256, size, stamp))
    }

    /// Copies one of the user's files in, so that it cannot change between hashing and use.
    pub fn keep_copy(&self, path: &Path) -> Result<Blob> {
        let mut copy = self.temporary()?;
        io::copy(&mut File::open(path)?, &mut copy)?;
        self.keep(copy)
    }

    fn notes_folder(&self, kind: &str) -> PathBuf {
        self.root.join("notes").join(kind)
    }

    fn note_path(&self, kind: &str, key: &str) -> PathBuf {
        self.notes_folder(kind).join(digest::of_bytes(key))
    }

    fn read_note<T: DeserializeOwned>(path: &Path) -> Option<T> {
        let text = fs::read_to_string(path).ok()?;
        let (checksum, json) = text.split_once('\n')?;
        if digest::of_bytes(json) != checksum {
            return None;
        }
        serde_json::from_str(json).ok()
    }

    pub fn note<T: DeserializeOwned>(&self, kind: &str, key: &str) -> Option<T> {
        let path = self.note_path(kind, key);
        let note = Self::read_note(&path)?;
        touch(&path);
        Some(note)
    }

    pub fn notes<T: DeserializeOwned>(&self, kind: &str) -> Vec<T> {
        let paths = children(&self.notes_folder(kind));
        paths
            .iter()
            .filter_map(|path| Self::read_note(path))
            .collect()
    }

    pub fn put_note(&self, kind: &str, key: &str, value: &impl Serialize) -> Result<()> {
        let json = serde_json::to_string(value)?;
        let mut file = self.temporary()?;
        write!(file, "{}\n{json}", digest::of_bytes(&json)).context(CANNOT_WRITE)?;
        fs::create_dir_all(self.notes_folder(kind)).context(CANNOT_WRITE)?;
        file.persist(self.note_path(kind, key))
            .map_err(|failed| failed.error)
            .context(CANNOT_WRITE)?;
        Ok(())
    }

    pub fn note_used(&self, kind: &str, key: &str) -> Option<SystemTime> {
        modified(&self.note_path(kind, key))
    }

    /// Waits until no other task or command is making `key`. Dropping the file frees it.
    pub async fn exclusive(&self, key: &str) -> Result<File> {
        let file = File::create(self.root.join("locks").join(digest::of_bytes(key)))
            .context(CANNOT_WRITE)?;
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
        let added = self.added.lock().unwrap();
        added.iter().map(|file| file.size).sum()
    }

    /// Removes the oldest file that this command added and is not using, if there is one.
    pub fn shed_one(&self) -> bool {
        let mut checked = self.checked.lock().unwrap();
        let mut added = self.added.lock().unwrap();
        let oldest_idle = added
            .iter()
            .position(|file| match checked.get(&file.sha256) {
                Some(blob) => Arc::strong_count(&blob.path) == 1,
                None => true,
            });
        let Some(index) = oldest_idle else {
            return false;
        };
        let file = added.remove(index);
        if let Some(blob) = checked.remove(&file.sha256) {
            let _ = fs::remove_file(&blob.path);
        }
        true
    }

    /// Only names that the cache itself gives, in case its folder holds other things too.
    pub fn entries(&self, folder: &str) -> Vec<Entry> {
        let mut entries = Vec::new();
        let walk = walkdir::WalkDir::new(self.root.join(folder));
        for found in walk.into_iter().flatten() {
            let is_ours = found.file_type().is_file()
                && found.file_name().to_str().is_some_and(digest::is_valid);
            if is_ours
                && let Ok(metadata) = found.metadata()
                && let Ok(used) = metadata.modified()
            {
                entries.push(Entry {
                    path: found.into_path(),
                    size: metadata.len(),
                    used,
                });
            }
        }
        entries
    }

    /// Where the native engine keeps what it has unpacked.
    pub fn trees_folder(&self) -> PathBuf {
        self.root.join("trees")
    }

    /// Where the mirrors of git repositories are.
    pub fn repositories_folder(&self) -> PathBuf {
        self.root.join("repositories")
    }

    pub fn trees(&self) -> Vec<Entry> {
        Self::labelled_folders(&self.trees_folder())
    }

    pub fn repositories(&self) -> Vec<Entry> {
        Self::labelled_folders(&self.repositories_folder())
    }

    fn labelled_folders(parent: &Path) -> Vec<Entry> {
        let mut entries = Vec::new();
        for path in children(parent) {
            if let Some(used) = modified(&path.join(TREE_LABEL)) {
                let walk = walkdir::WalkDir::new(&path).into_iter().flatten();
                let size = walk
                    .filter_map(|found| found.metadata().ok())
                    .map(|file| file.len())
                    .sum();
                entries.push(Entry { path, size, used });
            }
        }
        entries
    }

    /// Moves a finished folder out of the work folder. A thread can outlast an interrupted command,
    /// whose clearing up may by then have taken files from the draft.
    pub fn keep_tree(&self, draft: &Path, tree: &Path) -> io::Result<()> {
        let is_closed = self.is_closed.lock().unwrap();
        if *is_closed {
            return Err(io::Error::other("the command has ended"));
        }
        fs::rename(draft, tree)
    }

    /// Moves it aside first, so that no one finds half a tree.
    pub fn remove_tree(&self, tree: &Path) -> io::Result<()> {
        if !tree.exists() {
            return Ok(());
        }
        let bin = TempDir::new_in(self.work())?;
        fs::rename(tree, bin.path().join("tree"))?;
        bin.close()
    }

    /// The work folders of other commands, running or not.
    fn other_work(&self) -> Vec<PathBuf> {
        let mut folders = children(&self.root.join("work"));
        folders.retain(|folder| folder != self.work());
        folders
    }

    /// When the oldest of the other running commands began.
    pub fn busy_since(&self) -> Option<SystemTime> {
        let mut starts = Vec::new();
        for folder in self.other_work() {
            let lock = folder.join(OWNER_LOCK);
            if owner_is_alive(&lock) == Some(true)
                && let Some(start) = modified(&lock)
            {
                starts.push(start);
            }
        }
        starts.into_iter().min()
    }

    pub fn mark_as_having_containers(&self) -> Result<()> {
        fs::write(self.work().join(CONTAINERS_MARK), "").context(CANNOT_WRITE)
    }

    /// Removes the work folders of commands that were killed.
    pub fn clear_dead_work(&self) {
        let has_containers = |folder: &Path| folder.join(CONTAINERS_MARK).exists();
        for folder in self.other_work() {
            // Its lock has yet to tell a command on that engine that its containers are abandoned.
            if has_containers(&folder) && !has_containers(self.work()) {
                continue;
            }
            if owner_is_alive(&folder.join(OWNER_LOCK)) == Some(false) {
                let _ = fs::remove_dir_all(folder);
            }
        }
    }

    pub fn close(&self) {
        *self.is_closed.lock().unwrap() = true;
        let _ = fs::remove_dir_all(self.work());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_a_file() -> (TempDir, Cache, Blob) {
        let folder = TempDir::new().unwrap();
        let cache = Cache::open(folder.path()).unwrap();
        let blob = keep_right(&cache);
        (folder, cache, blob)
    }

    fn keep_right(cache: &Cache) -> Blob {
        let mut file = cache.temporary().unwrap();
        file.write_all(b"right").unwrap();
        cache.keep(file).unwrap()
    }

    #[test]
    fn damage_shows_to_its_reader_even_after_a_repair() {
        let (_folder, cache, blob) = with_a_file();
        fs::write(&blob.path, "wrong").unwrap();
        assert!(keep_right(&cache).ensure_intact().is_ok());
        assert!(blob.ensure_intact().is_err());
    }

    #[test]
    fn a_file_that_another_command_adds_again_stays_intact() {
        let (folder, _cache, blob) = with_a_file();
        keep_right(&Cache::open(folder.path()).unwrap());
        assert!(blob.ensure_intact().is_ok());
    }

    #[test]
    fn a_file_that_changes_while_it_is_in_use_is_a_fault_and_then_a_miss() {
        let (_folder, cache, blob) = with_a_file();
        fs::write(&blob.path, "wrong").unwrap();
        assert!(blob.ensure_intact().is_err());
        assert!(cache.blob(&blob.sha256).is_none());
    }

    #[test]
    fn a_file_that_another_command_uses_stays_intact() {
        let (folder, _cache, blob) = with_a_file();
        Cache::open(folder.path())
            .unwrap()
            .blob(&blob.sha256)
            .unwrap();
        assert!(blob.ensure_intact().is_ok());
    }
}
