//! What one run shows, or why it is no valid experiment.

use std::cell::LazyCell;

use crate::model::folder::suite_run::SuiteRun;
use crate::model::probe::claims::{self, Claims, Facts};
use crate::model::probe::symptom::{ReadyMade, Symptom};
use crate::model::trial::facts::{FailedService, headline};
use crate::model::trial::failure_text::{
    compile_error, failure_passed_over, passages, thread_deaths,
};
use crate::model::trial::matching;
use crate::model::trial::observation::Observation;
use crate::model::trial::outcome::{Blocked, Reason};
use crate::model::trial::run::{Captured, last_lines};
use crate::model::trial::slips::{check_failure_is_the_claimed_one, check_it_got_to_its_point};
use crate::model::trial::test_results::{check_tests_ran, failing_tests};
use crate::model::trial::transcript_match::judge_transcript;

/// What a valid run showed.
pub struct Judged {
    pub symptoms: Vec<String>,
    pub workaround: Option<Result<bool, String>>,
}

impl Judged {
    pub fn has_symptom(&self) -> bool {
        !self.symptoms.is_empty()
    }
}

/// What one run showed, or the first reason why it is not valid.
pub fn judge(
    claims: &Claims,
    script: &str,
    run: &Captured,
    observation: &Result<Option<Observation>, String>,
) -> Result<Judged, Blocked> {
    if claims.are_of_a_suite() && run.stopped.is_none() {
        let has_failures = !SuiteRun::judged(run)?.is_empty();
        let symptoms = claims
            .bug
            .keys()
            .filter(|_| has_failures)
            .cloned()
            .collect();
        return Ok(Judged {
            symptoms,
            workaround: None,
        });
    }
    check_it_ran(claims, run)?;
    let found = observation.as_ref().ok().and_then(Option::as_ref);
    if found.is_none() && needs_observation(claims, run) {
        if run.exit_code != 0 && run.stopped.is_none() {
            return Err(crashed(run));
        }
        return Err(Reason::NoObservation.because(match observation {
            Err(beyond_limits) => beyond_limits.as_str(),
            Ok(_) => "a claim reads the observation, but no line of stdout is a JSON object",
        }));
    }
    // Costly, and ready-made symptoms do without.
    let facts = LazyCell::new(|| Facts::new(run, found));
    if let Some(name) = claims.miscased_header() {
        return Err(Reason::ClaimError.because(format!(
            "the names of a request's headers are in lower case: write `{}`",
            name.to_lowercase()
        )));
    }
    // The request that a claim reads may be missing only because the script failed before it.
    if claims.read_requests()
        && run.exception().is_some()
        && claims
            .deciding_cel()
            .any(|claim| facts.holds(claim).is_err())
    {
        return Err(crashed(run));
    }
    // A claim in error outranks a false control, so the symptoms are evaluated either way.
    let mut false_control = None;
    if let Some(claim) = &claims.control
        && !holds(&facts, "control", claim)?
    {
        false_control = Some(claim);
    }
    let mut symptoms = Vec::new();
    for (name, symptom) in &claims.bug {
        let shows = match symptom {
            Symptom::ReadyMade(ReadyMade::TestFails) => {
                symptoms.extend(failing_tests(run).map(|test| test.name.clone()));
                continue;
            }
            Symptom::Cel(claim) => run.stopped.is_none() && holds(&facts, name, claim)?,
            Symptom::ReadyMade(symptom) => matching::sign_of(symptom, run).is_some(),
        };
        if shows {
            symptoms.push(name.clone());
        }
    }
    if let Some(claim) = false_control {
        return Err(Reason::ControlFailed.because(format!("`{claim}` is false")));
    }
    if symptoms.is_empty() {
        check_it_is_clean(claims, run)?;
        check_it_got_to_its_point(claims, script, run)?;
    } else if symptoms == ["fails-with"] {
        check_failure_is_the_claimed_one(claims, script, run)?;
    }
    Ok(Judged {
        symptoms,
        workaround: claims.workaround.as_ref().map(|claim| facts.holds(claim)),
    })
}

