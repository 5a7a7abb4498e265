//! A workload: the files that a run is given, how they are started, and what runs beside them.

use std::collections::BTreeMap;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::json_name::parse_json_name;
use crate::model::package::base::{PREFIX, SCRIPT_PATH};
use crate::model::probe::download::Download;
use crate::model::probe::paths::check_path;
use crate::model::probe::services::Service;
use crate::model::probe::stand_ins::{Address, MODEL_ADDRESSES, Model, Route};

/// The fresh, writable folder in which all but a lone Python script start.
pub const WORKING_FOLDER: &str = "/tmp/work";
/// Where a run has its copy of the user's project, and then starts.
pub const PROJECT_FOLDER: &str = "/tmp/project";
pub const FIXTURE_FOLDER: &str = "/fixture";
pub const TEST_DRIVER: &str = "run_tests.py";
pub const SUITE_DRIVER: &str = "run_suite.py";
pub const REPLAY_DRIVER: &str = "replay.py";
pub const STEPS_FILE: &str = "steps.json";
/// The certificate of the authority that vouches for the stand-ins, and the variables that name it.
pub const AUTHORITY_FILE: &str = "authority.pem";
const AUTHORITY_VARIABLES: [&str; 6] = [
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "AWS_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
];
const PYTHON_FILE: &str = "probe.py";
/// For a script whose files have the usual name.
const OTHER_PYTHON_FILE: &str = "__probe__.py";
pub const SHELL_FILE: &str = "probe.sh";
const LONGEST_COMMAND: usize = 16_384;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    #[default]
    Script,
    Tests,
    /// Typed at a Python prompt.
    Transcript,
    /// Typed at a shell's prompt.
    Session,
    /// A shell script.
    Shell,
    Command,
    /// A project's own tests.
    Suite,
}

crate::model::json_name::display_as_json!(Form);

/// That of a lone Python script adds nothing to the JSON, and so to an experiment's hash.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Workload {
    #[serde(skip_serializing_if = "Form::is_script")]
    pub form: Form,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suite: Option<Suite>,
    /// For `sh`, in the forms `shell` and `command`. A suite's runs in place of pytest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// By path in the working folder. An empty folder's ends with a slash.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, Attached>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<Service>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<Model>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub http: Vec<Route>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub downloads: Vec<Download>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suite {
    /// For pytest.
    pub arguments: Vec<String>,
    /// The tests and files to run. Empty for all.
    pub only: BTreeSet<String>,
    /// The seconds after which one test is taken to hang.
    pub patience: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attached {
    pub sha256: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub executable: bool,
}

impl Form {
    pub fn is_script(&self) -> bool {
        *self == Self::Script
    }

    pub fn is_replayed(self) -> bool {
        matches!(self, Self::Transcript | Self::Session)
    }

    pub fn is_started_by_a_shell(self) -> bool {
        matches!(self, Self::Session | Self::Shell | Self::Command)
    }

    /// Of a file that keeps it.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Script | Self::Tests | Self::Command | Self::Suite => "py",
            Self::Shell => "sh",
            Self::Transcript | Self::Session => "txt",
        }
    }
}

pub fn parse_form(text: &str) -> Result<Form, String> {
    match parse_json_name(text) {
        Ok(Form::Command | Form::Suite) | Err(_) => {
            Err("write script, tests, transcript, session or shell".into())
        }
        form => form,
    }
}

pub fn parse_command(text: &str) -> Result<String, String> {
    let command = text.trim().trim_start_matches("$ ");
    if command.is_empty() || command.contains('\0') || command.len() > LONGEST_COMMAND {
        return Err(format!(
            "give a command for `sh`, of at most {LONGEST_COMMAND} bytes"
        ));
    }
    Ok(command.to_owned())
}

/// Whether a frame's file is the probe's own Python.
pub fn is_script_path(path: &str) -> bool {
    let is_in_the_folder = |name: &str| path == format!("{WORKING_FOLDER}/{name}");
    path == SCRIPT_PATH || is_in_the_folder(PYTHON_FILE) || is_in_the_folder(OTHER_PYTHON_FILE)
}

impl Workload {
    pub fn is_lone_script(&self) -> bool {
        *self == Self::default()
    }

