//! The releases on which to look for a report's bug, the likeliest first.

use jiff::Timestamp;
use pep440_rs::Version;

use crate::model::evidence::assumption::Choice;
use crate::model::intake::pieces::versions::{Mention, Standing, Versions};
use crate::model::package::project::{Project, Release};
use crate::model::package::target::Sample;

const MOST_STARTS: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub struct Start {
    pub version: Version,
    /// Whether the report says that this is the release that it is about.
    pub is_named: bool,
    /// Whether the reporter could have had it.
    pub existed: bool,
    pub choice: Choice,
}

pub struct Starts {
    pub all: Vec<Start>,
    /// A version that the report names, and that is no release.
    pub unreleased: Option<Version>,
    /// The newest release that the report says works.
    pub good: Option<Version>,
    /// A release that the report names, and that none of our Pythons can install.
    pub unusable: Option<Version>,
}

struct Chooser<'a> {
    line: Vec<Release>,
    date: Option<Timestamp>,
    project: &'a Project,
    starts: Vec<Start>,
    unusable: Option<Version>,
}

impl Chooser<'_> {
    fn existed(&self, version: &Version) -> bool {
        let uploaded = self
            .project
            .release(version)
            .ok()
            .map(|release| release.uploaded);
        uploaded.is_some_and(|uploaded| self.date.is_none() || uploaded <= self.date)
    }

    fn add(&mut self, version: Option<Version>, is_named: bool, choice: Choice) {
        // One with no wheel for any Python would be compiled, at length and in vain.
        if let Some(own) = version
            .as_ref()
            .filter(|own| !self.project.runs_anywhere(own))
        {
            let next = self.first(|later| later > own && self.project.runs_anywhere(later));
            self.unusable = self.unusable.take().or(is_named.then(|| own.clone()));
            return self.add(next, false, Choice::FirstInstallable);
        }
        let release = version.and_then(|version| self.project.release(&version).ok());
        if let Some(Release { version, .. }) = release
            && !self.starts.iter().any(|start| start.version == version)
        {
            self.starts.push(Start {
                existed: is_named || self.existed(&version),
                version,
                is_named,
                choice,
            });
        }
    }

    fn first(&self, wanted: impl Fn(&Version) -> bool) -> Option<Version> {
        let mut versions = self.line.iter().map(|release| &release.version);
        versions.find(|version| wanted(version)).cloned()
    }

    fn last(&self, wanted: impl Fn(&Version) -> bool) -> Option<Version> {
        let mut versions = self.line.iter().map(|release| &release.version);
        versions.rfind(|version| wanted(version)).cloned()
    }
}

pub fn newest_release(project: &Project) -> Option<Release> {
    let line = project.line(false);
    line.iter()
        .rfind(|release| !release.yanked)
        .or(line.last())
        .cloned()
}

/// The version that the report most surely gives as the reporter's.
fn reporters<'a>(own: &[&'a Mention], chooser: &Chooser) -> Option<&'a Mention> {
    let is_good = |version: &Version| {
        own.iter()
            .any(|other| other.version == *version && other.standing == Standing::Good)
    };
    let can_be_it = |mention: &&Mention| match mention.standing {
        Standing::Good => false,
        Standing::Bare => chooser.existed(&mention.version) && !is_good(&mention.version),
        Standing::InProse => {
            !is_good(&mention.version)
                && (mention.name.is_some() || chooser.existed(&mention.version))
        }
        Standing::Listed => true,
    };
    let candidates = own.iter().copied().filter(can_be_it);
    candidates.max_by_key(|mention| (mention.standing, &mention.version))
}

