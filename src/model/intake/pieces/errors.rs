//! The exceptions and warnings that a report shows, wherever their lines are.

use std::sync::LazyLock;

use pep440_rs::Version;
use regex::Regex;

use crate::model::intake::pieces::blocks::{Block, Content};
use crate::model::intake::pieces::python_text::remarks_in;
use crate::model::intake::pieces::report::BugReport;
use crate::model::intake::pieces::roles::{DENIED, Role};
use crate::model::intake::pieces::versions::split_at_versions;
use crate::model::masks::repeatable_parts;
use crate::model::trial::traceback::{ExceptionLine, Frame, has_heading, has_link};

const KIND: &str =
    r"(?:[A-Z]\w*(?:Error|Exception|Exit|Iteration|Warning|Exist|NotFound)|Exception)";
const MOST_ERRORS: usize = 16;
const LONGEST_TEXT: usize = 200;
const SHORTEST_MESSAGE: usize = 10;

static WITH_MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(
        r#"(?:^|[\s>#(])([`"']*)(?:\w+\.)*({KIND})\**:\**(?: +(.*)|$)"#
    ))
    .unwrap()
});
/// A package's own class with a sentence. Names of products, as in `PyTorch: 2.1`, have fewer parts.
static OWN_CLASS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:[A-Z][a-z]+){3,}: \S+ \S+ \S").unwrap());
static ONLY_NAMED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(
        r"(?i:raises?|raised|throws?|threw|gives?|get|got|causes?|results in|with|hits?) +(?:an? +)?[`*]*(?:\w+\.)*({KIND})\b"
    ))
    .unwrap()
});
static ANY_KIND: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!(r"\b({KIND})\b")).unwrap());
/// From Python 3.10 on, the function in these has its class before it.
static BAD_CALL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:[\w<>]+\.)*(\w+\(\) (?:got|missing|takes) .*)").unwrap());
/// Python's own words, which many unrelated bugs share.
static COMMON_MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^$|'NoneType'|index out of range|by zero|values to unpack|object is not|^\S+$")
        .unwrap()
});

/// How clients pass on an HTTP error.
static SERVERS_ANSWER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)BadRequestError|HTTP(?:Status)?Error|(?:code|status|http error|response|(?:client|server) ?error)\W{0,4}[45]\d\d\b|\b[45]\d\d (?:client|server) error").unwrap()
});

#[derive(Clone, Debug, PartialEq)]
pub struct ReportedError {
    /// Without its module.
    pub kind: String,
    pub message: String,
    /// Those of its traceback's frames.
    pub functions: Vec<String>,
    /// The position of its block.
    pub block: usize,
    /// Whether prose names its type, and shows nothing of it.
    pub is_only_named: bool,
    /// Whether it has a real traceback, under words that wish for it or say that all is well.
    pub may_be_wanted: bool,
    /// Whether a sentence has it in brackets, as it may have a cause that nobody gets to see.
    pub is_an_aside: bool,
    /// Those of the release that printed it.
    own_versions: Vec<Version>,
}

impl ReportedError {
    /// For an error that a run raised, and that is taken for the report's.
    pub fn of_run(kind: &str, message: &str, block: usize, report: &BugReport) -> Self {
        Self {
            kind: kind.rsplit('.').next().unwrap_or(kind).to_owned(),
            message: message.trim().lines().next().unwrap_or_default().to_owned(),
            functions: Vec::new(),
            block,
            is_only_named: false,
            may_be_wanted: false,
            is_an_aside: false,
            own_versions: report.own_versions.clone(),
        }
    }

    pub fn is_warning(&self) -> bool {
        self.kind.ends_with("Warning")
    }

    /// The method by which a notebook was rendering a value, if it was.
    pub fn display_method(&self) -> Option<&str> {
        let mut functions = self.functions.iter().map(String::as_str);
        functions.find(|name| {
            name.starts_with("_repr_") && name.ends_with('_') && !name.contains(['<', '>'])
        })
    }

    pub fn is_a_servers_answer(&self) -> bool {
        SERVERS_ANSWER.is_match(&format!("{}: {}", self.kind, self.message))
    }

    pub fn has_common_message(&self) -> bool {
        COMMON_MESSAGE.is_match(&self.message)
    }

