//! Injects faults into real commands at random moments, and counts the harm. Arguments: faults, seed.

mod episode;
mod faults;
mod leftovers;
mod rig;
#[allow(
    dead_code,
    unused_imports,
    unused_macros,
    reason = "the portable tests use more of it"
)]
#[path = "../cli/support/mod.rs"]
mod support;
mod tally;

use std::process::{Command, ExitCode, Stdio};

use tempfile::TempDir;

use crate::episode::Episode;
use crate::faults::DISK_BYTES;
use crate::rig::Rig;
use crate::support::{Engine, Ran};
use crate::tally::Tally;

/// Set in the process that soaks one engine.
const ENGINE: &str = "PROBE_SOAK_ENGINE";
const EPISODES_BETWEEN_GCS: u32 = 20;

fn soak(engine: Engine, faults: u32, seed: u64) -> Tally {
    let mut rig = Rig::set_up(engine, seed);
    let mut episodes = 0;
    while rig.tally.faults() < faults {
        Episode::new(&mut rig).play(faults);
        episodes += 1;
        if episodes % EPISODES_BETWEEN_GCS == 0 || rig.tally.faults() == faults {
            rig.count_what_gc_leaves();
            eprintln!("{engine:?}: {} of {faults} faults", rig.tally.faults());
        }
    }
    rig.tally
}

/// Each engine gets a process, so that its orphans can be told apart, and a small disk to fill.
fn soak_both(faults: u32, seed: u64) -> Tally {
    let mut running = Vec::new();
    // A command takes three times as long on Docker, so the two end together.
    for (engine, share) in [("docker", faults / 4), ("native", faults - faults / 4)] {
        let disk = TempDir::with_prefix("probe-soak-").unwrap();
        let process = Command::new("unshare")
            .args(["--mount", "sh", "-ec"])
            .arg(format!(
                r#"mount -t tmpfs -o size={DISK_BYTES} soak "$TMPDIR"; exec "$0" "$@""#
            ))
            .arg(std::env::current_exe().unwrap())
            .args([share.to_string(), seed.to_string()])
            .env(ENGINE, engine)
            .env("TMPDIR", disk.path())
            .env("PROBE_TEST_CACHE", disk.path().join("cache"))
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        running.push((process, disk));
    }
    let mut tally = Tally::default();
    for (process, _disk) in running {
        let ran = Ran::from(process.wait_with_output().unwrap()).exits(0);
        tally.add(serde_json::from_str(&ran.stdout).unwrap());
    }
    tally
}

fn main() -> ExitCode {
    let mut numbers = std::env::args()
        .skip(1)
        .map(|text| text.parse::<u32>().expect("FAULTS and SEED are numbers"));
    let (faults, seed) = (
        numbers.next().unwrap_or(1000),
        numbers.next().unwrap_or(0).into(),
    );
    let engine = match std::env::var(ENGINE).as_deref() {
        Ok("docker") => Engine::Docker,
        Ok(_) => Engine::Native,
        Err(_) => {
            let tally = soak_both(faults, seed);
            print!("{tally}");
            return ExitCode::from(u8::from(tally.shows_harm()));
        }
    };
    println!(
        "{}",
        serde_json::to_string(&soak(engine, faults, seed)).unwrap()
    );
    ExitCode::SUCCESS
}
