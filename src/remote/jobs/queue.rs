//! The repository that holds the jobs. Every write is a push that names the value it expects, even to a local
//! repository: a lock of ours, held by a frozen worker, would stop all the others.

use std::{collections::BTreeMap, process::Output, sync::Mutex, thread, time::Duration};

use bstr::ByteSlice;

use super::{
    Address, RemoteJob, Signed,
    spec::{JobResult, Spec},
    state::State,
};
use crate::{
    error::{Error, Result},
    model::base::{
        ids::{CommitId, JobId},
        record,
        refs::{JOBS, SOURCES},
        text::some_of,
        time::Period,
    },
    sys::{
        clock,
        git::{Edits, Git, Repo, parse_refs},
        threads::locked,
    },
};

/// A commit with this subject is replaced by the next one.
const HEARTBEAT_SUBJECT: &str = "Heartbeat";
const STATE_FILE: &str = "state.json";

/// Records are small, so a call that takes this long is stuck.
const RECORD_DEADLINE: Period = Period::minutes(2);
const MAX_FETCH_ROUNDS: usize = 8;
const MAX_PUSH_TRIES: u32 = 4;

/// A connection to the repository that holds the jobs.
pub struct Queue<'r> {
    /// Holds the objects on their way in and out. None of its refs is used.
    pub repo: &'r Repo,
    pub address: Address,
    /// The jobs of the last board, by their tips, so that an unchanged job is not read again.
    cached_jobs: Mutex<BTreeMap<CommitId, RemoteJob>>,
}

/// All the jobs in a queue.
#[derive(Default)]
pub struct Board {
    /// Oldest first.
    pub jobs: Vec<RemoteJob>,
    pub unreadable: Vec<Error>,
}

/// A change to a job.
pub struct JobChange {
    pub state: State,
    pub report: Option<Signed<JobResult>>,
    pub subject: String,
}

impl JobChange {
    pub fn new(state: State, subject: impl Into<String>) -> Self {
        Self { state, report: None, subject: subject.into() }
    }

    /// Creates a change that leaves nothing in the history, since the next one replaces its commit.
    pub fn heartbeat(state: State) -> Self {
        Self::new(state, HEARTBEAT_SUBJECT)
    }

    /// Applies `edit` to a copy of the job's state. Returns `None` if that changes nothing.
    pub fn of(job: &RemoteJob, subject: &str, edit: impl FnOnce(&mut State)) -> Option<Self> {
        let mut state = job.state.clone();
        edit(&mut state);
        if state == job.state {
            return None;
        }
        Some(Self::new(state, subject))
    }
}

impl<'r> Queue<'r> {
    pub fn new(repo: &'r Repo, address: Address) -> Self {
        Self { repo, address, cached_jobs: Mutex::default() }
    }

    /// Lists the refs that match a name, which may end in `*`.
    fn list_refs(&self, pattern: &str) -> Result<BTreeMap<String, CommitId>> {
        let call = self.repo.git(["ls-remote", "--refs", &self.address.0, pattern]).deadline(RECORD_DEADLINE);
        let listing = call.text().map_err(|error| self.address.failure("read the jobs in", &error.message))?;

        // Git also matches the pattern against the ends of longer names.
        let mut refs = parse_refs(&listing);
        refs.retain(|name, _| name.starts_with(pattern.trim_end_matches('*')));
        Ok(refs)
    }

    /// Lists the refs that match, and fetches their commits. A ref that moves meanwhile is listed and fetched again.
    pub(super) fn fetch_tips(&self, pattern: &str) -> Result<BTreeMap<String, CommitId>> {
        let mut fetched = BTreeMap::new();
        let mut last_failure = None;
        for _ in 0..MAX_FETCH_ROUNDS {
            let mut pending = self.list_refs(pattern)?;
            pending.retain(|name, _| !fetched.contains_key(name));

            let missing: Vec<&str> =
                pending.iter().filter(|(_, tip)| self.needs_fetching(tip)).map(|(name, _)| name.as_str()).collect();
            if !missing.is_empty() {
                last_failure = self.fetch_refs(&missing).err();
            }
            fetched.extend(pending.extract_if(.., |_, tip| !self.needs_fetching(tip)));
            if pending.is_empty() {
                return Ok(fetched);
            }
        }
        let reason = match &last_failure {
            Some(error) => &error.message,
            None => "its refs keep moving",
        };
        Err(self.address.failure("fetch from", reason))
    }

