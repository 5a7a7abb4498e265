//! The system calls that a sandbox may make, as two filters for the kernel.

use std::collections::HashMap;

use anyhow::{Context, Result};
use rustix::io::Errno;
use seccompiler::TargetArch;
use serde_json::{Value, json};

use crate::model::package::base::Arch;

const CALLS: &str = include_str!("system_calls.txt");
/// The flags of `clone` that make a namespace: mount, cgroup, UTS, IPC, user, pid and network.
const NEW_NAMESPACES: [u32; 7] = [
    0x2_0000,
    0x200_0000,
    0x400_0000,
    0x800_0000,
    0x1000_0000,
    0x2000_0000,
    0x4000_0000,
];
/// Unix, IPv4, IPv6 and netlink.
const SOCKET_FAMILIES: [u32; 4] = [1, 2, 10, 16];
/// Plain Linux, and the value that only asks.
const PERSONALITIES: [u32; 2] = [0, u32::MAX];

fn rules_under(heading: &str) -> Vec<Value> {
    let (mut rules, mut is_inside) = (Vec::new(), false);
    for line in CALLS.lines().filter(|line| !line.starts_with('#')) {
        if line.starts_with('[') {
            is_inside = line == heading;
        } else if is_inside {
            rules.extend(line.split_whitespace().map(|call| json!({"syscall": call})));
        }
    }
    rules
}

fn first_argument(comparison: Value, value: u32) -> Value {
    json!({"index": 0, "type": "dword", "op": comparison, "val": value})
}

fn refused() -> Vec<Value> {
    let mut rules = rules_under("[refused]");
    for flag in NEW_NAMESPACES {
        rules.push(
            json!({"syscall": "clone", "args": [first_argument(json!({"masked_eq": flag}), flag)]}),
        );
    }
    for (call, allowed) in [
        ("socket", &SOCKET_FAMILIES[..]),
        ("personality", &PERSONALITIES),
    ] {
        let is_other = Vec::from_iter(
            allowed
                .iter()
                .map(|value| first_argument(json!("ne"), *value)),
        );
        rules.push(json!({"syscall": call, "args": is_other}));
    }
    rules
}

/// In the order to install them. The first lets through only what is listed, and calls all else
/// unknown, so that programs fall back on older calls. The second, which wins, refuses.
pub fn filters(arch: Arch) -> Result<[Vec<u8>; 2]> {
    let mut allowed = rules_under("[allowed]");
    let target = match arch {
        Arch::Amd64 => {
            allowed.extend(rules_under("[allowed on amd64]"));
            TargetArch::x86_64
        }
        Arch::Arm64 => TargetArch::aarch64,
    };
    let fail = |error: Errno| json!({"errno": error.raw_os_error()});
    let both = json!({
        "allowed": {"match_action": "allow", "mismatch_action": fail(Errno::NOSYS), "filter": allowed},
        "refused": {"match_action": fail(Errno::PERM), "mismatch_action": "allow", "filter": refused()},
    });
    let compiled: HashMap<_, _> =
        seccompiler::compile_from_json(both.to_string().as_bytes(), target)
            .context("cannot compile the seccomp filter")?;
    Ok(["allowed", "refused"].map(|name| {
        let mut bytes = Vec::new();
        for step in &compiled[name] {
            bytes.extend(step.code.to_ne_bytes());
            bytes.extend([step.jt, step.jf]);
            bytes.extend(step.k.to_ne_bytes());
        }
        bytes
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_call_is_known_on_both_cpus() {
        for arch in [Arch::Amd64, Arch::Arm64] {
            assert!(
                filters(arch)
                    .unwrap()
                    .iter()
                    .all(|filter| filter.len() > 800)
            );
        }
    }
}
