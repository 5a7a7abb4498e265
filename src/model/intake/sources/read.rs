//! Tells what form a report came in.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde_json::{Deserializer, Value};

use crate::model::failure::usage;
use crate::model::intake::sources::thread::Thread;
use crate::model::intake::sources::{html, issue_json, mail, notebook};

/// A report may open with a line of a log in JSON, so it takes one of the keys too.
static OPENS_AS_JSON: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^(?://.*)?[\[\s]*\{\s*"(?s:.*?)\b(?:body|cells)"\s*:"#).unwrap()
});

static IN_A_FENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)^\s*```\w*\s(.*)```\s*$").unwrap());

impl Thread {
    pub fn read(text: &str) -> Result<Self> {
        let json = IN_A_FENCE
            .captures(text)
            .map_or(text, |found| found.extract::<1>().1[0]);
        if OPENS_AS_JSON.is_match(json) {
            let values: Result<Vec<Value>, _> = Deserializer::from_str(json).into_iter().collect();
            return match values {
                Ok(values) if values[0]["cells"].is_array() => {
                    Ok(Self::of_text(notebook::as_markdown(&values[0])))
                }
                Ok(values) => issue_json::thread_of(&values),
                Err(_) if text.contains("\n```") => Ok(Self::of_text(text)),
                Err(error) => Err(usage(
                    format!("the report looks like JSON, and is not valid: {error}"),
                    "save it again whole, or paste its text",
                )),
            };
        }
        if html::is_a_page(text) {
            return Ok(Self::of_text(html::as_markdown(text)));
        }
        Ok(Self::of_text(
            mail::subject_and_body(text).unwrap_or(text.into()),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_that_was_cut_short_is_said_to_be() {
        let error = Thread::read(r#"{"title": "a", "body": "b"#).unwrap_err();
        assert!(error.to_string().contains("is not valid"), "{error}");
    }

    #[test]
    fn json_may_stand_in_a_fence() {
        let thread = Thread::read("```json\n{\"title\": \"a\", \"body\": \"b\"}\n```\n").unwrap();
        assert_eq!(thread, Thread::of_text("# a\n\nb"));
    }

    #[test]
    fn a_report_may_open_with_braces_or_brackets() {
        for text in [
            "[BUG] it fails",
            "{code}\nf()\n{code}",
            "{\"level\": 1}\n\nIt logs that.",
        ] {
            assert_eq!(Thread::read(text).unwrap(), Thread::of_text(text));
        }
    }
}
