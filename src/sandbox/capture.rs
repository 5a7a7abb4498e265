//! Separates a container's own output from what its watchdog adds.

use std::io;
use std::io::Write;

/// One stream. The last bytes are held back until it is known whether they are the watchdog's.
pub struct Capture<W> {
    sink: W,
    held: Vec<u8>,
    mark: String,
    room: u64,
}

impl<W: Write> Capture<W> {
    pub fn new(sink: W, mark: &str, limit: u64) -> Self {
        Self {
            sink,
            held: Vec::new(),
            mark: mark.to_owned(),
            room: limit,
        }
    }

    /// Gives `false` once the stream has gone past its limit.
    pub fn push(&mut self, bytes: &[u8]) -> io::Result<bool> {
        self.held.extend_from_slice(bytes);
        let ready = self.held.len().saturating_sub(self.mark.len() + 1);
        let fitting = ready.min(self.room.try_into().unwrap_or(usize::MAX));
        self.sink.write_all(&self.held[..fitting])?;
        self.room -= fitting as u64;
        self.held.drain(..ready);
        Ok(fitting == ready)
    }

    /// The sink, and the watchdog's closing letter if the stream arrived whole.
    pub fn finish(mut self) -> io::Result<(W, Option<u8>)> {
        let ending = self
            .held
            .strip_prefix(self.mark.as_bytes())
            .and_then(|rest| rest.first().copied());
        if ending.is_none() {
            self.sink.write_all(&self.held)?;
        }
        Ok((self.sink, ending))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn output_survives_any_chunking_up_to_the_limit(output: Vec<u8>, chunk in 1..40_usize, limit in 0..120_u64) {
            let mut capture = Capture::new(Vec::new(), "MARK", limit);
            let fits = [&output[..], b"MARKe"].concat().chunks(chunk).all(|piece| capture.push(piece).unwrap());
            prop_assert_eq!(fits, output.len() as u64 <= limit);
            if fits {
                prop_assert_eq!(capture.finish().unwrap(), (output, Some(b'e')));
            }
        }
    }
}
