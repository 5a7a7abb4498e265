//! What one run of a project's tests showed, as run_suite.py prints it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::trial::outcome::{Blocked, Reason};
use crate::model::trial::refusal::is_of_the_network;
use crate::model::trial::run::{Captured, last_lines};

/// What stands for all the tests where pytest, or the user's command, fails as a whole.
pub const WHOLE_RUNS: [&str; 2] = ["(pytest)", "(command)"];

pub type Tests = BTreeSet<String>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestFailure {
    /// `Type: message`.
    pub error: String,
    /// The innermost line of the project's own, as `path:number: code`.
    pub line: Option<String>,
    /// The errors that led to it.
    #[serde(skip_serializing)]
    pub causes: String,
}

#[derive(Clone, Debug, Default)]
pub struct SuiteRun {
    pub passed: Tests,
    pub skipped: Tests,
    /// A file that cannot be collected is here under its own name.
    pub failed: BTreeMap<String, TestFailure>,
}

impl TestFailure {
    pub fn needs_the_network(&self) -> bool {
        is_of_the_network(&self.error) || is_of_the_network(&self.causes)
    }
}

/// The file that a test is in.
pub fn file_of(test: &str) -> &str {
    test.split("::").next().unwrap_or(test)
}

impl SuiteRun {
    pub fn of(run: &Captured) -> Self {
        // The last line of stderr has the details, which may differ from run to run.
        let end = run
            .stderr
            .trim_ascii_end()
            .rsplit(|byte| *byte == b'\n')
            .next();
        let mut details: BTreeMap<String, TestFailure> =
            serde_json::from_slice(end.unwrap_or_default()).unwrap_or_default();
        let mut suite = Self::default();
        for line in String::from_utf8_lossy(&run.stdout).lines() {
            match line.split_once(' ') {
                Some(("passed", name)) => drop(suite.passed.insert(name.into())),
                Some(("skipped", name)) => drop(suite.skipped.insert(name.into())),
                Some(("failed", name)) => {
                    let failure = details.remove(name).unwrap_or_default();
                    suite.failed.insert(name.into(), failure);
                }
                _ => {}
            }
        }
        suite
    }

    /// Its own, or for a test that never ran, that of the class, file, folder or run that held it.
    pub fn failure_of(&self, test: &str) -> Option<&TestFailure> {
        if self.passed.contains(test) || self.skipped.contains(test) {
            return None;
        }
        let holders = test.rmatch_indices([':', '/']).map(|(end, _)| &test[..end]);
        let mut names = [test]
            .into_iter()
            .chain(holders)
            .chain(["."])
            .chain(WHOLE_RUNS);
        names.find_map(|name| self.failed.get(name))
    }

    /// The names of the failed tests. It is no result if none ran.
    pub fn judged(run: &Captured) -> Result<Vec<String>, Blocked> {
        let suite = Self::of(run);
        if let Some(failure) = suite
            .failed
            .get(WHOLE_RUNS[0])
            .filter(|_| suite.passed.is_empty())
        {
            return Err(Reason::Crashed.because(format!("pytest cannot run: {}", failure.error)));
        }
        match run.exit_code {
            0 | 1 if !suite.failed.is_empty() => Ok(suite.failed.into_keys().collect()),
            0 if !suite.passed.is_empty() => Ok(Vec::new()),
            0 => Err(Reason::NoTestRan.because("pytest found no test, or skipped them all")),
            _ => Err(Reason::Crashed.because(last_lines(&run.stderr, 1).concat())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_that_never_ran_has_failed_only_if_what_holds_it_has() {
        let run = Captured {
            stderr: br#"log
{"t/a.py": {"error": "ImportError"}}
"#
            .into(),
            ..Captured::printing("failed t/a.py\npassed t/b.py::x\n", 1)
        };
        let suite = SuiteRun::of(&run);
        assert_eq!(
            suite.failure_of("t/a.py::C::x[1]").unwrap().error,
            "ImportError"
        );
        for test in ["t/b.py::x", "t/b.py::gone", "t/a.py2::x"] {
            assert_eq!(suite.failure_of(test), None, "{test}");
        }
    }
}