    /// What the probe's own text is called in the working folder, if it is put there.
    pub fn file_name(&self) -> Option<&'static str> {
        match self.form {
            Form::Script | Form::Tests if self.files.contains_key(PYTHON_FILE) => {
                Some(OTHER_PYTHON_FILE)
            }
            Form::Script | Form::Tests => Some(PYTHON_FILE),
            Form::Shell => Some(SHELL_FILE),
            Form::Transcript | Form::Session | Form::Command | Form::Suite => None,
        }
    }

    pub fn has_stand_ins(&self) -> bool {
        self.model.is_some() || !self.http.is_empty() || !self.downloads.is_empty()
    }

    pub fn has_surroundings(&self) -> bool {
        self.has_stand_ins() || !self.services.is_empty()
    }

    /// Every address at which something answers.
    pub fn addresses(&self) -> Vec<Address> {
        let mut urls = BTreeSet::from_iter(self.http.iter().map(|route| route.url.as_str()));
        urls.extend(self.downloads.iter().map(|download| download.url.as_str()));
        if let Some(model) = &self.model {
            urls.extend(MODEL_ADDRESSES.into_iter().chain(model.url.as_deref()));
        }
        urls.into_iter()
            .filter_map(|url| Address::of(url).ok())
            .collect()
    }

    /// The names that have to lead to the sandbox itself.
    pub fn hosts(&self) -> BTreeSet<String> {
        let all = self.addresses().into_iter().map(|address| address.host);
        all.filter(|host| host != "localhost").collect()
    }

    pub fn check(&self) -> Result<(), String> {
        self.model.iter().try_for_each(Model::check)?;
        self.http.iter().try_for_each(Route::check)?;
        self.downloads.iter().try_for_each(Download::check)?;
        let mut places = BTreeSet::from_iter(self.files.keys());
        for dest in self.downloads.iter().flat_map(|download| &download.dest) {
            if !places.insert(dest) {
                return Err(format!("two files would be `{dest}`"));
            }
        }
        let needs_command = matches!(self.form, Form::Shell | Form::Command);
        if (needs_command != self.command.is_some() && self.suite.is_none())
            || (self.form == Form::Suite) != self.suite.is_some()
            || self.command.iter().any(|text| text.contains('\0'))
        {
            return Err(format!("the command does not fit the form `{}`", self.form));
        }
        for path in &places {
            check_path(path).map_err(|why| format!("the name `{path}` {why}"))?;
            if path.split('/').next() == self.file_name() {
                return Err(format!("the name `{path}` is that of the script itself"));
            }
            let mut parents = path.match_indices('/').map(|(slash, _)| &path[..slash]);
            if let Some(parent) = parents.find(|parent| places.contains(&parent.to_string())) {
                return Err(format!("`{parent}` would be both a file and a folder"));
            }
        }
        Ok(())
    }

    /// The top-level modules and packages that Python would find in the working folder.
    pub fn modules(&self) -> Vec<&str> {
        let mut modules = Vec::new();
        for path in self.files.keys() {
            let name = path
                .strip_suffix("/__init__.py")
                .or(path.strip_suffix(".py"));
            modules.extend(name.filter(|name| !name.contains('/')));
        }
        modules
    }

    /// `warnings` is Python's filter.
    pub fn start(&self, warnings: &str) -> Vec<String> {
        let python = format!("{PREFIX}/bin/python");
        let own_file = format!("{WORKING_FOLDER}/{}", self.file_name().unwrap_or_default());
        let [tests, suite, replay, steps] = [TEST_DRIVER, SUITE_DRIVER, REPLAY_DRIVER, STEPS_FILE]
            .map(|name| format!("{FIXTURE_FOLDER}/{name}"));
        let words = match self.form {
            Form::Script if self.is_lone_script() => {
                vec![&python, "-B", "-W", warnings, SCRIPT_PATH]
            }
            Form::Script => vec![&python, "-B", "-W", warnings, &own_file],
            Form::Tests => vec![&python, "-B", "-W", warnings, &tests, &own_file],
            Form::Suite => vec![&python, "-S", "-B", &suite],
            Form::Transcript => vec![&python, "-B", "-u", "-W", warnings, &replay, &steps],
            // With no witness, since this Python is none of the session's.
            Form::Session => vec![&python, "-I", "-S", "-B", &replay, &steps],
            Form::Shell | Form::Command => {
                vec!["sh", "-c", self.command.as_deref().unwrap_or_default()]
            }
        };
        words.into_iter().map(String::from).collect()
    }

    /// `warnings` is Python's filter.
    pub fn variables(&self, warnings: &str) -> Vec<(String, String)> {
        let mut variables = Vec::new();
        if self.form.is_started_by_a_shell() {
            // In place of the flags that our own Python gets.
            variables.extend([
                ("PYTHONDONTWRITEBYTECODE", "1"),
                ("PYTHONWARNINGS", warnings),
            ]);
        }
        for service in &self.services {
            variables.extend(service.variables());
        }
        if self.model.is_some() {
            variables.extend(Model::variables());
        }
        let authority = format!("{FIXTURE_FOLDER}/{AUTHORITY_FILE}");
        if self.has_stand_ins() {
            variables.extend(AUTHORITY_VARIABLES.map(|name| (name, authority.as_str())));
        }
        variables
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use std::path::{Component, Path};

    use proptest::prelude::*;

    use super::*;

    fn with_files(paths: &[&str]) -> Workload {
        let mut workload = Workload::default();
        for path in paths {
            workload.files.insert(
                path.to_string(),
                Attached {
                    sha256: String::new(),
                    executable: false,
                },
            );
        }
        workload
    }

    #[test]
    fn a_lone_script_adds_nothing_to_an_experiment() {
        assert_eq!(serde_json::to_string(&Workload::default()).unwrap(), "{}");
    }

    #[test]
    fn a_name_cannot_be_a_file_and_a_folder() {
        assert!(with_files(&["a", "a/b"]).check().is_err());
        assert!(with_files(&["a", "a/"]).check().is_err());
        assert!(with_files(&["a.txt", "a/b", "c/"]).check().is_ok());
    }

    #[test]
    fn only_what_python_would_import_is_a_module() {
        let workload = with_files(&["a.py", "b/__init__.py", "b/c.py", "d/e.py", "f.txt"]);
        assert_eq!(workload.modules(), ["a", "b"]);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_path_that_passes_stays_inside(path in r"(\.|\.\.|/|a|\\|\x00){0,7}") {
            if check_path(&path).is_ok() {
                let mut parts = Path::new(&path).components();
                prop_assert!(!path.is_empty() && parts.all(|part| matches!(part, Component::Normal(_))));
            }
        }
    }
}