    fn needs_fetching(&self, tip: &CommitId) -> bool {
        // A job that has ended is read from the cache, so its objects may have been pruned.
        let is_cached_for_good = locked(&self.cached_jobs).get(tip).is_some_and(|job| job.state.has_ended());
        !is_cached_for_good && !self.repo.objects().has(tip)
    }

    fn fetch_refs(&self, names: &[&str]) -> Result<()> {
        // These commits share no history with any local ref, so there is nothing to negotiate.
        Git::new(&self.repo.git_dir, None)
            .settings(&["fetch.negotiationAlgorithm=noop"])
            .args(["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--refmap=", "--stdin"])
            .args(["--no-recurse-submodules", &self.address.0])
            .deadline(RECORD_DEADLINE)
            .input(names.join("\n"))
            .run()
    }

    /// Moves, creates or deletes a ref. Returns false if the ref was not at `old`.
    pub(super) fn swap_ref(&self, name: &str, old: Option<&CommitId>, new: Option<&CommitId>) -> Result<bool> {
        let mut last_stderr = String::new();
        for earlier_tries in 0..MAX_PUSH_TRIES {
            let output = self.push(name, old, new)?;
            if output.status.success() {
                return Ok(true);
            }

            // A push can land although its answer is lost, and fail although nobody was ahead of it.
            let refs = self.list_refs(name)?;
            let current = refs.get(name);
            if current == new {
                return Ok(true);
            }
            if current != old {
                return Ok(false);
            }
            last_stderr = output.stderr.to_str_lossy().into_owned();
            let backoff_ms = (25 << earlier_tries) + clock::random() % 50;
            thread::sleep(Duration::from_millis(backoff_ms));
        }
        Err(self.address.failure("write to", &last_stderr))
    }

