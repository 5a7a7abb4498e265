//! The sentences about an upgrade, which each format only lays out.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::model::digest::short;
use crate::model::folder::suite_run::{TestFailure, WHOLE_RUNS};
use crate::model::hint::{Hint, Reader, at_terminal, for_agent, hint};
use crate::model::search::culprits::PYTHON;
use crate::model::setting::Setting;
use crate::model::trial::outcome::{Blocked, Reason};
use crate::model::trial::side_trial::Culprit;
use crate::ops::project::result::{Breakage, Obstacle, SetAside, UpgradeResult, UpgradeStatus};
use crate::report::escape::{one_line, shortened};
use crate::report::upgrade::commands::commands;
use crate::report::wording::words::{brief_list, count, list};

const LONGEST_LINE: usize = 200;

#[derive(Serialize)]
pub struct Point {
    pub says: String,
    /// A test's, a dependency's or the resolver's own text.
    pub quoted: Vec<String>,
}

#[derive(Serialize)]
pub struct Account {
    pub headline: String,
    pub points: Vec<Point>,
    pub advice: Option<String>,
    pub commands: Vec<String>,
    pub set_aside: Option<String>,
}

fn name_of(name: &str) -> &str {
    if name == PYTHON { "Python" } else { name }
}

fn tests_in_words<'a>(tests: impl IntoIterator<Item = &'a String>) -> String {
    match Vec::from_iter(tests)[..] {
        [only] if WHOLE_RUNS.contains(&only.as_str()) => "the command".into(),
        ref all => count(all.len(), "test"),
    }
}

fn quoted(failure: &TestFailure) -> Vec<String> {
    let lines = failure
        .line
        .iter()
        .chain([&failure.error])
        .filter(|line| !line.is_empty());
    lines
        .map(|line| shortened(&one_line(line), LONGEST_LINE))
        .collect()
}

fn of_breakage(breakage: &Breakage) -> Point {
    let members = &breakage.members;
    let named =
        |version: fn(&Culprit) -> String| Vec::from_iter(members.iter().map(version)).join(" and ");
    let (bad, tests) = (
        named(|it| format!("{} {}", name_of(&it.name), it.to)),
        tests_in_words(&breakage.tests),
    );
    let mut says = match &members[..] {
        [only] => format!("{bad} breaks {tests}; {} does not", only.from),
        _ => format!("{bad} break {tests}, but only together"),
    };
    for Culprit {
        untested,
        moved_with,
        ..
    } in members
    {
        if !untested.is_empty() {
            says += &format!("; {} could not be tested", brief_list(untested));
        }
        if !moved_with.is_empty() {
            says += &format!("; other changes come with it: {}", brief_list(moved_with));
        }
    }
    let mut quoted = quoted(&breakage.failure);
    quoted.extend(breakage.commit.as_ref().map(|commit| match commit {
        Ok(found) if found.untested.is_empty() => format!(
            "since commit {}: {}",
            short(&found.commit),
            one_line(&found.subject)
        ),
        Ok(found) => format!(
            "since commit {}, or one of {} before it that could not be tested",
            short(&found.commit),
            found.untested.len()
        ),
        Err(why) => format!("no commit was found: {}", one_line(why)),
    }));
    Point { says, quoted }
}

fn remedy(blocked: &Blocked) -> Hint {
    match blocked.reason {
        Reason::Timeout => hint!["Raise ", Setting::Timeout, ", or choose fewer tests."],
        Reason::OutOfMemory => hint!["Raise ", Setting::Memory, ", or choose fewer tests."],
        Reason::NoTestRan => hint![
            "Name the tests",
            at_terminal(" after --, or give --command"),
            for_agent(" in `arguments`"),
            "."
        ],
        _ => hint![
            "Try another ",
            Setting::Python,
            " or another end; a library to build against goes in ",
            Setting::System,
            "."
        ],
    }
}

fn of_obstacle(result: &UpgradeResult, obstacle: &Obstacle) -> (Point, Hint) {
    let (end, blocked) = match obstacle {
        Obstacle::Old(blocked) => (&result.from, blocked),
        Obstacle::New(blocked) => (&result.to, blocked),
        Obstacle::NothingPassed(failure) => {
            let says = format!("No test passes with {}, before any upgrade", result.from);
            let needs = hint![
                "If they lack something, add it with ",
                Setting::Group,
                ", ",
                Setting::With,
                " or ",
                Setting::Service,
                "."
            ];
            return (
                Point {
                    says,
                    quoted: quoted(failure),
                },
                needs,
            );
        }
        Obstacle::OutOfTime => {
            let point = Point {
                says: "The time ran out".into(),
                quoted: Vec::new(),
            };
            return (
                point,
                "Run it again to go on from here: finished runs are kept.".into(),
            );
        }
    };
    let what = match blocked.reason {
        Reason::Unresolvable | Reason::BuildFailed => "The project cannot be installed",
        _ => "The tests give no result",
    };
    let lines = blocked
        .detail
        .lines()
        .map(|line| shortened(line, 2 * LONGEST_LINE));
    let point = Point {
        says: format!("{what} with {end}"),
        quoted: lines.take(10).collect(),
    };
    (point, remedy(blocked))
}

