//! Reads the facts of a run from what the watchdog puts at the end of stderr.

use serde::Deserialize;

use crate::model::limits::{KEPT_EXCEPTIONS, KEPT_STACK_LINES, KEPT_WARNINGS};
use crate::model::signal;
use crate::model::trial::facts::TestResult;
use crate::model::trial::facts::{Exception, RunFacts, Warning};
use crate::model::trial::facts::{FailedService, Request};
use crate::sandbox::trace_notes::{TraceReader, add_distinct};

const LENGTH_DIGITS: usize = 8;
const CURRENT: &str = "Current thread (most recent call first):";
/// In the path of each of the witness's files.
const WITNESS_FILES: &str = "/site-packages/_probe";
const OTHER: &str = "Thread (most recent call first):";

/// One line from the witness or surroundings.py.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum WitnessNote {
    Started,
    Loaded,
    Exception(Exception),
    ThreadException(Exception),
    ChildException(Exception),
    Warning(Warning),
    Test(TestResult),
    Request(Request),
    RequestsCut,
    UnknownHost(String),
    ServiceFailed(FailedService),
}

/// Leaves the job's own bytes in `stderr`. Gives `None` for a job that was not watched.
pub fn take_facts(stderr: &mut Vec<u8>) -> Option<RunFacts> {
    let end = stderr.len().checked_sub(LENGTH_DIGITS)?;
    let length: usize = std::str::from_utf8(&stderr[end..]).ok()?.parse().ok()?;
    let taken = stderr.split_off(end.checked_sub(length)?);
    let text = String::from_utf8_lossy(&taken[..length]);
    let (measured, rest) = text.split_once('\0')?;
    let (notes, stacks) = rest.split_once('\0')?;
    let mut numbers = measured.split(' ');
    let mut facts = RunFacts {
        signal: signal::name(numbers.next()?.parse().ok()?),
        cpu_seconds: numbers.next()?.parse().ok()?,
        peak_memory: numbers.next()?.parse().ok()?,
        stacks: stack_lines(stacks),
        ..RunFacts::default()
    };
    add_notes(&mut facts, notes);
    Some(facts)
}

fn add_notes(facts: &mut RunFacts, notes: &str) {
    let (mut started, mut loaded) = (false, false);
    let mut trace = TraceReader::default();
    for line in notes.lines().filter(|line| !line.is_empty()) {
        match serde_json::from_str(line) {
            Ok(WitnessNote::Started) => started = true,
            Ok(WitnessNote::Loaded) => loaded = true,
            Ok(WitnessNote::Exception(exception)) => facts.exception = Some(exception),
            Ok(WitnessNote::ThreadException(exception)) => {
                add_distinct(&mut facts.thread_exceptions, exception, KEPT_EXCEPTIONS);
            }
            Ok(WitnessNote::ChildException(exception)) => {
                add_distinct(&mut facts.child_exceptions, exception, KEPT_EXCEPTIONS);
            }
            Ok(WitnessNote::Warning(warning)) => {
                add_distinct(&mut facts.warnings, warning, KEPT_WARNINGS)
            }
            Ok(WitnessNote::Test(test)) => facts.tests.push(test),
            Ok(WitnessNote::Request(request)) => facts.requests.push(request),
            Ok(WitnessNote::RequestsCut) => facts.requests_cut = true,
            Ok(WitnessNote::UnknownHost(host)) => {
                add_distinct(&mut facts.unknown_hosts, host, KEPT_EXCEPTIONS)
            }
            Ok(WitnessNote::ServiceFailed(service)) => facts.service_failed = Some(service),
            Err(_) => trace.read(line),
        }
    }
    facts.package_loaded = started.then_some(loaded);
    facts.trace = trace.finish();
}

/// The Python frames in faulthandler's dump, without the addresses that differ in every run.
fn stack_lines(dump: &str) -> Vec<String> {
    let mut threads: Vec<Vec<String>> = Vec::new();
    for line in dump.lines() {
        if line.ends_with("(most recent call first):") && !line.contains("C stack") {
            let is_current = line.starts_with("Current thread");
            threads.push(vec![if is_current { CURRENT } else { OTHER }.into()]);
        } else if line.starts_with("  File ")
            && !line.contains(WITNESS_FILES)
            && let Some(lines) = threads.last_mut()
        {
            lines.push(line.to_owned());
        }
    }
    // The one that got the signal must outlast the cut.
    threads.sort_by_key(|lines| lines[0] != CURRENT);
    threads
        .into_iter()
        .flatten()
        .take(KEPT_STACK_LINES)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(own: &str, gathered: &str) -> (String, Option<RunFacts>) {
        let mut stderr = format!("{own}{gathered}{:08}", gathered.len()).into_bytes();
        let facts = take_facts(&mut stderr);
        (String::from_utf8(stderr).unwrap(), facts)
    }

    #[test]
    fn a_job_that_was_not_watched_keeps_its_stderr() {
        assert_eq!(split("12345678", ""), ("12345678".into(), None));
    }

    #[test]
    fn a_note_that_was_cut_short_spoils_no_other() {
        let (own, facts) = split("own", "11 0.250 4096\0\"started\"\n{\"exce\n\"loaded\"\n\0");
        let facts = facts.unwrap();
        assert_eq!(own, "own");
        assert_eq!(facts.signal.as_deref(), Some("SIGSEGV"));
        assert_eq!((facts.package_loaded, facts.exception), (Some(true), None));
    }

    #[test]
    fn the_thread_that_got_the_signal_leads() {
        let dump = "Thread 0x01 (most recent call first):\n  File \"a\", line 1 in f\n\n\
                    Current thread 0x02 (most recent call first):\n  File \"b\", line 2 in g\n";
        let expected = [
            CURRENT,
            "  File \"b\", line 2 in g",
            OTHER,
            "  File \"a\", line 1 in f",
        ];
        assert_eq!(stack_lines(dump), expected);
    }
}
