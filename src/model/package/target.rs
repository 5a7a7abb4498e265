//! TARGET: a package and a choice of its releases.

use std::collections::BTreeSet;
use std::str::FromStr;

use anyhow::Result;
use pep440_rs::{Version, VersionSpecifiers};

use crate::model::failure::usage;
use crate::model::hint::{at_terminal, hint};
use crate::model::package::project::{Project, Release};
use crate::model::package::requirement::normalise;

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub package: String,
    pub extras: BTreeSet<String>,
    pub selector: Selector,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Selector {
    /// A bare name: the latest release, or every release, depending on the command.
    Unspecified,
    Latest,
    List(Vec<Version>),
    Range(Option<Version>, Option<Version>),
    Specifier(VersionSpecifiers),
}

/// The releases that a target picks, oldest first, with those it passes over in between.
#[derive(Clone, Debug)]
pub struct Selection {
    pub chosen: Vec<Release>,
    pub skipped: Vec<Version>,
}

#[derive(Clone, Copy, Debug, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sample {
    Major,
    Minor,
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_target(text.trim()).map_err(|why| {
            format!(
                "{why}. Write name, name@1.2.0, name[extra]@1.0,1.2, name@1.0..1.2 or 'name>=1,<2'"
            )
        })
    }
}

fn parse_target(text: &str) -> Result<Target, String> {
    let selector_start = text.find(['@', '=', '<', '>', '!', '~']);
    let (head, selector) = text.split_at(selector_start.unwrap_or(text.len()));
    let (name, listed_extras) = split_extras(head).unwrap_or((head, ""));
    let package = parse_name(name, "a package name")?;
    let mut extras = BTreeSet::new();
    for extra in listed_extras.split(',') {
        if !extra.trim().is_empty() {
            extras.insert(parse_name(extra, "an extra")?);
        }
    }
    Ok(Target {
        package,
        extras,
        selector: parse_selector(selector)?,
    })
}

/// Splits `name[a,b]` into `name` and `a,b`.
fn split_extras(text: &str) -> Option<(&str, &str)> {
    text.trim().strip_suffix(']')?.split_once('[')
}

fn parse_name(name: &str, what: &str) -> Result<String, String> {
    normalise(name.trim()).ok_or_else(|| format!("`{name}` is not {what}"))
}

fn parse_selector(text: &str) -> Result<Selector, String> {
    if text.is_empty() {
        return Ok(Selector::Unspecified);
    }
    if let Some(rest) = text.strip_prefix("==")
        && let Ok(exact) = parse_version(rest)
    {
        return Ok(Selector::List(vec![exact]));
    }
    let Some(rest) = text.strip_prefix('@').map(str::trim) else {
        let specifiers = text
            .parse()
            .map_err(|_| format!("`{text}` is not a version specifier"))?;
        return Ok(Selector::Specifier(specifiers));
    };
    if rest.eq_ignore_ascii_case("latest") {
        return Ok(Selector::Latest);
    }
    if let Some((from, to)) = rest.split_once("..") {
        return parse_range(from, to);
    }
    let versions: Result<_, _> = rest.split(',').map(parse_version).collect();
    Ok(Selector::List(versions?))
}

fn parse_range(from: &str, to: &str) -> Result<Selector, String> {
    match (parse_bound(from)?, parse_bound(to)?) {
        (Some(from), Some(to)) if from > to => {
            Err(format!("the range runs backwards: use {to}..{from}"))
        }
        (from, to) => Ok(Selector::Range(from, to)),
    }
}

/// `None` for an open end.
fn parse_bound(text: &str) -> Result<Option<Version>, String> {
    match text.trim() {
        "" | "latest" => Ok(None),
        text => parse_version(text).map(Some),
    }
}

fn parse_version(text: &str) -> Result<Version, String> {
    let text = text.trim();
    Version::from_str(text).map_err(|_| format!("`{text}` is not a version"))
}

impl Selector {
    /// The releases that it picks from `line`, in no set order and perhaps repeated.
    fn pick(&self, project: &Project, line: &[Release]) -> Result<Vec<Release>> {
        match self {
            Self::Unspecified => Ok(line.to_vec()),
            Self::Latest => {
                let latest = line.iter().rfind(|release| !release.yanked).or(line.last());
                Ok(Vec::from_iter(latest.cloned()))
            }
            Self::List(versions) => versions
                .iter()
                .map(|version| project.release(version))
                .collect(),
            Self::Specifier(specifiers) => {
                let mut picked = line.to_vec();
                picked.retain(|release| specifiers.contains(&release.version));
                Ok(picked)
            }
            Self::Range(from, to) => {
                // A bound that was never released is more often a slip than a wish.
                for bound in from.iter().chain(to) {
                    project.release(bound)?;
                }
                let mut picked = line.to_vec();
                if let Some(from) = from {
                    picked.retain(|release| release.version >= *from);
                }
                if let Some(to) = to {
                    picked.retain(|release| release.version <= *to);
                }
                Ok(picked)
            }
        }
    }
}

impl Target {
    pub fn bare(package: &str) -> Self {
        Self {
            package: package.to_owned(),
            extras: BTreeSet::new(),
            selector: Selector::Unspecified,
        }
    }

