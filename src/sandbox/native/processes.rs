//! A sandbox's processes, as the host sees them.

use std::fs;
use std::path::Path;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::host::files::children;

/// `first` and all below it, parents before their children.
pub fn descendants(first: u32) -> Vec<u32> {
    let (mut found, mut next) = (vec![first], 0);
    while let Some(pid) = found.get(next).copied() {
        for thread in children(Path::new(&format!("/proc/{pid}/task"))) {
            let listed = fs::read_to_string(thread.join("children")).unwrap_or_default();
            found.extend(
                listed
                    .split_whitespace()
                    .filter_map(|child| child.parse::<u32>().ok()),
            );
        }
        next += 1;
    }
    found
}

fn is_alive(pid: u32) -> bool {
    fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| !line.is_empty())
}

/// Ends the sandbox that `launched` leads, and waits a little for all of it to go.
pub fn end(launched: u32) {
    let all = descendants(launched);
    if let Some(group) = Pid::from_raw(launched as i32) {
        let _ = kill_process_group(group, Signal::KILL);
    }
    for _ in 0..500 {
        if !all.iter().copied().any(is_alive) {
            return;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}
