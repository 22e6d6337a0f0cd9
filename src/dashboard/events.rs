//! Server-sent events, which tell an open page that something has changed.

use std::{
    io::{self, Write},
    thread,
    time::Duration,
};

use crate::{store, sys::git::Repo};

const POLL_INTERVAL: Duration = Duration::from_millis(300);
/// While nothing changes, a comment is sent once in this many polls, so that a closed page is noticed.
const POLLS_PER_COMMENT: u32 = 30;

const RESPONSE_HEAD: &str =
    "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nCache-Control: no-store\r\nConnection: close\r\n\r\n";

/// Sends one event at once, and one each time that anything changes, until the page is closed.
pub fn stream_changes(repo: &Repo, mut stream: impl Write) {
    let mut is_open = send(&mut stream, RESPONSE_HEAD).is_ok();
    let mut last_pulse = None;
    let mut polls = 0;
    while is_open {
        if let Ok(change_digest) = store::change_digest(repo)
            && last_pulse.as_ref() != Some(&change_digest)
        {
            is_open = send(&mut stream, &format!("event: change\ndata: {change_digest}\n\n")).is_ok();
            last_pulse = Some(change_digest);
        } else if polls % POLLS_PER_COMMENT == 0 {
            is_open = send(&mut stream, ":\n\n").is_ok();
        }
        polls += 1;
        thread::sleep(POLL_INTERVAL);
    }
}

fn send(stream: &mut impl Write, text: &str) -> io::Result<()> {
    stream.write_all(text.as_bytes())?;
    stream.flush()
}
