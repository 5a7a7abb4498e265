//! What each piece of a report holds, told by its content, since the labels of fences mislead.

use std::sync::LazyLock;

use pep440_rs::Version;
use regex::Regex;

use crate::model::intake::pieces::cut::Piece;
use crate::model::intake::pieces::heredocs::heredocs_in;
use crate::model::intake::pieces::python_text::{
    dedented, is_only_expressions, is_program, leading_python, mended, tidied,
};
use crate::model::intake::pieces::roles::{
    Role, approves_of_the_above, last_sentence, speaks_of_the_past,
};
use crate::model::intake::pieces::steps::asks_about_the_machine;
use crate::model::probe::paths::check_path;
use crate::model::probe::prompts::starts_with_prompt;
use crate::model::probe::transcript::Transcript;

const FILE_NAME: &str = r"(?:\./)?((?:[\w.-]+/)*(?:[\w.-]*\w\.(?:pyi?|toml|ini|cfg|conf|lock|ya?ml|json|jsonl|txt|csv|tsv|rst|md|sql|html|xml|j2|jinja2?|env|proto|graphql|sh|in)|\.[a-z][\w.-]+|pylintrc))";

static NAMED_IN_PROSE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(
        r#"(?:^|[\s`*"'(]){FILE_NAME}(?:[\s`*"':,)]|\.?$)"#
    ))
    .unwrap()
});
static NAMED_IN_COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(
        r"(?i)^(?:#|//|--|;) *(?:(?:content of|file(?:name)?:?) +)?{FILE_NAME}:? *\n"
    ))
    .unwrap()
});
static NAMED_IN_LABEL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!(r#"(?:^|[:=" ]){FILE_NAME}"?$"#)).unwrap());
/// A short paragraph that does a heading's job, such as `**Actual result**` or `Expected:`.
static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"^(?:(?:\*\*|__)[^*\n]{1,60}(?:\*\*|__):?|[\w ]{1,24}:|(?i:expected|actual)[\w ]{0,12})$",
    )
    .unwrap()
});
static LEADS_TO_OUTPUT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(?:outputs?|prints?|printed|gives?|get|got|returns?|results?(?: in)?|produces?|yields?|says|shows|expected|actual)(?: is| was| this)?\W*$").unwrap()
});
static OUTPUT_LABEL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)^\s*(?:out ?\[\d*\]|output|result):\s*").unwrap());
static NOTEBOOK_SETUP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^[%!] ?((?:env|pip install) .*)").unwrap());
static OLDER_RELEASE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(?:in|on|with|using|under)\b(?: [a-z-]+){0,2}[ =]+v?\.?(\d+\.\d+(?:\.\d+)?)")
        .unwrap()
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Heading,
    Prose,
    Python,
    /// At a Python prompt.
    Transcript,
    /// At a shell's prompt.
    Session,
    /// Output, a log, a file's content or a list of versions.
    Text,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub content: Content,
    pub text: String,
    /// For prose, that of its heading.
    pub role: Role,
    /// Whether the words before it say that it is output.
    pub is_called_output: bool,
    /// The file that it is said to be the content of.
    pub file: Option<String>,
    /// The version that the words before it say that it was seen on.
    pub seen_on: Option<Version>,
    /// The position of its post. The report's own is 0.
    pub post: usize,
    /// False in a comment that is known to be somebody else's.
    pub is_the_reporters: bool,
}

impl Block {
    pub fn is_words(&self) -> bool {
        matches!(self.content, Content::Heading | Content::Prose)
    }

    pub fn is_code(&self) -> bool {
        matches!(
            self.content,
            Content::Python | Content::Transcript | Content::Session
        )
    }
}

#[derive(Default)]
struct Reader {
    blocks: Vec<Block>,
    section: Role,
    /// The words since the last block of code or text.
    lead_in: String,
    /// That of the last block, for one that follows it with no words of its own.
    carried: (Role, Option<Version>),
    /// Whether some code holds a character that is otherwise taken for an accident of copying.
    has_odd_spaces: bool,
}

fn first_group(pattern: &Regex, text: &str) -> Option<String> {
    let path = pattern.captures(text)?.get(1)?.as_str();
    check_path(path).ok().map(|()| path.to_owned())
}

