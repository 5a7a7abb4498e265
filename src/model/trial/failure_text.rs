//! What a run's failure says: where `fails-with` looks for its text.

use std::borrow::Cow;

use crate::model::limits::MESSAGE_LENGTH;
use crate::model::package::base::SCRIPT_PATH;
use crate::model::probe::workload::Form;
use crate::model::trial::facts::{Exception, RunFacts};
use crate::model::trial::facts::{TestOutcome, headline};
use crate::model::trial::replayed::replayed_steps;
use crate::model::trial::run::{Captured, last_lines};
use crate::model::trial::traceback;
use crate::model::trial::traceback::{Frame, Origin};

/// With this many dead threads, the witness may have left some out.
const MOST_THREADS_TRUSTED: usize = 16;
const TASK_HEADINGS: [&str; 2] = [
    "exception was never retrieved\nfuture: ",
    "Exception in callback ",
];

/// A stream as text, without colour.
pub fn plain(output: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(output);
    if text.contains('\x1b') {
        return console::strip_ansi_codes(&text).into_owned().into();
    }
    text
}

fn witnessed(run: &Captured) -> Option<&RunFacts> {
    run.facts.as_ref().filter(|facts| facts.were_witnessed())
}

/// Where and why, as `line 2: SyntaxError: …`, if the script itself does not compile.
pub fn compile_error(run: &Captured) -> Option<String> {
    if let Some(facts) = witnessed(run) {
        let error = facts.exception.as_ref()?;
        let line = error.line.filter(|_| error.function.is_none())?;
        return Some(format!("line {line}: {}", error.headline()));
    }
    if run.exit_code != 1 || !run.stdout.is_empty() {
        return None;
    }
    // Python names the place with no function, since nothing ran.
    let stderr = plain(&run.stderr);
    let mut lines = stderr
        .lines()
        .take_while(|line| !line.contains("Traceback"));
    let place =
        lines.find_map(|line| Frame::read(line).filter(|frame| frame.file == SCRIPT_PATH))?;
    let line = place.line.filter(|_| place.function.is_none())?;
    Some(format!(
        "line {line}: {}",
        last_lines(&run.stderr, 1).concat()
    ))
}

/// What the exceptions say of which threads died, or tasks, or the workers of `multiprocessing`.
pub fn thread_deaths(run: &Captured) -> Vec<String> {
    let stderr = plain(&run.stderr);
    let mut said = Vec::new();
    let mut has_all_threads = false;
    if let Some(facts) = witnessed(run) {
        for exception in &facts.thread_exceptions {
            said.extend(as_printed(exception, &stderr));
        }
        // On Python 3.7 the witness may hear of none.
        has_all_threads = (1..MOST_THREADS_TRUSTED).contains(&facts.thread_exceptions.len());
    }
    for printed in traceback::parse(&stderr).tracebacks {
        let is_death = printed.origin == Origin::Worker
            || (printed.origin == Origin::Thread && !has_all_threads);
        if is_death && !printed.was_handled {
            said.extend(printed.lines.first().map(ToString::to_string));
        }
    }
    said.extend(task_deaths(run));
    said
}

/// What the exceptions say that `asyncio` logged because no code took them.
pub fn task_deaths(run: &Captured) -> Vec<String> {
    let stderr = plain(&run.stderr);
    let mut said = Vec::new();
    for heading in TASK_HEADINGS {
        for logged in stderr.split(heading).skip(1) {
            let tracebacks = traceback::parse(logged).tracebacks;
            let fatal = tracebacks.iter().find(|printed| !printed.was_handled);
            said.extend(
                fatal
                    .and_then(|printed| printed.lines.first())
                    .map(ToString::to_string),
            );
        }
    }
    said
}

/// Each passage in which a run says how it failed. None, for a run that did not.
pub fn passages(run: &Captured) -> Vec<String> {
    if compile_error(run).is_some() {
        return Vec::new();
    }
    let mut said = match run.form() {
        Form::Transcript | Form::Session => failed_steps(run),
        Form::Tests if run.exception().is_none() => failed_tests(run),
        _ if run.exit_code == 0 => deaths_under_a_shell(run),
        _ => failure_of_the_program(run),
    };
    said.extend(thread_deaths(run));
    said
}

