//! Reads values from a header's TOML, and explains a mistake by file and line.

use anyhow::{Error, Result};
use serde::de::DeserializeOwned;
use toml::{Table, Value};

use crate::model::failure::usage;
use crate::model::hint::Hint;
use crate::model::probe::script::Block;

pub struct Header<'a> {
    pub path: &'a str,
    pub block: Block,
}

impl Header<'_> {
    fn mistake_at(
        &self,
        line_in_block: usize,
        what: impl AsRef<str>,
        hint: impl Into<Hint>,
    ) -> Error {
        // One for the opening fence, and one because editors count from 1.
        let line = self.block.lines.start + line_in_block + 2;
        usage(format!("{}:{line}: {}", self.path, what.as_ref()), hint)
    }

    /// The line that sets `key`, as a plain, dotted or inline key or as a table's name.
    fn line_of(&self, key: &str) -> Option<(usize, &str)> {
        let mut first_inline = None;
        for (number, line) in self.block.toml.lines().enumerate() {
            match line.split('=').position(|part| names_key(part, key)) {
                Some(0) => return Some((number, line)),
                // After an `=` it may be mere text in a value, so a leading key wins.
                Some(_) if first_inline.is_none() => first_inline = Some((number, line)),
                _ => {}
            }
        }
        first_inline
    }

    pub fn mistake(&self, key: &str, what: impl AsRef<str>, hint: impl Into<Hint>) -> Error {
        let line = self.line_of(key).map_or(0, |(number, _)| number);
        self.mistake_at(line, what, hint)
    }

    pub fn invalid_toml(&self, error: &toml::de::Error) -> Error {
        let toml = &self.block.toml;
        let start = error.span().map_or(0, |span| span.start);
        let before = &toml.as_bytes()[..start.min(toml.len().saturating_sub(1))];
        let line = before.iter().filter(|byte| **byte == b'\n').count();
        let hint = syntax_hint(toml.lines().nth(line).unwrap_or_default());
        let what = format!("the header is not valid TOML: {}", error.message());
        self.mistake_at(line, what, hint)
    }

    pub fn bad_value(&self, key: &str, why: impl AsRef<str>) -> Error {
        let hint = match key {
            "dependencies" | "caveats" | "topics" | "files" | "system" | "services" => {
                format!("write a list of strings: {key} = [\"one\", \"two\"]")
            }
            "opt-in" | "hangs" | "exhausts-memory" => "write true or false, without quotes".into(),
            "model" => "below [tool.probe.model], write replies = [{ text = \"...\" }, { tool = \"...\", arguments = { ... } }]".into(),
            "http" => "write each route below a line [[tool.probe.http]], with its `url`, and its `json`, `text` or `status`".into(),
            "downloads" => "write downloads = [{ url = \"...\", sha256 = \"...\" }]".into(),
            "env" | "sandbox" => format!("write it as a table: [tool.probe.{key}]"),
            _ => format!("correct the value, as in {key} = \"...\""),
        };
        self.mistake(key, format!("`{key}`: {}", why.as_ref()), hint)
    }

    pub fn get<T: DeserializeOwned>(&self, table: &Table, key: &str) -> Result<Option<T>> {
        let Some(value) = table.get(key) else {
            return Ok(None);
        };
        match value.clone().try_into() {
            Ok(value) => Ok(Some(value)),
            Err(error) => Err(self.bad_value(key, error.message())),
        }
    }

    /// Reads a string, number or boolean through its text.
    pub fn parsed<T>(
        &self,
        table: &Table,
        key: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>> {
        let text = match table.get(key) {
            None => return Ok(None),
            Some(Value::String(text)) => text.clone(),
            Some(Value::Integer(number)) => number.to_string(),
            Some(Value::Boolean(flag)) => flag.to_string(),
            Some(Value::Float(number)) => self.as_typed(key).unwrap_or_else(|| number.to_string()),
            Some(other) => {
                return Err(self.bad_value(
                    key,
                    format!("expected one value, found {}", other.type_str()),
                ));
            }
        };
        parse(&text)
            .map(Some)
            .map_err(|why| self.bad_value(key, why))
    }

    /// A number as it was typed, since TOML reads 3.10 as 3.1.
    fn as_typed(&self, key: &str) -> Option<String> {
        let (_, line) = self.line_of(key)?;
        let (_, after_key) = line.split_once(key)?;
        let (_, value) = after_key.split_once('=')?;
        let number = value.trim().split([' ', '\t', '#', ',', '}']).next()?;
        Some(number.to_owned())
    }
}

/// Whether `key` is among the dotted, bracketed or inline keys in `text`.
fn names_key(text: &str, key: &str) -> bool {
    text.split(['.', '[', ']', '{', ','])
        .any(|name| name.trim().trim_matches(['"', '\'']) == key)
}

/// The likeliest fix for a line that is not valid TOML.
fn syntax_hint(line: &str) -> &'static str {
    if line.contains(['“', '”', '‘', '’']) {
        "replace the curly quotes with straight ones"
    } else if line.contains(is_unusual_space) {
        "retype the line's spaces: it has a no-break or invisible one, \
         as text copied from a web page can"
    } else {
        "write each setting once, as key = \"value\", with text in quotes"
    }
}

fn is_unusual_space(character: char) -> bool {
    !character.is_ascii() && (character.is_whitespace() || character == '\u{200b}')
}
