//! The wrong and the right output that a report gives for a block of code.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::intake::pieces::blocks::{Block, Content};
use crate::model::intake::pieces::roles::{Role, last_sentence};

/// A claim holds at most 4,096 bytes.
pub const LONGEST_OUTPUT: usize = 2000;
const MOST_SPANS: usize = 100;

static INLINE_CODE: LazyLock<Regex> = LazyLock::new(|| Regex::new("`+([^`]+)`+").unwrap());
static GIVES: LazyLock<Regex> = LazyLock::new(|| {
    let verbs = r"outputs?|prints?|printed|gives?|get|got|returns?|returned|results? in|produces?|yields?|see|shows|evaluates to|simplifies to|becomes";
    let nouns =
        r"(?:output|result|actual|expected|value)(?: \w+)?(?: is| was| to be| should be|\W*:)";
    let wishes = r"expect(?:ed)?(?: the \w+)?|should be|instead of|rather than|(?:and|but) not";
    Regex::new(&format!(r"(?i)\b(?:{verbs}|{nouns}|{wishes})[\s:*]*$")).unwrap()
});
static LABELLED_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?im)^[-*# ]*(expected|actual|got)(?: output| result| value)?\**:\** *([^`\s][^`\n]*)$",
    )
    .unwrap()
});
/// As in "gives 3 but I would expect 4", or a comment "3, expected 4". A value starts as no word does.
static BOTH_UNQUOTED: LazyLock<Regex> = LazyLock::new(|| {
    let value = r#"((?:[\d\[({'"-]|True|False|None)[^`\n]{0,60}?)"#;
    let (gives, wishes) = (
        r"^#|\b(?:gives|prints|returns|outputs|get|got)",
        r"(?:but )?(?:I )?(?:would )?expect(?:ed)?:?|instead of|(?:but )?(?:it )?should (?:be|print|return|give)",
    );
    Regex::new(&format!(
        r"(?m)(?:{gives}) +{value},? +(?:{wishes}) +{value}\.? *$"
    ))
    .unwrap()
});
static IS_A_LOG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?mi)Traceback \(most|^\s*File "|\w(?:Error|Exception|Warning)\b|^diff --git|^Package +Version|^[\w.-]+==\d|^Name: |^\W*(?:pip|uv|python)\d? |^\s*python:? +\d\.\d"#).unwrap()
});

/// Whether these words, such as "it returns", announce a value.
pub fn leads_to_a_value(words: &str) -> bool {
    GIVES.is_match(&last_sentence(words))
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outputs {
    pub wrong: Option<String>,
    pub right: Option<String>,
    /// Whether the report itself calls `wrong` wrong, or sets it against `right`.
    pub is_called_wrong: bool,
}

impl Outputs {
    fn add(&mut self, text: &str, role: Role) {
        let text = text.trim_matches('\n').trim_end();
        if text.is_empty() || text.len() > LONGEST_OUTPUT || IS_A_LOG.is_match(text) {
            return;
        }
        match role {
            Role::Expected if self.right.is_none() => self.right = Some(text.into()),
            Role::Wrong if !self.is_called_wrong => {
                (self.wrong, self.is_called_wrong) = (Some(text.into()), true);
            }
            Role::Unsaid if self.wrong.is_none() => self.wrong = Some(text.into()),
            _ => {}
        }
    }

    fn add_labelled_lines(&mut self, text: &str) -> bool {
        if let Some(found) = BOTH_UNQUOTED.captures(text) {
            self.add(&found[1], Role::Wrong);
            self.add(&found[2], Role::Expected);
        }
        for found in LABELLED_LINE.captures_iter(text) {
            self.add(&found[2], Role::of_heading(&found[1]));
        }
        LABELLED_LINE.is_match(text)
    }

    fn add_prose(&mut self, text: &str, section: Role) {
        for found in INLINE_CODE.captures_iter(text).take(MOST_SPANS) {
            let mut before = &text[..found.get_match().start()];
            // A line with a label of its own is a sentence of its own.
            if let Some((_, line)) = before.rsplit_once('\n')
                && line.contains(':')
            {
                before = line;
            }
            let is_alone = found[0].len() == text.trim().len();
            if leads_to_a_value(before) || (is_alone && section != Role::Unsaid) {
                self.add(found[1].trim(), section.after(before));
            }
        }
        self.add_labelled_lines(text);
    }

    /// From what lies between the block at `position` and the next code.
    pub fn of(blocks: &[Block], position: usize) -> Self {
        let mut outputs = Self::default();
        let comments = blocks[position].text.replace(" # ", "\n# ");
        for line in comments.lines().filter(|line| line.starts_with('#')) {
            outputs.add_labelled_lines(line);
        }
        outputs.with_what_follows(blocks, position)
    }

    /// For a call in the prose at `position`, of which `rest` is the text after it.
    pub fn of_a_quoted_call(blocks: &[Block], position: usize, rest: &str) -> Self {
        let mut outputs = Self::default();
        outputs.add_prose(rest, blocks[position].role);
        outputs.with_what_follows(blocks, position)
    }

    fn with_what_follows(self, blocks: &[Block], position: usize) -> Self {
        let mut outputs = self;
        let is_its_own = |block: &&Block| !block.is_code() && block.post == blocks[position].post;
        for (distance, block) in blocks[position + 1..]
            .iter()
            .take_while(is_its_own)
            .enumerate()
        {
            match block.content {
                Content::Text if block.file.is_some() => {}
                Content::Text if outputs.add_labelled_lines(&block.text) => {}
                Content::Text
                    if block.is_called_output || block.role != Role::Unsaid || distance == 0 =>
                {
                    outputs.add(&block.text, block.role);
                }
                Content::Prose => outputs.add_prose(&block.text, block.role),
                _ => {}
            }
        }
        if outputs.wrong == outputs.right {
            return Self::default();
        }
        outputs.is_called_wrong |= outputs.wrong.is_some() && outputs.right.is_some();
        outputs
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::intake::pieces::blocks::blocks_of;
    use crate::model::intake::pieces::cut::pieces_of;

    fn outputs(after_the_code: &str) -> (Option<String>, Option<String>) {
        let report = format!("```\nprint(f())\n```\n{after_the_code}");
        let Outputs { wrong, right, .. } = Outputs::of(&blocks_of(&pieces_of(&report)), 0);
        (wrong, right)
    }

    #[test]
    fn both_are_found_however_they_are_put() {
        for text in [
            "**Expected output**\n\n```\n5\n```\n\n**Actual output**\n\n```\n0\n```",
            "It prints `0`, but should print `5`.",
            "I would expect the output `5` but instead I get `0`.",
            "This gives `0` instead of `5`.",
            "Expected: `5`\nActual: `0`",
            "- Expected: 5\n- Actual: 0",
            "this gives 0 but I would expect 5",
            "### Actual\n\n`0`\n\n### Expected\n\n`5`",
        ] {
            assert_eq!(
                outputs(text),
                (Some("0".into()), Some("5".into())),
                "{text}"
            );
        }
    }

    #[test]
    fn a_traceback_or_a_list_of_versions_is_no_output() {
        assert_eq!(outputs("```\nKeyError: 1\n```"), (None, None));
        assert_eq!(outputs("```\nclick==8.1.7\n```"), (None, None));
    }

    #[test]
    fn code_that_is_only_mentioned_is_no_output() {
        assert_eq!(outputs("The cause is in `f`."), (None, None));
    }
}
