//! Replaces secrets in text with placeholders, however they are spelt and wherever they are cut.

use std::collections::HashMap;
use std::ops::Range;

use memchr::memmem;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::model::failure::Failure;
use crate::model::privacy::detection::placeholder;
use crate::model::privacy::spellings;

/// Pieces of a secret are looked up by this many bytes, so no shorter piece is found by itself.
const WINDOW: usize = 8;
/// At a place where text was cut, this much of a secret is enough.
const SHORTEST_AT_A_CUT: usize = 4;
/// No limit on length cuts a text to less than this.
const SHORTEST_CUT_TEXT: usize = 200;

#[derive(Default)]
pub struct Masker {
    spellings: Vec<Spelling>,
    /// For each run of bytes in a secret, its spelling and its place there.
    windows: HashMap<[u8; WINDOW], Vec<(usize, usize)>>,
    /// Which pairs of bytes start a window. It spares megabytes of output the hashing.
    starts: Vec<bool>,
}

struct Spelling {
    bytes: Vec<u8>,
    placeholder: String,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Masked only where all of it stands.
    Whole,
    Secret,
    Base64,
}

/// A place in a text, and the spelling that was found there.
type Found<'a> = (Range<usize>, &'a Spelling);

fn pair(bytes: &[u8]) -> usize {
    usize::from(bytes[0]) << 8 | usize::from(bytes[1])
}

/// Whether a piece of a secret is more than a word that any text may have, such as `password`.
fn is_telling(piece: &[u8]) -> bool {
    let is_word = |letters: &[u8]| letters.iter().all(u8::is_ascii_lowercase);
    let is_mixed =
        piece.iter().any(u8::is_ascii_digit) && piece.iter().any(u8::is_ascii_alphabetic);
    let inner = &piece[1..piece.len() - 1];
    is_mixed || piece.len() >= 20 || piece.len() >= 12 && !is_word(inner)
}

/// The places at which `text` may have been cut: its ends if it is long, and each ellipsis.
/// The first list is where a kept part ends, and the second where one starts.
fn cuts(text: &[u8]) -> (Vec<usize>, Vec<usize>) {
    let (mut ends, mut starts) = (Vec::new(), Vec::new());
    if text.len() >= SHORTEST_CUT_TEXT {
        ends.push(text.len());
        starts.push(0);
    }
    for mark in ["...", "…"] {
        for at in memmem::find_iter(text, mark) {
            ends.push(at);
            starts.push(at + mark.len());
        }
    }
    (ends, starts)
}

impl Masker {
    pub fn is_empty(&self) -> bool {
        self.spellings.is_empty()
    }

    /// Masks `secret` and its pieces, under `name`.
    pub fn add_secret(&mut self, name: &str, secret: &str) {
        for text in spellings::as_text(secret) {
            self.add(name, text, Kind::Secret);
        }
        for text in spellings::in_base64(secret) {
            self.add(name, text, Kind::Base64);
        }
    }

    /// Masks `text` where all of it stands. It is for text that is partly everyday words.
    pub fn add_whole(&mut self, name: &str, text: &str) {
        for text in spellings::as_text(text) {
            self.add(name, text, Kind::Whole);
        }
    }

    fn add(&mut self, name: &str, text: String, kind: Kind) {
        let bytes = text.into_bytes();
        if bytes.len() < SHORTEST_AT_A_CUT {
            return;
        }
        self.starts.resize(1 << 16, false);
        let count = if kind == Kind::Whole { 1 } else { bytes.len() };
        for (at, window) in bytes.windows(WINDOW).take(count).enumerate() {
            self.starts[pair(window)] = true;
            let key = window.try_into().expect("a window's length");
            let places = self.windows.entry(key).or_default();
            places.push((self.spellings.len(), at));
        }
        self.spellings.push(Spelling {
            bytes,
            placeholder: placeholder(name),
            kind,
        });
    }

