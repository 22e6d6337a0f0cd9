//! The slots that workspaces live in, and who has each.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use super::{
    LOCK, Workspace, WorkspaceUse,
    checkout::Checkout,
    confinement::{HomeLayout, SandboxBuilder},
    settled::Settled,
    sweep,
    tripwire::Tripwire,
};
use crate::{
    error::{Cause, Error, Result},
    model::{
        base::{
            diff::Candidate,
            ids::{Digest, short},
            time::{Period, Time},
        },
        terms::policy::WorkspacePolicy,
    },
    sys::{cancel::Cancel, clock, files, git::Repo, lock::Lock, places},
};

/// Names the campaign that last took a slot.
const USER: &str = "user";

/// A supervisor needs ten seconds at most to end all that it started.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Pool<'a> {
    pub repo: &'a Repo,
    pub policy: &'a WorkspacePolicy,
    /// Nothing starts that could run past it.
    pub deadline: Option<Time>,
    /// The branch of the campaign that it serves.
    branch: Option<String>,
    pub state_dir: PathBuf,
    pub tripwire: Tripwire<'a>,
    pub(super) sandbox_builder: Option<SandboxBuilder>,
    root: PathBuf,
    /// The user's own ignore rules, from outside the tree.
    pub(super) user_excludes: Vec<u8>,
    /// Tags in `packed-refs` form, for builds that take their version from `git describe`.
    pub(super) tags: Vec<u8>,
    pub(super) settled: Settled,
}

impl<'a> Pool<'a> {
    pub fn new(
        repo: &'a Repo,
        policy: &'a WorkspacePolicy,
        branch: Option<&str>,
        agent_homes: &[&HomeLayout],
    ) -> Result<Self> {
        repo.settle_identity()?;
        Self::within(repo.state_dir()?, repo, policy, branch, agent_homes)
    }

    pub fn within(
        state_dir: PathBuf,
        repo: &'a Repo,
        policy: &'a WorkspacePolicy,
        branch: Option<&str>,
        agent_homes: &[&HomeLayout],
    ) -> Result<Self> {
        let sandbox_builder = SandboxBuilder::new(repo, policy, &state_dir, agent_homes)?;
        Self::confined_by(sandbox_builder, state_dir, repo, policy, branch)
    }

    /// A pool that only saves what an earlier run left, and so needs no sandbox.
    pub fn for_salvage(repo: &'a Repo, policy: &'a WorkspacePolicy, branch: &str) -> Result<Self> {
        repo.settle_identity()?;
        Self::confined_by(None, repo.state_dir()?, repo, policy, Some(branch))
    }

    fn confined_by(
        sandbox_builder: Option<SandboxBuilder>,
        state_dir: PathBuf,
        repo: &'a Repo,
        policy: &'a WorkspacePolicy,
        branch: Option<&str>,
    ) -> Result<Self> {
        let default_excludes = || places::expand("$XDG_CONFIG_HOME/git/ignore");
        let global = repo.config(&["--type=path", "core.excludesFile"])?.map(PathBuf::from).or_else(default_excludes);
        let sources = global.into_iter().chain([repo.common_dir.join("info/exclude")]);
        let user_excludes = bstr::join("\n", sources.filter_map(|path| fs::read(path).ok()));
        let tags = repo.git(["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags/"]).bytes()?;
        // What one policy's setup installed must not serve another's gates.
        let contents = serde_json::json!([policy.setup, policy.copy, policy.ignore, policy.python_env]);
        let root = state_dir.join("workspaces").join(short(&Digest::of(contents.to_string())));
        files::create_private_dir(&root)?;
        let tripwire = Tripwire::set(repo, branch, sandbox_builder.is_some())?;
        let branch = branch.map(str::to_owned);
        Ok(Self {
            repo,
            policy,
            deadline: None,
            branch,
            state_dir,
            tripwire,
            sandbox_builder,
            root,
            user_excludes,
            tags,
            settled: Settled::default(),
        })
    }

    pub fn is_sandboxed(&self) -> bool {
        self.sandbox_builder.is_some()
    }

    /// Takes the first free workspace, saving any work that a killed driver left in it.
    pub fn take(&self, purpose: WorkspaceUse, cancel: &Cancel) -> Result<Workspace<'_>> {
        let name = match purpose {
            WorkspaceUse::Implement => "agent",
            WorkspaceUse::Gate => "gate",
            WorkspaceUse::Read => "reader",
        };
        for number in 1.. {
            let Some(workspace) = self.claim(self.root.join(format!("{name}-{number}")), purpose, cancel)? else {
                continue;
            };
            workspace.save()?;
            files::write(&workspace.slot.join(USER), self.branch.as_deref().unwrap_or_default())?;
            return Ok(workspace);
        }
        unreachable!("there is always a next slot")
    }

    fn claim(&self, slot: PathBuf, purpose: WorkspaceUse, cancel: &Cancel) -> Result<Option<Workspace<'_>>> {
        let _turn = Lock::wait(&self.state_dir.join("workspaces.flock"))?;
        let Some(lock) = Lock::attempt(&slot.join(LOCK))? else { return Ok(None) };
        lock.share()?;
        let checkout = Checkout::of(self.repo, &slot, lock)?;
        Ok(Some(Workspace { pool: self, purpose, slot, checkout, filled: Mutex::default(), cancel: cancel.clone() }))
    }

    /// Waits for whatever a dead driver of this campaign left running to end, and saves the work that it had in hand.
    pub fn salvage(&self) -> Result<Vec<Candidate>> {
        let (started, mut saved) = (Instant::now(), Vec::new());
        let was_ours = |slot: &Path| fs::read_to_string(slot.join(USER)).ok() == self.branch;
        // An edit to the setup since then gives this pool other slots than that run had.
        for slot in sweep::slots(&self.state_dir) {
            while was_ours(&slot) {
                if let Some(workspace) = self.claim(slot.clone(), WorkspaceUse::Implement, &Cancel::default())? {
                    saved.extend(workspace.save()?.map(|saved| saved.candidate));
                    break;
                } else if started.elapsed() > PATIENCE {
                    return Err(Error::environment(format!(
                        "a process of the last run is still at work in {}",
                        slot.display()
                    ))
                    .hint("end it, and run the command again"));
                }
                thread::sleep(Duration::from_millis(20));
            }
        }
        Ok(saved)
    }

    /// Fails if something that may take this long could not be seen to its end.
    pub fn check_deadline(&self, timeout: Period) -> Result<()> {
        match self.deadline.filter(|deadline| clock::now().after(timeout.0) > *deadline) {
            Some(deadline) => Err(Error::new(
                Cause::Deadline,
                format!("a step that may take {timeout} could pass the deadline, {deadline}"),
            )),
            None => Ok(()),
        }
    }
}
