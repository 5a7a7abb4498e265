//! The JSON object that a script prints, read as Python writes it.
//!
//! A number that JSON cannot hold exactly becomes a tagged string: `$int:<digits>`,
//! `$float:NaN`, `$float:Infinity` or `$float:-Infinity`. A real string that starts with one of
//! the tags is stored behind `$str:`.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Map, Value};

use crate::model::limits::{OBSERVATION_BYTES, OBSERVATION_NESTING};

pub type Observation = Map<String, Value>;

pub const INT_TAG: &str = "$int:";
pub const FLOAT_TAG: &str = "$float:";
pub const STRING_TAG: &str = "$str:";
const LARGEST_EXACT: u64 = (1 << 53) - 1;
/// Bounds the search for the start of a pretty-printed object, which is quadratic.
const PRETTY_STARTS: usize = 16;

/// The observation in `stdout`. An error means that there is one, but beyond the limits.
pub fn find(stdout: &[u8]) -> Result<Option<Observation>, String> {
    let text = String::from_utf8_lossy(stdout);
    let text = text.trim_end();
    // A pretty-printed object counts only at the very end; a one-line object counts anywhere.
    let starts = text.rmatch_indices("\n{").map(|(at, _)| at + 1).chain([0]);
    let endings = starts.take(PRETTY_STARTS).map(|start| &text[start..]);
    let lines_from_last = text.rsplit(['\n', '\r']);
    for candidate in endings.chain(lines_from_last).map(str::trim) {
        if looks_like_object(candidate)
            && let Some(observation) = parse(candidate)?
        {
            return Ok(Some(observation));
        }
    }
    Ok(None)
}

fn looks_like_object(text: &str) -> bool {
    let Some(inside) = text.strip_prefix('{') else {
        return false;
    };
    inside.trim_start().starts_with(['"', '}']) && inside.ends_with('}')
}

/// Rewrites Python's JSON as strict JSON, token by token, and reads that.
pub fn parse(text: &str) -> Result<Option<Observation>, String> {
    let mut strict = String::with_capacity(text.len());
    let (mut depth, mut deepest) = (0_usize, 0);
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '"' => string_length(rest),
            _ if is_word(first) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let (token, after) = rest.split_at(length);
        rest = after;
        match first {
            '{' | '[' => depth += 1,
            '}' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
        if depth == 0 && !rest.is_empty() {
            return Ok(None);
        }
        match first {
            '"' => push_string(&mut strict, token, rest.trim_start().starts_with(':')),
            _ if is_word(first) => push_word(&mut strict, token),
            _ => strict.push_str(token),
        }
    }
    if depth > 0 {
        return Ok(None);
    }
    // Falling back to an earlier line would judge the run by something else than its observation.
    if deepest > OBSERVATION_NESTING {
        return Err(format!(
            "the observation is nested more than {OBSERVATION_NESTING} deep"
        ));
    }
    if text.len() > OBSERVATION_BYTES {
        return Err(format!(
            "the observation is over {} MiB",
            OBSERVATION_BYTES >> 20
        ));
    }
    // Stored verdicts may quote it, and have its keys in order.
    let mut value: Option<Value> = serde_json::from_str(&strict).ok();
    value.iter_mut().for_each(Value::sort_all_objects);
    Ok(value.and_then(|it| serde_json::from_value(it).ok()))
}

/// Whether it can be part of a number or of a bare word such as `true` or `NaN`.
fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || "+-.".contains(character)
}

fn string_length(text: &str) -> usize {
    let mut escaped = false;
    for (at, character) in text.char_indices().skip(1) {
        if character == '"' && !escaped {
            return at + 1;
        }
        escaped = character == '\\' && !escaped;
    }
    text.len()
}

fn push_word(strict: &mut String, word: &str) {
    match tagged_number(word) {
        Some(tagged) => strict.push_str(&format!("\"{tagged}\"")),
        None => strict.push_str(word),
    }
}

/// The tagged form of `word`, if it is a number that JSON cannot hold exactly.
fn tagged_number(word: &str) -> Option<String> {
    let digits = word.strip_prefix('-').unwrap_or(word);
    let is_integer = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    if is_integer {
        return match digits.parse::<u64>() {
            Ok(magnitude) if magnitude <= LARGEST_EXACT => None,
            _ => Some(format!("{INT_TAG}{word}")),
        };
    }
    // Rust also reads `nan` and `inf`, which Python's JSON never holds.
    let is_float =
        matches!(digits, "NaN" | "Infinity") || digits.starts_with(|c: char| c.is_ascii_digit());
    let number: f64 = word.parse().ok()?;
    if !is_float || number.is_finite() {
        return None;
    }
    let name = number.to_string().replace("inf", "Infinity");
    Some(format!("{FLOAT_TAG}{name}"))
}

