//! The judgement over a trial's runs.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::probe::claims::Claims;
use crate::model::trial::facts::TestOutcome;
use crate::model::trial::judge::{Judged, judge};
use crate::model::trial::observation::{self, Observation};
use crate::model::trial::outcome::{Blocked, Outcome, OutcomeWithReason, Reason, WorkaroundStatus};
use crate::model::trial::run::{Outputs, Run};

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
    pub fn of(claims: &Claims, script: &str, runs: &[Run], outputs: &Outputs) -> Self {
        let identical = are_identical(runs);
        let mut judged: Vec<Judged> = Vec::new();
        let mut shown = None;
        for run in runs {
            let run = run.restored(outputs);
            let observation = observation::find(&run.stdout);
            let result = judge(claims, script, &run, &observation);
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
        for name in &symptom_names(claims, runs) {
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

    pub fn outcome_with_reason(&self) -> OutcomeWithReason {
        OutcomeWithReason {
            outcome: self.outcome,
            reason: self.reason(),
        }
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

fn symptom_names(claims: &Claims, runs: &[Run]) -> BTreeSet<String> {
    if !claims.has_a_symptom_for_each_test() {
        return claims.bug.keys().cloned().collect();
    }
    let tests = runs
        .iter()
        .flat_map(|run| &run.facts)
        .flat_map(|facts| &facts.tests);
    let with_a_result =
        tests.filter(|test| test.outcome.is_a_pass() || test.outcome == TestOutcome::Failed);
    with_a_result.map(|test| test.name.clone()).collect()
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
    use crate::model::probe::header;
    use crate::model::probe::symptom::Symptom;
    use crate::model::trial::run::Captured;

    fn verdict(control: Option<&str>, bug: Option<&str>, runs: &[Captured]) -> Verdict {
        let claims = Claims {
            control: control.map(String::from),
            bug: bug
                .map(|claim| ("bug".to_owned(), Symptom::Cel(claim.to_owned())))
                .into_iter()
                .collect(),
            workaround: Some("safe".into()),
            should_print: None,
            right_output: None,
        };
        let mut outputs = Outputs::new();
        let runs: Vec<_> = runs.iter().map(|run| run.keep_in(&mut outputs)).collect();
        Verdict::of(&claims, "", &runs, &outputs)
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

    fn judged(settings: &str, run: Captured) -> String {
        let lines = settings.replace("; ", "\n# ");
        let script = format!("# /// script\n# [tool.probe]\n# {lines}\n# ///\n");
        let file = header::parse("p", "p.py", script.as_bytes()).unwrap();
        let mut outputs = Outputs::new();
        let runs = [run.keep_in(&mut outputs)];
        let verdict = Verdict::of(&file.probe.claims, "", &runs, &outputs);
        verdict.outcome_with_reason().to_string()
    }

    #[test]
    fn printed_lines_are_wrong_right_or_unexpected() {
        let both = "prints = 'wrong'; should-print = 'right'";
        let table = [
            ("prints = '1'", "a\n1 \r\n", 0, "reproduced"),
            ("prints = '1'", "10\n", 0, "not_reproduced"),
            ("prints = '1'", "10\n", 1, "blocked (crashed)"),
            (r#"prints = "a\nb\n""#, "a\nb", 0, "reproduced"),
            ("should-print = '1'", "10\n", 0, "reproduced"),
            ("should-print = '1'", "1\n", 0, "not_reproduced"),
            ("should-print = '1'", "", 1, "blocked (crashed)"),
            (both, "wrong", 0, "reproduced"),
            (both, "right", 0, "not_reproduced"),
            (both, "other", 0, "blocked (unexpected_output)"),
        ];
        for (settings, stdout, exit_code, expected) in table {
            let run = Captured::printing(stdout, exit_code);
            assert_eq!(judged(settings, run), expected, "{settings} {stdout:?}");
        }
    }

    #[test]
    fn only_the_claimed_limit_is_a_symptom() {
        let stopped = |reason| Captured {
            stopped: Some(reason),
            ..Captured::printing("1\n", 137)
        };
        let table = [
            ("hangs = true", Reason::Timeout, "reproduced"),
            (
                "hangs = true; bug = 'absent'",
                Reason::Timeout,
                "reproduced",
            ),
            (
                "hangs = true",
                Reason::OutOfMemory,
                "blocked (out_of_memory)",
            ),
            ("exhausts-memory = true", Reason::OutOfMemory, "reproduced"),
            ("prints = '1'", Reason::Timeout, "blocked (timeout)"),
            (
                "dies-of = 'KILL'",
                Reason::OutOfMemory,
                "blocked (out_of_memory)",
            ),
        ];
        for (settings, reason, expected) in table {
            assert_eq!(judged(settings, stopped(reason)), expected, "{settings}");
        }
    }

    #[test]
    fn a_run_with_no_facts_fails_with_what_it_wrote() {
        let run = Captured {
            stderr: "ValueError: boom".into(),
            ..Captured::printing("", 1)
        };
        assert_eq!(judged("fails-with = 'boom'", run), "reproduced");
    }

    #[test]
    fn a_stopped_run_is_never_a_symptom_in_cel() {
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
