//! Calls that a report's sentences quote, with or without backticks.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::evidence::assumption::Assumption;
use crate::model::intake::pieces::blocks::Block;
use crate::model::intake::pieces::outputs::{Outputs, leads_to_a_value};
use crate::model::intake::pieces::python_text::is_program;
use crate::model::intake::readings::reading::Reading;
use crate::model::intake::readings::scripts::Groundwork;
use crate::model::probe::workload::Form;
use crate::model::trial::traceback::{Frame, source_may_follow};

const MOST_CALLS: usize = 4;
const LONGEST_CALL: usize = 400;

static INSTALLED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)-packages|[/\\]lib[/\\]|^<").unwrap());
static START: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"`+([^`\n]+)`+|(?:^|[\s>])([A-Za-z_][\w.]*\()").unwrap());

/// The length of the call that `text` opens with, and of what is chained to it.
fn call_length(text: &str) -> Option<usize> {
    let mut depth = 0;
    for (at, character) in text.char_indices().take(LONGEST_CALL) {
        match character {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' if depth > 0 => depth -= 1,
            _ if depth > 0 || character.is_alphanumeric() || "_.*/+-".contains(character) => {}
            _ => return Some(text[..at].trim_end_matches('.').len()),
        }
    }
    (depth == 0).then(|| text.trim_end_matches('.').len())
}

/// Each with the offset of its end.
fn calls_in(prose: &str) -> Vec<(&str, usize)> {
    let (mut calls, mut done) = (Vec::new(), 0);
    while let Some(found) = START
        .captures_at(prose, done)
        .filter(|_| calls.len() < MOST_CALLS)
    {
        done = found.get_match().end();
        let call = match (found.get(1), found.get(2)) {
            (Some(span), _) => span.as_str().trim_start_matches(">>>").trim(),
            (_, Some(name)) if let Some(length) = call_length(&prose[name.start()..]) => {
                done = done.max(name.start() + length);
                &prose[name.start()..name.start() + length]
            }
            _ => continue,
        };
        // `f()` is how people name a function, and what "it returns" is a value.
        let is_only_a_name = call
            .strip_suffix("()")
            .is_some_and(|name| !name.contains('('));
        if is_program(call)
            && !is_only_a_name
            && !leads_to_a_value(&prose[..found.get_match().start()])
        {
            calls.push((call, done));
        }
    }
    calls
}

/// The line of the reporter's own code that a traceback shows last.
fn failing_line(text: &str) -> Option<&str> {
    let lines = Vec::from_iter(text.lines());
    let is_their_own = |line: &str| {
        source_may_follow(line)
            && Frame::read(line).is_some_and(|frame| !INSTALLED.is_match(frame.file))
    };
    let pair = lines.windows(2).rfind(|pair| is_their_own(pair[0]))?;
    Some(pair[1].trim().trim_start_matches("return ")).filter(|line| is_program(line))
}

/// Each with the outputs that the words after it give.
pub fn quoted_calls(blocks: &[Block], groundwork: &Groundwork) -> Vec<(Reading, Outputs)> {
    let mut readings: Vec<(Reading, Outputs)> = Vec::new();
    for (position, block) in blocks.iter().enumerate() {
        if let Some(line) = failing_line(&block.text).filter(|_| readings.len() < MOST_CALLS) {
            let reading = Reading::new(
                Form::Script,
                groundwork.with_definitions(line, blocks.len()),
                position,
            );
            readings.push((
                reading.assuming(Assumption::QuotedCallIsTheExample),
                Outputs::default(),
            ));
        }
        if !block.is_words() || block.text.lines().any(|line| Frame::read(line).is_some()) {
            continue;
        }
        for (call, end) in calls_in(&block.text) {
            if readings.len() == MOST_CALLS {
                return readings;
            }
            let code = groundwork.with_definitions(call, position);
            let reading = Reading::new(Form::Script, code, position)
                .assuming(Assumption::QuotedCallIsTheExample);
            readings.push((
                reading,
                Outputs::of_a_quoted_call(blocks, position, &block.text[end..]),
            ));
        }
    }
    readings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_told_from_a_name_and_from_its_result() {
        let prose = "In `f()`, g(1, h(2)).real gives Point(1, 2). So does `a.b(3) + 1`.";
        let calls = Vec::from_iter(calls_in(prose).into_iter().map(|(call, _)| call));
        assert_eq!(calls, ["g(1, h(2)).real", "a.b(3) + 1"]);
    }
}
