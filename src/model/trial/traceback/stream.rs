//! Parts printed output into what was said and what was merely echoed: frames and source lines.

use crate::model::probe::workload::is_script_path;
use crate::model::trial::traceback::frame::Frame;
use crate::model::trial::traceback::marks::{HEADING, Link};

/// One stream, without frames, source lines or warnings.
#[derive(Default)]
pub struct Printed<'a> {
    /// The lines before the first traceback.
    before: Vec<&'a str>,
    pub tracebacks: Vec<Traceback<'a>>,
    /// As `Category: message`.
    pub warnings: Vec<&'a str>,
}

/// An exception as it was printed, and the lines up to the next one.
pub struct Traceback<'a> {
    /// For a chain, that of its last exception.
    pub origin: Origin,
    /// Whether a later exception was raised while handling this one, and not `from` it.
    pub was_handled: bool,
    pub lines: Vec<&'a str>,
    link: Option<Link>,
}

/// How far an exception travelled, which its outermost frame shows.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// To the script's top level, where it ended the script or was caught.
    ScriptTop,
    /// To a function of the script, which caught it.
    ScriptFunction,
    Thread,
    /// To the top of a `multiprocessing` process, which it ended.
    Worker,
    /// To a program, a test runner or a library, which reported it.
    Elsewhere,
}

/// The kind of text that the last line was in.
#[derive(Clone, Copy, Default, PartialEq)]
enum Within {
    #[default]
    Words,
    /// A traceback, before its first frame.
    Heading,
    /// Frames, which go on while lines are indented at least this far.
    Frames(usize),
    /// A warning, whose next line may be its source.
    Warning,
    /// The box in which the `rich` library draws frames.
    Box,
    /// pytest's listing of a failed test, in which only lines marked `E` are not source.
    Listing,
}

#[derive(Default)]
struct Parser<'a> {
    printed: Printed<'a>,
    within: Within,
    previous: &'a str,
    in_group: bool,
}

pub fn parse(text: &str) -> Printed<'_> {
    let mut parser = Parser::default();
    for line in text.lines() {
        parser.read(line);
        parser.previous = line;
    }
    let mut printed = parser.printed;
    for at in (1..printed.tracebacks.len()).rev() {
        let Traceback {
            origin,
            was_handled,
            ..
        } = printed.tracebacks[at];
        let earlier = &mut printed.tracebacks[at - 1];
        if let Some(link) = earlier.link {
            earlier.was_handled = was_handled || link == Link::Context;
            earlier.origin = origin;
        }
    }
    printed
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// `Category: message` from a line such as `file.py:3: Category: message`.
fn warning_in(line: &str) -> Option<&str> {
    let (place, warning) = line.split_once(": ")?;
    let (_, number) = place.rsplit_once(':')?;
    let (category, _) = warning.split_once(": ")?;
    let is_category = category.contains("Warning") && !category.contains(' ');
    (is_category && number.parse::<u32>().is_ok()).then_some(warning)
}

fn is_pytest_heading(line: &str, title: &str) -> bool {
    line.starts_with("==") && line.trim_matches(['=', ' ']) == title
}

impl<'a> Parser<'a> {
    fn read(&mut self, whole_line: &'a str) {
        let is_member = self.in_group && whole_line.trim_start().starts_with(['|', '+']);
        self.in_group = is_member || whole_line.contains("+ Exception Group Traceback");
        let line = match whole_line.trim_start().strip_prefix("| ") {
            Some(inner) if is_member => inner,
            _ => whole_line,
        };
        if self.is_echo(line) {
            return;
        }
        self.within = Within::Words;
        if line.ends_with(HEADING) {
            self.within = Within::Frames(1);
            if !is_member {
                self.open_traceback();
            }
        } else if line.contains("─ Traceback (most recent call last) ─") {
            self.within = Within::Box;
        } else if is_pytest_heading(line, "FAILURES") || is_pytest_heading(line, "ERRORS") {
            self.within = Within::Listing;
        } else if let Some(link) = Link::read(line) {
            if let Some(last) = self.printed.tracebacks.last_mut().filter(|_| !is_member) {
                last.link = Some(link);
            }
        } else if Frame::on_its_own(line).is_some() {
            self.within = Within::Frames(indent(line) + 1);
        } else if let Some(warning) = warning_in(line) {
            self.printed.warnings.push(warning);
            self.within = Within::Warning;
        } else if line.starts_with("FAILED ") && line.contains("::") {
            self.keep(
                line.split_once(" - ")
                    .map_or("", |(_test, message)| message),
            );
        } else {
            self.keep(line);
        }
    }