pub fn why_set_aside(why: SetAside) -> &'static str {
    match why {
        SetAside::AlreadyFailing => "failed before the upgrade",
        SetAside::NeedsNetwork => "needing the network",
        SetAside::Flaky => "flaky",
        SetAside::NoLongerRuns => "skipped or not found after it",
    }
}

fn set_aside(result: &UpgradeResult) -> Option<String> {
    let mut counts = BTreeMap::new();
    for why in result.set_aside.values().filter(|_| result.passing > 0) {
        *counts.entry(*why).or_insert(0) += 1;
    }
    let each = counts
        .iter()
        .map(|(why, number)| format!("{number} {}", why_set_aside(*why)));
    (!counts.is_empty()).then(|| format!("Tests set aside: {}.", list(each)))
}

fn headline(result: &UpgradeResult) -> String {
    let UpgradeResult {
        from, to, passing, ..
    } = result;
    let changes = count(result.changes.len(), "change");
    let passed = count(*passing, "test");
    match result.status() {
        UpgradeStatus::Breaks if *passing == 1 => format!(
            "The upgrade breaks {} ({changes}, from {from} to {to}).",
            tests_in_words(result.broken.keys())
        ),
        UpgradeStatus::Breaks => format!(
            "The upgrade breaks {} of {passed} ({changes}, from {from} to {to}).",
            result.broken.len()
        ),
        UpgradeStatus::BreaksNothing if result.changes.is_empty() => {
            format!("Nothing that the tests install differs from {from} to {to}.")
        }
        UpgradeStatus::BreaksNothing => {
            format!("The upgrade breaks none of {passed} ({changes}, from {from} to {to}).")
        }
        UpgradeStatus::Inconclusive => {
            format!("I could not tell what the upgrade from {from} to {to} breaks.")
        }
    }
}

impl Account {
    pub fn of(result: &UpgradeResult, reader: Reader) -> Self {
        let mut points = Vec::from_iter(result.breakages.iter().map(of_breakage));
        let unexplained = result.unexplained();
        if let Some((_, failure)) = unexplained.first() {
            let says = format!(
                "No culprit was found for {}",
                tests_in_words(unexplained.iter().map(|it| it.0))
            );
            points.push(Point {
                says,
                quoted: quoted(failure),
            });
        }
        if let Some((file, failure)) = result
            .uncollected
            .first_key_value()
            .filter(|_| result.passing > 0)
        {
            let says = format!(
                "{} of tests could not be loaded at all, even before the upgrade. If a package is missing, add it with {} or {}",
                count(result.uncollected.len(), "file"),
                hint![Setting::Group].words(reader),
                hint![Setting::With].words(reader),
            );
            let mut quoted = quoted(failure);
            quoted.splice(0..0, failure.line.is_none().then(|| one_line(file)));
            points.push(Point { says, quoted });
        }
        if !result.yanked.is_empty() {
            points.push(Point {
                says: format!("The index has yanked {}", brief_list(&result.yanked)),
                quoted: Vec::new(),
            });
        }
        let to_take = result
            .safe
            .as_ref()
            .map(|safe| commands(result, safe))
            .unwrap_or_default();
        let advice = match (&result.obstacle, &result.safe) {
            (_, Some(safe)) if !safe.constraints.is_empty() => {
                let then = match &result.bounds_in_the_way()[..] {
                    [] if to_take.is_empty() => ".".into(),
                    [] => ". To take the rest:".into(),
                    bounds => format!(
                        ". The project now asks for {}, so put that back first, and then take the rest:",
                        list(bounds)
                    ),
                };
                Some(format!(
                    "With {}, they all pass{then}",
                    list(&safe.constraints)
                ))
            }
            (_, Some(_)) => (!to_take.is_empty()).then(|| "To take it:".into()),
            (Some(obstacle), None) => {
                let (point, hint) = of_obstacle(result, obstacle);
                points.push(point);
                Some(hint.words(reader))
            }
            (None, None) => Some("No part of the upgrade was proved to break nothing.".into()),
        };
        Self {
            headline: headline(result),
            set_aside: set_aside(result),
            commands: to_take,
            points,
            advice,
        }
    }
}
