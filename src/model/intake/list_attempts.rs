//! Pairs a report's examples with its symptoms, the likeliest pair first.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::evidence::assumption::Assumption;
use crate::model::evidence::triaged::Doubt;
use crate::model::intake::attempt::{Attempt, ReportedSymptom};
use crate::model::intake::blocks::{Block, Content};
use crate::model::intake::commands::{sessions, without_output};
use crate::model::intake::errors::{ReportedError, errors_in, wanted_error};
use crate::model::intake::outputs::Outputs;
use crate::model::intake::report::BugReport;
use crate::model::intake::rewrite::{
    RAISED_NOTHING, displaying_last, echoing_last, expecting, has_assert, raising_again,
};
use crate::model::intake::roles::Role;
use crate::model::intake::scripts::{Example, examples, shown_value};
use crate::model::probe::transcript::Transcript;
use crate::model::probe::workload::Form;

/// A report that is mostly blocks is not tried without end.
const MOST_EXAMPLES: usize = 8;
const MOST_ERRORS: usize = 4;

static SEGFAULT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)\bseg(?:mentation )?fault|\bSIGSEGV\b").unwrap());
static HANG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(?:hangs?|hanging|infinite loop|endless loop|deadlocks?|never (?:returns|finishes|ends|terminates))\b").unwrap()
});

struct Pairing<'a> {
    report: &'a BugReport,
    package: &'a str,
    examples: Vec<Example>,
    errors: Vec<ReportedError>,
    wanted: Option<ReportedError>,
}

fn only_its_code(attempt: &Attempt) -> Attempt {
    let mut bare = attempt.clone();
    if attempt.form.is_replayed() {
        bare.code = without_output(&attempt.code);
    }
    bare
}

fn printing_its_value(attempt: &Attempt, by_repr: bool) -> Option<Attempt> {
    let code = echoing_last(&attempt.code, by_repr).filter(|_| attempt.form.is_script());
    attempt.rewritten(code, Assumption::LastValuePrinted)
}

