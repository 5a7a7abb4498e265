//! Which releases a recheck compares.

use std::collections::BTreeMap;

use pep440_rs::Version;

use crate::model::evidence::cell::Cell;
use crate::model::evidence::changes::Behaviour;
use crate::model::evidence::common_limits::holds_under;
use crate::model::evidence::note::OwedNews;
use crate::model::evidence::ranges::ReleaseState;
use crate::model::evidence::series::{Boundary, Series};
use crate::model::evidence::summary::Summary;
use crate::model::package::project::Release;
use crate::model::package::target::Sample;
use crate::model::search::bisection;
use crate::model::search::bisection::Seen;
use crate::model::trial::record::Operation;

/// Consecutive releases. The first has evidence, and the rest are compared with it.
#[derive(Clone, Debug)]
pub struct Stretch {
    pub releases: Vec<Release>,
}

/// The record that says how a release behaves now.
pub fn standing_record<'a>(series: &Series, cell: &'a Cell) -> &'a Summary {
    match cell.latest_reading(series.flakiness) {
        Some(reading) => &reading.summary,
        None => &cell.summary,
    }
}

fn behaviour(series: &Series, cell: &Cell) -> Behaviour {
    let record = standing_record(series, cell);
    if holds_under(record, series.limits.as_ref()) {
        Behaviour::of(record)
    } else {
        Behaviour::Blocked
    }
}

impl Stretch {
    /// From `line`, and from the records too: a release that has left the index still counts.
    pub fn between(series: &Series, line: &[Release], from: &Version, to: &Version) -> Self {
        let mut releases = BTreeMap::new();
        for (version, cell) in series.cells.range::<Version, _>(from..=to) {
            let previous = cell.summary.previous_release.clone();
            releases.insert(
                version,
                Release {
                    version: version.clone(),
                    previous,
                    yanked: cell.summary.yanked,
                    uploaded: None,
                },
            );
        }
        for release in line
            .iter()
            .filter(|release| (from..=to).contains(&&release.version))
        {
            releases.insert(&release.version, release.clone());
        }
        Self {
            releases: releases.into_values().collect(),
        }
    }

    /// Blocked releases are stepped around, unless being blocked is the news.
    pub fn seen(&self, series: &Series) -> Vec<Seen<Behaviour>> {
        let mut seen = Vec::new();
        for release in &self.releases {
            seen.push(
                match series
                    .cells
                    .get(&release.version)
                    .map(|cell| behaviour(series, cell))
                {
                    None => Seen::Untested,
                    Some(Behaviour::Blocked) => Seen::Blocked,
                    Some(behaviour) => Seen::Answer(behaviour),
                },
            );
        }
        // If the newest release is blocked, the news is where the blocking began.
        if seen.last() == Some(&Seen::Blocked) {
            for state in seen.iter_mut().rev() {
                match state {
                    Seen::Answer(_) => break,
                    Seen::Blocked => *state = Seen::Answer(Behaviour::Blocked),
                    Seen::Untested => {}
                }
            }
        }
        seen
    }

    /// Neighbouring results that differ.
    pub fn boundaries<'a>(&self, series: &'a Series) -> Vec<Boundary<'a>> {
        let record_at = |position: usize| {
            standing_record(series, &series.cells[&self.releases[position].version])
        };
        let positions = bisection::boundaries(&self.seen(series)).into_iter();
        positions
            .map(|(low, high)| Boundary {
                old: record_at(low),
                new: record_at(high),
            })
            .collect()
    }
}

/// What is to be compared from `cell` on, up to the release `up_to`.
pub fn news_from(series: &Series, cell: &Cell, up_to: &Version) -> OwedNews {
    let blocked = series
        .cells
        .range(..=up_to)
        .rfind(|(_, cell)| cell.newest.blocked.is_some());
    OwedNews {
        before: standing_record(series, cell).id.clone(),
        like: cell.own_trial().id.clone(),
        up_to: up_to.clone(),
        blocked_up_to: blocked.map(|(version, _)| version.clone()),
    }
}

/// `record`, or if it was blocked and so shows no change, the nearest verdict on an older release.
pub fn verdict_to_compare_with<'a>(series: &'a Series, record: &'a Summary) -> &'a Summary {
    if Behaviour::of(record) != Behaviour::Blocked {
        return record;
    }
    let mut older = series.cells.range(..&record.version);
    let verdict = older.rfind(|(_, cell)| behaviour(series, cell) != Behaviour::Blocked);
    verdict.map_or(record, |(_, cell)| standing_record(series, cell))
}

/// From the newest verdict to the newest release, if that release has no record.
pub fn newer_releases(series: &Series, line: &[Release]) -> Option<OwedNews> {
    let newest = &newest_unyanked(line)?.version;
    let (top, top_cell) = series.cells.last_key_value()?;
    if top >= newest {
        return None;
    }
    let verdict = series
        .cells
        .values()
        .rfind(|cell| behaviour(series, cell) != Behaviour::Blocked);
    Some(news_from(series, verdict.unwrap_or(top_cell), newest))
}

/// An older series of releases whose newest has no record, and may carry a backport.
pub fn backport(series: &Series, line: &[Release]) -> Option<OwedNews> {
    let top = series.cells.keys().next_back()?;
    for releases in line.chunk_by(|a, b| same_minor(&a.version, &b.version)) {
        let Some(newest) = newest_unyanked(releases) else {
            continue;
        };
        if newest.version >= *top || series.cells.contains_key(&newest.version) {
            continue;
        }
        let mut earlier = series.cells.range(..&newest.version);
        if let Some((_, before)) = earlier.rfind(|(_, cell)| cell.state != ReleaseState::Undecided)
            && may_carry_backport(newest, before, line)
        {
            return Some(news_from(series, before, &newest.version));
        }
    }
    None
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
