//! Turns an attempt into a probe: the imports that it lacks, and a header with its claim.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::model::evidence::assumption::Assumption;
use crate::model::evidence::triaged::Doubt;
use crate::model::intake::attempt::{Attempt, ReportedSymptom};
use crate::model::intake::names::{Names, is_standard, standard_import};
use crate::model::package::import_names::{package_of, provides};
use crate::model::package::requirement::Requirement;
use crate::model::privacy::private_files::private_among;
use crate::model::probe::attachment::Attachment;
use crate::model::probe::file::ProbeFile;
use crate::model::probe::outline::Outline;
use crate::model::probe::prompts::Prompt;
use crate::model::probe::symptom::parse_text;
use crate::model::probe::transcript::Transcript;
use crate::model::probe::workload::Form;
use crate::model::probe::{header, script};
use crate::model::trial::run::Output;

/// How long a run is given before it counts as hanging.
const HANG_SECONDS: u64 = 20;

/// Almost nothing of Django runs without these, and a report takes them for granted.
const DJANGO_SETUP: [&str; 3] = [
    "import django.conf",
    r#"django.conf.settings.configure(INSTALLED_APPS=["__main__"] if "__file__" in dir() else [], DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}})"#,
    "django.setup()",
];

/// What only the installed package can tell.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Questions {
    pub names: BTreeSet<String>,
    pub starred: BTreeSet<String>,
    /// Top-level modules that may be the package's own.
    pub modules: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Answers {
    /// The package's top-level modules.
    pub modules: Vec<String>,
    /// For each name that it has, the module to import it from.
    pub homes: BTreeMap<String, String>,
    /// The names that each starred module defines.
    pub starred: BTreeMap<String, Vec<String>>,
    /// Whether the package cannot be imported, so that no name could be found.
    pub is_broken: bool,
}

