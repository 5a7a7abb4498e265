//! The faults, and how each is put into a running command.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use fastrand::Rng;
use rustix::fs::statvfs;
use rustix::io::Errno;
use rustix::mount::{MountFlags, mount_remount};
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::leftovers::children_of;
use crate::rig::Rig;
use crate::support::index::Damage;
use crate::support::{Engine, World, shared_cache};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Fault {
    Sigint,
    Sigterm,
    Sigkill,
    DroppedEngine,
    FlappingIndex,
    FullDisk,
    DamagedCache,
}

pub const FAULTS: [Fault; 7] = [
    Fault::Sigint,
    Fault::Sigterm,
    Fault::Sigkill,
    Fault::DroppedEngine,
    Fault::FlappingIndex,
    Fault::FullDisk,
    Fault::DamagedCache,
];

/// A command in which a fault is about to happen.
pub struct Victim<'a> {
    pub process: &'a mut Child,
    pub world: &'a World,
    /// Only what the cache has used since then is worth damaging.
    pub since: SystemTime,
}

fn signal(pid: u32, signal: Signal) -> bool {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).is_ok()
}

/// That of the store and the cache, which is a tmpfs of the soak's own.
pub const DISK_BYTES: u64 = 3 << 30;

fn resize_disk(bytes: u64) -> rustix::io::Result<()> {
    mount_remount(
        std::env::temp_dir(),
        MountFlags::empty(),
        format!("size={bytes}").as_str(),
    )
}

/// It shrinks the disk, since filling it takes longer than a command.
/// Up to a few pages stay free, so that a write can also stop halfway.
fn fill_disk(dice: &mut Rng) {
    let spared = dice.u64(0..4);
    loop {
        let disk = statvfs(std::env::temp_dir()).unwrap();
        match resize_disk((disk.f_blocks - disk.f_bfree + spared) * disk.f_frsize) {
            // The command took more room meanwhile.
            Err(Errno::INVAL) => {}
            other => return other.unwrap(),
        }
    }
}

/// The files below `folder`, at most `depth` down.
fn files_in(folder: &Path, depth: usize) -> Vec<walkdir::DirEntry> {
    let entries = WalkDir::new(folder).max_depth(depth).into_iter().flatten();
    entries
        .filter(|entry| entry.file_type().is_file())
        .collect()
}

/// A download, a note or any file of a tree, of those that are in use.
fn file_to_damage(dice: &mut Rng, since: SystemTime) -> Option<PathBuf> {
    let kind = dice.choice(["files", "notes", "trees"])?;
    let mut used = files_in(&shared_cache().join(kind), 2);
    used.retain(|entry| {
        fs::metadata(entry.path())
            .and_then(|file| file.modified())
            .is_ok_and(|time| time >= since)
    });
    let mut chosen = dice.choice(used)?;
    if kind == "trees" {
        chosen = dice.choice(files_in(chosen.path().parent()?, usize::MAX))?;
    }
    Some(chosen.into_path())
}

fn damage_cache(dice: &mut Rng, since: SystemTime) -> Option<String> {
    let path = file_to_damage(dice, since)?;
    let mut bytes = fs::read(&path).ok().filter(|bytes| !bytes.is_empty())?;
    let at = dice.usize(..bytes.len());
    let way = dice.choice(["removed", "cut short", "altered"])?;
    match way {
        "removed" => fs::remove_file(&path).ok()?,
        "cut short" => fs::write(&path, &bytes[..at]).ok()?,
        _ => {
            bytes[at] ^= 1;
            fs::write(&path, bytes).ok()?;
        }
    }
    Some(format!("{} {way}", path.display()))
}

impl Victim<'_> {
    fn is_running(&mut self) -> bool {
        self.process.try_wait().unwrap().is_none()
    }

    /// The index is asked early on, so the moment is that of one of the first requests.
    fn flap_index(&mut self, dice: &mut Rng) -> Option<String> {
        let index = &self.world.index;
        let passed = index.state().requests.len() + dice.usize(0..4);
        while index.state().requests.len() < passed && self.is_running() {
            sleep(Duration::from_millis(1));
        }
        let mut statuses = Vec::new();
        for _ in 0..dice.usize(1..8) {
            statuses.extend(dice.choice([429, 500, 502, 503]));
            index.state().damage.extend(
                dice.choice([Damage::Truncated, Damage::Altered])
                    .filter(|_| dice.bool()),
            );
        }
        index.state().statuses.extend(&statuses);
        while self.is_running() {
            if index.state().statuses.len() < statuses.len() {
                return Some(format!("{statuses:?} from request {passed}"));
            }
            sleep(Duration::from_millis(5));
        }
        None
    }

    /// With no daemon, the nearest thing is to kill a sandbox, or whichever helper is running.
    fn drop_engine(&mut self, rig: &mut Rig) -> Option<String> {
        if rig.engine != Engine::Docker {
            let child = rig.dice.choice(children_of(self.process.id()))?;
            let name = fs::read_to_string(format!("/proc/{child}/comm")).ok()?;
            return signal(child.parse().unwrap(), Signal::KILL)
                .then(|| format!("{} killed", name.trim()));
        }
        let outage = Duration::from_millis(rig.dice.u64(0..1500));
        rig.set_engine_down(true);
        sleep(outage);
        rig.set_engine_down(false);
        Some(format!("for {outage:?}"))
    }

    /// Says what it did, unless the command ended first or there was nothing to hit.
    pub fn suffer(&mut self, fault: Fault, rig: &mut Rig) -> Option<String> {
        if fault == Fault::FlappingIndex {
            return self.flap_index(&mut rig.dice);
        }
        let moment = rig.command_time.mul_f64(rig.dice.f64());
        sleep(moment);
        if !self.is_running() {
            return None;
        }
        let send = |which| signal(self.process.id(), which).then(String::new);
        let detail = match fault {
            Fault::Sigint => send(Signal::INT),
            Fault::Sigterm => send(Signal::TERM),
            Fault::Sigkill => send(Signal::KILL),
            Fault::DroppedEngine => self.drop_engine(rig),
            Fault::DamagedCache => damage_cache(&mut rig.dice, self.since),
            Fault::FullDisk | Fault::FlappingIndex => {
                fill_disk(&mut rig.dice);
                self.is_running().then(String::new)
            }
        };
        Some(format!("at {moment:.2?} {}", detail?))
    }
}

/// Ends what outlasts a moment.
pub fn mend(world: &World) {
    resize_disk(DISK_BYTES).unwrap();
    world.index.state().statuses.clear();
    world.index.state().damage.clear();
}
