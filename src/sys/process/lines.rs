//! Reads a program's output line by line, in bounded memory.

use std::{
    io::{self, BufRead, BufReader, Read},
    sync::mpsc::{self, SyncSender},
    thread,
};

/// A longer line is handed over in pieces. The limit leaves room for the largest reply inside one event.
pub const MAX_LINE_BYTES: u64 = 9 << 20;
const SHORT_LINE_BYTES: u64 = 64 << 10;

/// Standard output or standard error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

/// One line of output, with its line break.
pub struct Line {
    pub stream: Stream,
    pub bytes: Vec<u8>,
    /// After a long line, the reading thread waits until this is dropped, so that it never holds two of them.
    _drop_signal: Option<mpsc::Sender<()>>,
}

/// Starts a thread that sends each line of the pipe to `lines`.
pub fn forward_lines(pipe: Option<impl Read + Send + 'static>, stream: Stream, lines: SyncSender<Line>) {
    let mut pipe = BufReader::new(pipe.expect("the stream is piped"));
    thread::spawn(move || {
        while let Ok((bytes, is_long)) = read_line(&mut pipe) {
            if bytes.is_empty() {
                break;
            }
            let mut line = Line { stream, bytes, _drop_signal: None };
            let mut wait_for_drop = None;
            if is_long {
                let (sender, receiver) = mpsc::channel();
                line._drop_signal = Some(sender);
                wait_for_drop = Some(receiver);
            }
            if lines.send(line).is_err() {
                break;
            }
            if let Some(receiver) = wait_for_drop {
                _ = receiver.recv();
            }
        }
    });
}

/// Returns the next line, and whether it is a long one. At the end of the output, the line is empty.
fn read_line(pipe: &mut impl BufRead) -> io::Result<(Vec<u8>, bool)> {
    let mut line = Vec::new();
    pipe.by_ref().take(SHORT_LINE_BYTES).read_until(b'\n', &mut line)?;

    let is_long = line.len() as u64 == SHORT_LINE_BYTES && !line.ends_with(b"\n");
    if is_long {
        // Growing step by step would leave the allocator holding as much again.
        let remaining_bytes = MAX_LINE_BYTES - SHORT_LINE_BYTES;
        line.reserve_exact(remaining_bytes as usize);
        pipe.by_ref().take(remaining_bytes).read_until(b'\n', &mut line)?;
    }
    Ok((line, is_long))
}
