//! Takes step after step while both sides hold, until no step is left that does.

use std::collections::HashSet;

use anyhow::Result;
use futures_util::future::try_join_all;

use crate::model::digest;
use crate::model::reduce::reproduction::{Reproduction, Step};

pub trait BothSides {
    async fn still_fails(&self, candidate: &Reproduction) -> Result<bool>;
    /// Asked only of one that still fails.
    async fn stays_clean(&self, candidate: &Reproduction) -> Result<bool>;
    /// Hears of each one that is the best so far, since the search may be dropped at any time.
    fn keep(&self, best: &Reproduction);
}

pub struct Search<'a, S> {
    pub sides: &'a S,
    /// How many candidates are tried side by side.
    pub width: usize,
    pub may_change_values: bool,
    pub best: Reproduction,
    /// The hashes of the candidates that did not hold.
    pub refused: HashSet<String>,
}

fn hash(candidate: &Reproduction) -> String {
    digest::of_json(&(&candidate.code, &candidate.files, &candidate.dependencies))
}

impl<S: BothSides> Search<'_, S> {
    fn take(&mut self, candidate: Reproduction) {
        self.sides.keep(&candidate);
        self.best = candidate;
    }

    /// Takes it if both sides hold.
    pub async fn try_step(&mut self, step: &Step, tidies: bool) -> Result<bool> {
        let Some(candidate) = self.best.after(step, tidies) else {
            return Ok(false);
        };
        let holds =
            self.sides.still_fails(&candidate).await? && self.sides.stays_clean(&candidate).await?;
        if holds {
            self.take(candidate);
        } else {
            self.refused.insert(hash(&candidate));
        }
        Ok(holds)
    }

    /// Of steps that each still fail: all at once if that holds, or else the first that stays clean.
    async fn take_the_most(
        &mut self,
        failing: Vec<(Step, Reproduction)>,
        tidies: bool,
    ) -> Result<()> {
        let mut together = failing[0].clone();
        for (step, _) in &failing[1..] {
            let joined = together.0.joined_with(step);
            if let Some(more) =
                joined.and_then(|step| Some((step.clone(), self.best.after(&step, tidies)?)))
            {
                together = more;
            }
        }
        if together.1 != failing[0].1 && self.try_step(&together.0, tidies).await? {
            return Ok(());
        }
        for (_, candidate) in failing {
            if self.sides.stays_clean(&candidate).await? {
                self.take(candidate);
                break;
            }
            self.refused.insert(hash(&candidate));
        }
        Ok(())
    }

    /// A step that has not held is passed over until the next round, though others may since have made way for it.
    async fn round(&mut self, tidies: bool) -> Result<()> {
        let (mut passed_over, mut steps) = (
            HashSet::new(),
            self.best.steps(self.may_change_values).into_iter(),
        );
        loop {
            let mut batch: Vec<(Step, Reproduction)> = Vec::new();
            while batch.len() < self.width
                && let Some(step) = steps.next()
            {
                let words = self.best.words_of(&step);
                let candidate = (!tidies || !passed_over.contains(&words))
                    .then(|| self.best.after(&step, tidies));
                match candidate.flatten() {
                    Some(it) if self.refused.contains(&hash(&it)) => {
                        passed_over.insert(words);
                    }
                    Some(it) if batch.iter().all(|other| other.1 != it) => batch.push((step, it)),
                    _ => {}
                }
            }
            if batch.is_empty() {
                return Ok(());
            }
            let answers =
                try_join_all(batch.iter().map(|it| self.sides.still_fails(&it.1))).await?;
            let mut failing = Vec::new();
            for (tried, fails) in batch.into_iter().zip(answers) {
                if fails {
                    failing.push(tried);
                } else {
                    passed_over.insert(self.best.words_of(&tried.0));
                    self.refused.insert(hash(&tried.1));
                }
            }
            let size = self.best.size();
            if !failing.is_empty() {
                self.take_the_most(failing, tidies).await?;
            }
            if self.best.size() < size && tidies {
                steps = self.best.steps(self.may_change_values).into_iter();
            } else if self.best.size() < size {
                return Ok(());
            }
        }
    }

    /// Ends only after every step has been tried on the result, as it is.
    pub async fn run(&mut self) -> Result<()> {
        loop {
            self.round(true).await?;
            let size = self.best.size();
            self.round(false).await?;
            if self.best.size() == size {
                return Ok(());
            }
        }
    }
}