impl Pairing<'_> {
    fn suspects(&self) -> impl Iterator<Item = &Example> {
        let examples = self.examples.iter();
        examples.filter(|example| self.report.blocks[example.block].role.may_be_the_bug())
    }

    /// It may be, if the example is a prelude to the one that is called wrong, or if the error that
    /// is wished for has all its words.
    fn may_be_wanted(&self, error: &ReportedError, example: usize) -> bool {
        let blocks = &self.report.blocks;
        let is_the_bug = |block: &Block| block.is_code() && block.role == Role::Wrong;
        let is_a_prelude = blocks[example].role != Role::Wrong
            && blocks[error.block].role != Role::Wrong
            && example <= error.block
            && blocks[error.block + 1..].iter().any(is_the_bug);
        let is_wished_for = self
            .wanted
            .as_ref()
            .is_some_and(|wanted| wanted.text().contains(&error.text()));
        error.may_be_wanted || is_a_prelude || is_wished_for
    }

    /// For a report that an error is missing.
    fn for_a_wanted_error(&self) -> Option<Attempt> {
        let wanted = self
            .wanted
            .as_ref()
            .filter(|_| self.errors.iter().all(|error| error.may_be_wanted))?;
        let is_a_script = |example: &&Example| {
            example.attempt.form.is_script() && self.report.blocks[example.block].is_code()
        };
        let example = self.suspects().find(is_a_script)?;
        let (kind, text) = (&wanted.kind, wanted.text());
        let words = text
            .strip_prefix(kind)
            .unwrap_or(&text)
            .trim_start_matches(": ");
        let how = Assumption::ErrorIsExpected {
            error: kind.clone(),
        };
        let mut attempt = example
            .attempt
            .rewritten(expecting(&example.attempt.code, kind, words), how)?;
        attempt.right_output = Some(format!("raised {kind}"));
        attempt.symptom = ReportedSymptom::Output(Outputs {
            wrong: Some(RAISED_NOTHING.into()),
            right: attempt.right_output.clone(),
            is_called_wrong: true,
        });
        Some(attempt)
    }

    /// The example just before an error is the likeliest to have raised it.
    fn for_error(&self, error: &ReportedError) -> Vec<Attempt> {
        let mut examples = Vec::from_iter(&self.examples);
        examples.sort_by_key(|example| {
            let is_suspect = self.report.blocks[example.block].role.may_be_the_bug();
            let is_after = example.block > error.block;
            (!is_suspect, is_after, error.block.abs_diff(example.block))
        });
        let (mut plain, mut changed) = (Vec::new(), Vec::new());
        for Example { attempt, block } in examples {
            let mut attempt =
                only_its_code(attempt).looking_for(ReportedSymptom::Error(error.clone()));
            attempt.right_output = Outputs::of(&self.report.blocks, *block).right;
            if self.may_be_wanted(error, *block) {
                attempt.doubt = Some(Doubt::ErrorMayBeWanted);
            }
            if attempt.form.is_script() {
                changed.extend(
                    attempt.rewritten(
                        error
                            .display_method()
                            .and_then(|method| displaying_last(&attempt.code, method)),
                        Assumption::LastValueRendered,
                    ),
                );
                changed.extend(attempt.rewritten(
                    raising_again(&attempt.code),
                    Assumption::ExceptionLetThrough,
                ));
                changed.extend(printing_its_value(&attempt, true));
            }
            plain.push(attempt);
        }
        plain.into_iter().chain(changed).collect()
    }

    fn for_outputs(&self, Example { attempt, block }: &Example) -> Vec<Attempt> {
        let outputs = Outputs::of(&self.report.blocks, *block);
        let content = self.report.blocks[*block].content;
        let mut attempt = attempt.clone();
        attempt.right_output = outputs.right.clone();
        if attempt.form.is_replayed() && !Transcript::of(&attempt.code).shown.is_empty() {
            let is_called_wrong = outputs.right.is_some();
            return vec![attempt.looking_for(ReportedSymptom::Ending { is_called_wrong })];
        }
        let is_typed = content == Content::Transcript || attempt.form == Form::Tests;
        if outputs == Outputs::default() || is_typed {
            return Vec::new();
        }
        let plain = only_its_code(&attempt).looking_for(ReportedSymptom::Output(outputs));
        let mut attempts = Vec::from_iter(printing_its_value(&plain, true));
        attempts.extend(printing_its_value(&plain, false));
        // What prints by itself is tried as it stands first.
        let place = if plain.code.contains("print") {
            0
        } else {
            attempts.len()
        };
        attempts.insert(place, plain);
        attempts
    }

    /// Output that is not called wrong is the bug only if the report shows nothing else.
    fn for_values(&self) -> Vec<Attempt> {
        let mut attempts = Vec::from_iter(shown_value(&self.report.blocks));
        let mut unlabelled = Vec::new();
        for example in self.suspects() {
            let own = self.for_outputs(example);
            if own
                .iter()
                .any(|attempt| !attempt.symptom.is_surely_a_fault())
            {
                unlabelled.push(example.block);
            }
            attempts.extend(own);
        }
        unlabelled.dedup();
        let has_a_surer = attempts
            .iter()
            .any(|attempt| attempt.symptom.is_surely_a_fault());
        if self.errors.iter().any(|error| !error.may_be_wanted)
            || has_a_surer
            || unlabelled.len() > 1
        {
            attempts.retain(|attempt| attempt.symptom.is_surely_a_fault());
        }
        attempts
    }

    /// To pytest a failing test is only input.
    fn for_assertions(&self) -> Vec<Attempt> {
        let are_all_assertions = self
            .errors
            .iter()
            .all(|error| error.kind == "AssertionError");
        let mut attempts = Vec::new();
        for Example { attempt, .. } in self.suspects() {
            let is_said_to_fail = !self.errors.is_empty()
                || (attempt.form == Form::Tests
                    && self
                        .report
                        .words()
                        .any(|words| words.to_lowercase().contains("fail")));
            let asserts = attempt.form.is_script() && has_assert(&attempt.code);
            let is_a_test = attempt.form == Form::Tests && self.package != "pytest";
            if are_all_assertions && (asserts || is_a_test) {
                attempts.push(attempt.looking_for(ReportedSymptom::Assertion { is_said_to_fail }));
            }
        }
        attempts
    }

    fn for_crashes(&self) -> Vec<Attempt> {
        let mut texts = self.report.blocks.iter().map(|block| &block.text);
        let symptom = if texts.any(|text| SEGFAULT.is_match(text)) {
            ReportedSymptom::Segfault
        } else if self.report.words().any(|words| HANG.is_match(words)) {
            ReportedSymptom::Hang
        } else {
            return Vec::new();
        };
        let mut attempts = Vec::new();
        for example in self.suspects().take(2) {
            let mut attempt = only_its_code(&example.attempt).looking_for(symptom.clone());
            attempt.doubt = (symptom == ReportedSymptom::Hang).then_some(Doubt::MayBeWaiting);
            attempts.push(attempt);
        }
        attempts
    }
}

