//! A program's output, line by line, in bounded memory.

use std::{
    io::{BufRead, BufReader, Read},
    sync::mpsc::{self, SyncSender},
    thread,
};

/// A longer line is handed over in pieces. It leaves room for the largest reply inside one event.
pub const MAX_LINE_BYTES: u64 = 9 << 20;
const SHORT_LINE_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

pub struct Line {
    pub stream: Stream,
    pub bytes: Vec<u8>,
    /// The reader of a long line waits for this, so that two are never held.
    pub _until_dropped: Option<mpsc::Sender<()>>,
}

pub fn forward(pipe: Option<impl Read + Send + 'static>, stream: Stream, lines: SyncSender<Line>) {
    let mut pipe = BufReader::new(pipe.expect("the stream is piped"));
    thread::spawn(move || {
        loop {
            let mut line = Vec::new();
            let mut read = pipe.by_ref().take(SHORT_LINE_BYTES).read_until(b'\n', &mut line);
            let is_long = line.len() as u64 == SHORT_LINE_BYTES && !line.ends_with(b"\n");
            if is_long {
                // Growing step by step would leave the allocator holding as much again.
                line.reserve_exact((MAX_LINE_BYTES - SHORT_LINE_BYTES) as usize);
                read = pipe.by_ref().take(MAX_LINE_BYTES - SHORT_LINE_BYTES).read_until(b'\n', &mut line);
            }
            let (_until_dropped, dropped) = is_long.then(mpsc::channel).unzip();
            if read.is_err() || line.is_empty() || lines.send(Line { stream, bytes: line, _until_dropped }).is_err() {
                break;
            }
            _ = dropped.map(|dropped| dropped.recv());
        }
    });
}
