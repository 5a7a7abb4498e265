//! How the example of a trial went, as far as a conclusion needs to know.

use crate::model::probe::script;
use crate::model::probe::symptom::ReadyMade;
use crate::model::trial::record::Record;
use crate::model::trial::transcript_match::steps_that_differ;

#[derive(Clone, Debug, Default)]
pub struct Course {
    /// The uncaught exception of the run that went worst, in one line.
    pub error: Option<String>,
    /// Whether a transcript's steps before its last went otherwise than they are shown.
    pub earlier_steps_differ: bool,
    /// Whether the symptom is an output, and nothing says what the right one is.
    pub knows_only_the_wrong_output: bool,
    /// Whether the example decides for itself that the package is wrong.
    pub is_its_own_judge: bool,
}

fn is_its_own_judge(symptom: &ReadyMade, text_of_script: &str) -> bool {
    match symptom {
        ReadyMade::TestFails => true,
        ReadyMade::FailsWith { text } => {
            text.starts_with("AssertionError") && text_of_script.contains("assert ")
        }
        ReadyMade::Prints { text } => {
            text.contains(' ') && script::code(text_of_script).contains(text)
        }
        _ => false,
    }
}

impl Course {
    pub fn of(record: &Record) -> Self {
        let (claims, Some(run)) = (&record.probe.claims, record.telling_run()) else {
            return Self::default();
        };
        let is_an_output = |symptom: &ReadyMade| {
            matches!(
                symptom,
                ReadyMade::Prints { .. } | ReadyMade::Transcript { .. }
            )
        };
        let earlier_steps_differ = claims.transcript().is_some_and(|shown| {
            let ending = shown.last().map(|shown| shown.step);
            let mut different = steps_that_differ(shown, &run).into_iter();
            different.any(|(step, _)| Some(step) != ending)
        });
        Self {
            error: run.exception().map(|exception| exception.gist()),
            earlier_steps_differ,
            knows_only_the_wrong_output: claims.should_print.is_none()
                && claims.ready_made().any(is_an_output)
                && run.exit_code == 0,
            is_its_own_judge: claims
                .ready_made()
                .any(|symptom| is_its_own_judge(symptom, &record.probe.script)),
        }
    }
}
