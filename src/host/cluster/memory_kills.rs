//! Whether the kernel has killed something because this container as a whole was out of memory.

use std::fs;

/// A container sees its own cgroup at the root. One of these exists, by the version of cgroups.
const COUNTERS: [&str; 2] = [
    "/sys/fs/cgroup/memory.events.local",
    "/sys/fs/cgroup/memory/memory.oom_control",
];

pub fn count() -> u64 {
    let mut kills = 0;
    for path in COUNTERS {
        for line in fs::read_to_string(path).unwrap_or_default().lines() {
            if let Some(count) = line.strip_prefix("oom_kill ") {
                kills += count.parse().unwrap_or(0);
            }
        }
    }
    kills
}
