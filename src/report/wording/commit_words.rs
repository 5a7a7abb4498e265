//! What a search of commits found, as sentences.

use std::collections::BTreeSet;

use crate::model::digest::short;
use crate::model::evidence::commit_change::{AffectedBranch, CommitChange, CommitKind};
use crate::model::evidence::gather::Evidence;
use crate::model::hint::Reader;
use crate::ops::causes::commits::{CommitFindings, Unanswered};
use crate::report::escape::{code, markdown};
use crate::report::escape::{one_line, shortened, visible};
use crate::report::wording::words;

fn quoted_subject(change: &CommitChange) -> String {
    one_line(&format!("\"{}\"", shortened(&change.subject, 120)))
}

/// Its hash and subject.
pub fn commit(change: &CommitChange) -> String {
    format!("{} {}", short(&change.commit), quoted_subject(change))
}

/// Sets each subject as code in a page of Markdown, where `@name` and `#12` would notify people.
pub fn with_subjects_as_code(mut page: String, evidence: &Evidence) -> String {
    for subject in BTreeSet::from_iter(
        evidence
            .commits
            .iter()
            .map(|found| quoted_subject(&found.change)),
    ) {
        page = page.replace(&markdown(&subject), &code(&subject));
    }
    page
}

pub fn change(change: &CommitChange) -> String {
    let CommitChange { from, to, .. } = change;
    let what = match change.kind {
        CommitKind::Introduced => "introduced",
        CommitKind::Fixed => "fixed",
        CommitKind::Changed => "changed",
    };
    let which = match &change.untested[..] {
        [] => commit(change),
        others => format!(
            "one of {} commits, which could not be told apart: {}, or {}",
            others.len() + 1,
            words::list(others.iter().map(|other| short(other))),
            commit(change)
        ),
    };
    let mut sentence = match (change.missing, change.unreleased) {
        (true, _) => format!("{what} in {to}, which lacks a commit that {from} has: {which}"),
        (false, true) => format!("{what} on {to} by {which}, not yet released"),
        (false, false) => format!("{what} between {from} and {to} by {which}"),
    };
    if let Some(merge) = &change.merge {
        sentence += &format!("; merged by {}", short(merge));
    }
    let differences = words::brief_list(&change.differences);
    if change.only_dependencies {
        sentence +=
            &format!("; it changes no code, and only moves a dependency's bound ({differences})");
    } else if !change.differences.is_empty() {
        sentence += &format!("; its dependencies differ too, and may be the cause ({differences})");
    }
    one_line(&sentence)
}

pub fn affected_branch(affected: &AffectedBranch) -> String {
    one_line(&format!(
        "still on {}, at commit {}",
        affected.branch,
        short(&affected.commit)
    ))
}

pub fn unanswered(Unanswered { from, to, why }: &Unanswered) -> String {
    let why = why.words(Reader::Terminal).replace('\n', "\n  ");
    visible(&format!("no commit found between {from} and {to}: {why}"))
}

/// For the terminal.
pub fn findings(findings: &CommitFindings) -> String {
    let mut text = String::new();
    for found in &findings.commits {
        text += &format!(
            "{} on Python {}: {}\n",
            one_line(&found.probe),
            found.python,
            change(found)
        );
        if let Some(url) = &found.url {
            text += &format!("  {url}\n");
        }
    }
    for affected in &findings.affected_branches {
        text += &format!(
            "{} on Python {}: {}\n",
            one_line(&affected.probe),
            affected.python,
            affected_branch(affected)
        );
    }
    for search in &findings.unanswered {
        text += &format!("{}\n", unanswered(search));
    }
    text
}