    fn push(&self, name: &str, old: Option<&CommitId>, new: Option<&CommitId>) -> Result<Output> {
        // To git, an empty value stands for a ref that does not exist.
        let old = old.map(CommitId::to_string).unwrap_or_default();
        let new = new.map(CommitId::to_string).unwrap_or_default();
        let mut call = self
            .repo
            .git(["push", &format!("--force-with-lease={name}:{old}")])
            .args(["--quiet", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"])
            .args([&self.address.0, &format!("{new}:{name}")]);
        // A job's source comes with its history, which may be large.
        if !name.starts_with(SOURCES) {
            call = call.deadline(RECORD_DEADLINE);
        }
        call.output()
    }

    pub(super) fn read_file(&self, tip: &CommitId, name: &str) -> Result<Option<Vec<u8>>> {
        let objects = self.repo.objects();
        let tree = objects.commit(tip)?.tree;
        match objects.lookup(&tree, name)? {
            Some(blob) => Ok(Some(objects.record(blob)?)),
            None => Ok(None),
        }
    }

    fn read_job(&self, ref_name: &str, tip: &CommitId) -> Result<RemoteJob> {
        let id = ref_name.trim_start_matches(JOBS);
        self.read_job_with_id(id, tip).map_err(|error| error.within(format!("job {id}")))
    }

    fn read_job_with_id(&self, id: &str, tip: &CommitId) -> Result<RemoteJob> {
        let cached = locked(&self.cached_jobs).get(tip).cloned();
        let job = match cached {
            Some(job) => job,
            None => self.read_records(tip)?,
        };
        let has_this_id = **job.id() == *id;
        if !has_this_id || job.report.as_ref().is_some_and(|report| report.spec != job.spec.digest()) {
            return Err(damaged_job("it holds the records of another job"));
        }
        Ok(job)
    }

    fn read_records(&self, tip: &CommitId) -> Result<RemoteJob> {
        let Some(spec) = Signed::read("spec", |name| self.read_file(tip, name))? else {
            return Err(damaged_job("it has no spec"));
        };
        let Some(state_bytes) = self.read_file(tip, STATE_FILE)? else {
            return Err(damaged_job("it has no state"));
        };
        let state = record::decode(&state_bytes)?;
        let report = Signed::read("result", |name| self.read_file(tip, name))?;
        Ok(RemoteJob { tip: tip.clone(), spec, state, report })
    }

    /// Reads every job.
    pub fn board(&self) -> Result<Board> {
        let mut board = Board::default();
        for (name, tip) in self.fetch_tips(&format!("{JOBS}*"))? {
            match self.read_job(&name, &tip) {
                Ok(job) => board.jobs.push(job),
                Err(error) => board.unreadable.push(error),
            }
        }
        board.jobs.sort_by_key(|job| job.spec.submitted_at);
        *locked(&self.cached_jobs) = board.jobs.iter().map(|job| (job.tip.clone(), job.clone())).collect();
        Ok(board)
    }

    pub fn look_for(&self, id: &JobId) -> Result<Option<RemoteJob>> {
        let name = format!("{JOBS}{id}");
        match self.fetch_tips(&name)?.get(&name) {
            Some(tip) => Ok(Some(self.read_job(&name, tip)?)),
            None => Ok(None),
        }
    }

    pub fn job(&self, id: &JobId) -> Result<RemoteJob> {
        self.look_for(id)?.ok_or_else(|| self.no_such_job(id))
    }

    fn no_such_job(&self, id: &str) -> Error {
        Error::usage(format!("there is no job {id:?} in {}", self.address))
            .hint("`git autopilot job status` lists the jobs")
    }

    /// Finds a job by its id, or by the start of its id.
    pub fn named(&self, start: &str) -> Result<RemoteJob> {
        let refs = self.list_refs(&format!("{JOBS}*"))?;
        let matching: Vec<JobId> = refs
            .keys()
            .filter_map(|name| name.trim_start_matches(JOBS).parse::<JobId>().ok())
            .filter(|id| !start.is_empty() && id.starts_with(start))
            .collect();
        if let Some(exact) = matching.iter().find(|id| ***id == *start) {
            return self.job(exact);
        }
        match &matching[..] {
            [] => Err(self.no_such_job(start)),
            [only] => self.job(only),
            _ => Err(Error::usage(format!("{start:?} could be {}", some_of(&matching, 5))).hint("give more of the id")),
        }
    }

    /// Commits edits on top of `base`. If `base` is a heartbeat, the new commit takes its place in the history.
    pub(super) fn commit(&self, base: Option<&CommitId>, edits: &Edits, subject: &str) -> Result<CommitId> {
        let objects = self.repo.objects();
        let mut base_tree = None;
        let mut parents = Vec::new();
        let base_commit;
        if let Some(base) = base {
            base_commit = objects.commit(base)?;
            base_tree = Some(&base_commit.tree);
            if base_commit.subject() == HEARTBEAT_SUBJECT {
                parents.extend(base_commit.parents.first());
            } else {
                parents.push(base);
            }
        }
        let tree = objects.edit_tree(base_tree, edits)?;
        objects.write_commit(&tree, &parents, &self.repo.record_author(), subject)
    }

    /// Sends the job's commit, and then the job. Returns `None` if its id is taken.
    pub fn add(&self, spec: Signed<Spec>) -> Result<Option<RemoteJob>> {
        let source_ref = format!("{SOURCES}{}", spec.commit);
        if let Err(error) = self.swap_ref(&source_ref, None, Some(&spec.commit)) {
            if self.repo.is_shallow() {
                return Err(error.hint("a shallow clone cannot send a commit's history: run `git fetch --unshallow`"));
            }
            return Err(error);
        }

        let state = State::default();
        let mut files = spec.files("spec");
        files.insert(STATE_FILE.into(), Some(record::encode(&state)));
        let tip = self.commit(None, &files, "Submit")?;
        if !self.swap_ref(&format!("{JOBS}{}", spec.id), None, Some(&tip))? {
            return Ok(None);
        }
        Ok(Some(RemoteJob { tip, spec, state, report: None }))
    }

    /// Writes the change that `decide` returns for the job, and reports whether there was one.
    /// Whenever someone else wrote first, the job is read again and `decide` is asked again.
    pub fn update(&self, job: &mut RemoteJob, mut decide: impl FnMut(&RemoteJob) -> Option<JobChange>) -> Result<bool> {
        while let Some(JobChange { state, report, subject }) = decide(job) {
            let mut files = report.as_ref().map(|report| report.files("result")).unwrap_or_default();
            files.insert(STATE_FILE.into(), Some(record::encode(&state)));
            let tip = self.commit(Some(&job.tip), &files, &subject)?;

            if self.swap_ref(&format!("{JOBS}{}", job.id()), Some(&job.tip), Some(&tip))? {
                job.tip = tip;
                job.state = state;
                if report.is_some() {
                    job.report = report;
                }
                return Ok(true);
            }
            *job = self.reload(job)?;
        }
        Ok(false)
    }

    /// Returns the job as it is now. It fails if the spec differs, so any check of the spec still holds.
    pub fn reload(&self, job: &RemoteJob) -> Result<RemoteJob> {
        let current = self.job(job.id())?;
        if current.spec.bytes != job.spec.bytes {
            return Err(Error::usage(format!("job {} was replaced by another of that id", job.id())));
        }
        Ok(current)
    }
}

fn damaged_job(problem: &str) -> Error {
    Error::environment(problem).hint("delete its ref, and submit it again")
}
