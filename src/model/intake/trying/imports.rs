//! What an example imports or fails to, and what only the installed package can tell of that.

use std::collections::{BTreeMap, BTreeSet};

use ruff_python_ast::Stmt;
use ruff_python_parser::parse_module;
use ruff_text_size::Ranged;
use serde::{Deserialize, Serialize};

use crate::model::evidence::assumption::Assumption;
use crate::model::evidence::triaged::Doubt;
use crate::model::intake::pieces::names::{Names, is_standard, standard_import};
use crate::model::intake::readings::reading::{Reading, ReportedSymptom};
use crate::model::package::import_names::provides;
use crate::model::probe::outline::Outline;
use crate::model::probe::prompts::Prompt;
use crate::model::probe::transcript::Transcript;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Questions {
    pub names: BTreeSet<String>,
    pub starred: BTreeSet<String>,
    /// Top-level modules that may be the package's own.
    pub modules: BTreeSet<String>,
    /// Packages that the reporter has, and that the package may use when they are there.
    pub listed: BTreeSet<String>,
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
    /// Those of the listed packages that it would use, and that are not installed.
    pub optional: Vec<String>,
}

pub fn python_of(reading: &Reading) -> String {
    if !reading.form.is_replayed() {
        return reading.code.clone();
    }
    let mut steps = Transcript::of(&reading.code).steps;
    steps.retain(|step| step.prompt != Prompt::Shell);
    Vec::from_iter(steps.into_iter().map(|step| step.code)).join("\n")
}

/// The top-level modules that it imports from neither the standard library nor its own files.
pub fn foreign_imports(reading: &Reading) -> BTreeSet<String> {
    let mut imports = Outline::of(&python_of(reading)).imports;
    for (_, code) in reading
        .files
        .iter()
        .filter(|(path, _)| path.ends_with(".py"))
    {
        imports.extend(Outline::of(code).imports);
    }
    let is_a_file = |module: &str| {
        let mut parts = reading.files.keys().flat_map(|path| path.split('/'));
        parts.any(|part| part.trim_end_matches(".py") == module)
    };
    let tops = imports.iter().filter_map(|import| import.split('.').next());
    tops.filter(|top| !is_standard(top) && !is_a_file(top))
        .map(String::from)
        .collect()
}

impl Questions {
    pub fn of(readings: &[Reading], package: &str) -> Self {
        let mut questions = Self::default();
        for reading in readings {
            let names = Names::of(&python_of(reading));
            let is_open = |name: &&String| {
                let is_its_own = names.is_used_as_a_module(name) && provides(package, name);
                names.usual_import(name).is_none() && !is_its_own
            };
            questions
                .names
                .extend(names.free.iter().filter(is_open).cloned());
            questions.starred.extend(names.starred);
            let foreign = foreign_imports(reading).into_iter();
            questions.modules.extend(
                foreign
                    .filter(|module| !provides(package, module) && !Names::is_well_known(module)),
            );
        }
        questions
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.modules.is_empty() && self.listed.is_empty()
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
pub fn lacking_imports(
    reading: &Reading,
    package: &str,
    answers: &Answers,
) -> (Vec<String>, Vec<String>) {
    let names = Names::of(&python_of(reading));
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

pub fn with_imports(reading: &Reading, lines: &[String]) -> String {
    if reading.form.is_replayed() {
        return String::from_iter(lines.iter().map(|line| format!(">>> {line}\n"))) + &reading.code;
    }
    let (future, rest): (Vec<_>, Vec<_>) = reading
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

/// `None` if no import is known to be lacking.
pub fn with_imports_restored(
    reading: &Reading,
    package: &str,
    answers: &Answers,
) -> Option<Reading> {
    let (lines, _) = lacking_imports(reading, package, answers);
    let code = (!lines.is_empty()).then(|| with_imports(reading, &lines));
    let mut restored = reading.rewritten(code, Assumption::RestoredImports { lines })?;
    let names = Names::of(&python_of(reading));
    let is_looked_up = |name: &String| answers.homes.contains_key(name) && names.starred.is_empty();
    let is_easily_caused = match &reading.symptom {
        ReportedSymptom::Error(error) => error.has_common_message() && error.functions.is_empty(),
        symptom => matches!(symptom, ReportedSymptom::Assertion { .. }),
    };
    if is_easily_caused && names.free.iter().any(is_looked_up) {
        restored.doubt = restored.doubt.or(Some(Doubt::MayBeOurRepairs));
    }
    Some(restored)
}

/// Without the import on this line, if that is of a module that only the reporter may have.
pub fn without_import(
    reading: &Reading,
    line: u32,
    package: &str,
    answers: &Answers,
) -> Option<Reading> {
    let code = &reading.code;
    let start: usize = code
        .split_inclusive('\n')
        .take(line.checked_sub(1)? as usize)
        .map(str::len)
        .sum();
    let parsed = parse_module(code).ok()?;
    let statement = parsed
        .suite()
        .iter()
        .find(|statement| statement.start().to_usize() == start)?;
    let module = match statement {
        Stmt::Import(import) if import.names.len() == 1 => import.names[0].name.as_str(),
        Stmt::ImportFrom(import) if import.level == 0 => import.module.as_deref()?,
        Stmt::ImportFrom(_) => "",
        _ => return None,
    };
    let top = module.split('.').next()?;
    if provides(package, top) || is_standard(top) || answers.modules.iter().any(|own| own == top) {
        return None;
    }
    let line = code[statement.range()]
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    let rest = code[statement.end().to_usize()..].trim_start_matches([';', ' ', '\n']);
    reading.rewritten(
        Some(format!("{}{rest}", &code[..start])),
        Assumption::ImportLeftOut { line },
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::probe::workload::Form;

    fn script(code: &str) -> Reading {
        Reading::new(Form::Script, code.into(), 0)
    }

    #[test]
    fn imports_are_restored_from_custom_and_from_the_package() {
        let mut answers = Answers::default();
        answers.homes.insert("SVC".into(), "sklearn.svm".into());
        let (lines, undefined) = lacking_imports(
            &script("SVC(np.ones(1), sklearn.a, data)"),
            "scikit-learn",
            &answers,
        );
        assert_eq!(
            lines,
            [
                "import numpy as np",
                "import sklearn",
                "from sklearn.svm import SVC"
            ]
        );
        assert_eq!(undefined, ["data"]);
    }

    #[test]
    fn only_an_import_of_the_reporters_own_is_left_out() {
        let reading = script("from tool import a\nfrom .mine import (\n  b)\na()");
        let without = |line| {
            without_import(&reading, line, "tool", &Answers::default()).map(|reading| reading.code)
        };
        assert_eq!(without(2).unwrap(), "from tool import a\na()");
        assert_eq!((without(1), without(4)), (None, None));
    }
}
