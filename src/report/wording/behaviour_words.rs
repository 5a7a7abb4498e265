//! The findings of a probe with no claim, as sentences.

use pep440_rs::Version;

use crate::model::evidence::finding::{Finding, OutputChange};
use crate::report::wording::words::brief_list;

/// A, B, … Z, and then numbers.
fn label(group: usize) -> String {
    match ('A'..='Z').nth(group) {
        Some(letter) => format!("behaviour {letter}"),
        None => format!("behaviour {}", group + 1),
    }
}

/// For a cell of the matrix, where releases behave in more ways than one.
pub fn of_release(finding: &Finding, version: &Version) -> Option<String> {
    let group = finding
        .behaviours
        .iter()
        .position(|group| group.contains(version))?;
    (finding.behaviours.len() > 1).then(|| label(group))
}

pub fn lines(finding: &Finding) -> Vec<String> {
    let mut lines = Vec::new();
    for OutputChange { from, to } in &finding.changed {
        lines.push(format!("the output changed between {from} and {to}"));
    }
    match &finding.behaviours[..] {
        [only] if only.len() > 1 && finding.unstable.is_empty() => {
            lines.push(format!("the same behaviour on {}", brief_list(only)))
        }
        [] | [_] => {}
        groups => {
            for (group, versions) in groups.iter().enumerate() {
                lines.push(format!("{}: {}", label(group), brief_list(versions)));
            }
        }
    }
    if !finding.unstable.is_empty() {
        lines.push(format!(
            "unstable between its own runs, so compared only in what is steady: {}",
            brief_list(&finding.unstable)
        ));
    }
    lines
}
