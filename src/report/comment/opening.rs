//! A comment's first two lines: real or not and since when, then what fixes it or why that is unknown.

use pep440_rs::Version;

use crate::model::digest::short;
use crate::model::evidence::answer::{Answer, Status};
use crate::model::evidence::commit_change::{CommitChange, CommitKind};
use crate::model::evidence::crossing::{Cause, Responsible};
use crate::model::evidence::gather::Evidence;
use crate::model::evidence::ranges::Range;
use crate::model::evidence::triaged::Doubt;
use crate::model::probe::symptom::ReadyMade;
use crate::model::trial::outcome::{Outcome, Reason};
use crate::model::trial::record::Record;
use crate::model::trial::side_trial::Blame;
use crate::report::escape::{code, markdown, shortened};

pub struct Opening<'a> {
    pub evidence: &'a Evidence,
    pub answer: &'a Answer,
    /// Of the answer's subject.
    pub record: &'a Record,
}

/// The proved blame of a dependency whose newer release brings the bug, or takes it away.
pub fn blame_of(evidence: &Evidence) -> Option<&Blame> {
    let is_of_the_bug = |blame: &&Blame| {
        blame.after.outcome == Outcome::Reproduced && blame.before.outcome == Outcome::NotReproduced
    };
    evidence.blames().into_values().rfind(is_of_the_bug)
}

pub fn knows_only_the_wrong_output(record: &Record) -> bool {
    let claims = &record.probe.claims;
    let is_a_value = |symptom: &ReadyMade| {
        matches!(
            symptom,
            ReadyMade::Prints { .. } | ReadyMade::Transcript { .. }
        )
    };
    let has_failed = record
        .run_with_symptom()
        .is_some_and(|run| run.exit_code != 0);
    claims.should_print.is_none() && claims.ready_made().any(is_a_value) && !has_failed
}

fn commit(change: &CommitChange) -> String {
    let hash = code(short(&change.commit));
    let own = match &change.url {
        Some(url) if !url.contains([' ', '(', ')', '<', '>']) => format!("[{hash}]({url})"),
        _ => hash,
    };
    match (change.untested.len(), change.missing) {
        (_, true) => format!("which lacks commit {own}"),
        (0, _) => format!("with commit {own}"),
        (others, _) => format!("with commit {own} or one of {others} before it"),
    }
}

fn whose(cause: Option<&Cause>) -> &'static str {
    match cause.map(|cause| cause.responsible) {
        Some(Responsible::Package) => "",
        Some(Responsible::Dependency) => ", because of a change in its dependencies",
        _ => ", though its dependencies changed too",
    }
}

fn why_it_does_not_count(doubt: Doubt, package: &str) -> String {
    match doubt {
Doubt::NoSymptomGiven => "Its test fails, but the report does not say that this is the problem.".into(),
        Doubt::PackageNotUsed => format!("The example never imports {package}, so this may have nothing to do with it."),
        Doubt::AlwaysPrinted => format!("The example prints that text itself, whatever {package} does."),
        Doubt::OtherPlace => "The words are the same, but the error comes from another place than in the report.".into(),
        Doubt::OtherOutputsDiffer => "An earlier output differs from the report's, and that one may be the problem.".into(),
        Doubt::SandboxRefused => "My test has no network and few rights, and that alone makes the example fail.".into(),
        Doubt::OnlyRightOutputGiven => "No release that I tried prints the expected output, and the report does not show the wrong one.".into(),
        Doubt::MayBeWaiting => "It runs on in every release that I tried, so it may just be slow, or waiting for something.".into(),
        Doubt::MayBeRightOnLinux => "The report is about another system, and on Linux this output may be the right one.".into(),
Doubt::FailsOtherwise => "It fails before its check is reached, on every release that I tried.".into(),
        Doubt::MayBeOurRepairs => "I had to guess at its imports, and no release that I tried runs it cleanly.".into(),
        Doubt::PrintedElsewhere => "The example prints more than that, and I cannot tell which line is the wrong one.".into(),
        Doubt::MayBeTheMachine => "A missing file, module or server gives that error too, and no release that I tried is free of it.".into(),
        Doubt::OnlyTypeNamed => "The report names only the type of the error, so this may be another one.".into(),
        Doubt::RaisedByTheExample => format!("The error is raised in the example, not inside {package}, and no release that I tried is free of it."),
        Doubt::ErrorMayBeWanted => "The report does not clearly call that error a fault, and no later release is free of it.".into(),
        Doubt::SeveralOutputs => "Several of its outputs change in later releases, and the report does not say which is wrong.".into(),
    }
}