    /// Reads a bare name as the latest release.
    pub fn or_latest(mut self) -> Self {
        if self.selector == Selector::Unspecified {
            self.selector = Selector::Latest;
        }
        self
    }

    pub fn names_prerelease(&self) -> bool {
        match &self.selector {
            Selector::Unspecified | Selector::Latest => false,
            Selector::List(versions) => versions.iter().any(Version::any_prerelease),
            Selector::Range(from, to) => from.iter().chain(to).any(Version::any_prerelease),
            Selector::Specifier(specifiers) => specifiers
                .iter()
                .any(|specifier| specifier.any_prerelease()),
        }
    }

    pub fn select(&self, project: &Project, pre: bool) -> Result<Selection> {
        let line = project.line(pre || self.names_prerelease());
        let mut chosen = self.selector.pick(project, &line)?;
        chosen.sort_by(|a, b| a.version.cmp(&b.version));
        chosen.dedup_by(|a, b| a.version == b.version);
        let (Some(first), Some(last)) = (chosen.first(), chosen.last()) else {
            return Err(self.no_match(&line));
        };
        let mut skipped = Vec::new();
        for Release { version, .. } in line {
            let is_inside = first.version < version && version < last.version;
            let place = chosen.binary_search_by(|release| release.version.cmp(&version));
            if is_inside && place.is_err() {
                skipped.push(version);
            }
        }
        Ok(Selection { chosen, skipped })
    }

    fn no_match(&self, line: &[Release]) -> anyhow::Error {
        let newest: Vec<_> = line
            .iter()
            .rev()
            .take(5)
            .map(|release| release.version.to_string())
            .collect();
        usage(
            format!("no release of {} matches the target", self.package),
            hint![
                format!("the newest are {}", newest.join(", ")),
                at_terminal("; pre-releases need --pre")
            ],
        )
    }
}

impl Sample {
    pub fn series(self, version: &Version) -> (u64, u64, u64) {
        let major = version.release().first().copied().unwrap_or(0);
        let minor = version.release().get(1).copied().unwrap_or(0);
        match self {
            Self::Major => (version.epoch(), major, 0),
            Self::Minor => (version.epoch(), major, minor),
        }
    }
}

impl Selection {
    /// Chosen or skipped.
    pub fn all_versions(&self) -> Vec<Version> {
        let chosen = self.chosen.iter().map(|release| &release.version);
        chosen.chain(&self.skipped).cloned().collect()
    }

    /// Keeps the newest release of each series.
    pub fn sample(&mut self, sample: Sample) {
        let all = std::mem::take(&mut self.chosen);
        for series in all.chunk_by(|a, b| sample.series(&a.version) == sample.series(&b.version)) {
            if let Some((newest, older)) = series.split_last() {
                self.chosen.push(newest.clone());
                self.skipped
                    .extend(older.iter().map(|release| release.version.clone()));
            }
        }
        self.skipped.sort();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn chosen(target: &str) -> String {
        let project = Project::with_versions(&["1.0", "1.1.0", "1.1.1", "2.0a1", "2.0", "2.1rc1"]);
        let selection = target
            .parse::<Target>()
            .unwrap()
            .select(&project, false)
            .unwrap();
        selection
            .chosen
            .iter()
            .map(|release| release.version.to_string())
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn every_form_selects_its_releases() {
        assert_eq!(chosen("x"), "1.0 1.1.0 1.1.1 2.0");
        assert_eq!(chosen("x@latest"), "2.0");
        assert_eq!(chosen("x@v1.1"), "1.1.0");
        assert_eq!(chosen("x == 1.1"), "1.1.0");
        assert_eq!(chosen("x==1.1.*"), "1.1.0 1.1.1");
        assert_eq!(chosen("x@2.0, 1.0"), "1.0 2.0");
        assert_eq!(chosen("x@..1.1"), "1.0 1.1.0");
        assert_eq!(chosen("x@2.0a1.."), "2.0a1 2.0 2.1rc1");
        assert_eq!(chosen("x>=1.1,<2"), "1.1.0 1.1.1");
    }

    #[test]
    fn names_and_extras_are_normalised() {
        let target: Target = "Pydantic_AI.slim[Hugging_Face, mcp]@2.60".parse().unwrap();
        assert_eq!(target.package, "pydantic-ai-slim");
        assert_eq!(Vec::from_iter(target.extras), ["hugging-face", "mcp"]);
    }

    #[test]
    fn mistakes_are_refused() {
        for text in [
            "", "@1", "x@", "x@2..1", "x@one", "x=1", "../x", "x[a@1", "x y",
        ] {
            assert!(text.parse::<Target>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn any_text_parses_to_a_safe_name_or_an_error(text in r"[a-cX0-2@.,=<>\[\]/é _-]{0,14}") {
            if let Ok(target) = text.parse::<Target>() {
                prop_assert!(!target.package.is_empty());
                for c in target.package.chars() {
                    prop_assert!(c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
                }
            }
        }

        #[test]
        fn both_spellings_of_a_release_agree(
            name in "[a-z]{1,6}",
            version in r"[0-9]{1,3}(\.[0-9]{1,3}){0,3}(rc[0-9])?",
        ) {
            let at: Target = format!("{name}@v{version}").parse().unwrap();
            prop_assert_eq!(at, format!("{}=={version}", name.to_uppercase()).parse().unwrap());
        }
    }
}
