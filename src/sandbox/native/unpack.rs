//! Unpacks a tar into a folder that will be a sandbox's root, or a layer of one.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use tar::{Entry, EntryType};

use crate::host::files::children;

const MOST_LINKS: u32 = 40;
const WHITEOUT: &str = ".wh.";
const OPAQUE: &str = ".wh..wh..opq";

/// Links are followed as the sandbox would follow them, so that none leads out of the root.
pub struct Unpacker<'a> {
    root: &'a Path,
    /// The root whose links decide where a path leads: the base, for a layer on one.
    linked: &'a Path,
    /// For each folder named in the tar, the one that was made for it.
    folders: HashMap<PathBuf, PathBuf>,
    /// `Some` for an image's layer, which can delete what lies below but not what it wrote.
    written: Option<HashSet<PathBuf>>,
}

fn invalid(why: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}

fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// Open to the sandbox's user, whatever the umask.
pub fn make_folder(path: &Path) -> io::Result<()> {
    if !path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        remove(path)?;
        fs::create_dir(path)?;
        fs::set_permissions(path, Permissions::from_mode(0o755))?;
    }
    Ok(())
}

/// Adds `path` to `resolved`, which is relative to `root` and holds no link.
fn resolve(root: &Path, path: &Path, resolved: &mut PathBuf, links: &mut u32) -> io::Result<()> {
    for part in path.components() {
        match part {
            Component::RootDir => resolved.clear(),
            Component::ParentDir => drop(resolved.pop()),
            Component::CurDir | Component::Prefix(_) => {}
            Component::Normal(name) => match fs::read_link(root.join(&resolved).join(name)) {
                Ok(_) if *links == MOST_LINKS => {
                    return Err(invalid(format!("{} is a circle of links", path.display())));
                }
                Ok(target) => {
                    *links += 1;
                    resolve(root, &target, resolved, links)?;
                }
                Err(_) => resolved.push(name),
            },
        }
    }
    Ok(())
}

impl<'a> Unpacker<'a> {
    pub fn of_layer(root: &'a Path, base: &'a Path) -> Self {
        Self {
            root,
            linked: base,
            folders: HashMap::new(),
            written: None,
        }
    }

    /// For one of an image's layers, on top of those that `root` already holds.
    pub fn of_image(root: &'a Path) -> Self {
        Self {
            written: Some(HashSet::new()),
            ..Self::of_layer(root, root)
        }
    }

