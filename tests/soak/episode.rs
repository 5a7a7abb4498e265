//! Two new releases and one store: some commands with a fault each, then one with none.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::mpsc;
use std::time::{Duration, Instant, SystemTime};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::faults::{FAULTS, Fault, Victim, mend};
use crate::rig::Rig;
use crate::support::{PROBE, Ran, Run, World, fields, read_json, wheel};
use crate::tally::Harm;

const SWEEP: &str = "sweep tiny --script p.py --runs 2 --json";
const FAULTY_COMMANDS: u32 = 5;
const LONGEST_COMMAND: Duration = Duration::from_secs(180);

pub struct Episode<'a> {
    rig: &'a mut Rig,
    world: World,
    began: SystemTime,
    /// Each release and its outcome.
    truth: Vec<Value>,
    seen: BTreeMap<PathBuf, Vec<u8>>,
    may_have_leftovers: bool,
}

/// One that does not end is killed by a signal that no fault sends.
fn wait_for_end(mut process: Child) -> Ran {
    let pid = Pid::from_child(&process);
    let has_ended = process.try_wait().unwrap().is_some();
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(process.wait_with_output().unwrap()));
    let output = receiver.recv_timeout(LONGEST_COMMAND).unwrap_or_else(|_| {
        assert!(
            !has_ended,
            "something that a command left holds its output open"
        );
        kill_process(pid, Signal::USR1).unwrap();
        receiver.recv().unwrap()
    });
    let code = output
        .status
        .code()
        .or(output.status.signal().map(|signal| -signal));
    Ran {
        code: code.unwrap(),
        ..output.into()
    }
}

/// Below zero is death by that signal, which comes before `probe` can listen for it.
fn right_exits(fault: Option<Fault>) -> &'static [i32] {
    match fault {
        None => &[0],
        Some(Fault::Sigint) => &[0, 130, -2],
        Some(Fault::Sigterm) => &[0, 130, -15],
        Some(Fault::Sigkill) => &[0, -9],
        Some(_) => &[0, 4],
    }
}

impl<'a> Episode<'a> {
    /// The bug needs the dependency too, so that losing either wheel shows.
    pub fn new(rig: &'a mut Rig) -> Self {
        let (world, affected) = (World::with(""), rig.dice.usize(0..2));
        let unseen = world.marked();
        world.index.add(wheel(
            "dep",
            "1.0",
            &format!("WORKS = True # {unseen}"),
            &[],
            &[],
        ));
        let mut truth = Vec::new();
        for (at, version) in ["1.0", "1.1"].into_iter().enumerate() {
            let code = format!("import dep\nBUG = dep.WORKS and {at} == {affected} # {unseen}");
            world
                .index
                .add(wheel("tiny", version, &code, &["dep"], &[]));
            let outcome = if at == affected {
                "reproduced"
            } else {
                "not_reproduced"
            };
            truth.push(json!([version, outcome]));
        }
        Self {
            rig,
            world,
            began: SystemTime::now(),
            truth,
            seen: BTreeMap::new(),
            may_have_leftovers: false,
        }
    }

    /// It stops early once the soak has had `most_faults`.
    pub fn play(mut self, most_faults: u32) {
        for turn in 0..FAULTY_COMMANDS {
            if self.rig.tally.faults() < most_faults {
                let fault = self.rig.dice.choice(FAULTS).unwrap();
                if self.sweep(Some(fault)) {
                    // Or the next command would only reuse the records.
                    self.world.write("p.py", format!("{PROBE}EDIT = {turn}\n"));
                }
            }
        }
        let began = Instant::now();
        self.sweep(None);
        // Those that had to make a base or a runtime again are far longer.
        let time = began.elapsed().min(2 * self.rig.command_time);
        self.rig.command_time = (self.rig.command_time + time) / 2;
        self.rig.count_left(&[Harm::WorkFolderLeft]);
        // Its records have been judged, and the world would stop the soak for a damaged one.
        let _ = fs::remove_dir_all(self.world.path("evidence"));
    }

    /// Gives whether the sweep got to its end.
    fn sweep(&mut self, fault: Option<Fault>) -> bool {
        let mut process = self.rig.command(&self.world, SWEEP).background();
        let mut what = "no fault".to_owned();
        if let Some(fault) = fault {
            let mut victim = Victim {
                process: &mut process,
                world: &self.world,
                since: self.began,
            };
            if let Some(detail) = victim.suffer(fault, self.rig) {
                self.rig.tally.count_fault(fault);
                what = format!("{fault:?} {detail}");
            }
        }
        let ran = wait_for_end(process);
        mend(&self.world);
        let earlier = self.rig.tally.context.lines().next().unwrap_or_default();
        self.rig.tally.context = format!(
            "{what}, exit {}\n  and before that {earlier}\n{}",
            ran.code, ran.stderr
        );
        self.judge_answer(&ran, fault);
        self.judge_store();
        self.rig.count_left(&[Harm::ProcessLeft, Harm::MountLeft]);
        // Only the next command can clear up after these, and one that is itself stopped may not.
        self.may_have_leftovers |= matches!(fault, Some(Fault::Sigkill | Fault::DroppedEngine));
        if fault.is_none() || !self.may_have_leftovers {
            self.rig
                .count_left(&[Harm::ContainerLeft, Harm::CgroupLeft]);
        }
        ran.code == 0
    }

    fn judge_answer(&mut self, ran: &Ran, fault: Option<Fault>) {
        if !right_exits(fault).contains(&ran.code) {
            self.rig.tally.count(Harm::WrongExit, ran.code);
        }
        if ran.code != 0 {
            return;
        }
        let answer = ran.json();
        let outcomes = fields(&answer["records"], &["version", "outcome"]);
        let clean = self
            .truth
            .iter()
            .find(|release| release[1] == "not_reproduced")
            .unwrap();
        if outcomes != json!(self.truth) || answer["findings"][0]["clean"] != json!([clean[0]]) {
            self.rig.tally.count(
                Harm::FalseVerdict,
                format!("{outcomes} {}", answer["findings"]),
            );
        }
        for path in answer["paths"].as_array().unwrap() {
            if !self.world.path(path.as_str().unwrap()).exists() {
                self.rig.tally.count(Harm::LostRecord, path);
            }
        }
    }

    fn judge_store(&mut self) {
        for (path, before) in std::mem::take(&mut self.seen) {
            match fs::read(&path) {
                Ok(now) if now == before => drop(self.seen.insert(path, now)),
                Ok(_) => self.rig.tally.count(Harm::DamagedRecord, path.display()),
                Err(_) => self.rig.tally.count(Harm::LostRecord, path.display()),
            }
        }
        for path in self.world.record_paths() {
            if !self.seen.contains_key(&path) {
                self.judge_record(&path);
                self.seen.insert(path.clone(), fs::read(path).unwrap());
            }
        }
    }

    fn judge_record(&mut self, path: &Path) {
        self.rig.tally.records += 1;
        let verified = self.world.command("verify --no-run").arg(path).ran();
        if verified.code != 0 {
            return self
                .rig
                .tally
                .count(Harm::DamagedRecord, verified.stdout + &verified.stderr);
        }
        let record = read_json(path);
        let verdict = json!([record["version"], record["outcome"]]);
        if !self.truth.contains(&verdict) || record["identical"] != true {
            self.rig.tally.count(
                Harm::FalseVerdict,
                format!("{verdict} {}", record["blocked"]),
            );
        }
    }
}
