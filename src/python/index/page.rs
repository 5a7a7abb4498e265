//! A package's page, in JSON (PEP 691) or HTML (PEP 503).

use anyhow::Result;
use html_escape::decode_html_entities;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::model::digest;
use crate::model::package::project::File;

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
        file.sha256 = file
            .sha256
            .take()
            .map(|it| it.to_lowercase())
            .filter(|it| digest::is_valid(it));
    }
    Ok(files)
}

fn from_json(body: &[u8]) -> Result<Vec<File>, String> {
    let page: Page = serde_json::from_slice(body)
        .map_err(|error| format!("its JSON is not a package page ({error})"))?;
    let is_set = |value: &Value| !matches!(value, Value::Null | Value::Bool(false));
    let files = page.files.into_iter().map(|listed| File {
        name: listed.filename,
        link: listed.url,
        sha256: listed.hashes.and_then(|hashes| hashes.sha256),
        size: listed.size,
        uploaded: listed.upload_time.and_then(|it| it.parse().ok()),
        requires_python: listed.requires_python,
        yanked: is_set(&listed.yanked),
        has_metadata: is_set(&listed.core_metadata) || is_set(&listed.dist_info_metadata),
    });
    Ok(files.collect())
}

fn from_html(body: &[u8]) -> Result<Vec<File>, String> {
    let text = String::from_utf8_lossy(body);
    let dom = tl::parse(&text, tl::ParserOptions::default()).map_err(|error| error.to_string())?;
    let anchors = dom
        .nodes()
        .iter()
        .filter_map(tl::Node::as_tag)
        .filter(|tag| tag.name().as_bytes().eq_ignore_ascii_case(b"a"));
    let files = anchors.filter_map(|anchor| {
        let attribute = |name: &'static str| {
            let value = anchor.attributes().get(name)?;
            Some(
                value
                    .map(|it| decode_html_entities(&it.as_utf8_str()).into_owned())
                    .unwrap_or_default(),
            )
        };
        let href = attribute("href")?;
        let (link, fragment) = href.split_once('#').unwrap_or((&href, ""));
        let name = link.split('?').next()?.rsplit('/').next()?;
        Some(File {
            name: percent_decode_str(name).decode_utf8_lossy().into_owned(),
            link: link.to_owned(),
            sha256: fragment.strip_prefix("sha256=").map(String::from),
            size: None,
            uploaded: attribute("data-upload-time").and_then(|it| it.parse().ok()),
            requires_python: attribute("data-requires-python"),
            yanked: attribute("data-yanked").is_some(),
            has_metadata: attribute("data-core-metadata")
                .or(attribute("data-dist-info-metadata"))
                .is_some_and(|it| it != "false"),
        })
    });
    Ok(files.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn html_may_have_relative_links_entities_and_bare_attributes() {
        let html = r#"<a href="../../f/x-1.0%2Bcpu.tar.gz?k=1&amp;j=2#md5=0" data-yanked data-requires-python="&gt;=3.9">x</a><br/>
            <a data-requires-python=">=3.10" href='x-2.0.tar.gz'>x</a>"#;
        let files = parse(
            &"https://example.org/a/simple/x/".parse().unwrap(),
            html.as_bytes(),
        )
        .unwrap();
        assert_eq!(
            (files[0].name.as_str(), files[0].yanked, &files[0].sha256),
            ("x-1.0+cpu.tar.gz", true, &None)
        );
        assert_eq!(
            files[0].link,
            "https://example.org/a/f/x-1.0%2Bcpu.tar.gz?k=1&j=2"
        );
        assert_eq!(files[0].requires_python.as_deref(), Some(">=3.9"));
        assert_eq!(
            (files[1].requires_python.as_deref(), files[1].yanked),
            (Some(">=3.10"), false)
        );
    }
}
