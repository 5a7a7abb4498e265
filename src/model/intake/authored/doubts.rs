//! Why a symptom may be the doing of the example's author, who knew what to look for.

use serde_json::json;

use crate::model::evidence::triaged::Doubt;
use crate::model::intake::authored::example::Example;
use crate::model::intake::authored::readings::is_shown_in;
use crate::model::intake::pieces::errors::errors_in;
use crate::model::intake::pieces::python_text::without_comments;
use crate::model::intake::pieces::report::BugReport;
use crate::model::intake::readings::list::only_its_code;
use crate::model::intake::readings::reading::{Reading, ReportedSymptom};
use crate::model::intake::trying::result::is_of_the_machine;
use crate::model::probe::claims::Claims;
use crate::model::probe::symptom::{ReadyMade, Symptom};
use crate::model::trial::facts::Owner;
use crate::model::trial::origin::Origin;
use crate::model::trial::record::Record;

/// Fewer could be a name or a value that the error only repeats.
const FEWEST_WORDS: usize = 3;

/// An example that hands the package an error's whole message gets it back from any release.
fn supplies_the_message(text: &str, reading: &Reading, example: &Example) -> Option<Doubt> {
    let message = text.split_once(": ").map_or(text, |parts| parts.1);
    if message.split_whitespace().count() < FEWEST_WORDS {
        return None;
    }
    let workload = &example.file.workload;
    let replies = json!([workload.model, workload.http]).to_string();
    let code = without_comments(&only_its_code(reading).code);
    let mut own = reading.files.values().chain([&code]);
    (replies.contains(message) || own.any(|text| text.contains(message)))
        .then_some(Doubt::MadeByTheExample)
}

/// For an error that the report does not show, and that the author takes for the one that it means.
fn doubt_of_stated_error(origin: Option<&Origin>, report: &BugReport) -> Option<Doubt> {
    // A program that exits with a message leaves no exception.
    let Some((error, source)) = origin.and_then(|at| Some((at.error.as_ref()?, &at.source))) else {
        return Some(Doubt::OnlyACheck);
    };
    let kind = error.split(':').next().unwrap_or(error);
    let mut named = errors_in(report);
    named.retain(|error| !error.may_be_wanted && !error.is_a_servers_answer());
    let is_named = named.iter().any(|error| kind.ends_with(&error.kind));
    match () {
        () if is_a_check(error) && !source.through_package => Some(Doubt::OnlyACheck),
        () if !is_named && (!named.is_empty() || !source.through_package) => {
            Some(Doubt::NotTiedToTheReport)
        }
        () if !source.through_package => Some(Doubt::RaisedByTheExample),
        () if is_of_the_machine(kind) => Some(Doubt::MayBeTheMachine),
        () => None,
    }
}

fn is_a_check(error: &str) -> bool {
    ["AssertionError", "Failed", "assert "]
        .iter()
        .any(|start| error.starts_with(start))
}

/// A word that the example itself chooses by a condition says no more than an `assert` does.
fn is_only_a_verdict(printed: &str, code: &str) -> bool {
    let is_spelt_out = |mark: char| code.contains(&format!("{mark}{printed}{mark}"));
    ["True", "False"].contains(&printed) || is_spelt_out('"') || is_spelt_out('\'')
}

struct Judge<'a> {
    reading: &'a Reading,
    example: &'a Example,
    report: &'a BugReport,
    origin: Option<Origin>,
}

impl Judge<'_> {
    /// An author can spell the report's error in pieces, and raise it on any condition.
    fn raises_it_itself(&self) -> Option<Doubt> {
        let Origin { error, source } = self.origin.as_ref()?;
        let is_its_own = source.owner == Owner::Example && !source.through_package;
        (is_its_own && source.is_raise && !is_a_check(error.as_ref()?))
            .then_some(Doubt::MadeByTheExample)
    }

    fn of_claim(&self, symptom: &Symptom, claims: &Claims) -> Option<Doubt> {
        let origin = self.origin.as_ref();
        match symptom.ready_made() {
            Some(ReadyMade::FailsWith { text }) if is_shown_in(claims, self.report) => {
                let is_its_own = origin.is_some_and(|origin| !origin.source.through_package);
                supplies_the_message(text, self.reading, self.example)
                    .or(self.raises_it_itself())
                    .or(is_its_own.then_some(Doubt::RaisedByTheExample))
            }
            Some(ReadyMade::FailsWith { text }) => {
                let doubt = doubt_of_stated_error(origin, self.report);
                doubt.or_else(|| supplies_the_message(text, self.reading, self.example))
            }
            Some(ReadyMade::Warns { text }) => {
                supplies_the_message(text, self.reading, self.example)
            }
            Some(ReadyMade::DiesOf { .. }) => None,
            _ if claims.control.is_some() => None,
            _ => Some(Doubt::OnlyACheck),
        }
    }

    fn doubt(&self) -> Option<Doubt> {
        let Reading { code, quote, .. } = self.reading;
        match &self.reading.symptom {
            ReportedSymptom::Error(error) => {
                // The run's error was taken for the report's, only because that tells of a failure.
                let is_a_guess = self.reading.doubt == Some(Doubt::ErrorIsNotQuoted)
                    && quote.is_none()
                    && errors_in(self.report).is_empty();
                supplies_the_message(&error.text(), self.reading, self.example)
                    .or(self.raises_it_itself())
                    .or(is_a_guess.then_some(Doubt::NotTiedToTheReport))
            }
            ReportedSymptom::Output(outputs) => {
                let wrong = outputs.wrong.as_ref().filter(|_| quote.is_some())?;
                is_only_a_verdict(wrong, code).then_some(Doubt::OnlyACheck)
            }
            ReportedSymptom::Ending { .. } if self.origin.is_none() => None,
            ReportedSymptom::Assertion { .. } | ReportedSymptom::Ending { .. } => {
                doubt_of_stated_error(self.origin.as_ref(), self.report)
            }
            ReportedSymptom::Hang => Some(Doubt::MayBeWaiting),
            ReportedSymptom::Claimed(claims) => {
                let each = claims.bug.values();
                each.filter_map(|symptom| self.of_claim(symptom, claims))
                    .min()
            }
            ReportedSymptom::Segfault | ReportedSymptom::Unknown => None,
        }
    }
}

/// `record` is of `reading`, and has its symptom. `None` for an example that is the report's own.
pub fn doubt_of_authored(reading: &Reading, record: &Record, report: &BugReport) -> Option<Doubt> {
    let judge = Judge {
        example: reading.example.as_ref()?,
        origin: Origin::of(&record.probe.claims, &record.run_with_symptom()?),
        reading,
        report,
    };
    Doubt::hardest(judge.doubt().into_iter().chain(reading.doubt))
}