/// What a probe says of the report that it was made from.
#[derive(Clone)]
pub struct Heading {
    pub package: String,
    pub title: Option<String>,
    pub source_url: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Draft {
    /// With its imports restored.
    pub attempt: Attempt,
    /// Packages that it imports, by the names that they are likeliest to have.
    pub dependencies: BTreeSet<String>,
    /// The names that nothing was found to define.
    pub undefined: Vec<String>,
}

fn python_of(attempt: &Attempt) -> String {
    if !attempt.form.is_replayed() {
        return attempt.code.clone();
    }
    let mut steps = Transcript::of(&attempt.code).steps;
    steps.retain(|step| step.prompt != Prompt::Shell);
    Vec::from_iter(steps.into_iter().map(|step| step.code)).join("\n")
}

/// The top-level modules that it imports from neither the standard library nor its own files.
fn foreign_imports(attempt: &Attempt) -> BTreeSet<String> {
    let mut imports = Outline::of(&python_of(attempt)).imports;
    for (_, code) in attempt
        .files
        .iter()
        .filter(|(path, _)| path.ends_with(".py"))
    {
        imports.extend(Outline::of(code).imports);
    }
    let is_a_file = |module: &str| {
        let mut parts = attempt.files.keys().flat_map(|path| path.split('/'));
        parts.any(|part| part.trim_end_matches(".py") == module)
    };
    let tops = imports.iter().filter_map(|import| import.split('.').next());
    tops.filter(|top| !is_standard(top) && !is_a_file(top))
        .map(String::from)
        .collect()
}

impl Questions {
    pub fn of(attempts: &[Attempt], package: &str) -> Self {
        let mut questions = Self::default();
        for attempt in attempts {
            let names = Names::of(&python_of(attempt));
            let is_open = |name: &&String| {
                let is_its_own = names.is_used_as_a_module(name) && provides(package, name);
                names.usual_import(name).is_none() && !is_its_own
            };
            questions
                .names
                .extend(names.free.iter().filter(is_open).cloned());
            questions.starred.extend(names.starred);
            let foreign = foreign_imports(attempt).into_iter();
            questions.modules.extend(
                foreign
                    .filter(|module| !provides(package, module) && !Names::is_well_known(module)),
            );
        }
        questions
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.modules.is_empty()
    }
}

impl Answers {
    /// They come from code in the sandbox, and go into a probe and a comment.
    pub fn with_plain_names(mut self) -> Self {
        let is_plain = |character: char| character.is_alphanumeric() || "._".contains(character);
        self.homes.retain(|_, module| module.chars().all(is_plain));
        self
    }
}

/// The import lines that define the free names, and the names that are left.
fn restored_imports(names: &Names, package: &str, answers: &Answers) -> (Vec<String>, Vec<String>) {
    let (mut lines, mut undefined) = (BTreeSet::new(), Vec::new());
    let mut by_home: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    let starred = names
        .starred
        .iter()
        .filter_map(|module| answers.starred.get(module));
    let given = BTreeSet::from_iter(starred.flatten());
    for name in names.free.iter().filter(|name| !given.contains(name)) {
        let is_its_own = provides(package, name) || answers.modules.contains(name);
        if is_its_own && names.is_used_as_a_module(name) {
            lines.insert(format!("import {name}"));
        } else if let Some(line) = names.usual_import(name) {
            lines.insert(line);
        } else if let Some(home) = answers.homes.get(name) {
            by_home.entry(home).or_default().insert(name);
        } else if let Some(line) = standard_import(name) {
            lines.insert(line);
        } else {
            undefined.push(name.clone());
        }
    }
    for (home, members) in by_home {
        lines.insert(format!(
            "from {home} import {}",
            Vec::from_iter(members).join(", ")
        ));
    }
    let mut lines = Vec::from_iter(lines);
    lines.sort_by_key(|line| line.starts_with("from "));
    (lines, undefined)
}

/// Of a header in the report's code only the dependencies count. The rest is not a stranger's to set.
fn without_header(code: &str) -> (String, Vec<String>) {
    let table = script::block(code)
        .ok()
        .flatten()
        .and_then(|block| block.toml.parse().ok());
    let listed =
        table.and_then(|table: toml::Table| table.get("dependencies")?.clone().try_into().ok());
    let wanted: Vec<Requirement> = listed.unwrap_or_default();
    let bare = script::code(code).replace("# /// script", "#");
    (bare, wanted.iter().map(ToString::to_string).collect())
}

fn with_imports(attempt: &Attempt, lines: &[String]) -> String {
    if attempt.form.is_replayed() {
        return String::from_iter(lines.iter().map(|line| format!(">>> {line}\n"))) + &attempt.code;
    }
    let (future, rest): (Vec<_>, Vec<_>) = attempt
        .code
        .lines()
        .partition(|line| line.starts_with("from __future__ import"));
    let imports = Vec::from_iter(future.into_iter().chain(lines.iter().map(String::as_str)));
    format!(
        "{}\n\n{}",
        imports.join("\n"),
        rest.join("\n").trim_start_matches('\n')
    )
}

fn lacks_django_settings(attempt: &Attempt) -> bool {
    let sets_its_own =
        attempt.code.contains(".configure(") || attempt.code.contains("DJANGO_SETTINGS_MODULE");
    let is_python = matches!(attempt.form, Form::Script | Form::Transcript);
    is_python && !sets_its_own && foreign_imports(attempt).contains("django")
}

/// TOML takes every string that JSON writes, but for one with this character.
fn setting(key: &str, value: serde_json::Value) -> String {
    format!(
        "# {key} = {}\n",
        value.to_string().replace('\u{7f}', "\\u007f")
    )
}

impl Draft {
    pub fn of(attempt: &Attempt, package: &str, answers: &Answers) -> Self {
        let mut attempt = attempt.clone();
        let (code, listed) = without_header(&attempt.code);
        attempt.code = code;
        let names = Names::of(&python_of(&attempt));
        let (lines, undefined) = restored_imports(&names, package, answers);
        let is_looked_up =
            |name: &String| answers.homes.contains_key(name) && names.starred.is_empty();
        let is_easily_caused = match &attempt.symptom {
            ReportedSymptom::Error(error) => {
                error.has_common_message() && error.functions.is_empty()
            }
            symptom => matches!(symptom, ReportedSymptom::Assertion { .. }),
        };
        if is_easily_caused && names.free.iter().any(is_looked_up) {
            attempt.doubt = attempt.doubt.or(Some(Doubt::MayBeOurRepairs));
        }
        if !lines.is_empty() {
            attempt.code = with_imports(&attempt, &lines);
            attempt = attempt.assuming(Assumption::RestoredImports { lines });
        }
        if lacks_django_settings(&attempt) {
            attempt.code = with_imports(&attempt, &DJANGO_SETUP.map(String::from));
            attempt = attempt.assuming(Assumption::DjangoSettings);
        }
        let mut dependencies = BTreeSet::from_iter(listed);
        for module in foreign_imports(&attempt) {
            if !provides(package, &module) && !answers.modules.contains(&module) {
                dependencies.extend(package_of(&module));
            }
        }
        Self {
            attempt,
            dependencies,
            undefined,
        }
    }

