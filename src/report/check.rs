//! What a check found, for a terminal and for a pull request.

use crate::model::change::verdict::{CheckReason, CheckResult, Checked};
use crate::model::digest::short;
use crate::ops::check::operation::ChangeCheck;
use crate::report::comment::no_answer::why_it_does_not_count;
use crate::report::escape::{code, fenced, markdown, one_line, shortened, visible};
use crate::report::wording::range_words::shortfall;
use crate::report::wording::words::count;

/// With these, a comment always fits GitHub's limit.
const MOST_SHOWN: usize = 40;
const LONGEST_LINE: usize = 300;

pub fn explanation(reason: CheckReason, package: &str) -> String {
    match reason {
        CheckReason::FailsOnlyBefore => "It fails without the change, and passes with it.",
        CheckReason::StillFails => "It fails with the change too.",
        CheckReason::FailsOtherwise => "With the change it goes wrong in another way.",
        CheckReason::FailsOnlyAfter => "It passes without the change, and fails with it.",
        CheckReason::Hidden => "The error is still raised, and a handler that the change adds swallows it. If that is right, let the example assert its result.",
        CheckReason::NeverFails => "Nothing fails without the change, so this does not show that the change is needed.",
        CheckReason::NeedsANewName => "Without the change it fails only for a name that the change adds, which proves little.",
        CheckReason::NeedsNetwork => "It needs the network, which the sandbox lacks.",
        CheckReason::Flaky => "It comes and goes with nothing changed, so chance may explain the difference.",
        CheckReason::NotRun => "pytest skips it, expects it to fail, or does not find it.",
        CheckReason::CannotRunBefore => "Without the change it neither shows the problem nor runs properly.",
        CheckReason::CannotRunAfter => "It cannot be run with the change.",
        CheckReason::NothingToLookFor => "Nothing says what goes wrong, such as an error or an output.",
        CheckReason::NoExample => "The report has no example that can be run.",
        CheckReason::NoTest => "The change adds no test, and edits none.",
        CheckReason::OutOfTime => "The time ran out.",
        CheckReason::Shortfall(why) => return format!("The problem no longer shows, but {}.", shortfall(why)),
        CheckReason::Doubt(doubt) => return why_it_does_not_count(doubt, package),
    }
    .into()
}

fn headline(check: &ChangeCheck) -> String {
    let result = check.result();
    let alike = check
        .checked
        .iter()
        .filter(|it| it.reason.result() == result)
        .count();
    let share = format!("{alike} of {}", count(check.checked.len(), "test"));
    match (result, check.is_of_own_tests) {
        (CheckResult::Fixes, true) => {
            "The change's tests fail without it, and pass with it.".into()
        }
        (CheckResult::Fixes, false) => "The change fixes it.".into(),
        (CheckResult::DoesNotFix, true) => {
            format!("The change does not make its tests pass ({share}).")
        }
        (CheckResult::DoesNotFix, false) => "The change does not fix it.".into(),
        (CheckResult::PassesWithoutTheChange, true) => {
            format!("Tests of the change pass without it ({share}).")
        }
        (CheckResult::PassesWithoutTheChange, false) => {
            "The example passes without the change.".into()
        }
        (CheckResult::Inconclusive, _) => {
            "I could not tell whether the change fixes anything.".into()
        }
    }
}

fn brief(text: &str) -> String {
    shortened(&one_line(text), LONGEST_LINE)
}

fn quoted(checked: &Checked) -> Vec<String> {
    let sides = [
        ("without: ", &checked.before),
        ("with:    ", &checked.after),
    ];
    let lines = sides
        .into_iter()
        .filter_map(|(side, line)| Some(format!("{side}{}", brief(line.as_ref()?))));
    lines.collect()
}

/// The worst first, and then how many are left out.
fn shown(check: &ChangeCheck) -> (Vec<&Checked>, Option<String>) {
    let mut all = Vec::from_iter(&check.checked);
    all.sort_by_key(|it| it.reason.result());
    let more = (all.len() > MOST_SHOWN).then(|| format!("… and {} more", all.len() - MOST_SHOWN));
    all.truncate(MOST_SHOWN);
    (all, more)
}

fn compared(check: &ChangeCheck) -> String {
    let (base, commit) = (brief(&check.base_ref), short(&check.base_commit));
    let base = if check.base_commit.starts_with(&base) {
        commit.into()
    } else {
        format!("{base} ({commit})")
    };
    match check.changed_files {
        0 => format!("The working tree adds nothing to {base}."),
        files => format!(
            "Compared {base} with the working tree ({} changed), on the same dependencies.",
            count(files, "file")
        ),
    }
}

pub fn text(check: &ChangeCheck) -> String {
    let ((all, more), mut lines) = (shown(check), vec![headline(check)]);
    for checked in all {
        let (result, why) = (
            checked.reason.result(),
            explanation(checked.reason, &check.project),
        );
        lines.push(format!("- {}: {result}. {why}", brief(&checked.name)));
        lines.extend(quoted(checked).iter().map(|line| format!("    {line}")));
    }
    lines.extend(more);
    lines.push(compared(check));
    visible(&lines.join("\n")) + "\n"
}

pub fn comment(check: &ChangeCheck) -> String {
    let ((all, more), mut blocks) = (shown(check), vec![format!("**{}**\n", headline(check))]);
    for checked in all {
        let (why, lines) = (
            explanation(checked.reason, &markdown(&check.project)),
            quoted(checked),
        );
        blocks.push(format!("{}: {why}\n", code(&brief(&checked.name))));
        blocks.extend((!lines.is_empty()).then(|| fenced("text", &lines.join("\n"))));
    }
    blocks.extend(more.map(|line| line + "\n"));
    blocks.push(markdown(&compared(check)) + "\n");
    visible(&blocks.join("\n"))
}
