//! What a recheck should test, and which of its results are news.

use pep440_rs::Version;
use serde::Serialize;

use crate::model::evidence::ranges::ReleaseState;
use crate::model::evidence::series::{Cell, Series};
use crate::model::package::project::Release;
use crate::model::package::python::Python;
use crate::model::package::target::Sample;
use crate::model::search::bisection;
use crate::model::search::bisection::Seen;
use crate::model::trial::outcome::WorkaroundStatus;
use crate::model::trial::record::Operation;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Fixed,
    Regressed,
    Blocked,
    WorkaroundBroken,
}

#[derive(Clone, Debug, Serialize)]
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
    pub record: String,
}

/// What a recheck tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecheckState {
    Affected {
        workaround_works: bool,
    },
    Clean,
    /// A probe with no claim ran through.
    Ran,
    Blocked,
}

impl RecheckState {
    pub fn of(cell: &Cell) -> Self {
        match cell.state {
            state if state.is_affected() => Self::Affected {
                workaround_works: cell.summary.workaround == Some(WorkaroundStatus::Works),
            },
            ReleaseState::Clean { .. } => Self::Clean,
            _ if cell.summary.blocked.is_some() => Self::Blocked,
            _ => Self::Ran,
        }
    }

    fn change_to(self, next: Self) -> Option<ChangeKind> {
        match (self, next) {
            (Self::Blocked, _) => None,
            (_, Self::Blocked) => Some(ChangeKind::Blocked),
            (Self::Affected { .. }, Self::Clean) => Some(ChangeKind::Fixed),
            (Self::Clean, Self::Affected { .. }) => Some(ChangeKind::Regressed),
            (
                Self::Affected {
                    workaround_works: true,
                },
                Self::Affected {
                    workaround_works: false,
                },
            ) => Some(ChangeKind::WorkaroundBroken),
            _ => None,
        }
    }
}

impl Change {
    pub fn between(before: &Cell, after: &Cell, untested: Vec<Version>) -> Option<Self> {
        let summary = &after.summary;
        Some(Self {
            probe: summary.probe.clone(),
            kind: RecheckState::of(before).change_to(RecheckState::of(after))?,
            version: summary.version.clone(),
            package: summary.package.clone(),
            python: summary.python,
            after: before.summary.version.clone(),
            untested,
            record: summary.id.clone(),
        })
    }
}

/// Consecutive releases to search. The first has evidence, and the rest are compared with it.
#[derive(Clone, Debug)]
pub struct Stretch(pub Vec<Release>);

impl Stretch {
    fn of(line: &[Release], from: &Version, to: &Version) -> Self {
        Self(
            line.iter()
                .filter(|it| (from..=to).contains(&&it.version))
                .cloned()
                .collect(),
        )
    }

    /// Blocked releases are stepped around, unless being blocked is the news.
    pub fn seen(&self, series: &Series) -> Vec<Seen<RecheckState>> {
        let standing = |release: &Release| series.cells.get(&release.version).map(RecheckState::of);
        let last_answer = self
            .0
            .iter()
            .rposition(|it| standing(it).is_some_and(|it| it != RecheckState::Blocked));
        let ends_blocked = self.0.last().and_then(standing) == Some(RecheckState::Blocked);
        let seen = self
            .0
            .iter()
            .enumerate()
            .map(|(at, release)| match standing(release) {
                None => Seen::Untested,
                Some(RecheckState::Blocked) if !(ends_blocked && Some(at) > last_answer) => {
                    Seen::Blocked
                }
                Some(standing) => Seen::Answer(standing),
            });
        seen.collect()
    }

    /// The newest release first, then whatever pins down a change.
    pub fn next(&self, series: &Series) -> Option<&Release> {
        let seen = self.seen(series);
        if seen.last() == Some(&Seen::Untested) {
            self.0.last()
        } else {
            bisection::refine(&seen).map(|at| &self.0[at])
        }
    }

    pub fn changes(&self, series: &Series) -> Vec<Change> {
        let changes = bisection::boundaries(&self.seen(series))
            .into_iter()
            .filter_map(|(low, high)| {
                let untested = self.0[low + 1..high]
                    .iter()
                    .map(|it| it.version.clone())
                    .collect();
                Change::between(
                    &series.cells[&self.0[low].version],
                    &series.cells[&self.0[high].version],
                    untested,
                )
            });
        changes.collect()
    }

    /// From the newest verdict to the newest release, if that release has no record.
    pub fn newer(series: &Series, line: &[Release]) -> Option<Self> {
        let newest = &line.iter().rfind(|it| !it.yanked)?.version;
        let top = series
            .cells
            .keys()
            .next_back()
            .filter(|top| *top < newest)?;
        let verdict = series
            .cells
            .iter()
            .rfind(|(_, cell)| RecheckState::of(cell) != RecheckState::Blocked);
        Some(Self::of(
            line,
            verdict.map_or(top, |(version, _)| version),
            newest,
        ))
    }

    /// A search that an earlier recheck began and was kept from finishing, and so from reporting.
    pub fn unfinished(series: &Series, line: &[Release]) -> Option<Self> {
        let cells: Vec<_> = series.cells.values().collect();
        let by_recheck = cells
            .windows(2)
            .filter(|pair| pair[1].summary.made_by == Operation::Recheck);
        let top = series.cells.keys().next_back()?;
        by_recheck
            .filter(|pair| RecheckState::of(pair[0]) != RecheckState::Blocked)
            .map(|pair| {
                (
                    &pair[1].summary.version,
                    Self::of(line, &pair[0].summary.version, top),
                )
            })
            .find(|(upper, stretch)| {
                stretch
                    .next(series)
                    .is_some_and(|next| next.version < **upper)
            })
            .map(|(_, stretch)| stretch)
    }

    /// An older series whose newest release has no record and may carry a backport.
    pub fn backport(series: &Series, line: &[Release]) -> Option<Self> {
        let of_series = |version: &Version| Sample::Minor.series(version);
        let top = series.cells.keys().next_back()?;
        line.chunk_by(|a, b| of_series(&a.version) == of_series(&b.version))
            .find_map(|releases| {
                let newest = releases.iter().rfind(|it| !it.yanked)?;
                if newest.version >= *top || series.cells.contains_key(&newest.version) {
                    return None;
                }
                let (version, before) = series
                    .cells
                    .range(..&newest.version)
                    .rfind(|(_, it)| it.state != ReleaseState::Undecided)?;
                let shipped_since = newest.uploaded > Some(before.summary.checked_at);
                let out_of_order = line
                    .iter()
                    .any(|it| it.version > newest.version && it.uploaded < newest.uploaded);
                // A release that a search merely passed through is no sign that anyone follows its series.
                let followed = matches!(before.summary.made_by, Operation::Run | Operation::Sweep)
                    && before.state.is_affected();
                let same_series = of_series(version) == of_series(&newest.version);
                (shipped_since || (same_series && (followed || out_of_order)))
                    .then(|| Self::of(line, version, &newest.version))
            })
    }
}
