//! The user's project: its folder, its workspace, and the other folders that it depends on.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use regex::Regex;

use crate::host::files::children;
use crate::host::folder::archives::files_in;
use crate::host::folder::checkout::Checkout;
use crate::host::folder::files::ProjectFiles;
use crate::host::folder::needs::{Needs, NeedsReader};
use crate::model::failure::usage;
use crate::model::folder::declared::Declared;
use crate::model::folder::source::Source;
use crate::model::package::python::Python;
use crate::model::package::requirement::normalise;

#[derive(Clone)]
pub struct UserProject {
    pub name: String,
    pub folder: PathBuf,
    /// That of its workspace, or else `folder`.
    pub root: PathBuf,
    pub checkout: Option<Checkout>,
    pub files: ProjectFiles,
    pub needs: Needs,
    /// The folders that are installed in place of a release, its own among them.
    pub packages: BTreeMap<String, (PathBuf, Declared)>,
    /// The store and the cache, which are no part of it.
    pub left_out: Vec<PathBuf>,
    /// If it is a copy that we made: the folder that holds its files, and no others.
    pub copied_to: Option<PathBuf>,
}

fn members(root: &Path, patterns: &[String]) -> Vec<PathBuf> {
    let mut all = Vec::new();
    for pattern in patterns {
        let mut found = vec![root.to_owned()];
        for part in pattern.split('/').filter(|part| !["", "."].contains(part)) {
            let name = regex::escape(part).replace(r"\*", ".*").replace(r"\?", ".");
            let name = Regex::new(&format!("^{name}$")).expect("it is escaped");
            found = found.iter().flat_map(|folder| children(folder)).collect();
            found.retain(|it| name.is_match(&it.file_name().unwrap_or_default().to_string_lossy()));
        }
        all.extend(
            found
                .into_iter()
                .filter(|it| it.join("pyproject.toml").is_file()),
        );
    }
    all
}

fn workspace_of(folder: &Path) -> PathBuf {
    let files = ProjectFiles {
        boundary: "/".into(),
        commit: None,
    };
    let holds_it = |root: &&Path| {
        let declared = files.declared(root);
        declared.is_ok_and(|it| members(root, &it.members).iter().any(|it| it == folder))
    };
    folder
        .ancestors()
        .skip(1)
        .find(holds_it)
        .unwrap_or(folder)
        .into()
}

/// Poetry's template makes a package of every project, though many have nothing to install.
fn has_nothing_to_build(folder: &Path, declared: &Declared) -> bool {
    let module = declared.name.clone().unwrap_or_default().replace('-', "_");
    let mut places = ["", "src"].iter().flat_map(|it| children(&folder.join(it)));
    let text = std::fs::read_to_string(folder.join("pyproject.toml")).unwrap_or_default();
    declared.is_poetrys
        && !text.contains("\npackages")
        && !places.any(|it| {
            it.file_stem()
                .is_some_and(|stem| stem.eq_ignore_ascii_case(&module))
        })
}

fn name_of(folder: &Path, needs: &Needs) -> String {
    if let Some(name) = &needs.own.name {
        return name.clone();
    }
    let spelt = folder.file_name().unwrap_or_default().to_string_lossy();
    let words = spelt.split(|letter: char| !letter.is_ascii_alphanumeric());
    let name = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    let name = normalise(&name).unwrap_or("project".into());
    let is_taken = needs
        .requirements
        .iter()
        .chain(&needs.pins)
        .any(|it| it.name() == name);
    match is_taken && !needs.sources.contains_key(&name) {
        true => name + "-project",
        false => name,
    }
}

