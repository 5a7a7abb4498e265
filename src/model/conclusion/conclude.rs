//! All that may be said of a probe. Every output only words it.

use std::collections::BTreeMap;

use pep440_rs::Version;

use crate::model::conclusion::caveats::{Caveat, caveats};
use crate::model::conclusion::contrast::contrast;
use crate::model::conclusion::dependencies::{DependencyCause, proved_blames};
use crate::model::conclusion::key_trials::{Headline, KeyTrial, key_trials};
use crate::model::conclusion::lifetime::{Ending, Lifetime, Onset};
use crate::model::conclusion::obstacle::{
    Obstacle, may_assert_the_bug, standing_doubt, with_no_symptom,
};
use crate::model::conclusion::status::Status;
use crate::model::evidence::finding::Finding;
use crate::model::evidence::gather::{Evidence, findings_of};
use crate::model::evidence::history::History;
use crate::model::evidence::summary::Summary;
use crate::model::evidence::triaged::{Doubt, Missing, Triaged};
use crate::model::evidence::variation::Variation;
use crate::model::trial::outcome::WorkaroundStatus;
use crate::model::trial::side_trial::Blame;

#[derive(Clone, Debug)]
pub struct Conclusion {
    pub status: Status,
    /// There is one exactly where the status is not conclusive.
    pub obstacle: Option<Obstacle>,
    /// Of the reporter's environment, else of the newest release that shows the bug, or of any.
    pub subject: Summary,
    /// `None` if no release has the symptom.
    pub lifetime: Option<Lifetime>,
    /// The subject if it has the symptom, or else the newest release that does.
    pub affected: Option<Summary>,
    /// A release that does something else.
    pub contrast: Option<Summary>,
    /// One for each of the evidence's series, in their order.
    pub findings: Vec<Finding>,
    /// By the release that each is about.
    pub blames: BTreeMap<Version, Blame>,
    /// Those of the blames that are of the symptom.
    pub dependency_causes: Vec<DependencyCause>,
    pub variations: Vec<Variation>,
    /// Only one that was seen to work.
    pub workaround: Option<Workaround>,
    pub caveats: Vec<Caveat>,
    /// What is worth asking the reporter for.
    pub missing: Vec<Missing>,
    pub key_trials: Vec<KeyTrial>,
    pub headline: Headline,
    /// The records behind it, for tables.
    pub evidence: Evidence,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Workaround {
    Install(Vec<String>),
    /// In the words of the probe's author.
    Described(String),
}

fn subject(evidence: &Evidence) -> &Summary {
    let mut cells = Vec::from_iter(evidence.cells_by_release().into_values());
    if cells.is_empty() {
        cells.extend(&evidence.unreleased);
    }
    let best = cells
        .into_iter()
        .max_by_key(|cell| (cell.state.is_affected(), cell.state.is_clean()));
    match &evidence.triaged {
        Some((_, reported)) => reported,
        None => best.map_or(&evidence.latest, |cell| &cell.summary),
    }
}

/// Whether the controls, or the lack of any import, show that the package had no part.
fn is_not_the_package(affected: &Summary) -> bool {
    match Doubt::of_cautions(&affected.cautions) {
        Some(Doubt::PackageNotUsed) => !affected.course.may_inspect,
        doubt => doubt == Some(Doubt::MadeByTheExample),
    }
}

/// For a symptom that was seen, and counts.
fn status_of_symptom(
    lifetime: Option<&Lifetime>,
    is_absent_where_reported: bool,
    has_contrast: bool,
) -> Status {
    let Some(lifetime) = lifetime else {
        return if has_contrast {
            Status::Changed
        } else {
            Status::AsDescribed
        };
    };
    match lifetime.ending {
        _ if is_absent_where_reported && lifetime.first_unaffected().is_some() => {
            Status::NotReproduced
        }
        Ending::Fixed(..) => Status::Fixed,
        Ending::Differs(..)
        | Ending::Gone(_)
        | Ending::GoneOnAnotherPython(_)
        | Ending::Dependency(_) => Status::Changed,
        _ if lifetime.is_a_regression() => Status::Confirmed,
        Ending::FixNotReleased(_) => Status::Changed,
        _ if has_contrast || !matches!(lifetime.onset, Onset::NotFound) => Status::Changed,
        _ => Status::AsDescribed,
    }
}

/// Why a symptom that was seen does not count.
fn doubt(
    evidence: &Evidence,
    findings: &[Finding],
    lifetime: Option<&Lifetime>,
    subject: &Summary,
    affected: &Summary,
) -> Option<Doubt> {
    match lifetime {
        _ if may_assert_the_bug(evidence, subject, affected) => Some(Doubt::MayAssertTheBug),
        Some(lifetime) => {
            standing_doubt(evidence, findings, lifetime).or(Doubt::of_cautions(&affected.cautions))
        }
        None => evidence
            .doubt_of_triage()
            .or(Doubt::of_cautions(&affected.cautions)),
    }
}

/// That it lacks the symptom, or makes it by itself, says nothing of what the reporter ran.
fn for_an_authors_example(
    status: Status,
    obstacle: Option<Obstacle>,
    affected: Option<&Summary>,
) -> (Status, Option<Obstacle>) {
    let obstacle = match status {
        Status::NotReproduced => Some(Obstacle::NotSeen),
        Status::NotThePackage => affected
            .and_then(|affected| Doubt::of_cautions(&affected.cautions))
            .map(Obstacle::Doubt),
        _ => return (status, obstacle),
    };
    (Status::Inconclusive, obstacle)
}

fn workaround(
    evidence: &Evidence,
    subject: &Summary,
    causes: &[DependencyCause],
) -> Option<Workaround> {
    if let Some(cause) = causes.iter().rfind(|cause| cause.is_proper) {
        return Some(Workaround::Install(cause.avoided_by.clone()));
    }
    let note = evidence.prose.workaround_note.clone()?;
    (subject.workaround == Some(WorkaroundStatus::Works)).then_some(Workaround::Described(note))
}

/// Nothing, once the symptom has been seen.
fn still_missing(
    status: Status,
    is_seen_elsewhere: bool,
    triaged: Option<&Triaged>,
) -> Vec<Missing> {
    match triaged.filter(|_| !status.is_seen()) {
        None => Vec::new(),
        // More time may settle it, with nothing more from the reporter.
        Some(triaged) if triaged.ran_out_of_time => Vec::new(),
        Some(_) if status == Status::NotReproduced && is_seen_elsewhere => {
            vec![Missing::Environment]
        }
        Some(triaged) => triaged.missing.clone(),
    }
}

impl Conclusion {
    /// `None` for a history with no records.
    pub fn of(history: &History) -> Option<Self> {
        let evidence = Evidence::of(history)?;
        let findings = findings_of(&evidence.latest, &evidence.series);
        let blames = proved_blames(&evidence);
        let causes = blames
            .iter()
            .filter_map(|(release, blame)| DependencyCause::of(&evidence, release, blame));
        let causes = Vec::from_iter(causes);
        let variations = Variation::all_in(&evidence.side_trials);
        let lifetime = Lifetime::of(&evidence, &findings, &causes);
        let subject = subject(&evidence);
        let triaged = evidence.triaged.as_ref().map(|(triaged, _)| triaged);
        let cells = evidence.cells_by_release();
        let last_affected = lifetime
            .as_ref()
            .map(|lifetime| &cells[&lifetime.range.last_affected].summary);
        let affected = Some(subject)
            .filter(|subject| subject.shows_bug() == Some(true))
            .or(last_affected);
        let contrast = last_affected
            .or(affected)
            .and_then(|affected| contrast(&evidence, affected));
        let is_absent_where_reported =
            subject.shows_bug() == Some(false) && triaged.is_some_and(|triaged| triaged.is_named);
        let is_another_symptom = matches!(
            evidence.doubt_of_triage(),
            Some(Doubt::NoSymptomGiven | Doubt::SandboxRefused)
        );
        let (status, obstacle) = match affected {
            Some(affected) if is_not_the_package(affected) && !is_another_symptom => {
                (Status::NotThePackage, None)
            }
            Some(affected) => {
                match doubt(&evidence, &findings, lifetime.as_ref(), subject, affected) {
                    Some(doubt) => (Status::Inconclusive, Some(Obstacle::Doubt(doubt))),
                    None => (
                        status_of_symptom(
                            lifetime.as_ref(),
                            is_absent_where_reported,
                            contrast.is_some(),
                        ),
                        None,
                    ),
                }
            }
            None => match with_no_symptom(&evidence, subject) {
                None => (Status::NotReproduced, None),
                obstacle @ Some(Obstacle::CannotInstall) if triaged.is_some() => {
                    (Status::NeedsInfo, obstacle)
                }
                obstacle => (Status::Inconclusive, obstacle),
            },
        };
        let (status, obstacle) = match triaged.is_none_or(|it| it.author.is_the_reporter()) {
            true => (status, obstacle),
            false => for_an_authors_example(status, obstacle, affected),
        };

        Some(Self {
            workaround: workaround(&evidence, subject, &causes).filter(|_| status.is_conclusive()),
            caveats: caveats(status, obstacle, subject, lifetime.as_ref(), triaged),
            missing: still_missing(status, lifetime.is_some(), triaged),
            key_trials: key_trials(
                &evidence,
                subject,
                lifetime.as_ref(),
                affected,
                contrast.as_ref().filter(|_| status == Status::Changed),
            ),
            affected: affected.cloned(),
            contrast,
            headline: Headline::of(&evidence, &variations),
            subject: subject.clone(),
            dependency_causes: causes,
            status,
            obstacle,
            lifetime,
            findings,
            blames,
            variations,
            evidence,
        })
    }

