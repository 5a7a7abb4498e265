//! Gives a large record to an agent in parts that it can read.

use anyhow::Result;
use serde_json::{Value, json};

use crate::model::failure::usage;

/// In bytes of JSON.
const LARGEST_RESULT: usize = 30_000;
/// Of a text, in characters.
const PAGE: usize = 4000;

/// With at most `most` members in a list or a table, and thirty times as many characters in a text.
fn cut(value: &Value, most: usize) -> Value {
    let more = |count: usize| (count > most).then(|| format!("… {} more", count - most));
    match value {
        Value::String(text) => match text.char_indices().nth(most * 30) {
            Some((end, _)) => format!("{}… {} more bytes", &text[..end], text.len() - end).into(),
            None => value.clone(),
        },
        Value::Array(items) => {
            let kept = items.iter().take(most).map(|item| cut(item, most));
            kept.chain(more(items.len()).map(Value::from)).collect()
        }
        Value::Object(fields) => {
            // A record's own tables have up to this many keys, and each is a way to a part.
            let kept = fields.iter().take(most + 40);
            let kept = kept.map(|(key, field)| (key.clone(), cut(field, most)));
            let rest = more(fields.len().saturating_sub(40));
            kept.chain(rest.map(|rest| ("…".into(), rest.into())))
                .collect()
        }
        _ => value.clone(),
    }
}

/// With whether anything had to go.
pub fn within_the_limit(value: &Value) -> (Value, bool) {
    let (mut shown, mut most) = (value.clone(), 256);
    while most > 0 && shown.to_string().len() > LARGEST_RESULT {
        most /= 2;
        shown = cut(value, most);
    }
    (shown, most < 256)
}

/// `part` is a JSON pointer, and `start` counts the characters of a text or the members of anything else.
pub fn part_of(record: &Value, part: Option<&str>, start: usize) -> Result<Value> {
    let Some(part) = part else {
        let (mut shown, is_cut) = within_the_limit(record);
        if is_cut {
            shown["abridged"] = json!(
                "Long texts and lists are cut. `part` gives any of them, such as /runs/0/facts."
            );
        }
        return Ok(shown);
    };
    let found = record.pointer(part).ok_or_else(|| {
        usage(
            format!("the record has nothing at `{part}`"),
            "write the keys that lead to it, as in /runs/0/facts",
        )
    })?;
    let rest = match found {
        Value::String(text) => {
            let page = String::from_iter(text.chars().skip(start).take(PAGE));
            let (total, end) = (text.chars().count(), start.saturating_add(PAGE));
            let next_start = (end < total).then_some(end);
            return Ok(json!({"value": page, "total": total, "next_start": next_start}));
        }
        Value::Array(items) => items.iter().skip(start).cloned().collect(),
        Value::Object(fields) => Value::Object(fields.clone().into_iter().skip(start).collect()),
        other => other.clone(),
    };
    let (value, abridged) = within_the_limit(&rest);
    Ok(json!({"value": value, "abridged": abridged}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_record_is_given_whole_and_a_large_one_in_parts_that_add_up() {
        let small = json!({"id": "a", "runs": [1, 2]});
        assert_eq!(part_of(&small, None, 0).unwrap(), small);

        let text = "é1".repeat(30_000);
        let large = json!({"id": "a", "text": text, "lock": vec![json!({"name": "a"}); 9000]});
        let shown = part_of(&large, None, 0).unwrap();
        assert!(shown.to_string().len() < LARGEST_RESULT + 200 && shown["abridged"].is_string());
        let (mut whole, mut start) = (String::new(), Some(0));
        while let Some(at) = start {
            let page = part_of(&large, Some("/text"), at as usize).unwrap();
            whole += page["value"].as_str().unwrap();
            start = page["next_start"].as_u64();
        }
        assert_eq!(whole, text);
    }
}
