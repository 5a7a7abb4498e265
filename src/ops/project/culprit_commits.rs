//! From a culprit's two releases to the commit between them, in the culprit's own repository.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::{Context, Result};

use crate::model::failure::usage;
use crate::model::folder::suite_run::Tests;
use crate::model::package::lock::TREE_ENDING;
use crate::model::package::release_tags::tag_of;
use crate::model::package::repository_links::commit_page;
use crate::model::package::requirement::Requirement;
use crate::model::search::commits::{self, Answers, Step};
use crate::model::search::culprits::{Cause, sample};
use crate::model::trial::record::Unreleased;
use crate::ops::causes::commits::{CommitRequest, open_repository};
use crate::ops::project::mixtures::{ProjectMixtures, python_in};
use crate::ops::project::result::CulpritCommit;
use crate::python::index::interface::find_project;
use crate::trial::folder_code::OwnPackage;
use crate::trial::unreleased::UnreleasedCode;

impl ProjectMixtures<'_> {
    /// Whether `tests` fail with `code` in place of the cause's first member. `None` if there is no telling.
    async fn fail_with(
        &self,
        code: UnreleasedCode,
        cause: &Cause,
        tests: &Tests,
    ) -> Result<Option<bool>> {
        let name = &cause.members[0].name;
        let mixture = code.file.trim_end_matches(TREE_ENDING).to_owned();
        let mut trial = self
            .trial(
                python_in(&cause.bad),
                Vec::new(),
                &BTreeSet::from_iter(cause.bad.keys().cloned()),
            )
            .await?;
        trial.setup.experiment.require(name.parse().ok().as_ref());
        let own = Rc::make_mut(
            trial
                .code
                .as_mut()
                .context("a project is unreleased code")?,
        );
        if let (Unreleased::Folder { packages, .. }, Some(folder)) =
            (&mut own.unreleased, &mut own.folder)
        {
            packages.extend(
                code.unreleased
                    .tree_of(name)
                    .map(|tree| (name.clone(), tree)),
            );
            folder.packages.insert(
                name.clone(),
                OwnPackage {
                    file: code.file,
                    content: code.content,
                },
            );
        }
        let pins = cause
            .bad
            .iter()
            .map(|(name, it)| Requirement::pin(name, it));
        let locked = self
            .parts
            .runner
            .lock_preferring(trial, pins.collect())
            .await?;
        let Ok(runs) = self
            .run_locked(locked, mixture, &self.selection(tests), 1)
            .await?
        else {
            return Ok(None);
        };
        let fails = tests.iter().any(|test| runs[0].failure_of(test).is_some());
        Ok((fails || tests.is_subset(&runs[0].passed)).then_some(fails))
    }

    pub async fn commit_of(&self, cause: &Cause, request: &CommitRequest) -> Result<CulpritCommit> {
        let (culprit, parts, tests) = (&cause.members[0], self.parts, sample(&cause.tests));
        let project = find_project(parts.index, &culprit.name).await?;
        let repository = open_repository(
            parts.index,
            parts.fetcher,
            &project,
            request.repository.as_ref(),
        )
        .await?;
        let (mirror, mut ends) = (&repository.mirror, Vec::new());
        let tags = mirror.tags().await?;
        for version in [&culprit.from, &culprit.to] {
            let tag = tag_of(&tags, &culprit.name, version);
            let tag =
                tag.ok_or_else(|| usage(format!("its repository has no tag for {version}"), ""))?;
            ends.push(mirror.resolve(tag).await?);
        }
        let ancestry = mirror.ancestry([&ends[0], &ends[1]]).await?;
        let hashes = &ancestry.hashes;
        let position = |end: &String| {
            hashes
                .iter()
                .position(|it| it == end)
                .context("git left out a commit")
        };
        let (from, to, mut answers) = (position(&ends[0])?, position(&ends[1])?, Answers::new());
        loop {
            match commits::next(&ancestry.graph, from, to, &answers) {
                Step::Test(at) => {
                    let (commit, subdirectory) = (&hashes[at], repository.subdirectory.clone());
                    let code = UnreleasedCode::of_commit(
                        mirror,
                        &culprit.name,
                        commit,
                        commit,
                        subdirectory,
                        parts.events,
                    );
                    answers.insert(at, self.fail_with(code.await?, cause, &tests).await?);
                }
                Step::Found(flip) if answers[&to] == Some(true) && !flip.is_missing => {
                    let commit = hashes[flip.commit].clone();
                    return Ok(CulpritCommit {
                        subject: mirror.subject(&commit).await?,
                        url: commit_page(&mirror.remote.url, &commit),
                        untested: flip.untested.iter().map(|at| hashes[*at].clone()).collect(),
                        commit,
                    });
                }
                _ => {
                    return Err(usage(
                        "no commit between its two tags was seen to make the difference",
                        "",
                    ));
                }
            }
        }
    }
}
