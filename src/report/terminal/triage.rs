//! What a triage would do.

use crate::ops::triage::operation::TriageResult;
use crate::report::wording::assumption_words::assumption;
use crate::report::wording::words::{count, list};

/// `None` if there is nothing to run.
pub fn plan(result: &TriageResult) -> Option<String> {
    let ((releases, ways), script) = (result.planned.as_ref()?, result.script.as_ref()?);
    let python = result
        .python
        .map(|python| format!(" on Python {python}"))
        .unwrap_or_default();
    let mut text = format!(
        "would run this with {} {}{python}:\n\n",
        result.package.as_ref()?,
        releases[0]
    );
    for line in script.lines() {
        text += format!("    {line}").trim_end();
        text.push('\n');
    }
    text.push('\n');
    for sentence in result.assumed.iter().map(assumption) {
        text += &format!("assumed: {sentence}\n");
    }
    if *ways > 1 {
        text += &format!(
            "if the symptom does not show: {} of the report\n",
            count(ways - 1, "other reading")
        );
    }
    if releases.len() > 1 {
        text += &format!("further releases to try: {}\n", list(&releases[1..]));
    }
    Some(text)
}
