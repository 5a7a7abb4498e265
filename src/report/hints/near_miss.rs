//! Hints for a script or a claim that is nearly right, and so gives a verdict that may mislead.

use crate::model::hint::{Hint, hint};
use crate::model::probe::symptom::ReadyMade;
use crate::model::probe::workload::is_script_path;
use crate::model::setting::Setting;
use crate::model::trial::failure_text::{passages, plain};
use crate::model::trial::record::Record;
use crate::model::trial::run::Captured;

const WHOLE_LINES: &str = "giving the whole line: the text is there, but only as a part of one";

/// For a claim whose text was not found.
pub fn of_claim(record: &Record, run: &Captured) -> Option<Hint> {
    for symptom in record.probe.claims.ready_made() {
        let (setting, text, searched) = match symptom {
            ReadyMade::FailsWith { text } => (Setting::FailsWith, text, passages(run).join("\n")),
            ReadyMade::Warns { text } => {
                let warnings = run.facts.iter().flat_map(|facts| &facts.warnings);
                (
                    Setting::Warns,
                    text,
                    Vec::from_iter(warnings.map(|warning| warning.text())).join("\n"),
                )
            }
            ReadyMade::Prints { text } => (Setting::Prints, text, plain(&run.stdout).into_owned()),
            _ => continue,
        };
        if searched.contains(text) {
            if matches!(symptom, ReadyMade::Prints { .. }) {
                return Some(WHOLE_LINES.into());
            }
        } else if searched.to_lowercase().contains(&text.to_lowercase()) {
            return Some(hint![
                "the capitals of the text for ",
                setting,
                ": it is there in another case"
            ]);
        }
    }
    None
}

/// For a symptom that may be the user's slip.
pub fn of_symptom(record: &Record, run: &Captured) -> Option<Hint> {
    let stdout = plain(&run.stdout);
    for symptom in record.probe.claims.ready_made() {
        if let ReadyMade::ShouldPrint { text } = symptom
            && stdout.contains(text)
        {
            return Some(WHOLE_LINES.into());
        }
    }
    let is_in_script = run.exception()?.file.as_deref().is_some_and(is_script_path);
    let is_suggested = passages(run)
        .iter()
        .any(|said| said.contains("Did you mean"));
    (is_in_script && is_suggested)
        .then(|| "checking the script for a typo: Python suggests another name".into())
}
