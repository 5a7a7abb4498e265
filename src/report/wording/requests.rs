//! What a script sent to its stand-ins, where a claim reads that.

use crate::model::trial::record::Record;
use crate::report::escape::{one_line, shortened};

const MOST_REQUESTS: usize = 6;

/// A line for each request of the run that shows the most, with up to `length` of its body.
pub fn request_lines(record: &Record, length: usize) -> Vec<String> {
    let run = record.run_with_symptom().or_else(|| record.telling_run());
    let Some(facts) = run
        .and_then(|run| run.facts)
        .filter(|_| record.probe.claims.read_requests())
    else {
        return Vec::new();
    };
    let mut lines = Vec::new();
    for request in facts.requests.iter().take(MOST_REQUESTS) {
        lines.push(one_line(&format!(
            "{} {}",
            request.headline(),
            shortened(&request.body, length)
        )));
    }
    match facts.requests.len() {
        0 => lines.push("none reached a stand-in".into()),
        count if count > MOST_REQUESTS => lines.push(format!("… the record has all {count}")),
        _ => {}
    }
    lines
}
