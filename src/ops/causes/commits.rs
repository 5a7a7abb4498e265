//! From the releases at a bound, the newest release or two refs, down to one commit.

use anyhow::Result;
use pep440_rs::Version;
use serde::Serialize;

use crate::host::git::Location;
use crate::host::git_mirror::Remote;
use crate::host::store::Store;
use crate::model::evidence::commit_change::{AffectedBranch, CommitChange};
use crate::model::evidence::note::{Note, NoteContent};
use crate::model::evidence::series::{Boundary, Series};
use crate::model::evidence::summary::Summary;
use crate::model::failure::usage;
use crate::model::hint::{Hint, Reader, at_terminal, for_agent, hint};
use crate::model::package::project::Project;
use crate::model::package::release_tags::tag_of;
use crate::model::package::repository_links::repository_among;
use crate::model::trial::record::Operation;
use crate::ops::parts::SearchParts;
use crate::python::index::interface::LazyIndex;
use crate::trial::commit_search::{CommitSearch, End, Repository, Searched};
use crate::trial::planner::TrialRequest;
use crate::trial::runner::{FinishedTrial, Runner};
use crate::trial::setup::Setup;
use crate::trial::unreleased::CodeFetcher;

/// How many of the newest wheels are asked for a repository.
const WHEELS_ASKED: usize = 3;

#[derive(Clone)]
pub struct CommitRequest {
    /// `None` for the one that the package's metadata names.
    pub repository: Option<Location>,
}

#[derive(Default, Serialize)]
pub struct CommitFindings {
    pub commits: Vec<CommitChange>,
    pub affected_branches: Vec<AffectedBranch>,
    pub unanswered: Vec<Unanswered>,
}

/// A search that named no commit.
#[derive(Serialize)]
pub struct Unanswered {
    pub from: String,
    pub to: String,
    #[serde(serialize_with = "as_at_the_terminal")]
    pub why: Hint,
}

/// The repository that the user named, or else the one in the package's metadata.
fn as_at_the_terminal<S: serde::Serializer>(why: &Hint, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&why.words(Reader::Terminal))
}

pub async fn open_repository(
    index: &LazyIndex,
    fetcher: &CodeFetcher,
    project: &Project,
    named: Option<&Location>,
) -> Result<Repository> {
    let remote = match named {
        Some(location) => Remote::trusted(&location.url),
        None => remote_in_metadata(index, project).await?,
    };
    update(fetcher, remote, named).await
}

async fn update(
    fetcher: &CodeFetcher,
    remote: Remote,
    named: Option<&Location>,
) -> Result<Repository> {
    Ok(Repository {
        mirror: fetcher.mirror(remote).await?,
        subdirectory: named.and_then(|location| location.subdirectory.clone()),
    })
}

async fn remote_in_metadata(index: &LazyIndex, project: &Project) -> Result<Remote> {
    let (name, hint) = (
        &project.name,
        hint![
            at_terminal("name the repository with --repo URL or --repo PATH"),
            for_agent("leave out `commits`")
        ],
    );
    let releases = project.files.values().rev();
    let wheels = releases.filter_map(|files| files.iter().find(|file| file.tags().is_some()));
    for wheel in wheels.take(WHEELS_ASKED) {
        let links = index.get().await?.metadata(wheel).await?.links;
        if let Some(address) = repository_among(&links) {
            let refused = format!(
                "the metadata of {name} gives {address} as its repository, which is not https on a public host"
            );
            return Remote::public(&address)
                .await
                .ok_or_else(|| usage(refused, hint.clone()));
        }
    }
    Err(usage(
        format!("the metadata of {name} names no repository"),
        hint,
    ))
}

/// Runs searches in one repository, and keeps what they find.
pub struct CommitFinder<'a> {
    pub runner: &'a Runner,
    pub store: &'a Store,
    pub repository: &'a Repository,
    pub findings: &'a mut CommitFindings,
    pub trials: &'a mut Vec<FinishedTrial>,
}

