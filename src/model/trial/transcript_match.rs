//! Whether a run showed what its transcript ends with, and if not, whether it was clean.

use crate::model::probe::prompts::Prompt;
use crate::model::probe::transcript::Shown;
use crate::model::trial::facts::headline;
use crate::model::trial::outcome::{Blocked, Reason};
use crate::model::trial::output_match::first_line_missing;
use crate::model::trial::output_match::{OutputMatch, is_same_exception, of_output};
use crate::model::trial::replayed::{Replayed, replayed_steps};
use crate::model::trial::run::{Captured, last_lines};
use crate::model::trial::traceback::{bare_exception_in, exception_in};

/// From here up, a shell's exit codes say that a command could not be run, or was killed.
const NOT_RUN: i64 = 126;

fn exception_shown(shown: &Shown) -> Option<String> {
    exception_in(&shown.text).or_else(|| bare_exception_in(&shown.text))
}

fn exception_raised(step: &Replayed) -> Option<String> {
    step.exception
        .clone()
        .or_else(|| exception_in(&step.output))
}

fn output_match(shown: &Shown, step: &Replayed) -> OutputMatch {
    match (exception_shown(shown), exception_raised(step)) {
        (Some(wanted), Some(raised)) if is_same_exception(&wanted, &raised) => OutputMatch::Same,
        _ if step.exception.is_some() => OutputMatch::Different,
        _ => of_output(&shown.text, &step.output, shown.prompt == Prompt::Ipython),
    }
}

/// How a step failed, if it did. A command may say no by its exit code alone.
fn failure(step: &Replayed) -> Option<String> {
    if let Some(exception) = exception_raised(step) {
        return Some(headline(&exception));
    }
    let said = last_lines(step.output.as_bytes(), 1).pop();
    let has_failed = step.exit_code >= NOT_RUN || (step.exit_code != 0 && said.is_some());
    has_failed.then(|| format!("exit code {}: {}", step.exit_code, said.unwrap_or_default()))
}

struct TranscriptRun<'a> {
    shown: &'a [Shown],
    steps: Vec<Replayed>,
}

impl TranscriptRun<'_> {
    fn endings(&self) -> impl Iterator<Item = &Shown> {
        self.shown.iter().filter(|shown| shown.is_ending)
    }

    fn match_of(&self, shown: &Shown) -> OutputMatch {
        self.steps
            .get(shown.step)
            .map_or(OutputMatch::Different, |step| output_match(shown, step))
    }

    /// Refuses a failure that the transcript does not show. With `may_be_the_bug`, its ending
    /// counts anywhere, since people run one command before an upgrade and after it.
    fn check_failures(&self, steps: usize, may_be_the_bug: bool) -> Result<(), Blocked> {
        for (number, step) in self.steps.iter().enumerate().take(steps) {
            let mut candidates = self
                .shown
                .iter()
                .filter(|shown| shown.step == number || (may_be_the_bug && shown.is_ending));
            if let Some(failure) = failure(step)
                && !candidates.any(|shown| output_match(shown, step) == OutputMatch::Same)
            {
                let code = headline(&step.code);
                let mut detail =
                    format!("`{code}` failed, and not as the transcript shows: {failure}");
                let own = self
                    .shown
                    .iter()
                    .find(|shown| shown.step == number && exception_shown(shown).is_none());
                if let Some(line) =
                    own.and_then(|shown| first_line_missing(&shown.text, &step.output))
                {
                    detail += &format!("\nit did not print: {}", headline(line));
                }
                return Err(Reason::Crashed.because(detail));
            }
        }
        Ok(())
    }

    /// A transcript may show the bug first, and end with the way around it.
    fn check_earlier_exceptions(&self) -> Result<(), Blocked> {
        if self
            .endings()
            .any(|ending| exception_shown(ending).is_some())
        {
            return Ok(());
        }
        for shown in self.shown {
            if let Some(exception) = exception_shown(shown)
                && self.match_of(shown) != OutputMatch::Same
            {
                return Err(Reason::UnexpectedOutput.because(format!(
                    "the transcript's ending was seen, but not its earlier `{}`, and either may be the bug",
                    headline(&exception)
                )));
            }
        }
        Ok(())
    }
}

