//! The exception that a traceback ends with.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::trial::traceback::marks::HEADING_WORDS;

/// Below a traceback's frames, any class can be the exception. Elsewhere it takes one of the other two.
static BELOW_FRAMES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:[\w.<>]+\.)?(?:_?[A-Z]\w*(?::(?: |$)|$)|\w*error: )|^\w+\.\w+: ").unwrap()
});
static NAMED_AS_AN_EXCEPTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[\w.]*(?:\w(?:Error|Exception|Exit|Interrupt|Iteration)|Exception)(?::|$)")
        .unwrap()
});
static WITH_A_MODULE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[a-z_][\w.]*\.[A-Z]\w*: ").unwrap());

/// The first line of an exception.
#[derive(Debug, PartialEq)]
pub struct ExceptionLine<'a> {
    /// Without its module.
    pub kind: &'a str,
    pub message: &'a str,
}

impl<'a> ExceptionLine<'a> {
    /// For a line of a pasted log, which may have pytest's `E` in front.
    pub fn read(line: &'a str, is_below_frames: bool) -> Option<Self> {
        let line = line.strip_prefix("E ").map_or(line, str::trim_start);
        let indented = line.trim_start().trim_start_matches("E ").trim_start();
        let (name, message) = indented.split_once(':').unwrap_or((indented, ""));
        let kind = name.rsplit('.').next()?;
        // A log's `ERROR: …` and a tool's `a.py: …` are not the exception.
        let is_a_class = kind.contains(char::is_lowercase) && kind != "py";
        let ends_a_traceback = is_below_frames && is_a_class && BELOW_FRAMES.is_match(line);
        (ends_a_traceback || WITH_A_MODULE.is_match(indented)).then_some(Self {
            kind,
            message: message.trim(),
        })
    }
}

/// The last exception in a printed traceback, from its type to the next blank line.
pub fn exception_in(text: &str) -> Option<String> {
    let start = text.rfind(HEADING_WORDS)?;
    // IPython names the type in its heading, and does not indent all of its frames.
    let kind = text[..start].rsplit('\n').next().unwrap_or_default().trim();
    let is_it = |line: &&str| match kind.contains(' ') || kind.is_empty() {
        true => BELOW_FRAMES.is_match(line),
        false => line
            .split(':')
            .next()
            .is_some_and(|name| name.rsplit('.').next() == Some(kind)),
    };
    let lines = text[start..]
        .lines()
        .skip(1)
        .skip_while(|line| !is_it(line));
    let message = Vec::from_iter(lines.take_while(|line| !line.trim().is_empty()));
    (!message.is_empty()).then(|| message.join("\n"))
}

/// For a transcript that leaves out the heading of its traceback.
pub fn bare_exception_in(text: &str) -> Option<String> {
    let is_frame =
        |line: &&str| line.starts_with(' ') || line.trim_matches(['.', '[', ']', '…']).is_empty();
    let lines = text
        .lines()
        .skip_while(is_frame)
        .take_while(|line| !line.trim().is_empty());
    let message = Vec::from_iter(lines).join("\n");
    let first = message.lines().next()?;
    (NAMED_AS_AN_EXCEPTION.is_match(first) || WITH_A_MODULE.is_match(first)).then_some(message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_exception_of_a_traceback_is_found() {
        for text in [
            "Traceback (most recent call last):\n  ...\na.b.Bad: it\n\nprose",
            "Traceback (most recent call last):\nKeyError: 1\n\nTraceback (most recent call last):\nFile \"a\", line 1\nf()\na.b.Bad: it",
            "-----\nBad          Traceback (most recent call last)\nCell In[1], line 1\nNote: x\n----> 1 f()\n\na.b.Bad: it",
        ] {
            assert_eq!(exception_in(text).as_deref(), Some("a.b.Bad: it"), "{text}");
        }
    }

    #[test]
    fn a_class_with_no_module_is_an_exception_only_below_frames() {
        let bad = Some(ExceptionLine {
            kind: "Bad",
            message: "a: b",
        });
        assert_eq!(ExceptionLine::read("E   Bad: a: b", true), bad);
        assert_eq!(ExceptionLine::read("  m.Bad: a: b", false), bad);
        assert_eq!(ExceptionLine::read("Bad: a: b", false), None);
        for other in ["ERROR: a", "    Source", "a.py: b"] {
            assert_eq!(ExceptionLine::read(other, true), None, "{other}");
        }
    }
}
