//! Runs readings in one environment, each as it stands and then with the repairs that its runs ask for.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::json;

use crate::model::evidence::triaged::Doubt;
use crate::model::failure::{Failure, Fault};
use crate::model::intake::authored::doubts::doubt_of_authored;
use crate::model::intake::readings::reading::{Reading, ReportedSymptom};
use crate::model::intake::readings::rewrite::raising_again;
use crate::model::intake::readings::starts::Start;
use crate::model::intake::trying::draft::Draft;
use crate::model::intake::trying::found_symptom::found_symptom;
use crate::model::intake::trying::imports::{Answers, Questions};
use crate::model::intake::trying::model_replies::other_replies;
use crate::model::intake::trying::repairs::{answered_requests, has_helped, next_repair};
use crate::model::intake::trying::result::{ReadingResult, doubt_of_what_is_caught, judge_reading};
use crate::model::trial::record::Record;
use crate::ops::triage::environment::ReadingEnvironment;
use crate::ops::triage::trials::{SCREENING_NAME, Triage};

/// How many different programs are run in one environment before no further reading is begun.
const MOST_RUNS: usize = 24;
const MOST_REPAIRS: usize = 8;

/// One reading in one environment.
#[derive(Clone)]
pub struct TriedReading {
    pub start: Start,
    pub environment: ReadingEnvironment,
    pub draft: Draft,
    pub result: ReadingResult,
    pub record: Record,
}

struct ReadingRuns<'a> {
    triage: &'a Triage<'a>,
    start: &'a Start,
    environment: &'a ReadingEnvironment,
    answers: Answers,
    /// By all that a run depends on, so that readings with other symptoms share it.
    known: HashMap<String, Record>,
}

impl ReadingRuns<'_> {
    /// `None` for a probe that cannot be run as it is, such as one whose file would hide the package.
    async fn record_of(&mut self, draft: &Draft) -> Result<Option<Record>> {
        let (triage, version, conditions) = (
            self.triage,
            &self.start.version,
            &self.environment.conditions,
        );
        let Ok(file) = triage.file_of(draft, SCREENING_NAME) else {
            return Ok(None);
        };
        let Reading {
            code,
            files,
            variables,
            replies,
            symptom,
            ..
        } = &draft.reading;
        let key = json!([
            code,
            files,
            variables,
            replies,
            draft.dependencies,
            *symptom == ReportedSymptom::Hang
        ])
        .to_string();
        if !self.known.contains_key(&key) {
            match triage.run_once(&file, version, conditions).await {
                Ok(record) => drop(self.known.insert(key.clone(), record)),
                Err(error) if Failure::of(&error).fault == Fault::Usage && !files.is_empty() => {
                    return Ok(None);
                }
                Err(error) => return Err(error),
            }
        }
        let record = &self.known[&key];
        let judged = record.judged_by(&file.probe.claims);
        // Its controls were chosen for another claim.
        match judged.has_symptom() && record.probe.claims != file.probe.claims {
            true => Ok(Some(triage.run_once(&file, version, conditions).await?)),
            false => Ok(Some(judged)),
        }
    }

    /// For a run with the symptom: what other runs show about its cause.
    async fn doubt_of(&mut self, draft: &Draft, record: &Record) -> Result<Option<Doubt>> {
        let (reading, mut other) = (&draft.reading, draft.clone());
        if !reading.replies.is_empty() && !answered_requests(record).is_empty() {
            other.reading.replies = other_replies(&reading.replies);
            let stays = self
                .record_of(&other)
                .await?
                .is_some_and(|record| record.has_symptom());
            let doubt = reading
                .doubt
                .filter(|doubt| doubt.needs_a_later_release() || !doubt.can_be_lifted());
            return Ok(Some(if stays {
                doubt.unwrap_or(Doubt::MayBeTheStandIn)
            } else {
                Doubt::CausedByTheStandIn
            }));
        }
        // On a release that the report does not name, the check may fail because the bug is gone.
        let is_unexplained = reading.symptom
            == ReportedSymptom::Assertion {
                is_said_to_fail: false,
            };
        if is_unexplained && !self.start.is_named && self.triage.parsed.date.is_none() {
            return Ok(Some(Doubt::MayAssertTheBug));
        }
        // What is printed in a handler says nothing of why the exception was raised.
        let is_about_output = matches!(
            reading.symptom,
            ReportedSymptom::Output(_) | ReportedSymptom::Assertion { .. }
        );
        let Some(code) = raising_again(&reading.code).filter(|_| is_about_output) else {
            return Ok(None);
        };
        other.reading.code = code;
        Ok(self
            .record_of(&other)
            .await?
            .as_ref()
            .and_then(doubt_of_what_is_caught))
    }

    async fn run(&mut self, reading: &Reading) -> Result<Option<TriedReading>> {
        let mut draft = self.triage.draft(reading, &self.answers).await?;
        let Some(record) = self.record_of(&draft).await? else {
            return Ok(None);
        };
        if record.has_symptom() {
            draft.reading.doubt = self
                .doubt_of(&draft, &record)
                .await?
                .or(draft.reading.doubt);
            let report = &self.triage.parsed.report;
            draft.reading.doubt =
                doubt_of_authored(&draft.reading, &record, report).or(draft.reading.doubt);
        }
        let result = match judge_reading(&draft.reading, &record) {
            ReadingResult::Incomplete if self.answers.is_broken => ReadingResult::NeverRan,
            result => result,
        };
        Ok(Some(TriedReading {
            start: self.start.clone(),
            environment: self.environment.clone(),
            draft,
            result,
            record,
        }))
    }

    /// A run that asks for a repair did not run the example properly, so the repaired one takes its place.
    async fn run_and_repair(&mut self, reading: &Reading) -> Result<Option<TriedReading>> {
        let Some(first) = self.run(reading).await? else {
            return Ok(None);
        };
        let mut tried = first.clone();
        for _ in 0..MOST_REPAIRS {
            if tried.result == ReadingResult::Seen {
                break;
            }
            let Some(mut repaired) = next_repair(&tried.draft, &tried.record, &self.answers) else {
                break;
            };
            // The doubts that other runs raised were about the run before.
            repaired.doubt = repaired
                .doubt
                .filter(|doubt| *doubt == Doubt::MayBeOurRepairs)
                .or(reading.doubt);
            match self.run(&repaired).await? {
                Some(again)
                    if has_helped((&tried.draft, &tried.record), (&again.draft, &again.record)) =>
                {
                    tried = again
                }
                _ => break,
            }
        }
        let needs_what_cannot_be_installed =
            first.record.runs.is_empty() && tried.result <= ReadingResult::Otherwise;
        Ok(Some(if needs_what_cannot_be_installed {
            first
        } else {
            tried
        }))
    }

    async fn try_reading(&mut self, reading: &Reading) -> Result<Option<TriedReading>> {
        let Some(tried) = self.run_and_repair(reading).await? else {
            return Ok(None);
        };
        let is_open = self.start.existed && tried.result < ReadingResult::AsExpected;
        let lacks_the_wrong_output =
            tried.result == ReadingResult::Doubted(Doubt::OnlyRightOutputGiven);
        // An author who has stated the symptom is held to that.
        let is_stated = tried.draft.reading.quote.is_some()
            && tried.draft.reading.symptom != ReportedSymptom::Unknown;
        if ((is_open && !is_stated) || lacks_the_wrong_output)
            && let Some(found) = found_symptom(
                &tried.draft.reading,
                &tried.record,
                &self.triage.parsed.report,
            )
            && let Some(again) = self.run(&found).await?
            && again.result.may_count()
            && (is_open || again.result == ReadingResult::Seen)
        {
            return Ok(Some(again));
        }
        Ok(Some(tried))
    }
}

