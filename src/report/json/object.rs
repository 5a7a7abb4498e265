//! The object that every command prints: its records, its errors, and its own keys.

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use crate::model::evidence::summary::Summary;
use crate::model::failure::Failure;
use crate::model::hint::Reader;
use crate::report::exit::Exit;
use crate::trial::batch::Batch;
use crate::trial::runner::FinishedTrial;

/// One object: `records`, `errors`, and the keys of `fields`.
pub struct JsonObject<'a> {
    /// Read one at a time as they are written, so that a sweep's size is no burden.
    pub records: Vec<&'a Summary>,
    fields: Value,
}

#[derive(Serialize)]
struct Fields<T> {
    #[serde(flatten)]
    own: T,
    errors: Vec<ErrorJson>,
}

#[derive(Serialize)]
struct ErrorJson {
    message: String,
    hint: String,
    exit_code: u8,
}

/// The keys of every operation that makes trials.
#[derive(Serialize)]
struct TrialsJson<T> {
    #[serde(flatten)]
    own: T,
    /// One for each record; `null` where it was not saved.
    paths: Vec<Option<String>>,
    reused: usize,
}

#[derive(Serialize)]
pub(super) struct NoMoreKeys {}

impl<'a> JsonObject<'a> {
    pub(super) fn new(
        records: Vec<&'a Summary>,
        own: impl Serialize,
        failures: &[Failure],
    ) -> Self {
        let mut errors = Vec::new();
        for failure in failures {
            errors.push(ErrorJson {
                message: failure.message.clone(),
                hint: failure.hint_for(Reader::Terminal),
                exit_code: Exit::of(failure).code(),
            });
        }
        Self {
            records,
            fields: json!(Fields { own, errors }),
        }
    }

    pub(super) fn plain(own: impl Serialize) -> Self {
        Self::new(Vec::new(), own, &[])
    }

    pub(super) fn of_trials(
        trials: impl IntoIterator<Item = &'a FinishedTrial>,
        own: impl Serialize,
        failures: &[Failure],
    ) -> Self {
        let mut records = Vec::new();
        let mut fields = TrialsJson {
            own,
            paths: Vec::new(),
            reused: 0,
        };
        for FinishedTrial { summary, reused } in trials {
            records.push(summary);
            fields.paths.push(summary.saved_at());
            fields.reused += usize::from(*reused);
        }
        Self::new(records, fields, failures)
    }

    pub(super) fn of_batch(batch: &'a Batch, own: impl Serialize) -> Self {
        Self::of_trials(&batch.trials, own, &batch.failures)
    }

    /// Hands over the object, which is one line, in pieces.
    pub fn write(
        &self,
        load: &dyn Fn(&Summary) -> Result<Value>,
        write: &dyn Fn(&str) -> Result<()>,
    ) -> Result<()> {
        write("{\"records\":[")?;
        for (position, summary) in self.records.iter().enumerate() {
            let comma = if position == 0 { "" } else { "," };
            write(&format!("{comma}{}", load(summary)?))?;
        }
        write(&format!("],{}\n", &self.fields.to_string()[1..]))
    }
}

pub fn failure(failure: &Failure) -> JsonObject<'static> {
    JsonObject::new(Vec::new(), NoMoreKeys {}, std::slice::from_ref(failure))
}