    /// As much of it as any machine and any release would print.
    pub fn text(&self) -> String {
        if self.kind == "RecursionError" {
            return "RecursionError: maximum recursion depth exceeded".into();
        }
        let trimmed = |part: &str| {
            let short: String = part.chars().take(LONGEST_TEXT).collect();
            short.trim_end_matches([' ', '.', '(', ':', ',']).to_owned()
        };
        let message = BAD_CALL.replace(&self.message, "$1");
        let mut parts = Vec::new();
        for part in repeatable_parts(&message) {
            parts.extend(
                split_at_versions(part, &self.own_versions)
                    .into_iter()
                    .map(trimmed),
            );
        }
        let longest = parts
            .iter()
            .max_by_key(|part| part.len())
            .unwrap_or(&parts[0]);
        match () {
            () if BAD_CALL.is_match(&self.message) => parts[0].clone(),
            () if parts[0].len() < SHORTEST_MESSAGE && longest.len() >= SHORTEST_MESSAGE => {
                longest.trim_start().to_owned()
            }
            () if parts[0].is_empty() => self.kind.clone(),
            () => format!("{}: {}", self.kind, parts[0]),
        }
    }
}

struct Scanner<'a> {
    block: &'a Block,
    own_versions: &'a [Version],
    position: usize,
    found: Vec<ReportedError>,
    functions: Vec<String>,
    is_in_traceback: bool,
}

/// A message in quotes ends with them.
fn closed<'a>(message: &'a str, opening: &str) -> &'a str {
    match opening.chars().next() {
        Some('`') => message.split('`').next().unwrap_or(message),
        Some(quote) => message.rsplit_once(quote).map_or(message, |parts| parts.0),
        None => message.trim_end_matches('`'),
    }
}

impl Scanner<'_> {
    fn add(&mut self, kind: &str, message: &str, is_only_named: bool) -> &mut ReportedError {
        self.is_in_traceback = false;
        let may_be_wanted = !self.block.role.may_be_the_bug() && self.is_pasted_output();
        self.found.push_mut(ReportedError {
            kind: kind.to_owned(),
            message: message.trim().to_owned(),
            functions: std::mem::take(&mut self.functions),
            block: self.position,
            is_only_named,
            may_be_wanted,
            is_an_aside: false,
            own_versions: self.own_versions.to_vec(),
        })
    }

    fn may_be_the_bug(&self, words_before: &str) -> bool {
        match self.block.content {
            Content::Prose | Content::Heading | Content::Python => {
                self.block.role.after(words_before).may_be_the_bug()
            }
            _ => {
                self.block.role.may_be_the_bug()
                    || (self.is_pasted_output() && self.is_in_traceback)
            }
        }
    }

    fn is_pasted_output(&self) -> bool {
        matches!(
            self.block.content,
            Content::Transcript | Content::Session | Content::Text
        )
    }

    /// `earlier` is the block's text before the line.
    fn read(&mut self, line: &str, earlier: &str) {
        if has_link(line) {
            self.found.pop();
            return;
        }
        let function = Frame::read(line).and_then(|frame| frame.function);
        self.functions.extend(function.map(String::from));
        if function.is_some() || has_heading(line) || (line == "..." && self.is_pasted_output()) {
            self.is_in_traceback = true;
            return;
        }
        let is_the_bug = |at: usize| self.may_be_the_bug(&format!("{earlier}{}", &line[..at]));
        let is_any_class = self.is_in_traceback || OWN_CLASS.is_match(line);
        if let Some(found) = ExceptionLine::read(line, is_any_class) {
            if is_the_bug(0) {
                self.add(found.kind, found.message, false);
            }
        } else if let Some(found) = WITH_MESSAGE.captures(line) {
            let before = &line[..found.get_match().start()];
            let is_source = before.contains("except") && !before.contains("exception");
            let message = closed(found.get(3).map_or("", |m| m.as_str()), &found[1]);
            let is_an_aside = found[0].starts_with('(') && self.block.content == Content::Prose;
            let message = message
                .rsplit_once(')')
                .filter(|_| is_an_aside)
                .map_or(message, |parts| parts.0);
            if !is_source && is_the_bug(before.len()) {
                self.add(
                    &found[2],
                    message,
                    message.is_empty() && self.functions.is_empty(),
                )
                .is_an_aside = is_an_aside;
            }
        } else if self.block.content != Content::Text
            && let Some(found) = ONLY_NAMED.captures(line)
            && is_the_bug(found.get(1).map_or(0, |kind| kind.start()))
        {
            self.add(&found[1], "", true);
        }
    }
}

