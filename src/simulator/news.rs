//! The fifth law: each change is announced at least once, whatever befalls a recheck.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use pep440_rs::Version;

use crate::model::evidence::changes::{Change, ChangeKind};
use crate::model::evidence::summary::Summary;
use crate::model::package::python::Python;
use crate::simulator::commands::{Command, Invocation, Told};
use crate::simulator::snapshot::Snapshot;
use crate::simulator::soundness::Truth;

pub const OWED_NEWS: &str = "change that had to be announced";

/// A symptom that a recheck's trials show to have come or gone.
#[derive(Debug)]
struct Owed {
    python: Python,
    symptom: String,
    came: bool,
    after: Version,
    by: Version,
}

/// What one user's rechecks have seen and not yet told.
#[derive(Default)]
pub struct OwedChanges(Vec<Owed>);

impl Owed {
    fn is_told_by(&self, change: &Change) -> bool {
        let came = matches!(change.kind, ChangeKind::Regressed | ChangeKind::NewSymptom);
        change.python == self.python
            && came == self.came
            && change.symptoms.contains(&self.symptom)
            && (&self.after..=&self.by).contains(&&change.version)
    }
}

/// The latest verdict on the newest release that has one.
fn newest_verdict<'a>(trials: &[&'a Summary], python: Python) -> Option<&'a Summary> {
    let decided = trials
        .iter()
        .filter(|trial| trial.python == python && trial.shows_bug().is_some());
    decided.max_by_key(|trial| &trial.version).copied()
}

impl OwedChanges {
    /// Other trials of the same releases may have made the news untrue.
    pub fn forget(&mut self) {
        self.0.clear();
    }

    pub fn account_for(
        &mut self,
        invocation: &Invocation,
        told: Option<&Told>,
        before: &Snapshot,
        truth: &Truth,
    ) -> Result<()> {
        let Command::Recheck { is_heard, .. } = invocation.command else {
            if !invocation.command.only_explains() {
                self.forget();
            }
            return Ok(());
        };
        // What chance shows in a few runs is no change. Soundness is checked there all the same.
        if !truth.world.is_flaky() {
            self.note_what_was_seen(before, truth);
        }
        let Some(told) = told else { return Ok(()) };
        self.0
            .retain(|owed| !told.changes.iter().any(|change| owed.is_told_by(change)));
        if told.had_failures || !is_heard {
            return Ok(());
        }
        ensure!(self.0.is_empty(), "news was lost: {:?}", self.0);
        check_newest_was_tested(before, truth)
    }

    fn note_what_was_seen(&mut self, before: &Snapshot, truth: &Truth) {
        let (earlier, now) = (before.current_trials(), truth.snapshot.current_trials());
        for python in BTreeSet::from_iter(earlier.iter().map(|trial| trial.python)) {
            let (Some(old), Some(new)) = (
                newest_verdict(&earlier, python),
                newest_verdict(&now, python),
            ) else {
                continue;
            };
            for symptom in new.symptom_runs.keys() {
                let [had, has] = [old, new].map(|trial| trial.symptom_runs[symptom] > 0);
                if had != has {
                    truth.count(OWED_NEWS);
                    self.0.push(Owed {
                        python,
                        symptom: symptom.clone(),
                        came: has,
                        after: old.version.clone(),
                        by: new.version.clone(),
                    });
                }
            }
        }
    }
}

fn check_newest_was_tested(before: &Snapshot, truth: &Truth) -> Result<()> {
    let releases = truth.world.on_the_index();
    let Some((newest, _)) = releases.iter().rfind(|(_, release)| !release.is_yanked) else {
        return Ok(());
    };
    let now = truth.snapshot.current_trials();
    for python in BTreeSet::from_iter(before.current_trials().iter().map(|trial| trial.python)) {
        let reaches_it = now
            .iter()
            .any(|trial| trial.python == python && trial.version >= **newest);
        ensure!(
            reaches_it,
            "news was lost: {newest} was never tested on Python {python}"
        );
    }
    Ok(())
}
