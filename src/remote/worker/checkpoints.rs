//! The file protocol by which a command saves its progress, and gets it back on another machine.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::lease::Lease;
use crate::{
    error::{Context, Error, Result},
    model::{
        base::ids::Key,
        terms::remote::{Artifact, CHECKPOINT_HOME},
    },
    remote::{
        Watch, artifacts,
        jobs::{
            JobChange, RemoteJob,
            state::{Checkpoint, Phase},
        },
        location::Location,
    },
    sys::{clock, files},
};

const RESUME_FILE: &str = "checkpoint.json";
const PROGRESS_FILE: &str = "progress.json";
const FILES_DIR: &str = "files";
/// The key of the progress that lists the files that belong to it.
const FILES_KEY: &str = "checkpoint_files";

/// Progress goes into git with every heartbeat.
const MAX_PROGRESS_BYTES: u64 = 64 << 10;
const MAX_FILES: usize = 200;

/// Restores and saves the checkpoints of one attempt.
pub struct Checkpoints<'a> {
    lease: &'a Lease<'a>,
    store: &'a Location,
    work_dir: &'a Path,
    /// Rises with every try, since one that seemed to fail may have become durable.
    sequence: u64,
    /// The progress that was last saved.
    saved_progress: Vec<u8>,
    /// Kept so that a failure that repeats is reported only once.
    last_failure: String,
}

impl<'a> Checkpoints<'a> {
    /// Lays out the last durable checkpoint for the command.
    pub fn restore(lease: &'a Lease<'a>, store: &'a Location, work_dir: &'a Path, watch: Watch) -> Result<Self> {
        let last = lease.job().state.checkpoint;
        let home = work_dir.join(CHECKPOINT_HOME);
        files::remove(&home)?;
        files::create_private_dir(&home.join(FILES_DIR))?;

        let mut sequence = 0;
        let mut resume = json!({});
        if let Some(last) = last {
            for file in &last.files {
                artifacts::get(store, file, &home.join(FILES_DIR), false, watch)
                    .map_err(|error| error.within("the checkpoint"))?;
            }
            sequence = last.sequence;
            resume = json!({ "sequence": last.sequence, "progress": last.progress });
        }
        files::write(&home.join(RESUME_FILE), format!("{resume}\n"))?;
        Ok(Self { lease, store, work_dir, sequence, saved_progress: Vec::new(), last_failure: String::new() })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.work_dir.join(CHECKPOINT_HOME).join(name)
    }

    /// Returns the protocol's variables. Each is set under our name and under dev-autopilot's.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let resume_sequence = match self.lease.attempt.resumed_from {
            Some(sequence) => sequence.to_string(),
            None => "-1".into(),
        };
        let values = [
            ("CHECKPOINT_FILE", self.path(RESUME_FILE).display().to_string()),
            ("PROGRESS_FILE", self.path(PROGRESS_FILE).display().to_string()),
            ("CHECKPOINT_DIR", self.path(FILES_DIR).display().to_string()),
            ("RESUME_SEQUENCE", resume_sequence),
            ("WORKDIR", self.work_dir.display().to_string()),
        ];

        let mut variables = BTreeMap::new();
        for (name, value) in values {
            variables.insert(format!("AUTOPILOT_{name}"), value.clone());
            variables.insert(format!("DEV_AUTOPILOT_{name}"), value);
        }
        variables
    }

    /// Makes new progress durable. If that fails, the job goes on and the checkpoint before it stands.
    pub fn save(&mut self, watch: Watch) {
        let outcome = self.try_to_save(Watch { cancel: &self.lease.lost, ..watch });
        self.lease.enter(Phase::Running);
        if let Err(Error { message, .. }) = outcome
            && message != self.last_failure
            && !self.lease.lost.is_set()
        {
            (watch.notice)(&format!("no checkpoint was saved: {message}"));
            self.last_failure = message;
        }
    }

    fn try_to_save(&mut self, watch: Watch) -> Result<()> {
        let Some(bytes) = self.read_progress()? else { return Ok(()) };
        if bytes == self.saved_progress {
            return Ok(());
        }
        let progress: Value =
            serde_json::from_str(&files::decode_text(&bytes)?).context("the progress file is not JSON")?;
        let names = listed_files(&progress)?;

        self.lease.enter(Phase::Checkpointing);
        self.sequence = self.sequence.saturating_add(1);
        let job = self.lease.job();
        let files = self.upload(&job, &names, watch)?;
        let token = self.lease.attempt.token;
        let checkpoint = Checkpoint { sequence: self.sequence, token, at: clock::now(), progress, files };
        self.lease.write(|mut state| {
            state.record_checkpoint(&checkpoint);
            JobChange::heartbeat(state)
        })?;
        self.saved_progress = bytes;

        // The folder is worked out and not read from the state, which is not signed.
        if let Some(superseded) = &job.state.checkpoint
            && !superseded.files.is_empty()
            && let Some(folder) = folder_of(&job, superseded.token, superseded.sequence)
        {
            _ = self.store.at(&folder).remove_folder();
        }
        Ok(())
    }

    /// Uploads the files of the current checkpoint. If one fails, those before it are removed.
    fn upload(&self, job: &RemoteJob, names: &[Key], watch: Watch) -> Result<Vec<Artifact>> {
        let token = self.lease.attempt.token;
        let folder = folder_of(job, token, self.sequence).expect("this attempt is one of the job's");
        let mut uploaded = Vec::new();
        for name in names {
            match artifacts::put(self.store, &folder, &self.path(FILES_DIR), name, job.spec.work.packing, watch) {
                Ok(artifact) => uploaded.push(artifact),
                Err(error) => {
                    _ = self.store.at(&folder).remove_folder();
                    return Err(error);
                }
            }
        }
        Ok(uploaded)
    }

    /// Reads the progress file. Returns `None` if it is missing, unreadable or empty.
    fn read_progress(&self) -> Result<Option<Vec<u8>>> {
        for name in [PROGRESS_FILE, FILES_DIR] {
            files::refuse_links(self.work_dir, &Path::new(CHECKPOINT_HOME).join(name))?;
        }
        let path = self.path(PROGRESS_FILE);
        let Ok(metadata) = path.metadata() else { return Ok(None) };
        if !metadata.is_file() {
            return Ok(None);
        }
        if metadata.len() > MAX_PROGRESS_BYTES {
            let message = format!("the progress file is over the limit of 64 KiB; list large files in {FILES_KEY}");
            return Err(Error::usage(message));
        }
        Ok(fs::read(path).ok().filter(|bytes| !bytes.is_empty()))
    }
}

fn listed_files(progress: &Value) -> Result<Vec<Key>> {
    let Some(list) = progress.get(FILES_KEY) else { return Ok(Vec::new()) };
    let names: Vec<Key> = serde_json::from_value(list.clone()).context(FILES_KEY)?;
    if names.len() > MAX_FILES {
        return Err(Error::usage(format!("{FILES_KEY} is over the limit of {MAX_FILES} files")));
    }
    Ok(names)
}

fn folder_of(job: &RemoteJob, token: u32, sequence: u64) -> Option<Key> {
    let attempt = job.state.attempts.iter().find(|attempt| attempt.token == token)?;
    Some(job.spec.folder_of(attempt).join(&format!("checkpoint-{sequence}")))
}
