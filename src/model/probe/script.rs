//! A script's text, however an editor saved it, and its PEP 723 block.

use std::ops::Range;

use anyhow::Result;
use encoding_rs::{Encoding, UTF_8};

/// Decodes a script to UTF-8 with `\n` line ends, which is how Python reads it anyway.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let declared = coding_name(bytes);
    let from_coding_line = || {
        let label = String::from_utf8_lossy(&bytes[declared.clone()?])
            .to_lowercase()
            .replace('_', "-");
        Encoding::for_label(label.as_bytes())
            .or_else(|| Encoding::for_label(label.replace('-', "").as_bytes()))
    };
    let (encoding, bom) =
        Encoding::for_bom(bytes).unwrap_or_else(|| (from_coding_line().unwrap_or(UTF_8), 0));
    let text = encoding
        .decode_without_bom_handling_and_without_replacement(&bytes[bom..])
        .filter(|text| !text.contains('\0'))
        .ok_or_else(|| format!("it is not {} text", encoding.name()))?;
    let mut text = text.replace("\r\n", "\n").replace('\r', "\n");
    if let Some(name) = coding_name(text.as_bytes()).filter(|_| encoding != UTF_8) {
        text.replace_range(name, "utf-8");
    }
    Ok(text)
}

/// Where a PEP 263 coding line names its encoding.
fn coding_name(bytes: &[u8]) -> Option<Range<usize>> {
    let mut offset = 0;
    for line in bytes.split_inclusive(|byte| *byte == b'\n').take(2) {
        let found = line
            .windows(7)
            .position(|it| it == b"coding:" || it == b"coding=");
        if let Some(at) = found.filter(|_| line.trim_ascii_start().starts_with(b"#")) {
            let name = line[at + 7..].trim_ascii_start();
            let start = offset + line.len() - name.len();
            let length = name
                .iter()
                .take_while(|it| it.is_ascii_alphanumeric() || b"-_.".contains(it))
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

/// Finds the block. One that is never closed gives the line, from 1, on which it opens.
pub fn block(script: &str) -> Result<Option<Block>, usize> {
    let opens = |line: &str| {
        uncommented(line)
            .and_then(|it| it.trim().strip_prefix("///"))
            .is_some_and(|it| it.trim() == "script")
    };
    let Some(start) = script.lines().position(opens) else {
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
    let header = block(script)
        .ok()
        .flatten()
        .map(|it| it.lines)
        .unwrap_or_default();
    let lines = script
        .lines()
        .enumerate()
        .filter(|(number, _)| !header.contains(number));
    lines
        .map(|(_, line)| line)
        .collect::<Vec<_>>()
        .join("\n")
        .trim()
        .to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn encodings_and_line_ends_decode_alike() {
        let utf16: Vec<u8> = "\u{feff}print('é')\r\n"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        for saved in [
            &utf16[..],
            "\u{feff}print('é')\r\n".as_bytes(),
            "print('é')\r".as_bytes(),
        ] {
            assert_eq!(decode(saved).unwrap(), "print('é')\n");
        }
        assert_eq!(
            decode(b"# coding: latin-1\n'\xe9'").unwrap(),
            "# coding: utf-8\n'é'"
        );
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
