//! Where a symptom began and what became of it, as a comment's sentences.

use crate::model::conclusion::conclude::Conclusion;
use crate::model::conclusion::dependencies::{DependencyCause, DependencyStep};
use crate::model::conclusion::lifetime::{Ending, Lifetime, Onset};
use crate::model::conclusion::status::Status;
use crate::model::digest::short;
use crate::model::evidence::commit_change::CommitChange;
use crate::model::evidence::crossing::Responsible;
use crate::model::evidence::finding::Bound;
use crate::report::escape::{code, markdown};
use crate::report::wording::range_words::shortfall;
use crate::report::wording::words::brief_list;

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

/// A clause, for a bound that is not known to be the package's doing.
fn whose(bound: &Bound) -> String {
    let differences = markdown(&brief_list(&bound.cause.differences));
    match bound.cause.responsible {
        Responsible::Package => String::new(),
        Responsible::Dependency => {
            format!(", because of a change in its dependencies ({differences})")
        }
        Responsible::Unknown => format!(", though its dependencies changed too ({differences})"),
    }
}

fn steps(cause: &DependencyCause, words: impl Fn(String, &DependencyStep) -> String) -> String {
    let each = cause
        .steps
        .iter()
        .map(|step| words(markdown(&step.name), step));
    Vec::from_iter(each).join(" and ")
}

/// Empty if nothing is known beyond the subject's own release.
pub fn since(conclusion: &Conclusion, lifetime: &Lifetime) -> String {
    let subject = &conclusion.subject;
    let first = &lifetime.range.first_affected;
    let (start, change) = match &lifetime.onset {
        Onset::Release(start, change) => (start, change),
        Onset::NotFound if *first < subject.version => {
            return format!(
                "It goes back to {} {first} at least.",
                markdown(&subject.package)
            );
        }
        Onset::NotFound => return String::new(),
        Onset::Dependency(cause) => {
            let culprits = steps(cause, |name, step| {
                let from = if step.is_adjacent { "since" } else { "by" };
                format!(
                    "{name} {from} {} ({} is fine)",
                    step.affected, step.unaffected
                )
            });
            return format!("It comes from a dependency: {culprits}.");
        }
    };
    let (clean, whose) = (&start.unaffected, whose(start));
    let release = match *first == subject.version {
        true => "that release".into(),
        false => first.to_string(),
    };
    let before = match start.shortfall {
        Some(why) => format!(" In {clean} {}.", shortfall(why)),
        None if conclusion.status == Status::Confirmed => format!(" The example works in {clean}."),
        None => String::new(),
    };
    let began = match change {
        _ if subject.version < *clean && subject.shows_bug() == Some(true) => {
            format!("It is gone in {clean}, and back in {first}{whose}.")
        }
        _ if !start.is_adjacent => format!("It began after {clean} and by {first}{whose}."),
        Some(change) => format!("It began in {release}, {}{whose}.", commit(change)),
        None => format!("It began in {release}{whose}."),
    };
    began + &before
}

fn gone(end: &Bound) -> String {
    let sentence = format!("It is gone in {}{}.", end.unaffected, whose(end));
    match end.is_adjacent {
        true => sentence,
        false => format!(
            "{sentence} The change came in one of the releases after {}.",
            end.affected
        ),
    }
}

pub fn until(
    Conclusion {
        subject, evidence, ..
    }: &Conclusion,
    lifetime: &Lifetime,
) -> String {
    let last = &lifetime.range.last_affected;
    let branch = evidence
        .affected_branches
        .last()
        .map(|affected| code(&affected.branch));
    let and = |words: &str| {
        branch
            .as_ref()
            .map(|branch| format!(", and {words} {branch}"))
            .unwrap_or_default()
    };
    match &lifetime.ending {
        Ending::Fixed(end, Some(change)) => {
            format!("It is fixed in {}, {}.", end.unaffected, commit(change))
        }
        Ending::Fixed(end, None) if end.is_adjacent => {
            format!("It is fixed in {}.", end.unaffected)
        }
        Ending::Fixed(end, None) | Ending::Gone(end) => gone(end),
        Ending::Differs(end, why) => format!(
            "It does not show in {}{}, but that may be no fix: {}.",
            end.unaffected,
            whose(end),
            shortfall(*why)
        ),
        Ending::GoneOnAnotherPython(clean) => format!(
            "It is gone in {} on Python {}, which may be the release's doing or Python's.",
            clean.version, clean.python
        ),
        Ending::Dependency(cause) => {
            let culprits = steps(cause, |name, step| {
                format!("{name} {} ({} has it)", step.unaffected, step.affected)
            });
            format!(
                "A newer dependency ends it, even on {} {last}: {culprits}.",
                markdown(&subject.package)
            )
        }
        Ending::FixNotReleased(change) => {
            format!(
                "It is fixed on {}, {}, but not yet released.",
                code(&change.to),
                commit(change)
            )
        }
        Ending::TooFewRuns(newest) => format!(
            "It is there up to {last}. {} was clean in {} runs, too few for something that comes and goes.",
            newest.version, newest.runs
        ),
        Ending::CannotInstall(newest) => {
            format!(
                "It is there up to {last}. I could not install {newest} beside the same packages."
            )
        }
        Ending::NoVerdict(newest) => format!(
            "It is there up to {last}. On {} the example goes another way, so I cannot say if it is fixed.",
            newest.version
        ),
        Ending::NotTested(newest) => {
            format!(
                "It is there up to {last}. I did not get to the newest release, {newest}, in the same set-up."
            )
        }
        Ending::InNewestRelease if *last == subject.version => {
            format!(
                "That is the newest release, so there is no fix yet{}.",
                and("it is on")
            )
        }
        Ending::InNewestRelease => format!(
            "It is still there in the newest release, {last}{}.",
            and("on")
        ),
        Ending::InNewestTested if *last == subject.version => {
            format!("I tried no later release{}.", and("it is on"))
        }
        Ending::InNewestTested => {
            format!(
                "It is still there in {last}, the newest release that I tried{}.",
                and("on")
            )
        }
    }
}
