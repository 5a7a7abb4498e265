//! Whether a bug has been seen to come and go with nothing changed.

use std::collections::HashMap;

use crate::model::evidence::common_limits::fits_within;
use crate::model::evidence::summary::Summary;
use crate::model::trial::experiment::Experiment;
use crate::model::trial::factors::HASH_SEED;
use crate::model::trial::outcome::Outcome;

/// From steadiest to least steady.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flakiness {
    /// Which is not to say that there is none.
    #[default]
    NoneSeen,
    /// The bug always showed where it showed at all, but not always with the same symptoms.
    Symptoms,
    Bug,
}

/// What the trials of one question show of runs under `experiment`.
pub fn flakiness<'a>(
    records: impl IntoIterator<Item = &'a Summary>,
    experiment: &Experiment,
) -> Flakiness {
    let held_seed = experiment.env.get(HASH_SEED);
    let mut alike: HashMap<_, Vec<&Summary>> = HashMap::new();
    for record in records {
        // A seed that is held rules out what other seeds did. One left to chance may be any.
        let could_be_ours = held_seed.is_none() || record.inputs.env.get(HASH_SEED) == held_seed;
        if could_be_ours && record.shows_bug().is_some() {
            let variables = record
                .inputs
                .env
                .iter()
                .filter(|(name, _)| *name != HASH_SEED);
            let conditions = (
                &record.environment,
                Vec::from_iter(variables),
                &record.inputs.sandbox.warnings,
            );
            alike.entry(conditions).or_default().push(record);
        }
    }
    alike
        .values()
        .map(|trials| among_alike(trials))
        .max()
        .unwrap_or_default()
}

fn among_alike(trials: &[&Summary]) -> Flakiness {
    let mut worst = Flakiness::NoneSeen;
    for trial in trials {
        if trial.outcome == Outcome::Conditional {
            return Flakiness::Bug;
        }
        if trial
            .symptom_runs
            .values()
            .any(|runs| (1..trial.runs as usize).contains(runs))
        {
            worst = Flakiness::Symptoms;
        }
        for other in trials {
            let room_explains_it =
                trial.rests_on_limit && !fits_within(&other.inputs.sandbox, &trial.inputs.sandbox);
            if room_explains_it
                || trial
                    .symptoms()
                    .all(|name| other.symptoms().any(|seen| seen == name))
            {
                continue;
            }
            if other.shows_bug() == Some(false) {
                return Flakiness::Bug;
            }
            worst = Flakiness::Symptoms;
        }
    }
    worst
}
