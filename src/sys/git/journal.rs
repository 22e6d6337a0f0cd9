//! A local list of the ref writes that this tool itself made. It tells them from anyone else's.
//!
//! A write is listed before it is made. A write that failed is followed by its reverse.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    path::PathBuf,
};

use super::Repo;
use crate::{
    error::{Context, Result},
    model::base::ids::CommitId,
};

/// One write of a ref. `None` means that the ref does not exist.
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

    /// Formats the move as `NAME OLD NEW;` on a new line. The semicolon shows that the entry was written whole.
    fn journal_entry(&self) -> String {
        let old = self.old.as_deref().unwrap_or("-");
        let new = self.new.as_deref().unwrap_or("-");
        format!("\n{} {old} {new};", self.name)
    }

    fn from_journal_line(line: &str) -> Option<Self> {
        let mut words = line.strip_suffix(';')?.split(' ');
        let name = words.next()?.into();
        let old = words.next()?.parse().ok();
        let new = words.next()?.parse().ok();
        Some(Self { name, old, new })
    }
}

impl Repo {
    pub fn journal_path(&self) -> PathBuf {
        self.locks_dir().join("journal")
    }

    /// Adds moves to the journal, unless an agent or a gate is making them. The caller holds the lock on refs.
    pub(super) fn note_moves(&self, moves: &[Move]) -> Result<()> {
        if self.is_supervised() {
            return Ok(());
        }
        let entries: String = moves.iter().map(Move::journal_entry).collect();
        self.append_to_journal(&entries).context("cannot write the journal of refs")
    }

    fn append_to_journal(&self, entries: &str) -> io::Result<()> {
        let mut file = File::options().create(true).append(true).open(self.journal_path())?;
        file.write_all(entries.as_bytes())
    }

    pub fn journal_length(&self) -> u64 {
        self.journal_path().metadata().map(|metadata| metadata.len()).unwrap_or(0)
    }

    /// Returns the whole entries from a byte offset on.
    pub fn moves_since(&self, offset: u64) -> Vec<Move> {
        let Ok(mut file) = File::open(self.journal_path()) else { return Vec::new() };
        // `gc` empties the journal, and then all of it is new.
        let start = if offset > self.journal_length() { 0 } else { offset };
        let mut text = String::new();
        _ = file.seek(SeekFrom::Start(start));
        _ = file.read_to_string(&mut text);

        // Each entry starts with a line break, so the first line holds no whole entry.
        text.lines().skip(1).filter_map(Move::from_journal_line).collect()
    }
}
