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
        let finished: Vec<_> = runs
            .iter()
            .filter(|run| run.stopped.is_none())
            .map(Run::identity)
            .collect();
        let identical = (finished.len() >= 2)
            .then(|| finished.len() == runs.len() && finished.iter().all(|it| *it == finished[0]));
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
            let first_with_symptom =
                !this.symptoms.is_empty() && judged.iter().all(|it| it.symptoms.is_empty());
            if judged.is_empty() || first_with_symptom {
                shown = observation;
            }
            judged.push(this);
        }
        let outcome = match judged.iter().filter(|it| !it.symptoms.is_empty()).count() {
            _ if claims.bug.is_empty() => Outcome::Observed,
            0 => Outcome::NotReproduced,
            showing if showing == judged.len() => Outcome::Reproduced,
            _ => Outcome::Conditional,
        };
        let showing = |name: &String| {
            judged
                .iter()
                .filter(|it| it.symptoms.contains(name))
                .count()
        };
        Self {
            observation: shown,
            identical,
            outcome,
            symptoms: claims
                .bug
                .keys()
                .map(|name| (name.clone(), showing(name) > 0))
                .collect(),
            symptom_runs: claims
                .bug
                .keys()
                .map(|name| (name.clone(), showing(name)))
                .collect(),
            control: claims.control.as_ref().map(|_| true),
            blocked: None,
            workaround: claims
                .workaround
                .as_ref()
                .map(|_| workaround(outcome, &judged)),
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
        (
            self.outcome,
            self.reason(),
            &self.symptoms,
            self.workaround_status(),
        ) == (
            other.outcome,
            other.reason(),
            &other.symptoms,
            other.workaround_status(),
        )
    }
}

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
    let crashed = || {
        let last = last_lines(&run.stderr, 1)
            .pop()
            .map(|line| format!(": {}", line.trim()));
        Reason::Crashed.because(format!(
            "exit code {}{}",
            run.exit_code,
            last.unwrap_or_default()
        ))
    };
    let found = observation.as_ref().ok().and_then(Option::as_ref);
    let mut deciding = claims.control.iter().chain(claims.bug.values());
    if found.is_none() && deciding.any(|claim| !claims::keys_read(claim).is_empty()) {
        return Err(match observation {
            _ if run.exit_code != 0 => crashed(),
            Err(beyond_limits) => Reason::NoObservation.because(beyond_limits),
            Ok(_) => Reason::NoObservation
                .because("a claim reads the observation, but no line of stdout is a JSON object"),
        });
    }
    let facts = Facts::new(run, found);
    let holds = |name: &str, claim: &str| {
        facts
            .holds(claim)
            .map_err(|why| Reason::ClaimError.because(format!("{name} `{claim}`: {why}")))
    };
    let control = claims
        .control
        .as_ref()
        .map(|claim| holds("control", claim))
        .transpose()?;
    let mut symptoms = Vec::new();
    for (name, claim) in &claims.bug {
        if holds(name, claim)? {
            symptoms.push(name.clone());
        }
    }
    if let (Some(false), Some(claim)) = (control, &claims.control) {
        return Err(Reason::ControlFailed.because(format!("`{claim}` is false")));
    }
    if symptoms.is_empty() && run.exit_code != 0 {
        return Err(crashed());
    }
    Ok(Judged {
        symptoms,
        workaround: claims.workaround.as_ref().map(|claim| facts.holds(claim)),
    })
}

fn workaround(outcome: Outcome, judged: &[Judged]) -> Workaround {
    let checks = || judged.iter().filter_map(|it| it.workaround.as_ref());
    let (status, detail) = match checks().find_map(|check| check.as_ref().err()) {
        _ if outcome == Outcome::NotReproduced => (WorkaroundStatus::NotNeeded, None),
        Some(why) => (WorkaroundStatus::Error, Some(why.clone())),
        None if checks().all(|check| *check == Ok(true)) => (WorkaroundStatus::Works, None),
        None => (WorkaroundStatus::Fails, None),
    };
    Workaround { status, detail }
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
        .map(|it| Captured::printing(it, 0));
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
