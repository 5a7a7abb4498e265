//! A backlog as one page, which needs no script and no other file.

use anyhow::Result;
use minijinja::Environment;
use minijinja::value::Serde;
use pulldown_cmark::{Event, Options, Parser, html};
use serde_json::{Value, json};

use crate::ops::backlog::answer::Answer;
use crate::report::backlog::rows::{about, counts, groups, releases, status_word};
use crate::report::escape::visible;

/// A comment's only tags are those that fold its proof away. Any other stays text.
fn as_html(comment: &str) -> String {
    const OWN: [&str; 2] = [
        "<details><summary>How this was checked</summary>",
        "</details>",
    ];
    let events = Parser::new_ext(comment, Options::ENABLE_TABLES).map(|event| match event {
        Event::Html(tag) if OWN.contains(&tag.trim()) => Event::Html(tag),
        Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
        Event::SoftBreak => Event::HardBreak,
        other => other,
    });
    let mut text = String::new();
    html::push_html(&mut text, events);
    text
}

fn report(answer: &Answer) -> Value {
    let address = answer
        .address
        .as_ref()
        .filter(|it| it.starts_with("https://") || it.starts_with("http://"));
    json!({"name": answer.name, "about": about(answer), "address": address, "comment": answer.comment().map(as_html)})
}

pub fn page(name: &str, answers: &[Answer]) -> Result<String> {
    let groups = groups(answers).into_iter().map(|group| {
        json!({
            "status": status_word(group[0].standing.status),
            "releases": releases(&group[0].standing),
            "error": group[0].error_at.as_ref().filter(|_| group.len() > 1),
            "reports": Vec::from_iter(group.into_iter().map(report)),
        })
    });
    let values = json!({"name": name, "total": answers.len(), "counts": counts(answers), "groups": Vec::from_iter(groups)});
    // The name makes the template escape every value.
    let page = Environment::new().render_named_str(
        "page.html",
        include_str!("page.html"),
        Serde(values),
    )?;
    Ok(visible(&page) + "\n")
}