/// A sentence may name a file for other reasons, so it must name just one, near its end.
fn file_named_by(lead_in: &str) -> Option<String> {
    let line = lead_in.lines().last()?;
    let sentence = line.rsplit(". ").next()?;
    let mut names = NAMED_IN_PROSE.find_iter(sentence);
    let name = names.next()?;
    let words_after = sentence[name.end()..].split_whitespace().count();
    let is_about_running = LEADS_TO_OUTPUT.is_match(sentence);
    if names.next().is_some() || words_after > 5 || is_about_running {
        return None;
    }
    first_group(&NAMED_IN_PROSE, sentence)
}

fn content_of(text: &str) -> Content {
    let has_prompts = text.lines().any(starts_with_prompt);
    if is_program(&mended(text)) {
        return Content::Python;
    }
    match Transcript::of(if has_prompts { text } else { "" }) {
        transcript
            if transcript
                .steps
                .iter()
                .all(|step| asks_about_the_machine(&step.code)) =>
        {
            Content::Text
        }
        transcript if transcript.has_python() => Content::Transcript,
        _ => Content::Session,
    }
}

impl Reader {
    /// The last code, and its output.
    fn mark_the_above_as_a_control(&mut self) {
        for block in self
            .blocks
            .iter_mut()
            .rev()
            .take_while(|block| block.content != Content::Prose)
        {
            block.role = Role::Control;
            if block.is_code() {
                break;
            }
        }
    }

    fn add_words(&mut self, content: Content, text: &str) {
        if approves_of_the_above(text)
            && self
                .blocks
                .last()
                .is_some_and(|block| block.role == Role::Unsaid)
        {
            self.mark_the_above_as_a_control();
        }
        let first_line = text.lines().next().unwrap_or_default().trim();
        // A title speaks of the whole report, and not of the block that follows it.
        let is_a_title = content == Content::Heading
            && self.blocks.is_empty()
            && first_line.split_whitespace().count() > 3;
        if !is_a_title && (content == Content::Heading || LABEL.is_match(first_line)) {
            self.section = Role::of_heading(first_line);
            self.carried = Default::default();
        }
        self.lead_in = if is_a_title {
            String::new()
        } else {
            text.to_owned()
        };
        self.blocks.push(Block {
            content,
            text: text.to_owned(),
            role: self.section,
            is_called_output: false,
            file: None,
            seen_on: None,
            post: 0,
            is_the_reporters: true,
        });
    }

    /// Output belongs to the code before it, unless the words between them say otherwise.
    fn role_and_version(&self, is_output: bool) -> (Role, Option<Version>) {
        let sentence = last_sentence(&self.lead_in);
        let version = OLDER_RELEASE
            .captures(&sentence)
            .filter(|found| !found[0].to_lowercase().contains("python"))
            .and_then(|found| found[1].parse().ok());
        let role = self.section.after(&self.lead_in);
        let follows_on = self.lead_in.is_empty() || (is_output && role == Role::Unsaid);
        match follows_on {
            true if version.is_none() && self.carried.0 != Role::Unsaid => self.carried.clone(),
            true => (role, version.or(self.carried.1.clone())),
            false => (role, version),
        }
    }

    fn add_block(&mut self, mut content: Content, text: String, label: &str) {
        let is_called_output = LEADS_TO_OUTPUT.is_match(&self.lead_in)
            || label == "output"
            || (self.section != Role::Unsaid && self.section != Role::Control);
        let follows_code = self.blocks.iter().any(Block::is_code);
        if content == Content::Python
            && follows_code
            && is_called_output
            && is_only_expressions(&text)
        {
            content = Content::Text;
        }
        let file = first_group(&NAMED_IN_LABEL, label)
            .or_else(|| first_group(&NAMED_IN_COMMENT, &text))
            .or_else(|| file_named_by(&self.lead_in))
            .filter(|_| matches!(content, Content::Python | Content::Text));
        if file.as_ref().is_some_and(|file| !file.ends_with(".py")) {
            content = Content::Text;
        }
        self.carried = self.role_and_version(content == Content::Text);
        let role = self.carried.0;
        // "I expected this to work" and "this used to work" say nothing of what is shown below the code.
        let is_of_the_code_alone = role == Role::Expected || speaks_of_the_past(&self.lead_in);
        if content == Content::Python
            && self.section.may_be_the_bug()
            && is_of_the_code_alone
            && !role.may_be_the_bug()
        {
            self.carried = Default::default();
        }
        self.lead_in.clear();
        let text = match content {
            Content::Python => mended(&text),
            _ if self.has_odd_spaces => text,
            _ => tidied(&text),
        };
        self.has_odd_spaces |= content == Content::Python && text != tidied(&text);
        self.blocks.push(Block {
            text,
            content,
            role,
            is_called_output,
            file,
            seen_on: self.carried.1.clone(),
            post: 0,
            is_the_reporters: true,
        });
    }