fn failure_of_the_program(run: &Captured) -> Vec<String> {
    let (stdout, stderr) = (plain(&run.stdout), plain(&run.stderr));
    let said = match witnessed(run) {
        Some(facts) => uncaught(facts, &stdout, &stderr),
        None => traceback::parse(&stderr).last_at_script_top(),
    };
    // Beside an uncaught exception, the output is only what led up to it.
    if said.is_empty() {
        program_words(&stdout, &stderr)
    } else {
        said
    }
}

fn failed_steps(run: &Captured) -> Vec<String> {
    let mut said = run
        .exception()
        .map(|exception| exception.says.clone())
        .unwrap_or_default();
    for step in replayed_steps(run) {
        said.extend(step.exception);
        let printed = traceback::parse(&step.output);
        if step.exit_code != 0 || (run.form() == Form::Session && !printed.tracebacks.is_empty()) {
            said.push(printed.own_words());
        }
    }
    said
}

/// With no test to blame, pytest's own words.
fn failed_tests(run: &Captured) -> Vec<String> {
    let failed = run
        .tests()
        .iter()
        .filter(|test| matches!(test.outcome, TestOutcome::Failed | TestOutcome::Error));
    let said = Vec::from_iter(failed.map(|test| test.message.clone()));
    if run.tests().is_empty() && run.exit_code != 0 {
        return program_words("", &plain(&run.stderr));
    }
    said
}

/// The uncaught exceptions of Pythons that a shell started, whose exit code it may have dropped.
fn deaths_under_a_shell(run: &Captured) -> Vec<String> {
    let Some(facts) = run
        .facts
        .as_ref()
        .filter(|facts| facts.form.is_started_by_a_shell())
    else {
        return Vec::new();
    };
    let streams = [plain(&run.stdout), plain(&run.stderr)];
    let was_shown = |exception: &&Exception| {
        streams
            .iter()
            .any(|text| text.contains(&exception.headline()))
    };
    let shown = facts.child_exceptions.iter().filter(was_shown);
    shown
        .flat_map(|exception| as_printed(exception, &streams[1]))
        .collect()
}

/// A failure that a shell's exit code of 0 hides, since it is that of its last command.
pub fn failure_passed_over(run: &Captured) -> Option<String> {
    if !run.form().is_started_by_a_shell() {
        return None;
    }
    let is_of_the_shell =
        |line: &&str| line.ends_with(": command not found") || line.ends_with(": not found");
    let not_found = plain(&run.stderr)
        .lines()
        .find(is_of_the_shell)
        .map(String::from);
    not_found
        .or(deaths_under_a_shell(run).into_iter().next())
        .map(|said| headline(&said))
}

fn program_words(stdout: &str, stderr: &str) -> Vec<String> {
    [stderr, stdout]
        .map(|text| traceback::parse(text).own_words())
        .into()
}

fn uncaught(facts: &RunFacts, stdout: &str, stderr: &str) -> Vec<String> {
    let mut said = Vec::new();
    if let Some(exception) = &facts.exception {
        said = as_printed(exception, stderr);
        if let Some(captured) = &exception.program_output {
            said.push(traceback::parse(captured).own_words());
            // What was captured did not reach the streams, which then hold only the script's words.
            if captured.is_empty() {
                said.extend(program_words(stdout, stderr));
            }
        }
    }
    let mut of_children = Vec::new();
    for exception in &facts.child_exceptions {
        // One that the script kept out of the output, it has dealt with.
        let headline = exception.headline();
        if stderr.contains(&headline) || stdout.contains(&headline) {
            of_children.extend(as_printed(exception, stderr));
        }
    }
    if said.is_empty() && !of_children.is_empty() {
        said = program_words(stdout, stderr);
    }
    said.extend(of_children);
    said
}

