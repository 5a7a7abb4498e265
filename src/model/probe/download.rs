//! A file that the host fetches, and that the sandbox serves under the file's own address.

use std::str::FromStr;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::model::digest;
use crate::model::failure::usage;
use crate::model::privacy::detection::is_credential;
use crate::model::probe::paths::{TO_COPY, check_path};
use crate::model::probe::stand_ins::Address;

const HASH_MARK: &str = "#sha256=";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Download {
    pub url: String,
    /// Empty only in a flag, until the file has been fetched.
    pub sha256: String,
    /// Where it is in the working folder too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dest: Option<String>,
}

impl FromStr for Download {
    type Err = String;

    /// `URL[#sha256=HASH][=DEST]`.
    fn from_str(text: &str) -> Result<Self, String> {
        // The first `=` after a `?`, a `&` or a `#` belongs to the address.
        let last_part = text.rsplit(['?', '&', '#']).next().unwrap_or(text);
        let own_signs = usize::from(last_part.len() < text.len());
        let (address, dest) = match text.rsplit_once('=') {
            Some((address, dest))
                if last_part.matches('=').count() > own_signs && !dest.is_empty() =>
            {
                (address, Some(dest))
            }
            _ => (text, None),
        };
        let (url, sha256) = address.split_once(HASH_MARK).unwrap_or((address, ""));
        let download = Self {
            url: url.into(),
            sha256: sha256.to_lowercase(),
            dest: dest.map(|dest| dest.trim_start_matches("./").into()),
        };
        download.check_all(!sha256.is_empty())?;
        Ok(download)
    }
}

impl Download {
    pub fn check(&self) -> Result<(), String> {
        self.check_all(true)
    }

    fn check_all(&self, is_pinned: bool) -> Result<(), String> {
        let has_login = Url::parse(&self.url)
            .is_ok_and(|url| !url.username().is_empty() || url.password().is_some());
        if has_login || is_credential("", &self.url) {
            return Err("the address holds a login or a key, which every record would show; put the login in ~/.netrc, or fetch the file yourself and attach it".into());
        }
        Address::of(&self.url)?;
        if is_pinned
            && (self.sha256.len() != 64
                || self
                    .sha256
                    .contains(|digit| !matches!(digit, '0'..='9' | 'a'..='f')))
        {
            return Err("`sha256` has to be the 64 digits that `sha256sum` prints".into());
        }
        match &self.dest {
            Some(dest) if dest.ends_with('/') => {
                Err(format!("`{dest}` is a folder; add the file's name"))
            }
            Some(dest) => check_path(dest).map_err(|why| format!("the name `{dest}` {why}")),
            None => Ok(()),
        }
    }

    /// Below /fixture.
    pub fn fixture_path(&self) -> String {
        match &self.dest {
            Some(dest) => format!("{TO_COPY}{dest}"),
            None => format!("downloads/{}", digest::of_bytes(&self.url)),
        }
    }

    /// What `--download` takes.
    pub fn flag_value(&self) -> String {
        let dest = self.dest.as_ref().map(|dest| format!("={dest}"));
        format!(
            "{}{HASH_MARK}{}{}",
            self.url,
            self.sha256,
            dest.unwrap_or_default()
        )
    }
}

/// A record may be a stranger's, so it cannot by itself make the host ask for an address.
pub fn require_consent(of_record: &[Download], given: &[Download]) -> Result<()> {
    let mut others = Vec::from_iter(of_record.iter().map(|download| &download.url));
    others.retain(|url| !given.iter().any(|download| download.url == **url));
    let quoted = others
        .iter()
        .map(|url| format!("--download {}", shlex::try_quote(url).unwrap_or_default()));
    match &others[..] {
        [] => Ok(()),
        [first, ..] => Err(usage(
            format!("the record has this machine fetch {first}"),
            format!("allow that with {}", Vec::from_iter(quoted).join(" ")),
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_is_not_taken_for_a_destination() {
        for (text, url, dest) in [
            ("https://a.test/b=c.txt", "https://a.test/b", Some("c.txt")),
            ("https://a.test/b?c=d&e=f", "https://a.test/b?c=d&e=f", None),
            (
                "https://a.test/b?c=d=e/f",
                "https://a.test/b?c=d",
                Some("e/f"),
            ),
        ] {
            let mut download: Download = text.parse().unwrap();
            assert_eq!((&*download.url, download.dest.as_deref()), (url, dest));
            download.sha256 = "a".repeat(64);
            assert_eq!(download.flag_value().parse(), Ok(download));
        }
    }

    #[test]
    fn a_login_or_a_path_that_leads_out_is_refused() {
        for text in [
            "https://a:b@a.test/c",
            "https://a.test/b=../c",
            "file:///etc/passwd",
            "https://a.test/b#sha256=1",
        ] {
            assert!(text.parse::<Download>().is_err(), "{text}");
        }
    }
}
