//! A local list of the ref writes that this tool itself made. It tells them from anyone else's.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom, Write},
    path::PathBuf,
};

use super::Repo;
use crate::{
    error::{Context, Result},
    model::base::ids::CommitId,
};

/// A write is listed before it is made. One that failed is followed by its reverse.
#[derive(Clone, Debug, PartialEq)]
pub struct Move {
    pub name: String,
    pub old: Option<CommitId>,
    pub new: Option<CommitId>,
}

impl Move {
    pub fn reversed(&self) -> Self {
        Self { name: self.name.clone(), old: self.new.clone(), new: self.old.clone() }
    }
}

impl Repo {
    pub fn journal_path(&self) -> PathBuf {
        self.locks_dir().join("journal")
    }

    /// The caller holds the lock on refs.
    pub(super) fn note_moves(&self, moves: &[Move]) -> Result<()> {
        if self.is_agents_doing() {
            return Ok(());
        }
        let line = |Move { name, old, new }: &Move| {
            format!("\n{name} {} {};", old.as_deref().unwrap_or("-"), new.as_deref().unwrap_or("-"))
        };
        let file = File::options().create(true).append(true).open(self.journal_path());
        file.and_then(|mut file| file.write_all(moves.iter().map(line).collect::<String>().as_bytes()))
            .context("cannot write the journal of refs")
    }

    pub fn journal_length(&self) -> u64 {
        self.journal_path().metadata().map_or(0, |metadata| metadata.len())
    }

    /// The whole entries from an offset on. `gc` empties the journal, and then all of it is new.
    pub fn moves_since(&self, offset: u64) -> Vec<Move> {
        let mut text = String::new();
        if let Ok(mut file) = File::open(self.journal_path()) {
            _ = file.seek(SeekFrom::Start(if offset > self.journal_length() { 0 } else { offset }));
            _ = file.read_to_string(&mut text);
        }
        let entry = |line: &str| {
            let mut words = line.strip_suffix(';')?.split(' ');
            Some(Move { name: words.next()?.into(), old: words.next()?.parse().ok(), new: words.next()?.parse().ok() })
        };
        text.lines().skip(1).filter_map(entry).collect()
    }
}