/// What an exception and its causes say, with what only stderr has of it: Python's
/// "Did you mean", and the rest of a message too long for the facts.
fn as_printed(exception: &Exception, stderr: &str) -> Vec<String> {
    let mut passages = Vec::new();
    for said in &exception.says {
        let printed = stderr
            .rfind(&format!("\n{said}"))
            .map(|at| &stderr[at + 1..]);
        let Some(printed) = printed else {
            passages.push(said.clone());
            continue;
        };
        let rest = &printed[said.len()..];
        let end = if said.chars().count() >= MESSAGE_LENGTH {
            rest.find(traceback::HEADING).unwrap_or(rest.len())
        } else if rest.starts_with(". Did you ") {
            rest.find('\n').unwrap_or(rest.len())
        } else {
            0
        };
        passages.push(printed[..said.len() + end].to_owned());
    }
    passages
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOP: &str = "Traceback (most recent call last):\n  \
                       File \"/fixture/probe.py\", line 3, in <module>\n    echoed()\n";
    const LIBRARY: &str = "Traceback (most recent call last):\n  \
                           File \"/lib/echoed.py\", line 3, in main\n    echoed()\n";

    fn failing(stdout: &str, stderr: &str) -> Captured {
        Captured {
            stderr: stderr.into(),
            ..Captured::printing(stdout, 1)
        }
    }

    /// As a run that called `sys.exit(1)`.
    fn exiting(stdout: &str, stderr: &str) -> Captured {
        let facts = RunFacts {
            package_loaded: Some(true),
            ..RunFacts::default()
        };
        Captured {
            facts: Some(facts),
            ..failing(stdout, stderr)
        }
    }

    #[track_caller]
    fn assert_says_only_wanted(run: &Captured) {
        let said = passages(run).join("\n");
        assert!(said.contains("wanted"), "{said}");
        assert!(
            !said.contains("echoed") && !said.contains("caught"),
            "{said}"
        );
    }

    #[test]
    fn frames_and_earlier_output_are_not_the_failure() {
        assert_says_only_wanted(&failing(
            "caught",
            &format!("caught\n{TOP}E: a\n\nwanted\n"),
        ));
    }

    #[test]
    fn an_explicit_cause_counts_and_a_handled_exception_does_not() {
        let stderr = format!(
            "{TOP}A: caught\n\nDuring handling of the above exception, another exception occurred:\n\n\
             {TOP}B: wanted\n\nThe above exception was the direct cause of the following exception:\n\n\
             {TOP}C: last\n"
        );
        assert_says_only_wanted(&failing("", &stderr));
    }

    #[test]
    fn a_groups_members_count() {
        let stderr = "  + Exception Group Traceback (most recent call last):\n  \
            |   File \"/fixture/probe.py\", line 1, in <module>\n  |     echoed()\n  \
            | ExceptionGroup: two\n  +-+------- 1 -------\n    | Traceback (most recent call last):\n    \
            |   File \"echoed.py\", line 1, in f\n    |     echoed()\n    | KeyError: wanted\n";
        assert_says_only_wanted(&failing("", stderr));
    }

    #[test]
    fn a_traceback_that_the_script_printed_does_not_count() {
        assert_says_only_wanted(&exiting("", &format!("{TOP}E: caught\n  caught\nwanted\n")));
    }

    #[test]
    fn a_traceback_that_a_program_printed_counts() {
        assert_says_only_wanted(&exiting(&format!("{LIBRARY}E: wanted\n"), ""));
    }

    #[test]
    fn a_warnings_source_line_does_not_count() {
        assert_says_only_wanted(&exiting(
            "",
            "echoed.py:1: UserWarning: w\n  echoed()\nwanted\n",
        ));
    }

    #[test]
    fn a_failed_test_counts_without_its_listing() {
        let pytest = "=== FAILURES ===\n    def echoed():\n>       echoed()\nE       wanted\n\n\
                      echoed.py:2: Error\n=== short test summary info ===\nFAILED echoed.py::a - b\n";
        assert_says_only_wanted(&exiting(pytest, ""));
        assert_says_only_wanted(&exiting("", &format!("FAIL: a\n------\n{TOP}E: wanted\n")));
    }

    #[test]
    fn a_dead_thread_counts_though_the_script_exits_0() {
        let run = Captured {
            exit_code: 0,
            ..failing(
                "caught",
                &format!("Exception in thread T:\n{LIBRARY}E: wanted\n"),
            )
        };
        assert_says_only_wanted(&run);
    }

    #[test]
    fn a_dead_worker_counts_though_the_script_exits_0() {
        let run = Captured {
            exit_code: 0,
            ..exiting("", &format!("Process Process-1:\n{LIBRARY}E: wanted\n"))
        };
        assert_says_only_wanted(&run);
    }

    #[test]
    fn a_script_that_does_not_compile_says_nothing() {
        let run = failing(
            "",
            "  File \"/fixture/probe.py\", line 2\n    f(\n     ^\nSyntaxError: open\n",
        );
        assert_eq!(
            compile_error(&run).as_deref(),
            Some("line 2: SyntaxError: open")
        );
        assert_eq!(passages(&run), [""; 0]);
    }
}
