//! What exists that a command might have left. Each list is compared with the one from before.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::{WaitOptions, wait};

use crate::support::{docker, shared_cache};

pub type Names = BTreeSet<String>;

/// What was killed gets this long to go.
const PATIENCE: Duration = Duration::from_secs(10);

fn lines(text: &str) -> Names {
    text.lines().map(String::from).collect()
}

fn names_in(folder: impl AsRef<Path>) -> Names {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .map(|entry| entry.path().display().to_string())
        .collect()
}

pub fn containers() -> Names {
    lines(&docker("ps --all --quiet"))
}

pub fn images() -> Names {
    lines(&docker("images --all --quiet"))
}

pub fn mounts() -> Names {
    lines(&fs::read_to_string("/proc/self/mounts").unwrap())
}

pub fn work_folders() -> Names {
    names_in(shared_cache().join("work"))
}

/// Those of `probe`, below ours.
pub fn cgroups() -> Names {
    let mut found = Names::new();
    for line in fs::read_to_string("/proc/self/cgroup").unwrap().lines() {
        if let [_, controller, own] = line.splitn(3, ':').collect::<Vec<_>>()[..] {
            found.extend(names_in(format!("/sys/fs/cgroup/{controller}{own}")));
        }
    }
    found.retain(|path| path.rsplit('/').next().unwrap().starts_with("probe-"));
    found
}

pub fn children_of(pid: u32) -> Names {
    let mut children = Names::new();
    for thread in names_in(format!("/proc/{pid}/task")) {
        let listed = fs::read_to_string(format!("{thread}/children")).unwrap_or_default();
        children.extend(listed.split_whitespace().map(String::from));
    }
    children
}

/// Orphans come to this process, so call it while no command is running.
pub fn processes() -> Names {
    while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
    let mut named = Names::new();
    for pid in children_of(std::process::id()) {
        let name = fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default();
        named.insert(format!("{pid} {}", name.trim()));
    }
    named
}

/// What is new in `list` and stays. It then counts as known, so that it is counted once.
pub fn staying(known: &mut Names, list: fn() -> Names) -> Names {
    let began = Instant::now();
    loop {
        let new = &list() - known;
        if new.is_empty() || began.elapsed() > PATIENCE {
            known.extend(new.clone());
            return new;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}
