//! Where the symptom of a run arose.

use crate::model::probe::claims::Claims;
use crate::model::probe::symptom::ReadyMade;
use crate::model::trial::facts::{Exception, Owner, Place, RunFacts, Source, headline};
use crate::model::trial::matching::sign_of;
use crate::model::trial::replayed::replayed_steps;
use crate::model::trial::run::Captured;
use crate::model::trial::test_results::failing_tests;

/// The trace's name for the probe's own text.
pub const OWN_FILE: &str = "probe.py";
/// A shorter message could be in any output.
const SHORTEST_MESSAGE: usize = 6;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    /// `Type: message` in one line, where the symptom is an exception.
    pub error: Option<String>,
    pub source: Source,
}

pub fn says(error: &Exception, text: &str) -> bool {
    let text = text.trim_matches(['\r', '\n']);
    error.says.iter().any(|said| said.contains(text))
}

/// Whether `text` is what a script makes of an error when it prints it.
pub fn is_told_in(error: &Exception, text: &str) -> bool {
    let message = headline(&error.message);
    text.contains(&error.kind) || (message.len() >= SHORTEST_MESSAGE && text.contains(&message))
}

/// The lines of the probe's own text that led to an error, outermost first.
pub fn own_lines(error: &Exception) -> impl DoubleEndedIterator<Item = u32> {
    let places = error.source.iter().flat_map(|source| &source.example);
    places
        .filter(|place| place.file == OWN_FILE)
        .map(|place| place.line)
}

fn errors(facts: &RunFacts) -> impl Iterator<Item = &Exception> {
    let uncaught = facts
        .exception
        .iter()
        .chain(&facts.thread_exceptions)
        .chain(&facts.child_exceptions);
    uncaught.chain(
        facts
            .trace
            .iter()
            .flat_map(|trace| trace.unread.iter().chain(&trace.caught)),
    )
}

fn of_error(error: &Exception) -> Option<Origin> {
    Some(Origin {
        error: Some(error.gist()),
        source: error.source.clone()?,
    })
}

fn of_test(run: &Captured, text: &str) -> Option<Origin> {
    let test = failing_tests(run).find(|test| test.message.contains(text))?;
    Some(Origin {
        error: Some(headline(&test.message)),
        source: test.source.clone()?,
    })
}

fn at(place: &Place, owner: Owner) -> Origin {
    let source = Source {
        owner,
        example: vec![place.clone()],
        is_raise: owner == Owner::Example,
        ..Source::default()
    };
    Origin {
        error: None,
        source,
    }
}

fn of_symptom(symptom: &ReadyMade, run: &Captured, facts: &RunFacts) -> Option<Origin> {
    let trace = facts.trace.as_ref()?;
    match symptom {
        ReadyMade::FailsWith { text } => of_test(run, text)
            .or_else(|| {
                errors(facts)
                    .find(|error| says(error, text))
                    .or(facts.exception.as_ref())
                    .and_then(of_error)
            })
            .or_else(|| Some(at(trace.exit.as_ref()?, Owner::Example))),
        ReadyMade::TestFails => of_test(run, ""),
        ReadyMade::Warns { text } => {
            let warning = facts
                .warnings
                .iter()
                .find(|warning| warning.text().contains(text))?;
            Some(at(warning.example.as_ref()?, Owner::Unknown))
        }
        ReadyMade::Prints { text } => errors(facts)
            .find(|error| is_told_in(error, text))
            .and_then(of_error),
        ReadyMade::Transcript { shown } => {
            let steps = replayed_steps(run);
            let step = steps.get(shown.iter().find(|shown| shown.is_ending)?.step)?;
            let said = step.exception.as_ref().unwrap_or(&step.output);
            errors(facts)
                .filter(|error| said.contains(&error.headline()))
                .last()
                .and_then(of_error)
        }
        ReadyMade::Hangs | ReadyMade::DiesOf { .. } => Some(Origin {
            error: None,
            source: trace.stopped_in.clone()?,
        }),
        ReadyMade::ShouldPrint { .. } | ReadyMade::ExhaustsMemory | ReadyMade::SuiteFails => None,
    }
}

impl Origin {
    /// `None` for a plain output, a claim in CEL, and a run with no trace.
    pub fn of(claims: &Claims, run: &Captured) -> Option<Self> {
        let facts = run.facts.as_ref()?;
        let mut shown = claims
            .ready_made()
            .filter(|symptom| sign_of(symptom, run).is_some());
        shown.find_map(|symptom| of_symptom(symptom, run, facts))
    }

    /// The innermost line of the example.
    pub fn place(&self) -> Option<&Place> {
        self.source.example.last()
    }
}