/// The position and the code of each step that did not go as shown.
pub fn steps_that_differ(shown: &[Shown], run: &Captured) -> Vec<(usize, String)> {
    let mut different = Vec::new();
    for (number, step) in replayed_steps(run).iter().enumerate() {
        let is_after_the_ending = shown.last().is_some_and(|ending| number > ending.step);
        let differs = match shown.iter().find(|shown| shown.step == number) {
            Some(shown) => output_match(shown, step) != OutputMatch::Same,
            None => is_after_the_ending && (!step.output.is_empty() || step.exception.is_some()),
        };
        if differs {
            different.push((number, headline(&step.code)));
        }
    }
    different
}

/// The line that matched, or `None` for a clean run.
pub fn judge_transcript(shown: &[Shown], run: &Captured) -> Result<Option<String>, Blocked> {
    let comparison = TranscriptRun {
        shown,
        steps: replayed_steps(run),
    };
    let (Some(first), Some(last)) = (comparison.endings().next(), shown.last()) else {
        return Err(Reason::ClaimError.because("the transcript shows nothing"));
    };
    let ending = comparison
        .endings()
        .map(|shown| comparison.match_of(shown))
        .min();
    if ending == Some(OutputMatch::Same) {
        comparison.check_failures(last.step, true)?;
        comparison.check_earlier_exceptions()?;
        let step = &comparison.steps[first.step];
        return Ok(Some(headline(
            exception_raised(step)
                .as_deref()
                .unwrap_or(step.output.trim_start()),
        )));
    }
    comparison.check_failures(usize::MAX, false)?;
    let is_explained = |step: &Replayed| step.exit_code != 0 || step.exception.is_some();
    let has_died = run.signal().is_some()
        || (run.exit_code != 0 && !comparison.steps.iter().any(is_explained));
    if has_died || comparison.steps.len() <= last.step {
        let how = run
            .signal()
            .map_or(format!("exit code {}", run.exit_code), String::from);
        return Err(Reason::Crashed.because(format!(
            "it ended in step {} ({how})",
            comparison.steps.len()
        )));
    }
    if ending == Some(OutputMatch::Overlapping) {
        return Err(Reason::UnexpectedOutput
            .because("the output and the transcript's ending agree only in part"));
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::probe::transcript::Transcript;

    const RAISES: &str =
        ">>> import a\n>>> a.f()\nTraceback (most recent call last):\n  ...\na.Bad: it";

    fn judged(transcript: &str, stdout: &str) -> String {
        match judge_transcript(
            &Transcript::of(transcript).shown,
            &Captured::printing(stdout, 0),
        ) {
            Ok(Some(_)) => "reproduced".into(),
            Ok(None) => "clean".into(),
            Err(blocked) => blocked.reason.to_string(),
        }
    }

    #[test]
    fn only_the_shown_exception_reproduces_and_only_none_is_clean() {
        for (last, expected) in [
            ("!!! a.Bad: it", "reproduced"),
            ("!!! a.Bad: other", "crashed"),
            ("1", "clean"),
        ] {
            assert_eq!(
                judged(RAISES, &format!(">>> import a\n>>> a.f()\n{last}")),
                expected
            );
        }
    }

    #[test]
    fn an_ending_that_follows_an_unshown_failure_proves_nothing() {
        assert_eq!(
            judged(
                RAISES,
                ">>> import a\n!!! ImportError: x\n>>> a.f()\n!!! a.Bad: it"
            ),
            "crashed"
        );
    }

    #[test]
    fn an_earlier_value_may_differ() {
        assert_eq!(
            judged(">>> a\n1\n>>> b\n2", ">>> a\n9\n>>> b\n2"),
            "reproduced"
        );
    }

    #[test]
    fn an_ending_that_may_be_the_workaround_proves_nothing() {
        let transcript = format!("{RAISES}\n>>> a.g()\n1");
        assert_eq!(
            judged(&transcript, ">>> import a\n>>> a.f()\n1\n>>> a.g()\n1"),
            "unexpected_output"
        );
    }

    #[test]
    fn a_command_that_is_not_found_is_not_clean() {
        assert_eq!(judged("$ a\nwrong", "$ a\n!!! exit code 127"), "crashed");
    }

    #[test]
    fn a_run_that_ends_early_is_not_clean() {
        assert_eq!(judged(RAISES, ">>> import a"), "crashed");
    }

    #[test]
    fn another_exit_code_is_clean() {
        assert_eq!(
            judged("$ a\n$ echo $?\n0", "$ a\n!!! exit code 1\n$ echo $?\n1"),
            "clean"
        );
    }
}
