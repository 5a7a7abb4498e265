//! A bug report, read into its blocks and what it says of the reporter's machine.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use pep440_rs::Version;
use regex::Regex;

use crate::model::intake::pieces::blocks::{Block, blocks_of};
use crate::model::intake::pieces::cut::{Piece, part_title, pieces_of};
use crate::model::intake::pieces::roles::{Role, tells_of_a_failure};
use crate::model::intake::pieces::versions::{Standing, Versions};
use crate::model::intake::sources::thread::{Post, Thread};

const LONGEST_TITLE: usize = 120;

const OTHER_SYSTEM: &str = r"(?:windows|win32|mac ?os|mac(?:book)?s?|os ?/?x|m[1-4]|apple silicon|arm64|aarch64|pypy|gpu|cuda)";
static IN_TITLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!(r"(?i)\b{OTHER_SYSTEM}\b")).unwrap());
static ONLY_THERE: LazyLock<Regex> = LazyLock::new(|| {
    let (system, near) = (OTHER_SYSTEM, r"[^.\n]{0,30}");
    Regex::new(&format!(
        r"(?i)\b(?:only{near}\b{system}\b|{system}[ -](?:only|specific)|(?:works|fine|not){near}on linux)"
    ))
    .unwrap()
});

static SEEN_THERE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!(r"(?i)\bon {OTHER_SYSTEM}\b")).unwrap());

static FORM_HEADING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^\W*(?:describe |bug (?:report|summary|description)|what happen|steps to|initial checks|hi\b|hello\b)").unwrap()
});

pub struct BugReport {
    /// Its first line, if that is not code.
    pub title: Option<String>,
    /// Of each post.
    pub authors: Vec<Option<String>>,
    pub blocks: Vec<Block>,
    pub versions: Versions,
    /// Those that may be the reporter's release. Empty until the package is known.
    pub own_versions: Vec<Version>,
}

fn title_of(first: &Block) -> Option<String> {
    let line = first.text.lines().next()?.trim();
    let printable = line.chars().filter(|character| !character.is_control());
    // A form's first heading, such as "Checks", says nothing of the bug.
    (first.is_words() && (line.contains(' ') || !line.is_ascii()) && !FORM_HEADING.is_match(line))
        .then(|| printable.take(LONGEST_TITLE).collect())
}

fn is_from(quoted: &str, earlier: &[Post]) -> bool {
    let line = quoted.lines().next().unwrap_or_default().trim();
    earlier.iter().any(|post| post.text.contains(line))
}

impl BugReport {
    pub fn of(thread: &Thread) -> Self {
        let mut blocks = Vec::new();
        for (position, post) in thread.posts.iter().enumerate() {
            let mut pieces = pieces_of(&post.text);
            // A reply quotes what it answers, which is then not its author's own.
            pieces.retain(|piece| !matches!(piece, Piece::Quote(text) if is_from(text, &thread.posts[..position])));
            if position == 0 {
                part_title(&mut pieces);
            }
            blocks.extend(blocks_of(&pieces).into_iter().map(|block| Block {
                post: position,
                is_the_reporters: post.author == thread.posts[0].author,
                ..block
            }));
        }
        Self {
            title: blocks.first().and_then(title_of),
            authors: Vec::from_iter(thread.posts.iter().map(|post| post.author.clone())),
            versions: Versions::of(&blocks),
            own_versions: Vec::new(),
            blocks,
        }
    }

    #[cfg(test)]
    pub fn read(text: &str) -> Self {
        Self::of(&Thread::of_text(text))
    }

    /// For when the package is known. What it shows of a release older than one it names
    /// is how things used to be.
    pub fn settle_roles(&mut self, package: &str) {
        self.own_versions = self.versions.reporters(package);
        let mentions = self.versions.mentions.iter();
        let own =
            mentions.filter(|mention| mention.is_of(package) && mention.standing != Standing::Good);
        let Some(newest) = own.map(|mention| &mention.version).max() else {
            return;
        };
        for block in &mut self.blocks {
            let is_older = block.seen_on.as_ref().is_some_and(|seen| seen < newest);
            if is_older && block.role == Role::Unsaid {
                block.role = Role::Control;
            }
        }
    }

    /// The reporter's headings and prose.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        let blocks = self.blocks.iter();
        blocks
            .filter(|block| block.is_words() && block.is_the_reporters)
            .map(|block| block.text.as_str())
    }

    /// Whether the reporter says that something fails, with or without the error.
    pub fn tells_of_a_failure(&self) -> bool {
        let mut blocks = self
            .blocks
            .iter()
            .filter(|block| block.is_words() && block.is_the_reporters);
        blocks.any(|block| tells_of_a_failure(&block.text, block.role))
    }

    /// The blocks that are said to be files, by path. The first of a name stands.
    pub fn files(&self) -> BTreeMap<String, String> {
        let mut files = BTreeMap::new();
        for block in self
            .blocks
            .iter()
            .filter(|block| block.role != Role::Expected)
        {
            if let Some(path) = &block.file {
                files
                    .entry(path.clone())
                    .or_insert(format!("{}\n", block.text));
            }
        }
        files
    }

    /// Whether it says that the bug was seen on a machine unlike the sandbox.
    pub fn is_of_another_system(&self) -> bool {
        self.is_only_of_another_system() || self.words().any(|words| SEEN_THERE.is_match(words))
    }

    pub fn is_only_of_another_system(&self) -> bool {
        self.title
            .as_ref()
            .is_some_and(|title| IN_TITLE.is_match(title))
            || self.words().any(|words| ONLY_THERE.is_match(words))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::intake::readings::list::readings;

    #[test]
    fn what_an_older_release_did_is_a_control() {
        let text = "Odd since 1.7\n\nIn version 1.6 it had none\n```\n>>> f()\nKeyError: 1\n```";
        let mut report = BugReport::read(text);
        report.settle_roles("a");
        assert_eq!(report.blocks[2].role, Role::Control);
    }

    #[test]
    fn naming_a_system_in_a_form_does_not_tie_the_bug_to_it() {
        assert!(!BugReport::read("It is all wrong\n\nOS: Windows 10").is_of_another_system());
        assert!(BugReport::read("It happens only on macOS.").is_of_another_system());
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn any_text_can_be_read(
            parts in prop::collection::vec(prop::sample::select(vec![
                "```", "\n", "\n\n", "    ", "\t", ">>> ", "$ ", "# ", "> ", "<!--", "-->", "é", "\u{2003}",
                "import a", "a.f(", ")", "KeyError: ", "`", "Expected:", "1.2", "a.py", "try:", "- ", "# /// script",
                "{code}", "<pre>", "</pre>", "~~~", "\u{a0}", "'''", "cat > a.py <<E", "E", "- ```",
            ]), 0..40)
        ) {
            let report = BugReport::read(&parts.concat());
            for reading in readings(&report, "a") {
                prop_assert!(!reading.code.trim().is_empty());
            }
        }
    }
}
