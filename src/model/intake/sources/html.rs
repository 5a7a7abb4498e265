//! HTML as Markdown, as far as reading a report needs it.

use std::sync::LazyLock;

use html_escape::decode_html_entities;
use regex::Regex;
use tl::{Node, Parser};

use crate::model::intake::sources::thread::fenced;

/// Deeper tags are left out, which bounds the stack.
const DEEPEST: usize = 200;

static OPENS_A_PAGE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^\s*<(?:!doctype|\?xml|html|head|meta|body|div|article|main|h[1-6]|p)\b")
        .unwrap()
});
static SPACES: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[ \t\r\n]+").unwrap());

/// Markdown may open with a tag too.
pub fn is_a_page(text: &str) -> bool {
    OPENS_A_PAGE.is_match(text) && !text.contains("\n```")
}

fn text_of(node: &Node, parser: &Parser, is_code: bool, depth: usize) -> String {
    let Some(tag) = node.as_tag().filter(|_| depth < DEEPEST) else {
        let raw = node
            .as_raw()
            .map(|raw| raw.as_utf8_str())
            .unwrap_or_default();
        let spaced = if is_code {
            raw
        } else {
            SPACES.replace_all(&raw, " ").into_owned().into()
        };
        return decode_html_entities(&spaced).into_owned();
    };
    let name = tag.name().as_utf8_str().to_lowercase();
    let mut inner = String::new();
    for child in tag
        .children()
        .top()
        .iter()
        .filter_map(|child| child.get(parser))
    {
        inner += &text_of(child, parser, is_code || name == "pre", depth + 1);
    }
    match &*name {
        "br" => format!("\n{inner}"),
        _ if is_code => inner,
        "script" | "style" | "nav" | "template" => String::new(),
        "pre" => fenced("", &inner),
        "code" | "tt" | "kbd" | "samp" if inner.contains('\n') => fenced("", &inner),
        "code" | "tt" | "kbd" | "samp" => format!("`{inner}`"),
        "title" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => format!("\n\n## {}\n\n", inner.trim()),
        "li" | "tr" => format!("{}\n", inner.trim_matches(' ')),
        "td" | "th" => format!("{inner} "),
        "p" | "div" | "ul" | "ol" | "table" | "blockquote" | "details" | "summary" => {
            format!("\n\n{}\n\n", inner.trim_matches(' '))
        }
        _ => inner,
    }
}

fn converted(html: &str, is_code: bool) -> String {
    let Ok(page) = tl::parse(html, tl::ParserOptions::default()) else {
        return String::new();
    };
    let nodes = page
        .children()
        .iter()
        .filter_map(|node| node.get(page.parser()));
    String::from_iter(nodes.map(|node| text_of(node, page.parser(), is_code, 0)))
}

pub fn as_markdown(html: &str) -> String {
    converted(html, false)
}

/// Of what stands inside `<pre>`.
pub fn as_code(html: &str) -> String {
    converted(html, true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn highlighted_code_keeps_its_spaces_and_loses_its_tags() {
        let html =
            "<p>It  gives <code>1</code></p><pre><span>if</span> a &lt; 1:\n    <b>f</b>()</pre>";
        assert_eq!(
            as_markdown(html),
            "\n\nIt gives `1`\n\n\n```\nif a < 1:\n    f()\n```\n"
        );
    }
}