impl UserProject {
    pub fn read(path: &Path, groups: &[String], left_out: &[PathBuf]) -> Result<Self> {
        let folder = path
            .canonicalize()
            .ok()
            .filter(|it| it.is_dir())
            .ok_or_else(|| {
                usage(
                    format!("{} is not a folder", path.display()),
                    "name the project's folder",
                )
            })?;
        let (root, checkout) = (workspace_of(&folder), Checkout::around(&folder));
        let top = checkout.as_ref().map_or(&root, |checkout| &checkout.top);
        let files = ProjectFiles {
            boundary: top.clone(),
            commit: None,
        };
        let needs = NeedsReader {
            files: &files,
            folder: &folder,
            root: &root,
        }
        .read(groups)?;
        if needs.own.name.is_none()
            && !needs.own.is_package
            && needs.tool == Default::default()
            && needs.groups.is_empty()
        {
            return Err(usage(
                format!(
                    "{} has no pyproject.toml, setup.py or requirements.txt that says what it needs",
                    path.display()
                ),
                match folder
                    .ancestors()
                    .find(|it| it.join("pyproject.toml").is_file() && *it != folder)
                {
                    Some(top) => format!(
                        "name the project's top folder, which may be {}",
                        top.display()
                    ),
                    None => "name the project's top folder, or give it a requirements.txt".into(),
                },
            ));
        }
        let mut project = Self {
            name: name_of(&folder, &needs),
            left_out: left_out.iter().flat_map(std::path::absolute).collect(),
            packages: BTreeMap::new(),
            copied_to: None,
            folder,
            root,
            checkout,
            files,
            needs,
        };
        project.find_packages()?;
        // As uv does, a workspace that is no project itself installs all its members.
        if project.needs.own.name.is_none() && !project.needs.own.members.is_empty() {
            let members = project
                .packages
                .keys()
                .filter(|name| **name != project.name);
            project
                .needs
                .requirements
                .extend(members.flat_map(|name| name.parse()));
        }
        Ok(project)
    }

    /// One that is left out here stays in `sources`, and is refused if anything needs it.
    fn find_packages(&mut self) -> Result<()> {
        // A checkout may depend on the one beside it.
        let boundary = self.files.boundary.parent().unwrap_or(&self.files.boundary);
        let files = ProjectFiles {
            boundary: boundary.into(),
            commit: None,
        };
        let workspace = files.declared(&self.root)?;
        let mut waiting = vec![(Some(self.name.clone()), self.folder.clone())];
        let others = members(&self.root, &workspace.members)
            .into_iter()
            .chain([self.root.clone()]);
        waiting.splice(0..0, others.map(|folder| (None, folder)));
        let mut sources = Vec::from_iter(self.needs.sources.clone());
        loop {
            for (name, source) in sources.drain(..) {
                match self.needs.sources.entry(name.clone()).or_insert(source) {
                    Source::Folder(path) => waiting.insert(0, (Some(name), path.as_str().into())),
                    _ => continue,
                }
            }
            let Some((name, folder)) = waiting.pop() else {
                break;
            };
            let is_a_project = ["pyproject.toml", "setup.py"]
                .iter()
                .any(|it| folder.join(it).is_file());
            if folder != self.folder && !(is_a_project && files.may_read(&folder)) {
                continue;
            }
            let mut declared = files.declared(&folder)?;
            let Some(name) = name
                .or(declared.name.clone())
                .filter(|it| !self.packages.contains_key(it))
            else {
                continue;
            };
            // As uv does, what another depends on is built, even with no backend named.
            declared.is_package |= folder != self.folder && folder != self.root;
            declared.is_package &= !has_nothing_to_build(&folder, &declared);
            sources.extend(declared.sources.clone());
            let missing = declared
                .from_workspace
                .iter()
                .map(|it| (it.clone(), Source::Folder(String::new())));
            sources.extend(missing);
            self.packages.insert(name, (folder, declared));
        }
        Ok(())
    }

    /// Those of one of its folders that a run is given.
    pub fn files_in(&self, folder: &Path) -> Result<BTreeSet<PathBuf>> {
        if !self.copied_to.iter().any(|top| folder.starts_with(top)) {
            return files_in(folder, &self.left_out);
        }
        let all = walkdir::WalkDir::new(folder).into_iter().flatten();
        Ok(all
            .filter(|it| !it.file_type().is_dir())
            .map(|it| it.into_path())
            .collect())
    }

    pub fn reader<'a>(&'a self, files: &'a ProjectFiles) -> NeedsReader<'a> {
        NeedsReader {
            files,
            folder: &self.folder,
            root: &self.root,
        }
    }

    /// The one that `needs` names, or else the nearest to the usual one that fits, and existed at `date`.
    pub fn python(&self, needs: &Needs, date: Option<Timestamp>) -> Python {
        let score = |python: Python| {
            let allowed = self.needs.own.requires_python.as_ref();
            let is_allowed = allowed.is_none_or(|it| {
                it.contains(&python.late_patch()) || it.to_string().contains(&format!("=={python}"))
            });
            let existed = date.is_none_or(|date| python.existed_at(date));
            let has_wheels = needs.locked_pythons.contains(&python);
            4 * usize::from(is_allowed) + 2 * usize::from(existed) + usize::from(has_wheels)
        };
        needs
            .python
            .unwrap_or_else(|| Python::DEFAULT.best_near(score))
    }
}
