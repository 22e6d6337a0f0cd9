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
            RemoteJob, JobChange,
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

pub struct Checkpoints<'a> {
    lease: &'a Lease<'a>,
    store: &'a Location,
    work_dir: &'a Path,
    /// Rises with every try, since one that seemed to fail may have become durable.
    sequence: u64,
    /// The progress that was last saved.
    saved: Vec<u8>,
    complaint: String,
}

impl<'a> Checkpoints<'a> {
    /// Lays out the last durable checkpoint for the command.
    pub fn restore(lease: &'a Lease<'a>, store: &'a Location, work_dir: &'a Path, watch: Watch) -> Result<Self> {
        let (last, home) = (lease.job().state.checkpoint, work_dir.join(CHECKPOINT_HOME));
        files::remove(&home)?;
        files::create_private_dir(&home.join(FILES_DIR))?;
        for file in last.iter().flat_map(|last| &last.files) {
            artifacts::get(store, file, &home.join(FILES_DIR), false, watch)
                .map_err(|error| error.within("the checkpoint"))?;
        }
        let given =
            last.as_ref().map_or(json!({}), |last| json!({ "sequence": last.sequence, "progress": last.progress }));
        files::write(&home.join(RESUME_FILE), format!("{given}\n"))?;
        let (saved, complaint) = Default::default();
        Ok(Self { lease, store, work_dir, sequence: last.map_or(0, |last| last.sequence), saved, complaint })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.work_dir.join(CHECKPOINT_HOME).join(name)
    }

    /// Each under our name, and under dev-autopilot's.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let variables = [
            ("CHECKPOINT_FILE", self.path(RESUME_FILE).display().to_string()),
            ("PROGRESS_FILE", self.path(PROGRESS_FILE).display().to_string()),
            ("CHECKPOINT_DIR", self.path(FILES_DIR).display().to_string()),
            ("RESUME_SEQUENCE", self.lease.attempt.resumed_from.map_or("-1".into(), |sequence| sequence.to_string())),
            ("WORKDIR", self.work_dir.display().to_string()),
        ];
        let both = |(name, value): (&str, String)| {
            ["", "DEV_"].map(|start| (format!("{start}AUTOPILOT_{name}"), value.clone()))
        };
        variables.into_iter().flat_map(both).collect()
    }

    /// Makes new progress durable. If that fails, the job goes on and the checkpoint before it stands.
    pub fn save(&mut self, watch: Watch) {
        let outcome = self.try_to_save(Watch { cancel: &self.lease.lost, ..watch });
        self.lease.enter(Phase::Running);
        if let Err(Error { message, .. }) = outcome
            && message != self.complaint
            && !self.lease.lost.is_set()
        {
            (watch.notice)(&format!("no checkpoint was saved: {message}"));
            self.complaint = message;
        }
    }

    fn try_to_save(&mut self, watch: Watch) -> Result<()> {
        let Some(bytes) = self.read_progress()?.filter(|bytes| *bytes != self.saved) else { return Ok(()) };
        let progress: Value =
            serde_json::from_str(&files::decode_text(&bytes)?).context("the progress file is not JSON")?;
        let names: Vec<Key> =
            serde_json::from_value(progress.get(FILES_KEY).cloned().unwrap_or(json!([]))).context(FILES_KEY)?;
        if names.len() > MAX_FILES {
            return Err(Error::usage(format!("{FILES_KEY} is over the limit of {MAX_FILES} files")));
        }
        self.lease.enter(Phase::Checkpointing);
        self.sequence = self.sequence.saturating_add(1);
        let (job, token) = (self.lease.job(), self.lease.attempt.token);
        let folder = folder_of(&job, token, self.sequence).expect("this attempt is one of the job's");
        let upload =
            |name| artifacts::put(self.store, &folder, &self.path(FILES_DIR), name, job.spec.work.packing, watch);
        let files: Result<Vec<Artifact>> = names.iter().map(upload).collect();
        let files = files.inspect_err(|_| _ = self.store.at(&folder).remove_folder())?;
        let checkpoint = Checkpoint { sequence: self.sequence, token, at: clock::now(), progress, files };
        self.lease.write(|mut state| {
            state.record(&checkpoint);
            JobChange::heartbeat(state)
        })?;
        self.saved = bytes;
        let superseded = job.state.checkpoint.as_ref().filter(|last| !last.files.is_empty());
        // The folder is worked out and not read from the state, which is not signed.
        let folder = superseded.and_then(|last| folder_of(&job, last.token, last.sequence));
        folder.iter().for_each(|folder| _ = self.store.at(folder).remove_folder());
        Ok(())
    }

    fn read_progress(&self) -> Result<Option<Vec<u8>>> {
        for name in [PROGRESS_FILE, FILES_DIR] {
            files::refuse_links(self.work_dir, &Path::new(CHECKPOINT_HOME).join(name))?;
        }
        let path = self.path(PROGRESS_FILE);
        match path.metadata().ok().filter(fs::Metadata::is_file) {
            Some(file) if file.len() > MAX_PROGRESS_BYTES => Err(Error::usage(format!(
                "the progress file is over the limit of 64 KiB; list large files in {FILES_KEY}"
            ))),
            file => Ok(file.and_then(|_| fs::read(path).ok()).filter(|bytes| !bytes.is_empty())),
        }
    }
}

fn folder_of(job: &RemoteJob, token: u32, sequence: u64) -> Option<Key> {
    let attempt = job.state.attempts.iter().find(|attempt| attempt.token == token)?;
    Some(job.spec.folder_of(attempt).join(&format!("checkpoint-{sequence}")))
}
