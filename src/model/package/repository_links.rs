//! Finds a package's repository among the links in its metadata, which a stranger wrote.

use std::net::IpAddr;

use url::{Host, Url};

use crate::model::package::requirement::normalise;

/// Hosts whose addresses are `/OWNER/NAME`, and the path below that of a commit's page.
const FORGES: [(&str, &str); 4] = [
    ("github.com", "commit"),
    ("gitlab.com", "-/commit"),
    ("codeberg.org", "commit"),
    ("bitbucket.org", "commits"),
];
const SOURCE_LABELS: [&str; 4] = ["source", "repo", "code", "git"];

/// The repository's own page, for any address in it on a known host.
pub fn forge_page(address: &str) -> Option<String> {
    let as_url = match address.strip_prefix("git@") {
        Some(rest) => format!("ssh://{}", rest.replacen(':', "/", 1)),
        None => address.to_owned(),
    };
    let url = Url::parse(&as_url).ok()?;
    let host = url.host_str()?.trim_start_matches("www.");
    FORGES.iter().find(|(forge, _)| *forge == host)?;
    let mut names = Vec::from_iter(
        url.path_segments()?
            .take_while(|name| !["", "-"].contains(name)),
    );
    // Only GitLab has groups within groups.
    if host != "gitlab.com" {
        names.truncate(2);
    }
    let is_plain = |name: &&str| {
        name.chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    };
    let is_repository =
        names.len() >= 2 && !["sponsors", "orgs"].contains(&names[0]) && names.iter().all(is_plain);
    is_repository.then(|| {
        format!(
            "https://{host}/{}",
            names.join("/").trim_end_matches(".git")
        )
    })
}

pub fn commit_page(repository: &str, commit: &str) -> Option<String> {
    let page = forge_page(repository)?;
    let (_, path) = FORGES
        .iter()
        .find(|(host, _)| page.starts_with(&format!("https://{host}/")))?;
    Some(format!("{page}/{path}/{commit}"))
}

/// The first repository that a description links to, of those named as the package is.
pub fn repository_in_description(description: &str, package: &str) -> Option<String> {
    let package = normalise(package)?;
    let words =
        description.split(|letter: char| letter.is_whitespace() || "\"'()<>[]".contains(letter));
    let mut pages = words
        .filter(|word| word.starts_with("https://"))
        .filter_map(forge_page);
    pages.find(|page| page.rsplit('/').next().and_then(normalise).as_ref() == Some(&package))
}

/// `links` are labels with their addresses.
pub fn repository_among(links: &[(String, String)]) -> Option<String> {
    let is_source = |label: &str| {
        let label = label.to_lowercase();
        SOURCE_LABELS.iter().any(|word| label.starts_with(word))
            && !label.contains("conduct")
            && !label.contains("cov")
            && !label.starts_with("report")
    };
    if let Some((_, address)) = links.iter().find(|(label, _)| is_source(label)) {
        return Some(forge_page(address).unwrap_or_else(|| address.clone()));
    }
    let mut others = Vec::from_iter(links);
    others.sort_by_key(|(label, _)| !label.to_lowercase().starts_with("home"));
    others
        .into_iter()
        .find_map(|(_, address)| forge_page(address))
}

/// The host of an https address with no login or port, if its name could be a public one.
pub fn public_https_host(address: &str) -> Option<String> {
    const PRIVATE_ENDINGS: [&str; 6] = ["localhost", "local", "internal", "lan", "home", "arpa"];
    let url = Url::parse(address).ok()?;
    let Some(Host::Domain(host)) = url.host() else {
        return None;
    };
    let (_, ending) = host.trim_end_matches('.').rsplit_once('.')?;
    // Git must not read another host in it than we did.
    let is_plain = address.starts_with(&format!("https://{host}/"));
    (is_plain && !PRIVATE_ENDINGS.contains(&ending)).then(|| host.to_owned())
}

pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            let [first, second, ..] = address.octets();
            let is_shared = first == 100 && (64..128).contains(&second);
            (1..224).contains(&first)
                && !(address.is_private()
                    || address.is_loopback()
                    || address.is_link_local()
                    || is_shared)
        }
        IpAddr::V6(address) => address.segments()[0] & 0xe000 == 0x2000,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_inside_a_repository_names_it() {
        let links = [
            ("Funding", "https://github.com/sponsors/a"),
            ("Issues", "http://www.github.com/a/b/issues"),
        ];
        let links = links.map(|(label, address)| (label.to_owned(), address.to_owned()));
        assert_eq!(repository_among(&links).unwrap(), "https://github.com/a/b");
    }

    #[test]
    fn a_description_counts_only_with_the_packages_own_name() {
        let text = "See [b](https://github.com/a/b), <a href=\"https://github.com/a/My_App/blob/main/LICENSE\">";
        assert_eq!(
            repository_in_description(text, "my-app").unwrap(),
            "https://github.com/a/My_App"
        );
    }

    #[test]
    fn a_commits_link_has_no_login() {
        for address in [
            "https://me:secret@github.com/a/b.git",
            "git@github.com:a/b.git",
        ] {
            assert_eq!(
                commit_page(address, "1f").unwrap(),
                "https://github.com/a/b/commit/1f"
            );
        }
    }

    #[test]
    fn only_plain_https_on_a_public_name_passes() {
        assert_eq!(
            public_https_host("https://git.example.org/a").unwrap(),
            "git.example.org"
        );
        for address in "http://example.org/a file:///a /a ssh://example.org/a https://localhost/a https://127.0.0.1/a https://[::1]/a https://a.internal/b https://me@example.org/a https://example.org:8443/a https://example.org\\@localhost/a".split(' ') {
            assert_eq!(public_https_host(address), None, "{address}");
        }
    }

    #[test]
    fn private_addresses_are_told_from_public_ones() {
        for address in
            "0.0.0.0 10.1.1.1 127.0.0.1 169.254.1.1 100.64.0.1 ::1 fd00::1 ::ffff:10.0.0.1"
                .split(' ')
        {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        assert!(is_public("203.0.114.1".parse().unwrap()));
    }
}
