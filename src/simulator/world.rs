//! A package, its dependencies and their bugs: the truth that `probe` has to find.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use fastrand::Rng;
use jiff::Timestamp;
use pep440_rs::Version;
use serde_json::json;

use crate::model::evidence::variation::RUNS_FOR_A_FACTOR;
use crate::model::package::lock::Versions;
use crate::model::package::python::Python;
use crate::model::trial::factors::{Factor, HASH_SEED};
use crate::model::trial::run::Captured;
use crate::ops::fake::FakeMachine;
use crate::sandbox::fake::FakeRun;
use crate::simulator::reports::{Behind, FLUKE_GAPS};

pub const PACKAGE: &str = "app";
/// Released in step with the package, which pins it.
const SISTER: &str = "app-core";
/// Named and numbered like the package, and nothing to do with it.
const NAMESAKE: &str = "app-kit";
pub const DEPENDENCY: &str = "dep";
/// Only some releases need it.
const OCCASIONAL: &str = "plugin";

pub const EXAMPLE: &str = "import app\napp.check()";
const ERROR: &str = "ValueError: the first check has failed, as told at";
/// Chance never gives this many like results in a row, so that a law which breaks is a fault and
/// not the one-in-a-million that docs/evidence.md allows for.
const LONGEST_STREAK: u32 = RUNS_FOR_A_FACTOR - 1;

/// What the package's own bug needs in order to show.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Condition {
    Nothing,
    Coin,
    HashSeed,
    Python313,
    NoTimeZone,
}

/// The bug has two symptoms, and a release may have either or both.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Symptoms {
    pub first: bool,
    pub second: bool,
}

#[derive(Clone, Debug)]
pub struct TrueRelease {
    pub symptoms: Symptoms,
    pub is_broken: bool,
    pub requires: Vec<String>,
    pub published: Timestamp,
    pub is_yanked: bool,
    pub is_deleted: bool,
}

/// The scripts that a user moves between.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Script {
    /// Looks for both symptoms.
    Whole,
    /// The same, with a corrected title.
    Retitled,
    /// Can see only the first symptom.
    Narrow,
    /// `Whole` with its first line indented, which does not compile.
    Indented,
    /// What a triage makes of the report, whose error is the first symptom.
    Reported,
}

pub struct World {
    pub condition: Condition,
    /// It matters only to the script that is made from the report.
    pub behind_the_report: Behind,
    /// For each environment, the runs that are left before its next fluke.
    flukes: HashMap<String, u32>,
    has_sister: bool,
    pub releases: BTreeMap<&'static str, BTreeMap<Version, TrueRelease>>,
    /// The last toss for each set of conditions, and how many in a row were like it.
    streaks: HashMap<String, (bool, u32)>,
    chance: Rng,
    /// The engine fails after this many more runs.
    pub runs_until_fault: Option<u32>,
}

impl Symptoms {
    pub fn any(self) -> bool {
        self.first || self.second
    }

    pub fn has(self, name: &str) -> bool {
        if name == "second" {
            self.second
        } else {
            self.first
        }
    }

    fn or(self, other: Self) -> Self {
        Self {
            first: self.first || other.first,
            second: self.second || other.second,
        }
    }
}

impl Script {
    pub fn probe(self) -> &'static str {
        if self == Self::Reported {
            "report"
        } else {
            "p"
        }
    }

    pub fn text(self) -> String {
        let title = if self == Self::Retitled {
            "Corrected"
        } else {
            "First"
        };
        let code = match self {
            Self::Whole | Self::Retitled => "import app",
            Self::Narrow => "import app.narrow",
            Self::Indented => "  import app",
            Self::Reported => {
                return format!(
                    "# /// script\n# [tool.probe]\n# fails-with = '{ERROR}'\n# ///\n{EXAMPLE}\n"
                );
            }
        };
        format!(
            "# /// script\n# [tool.probe]\n# title = '{title}'\n\
             # bug.first = 'first'\n# bug.second = 'second'\n# ///\n{code}\n"
        )
    }

    pub fn of_text(text: &str) -> Self {
        if text.contains(EXAMPLE) {
            Self::Reported
        } else if text.contains("narrow") {
            Self::Narrow
        } else if text.contains("\n  import") {
            Self::Indented
        } else {
            Self::Whole
        }
    }

    fn sees(self, symptoms: Symptoms) -> Symptoms {
        Symptoms {
            second: symptoms.second && !matches!(self, Self::Narrow | Self::Reported),
            ..symptoms
        }
    }
}

/// Each release has its own number in its message.
pub fn error_of(release: &Version) -> String {
    format!("{ERROR} https://app.example/{release}/checks")
}

fn version(text: &str) -> Version {
    text.parse().unwrap()
}

