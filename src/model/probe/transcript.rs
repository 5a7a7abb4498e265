//! From a transcript to the steps that are run again, and the claim that it makes.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::model::probe::installs::Installs;
use crate::model::probe::prompts::{Exchange, Prompt, exchanges};

/// A question about the reporter's machine, whose answer is no part of the bug.
static ASIDE: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r"(?:print\()?[\w., ]*\b(?:__version__|__file__|VERSION|sys\.version\w*|show_versions\(\)|version\([^()]*\))\)?",
        r"import [\w.]+; *(?:print\()?[\w.]*__version__\)?",
        r"python[\d.]* -c .*\b__version__\b.*",
        r"(?:python[\d.]* -m )?[\w.-]+ (?:--version|-V)",
        r"(?:python[\d.]* -m |uv )?pip[\d.]* (?:list|freeze|show)\b.*",
        r"(?:uname|which|whoami|lsb_release|sw_vers)\b.*",
    ];
    Regex::new(&format!("^(?:{})$", patterns.join("|"))).unwrap()
});
static OPENS_A_PROMPT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:\S*/)?i?python[\d.]*(?: -\w+)*$").unwrap());
static SHOWS_A_FILE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^cat +((?:\./)?[\w.][\w./-]*)$").unwrap());
static TIMING_MAGIC: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^%%?time\b *").unwrap());
static IDLE_MAGIC: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^%(?:matplotlib|load_ext|autoreload|xmode|config)\b").unwrap());

#[derive(Debug, Serialize)]
pub struct Step {
    pub prompt: Prompt,
    pub code: String,
    /// What is echoed, which is the code unless that is ours.
    pub typed: String,
}

/// What the transcript shows after one step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shown {
    /// From 0.
    pub step: usize,
    pub prompt: Prompt,
    pub text: String,
    /// Whether the transcript ends with it, which makes it the bug.
    pub is_ending: bool,
}

#[derive(Debug, Default)]
pub struct Transcript {
    pub steps: Vec<Step>,
    /// Only for the steps that show something.
    pub shown: Vec<Shown>,
    pub installs: Installs,
}

fn shown_text(exchange: &Exchange) -> String {
    let mut lines = Vec::from_iter(exchange.shown.iter().map(|line| line.trim_end()));
    if exchange.code.contains("%time") {
        lines.retain(|line| !line.starts_with("CPU times: ") && !line.starts_with("Wall time: "));
    }
    lines.join("\n").trim_matches('\n').to_owned()
}

