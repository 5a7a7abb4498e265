//! The versions, the Python and the date that a report names.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use jiff::Timestamp;
use pep440_rs::Version;
use regex::Regex;

use crate::model::intake::pieces::blocks::{Block, Content};
use crate::model::intake::pieces::python_text::remarks_in;
use crate::model::intake::pieces::roles::Role;
use crate::model::package::import_names::provides;
use crate::model::package::requirement::normalise;
use crate::model::privacy::detection::is_among;
use crate::model::trial::experiment::parse_date;

/// A longer run of numbers is data.
const MOST_IN_A_LINE: usize = 200;

static VERSION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?:\b[vV]\.?|\b)(\d+(?:\.\d+)+(?:[.-]?(?:a|b|rc|dev|post)\d*\b)*)(\.[x*]|\+\w|-\d+-g)?",
    )
    .unwrap()
});
/// The name before a version, with what people put between the two.
static NAME_BEFORE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)([a-z][\w-]*?)(?:\[[\w,]*\])?(?:['’]s)?(?:\.?_*[ _-]*versions?_*)?(?: is| number)?[\s`*'":|=@,()-]*(?:[<>]=? ?)?$"#).unwrap()
});
static WORKED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(?:works?|worked|working|unaffected|fine|ok|okay|good|correct(?:ly)?|passe[sd]|used to|was able to|downgrad\w+|revert\w*|upgrad\w+ from|not (?:a problem|an issue|for|in|on|with|occur|happen|affect\w*)|no (?:error|problem|issue)s?|before|prior to|until|same (?:\w+ )?as|as in|upgrad\w+ \w+ from|fix(?:e[sd])? (?:in|it|this)|(?:re)?solve[sd]|work-?around)\b").unwrap()
});
static FAILED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(?:n't|\bnot|\bno longer|\bstopped) work|\b(?:since|after|fails?|broke\w*|crash\w*|raises?)\b|\d to \D*$").unwrap()
});
static IS_MINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(?:i|we)(?:['’]\w+|m| am| are)? (?:on|use|using|have|run|running)\b")
        .unwrap()
});
static CLAUSE_END: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)[.!?;]\s|[\n(]|, |\b(?:but|however|while|whereas)\b").unwrap()
});
/// As in "Python 3.6 and 3.7", or "1.0 -> 1.1".
static SERIES_GOES_ON: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\d\.\d+`?(?:,|,? and|,? or| ?/| to| ?(?:-+>|=>|→)) ?`?$").unwrap()
});
static ARROW_AFTER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^`? ?(?:-+>|=>|→|(to)) ?`?v?\d").unwrap());
static UPGRADE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(?:bump|upgrad|updat|mov|switch|went|going|migrat)\w*").unwrap()
});
static DOWNGRADE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)\b(?:downgrad|revert|back)").unwrap());
/// As in "Bumps [httpx](address) from".
static NAME_AND_FROM: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(?:bump|upgrad|updat|downgrad)\w* [`\[]?([a-z][\w.-]*)\S* from `?$").unwrap()
});
/// A bound, as in `a<2` or `a>=1`, is no version that anybody has.
static BOUND_BEFORE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?:[<^]|[>~!]=|[\w"] ?>|,>) ?$"#).unwrap());
/// As `pip show` and lock files have it, on the line before the version.
static NAME_FIELD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?i)^\W*name *[:=] *"?([\w.-]+)"?\s*$"#).unwrap());
static VERSION_FIELD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?i)^\W*version *[:=] *"?$"#).unwrap());
static INSTALLED_FOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\w+)-(\d[\w.]*?)(?:-py\d[\w.-]*)?\.(?:dist-info|egg)").unwrap());
static PYTHON_IN_A_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)[/\\]python(\d)\.?(\d{1,2})[/\\]|\bpy(?:thon)?(3)\.(\d{1,2})\b").unwrap()
});
static DATE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b20\d\d-\d\d-\d\d\b").unwrap());
static DEVELOPMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(?:on|from|current|latest|git) (?:the )?(?:master|main|trunk)\b|\b(?:dev(?:elopment)?|nightly) (?:version|build)").unwrap()
});

/// Words that come before a version of the package that the report is about.
const UNNAMED: &str = "in on with since to from for using version versions release and until before after \
                       package packages library lib sdk software installed current affected the my your";