impl World {
    pub fn new(random: &mut Rng) -> Self {
        use Condition::{Coin, HashSeed, NoTimeZone, Nothing, Python313};
        Self {
            condition: random
                .choice([
                    Nothing, Nothing, Nothing, Coin, Coin, HashSeed, Python313, NoTimeZone,
                ])
                .unwrap(),
            behind_the_report: Behind::ABug,
            flukes: HashMap::new(),
            has_sister: random.u8(..4) == 0,
            releases: BTreeMap::new(),
            streaks: HashMap::new(),
            chance: random.fork(),
            runs_until_fault: None,
        }
    }

    pub fn is_flaky(&self) -> bool {
        matches!(self.condition, Condition::Coin | Condition::HashSeed)
            || self.behind_the_report == Behind::Fluke
    }

    pub fn true_factor(&self) -> Option<Factor> {
        match self.condition {
            Condition::HashSeed => Some(Factor::Hashseed),
            Condition::Python313 => Some(Factor::Python),
            Condition::NoTimeZone => Some(Factor::Timezone),
            Condition::Nothing | Condition::Coin => None,
        }
    }

    /// What `script` can see of the package's own bug, in some runs at least.
    pub fn own_symptoms(&self, script: Script, release: &Version, python: Python) -> Symptoms {
        if self.condition == Condition::Python313 && python.minor != 13 {
            return Symptoms::default();
        }
        script.sees(self.releases[PACKAGE][release].symptoms)
    }

    /// What `script` can see of the bugs of these dependencies.
    pub fn others_symptoms(&self, script: Script, installed: &Versions) -> Symptoms {
        let mut symptoms = Symptoms::default();
        for name in [DEPENDENCY, NAMESAKE] {
            if let Some(version) = installed.get(name) {
                symptoms = symptoms.or(self.releases[name][version].symptoms);
            }
        }
        script.sees(symptoms)
    }

    pub fn run(&mut self, run: &FakeRun) -> Result<Captured> {
        if let Some(left) = &mut self.runs_until_fault {
            *left = left.checked_sub(1).context("the engine failed")?;
        }
        let script = Script::of_text(run.script);
        let is_broken =
            |(name, version): (&String, &Version)| self.releases[name.as_str()][version].is_broken;
        if script == Script::Indented || run.installed.iter().any(is_broken) {
            return Ok(Captured::printing("", 1));
        }
        let mut shown = self.others_symptoms(script, run.installed);
        if self.condition_holds(run) {
            shown = shown.or(self.own_symptoms(script, &run.installed[PACKAGE], run.python));
        }
        if script == Script::Reported {
            let shows = match self.behind_the_report {
                Behind::Fluke => self.is_a_fluke(run),
                _ => shown.first,
            };
            return Ok(self
                .behind_the_report
                .run(run, shows, &error_of(&run.installed[PACKAGE])));
        }
        Ok(Captured::printing(
            &json!({"first": shown.first, "second": shown.second}).to_string(),
            0,
        ))
    }

    fn condition_holds(&mut self, run: &FakeRun) -> bool {
        match (self.condition, run.job.env.get(HASH_SEED)) {
            (Condition::HashSeed, Some(seed)) => ["0", "3", "4", "8"].contains(&seed.as_str()),
            (Condition::HashSeed | Condition::Coin, _) => self.toss(run),
            (Condition::NoTimeZone, _) => run.job.env.get("TZ").is_none_or(|zone| zone == "UTC0"),
            (Condition::Nothing | Condition::Python313, _) => true,
        }
    }

    fn is_a_fluke(&mut self, run: &FakeRun) -> bool {
        let left = self
            .flukes
            .entry(run.environment_id.to_owned())
            .or_insert_with(|| self.chance.u32(..12));
        let is_due = *left == 0;
        *left = if is_due {
            self.chance.u32(FLUKE_GAPS)
        } else {
            *left - 1
        };
        is_due
    }

    fn toss(&mut self, run: &FakeRun) -> bool {
        let (last, streak) = self
            .streaks
            .entry(run.environment_id.to_owned())
            .or_default();
        let heads = if *streak == LONGEST_STREAK {
            !*last
        } else {
            self.chance.bool()
        };
        *streak = if heads == *last { *streak + 1 } else { 1 };
        *last = heads;
        heads
    }

    pub fn forget_tosses(&mut self) {
        self.streaks.clear();
        self.flukes.clear();
    }

    fn publish(
        &mut self,
        machine: &mut FakeMachine,
        name: &'static str,
        number: &Version,
        mut release: TrueRelease,
    ) -> String {
        let requires = Vec::from_iter(release.requires.iter().map(String::as_str));
        machine.publish(name, &number.to_string(), &requires);
        release.published = machine.now.get();
        let said = format!(
            "publish {name} {number}: {:?}, broken: {}, {requires:?}",
            release.symptoms, release.is_broken
        );
        self.releases
            .entry(name)
            .or_default()
            .insert(number.clone(), release);
        said
    }

