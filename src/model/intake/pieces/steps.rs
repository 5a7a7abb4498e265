//! The steps that a report's transcripts type at a Python prompt.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::probe::outline::is_valid_python;
use crate::model::probe::prompts::Prompt;
use crate::model::probe::transcript::Transcript;
use crate::model::trial::traceback::{bare_exception_in, exception_in};

/// At a prompt, this is the value that was last shown.
static LAST_VALUE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b_\b").unwrap());
static ARROW: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)(\s)<-{2,} ").unwrap());
static ABOUT_THE_MACHINE: LazyLock<Regex> = LazyLock::new(|| {
    let python = r"(?:__version__|sys\.version\w*|show_versions\(\)|platform\(\))\)*$";
    let shell = r" (?:--version|-V)$|\b(?:pip\d?|conda|poetry) (?:list|freeze|show|info)\b|^(?:uname|which) |-m platform$";
    Regex::new(&format!("^[^\n]*(?:{python}|{shell})")).unwrap()
});
pub static CALLED_WRONG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(?:#|<-+) .*\b(?:wrong|incorrect|bug|bad|not (?:\w+ )?correct\w*|should|expected|unexpected|used to)\b").unwrap()
});

#[derive(Clone, Debug, PartialEq)]
pub struct TypedStep {
    pub prompt: Prompt,
    pub code: String,
    pub shown: String,
}

impl TypedStep {
    pub fn shows_an_exception(&self) -> bool {
        let shown = &self.shown;
        shown.contains("Traceback (most recent")
            || exception_in(shown).or(bare_exception_in(shown)).is_some()
    }

    /// Whether a remark beside it says that this is the bug.
    pub fn is_called_wrong(&self) -> bool {
        let is_remarked = CALLED_WRONG.is_match(&self.code) || CALLED_WRONG.is_match(&self.shown);
        is_remarked && !self.shown.is_empty() && !self.code.contains("as expected")
    }
}

/// Whether a step only shows the reporter's versions.
pub fn asks_about_the_machine(code: &str) -> bool {
    ABOUT_THE_MACHINE.is_match(code)
}

/// `None` if any step is for a shell.
pub fn python_steps(text: &str) -> Option<Vec<TypedStep>> {
    let transcript = Transcript::of(&ARROW.replace_all(text, "$1# "));
    let mut steps = Vec::new();
    for (position, step) in transcript.steps.into_iter().enumerate() {
        if step.prompt == Prompt::Shell {
            return None;
        }
        let shown = transcript.shown.iter().find(|shown| shown.step == position);
        // A comment between two steps is not the first one's output.
        let mut lines = Vec::from_iter(shown.iter().flat_map(|shown| shown.text.lines()));
        while lines.last().is_some_and(|line| {
            line.is_empty() || (line.starts_with("# ") && !CALLED_WRONG.is_match(line))
        }) {
            lines.pop();
        }
        if !asks_about_the_machine(&step.code) {
            steps.push(TypedStep {
                prompt: step.prompt,
                code: step.code,
                shown: lines.join("\n"),
            });
        }
    }
    Some(steps)
}

/// The code alone. A step that raised would end a script, so only the last may be one.
pub fn as_script(steps: &[TypedStep]) -> String {
    let mut lines = Vec::new();
    for (position, step) in steps.iter().enumerate() {
        if !step.shows_an_exception() || position + 1 == steps.len() {
            let is_used_next = steps
                .get(position + 1)
                .is_some_and(|next| LAST_VALUE.is_match(&next.code));
            let kept = format!("_ = {}", step.code);
            lines.push(
                if is_used_next && !step.shown.is_empty() && is_valid_python(&kept) {
                    kept
                } else {
                    step.code.clone()
                },
            );
        }
    }
    lines.join("\n")
}

pub fn as_transcript(steps: &[TypedStep]) -> String {
    let mut lines = Vec::new();
    for (position, step) in steps.iter().enumerate() {
        let (first, rest) = match step.prompt {
            Prompt::Ipython => (format!("In [{}]: ", position + 1), "\n   ...: "),
            Prompt::Python => (">>> ".into(), "\n... "),
            Prompt::Shell => ("$ ".into(), "\n"),
        };
        lines.push(first + &step.code.replace('\n', rest));
        lines.extend((!step.shown.is_empty()).then(|| step.shown.clone()));
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_arrow_beside_a_step_is_a_remark() {
        let steps = python_steps(">>> f(1)\n1\n>>> f(2)  <--- this is wrong\n1").unwrap();
        assert_eq!(steps[1].code, "f(2)  # this is wrong");
        assert!(steps[1].is_called_wrong() && !steps[0].is_called_wrong());
    }

    #[test]
    fn a_script_leaves_out_an_earlier_step_that_raised() {
        let steps = python_steps(">>> f(1)\nKeyError: 1\n>>> g()\n>>> f(2)\nKeyError: 2").unwrap();
        assert_eq!(as_script(&steps), "g()\nf(2)");
    }

    #[test]
    fn a_script_keeps_the_value_that_the_next_step_uses() {
        let steps = python_steps(">>> f()\n1\n>>> g(_)").unwrap();
        assert_eq!(as_script(&steps), "_ = f()\ng(_)");
    }

    #[test]
    fn steps_survive_being_written_out() {
        let steps = python_steps("In [7]: for a in b:\n   ...:     print(a)\n1\n2").unwrap();
        assert_eq!(python_steps(&as_transcript(&steps)).unwrap(), steps);
    }
}