/// How surely a version is the reporter's, in rising order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// It is said to work.
    Good,
    /// With no name before it.
    Bare,
    InProse,
    /// In a form's field or a list of what is installed.
    Listed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mention {
    /// Normalised. `None` where no name comes before it.
    pub name: Option<String>,
    pub version: Version,
    pub standing: Standing,
    /// Whether it is of code that was not released.
    pub is_development: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Versions {
    pub mentions: Vec<Mention>,
    /// Major and minor.
    pub python: Option<(u64, u64)>,
    pub date: Option<Timestamp>,
    pub speaks_of_unreleased_code: bool,
}

impl Mention {
    pub fn is_of(&self, package: &str) -> bool {
        // People say "Jinja" for jinja2.
        let short = package
            .trim_end_matches(char::is_numeric)
            .trim_end_matches("-python");
        let short = short.trim_start_matches("python-");
        let names = |name: &String| name == package || name == short || provides(package, name);
        self.name.as_ref().is_none_or(names)
    }
}

fn standing_in_prose(before: &str, after: &str, is_named: bool) -> Standing {
    let own_before = CLAUSE_END.split(before).last().unwrap_or_default();
    let own_after = CLAUSE_END.split(after).next().unwrap_or_default();
    let last = |pattern: &Regex| {
        pattern
            .find_iter(own_before)
            .last()
            .map(|found| found.end())
    };
    let is_good = match (last(&WORKED), last(&FAILED)) {
        (None, None) => WORKED.is_match(own_after) && !FAILED.is_match(own_after),
        (worked, failed) => worked > failed && !own_before.ends_with("t working "),
    };
    match () {
        () if is_good || before.ends_with("<=") => Standing::Good,
        () if !is_named && (IS_MINE.is_match(own_before) || FAILED.is_match(own_before)) => {
            Standing::InProse
        }
        () if !is_named => Standing::Bare,
        () if own_before.split_whitespace().count() <= 3 && own_after.trim().len() <= 1 => {
            Standing::Listed
        }
        () => Standing::InProse,
    }
}

fn name_before(before: &str) -> Option<String> {
    let start = before.floor_char_boundary(before.len().saturating_sub(80));
    let found = NAME_AND_FROM
        .captures(before)
        .or_else(|| NAME_BEFORE.captures(&before[start..]))?;
    normalise(&found[1])
}

/// For either side of "bumped 1.0 -> 1.1" or "downgraded from 1.1 to 1.0".
fn standing_in_a_move(before: &str, after: &str) -> Option<Standing> {
    let is_a_downgrade = DOWNGRADE.is_match(before);
    let is_a_move = |is_an_arrow: bool| is_an_arrow || is_a_downgrade || UPGRADE.is_match(before);
    let is_the_first = match ARROW_AFTER.captures(after) {
        Some(found) => is_a_move(found.get(1).is_none()).then_some(true)?,
        None => {
            let joint = SERIES_GOES_ON.find(before)?.as_str();
            let is_an_arrow = joint.contains(['>', '→']);
            ((is_an_arrow || joint.contains("to")) && is_a_move(is_an_arrow)).then_some(false)?
        }
    };
    Some(if is_the_first == is_a_downgrade {
        Standing::InProse
    } else {
        Standing::Good
    })
}

/// `heading` is what a version that starts the block may be the value of.
fn mentions_in(block: &Block, text: &str, heading: &str) -> Vec<Mention> {
    let is_prose = block.is_words();
    let (mut mentions, mut previous) = (Vec::new(), heading);
    let is_one_line = !text.contains('\n');
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        for found in VERSION.captures_iter(line).take(MOST_IN_A_LINE) {
            let (before, after) = (
                &line[..found.get_match().start()],
                &line[found.get_match().end()..],
            );
            let Ok(version) = found[1].parse::<Version>() else {
                continue;
            };
            let is_a_value = before
                .trim_start_matches("Out")
                .chars()
                .all(|c| !c.is_alphabetic());
            let answers = is_a_value && previous.to_lowercase().contains("version");
            let field = NAME_FIELD
                .captures(previous)
                .filter(|_| VERSION_FIELD.is_match(before));
            let named = match mentions.last() {
                _ if let Some(field) = &field => normalise(&field[1]),
                Some(Mention { name, .. }) if SERIES_GOES_ON.is_match(before) => name.clone(),
                _ => name_before(if answers { previous } else { before }),
            };
            let is_unnamed = named.as_deref().is_none_or(|name| is_among(name, UNNAMED));
            let is_series = found
                .get(2)
                .is_some_and(|rest| rest.as_str().starts_with('.'));
            let is_in_a_path = before.contains(['/', '\\']) && !is_prose;
            let is_any_number = is_unnamed
                && !is_prose
                && !(is_one_line && (answers || VERSION_FIELD.is_match(before)));
            let is_a_bound = BOUND_BEFORE.is_match(before) || (before.ends_with("<=") && !is_prose);
            if is_series || is_in_a_path || is_any_number || is_a_bound {
                continue;
            }
            let is_wished_for = block.role == Role::Expected
                && !IS_MINE.is_match(before)
                && is_one_line
                && is_unnamed;
            mentions.push(Mention {
                standing: match standing_in_a_move(before, after) {
                    Some(standing) => standing,
                    None if !is_prose || answers || field.is_some() => Standing::Listed,
                    None if is_wished_for => Standing::Good,
                    None => standing_in_prose(before, after, !is_unnamed),
                },
                name: named.filter(|_| !is_unnamed),
                is_development: version.is_dev() || found.get(2).is_some(),
                version,
            });
        }
        previous = line;
    }
    mentions
}