/// The exception that the report says should be raised, if it names one.
pub fn wanted_error(report: &BugReport) -> Option<ReportedError> {
    for (position, block) in report.blocks.iter().enumerate() {
        for line in reporting_lines(block)
            .into_iter()
            .filter(|_| block.is_the_reporters)
        {
            let with_message = WITH_MESSAGE.captures(line).map(|found| {
                let message = closed(found.get(3).map_or("", |m| m.as_str()), &found[1]);
                (found.get(2), message)
            });
            let Some((Some(kind), message)) =
                with_message.or_else(|| Some((ANY_KIND.captures(line)?.get(1), "")))
            else {
                continue;
            };
            let before = &line[..kind.start()];
            let is_wished = block
                .role
                .after(before.trim_end_matches(|c: char| c != ' '))
                == Role::Expected;
            if is_wished && !DENIED.is_match(before) && !kind.as_str().ends_with("Warning") {
                return Some(ReportedError {
                    kind: kind.as_str().to_owned(),
                    message: message.trim().to_owned(),
                    functions: Vec::new(),
                    block: position,
                    is_only_named: message.is_empty(),
                    may_be_wanted: true,
                    is_an_aside: false,
                    own_versions: report.own_versions.clone(),
                });
            }
        }
    }
    None
}

/// Of code, only a remark can report an error.
fn reporting_lines(block: &Block) -> Vec<&str> {
    if block.content != Content::Python {
        return Vec::from_iter(block.text.lines().map(str::trim_end));
    }
    let lines = remarks_in(&block.text).into_iter().flat_map(str::lines);
    Vec::from_iter(lines.map(|line| line.trim_start_matches('#').trim_end()))
}

