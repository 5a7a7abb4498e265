//! Turns the bytes of a user's file into text, or says why they are none.

use std::fmt;

use encoding_rs::{DecoderResult, Encoding, UTF_8};

use crate::model::failure::usage;

/// The first byte of a file that is not text.
#[derive(Debug)]
pub struct NotText {
    /// From 1.
    line: usize,
    byte: u8,
    /// `None` for a NUL, which no text has in any encoding.
    encoding: Option<&'static Encoding>,
}

/// UTF-8, or what a BOM names. Every line end becomes `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, NotText> {
    decode_as(UTF_8, bytes)
}

/// As [`decode`], for a file that declares its encoding. A BOM outranks that.
pub fn decode_as(declared: &'static Encoding, bytes: &[u8]) -> Result<String, NotText> {
    let mut decoder = declared.new_decoder();
    let room = decoder.max_utf8_buffer_length_without_replacement(bytes.len());
    let mut text = String::with_capacity(room.expect("users' files have a size limit"));
    let (result, read) = decoder.decode_to_string_without_replacement(bytes, &mut text, true);
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    let (good, byte, encoding) = match (text.find('\0'), result) {
        (Some(nul), _) => (&text[..nul], 0, None),
        (None, DecoderResult::Malformed(length, read_after)) => {
            let at = read - usize::from(length + read_after);
            (&text[..], bytes[at], Some(decoder.encoding()))
        }
        (None, _) => return Ok(text),
    };
    Err(NotText {
        line: good.matches('\n').count() + 1,
        byte,
        encoding,
    })
}

impl NotText {
    /// The error to show for the file called `name`.
    pub fn in_file(self, name: impl fmt::Display) -> anyhow::Error {
        let hint = match self.encoding {
            Some(_) => "save it as UTF-8; if it is that already, remove the byte",
            None => {
                "check that it is the right file; if it is UTF-16 with no BOM, save it as UTF-8"
            }
        };
        usage(format!("{name}: {self}"), hint)
    }
}

impl fmt::Display for NotText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { line, byte, .. } = self;
        write!(f, "line {line} has the byte 0x{byte:02X}, which is not ")?;
        f.write_str(self.encoding.map_or("text", Encoding::name))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(to_bytes).collect()
    }

    #[test]
    fn encodings_and_line_ends_decode_alike() {
        for saved in [
            utf16("\u{feff}é\r\n", u16::to_le_bytes),
            utf16("\u{feff}é\n", u16::to_be_bytes),
            "\u{feff}é\r\n".into(),
            "é\r".into(),
        ] {
            assert_eq!(decode(&saved).unwrap(), "é\n");
        }
    }

    #[test]
    fn the_first_bad_byte_is_named_with_its_line() {
        let no_bom = utf16("ab", u16::to_le_bytes);
        for (saved, why) in [
            (
                &b"a\r\nb\rcaf\xe9 \x93\n"[..],
                "line 3 has the byte 0xE9, which is not UTF-8",
            ),
            (
                b"\xef\xbb\xbfa\n\xc3",
                "line 2 has the byte 0xC3, which is not UTF-8",
            ),
            (
                b"\xff\xfe\n\0a",
                "line 2 has the byte 0x61, which is not UTF-16LE",
            ),
            (&no_bom, "line 1 has the byte 0x00, which is not text"),
        ] {
            assert_eq!(decode(saved).unwrap_err().to_string(), why);
        }
    }

    #[test]
    fn a_coding_line_means_nothing_outside_a_script() {
        let text = "# coding: latin-1\né";
        assert_eq!(decode(text.as_bytes()).unwrap(), text);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn any_bytes_are_decoded_or_refused_with_one_of_them(
            bytes in prop::collection::vec(prop::sample::select(&b"\xef\xbb\xbf\xff\xfe\xd8\xc3a\n\0"[..]), 0..7)
        ) {
            match decode(&bytes) {
                Ok(text) => prop_assert!(!text.contains(['\0', char::REPLACEMENT_CHARACTER])),
                Err(why) => prop_assert!(bytes.contains(&why.byte)),
            }
        }
    }
}