    /// The longest piece that starts at `start`, if it gives a secret away.
    fn piece_at(&self, text: &[u8], start: usize) -> Option<Found<'_>> {
        let mut best: Option<Found> = None;
        for (number, at) in self.windows.get(&text[start..start + WINDOW])? {
            let spelling = &self.spellings[*number];
            let pairs = text[start..].iter().zip(&spelling.bytes[*at..]);
            let length = pairs.take_while(|(a, b)| a == b).count();
            let range = start..start + length;
            let counts = length == spelling.bytes.len()
                || spelling.kind != Kind::Whole && is_telling(&text[range.clone()]);
            if counts && best.as_ref().is_none_or(|(known, _)| known.len() < length) {
                best = Some((range, spelling));
            }
        }
        best
    }

    fn pieces(&self, text: &[u8]) -> Vec<Found<'_>> {
        let (mut found, mut start) = (Vec::new(), 0);
        while start + WINDOW <= text.len() {
            if self.starts[pair(&text[start..])]
                && let Some(piece) = self.piece_at(text, start)
            {
                // Another secret may begin inside its end.
                start = (piece.0.end + 1 - WINDOW).max(start + 1);
                found.push(piece);
            } else {
                start += 1;
            }
        }
        found
    }

    /// What is too short for [`Self::pieces`]: short secrets, and the stumps of longer ones.
    fn short_pieces(&self, text: &[u8]) -> Vec<Found<'_>> {
        let (mut found, (ends, starts)) = (Vec::new(), cuts(text));
        for spelling in &self.spellings {
            let bytes = &spelling.bytes[..];
            if bytes.len() < WINDOW {
                for at in memmem::find_iter(text, bytes) {
                    found.push((at..at + bytes.len(), spelling));
                }
            }
            if spelling.kind == Kind::Whole {
                continue;
            }
            for length in SHORTEST_AT_A_CUT..bytes.len().min(20) {
                for &end in &ends {
                    if text[..end].ends_with(&bytes[..length]) {
                        found.push((end - length..end, spelling));
                    }
                }
                for &start in &starts {
                    if text[start..].starts_with(&bytes[bytes.len() - length..]) {
                        found.push((start..start + length, spelling));
                    }
                }
            }
        }
        found
    }

    pub fn bytes(&self, text: &[u8]) -> Vec<u8> {
        if self.is_empty() {
            return text.to_vec();
        }
        let mut found = self.pieces(text);
        found.extend(self.short_pieces(text));
        for (range, spelling) in &mut found {
            *range = widened(text, range.clone(), spelling.kind);
        }
        found.sort_by_key(|(range, _)| (range.start, usize::MAX - range.end));
        let (mut masked, mut done) = (Vec::new(), 0);
        for (range, spelling) in found {
            if range.start >= done {
                masked.extend(&text[done..range.start]);
                masked.extend(spelling.placeholder.bytes());
            }
            done = done.max(range.end);
        }
        masked.extend(&text[done..]);
        masked
    }

    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).into_owned()
    }

    /// Masks every string in a value, so that a field which is added later is covered too.
    /// `None` if that leaves no value of its type.
    pub fn data<T: Serialize + DeserializeOwned + Clone>(&self, data: &T) -> Option<T> {
        if self.is_empty() {
            return Some(data.clone());
        }
        let json = serde_json::to_value(data).ok()?;
        // A password may happen to be the name of a variant, such as `skipped`.
        [false, true]
            .into_iter()
            .find_map(|spares_names| serde_json::from_value(self.json(&json, spares_names)).ok())
    }

    fn json(&self, json: &Value, spares_names: bool) -> Value {
        let is_name = |text: &str| text.bytes().all(|c| c.is_ascii_lowercase() || c == b'_');
        let mask = |text: &str| match spares_names && is_name(text) {
            true => text.to_owned(),
            false => self.text(text),
        };
        match json {
            Value::String(text) => mask(text).into(),
            Value::Array(items) => items
                .iter()
                .map(|item| self.json(item, spares_names))
                .collect(),
            Value::Object(fields) => fields
                .iter()
                .map(|(key, value)| (mask(key), self.json(value, spares_names)))
                .collect(),
            other => other.clone(),
        }
    }

    /// An engine's error may quote a job's arguments or its output.
    pub fn error(&self, error: anyhow::Error) -> anyhow::Error {
        let mut failure = Failure::of(&error);
        let message = self.text(&failure.message);
        if message == failure.message {
            return error;
        }
        failure.message = message;
        failure.into()
    }
}

