//! The address of a repository and a ref, as the user writes it.

use std::str::FromStr;

use crate::model::package::project::is_plain_path;

/// `URL@REF`, with an optional `#subdirectory=PATH`, as pip writes it.
#[derive(Clone)]
pub struct Location {
    pub url: String,
    pub reference: String,
    pub subdirectory: Option<String>,
}

impl FromStr for Location {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().trim_start_matches("git+");
        let (text, subdirectory) = match text.split_once("#subdirectory=") {
            Some((text, subdirectory)) => (text, Some(subdirectory.trim_end_matches('/'))),
            None => (text, None),
        };
        let (url, reference) = split_off_reference(text);
        if !is_operand(url) || !is_operand(reference) || reference.contains([':', ' ', '*']) {
            return Err(
                "write it as URL@REF, with a branch, tag, commit or refs/pull/N/head".into(),
            );
        }
        if !subdirectory.is_none_or(is_plain_path) {
            return Err(
                "the subdirectory must be a plain path inside the repository, as in libs/core"
                    .into(),
            );
        }
        Ok(Self {
            url: url.into(),
            reference: reference.into(),
            subdirectory: subdirectory.map(String::from),
        })
    }
}

fn split_off_reference(text: &str) -> (&str, &str) {
    // An @ before the path belongs to a login.
    let path_start = match text.split_once("://") {
        Some((scheme, rest)) => scheme.len() + 3 + rest.find('/').unwrap_or(rest.len()),
        None => text.find(':').unwrap_or(0),
    };
    match text.rsplit_once('@') {
        Some((url, reference)) if url.len() >= path_start => (url, reference),
        _ => (text, "HEAD"),
    }
}

/// Whether git will take the word as a value, and not as an option.
fn is_operand(word: &str) -> bool {
    !word.is_empty() && !word.starts_with('-')
}

impl Location {
    /// The two refs of `A..B`.
    pub fn range(&self) -> Option<[&str; 2]> {
        let (from, to) = self.reference.split_once("..")?;
        (is_operand(from) && is_operand(to) && !to.starts_with('.')).then_some([from, to])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(text: &str) -> Result<String, String> {
        let Location {
            url,
            reference,
            subdirectory,
        } = text.parse()?;
        Ok(format!("{url} {reference} {subdirectory:?}"))
    }

    #[test]
    fn a_login_is_not_taken_for_the_ref() {
        assert_eq!(
            parts("git@example.org:a/b.git").unwrap(),
            "git@example.org:a/b.git HEAD None"
        );
    }

    #[test]
    fn a_ref_and_a_subdirectory_may_follow_a_login() {
        assert_eq!(
            parts("git+https://u:p@example.org/a@refs/pull/1/head#subdirectory=lib").unwrap(),
            "https://u:p@example.org/a refs/pull/1/head Some(\"lib\")"
        );
    }

    #[test]
    fn an_option_is_refused_as_the_url() {
        assert!(parts("--upload-pack=x@main").is_err());
    }

    #[test]
    fn a_subdirectory_outside_the_repository_is_refused() {
        assert!(parts("a@b#subdirectory=../c").is_err());
    }
}
