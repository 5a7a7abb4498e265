//! All that is known of the records of earlier releases. They are brought to today's shape as they
//! are read, and keep the verdicts that they were given.
//!
//! | a record may lack | and then |
//! |---|---|
//! | the ready-made `fails-with` | it has CEL that takes any text on stderr |
//! | the facts of its runs | its verdict follows from their output alone |
//! | the trace among those facts | nothing checked that the script got to its point |
//! | the `package` of a caution | the detail starts with it |

use crate::model::probe::claims::Claims;
use crate::model::probe::symptom::{ReadyMade, Symptom};
use crate::model::trial::caution::CautionKind;
use crate::model::trial::controls;
use crate::model::trial::failure_text::plain;
use crate::model::trial::matching::line_with;
use crate::model::trial::record::Record;
use crate::model::trial::run::Run;
use crate::model::trial::verdict::Verdict;

fn text_of_cel(claim: &str) -> Option<String> {
    let argument = claim.strip_prefix("run.exit_code != 0 && run.stderr.contains(")?;
    serde_json::from_str(argument.strip_suffix(')')?).ok()
}

/// Turns the CEL that `fails-with` once stood for into the symptom. Gives whether there was any.
pub fn update_claims(claims: &mut Claims) -> bool {
    let Some(symptom) = claims.bug.get_mut("fails-with") else {
        return false;
    };
    let Some(text) = symptom.cel().and_then(text_of_cel) else {
        return false;
    };
    *symptom = Symptom::ReadyMade(ReadyMade::FailsWith { text });
    true
}

fn lacks_facts(record: &Record) -> bool {
    record.runs.iter().all(|run| run.facts.is_none())
}

pub fn up_to_date(mut record: Record) -> Record {
    record.past.hid_compile_warnings = lacks_facts(&record);
    let is_untraced = |run: &Run| {
        run.facts
            .as_ref()
            .is_none_or(|facts| facts.were_witnessed() && facts.trace.is_none())
    };
    record.past.predates_traces = record.verdict.blocked.is_none()
        && !record.probe.claims.are_of_a_suite()
        && record.runs.iter().all(is_untraced);
    for caution in &mut record.cautions {
        if caution.kind == CautionKind::DependencySubstituted && caution.package.is_none() {
            caution.package = caution.detail.split(' ').next().map(String::from);
        }
    }
    let judged_by = record.probe.claims.clone();
    update_claims(&mut record.experiment.inputs.claims);
    if update_claims(&mut record.probe.claims) && !record.runs.is_empty() {
        let today = Verdict::of(
            &record.probe.claims,
            &record.probe.script,
            &record.runs,
            &record.outputs,
        );
        let stderr = Vec::from_iter(record.captured().map(|run| plain(&run.stderr).into_owned()));
        record.past.matched = record
            .probe
            .claims
            .failure_text()
            .and_then(|text| line_with(text, &stderr));
        record.past.outcome_today =
            (today.outcome != record.verdict.outcome).then(|| today.outcome_with_reason());
        record.past.claims = Some(judged_by);
    }
    record
}

/// The verdict on the runs of `again`, from no more than `record`'s own verdict had to go on.
/// The two may be one record.
pub fn verdict_as_judged(record: &Record, again: &Record) -> Verdict {
    let claims = record.past.claims.as_ref().unwrap_or(&record.probe.claims);
    let went_by_output = record.past.claims.is_some()
        || (lacks_facts(record) && claims.ready_made().next().is_none());
    let has_trace = |run: &Run| {
        run.facts
            .as_ref()
            .is_some_and(|facts| facts.trace.is_some())
    };
    let mut runs = again.runs.clone();
    for run in &mut runs {
        if went_by_output {
            run.facts = None;
        } else if let Some(facts) = run
            .facts
            .as_mut()
            .filter(|_| !record.runs.iter().any(has_trace))
        {
            facts.trace = None;
        }
    }
    controls::verdict(
        claims,
        &record.probe.script,
        &runs,
        &again.controls,
        &again.outputs,
    )
}

/// Whether a record owes a caution for each dependency that was let past its date.
pub fn has_cautions(record: &Record) -> bool {
    !lacks_facts(record)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn named(name: &str, claim: &str) -> Claims {
        let mut claims = Claims::default();
        claims.set_symptoms(BTreeMap::from([(name.into(), claim.into())]), Vec::new());
        claims
    }

    #[test]
    fn only_the_cel_that_the_flag_once_made_becomes_the_symptom() {
        let old = r#"run.exit_code != 0 && run.stderr.contains("a \"b\"")"#;
        let mut claims = named("fails-with", old);
        assert!(update_claims(&mut claims));
        assert_eq!(claims.failure_text(), Some("a \"b\""));
        for mut own in [
            named("bug", old),
            named("fails-with", &format!("{old} && f()")),
        ] {
            assert!(!update_claims(&mut own));
        }
    }
}
