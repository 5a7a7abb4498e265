//! A post with its facts as fields, for a forum's API.

use serde_json::{Value, json};

use crate::report::post::{Options, Post};

const LEVEL: &str = "independently_tested";

/// The kind of source, and the number if its address gives one.
fn source(url: &str) -> (&'static str, Option<u64>) {
    let url = url::Url::parse(url).ok();
    let on_github = url.as_ref().and_then(|it| it.host_str()) == Some("github.com");
    let segments: Vec<_> = url
        .iter()
        .flat_map(|it| it.path().split('/'))
        .filter(|it| !it.is_empty())
        .collect();
    match (&segments[..], on_github) {
        ([.., "issues", number], true) => ("github_issue", number.parse().ok()),
        ([.., "issues", number], false) => ("issue", number.parse().ok()),
        ([.., "pull", number], true) => ("github_pull_request", number.parse().ok()),
        _ => ("url", None),
    }
}

pub fn render(post: &Post, options: &Options) -> Value {
    let (record, prose) = (&post.record, &post.record.probe.prose);
    let source = prose.source_url.as_deref().map(source);
    json!({
        "title": post.title(),
        "body": post.body(options),
        "source_url": prose.source_url,
        "evidence_level": LEVEL,
        "outcome": post.outcome,
        "external_metadata": {
            "package": record.package,
            "from_version": post.range.as_ref().map_or(&record.version, |range| &range.first_affected),
            "to_version": record.version,
            "source_type": source.map(|(kind, _)| kind),
            "issue_number": source.and_then(|(_, number)| number),
            "question": prose.question,
            "topics": prose.topics,
            "environment": format!("python {} on {}; {}", record.base.python_version, record.platform, post.environment()),
            "trigger_condition": prose.trigger,
            "expected_behavior": prose.expected,
            "actual_behavior": prose.actual.as_ref().filter(|_| record.verdict.symptoms.values().any(|seen| *seen)),
            "known_limits": post.limits(),
        },
        "evidence_record": {
            "level": LEVEL,
            "outcome": post.outcome,
            "label": format!("Independently tested; {}", post.label()),
            "confirmed": post.confirmed(),
            "not_yet_confirmed": post.not_yet_confirmed(),
            "next_verification": post.next_verification(),
            "recheck_trigger": format!("a new release of {} or of its dependencies", record.package),
        },
    })
}
