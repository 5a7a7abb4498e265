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
        let within = line
            .iter()
            .filter(|release| *from <= release.version && release.version <= *to);
        Self(within.cloned().collect())
    }

    /// Blocked releases are stepped around, unless being blocked is the news.
    pub fn seen(&self, series: &Series) -> Vec<Seen<RecheckState>> {
        let mut seen = Vec::new();
        for release in &self.0 {
            let state = series.cells.get(&release.version).map(RecheckState::of);
            seen.push(match state {
                None => Seen::Untested,
                Some(RecheckState::Blocked) => Seen::Blocked,
                Some(state) => Seen::Answer(state),
            });
        }
        // If the newest release is blocked, the news is where the blocking began.
        if seen.last() == Some(&Seen::Blocked) {
            for state in seen.iter_mut().rev() {
                match state {
                    Seen::Answer(_) => break,
                    Seen::Blocked => *state = Seen::Answer(RecheckState::Blocked),
                    Seen::Untested => {}
                }
            }
        }
        seen
    }

    pub fn next(&self, series: &Series) -> Option<&Release> {
        bisection::newest_first(&self.seen(series)).map(|at| &self.0[at])
    }

    pub fn changes(&self, series: &Series) -> Vec<Change> {
        let Self(releases) = self;
        let mut changes = Vec::new();
        for (low, high) in bisection::boundaries(&self.seen(series)) {
            let before = &series.cells[&releases[low].version];
            let after = &series.cells[&releases[high].version];
            let untested = releases[low + 1..high]
                .iter()
                .map(|release| release.version.clone())
                .collect();
            changes.extend(Change::between(before, after, untested));
        }
        changes
    }

    /// From the newest verdict to the newest release, if that release has no record.
    pub fn newer(series: &Series, line: &[Release]) -> Option<Self> {
        let newest = &newest_unyanked(line)?.version;
        let top = series.cells.keys().next_back()?;
        if top >= newest {
            return None;
        }
        let verdict = series
            .cells
            .iter()
            .rfind(|(_, cell)| RecheckState::of(cell) != RecheckState::Blocked);
        let from = verdict.map_or(top, |(version, _)| version);
        Some(Self::of(line, from, newest))
    }

    /// A search that an earlier recheck began and was kept from finishing, and so from reporting.
    pub fn unfinished(series: &Series, line: &[Release]) -> Option<Self> {
        let top = series.cells.keys().next_back()?;
        let cells: Vec<_> = series.cells.values().collect();
        for [lower, upper] in cells.array_windows() {
            if upper.summary.made_by != Operation::Recheck
                || RecheckState::of(lower) == RecheckState::Blocked
            {
                continue;
            }
            let stretch = Self::of(line, &lower.summary.version, top);
            if let Some(next) = stretch.next(series)
                && next.version < upper.summary.version
            {
                return Some(stretch);
            }
        }
        None
    }

    /// An older series whose newest release has no record and may carry a backport.
    pub fn backport(series: &Series, line: &[Release]) -> Option<Self> {
        let top = series.cells.keys().next_back()?;
        for releases in line.chunk_by(|a, b| same_minor(&a.version, &b.version)) {
            let Some(newest) = newest_unyanked(releases) else {
                continue;
            };
            if newest.version >= *top || series.cells.contains_key(&newest.version) {
                continue;
            }
            let mut earlier = series.cells.range(..&newest.version);
            if let Some((version, before)) =
                earlier.rfind(|(_, cell)| cell.state != ReleaseState::Undecided)
                && may_carry_backport(newest, before, line)
            {
                return Some(Self::of(line, version, &newest.version));
            }
        }
        None
    }
}

/// Whether `release` is worth testing, given the nearest verdict `before` it.
fn may_carry_backport(release: &Release, before: &Cell, line: &[Release]) -> bool {
    let shipped_since = release.uploaded > Some(before.summary.checked_at);
    if shipped_since {
        return true;
    }
    if !same_minor(&before.summary.version, &release.version) {
        return false;
    }
    // A release that a search merely passed through is no sign that anyone follows its series.
    let followed = matches!(before.summary.made_by, Operation::Run | Operation::Sweep)
        && before.state.is_affected();
    let out_of_order = line
        .iter()
        .any(|other| other.version > release.version && other.uploaded < release.uploaded);
    followed || out_of_order
}

fn newest_unyanked(releases: &[Release]) -> Option<&Release> {
    releases.iter().rfind(|release| !release.yanked)
}

fn same_minor(a: &Version, b: &Version) -> bool {
    Sample::Minor.series(a) == Sample::Minor.series(b)
}
