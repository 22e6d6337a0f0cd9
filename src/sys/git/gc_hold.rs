//! Keeps `git gc` away from objects that we have written and no ref holds yet.
//!
//! `git gc --prune=now` deletes such objects, and may do so just after our ref has come to point at them. That ref
//! would break the user's own `git fetch` and `git gc`. Two runs of gc keep out of each other's way through `gc.pid`,
//! so we wait for that file and hold it as one of them would.

use std::{
    fs,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant, SystemTime},
};

use rustix::process::{Pid, test_kill_process};

use super::Repo;
use crate::{
    error::{Context, Error, Result},
    sys::{files, lock::Lock},
};

/// Git reads a process id and a host name, and passes over this word after them.
const OURS: &str = "git-autopilot";

const PATIENCE: Duration = Duration::from_secs(30 * 60);
const POLL: Duration = Duration::from_millis(2);

/// Git holds `gc.pid.lock` only while it writes `gc.pid`, so an older one was left by a crash.
const LOCK_LIFETIME: Duration = Duration::from_secs(5);

/// Held until dropped. Any number of our threads and processes can hold it at once.
pub struct GcHold {
    shared: Option<Lock>,
    pid_file: PathBuf,
    /// Our holders share this lock, and the last one out removes the file.
    holders: PathBuf,
    /// Our holders come and go one at a time, under this lock.
    turn: PathBuf,
}

impl Repo {
    pub fn hold_off_gc(&self) -> Result<GcHold> {
        let pid_file = self.common_dir.join("gc.pid");
        let (holders, turn) = (self.lock_path("gc-holders"), self.lock_path("gc-turn"));
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            let taken = Lock::wait(&turn)?;
            if take(&pid_file, &self.locks_dir())? {
                return Ok(GcHold { shared: Some(Lock::wait_to_share(&holders)?), pid_file, holders, turn });
            }
            drop(taken);
            thread::sleep(POLL);
        }
        Err(Error::environment("`git gc` has been running for 30 minutes")
            .hint("let it end, and run the command again"))
    }

    /// Changes whenever objects are repacked, as they are by every gc.
    pub fn last_repacked(&self) -> Option<SystemTime> {
        self.objects_dir.join("info").metadata().and_then(|folder| folder.modified()).ok()
    }
}

/// Says whether the file is ours now.
fn take(pid_file: &Path, own_folder: &Path) -> Result<bool> {
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let line = format!("{} {host} {OURS}", std::process::id());
    match fs::read_to_string(pid_file) {
        Ok(found) if found == line => return Ok(true),
        Ok(found) if found.ends_with(OURS) && is_alive(&found, &host) => return Ok(true),
        Ok(found) if is_alive(&found, &host) && is_git(&found) => return Ok(false),
        Ok(_) => files::remove(pid_file)?,
        Err(_) => {}
    }
    // A link appears whole, and only if gc has not made the file meanwhile.
    let draft = own_folder.join("gc.pid");
    files::remove(&draft)?;
    fs::write(&draft, &line).context(format!("cannot write {}", draft.display()))?;
    match fs::hard_link(&draft, pid_file) {
        Err(cause) if cause.kind() == std::io::ErrorKind::AlreadyExists => return Ok(false),
        // Some file systems have no links.
        Err(_) => fs::rename(&draft, pid_file).context(format!("cannot write {}", pid_file.display()))?,
        Ok(()) => {}
    }
    // A gc that looked just before us still holds its lock, or has replaced our file.
    let lock = pid_file.with_extension("pid.lock");
    while lock
        .metadata()
        .and_then(|lock| lock.modified())
        .is_ok_and(|at| at.elapsed().is_ok_and(|age| age < LOCK_LIFETIME))
    {
        thread::sleep(POLL);
    }
    Ok(fs::read_to_string(pid_file).is_ok_and(|found| found == line))
}

fn pid_in(line: &str) -> Option<Pid> {
    Pid::from_raw(line.split(' ').next()?.parse().ok()?)
}

fn is_alive(line: &str, host: &str) -> bool {
    let is_here = line.split_whitespace().nth(1) == Some(host);
    is_here && pid_in(line).is_some_and(|pid| test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
}

/// After a crash, another program may have the number. Only Linux tells.
fn is_git(line: &str) -> bool {
    let name = pid_in(line).and_then(|pid| fs::read_to_string(format!("/proc/{}/comm", pid.as_raw_nonzero())).ok());
    name.is_none_or(|name| name.starts_with("git"))
}

impl Drop for GcHold {
    fn drop(&mut self) {
        let _turn = Lock::wait(&self.turn);
        if let Some(shared) = self.shared.take() {
            shared.release();
        }
        if !Lock::is_held(&self.holders) && fs::read_to_string(&self.pid_file).is_ok_and(|found| found.ends_with(OURS))
        {
            _ = fs::remove_file(&self.pid_file);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::sealed, *};

    #[test]
    fn gc_leaves_a_loose_object_alone_until_the_last_holder_has_gone() {
        let folder = files::scratch().unwrap();
        sealed::run(folder.path(), &["init", "--quiet", "--template="]);
        let repo = Repo::at(folder.path()).unwrap();
        let gc = || repo.git(["gc", "--quiet", "--prune=now"]).run();
        let (first, second) = (repo.hold_off_gc().unwrap(), repo.hold_off_gc().unwrap());
        let blob = repo.objects().write_blob(b"unreferenced").unwrap().to_string();

        drop(first);
        assert!(gc().unwrap_err().message.contains("gc is already running"));
        assert!(repo.objects().has(&blob));

        let before = repo.last_repacked();
        drop(second);
        gc().unwrap();
        assert!(!repo.objects().has(&blob));
        assert_ne!(repo.last_repacked(), before);
    }
}
