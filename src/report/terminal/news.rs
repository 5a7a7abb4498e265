//! The changes that `recheck` found.

use crate::model::evidence::changes::{Change, ChangeKind};
use crate::model::evidence::crossing::Responsible;
use crate::ops::releases::recheck::RecheckResult;
use crate::report::escape::one_line;
use crate::report::wording::commit_words;
use crate::report::wording::words;

pub fn recheck(result: &RecheckResult) -> String {
    let mut text = String::new();
    for found in &result.changes {
        text += &format!("{}\n", change(found));
        for caution in &found.cautions {
            text += &format!("  caution: {}\n", one_line(&words::caution(caution)));
        }
    }
    text + &commit_words::findings(&result.commits)
}

fn change(change: &Change) -> String {
    let Change {
        package,
        probe,
        python,
        ..
    } = change;
    format!(
        "{package} {} on Python {python}: {}",
        one_line(probe),
        what_and_when(change)
    )
}

fn what_and_when(change: &Change) -> String {
    let Change { version, after, .. } = change;
    let symptoms = one_line(&words::list(&change.symptoms));
    let what = match change.kind {
        ChangeKind::Fixed => "fixed".into(),
        ChangeKind::Changed => "changed (not known to be a fix)".into(),
        ChangeKind::Regressed => "regressed".into(),
        ChangeKind::PartlyFixed => format!("partly fixed ({symptoms} gone)"),
        ChangeKind::NewSymptom => format!("new symptom ({symptoms})"),
        ChangeKind::Blocked => "blocked".into(),
        ChangeKind::WorkaroundBroken => "workaround broken".into(),
        ChangeKind::Conditional => {
            return format!(
                "seen on {version}; the bug is conditional, \
                 so the clean runs of {after} did not rule it out"
            );
        }
    };
    let differences = change
        .cause
        .as_ref()
        .map(|cause| words::brief_list(&cause.differences));
    let named = match differences {
        Some(differences) if !differences.is_empty() => format!(" ({differences})"),
        _ => String::new(),
    };
    match change.cause.as_ref().map(|cause| cause.responsible) {
        _ if version == after => {
            format!("{what} on {version}, by a change in its dependencies or base{named}")
        }
        Some(Responsible::Dependency) => {
            format!("{what} by a change in a dependency{named}, between {after} and {version}")
        }
        Some(Responsible::Unknown) => format!(
            "{what} between {after} and {version}, \
             but the dependencies differ too and may be the cause{named}"
        ),
        _ if change.untested.is_empty() => format!("{what} in {version}"),
        _ => format!(
            "{what} by {version}, after {after} (no verdict on {})",
            words::brief_list(&change.untested)
        ),
    }
}
