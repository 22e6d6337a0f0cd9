//! Pooled directories in which agents and gates run, away from the user's checkout.

mod checkout;
pub mod confinement;
mod contents;
mod environment;
mod settled;
mod setup;
mod submodules;
pub mod sweep;
mod tripwire;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, Instant},
};

use checkout::Checkout;
use serde::{Deserialize, Serialize};
use settled::Settled;
use tripwire::Tripwire;

use crate::{
    error::{Context, Error, Exit, Result},
    model::{
        diff::Candidate,
        gate::Gate,
        ids::{CommitId, Digest, TreeId, short},
        policy::WorkspacePolicy,
        record,
        time::{Period, Time},
    },
    sys::{
        cancel::Cancel,
        clock, files,
        git::{Git, Repo, path_from, records},
        lock::Lock,
        process::{self, Environment, Fence, Finished, Launch, Sign},
        redact::Redactor,
        sandbox::Sandbox,
    },
};

/// Each use has workspaces of its own, so nothing that an implementer leaves can reach a gate or a reviewer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Implement,
    Gate,
    Read,
}

pub struct Pool<'a> {
    pub repo: &'a Repo,
    pub policy: &'a WorkspacePolicy,
    /// Nothing starts that could run past it.
    pub deadline: Option<Time>,
    /// The branch of the campaign that it serves.
    branch: Option<String>,
    pub state_dir: PathBuf,
    pub tripwire: Tripwire<'a>,
    sandbox: Option<Sandbox>,
    root: PathBuf,
    /// The user's own ignore rules, from outside the tree.
    user_excludes: Vec<u8>,
    /// Tags in `packed-refs` form, for builds that take their version from `git describe`.
    tags: Vec<u8>,
    settled: Settled,
}

pub struct Workspace<'a> {
    pool: &'a Pool<'a>,
    purpose: Use,
    /// Holds the files, and beside them what we know of them.
    slot: PathBuf,
    checkout: Checkout,
    /// The tree of the last fill.
    filled: Mutex<Option<TreeId>>,
    pub cancel: Cancel,
}

const UNSAVED: &str = "unsaved.json";
const LOCK: &str = "lock";
/// Names the campaign that last took a slot.
const USER: &str = "user";

/// A supervisor needs ten seconds at most to end all that it started.
const PATIENCE: Duration = Duration::from_secs(30);

/// Left in a slot while it holds work that no ref does.
#[derive(Serialize, Deserialize)]
struct Unsaved {
    ref_prefix: String,
    base: CommitId,
    /// The names of the variables whose values must not reach a snapshot.
    secrets: Vec<String>,
}

impl<'a> Pool<'a> {
    pub fn new(repo: &'a Repo, policy: &'a WorkspacePolicy, branch: Option<&str>) -> Result<Self> {
        Self::within(repo.state_dir()?, repo, policy, branch)
    }

    pub fn within(
        state_dir: PathBuf,
        repo: &'a Repo,
        policy: &'a WorkspacePolicy,
        branch: Option<&str>,
    ) -> Result<Self> {
        use etcetera::BaseStrategy;
        let default_excludes = || Some(etcetera::base_strategy::Xdg::new().ok()?.config_dir().join("git/ignore"));
        let global = repo.config(&["--type=path", "core.excludesFile"])?.map(PathBuf::from).or_else(default_excludes);
        let sources = global.into_iter().chain([repo.common_dir.join("info/exclude")]);
        let user_excludes = bstr::join("\n", sources.filter_map(|path| fs::read(path).ok()));
        let tags = repo.git(["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags/"]).bytes()?;
        // What one policy's setup installed must not serve another's gates.
        let contents = serde_json::json!([policy.setup, policy.copy, policy.ignore, policy.python_env]);
        let root = state_dir.join("workspaces").join(short(&Digest::of(contents.to_string())));
        files::create_private_dir(&root)?;
        let sandbox = confinement::sandbox(repo, policy, &state_dir)?;
        let tripwire = Tripwire::set(repo, branch, sandbox.is_some())?;
        let branch = branch.map(str::to_owned);
        Ok(Self {
            repo,
            policy,
            deadline: None,
            branch,
            state_dir,
            tripwire,
            sandbox,
            root,
            user_excludes,
            tags,
            settled: Settled::default(),
        })
    }

    pub fn is_sandboxed(&self) -> bool {
        self.sandbox.is_some()
    }

