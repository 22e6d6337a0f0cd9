//! The repository that holds the jobs. Every write is a push that names the value it expects, even to a local
//! repository: a lock of ours, held by a frozen worker, would stop all the others.

use std::{collections::BTreeMap, sync::Mutex, thread, time::Duration};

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

/// The subject of a commit that the next one replaces.
const PASSING: &str = "Heartbeat";
const STATE: &str = "state.json";

/// Records are small, so a call that takes this long is stuck.
const RECORD_DEADLINE: Period = Period::minutes(2);
const FETCH_ROUNDS: usize = 8;
const REFUSALS: u32 = 4;

pub struct Queue<'r> {
    /// Holds the objects on their way in and out. None of its refs is used.
    pub repo: &'r Repo,
    pub address: Address,
    known: Mutex<BTreeMap<CommitId, RemoteJob>>,
}

#[derive(Default)]
pub struct Board {
    /// Oldest first.
    pub jobs: Vec<RemoteJob>,
    pub unreadable: Vec<Error>,
}

/// A change to a job.
pub struct Step {
    pub state: State,
    pub report: Option<Signed<JobResult>>,
    pub subject: String,
}

impl Step {
    pub fn new(state: State, subject: impl Into<String>) -> Self {
        Self { state, report: None, subject: subject.into() }
    }

    /// One that leaves nothing in the history.
    pub fn passing(state: State) -> Self {
        Self::new(state, PASSING)
    }

    /// Nothing, if `change` leaves the state as it is.
    pub fn of(job: &RemoteJob, subject: &str, change: impl FnOnce(&mut State)) -> Option<Self> {
        let mut state = job.state.clone();
        change(&mut state);
        (state != job.state).then(|| Self::new(state, subject))
    }
}

impl<'r> Queue<'r> {
    pub fn new(repo: &'r Repo, address: Address) -> Self {
        Self { repo, address, known: Mutex::default() }
    }

    fn list(&self, pattern: &str) -> Result<BTreeMap<String, CommitId>> {
        let listing = self.repo.git(["ls-remote", "--refs", &self.address.0, pattern]).deadline(RECORD_DEADLINE).text();
        let listing = listing.map_err(|error| self.address.failure("read the jobs in", &error.message))?;
        Ok(parse_refs(&listing)
            .into_iter()
            .filter(|(name, _)| name.starts_with(pattern.trim_end_matches('*')))
            .collect())
    }

    /// The refs that match, with their objects at hand. One that moves meanwhile is listed and fetched again.
    pub(super) fn tips(&self, pattern: &str) -> Result<BTreeMap<String, CommitId>> {
        let has_ended = |tip: &CommitId| self.known().get(tip).is_some_and(|job| job.state.has_ended());
        let is_here = |tip: &CommitId| has_ended(tip) || self.repo.objects().has(tip);
        let (mut found, mut failure) = (BTreeMap::new(), None);
        for _ in 0..FETCH_ROUNDS {
            let mut listed = self.list(pattern)?;
            listed.retain(|name, _| !found.contains_key(name));
            let missing: Vec<&str> = listed.iter().filter(|(_, tip)| !is_here(tip)).map(|(name, _)| &**name).collect();
            if !missing.is_empty() {
                // These commits share no history with any local ref, so there is nothing to negotiate.
                let call = Git::new(&self.repo.git_dir, None).settings(&["fetch.negotiationAlgorithm=noop"]);
                let call =
                    call.args(["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--refmap=", "--stdin"]);
                let call = call.args(["--no-recurse-submodules", &self.address.0]).deadline(RECORD_DEADLINE);
                failure = call.input(missing.join("\n")).run().err();
            }
            found.extend(listed.extract_if(.., |_, tip| is_here(tip)));
            if listed.is_empty() {
                return Ok(found);
            }
        }
        Err(self.address.failure("fetch from", &failure.map_or("its refs keep moving".into(), |error| error.message)))
    }

    /// Moves, creates or deletes a ref. Gives false if it was not at `old`.
    pub(super) fn swap(&self, name: &str, old: Option<&CommitId>, new: Option<&CommitId>) -> Result<bool> {
        let [from, to] = [old, new].map(|id| id.map_or("", |id| id));
        let mut words = String::new();
        for tried in 0..REFUSALS {
            let flags = ["--quiet", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"];
            let call = self.repo.git(["push", &format!("--force-with-lease={name}:{from}")]).args(flags);
            let mut call = call.args([&self.address.0, &format!("{to}:{name}")]);
            if !name.starts_with(SOURCES) {
                call = call.deadline(RECORD_DEADLINE);
            }
            let output = call.output()?;
            if output.status.success() {
                return Ok(true);
            }
            // A push can land although its answer is lost, and fail although nobody was ahead of it.
            match self.list(name)?.get(name) {
                now if now == new => return Ok(true),
                now if now != old => return Ok(false),
                _ => words = output.stderr.to_str_lossy().into_owned(),
            }
            thread::sleep(Duration::from_millis((25 << tried) + clock::random() % 50));
        }
        Err(self.address.failure("write to", &words))
    }

    fn known(&self) -> std::sync::MutexGuard<'_, BTreeMap<CommitId, RemoteJob>> {
        locked(&self.known)
    }

    pub(super) fn file(&self, tip: &CommitId, name: &str) -> Result<Option<Vec<u8>>> {
        let objects = self.repo.objects();
        objects.lookup(&objects.commit(tip)?.tree, name)?.map(|blob| objects.record(blob)).transpose()
    }

