//! A Jupyter notebook as Markdown: each cell, and then what it showed.

use serde_json::Value;

use crate::model::intake::sources::thread::fenced;

/// A notebook keeps text whole, or as a list of pieces.
fn joined(value: &Value, between: &str) -> String {
    match value.as_array() {
        Some(pieces) => Vec::from_iter(pieces.iter().filter_map(Value::as_str)).join(between),
        None => value.as_str().unwrap_or_default().into(),
    }
}

fn shown(output: &Value) -> String {
    let text = match output["output_type"].as_str() {
        Some("stream") => joined(&output["text"], ""),
        Some("error") => {
            let (kind, message) = (joined(&output["ename"], ""), joined(&output["evalue"], ""));
            let mut frames = output["traceback"].as_array().cloned().unwrap_or_default();
            // The last is the exception, which some tools leave out.
            frames.pop();
            let frames = joined(&frames.into(), "\n");
            format!("Traceback (most recent call last)\n{frames}\n{kind}: {message}")
        }
        _ => joined(&output["data"]["text/plain"], ""),
    };
    format!("{}\n", text.trim_end())
}

pub fn as_markdown(notebook: &Value) -> String {
    let mut text = String::new();
    for cell in notebook["cells"].as_array().into_iter().flatten() {
        let source = joined(&cell["source"], "");
        if cell["cell_type"] != "code" {
            text += &format!("\n{source}\n");
            continue;
        }
        text += &fenced("python", &source);
        let outputs = cell["outputs"].as_array().into_iter().flatten();
        text += &fenced("output", &String::from_iter(outputs.map(shown)));
    }
    if let Some(version) = notebook["metadata"]["language_info"]["version"].as_str() {
        text += &format!("\nPython {version}\n");
    }
    text
}
