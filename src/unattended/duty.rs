//! Work that lasts longer than one campaign's driver. One process at a time does each, and any other can stop it.

use std::{
    fmt,
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use crate::{
    error::{Error, Result},
    model::base::ids::CampaignId,
    sys::{cancel::Cancel, files, git::Repo, lock::Lock},
};

const FOLDER: &str = "duties";
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// This is long enough for a driver to end an agent that ignores TERM, and for a call to a forge to time out.
const STOP_TIMEOUT: Duration = Duration::from_secs(120);

pub enum Duty {
    RunTheQueue,
    WatchPullRequest(CampaignId),
}

impl fmt::Display for Duty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RunTheQueue => write!(f, "the queue"),
            Self::WatchPullRequest(id) => write!(f, "the watch on the pull request of {id}"),
        }
    }
}

impl Duty {
    /// Returns a name that is safe in a path.
    pub fn name(&self) -> String {
        match self {
            Self::RunTheQueue => "queue".into(),
            Self::WatchPullRequest(id) => format!("watch-{id}"),
        }
    }

    fn lock_path(&self, repo: &Repo) -> PathBuf {
        repo.locks_dir().join(FOLDER).join(self.name())
    }

    /// A file asks for the stop, and not a signal, so that no process id has to be trusted.
    fn stop_file(&self, repo: &Repo) -> PathBuf {
        repo.locks_dir().join(FOLDER).join(format!("stop-{}", self.name()))
    }

    pub fn is_under_way(&self, repo: &Repo) -> bool {
        Lock::is_held(&self.lock_path(repo))
    }

    /// Returns the lock of each duty that some process is doing.
    pub fn all_under_way(repo: &Repo) -> Vec<PathBuf> {
        let mut locks = files::children(repo.locks_dir().join(FOLDER));
        locks.retain(|path| Lock::is_held(path));
        locks.sort();
        locks
    }

    /// Takes the duty on, until the result is dropped.
    pub fn begin(&self, repo: &Repo) -> Result<OnDuty> {
        let stop_file = self.stop_file(repo);
        if !self.is_under_way(repo) {
            files::remove(&stop_file)?;
        }
        Ok(OnDuty { _lock: self.take_lock(repo)?, stop_file })
    }

    /// Runs `work` with a flag that a signal or `stop` sets. The drivers that it starts heed that flag too.
    pub fn carry_out<T>(&self, repo: &Repo, work: impl FnOnce(&Cancel) -> Result<T>) -> Result<T> {
        let on_duty = self.begin(repo)?;
        Cancel::on_signals(|cancel| {
            let has_ended = Cancel::default();
            thread::scope(|scope| {
                let _end_the_thread = has_ended.on_drop();
                scope.spawn(|| {
                    while has_ended.sleep(POLL_INTERVAL).is_ok() {
                        if on_duty.is_asked_to_stop() {
                            cancel.set();
                        }
                    }
                });
                work(cancel)
            })
        })
    }

    fn take_lock(&self, repo: &Repo) -> Result<Lock> {
        // Whoever looks to see if the lock is free holds it for an instant.
        for _ in 0..10 {
            if let Some(lock) = Lock::attempt(&self.lock_path(repo))? {
                return Ok(lock);
            }
            thread::sleep(POLL_INTERVAL);
        }
        Err(self.already_under_way())
    }

    pub fn already_under_way(&self) -> Error {
        let command = match self {
            Self::RunTheQueue => "git autopilot stop".to_owned(),
            Self::WatchPullRequest(id) => format!("git autopilot stop --campaign {id}"),
        };
        Error::usage(format!("{self} is already running in another process")).hint(format!("end it with `{command}`"))
    }

    /// Asks the process that does this to stop, and reports whether there is one.
    pub fn ask_to_stop(&self, repo: &Repo) -> Result<bool> {
        if !self.is_under_way(repo) {
            return Ok(false);
        }
        files::write(&self.stop_file(repo), "")?;
        Ok(true)
    }

    pub fn wait_for_its_end(&self, repo: &Repo) -> Result<()> {
        let asked_at = Instant::now();
        while self.is_under_way(repo) {
            if asked_at.elapsed() > STOP_TIMEOUT {
                return Err(Error::environment(format!("{self} was asked to stop, and is still running"))
                    .hint("if its process is suspended, resume or end it"));
            }
            thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }
}

/// Shows that this process has a duty.
pub struct OnDuty {
    _lock: Lock,
    stop_file: PathBuf,
}

impl OnDuty {
    pub fn is_asked_to_stop(&self) -> bool {
        self.stop_file.exists()
    }
}