    /// Whether the line goes on with frames or source.
    fn is_echo(&mut self, line: &'a str) -> bool {
        match self.within {
            Within::Words => false,
            Within::Heading => {
                self.within = Within::Frames(1);
                self.note_outermost_frame(line);
                indent(line) > 0
            }
            Within::Frames(least) => indent(line) >= least,
            Within::Warning => {
                self.within = Within::Words;
                indent(line) == 2
            }
            Within::Box => line.starts_with(['│', '╰']),
            Within::Listing => {
                if let Some(said) = line.strip_prefix("E ") {
                    self.keep(said.trim_start());
                }
                !line.starts_with("==")
            }
        }
    }

    fn open_traceback(&mut self) {
        let chained = self
            .printed
            .tracebacks
            .last()
            .filter(|last| last.link.is_some());
        let origin = match chained.map(|last| last.origin) {
            Some(origin @ (Origin::Thread | Origin::Worker)) => origin,
            _ if self.previous.starts_with("Exception in thread ") => Origin::Thread,
            _ if self.previous.starts_with("Process ") && self.previous.ends_with(':') => {
                Origin::Worker
            }
            _ => Origin::Elsewhere,
        };
        // unittest rules off each failed test, whose frames start in the script.
        let is_test = self.previous.starts_with("-----");
        self.printed.tracebacks.push(Traceback {
            origin,
            was_handled: false,
            lines: Vec::new(),
            link: None,
        });
        if origin == Origin::Elsewhere && !is_test {
            self.within = Within::Heading;
        }
    }

    fn note_outermost_frame(&mut self, line: &str) {
        if let Some(last) = self.printed.tracebacks.last_mut()
            && let Some(frame) = Frame::read(line)
            && is_script_path(frame.file)
        {
            last.origin = if frame.is_top_level() {
                Origin::ScriptTop
            } else {
                Origin::ScriptFunction
            };
        }
    }

    fn keep(&mut self, line: &'a str) {
        match self.printed.tracebacks.last_mut() {
            Some(last) => last.lines.push(line),
            None => self.printed.before.push(line),
        }
    }
}

impl<'a> Traceback<'a> {
    /// The lines that are surely not the exception's message, which may run over several.
    fn lines_after_message(&self) -> &[&'a str] {
        let blank = self.lines.iter().position(|line| line.trim().is_empty());
        match (blank, &self.lines[..]) {
            _ if self.link.is_some() => &[],
            (Some(blank), lines) => &lines[blank..],
            (None, [_, .., last]) if indent(last) == 0 => std::slice::from_ref(last),
            (None, _) => &[],
        }
    }
}

impl Printed<'_> {
    /// All that was said, but for exceptions that the script caught or that were handled.
    pub fn own_words(&self) -> String {
        let mut lines = self.before.clone();
        for traceback in &self.tracebacks {
            let is_scripts = matches!(traceback.origin, Origin::ScriptTop | Origin::ScriptFunction);
            if is_scripts || traceback.was_handled {
                lines.extend(traceback.lines_after_message());
            } else {
                lines.extend(&traceback.lines);
            }
        }
        lines.join("\n")
    }

    /// All that was said, caught exceptions too.
    pub fn all_words(&self) -> String {
        let later = self
            .tracebacks
            .iter()
            .flat_map(|traceback| &traceback.lines);
        Vec::from_iter(self.before.iter().chain(later).copied()).join("\n")
    }

    /// The last exception to reach the script's top level, and its explicit causes.
    pub fn last_at_script_top(&self) -> Vec<String> {
        let is_at_top = |traceback: &Traceback| traceback.origin == Origin::ScriptTop;
        let Some(last) = self.tracebacks.iter().rposition(is_at_top) else {
            return Vec::new();
        };
        let mut said = vec![self.tracebacks[last].lines.join("\n")];
        for earlier in self.tracebacks[..last].iter().rev() {
            if earlier.link != Some(Link::Cause) {
                break;
            }
            said.push(earlier.lines.join("\n"));
        }
        said
    }
}
