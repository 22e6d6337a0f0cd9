//! Moves bytes in bounded memory. One core hashes each part while another hashes the whole.

use std::{
    io::{self, ErrorKind, Read, Write},
    sync::mpsc::{self, Receiver, SyncSender},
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

enum Order {
    Hash(Vec<u8>, usize),
    Keep,
    /// Forget what came after the last `Keep`.
    Rewind,
}

pub struct Pump<'a> {
    watch: Watch<'a>,
    /// Starts each line of progress.
    doing: String,
    total: u64,
    kept: u64,
    passed: u64,
    orders: SyncSender<Order>,
    spare: Receiver<Vec<u8>>,
    whole: JoinHandle<Digest>,
}

impl<'a> Pump<'a> {
    pub fn new(doing: String, total: u64, watch: Watch<'a>) -> Self {
        let ((orders, inbox), (used, spare)) = (mpsc::sync_channel(CHUNKS_IN_FLIGHT), mpsc::channel());
        let whole = thread::spawn(move || {
            let (mut kept, mut hasher) = (Sha256::new(), Sha256::new());
            for order in inbox {
                match order {
                    Order::Hash(chunk, length) => {
                        hasher.update(&chunk[..length]);
                        _ = used.send(chunk);
                    }
                    Order::Keep => kept = hasher.clone(),
                    Order::Rewind => hasher = kept.clone(),
                }
            }
            Digest::from_bytes(kept.finalize().into())
        });
        Self { watch, doing, total, kept: 0, passed: 0, orders, spare, whole }
    }

    /// Copies the next part, and gives its digest. It joins the whole only on `keep`, so it can be tried again.
    pub fn pass(&mut self, from: &mut dyn Read, to: &mut dyn Write) -> Result<Digest> {
        _ = self.orders.send(Order::Rewind);
        self.passed = 0;
        let mut hasher = Sha256::new();
        loop {
            self.watch.cancel.check()?;
            let mut chunk = self.spare.try_recv().unwrap_or_else(|_| vec![0; CHUNK_BYTES]);
            let length = match from.read(&mut chunk) {
                Ok(0) => return Ok(Digest::from_bytes(hasher.finalize().into())),
                Err(cause) if cause.kind() == ErrorKind::Interrupted => continue,
                read => read.context(format_args!("{}: cannot read", self.doing))?,
            };
            hasher.update(&chunk[..length]);
            to.write_all(&chunk[..length]).context(format_args!("{}: cannot write", self.doing))?;
            _ = self.orders.send(Order::Hash(chunk, length));
            self.passed += length as u64;
            (self.watch.progress)(&format!(
                "{}: {} of {}",
                self.doing,
                Size(self.kept + self.passed),
                Size(self.total)
            ));
        }
    }

    /// How many bytes the last `pass` moved.
    pub fn passed(&self) -> u64 {
        self.passed
    }

    pub fn keep(&mut self) {
        _ = self.orders.send(Order::Keep);
        self.kept += self.passed;
    }

    /// The digest of all that was kept.
    pub fn finish(self) -> Digest {
        drop(self.orders);
        self.whole.join().expect("hashing does not panic")
    }
}

/// The store's own word where it has one, and otherwise what reading the object gives.
pub fn digest_of(object: &Location, size: u64, watch: Watch) -> Result<Digest> {
    object.known_digest().map(Ok).unwrap_or_else(|| {
        let mut pump = Pump::new(format!("checking {}", object.name()), size, watch);
        retrying(watch, || object.read(None, |from| pump.pass(from, &mut io::sink())))
    })
}
