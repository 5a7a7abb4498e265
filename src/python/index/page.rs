//! A package's page, in JSON (PEP 691) or HTML (PEP 503).

use anyhow::Result;
use html_escape::decode_html_entities;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::model::digest;
use crate::model::package::project::{File, SDIST_ENDINGS};

#[derive(Deserialize)]
struct Page {
    files: Vec<Listed>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Listed {
    filename: String,
    url: String,
    hashes: Option<Hashes>,
    size: Option<u64>,
    upload_time: Option<String>,
    requires_python: Option<String>,
    #[serde(default)]
    yanked: Value,
    #[serde(default)]
    core_metadata: Value,
    #[serde(default)]
    dist_info_metadata: Value,
}

#[derive(Deserialize)]
struct Hashes {
    sha256: Option<String>,
}

/// The files on the page at `url`, with links that no longer depend on it.
pub fn parse(url: &Url, body: &[u8]) -> Result<Vec<File>, String> {
    // Mirrors mislabel their pages, so the content decides.
    let mut files = if body.trim_ascii_start().starts_with(b"{") {
        from_json(body)?
    } else {
        from_html(body)?
    };
    for file in &mut files {
        if !file.link.starts_with("http") || !file.link.contains("://") {
            file.link = url
                .join(&file.link)
                .map_err(|error| error.to_string())?
                .into();
        }
        file.sha256 = file.sha256.as_deref().and_then(valid_sha256);
    }
    Ok(files)
}

fn valid_sha256(listed: &str) -> Option<String> {
    let sha256 = listed.to_lowercase();
    digest::is_valid(&sha256).then_some(sha256)
}

fn from_json(body: &[u8]) -> Result<Vec<File>, String> {
    let page: Page = serde_json::from_slice(body)
        .map_err(|error| format!("its JSON is not a package page ({error})"))?;
    Ok(page.files.into_iter().map(listed_file).collect())
}

fn listed_file(listed: Listed) -> File {
    File {
        name: listed.filename,
        link: listed.url,
        sha256: listed.hashes.and_then(|hashes| hashes.sha256),
        size: listed.size,
        uploaded: listed.upload_time.and_then(|time| time.parse().ok()),
        requires_python: listed.requires_python,
        yanked: is_set(&listed.yanked),
        has_metadata: is_set(&listed.core_metadata) || is_set(&listed.dist_info_metadata),
    }
}

/// Such a field may hold a reason or hashes in place of `true`.
fn is_set(value: &Value) -> bool {
    !matches!(value, Value::Null | Value::Bool(false))
}

fn from_html(body: &[u8]) -> Result<Vec<File>, String> {
    let text = String::from_utf8_lossy(body);
    let dom = tl::parse(&text, tl::ParserOptions::default()).map_err(|error| error.to_string())?;
    let mut files = Vec::new();
    for node in dom.nodes() {
        if let Some(tag) = node.as_tag()
            && tag.name().as_bytes().eq_ignore_ascii_case(b"a")
            && let Some(file) = linked_file(tag)
        {
            files.push(file);
        }
    }
    check_is_whole_listing(&text, &files)?;
    Ok(files)
}

/// A login page, an empty answer or half a page would otherwise read as releases that do not exist.
fn check_is_whole_listing(html: &str, files: &[File]) -> Result<(), String> {
    let html = html.trim().to_lowercase();
    let count = |marks: [&str; 2]| {
        marks
            .iter()
            .map(|mark| html.matches(mark).count())
            .sum::<usize>()
    };
    let is_open = count(["<html", "<body"]) > 0 && count(["</html", "</body"]) == 0;
    let ends_in_a_tag = html.rfind('<') > html.rfind('>');
    let ends_in_a_link = html.rfind("<a ") > html.rfind("</a")
        && html.contains("</a")
        && count(["</html", "</body"]) == 0;
    if is_open || ends_in_a_tag || ends_in_a_link {
        return Err("its page was cut off".into());
    }
    let says_it_lists = count(["links for", "pypi:repository-version"]) > 0;
    if !says_it_lists && !files.iter().any(is_distribution) {
        return Err(
            "its answer is not a package page; a login or a proxy may be in the way".into(),
        );
    }
    Ok(())
}

fn is_distribution(file: &File) -> bool {
    let mut endings = SDIST_ENDINGS.iter().chain(&[".whl", ".egg", ".exe"]);
    endings.any(|ending| file.name.ends_with(ending))
}

fn linked_file(anchor: &tl::HTMLTag) -> Option<File> {
    let href = attribute(anchor, "href")?;
    let (link, fragment) = href.split_once('#').unwrap_or((&href, ""));
    let name = link.split('?').next()?.rsplit('/').next()?;
    let metadata =
        attribute(anchor, "data-core-metadata").or(attribute(anchor, "data-dist-info-metadata"));
    Some(File {
        name: percent_decode_str(name).decode_utf8_lossy().into_owned(),
        link: link.to_owned(),
        sha256: fragment.strip_prefix("sha256=").map(String::from),
        size: None,
        uploaded: attribute(anchor, "data-upload-time").and_then(|time| time.parse().ok()),
        requires_python: attribute(anchor, "data-requires-python"),
        yanked: attribute(anchor, "data-yanked").is_some(),
        has_metadata: metadata.is_some_and(|value| value != "false"),
    })
}

/// An attribute that has no value reads as empty.
fn attribute(tag: &tl::HTMLTag, name: &'static str) -> Option<String> {
    match tag.attributes().get(name)? {
        Some(value) => Some(decode_html_entities(&value.as_utf8_str()).into_owned()),
        None => Some(String::new()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HTML: &str = concat!(
        r#"<a href="../../f/x-1.0%2Bcpu.tar.gz?k=1&amp;j=2#md5=0" "#,
        r#"data-yanked data-requires-python="&gt;=3.9">x</a><br/>"#,
        "\n",
        r#"<a data-requires-python=">=3.10" href='x-2.0.tar.gz'>x</a>"#,
    );

    fn files() -> Vec<File> {
        let url = "https://example.org/a/simple/x/".parse().unwrap();
        parse(&url, HTML.as_bytes()).unwrap()
    }

    #[test]
    fn the_name_is_decoded_from_the_link() {
        assert_eq!(files()[0].name, "x-1.0+cpu.tar.gz");
    }

    #[test]
    fn a_relative_link_is_resolved() {
        assert_eq!(
            files()[0].link,
            "https://example.org/a/f/x-1.0%2Bcpu.tar.gz?k=1&j=2"
        );
    }

    #[test]
    fn a_hash_of_another_kind_is_ignored() {
        assert_eq!(files()[0].sha256, None);
    }

    #[test]
    fn a_bare_attribute_marks_a_file_as_yanked() {
        assert!(files()[0].yanked);
        assert!(!files()[1].yanked);
    }

    #[test]
    fn an_attribute_may_be_written_with_or_without_entities() {
        assert_eq!(files()[0].requires_python.as_deref(), Some(">=3.9"));
        assert_eq!(files()[1].requires_python.as_deref(), Some(">=3.10"));
    }

    fn refusal(body: &str) -> String {
        parse(&"https://example.org/x/".parse().unwrap(), body.as_bytes()).unwrap_err()
    }

    #[test]
    fn a_login_page_is_no_listing() {
        let page = r#"<html><body><a href="/login">Sign in</a></body></html>"#;
        assert!(refusal(page).contains("not a package page"));
    }

    #[test]
    fn an_empty_answer_is_no_listing() {
        assert!(refusal("").contains("not a package page"));
    }

    #[test]
    fn a_page_cut_off_at_any_point_is_refused() {
        let page = format!("<!DOCTYPE html><html><body><h1>Links for x</h1>{HTML}</body>");
        for length in 0..page.len() {
            assert!(!refusal(&page[..length]).is_empty());
        }
    }

    #[test]
    fn a_package_with_no_files_has_an_empty_listing() {
        let page = b"<html><body><h1>Links for x</h1></body></html>";
        assert!(
            parse(&"https://example.org/x/".parse().unwrap(), page)
                .unwrap()
                .is_empty()
        );
    }
}
