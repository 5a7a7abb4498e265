//! Changes one condition at a time, to find the one that a bug depends on.

use anyhow::Result;

use crate::lab::Lab;
use crate::lab::base::BaseChoice;
use crate::lab::batch::Batch;
use crate::lab::plan::Wish;
use crate::model::evidence::variation::Variation;
use crate::model::failure::usage;
use crate::model::package::python::Python;
use crate::model::trial::factors::Factor;
use crate::model::trial::side_trial::Purpose;

impl Lab {
    /// The ordinary trials come first in the batch. Each probe and Python gets its own variations.
    pub async fn vary(
        &self,
        wish: &Wish,
        factors: &[Factor],
        reuse: bool,
    ) -> Result<(Batch, Vec<Vec<Variation>>)> {
        if factors.contains(&Factor::Python) && matches!(self.settings.base, BaseChoice::Image(_)) {
            return Err(usage(
                "an image has one Python, so that cannot be varied",
                "use --base official or --base local",
            ));
        }
        wish.require_claims("no outcome to flip")?;
        let mut trials = self.trials(wish).await?;
        let mut pythons = wish.pythons.clone();
        if factors.contains(&Factor::Python) {
            // Several Pythons are then the settings of a factor, not trials of their own.
            trials.retain(|it| {
                pythons
                    .first()
                    .is_none_or(|first| *first == it.setup.experiment.python)
            });
        }
        let mut batch = self.batch(trials.clone()).await?;
        let mut variations = Vec::new();
        if !batch.failures.is_empty() {
            return Ok((batch, variations));
        }
        for trial in &trials {
            if factors.contains(&Factor::Python) && wish.pythons.len() < 2 {
                let project = self
                    .index()
                    .await?
                    .project(&wish.target.package)
                    .await?
                    .filter(|_| trial.source.is_none());
                pythons = Python::usual()
                    .filter(|python| {
                        project
                            .as_ref()
                            .is_none_or(|it| it.supports(&trial.release.version, *python))
                    })
                    .collect();
            }
            let mut steps = Vec::new();
            for factor in factors {
                for (setting, mut experiment) in factor.settings(&trial.setup.experiment, &pythons)
                {
                    experiment.base = self
                        .base_family(&trial.setup.base, experiment.python)
                        .await?;
                    let mut step = trial.side_trial(
                        Purpose::Vary {
                            factor: *factor,
                            setting,
                        },
                        experiment,
                    );
                    step.setup.reuse = reuse;
                    steps.push(step);
                }
            }
            let varied = self.batch(steps).await?;
            variations.push(Variation::all_in(varied.done.iter().map(|it| &it.summary)));
            batch.extend(varied);
        }
        Ok((batch, variations))
    }
}
