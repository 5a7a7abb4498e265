//! Reads a requirements file, or what `pip freeze` or `pip list` printed.

use serde::Deserialize;

use crate::model::folder::source::Source;
use crate::model::package::requirement::Requirement;
use crate::model::package::requirement::normalise;

#[derive(Debug, Default)]
pub struct RequirementList {
    pub requirements: Vec<Requirement>,
    /// The files that it names with `-r` or `-c`.
    pub includes: Vec<String>,
    /// Those of `-c` alone.
    pub constraint_files: Vec<String>,
    /// What is not on an index, by its line or name. An address may hold a login, so this has none.
    pub skipped: Vec<String>,
    /// The options, paths and addresses themselves, each with its line's number.
    pub places: Vec<(usize, String)>,
    /// Of a lock file's packages.
    pub sources: Vec<(String, Source)>,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    version: String,
    editable_project_location: Option<String>,
}

/// Each with its number, joined where it ends with a backslash, and without its comment.
fn logical_lines(text: &str) -> Vec<(usize, String)> {
    let (mut lines, mut is_open): (Vec<(usize, String)>, bool) = (Vec::new(), false);
    for (number, line) in text.lines().enumerate() {
        let line = format!(" {}", line.replace(char::is_whitespace, " "));
        let line = line.split(" #").next().unwrap_or_default().trim_end();
        match lines.last_mut().filter(|_| is_open) {
            Some((_, earlier)) => *earlier += line.trim_end_matches('\\'),
            None => lines.push((number + 1, line.trim_end_matches('\\').into())),
        }
        is_open = line.ends_with('\\');
    }
    lines.retain(|(_, line)| !line.trim().is_empty());
    lines
}

fn included_by(line: &str) -> Option<&str> {
    let mut options = ["--requirement", "--constraint", "-r", "-c"].into_iter();
    let rest = options.find_map(|option| line.strip_prefix(option))?;
    Some(
        rest.trim_start_matches([' ', '='])
            .trim_matches(['"', '\'']),
    )
}

fn names_a_place(line: &str) -> bool {
    let before_marker = line.split(';').next().unwrap_or_default().trim_end();
    let is_archive = [".whl", ".tar.gz", ".zip"]
        .iter()
        .any(|ending| before_marker.ends_with(ending));
    line.starts_with(['-', '.']) || before_marker.contains(['@', '/', '\\', '$']) || is_archive
}

/// What pip and the shell print around a list.
fn is_chatter(line: &str) -> bool {
    [
        "[notice]",
        "WARNING:",
        "DEPRECATION:",
        "$ ",
        "Using Python ",
        "Note:",
        "You should consider",
        "```",
    ]
    .iter()
    .any(|start| line.starts_with(start))
}

impl RequirementList {
    /// With no version, or one that no index could have, it is skipped.
    pub fn add_pin(&mut self, name: &str, version: &str, marker: Option<&str>) {
        let pin = format!("{name}=={version}");
        let marked = marker.and_then(|marker| format!("{pin} ; {marker}").parse().ok());
        match marked.or_else(|| pin.parse().ok()) {
            Some(pin) => self.requirements.push(pin),
            None => self.skipped.push(name.into()),
        }
    }

    fn add_row(&mut self, row: &str) {
        match row.split_whitespace().collect::<Vec<_>>()[..] {
            [name, ..] if name.starts_with('-') || name == "Package" => {}
            [name, _, ref rest @ ..] if rest.iter().any(|word| word.contains(['/', '\\'])) => {
                self.skipped.push(name.into())
            }
            [name, version, ..] => self.add_pin(name, version, None),
            _ => {}
        }
    }

    fn add_line(&mut self, number: usize, line: &str) -> Result<(), String> {
        // Hashes and the like. The lock has the index's own.
        let requirement = line.split(" --").next().unwrap_or_default().trim_end();
        let words = Vec::from_iter(requirement.split_whitespace());
        match included_by(line) {
            Some(path) if !path.contains("://") => {
                self.includes.push(path.into());
                if line.starts_with("-c") || line.starts_with("--c") {
                    self.constraint_files.push(path.into());
                }
            }
            _ if names_a_place(requirement) => {
                self.places.push((number, requirement.into()));
                let name = requirement
                    .split_once(" @ ")
                    .and_then(|(name, _)| normalise(name));
                self.skipped.push(format!(
                    "line {number}{}",
                    name.map(|name| format!(" ({name})")).unwrap_or_default()
                ));
            }
            // A row of `pip list` without its heading.
            _ if words.len() == 2
                && words[1].starts_with(|first: char| first.is_ascii_digit())
                && !words[0].contains(['=', '<', '>']) =>
            {
                self.add_row(line)
            }
            _ => match requirement.parse() {
                Ok(requirement) => self.requirements.push(requirement),
                Err(_) => return Err(format!("{number}: `{requirement}` is not a requirement")),
            },
        }
        Ok(())
    }

    /// An error starts with the number of its line.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut list = Self::default();
        if let Ok(packages) = serde_json::from_str::<Vec<Listed>>(text) {
            for package in packages {
                match package.editable_project_location {
                    Some(_) => list.skipped.push(package.name),
                    None => list.add_pin(&package.name, &package.version, None),
                }
            }
            return Ok(list);
        }
        let mut is_table = false;
        for (number, line) in logical_lines(text) {
            let line = line.trim();
            is_table |= line.split_whitespace().take(2).eq(["Package", "Version"]);
            match is_table {
                _ if is_chatter(line) => {}
                true => list.add_row(line),
                false => list.add_line(number, line)?,
            }
        }
        Ok(list)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(text: &str) -> Vec<String> {
        let list = RequirementList::parse(text).unwrap();
        list.requirements
            .iter()
            .map(|wanted| wanted.tidied().to_string())
            .collect()
    }

    #[test]
    fn comments_and_hashes_are_dropped() {
        let text = "# top\nA[x]==1 ; os_name == 'posix' \\\n  --hash=sha256:00 \\\n  --hash=sha256:11\n  # via b\nb>=2  # why";
        assert_eq!(read(text), ["a[x]==1 ; os_name == 'posix'", "b>=2"]);
    }

    #[test]
    fn places_are_skipped_by_their_line_alone() {
        let text = "-e .\n--index-url https://me:secret@example.org\na @ git+https://example.org/a\n./b.whl\n-r https://example.org/r";
        let list = RequirementList::parse(text).unwrap();
        assert_eq!(
            list.skipped,
            ["line 1", "line 2", "line 3 (a)", "line 4", "line 5"]
        );
        assert!(list.requirements.is_empty() && list.includes.is_empty());
    }

    #[test]
    fn pips_list_is_read_in_each_of_its_shapes() {
        for text in [
            "Package Version Editable project location\n------- ------- ---\na  1.0\nown 0.1 /src/own\n\n[notice] A new release",
            "a 1.0",
            r#"[{"name": "a", "version": "1.0"}]"#,
        ] {
            assert_eq!(read(text), ["a==1.0"], "{text}");
        }
    }

    #[test]
    fn a_mistake_names_its_line() {
        assert!(
            RequirementList::parse("a\n\nb=1")
                .unwrap_err()
                .starts_with("3: `b=1`")
        );
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn no_address_becomes_a_requirement(text in r"(a|==1| |@|https://x/|-e|-r|\\|\n|;|#|\.whl){0,10}") {
            for wanted in RequirementList::parse(&text).unwrap_or_default().requirements {
                prop_assert!(!wanted.to_string().contains(['/', '@']));
            }
        }
    }
}
