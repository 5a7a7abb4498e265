//! Whether a run shows a ready-made symptom, and by what.

use crate::model::folder::suite_run::SuiteRun;
use crate::model::probe::symptom::ReadyMade;
use crate::model::trial::facts::headline;
use crate::model::trial::failure_text::{passages, plain};
use crate::model::trial::run::Captured;
use crate::model::trial::test_results::failing_tests;
use crate::model::trial::traceback;
use crate::model::trial::transcript_match::judge_transcript;

/// How much of a long line is shown on each side of the match, in bytes.
const AROUND: usize = 200;

/// The line that matched, or for a symptom with no text what happened. `None` if it does not show.
pub fn sign_of(symptom: &ReadyMade, run: &Captured) -> Option<String> {
    if run.stopped != symptom.limit() {
        return None;
    }
    match symptom {
        ReadyMade::FailsWith { text } => line_with(text, &passages(run)),
        ReadyMade::Warns { text } => line_with(text, &warnings(run)),
        ReadyMade::Prints { text } => prints(run, text).then(|| first_line(text)),
        ReadyMade::ShouldPrint { text } => (run.exit_code == 0 && !prints(run, text))
            .then(|| format!("missing from the output: {}", first_line(text))),
        ReadyMade::TestFails => failing_tests(run)
            .next()
            .map(|test| format!("{}: {}", test.name, headline(&test.message))),
        ReadyMade::SuiteFails => {
            let (name, failure) = SuiteRun::of(run).failed.pop_first()?;
            Some(format!("{name}: {}", failure.error))
        }
        ReadyMade::Transcript { shown } => judge_transcript(shown, run).ok().flatten(),
        ReadyMade::Hangs => Some("still running at the time limit".into()),
        ReadyMade::ExhaustsMemory => Some("killed at the memory limit".into()),
        ReadyMade::DiesOf { signal } => {
            (run.signal() == Some(signal)).then(|| format!("ended by {signal}"))
        }
    }
}

/// Whether either stream has these whole lines, one after another, trailing spaces aside.
pub fn prints(run: &Captured, text: &str) -> bool {
    let wanted = whole_lines(text.trim_start_matches(['\r', '\n']).trim_end());
    let holds = |output: &str| whole_lines(output).contains(&wanted);
    holds(&String::from_utf8_lossy(&run.stdout))
        || holds(&plain(&run.stdout))
        || holds(&traceback::parse(&plain(&run.stderr)).all_words())
}

/// With a newline on both sides of every line.
fn whole_lines(text: &str) -> String {
    let mut lines = String::from("\n");
    for line in text.lines() {
        lines += line.trim_end();
        lines.push('\n');
    }
    lines
}

fn first_line(text: &str) -> String {
    text.trim().lines().next().unwrap_or_default().to_owned()
}

/// stderr has those of other processes, and those beyond what the facts keep.
fn warnings(run: &Captured) -> Vec<String> {
    let mut raised = Vec::new();
    if let Some(facts) = &run.facts {
        raised.extend(facts.warnings.iter().map(|warning| warning.text()));
    }
    let stderr = plain(&run.stderr);
    raised.extend(
        traceback::parse(&stderr)
            .warnings
            .into_iter()
            .map(String::from),
    );
    raised
}

/// The line on which `text` first starts.
pub fn line_with(text: &str, passages: &[String]) -> Option<String> {
    // A shell or an editor adds a last newline that no message has.
    let text = text.trim_matches(['\r', '\n']);
    for passage in passages {
        let Some(at) = passage.find(text) else {
            continue;
        };
        let start = passage[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let end = passage[at..]
            .find('\n')
            .map_or(passage.len(), |newline| at + newline);
        let start = passage.floor_char_boundary(start.max(at.saturating_sub(AROUND)));
        let end = passage.floor_char_boundary(end.min(at + text.len() + AROUND));
        return Some(passage[start..end].trim().to_owned());
    }
    None
}