    pub fn unpack(mut self, tar: impl Read) -> io::Result<()> {
        let mut archive = tar::Archive::new(tar);
        for entry in archive.entries()? {
            self.add(entry?)?;
        }
        // The writer may still be sending the closing blocks.
        io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop)
    }

    fn folder(&mut self, path: &Path) -> io::Result<PathBuf> {
        if let Some(made) = self.folders.get(path) {
            return Ok(made.clone());
        }
        let mut resolved = PathBuf::new();
        resolve(self.linked, path, &mut resolved, &mut 0)?;
        let mut made = self.root.to_owned();
        for name in &resolved {
            made.push(name);
            make_folder(&made)?;
            self.note_written(&made);
        }
        self.folders.insert(path.into(), made.clone());
        Ok(made)
    }

    fn note_written(&mut self, path: &Path) {
        if let Some(written) = &mut self.written {
            written.insert(path.into());
        }
    }

    /// Removes what is at `path`. Any folder that was reached through it is then unknown.
    fn clear(&mut self, path: &Path) -> io::Result<()> {
        if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
            self.folders.clear();
        }
        remove(path)
    }

    fn clear_lower_layers(&mut self, folder: &Path) -> io::Result<()> {
        for child in children(folder) {
            if !self.written.iter().any(|written| written.contains(&child)) {
                self.clear(&child)?;
            } else if child.symlink_metadata()?.is_dir() {
                self.clear_lower_layers(&child)?;
            }
        }
        Ok(())
    }

    /// Gives whether `name` was a whiteout: a layer's order to delete.
    fn obey_whiteout(&mut self, folder: &Path, name: &OsStr) -> io::Result<bool> {
        let hidden = name.to_str().and_then(|name| name.strip_prefix(WHITEOUT));
        match hidden.filter(|_| self.written.is_some()) {
            None => return Ok(false),
            Some(_) if name == OPAQUE => self.clear_lower_layers(folder)?,
            Some("" | "." | "..") => {}
            Some(hidden) => self.clear(&folder.join(hidden))?,
        }
        Ok(true)
    }

    fn add(&mut self, mut entry: Entry<impl Read>) -> io::Result<()> {
        let named = entry.path()?.into_owned();
        let (Some(parent), Some(name)) = (named.parent(), named.file_name()) else {
            return Ok(());
        };
        let (kind, mode) = (entry.header().entry_type(), entry.header().mode()? & 0o1777);
        if kind.is_dir() && self.written.is_none() {
            return self.folder(&named).map(drop);
        }
        let folder = self.folder(parent)?;
        if self.obey_whiteout(&folder, name)? {
            return Ok(());
        }
        let path = folder.join(name);
        self.note_written(&path);
        if !(kind.is_dir() && path.symlink_metadata().is_ok_and(|found| found.is_dir())) {
            self.clear(&path)?;
        }
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        match kind {
            EntryType::Directory => {
                make_folder(&path)?;
                fs::set_permissions(&path, Permissions::from_mode(mode | 0o700))
            }
            EntryType::Symlink => {
                self.folders.clear();
                symlink(target, &path)
            }
            EntryType::Link => {
                let (Some(parent), Some(name)) = (target.parent(), target.file_name()) else {
                    return Err(invalid(format!("{} is a link to nothing", named.display())));
                };
                let original = self.folder(parent)?.join(name);
                self.folders.clear();
                fs::hard_link(original, &path)
            }
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let mut file = File::create_new(&path)?;
                io::copy(&mut entry, &mut file)?;
                file.set_permissions(Permissions::from_mode(mode | 0o400))?;
                let seconds = entry.header().mtime().unwrap_or(0).min(u32::MAX.into());
                file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds))
            }
            // Devices and pipes have no place in a read-only root.
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::host::tree_tar::TreeTar;

    /// Each entry is a file, or `link>target`.
    fn tar(entries: &[&str]) -> Vec<u8> {
        let mut tar = TreeTar::new(Vec::new());
        for entry in entries {
            tar.assume_parents(entry.split('>').next().unwrap());
            match entry.split_once('>') {
                Some((path, target)) => tar.link(path, target).unwrap(),
                None => tar.file(entry, false, b"x").unwrap(),
            }
        }
        tar.finish().unwrap()
    }

    fn image(layers: &[&[&str]]) -> TempDir {
        let root = TempDir::new().unwrap();
        for layer in layers {
            Unpacker::of_image(root.path())
                .unpack(&tar(layer)[..])
                .unwrap();
        }
        root
    }

    fn files(root: &TempDir) -> Vec<String> {
        let found = walkdir::WalkDir::new(root)
            .sort_by_file_name()
            .into_iter()
            .flatten();
        found
            .filter(|found| found.file_type().is_file())
            .map(|found| {
                found
                    .path()
                    .strip_prefix(root)
                    .unwrap()
                    .display()
                    .to_string()
            })
            .collect()
    }

    #[test]
    fn an_absolute_link_stays_in_the_root() {
        let outside = TempDir::new().unwrap();
        let root = image(&[&[&format!("out>{}", outside.path().display()), "out/a"]]);
        assert_eq!((files(&outside).len(), files(&root).len()), (0, 1));
    }

    #[test]
    fn a_link_that_climbs_stops_at_the_root() {
        assert_eq!(files(&image(&[&["up>../../..", "up/a"]])), ["a"]);
    }

    #[test]
    fn a_folder_that_becomes_a_link_is_followed_afresh() {
        assert_eq!(files(&image(&[&["a/old", "a>/b", "a/new"]])), ["b/new"]);
    }

    #[test]
    fn a_whiteout_deletes_from_lower_layers() {
        assert_eq!(files(&image(&[&["a/b", "c"], &[".wh.a", ".wh..."]])), ["c"]);
    }

    #[test]
    fn an_opaque_folder_keeps_only_its_own_layer() {
        let root = image(&[&["a/old", "a/in/old"], &["a/in/new", "a/.wh..wh..opq"]]);
        assert_eq!(files(&root), ["a/in/new"]);
    }

    #[test]
    fn a_layer_follows_the_links_of_its_base() {
        let (base, layer) = (image(&[&["lib>usr/lib"]]), TempDir::new().unwrap());
        Unpacker::of_layer(layer.path(), base.path())
            .unpack(&tar(&["lib/a"])[..])
            .unwrap();
        assert_eq!(files(&layer), ["usr/lib/a"]);
    }

    #[test]
    fn a_circle_of_links_is_an_error() {
        let root = TempDir::new().unwrap();
        let unpacked = Unpacker::of_image(root.path()).unpack(&tar(&["a>a", "a/b"])[..]);
        assert!(unpacked.unwrap_err().to_string().contains("circle"));
    }
}
