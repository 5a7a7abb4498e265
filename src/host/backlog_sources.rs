//! Lists the reports of a backlog. None is read whole until it has to be tested.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Deserializer, Value};

use crate::host::files;
use crate::host::github::{IssueAddress, Repository};
use crate::host::http::Http;
use crate::host::lazy::Lazy;
use crate::model::failure::usage;
use crate::model::intake::sources::issue_json::thread_of;
use crate::model::intake::sources::thread::Thread;
use crate::model::limits::REPORT_BYTES;
use crate::model::{digest, text};

const LONGEST_NAME: usize = 50;
/// The endings of what people save beside a report.
const ATTACHMENTS: [&str; 8] = ["png", "jpg", "jpeg", "gif", "mp4", "mov", "zip", "gz"];

enum Source {
    File(PathBuf),
    /// With its comments.
    Issue(Value),
    /// As the API lists it.
    Remote(IssueAddress, Value),
}

pub struct ListedReport {
    /// One of its own, fit for a probe and a file.
    pub name: String,
    source: Source,
}

pub fn thread_in(bytes: &[u8], source: &str) -> Result<Thread> {
    let text = text::decode(bytes).map_err(|why| why.in_file(source))?;
    if text.trim().is_empty() {
        return Err(usage(
            format!("{source} is empty"),
            "paste the report into it, and check that it was saved",
        ));
    }
    Thread::read(&text)
}

/// Letters, digits and hyphens, as much as a folder of the store tells apart.
pub fn plain_name(text: &str) -> String {
    let words = text
        .split(|it: char| !it.is_alphanumeric() && it != '_')
        .filter(|word| !word.is_empty());
    let name = String::from_iter(
        Vec::from_iter(words)
            .join("-")
            .trim_start_matches('_')
            .chars()
            .take(LONGEST_NAME),
    );
    if name.is_empty() {
        "report".into()
    } else {
        name
    }
}

fn named(sources: Vec<(String, Source)>) -> Vec<ListedReport> {
    let (mut taken, mut all) = (HashSet::new(), Vec::new());
    for (wanted, source) in sources {
        let plain = plain_name(&wanted);
        let mut names = [plain.clone()]
            .into_iter()
            .chain((2..).map(|number| format!("{plain}-{number}")));
        let name = names
            .find(|name| taken.insert(name.to_lowercase()))
            .expect("the numbers do not end");
        all.push(ListedReport { name, source });
    }
    all
}

fn page_of(issue: &Value) -> &str {
    issue["html_url"]
        .as_str()
        .or(issue["url"].as_str())
        .unwrap_or_default()
}

/// In the order of their numbers, each once, and with no pull request.
fn of_issues(mut issues: Vec<Value>, source: impl Fn(Value) -> Source) -> Vec<ListedReport> {
    let number = |issue: &Value| {
        issue["number"]
            .as_u64()
            .or(page_of(issue).rsplit('/').next()?.parse().ok())
    };
    issues.retain(|it| it["pull_request"].is_null() && !page_of(it).contains("/pull/"));
    issues.sort_by_key(number);
    issues.dedup_by(|one, other| {
        number(one).is_some() && (number(one), page_of(one)) == (number(other), page_of(other))
    });
    let name = |issue: &Value| match number(issue) {
        Some(number) => format!("issue-{number}"),
        None => issue["title"].as_str().unwrap_or_default().to_lowercase(),
    };
    named(
        issues
            .into_iter()
            .map(|it| (name(&it), source(it)))
            .collect(),
    )
}

fn add_items(value: Value, items: &mut Vec<Value>) {
    match value {
        Value::Array(inner) => inner.into_iter().for_each(|it| add_items(it, items)),
        other => items.push(other),
    }
}

/// `None` unless it is a list of issues in JSON, or pages of one.
pub fn in_json(bytes: &[u8]) -> Result<Option<Vec<ListedReport>>> {
    let (text, mut issues) = (text::decode(bytes).unwrap_or_default(), Vec::new());
    for page in Deserializer::from_str(&text).into_iter() {
        match page {
            Ok(page @ Value::Array(_)) => add_items(page, &mut issues),
            _ => return Ok(None),
        }
    }
    // One issue may be followed by its comments, which have no title.
    let titles = issues.iter().filter(|it| it["title"].is_string()).count();
    if text.trim().is_empty() || titles < issues.len().min(2) {
        return Ok(None);
    }
    if titles > 0 && issues.iter().all(|it| it.get("body").is_none()) {
        return Err(usage(
            "the issues in the list have no text",
            "give what `gh issue list --limit 1000 --json number,title,body,author,comments,createdAt,url` prints",
        ));
    }
    Ok(Some(of_issues(issues, Source::Issue)))
}

pub fn in_folder(folder: &Path) -> Result<Vec<ListedReport>> {
    let mut paths = files::children(folder);
    paths.retain(|it| {
        it.is_file()
            && !it
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .starts_with('.')
    });
    paths.retain(|path| {
        !ATTACHMENTS.iter().any(|it| {
            path.extension()
                .is_some_and(|own| own.eq_ignore_ascii_case(it))
        })
    });
    if paths.is_empty() {
        return Err(usage(
            format!("{} has no report in it", folder.display()),
            "put each report in a file of its own there",
        ));
    }
    paths.sort();
    let stem = |path: &Path| {
        path.file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };
    Ok(named(
        paths
            .into_iter()
            .map(|it| (stem(&it), Source::File(it)))
            .collect(),
    ))
}

pub async fn in_repository(repository: &Repository, http: &Http) -> Result<Vec<ListedReport>> {
    let issues = repository.open_issues(http).await?;
    Ok(of_issues(issues, |it| {
        Source::Remote(repository.issue(it["number"].as_u64().unwrap_or(0)), it)
    }))
}

impl ListedReport {
    /// It changes when the report does.
    pub fn fingerprint(&self) -> Result<String> {
        Ok(match &self.source {
            Source::File(path) => digest::of_bytes(files::read(path, REPORT_BYTES, "report")?),
            Source::Issue(issue) => {
                digest::of_bytes(format!("{:?}", thread_of(std::slice::from_ref(issue))?))
            }
            Source::Remote(_, issue) => {
                digest::of_json(&["title", "body", "comments", "updated_at"].map(|key| &issue[key]))
            }
        })
    }

    pub async fn read(&self, http: &Lazy<Arc<Http>>) -> Result<Thread> {
        match &self.source {
            Source::File(path) => thread_in(
                &files::read(path, REPORT_BYTES, "report")?,
                &path.display().to_string(),
            ),
            Source::Issue(issue) => thread_of(std::slice::from_ref(issue)),
            Source::Remote(address, issue) => {
                address
                    .with_comments(issue.clone(), &*http.get().await?)
                    .await
            }
        }
    }
}
