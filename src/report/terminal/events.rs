//! Trials and their stages, as progress names them.

use crate::model::event::{Stage, TrialName};
use crate::model::trial::side_trial::Purpose;
use crate::report::escape::one_line;
use crate::report::wording::words;

pub fn describe_trial(trial: &TrialName) -> String {
    let purpose = match &trial.purpose {
        Some(Purpose::Upgrade { mixture }) => {
            return one_line(&format!("{} on {mixture}", trial.package));
        }
        None | Some(Purpose::Commit) => String::new(),
        Some(Purpose::Vary { factor, setting }) => format!(", {factor} {setting}"),
        Some(Purpose::Cross { dependencies_of }) => {
            format!(", on the dependencies of {dependencies_of}")
        }
        Some(Purpose::Blame) => ", other dependencies".into(),
        Some(Purpose::Proof(blame)) => format!(", with {}", words::list(&blame.constraints)),
    };
    one_line(&format!(
        "{} {} {}, Python {}{purpose}",
        trial.package, trial.version, trial.probe, trial.python
    ))
}

pub fn describe_stage(stage: Stage) -> String {
    match stage {
        Stage::Locking => "locking".into(),
        Stage::Building => "building".into(),
        Stage::Running { finished, of } => format!("running {finished}/{of}"),
    }
}
