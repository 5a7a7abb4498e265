//! The commands that a simulated user gives, and how each can be cut short.

use std::fmt;
use std::task::{Context as TaskContext, Poll, Waker};

use anyhow::Result;
use fastrand::Rng;
use pep440_rs::Version;

use crate::model::conclusion::conclude::Conclusion;
use crate::model::digest;
use crate::model::evidence::changes::Change;
use crate::model::evidence::finding::Finding;
use crate::model::evidence::summary::Summary;
use crate::model::evidence::variation::Variation;
use crate::model::package::python::Python;
use crate::model::package::target::Sample;
use crate::model::search::shard::Shard;
use crate::model::trial::experiment::AsOf;
use crate::model::trial::factors::Factor;
use crate::model::trial::resources::Limits;
use crate::model::trial::side_trial::Blame;
use crate::ops::causes::blame::BlameRequest;
use crate::ops::fake::add_commit;
use crate::ops::records::verify::VerifyRequest;
use crate::ops::releases::bisect::BisectRequest;
use crate::ops::releases::recheck::{RecheckRequest, mark_told};
use crate::ops::releases::run::RunRequest;
use crate::ops::releases::sweep::SweepRequest;
use crate::ops::session::Session;
use crate::ops::triage::operation::triage;
use crate::ops::triage::request::TriageRequest;
use crate::simulator::world::{Condition, DEPENDENCY, EXAMPLE, PACKAGE, Script, World, error_of};
use crate::trial::batch::Batch;
use crate::trial::planner::{DEFAULT_RUNS, TrialRequest};

#[derive(Debug)]
pub enum Command {
    Run {
        factors: Vec<Factor>,
    },
    Sweep {
        sample: Option<Sample>,
    },
    Bisect,
    Blame,
    Verify {
        record: Box<Summary>,
    },
    /// Of a report about the target's release, which may list the version of a dependency.
    Triage {
        quick: bool,
        is_dated: bool,
        listed: Option<Version>,
    },
    /// `run --git`, on a commit that behaves as this record's release does.
    RunCommit {
        like: Box<Summary>,
    },
    /// `is_heard` is false where `--on-change` fails.
    Recheck {
        all: bool,
        deps: bool,
        is_heard: bool,
    },
}

/// A command with its flags.
#[derive(Debug)]
pub struct Invocation {
    pub command: Command,
    pub script: Script,
    pub target: String,
    pub as_of_release: bool,
    pub timeout: Option<u64>,
    pub pythons: Vec<Python>,
    pub runs: u32,
    pub fresh: bool,
    /// A variable that changes nothing but the experiment.
    pub is_verbose: bool,
}

/// What a command that ran to its end told its user.
#[derive(Default)]
pub struct Told {
    pub trials: Vec<Summary>,
    pub findings: Vec<Finding>,
    pub variations: Vec<Variation>,
    pub blame: Option<Blame>,
    pub changes: Vec<Change>,
    pub conclusion: Option<Conclusion>,
    pub had_failures: bool,
}

impl Command {
    pub fn only_explains(&self) -> bool {
        match self {
            Self::Run { factors } => !factors.is_empty(),
            Self::Blame | Self::Verify { .. } => true,
            _ => false,
        }
    }

    pub fn takes_a_script(&self) -> bool {
        matches!(
            self,
            Self::Run { .. } | Self::Sweep { .. } | Self::Bisect | Self::Blame
        )
    }

    fn random(random: &mut Rng, stored: &[Summary]) -> Self {
        match random.u8(..20) {
            0..=2 => Self::Run {
                factors: Vec::new(),
            },
            3..=4 => {
                let factors = [Factor::Hashseed, Factor::Timezone, Factor::Python];
                Self::Run {
                    factors: Vec::from_iter(random.choice(factors)),
                }
            }
            5..=7 => Self::Sweep {
                sample: (random.u8(..6) == 0).then_some(Sample::Minor),
            },
            8..=9 => Self::Bisect,
            10..=11 => Self::Blame,
            12..=13 if !stored.is_empty() => Self::Verify {
                record: Box::new(random.choice(stored).unwrap().clone()),
            },
            _ => Self::Recheck {
                all: random.u8(..4) == 0,
                deps: random.u8(..3) == 0,
                is_heard: random.u8(..5) > 0,
            },
        }
    }
}