fn push_string(strict: &mut String, token: &str, is_key: bool) {
    if !token.contains(['\\', '$']) {
        return strict.push_str(token);
    }
    let Some(mut text) = decode_string(token) else {
        return strict.push_str(token);
    };
    let tags = [INT_TAG, FLOAT_TAG, STRING_TAG];
    if !is_key && tags.iter().any(|tag| text.starts_with(tag)) {
        text.insert_str(0, STRING_TAG);
    }
    strict.push_str(&Value::String(text).to_string());
}

/// Python writes lone surrogates, which serde_json reads only into bytes.
fn decode_string(token: &str) -> Option<String> {
    struct Lossy;
    impl serde::de::Visitor<'_> for Lossy {
        type Value = String;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
            Ok(String::from_utf8_lossy(bytes).into_owned())
        }
    }
    let mut reader = serde_json::Deserializer::from_str(token);
    serde::Deserializer::deserialize_bytes(&mut reader, Lossy).ok()
}

/// Every leaf of an observation by its path, such as `request.messages[1].role`.
pub fn leaves(observation: &Observation) -> BTreeMap<String, &Value> {
    let mut leaves = BTreeMap::new();
    let mut pending: Vec<_> = observation
        .iter()
        .map(|(key, value)| (key.clone(), value))
        .collect();
    while let Some((path, value)) = pending.pop() {
        match value {
            Value::Object(map) if !map.is_empty() => {
                for (key, field) in map {
                    pending.push((format!("{path}.{key}"), field));
                }
            }
            Value::Array(items) if items.iter().any(Value::is_object) => {
                for (at, item) in items.iter().enumerate() {
                    pending.push((format!("{path}[{at}]"), item));
                }
            }
            _ => {
                leaves.insert(path, value);
            }
        }
    }
    leaves
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn found(stdout: &str) -> Value {
        json!(find(stdout.as_bytes()).unwrap())
    }

    #[test]
    fn the_last_object_counts() {
        assert_eq!(
            found("{\"a\": 1}\nnoise\n{\"a\": 2}\r\n[3]\n{'a': 4}\nbye"),
            json!({"a": 2})
        );
    }

    #[test]
    fn a_pretty_printed_object_counts_at_the_end() {
        assert_eq!(
            found("{\"a\": 1}\n{\n  \"a\": [\n    {}\n  ]\n}\n"),
            json!({"a": [{}]})
        );
    }

    #[test]
    fn a_line_that_is_not_wholly_json_does_not_count() {
        assert_eq!(found("log: {\"a\": 1}\n{\"a\": nan}"), Value::Null);
    }

    #[test]
    fn pythons_numbers_and_strings_are_kept() {
        let stdout = concat!(
            r#"{"a": [NaN, -Infinity, 1e999, 9007199254740993, 9007199254740991, 1.5], "#,
            r#""NaN": "$int:1 NaN", "s": "\ud83d\ude00"}"#,
        );
        assert_eq!(
            found(stdout),
            json!({
                "a": [
                    "$float:NaN",
                    "$float:-Infinity",
                    "$float:Infinity",
                    "$int:9007199254740993",
                    9007199254740991_u64,
                    1.5,
                ],
                "NaN": "$str:$int:1 NaN",
                "s": "😀",
            })
        );
    }

    #[test]
    fn a_lone_surrogate_is_replaced() {
        let observation = found(r#"{"s": "\udc80"}"#);
        assert!(observation["s"].as_str().unwrap().starts_with('\u{fffd}'));
    }

    #[test]
    fn one_beyond_the_limits_does_not_yield_to_an_earlier_line() {
        let deep = format!(
            "{{\"a\": 1}}\n{{\"a\": {}{}}}",
            "[".repeat(5000),
            "]".repeat(5000)
        );
        assert!(find(deep.as_bytes()).unwrap_err().contains("nested"));
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn an_object_is_found_after_any_noise(
            noise: Vec<u8>,
            key: String,
            text in "[^$]*",
            number: i32,
            pretty: bool,
        ) {
            let object = json!({key: [text, number, {"x": null}]});
            let printed = if pretty { format!("\n{object:#}\n") } else { format!("\n{object}\n") };
            prop_assert_eq!(json!(find(&[&noise, printed.as_bytes()].concat()).unwrap()), object);
        }
    }
}
