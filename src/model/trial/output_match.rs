//! Whether output is what a transcript shows, allowing for what differs between machines.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::masks;

static WARNING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\S.*:\d+: (\w*Warning)(: .*)$").unwrap());
static COMMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)(?:^|[ \t]+)(?:# |#$|<-+ ).*$").unwrap());
static SUGGESTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)\. Did you (?:mean|forget)\b.*$").unwrap());
/// The lines in which pytest describes the machine.
static PYTEST_HEADING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:platform \w+ -- Python |(?:rootdir|plugins|cachedir|configfile): )").unwrap()
});
/// What pytest stretches to the width of a terminal.
static FILLER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[=_!]{3,} | [=_!]{3,}$| +\[ *\d+%\]$").unwrap());

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OutputMatch {
    Different,
    /// One holds the other, as when a transcript was cut or has prose after it.
    Overlapping,
    Same,
}

fn line_pattern(line: &str) -> String {
    masks::pattern_of_pasted(line, |text| regex::escape(text).replace(' ', "[ \t]"))
}

/// Matches the lines, each with its newline. `None` if they hold nothing but dots.
fn pattern(lines: &[String], ignores_space: bool) -> Option<String> {
    let is_dots = |line: &String| matches!(line.trim(), "..." | "[...]" | "…");
    if lines.iter().all(is_dots) {
        return None;
    }
    let mut pattern = String::new();
    for line in lines {
        pattern += &match is_dots(line) {
            true => "(?s:.*)".into(),
            false => line_pattern(line) + "\n",
        };
    }
    if ignores_space {
        pattern = pattern
            .replace("[ \t]", "")
            .replace('\n', "")
            .replace("at ", "at")
            .replace("in ", "in")
            .replace(" id", "id");
    }
    Some(pattern)
}

/// With no blank lines, and of each warning only its words, if `shown` has one of its kind.
fn comparable_lines(text: &str, shown: &str) -> Vec<String> {
    let (mut lines, mut follows_warning) = (Vec::new(), false);
    for line in text.lines().map(str::trim_end) {
        let is_its_source = std::mem::take(&mut follows_warning) && line.starts_with("  ");
        if let Some(warning) = WARNING.captures(line) {
            follows_warning = true;
            lines.extend(
                shown
                    .contains(&warning[1])
                    .then(|| format!("{}{}", &warning[1], &warning[2])),
            );
        } else if !is_its_source
            && !line.is_empty()
            && line != "<BLANKLINE>"
            && !PYTEST_HEADING.is_match(line)
        {
            lines.push(FILLER.replace_all(line, "").into_owned());
        }
    }
    lines
}

fn compare(shown: &str, actual: &str, ignores_space: bool) -> OutputMatch {
    let Some(pattern) = pattern(&comparable_lines(shown, shown), ignores_space) else {
        return OutputMatch::Different;
    };
    let mut printed = comparable_lines(actual, shown).join("\n") + "\n";
    if ignores_space {
        printed.retain(|character| !character.is_whitespace());
    }
    let matches = |whole: String| Regex::new(&whole).map(|regex| regex.is_match(&printed));
    match matches(format!(r"\A{pattern}\z")) {
        Ok(true) => OutputMatch::Same,
        Ok(false) if matches(format!("(?m:^){pattern}")) != Ok(true) || ignores_space => {
            OutputMatch::Different
        }
        // Or too long to be compared.
        _ => OutputMatch::Overlapping,
    }
}

/// Which the hash seed may have done, or the bug.
fn is_a_set_in_another_order(shown: &str, actual: &str) -> bool {
    let [shown_members, members] = [shown, actual].map(|text| {
        let mut members = Vec::from_iter(text.split(['{', '}', ',']).map(str::trim));
        members.sort();
        members
    });
    shown.contains('{') && !shown.contains(": ") && shown_members == members
}

/// The first line that is shown and was not printed.
pub fn first_line_missing<'a>(shown: &'a str, actual: &str) -> Option<&'a str> {
    let is_missing = |line: &&str| {
        let lines = comparable_lines(line, shown);
        pattern(&lines, false).is_some() && of_output(line, actual, false) == OutputMatch::Different
    };
    shown.lines().find(is_missing)
}

