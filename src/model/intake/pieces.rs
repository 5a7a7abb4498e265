//! Cuts a report's Markdown into headings, prose and blocks of code.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use regex::Regex;

use crate::model::intake::unfenced::{LineRun, split_unfenced};

/// With no blank line after one of these, Markdown would not see the fence that follows.
static FOLDING_TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?mi)^[ \t]*(?:</?(?:details|summary|p|b|strong)>[^\n]*)$").unwrap()
});
static ANY_TAG: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"</?[a-zA-Z]+>").unwrap());
static QUOTE_MARK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^ *> ?").unwrap());

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Heading(String),
    /// As it was typed, since Markdown would take `__init__` for bold.
    Prose(String),
    Quote(String),
    Code {
        label: String,
        text: String,
    },
}

impl Piece {
    pub fn text(&self) -> &str {
        match self {
            Self::Heading(text) | Self::Prose(text) | Self::Quote(text) => text,
            Self::Code { text, .. } => text,
        }
    }
}

/// Without the characters that a browser or a terminal adds to what is copied from it.
fn tidied(text: &str) -> String {
    let mut plain = console::strip_ansi_codes(text).replace("\r\n", "\n");
    plain = plain.replace('\r', "\n").replace('\u{a0}', " ");
    plain.retain(|character| !matches!(character, '\0' | '\u{200b}' | '\u{feff}'));
    let spaced = |found: &regex::Captures| format!("\n{}\n", ANY_TAG.replace_all(&found[0], ""));
    FOLDING_TAG.replace_all(&plain, spaced).into_owned()
}

/// A template's hints are in comments, and often hold examples.
fn without_comments(text: &str) -> String {
    let (mut kept, mut done) = (String::new(), 0);
    for (event, range) in Parser::new(text).into_offset_iter() {
        let is_html = matches!(event, Event::Html(_) | Event::InlineHtml(_));
        if is_html
            && range.start >= done
            && let Some(opening) = text[range.clone()].find("<!--")
            && let start = range.start + opening
            && let Some(length) = text[start..].find("-->")
        {
            kept += &text[done..start];
            done = start + length + "-->".len();
        }
    }
    kept + &text[done..]
}

fn fenced_blocks(text: &str) -> Vec<(Range<usize>, Piece)> {
    let (mut blocks, mut is_open) = (Vec::new(), false);
    for (event, range) in Parser::new(text).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(label))) => {
                let (label, text) = (label.trim().to_owned(), String::new());
                blocks.push((range, Piece::Code { label, text }));
                is_open = true;
            }
            Event::Text(more) if is_open => {
                if let Some((_, Piece::Code { text, .. })) = blocks.last_mut() {
                    *text += &more;
                }
            }
            Event::End(TagEnd::CodeBlock) => is_open = false,
            _ => {}
        }
    }
    blocks
}

fn heading(source: &str) -> Piece {
    let line = source.lines().next().unwrap_or_default();
    Piece::Heading(line.trim_matches(['#', ' ']).to_owned())
}

fn add_markdown(text: &str, pieces: &mut Vec<Piece>) {
    let mut done = 0;
    for (event, range) in Parser::new(text).into_offset_iter() {
        let Event::Start(tag) = event else { continue };
        if range.start < done {
            continue;
        }
        done = range.end;
        let source = text[range].trim_end();
        pieces.push(match tag {
            // A line of dashes under a table's or a traceback's first line makes no heading.
            Tag::Heading { .. } if source.lines().count() <= 2 => heading(source),
            Tag::BlockQuote(_) => Piece::Quote(QUOTE_MARK.replace_all(source, "").into_owned()),
            Tag::CodeBlock(_) => Piece::Code {
                label: String::new(),
                text: source.replace("\n    ", "\n").replace("\n\t", "\n"),
            },
            _ => Piece::Prose(source.to_owned()),
        });
    }
}

fn add_unfenced(text: &str, pieces: &mut Vec<Piece>) {
    for stretch in split_unfenced(text) {
        match stretch {
            LineRun::Markdown(text) => add_markdown(&text, pieces),
            LineRun::Code(text) => pieces.push(Piece::Code {
                label: String::new(),
                text,
            }),
        }
    }
}

/// A tracker's title is often pasted as a plain first line.
fn part_title(pieces: &mut Vec<Piece>) {
    let Some(Piece::Prose(first)) = pieces.first().cloned() else {
        return;
    };
    let (line, rest) = first.split_once('\n').unwrap_or((&first, ""));
    let starts_anew = !rest.starts_with(char::is_lowercase);
    if starts_anew && !line.contains(": ") && !line.trim_end().ends_with([':', '.', ',']) {
        pieces.splice(
            ..1,
            [Piece::Heading(line.into()), Piece::Prose(rest.into())],
        );
    }
}

pub fn pieces_of(report: &str) -> Vec<Piece> {
    let text = without_comments(&tidied(report));
    let (mut pieces, mut done) = (Vec::new(), 0);
    for (range, block) in fenced_blocks(&text) {
        add_unfenced(&text[done..range.start.max(done)], &mut pieces);
        pieces.push(block);
        done = range.end;
    }
    add_unfenced(&text[done..], &mut pieces);
    part_title(&mut pieces);
    pieces.retain(|piece| !piece.text().trim().is_empty());
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    fn codes(report: &str) -> Vec<String> {
        let mut pieces = pieces_of(report);
        pieces.retain(|piece| matches!(piece, Piece::Code { .. }));
        Vec::from_iter(pieces.iter().map(|piece| piece.text().trim().to_owned()))
    }

    #[test]
    fn a_fence_straight_after_a_folding_tag_is_seen() {
        let report = "<details><summary>Log</summary>\n```\na\n\nb\n```\n</details>\nafter";
        assert_eq!(codes(report), ["a\n\nb"]);
    }

    #[test]
    fn a_templates_hint_is_dropped_with_its_example() {
        let report = "<!-- For example:\n\n```python\nimport a\n```\n-->\n```\nimport b\n```";
        assert_eq!(codes(report), ["import b"]);
    }

    #[test]
    fn a_comment_inside_code_stays() {
        assert_eq!(codes("```\nf('<!-- a -->')\n```"), ["f('<!-- a -->')"]);
    }

    #[test]
    fn a_fence_in_a_list_loses_the_lists_indent() {
        assert_eq!(
            codes("1. Run\n   ```py\n   if a:\n       b()\n   ```\n"),
            ["if a:\n    b()"]
        );
    }

    #[test]
    fn prose_keeps_its_underscores() {
        assert_eq!(
            pieces_of("TypeError: __init__() failed\r\n"),
            [Piece::Prose("TypeError: __init__() failed".into())]
        );
    }
}
