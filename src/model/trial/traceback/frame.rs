//! A traceback's frames: the lines that name a file, a line and a function.

use std::sync::LazyLock;

use regex::Regex;

/// Who printed a frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    CPython,
    IPython,
    Pytest,
    Rich,
}

/// Each may stand anywhere in a line, since logs and test runners put things in front.
static LAYOUTS: LazyLock<[(Layout, Regex); 5]> = LazyLock::new(|| {
    let (file, function) = (r"(?<file>[^\s│]*\.pyx?i?)", r"(?<function>[\w.<>]+)");
    [
        // A replayed transcript has dots for some line numbers.
        (
            Layout::CPython,
            format!(r#"File "(?<file>.*)", line (?<line>[\d.]*)(?:, in {function})?"#),
        ),
        (
            Layout::IPython,
            format!(r"(?<file>\S*?),? ?line (?<line>\d+), in {function}"),
        ),
        (
            Layout::IPython,
            format!(r"{file}(?::(?<line>\d+),)? in {function}"),
        ),
        (
            Layout::Pytest,
            format!(r"{file}:(?<line>\d+): in {function}"),
        ),
        (
            Layout::Rich,
            format!(r"│ {file}:(?<line>\d+) in {function}"),
        ),
    ]
    .map(|(layout, pattern)| (layout, Regex::new(&pattern).unwrap()))
});
static ABOVE_SOURCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^\s*(?:File ["<~/]|Traceback \(most|-+> \d|\d+ )|\.pyx?:\d+: "#).unwrap()
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frame<'a> {
    pub layout: Layout,
    pub file: &'a str,
    pub line: Option<u32>,
    /// Without its class. `None` for the place of a syntax error, where nothing ran.
    pub function: Option<&'a str>,
}

impl<'a> Frame<'a> {
    pub fn read(line: &'a str) -> Option<Self> {
        let mut layouts = LAYOUTS.iter();
        let (layout, found) =
            layouts.find_map(|(layout, pattern)| Some((*layout, pattern.captures(line)?)))?;
        let part = |name| found.name(name).map(|part| part.as_str());
        Some(Self {
            layout,
            file: part("file")?,
            line: part("line").and_then(|number| number.parse().ok()),
            function: part("function").and_then(|name| name.rsplit('.').next()),
        })
    }

    /// Only a line that is nothing but a frame of CPython's, and not a message that quotes one.
    pub fn on_its_own(line: &'a str) -> Option<Self> {
        if !line.trim_start().starts_with("File \"") {
            return None;
        }
        Self::read(line).filter(|frame| frame.layout == Layout::CPython)
    }

    pub fn is_top_level(&self) -> bool {
        self.function == Some("<module>")
    }
}

pub fn frames_in(text: &str) -> impl Iterator<Item = Frame<'_>> {
    text.lines().filter_map(Frame::read)
}

/// Whether code on the next line would be a traceback's echo of its source.
pub fn source_may_follow(line: &str) -> bool {
    ABOVE_SOURCE.is_match(line)
}

#[cfg(test)]
mod tests {
    use super::Layout::*;
    use super::*;

    #[test]
    fn each_layout_gives_its_file_line_and_function() {
        for (text, layout, file, line, function) in [
            (
                r#"  File "/a b.py", line 3, in f"#,
                CPython,
                "/a b.py",
                Some(3),
                Some("f"),
            ),
            (
                r#"E     File "a.py", line 3"#,
                CPython,
                "a.py",
                Some(3),
                None,
            ),
            (
                r#"  File "/bin/a", line ..., in f"#,
                CPython,
                "/bin/a",
                None,
                Some("f"),
            ),
            (
                "File ~/a.py:3, in A.f(self)",
                IPython,
                "~/a.py",
                Some(3),
                Some("f"),
            ),
            ("~/a.pyx in f(x)", IPython, "~/a.pyx", None, Some("f")),
            (
                "Cell In[1], line 3, in f(x)",
                IPython,
                "In[1]",
                Some(3),
                Some("f"),
            ),
            (
                "../a.py:3: in <module>",
                Pytest,
                "../a.py",
                Some(3),
                Some("<module>"),
            ),
            ("│ /a.py:3 in f      │", Rich, "/a.py", Some(3), Some("f")),
        ] {
            assert_eq!(
                Frame::read(text),
                Some(Frame {
                    layout,
                    file,
                    line,
                    function
                }),
                "{text}"
            );
        }
    }

    #[test]
    fn a_warning_or_a_quoted_frame_is_no_frame_of_its_own() {
        assert_eq!(Frame::read("a.py:3: UserWarning: old"), None);
        assert_eq!(Frame::on_its_own(r#"Bad: File "a", line 1, in f"#), None);
    }
}
