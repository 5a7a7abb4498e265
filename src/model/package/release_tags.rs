//! Which git tag marks which release, however a project spells its tags.

use pep440_rs::Version;

/// Words before a version that do not name a package.
const FILLERS: [&str; 9] = [
    "v", "ver", "version", "r", "rel", "release", "releases", "py", "python",
];

/// How a tag names its package, the surest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Naming {
    Whole,
    /// As `core-v1.0` does for `app-core`.
    Ending,
    Absent,
    /// As `app-1.0` does for `app-core`.
    Beginning,
}

fn words(text: &str) -> Vec<String> {
    let words = text.split(|character: char| !character.is_ascii_alphanumeric());
    let mut words = Vec::from_iter(words.map(str::to_lowercase));
    words.retain(|word| !word.is_empty() && !FILLERS.contains(&word.as_str()));
    words
}

fn naming(prefix: &str, package: &str) -> Option<Naming> {
    let (said, name) = (words(prefix), words(package));
    match () {
        () if said.is_empty() => Some(Naming::Absent),
        () if said.ends_with(&name)
            && !name.is_empty()
            && (said == name || prefix.contains('/')) =>
        {
            Some(Naming::Whole)
        }
        () if name.ends_with(&said) => Some(Naming::Ending),
        () if name.starts_with(&said) => Some(Naming::Beginning),
        () => None,
    }
}

fn read(tag: &str, package: &str) -> Option<(Naming, Version)> {
    for (at, _) in tag.match_indices(|character: char| character.is_ascii_digit()) {
        let (prefix, number) = tag.split_at(at);
        let number = match number.contains('.') {
            true => number.to_owned(),
            false => number.replace(['_', '-'], "."),
        };
        if let (Some(naming), Ok(version)) = (naming(prefix, package), number.parse()) {
            return Some((naming, version));
        }
    }
    None
}

/// The release of `package` that the tag marks, if it marks one.
pub fn version_of(tag: &str, package: &str) -> Option<Version> {
    read(tag, package).map(|(_, version)| version)
}

pub fn tag_of<'a>(tags: &'a [String], package: &str, version: &Version) -> Option<&'a str> {
    let mut matching = Vec::new();
    for tag in tags {
        if let Some((naming, tagged)) = read(tag, package)
            && tagged == *version
        {
            matching.push((naming, tag.as_str()));
        }
    }
    matching.into_iter().min().map(|(_, tag)| tag)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(tags: &str, package: &str) -> Option<String> {
        let tags = Vec::from_iter(tags.split(' ').map(String::from));
        tag_of(&tags, package, &"1.2.0".parse().unwrap()).map(String::from)
    }

    #[test]
    fn the_usual_spellings_are_read() {
        for tag in "1.2.0 v1.2 rel_1_2_0 REL-1-2-0 release/1.2.0 App3_Core==1.2.0 app3-core/v1.2.0 libs/app3-core@1.2.0 core-v1.2.0".split(' ') {
            assert_eq!(chosen(tag, "app3-core").as_deref(), Some(tag));
        }
    }

    #[test]
    fn in_a_monorepo_the_packages_own_tag_wins() {
        assert_eq!(
            chosen("v1.2.0 app==1.2.0 app-core==1.2.0", "app-core").unwrap(),
            "app-core==1.2.0"
        );
    }

    #[test]
    fn another_packages_tag_or_another_version_is_not_taken() {
        assert_eq!(
            chosen(
                "app-core==1.2.0 my-app-1.2.0 v11.2.0 0.1.2.0 v1.2.0rc1",
                "app"
            ),
            None
        );
    }
}