impl Opening<'_> {
    fn package(&self) -> String {
        markdown(&self.record.package)
    }

    /// The commit at the bound that follows `release`.
    fn commit_after(&self, release: Option<&Version>, kind: CommitKind) -> Option<&CommitChange> {
        let mut changes = self.evidence.commits.iter().map(|found| &found.change);
        changes.rfind(|change| change.kind == kind && change.release_before().as_ref() == release)
    }

    fn since(&self, range: &Range) -> String {
        let (package, first) = (self.package(), &range.first_affected);
        if let Some(blame) = blame_of(self.evidence) {
            let culprits = blame.culprits.iter().map(|culprit| {
                let from = if culprit.untested.is_empty() {
                    "since"
                } else {
                    "by"
                };
                format!(
                    "{} {from} {} ({} is fine)",
                    markdown(&culprit.name),
                    culprit.to,
                    culprit.from
                )
            });
            return format!(
                "It comes from a dependency: {}.",
                Vec::from_iter(culprits).join(" and ")
            );
        }
        let Some(clean) = &range.last_clean else {
            return match *first < self.answer.subject.version {
                true => format!("It goes back to {package} {first} at least."),
                false => String::new(),
            };
        };
        let whose = whose(range.introduced_cause.as_ref());
        let subject = &self.answer.subject;
        if subject.version < *clean && subject.shows_bug() == Some(true) {
            return format!("It is gone in {clean}, and back in {first}{whose}.");
        }
        let release = match *first == subject.version {
            true => "that release".into(),
            false => first.to_string(),
        };
        let it = match knows_only_the_wrong_output(self.record) {
            true => "This output",
            false => "It",
        };
        match self.commit_after(Some(clean), CommitKind::Introduced) {
            _ if range.untested_before().next().is_some() => {
                format!("{it} began after {clean} and by {first}{whose}.")
            }
            Some(change) => format!("{it} began in {release}, {}{whose}.", commit(change)),
            None => format!("{it} began in {release}{whose}."),
        }
    }

    fn fix(&self) -> String {
        let (Some(range), Some(clean)) = (&self.answer.range, &self.answer.first_clean) else {
            return self.lack_of_a_fix();
        };
        let (version, last) = (&clean.version, &range.last_affected);
        if let Some(python) = self.answer.other_python() {
            return format!(
                "It is gone in {version} on Python {python}. I did not find the release that ended it."
            );
        }
        let whose = whose(range.fixed_cause.as_ref());
        let verb = if whose.is_empty() { "fixed" } else { "gone" };
        match self.commit_after(Some(last), CommitKind::Fixed) {
            _ if range.untested_after().next().is_some() => {
                format!(
                    "It is gone in {version}{whose}. The change came in one of the releases after {last}."
                )
            }
            Some(change) => format!("It is {verb} in {version}, {}{whose}.", commit(change)),
            None => format!("It is {verb} in {version}{whose}."),
        }
    }

    fn lack_of_a_fix(&self) -> String {
        let newest = &self.answer.newest;
        let last = self
            .answer
            .range
            .as_ref()
            .map_or(&newest.version, |range| &range.last_affected);
        let known = self
            .evidence
            .triaged
            .as_ref()
            .map(|(triaged, _)| &triaged.newest);
        if let Some(change) = self
            .commit_after(Some(last), CommitKind::Fixed)
            .filter(|change| change.unreleased)
        {
            return format!(
                "It is fixed on {}, {}, but not yet released.",
                code(&change.to),
                commit(change)
            );
        }
        let branch = self.evidence.affected_branches.last();
        let also = branch
            .map(|affected| format!(", and on {}", code(&affected.branch)))
            .unwrap_or_default();
        match known {
            _ if newest.version > *last && newest.shows_bug() == Some(false) => format!(
                "It is there up to {last}. {} was clean in {} runs, too few for a bug that comes and goes.",
                newest.version, newest.runs
            ),
            _ if newest.version > *last && newest.had_no_environment() => format!(
                "It is there up to {last}. I could not install {} beside the same packages.",
                newest.version
            ),
            _ if newest.version > *last => format!(
                "It is there up to {last}. On {} the example goes another way, so I cannot say if it is fixed.",
                newest.version
            ),
            Some(known) if known > last => {
                format!("It is there up to {last}. I did not get to the newest release, {known}.")
            }
            Some(known) if known == last && *last == self.answer.subject.version => format!(
                "That is the newest release, so there is no fix yet{}.",
                also.replace(", and", ", and it is")
            ),
            Some(known) if known == last => {
                format!("It is still there in the newest release, {last}{also}.")
            }
            _ => format!("It is still there in {last}, the newest release that I tried{also}."),
        }
    }

    fn why_there_is_no_answer(&self) -> String {
        let is_of_another_system = self
            .evidence
            .triaged
            .as_ref()
            .is_some_and(|(triaged, _)| triaged.is_of_another_system);
        let said = self
            .record
            .telling_run()
            .and_then(|run| Some(run.exception()?.gist()));
        let quoted = |text: &str| {
            code(shortened(text.lines().next().unwrap_or_default(), 160).trim_end_matches('.'))
        };
        match (&self.record.verdict.blocked, said) {
            _ if let Some(doubt) = self.answer.doubt => why_it_does_not_count(doubt, &self.package()),
            _ if self.record.runs.is_empty() => "It cannot be installed here, together with what the example needs.".into(),
            (_, Some(said)) if self.record.probe.claims.bug.is_empty() => {
                format!("It stops with {}, but the report does not say if that is the problem.", quoted(&said))
            }
            _ if self.record.probe.claims.bug.is_empty() => "It runs, but I could not tell from the report what to look for.".into(),
            (_, Some(said)) => format!("It stops with another error: {}.", quoted(&said)),
            (Some(blocked), _) if blocked.reason == Reason::UnexpectedOutput => "It prints neither the reported output nor the expected one.".into(),
            (Some(blocked), _) => format!("It does not get through: {}.", quoted(&blocked.detail)),
            _ if is_of_another_system => "The problem does not show on Linux, and the report is about another system.".into(),
            _ => "The problem does not show, but my set-up may differ from yours in a way that matters.".into(),
        }
    }

    pub fn lines(&self) -> [String; 2] {
        let Answer {
            status,
            subject,
            range,
            ..
        } = self.answer;
        let place = format!("{} {}", self.package(), subject.version);
        let since = range
            .as_ref()
            .map(|range| self.since(range))
            .unwrap_or_default();
        let seen = match range {
            _ if subject.outcome == Outcome::Conditional => {
                format!("I get this on {place}, in some runs.")
            }
            Some(range) if subject.shows_bug() != Some(true) => format!(
                "I get this on {} {}, though not on {}.",
                self.package(),
                range.last_affected,
                subject.version
            ),
            _ => format!("I get this on {place}."),
        };
        let [first, second] = match (status, range) {
            (Status::Confirmed, _) => [format!("**Confirmed.** {seen} {since}"), self.fix()],
            (Status::Fixed, _) => [
                format!("**Confirmed, and since fixed.** {seen} {since}"),
                self.fix(),
            ],
            (Status::NotReproduced, Some(_)) => {
                [format!("**Not on {place}.** {seen} {since}"), self.fix()]
            }
            (Status::NotReproduced, None) => [
                format!(
                    "**I could not reproduce this** on {place}, with Python {} on Linux.",
                    subject.python
                ),
                match &self.record.probe.claims.should_print {
                    Some(lines) if !lines.contains('\n') => format!(
                        "The example prints {}, as it should.",
                        code(&shortened(lines, 80))
                    ),
                    _ => "The example behaves as it should.".into(),
                },
            ],
            (Status::Inconclusive, Some(_)) => [
                format!(
                    "**I could not tell.** I get something like this on {place}, but it proves little."
                ),
                self.why_there_is_no_answer(),
            ],
            (Status::Inconclusive | Status::NeedsInfo, _) => [
                format!("**I could not tell.** I tried the example on {place}."),
                self.why_there_is_no_answer(),
            ],
        };
        [first.trim_end().to_owned(), second]
    }
}
