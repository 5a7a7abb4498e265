//! What a triage took for granted, or changed, in order to run a report's example.

use jiff::Timestamp;
use pep440_rs::Version;
use serde::{Deserialize, Serialize};

use crate::model::package::python::Python;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Assumption {
    Package {
        name: String,
    },
    /// A release stands in for the reporter's.
    Release {
        package: String,
        version: Version,
        instead_of: InsteadOf,
        choice: Choice,
    },
    /// `named` is the report's own, as major and minor.
    Python {
        used: Python,
        named: Option<(u64, u64)>,
    },
    /// Versions that the report lists, as `name version`, and that this Python cannot install.
    OtherVersions {
        listed: Vec<String>,
        python: Python,
    },
    /// With no date, they are today's.
    Dependencies {
        as_of: Option<Timestamp>,
        some_are_listed: bool,
    },
    Installs {
        requirements: Vec<String>,
    },
    RestoredImports {
        lines: Vec<String>,
    },
    /// For a plan: names that only the installed package can define.
    NamesToLookUp {
        names: Vec<String>,
    },
    DjangoSettings,
    EarlierCodeRunsFirst,
    CodeIsFile {
        path: String,
    },
    QuotedCallIsTheExample,
    FunctionIsCalled,
    LastValuePrinted,
    LastValueRendered,
    ExceptionLetThrough,
    ErrorIsExpected {
        error: String,
    },
    LastOutputIsWrong,
    AnyOutputMayBeWrong,
    ExampleIsFromAComment {
        author: Option<String>,
        is_the_reporters: bool,
    },
    /// They are set as the report sets them.
    Variables {
        names: Vec<String>,
    },
    DummyKey {
        variable: String,
    },
    PastedKeyIsReplaced,
    ScriptedModel,
    ImportLeftOut {
        line: String,
    },
    DjangoTables,
    CodeIsInput {
        command: String,
    },
    FindingsAreNoFailure {
        tool: String,
    },
    PrettyPrinted,
    ServerAndClient,
    AppIsStarted,
    RunsInAnEventLoop,
    QuotedOutputIsWrong,
    RunsErrorIsTheSymptom,
    /// As a stored note words it, with code between backticks.
    #[serde(untagged)]
    Sentence(String),
}

/// Why the reporter's own release is not the one that was run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InsteadOf {
    Unreleased(Version),
    Uninstallable(Version),
    /// The example did not run there.
    Unusable(Version),
    Unnamed,
}

/// How a release to try was chosen.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    Mentioned,
    FirstInstallable,
    NewestAtTheDate,
    LastBeforeTheVersion,
    FirstAfterTheVersion,
    NextFeatureRelease,
    AfterTheWorkingOne,
    Newest,
}
