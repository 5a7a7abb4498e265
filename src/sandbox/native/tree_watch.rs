//! Has the kernel watch trees, so that a large one need not be looked through after every run.

use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::io::ioctl_fionread;
use walkdir::WalkDir;

const CHANGES: WatchFlags = WatchFlags::ALL_EVENTS
    .difference(WatchFlags::ACCESS)
    .difference(WatchFlags::OPEN)
    .difference(WatchFlags::CLOSE_NOWRITE);

/// Holds `None` where the user has no inotify instance left.
pub struct TreeWatch(Option<OwnedFd>);

impl TreeWatch {
    pub fn open() -> Self {
        Self(inotify::init(CreateFlags::CLOEXEC).ok())
    }

    /// Gives whether all of the tree is now watched.
    pub fn add(&self, root: &Path) -> bool {
        let Some(watch) = &self.0 else {
            return false;
        };
        WalkDir::new(root).into_iter().all(|found| {
            found.is_ok_and(|found| {
                !found.file_type().is_dir()
                    || inotify::add_watch(watch, found.path(), CHANGES).is_ok()
            })
        })
    }

    /// Whether no watched tree has changed. Events are never read, so after one this stays false.
    pub fn is_quiet(&self) -> bool {
        self.0
            .as_ref()
            .is_some_and(|watch| ioctl_fionread(watch) == Ok(0))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::TempDir;

    use super::*;

    #[test]
    fn reading_is_no_change_and_writing_is() {
        let root = TempDir::new().unwrap();
        let module = root.path().join("usr/lib/os.py");
        fs::create_dir_all(module.parent().unwrap()).unwrap();
        let file = fs::File::create(&module).unwrap();
        let watch = TreeWatch::open();
        assert!(watch.add(root.path()));
        fs::read(&module).unwrap();
        assert!(watch.is_quiet());
        file.set_len(1).unwrap();
        assert!(!watch.is_quiet());
    }
}