fn mentions_in_paths(text: &str) -> impl Iterator<Item = Mention> {
    INSTALLED_FOLDER.captures_iter(text).filter_map(|found| {
        let version: Version = found[2].parse().ok()?;
        Some(Mention {
            name: Some(normalise(&found[1])?),
            standing: Standing::InProse,
            is_development: version.is_dev(),
            version,
        })
    })
}

fn mentions_of(block: &Block, heading: &str) -> Vec<Mention> {
    let lists_versions = |file: &String| {
        ["requirements", "lock", "pyproject"]
            .iter()
            .any(|part| file.contains(part))
    };
    let mut mentions = Vec::from_iter(mentions_in_paths(&block.text));
    if block.content == Content::Python {
        // A remark such as "gives 0.5" would pass for a version, so only one that says so counts.
        let remarks = remarks_in(&block.text).into_iter().flat_map(str::lines);
        for remark in remarks
            .filter(|remark| remark.contains("==") || remark.to_lowercase().contains("version"))
        {
            mentions.extend(mentions_in(block, remark, ""));
        }
    } else if block.file.as_ref().is_none_or(lists_versions) {
        mentions.extend(mentions_in(block, &block.text, heading));
    }
    // What others have, or find to work, says little of the reporter's machine.
    if !block.is_the_reporters {
        mentions.retain(|mention| {
            mention.standing != Standing::Good && mention.name.as_deref() != Some("python")
        });
        mentions
            .iter_mut()
            .for_each(|mention| mention.standing = Standing::Bare);
    }
    mentions
}

fn python_of(mentions: &[Mention], blocks: &[Block]) -> Option<(u64, u64)> {
    let is_python = |mention: &&Mention| {
        matches!(
            mention.name.as_deref(),
            Some("python" | "python3" | "cpython")
        ) && mention.standing != Standing::Good
            && matches!(mention.version.release()[0], 2 | 3)
    };
    let named = mentions.iter().filter(is_python).rev();
    if let Some(mention) = named.max_by_key(|mention| mention.standing) {
        return Some((mention.version.release()[0], mention.version.release()[1]));
    }
    let mut own = blocks.iter().filter(|block| block.is_the_reporters);
    let (_, [major, minor]) = own
        .find_map(|block| PYTHON_IN_A_NAME.captures(&block.text))?
        .extract();
    Some((major.parse().ok()?, minor.parse().ok()?))
}

fn latest_date(prose: &str) -> Option<Timestamp> {
    DATE.find_iter(prose)
        .filter_map(|day| parse_date(day.as_str()).ok())
        .max()
}

/// The pieces of `text` around each of the `versions`, whole or as major.minor. There is at least one.
pub fn split_at_versions<'a>(text: &'a str, versions: &[Version]) -> Vec<&'a str> {
    let (mut pieces, mut done) = (Vec::new(), 0);
    for found in VERSION.captures_iter(text) {
        let Ok(number) = found[1].parse::<Version>() else {
            continue;
        };
        let is_it = |version: &Version| {
            let (one, other) = (number.release(), version.release());
            // A report may give only the series of the release that its message names in full.
            let is_a_series = one.len() == 2 || other.len() == 2;
            one == other || (is_a_series && one.get(..2) == other.get(..2))
        };
        if versions.iter().any(is_it) {
            pieces.push(&text[done..found.get_match().start()]);
            done = found.get_match().end();
        }
    }
    pieces.push(&text[done..]);
    pieces
}

impl Versions {
    pub fn of(blocks: &[Block]) -> Self {
        let (mut versions, mut heading) = (Self::default(), "");
        for block in blocks {
            if block.is_words() && block.post == 0 {
                let words = block.text.split('`').step_by(2).collect::<String>();
                versions.date = versions.date.max(latest_date(&words));
                versions.speaks_of_unreleased_code |= DEVELOPMENT.is_match(&words);
            }
            versions.mentions.extend(mentions_of(block, heading));
            heading = block.text.lines().last().unwrap_or_default();
        }
        versions.python = python_of(&versions.mentions, blocks);
        versions
    }

    /// Those that may be the reporter's release of `package`. A bare number is, if nothing else is.
    pub fn reporters(&self, package: &str) -> Vec<Version> {
        let mut own = Vec::from_iter(
            self.mentions
                .iter()
                .filter(|mention| mention.is_of(package)),
        );
        let has_a_surer = own.iter().any(|mention| mention.standing > Standing::Bare);
        let least = if has_a_surer {
            Standing::InProse
        } else {
            Standing::Bare
        };
        own.retain(|mention| mention.standing >= least);
        let distinct = BTreeSet::from_iter(own.iter().map(|mention| &mention.version));
        distinct.into_iter().cloned().collect()
    }

