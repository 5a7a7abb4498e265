//! What the scripted model says to a report's example, whose real replies nobody has.

use serde_json::{Map, Value, json};

use crate::model::trial::facts::Request;

/// Of a tool's schema.
const DEEPEST: usize = 4;

pub fn plain_reply() -> Value {
    json!({"text": "Hello there."})
}

/// As unlike `replies` as can be, with the same calls of tools.
pub fn other_replies(replies: &[Value]) -> Vec<Value> {
    let other = |reply: &Value| {
        if *reply == plain_reply() {
            json!({"text": "{}"})
        } else {
            reply.clone()
        }
    };
    replies.iter().map(other).collect()
}

fn value_for(schema: &Value, depth: usize) -> Value {
    match schema["type"].as_str() {
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        Some("integer" | "number") => json!(1),
        Some("boolean") => json!(true),
        Some("array") => json!([]),
        Some("object") => {
            let required = schema["required"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str);
            let member = |name: &str| {
                (
                    name.to_owned(),
                    value_for(&schema["properties"][name], depth + 1),
                )
            };
            Map::from_iter(required.filter(|_| depth < DEEPEST).map(member)).into()
        }
        _ => json!("a"),
    }
}

/// A call of the first tool that a request offers, in OpenAI's or Anthropic's words.
pub fn tool_call(request: &Request) -> Option<Value> {
    let body: Value = serde_json::from_str(&request.body).ok()?;
    let tool = body["tools"][0]
        .get("function")
        .unwrap_or(&body["tools"][0]);
    let schema = tool.get("parameters").unwrap_or(&tool["input_schema"]);
    let arguments = Some(value_for(schema, 0))
        .filter(Value::is_object)
        .unwrap_or(json!({}));
    Some(json!({"tool": tool["name"].as_str()?, "arguments": arguments.to_string()}))
}
