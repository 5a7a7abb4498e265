//! Tells what form a probe has, and gives it the claim and requirements that come with that.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use crate::model::failure::usage;
use crate::model::probe::claims::{Claims, keys_read};
use crate::model::probe::file::ProbeFile;
use crate::model::probe::installs::Installs;
use crate::model::probe::outline::{Outline, is_valid_python};
use crate::model::probe::prompts::{Prompt, starts_with_prompt};
use crate::model::probe::script;
use crate::model::probe::symptom::ReadyMade;
use crate::model::probe::transcript::{Shown, Transcript};
use crate::model::probe::workload::{Form, SHELL_FILE};

/// The shell that a first line of `#!` names.
fn named_shell(text: &str) -> Option<&'static str> {
    let mut words = text.strip_prefix("#!")?.lines().next()?.split([' ', '/']);
    words.find_map(|word| match word {
        "sh" | "dash" => Some("sh"),
        "bash" | "zsh" => Some("bash"),
        _ => None,
    })
}

fn is_transcript(text: &str) -> bool {
    let mut lines = text
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
    if lines.clone().next().is_some_and(starts_with_prompt) {
        return true;
    }
    // A prompt in a docstring is an example, even in a script that does not compile.
    let is_docstring = |line: &str| line.contains("\"\"\"") || line.contains("'''");
    let first = lines.find(|line| starts_with_prompt(line) || is_docstring(line));
    first.is_some_and(starts_with_prompt) && !is_valid_python(text)
}

/// Lines such as `ls -l` parse as Python too, and broken Python must still be told that it is broken.
fn is_commands(text: &str) -> bool {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r#"^(?:[A-Z_]+=\S|for \w+ in .*; do|if (?:\[|! )|[a-z.][\w./-]*(?: +[-\w"'$<>|./]|$))"#,
        )
        .unwrap()
    });
    static PYTHON: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:import|from|def|class|async|await|with|assert|raise|print|del|while|if|for|return|pass)\b").unwrap()
    });
    let code = script::code(text);
    let lines = code.lines().filter(|line| !line.starts_with('#'));
    let first = lines.clone().find(|line| !line.trim().is_empty());
    let first = first.unwrap_or_default();
    if is_valid_python(&code) {
        let has_an_option = lines.clone().any(|line| line.contains(" -"));
        return has_an_option
            && COMMAND.is_match(first)
            && !code.contains(['(', '='])
            && !lines.clone().any(|line| PYTHON.is_match(line));
    }
    // A command may hold Python, as a document or an argument.
    let holds_python = code.contains("<<") || code.contains(" -c ");
    let is_a_loop = first.ends_with("; do") || first.ends_with("; then");
    COMMAND.is_match(first)
        && (is_a_loop || !PYTHON.is_match(first))
        && (holds_python
            || !lines
                .clone()
                .any(|line| line.starts_with("import ") || line.starts_with("from ")))
}

/// A claim in CEL may have been written for what the file prints as a script.
fn is_claimed_as_a_script(outline: &Outline, claims: &Claims) -> bool {
    let cel = Vec::from_iter(claims.deciding_cel());
    let reads_output = |claim: &&str| outline.starts_a_runner || !keys_read(claim).is_empty();
    cel.iter().any(reads_output) && !cel.iter().any(|claim| claim.contains("run.tests"))
}

pub fn detect(file: &ProbeFile) -> Form {
    let text = &file.probe.script;
    if file.workload.suite.is_some() {
        return Form::Suite;
    }
    if file.workload.command.is_some() {
        return Form::Command;
    }
    if let Some(form) = file.named_form {
        return form;
    }
    if named_shell(text).is_some() {
        return Form::Shell;
    }
    if is_transcript(text) {
        return if Transcript::of(text).has_python() {
            Form::Transcript
        } else {
            Form::Session
        };
    }
    let is_shell = match file.path.extension() {
        Some(ending) if ending == "sh" || ending == "bash" => true,
        Some(ending) if ending == "py" => false,
        _ => is_commands(text),
    };
    if is_shell {
        return Form::Shell;
    }
    let outline = Outline::of(text);
    if outline.is_only_tests && !is_claimed_as_a_script(&outline, &file.probe.claims) {
        return Form::Tests;
    }
    Form::Script
}

