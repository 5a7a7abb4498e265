//! Tries a report's readings to find one that shows its symptom, and a release to show it on.

use anyhow::Result;
use pep440_rs::Version;

use crate::model::evidence::triaged::Doubt;
use crate::model::intake::readings::reading::{Reading, ReportedSymptom};
use crate::model::intake::readings::starts::Start;
use crate::model::intake::trying::result::ReadingResult;
use crate::model::trial::caution::CautionKind;
use crate::ops::triage::environment::ReadingEnvironment;
use crate::ops::triage::reading_runs::TriedReading;
use crate::ops::triage::trials::Triage;

pub struct Screened {
    /// The one that shows the symptom, or else the one that says most about the reporter's release.
    pub best: TriedReading,
    /// Where another release shows the symptom, the reporter's own, which does not.
    pub clean_as_reported: Option<TriedReading>,
    /// The other releases that were tried in vain.
    pub also_tried: Vec<Version>,
}

impl Triage<'_> {
    /// With the optional packages that the report lists too, if the symptom does not show without them.
    async fn try_as_reported(
        &self,
        readings: &[Reading],
        start: &Start,
    ) -> Result<Option<TriedReading>> {
        let environment = self.reporters_environment(start, &readings[0]).await?;
        let Some(mut bare) = self.try_readings(readings, start, &environment).await? else {
            return Ok(None);
        };
        if bare.result.may_count() || bare.result == ReadingResult::NeverRan || is_final(&bare) {
            return Ok(Some(bare));
        }
        let optional = self
            .optional_packages(start, &environment.conditions)
            .await?;
        if optional.is_empty() {
            return Ok(Some(bare));
        }
        let mut fuller = readings.to_vec();
        fuller
            .iter_mut()
            .for_each(|reading| reading.installs.extend(optional.iter().cloned()));
        let environment = self.reporters_environment(start, &fuller[0]).await?;
        let tried = self.try_readings(&fuller, start, &environment).await?;
        bare.environment.is_the_reporters = false;
        let has_them = |tried: &TriedReading| {
            tried.result > ReadingResult::NeverRan && tried.draft.reading.uninstallable.is_empty()
        };
        Ok(tried.filter(has_them).or(Some(bare)))
    }

    /// In the reporter's environment, and if the example does not run there, in the release's own.
    async fn try_on(&self, readings: &[Reading], start: &Start) -> Result<Option<TriedReading>> {
        let package = &self.parsed.project.name;
        self.parts
            .events
            .preparing(format!("trying the example on {package} {}", start.version));
        let own_day = ReadingEnvironment {
            conditions: self.own_day(),
            is_the_reporters: false,
            assumed: Vec::new(),
        };
        if !start.existed {
            return self.try_readings(readings, start, &own_day).await;
        }
        let Some(first) = Box::pin(self.try_as_reported(readings, start)).await? else {
            return Ok(None);
        };
        let may_be_the_environment = matches!(
            first.result,
            ReadingResult::NeverRan | ReadingResult::Otherwise
        );
        if !may_be_the_environment
            || is_final(&first)
            || own_day.conditions == first.environment.conditions
        {
            return Ok(Some(first));
        }
        let second = self.try_readings(readings, start, &own_day).await?;
        Ok(second
            .filter(|second| second.result > first.result)
            .or(Some(first)))
    }

    /// `None` if no reading can be run at all.
    pub async fn screen(&self, readings: &[Reading]) -> Result<Option<Screened>> {
        let mut all_tried: Vec<TriedReading> = Vec::new();
        for start in &self.parsed.starts.all {
            let has_run = all_tried
                .iter()
                .any(|tried| tried.result > ReadingResult::Otherwise);
            let can_tell = |reading: &&Reading| {
                reading.can_be_tried_elsewhere()
                    || (start.existed && !has_run)
                    || all_tried.is_empty()
            };
            let readings = Vec::from_iter(readings.iter().filter(can_tell).cloned());
            if readings.is_empty() {
                continue;
            }
            let Some(tried) = self.try_on(&readings, start).await? else {
                break;
            };
            if tried.result.may_count() {
                let is_clean = |tried: &TriedReading| {
                    matches!(
                        tried.result,
                        ReadingResult::Clean | ReadingResult::AsExpected
                    )
                };
                return Ok(Some(Screened {
                    best: tried,
                    also_tried: Vec::new(),
                    clean_as_reported: all_tried
                        .into_iter()
                        .find(|tried| tried.start.is_named && is_clean(tried)),
                }));
            }
            let is_last = is_final(&tried);
            all_tried.push(tried);
            if is_last {
                break;
            }
        }
        // A later release that behaves well says nothing against the report.
        let merit = |tried: &TriedReading| {
            (
                tried.start.existed && tried.result > ReadingResult::Otherwise,
                tried.result > ReadingResult::NeverRan,
            )
        };
        let best = all_tried
            .iter()
            .rev()
            .max_by_key(|tried| merit(tried))
            .cloned();
        let tried = all_tried.into_iter().map(|tried| tried.start.version);
        Ok(best.map(|best| Screened {
            also_tried: tried
                .filter(|version| *version != best.start.version)
                .collect(),
            best,
            clean_as_reported: None,
        }))
    }
}

/// Whether no other release or environment could go better.
fn is_final(tried: &TriedReading) -> bool {
    let was_refused = tried
        .record
        .cautions
        .iter()
        .any(|caution| caution.kind == CautionKind::SandboxRefused);
    let has_nothing_to_look_for = tried.draft.reading.symptom == ReportedSymptom::Unknown
        && tried.result > ReadingResult::NeverRan;
    let is_no_matter_of_release = matches!(
        tried.result,
        ReadingResult::Incomplete
            | ReadingResult::Doubted(
                Doubt::AlwaysPrinted
                    | Doubt::NotTiedToTheReport
                    | Doubt::MadeByTheExample
                    | Doubt::PatchMayMatter
                    | Doubt::PackageNotUsed
                    | Doubt::SandboxRefused
            )
    );
    was_refused || has_nothing_to_look_for || is_no_matter_of_release
}
