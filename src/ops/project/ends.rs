//! The two ends of an upgrade: a lock file, a commit's lock, a date, or the newest releases.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;

use crate::host::files::read_text;
use crate::host::folder::files::ProjectFiles;
use crate::host::folder::needs::{Needs, Tool};
use crate::host::folder::project::UserProject;
use crate::model::failure::usage;
use crate::model::hint::{at_terminal, for_agent, hint};
use crate::model::limits::REQUIREMENTS_BYTES;
use crate::model::package::python::Python;
use crate::model::package::requirement::Requirement;
use crate::model::trial::experiment::parse_date;

const NEWEST: [&str; 3] = ["newest", "latest", "today"];

pub struct End {
    /// As it is shown.
    pub name: String,
    pub needs: Needs,
    pub python: Python,
    pub date: Option<Timestamp>,
    /// Whether the date is only a commit's, for what its requirements leave open.
    pub is_date_a_guess: bool,
}

fn spellings<'a>(all: impl IntoIterator<Item = &'a Requirement>) -> BTreeSet<String> {
    all.into_iter().map(|it| it.tidied().to_string()).collect()
}

impl End {
    fn of(name: String, needs: Needs, project: &UserProject, date: Option<Timestamp>) -> Self {
        Self {
            python: project.python(&needs, date),
            name,
            needs,
            date,
            is_date_a_guess: false,
        }
    }

    fn unlocked(name: String, project: &UserProject, date: Option<Timestamp>) -> Self {
        Self::of(
            name,
            Needs {
                pins: Vec::new(),
                ..project.needs.clone()
            },
            project,
            date,
        )
    }

    fn newest(project: &UserProject) -> Self {
        Self::unlocked("the newest releases".into(), project, None)
    }

    fn working_tree(project: &UserProject) -> Self {
        let name = match project.needs.tool {
            Tool::Uv => "uv.lock",
            Tool::Poetry => "poetry.lock",
            Tool::Pylock => "pylock.toml",
            Tool::Requirements(_) | Tool::None => "the working tree",
        };
        Self::of(name.into(), project.needs.clone(), project, None)
    }

    /// `None` if there is no such commit.
    fn of_commit(reference: &str, project: &UserProject) -> Result<Option<Self>> {
        let Some((checkout, commit)) = project
            .checkout
            .as_ref()
            .and_then(|it| Some((it, it.commit(reference)?)))
        else {
            return Ok(None);
        };
        let files = ProjectFiles {
            commit: Some((checkout.clone(), commit.clone())),
            ..project.files.clone()
        };
        let needs = project.reader(&files).read(&project.needs.groups)?;
        let date = checkout.date(&commit).filter(|_| !needs.has_a_lock_file());
        let end = Self::of(reference.into(), needs, project, date);
        Ok(Some(Self {
            is_date_a_guess: true,
            ..end
        }))
    }

    /// `folder` is where a file is looked for before the project.
    fn named(text: &str, project: &UserProject, folder: &Path) -> Result<Self> {
        if NEWEST.contains(&text) {
            return Ok(Self::newest(project));
        }
        let places = [folder, &project.folder, &project.root].map(|it| it.join(text));
        if let Some(path) = places.iter().find(|path| path.is_file()) {
            let content = read_text(path, REQUIREMENTS_BYTES, "lock file")?;
            let reader = project.reader(&project.files);
            let needs =
                reader.with_versions_of(&path.canonicalize()?, &content, project.needs.clone())?;
            return Ok(Self::of(text.into(), needs, project, None));
        }
        // A short hash may be all digits, and so pass for a date.
        if let Some(date) = parse_date(text).ok().filter(|_| text.contains('-')) {
            return Ok(Self::unlocked(
                format!("the releases of {text}"),
                project,
                Some(date),
            ));
        }
        Self::of_commit(text, project)?.ok_or_else(|| {
            usage(
                format!("`{text}` is no file, git ref or date"),
                "give a lock file, a ref that this checkout has fetched, a date such as 2025-03-13, or `newest`",
            )
        })
    }

    fn asks_for(&self) -> (BTreeSet<String>, Option<Python>) {
        let Needs {
            own,
            bounds,
            pins,
            python,
            ..
        } = &self.needs;
        (
            spellings(own.all_requirements().chain(bounds).chain(pins)),
            *python,
        )
    }

    /// The dependencies on which this end overrules the bounds that the working tree's packages declare.
    pub fn loosened(&self, project: &UserProject) -> BTreeSet<String> {
        let (then, now) = (&self.needs.own, &project.needs.own);
        let differing = &spellings(then.all_requirements()) ^ &spellings(now.all_requirements());
        let differing = differing.iter().filter_map(|text| text.parse().ok());
        let all = differing.chain(self.needs.pins.clone());
        all.map(|wanted: Requirement| wanted.name().into())
            .collect()
    }

    pub fn constraints(&self, project: &UserProject) -> Vec<Requirement> {
        let (loosened, pins) = (self.loosened(project), &self.needs.pins);
        let declared = self
            .needs
            .own
            .dependencies
            .iter()
            .filter(|it| loosened.contains(it.name()));
        let mut all = Vec::from_iter(
            declared
                .chain(&self.needs.bounds)
                .map(Requirement::without_extras),
        );
        all.retain(|bound| bound.is_bounded() && pins.iter().all(|pin| pin.name() != bound.name()));
        all.extend(pins.clone());
        all.retain(|bound| !project.packages.contains_key(bound.name()));
        all
    }
}

/// By default from the committed lock to the changed one, or else to the newest releases.
pub fn ends(
    project: &UserProject,
    [from, to]: [Option<&str>; 2],
    folder: &Path,
) -> Result<[End; 2]> {
    let working = End::working_tree(project);
    let old = match from {
        Some(text) => End::named(text, project, folder)?,
        None => match End::of_commit("HEAD", project)? {
            Some(head) if !head.needs.pins.is_empty() || working.needs.pins.is_empty() => head,
            _ if !working.needs.pins.is_empty() => End::working_tree(project),
            _ => {
                return Err(usage(
                    "the project has no lock and no commit, so nothing says which releases worked",
                    hint![
                        "give a date at which its tests passed, with ",
                        at_terminal("--from"),
                        for_agent("`from`")
                    ],
                ));
            }
        },
    };
    let is_by_date = old.date.is_some() && !old.is_date_a_guess;
    let mut new = match to {
        Some(text) => End::named(text, project, folder)?,
        None if !is_by_date && old.asks_for() != working.asks_for() => working,
        None => End::newest(project),
    };
    if new.is_date_a_guess {
        new.date = None;
    }
    Ok([old, new])
}
