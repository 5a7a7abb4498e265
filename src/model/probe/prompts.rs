//! Parts a pasted transcript into what was typed and what was shown.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::model::probe::installs::HERE_DOCUMENT;
use crate::model::probe::outline::is_valid_python;

static PYTHON: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^>>>(?: |$)(.*)|^>>>(\w.*)").unwrap());
static IPYTHON: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^In ?\[[\d ]*\]: ?(.*)").unwrap());
static SHELL: LazyLock<Regex> = LazyLock::new(|| {
    let environment = r"(?:\([\w.@ -]+\) ?)?";
    let named = r"(?:\[[\w.-]+@[^\]]*\]|[\w.-]+@[\w.-]+[: ][^$%#]*|bash-[\d.]+)[$%#]";
    Regex::new(&format!(
        r"^{environment}(?:{named}|(?:[~/]\S* ?)?[$❯])(?: +|$)(.*)"
    ))
    .unwrap()
});
static MORE_PYTHON: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\.\.\.(?: |$)(.*)").unwrap());
static MORE_IPYTHON: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^ *\.{3,}: ?(.*)").unwrap());
static RESULT_LABEL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^Out ?\[\d+\]: ?").unwrap());
static STARTS_PYTHON: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:^|[ /])i?python[\d.]*(?: -\w+)*$|\binstall ").unwrap());
static CLAUSE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:\s+\S|(?:else|elif|except|finally)\b)").unwrap());

static EXPECTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^[#*_ ]*expected(?: (?:output|behaviou?r|results?))?[*_:. ]*$").unwrap()
});