    pub fn triaged(&self) -> Option<&Triaged> {
        self.evidence.triaged.as_ref().map(|(triaged, _)| triaged)
    }

    /// The release in which the symptom began, if that is known to the release.
    pub fn introduced(&self) -> Option<&Version> {
        let lifetime = self
            .lifetime
            .as_ref()
            .filter(|_| self.status.is_conclusive() && self.status != Status::NotThePackage)?;
        let start = lifetime.range.start.as_ref()?;
        start.is_adjacent.then_some(&start.affected)
    }

    /// The release that fixed it, if that is the status and it is known to the release.
    pub fn fixed(&self) -> Option<&Version> {
        let lifetime = self
            .lifetime
            .as_ref()
            .filter(|_| self.status == Status::Fixed)?;
        lifetime.range.fixed_in()
    }

    /// A later release that differs, and is not known to be a fix.
    pub fn changed_in(&self) -> Option<&Version> {
        let lifetime = self
            .lifetime
            .as_ref()
            .filter(|_| self.status == Status::Changed)?;
        match &lifetime.ending {
            Ending::Dependency(_) => None,
            _ => {
                let later = self.contrast.as_ref().map(|contrast| &contrast.version);
                lifetime
                    .first_unaffected()
                    .or(later.filter(|later| **later > lifetime.range.last_affected))
            }
        }
    }
}