    fn claim(&self) -> String {
        let Attempt { symptom, form, .. } = &self.attempt;
        match symptom {
            ReportedSymptom::Error(error) if error.is_warning() && error.functions.is_empty() => {
                setting("warns", json!(error.text()))
            }
            ReportedSymptom::Error(error) => setting("fails-with", json!(error.text())),
            ReportedSymptom::Output(outputs) => {
                // Lines that the right output has too would be seen after the fix.
                let is_telling = |wrong: &&String| {
                    outputs.right.as_ref().is_none_or(|right| {
                        !format!("\n{right}\n").contains(&format!("\n{wrong}\n"))
                    })
                };
                let wrong = outputs
                    .wrong
                    .iter()
                    .filter(is_telling)
                    .map(|text| setting("prints", json!(text)));
                let right = outputs
                    .right
                    .iter()
                    .map(|text| setting("should-print", json!(text)));
                wrong.chain(right).collect()
            }
            ReportedSymptom::Assertion { .. } if *form != Form::Tests => {
                setting("fails-with", json!("AssertionError"))
            }
            ReportedSymptom::Segfault => setting("dies-of", json!("SIGSEGV")),
            ReportedSymptom::Hang => {
                setting("hangs", json!(true)) + &setting("sandbox.timeout", json!(HANG_SECONDS))
            }
            // These have a claim of their own, or none.
            ReportedSymptom::Ending { .. } => {
                let right = self
                    .attempt
                    .right_output
                    .iter()
                    .filter(|text| parse_text(text).is_ok());
                right
                    .map(|text| setting("right-output", json!(text)))
                    .collect()
            }
            ReportedSymptom::Assertion { .. } | ReportedSymptom::Unknown => String::new(),
        }
    }

    /// The folder beside the probe that holds its files.
    pub fn files_folder(&self, name: &str) -> Option<String> {
        (!self.attempt.files.is_empty()).then(|| format!("{name}.files"))
    }

    /// The probe's file.
    pub fn text(&self, heading: &Heading, name: &str) -> String {
        let mut header = String::from("# /// script\n");
        if !self.dependencies.is_empty() {
            header += &setting("dependencies", json!(self.dependencies));
        }
        header += "# [tool.probe]\n";
        header += &setting("package", json!(heading.package));
        header.extend(
            heading
                .title
                .iter()
                .map(|title| setting("title", json!(title))),
        );
        header.extend(
            heading
                .source_url
                .iter()
                .map(|url| setting("source-url", json!(url))),
        );
        if let Some(folder) = self.files_folder(name) {
            let mut named = vec![format!("{folder}=.")];
            // A folder does not bring these, and a report's own are public already.
            let files = self.attempt.files.iter();
            let files = files.map(|(path, text)| (path.clone(), Output::of(text.as_bytes())));
            for path in private_among(&files.collect()).keys() {
                named.push(Attachment::spell(&format!("{folder}/{path}"), path));
            }
            header += &setting("files", json!(named));
        }
        format!(
            "{header}{}# ///\n{}\n",
            self.claim(),
            self.attempt.code.trim_end()
        )
    }

    /// As if it had been read from where it is saved.
    pub fn file(&self, heading: &Heading, name: &str) -> Result<ProbeFile> {
        let mut file = header::parse(name, "", self.text(heading, name).as_bytes())?;
        file.attachments.clear();
        for (path, content) in &self.attempt.files {
            file.attach(path.clone(), content.as_bytes(), false);
        }
        Ok(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draft(code: &str, answers: &Answers) -> Draft {
        Draft::of(
            &Attempt::new(Form::Script, code.into()),
            "scikit-learn",
            answers,
        )
    }

    fn heading(title: &str) -> Heading {
        Heading {
            package: "scikit-learn".into(),
            title: Some(title.into()),
            source_url: None,
        }
    }

    #[test]
    fn imports_are_restored_and_what_they_need_is_installed() {
        let mut answers = Answers::default();
        answers.homes.insert("SVC".into(), "sklearn.svm".into());
        let draft = draft("SVC(np.ones(1), sklearn.a, data)", &answers);
        let imports = "import numpy as np\nimport sklearn\nfrom sklearn.svm import SVC\n\n";
        assert!(draft.attempt.code.starts_with(imports));
        assert_eq!(Vec::from_iter(draft.dependencies), ["numpy"]);
        assert_eq!(draft.undefined, ["data"]);
    }

    #[test]
    fn a_header_in_the_report_sets_nothing_but_dependencies() {
        let code = "# /// script\n# dependencies = ['six']\n# [tool.probe]\n# files = ['a']\n\
                    # system = ['git']\n# sandbox.memory = '60g'\n# ///\nprint(1)";
        let file = draft(code, &Answers::default())
            .file(&heading("t"), "n")
            .unwrap();
        assert_eq!(file.dependencies[0].name(), "six");
        assert!(file.system.is_empty() && file.sandbox.memory.is_none());
        assert!(!file.probe.script.contains("files"));
    }

    #[test]
    fn a_title_cannot_leave_its_place_in_the_header() {
        let title = "\"\n# system = ['git']\n# ///\u{7f}";
        let file = draft("print(1)", &Answers::default())
            .file(&heading(title), "n")
            .unwrap();
        assert_eq!(file.probe.prose.title.unwrap(), title);
        assert!(file.system.is_empty());
    }
}
