//! What is made small, and the steps that would make it smaller.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::model::intake::pieces::names::Names;
use crate::model::package::import_names::provides;
use crate::model::package::requirement::Requirement;
use crate::model::probe::outline::Outline;
use crate::model::reduce::cuts::{self, Edit, stretches, without_what_is_left_over};
use crate::model::reduce::layout::laid_out;
use crate::model::reduce::rewrites;
use crate::model::syntax::{Syntax, replaced};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Reproduction {
    /// With no header.
    pub code: String,
    pub is_python: bool,
    /// Those that may change. One that is not text has `None`, and can only be left out.
    pub files: BTreeMap<String, Option<String>>,
    pub dependencies: BTreeSet<String>,
}

#[derive(Clone, Debug)]
pub enum Step {
    /// Of a file, or else of the code.
    Edit(Option<String>, Edit),
    DropFiles(Vec<String>),
    DropDependencies(Vec<String>),
}

/// Its layout counts for nothing.
fn weight(text: &str) -> usize {
    text.split_whitespace().map(str::len).sum()
}

fn edits_of(text: &str, is_python: bool, may_change_values: bool) -> Vec<Edit> {
    match Syntax::of(text).filter(|_| is_python) {
        Some(syntax) => [
            cuts::of_python(&syntax),
            rewrites::of_python(&syntax, may_change_values),
        ]
        .concat(),
        None => cuts::of_lines(text, 0..text.len()),
    }
}

impl Step {
    /// Both at once, if they are edits of one text.
    pub fn joined_with(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::Edit(file, one), Self::Edit(same, other)) if file == same => {
                Some(Self::Edit(file.clone(), [&one[..], other].concat()))
            }
            _ => None,
        }
    }
}

impl Reproduction {
    /// Each step lessens it, so the search ends.
    pub fn size(&self) -> usize {
        let files = self
            .files
            .iter()
            .map(|(path, text)| path.len() + text.as_deref().map_or(0, weight));
        weight(&self.code) + files.sum::<usize>() + self.dependencies.len()
    }

    pub fn lines(&self) -> usize {
        self.code
            .lines()
            .filter(|line| !line.trim().is_empty())
            .count()
    }

    fn text(&self, file: &Option<String>) -> (&str, bool) {
        match file {
            Some(path) => (
                self.files[path].as_deref().unwrap_or_default(),
                path.ends_with(".py"),
            ),
            None => (&self.code, self.is_python),
        }
    }

    fn texts(&self) -> impl Iterator<Item = Option<String>> {
        self.files.keys().cloned().map(Some).chain([None])
    }

    fn unimported_dependencies(&self) -> Vec<String> {
        let imports = Vec::from_iter(
            self.texts()
                .flat_map(|file| Outline::of(self.text(&file).0).imports),
        );
        let is_imported =
            |wanted: &Requirement| imports.iter().any(|it| provides(wanted.name(), it));
        let mut names = Vec::from_iter(self.dependencies.clone());
        names.retain(|it| !it.parse().is_ok_and(|wanted| is_imported(&wanted)));
        names
    }

    /// Leaves out every statement that is on none of these lines.
    pub fn step_to_reached(&self, lines: &BTreeSet<u32>) -> Option<Step> {
        let syntax = Syntax::of(&self.code).filter(|_| self.is_python)?;
        Some(Step::Edit(None, cuts::of_unreached(&syntax, lines)))
    }

    /// The largest first, but dependencies last, since each try of those takes another environment.
    pub fn steps(&self, may_change_values: bool) -> Vec<Step> {
        let mut edits = Vec::new();
        for file in self.texts() {
            let (text, is_python) = self.text(&file);
            for edit in edits_of(text, is_python, may_change_values) {
                let saved = edit
                    .iter()
                    .map(|(bytes, other)| bytes.len() as isize - other.len() as isize);
                edits.push((saved.sum::<isize>(), Step::Edit(file.clone(), edit)));
            }
        }
        edits.sort_by_key(|it| Reverse(it.0));
        let (files, dependencies) = (
            Vec::from_iter(self.files.keys().cloned()),
            self.unimported_dependencies(),
        );
        let mut steps = Vec::from_iter(
            stretches(files.len())
                .into_iter()
                .map(|it| Step::DropFiles(files[it].into())),
        );
        steps.extend(edits.into_iter().map(|it| it.1));
        steps.extend(
            stretches(dependencies.len())
                .into_iter()
                .map(|it| Step::DropDependencies(dependencies[it].into())),
        );
        steps
    }

    /// By which a step is known again, once other steps have moved its text.
    pub fn words_of(&self, step: &Step) -> String {
        let Step::Edit(file, edit) = step else {
            return format!("{step:?}");
        };
        let changes = edit
            .iter()
            .map(|(bytes, other)| (self.text(file).0[bytes.clone()].trim(), other));
        format!("{file:?}{:?}", Vec::from_iter(changes))
    }

    /// `None` if that is no smaller, or plainly cannot run. With `tidies`, what the step leaves unused goes too.
    pub fn after(&self, step: &Step, tidies: bool) -> Option<Self> {
        let mut next = self.clone();
        match step {
            Step::DropFiles(paths) => next.files.retain(|it, _| !paths.contains(it)),
            Step::DropDependencies(names) => next.dependencies.retain(|it| !names.contains(it)),
            Step::Edit(file, edit) => {
                let (old, is_python) = self.text(file);
                let mut new = replaced(old, edit)?;
                if is_python && Syntax::of(old).is_some() {
                    if tidies && file.is_none() {
                        new = without_what_is_left_over(old, new);
                    }
                    Syntax::of(&new)?;
                    let (was_free, names) = (Names::of(old).free, Names::of(&new));
                    if names.starred.is_empty()
                        && names.free.iter().any(|it| !was_free.contains(it))
                    {
                        return None;
                    }
                }
                match file {
                    Some(path) => drop(next.files.insert(path.clone(), Some(new))),
                    None => next.code = new,
                }
            }
        }
        (next.size() < self.size() && (next.lines() > 0 || self.lines() == 0)).then_some(next)
    }

    pub fn laid_out(&self) -> Self {
        let mut tidy = self.clone();
        if self.is_python {
            tidy.code = laid_out(&self.code);
        }
        for (_, text) in tidy.files.iter_mut().filter(|it| it.0.ends_with(".py")) {
            *text = text.as_deref().map(laid_out);
        }
        tidy
    }
}