/// A warning in a pasted log is seldom what the report is about, unless its words say so.
fn reported_errors(report: &BugReport) -> Vec<ReportedError> {
    let speaks_of_warnings = report
        .words()
        .any(|words| words.to_lowercase().contains("warn"));
    let mut errors = errors_in(report);
    errors.retain(|error| speaks_of_warnings || !error.is_warning());
    errors.sort_by_key(ReportedError::is_warning);
    errors.truncate(MOST_ERRORS);
    errors
}

/// Empty if the report has nothing to run.
pub fn attempts(report: &BugReport, package: &str) -> Vec<Attempt> {
    let files = report.files();
    let mut all = sessions(&report.blocks, &files, package);
    for mut example in examples(&report.blocks) {
        example.attempt.files = files.clone();
        if let Some(own) = &report.blocks[example.block].file {
            example.attempt.files.remove(own);
        }
        all.push(example);
    }
    all.retain(|example| !example.attempt.code.trim().is_empty());
    all.truncate(MOST_EXAMPLES);
    let pairing = Pairing {
        report,
        package,
        examples: all,
        errors: reported_errors(report),
        wanted: wanted_error(report),
    };
    // A step that is called wrong outranks an error that the same transcript shows.
    let is_remarked = |attempt: &Attempt| {
        matches!(
            attempt.symptom,
            ReportedSymptom::Ending {
                is_called_wrong: true
            }
        )
    };
    let (mut attempts, values): (Vec<_>, Vec<_>) =
        pairing.for_values().into_iter().partition(is_remarked);
    let is_assertion =
        |error: &&ReportedError| error.kind == "AssertionError" && error.message.is_empty();
    let assertions = pairing.for_assertions();
    for error in &pairing.errors {
        if !is_assertion(&error) || assertions.is_empty() {
            attempts.extend(pairing.for_error(error));
        }
    }
    attempts.extend(pairing.for_a_wanted_error());
    attempts.extend(values);
    attempts.extend(assertions);
    attempts.extend(pairing.for_crashes());
    if attempts.is_empty() {
        // Code that the text only quotes is not worth running with nothing to look for.
        let is_a_block =
            |example: &&Example| report.blocks[example.block].content != Content::Prose;
        let first = pairing.examples.iter().find(is_a_block);
        attempts.extend(first.map(|example| only_its_code(&example.attempt)));
    }
    // What is wrong there may be right on Linux.
    for attempt in attempts
        .iter_mut()
        .filter(|_| report.is_only_of_another_system())
    {
        if !matches!(
            attempt.symptom,
            ReportedSymptom::Error(_) | ReportedSymptom::Segfault
        ) {
            attempt.doubt = attempt.doubt.or(Some(Doubt::MayBeRightOnLinux));
        }
    }
    attempts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first(text: &str) -> Attempt {
        attempts(&BugReport::read(text), "tool").remove(0)
    }

    #[test]
    fn the_control_is_not_what_is_tried_first() {
        let text =
            "This works:\n```\nf(1)\n```\nThis does not work:\n```\nf(2)\n```\nKeyError: 'a b'";
        assert_eq!(first(text).code, "f(2)");
    }

    #[test]
    fn a_fragment_gets_the_earlier_block_that_defines_its_names() {
        let text =
            "```\na = f()\n```\n```\nb = 2\n```\nThis fails:\n```\na.g()\n```\nKeyError: 'a b'";
        assert_eq!(first(text).code, "a = f()\n\na.g()");
    }

    #[test]
    fn a_transcript_is_cut_at_the_step_that_raised() {
        let attempt = first("```\n>>> f(1)\nKeyError: 'a b'\n>>> f(2)\n2\n```");
        assert_eq!(attempt.code, "f(1)");
        assert_eq!(attempt.doubt, Some(Doubt::ErrorMayBeWanted));
    }

    #[test]
    fn a_step_that_is_called_wrong_outranks_an_error() {
        let attempt = first("```\n>>> f(1)\nKeyError: 1\n>>> f(2)  # wrong\n2\n>>> f(3)\n3\n```");
        assert_eq!(attempt.code, ">>> f(2)  # wrong\n2");
    }

    #[test]
    fn a_wished_for_transcript_is_not_the_bug() {
        let attempt = first("```\n>>> f(1)\n1\n```\nIt could print\n```\n>>> g(1)\n2\n```");
        assert_eq!(attempt.code, ">>> f(1)\n1");
    }

    #[test]
    fn several_outputs_leave_a_doubt() {
        let attempt = first("```\n>>> f(1)\n1\n>>> f(2)\n2\n```");
        assert_eq!(attempt.doubt, Some(Doubt::SeveralOutputs));
    }

    #[test]
    fn commands_with_no_prompts_get_the_code_before_them() {
        let attempt = first("```\nx = 1\n```\n```bash\ntool check a.py\n```\nKeyError: 'a b'");
        assert_eq!(attempt.code, "$ tool check a.py");
        assert_eq!(attempt.files["a.py"], "x = 1\n");
    }

    #[test]
    fn a_module_that_the_script_imports_is_a_file() {
        let text = "`m.py`:\n```\na = 1\n```\n`main.py`:\n```\nimport m\n```\nKeyError: 'a b'";
        let attempt = first(text);
        assert_eq!(attempt.code.trim(), "import m");
        assert_eq!(Vec::from_iter(attempt.files.keys()), ["m.py"]);
    }

    #[test]
    fn a_failing_test_is_no_bug_of_pytest() {
        let report = BugReport::read("```\ndef test_a():\n    assert 0\n```");
        assert!(matches!(
            attempts(&report, "tool")[0].symptom,
            ReportedSymptom::Assertion { .. }
        ));
        assert_eq!(
            attempts(&report, "pytest")[0].symptom,
            ReportedSymptom::Unknown
        );
    }

    #[test]
    fn an_error_that_is_called_correct_is_not_surely_the_bug() {
        for text in [
            "This correctly raises:\n```\nf(1)\n```\n```\nKeyError: 'a b'\n```\nBut this does not:\n```\nf(2)\n```",
            "```\n>>> f(1)\nTraceback (most recent call last):\nKeyError: 'a b'\n```\nThat error is correct.",
            "```\nf(1)\n```\nKeyError: 'a b'\n\nThe bug is that this is accepted:\n```\nf(2)\n```",
            "```\nf(1)\n```\n### Expected\n```\nKeyError: 'a b' c\n```\n### Actual\n```\nKeyError: 'a b'\n```",
        ] {
            let is_sure = |attempt: &Attempt| {
                matches!(attempt.symptom, ReportedSymptom::Error(_))
                    && attempt.doubt.is_none()
                    && attempt.code == "f(1)"
            };
            assert!(
                !attempts(&BugReport::read(text), "tool").iter().any(is_sure),
                "{text}"
            );
        }
    }

    #[test]
    fn prose_has_nothing_to_run() {
        assert!(attempts(&BugReport::read("`f(1)` looks odd."), "tool").is_empty());
    }
}
