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

pub struct Log {
    file: File,
    hasher: Sha256,
    seen: usize,
    tail: VecDeque<u8>,
}

impl Log {
    pub fn create(path: &Path) -> Result<Self> {
        path.parent().map_or(Ok(()), files::create_private_dir)?;
        let file = File::create(path).context(format!("cannot create {}", path.display()))?;
        Ok(Self { file, hasher: Sha256::new(), seen: 0, tail: VecDeque::new() })
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.hasher.update(bytes);
        self.file.write_all(bytes).context("cannot write a log")
    }

    pub fn append(&mut self, line: &[u8]) -> Result<()> {
        self.tail.extend(&line[line.len().saturating_sub(TAIL_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        self.seen += line.len();
        if self.seen <= MAX_LOG_BYTES { self.write(line) } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<(Digest, String)> {
        let mut tail = Vec::from(std::mem::take(&mut self.tail));
        if self.seen > MAX_LOG_BYTES {
            self.write(format!("\n[{} bytes in all; the middle is left out]\n", self.seen).as_bytes())?;
            self.write(&tail)?;
        }
        // The first line may be the end of a secret, which would no longer be recognised.
        if self.seen > TAIL_BYTES {
            tail.drain(..tail.iter().position(|byte| *byte == b'\n').map_or(tail.len(), |end| end + 1));
        }
        let tail = plain(&tail);
        Ok((Digest::from_bytes(self.hasher.finalize().into()), tail))
    }
}