/// Takes in the rest of a character or an escape that was split, so that text and JSON stay valid,
/// and the letters of base64 that a secret shares with its neighbours.
fn widened(text: &[u8], Range { mut start, mut end }: Range<usize>, kind: Kind) -> Range<usize> {
    let is_continuation = |at: usize| text.get(at).is_some_and(|byte| byte & 0xc0 == 0x80);
    if kind == Kind::Base64 {
        let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte);
        start -= usize::from(text[..start].last().is_some_and(is_letter));
        end += usize::from(text.get(end).is_some_and(is_letter));
    }
    while start > 0 && is_continuation(start) {
        start -= 1;
    }
    while end < text.len() && is_continuation(end) {
        end += 1;
    }
    let is_escaped = |at: usize| {
        let backslashes = text[..at].iter().rev().take_while(|byte| **byte == b'\\');
        backslashes.count() % 2 == 1
    };
    start -= usize::from(is_escaped(start));
    end -= usize::from(is_escaped(end));
    start..end
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::prelude::BASE64_STANDARD;
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::model::trial::facts::TestOutcome;

    fn masker(secret: &str) -> Masker {
        let mut masker = Masker::default();
        masker.add_secret("K", secret);
        masker
    }

    #[test]
    fn each_spelling_is_masked_whole() {
        let masker = masker("mäde up'\"/\\1");
        for text in [
            "mäde up'\"/\\1",
            r#"mäde up\'"/\\1"#,
            r#"m\u00e4de up'\"/\\1"#,
            r#"m\xc3\xa4de up\'"/\\1"#,
            r#"m\u00e4de up\\'\"/\\\\1"#,
            "m%C3%A4de+up%27%22%2F%5C1",
            "m%C3%A4de%20up%27%22/%5C1",
        ] {
            assert_eq!(masker.text(&format!("({text})")), "(<withheld:K>)");
        }
    }

    #[test]
    fn what_is_left_of_a_shortened_secret_is_masked() {
        let masker = masker("madeupmadeupsecretvalue");
        assert_eq!(
            masker.text("'madeu...alue'"),
            "'<withheld:K>...<withheld:K>'"
        );
        let long = "x".repeat(300);
        assert_eq!(
            masker.text(&format!("{long}madeu")),
            format!("{long}<withheld:K>")
        );
        assert_eq!(
            masker.text(&format!("value{long}")),
            format!("<withheld:K>{long}")
        );
    }

    #[test]
    fn the_words_of_a_passphrase_are_left_alone() {
        let text = "authentication failed: bad password";
        assert_eq!(masker("my-authentication-password-7").text(text), text);
    }

    #[test]
    fn a_secret_that_names_a_variant_does_not_break_the_data() {
        let test = (TestOutcome::Skipped, "got skipped".to_owned());
        let masked = masker("skipped").data(&test).unwrap();
        assert_eq!(masked, (TestOutcome::Skipped, "got <withheld:K>".into()));
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn json_that_holds_a_secret_stays_json_and_loses_it(
            secret in r#"[A-Z][A-Z0-9"'\\é\n ]{5,30}"#,
            around in r#"[a-z"\\ é]{0,8}"#,
        ) {
            let text = json!([format!("{around}{secret}{around}")]).to_string();
            let masked: Value = serde_json::from_str(&masker(&secret).text(&text)).unwrap();
            let masked = masked[0].as_str().unwrap();
            prop_assert!(masked.contains("<withheld:K>") && !masked.contains(&secret));
        }

        #[test]
        fn a_basic_login_is_masked_after_any_name(user in "[a-z]{0,9}", secret in "[ -~]{6,30}") {
            let encoded = BASE64_STANDARD.encode(format!("{user}:{secret}"));
            let masked = masker(&secret).text(&encoded);
            let (before, after) = masked.split_once("<withheld:K>").unwrap();
            prop_assert!(before.len() <= (user.len() + 1) * 8 / 6);
            prop_assert_eq!(after.trim_matches('='), "");
        }

        #[test]
        fn no_twelve_letters_of_a_key_survive(secret in "[A-Z0-9]{40}", start in 0..28usize, length in 12..40usize) {
            let piece = &secret[start..(start + length).min(40)];
            prop_assert_eq!(masker(&secret).text(&format!("a {piece} b")), "a <withheld:K> b");
        }

        #[test]
        fn output_without_the_secret_is_unchanged(secret in "[A-Z]{6}[0-9]{6}", text in proptest::collection::vec(any::<u8>(), 0..400)) {
            prop_assert_eq!(masker(&secret).bytes(&text), text);
        }
    }
}