impl CommitFinder<'_> {
    pub async fn at_boundary(
        &mut self,
        setup: &Setup,
        project: &Project,
        series: &Series,
        boundary: Boundary<'_>,
    ) -> Result<()> {
        let ends = (
            self.end_at(boundary.old).await?,
            self.end_at(boundary.new).await?,
        );
        let (old, new) = match ends {
            (Ok(old), Ok(new)) => (old, new),
            (Err(why), _) | (_, Err(why)) => {
                self.leave_unanswered(&boundary.old.version, &boundary.new.version, why);
                return Ok(());
            }
        };
        let day = day_of(project, &boundary.new.version);
        self.search(with_enough_runs(setup, series), day, &old, &new)
            .await
    }

    /// `newest` is the record of the newest release, which is affected.
    pub async fn on_default_branch(
        &mut self,
        setup: &Setup,
        project: &Project,
        series: &Series,
        newest: &Summary,
    ) -> Result<()> {
        let mirror = &self.repository.mirror;
        let (name, commit) = mirror.default_branch().await?;
        let old = match self.end_at(newest).await? {
            Ok(old) => old,
            Err(why) => {
                self.leave_unanswered(&newest.version, &name, why);
                return Ok(());
            }
        };
        let day = day_of(project, &newest.version).max(Some(mirror.date(&commit).await?));
        let new = End {
            name,
            commit,
            release: None,
        };
        self.search(with_enough_runs(setup, series), day, &old, &new)
            .await
    }

    /// The commit of a release, or why there is none.
    async fn end_at(&self, release: &Summary) -> Result<Result<End, Hint>> {
        let (mirror, version) = (&self.repository.mirror, &release.version);
        let tags = mirror.tags().await?;
        let commit = match tag_of(&tags, &release.package, version) {
            Some(tag) => mirror.known(&format!("refs/tags/{tag}")).await,
            None => None,
        };
        let end = commit.map(|commit| End {
            name: version.to_string(),
            commit,
            release: Some(release.clone()),
        });
        Ok(end.ok_or(hint![
            format!("the repository has no tag for {version}"),
            at_terminal("; name two commits with `probe bisect NAME --git URL@A..B`")
        ]))
    }

    async fn search(
        &mut self,
        setup: Setup,
        day: Option<jiff::Timestamp>,
        old: &End,
        new: &End,
    ) -> Result<()> {
        let (package, probe) = (setup.experiment.package.clone(), setup.probe.name.clone());
        let mut search = CommitSearch {
            runner: self.runner,
            repository: self.repository,
            setup,
            day,
            trials: self.trials,
        };
        let content = match (search.between(old, new).await?, &old.release) {
            (Searched::Found(change), _) => {
                self.findings.commits.push(CommitChange::clone(&change));
                NoteContent::Commit { change }
            }
            (Searched::NoChange(record), Some(newest)) => {
                let affected = AffectedBranch {
                    branch: new.name.clone(),
                    commit: new.commit.clone(),
                    after: newest.version.clone(),
                    probe: probe.clone(),
                    python: record.python,
                    record: record.id.clone(),
                };
                self.findings.affected_branches.push(affected.clone());
                NoteContent::Branch { affected }
            }
            (Searched::NoChange(record), None) => {
                self.leave_unanswered(
                    &old.name,
                    &new.name,
                    format!("both are {}; widen the range", record.outcome),
                );
                return Ok(());
            }
            (Searched::Undecided(why), _) => {
                self.leave_unanswered(&old.name, &new.name, why);
                return Ok(());
            }
        };
        self.store.add_note_once(&Note {
            package,
            probe,
            content,
        })
    }

    fn leave_unanswered(&mut self, from: &impl ToString, to: &impl ToString, why: impl Into<Hint>) {
        self.findings.unanswered.push(Unanswered {
            from: from.to_string(),
            to: to.to_string(),
            why: why.into(),
        });
    }
}

fn day_of(project: &Project, version: &Version) -> Option<jiff::Timestamp> {
    project.release(version).ok()?.uploaded
}

fn with_enough_runs(setup: &Setup, series: &Series) -> Setup {
    let mut setup = setup.clone();
    setup.runs = setup.runs.max(series.flakiness.runs_to_make());
    setup
}

/// The record of the index's newest release, if the series has it as affected.
pub fn affected_newest<'a>(project: &Project, series: &'a Series) -> Option<&'a Summary> {
    let (version, cell) = series.cells.last_key_value()?;
    let newest = project.line(version.any_prerelease()).pop()?;
    (newest.version == *version && cell.summary.shows_bug() == Some(true)).then_some(&cell.summary)
}

/// Searches between the two refs of `URL@A..B`.
pub async fn between_refs(
    parts: SearchParts<'_>,
    request: &TrialRequest,
    location: &Location,
    trials: &mut Vec<FinishedTrial>,
) -> Result<CommitFindings> {
    let Some([from, to]) = location.range() else {
        return Err(usage(
            "`bisect --git` takes two refs",
            "write it as URL@A..B; to go on from releases, use --commits --repo URL",
        ));
    };
    let repository = update(
        parts.fetcher,
        Remote::trusted(&location.url),
        Some(location),
    )
    .await?;
    let mirror = &repository.mirror;
    let mut old = End {
        name: from.into(),
        commit: mirror.resolve(from).await?,
        release: None,
    };
    let mut new = End {
        name: to.into(),
        commit: mirror.resolve(to).await?,
        release: None,
    };
    if old.commit != new.commit && mirror.is_ancestor(&new.commit, &old.commit).await {
        parts.events.note(format!(
            "{to} comes before {from}, so the search is of {to}..{from}"
        ));
        std::mem::swap(&mut old, &mut new);
    }
    let day = Some(mirror.date(&new.commit).await?);
    let columns = parts.planner.columns(request, None, &[]).await?;
    let mut findings = CommitFindings::default();
    let mut finder = CommitFinder {
        runner: parts.runner,
        store: parts.store,
        repository: &repository,
        findings: &mut findings,
        trials,
    };
    for setup in parts
        .planner
        .setups(request, &columns, Operation::Bisect)
        .await?
    {
        finder.search(setup, day, &old, &new).await?;
    }
    Ok(findings)
}