/// How far output is searched for the end of a statement that was pasted without prompts.
const MOST_UNPROMPTED_LINES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Prompt {
    Python,
    Ipython,
    Shell,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Exchange {
    pub prompt: Prompt,
    pub code: String,
    pub shown: Vec<String>,
}

fn after(pattern: &Regex, line: &str) -> Option<String> {
    let groups = pattern.captures(line)?;
    Some(groups.iter().skip(1).flatten().next()?.as_str().to_owned())
}

fn opening(line: &str) -> Option<(Prompt, String)> {
    let line = line.trim_start();
    let prompts = [
        (Prompt::Python, &PYTHON),
        (Prompt::Ipython, &IPYTHON),
        (Prompt::Shell, &SHELL),
    ];
    prompts
        .into_iter()
        .find_map(|(prompt, pattern)| Some((prompt, after(pattern, line)?)))
}

pub fn starts_with_prompt(line: &str) -> bool {
    opening(&line.replace('\u{a0}', " ")).is_some()
}

impl Exchange {
    /// Output may look like the prompt of another program.
    fn can_be_followed_by(&self, prompt: Prompt, code: &str) -> bool {
        match (self.prompt, prompt) {
            (Prompt::Shell, Prompt::Shell) => true,
            (Prompt::Shell, _) => self.shown.is_empty() || STARTS_PYTHON.is_match(self.code.trim()),
            (_, Prompt::Shell) => self.ends_python() || STARTS_PYTHON.is_match(code.trim()),
            _ => true,
        }
    }

    pub fn ends_python(&self) -> bool {
        let code = self.code.trim().trim_end_matches("()");
        self.prompt != Prompt::Shell && matches!(code, "" | "exit" | "quit" | "^D")
    }

    fn shell_wants_more(&self) -> bool {
        if let Some(found) = HERE_DOCUMENT.captures(&self.code) {
            return !self
                .code
                .lines()
                .skip(1)
                .any(|line| line.trim() == &found[1]);
        }
        let mut words = self.code.split([' ', ';', '\n']);
        let (opened, closed) = (["do", "then"], ["done", "fi"]);
        let is_open_block = words.clone().any(|word| opened.contains(&word))
            && !words.any(|word| closed.contains(&word));
        let has_open_quote = shlex::split(&self.code).is_none();
        let starts_block = ["for ", "while ", "if "]
            .iter()
            .any(|word| self.code.starts_with(word));
        has_open_quote
            || self.code.trim_end().ends_with(['\\', '|'])
            || self.code.trim_end().ends_with("&&")
            || (starts_block && is_open_block)
    }

    /// The code on a line that goes on with what was typed.
    fn continuation(&self, line: &str) -> Option<String> {
        if !self.shown.is_empty() {
            return None;
        }
        match self.prompt {
            Prompt::Python => {
                // After a whole statement, three dots alone stand for output that was left out.
                let is_whole = || {
                    !self.code.contains('\n')
                        && !self.code.contains(':')
                        && is_valid_python(&self.code)
                };
                after(&MORE_PYTHON, line).filter(|code| !code.trim().is_empty() || !is_whole())
            }
            Prompt::Ipython => after(&MORE_IPYTHON, line),
            Prompt::Shell if self.shell_wants_more() => {
                let mut prompts = ["> ", "heredoc> ", "quote> ", "dquote> "].into_iter();
                let unprompted = prompts.find_map(|prompt| line.strip_prefix(prompt));
                Some(
                    unprompted
                        .unwrap_or(if line == ">" { "" } else { line })
                        .to_owned(),
                )
            }
            Prompt::Shell => None,
        }
    }

    /// For a block that was pasted with `>>>` before each of its lines.
    fn is_continued_by(&self, next: &Self) -> bool {
        let is_block = self.code.lines().any(|line| line.trim_end().ends_with(':'));
        (self.prompt, next.prompt) == (Prompt::Python, Prompt::Python)
            && self.shown.iter().all(|line| line.trim().is_empty())
            && ((is_block && CLAUSE.is_match(&next.code))
                || !is_valid_python(self.code.trim_start()))
    }

    /// For a statement whose later lines were pasted with no prompt.
    fn take_unprompted_code(&mut self) {
        if self.prompt == Prompt::Shell || is_valid_python(self.code.trim_start()) {
            return;
        }
        let mut longer = self.code.clone();
        for (at, line) in self.shown.iter().enumerate().take(MOST_UNPROMPTED_LINES) {
            longer = format!("{longer}\n{line}");
            let goes_on = self
                .shown
                .get(at + 1)
                .is_some_and(|next| CLAUSE.is_match(next));
            if is_valid_python(&longer) && !(goes_on && self.code.trim_end().ends_with(':')) {
                self.shown.drain(..=at);
                self.code = longer;
                return;
            }
        }
    }
}

fn without_indent(line: &str, indent: usize) -> &str {
    let blank = line
        .bytes()
        .take(indent)
        .take_while(|byte| b" \t".contains(byte));
    &line[blank.count()..]
}

fn read_lines(text: &str) -> Vec<Exchange> {
    let mut exchanges: Vec<Exchange> = Vec::new();
    let (mut indent, mut is_open) = (0, false);
    for line in text.lines() {
        // What follows is the right behaviour, and would be taken for the bug.
        if EXPECTED.is_match(line)
            && !is_open
            && exchanges.iter().any(|exchange| !exchange.shown.is_empty())
        {
            break;
        }
        let current = exchanges.last_mut().filter(|_| is_open);
        let inner = without_indent(line, indent);
        let opened = opening(line).filter(|(prompt, code)| {
            current
                .as_ref()
                .is_none_or(|last| last.can_be_followed_by(*prompt, code))
        });
        match (current, opened) {
            _ if line.trim_start().starts_with("```") => is_open = false,
            (Some(last), opened)
                if opened
                    .as_ref()
                    .is_none_or(|(prompt, _)| *prompt != last.prompt)
                    && let Some(code) = last.continuation(inner) =>
            {
                last.code = format!("{}\n{code}", last.code);
            }
            (_, Some((prompt, code))) => {
                (indent, is_open) = (line.len() - line.trim_start().len(), true);
                exchanges.push(Exchange {
                    prompt,
                    code,
                    shown: Vec::new(),
                });
            }
            (Some(last), None) => last
                .shown
                .push(RESULT_LABEL.replace(inner, "").into_owned()),
            (None, None) => {}
        }
    }
    exchanges
}

/// Text before the first prompt, or outside a fenced block, is prose.
pub fn exchanges(text: &str) -> Vec<Exchange> {
    let text = console::strip_ansi_codes(text).replace('\u{a0}', " ");
    let mut joined: Vec<Exchange> = Vec::new();
    for mut exchange in read_lines(&text) {
        if let Some(earlier) = joined.pop_if(|earlier| earlier.is_continued_by(&exchange)) {
            exchange.code = format!("{}\n{}", earlier.code, exchange.code);
        }
        exchange.take_unprompted_code();
        joined.push(exchange);
    }
    for exchange in &mut joined {
        exchange.code = exchange.code.trim().to_owned();
    }
    joined
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(text: &str) -> Vec<String> {
        let each = exchanges(text).into_iter();
        each.map(|found| format!("{} => {}", found.code, found.shown.join("\n").trim()))
            .collect()
    }

    #[test]
    fn a_block_is_one_step_however_its_lines_are_prompted() {
        for more in ["... ", ">>> ", ""] {
            let text = format!(">>> if a:\n{more}    b\n{more}else:\n{more}    c\n1");
            assert_eq!(read(&text), ["if a:\n    b\nelse:\n    c => 1"], "{more}");
        }
    }

    #[test]
    fn dots_after_a_whole_statement_are_output() {
        assert_eq!(read(">>> f()\n...\nlast"), ["f() => ...\nlast"]);
    }

    #[test]
    fn ipython_loses_its_labels() {
        let text = "In [9]: f(1,\n   ...:   2)\nOut[9]: 3\n\nIn [10]: g\nOut[10]: \n a\n";
        assert_eq!(read(text), ["f(1,\n  2) => 3", "g => a"]);
    }

    #[test]
    fn shell_prompts_come_in_many_shapes() {
        for prompt in [
            "$",
            "(.venv) $",
            "me@box:~/a b$",
            "[me@box a]$",
            "(x) me@box a %",
            "root@1f:/#",
            "❯",
        ] {
            assert_eq!(
                read(&format!("{prompt} echo '$ 1'\n1")),
                ["echo '$ 1' => 1"],
                "{prompt}"
            );
        }
    }

    #[test]
    fn a_command_goes_on_until_it_is_whole() {
        assert_eq!(read("$ a \\\n>  b\n> c"), ["a \\\n b => > c"]);
        assert_eq!(
            read("$ cat <<END\n> >>> a\nEND\nout"),
            ["cat <<END\n>>> a\nEND => out"]
        );
    }

    #[test]
    fn output_that_looks_like_another_programs_prompt_is_output() {
        assert_eq!(read(">>> price()\n$ 5"), ["price() => $ 5"]);
    }

    #[test]
    fn prose_around_a_fence_is_left_out() {
        assert_eq!(read("See:\n```python\n>>> 1\n1\n```\nThanks"), ["1 => 1"]);
    }

    #[test]
    fn a_block_of_what_was_expected_is_left_out() {
        assert_eq!(
            read("```\n>>> f()\n1\n```\n**Expected:**\n```\n>>> f()\n2\n```"),
            ["f() => 1"]
        );
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn common_indentation_changes_nothing(indent in "[ \t]{0,8}") {
            let text = ">>> for a in b:\n...     print(a)\n... \n  1\n>>> c\n2";
            let indented = String::from_iter(text.lines().map(|line| format!("{indent}{line}\n")));
            prop_assert_eq!(exchanges(&indented), exchanges(text));
        }

        #[test]
        fn each_step_has_a_prompt(text in r"(>>> |\.\.\. |In \[1\]: |\$ |é|\u{a0}|\(|:|<<A|'| |\n){0,20}") {
            prop_assert!(exchanges(&text).len() <= text.lines().filter(|line| starts_with_prompt(line)).count());
        }
    }
}