    /// Takes the first free workspace, saving any work that a killed driver left in it.
    pub fn take(&self, purpose: Use, cancel: &Cancel) -> Result<Workspace<'_>> {
        let name = match purpose {
            Use::Implement => "agent",
            Use::Gate => "gate",
            Use::Read => "reader",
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

    fn claim(&self, slot: PathBuf, purpose: Use, cancel: &Cancel) -> Result<Option<Workspace<'_>>> {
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
        for slot in fs::read_dir(&self.root).into_iter().flatten().flatten().map(|entry| entry.path()) {
            while was_ours(&slot) {
                if let Some(workspace) = self.claim(slot.clone(), Use::Implement, &Cancel::default())? {
                    saved.extend(workspace.save()?);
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
                Exit::BudgetSpent,
                format!("a step that may take {timeout} could pass the deadline, {deadline}"),
            )),
            None => Ok(()),
        }
    }
}

impl Workspace<'_> {
    pub fn directory(&self) -> &Path {
        &self.checkout.work_tree
    }

    /// The output of the command that is running.
    pub fn live_log(&self) -> PathBuf {
        self.slot.join("log")
    }

    /// `wanted` are the variables that the process needs or lists.
    pub fn environment(&self, wanted: &[String]) -> Environment {
        let mut env = confinement::withheld(self.pool.policy, wanted);
        env.extend(environment::of(self.pool, self.directory(), self.purpose));
        env
    }

    /// Lets a process write here, and in no other workspace.
    pub fn fence(&self) -> Fence {
        self.unsettle();
        let mut sandbox = self.pool.sandbox.clone();
        sandbox.iter_mut().for_each(|sandbox| sandbox.writable.push(self.directory().to_owned()));
        Fence { secrets: false, repository: self.pool.repo.common_dir.clone(), sandbox, lock: self.slot.join(LOCK) }
    }

    /// Runs a gate, or a command that is described as one. Its log is kept under its digest.
    pub fn run(&self, gate: &Gate, mut on_line: impl FnMut(&str)) -> Result<Finished> {
        let (argv, timeout, mut fence) = (&gate.argv(), gate.timeout, self.fence());
        let mut env = self.environment(&[confinement::named_in(argv), gate.pass_env.clone()].concat());
        env.extend(gate.env.iter().map(|(name, value)| (name.clone(), Some(value.into()))));
        match &mut fence.sandbox {
            Some(sandbox) => sandbox.network = gate.network,
            None if gate.network => {}
            None => {
                return Err(Error::environment(format!(
                    "gate `{}` must run offline, and there is no sandbox",
                    gate.name
                ))
                .hint("install bubblewrap and leave workspace.sandbox on, or remove `network = false`"));
            }
        }
        let (directory, log, cancel, fence) = (self.directory(), &self.live_log(), &self.cancel, &fence);
        let launch = Launch {
            argv,
            directory,
            env: &env,
            input: None,
            log,
            timeout,
            idle_timeout: None,
            cancel,
            fence,
            before: &|_| self.pool.check_deadline(timeout),
        };
        let finished = process::run(&launch, |_, line| {
            on_line(line);
            Sign::Progress
        })?;
        let kept = log_path(&self.pool.state_dir, &finished.log);
        kept.parent().map_or(Ok(()), files::create_private_dir)?;
        fs::rename(log, kept).context("cannot keep a log")?;
        self.pool.tripwire.check()?;
        self.cancel.check().map(|()| finished)
    }

    /// Makes the files those of `tree`, with `head` as the workspace's own HEAD. Ignored files stay.
    pub fn fill(&self, head: &CommitId, tree: &TreeId) -> Result<()> {
        self.fill_files(head, tree)?;
        self.fill_submodules(tree)
    }

    fn fill_submodules(&self, tree: &TreeId) -> Result<()> {
        submodules::fill(self.pool, &self.checkout, tree, &self.slot.join("submodules"))
    }

    fn fill_files(&self, head: &CommitId, tree: &TreeId) -> Result<()> {
        let excludes = self.excludes();
        files::write(&self.checkout.excludes, &excludes)?;
        match self.shortcut_to(tree)? {
            None => self.checkout.fill(tree)?,
            // A gate's workspace was last looked at for changes to tracked files only.
            Some(paths) if self.purpose == Use::Gate => self.checkout.restore_and_clean(tree, &paths)?,
            Some(paths) => self.checkout.restore(tree, &paths)?,
        }
        *self.filled() = Some(tree.clone());
        self.checkout.write_git_dir(head, &self.pool.tags, &excludes)?;
        if self.purpose != Use::Read {
            for path in &self.pool.policy.copy {
                files::refuse_links(self.directory(), Path::new(path).parent().unwrap_or(Path::new("")))?;
                copy(&self.pool.repo.checkout()?.join(path), &self.directory().join(path))?;
            }
        }
        Ok(())
    }

    fn filled(&self) -> MutexGuard<'_, Option<TreeId>> {
        self.filled.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn excludes(&self) -> Vec<u8> {
        let policy = self.pool.policy;
        let copied = policy.copy.iter().map(|path| literal_pattern(path.as_bytes()));
        let patterns = policy.ignore.iter().map(|pattern| pattern.clone().into_bytes());
        let installed = fs::read(self.slot.join(setup::OUTPUTS)).unwrap_or_default();
        let python_env = policy.python_env.then(|| literal_pattern(environment::PYTHON_ENV.as_bytes()));
        let all =
            [self.pool.user_excludes.clone(), installed].into_iter().chain(patterns).chain(copied).chain(python_env);
        bstr::join("\n", all)
    }

    /// From here until `save`, the workspace is not reused without its files being saved first.
    pub fn begin_work(&self, ref_prefix: String, base: &CommitId, secrets: Vec<String>) -> Result<()> {
        files::write(&self.slot.join(UNSAVED), record::encode(&Unsaved { ref_prefix, base: base.clone(), secrets }))
    }

    /// Takes these variables' values out of every file, ignored ones too.
    fn scrub(&self, secrets: &[String]) -> Result<()> {
        let values: Vec<String> = secrets.iter().filter_map(|name| std::env::var(name).ok()).collect();
        let redactor = Redactor::knowing(values.iter().map(String::as_str));
        let lines = values.iter().flat_map(|value| value.lines()).map(str::trim).filter(|line| !line.is_empty());
        let Some(patterns) = Some(Vec::from_iter(lines).join("\n")).filter(|patterns| !patterns.is_empty()) else {
            return Ok(());
        };
        let search = ["grep", "--no-color", "--no-index", "-F", "-l", "-z", "-f", "-"];
        let found = Git::new(&self.pool.repo.git_dir, Some(self.directory())).args(search).input(patterns).answer()?;
        records(found.unwrap_or_default().as_bytes()).map(|path| self.directory().join(path_from(path))).try_for_each(
            |file| {
                files::write(&file, redactor.known_bytes(&fs::read(&file).context("cannot read a workspace's file")?))
            },
        )
    }

    /// Keeps the work that `begin_work` announced under a ref.
    pub fn save(&self) -> Result<Option<Candidate>> {
        let marker = self.slot.join(UNSAVED);
        let Ok(bytes) = fs::read(&marker) else { return Ok(None) };
        // A marker that was cut short was written before the agent started.
        let Ok(Unsaved { ref_prefix, base, secrets }) = record::decode(&bytes) else {
            return files::remove(&marker).map(|()| None);
        };
        self.scrub(&secrets)?;
        let candidate = self.pool.repo.keep(&ref_prefix, &base, &self.snapshot()?)?;
        files::remove(&marker)?;
        Ok(Some(candidate))
    }
}

pub fn log_path(state_dir: &Path, log: &Digest) -> PathBuf {
    state_dir.join("logs").join(format!("{log}.log"))
}

/// An ignore pattern that matches exactly this path from the root.
fn literal_pattern(path: &[u8]) -> Vec<u8> {
    let escape = |byte: &u8| match byte {
        b'\n' => vec![b'?'],
        b'*' | b'?' | b'[' | b'\\' | b' ' => vec![b'\\', *byte],
        _ => vec![*byte],
    };
    [b'/'].into_iter().chain(path.iter().flat_map(escape)).collect()
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    let what = format!("cannot copy {}, which workspace.copy names", from.display());
    files::remove(to)?;
    to.parent().map_or(Ok(()), fs::create_dir_all).context(&what)?;
    if !from.is_dir() {
        return fs::copy(from, to).map(drop).context(what);
    }
    let entries = fs::read_dir(from).and_then(Iterator::collect::<std::io::Result<Vec<_>>>).context(what)?;
    entries.iter().try_for_each(|entry| copy(&entry.path(), &to.join(entry.file_name())))
}
