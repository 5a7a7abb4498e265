//! Keeps users' text and programs' output text, wherever it is written.

use std::sync::LazyLock;

use regex::Regex;

/// `@name`, `#12`, `owner/repo#12`, `GH-12`, and the address of an issue.
static NOTIFIES: LazyLock<Regex> = LazyLock::new(|| {
    let one = r"\B@\w[\w/-]*|[\w./-]*#\d+|\b(?i:gh)-\d+|https?://[\w./-]+/(?:issues|pull)/\d+";
    Regex::new(&format!(r"(?:{one})(?:[@#][\w/-]+|{one})*")).unwrap()
});

/// Escapes the characters that could move a cursor, recolour or reorder text, or break XML.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\t' => shown.push(character),
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => {
                shown.extend(character.escape_unicode())
            }
            _ if character.is_control() => {
                shown.push_str(&format!("\\x{:02x}", u32::from(character)))
            }
            _ => shown.push(character),
        }
    }
    shown
}

pub fn one_line(text: &str) -> String {
    visible(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

pub fn shortened(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// One line of Markdown that renders as exactly this text. What a forge would turn into a mention
/// or a reference is set as code, since no backslash stops that.
pub fn markdown(text: &str) -> String {
    let (line, mut escaped, mut done) = (one_line(text), String::new(), 0);
    for found in NOTIFIES.find_iter(&line) {
        escaped += &without_markup(&line[done..found.start()], done == 0);
        escaped += &code(found.as_str());
        done = found.end();
    }
    escaped + &without_markup(&line[done..], done == 0)
}

/// As [`markdown`], for a sentence of ours that has code between backticks.
pub fn with_code(sentence: &str) -> String {
    let mut escaped = String::new();
    for (position, part) in sentence.split('`').enumerate() {
        let space = |has_it: bool| if has_it { " " } else { "" };
        escaped += &match position % 2 {
            _ if part.trim().is_empty() => " ".into(),
            0 => [
                space(part.starts_with(' ')),
                &markdown(part),
                space(part.ends_with(' ')),
            ]
            .concat(),
            _ => code(part),
        };
    }
    escaped.trim().to_owned()
}

fn without_markup(text: &str, starts_a_line: bool) -> String {
    let characters: Vec<char> = text.chars().collect();
    let ends_a_list_number = |at: usize| {
        let is_number = at > 0 && characters[..at].iter().all(char::is_ascii_digit);
        starts_a_line && is_number && characters.get(at + 1).is_none_or(|next| *next == ' ')
    };
    let mut escaped = String::new();
    for (at, character) in characters.iter().enumerate() {
        match character {
            '<' => escaped.push_str("&lt;"),
            '_' if is_inside_word(&characters, at) => escaped.push('_'),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '&' | '$' => {
                escaped.extend(['\\', *character])
            }
            '#' | '>' | '-' | '+' if at == 0 && starts_a_line => escaped.extend(['\\', *character]),
            '.' | ')' if ends_a_list_number(at) => escaped.extend(['\\', *character]),
            _ => escaped.push(*character),
        }
    }
    escaped
}

/// Markdown takes no underscore inside a word for emphasis.
fn is_inside_word(characters: &[char], at: usize) -> bool {
    match (characters[..at].last(), characters.get(at + 1)) {
        (Some(before), Some(after)) => before.is_alphanumeric() && after.is_alphanumeric(),
        _ => false,
    }
}

/// More backticks than any run of them in `text`, so that it cannot end its own quoting.
fn backticks_around(text: &str, fewest: usize) -> String {
    let runs = text.split(|character| character != '`');
    let longest = runs.map(str::len).max().unwrap_or(0);
    "`".repeat(fewest.max(longest + 1))
}

pub fn code(text: &str) -> String {
    let text = visible(text).replace('\n', " ");
    let ticks = backticks_around(&text, 1);
    let pad = if text.contains('`') { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

pub fn fenced(language: &str, text: &str) -> String {
    let ticks = backticks_around(text, 3);
    format!(
        "{ticks}{language}\n{}\n{ticks}\n",
        visible(text).trim_end_matches('\n')
    )
}

/// A cell that a spreadsheet will not take for a formula.
pub fn spreadsheet(text: &str) -> String {
    let text = one_line(text);
    if text.starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text
    }
}

pub fn shell(word: &str) -> String {
    if !word.is_empty() && word.chars().all(needs_no_quotes) {
        return word.to_owned();
    }
    shlex::try_quote(&word.replace('\0', ""))
        .map(String::from)
        .unwrap_or_default()
}

fn needs_no_quotes(character: char) -> bool {
    character.is_ascii_alphanumeric() || "=,:/._-".contains(character)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn markup_stays_text() {
        assert_eq!(
            markdown("# a_b _c_ `d` <e>|\n[f](g)"),
            r"\# a_b \_c\_ \`d\` &lt;e>\| \[f\](g)"
        );
    }

    #[test]
    fn inline_code_may_hold_backticks() {
        assert_eq!(code("a``b"), "``` a``b ```");
    }

    #[test]
    fn a_fence_is_longer_than_any_inside_it() {
        assert_eq!(fenced("text", "````\n"), "`````text\n````\n`````\n");
    }

    #[test]
    fn control_characters_are_shown_as_escapes() {
        assert_eq!(visible("\x1b[2J\u{9b}\u{202e}"), r"\x1b[2J\x9b\u{202e}");
    }

    #[test]
    fn a_formula_stays_text() {
        assert_eq!(spreadsheet("\t=1+1"), "'=1+1");
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_quoted_word_is_read_back_whole(word in r#"[a=$`'"\\ ;\né!*]{0,12}"#) {
            prop_assert_eq!(shlex::split(&shell(&word)), Some(vec![word]));
        }
    }
}
