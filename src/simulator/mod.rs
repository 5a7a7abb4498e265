//! Random histories of commands, on fakes, in worlds whose truth is known. After each step the
//! five laws of docs/evidence.md are checked against that truth.

mod answers;
mod commands;
mod history;
mod news;
mod reports;
mod snapshot;
mod soundness;
mod stability;
mod world;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use history::Simulation;
use tokio::runtime::{Builder, Runtime};

use crate::host::system::variable;
use crate::ops::fake::FakeMachine;

const QUICK_HISTORIES: u64 = 300;
/// Seeds that reach rare turns: flakiness found late in a recheck, a blocked release that
/// gets a verdict, a blame made twice, a side of a bound whose dependency was yanked, and a commit
/// run under an experiment of which no release could be installed.
const RARE_HISTORIES: [u64; 13] = [
    63612, 1505, 9978, 20947, 21278, 4043, 5177, 7873, 9490, 11591, 12972, 14656, 93874,
];

/// A triage sets a timer for its budget. Nothing drives this runtime, so the timer never fires.
static TIMERS: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());

/// How many broken histories end the run: by default, enough to choose a short one to read.
fn most_broken() -> usize {
    variable("PROBE_SIMULATE_UNTIL").map_or(10, |count| count.parse().unwrap())
}

/// `PROBE_SIMULATE=A..B` runs those seeds in place of the first few hundred.
fn seeds() -> std::ops::Range<u64> {
    let Some(asked) = variable("PROBE_SIMULATE") else {
        return 0..QUICK_HISTORIES;
    };
    let (first, end) = asked
        .split_once("..")
        .expect("PROBE_SIMULATE is written A..B");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn no_history_breaks_a_law() {
    let _inside = TIMERS.enter();
    let (seeds, mut checked) = (seeds(), BTreeMap::new());
    let blank = FakeMachine::new(|_| anyhow::bail!("each world brings its own script"));
    let mut broken = Vec::new();
    for seed in seeds.clone() {
        let mut simulation = Simulation::new(seed, &blank);
        if let Err(law) = simulation.run() {
            broken.push((simulation.log(), format!("seed {seed}: {law:#}")));
        }
        if broken.len() == most_broken() {
            break;
        }
        for (what, count) in simulation.checked.take() {
            *checked.entry(what).or_insert(0) += count;
        }
    }
    if let Some((log, law)) = broken.iter().min_by_key(|(log, _)| log.len()) {
        let first_lines = Vec::from_iter(broken.iter().filter_map(|(_, law)| law.lines().next()));
        panic!(
            "{}\n\nThe shortest:\n{}\n{law}",
            first_lines.join("\n"),
            log.join("\n")
        );
    }
    println!(
        "{} histories broke no law. Checked: {checked:#?}",
        seeds.end - seeds.start
    );
    // A simulator whose commands found nothing would pass as well.
    if seeds.end - seeds.start >= QUICK_HISTORIES {
        let kinds = soundness::KINDS_OF_CLAIM
            .iter()
            .chain(&answers::KINDS_OF_CLAIM);
        for what in kinds.chain(&[news::OWED_NEWS]) {
            assert!(checked.contains_key(what), "no {what} was ever checked");
        }
    }
}

#[test]
fn rare_histories_break_no_law() {
    let _inside = TIMERS.enter();
    let blank = FakeMachine::new(|_| anyhow::bail!("each world brings its own script"));
    for seed in RARE_HISTORIES {
        Simulation::new(seed, &blank)
            .run()
            .unwrap_or_else(|law| panic!("seed {seed}: {law:#}"));
    }
}
