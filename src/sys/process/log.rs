//! A log file that keeps the start and the end of output that is too long to keep whole.

use std::{collections::VecDeque, fs::File, io::Write, path::Path};

use sha2::{Digest as _, Sha256};

use crate::{
    error::{Context, Result},
    model::base::{ids::Digest, text::plain},
    sys::files,
};

const MAX_LOG_BYTES: usize = 64 << 20;
const TAIL_BYTES: usize = 16 << 10;

/// The log of one program's output, with a running digest of the file.
pub struct Log {
    file: File,
    hasher: Sha256,
    total_bytes: usize,
    tail: VecDeque<u8>,
}

impl Log {
    pub fn create(path: &Path) -> Result<Self> {
        files::create_private_parent(path)?;
        let file = File::create(path).context(format!("cannot create {}", path.display()))?;
        Ok(Self { file, hasher: Sha256::new(), total_bytes: 0, tail: VecDeque::new() })
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.hasher.update(bytes);
        self.file.write_all(bytes).context("cannot write a log")
    }

    pub fn append(&mut self, line: &[u8]) -> Result<()> {
        let end_of_line = &line[line.len().saturating_sub(TAIL_BYTES)..];
        self.tail.extend(end_of_line);
        let excess = self.tail.len().saturating_sub(TAIL_BYTES);
        self.tail.drain(..excess);

        self.total_bytes += line.len();
        if self.total_bytes <= MAX_LOG_BYTES {
            self.write(line)?;
        }
        Ok(())
    }

    /// Returns the file's digest, and the last whole lines of output as plain text.
    pub fn finish(mut self) -> Result<(Digest, String)> {
        let mut tail = Vec::from(std::mem::take(&mut self.tail));
        if self.total_bytes > MAX_LOG_BYTES {
            self.write(format!("\n[{} bytes in all; the middle is left out]\n", self.total_bytes).as_bytes())?;
            self.write(&tail)?;
        }
        // The first line may be the end of a secret, which would no longer be recognised.
        if self.total_bytes > TAIL_BYTES {
            match tail.iter().position(|byte| *byte == b'\n') {
                Some(line_break) => _ = tail.drain(..=line_break),
                None => tail.clear(),
            }
        }
        let tail = plain(&tail);
        Ok((Digest::from_bytes(self.hasher.finalize().into()), tail))
    }
}