/// Those that may be the bug, the best evidenced first. One that is only wished for is not.
pub fn errors_in(report: &BugReport) -> Vec<ReportedError> {
    let blocks = &report.blocks;
    let mut all: Vec<ReportedError> = Vec::new();
    let mut frames_so_far = (Vec::new(), false);
    for (position, block) in blocks.iter().enumerate() {
        if block.file.is_some() && block.content == Content::Text {
            continue;
        }
        // Blank lines cut an unfenced traceback into several pieces.
        let (functions, is_in_traceback) = std::mem::take(&mut frames_so_far);
        let mut scanner = Scanner {
            block,
            own_versions: &report.own_versions,
            position,
            found: Vec::new(),
            functions,
            is_in_traceback: is_in_traceback && block.text.contains(": "),
        };
        let mut earlier = "";
        for line in reporting_lines(block) {
            scanner.read(line, &format!("{earlier}\n"));
            if block.content == Content::Prose && !line.starts_with(' ') {
                earlier = line;
            }
        }
        if block.content != Content::Heading && block.role != Role::Expected {
            frames_so_far = (scanner.functions, scanner.is_in_traceback);
        }
        all.extend(scanner.found);
    }
    all.retain(|error| !error.may_be_wanted || blocks[error.block].is_code());
    // Somebody else's error may be another bug.
    if all.iter().any(|error| blocks[error.block].is_the_reporters) {
        all.retain(|error| blocks[error.block].is_the_reporters);
    }
    all.sort_by_key(|error| {
        (
            error.may_be_wanted,
            error.is_only_named,
            error.functions.is_empty(),
        )
    });
    let mut distinct: Vec<ReportedError> = Vec::new();
    for error in all {
        let is_known = |known: &ReportedError| {
            known.text() == error.text() || (known.kind == error.kind && error.is_only_named)
        };
        if distinct.len() < MOST_ERRORS && !distinct.iter().any(is_known) {
            distinct.push(error);
        }
    }
    distinct
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(text: &str) -> Vec<String> {
        let mut report = BugReport::read(text);
        report.settle_roles("tool");
        let errors = errors_in(&report);
        errors.iter().map(ReportedError::text).collect()
    }

    #[test]
    fn the_line_is_found_wherever_it_is() {
        for report in [
            "KeyError: 'a b'",
            "> KeyError: 'a b'",
            "I get `KeyError: 'a b'` every time.",
            "```\nE       KeyError: 'a b'\n```",
            "```\nf()  # KeyError: 'a b'\n```",
            "It gives nothing (KeyError: 'a b').",
            "# It dies of \"KeyError: 'a b'\" at once",
        ] {
            assert_eq!(texts(report), ["KeyError: 'a b'"], "{report}");
        }
    }

    #[test]
    fn below_frames_any_class_is_an_exception() {
        let report = "```\nTraceback (most recent call last):\n  ...\na.BadUsage: no value.\n```";
        assert_eq!(texts(report), ["BadUsage: no value"]);
    }

    #[test]
    fn with_no_frames_a_long_class_name_and_a_sentence_are_an_exception() {
        let error = "MaxTurnsExceeded: ten turns were used";
        assert_eq!(texts(&format!("It stops.\n\n{error}")), [error]);
        assert!(texts("PyTorch: built from source\nScikitLearnExtra: 0.3").is_empty());
    }

    #[test]
    fn a_string_in_the_code_reports_nothing() {
        assert!(texts("```\nassert f(), \"RuntimeError: frozen\"\n```").is_empty());
    }

    #[test]
    fn a_wanted_error_is_not_the_bug() {
        assert!(texts("### Expected\n```\nValueError: bad input\n```").is_empty());
        assert!(texts("It should raise `ValueError: bad input`.").is_empty());
    }

    #[test]
    fn an_error_that_should_not_be_raised_is_not_wanted() {
        let wanted = |text: &str| wanted_error(&BugReport::read(text)).map(|error| error.kind);
        assert_eq!(wanted("It should raise a `KeyError`.").unwrap(), "KeyError");
        assert_eq!(wanted("It should not raise a `KeyError`."), None);
        assert_eq!(wanted("### Expected\n\nNo `KeyError`."), None);
    }

    #[test]
    fn only_the_last_of_a_chain_counts() {
        let report = "```\nKeyError: 1\n\nDuring handling of the above exception, another \
                      exception occurred:\n\nValueError: no such key\n```";
        assert_eq!(texts(report), ["ValueError: no such key"]);
    }

    #[test]
    fn paths_addresses_and_long_floats_are_left_out() {
        let text = |message: &str| texts(&format!("ValueError: {message}")).concat();
        assert_eq!(text("no name 'a' (/srv/b/c.py)"), "ValueError: no name 'a'");
        assert_eq!(
            text("cannot use <A at 0x7f12ab34>"),
            "ValueError: cannot use <A at"
        );
        assert_eq!(text("0.123456789 is out of bounds"), "is out of bounds");
    }

    #[test]
    fn web_addresses_and_the_releases_own_number_are_left_out() {
        for (message, text) in [
            (
                "it has moved. See https://a.test/2.9/b#c for more",
                "ValueError: it has moved. See",
            ),
            ("<http://a.test/b> says it has moved", "> says it has moved"),
            (
                "it has moved, see www.a.test/b",
                "ValueError: it has moved, see",
            ),
            (
                "cannot halve in 2.9.2, sorry",
                "ValueError: cannot halve in",
            ),
            ("cannot halve (v2.9)", "ValueError: cannot halve"),
            ("tool 2.9.2 cannot halve", "cannot halve"),
            ("2.9: cannot halve", ": cannot halve"),
            ("read a.test/tool-2.9/b", "ValueError: read a.test/tool-"),
        ] {
            let report = format!("On tool 2.9.2:\n```\nValueError: {message}\n```");
            assert_eq!(texts(&report), [text], "{message}");
        }
    }

    #[test]
    fn other_numbers_stay() {
        let error = "ValueError: not 12.9, 2.90, 1.2.9, 2.9.1 or 2.8";
        let report = format!("tool 2.8 works.\n\nOn tool 2.9.2:\n```\n{error}\n```");
        assert_eq!(texts(&report), [error]);
    }

    #[test]
    fn a_bad_call_is_matched_without_its_class() {
        assert_eq!(
            texts("TypeError: A.f() got an unexpected keyword argument 'b'"),
            ["f() got an unexpected keyword argument 'b'"]
        );
    }
}
