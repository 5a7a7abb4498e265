//! What each tool takes. The comments on fields are what a client is shown.

use std::collections::BTreeMap;

use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Experiment {
    /// click@8.3.0, or a name alone for the newest release. For diff, click@8.2.2,8.3.0. For bisect, an affected release or click@8.2.0..8.3.2.
    pub target: String,
    /// The text of a Python script, a pytest file, a transcript or a shell script.
    pub script: Option<String>,
    /// A shell command, in place of a script.
    pub command: Option<String>,
    /// Text files for the working folder, by relative path.
    #[serde(default)]
    pub files: BTreeMap<String, String>,
    /// Groups the records. By default it is made from the code. For bisect and blame it can stand in for the script: a saved probe, or one that was run before.
    pub name: Option<String>,
    /// The bug is an uncaught exception or an error message that holds this text.
    pub fails_with: Option<String>,
    /// The bug is a warning that holds this text.
    pub warns: Option<String>,
    /// The bug is these whole lines in the output.
    pub prints: Option<String>,
    /// A clean run prints these whole lines.
    pub should_print: Option<String>,
    /// The bug is that it is still running at the timeout.
    #[serde(default)]
    pub hangs: bool,
    /// The bug is that it is killed at the memory limit.
    #[serde(default)]
    pub exhausts_memory: bool,
    /// The bug is that this signal ends it, such as SIGSEGV.
    pub dies_of: Option<String>,
    /// A CEL expression that is true when the bug shows.
    pub bug: Option<String>,
    /// A CEL expression that is true wherever the experiment is valid.
    pub control: Option<String>,
    /// Such as "3.12".
    pub python: Option<String>,
    /// Further requirements, such as "numpy<2".
    #[serde(default)]
    pub with: Vec<String>,
    /// Dependencies as they stood on this date, or "release" for the release's own day. For blame, the date at which all was well.
    pub as_of: Option<String>,
    /// Seconds for each run, up to the server's limit.
    pub timeout: Option<u64>,
    /// Such as "512m", up to the server's limit.
    pub memory: Option<String>,
    /// Fresh sandboxes for each trial. By default 3.
    pub runs: Option<u32>,
    /// For bisect: go on to the commits, in the repository that the package names.
    #[serde(default)]
    pub commits: bool,
    /// For bisect from one affected release: test only later ones.
    #[serde(default)]
    pub fix_only: bool,
    /// For reduce: a release that runs the script properly, which saves looking for one.
    pub good: Option<String>,
    /// For bisect and reduce: seconds after which to answer with what is known, up to the server's limit.
    pub budget: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Releases {
    /// A name, or a range such as click@8.0..8.2.
    pub package: String,
    /// Include pre-releases.
    #[serde(default)]
    pub pre: bool,
    /// The first to give, from 1 for the newest.
    pub start: Option<usize>,
    /// How many. By default 50, and at most 200.
    pub count: Option<usize>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Upgrade {
    /// A lock file of the project, a git ref or a date. By default the committed lock.
    pub from: Option<String>,
    /// The same, or `newest`. By default the lock if it has changed, and else the newest releases.
    pub to: Option<String>,
    /// Such as 3.12. By default the project's.
    pub from_python: Option<String>,
    pub to_python: Option<String>,
    /// The dependency groups or extras that the tests need.
    pub groups: Vec<String>,
    /// Further requirements.
    pub with: Vec<String>,
    /// For pytest.
    pub arguments: Vec<String>,
    /// Go on to the commit in each culprit's repository.
    pub commits: bool,
    /// Seconds after which to answer with what is known, up to the server's limit.
    pub budget: Option<u64>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Check {
    /// The report's title and text. With no report and no name, the tests that the change adds are checked.
    pub report: Option<String>,
    /// To run in place of the report's own: the text of a script, a pytest file, a transcript or a shell script.
    pub example: Option<String>,
    /// Text files for the example's working folder, by relative path.
    pub files: BTreeMap<String, String>,
    /// A saved probe, or one that was run before, in place of a report.
    pub name: Option<String>,
    /// The git ref without the change. By default HEAD.
    pub base_ref: Option<String>,
    /// If the change fixes it, give the text of a pytest test that fails before and passes after.
    pub write_test: bool,
    /// Such as 3.12. By default the project's.
    pub python: Option<String>,
    /// The dependency groups or extras that the tests need.
    pub groups: Vec<String>,
    /// Further requirements.
    pub with: Vec<String>,
    /// Seconds after which to answer with what is known, up to the server's limit.
    pub budget: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// As a result with `running` gave it.
    pub call: String,
    /// End the call, and keep its finished records.
    #[serde(default)]
    pub stop: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadSource {
    /// click@8.3.0, or a name alone for the newest release.
    pub target: String,
    /// A file or folder below site-packages, such as click/core.py. It may be a dependency's. With none, the package's own files.
    pub path: Option<String>,
    /// A regular expression, to get the matching lines.
    pub pattern: Option<String>,
    /// The first line to give, from 1.
    pub start: Option<usize>,
    /// How many lines. By default 200.
    pub count: Option<usize>,
    /// Such as "3.12".
    pub python: Option<String>,
    /// Dependencies as they stood on this date, or "release".
    pub as_of: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Triage {
    /// The report's title and text, in Markdown.
    pub report: String,
    /// To run in place of the report's own: the text of a script, a pytest file, a transcript or a shell script.
    pub example: Option<String>,
    /// Text files for the example's working folder, by relative path.
    #[serde(default)]
    pub files: BTreeMap<String, String>,
    /// The package, or click@8.3.0 to give the reporter's release too.
    pub package: Option<String>,
    /// When the report was written, such as 2025-10-02.
    pub date: Option<String>,
    /// Test only the reporter's release and the newest.
    #[serde(default)]
    pub quick: bool,
    /// Go on to the commits, in the repository that the package names.
    #[serde(default)]
    pub commits: bool,
    /// Seconds after which to answer with what is known, up to the server's limit.
    pub budget: Option<u64>,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Format {
    #[default]
    Comment,
    Post,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Report {
    pub package: String,
    /// The probe's name, as another tool gave it.
    pub name: String,
    /// A comment answers a report. A post is a whole report, with all that repeats it.
    #[serde(default)]
    pub format: Format,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetRecord {
    /// As another tool gave it.
    pub id: String,
    /// Only this part, as a JSON pointer such as /probe/script.
    pub part: Option<String>,
    /// How many characters or members of the part to pass over.
    #[serde(default)]
    pub start: usize,
}
