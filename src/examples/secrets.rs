//! Keeps examples until their task lands. No git object holds them, and the sandbox hides their folder.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{
    error::{Error, Result},
    model::{
        base::{ids::Digest, record},
        evidence::{
            exam::{Exam, ExamEntry},
            example::Example,
        },
    },
    sys::{files, private_text},
};

fn file_of(state_dir: &Path, digest: &Digest) -> PathBuf {
    state_dir.join(private_text::FOLDER).join(format!("example-{digest}.json"))
}

/// Writes an example to disk. Do this before its digest goes on record, so that it survives a crash.
pub fn keep(state_dir: &Path, example: &Example) -> Result<()> {
    files::write_private(&file_of(state_dir, &example.digest()), record::encode(example))
}

/// Returns an entry's example, unless it is still secret and this clone does not have it.
pub fn find(state_dir: &Path, entry: &ExamEntry) -> Option<Example> {
    if entry.example.is_some() {
        return entry.example.clone();
    }
    let bytes = fs::read(file_of(state_dir, &entry.sha256)).ok()?;
    let example: Example = record::decode(&bytes).ok()?;
    if example.digest() == entry.sha256 { Some(example) } else { None }
}

/// Returns an entry's example, which this clone must have.
pub fn read(state_dir: &Path, entry: &ExamEntry) -> Result<Example> {
    find(state_dir, entry).ok_or_else(|| {
        Error::environment(format!("example {} is no longer in the state directory", entry.id))
            .hint("run `git autopilot run`, and the examiner writes new ones")
    })
}

/// Returns the exam as everyone may read it: with its examples.
/// Output and the judges' reasons stay marks, since they may quote the files that `workspace.copy` names.
pub fn opened(state_dir: &Path, exam: &Exam) -> Result<Exam> {
    let mut exam = exam.clone();
    for entry in &mut exam.entries {
        entry.example = Some(read(state_dir, entry)?);
    }
    Ok(exam)
}
