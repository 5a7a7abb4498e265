//! Where a report quotes some text that a run printed, and what it says of it there.

use regex::Regex;

use crate::model::intake::pieces::blocks::{Block, Content};
use crate::model::intake::pieces::outputs::leads_to_a_value;
use crate::model::intake::pieces::python_text::remarks_in;
use crate::model::intake::pieces::roles::Role;
use crate::model::intake::pieces::steps::{CALLED_WRONG, python_steps};

/// A shorter text could be anywhere, so it has to stand alone or be announced.
const SHORTEST_TELLING: usize = 8;
/// How much of the text before a quotation is read, in bytes.
const LEAD_IN: usize = 400;
const MOST_PER_BLOCK: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quotation {
    pub block: usize,
    pub role: Role,
    /// Whether a remark beside it says that it is the bug.
    pub is_remarked: bool,
}

/// What a block says or shows, without its code.
fn said_in(block: &Block) -> String {
    match block.content {
        Content::Python => remarks_in(&block.text).join("\n"),
        Content::Transcript if let Some(steps) = python_steps(&block.text) => {
            let parts = steps
                .iter()
                .flat_map(|step| remarks_in(&step.code).into_iter().chain([&*step.shown]));
            Vec::from_iter(parts).join("\n")
        }
        _ if block.file.is_some() => String::new(),
        _ => block.text.clone(),
    }
}

/// Pasting changes white space, and puts a comment's mark before each line.
fn pattern_of(text: &str) -> Option<Regex> {
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    let loosened =
        |line: &str| Vec::from_iter(line.split_whitespace().map(regex::escape)).join(r"\s*");
    let pattern = Vec::from_iter(lines.map(loosened)).join(r"[\s#]*");
    Regex::new(&pattern).ok().filter(|_| !pattern.is_empty())
}

fn quotation(text: &str, (before, after): (&str, &str), block: &Block) -> Option<(Role, bool)> {
    let before = &before[before.floor_char_boundary(before.len().saturating_sub(LEAD_IN))..];
    let (start, end) = (before.rsplit('\n').next()?, after.split('\n').next()?);
    let is_of_a_word = |character: char| character.is_alphanumeric() || character == '_';
    let goes_on = end.starts_with(is_of_a_word)
        || end.starts_with(['(', '[', '*', '/'])
        || end.trim_start_matches('.').starts_with(char::is_numeric);
    if start.ends_with(is_of_a_word) || start.ends_with(['-', '.', '(', '[', '/']) || goes_on {
        return None;
    }
    let words = before.trim_end_matches(['`', '"', '\'', '*', ' ']);
    let is_remarked = CALLED_WRONG.is_match(end);
    let starts_alone = start
        .trim_end_matches([' ', '>', '=', '-'])
        .ends_with([':', '#'])
        || start.trim().is_empty();
    let stands_alone = starts_alone && (end.trim().is_empty() || is_remarked);
    if text.trim().len() < SHORTEST_TELLING && !stands_alone && !leads_to_a_value(words) {
        return None;
    }
    let role = match block.content {
        Content::Heading | Content::Prose => block.role.after(words),
        // A remark has words of its own, as in "expected 3".
        _ if start.contains(char::is_alphabetic) && block.role.may_be_the_bug() => {
            block.role.after(start)
        }
        Content::Python if block.role.may_be_the_bug() => block.role.after(words),
        _ => block.role,
    };
    Some((role, is_remarked))
}

pub fn quotations_of(text: &str, blocks: &[Block]) -> Vec<Quotation> {
    let mut quotations = Vec::new();
    let Some(pattern) = pattern_of(text) else {
        return quotations;
    };
    for (position, block) in blocks
        .iter()
        .enumerate()
        .filter(|(_, block)| pattern.is_match(&block.text))
    {
        let said = said_in(block);
        for found in pattern.find_iter(&said).take(MOST_PER_BLOCK) {
            let around = (&said[..found.start()], &said[found.end()..]);
            if let Some((role, is_remarked)) = quotation(text, around, block) {
                quotations.push(Quotation {
                    block: position,
                    role,
                    is_remarked,
                });
            }
        }
    }
    quotations
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::intake::pieces::report::BugReport;

    fn roles(text: &str, report: &str) -> Vec<Role> {
        let found = quotations_of(text, &BugReport::read(report).blocks);
        Vec::from_iter(found.iter().map(|quotation| quotation.role))
    }

    #[test]
    fn output_is_found_in_remarks_and_whatever_its_spaces() {
        for report in [
            "```\nf()\n# [1,  2]\n#  [3]\n```",
            "```\nf()\n'''\n[1,2]\n[3]\n'''\n```",
            "```\n>>> f()\n\t[1, 2]  \n\t[3]\n```",
            "It comes out as [1, 2] [3] here.",
        ] {
            assert_eq!(roles("[1, 2]\n[3]", report), [Role::Unsaid], "{report}");
        }
    }

    #[test]
    fn a_short_text_counts_only_alone_or_announced() {
        assert!(
            roles(
                "1",
                "```\nf(1)  # step 1 of 2\n```\nOn 1.2 it gives 10, or -1."
            )
            .is_empty()
        );
        assert_eq!(roles("1", "It should return `1`."), [Role::Expected]);
        assert_eq!(roles("1", "```\nf(2)  # 1\n```"), [Role::Unsaid]);
    }
}
