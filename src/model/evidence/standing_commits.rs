//! Which of a store's notes on commits still hold, by the records beside them.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::evidence::commit_change::{AffectedBranch, CommitChange, CommitKind};
use crate::model::evidence::history::History;
use crate::model::evidence::note::NoteContent;
use crate::model::evidence::series::{Boundary, Series};
use crate::model::evidence::summary::Summary;
use crate::model::package::python::Python;
use crate::model::package::repository_links::commit_page;
use crate::model::trial::record::Unreleased;

/// A change, with the record of its commit.
#[derive(Clone, Debug)]
pub struct ProvenCommit {
    pub change: CommitChange,
    pub record: Summary,
}

fn is_of_commit(record: &Summary, wanted: &str) -> bool {
    matches!(&record.unreleased, Some(Unreleased::Git { commit, .. }) if commit == wanted)
}

/// The changes in a history's notes that their records bear out, the latest last.
fn proven_commits(history: &History, clean_runs_needed: u32) -> Vec<ProvenCommit> {
    let verdict = |record: &Summary| {
        let has_enough_runs = record.runs >= clean_runs_needed;
        record.shows_bug().filter(|shows| *shows || has_enough_runs)
    };
    let mut proven = Vec::new();
    for note in &history.notes {
        if let NoteContent::Commit { change } = &note.content
            && let [Some(before), Some(own)] = change.records.each_ref().map(|id| history.find(id))
            && is_of_commit(own, &change.commit)
            && verdict(own) == Some(change.is_affected())
            && verdict(before) == Some(!change.is_affected())
        {
            let mut change = CommitChange::clone(change);
            if change.kind != CommitKind::Introduced {
                let (affected, clean) = if change.missing {
                    (own, before)
                } else {
                    (before, own)
                };
                change.kind = CommitKind::of_ending(affected, clean);
            }
            // A note may be a stranger's, so its link is made afresh.
            change.url = change.url.and_then(|url| commit_page(&url, &change.commit));
            proven.push(ProvenCommit {
                change,
                record: own.clone(),
            });
        }
    }
    proven.sort_by_key(|found| {
        (
            found.record.checked_at,
            std::cmp::Reverse(found.change.untested.len()),
        )
    });
    proven
}

/// The branches in a history's notes that their records show to be affected, the latest last.
fn affected_branches(history: &History) -> Vec<(AffectedBranch, Summary)> {
    let mut affected = Vec::new();
    for note in &history.notes {
        if let NoteContent::Branch { affected: branch } = &note.content
            && let Some(record) = history.find(&branch.record)
            && is_of_commit(record, &branch.commit)
            && record.shows_bug() == Some(true)
        {
            affected.push((branch.clone(), record.clone()));
        }
    }
    affected.sort_by_key(|(_, record)| record.checked_at);
    affected
}

/// The latest answer of each search of commits that the releases' own records still call for.
pub fn standing_commits(
    history: &History,
    like: &Summary,
    series: &BTreeMap<Python, Series>,
) -> (Vec<ProvenCommit>, Vec<AffectedBranch>) {
    let is_current = |record: &Summary| record.identity.family == like.identity.family;
    let is_newest_and_affected = |python, release: &str| {
        let newest = series
            .get(&python)
            .and_then(|series| series.cells.last_key_value());
        newest.is_some_and(|(version, cell)| {
            version.to_string() == release && cell.state.is_affected()
        })
    };
    let needed = series
        .values()
        .map(|series| series.flakiness.clean_runs_needed())
        .max();
    let mut commits = BTreeMap::new();
    for found in proven_commits(history, needed.unwrap_or(1)) {
        let CommitChange {
            from, to, python, ..
        } = found.change.clone();
        let boundaries = series
            .get(&python)
            .map(Series::boundaries)
            .unwrap_or_default();
        let is_its_bound = |Boundary { old, new }: &Boundary| {
            old.version.to_string() == from && new.version.to_string() == to
        };
        let stands = match found.change.unreleased {
            true => is_newest_and_affected(python, &from),
            false => !found.change.of_releases || boundaries.iter().any(is_its_bound),
        };
        if stands && is_current(&found.record) {
            commits.insert((python, found.change.release_before(), from, to), found);
        }
    }
    let mut branches = BTreeMap::new();
    for (affected, record) in affected_branches(history) {
        if is_current(&record)
            && is_newest_and_affected(affected.python, &affected.after.to_string())
        {
            let key = (
                affected.python,
                Some(affected.after.clone()),
                affected.after.to_string(),
                affected.branch.clone(),
            );
            // Of a fix and a later sight of the bug on one branch, the later one stands.
            if commits
                .get(&key)
                .is_none_or(|fix| fix.record.checked_at < record.checked_at)
            {
                commits.remove(&key);
                branches.insert(affected.python, affected);
            }
        }
    }
    (
        without_repeats(commits.into_values().collect()),
        branches.into_values().collect(),
    )
}

/// A commit that was found between releases need not be given for two refs as well.
fn without_repeats(mut commits: Vec<ProvenCommit>) -> Vec<ProvenCommit> {
    let key = |change: &CommitChange| (change.commit.clone(), change.python);
    let of_releases = commits.iter().filter(|found| found.change.of_releases);
    let mut given = BTreeSet::from_iter(of_releases.map(|found| key(&found.change)));
    commits.retain(|found| found.change.of_releases || given.insert(key(&found.change)));
    commits
}
