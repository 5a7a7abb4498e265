//! A script's text, however an editor saved it, and its PEP 723 block.

use std::ops::Range;

use encoding_rs::{Encoding, UTF_8};

use crate::model::text::{NotText, decode_as};

/// Decodes a script as Python would, by its BOM or its coding line.
pub fn decode(bytes: &[u8]) -> Result<String, NotText> {
    let mut text = decode_as(declared_encoding(bytes), bytes)?;
    // Python would otherwise read the new bytes by the old coding line.
    let was_utf16 = Encoding::for_bom(bytes).is_some_and(|(marked, _)| marked != UTF_8);
    if (was_utf16 || declared_encoding(text.as_bytes()) != UTF_8)
        && let Some(name) = coding_name(text.as_bytes())
    {
        text.replace_range(name, "utf-8");
    }
    Ok(text)
}

fn declared_encoding(bytes: &[u8]) -> &'static Encoding {
    let name = &bytes[coding_name(bytes).unwrap_or_default()];
    let label = String::from_utf8_lossy(name).replace('_', "-");
    // Python's `latin-1` is `latin1` to encoding_rs.
    let named = Encoding::for_label(label.as_bytes())
        .or_else(|| Encoding::for_label(label.replace('-', "").as_bytes()));
    // A line that could be read as ASCII is not in UTF-16, whatever it says.
    named.map_or(UTF_8, Encoding::output_encoding)
}

/// Where a PEP 263 coding line names its encoding.
fn coding_name(bytes: &[u8]) -> Option<Range<usize>> {
    const MARKER_LENGTH: usize = "coding:".len();
    let mut offset = 0;
    for line in bytes.split_inclusive(|byte| *byte == b'\n').take(2) {
        let is_comment = line.trim_ascii_start().starts_with(b"#");
        let marker = line
            .windows(MARKER_LENGTH)
            .position(|window| window == b"coding:" || window == b"coding=");
        if is_comment && let Some(at) = marker {
            let name = line[at + MARKER_LENGTH..].trim_ascii_start();
            let start = offset + line.len() - name.len();
            let length = name
                .iter()
                .take_while(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(byte))
                .count();
            return Some(start..start + length);
        }
        offset += line.len();
    }
    None
}

/// The `# /// script` block.
#[derive(Debug)]
pub struct Block {
    /// Zero-based, the two fence lines included.
    pub lines: Range<usize>,
    pub toml: String,
}

fn uncommented(line: &str) -> Option<&str> {
    let rest = line.trim_end().strip_prefix('#')?;
    Some(rest.strip_prefix(' ').unwrap_or(rest))
}

fn opens_block(line: &str) -> bool {
    let Some(content) = uncommented(line) else {
        return false;
    };
    content.trim().strip_prefix("///").map(str::trim) == Some("script")
}

/// Finds the block. One that is never closed gives the line, from 1, on which it opens.
pub fn block(script: &str) -> Result<Option<Block>, usize> {
    let Some(start) = script.lines().position(opens_block) else {
        return Ok(None);
    };
    let mut toml = String::new();
    for (number, line) in script.lines().enumerate().skip(start + 1) {
        match uncommented(line) {
            Some(content) if content.trim() == "///" => {
                return Ok(Some(Block {
                    lines: start..number + 1,
                    toml,
                }));
            }
            Some(content) => toml.push_str(content),
            None if line.trim().is_empty() => {}
            None => break,
        }
        toml.push('\n');
    }
    Err(start + 1)
}

/// The script without its header, whose prose is no part of an experiment.
pub fn code(script: &str) -> String {
    let mut lines: Vec<_> = script.lines().collect();
    if let Ok(Some(header)) = block(script) {
        lines.drain(header.lines);
    }
    lines.join("\n").trim().to_owned()
}

/// The script without its comments and the text of its strings.
fn bare_code(script: &str) -> String {
    let mut bare = String::new();
    let mut rest = script;
    while let Some(at) = rest.find(['#', '"', '\'']) {
        bare += &rest[..at];
        bare.push(' ');
        rest = &rest[at..];
        let length = if rest.starts_with('#') {
            Some(rest.find('\n').unwrap_or(rest.len()))
        } else {
            string_length(rest)
        };
        match length {
            Some(length) => rest = &rest[length..],
            None => break,
        }
    }
    bare + rest
}

/// The length of the string literal that `text` starts with, if it is closed.
fn string_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let is_triple = bytes.starts_with(&[bytes[0]; 3]);
    let quotes = &bytes[..if is_triple { 3 } else { 1 }];
    let mut at = quotes.len();
    while at < bytes.len() {
        if bytes[at..].starts_with(quotes) {
            return Some(at + quotes.len());
        }
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    None
}

/// Whether it has nothing but comments, docstrings and placeholders.
pub fn is_empty(script: &str) -> bool {
    let is_filler = |word| matches!(word, "r" | "u" | "R" | "U" | "pass" | "...");
    bare_code(script).split_whitespace().all(is_filler)
}

pub fn is_about_warnings(script: &str) -> bool {
    const NAMES: [&str; 8] = [
        "warnings",
        "catch_warnings",
        "captureWarnings",
        "warns",
        "recwarn",
        "deprecated_call",
        "assertWarns",
        "assertWarnsRegex",
    ];
    let bare = bare_code(script);
    let mut names = bare.split(|character: char| !character.is_alphanumeric() && character != '_');
    names.any(|name| NAMES.contains(&name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_coding_line_is_obeyed_and_rewritten() {
        let saved_again = "\u{feff}# coding: latin-1\n'é'";
        for saved in [b"# coding: Latin_1\n'\xe9'", saved_again.as_bytes()] {
            assert_eq!(decode(saved).unwrap(), "# coding: utf-8\n'é'");
        }
    }

    #[test]
    fn comments_and_docstrings_are_no_code() {
        for script in [
            "",
            " \n# it's\n",
            "r\'\'\'a 'b'\n# c\'\'\'\n\"d\\\"\"\npass",
        ] {
            assert!(is_empty(script), "{script}");
        }
        for script in ["'#'; go()", "\'\'\'never closed", "# a\nimport b"] {
            assert!(!is_empty(script), "{script}");
        }
    }

    #[test]
    fn only_code_makes_a_script_about_warnings() {
        assert!(is_about_warnings("import os, warnings"));
        assert!(!is_about_warnings("print('warnings')  # no warnings"));
    }

    #[test]
    fn an_undeclared_encoding_is_refused() {
        assert!(decode(b"'\xe9'").is_err());
    }

    #[test]
    fn the_header_is_no_part_of_the_code() {
        assert_eq!(
            code("# /// script\n# a = 1\n# ///\n\nprint(1)\n"),
            code("print(1)")
        );
    }
}
