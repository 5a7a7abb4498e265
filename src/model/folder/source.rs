//! Where a dependency comes from, if a project says so.

use std::collections::BTreeSet;

use crate::model::package::requirement::{Requirement, normalise};

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// Relative to the file that names it.
    Folder(String),
    Index {
        url: String,
        /// Those of its locked files, by which a mirror of that index is known.
        hashes: BTreeSet<String>,
    },
    Repository,
    /// A wheel or an archive, on disk or at an address.
    File,
}

/// A requirement that names a place: `name @ URL`, or a path or address alone.
#[derive(Debug, PartialEq)]
pub struct Place {
    pub name: Option<String>,
    /// Its extras and its marker, as they follow a name.
    rest: String,
    pub source: Source,
}

impl Source {
    pub fn of_index(url: &str) -> Self {
        Self::Index {
            url: url.into(),
            hashes: BTreeSet::new(),
        }
    }

    pub fn of_address(address: &str) -> Self {
        let mut starts = [
            "file:///${PROJECT_ROOT}/",
            "{root:uri}/",
            "file://",
            "file:",
        ]
        .iter();
        let path = starts.find_map(|start| address.strip_prefix(start));
        let path = path.unwrap_or(address);
        let is_archive = [".whl", ".gz", ".zip", ".bz2"]
            .iter()
            .any(|ending| path.ends_with(ending));
        match () {
            () if ["git+", "git:", "git@", "hg+", "svn+", "bzr+"]
                .iter()
                .any(|start| path.starts_with(start)) =>
            {
                Self::Repository
            }
            () if is_archive || path.contains("://") => Self::File,
            () => Self::Folder(path.into()),
        }
    }
}

fn split_extras(text: &str) -> (&str, &str) {
    let start = text.rfind('[').filter(|_| text.ends_with(']'));
    text.split_at(start.unwrap_or(text.len()))
}

impl Place {
    /// `None` for a plain requirement.
    pub fn of(text: &str) -> Option<Self> {
        let text = ["--editable", "-e"]
            .iter()
            .find_map(|option| text.strip_prefix(option))
            .unwrap_or(text);
        let (head, marker) = text.split_at(text.find(';').unwrap_or(text.len()));
        let head = head.trim_matches([' ', '=', '"', '\'']);
        let named = head.split_once('@').and_then(|(start, address)| {
            let (name, extras) = split_extras(start.trim());
            Some((normalise(name.trim())?, extras, address.trim())).filter(|it| it.0 != "git")
        });
        let (name, extras, address) = match named {
            Some((name, extras, address)) => (Some(name), extras, address),
            None if head.parse::<Requirement>().is_ok() => return None,
            None if !head.starts_with('.') && !head.contains(['/', '.']) => return None,
            None => {
                let (address, extras) = split_extras(head);
                let egg = address.split_once("egg=").map(|parts| parts.1);
                let egg = egg.and_then(|egg| normalise(egg.split(['&', '=']).next()?));
                (egg, extras, address)
            }
        };
        Some(Self {
            source: Source::of_address(address.split('#').next().unwrap_or(address)),
            rest: format!("{extras}{marker}"),
            name,
        })
    }

    pub fn as_requirement(&self, name: &str) -> Result<Requirement, String> {
        format!("{name}{}", self.rest).parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_name_a_place_is_told_apart() {
        let folder = |path: &str| Source::Folder(path.into());
        for (text, name, source) in [
            ("-e .[test]", None, folder(".")),
            ("./libs/a", None, folder("./libs/a")),
            ("A_b[x] @ {root:uri}/../a", Some("a-b"), folder("../a")),
            (
                "a @ git+https://u@example.org/a@v1",
                Some("a"),
                Source::Repository,
            ),
            (
                "-e git+ssh://git@example.org/a#egg=a",
                Some("a"),
                Source::Repository,
            ),
            ("https://example.org/a.zip", None, Source::File),
            ("vendor/a-1-py3-none-any.whl", None, Source::File),
        ] {
            let place = Place::of(text).unwrap();
            assert_eq!(
                (place.name.as_deref(), place.source),
                (name, source),
                "{text}"
            );
        }
        assert_eq!(Place::of("a.b>=1 ; os_name == 'posix'"), None);
    }

    #[test]
    fn its_extras_and_marker_are_kept() {
        let place = Place::of("-e ../a[x] ; os_name == 'posix'").unwrap();
        let wanted = place.as_requirement("a").unwrap().tidied();
        assert_eq!(wanted.to_string(), "a[x] ; os_name == 'posix'");
    }
}