impl Invocation {
    pub fn plain(command: Command, script: Script) -> Self {
        Self {
            command,
            script,
            target: PACKAGE.into(),
            as_of_release: false,
            timeout: None,
            pythons: Vec::new(),
            runs: DEFAULT_RUNS,
            fresh: false,
            is_verbose: false,
        }
    }

    /// `habit` is whether this user usually takes the dependencies of each release's day.
    pub fn random(
        random: &mut Rng,
        world: &World,
        stored: &[Summary],
        script: Script,
        habit: bool,
    ) -> Self {
        let command = Command::random(random, stored);
        let releases = world.on_the_index();
        let mut ends = [(); 2].map(|()| random.choice(&releases).unwrap().0);
        ends.sort();
        let [older, newer] = ends;
        let target = match command {
            Command::Sweep { .. } | Command::Bisect if random.bool() => PACKAGE.into(),
            Command::Sweep { .. } | Command::Bisect if random.bool() => {
                format!("{PACKAGE}@{older}..{newer}")
            }
            Command::Blame => format!("{PACKAGE}@{older}"),
            _ => format!("{PACKAGE}@{newer}"),
        };
        let is_blame = matches!(command, Command::Blame);
        let pythons = match random.u8(..if world.condition == Condition::Python313 {
            3
        } else {
            12
        }) {
            0 => vec![Python { minor: 13 }],
            1 if !is_blame => vec![Python::DEFAULT, Python { minor: 13 }],
            _ => Vec::new(),
        };
        Self {
            target,
            as_of_release: !is_blame && habit != (random.u8(..8) == 0),
            timeout: (random.u8(..6) == 0).then(|| random.u64(30..200)),
            pythons,
            runs: random.choice([1, 2, DEFAULT_RUNS]).unwrap(),
            fresh: random.u8(..8) == 0,
            ..Self::plain(command, script)
        }
    }

    pub fn random_triage(random: &mut Rng, world: &World) -> Self {
        let releases = world.on_the_index();
        let dependencies = world.releases[DEPENDENCY]
            .iter()
            .filter(|(_, release)| !release.is_deleted);
        let listed = random
            .choice(Vec::from_iter(dependencies))
            .filter(|_| random.u8(..4) == 0);
        let command = Command::Triage {
            quick: random.u8(..3) == 0,
            is_dated: random.bool(),
            listed: listed.map(|(version, _)| version.clone()),
        };
        // Most reports are about a release that has the bug.
        let affected = Vec::from_iter(
            releases
                .iter()
                .filter(|(_, release)| release.symptoms.first),
        );
        let reported = random
            .choice(affected)
            .filter(|_| random.u8(..4) > 0)
            .or(random.choice(&releases));
        Self {
            target: format!("{PACKAGE}@{}", reported.unwrap().0),
            ..Self::plain(command, Script::Reported)
        }
    }

    fn report(&self, listed: Option<&Version>) -> String {
        let release = self.target.split_once('@').unwrap().1.parse().unwrap();
        let listed = listed
            .map(|version| format!("{DEPENDENCY}=={version}\n"))
            .unwrap_or_default();
        format!(
            "```python\n{EXAMPLE}\n```\n\n```\n{}\n```\n\n```\n{PACKAGE}=={release}\n{listed}```\n",
            error_of(&release)
        )
    }

    fn request(&self) -> TrialRequest {
        let mut request = crate::ops::fake::request(&self.target, &self.script.text());
        request.adjustments.as_of = self.as_of_release.then_some(AsOf::Release);
        request.adjustments.sandbox.timeout = self.timeout;
        request.pythons.clone_from(&self.pythons);
        request.files[0].probe.name = self.script.probe().into();
        request
            .adjustments
            .env
            .extend(self.is_verbose.then(|| ("VERBOSE".into(), "1".into())));
        request.runs = self.runs;
        request.reuse = !self.fresh;
        request
    }

