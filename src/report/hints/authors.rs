//! What the user can do for an example of their own that settles less than it might.

use anyhow::Result;

use crate::model::conclusion::obstacle::Obstacle;
use crate::model::conclusion::status::Status;
use crate::model::evidence::author::Author;
use crate::model::evidence::triaged::Doubt;
use crate::model::hint::{Hint, hint};
use crate::model::setting::Setting;
use crate::model::trial::failure_text::plain;
use crate::ops::triage::operation::TriageResult;
use crate::report::load::Load;

pub fn hint_for_the_author(result: &TriageResult, load: Load) -> Result<Option<Hint>> {
    let Some(conclusion) = result
        .conclusion
        .as_ref()
        .filter(|_| result.author == Author::User)
    else {
        return Ok(None);
    };
    let (subject, run) = (
        &conclusion.subject,
        load(&conclusion.subject)?.telling_run(),
    );
    let lacks_a_file = run.is_some_and(|run| plain(&run.stderr).contains("No such file"));
    let claims = &subject.inputs.claims;
    let is_right_output_unknown = subject.course.symptom_is_an_output
        && claims.right_lines().is_none()
        && claims.right_output.is_none();
    Ok(match conclusion.obstacle {
        Some(_) if lacks_a_file => Some(hint![
            "the example lacks a file; give it with ",
            Setting::File
        ]),
        Some(Obstacle::NothingToLookFor | Obstacle::Doubt(Doubt::NotTiedToTheReport)) => {
            Some(hint![
                "copy the report's sentence about the symptom into the example, as `# Report: \"…\"`. \
             A script also needs a claim in its header, such as `fails-with` or `prints`"
            ])
        }
        None if conclusion.status == Status::Changed && is_right_output_unknown => Some(hint![
            "for another release to count as a fix, give the right output in the example's header: \
             as `should-print`, or for a transcript as `right-output`"
        ]),
        _ => None,
    })
}