    /// One fence often holds code and then what it printed.
    fn add_code(&mut self, text: &str, label: &str) {
        let text = dedented(&Vec::from_iter(text.lines()));
        let lines = Vec::from_iter(text.lines());
        let content = if label == "output" {
            Content::Text
        } else {
            content_of(&text)
        };
        if content == Content::Text
            && let Some((documents, commands)) = heredocs_in(&text)
        {
            for (path, document) in documents {
                self.add_block(content_of(&document), document, &path);
            }
            return self.add_block(Content::Text, commands, "");
        }
        let is_a_log = lines.first().is_some_and(|line| line.starts_with(' '));
        if content == Content::Text
            && !is_a_log
            && label != "output"
            && file_named_by(&self.lead_in).is_none()
            && let Some(length) = leading_python(&lines)
            && let code = lines[..length].join("\n")
            && (!is_only_expressions(&code) || !self.blocks.iter().any(Block::is_code))
        {
            self.add_block(Content::Python, code, label);
            let rest = lines[length..].join("\n");
            if OUTPUT_LABEL.is_match(&rest) {
                self.lead_in = "output".into();
            }
            let output = OUTPUT_LABEL
                .replace(&rest, "")
                .trim_matches('\n')
                .to_owned();
            return self.add_block(Content::Text, output, "");
        }
        // Mending drops these, and they say how the reporter set things up.
        for found in NOTEBOOK_SETUP
            .captures_iter(&text)
            .filter(|_| content == Content::Python)
        {
            let lead_in = std::mem::take(&mut self.lead_in);
            self.add_words(
                Content::Prose,
                &format!("`{}`", found[1].replacen("env ", "export ", 1)),
            );
            self.lead_in = lead_in;
        }
        self.add_block(content, text, label);
    }
}

/// Of one post.
pub fn blocks_of(pieces: &[Piece]) -> Vec<Block> {
    let mut reader = Reader::default();
    for piece in pieces {
        match piece {
            Piece::Heading(text) => reader.add_words(Content::Heading, text),
            Piece::Prose(text) => reader.add_words(Content::Prose, text),
            Piece::Quote(text) => reader.add_block(Content::Text, text.clone(), ""),
            Piece::Code { label, text } => reader.add_code(text, label),
        }
    }
    reader.blocks.retain(|block| !block.text.trim().is_empty());
    reader.blocks
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::intake::pieces::cut::pieces_of;

    fn fenced(report: &str) -> Vec<Block> {
        let mut blocks = blocks_of(&pieces_of(report));
        blocks.retain(|block| !matches!(block.content, Content::Heading | Content::Prose));
        blocks
    }

    #[test]
    fn the_label_of_a_fence_does_not_decide() {
        let blocks = fenced("```shell\nimport a\n```\n```python\n$ a --b\n```");
        assert_eq!(blocks[0].content, Content::Python);
        assert_eq!(blocks[1].content, Content::Session);
    }

    #[test]
    fn a_printed_call_is_output() {
        let blocks = fenced("```\na = f()\n```\nIt prints:\n```\nPoint(1, 2)\n```");
        assert_eq!(blocks[1].content, Content::Text);
    }

    #[test]
    fn the_output_of_a_control_is_a_control() {
        let blocks = fenced("This works:\n```\nf(1)\n```\nand prints\n```\n2\n```");
        assert_eq!(blocks[1].role, Role::Control);
    }

    #[test]
    fn a_file_is_named_before_in_or_on_its_block() {
        let report = "`.flake8`:\n```\n[a]\n```\n```py\n# content of b/c.py\nd = 1\n```\n\
                      ```toml title=\"e.toml\"\nf = 1\n```\n";
        let names = Vec::from_iter(fenced(report).into_iter().flat_map(|block| block.file));
        assert_eq!(names, [".flake8", "b/c.py", "e.toml"]);
    }

    #[test]
    fn a_path_that_leads_out_names_no_file() {
        assert_eq!(fenced("`../../a.py`:\n```\nb = 1\n```")[0].file, None);
        assert_eq!(fenced("`/etc/a.conf`:\n```\nb = 1\n```")[0].file, None);
    }

    #[test]
    fn code_and_its_traceback_in_one_fence_are_parted() {
        let blocks = fenced("```\nimport a\na.f()\nTraceback (most recent call last):\n```");
        assert_eq!(blocks[0].text, "import a\na.f()");
        assert_eq!(blocks[1].content, Content::Text);
    }
}
