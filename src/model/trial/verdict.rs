//! The judgement over a trial's runs.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::model::probe::claims;
use crate::model::probe::claims::{Claims, Facts};
use crate::model::trial::observation;
use crate::model::trial::observation::Observation;
use crate::model::trial::outcome::{Blocked, Outcome, Reason, WorkaroundStatus};
use crate::model::trial::run::{Captured, Outputs, Run, last_lines};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workaround {
    pub status: WorkaroundStatus,
    /// Why the check could not be evaluated.
    pub detail: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// From the first invalid run, else the first with a symptom, else the first.
    pub observation: Option<Observation>,
    pub identical: Option<bool>,
    pub outcome: Outcome,
    /// Whether any run showed each symptom.
    pub symptoms: BTreeMap<String, bool>,
    /// How many runs showed each symptom.
    pub symptom_runs: BTreeMap<String, usize>,
    /// Whether the control held; `null` with no control, or where the trial did not get that far.
    pub control: Option<bool>,
    pub blocked: Option<Blocked>,
    pub workaround: Option<Workaround>,
}

/// What a valid run showed.
struct Judged {
    symptoms: Vec<String>,
    workaround: Option<Result<bool, String>>,
}

impl Judged {
    fn has_symptom(&self) -> bool {
        !self.symptoms.is_empty()
    }
}

impl Verdict {
    pub fn blocked(blocked: Blocked) -> Self {
        Self {
            observation: None,
            identical: None,
            outcome: Outcome::Blocked,
            symptoms: BTreeMap::new(),
            symptom_runs: BTreeMap::new(),
            control: (blocked.reason == Reason::ControlFailed).then_some(false),
            blocked: Some(blocked),
            workaround: None,
        }
    }

    /// Judges one or more runs.
    pub fn of(claims: &Claims, runs: &[Run], outputs: &Outputs) -> Self {
        let identical = are_identical(runs);
        let mut judged: Vec<Judged> = Vec::new();
        let mut shown = None;
        for run in runs {
            let run = run.restored(outputs);
            let observation = observation::find(&run.stdout);
            let result = judge(claims, &run, &observation);
            let observation = observation.ok().flatten();
            let this = match result {
                Ok(this) => this,
                Err(blocked) => {
                    return Self {
                        observation,
                        identical,
                        ..Self::blocked(blocked)
                    };
                }
            };
            let first_with_symptom = this.has_symptom() && !judged.iter().any(Judged::has_symptom);
            if judged.is_empty() || first_with_symptom {
                shown = observation;
            }
            judged.push(this);
        }
        let outcome = outcome(claims, &judged);
        let mut symptoms = BTreeMap::new();
        let mut symptom_runs = BTreeMap::new();
        for name in claims.bug.keys() {
            let showing = judged
                .iter()
                .filter(|run| run.symptoms.contains(name))
                .count();
            symptoms.insert(name.clone(), showing > 0);
            symptom_runs.insert(name.clone(), showing);
        }
        Self {
            observation: shown,
            identical,
            outcome,
            symptoms,
            symptom_runs,
            control: claims.control.is_some().then_some(true),
            blocked: None,
            workaround: claims
                .workaround
                .is_some()
                .then(|| workaround(outcome, &judged)),
        }
    }

    pub fn reason(&self) -> Option<Reason> {
        self.blocked.as_ref().map(|blocked| blocked.reason)
    }

    pub fn workaround_status(&self) -> Option<WorkaroundStatus> {
        self.workaround.as_ref().map(|workaround| workaround.status)
    }

    /// Whether two verdicts say the same, whatever the bytes behind them.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.outcome == other.outcome
            && self.reason() == other.reason()
            && self.symptoms == other.symptoms
            && self.workaround_status() == other.workaround_status()
    }
}

/// `None` where fewer than two runs finished.
fn are_identical(runs: &[Run]) -> Option<bool> {
    let finished: Vec<_> = runs.iter().filter(|run| run.stopped.is_none()).collect();
    let [first, _, ..] = finished[..] else {
        return None;
    };
    let all_alike = finished
        .iter()
        .all(|run| run.identity() == first.identity());
    Some(finished.len() == runs.len() && all_alike)
}

fn outcome(claims: &Claims, judged: &[Judged]) -> Outcome {
    if claims.bug.is_empty() {
        return Outcome::Observed;
    }
    match judged.iter().filter(|run| run.has_symptom()).count() {
        0 => Outcome::NotReproduced,
        showing if showing == judged.len() => Outcome::Reproduced,
        _ => Outcome::Conditional,
    }
}

/// What one run showed, or the first reason why it is not valid.
fn judge(
    claims: &Claims,
    run: &Captured,
    observation: &Result<Option<Observation>, String>,
) -> Result<Judged, Blocked> {
    if let Some(reason) = run.stopped {
        return Err(reason.because(match reason {
            Reason::Timeout => "the script was still running at the time limit",
            Reason::OutOfMemory => "the script was killed at the memory limit",
            _ => "the script printed more than the output limit",
        }));
    }
    let found = observation.as_ref().ok().and_then(Option::as_ref);
    if found.is_none() && needs_observation(claims) {
        if run.exit_code != 0 {
            return Err(crashed(run));
        }
        return Err(Reason::NoObservation.because(match observation {
            Err(beyond_limits) => beyond_limits.as_str(),
            Ok(_) => "a claim reads the observation, but no line of stdout is a JSON object",
        }));
    }
    let facts = Facts::new(run, found);
    // A claim in error outranks a false control, so the symptoms are evaluated either way.
    let mut false_control = None;
    if let Some(claim) = &claims.control
        && !holds(&facts, "control", claim)?
    {
        false_control = Some(claim);
    }
    let mut symptoms = Vec::new();
    for (name, claim) in &claims.bug {
        if holds(&facts, name, claim)? {
            symptoms.push(name.clone());
        }
    }
    if let Some(claim) = false_control {
        return Err(Reason::ControlFailed.because(format!("`{claim}` is false")));
    }
    if symptoms.is_empty() && run.exit_code != 0 {
        return Err(crashed(run));
    }
    Ok(Judged {
        symptoms,
        workaround: claims.workaround.as_ref().map(|claim| facts.holds(claim)),
    })
}