/// `may_be_rewrapped` is for IPython, which lays long values out over several lines.
pub fn of_output(shown: &str, actual: &str, may_be_rewrapped: bool) -> OutputMatch {
    let mut best = OutputMatch::Different;
    for text in [shown, &COMMENT.replace_all(shown, "")] {
        best = best.max(compare(text, actual, false));
        if may_be_rewrapped {
            best = best.max(compare(text, actual, true));
        }
    }
    if is_a_set_in_another_order(shown, actual) {
        best = best.max(OutputMatch::Overlapping);
    }
    for (blank, _) in shown.match_indices("\n\n") {
        if compare(&shown[..blank], actual, false) == OutputMatch::Same {
            best = best.max(OutputMatch::Overlapping);
        }
    }
    best
}

/// The type without its module, which a transcript may leave out, and the message.
fn unqualified(exception: &str) -> String {
    let (kind, message) = exception.split_once(':').unwrap_or((exception, ""));
    let text = format!(
        "{}:{message}",
        kind.rsplit('.').next().unwrap_or(kind).trim_end()
    );
    SUGGESTION.replace(&text, "").into_owned()
}

/// The message may go on beyond the lines that are shown.
pub fn is_same_exception(shown: &str, actual: &str) -> bool {
    let (shown, actual) = (unqualified(shown), unqualified(actual));
    let is_of_the_type = shown.split(':').next() == actual.split(':').next();
    is_of_the_type && of_output(&format!("{shown}\n..."), &actual, false) == OutputMatch::Same
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn what_differs_between_machines_is_the_same() {
        for (shown, actual) in [
            ("<A object at 0x000001F2A4B3C5D0>", "<A object at 0x...>"),
            (
                "'/var/folders/ab/c_d/T/tmpk2_9x/a.txt'",
                "'/tmp/tmp.../a.txt'",
            ),
            ("wrote /home/me/project/a.txt", "wrote /tmp/work/a.txt"),
            ("1 passed in 0.12s", "1 passed in ...s"),
            ("a\n...\nz", "a\nb\nc\nz"),
            ("3  # should be 4", "3"),
            (
                "--- a.py 2023-01-05 10:11:12.123456+00:00",
                "--- a.py\t(now)+00:00",
            ),
            ("real    0m0.213s", "real\t...s"),
            ("[0, 1, …]", "[0, 1, 2, 3]"),
            (
                "=== test session starts ===\nplatform darwin -- Python 3.9\nt.py F  [100%]",
                "===== test session starts =====\nplatform linux -- Python 3.12\nt.py F     [100%]",
            ),
            (
                "<stdin>:1: UserWarning: old\n1",
                "/lib/a.py:7: UserWarning: old\n  warn()\n1",
            ),
            ("1", "/lib/a.py:7: DeprecationWarning: old\n  warn()\n1"),
        ] {
            assert_eq!(
                of_output(shown, actual, false),
                OutputMatch::Same,
                "{shown}"
            );
        }
    }

    #[test]
    fn other_values_differ() {
        for (shown, actual) in [
            ("1", "10"),
            ("'0xff'", "'0x100'"),
            ("/tmp/x/a.txt", "/tmp/y/b.txt"),
            ("a  b", "a b"),
            ("2023-01-05 10:11:12", "2023-01-05 11:11:12"),
            ("...", "anything"),
            ("1", ""),
        ] {
            assert_eq!(
                of_output(shown, actual, false),
                OutputMatch::Different,
                "{shown}"
            );
        }
    }

    #[test]
    fn output_that_was_cut_or_has_prose_after_it_only_overlaps() {
        assert_eq!(of_output("b", "a\nb", false), OutputMatch::Overlapping);
        assert_eq!(
            of_output("{1, 2}", "{2, 1}", false),
            OutputMatch::Overlapping
        );
        assert_eq!(
            of_output("1\n\nI expected 2.", "1", false),
            OutputMatch::Overlapping
        );
    }

    #[test]
    fn ipython_may_wrap_a_value() {
        assert_eq!(
            of_output(
                "{'a': <A at 0x1f>,\n 'b': 2}",
                "{'a': <A at 0x...>, 'b': 2}",
                true
            ),
            OutputMatch::Same
        );
    }

    #[test]
    fn an_exception_needs_its_type_and_its_whole_line() {
        assert!(is_same_exception(
            "Bad: no 'x'. Did you mean: 'y'?",
            "a.b.Bad: no 'x'\nmore"
        ));
        assert!(is_same_exception("AssertionError: ", "AssertionError"));
        assert!(!is_same_exception("Bad: no", "Bad: not"));
        assert!(!is_same_exception("Bad: no", "VeryBad: no"));
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn any_text_is_the_same_as_itself(text in r"x[ -~é\n]{0,30}") {
            prop_assert_eq!(of_output(&text, &text, false), OutputMatch::Same);
        }
    }
}
