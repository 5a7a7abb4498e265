//! The JSON of a backlog.

use serde_json::{Value, json};

use crate::model::failure::Failure;
use crate::ops::backlog::answer::Answer;
use crate::report::json::object::JsonObject;

pub fn backlog(answers: &[Answer], failures: &[Failure]) -> JsonObject<'static> {
    let described = |answer: &Answer| -> Value {
        let alike = answers
            .iter()
            .filter(|it| it.is_like(answer) && it.name != answer.name);
        let mut own = answer.triage.clone();
        own["report"] = json!(answer.name);
        own["title"] = json!(answer.title);
        own["address"] = json!(answer.address);
        own["is_news"] = json!(answer.is_news());
        own["like"] = json!(Vec::from_iter(alike.map(|it| &it.name)));
        own["error"] = json!(answer.failures.first().map(|it| &it.message));
        own
    };
    JsonObject::new(
        Vec::new(),
        json!({"backlog": Vec::from_iter(answers.iter().map(described))}),
        failures,
    )
}
