//! Messages between two processes over a pair of streams, as one line of JSON each.
//!
//! An idle end sends empty lines, so a long silence means that the other end is gone.

use std::marker::PhantomData;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::model::limits::{MIB, RECORD_BYTES};

const HEARTBEAT: Duration = Duration::from_secs(5);
const SILENCE: Duration = Duration::from_secs(45);
const LINE_BYTES: u64 = RECORD_BYTES + MIB;
/// Lines that are read before they are asked for.
const READ_AHEAD: usize = 16;

pub type Reader = Box<dyn AsyncRead + Send + Unpin>;
pub type Writer = Box<dyn AsyncWrite + Send + Unpin>;

/// Why no message came.
#[derive(Debug)]
pub struct Broken(pub String);

pub struct Sender<T> {
    lines: mpsc::UnboundedSender<Vec<u8>>,
    message: PhantomData<T>,
}

/// Dropping it closes both streams.
pub struct Receiver<T> {
    lines: mpsc::Receiver<Result<Vec<u8>, Broken>>,
    message: PhantomData<T>,
    /// Tasks of their own, so that heartbeats go on while the session's thread is busy.
    _tasks: [AbortOnDropHandle<()>; 2],
}

pub fn open<Out, In>(reader: Reader, writer: Writer) -> (Sender<Out>, Receiver<In>) {
    let (outgoing, to_write) = mpsc::unbounded_channel();
    let (read, incoming) = mpsc::channel(READ_AHEAD);
    let tasks = [
        tokio::spawn(write_lines(writer, to_write)),
        tokio::spawn(read_lines(reader, read)),
    ];
    let sender = Sender {
        lines: outgoing,
        message: PhantomData,
    };
    let receiver = Receiver {
        lines: incoming,
        message: PhantomData,
        _tasks: tasks.map(AbortOnDropHandle::new),
    };
    (sender, receiver)
}

impl<T: Serialize> Sender<T> {
    /// A broken link shows when something is next received.
    pub fn send(&self, message: &T) {
        let line = serde_json::to_vec(message).expect("messages are plain data");
        let _ = self.lines.send(line);
    }
}

impl<T: DeserializeOwned> Receiver<T> {
    pub async fn receive(&mut self) -> Result<T, Broken> {
        let line = self.lines.recv().await.unwrap_or_else(|| Err(closed()))?;
        serde_json::from_slice(&line)
            .map_err(|error| Broken(format!("it sent something that is no message: {error}")))
    }
}

fn closed() -> Broken {
    Broken("the connection closed".into())
}

async fn write_lines(mut writer: Writer, mut lines: mpsc::UnboundedReceiver<Vec<u8>>) {
    loop {
        let mut line = match timeout(HEARTBEAT, lines.recv()).await {
            Ok(Some(line)) => line,
            Ok(None) => return,
            Err(_idle) => Vec::new(),
        };
        line.push(b'\n');
        if writer.write_all(&line).await.is_err() || writer.flush().await.is_err() {
            return;
        }
    }
}

async fn read_lines(reader: Reader, lines: mpsc::Sender<Result<Vec<u8>, Broken>>) {
    let mut reader = BufReader::with_capacity(1 << 16, reader);
    loop {
        let line = read_line(&mut reader).await;
        if line.as_ref().is_ok_and(Vec::is_empty) {
            continue;
        }
        let is_last = line.is_err();
        if lines.send(line).await.is_err() || is_last {
            return;
        }
    }
}

/// Silence is timed between bytes, since a long line may be slow.
async fn read_line(reader: &mut (impl AsyncBufRead + Unpin)) -> Result<Vec<u8>, Broken> {
    let mut line = Vec::new();
    loop {
        let piece = match timeout(SILENCE, reader.fill_buf()).await {
            Err(_) => return Err(Broken(format!("nothing came for {} s", SILENCE.as_secs()))),
            Ok(Err(error)) => return Err(Broken(error.to_string())),
            Ok(Ok([])) => return Err(closed()),
            Ok(Ok(piece)) => piece,
        };
        if let Some(end) = memchr::memchr(b'\n', piece) {
            line.extend(&piece[..end]);
            reader.consume(end + 1);
            return Ok(line);
        }
        line.extend(piece);
        let length = piece.len();
        reader.consume(length);
        if line.len() as u64 > LINE_BYTES {
            return Err(Broken("it sent a message that is too long".into()));
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{DuplexStream, duplex, split};

    use super::*;

    fn end(stream: DuplexStream) -> (Sender<String>, Receiver<String>) {
        let (reader, writer) = split(stream);
        open(Box::new(reader), Box::new(writer))
    }

    #[tokio::test(start_paused = true)]
    async fn an_idle_link_stays_open() {
        let (near, far) = duplex(8);
        let ((sender, _near), (_far, mut receiver)) = (end(near), end(far));
        tokio::time::sleep(10 * SILENCE).await;
        let text = "two\nlines, longer than the pipe".to_owned();
        sender.send(&text);
        assert_eq!(receiver.receive().await.unwrap(), text);
    }

    #[tokio::test(start_paused = true)]
    async fn an_end_that_says_nothing_counts_as_gone() {
        let (near, _far) = duplex(1024);
        let (_sender, mut receiver) = end(near);
        let Broken(why) = receiver.receive().await.unwrap_err();
        assert_eq!(why, "nothing came for 45 s");
    }

    #[tokio::test]
    async fn a_line_that_was_cut_off_is_no_message() {
        let (_sender, mut receiver) =
            open::<String, u32>(Box::new(&b"12\n34"[..]), Box::new(tokio::io::sink()));
        assert_eq!(receiver.receive().await.unwrap(), 12);
        assert!(receiver.receive().await.is_err());
    }
}