/// Code from a method, or that shows nothing and cannot run or never uses the package, is no example.
fn is_only_a_quotation(tried: &TriedReading) -> bool {
    let Draft {
        reading, undefined, ..
    } = &tried.draft;
    let is_from_a_method = undefined.iter().any(|name| name == "self" || name == "cls");
    let is_a_fragment = tried.result == ReadingResult::Incomplete
        && !undefined.is_empty()
        && reading.symptom == ReportedSymptom::Unknown;
    let only_lacks_an_output =
        matches!(&reading.symptom, ReportedSymptom::Output(outputs) if outputs.wrong.is_none());
    let is_unrelated = Doubt::of_cautions(&tried.record.cautions) == Some(Doubt::PackageNotUsed)
        && tried.result != ReadingResult::Incomplete
        && undefined.is_empty()
        && (only_lacks_an_output || !tried.record.has_symptom());
    reading.example.is_none() && (is_from_a_method || is_a_fragment || is_unrelated)
}

fn is_more_telling(tried: &TriedReading, best: &TriedReading) -> bool {
    // That some other block runs cleanly says nothing of the one that failed.
    let is_another_block = tried.draft.reading.block != best.draft.reading.block;
    let is_beside_the_point = is_another_block && tried.result == ReadingResult::Clean;
    // What the words suggest is not given up for a symptom that the words do not suggest, and that is in doubt too.
    let is_only_another_doubt = (best.result.may_count()
        || best.result == ReadingResult::AsExpected)
        && tried
            .result
            .doubt()
            .is_some_and(Doubt::needs_a_later_release);
    tried.result > best.result && !is_beside_the_point && !is_only_another_doubt
}

impl Triage<'_> {
    /// The most telling of the readings in one environment.
    pub async fn try_readings(
        &self,
        readings: &[Reading],
        start: &Start,
        environment: &ReadingEnvironment,
    ) -> Result<Option<TriedReading>> {
        let questions = Questions::of(readings, &self.parsed.project.name);
        let mut runs = ReadingRuns {
            answers: self
                .ask_the_package(&questions, &start.version, &environment.conditions)
                .await?,
            triage: self,
            start,
            environment,
            known: HashMap::new(),
        };
        let (mut best, mut endless): (Option<TriedReading>, _) = (None, Vec::new());
        for reading in readings {
            let would_wait_again =
                endless.contains(&reading.block) && reading.symptom != ReportedSymptom::Hang;
            let has_a_lead = best.as_ref().is_some_and(|best| best.result.may_count());
            if would_wait_again || (has_a_lead && reading.is_a_long_shot) {
                continue;
            }
            let Some(tried) = Box::pin(runs.try_reading(reading)).await? else {
                continue;
            };
            endless.extend(
                tried
                    .record
                    .runs
                    .iter()
                    .any(|run| run.stopped.is_some())
                    .then_some(reading.block),
            );
            let is_last = tried.result == ReadingResult::Seen
                || tried.record.runs.is_empty()
                || runs.known.len() >= MOST_RUNS;
            let counts = tried.result.may_count()
                || !(reading.is_a_long_shot || is_only_a_quotation(&tried));
            if counts
                && best
                    .as_ref()
                    .is_none_or(|best| is_more_telling(&tried, best))
            {
                best = Some(tried);
            }
            if is_last {
                break;
            }
        }
        Ok(best)
    }
}