    /// `None` if it failed, or was interrupted after `patience` waits.
    pub fn perform(&self, session: &Session, patience: usize) -> Option<Told> {
        let mut work = Box::pin(self.operate(session));
        for _ in 0..patience {
            if let Poll::Ready(told) = work
                .as_mut()
                .poll(&mut TaskContext::from_waker(Waker::noop()))
            {
                return told.ok();
            }
        }
        None
    }

    async fn operate(&self, session: &Session) -> Result<Told> {
        let parts = session.search_parts();
        let mut told = Told::default();
        let batch = match &self.command {
            Command::Run { factors } => {
                let request = RunRequest {
                    tries_hints: false,
                    trials: self.request(),
                    factors: factors.clone(),
                };
                let result = crate::ops::releases::run::run(parts, &request).await?;
                told.variations
                    .extend(result.plain.into_iter().flat_map(|plain| plain.variations));
                result.batch
            }
            Command::Sweep { sample } => {
                let request = SweepRequest {
                    trials: self.request(),
                    pre: false,
                    sample: *sample,
                    shard: Shard::WHOLE,
                };
                let result = crate::ops::releases::sweep::sweep(parts, &request).await?;
                told.findings
                    .extend(result.columns.into_iter().map(|column| column.finding));
                result.batch
            }
            Command::Bisect => {
                let request = BisectRequest {
                    oldest: None,
                    commits: None,
                    trials: self.request(),
                    pre: false,
                };
                let result = crate::ops::releases::bisect::bisect(parts, &request).await?;
                told.findings
                    .extend(result.columns.into_iter().map(|column| column.finding));
                result.batch
            }
            Command::Blame => {
                let request = BlameRequest::Dates {
                    trial: Box::new(self.request()),
                    from: None,
                    to: None,
                };
                let result = crate::ops::causes::blame::blame(parts, &request).await?;
                told.blame = result.inconclusive.is_none().then_some(result.blame);
                result.batch
            }
            Command::Triage {
                quick,
                is_dated,
                listed,
            } => {
                let request = TriageRequest {
                    thread: crate::model::intake::sources::thread::Thread::of_text(
                        self.report(listed.as_ref()),
                    ),
                    target: Some(PACKAGE.parse().unwrap()),
                    date: is_dated.then(|| parts.runner.now()),
                    quick: *quick,
                    name: Some(self.script.probe().into()),
                    ..TriageRequest::default()
                };
                let result = triage(parts, &request).await?;
                told.conclusion = result.conclusion;
                result.batch
            }
            Command::RunCommit { like } => {
                add_commit(session, like)?;
                Batch::default()
            }
            Command::Verify { record } => {
                let request = VerifyRequest {
                    record: parts.store.owned_record(record)?,
                    base: None,
                    origin: None,
                    ceiling: Limits::default(),
                    runs: None,
                    variables: Vec::new(),
                };
                crate::ops::records::verify::verify(session.verify_parts(), &request).await?;
                Batch::default()
            }
            Command::Recheck {
                all,
                deps,
                is_heard,
            } => {
                let request = RecheckRequest {
                    all: *all,
                    deps: *deps,
                    probes: vec![self.script.probe().into()],
                    ..RecheckRequest::default()
                };
                let result = crate::ops::releases::recheck::recheck(parts, &request).await?;
                if *is_heard {
                    mark_told(parts.store, &result)?;
                    told.changes = result.changes;
                }
                result.batch
            }
        };
        told.had_failures = !batch.failures.is_empty();
        told.trials
            .extend(batch.trials.into_iter().map(|trial| trial.summary));
        Ok(told)
    }
}

impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.command {
            Command::Verify { record } => write!(f, "verify {}", digest::short(&record.id)),
            Command::RunCommit { like } => write!(f, "run a commit like {}", like.version),
            Command::Recheck { .. } => write!(f, "{:?}", self.command),
            _ => write!(f, "{self:?}"),
        }
    }
}