fn shows_a_failure(text: &str) -> bool {
    text.contains("Traceback") || text.contains("Error")
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

impl Transcript {
    /// The plain Python of a line that may be one of IPython's own commands.
    fn without_magic(&mut self, line: &str) -> String {
        let command = line.strip_prefix('!').or(line
            .strip_prefix('%')
            .filter(|rest| rest.starts_with("pip ")));
        match command.map(|command| self.installs.take_from(command)) {
            Some(rest) if rest == "true" => String::new(),
            Some(rest) => format!("__import__('os').system({});", serde_json::json!(rest)),
            None if IDLE_MAGIC.is_match(line) => String::new(),
            None => TIMING_MAGIC.replace(line, "").into_owned(),
        }
    }

    /// `None` for a step that only sets up, or opens or leaves a prompt.
    fn code_of(&mut self, exchange: &Exchange) -> Option<String> {
        let code = match exchange.prompt {
            _ if exchange.ends_python() => return None,
            Prompt::Python => exchange.code.clone(),
            Prompt::Ipython => {
                Vec::from_iter(exchange.code.lines().map(|line| self.without_magic(line)))
                    .join("\n")
            }
            Prompt::Shell => self.installs.take_from(&exchange.code),
        };
        let is_idle =
            exchange.prompt == Prompt::Shell && (code == "true" || OPENS_A_PROMPT.is_match(&code));
        (!is_idle && !code.trim().is_empty()).then_some(code)
    }

    /// `cat` of a file that nothing has touched is how people give its content.
    fn writing_of(&self, code: &str, content: &str) -> Option<String> {
        let path = SHOWS_A_FILE.captures(code)?.get(1)?.as_str();
        if content.is_empty()
            || self
                .steps
                .iter()
                .any(|step| step.code.contains(path.trim_start_matches("./")))
        {
            return None;
        }
        let making = match path.rsplit_once('/') {
            Some((folder, _)) => format!("mkdir -p {folder}; "),
            None => String::new(),
        };
        Some(format!(
            "{making}[ -e {path} ] || printf '%s\\n' {} >{path}",
            quoted(content)
        ))
    }

    fn add(&mut self, prompt: Prompt, code: String, text: String) {
        if !text.is_empty() {
            self.shown.push(Shown {
                step: self.steps.len(),
                prompt,
                text,
                is_ending: false,
            });
        }
        self.steps.push(Step {
            prompt,
            typed: code.clone(),
            code,
        });
    }

    /// An exit code says nothing without what the command showed.
    fn mark_ending(&mut self) {
        let Some((last, earlier)) = self.shown.split_last_mut() else {
            return;
        };
        last.is_ending = true;
        if let Some(before) = earlier
            .last_mut()
            .filter(|before| before.step + 1 == last.step)
        {
            before.is_ending = self.steps[last.step].code.contains("$?");
        }
    }

    pub fn of(text: &str) -> Self {
        let (mut transcript, mut kept) = (Self::default(), Vec::new());
        for exchange in exchanges(text) {
            if let Some(code) = transcript.code_of(&exchange) {
                kept.push((exchange.prompt, code, shown_text(&exchange)));
            }
        }
        let count = kept.len();
        for (position, (prompt, code, text)) in kept.into_iter().enumerate() {
            let is_last = position + 1 == count;
            let is_all_there_is = is_last && transcript.shown.is_empty();
            if ASIDE.is_match(&code) && !shows_a_failure(&text) && !is_all_there_is {
                // It may import what later steps use.
                if prompt != Prompt::Shell && code.starts_with("import ") {
                    transcript.add(
                        prompt,
                        code.split(';').next().unwrap_or_default().into(),
                        String::new(),
                    );
                }
                continue;
            }
            match transcript.writing_of(&code, &text).filter(|_| !is_last) {
                Some(writing) => transcript.steps.push(Step {
                    prompt,
                    code: writing,
                    typed: format!("{code}  # written as shown"),
                }),
                None => transcript.add(prompt, code, text),
            }
        }
        transcript.mark_ending();
        transcript
    }

    pub fn has_python(&self) -> bool {
        self.steps.iter().any(|step| step.prompt != Prompt::Shell)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endings(text: &str) -> Vec<String> {
        let shown = Transcript::of(text).shown.into_iter();
        shown
            .filter(|shown| shown.is_ending)
            .map(|shown| shown.text)
            .collect()
    }

    fn codes(text: &str) -> Vec<String> {
        Transcript::of(text)
            .steps
            .into_iter()
            .map(|step| step.code)
            .collect()
    }

    #[test]
    fn a_version_at_the_end_is_not_the_bug() {
        assert_eq!(
            endings(">>> f()\n1\n>>> a.__version__\n'1.0'\n>>> exit()"),
            ["1"]
        );
        assert_eq!(
            endings("$ a b\n1\n$ a --version\n1.0\n$ pip list\na 1.0\n$"),
            ["1"]
        );
    }

    #[test]
    fn a_version_that_fails_is_the_bug() {
        assert_eq!(
            endings("$ a b\n1\n$ a --version\nKeyError: 2"),
            ["KeyError: 2"]
        );
    }

    #[test]
    fn an_exit_code_ends_it_together_with_its_command() {
        assert_eq!(
            endings("$ a\nfirst\n$ b\nsecond\n$ echo $?\n1"),
            ["second", "1"]
        );
    }

    #[test]
    fn setting_up_and_opening_python_are_no_steps() {
        let text = "$ pip install a\nCollecting a\n$ python3\nPython 3.12.1\n>>> import a";
        assert_eq!(codes(text), ["import a"]);
    }

    #[test]
    fn ipythons_own_commands_become_python() {
        let text = "In [1]: %pip install a\nIn [2]: %matplotlib inline\nIn [3]: %time f()\nWall time: 1 s\nOut[3]: 2";
        assert_eq!(
            (codes(text), endings(text)),
            (vec!["f()".into()], vec!["2".into()])
        );
    }

    #[test]
    fn a_file_is_written_only_before_anything_has_touched_it() {
        let codes = codes("$ cat a.py\nx\n$ tidy a.py\n$ cat a.py\ny\n$ ls");
        assert!(codes[0].contains("printf"));
        assert_eq!(codes[2], "cat a.py");
    }
}
