//! Any program that follows the agent protocol.

use super::{Adapter, Transcript, reply};
use crate::sys::process::Sign;

pub const ADAPTER: Adapter = Adapter {
    arguments: |profile, _, _| profile.args.clone(),
    variables: &[],
    needs: &[],
    observe,
    announces_end: false,
};

/// Keeps only as much of the end of the output as a reply may fill.
fn observe(transcript: &mut Transcript, line: &str) -> Sign {
    let kept = &mut transcript.reply;
    if kept.len() + line.len() > 2 * reply::MAX_BYTES {
        kept.drain(..kept.ceil_char_boundary((kept.len() + line.len()).saturating_sub(reply::MAX_BYTES + 1)));
    }
    kept.push_str(line);
    if line.len() < 1000 && line.starts_with(char::is_alphanumeric) {
        transcript.activity = Some(line.to_owned());
    }
    Sign::Progress
}
