//! What lasts for all of one engine's soak: the dice, the relay, and what was there before.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fastrand::Rng;

use crate::leftovers::{self, Names};
use crate::support::relay::{Act, Relay};
use crate::support::{Engine, Run, World};
use crate::tally::{Harm, Tally};

pub struct Rig {
    pub engine: Engine,
    pub dice: Rng,
    pub tally: Tally,
    /// About how long a command takes, and so how late a fault may come.
    pub command_time: Duration,
    relay: Relay,
    engine_is_down: Arc<AtomicBool>,
    known: BTreeMap<Harm, Names>,
}

/// The other engine's soak is running too, so each looks only at its own kind.
fn lister(harm: Harm, engine: Engine) -> fn() -> Names {
    match (harm, engine) {
        (Harm::ContainerLeft, Engine::Docker) => leftovers::containers,
        (Harm::ImageLeft, Engine::Docker) => leftovers::images,
        (Harm::CgroupLeft, Engine::Native) => leftovers::cgroups,
        (Harm::MountLeft, _) => leftovers::mounts,
        (Harm::ProcessLeft, _) => leftovers::processes,
        (Harm::WorkFolderLeft, _) => leftovers::work_folders,
        _ => Names::new,
    }
}

impl Rig {
    pub fn set_up(engine: Engine, seed: u64) -> Self {
        engine.choose();
        rustix::process::set_child_subreaper(Some(rustix::process::getpid())).unwrap();
        let engine_is_down = Arc::new(AtomicBool::new(false));
        let is_down = engine_is_down.clone();
        let relay = Relay::start(move |_| match is_down.load(Ordering::SeqCst) {
            true => Act::Cut,
            false => Act::Pass,
        });
        let mut known = BTreeMap::new();
        for harm in [
            Harm::ContainerLeft,
            Harm::ImageLeft,
            Harm::CgroupLeft,
            Harm::MountLeft,
        ] {
            known.insert(harm, lister(harm, engine)());
        }
        Self {
            engine,
            dice: Rng::with_seed(2 * seed + engine as u64),
            tally: Tally::default(),
            command_time: Duration::from_secs(5),
            relay,
            engine_is_down,
            known,
        }
    }

    pub fn command(&self, world: &World, arguments: &str) -> Command {
        let mut command = world.command(arguments);
        command
            .env("PROBE_NAMESPACE", "probe-soak")
            .env("DOCKER_HOST", self.relay.host());
        command
    }

    pub fn set_engine_down(&self, is_down: bool) {
        self.engine_is_down.store(is_down, Ordering::SeqCst);
        if is_down {
            self.relay.drop_connections();
        }
    }

    pub fn count_left(&mut self, harms: &[Harm]) {
        for harm in harms {
            let known = self.known.entry(*harm).or_default();
            for name in leftovers::staying(known, lister(*harm, self.engine)) {
                self.tally.count(*harm, name);
            }
        }
    }

    /// The cache is spared, so that the base need not be downloaded again.
    pub fn count_what_gc_leaves(&mut self) {
        self.command(&World::with(""), "gc --cache unused")
            .ran()
            .exits(0);
        self.tally.context = "gc".into();
        self.count_left(&[Harm::ImageLeft]);
    }
}
