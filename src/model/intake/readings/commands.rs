//! Makes shell sessions of a report's commands, with the files that they read.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::model::evidence::assumption::Assumption;
use crate::model::intake::pieces::blocks::{Block, Content};
use crate::model::intake::pieces::report::BugReport;
use crate::model::intake::pieces::roles::Role;
use crate::model::intake::readings::reading::Reading;
use crate::model::package::import_names::provides;
use crate::model::privacy::detection::is_among;
use crate::model::probe::outline::is_valid_python;
use crate::model::probe::paths::check_path;
use crate::model::probe::prompts::{Prompt, exchanges};
use crate::model::probe::transcript::Transcript;
use crate::model::probe::workload::Form;

const MOST_SESSIONS: usize = 20;

/// Each is a package, and a program that takes a file of Python.
const TOOLS: &str =
    "autopep8 bandit black flake8 isort mypy pycodestyle pyflakes pylint pytest ruff yapf";

/// They make a project around the example, which the sandbox's environment does without.
static MAKES_A_PROJECT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^\$ (?:uv|poetry|pdm) (?:init|sync|lock|install|python)\b.*$").unwrap()
});
static RUNS_IN_A_PROJECT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^\$ (?:uv|poetry|pdm|pipenv) run((?: --with[ =]\S+| --(?:isolated|no-project|quiet|script))*) (\S+)").unwrap()
});
static PLACE_IN_A_FILE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^(\w[\w/-]*\.py):\d+").unwrap());

/// Programs that a list of commands with no prompts may use, beside the package's own.
pub const USUAL_PROGRAMS: [&str; 20] = [
    "git", "ls", "make", "rm", "tree", "cat", "cd", "echo", "export", "mkdir", "pip", "pip3",
    "printf", "pytest", "python", "python3", "source", "touch", "uv", "poetry",
];

fn is_program_of(package: &str, word: &str) -> bool {
    let stem = word.split(['-', '_']).next().unwrap_or(word);
    provides(package, word) || provides(package, stem)
}

/// Whether the program comes with a package of its name, which has to be installed for it.
fn is_a_tool(report: &BugReport, program: &str) -> bool {
    let mut listed = report
        .versions
        .mentions
        .iter()
        .flat_map(|mention| &mention.name);
    is_among(program, TOOLS)
        || (!USUAL_PROGRAMS.contains(&program) && listed.any(|name| name == program))
}

fn program_of(command: &str) -> &str {
    let module = command
        .split_once(" -m ")
        .filter(|_| command.starts_with("python"));
    module
        .map_or(command, |(_, rest)| rest)
        .split(' ')
        .next()
        .unwrap_or_default()
}

fn without_a_project(session: &str) -> String {
    let plainly = |found: &Captures| {
        let wanted = found[1]
            .split(" --")
            .filter_map(|option| option.strip_prefix("with")?.get(1..));
        let installs = String::from_iter(wanted.map(|wanted| format!("$ pip install {wanted}\n")));
        let python = if found[2].ends_with(".py") {
            "python "
        } else {
            ""
        };
        format!("{installs}$ {python}{}", &found[2])
    };
    RUNS_IN_A_PROJECT
        .replace_all(&MAKES_A_PROJECT.replace_all(session, "$$ true"), plainly)
        .into_owned()
}

/// With a prompt before each line, if every line is a command.
fn with_prompts(text: &str, report: &BugReport, package: &str) -> Option<String> {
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
            || !(USUAL_PROGRAMS.contains(&program)
                || is_program_of(package, program)
                || is_a_tool(report, program))
        {
            return None;
        }
        session += &format!("$ {line}\n");
    }
    Some(session)
}

