//! What every sandbox is. Engines, records, kits and posts all take it from here.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::model::limits::MIB;
use crate::model::package::base::Libc;
use crate::model::package::base::PREFIX;
use crate::model::trial::resources::{HeldBy, InForce, Limits};
use crate::python::local_base;

/// The isolation that nothing turns off. The watchdog checks it from inside each sandbox.
pub struct Isolation {
    pub network: &'static str,
    pub read_only_root: bool,
    pub uid: u32,
    /// Those that are kept.
    pub capabilities: &'static [&'static str],
    pub no_new_privileges: bool,
    pub hostname: &'static str,
    /// The one writable folder, where commands start.
    pub scratch: &'static str,
    pub open_files: u64,
}

pub const ISOLATION: Isolation = Isolation {
    network: "none",
    read_only_root: true,
    uid: 65532,
    capabilities: &[],
    no_new_privileges: true,
    hostname: "localhost",
    scratch: "/tmp",
    open_files: 4096,
};

pub const LOCALE: &str = "C.UTF-8";

impl Isolation {
    pub fn user(&self) -> String {
        format!("{0}:{0}", self.uid)
    }
}

/// A command's whole environment: the base's own variables, then ours.
pub fn variables(mut of_base: BTreeMap<String, String>) -> BTreeMap<String, String> {
    let base_path = of_base.get("PATH").map_or(local_base::PATH, String::as_str);
    of_base.insert("PATH".into(), format!("{PREFIX}/bin:{base_path}"));
    of_base.insert("HOME".into(), ISOLATION.scratch.into());
    of_base.insert("LANG".into(), LOCALE.into());
    of_base
}

/// From glibc 2.41 on, a library that asks for an executable stack does not load without this.
/// Many older wheels have one.
pub fn variables_for(libc: Libc) -> Option<(String, String)> {
    matches!(libc, Libc::Glibc(41..))
        .then(|| ("GLIBC_TUNABLES".into(), "glibc.rtld.execstack=2".into()))
}

pub const ACCOUNT_FILES: [&str; 2] = ["/etc/passwd", "/etc/group"];

/// Adds the sandbox's user to the text of each of those files, since programs ask for its name.
pub fn with_our_account([passwd, group]: [String; 2]) -> [String; 2] {
    let Isolation { uid, scratch, .. } = ISOLATION;
    [
        (
            passwd,
            format!("probe:x:{uid}:{uid}:probe:{scratch}:/bin/sh"),
        ),
        (group, format!("probe:x:{uid}:")),
    ]
    .map(|(text, line)| {
        String::from_iter(
            text.lines()
                .chain([line.as_str()])
                .map(|line| format!("{line}\n")),
        )
    })
}

/// What a sandbox read of its own limits. `None` is no limit.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Inside {
    /// The kinds of isolation that were missing. With any, the command was not started.
    pub missing: Vec<String>,
    pub memory: Option<u64>,
    pub swap: Option<u64>,
    pub cpus: Option<f64>,
    pub pids: Option<u64>,
    pub tmp: Option<u64>,
    /// Filled in by the host, for limits that no cgroup holds.
    #[serde(skip)]
    pub held_by: BTreeMap<String, HeldBy>,
}

/// Compares what was asked for with what the sandbox read from inside.
pub fn in_force(asked: &Limits, inside: &Inside) -> InForce {
    // The kernel rounds sizes to pages.
    let about = |seen: Option<u64>, asked: u64| seen.is_some_and(|seen| seen.abs_diff(asked) < MIB);
    let memory = about(inside.memory, asked.memory);
    let swap = inside.swap == Some(0);
    let cpus = inside
        .cpus
        .is_some_and(|seen| (seen - asked.cpus).abs() < 0.01);
    let pids = inside.pids == Some(asked.pids);
    let tmp = about(inside.tmp, asked.tmp);
    let mut not_applied = Vec::new();
    for (name, applied) in [
        ("memory", memory),
        ("swap", swap),
        ("cpus", cpus),
        ("pids", pids),
        ("tmp", tmp),
    ] {
        if !applied {
            not_applied.push(name.to_owned());
        }
    }
    InForce {
        network: ISOLATION.network.into(),
        read_only_root: ISOLATION.read_only_root,
        user: ISOLATION.user(),
        capabilities: ISOLATION
            .capabilities
            .iter()
            .map(ToString::to_string)
            .collect(),
        no_new_privileges: ISOLATION.no_new_privileges,
        timeout: asked.timeout,
        memory: memory.then_some(asked.memory),
        swap: swap.then_some(0),
        cpus: cpus.then_some(asked.cpus),
        pids: pids.then_some(asked.pids),
        tmp: tmp.then_some(asked.tmp),
        warnings: asked.warnings.clone(),
        not_applied,
        held_by: inside.held_by.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dropped_limit_is_not_listed_as_applied() {
        let inside = Inside {
            swap: Some(0),
            cpus: Some(1.0),
            pids: Some(4096),
            tmp: Some(64 * MIB),
            ..Inside::default()
        };
        let in_force = in_force(&Limits::default(), &inside);
        assert_eq!(in_force.not_applied, ["memory", "pids"]);
        assert_eq!(
            (in_force.memory, in_force.pids, in_force.cpus),
            (None, None, Some(1.0))
        );
    }
}
