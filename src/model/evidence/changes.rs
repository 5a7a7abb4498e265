//! What is news about two results that a recheck compares.

use std::hash::{DefaultHasher, Hash, Hasher};

use pep440_rs::Version;
use serde::Serialize;

use crate::model::evidence::crossing::{Cause, Responsible};
use crate::model::evidence::series::{Boundary, Series};
use crate::model::evidence::shortfall::Shortfall;
use crate::model::evidence::summary::Summary;
use crate::model::package::python::Python;
use crate::model::trial::caution::Caution;
use crate::model::trial::outcome::{Outcome, WorkaroundStatus};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Fixed,
    /// The symptom is gone, and the example is not known to run properly.
    Changed,
    Regressed,
    /// Some symptoms went, and others stayed.
    PartlyFixed,
    NewSymptom,
    /// The bug has shown on a release that had been taken for clean.
    Conditional,
    Blocked,
    WorkaroundBroken,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub probe: String,
    pub kind: ChangeKind,
    pub version: Version,
    pub package: String,
    pub python: Python,
    /// The release that it is compared with; the same one where only dependencies changed.
    pub after: Version,
    /// Releases in between, any of which may be where it really changed.
    pub untested: Vec<Version>,
    /// Those that came or went.
    pub symptoms: Vec<String>,
    /// `null` for `blocked` and `conditional`.
    pub cause: Option<Cause>,
    pub cautions: Vec<Caution>,
    pub record: String,
}

/// What a search compares releases by: equal for those between which there is no news.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behaviour {
    Affected {
        /// A hash of their names.
        symptoms: u64,
        workaround_works: bool,
    },
    Clean,
    /// A probe with no claim ran through.
    Ran,
    Blocked,
}

fn workaround_works(record: &Summary) -> bool {
    record.workaround == Some(WorkaroundStatus::Works)
}

impl Behaviour {
    pub fn of(record: &Summary) -> Self {
        match record.shows_bug() {
            Some(true) => {
                let mut names = DefaultHasher::new();
                Vec::from_iter(record.symptoms()).hash(&mut names);
                Self::Affected {
                    symptoms: names.finish(),
                    workaround_works: workaround_works(record),
                }
            }
            Some(false) => Self::Clean,
            None if record.outcome == Outcome::Observed => Self::Ran,
            None => Self::Blocked,
        }
    }
}

/// Whether a symptom showed, if the trial had enough runs to tell.
fn shows_symptom(series: &Series, record: &Summary, name: &str) -> Option<bool> {
    record.shows_bug()?;
    let shows = record.symptoms().any(|shown| shown == name);
    let too_few_runs = record.runs < series.flakiness.runs_for_each_symptom();
    (shows || !too_few_runs).then_some(shows)
}

/// The symptoms that `with` showed, and `without` surely did not.
fn symptoms_only_in(series: &Series, with: &Summary, without: &Summary) -> Vec<String> {
    let absent = with
        .symptoms()
        .filter(|name| shows_symptom(series, without, name) == Some(false));
    absent.cloned().collect()
}

fn kinds_between(
    series: &Series,
    Boundary { old, new }: Boundary,
) -> Vec<(ChangeKind, Vec<String>)> {
    let (gone, come) = (
        symptoms_only_in(series, old, new),
        symptoms_only_in(series, new, old),
    );
    let mut kinds = Vec::new();
    match (Behaviour::of(old), Behaviour::of(new)) {
        (Behaviour::Blocked, _) => {}
        (_, Behaviour::Blocked) if new.blocked.is_some() => {
            kinds.push((ChangeKind::Blocked, Vec::new()))
        }
        (Behaviour::Affected { .. }, Behaviour::Clean)
            if series.surely_shows_bug(new).is_some() =>
        {
            let kind = match Shortfall::of(old, new) {
                None => ChangeKind::Fixed,
                Some(_) => ChangeKind::Changed,
            };
            kinds.push((kind, old.symptoms().cloned().collect()));
        }
        (Behaviour::Clean, Behaviour::Affected { .. }) => {
            let was_chance =
                old.environment == new.environment || series.surely_shows_bug(old).is_none();
            let kind = if was_chance {
                ChangeKind::Conditional
            } else {
                ChangeKind::Regressed
            };
            kinds.push((kind, new.symptoms().cloned().collect()));
        }
        (Behaviour::Affected { .. }, Behaviour::Affected { .. })
            if old.environment != new.environment =>
        {
            if !gone.is_empty() {
                kinds.push((ChangeKind::PartlyFixed, gone));
            }
            if !come.is_empty() {
                kinds.push((ChangeKind::NewSymptom, come));
            }
            if workaround_works(old) && !workaround_works(new) {
                kinds.push((ChangeKind::WorkaroundBroken, Vec::new()));
            }
        }
        _ => {}
    }
    kinds
}

fn cause(
    series: &Series,
    boundary: Boundary,
    kind: ChangeKind,
    symptoms: &[String],
) -> Option<Cause> {
    let crossing = match kind {
        ChangeKind::Blocked | ChangeKind::Conditional => return None,
        _ if boundary.old.version == boundary.new.version => {
            let differences = boundary.old.surroundings_against(boundary.new);
            return Some(Cause {
                responsible: Responsible::Dependency,
                differences,
            });
        }
        ChangeKind::Fixed | ChangeKind::Changed | ChangeKind::Regressed => series.cross(boundary),
        ChangeKind::PartlyFixed | ChangeKind::NewSymptom => series.cross_by(boundary, |record| {
            shows_symptom(series, record, &symptoms[0])
        }),
        ChangeKind::WorkaroundBroken => series.cross_by(boundary, |record| {
            record.shows_bug()?.then(|| workaround_works(record))
        }),
    };
    Some(crossing.cause())
}

/// The news between two records of `series`, which may be of one release.
pub fn changes_across(series: &Series, boundary: Boundary) -> Vec<Change> {
    let Boundary { old, new } = boundary;
    let mut untested = Vec::new();
    for (version, _) in series.timeline().states {
        if old.version < version && version < new.version {
            untested.push(version);
        }
    }
    let mut changes = Vec::new();
    for (kind, symptoms) in kinds_between(series, boundary) {
        changes.push(Change {
            probe: new.probe.clone(),
            kind,
            version: new.version.clone(),
            package: new.package.clone(),
            python: new.python,
            after: old.version.clone(),
            untested: untested.clone(),
            cause: cause(series, boundary, kind, &symptoms),
            symptoms,
            cautions: new.cautions.clone(),
            record: new.id.clone(),
        });
    }
    changes
}
