//! What a release does in every run. What differs between its own runs is never compared.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::model::masks::without_addresses;
use crate::model::probe::workload::Form;
use crate::model::trial::failure_text::plain;
use crate::model::trial::record::Record;
use crate::model::trial::run::Captured;
use crate::model::trial::traceback;

/// A longer stream is compared as a whole, so that thousands of records fit in memory.
const MOST_LINES: usize = 1000;

/// A hash of each line, or `None` for one that varies. `None` in all if their number varies.
#[derive(Clone, Debug, PartialEq)]
pub struct SteadyLines(Option<Vec<Option<u64>>>);

#[derive(Clone, Debug, PartialEq)]
pub struct SteadyOutput {
    pub exit_code: Option<i64>,
    pub stdout: SteadyLines,
    /// Of [`error_words`].
    pub stderr: SteadyLines,
    pub runs: usize,
}

fn hash(bytes: &[u8]) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    Some(hasher.finish())
}

/// stderr without frames, source lines and places, which move with any edit to a package.
/// For tests, their messages.
pub fn error_words(run: &Captured) -> String {
    // Not pytest's own report, nor tracebacks that stdout has told of.
    if (run.form() == Form::Tests || run.form().is_replayed()) && !run.stdout.is_empty() {
        let messages =
            Vec::from_iter(run.tests().iter().map(|test| test.message.as_str())).join("\n");
        return without_addresses(messages.trim());
    }
    let stderr = plain(&run.stderr);
    let printed = traceback::parse(&stderr);
    let words = format!("{}\n{}", printed.warnings.join("\n"), printed.all_words());
    without_addresses(words.trim())
}

impl SteadyLines {
    fn of(output: &[u8]) -> Self {
        let lines = output.split_inclusive(|byte| *byte == b'\n');
        if lines.clone().count() > MOST_LINES {
            return Self(Some(vec![hash(output)]));
        }
        Self(Some(lines.map(hash).collect()))
    }

    fn with(&self, other: &Self) -> Self {
        match (&self.0, &other.0) {
            (Some(own), Some(others)) if own.len() == others.len() => {
                let common = own.iter().zip(others).map(|(a, b)| a.filter(|_| a == b));
                Self(Some(common.collect()))
            }
            _ => Self(None),
        }
    }

    pub fn differs_from(&self, other: &Self) -> bool {
        let (Some(own), Some(others)) = (&self.0, &other.0) else {
            return false;
        };
        own.len() != others.len()
            || own
                .iter()
                .zip(others)
                .any(|(a, b)| a.is_some() && b.is_some() && a != b)
    }

    pub fn is_steady(&self) -> bool {
        self.0
            .as_ref()
            .is_some_and(|lines| lines.iter().all(Option::is_some))
    }

    pub fn varies_at(&self, line: usize) -> bool {
        self.0
            .as_ref()
            .is_none_or(|lines| lines.get(line) == Some(&None))
    }
}

impl SteadyOutput {
    fn of_run(run: &Captured) -> Self {
        Self {
            exit_code: Some(run.exit_code),
            stdout: SteadyLines::of(&run.stdout),
            stderr: SteadyLines::of(error_words(run).as_bytes()),
            runs: 1,
        }
    }

    /// `None` unless it has runs, and all came to their own end.
    pub fn of(record: &Record) -> Option<Self> {
        if record.runs.iter().any(|run| run.stopped.is_some()) {
            return None;
        }
        record
            .captured()
            .map(|run| Self::of_run(&run))
            .reduce(|all, next| all.with(&next))
    }

    /// What holds in the runs of both.
    pub fn with(&self, other: &Self) -> Self {
        Self {
            exit_code: self.exit_code.filter(|_| self.exit_code == other.exit_code),
            stdout: self.stdout.with(&other.stdout),
            stderr: self.stderr.with(&other.stderr),
            runs: self.runs + other.runs,
        }
    }

    pub fn differs_from(&self, other: &Self) -> bool {
        self.exit_code
            .zip(other.exit_code)
            .is_some_and(|(own, others)| own != others)
            || self.stdout.differs_from(&other.stdout)
            || self.stderr.differs_from(&other.stderr)
    }

    /// As for identical runs, stderr does not count: logs have times in them.
    pub fn is_steady(&self) -> bool {
        self.exit_code.is_some() && self.stdout.is_steady()
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn of(stdouts: &[&str]) -> SteadyOutput {
        let runs = stdouts
            .iter()
            .map(|stdout| SteadyOutput::of_run(&Captured::printing(stdout, 0)));
        runs.reduce(|all, next| all.with(&next)).unwrap()
    }

    fn failing(stderr: &str) -> SteadyOutput {
        SteadyOutput::of_run(&Captured {
            stderr: stderr.into(),
            ..Captured::printing("", 1)
        })
    }

    #[test]
    fn a_line_that_varies_hides_no_change_in_another() {
        let old = of(&["1\na", "2\na"]);
        assert!(!old.is_steady() && !old.differs_from(&of(&["3\na"])));
        assert!(old.differs_from(&of(&["3\nb", "4\nb"])));
    }

    #[test]
    fn another_exception_is_a_change_and_another_frame_is_not() {
        let raising = |line, error| {
            failing(&format!(
                "Traceback (most recent call last):\n  File \"a\", line {line}, in f\n    g()\n{error}\n"
            ))
        };
        assert!(!raising(1, "A: x").differs_from(&raising(2, "A: x")));
        assert!(raising(1, "A: x").differs_from(&raising(1, "B: x")));
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn releases_that_once_printed_the_same_never_differ(common in "[ab\n]{0,5}", old in vec("[ab\n]{0,5}", 0..3), new in vec("[ab\n]{0,5}", 0..3)) {
            let with_common = |own: &[String]| of(&Vec::from_iter(own.iter().chain([&common]).map(String::as_str)));
            prop_assert!(!with_common(&old).differs_from(&with_common(&new)));
        }
    }
}
