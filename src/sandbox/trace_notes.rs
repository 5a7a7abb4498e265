//! Joins the notes that each Python of a run sent about the example into one trace.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use crate::model::limits::{KEPT_EXAMPLE_LINES, KEPT_EXCEPTIONS, KEPT_NAMES};
use crate::model::masks::without_addresses;
use crate::model::trial::facts::{Exception, Place, Source, Trace};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum TraceNote {
    Traced,
    PackageRan,
    /// Some of the package's code may have run where the witness could not see it.
    PackageUnseen,
    LinesLost,
    IdleMock,
    Replaced(String),
    Caught(Exception),
    Unread(Exception),
    NeverAwaited(String),
    SkippedTest(String),
    Exit(Place),
    EndedAt(Place),
    StoppedIn(Source),
}

#[derive(Default)]
pub struct TraceReader {
    trace: Trace,
    was_traced: bool,
    package_unseen: bool,
    lines_lost: bool,
    reached: BTreeSet<Place>,
    /// Lines that may have run while the tracer was resting.
    unsure: BTreeSet<Place>,
}

pub fn add_distinct<T: PartialEq>(kept: &mut Vec<T>, item: T, most: usize) {
    if kept.len() < most && !kept.contains(&item) {
        kept.push(item);
    }
}

/// From `12 probe.py`.
fn place_in(note: &str) -> Option<Place> {
    let (line, file) = note.split_once(' ')?;
    Some(Place {
        line: line.parse().ok()?,
        file: file.into(),
    })
}

fn add_error(kept: &mut Vec<Exception>, mut error: Exception) {
    let others = error.says.iter_mut().chain(&mut error.context);
    for text in others.chain([&mut error.message]) {
        *text = without_addresses(text);
    }
    add_distinct(kept, error, KEPT_EXCEPTIONS);
}

impl TraceReader {
    pub fn read(&mut self, note: &str) {
        if let Some(place) = place_in(note) {
            self.reached.insert(place);
            return;
        }
        if let Some(place) = note.strip_prefix('?').and_then(place_in) {
            self.unsure.insert(place);
            return;
        }
        let trace = &mut self.trace;
        match serde_json::from_str(note) {
            Ok(TraceNote::Traced) => self.was_traced = true,
            Ok(TraceNote::PackageRan) => trace.package_ran = Some(true),
            Ok(TraceNote::PackageUnseen) => self.package_unseen = true,
            Ok(TraceNote::LinesLost) => self.lines_lost = true,
            Ok(TraceNote::IdleMock) => trace.idle_mock = true,
            Ok(TraceNote::Replaced(name)) => trace.replaced.push(name),
            Ok(TraceNote::Caught(error)) => add_error(&mut trace.caught, error),
            Ok(TraceNote::Unread(error)) => add_error(&mut trace.unread, error),
            Ok(TraceNote::NeverAwaited(name)) => trace.never_awaited.push(name),
            Ok(TraceNote::SkippedTest(name)) => trace.skipped_tests.push(without_addresses(&name)),
            Ok(TraceNote::EndedAt(place)) => trace.ended_at = Some(place),
            Ok(TraceNote::Exit(place)) => trace.exit = Some(place),
            Ok(TraceNote::StoppedIn(source)) => trace.stopped_in = Some(source),
            // A full pipe cuts a note short.
            Err(_) => {}
        }
    }

    /// A run that was stopped at a line which it never told of had been running unseen.
    fn has_all_lines(&self) -> bool {
        let stopped_at = self.trace.stopped_in.iter().flat_map(|at| &at.example);
        let mut expected = self.unsure.iter().chain(stopped_at);
        !self.lines_lost
            && self.reached.len() <= KEPT_EXAMPLE_LINES
            && expected.all(|place| self.reached.contains(place))
    }

    pub fn finish(self) -> Option<Trace> {
        let has_all_lines = self.has_all_lines();
        let mut trace = self.was_traced.then_some(self.trace)?;
        if has_all_lines {
            let mut lines: BTreeMap<String, BTreeSet<u32>> = BTreeMap::new();
            for Place { file, line } in self.reached {
                lines.entry(file).or_default().insert(line);
            }
            trace.lines = Some(lines);
        }
        if !self.package_unseen {
            trace.package_ran.get_or_insert(false);
        }
        // Threads and processes send theirs in any order.
        trace.unread.sort_by(|a, b| a.says.cmp(&b.says));
        for names in [
            &mut trace.replaced,
            &mut trace.never_awaited,
            &mut trace.skipped_tests,
        ] {
            names.sort();
            names.dedup();
            names.truncate(KEPT_NAMES);
        }
        Some(trace)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trace_of(notes: &[&str]) -> Trace {
        let mut reader = TraceReader::default();
        for note in ["\"traced\""].iter().chain(notes) {
            reader.read(note);
        }
        reader.finish().unwrap()
    }

    #[test]
    fn nothing_heard_is_no_trace() {
        assert_eq!(TraceReader::default().finish(), None);
    }

    #[test]
    fn an_unsure_line_spoils_the_lines_unless_it_is_reached() {
        assert_eq!(trace_of(&["1 a b.py", "?2 a b.py"]).lines, None);
        let lines = trace_of(&["1 a b.py", "?2 a b.py", "2 a b.py"]).lines;
        assert_eq!(lines.unwrap()["a b.py"], BTreeSet::from([1, 2]));
    }

    #[test]
    fn the_package_is_said_not_to_have_run_only_if_all_of_it_was_in_sight() {
        assert_eq!(trace_of(&[]).package_ran, Some(false));
        assert_eq!(trace_of(&["\"package_unseen\""]).package_ran, None);
        let seen = trace_of(&["\"package_ran\"", "\"package_unseen\""]);
        assert_eq!(seen.package_ran, Some(true));
    }

    #[test]
    fn names_are_sorted_and_bounded() {
        let notes = (0..2 * KEPT_NAMES).rev();
        let notes = Vec::from_iter(notes.map(|at| format!(r#"{{"replaced":"f{at:03}"}}"#)));
        let replaced = trace_of(&Vec::from_iter(notes.iter().map(String::as_str))).replaced;
        assert_eq!((replaced.len(), &*replaced[0]), (KEPT_NAMES, "f000"));
    }
}
