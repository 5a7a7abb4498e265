//! TARGET: a package and a choice of its releases.

use std::collections::BTreeSet;
use std::str::FromStr;

use anyhow::Result;
use pep440_rs::{Version, VersionSpecifiers};

use crate::model::failure::usage;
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
        let explain = |why: String| {
            format!(
                "{why}. Write name, name@1.2.0, name[extra]@1.0,1.2, name@1.0..1.2 or 'name>=1,<2'"
            )
        };
        let name_of = |name: &str, what: &str| {
            normalise(name.trim()).ok_or_else(|| explain(format!("`{name}` is not {what}")))
        };
        let text = text.trim();
        let (head, tail) = text.split_at(
            text.find(['@', '=', '<', '>', '!', '~'])
                .unwrap_or(text.len()),
        );
        let (name, extras) = match head
            .trim()
            .strip_suffix(']')
            .and_then(|it| it.split_once('['))
        {
            Some((name, extras)) => (name, extras),
            None => (head, ""),
        };
        let extras = extras.split(',').filter(|extra| !extra.trim().is_empty());
        Ok(Self {
            package: name_of(name, "a package name")?,
            extras: extras
                .map(|extra| name_of(extra, "an extra"))
                .collect::<Result<_, _>>()?,
            selector: parse_selector(tail).map_err(explain)?,
        })
    }
}

fn parse_selector(text: &str) -> Result<Selector, String> {
    let version = |text: &str| {
        Version::from_str(text.trim()).map_err(|_| format!("`{}` is not a version", text.trim()))
    };
    if text.is_empty() {
        return Ok(Selector::Unspecified);
    }
    if let Some(exact) = text.strip_prefix("==").and_then(|rest| version(rest).ok()) {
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
    let Some((from, to)) = rest.split_once("..") else {
        return rest
            .split(',')
            .map(version)
            .collect::<Result<_, _>>()
            .map(Selector::List);
    };
    let bound = |text: &str| match text.trim() {
        "" | "latest" => Ok(None),
        text => version(text).map(Some),
    };
    match (bound(from)?, bound(to)?) {
        (Some(from), Some(to)) if from > to => {
            Err(format!("the range runs backwards: use {to}..{from}"))
        }
        (from, to) => Ok(Selector::Range(from, to)),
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
            Selector::Specifier(specifiers) => specifiers.iter().any(|it| it.any_prerelease()),
        }
    }

    pub fn select(&self, project: &Project, pre: bool) -> Result<Selection> {
        let line = project.line(pre || self.names_prerelease());
        let matching = |wanted: &dyn Fn(&Version) -> bool| {
            line.iter()
                .filter(|it| wanted(&it.version))
                .cloned()
                .collect()
        };
        let mut chosen: Vec<Release> = match &self.selector {
            Selector::Unspecified => line.clone(),
            Selector::Latest => line
                .iter()
                .rfind(|it| !it.yanked)
                .or(line.last())
                .cloned()
                .into_iter()
                .collect(),
            Selector::List(versions) => versions
                .iter()
                .map(|it| project.release(it))
                .collect::<Result<_>>()?,
            Selector::Specifier(specifiers) => matching(&|version| specifiers.contains(version)),
            Selector::Range(from, to) => {
                // A bound that was never released is more often a slip than a wish.
                for bound in from.iter().chain(to) {
                    project.release(bound)?;
                }
                matching(&|version| {
                    from.as_ref().is_none_or(|from| version >= from)
                        && to.as_ref().is_none_or(|to| version <= to)
                })
            }
        };
        chosen.sort_by(|a, b| a.version.cmp(&b.version));
        chosen.dedup_by(|a, b| a.version == b.version);
        let (Some(first), Some(last)) = (chosen.first(), chosen.last()) else {
            let newest: Vec<_> = line
                .iter()
                .rev()
                .take(5)
                .map(|it| it.version.to_string())
                .collect();
            return Err(usage(
                format!("no release of {} matches the target", self.package),
                format!(
                    "the newest are {}; pre-releases need --pre",
                    newest.join(", ")
                ),
            ));
        };
        let skipped = line
            .iter()
            .map(|it| it.version.clone())
            .filter(|version| *version > first.version && *version < last.version)
            .filter(|version| {
                chosen
                    .binary_search_by(|it| it.version.cmp(version))
                    .is_err()
            })
            .collect();
        Ok(Selection { chosen, skipped })
    }
}

impl Sample {
    pub fn series(self, version: &Version) -> (u64, u64, u64) {
        let part = |index| version.release().get(index).copied().unwrap_or(0);
        match self {
            Self::Major => (version.epoch(), part(0), 0),
            Self::Minor => (version.epoch(), part(0), part(1)),
        }
    }
}

impl Selection {
    /// Keeps the newest release of each series.
    pub fn sample(&mut self, sample: Sample) {
        let all = std::mem::take(&mut self.chosen);
        for series in all.chunk_by(|a, b| sample.series(&a.version) == sample.series(&b.version)) {
            if let Some((newest, older)) = series.split_last() {
                self.chosen.push(newest.clone());
                self.skipped
                    .extend(older.iter().map(|it| it.version.clone()));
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
            .map(|it| it.version.to_string())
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
                prop_assert!(target.package.chars().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || it == '-'));
            }
        }

        #[test]
        fn both_spellings_of_a_release_agree(name in "[a-z]{1,6}", version in r"[0-9]{1,3}(\.[0-9]{1,3}){0,3}(rc[0-9])?") {
            let at: Target = format!("{name}@v{version}").parse().unwrap();
            prop_assert_eq!(at, format!("{}=={version}", name.to_uppercase()).parse().unwrap());
        }
    }
}