    /// What the reporter has installed beside `package`.
    pub fn installed_beside(&self, package: &str) -> BTreeMap<String, Version> {
        let mut installed = BTreeMap::new();
        for mention in &self.mentions {
            if let Some(name) = &mention.name
                && mention.standing >= Standing::InProse
                && !mention.is_development
                && !mention.is_of(package)
            {
                installed
                    .entry(name.clone())
                    .or_insert(mention.version.clone());
            }
        }
        installed
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::intake::pieces::blocks::blocks_of;
    use crate::model::intake::pieces::cut::pieces_of;

    fn read(report: &str) -> Versions {
        Versions::of(&blocks_of(&pieces_of(report)))
    }

    /// Those of scikit-learn: the ones that work, and the others.
    fn good_and_bad(report: &str) -> [Vec<String>; 2] {
        let mut sides = [Vec::new(), Vec::new()];
        for mention in read(report).mentions {
            if mention.is_of("scikit-learn") {
                let side = usize::from(mention.standing != Standing::Good);
                sides[side].push(mention.version.to_string());
            }
        }
        sides
    }

    #[test]
    fn a_version_is_found_however_it_is_given() {
        for report in [
            "- Scikit-Learn version: 1.2.1",
            "### scikit-learn Version\n\n1.2.1",
            "```\n   sklearn: 1.2.1\n     numpy: 1.24.1\n```",
            "```\nscikit_learn   1.2.1\n```",
            "```\n$ pip install scikit-learn==1.2.1\n$ run\n```",
            "```\n>>> sklearn.__version__\n'1.2.1'\n```",
            "This applies to v1.2.1, on Python 3.9.1 and Ubuntu 22.04.",
            "| sklearn | 1.2.1 |",
            "- Sklearn's version: 1.2.1",
            "### sklearn --version\n\n```\n1.2.1\n```",
            "```Name: scikit-learn\nVersion: 1.2.1```\n\n```Name: rich\nVersion: 14.1.0```",
            "**Packages version:**\n`v1.2.1`",
            "### Version\n\n```\n1.2.1\n```",
            "`uv.lock`:\n```\n[[package]]\nname = \"scikit-learn\"\nversion = \"1.2.1\"\n```",
            "```\nFile \"/lib/scikit_learn-1.2.1-py3.9.egg/sklearn/a.py\"\n```",
            "```\nf(0.5)  # sklearn version 1.2.1\n```",
            "sklearn 1.2.1, and we ask for `scikit-learn>=1.0,<2.0`",
        ] {
            assert_eq!(good_and_bad(report), [vec![], vec!["1.2.1"]], "{report}");
        }
    }

    #[test]
    fn the_version_that_works_is_told_from_the_other() {
        for report in [
            "This was fine with sklearn==1.1, and fails with 1.2.",
            "sklearn 1.2 (works with 1.1)",
            "It exists for sklearn 1.2 but not for sklearn 1.1",
            "After upgrading from 1.1 to 1.2 it is gone.",
            "In 1.1 this works. It does not work in 1.2.",
            "I expect the same behaviour as sklearn 1.1. I'm on 1.2.",
            "I upgraded sklearn from 1.1 to 1.2.",
            "Dependabot bumped sklearn 1.1 -> 1.2 and it went red.",
            "Bumps [scikit-learn](https://a.test) from 1.1 to 1.2. Bumps [a](https://a.test) from 3.0 to 4.0.",
            "It is in sklearn 1.2. sklearn 1.1 and earlier are unaffected.",
            "I downgraded sklearn from 1.2 to 1.1.",
        ] {
            assert_eq!(good_and_bad(report), [["1.1"], ["1.2"]], "{report}");
        }
    }

    #[test]
    fn a_range_is_no_pin() {
        let listed =
            read("> a<2.0,>=1.33: Installed.\n> b ~= 1.1\n> c: 1.0").installed_beside("tool");
        assert_eq!(Vec::from_iter(listed.keys()), ["c"]);
    }

    #[test]
    fn the_python_comes_from_a_field_or_else_a_path() {
        assert_eq!(read("Python version: 3.12").python, Some((3, 12)));
        assert_eq!(
            read("in /lib/python3.9/site-packages/a.py").python,
            Some((3, 9))
        );
        assert_eq!(read("I run `python3.10 a.py`").python, Some((3, 10)));
        assert_eq!(read(r"C:\Python310\lib\a.py").python, Some((3, 10)));
    }

    #[test]
    fn a_date_in_code_is_not_the_reports() {
        assert_eq!(read("`f('2021-01-01')` fails").date, None);
    }
}