/// Whether a claim that decides the outcome reads the observation.
fn needs_observation(claims: &Claims) -> bool {
    let mut deciding = claims.control.iter().chain(claims.bug.values());
    deciding.any(|claim| !claims::keys_read(claim).is_empty())
}

fn holds(facts: &Facts, name: &str, claim: &str) -> Result<bool, Blocked> {
    facts
        .holds(claim)
        .map_err(|why| Reason::ClaimError.because(format!("{name} `{claim}`: {why}")))
}

fn crashed(run: &Captured) -> Blocked {
    let mut detail = format!("exit code {}", run.exit_code);
    if let Some(line) = last_lines(&run.stderr, 1).pop() {
        detail += &format!(": {}", line.trim());
    }
    Reason::Crashed.because(detail)
}

fn workaround(outcome: Outcome, judged: &[Judged]) -> Workaround {
    if outcome == Outcome::NotReproduced {
        return Workaround {
            status: WorkaroundStatus::NotNeeded,
            detail: None,
        };
    }
    let mut status = WorkaroundStatus::Works;
    for run in judged {
        match &run.workaround {
            Some(Err(why)) => {
                return Workaround {
                    status: WorkaroundStatus::Error,
                    detail: Some(why.clone()),
                };
            }
            Some(Ok(false)) => status = WorkaroundStatus::Fails,
            Some(Ok(true)) | None => {}
        }
    }
    Workaround {
        status,
        detail: None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(control: Option<&str>, bug: Option<&str>, runs: &[Captured]) -> Verdict {
        let claims = Claims {
            control: control.map(String::from),
            bug: bug
                .map(|claim| ("bug".to_owned(), claim.to_owned()))
                .into_iter()
                .collect(),
            workaround: Some("safe".into()),
        };
        let mut outputs = Outputs::new();
        let runs: Vec<_> = runs.iter().map(|run| run.keep_in(&mut outputs)).collect();
        Verdict::of(&claims, &runs, &outputs)
    }

    #[test]
    fn the_first_line_of_the_table_that_fits_decides() {
        let json = r#"{"yes": true, "no": false}"#;
        let table = [
            (None, Some("yes"), "", 1, "crashed"),
            (None, Some("run.exit_code == 1 || yes"), "", 1, "crashed"),
            (Some("yes"), None, "text", 0, "no_observation"),
            (Some("no"), Some("typo"), json, 0, "claim_error"),
            (None, Some("1"), json, 0, "claim_error"),
            (Some("no"), Some("yes"), json, 1, "control_failed"),
            (Some("yes"), Some("no"), json, 1, "crashed"),
            (None, None, json, 1, "crashed"),
            (None, None, "", 0, "observed"),
            (None, Some("run.exit_code == 1"), "", 1, "reproduced"),
            (Some("yes"), Some("no"), json, 0, "not_reproduced"),
        ];
        for (control, bug, stdout, exit_code, expected) in table {
            let verdict = verdict(control, bug, &[Captured::printing(stdout, exit_code)]);
            let word = verdict
                .reason()
                .map_or(verdict.outcome.to_string(), |reason| reason.to_string());
            assert_eq!(word, expected, "{control:?} {bug:?}");
            assert_eq!(verdict.identical, None);
        }
    }

    #[test]
    fn a_stopped_run_is_never_a_symptom() {
        let stopped = Captured {
            stopped: Some(Reason::Timeout),
            ..Captured::printing("", 137)
        };
        let verdict = verdict(
            None,
            Some("run.exit_code != 0"),
            &[Captured::printing("", 1), stopped],
        );
        assert_eq!(
            (verdict.reason(), verdict.identical),
            (Some(Reason::Timeout), None)
        );
    }

    #[test]
    fn runs_that_disagree_are_conditional() {
        let runs = [
            r#"{"bad": false, "safe": true}"#,
            r#"{"bad": true, "safe": false}"#,
        ]
        .map(|stdout| Captured::printing(stdout, 0));
        let verdict = verdict(None, Some("bad"), &runs);
        assert_eq!(
            (verdict.outcome, verdict.identical),
            (Outcome::Conditional, Some(false))
        );
        assert_eq!(verdict.workaround_status(), Some(WorkaroundStatus::Fails));
        assert_eq!(verdict.observation.unwrap()["bad"], true);
    }

    #[test]
    fn a_broken_workaround_check_leaves_the_outcome() {
        let verdict = verdict(
            None,
            Some("bad"),
            &[Captured::printing(r#"{"bad": true}"#, 0)],
        );
        assert_eq!(
            (verdict.outcome, verdict.workaround_status()),
            (Outcome::Reproduced, Some(WorkaroundStatus::Error))
        );
    }
}
