//! What `bisect`, `blame` and `--vary` found out about a bug's cause, as sentences.

use crate::model::conclusion::conclude::Conclusion;
use crate::model::evidence::crossing::{Crossing, Responsible};
use crate::model::hint::{Hint, at_terminal, hint};
use crate::model::trial::outcome::OutcomeWithReason;
use crate::model::trial::side_trial::{Blame, Culprit};
use crate::report::wording::commit_words;
use crate::report::wording::words;
use crate::report::wording::words::brief_list;
use crate::trial::culprit_search::NoCulprit;

pub fn crossing(crossing: &Crossing) -> String {
    let Crossing { from, to, .. } = crossing;
    let who = match (crossing.responsible, crossing.both_agree) {
        (Responsible::Package, true) => "the package is responsible, not a dependency",
        (Responsible::Package, false) => "the package is responsible",
        (Responsible::Dependency, true) => "a dependency is responsible, not the package",
        (Responsible::Dependency, false) => "a dependency is responsible",
        (Responsible::Unknown, _) => {
            "could not tell whether the package or its dependencies made the difference"
        }
    };
    format!(
        "from {from} to {to} {who} ({to} on the old dependencies: {}; {from} on the new: {})",
        outcome_or_untested(crossing.new_on_old_dependencies),
        outcome_or_untested(crossing.old_on_new_dependencies),
    )
}

fn outcome_or_untested(outcome: Option<OutcomeWithReason>) -> String {
    outcome.map_or("not tested".into(), String::from)
}

pub fn culprits(blame: &Blame) -> Vec<String> {
    blame.culprits.iter().map(culprit).collect()
}

fn culprit(culprit: &Culprit) -> String {
    let mut line = format!("{} from {} to {}", culprit.name, culprit.from, culprit.to);
    if !culprit.untested.is_empty() {
        let untested = brief_list(&culprit.untested);
        line += &format!("; no verdict on {untested} in between");
    }
    if !culprit.moved_with.is_empty() {
        line += &format!("; it brings along {}", brief_list(&culprit.moved_with));
    }
    line
}

pub fn blames(conclusion: &Conclusion) -> Vec<String> {
    let mut lines = Vec::new();
    for (version, blame) in &conclusion.blames {
        let Blame { before, after, .. } = blame;
        let culprits = culprits(blame).join(" and ");
        let constraints = blame.constraints.join(" and ");
        lines.push(format!(
            "on {version} a dependency turns {before} into {after}: {culprits}; \
             a run with {constraints} was {before} again"
        ));
    }
    lines
}

pub fn explanations(conclusion: &Conclusion) -> Vec<String> {
    let (evidence, mut lines) = (&conclusion.evidence, blames(conclusion));
    lines.extend(
        evidence
            .commits
            .iter()
            .map(|found| commit_words::change(&found.change)),
    );
    lines.extend(
        evidence
            .affected_branches
            .iter()
            .map(commit_words::affected_branch),
    );
    for finding in &conclusion.findings {
        lines.extend(finding.crossings.iter().map(crossing));
    }
    lines.extend(conclusion.variations.iter().map(words::variation));
    lines
}

pub fn no_culprit(why: NoCulprit) -> Hint {
    let fixed = match why {
        NoCulprit::SameOutcome => "the outcome is the same with both sets of dependencies",
        NoCulprit::Conditional => {
            return hint![
                "the outcome varies from run to run",
                at_terminal("; find its condition with `probe run --vary`, and hold it with --env")
            ];
        }
        NoCulprit::NoLock => {
            "one of the two environments cannot be installed, so there are no locks to compare"
        }
        NoCulprit::NoVersionDiffers => "no package is at two versions in the two locks",
        NoCulprit::NotRestored => "the constraints found do not restore the old outcome",
        NoCulprit::ConstraintGives(outcome) => {
            return format!("with the constraint the outcome is {outcome}").into();
        }
    };
    fixed.into()
}