    fn read(&self, name: &str, tip: &CommitId) -> Result<RemoteJob> {
        let (id, file) = (name.trim_start_matches(JOBS), |name: &str| self.file(tip, name));
        let damaged = |what: &str| Error::environment(what).hint("delete its ref, and submit it again");
        let stored = || {
            let spec = Signed::read("spec", file)?.ok_or_else(|| damaged("it has no spec"))?;
            let state = record::decode(&file(STATE)?.ok_or_else(|| damaged("it has no state"))?)?;
            Ok(RemoteJob { tip: tip.clone(), spec, state, report: Signed::read("result", file)? })
        };
        let known = self.known().get(tip).cloned();
        let job = known.map_or_else(stored, Ok).and_then(|job: RemoteJob| {
            let is_its_own =
                **job.id() == *id && job.report.as_ref().is_none_or(|report| report.spec == job.spec.digest());
            if is_its_own { Ok(job) } else { Err(damaged("it holds the records of another job")) }
        });
        job.map_err(|error| error.within(format!("job {id}")))
    }

    pub fn board(&self) -> Result<Board> {
        let mut board = Board::default();
        for (name, tip) in self.tips(&format!("{JOBS}*"))? {
            match self.read(&name, &tip) {
                Ok(job) => board.jobs.push(job),
                Err(error) => board.unreadable.push(error),
            }
        }
        board.jobs.sort_by_key(|job| job.spec.submitted_at);
        *self.known() = board.jobs.iter().map(|job| (job.tip.clone(), job.clone())).collect();
        Ok(board)
    }

    pub fn look_for(&self, id: &JobId) -> Result<Option<RemoteJob>> {
        let name = format!("{JOBS}{id}");
        self.tips(&name)?.get(&name).map(|tip| self.read(&name, tip)).transpose()
    }

    pub fn job(&self, id: &JobId) -> Result<RemoteJob> {
        self.look_for(id)?.ok_or_else(|| self.no_job(id))
    }

    fn no_job(&self, id: &str) -> Error {
        Error::usage(format!("there is no job {id:?} in {}", self.address))
            .hint("`git autopilot job status` lists the jobs")
    }

    /// By its id, or the start of it.
    pub fn named(&self, start: &str) -> Result<RemoteJob> {
        let names = self.list(&format!("{JOBS}*"))?;
        let ids = names.keys().filter_map(|name| name.trim_start_matches(JOBS).parse::<JobId>().ok());
        let ids: Vec<JobId> = ids.filter(|id| id.starts_with(start) && !start.is_empty()).collect();
        match (ids.iter().find(|id| ***id == *start), &ids[..]) {
            (Some(id), _) | (None, [id]) => self.job(id),
            (None, []) => Err(self.no_job(start)),
            _ => Err(Error::usage(format!("{start:?} could be {}", some_of(&ids, 5))).hint("give more of the id")),
        }
    }

    pub(super) fn commit(&self, base: Option<&CommitId>, edits: &Edits, subject: &str) -> Result<CommitId> {
        let objects = self.repo.objects();
        let last = base.map(|base| objects.commit(base)).transpose()?;
        let parent = last.as_ref().filter(|last| last.subject() == PASSING).map_or(base, |last| last.parents.first());
        let tree = objects.edit_tree(last.as_ref().map(|last| &last.tree), edits)?;
        objects.write_commit(&tree, &Vec::from_iter(parent), &self.repo.bookkeeper(), subject)
    }

    /// Sends the commit, and then the job. Gives nothing if its id is taken.
    pub fn add(&self, spec: Signed<Spec>) -> Result<Option<RemoteJob>> {
        let source = format!("{SOURCES}{}", spec.commit);
        self.swap(&source, None, Some(&spec.commit)).map_err(|error| match self.repo.is_shallow() {
            true => error.hint("a shallow clone cannot send a commit's history: run `git fetch --unshallow`"),
            false => error,
        })?;
        let (mut files, state) = (spec.files("spec"), State::default());
        files.insert(STATE.into(), Some(record::encode(&state)));
        let tip = self.commit(None, &files, "Submit")?;
        Ok(self.swap(&format!("{JOBS}{}", spec.id), None, Some(&tip))?.then_some(RemoteJob {
            tip,
            spec,
            state,
            report: None,
        }))
    }

    /// Applies `decide` to the job as it really is, again whenever someone else was first. Gives whether it did.
    pub fn update(&self, job: &mut RemoteJob, mut decide: impl FnMut(&RemoteJob) -> Option<Step>) -> Result<bool> {
        while let Some(Step { state, report, subject }) = decide(job) {
            let mut files = report.as_ref().map(|report| report.files("result")).unwrap_or_default();
            files.insert(STATE.into(), Some(record::encode(&state)));
            let tip = self.commit(Some(&job.tip), &files, &subject)?;
            if self.swap(&format!("{JOBS}{}", job.id()), Some(&job.tip), Some(&tip))? {
                (job.tip, job.state, job.report) = (tip, state, report.or(job.report.take()));
                return Ok(true);
            }
            *job = self.again(job)?;
        }
        Ok(false)
    }

    /// The job as it is now. What was checked of its spec still holds.
    pub fn again(&self, job: &RemoteJob) -> Result<RemoteJob> {
        let replaced = || Error::usage(format!("job {} was replaced by another of that id", job.id()));
        Some(self.job(job.id())?).filter(|now| now.spec.bytes == job.spec.bytes).ok_or_else(replaced)
    }
}