/// `given` is a release that the user named, in place of the report's.
pub fn starts(
    versions: &Versions,
    project: &Project,
    given: Option<&Version>,
    date: Option<Timestamp>,
) -> Starts {
    let mut line = project.line(false);
    line.retain(|release| !release.yanked);
    let mut chooser = Chooser {
        line,
        date,
        project,
        starts: Vec::new(),
        unusable: None,
    };
    let own = Vec::from_iter(
        versions
            .mentions
            .iter()
            .filter(|mention| mention.is_of(&project.name)),
    );
    let mut unreleased = None;
    match reporters(&own, &chooser) {
        _ if given.is_some() => chooser.add(given.cloned(), true, Choice::Mentioned),
        Some(mention) if mention.is_development || project.release(&mention.version).is_err() => {
            unreleased = Some(mention.version.clone());
        }
        Some(mention) => {
            let is_named = mention.standing > Standing::Bare;
            chooser.add(Some(mention.version.clone()), is_named, Choice::Mentioned);
        }
        None => {}
    }
    let of_the_day = chooser
        .last(|version| chooser.existed(version))
        .filter(|_| date.is_some());
    chooser.add(of_the_day.clone(), false, Choice::NewestAtTheDate);
    if let Some(own) = &unreleased {
        chooser.add(
            chooser.last(|version| version < own),
            false,
            Choice::LastBeforeTheVersion,
        );
        chooser.add(
            chooser.first(|version| version >= own),
            false,
            Choice::FirstAfterTheVersion,
        );
    }
    let newest = newest_release(project).map(|release| release.version);
    if let Some(day) = &of_the_day {
        let is_later =
            |version: &Version| Sample::Minor.series(version) > Sample::Minor.series(day);
        chooser.add(chooser.first(is_later), false, Choice::NextFeatureRelease);
    } else {
        chooser.add(newest.clone(), false, Choice::Newest);
    }
    let good = own
        .iter()
        .filter(|mention| mention.standing == Standing::Good);
    let good = good.map(|mention| &mention.version).max();
    if let Some(good) = good {
        let is_later =
            |version: &Version| Sample::Minor.series(version) > Sample::Minor.series(good);
        let choice = Choice::AfterTheWorkingOne;
        chooser.add(chooser.first(|version| version > good), false, choice);
        chooser.add(chooser.first(is_later), false, choice);
    }
    chooser.starts.truncate(MOST_STARTS - 1);
    chooser.add(newest, false, Choice::Newest);
    Starts {
        all: chooser.starts,
        good: good.filter(|good| project.runs_anywhere(good)).cloned(),
        unusable: chooser.unusable,
        unreleased,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::intake::pieces::report::BugReport;
    use crate::model::package::project::File;

    /// The releases came one a year, from 2020 on.
    fn versions_tried(report: &str, date: Option<&str>) -> Vec<String> {
        let mut files = Vec::new();
        for (year, version) in (2020..).zip(["1.0", "1.1", "1.1.1", "1.2", "2.0"]) {
            files.push(File {
                name: format!("tool-{version}.tar.gz"),
                uploaded: format!("{year}-01-01T00:00:00Z").parse().ok(),
                ..File::default()
            });
        }
        let date = date.map(|day| format!("{day}T00:00:00Z").parse().unwrap());
        let found = starts(
            &BugReport::read(report).versions,
            &Project::new("tool", files),
            None,
            date,
        );
        found
            .all
            .iter()
            .map(|start| start.version.to_string())
            .collect()
    }

    #[test]
    fn the_named_release_comes_first_and_the_newest_last() {
        assert_eq!(versions_tried("tool 1.1 fails", None), ["1.1", "2.0"]);
    }

    #[test]
    fn with_no_version_the_date_decides() {
        assert_eq!(
            versions_tried("It fails", Some("2021-06-01")),
            ["1.1", "1.2", "2.0"]
        );
    }

    #[test]
    fn the_release_that_works_is_never_the_start() {
        assert_eq!(
            versions_tried("It worked with tool 1.1", None),
            ["2.0", "1.1.1", "1.2"]
        );
    }

    #[test]
    fn a_development_build_gets_the_releases_around_it() {
        assert_eq!(
            versions_tried("tool: 1.2.dev0", None),
            ["1.1.1", "1.2", "2.0"]
        );
    }
}
