//! Why a comment cannot tell, in a sentence.

use crate::model::conclusion::obstacle::Obstacle;
use crate::model::evidence::summary::Summary;
use crate::model::evidence::triaged::Doubt;
use crate::report::escape::{code, markdown, shortened};

fn quoted(text: &str) -> String {
    code(shortened(text.lines().next().unwrap_or_default(), 160).trim_end_matches('.'))
}

pub fn why_it_does_not_count(doubt: Doubt, package: &str) -> String {
    match doubt {
        Doubt::NotTiedToTheReport => "The example shows a failure, but nothing ties it to what the report describes.".into(),
        Doubt::OnlyACheck => "The example's own check fails on every release that I tried, so it may expect what was never so.".into(),
        Doubt::NoSymptomGiven => "Its test fails, but the report does not say that this is the problem.".into(),
        Doubt::PackageNotUsed => format!("The example never imports {package}, so this may have nothing to do with it."),
        Doubt::AlwaysPrinted => format!("The example prints that text itself, whatever {package} does."),
        Doubt::MadeByTheExample => format!("The example does this by itself, whatever {package} does."),
        Doubt::PatchMayMatter => format!("The example replaces some of {package}'s code, and goes another way without that."),
        Doubt::MayAssertTheBug => "The example's own check fails on some releases, and I cannot tell if it holds the right behaviour or the wrong one.".into(),
        Doubt::CheckPasses => "The example's own check passes, and I cannot tell if it holds the right behaviour or the wrong one.".into(),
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
        Doubt::RaisedByTheExample => format!("The traceback ends in the example's own lines, so this may not be {package}'s doing, and no release that I tried is free of it."),
        Doubt::ErrorMayBeWanted => "The report does not clearly call that error a fault, and no later release runs the example cleanly.".into(),
        Doubt::ErrorIsNotQuoted => "It fails, but the report does not show this error, and no later release runs the example cleanly.".into(),
        Doubt::OutputMayBeRight => "It prints what the report quotes, but I cannot tell if that is the problem, and no later release prints otherwise.".into(),
        Doubt::CausedByTheStandIn => "I had to stand in for the language model, and this comes and goes with what my stand-in replies.".into(),
        Doubt::MayBeTheStandIn => "I had to stand in for the language model, and its replies may cause this: no release that I tried is free of it.".into(),
        Doubt::SeveralOutputs => "Several of its outputs change in later releases, and the report does not say which is wrong.".into(),
    }
}

pub fn why(obstacle: Obstacle, subject: &Summary) -> String {
    let error = subject.course.error.as_deref().map(quoted);
    let blocked = subject
        .blocked
        .as_ref()
        .map(|blocked| quoted(&blocked.detail));
    match obstacle {
        Obstacle::Doubt(doubt) => why_it_does_not_count(doubt, &markdown(&subject.package)),
        Obstacle::CannotInstall => {
            "It cannot be installed here, together with what the example needs.".into()
        }
        Obstacle::NothingToLookFor => match error {
            Some(error) => format!(
                "It stops with {error}, but the report does not say if that is the problem."
            ),
            None => {
                "I found nothing in the report that a run can check, such as an error or an output."
                    .into()
            }
        },
        Obstacle::AnotherError => format!(
            "It stops with another error: {}.",
            error.unwrap_or_default()
        ),
        Obstacle::AnotherOutput => {
            "It prints neither the reported output nor the expected one.".into()
        }
        Obstacle::Blocked => format!("It does not get through: {}.", blocked.unwrap_or_default()),
        Obstacle::AnotherSystem => {
            "The problem does not show on Linux, and the report is about another system.".into()
        }
        Obstacle::NotSeen => {
            "The problem does not show, but my set-up may differ from yours in a way that matters."
                .into()
        }
    }
}
