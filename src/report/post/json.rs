//! A post with its facts as fields, for a forum's API.

use pep440_rs::Version;
use serde::Serialize;
use serde_json::Value;
use url::Url;

use crate::model::trial::outcome::Outcome;
use crate::report::post::body::Options;
use crate::report::post::subject::Post;
use crate::report::wording::experiment_words;

const LEVEL: &str = "independently_tested";

#[derive(Serialize)]
struct PostJson<'a> {
    title: String,
    body: String,
    source_url: Option<&'a str>,
    evidence_level: &'static str,
    outcome: Outcome,
    external_metadata: ExternalMetadata<'a>,
    evidence_record: EvidenceRecord,
}

#[derive(Serialize)]
struct ExternalMetadata<'a> {
    package: &'a str,
    from_version: &'a Version,
    to_version: &'a Version,
    source_type: Option<SourceType>,
    issue_number: Option<u64>,
    question: Option<&'a str>,
    topics: &'a [String],
    environment: String,
    trigger_condition: Option<&'a str>,
    expected_behavior: Option<&'a str>,
    actual_behavior: Option<&'a str>,
    known_limits: Vec<String>,
}

#[derive(Serialize)]
struct EvidenceRecord {
    level: &'static str,
    outcome: Outcome,
    label: String,
    confirmed: Vec<String>,
    not_yet_confirmed: Vec<String>,
    next_verification: String,
    recheck_trigger: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum SourceType {
    GithubIssue,
    GithubPullRequest,
    Issue,
    Url,
}

pub fn render(post: &Post, options: &Options) -> Value {
    let json = PostJson {
        title: post.title(),
        body: post.body(options),
        source_url: post.record.probe.prose.source_url.as_deref(),
        evidence_level: LEVEL,
        outcome: post.outcome,
        external_metadata: external_metadata(post),
        evidence_record: evidence_record(post),
    };
    serde_json::to_value(json).expect("a post holds only text, numbers and lists")
}

fn external_metadata<'a>(post: &'a Post) -> ExternalMetadata<'a> {
    let record = &post.record;
    let prose = &record.probe.prose;
    let source = prose.source_url.as_deref().map(source);
    let from_version = match &post.range {
        Some(range) => &range.first_affected,
        None => &record.version,
    };
    // The author's description of the bug is no observation unless a symptom showed.
    let any_seen = record.verdict.symptoms.values().any(|seen| *seen);
    let actual_behavior = if any_seen {
        prose.actual.as_deref()
    } else {
        None
    };
    ExternalMetadata {
        package: &record.package,
        from_version,
        to_version: &record.version,
        source_type: source.map(|(kind, _)| kind),
        issue_number: source.and_then(|(_, number)| number),
        question: prose.question.as_deref(),
        topics: &prose.topics,
        environment: format!(
            "python {} on {}; {}",
            record.base.python_version,
            record.platform,
            experiment_words::environment(record)
        ),
        trigger_condition: prose.trigger.as_deref(),
        expected_behavior: prose.expected.as_deref(),
        actual_behavior,
        known_limits: post.limits(),
    }
}

fn evidence_record(post: &Post) -> EvidenceRecord {
    let package = &post.record.package;
    EvidenceRecord {
        level: LEVEL,
        outcome: post.outcome,
        label: format!("Independently tested; {}", post.label()),
        confirmed: post.confirmed(),
        not_yet_confirmed: post.not_yet_confirmed(),
        next_verification: post.next_verification(),
        recheck_trigger: format!("a new release of {package} or of its dependencies"),
    }
}

/// The kind of source, and the issue's number if its address gives one.
fn source(address: &str) -> (SourceType, Option<u64>) {
    let Ok(url) = Url::parse(address) else {
        return (SourceType::Url, None);
    };
    let on_github = url.host_str() == Some("github.com");
    let segments: Vec<_> = url
        .path()
        .split('/')
        .filter(|segment| !segment.is_empty())
        .collect();
    match segments[..] {
        [.., "issues", number] if on_github => (SourceType::GithubIssue, number.parse().ok()),
        [.., "issues", number] => (SourceType::Issue, number.parse().ok()),
        [.., "pull", number] if on_github => (SourceType::GithubPullRequest, number.parse().ok()),
        _ => (SourceType::Url, None),
    }
}
