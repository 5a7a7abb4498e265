//! Makes shell sessions of a report's commands, with the files that they read.

use std::collections::BTreeMap;

use crate::model::evidence::assumption::Assumption;
use crate::model::intake::attempt::Attempt;
use crate::model::intake::blocks::{Block, Content};
use crate::model::intake::roles::Role;
use crate::model::intake::scripts::Example;
use crate::model::package::import_names::provides;
use crate::model::probe::prompts::{Prompt, exchanges};
use crate::model::probe::transcript::Transcript;
use crate::model::probe::workload::{Form, check_path};

/// Programs that a list of commands with no prompts may use, beside the package's own.
pub const USUAL_PROGRAMS: [&str; 19] = [
    "git", "ls", "make", "rm", "tree", "cat", "cd", "echo", "export", "mkdir", "pip", "pip3",
    "printf", "pytest", "python", "python3", "source", "touch", "uv",
];

fn is_program_of(package: &str, word: &str) -> bool {
    let stem = word.split(['-', '_']).next().unwrap_or(word);
    provides(package, word) || provides(package, stem)
}

/// With a prompt before each line, if every line is a command.
fn with_prompts(text: &str, package: &str) -> Option<String> {
    let joined = text.replace("\\\n", " ");
    let mut session = String::new();
    for line in joined
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let (program, arguments) = line.split_once(' ').unwrap_or((line, ""));
        let is_a_version = arguments
            .trim_start()
            .starts_with(|first: char| first.is_ascii_digit());
        if is_a_version
            || program.contains([':', '.'])
            || !(USUAL_PROGRAMS.contains(&program) || is_program_of(package, program))
        {
            return None;
        }
        session += &format!("$ {line}\n");
    }
    Some(session)
}

/// Of a block that is typed at a shell, at least in part.
fn session_of(block: &Block, package: &str) -> Option<String> {
    let text = match block.content {
        Content::Session | Content::Transcript => block.text.clone(),
        Content::Text if block.file.is_none() => with_prompts(&block.text, package)?,
        _ => return None,
    };
    let mut prompts = Transcript::of(&text)
        .steps
        .into_iter()
        .map(|step| step.prompt);
    let only_installs = block.content == Content::Text && text.contains(" install ");
    (prompts.any(|prompt| prompt == Prompt::Shell) || only_installs).then_some(text)
}

/// Without what was printed, but for the files that `cat` shows.
pub fn without_output(session: &str) -> String {
    let mut lines = Vec::new();
    for exchange in exchanges(session) {
        lines.push(match exchange.prompt {
            Prompt::Shell => format!("$ {}", exchange.code),
            _ => format!(">>> {}", exchange.code.replace('\n', "\n... ")),
        });
        if exchange.code.starts_with("cat ") {
            lines.extend(exchange.shown);
        }
    }
    lines.join("\n").trim_end().to_owned()
}

/// The one file that the commands name and the report does not, and the code that must be it.
fn unnamed_file(
    session: &str,
    files: &BTreeMap<String, String>,
    earlier: &[Block],
) -> Option<(String, String)> {
    let commands = without_output(session);
    let typed = commands.lines().filter_map(|line| line.strip_prefix("$ "));
    let mut words = typed.clone().flat_map(str::split_whitespace);
    let is_made = |word: &str| {
        typed
            .clone()
            .any(|line| line.contains(word) && (line.contains('>') || line.starts_with("cat ")))
    };
    let is_wanted = |word: &&str| {
        word.ends_with(".py")
            && check_path(word).is_ok()
            && !files.contains_key(*word)
            && !is_made(word)
    };
    let runs_pytest = typed.clone().any(|line| line.contains("pytest")) && files.is_empty();
    let path = words
        .find_map(|word| Some(word.trim_start_matches("./")).filter(is_wanted))
        .or(runs_pytest.then_some("test_report.py"))?;
    let is_unnamed = |block: &&Block| {
        block.content == Content::Python && block.file.is_none() && block.role.may_be_the_bug()
    };
    let code = &earlier.iter().rfind(is_unnamed)?.text;
    Some((path.to_owned(), format!("{code}\n")))
}

/// One for each block of commands, after those before it.
pub fn sessions(blocks: &[Block], files: &BTreeMap<String, String>, package: &str) -> Vec<Example> {
    let (mut examples, mut before) = (Vec::new(), String::new());
    for (position, block) in blocks.iter().enumerate() {
        let Some(own) = session_of(block, package).filter(|_| block.role != Role::Expected) else {
            continue;
        };
        let session = format!("{before}{}", own.trim_end());
        before += &format!("{}\n", without_output(&own));
        let transcript = Transcript::of(&own);
        if transcript.steps.is_empty() || block.role == Role::Control {
            continue;
        }
        let form = if transcript.has_python() {
            Form::Transcript
        } else {
            Form::Session
        };
        let mut attempt = Attempt::new(form, session);
        attempt.files = files.clone();
        if let Some((path, code)) = unnamed_file(&attempt.code, files, &blocks[..position]) {
            attempt = attempt.assuming(Assumption::CodeIsFile { path: path.clone() });
            attempt.files.insert(path, code);
        }
        examples.push(Example {
            block: position,
            attempt,
        });
    }
    examples
}