/// Refuses a run that never began, or that was stopped at a limit which is not the bug.
fn check_it_ran(claims: &Claims, run: &Captured) -> Result<(), Blocked> {
    if let Some(facts) = &run.facts {
        if let Some(FailedService { name, why, log }) = &facts.service_failed {
            let end = last_lines(log.as_bytes(), 8).join("\n");
            return Err(Reason::ServiceFailed
                .because(format!("`{name}` did not start: {why}\n{end}").trim_end()));
        }
        if facts.requests_cut && claims.read_requests() {
            return Err(Reason::OutputLimit
                .because("a claim reads the requests, and there were more than are kept"));
        }
    }
    if let Some(reason) = run.stopped {
        if !claims.is_symptom(reason) {
            return Err(reason.because(match reason {
                Reason::Timeout => "the script was still running at the time limit",
                Reason::OutOfMemory => {
                    "the script, or a process that it started, was killed at the memory limit"
                }
                _ => "the script printed more than the output limit",
            }));
        }
        // Its threads outlive a script that a mere typo has ended.
        return match run.exception() {
            Some(exception) => Err(Reason::Crashed.because(format!(
                "the script failed before it met the limit: {}",
                exception.headline()
            ))),
            None => Ok(()),
        };
    }
    // With no facts, a claim in CEL is all that there is to go by.
    let is_for_the_claim = run.facts.is_none() && claims.ready_made().next().is_none();
    match compile_error(run) {
        Some(error) if !is_for_the_claim => {
            Err(Reason::Crashed.because(format!("the script does not compile: {error}")))
        }
        _ => Ok(()),
    }
}

/// A run with no symptom counts only if nothing else went wrong.
fn check_it_is_clean(claims: &Claims, run: &Captured) -> Result<(), Blocked> {
    if let Some(shown) = claims.transcript() {
        return judge_transcript(shown, run).map(drop);
    }
    check_tests_ran(run)?;
    if run.exit_code != 0 {
        return Err(crashed(run));
    }
    if let Some(failure) = failure_passed_over(run) {
        return Err(Reason::Crashed.because(format!(
            "the shell went on after a command had failed: {failure}"
        )));
    }
    if claims.failure_text().is_some()
        && let Some(death) = thread_deaths(run).first()
    {
        let headline = death.lines().next().unwrap_or_default();
        return Err(Reason::Crashed.because(format!("a thread or task died of {headline}")));
    }
    if let Some(lines) = &claims.should_print
        && !matching::prints(run, lines)
    {
        let detail = "no symptom showed, but the lines of `should-print` are not there either";
        return Err(Reason::UnexpectedOutput.because(detail));
    }
    Ok(())
}

/// Whether a claim that decides the outcome reads the observation.
fn needs_observation(claims: &Claims, run: &Captured) -> bool {
    let reads_it = |claim: &str| !claims::keys_read(claim).is_empty();
    match run.stopped {
        Some(_) => claims.control.as_deref().is_some_and(reads_it),
        None => claims.deciding_cel().any(reads_it),
    }
}

fn holds(facts: &Facts, name: &str, claim: &str) -> Result<bool, Blocked> {
    facts
        .holds(claim)
        .map_err(|why| Reason::ClaimError.because(format!("{name} `{claim}`: {why}")))
}

fn crashed(run: &Captured) -> Blocked {
    let mut detail = format!("exit code {}", run.exit_code);
    if let Some(signal) = run.signal() {
        detail = format!("ended by {signal} ({detail})");
    }
    let said = match run.exception() {
        _ if let Some(test) = failing_tests(run).next() => {
            Some(format!("{} failed: {}", test.name, headline(&test.message)))
        }
        Some(exception) => Some(exception.headline()),
        None if run.form().is_replayed() => passages(run)
            .iter()
            .flat_map(|said| last_lines(said.as_bytes(), 1))
            .next(),
        None => last_lines(&run.stderr, 1).pop(),
    };
    if let Some(line) = said.or_else(|| last_lines(&run.stdout, 1).pop()) {
        detail += &format!(": {}", line.trim());
    }
    Reason::Crashed.because(detail)
}
