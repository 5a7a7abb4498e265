//! Finds the code and the transcripts that were pasted with no fence around them.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::intake::python_text::{dedented, leading_python};
use crate::model::probe::prompts::starts_with_prompt;
use crate::model::trial::traceback::source_may_follow;

static OPENS_CODE: LazyLock<Regex> = LazyLock::new(|| {
    let keywords = r"import \w|from [\w.]+ import |(?:async )?def |class \w|with .*:|for .*:|try:";
    Regex::new(&format!(
        r"^\s*(?:{keywords}|@[\w.]+(?:\(|$)|[\w.\[\], ]+ ?= ?\S|[\w.]+\()"
    ))
    .unwrap()
});
static HEADING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^#{2,6} ").unwrap());

pub enum LineRun {
    Markdown(String),
    Code(String),
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// It goes on past a blank line only if a prompt or the rest of a traceback follows.
fn transcript_length(lines: &[&str]) -> usize {
    let (indent, mut length) = (indent_of(lines[0]), 1);
    for (at, line) in lines.iter().enumerate().skip(1) {
        if line.trim().is_empty() {
            continue;
        }
        let is_inside = indent_of(line) > indent || (indent > 0 && indent_of(line) == indent);
        let goes_on = if at == length {
            indent_of(line) >= indent && !HEADING.is_match(line)
        } else {
            is_inside || starts_with_prompt(line)
        };
        if !goes_on {
            break;
        }
        length = at + 1;
    }
    length
}

fn code_length(lines: &[&str]) -> Option<usize> {
    if starts_with_prompt(lines[0]) {
        return Some(transcript_length(lines));
    }
    if !OPENS_CODE.is_match(lines[0]) {
        return None;
    }
    // Python would take a heading for a comment.
    let before_heading = lines.iter().take_while(|line| !HEADING.is_match(line));
    let length = leading_python(&lines[..before_heading.count()])?;
    let is_set_off = length > 1 || indent_of(lines[0]) > 0 || lines[0].contains("import ");
    is_set_off.then_some(length)
}

pub fn split_unfenced(text: &str) -> Vec<LineRun> {
    let lines = Vec::from_iter(text.lines());
    let (mut stretches, mut markdown, mut at) = (Vec::new(), String::new(), 0);
    while at < lines.len() {
        let is_a_frames_source = at > 0 && source_may_follow(lines[at - 1]);
        match code_length(&lines[at..]).filter(|_| !is_a_frames_source) {
            Some(length) => {
                stretches.push(LineRun::Markdown(std::mem::take(&mut markdown)));
                stretches.push(LineRun::Code(dedented(&lines[at..at + length])));
                at += length;
            }
            None => {
                markdown += lines[at];
                markdown.push('\n');
                at += 1;
            }
        }
    }
    stretches.push(LineRun::Markdown(markdown));
    stretches
}

#[cfg(test)]
mod tests {
    use super::*;

    fn codes(text: &str) -> Vec<String> {
        let mut codes = Vec::new();
        for stretch in split_unfenced(text) {
            if let LineRun::Code(code) = stretch {
                codes.push(code);
            }
        }
        codes
    }

    #[test]
    fn code_under_a_heading_ends_at_the_next() {
        let text = "#### Steps\nimport a\n\n# make it\nb = a.f(1,\n  2)\n\n#### Result\nc = 1";
        assert_eq!(codes(text), ["import a\n\n# make it\nb = a.f(1,\n  2)"]);
    }

    #[test]
    fn an_error_below_code_is_no_annotation() {
        assert_eq!(codes("import a\na.f()\nKeyError: b"), ["import a\na.f()"]);
    }

    #[test]
    fn the_source_line_of_a_frame_is_not_code() {
        assert!(codes("  File \"a.py\", line 1, in f\n    b = g(1)\nKeyError: 1").is_empty());
    }

    #[test]
    fn a_transcript_ends_where_prose_begins() {
        assert_eq!(
            codes(">>> f()\n1\n\n>>> g()\n2\n\nThat is odd."),
            [">>> f()\n1\n\n>>> g()\n2"]
        );
    }
}
