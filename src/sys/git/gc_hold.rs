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

/// Ends our line in `gc.pid`. Git reads a process id and a host name, and ignores this word after them.
const OWNER_MARK: &str = "git-autopilot";

const LONGEST_WAIT: Duration = Duration::from_secs(30 * 60);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// Git holds `gc.pid.lock` only while it writes `gc.pid`, so an older one was left by a crash.
const LOCK_LIFETIME: Duration = Duration::from_secs(5);

/// Keeps `git gc` from starting until it is dropped. Any number of our threads and processes can have one at once.
pub struct GcHold {
    shared: Option<Lock>,
    pid_file: PathBuf,
    /// Our holders share this lock, and the last one out removes the file.
    holders: PathBuf,
    /// Our holders come and go one at a time, under this lock.
    turn: PathBuf,
}

impl Repo {
    /// Waits for a running `git gc` to end, and keeps another from starting.
    pub fn hold_off_gc(&self) -> Result<GcHold> {
        let pid_file = self.common_dir.join("gc.pid");
        let holders = self.lock_path("gc-holders");
        let turn = self.lock_path("gc-turn");
        let started = Instant::now();
        while started.elapsed() < LONGEST_WAIT {
            let our_turn = Lock::wait(&turn)?;
            if try_to_take(&pid_file, &self.locks_dir())? {
                let shared = Lock::wait_to_share(&holders)?;
                return Ok(GcHold { shared: Some(shared), pid_file, holders, turn });
            }
            drop(our_turn);
            thread::sleep(POLL_INTERVAL);
        }
        Err(Error::environment("`git gc` has been running for 30 minutes")
            .hint("let it end, and run the command again"))
    }

    /// Returns a time that changes whenever objects are repacked, as they are by every gc.
    pub fn last_repacked(&self) -> Option<SystemTime> {
        self.objects_dir.join("info").metadata().and_then(|folder| folder.modified()).ok()
    }
}

/// Tries to take `gc.pid`, and reports whether it now belongs to this or another process of ours.
fn try_to_take(pid_file: &Path, own_folder: &Path) -> Result<bool> {
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let our_line = format!("{} {host} {OWNER_MARK}", std::process::id());
    match fs::read_to_string(pid_file) {
        Ok(found) if found == our_line => return Ok(true),
        Ok(found) if found.ends_with(OWNER_MARK) && is_alive(&found, &host) => return Ok(true),
        Ok(found) if is_alive(&found, &host) && may_be_git(&found) => return Ok(false),
        Ok(_) => files::remove(pid_file)?,
        Err(_) => {}
    }
    if !create_unless_present(pid_file, &our_line, own_folder)? {
        return Ok(false);
    }

    // A gc that looked just before us still holds its lock, or has replaced our file.
    let gits_lock = pid_file.with_extension("pid.lock");
    while files::age(&gits_lock).is_some_and(|age| age < LOCK_LIFETIME) {
        thread::sleep(POLL_INTERVAL);
    }
    Ok(fs::read_to_string(pid_file).is_ok_and(|found| found == our_line))
}

/// Creates `gc.pid` as a link to a draft, and reports whether it did.
/// A link appears whole, and only if gc has not made the file meanwhile.
fn create_unless_present(pid_file: &Path, line: &str, own_folder: &Path) -> Result<bool> {
    let draft = own_folder.join("gc.pid");
    files::remove(&draft)?;
    fs::write(&draft, line).context(format!("cannot write {}", draft.display()))?;
    match fs::hard_link(&draft, pid_file) {
        Ok(()) => Ok(true),
        Err(cause) if cause.kind() == std::io::ErrorKind::AlreadyExists => Ok(false),
        Err(_) => {
            // Some file systems have no links.
            fs::rename(&draft, pid_file).context(format!("cannot write {}", pid_file.display()))?;
            Ok(true)
        }
    }
}

fn pid_in(line: &str) -> Option<Pid> {
    Pid::from_raw(line.split(' ').next()?.parse().ok()?)
}

fn is_alive(line: &str, host: &str) -> bool {
    let is_here = line.split_whitespace().nth(1) == Some(host);
    is_here && pid_in(line).is_some_and(|pid| test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
}

/// Reports whether the process in the line may be git. After a crash, another program may have its pid.
/// Only Linux can rule git out.
fn may_be_git(line: &str) -> bool {
    let Some(pid) = pid_in(line) else { return true };
    match fs::read_to_string(format!("/proc/{}/comm", pid.as_raw_nonzero())) {
        Ok(program_name) => program_name.starts_with("git"),
        Err(_) => true,
    }
}

impl Drop for GcHold {
    fn drop(&mut self) {
        let _turn = Lock::wait(&self.turn);
        if let Some(shared) = self.shared.take() {
            shared.release();
        }
        let was_last_holder = !Lock::is_held(&self.holders);
        if was_last_holder && fs::read_to_string(&self.pid_file).is_ok_and(|found| found.ends_with(OWNER_MARK)) {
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
        let gc = ["gc", "--quiet", "--prune=now"];
        let first = repo.hold_off_gc().unwrap();
        let second = repo.hold_off_gc().unwrap();
        let blob = repo.objects().write_blob(b"unreferenced").unwrap().to_string();

        drop(first);
        assert!(repo.git(gc).run().unwrap_err().message.contains("gc is already running"));
        assert!(repo.objects().has(&blob));

        let before = repo.last_repacked();
        drop(second);
        repo.git(gc).run().unwrap();
        assert!(!repo.objects().has(&blob));
        assert_ne!(repo.last_repacked(), before);
    }
}