/// Of a block that is typed at a shell, at least in part.
fn session_of(block: &Block, report: &BugReport, package: &str) -> Option<String> {
    let text = match block.content {
        Content::Session | Content::Transcript => block.text.clone(),
        Content::Text if block.file.is_none() => with_prompts(&block.text, report, package)?,
        _ => return None,
    };
    let text = without_a_project(&text);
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
        // A checker's input may be only comments.
        let is_python = block.content == Content::Python
            || (block.content == Content::Text
                && block.text.starts_with('#')
                && is_valid_python(&block.text));
        is_python && block.file.is_none() && block.role.may_be_the_bug()
    };
    let code = &earlier.iter().rfind(is_unnamed)?.text;
    Some((path.to_owned(), format!("{code}\n")))
}

/// A checker's exit code says that it found something, which is no failure of its own.
pub fn allowing_findings(reading: &Reading, report: &BugReport) -> Option<Reading> {
    let last = reading.code.lines().last()?.strip_prefix("$ ")?;
    let tool = program_of(last);
    let is_internal = || {
        report
            .blocks
            .iter()
            .any(|block| block.text.contains("INTERNALERROR"))
    };
    let test = match tool {
        // Its codes are bits, of which these are for a crash and for wrong use.
        "pylint" => "$(($? & 33)) = 0",
        "pytest" if !is_internal() => return None,
        _ => is_among(tool, TOOLS).then_some("$? = 1")?,
    };
    let tool = tool.to_owned();
    reading.rewritten(
        Some(format!("{} || test {test}", reading.code)),
        Assumption::FindingsAreNoFailure { tool },
    )
}

/// For a report about a tool that shows its input and no command.
fn with_the_obvious_command(report: &BugReport, package: &str) -> Option<Reading> {
    let is_input = |block: &Block| block.content == Content::Python && block.role.may_be_the_bug();
    let position = report
        .blocks
        .iter()
        .position(is_input)
        .filter(|_| is_among(package, TOOLS))?;
    let block = &report.blocks[position];
    let mut places = report
        .blocks
        .iter()
        .filter_map(|block| PLACE_IN_A_FILE.captures(&block.text));
    let named = block
        .file
        .clone()
        .or(places.next().map(|place| place[1].to_owned()));
    let path = named
        .filter(|path| check_path(path).is_ok())
        .unwrap_or("example.py".into());
    let command = format!(
        "{package}{} {path}",
        if package == "ruff" { " check" } else { "" }
    );
    let mut reading = Reading::new(Form::Session, format!("$ {command}"), position);
    reading.files = report.files();
    reading.files.insert(path, format!("{}\n", block.text));
    Some(reading.assuming(Assumption::CodeIsInput { command }))
}

/// One for each block of commands, after those before it.
pub fn sessions(report: &BugReport, package: &str) -> Vec<Reading> {
    let (blocks, files) = (&report.blocks, report.files());
    let (mut readings, mut before) = (Vec::new(), String::new());
    let typed = blocks
        .iter()
        .enumerate()
        .filter(|(_, block)| block.role != Role::Expected);
    let typed =
        typed.filter_map(|(position, block)| Some((position, session_of(block, report, package)?)));
    for (position, own) in typed.take(MOST_SESSIONS) {
        let session = format!("{before}{}", own.trim_end());
        before += &format!("{}\n", without_output(&own));
        let transcript = Transcript::of(&own);
        if transcript.steps.is_empty() || blocks[position].role == Role::Control {
            continue;
        }
        let form = if transcript.has_python() {
            Form::Transcript
        } else {
            Form::Session
        };
        let mut reading = Reading::new(form, session, position);
        reading.files = files.clone();
        if let Some((path, code)) = unnamed_file(&reading.code, &files, &blocks[..position]) {
            reading = reading.assuming(Assumption::CodeIsFile { path: path.clone() });
            reading.files.insert(path, code);
        }
        for step in Transcript::of(&reading.code)
            .steps
            .iter()
            .filter(|step| step.prompt == Prompt::Shell)
        {
            let program = program_of(&step.code);
            reading
                .installs
                .extend(is_a_tool(report, program).then(|| program.to_owned()));
        }
        readings.push(reading);
    }
    if readings.is_empty() {
        readings.extend(with_the_obvious_command(report, package));
    }
    readings
}
