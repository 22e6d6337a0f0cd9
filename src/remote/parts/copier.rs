//! Copies bytes in bounded memory. One core hashes each part while another hashes the whole.

use std::{
    io::{self, ErrorKind, Read, Write},
    sync::mpsc::{self, Receiver, Sender, SyncSender},
    thread::{self, JoinHandle},
};

use sha2::{Digest as _, Sha256};

use crate::{
    error::{Context, Result},
    model::{base::ids::Digest, terms::remote::Size},
    remote::{
        Watch,
        location::{Location, retrying},
    },
};

const CHUNK_BYTES: usize = 1 << 20;
const CHUNKS_IN_FLIGHT: usize = 8;

/// An instruction to the thread that hashes the whole file.
enum Instruction {
    /// Hash the first `length` bytes of the buffer, and send the buffer back.
    Hash { buffer: Vec<u8>, length: usize },
    /// Count all that was hashed so far as a part of the file.
    Keep,
    /// Forget all that came after the last `Keep`.
    Rewind,
}

/// Copies a file part by part, and computes the digest of each part and of the whole.
pub struct HashingCopier<'a> {
    watch: Watch<'a>,
    /// Starts each line of progress, as in "joining data.bin".
    activity: String,
    total_bytes: u64,
    kept_bytes: u64,
    last_part_bytes: u64,
    instructions: SyncSender<Instruction>,
    spare_buffers: Receiver<Vec<u8>>,
    hashing_thread: JoinHandle<Digest>,
}

impl<'a> HashingCopier<'a> {
    pub fn new(activity: String, total_bytes: u64, watch: Watch<'a>) -> Self {
        let (instructions, instruction_receiver) = mpsc::sync_channel(CHUNKS_IN_FLIGHT);
        let (buffer_sender, spare_buffers) = mpsc::channel();
        let hashing_thread = thread::spawn(move || hash_whole_file(instruction_receiver, buffer_sender));
        Self {
            watch,
            activity,
            total_bytes,
            kept_bytes: 0,
            last_part_bytes: 0,
            instructions,
            spare_buffers,
            hashing_thread,
        }
    }

    /// Copies the next part, and returns its digest.
    /// The part counts towards the whole only after `keep_part`, so a failed copy can be tried again.
    pub fn copy_part(&mut self, from: &mut dyn Read, to: &mut dyn Write) -> Result<Digest> {
        _ = self.instructions.send(Instruction::Rewind);
        self.last_part_bytes = 0;
        let mut hasher = Sha256::new();
        loop {
            self.watch.cancel.check()?;
            let mut buffer = self.spare_buffers.try_recv().unwrap_or_else(|_| vec![0; CHUNK_BYTES]);
            let length = match from.read(&mut buffer) {
                Ok(0) => return Ok(Digest::from_bytes(hasher.finalize().into())),
                Err(cause) if cause.kind() == ErrorKind::Interrupted => continue,
                read => read.context(format_args!("{}: cannot read", self.activity))?,
            };

            hasher.update(&buffer[..length]);
            to.write_all(&buffer[..length]).context(format_args!("{}: cannot write", self.activity))?;
            _ = self.instructions.send(Instruction::Hash { buffer, length });
            self.last_part_bytes += length as u64;
            self.show_progress();
        }
    }

    fn show_progress(&self) {
        let copied = Size(self.kept_bytes + self.last_part_bytes);
        (self.watch.progress)(&format!("{}: {copied} of {}", self.activity, Size(self.total_bytes)));
    }

    /// Returns how many bytes the last `copy_part` moved.
    pub fn last_part_bytes(&self) -> u64 {
        self.last_part_bytes
    }

    /// Counts the last part towards the whole.
    pub fn keep_part(&mut self) {
        _ = self.instructions.send(Instruction::Keep);
        self.kept_bytes += self.last_part_bytes;
    }

    /// Returns the digest of all the parts that were kept.
    pub fn finish(self) -> Digest {
        drop(self.instructions);
        self.hashing_thread.join().expect("hashing does not panic")
    }
}

fn hash_whole_file(instructions: Receiver<Instruction>, spare_buffers: Sender<Vec<u8>>) -> Digest {
    let mut kept = Sha256::new();
    let mut current = Sha256::new();
    for instruction in instructions {
        match instruction {
            Instruction::Hash { buffer, length } => {
                current.update(&buffer[..length]);
                _ = spare_buffers.send(buffer);
            }
            Instruction::Keep => kept = current.clone(),
            Instruction::Rewind => current = kept.clone(),
        }
    }
    Digest::from_bytes(kept.finalize().into())
}

/// Returns an object's digest. The object is read only if the store does not know its digest.
pub fn digest_of(object: &Location, size: u64, watch: Watch) -> Result<Digest> {
    if let Some(digest) = object.known_digest() {
        return Ok(digest);
    }
    let mut copier = HashingCopier::new(format!("checking {}", object.name()), size, watch);
    retrying(watch, || object.read(None, |from| copier.copy_part(from, &mut io::sink())))
}
