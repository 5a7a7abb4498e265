//! Many trials at once, with the layers that their locks have in common built once.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};

use crate::lab::Lab;
use crate::lab::image::Package;
use crate::lab::trial::{Done, Prepared, Trial};
use crate::model::event::{Event, TrialName};
use crate::model::failure::Failure;
use crate::sandbox::docker::layer_plan;

/// Trials are locked this many at a time: enough to see what they share, few enough to start soon.
const WINDOW: usize = 32;
/// After this many faults the rest would only fail too.
const MOST_FAILURES: usize = 3;

#[derive(Default)]
pub struct Batch {
    /// In the order asked for.
    pub done: Vec<Done>,
    /// What kept trials from leaving a record.
    pub failures: Vec<Failure>,
}

impl Batch {
    pub fn extend(&mut self, other: Self) {
        self.done.extend(other.done);
        self.failures.extend(other.failures);
    }
}

impl Lab {
    pub(super) async fn batch(&self, trials: Vec<Trial>) -> Result<Batch> {
        let jobs = self.slots().await?.jobs;
        self.emit(Event::Planned(trials.iter().map(Trial::name).collect()));
        let failures = RefCell::new(Vec::new());
        let goes_on = || failures.borrow().len() < MOST_FAILURES;
        let fail = |name: TrialName, error: anyhow::Error| {
            failures.borrow_mut().push(Failure::of(&error));
            self.emit(Event::Failed(name));
        };
        let prepare = async |(at, trial): (usize, Trial)| {
            let name = Some(trial.name()).filter(|_| goes_on())?;
            Some((
                at,
                self.prepare(trial)
                    .await
                    .map_err(|error| fail(name, error))
                    .ok()?,
            ))
        };
        let prepare_window = async |window: Vec<(usize, Trial)>| {
            let mut prepared: Vec<_> = stream::iter(window)
                .map(&prepare)
                .buffer_unordered(jobs + 1)
                .filter_map(async |it| it)
                .collect()
                .await;
            prepared.sort_by_key(|(at, _)| *at);
            self.plan_layers(prepared.iter_mut().map(|(_, it)| it).collect())
                .await;
            // The first trial on each chain leads, so that the chains are built side by side.
            let mut chains = BTreeSet::new();
            prepared.sort_by_cached_key(|(_, it)| !chains.insert(it.chain.clone()));
            stream::iter(prepared)
        };
        let complete = async |(at, prepared): (usize, Prepared)| {
            let name = Some(prepared.trial.name()).filter(|_| goes_on())?;
            Some((
                at,
                self.complete(prepared)
                    .await
                    .map_err(|error| fail(name, error))
                    .ok()?,
            ))
        };
        let prepared = stream::iter(trials)
            .enumerate()
            .chunks(WINDOW)
            .then(prepare_window)
            .flatten();
        let done: BTreeMap<_, _> = Box::pin(
            prepared
                .map(complete)
                .buffer_unordered(jobs + 1)
                .filter_map(async |it| it)
                .collect(),
        )
        .await;
        Ok(Batch {
            done: done.into_values().collect(),
            failures: failures.into_inner(),
        })
    }

    /// Fetches and compiles for all the trials together, and gives each its chain of shared layers.
    /// Errors are left for the trial that they belong to, which meets them again.
    async fn plan_layers(&self, trials: Vec<&mut Prepared>) {
        let mut by_runtime: BTreeMap<String, Vec<&mut Prepared>> = BTreeMap::new();
        for trial in trials
            .into_iter()
            .filter(|it| it.blocked.is_none() && self.reusable(it).is_none())
        {
            by_runtime
                .entry(trial.environment.runtime.key.clone())
                .or_default()
                .push(trial);
        }
        for mut trials in by_runtime.into_values().filter(|trials| trials.len() > 1) {
            let needed = async |trial: &Prepared| -> Result<Vec<Package>> {
                match self
                    .has_image(&trial.environment, &self.script_of(&trial.trial.setup)?)
                    .await?
                {
                    true => Ok(Vec::new()),
                    false => Ok(self.packages(&trial.environment).await?.0),
                }
            };
            let packages: Vec<_> = join_all(trials.iter().map(|it| needed(it)))
                .await
                .into_iter()
                .map(Result::unwrap_or_default)
                .collect();
            // Trials with one lock count once: the release is small, and goes on top with the script.
            let sizes: Vec<layer_plan::Files> = packages
                .iter()
                .map(|all| {
                    all.iter()
                        .map(|it| (it.key.clone(), it.wheel.size))
                        .collect()
                })
                .collect();
            let mut distinct = sizes.clone();
            distinct.sort();
            distinct.dedup();
            let chains = layer_plan::plan(&distinct);
            for (trial, files) in trials.iter_mut().zip(&sizes) {
                if let Some(chain) = distinct
                    .binary_search(files)
                    .ok()
                    .map(|at| &chains[at])
                    .filter(|it| !it.is_empty())
                {
                    trial.chain = chain.clone();
                }
            }
            let unique: BTreeMap<_, _> = packages
                .into_iter()
                .flatten()
                .map(|it| (it.key.clone(), it))
                .collect();
            let _ = self
                .bytecode(
                    &trials[0].environment.runtime,
                    &Vec::from_iter(unique.into_values()),
                )
                .await;
        }
    }
}
