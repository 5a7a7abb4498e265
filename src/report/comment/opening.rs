//! A comment's first two lines: real or not and since when, then what fixes it or why that is unknown.

use crate::model::conclusion::conclude::Conclusion;
use crate::model::conclusion::lifetime::{Ending, Lifetime, Onset};
use crate::model::conclusion::status::Status;
use crate::model::evidence::summary::Summary;
use crate::model::trial::caution::CautionKind;
use crate::model::trial::facts::Owner;
use crate::model::trial::outcome::Outcome;
use crate::report::comment::error_source::where_it_comes_from;
use crate::report::comment::no_answer;
use crate::report::comment::since_and_until::{since, until};
use crate::report::escape::{code, markdown, shortened, with_code};

fn where_it_was_seen(conclusion: &Conclusion, place: &str) -> String {
    let subject = &conclusion.subject;
    match &conclusion.lifetime {
        _ if subject.outcome == Outcome::Conditional => {
            format!("I get this on {place}, in some runs.")
        }
        Some(lifetime) if subject.shows_bug() != Some(true) => format!(
            "I get this on {} {}, though not on {}.",
            markdown(&subject.package),
            lifetime.range.last_affected,
            subject.version
        ),
        _ => format!("I get this on {place}."),
    }
}

fn not_reproduced(Conclusion { subject, .. }: &Conclusion, place: &str) -> String {
    let second = match &subject.inputs.claims.should_print {
        Some(lines) if !lines.contains('\n') => {
            format!(
                "The example prints {}, as it should.",
                code(&shortened(lines, 80))
            )
        }
        _ => "The example behaves as it should.".into(),
    };
    format!(
        "**I could not reproduce this** on {place}, with Python {} on Linux.\n{second}",
        subject.python
    )
}

/// It passes no judgement, since an old fault, a mistake and a wish all look like this.
fn as_described(conclusion: &Conclusion, seen: &str) -> String {
    let subject = &conclusion.subject;
    let mut lines = vec![format!("**I see what you describe.** {seen}")];
    lines.push(match &conclusion.lifetime {
        Some(lifetime @ Lifetime { range, ending, .. }) => {
            let (first, last) = (&range.first_affected, &range.last_affected);
            let others = conclusion.evidence.cells().into_iter();
            let is_flaky = conclusion.evidence.clean_runs_needed > 1;
            let oldest = match *first < subject.version {
                true if is_flaky => format!("It comes and goes, as far back as {first} at least."),
                false if is_flaky => "It comes and goes.".into(),
                true => format!("It goes back to {first} at least, and no release that I tried runs the example without it."),
                false if others.count() > 1 => "No release that I tried runs the example without it.".into(),
                false => "I tried no other release.".into(),
            };
            match ending {
                Ending::InNewestRelease if *last == subject.version => format!("{oldest} {last} is the newest."),
                Ending::InNewestTested if *last == subject.version => oldest,
                _ => format!("{oldest} {}", until(conclusion, lifetime)),
            }
        }
        None => "I have no other release to compare it with.".into(),
    });
    lines.extend(conclusion.affected.as_ref().and_then(where_it_comes_from));
    lines.push("Whether that is as intended is for the maintainers to say.".into());
    lines.join("\n")
}

fn not_the_package(affected: &Summary) -> String {
    let package = markdown(&affected.package);
    let why = affected
        .cautions
        .iter()
        .find_map(|caution| match caution.kind {
            CautionKind::PackageNotLoaded => Some(format!("The example never imports {package}.")),
            CautionKind::MadeByTheExample | CautionKind::MadeByAPatch => {
                Some(with_code(&shortened(&caution.detail, 400)))
            }
            _ => None,
        });
    format!(
        "**I get this, but from the example and not from {package}.** I ran it on {package} {}.\n{}\n\
         If {package} does the same by itself, an example that shows that would let me check it.",
        affected.version,
        why.unwrap_or_default()
    )
}

/// For a release that differs, where neither the onset nor the ending tells of it.
fn other_release(conclusion: &Conclusion) -> Option<String> {
    let contrast = conclusion
        .contrast
        .as_ref()
        .filter(|_| conclusion.status == Status::Changed)?;
    let is_told = conclusion.lifetime.as_ref().is_some_and(|lifetime| {
        !matches!(lifetime.onset, Onset::NotFound)
            || lifetime.first_unaffected().is_some()
            || matches!(
                lifetime.ending,
                Ending::Dependency(_) | Ending::NoVerdict(_)
            )
    });
    let (version, python) = (&contrast.version, contrast.python);
    (!is_told).then(|| match contrast.shows_bug() {
        Some(_) => {
            format!("It does not show on {version} with Python {python}, in another set-up.")
        }
        None => format!("On {version} the example does something else."),
    })
}

pub fn opening(conclusion: &Conclusion) -> String {
    let Conclusion {
        subject, lifetime, ..
    } = conclusion;
    let place = format!("{} {}", markdown(&subject.package), subject.version);
    if let Some(obstacle) = conclusion.obstacle {
        let tried = match lifetime {
            Some(_) => format!("I get something like this on {place}, but it proves little."),
            None => format!("I tried the example on {place}."),
        };
        return format!(
            "**I could not tell.** {tried}\n{}",
            no_answer::why(obstacle, subject)
        );
    }
    let heading = match conclusion.status {
        Status::NotReproduced if lifetime.is_none() => return not_reproduced(conclusion, &place),
        Status::NotReproduced => format!("Not on {place}."),
        Status::Fixed => "Confirmed, and since fixed.".into(),
        Status::Confirmed => "Confirmed.".into(),
        Status::AsDescribed => {
            return as_described(conclusion, &where_it_was_seen(conclusion, &place));
        }
        Status::NotThePackage => {
            return not_the_package(conclusion.affected.as_ref().unwrap_or(subject));
        }
        _ => "I see what you describe, and it is not the same everywhere.".into(),
    };
    let first = format!("**{heading}** {}", where_it_was_seen(conclusion, &place));
    let mut lines = vec![first];
    if let Some(lifetime) = lifetime {
        lines[0] = format!("{} {}", lines[0], since(conclusion, lifetime))
            .trim_end()
            .into();
        lines.push(until(conclusion, lifetime));
    }
    lines.extend(other_release(conclusion));
    // The table would otherwise pass for a crash in the package.
    let is_of_the_example = |affected: &&Summary| {
        let mut origins = affected.course.origin.iter();
        origins.any(|it| {
            it.source.owner == Owner::Example
                && it
                    .error
                    .as_ref()
                    .is_some_and(|it| !it.starts_with("AssertionError"))
        })
    };
    lines.extend(
        conclusion
            .affected
            .as_ref()
            .filter(is_of_the_example)
            .and_then(where_it_comes_from),
    );
    lines.join("\n")
}
