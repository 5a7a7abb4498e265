//! The ways in which a program is likely to write a value that it was given.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD};

/// A shorter value in another case may be an ordinary word.
const SHORTEST_IN_ANY_CASE: usize = 12;

/// As in a string between `quote`s, in Python or JSON. `other` writes what is not printable ASCII.
fn escaped(text: &str, quote: char, other: fn(char) -> String) -> String {
    let mut written = String::new();
    for letter in text.chars() {
        match letter {
            '\n' => written += "\\n",
            '\r' => written += "\\r",
            '\t' => written += "\\t",
            _ if letter == quote || letter == '\\' => written.extend(['\\', letter]),
            ' '..='~' => written.push(letter),
            _ => written += &other(letter),
        }
    }
    written
}

fn as_json_escape(letter: char) -> String {
    let mut units = [0; 2];
    let units = letter.encode_utf16(&mut units).iter();
    units.map(|unit| format!("\\u{unit:04x}")).collect()
}

fn as_byte_escapes(letter: char) -> String {
    let text = letter.to_string();
    text.bytes().map(|byte| format!("\\x{byte:02x}")).collect()
}

fn in_strings(text: &str) -> Vec<String> {
    let mut all = Vec::new();
    for quote in ['\'', '"'] {
        for other in [String::from, as_json_escape, as_byte_escapes] {
            all.push(escaped(text, quote, other));
        }
    }
    all
}

fn url_encoded(text: &str, kept: &str) -> String {
    let mut written = String::new();
    for byte in text.bytes() {
        let letter = char::from(byte);
        if letter.is_ascii_alphanumeric() || "-._~".contains(letter) || kept.contains(letter) {
            written.push(letter);
        } else {
            written += &format!("%{byte:02X}");
        }
    }
    written
}

/// The value itself, and as `repr`, JSON, an address, HTML or a shell would hold it.
pub fn as_text(value: &str) -> BTreeSet<String> {
    let mut all = BTreeSet::from([value.to_owned(), hex::encode(value)]);
    for once in BTreeSet::from_iter(in_strings(value)) {
        // JSON of a message that holds a `repr`.
        all.extend(in_strings(&once));
        all.insert(once);
    }
    for kept in ["", "/", "!$&'()*+,/:;=?@"] {
        let encoded = url_encoded(value, kept);
        all.extend([encoded.replace("%20", "+"), encoded]);
    }
    all.insert(html_escape::encode_quoted_attribute(value).into_owned());
    all.insert(value.replace('\'', r#"'"'"'"#));
    if value.len() >= SHORTEST_IN_ANY_CASE {
        all.extend([value.to_lowercase(), value.to_uppercase()]);
    }
    all
}

/// The letters of base64 that depend on the value alone, wherever it starts in what is encoded.
/// In a Basic login it follows a user's name of any length.
pub fn in_base64(value: &str) -> BTreeSet<String> {
    let mut all = BTreeSet::new();
    for offset in 0..3usize {
        let bytes = [&vec![0; offset], value.as_bytes()].concat();
        let (start, end) = ((offset * 8).div_ceil(6), bytes.len() * 8 / 6);
        for engine in [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD] {
            all.extend(engine.encode(&bytes).get(start..end).map(String::from));
        }
    }
    all
}