fn own_symptom(shown: Vec<Shown>) -> Option<ReadyMade> {
    let ending = shown.last()?;
    if ending.prompt != Prompt::Shell && ending.text.to_lowercase().contains("segmentation fault") {
        return Some(ReadyMade::DiesOf {
            signal: "SIGSEGV".into(),
        });
    }
    Some(ReadyMade::Transcript { shown })
}

fn nothing_to_run(file: &ProbeFile) -> anyhow::Error {
    usage(
        format!(
            "`{}` has no step to run but those that set up",
            file.probe.name
        ),
        "add the lines that show the bug, each behind its prompt: `>>> `, `In [1]: ` or `$ `",
    )
}

/// Call it once the claims are final. Gives what the probe's own text installs.
pub fn settle(file: &mut ProbeFile) -> Result<Installs> {
    let (form, mut installs, mut symptom) = (detect(file), Installs::default(), None);
    match form {
        Form::Script => file.probe.require_code()?,
        Form::Suite => symptom = Some(ReadyMade::SuiteFails),
        Form::Tests => symptom = Some(ReadyMade::TestFails),
        Form::Transcript | Form::Session => {
            let transcript = Transcript::of(&file.probe.script);
            if transcript.steps.is_empty() {
                return Err(nothing_to_run(file));
            }
            (installs, symptom) = (transcript.installs, own_symptom(transcript.shown));
        }
        Form::Shell => {
            file.probe.require_code()?;
            installs.take_from(&file.probe.script);
            let shell = named_shell(&file.probe.script).unwrap_or("sh");
            file.workload.command = Some(format!("{shell} {SHELL_FILE}"));
        }
        Form::Command if !script::is_empty(&file.probe.script) => {
            return Err(usage(
                format!(
                    "`{}` has both a command and code, and the command runs in place of a script",
                    file.probe.name
                ),
                "move the code to a file of its own, and name that in `files`",
            ));
        }
        Form::Command => {
            file.workload.command = file
                .workload
                .command
                .as_ref()
                .map(|text| installs.take_from(text))
        }
    }
    file.workload.form = form;
    if file.probe.claims.bug.is_empty() {
        file.probe
            .claims
            .set_symptoms(Default::default(), Vec::from_iter(symptom));
    }
    Ok(installs)
}

/// The code whose imports count as the probe's.
pub fn python_code(file: &ProbeFile) -> Vec<String> {
    match file.workload.form {
        Form::Script | Form::Tests => vec![file.probe.script.clone()],
        Form::Transcript => Transcript::of(&file.probe.script)
            .steps
            .into_iter()
            .map(|step| step.code)
            .collect(),
        Form::Session | Form::Shell | Form::Command | Form::Suite => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::probe::header;

    fn form_of(path: &str, text: &str) -> Form {
        detect(&header::parse("p", path, text.as_bytes()).unwrap())
    }

    #[test]
    fn content_tells_the_form_whatever_the_name() {
        for (text, form) in [
            ("import a", Form::Script),
            ("def test_a(): pass", Form::Tests),
            ("\u{feff}  >>> 1\r\n  1\r\n", Form::Transcript),
            ("In [1]: a = 1", Form::Transcript),
            ("Python 3.12.1 on linux\n>>> 1", Form::Transcript),
            ("$ pip install a\n$ a", Form::Session),
            ("#!/usr/bin/env bash\nls", Form::Shell),
        ] {
            assert_eq!(form_of("p.py", text), form, "{text}");
        }
    }

    #[test]
    fn a_shell_script_with_no_first_line_goes_by_its_name() {
        assert_eq!(form_of("p.sh", "ls"), Form::Shell);
    }

    #[test]
    fn an_example_in_a_docstring_is_no_transcript() {
        for ending in ["", "("] {
            assert_eq!(
                form_of(
                    "p.py",
                    &format!("def f():\n \"\"\"\n >>> f()\n \"\"\"\nf(){ending}")
                ),
                Form::Script
            );
        }
    }

    #[test]
    fn tests_that_start_themselves_stay_a_script_under_a_claim_on_their_output() {
        let text = "# /// script\n# [tool.probe]\n# bug = 'run.stderr.contains(\"FAILED\")'\n# ///\n\
                    class A(unittest.TestCase):\n def test_a(self): pass\nunittest.main()";
        assert_eq!(form_of("p.py", text), Form::Script);
    }
}
