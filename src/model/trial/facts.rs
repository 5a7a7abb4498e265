//! What happened in a run, beyond its output and exit code.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::probe::workload::Form;

const HEADLINE_LENGTH: usize = 300;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunFacts {
    /// The uncaught exception that ended the main thread.
    pub exception: Option<Exception>,
    pub thread_exceptions: Vec<Exception>,
    /// Uncaught in a Python process that the script started.
    pub child_exceptions: Vec<Exception>,
    pub signal: Option<String>,
    /// Each distinct one once.
    pub warnings: Vec<Warning>,
    /// Of the script and all that it started.
    pub cpu_seconds: f64,
    /// The most bytes that any one process had resident.
    pub peak_memory: u64,
    /// Each thread's frames at a timeout or a fatal signal, innermost first.
    pub stacks: Vec<String>,
    /// `None` where nothing was heard from inside the script's Python.
    pub package_loaded: Option<bool>,
    /// How it was started, which says how to read its output.
    #[serde(default, skip_serializing_if = "Form::is_script")]
    pub form: Form,
    /// Those that went worst come first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<TestResult>,
    /// Those that reached a stand-in, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<Request>,
    /// Whether there were more than could be kept.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub requests_cut: bool,
    /// Those that were looked up beside stand-ins, and have none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown_hosts: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_failed: Option<FailedService>,
    /// `None` in older records, and where nothing was heard from inside any Python.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<Trace>,
}

/// How the example went, in all its threads and processes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trace {
    /// Whether the package's code ran other than during an import. `None` where none was seen to,
    /// but some could have unseen, as compiled code does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package_ran: Option<bool>,
    /// Dotted names of the package's functions, methods, classes, properties and modules that the
    /// example replaced, even if it restored them later.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replaced: Vec<String>,
    /// The lines reached in each of the example's files: `probe.py`, a path in the working folder,
    /// `<step N>`, `<string>` for `-c`, or `<stdin>`. `None` where they could not be followed
    /// throughout, and then `caught`, `replaced` and `exit` may lack something too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lines: Option<BTreeMap<String, BTreeSet<u32>>>,
    /// Errors that the example caught, or that a test runner caught for it. Each distinct one once.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub caught: Vec<Exception>,
    /// Errors that ended a task or a future, and were never read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<Exception>,
    /// Names of coroutines that were made and never awaited.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub never_awaited: Vec<String>,
    /// Whether a mock that was set to raise an error was never called.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub idle_mock: bool,
    /// Tests that unittest or pytest skipped, other than those in `RunFacts::tests`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped_tests: Vec<String>,
    /// Where the example's own code ended its main process on purpose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit: Option<Place>,
    /// Where it was, when a library did that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Place>,
    /// What was running at a fatal signal or a timeout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_in: Option<Source>,
}

/// A line of the example.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    /// As the keys of `Trace::lines`.
    pub file: String,
    pub line: u32,
}

/// Where an error arose, or where a run was stopped.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Source {
    /// Of the innermost frame outside the standard library. A mock's `side_effect` is the example's.
    pub owner: Owner,
    /// Whether any frame is the package's or a sister's.
    pub through_package: bool,
    /// The example's own frames, outermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub example: Vec<Place>,
    /// The file of the owner's frame: below site-packages, or as in a `Place`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The text of the statement there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    /// Whether that is a `raise` or an `assert`, and the error came from nothing deeper.
    pub is_raise: bool,
    /// Whether the very innermost frame is the standard library's.
    pub in_standard_library: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    Example,
    /// Or one of its sisters.
    Package,
    Dependency,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub method: String,
    pub host: String,
    pub path: String,
    pub query: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: String,
    /// Whether a reply was there for it.
    pub matched: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedService {
    pub name: String,
    pub why: String,
    /// The end of it.
    pub log: String,
}

impl Request {
    pub fn headline(&self) -> String {
        let mark = if self.query.is_empty() { "" } else { "?" };
        headline(&format!(
            "{} {}{}{mark}{}",
            self.method, self.host, self.path, self.query
        ))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestResult {
    pub name: String,
    pub outcome: TestOutcome,
    /// `Type: message` of its exception and of that one's causes, or why it was skipped.
    pub message: String,
    /// Of its exception.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestOutcome {
    Passed,
    /// Though it was marked as expected to fail.
    Xpassed,
    Skipped,
    /// As it was marked to.
    Xfailed,
    Failed,
    /// In collection, set-up or tear-down, or for want of a name, a module, a file or a plugin.
    Error,
}

crate::model::json_name::display_as_json!(TestOutcome);

impl TestOutcome {
    pub fn is_a_pass(self) -> bool {
        matches!(self, Self::Passed | Self::Xpassed)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Exception {
    #[serde(rename = "type")]
    pub kind: String,
    pub message: String,
    /// The owner of the innermost frame outside the standard library, unless that is the script.
    pub package: Option<String>,
    pub file: Option<String>,
    /// `None` where no code ran.
    pub function: Option<String>,
    pub line: Option<i64>,
    /// `Type: message` of itself, then of its explicit causes and the members of its groups.
    pub says: Vec<String>,
    /// The same of the exceptions that were being handled when it was raised.
    pub context: Vec<String>,
    /// Where it reports that a program failed, what was captured from that program.
    pub program_output: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Warning {
    pub category: String,
    pub message: String,
    /// Whether the filter that Python was started with hid it.
    pub silenced: bool,
    /// The example's innermost line when it was first raised.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub example: Option<Place>,
}

/// The start of the first line.
pub fn headline(text: &str) -> String {
    let line = text.lines().next().unwrap_or_default();
    line.chars().take(HEADLINE_LENGTH).collect()
}

impl RunFacts {
    /// Whether the exceptions and warnings were seen from inside, so that none means none.
    pub fn were_witnessed(&self) -> bool {
        self.package_loaded.is_some()
    }
}

impl Exception {
    pub fn headline(&self) -> String {
        headline(self.says.first().unwrap_or(&self.kind))
    }

    /// The headline, with the start of a message that begins on a line of its own.
    pub fn gist(&self) -> String {
        let says = self.says.first().unwrap_or(&self.kind);
        match says.split_once(": \n") {
            Some((kind, message)) if !kind.contains('\n') => {
                headline(&format!("{kind}: {}", message.trim_start()))
            }
            _ => self.headline(),
        }
    }
}

impl Warning {
    pub fn text(&self) -> String {
        format!("{}: {}", self.category, self.message)
    }

    pub fn headline(&self) -> String {
        headline(&self.text())
    }
}