    /// The first release of each dependency.
    pub fn found(&mut self, machine: &mut FakeMachine) {
        for name in [DEPENDENCY, NAMESAKE, OCCASIONAL] {
            self.publish(machine, name, &version("1.0"), plain_release());
        }
    }

    /// A new release of the package, or with `backport` a patch to an older one.
    pub fn publish_package(
        &mut self,
        machine: &mut FakeMachine,
        random: &mut Rng,
        backport: bool,
    ) -> String {
        let all = self.releases.get(PACKAGE).cloned().unwrap_or_default();
        let parent = if backport {
            random.choice(all.iter().collect::<Vec<_>>())
        } else {
            all.last_key_value()
        };
        let number = match parent.map(|(number, _)| number.release()) {
            None => version("1.0"),
            Some(parts) if backport => {
                let in_series = all.keys().filter(|known| known.release()[1] == parts[1]);
                version(&format!("1.{}.{}", parts[1], in_series.count()))
            }
            Some(parts) => version(&format!("1.{}", parts[1] + 1)),
        };
        let mut release = plain_release();
        release.symptoms = next_symptoms(
            parent
                .map(|(_, parent)| parent.symptoms)
                .unwrap_or_default(),
            random,
        );
        release.is_broken = random.u8(..10) == 0;
        release.requires = vec![
            self.bound_on(DEPENDENCY, random),
            self.bound_on(NAMESAKE, random),
        ];
        if random.u8(..6) == 0 {
            release.requires.push(OCCASIONAL.into());
        }
        if self.has_sister {
            self.publish(machine, SISTER, &number, plain_release());
            release.requires.push(format!("{SISTER}=={number}"));
        }
        self.publish(machine, PACKAGE, &number, release)
    }

    fn bound_on(&self, name: &str, random: &mut Rng) -> String {
        let newest = self.releases[name].keys().next_back().unwrap();
        match random.u8(..8) {
            0 | 1 => format!("{name}<={newest}"),
            2 => format!("{name}>={newest}"),
            _ => name.into(),
        }
    }

    /// The namesake's numbers keep up with the package's, so that the two are often equal.
    pub fn publish_dependency(&mut self, machine: &mut FakeMachine, random: &mut Rng) -> String {
        let name = if random.bool() { DEPENDENCY } else { NAMESAKE };
        let (newest, before) = self.releases[name].last_key_value().unwrap();
        let mut minor = newest.release()[1] + 1;
        if name == NAMESAKE
            && let Some(own) = self.releases.get(PACKAGE)
        {
            minor = minor.max(own.keys().next_back().unwrap().release()[1] + 1);
        }
        let mut release = plain_release();
        if !before.symptoms.any() && random.u8(..5) < 2 {
            release.symptoms = Symptoms {
                first: true,
                second: random.bool(),
            };
        }
        release.is_broken = random.u8(..10) == 0;
        self.publish(machine, name, &version(&format!("1.{minor}")), release)
    }

    /// Yanks or deletes a release, newer ones more often, but never a package's first.
    pub fn withdraw(&mut self, machine: &mut FakeMachine, random: &mut Rng) -> String {
        let name = random
            .choice([PACKAGE, PACKAGE, PACKAGE, DEPENDENCY])
            .unwrap();
        let releases = self.releases.get_mut(name).unwrap();
        let position = if random.bool() {
            releases.len() - 1
        } else {
            random.usize(..releases.len())
        };
        let Some((number, release)) = releases.iter_mut().nth(position.max(1)) else {
            return "nothing to withdraw".into();
        };
        if random.u8(..3) == 0 {
            release.is_yanked = true;
            machine.index.yank(name, number);
            format!("yank {name} {number}")
        } else {
            release.is_deleted = true;
            machine.index.delete(name, number);
            format!("delete {name} {number}")
        }
    }

    pub fn on_the_index(&self) -> Vec<(&Version, &TrueRelease)> {
        self.releases[PACKAGE]
            .iter()
            .filter(|(_, release)| !release.is_deleted)
            .collect()
    }

    pub fn a_name(random: &mut Rng) -> &'static str {
        random.choice([PACKAGE, DEPENDENCY, NAMESAKE]).unwrap()
    }
}

fn plain_release() -> TrueRelease {
    TrueRelease {
        symptoms: Symptoms::default(),
        is_broken: false,
        requires: Vec::new(),
        published: Timestamp::UNIX_EPOCH,
        is_yanked: false,
        is_deleted: false,
    }
}

/// Mostly as before; else the bug comes, goes, or is half fixed.
fn next_symptoms(before: Symptoms, random: &mut Rng) -> Symptoms {
    match random.u8(..10) {
        0..=2 if before.any() => Symptoms::default(),
        0..=3 if !before.any() => Symptoms {
            first: true,
            second: true,
        },
        4 => Symptoms {
            first: !before.first,
            ..before
        },
        _ => before,
    }
}
