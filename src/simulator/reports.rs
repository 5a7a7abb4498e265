//! What lies behind the report of a world: a bug, or one of the things that only look like one.

use fastrand::Rng;

use crate::model::trial::controls::CONTROL_VARIABLE;
use crate::model::trial::facts::{Exception, Owner, Trace};
use crate::model::trial::run::Captured;
use crate::ops::fake::{CHECKING_LINE, raising, watched};
use crate::sandbox::fake::FakeRun;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Behind {
    ABug,
    /// The example raises the error itself, on some releases, and on the others never gets there.
    OwnRaise,
    /// The example's replacement of the package's code raises it, on the releases that call that.
    Patch,
    /// The other releases fail too, in words that the example catches.
    Rewording,
    /// Every release shows it now and then.
    Fluke,
}

/// A fluke comes after so many runs.
pub const FLUKE_GAPS: std::ops::RangeInclusive<u32> = 6..=30;

fn trace(run: &mut Captured) -> &mut Trace {
    run.facts.as_mut().unwrap().trace.as_mut().unwrap()
}

fn exception(run: &mut Captured) -> &mut Exception {
    run.facts.as_mut().unwrap().exception.as_mut().unwrap()
}

impl Behind {
    pub fn random(random: &mut Rng) -> Self {
        match random.u8(..12) {
            0 => Self::OwnRaise,
            1 => Self::Patch,
            2 => Self::Rewording,
            3 => Self::Fluke,
            _ => Self::ABug,
        }
    }

    /// A run of the report's example, on a release that `shows` the error or does not.
    pub fn run(self, fake: &FakeRun, shows: bool, error: &str) -> Captured {
        let is_unpatched = self == Self::Patch && fake.job.env.contains_key(CONTROL_VARIABLE);
        let shows = shows && !is_unpatched;
        let mut run = if shows { raising(error) } else { watched("") };
        match (self, shows) {
            (Self::OwnRaise, true) if !fake.job.env.contains_key(CONTROL_VARIABLE) => {
                let source = exception(&mut run).source.as_mut().unwrap();
                (source.owner, source.through_package) = (Owner::Example, false);
            }
            (Self::OwnRaise, _) => {
                run = watched("");
                for lines in trace(&mut run)
                    .lines
                    .iter_mut()
                    .flat_map(|files| files.values_mut())
                {
                    lines.remove(&CHECKING_LINE);
                }
            }
            (Self::Patch, true) => {
                exception(&mut run).source.as_mut().unwrap().owner = Owner::Example;
                trace(&mut run).replaced.push("app.helper".into());
            }
            (Self::Rewording, false) => {
                let reworded = exception(&mut raising("ValueError: no check has passed")).clone();
                trace(&mut run).caught.push(reworded);
            }
            _ => {}
        }
        run
    }
}
