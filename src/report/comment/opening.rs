//! A comment's first two lines: real or not and since when, then what fixes it or why that is unknown.

use crate::model::conclusion::conclude::Conclusion;
use crate::model::conclusion::status::Status;
use crate::model::trial::outcome::Outcome;
use crate::report::comment::no_answer;
use crate::report::comment::since_and_until::{since, until};
use crate::report::escape::{code, markdown, shortened};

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
        Status::Changed => "Reproduced, and it has since changed.".into(),
        _ => "Confirmed.".into(),
    };
    let first = format!("**{heading}** {}", where_it_was_seen(conclusion, &place));
    let Some(lifetime) = lifetime else {
        return first;
    };
    let first = format!("{first} {}", since(conclusion, lifetime));
    format!("{}\n{}", first.trim_end(), until(conclusion, lifetime))
}
