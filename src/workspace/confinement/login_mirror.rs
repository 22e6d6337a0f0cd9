//! Keeps a copy of a login in step with the real file, for a program that renews it by replacing the file.
//!
//! To replace a file, a program must be able to write its whole folder, and the real folder holds its settings.
//! A renewal spends the old token, so one that was not brought back would log the user out. All runs share the copy,
//! and with it the lock by which the program renews only once.

use std::{
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread::{self, JoinHandle},
    time::Duration,
};

use crate::{
    error::Result,
    model::base::ids::{Digest, short},
    sys::{files, lock::Lock},
};

const INTERVAL: Duration = Duration::from_millis(200);

/// A copy of a login that is kept in step with the real file until this is dropped.
pub struct LoginMirror {
    paths: Paths,
    /// Every run that uses the copy shares this lock. The last one out removes the copy.
    in_use: Option<Lock>,
    watcher: Option<(Sender<()>, JoinHandle<()>)>,
}

#[derive(Clone)]
struct Paths {
    real: PathBuf,
    /// This holds the copy's folder, and beside it the locks and the digest that the program may not touch.
    top: PathBuf,
}

impl LoginMirror {
    pub fn start(real: PathBuf, homes: &Path) -> Result<Self> {
        let digest_of_path = Digest::of(real.as_os_str().as_bytes());
        let top = homes.join(format!("login-{}", short(&digest_of_path)));
        let paths = Paths { real: real.canonicalize().unwrap_or(real.clone()), top };
        let in_use = {
            let _turn = paths.take_turn()?;
            files::create_private_dir(&paths.folder())?;
            // A driver that was killed may have left a renewal here.
            paths.reconcile()?;
            Lock::wait_to_share(&paths.users_lock())?
        };
        let (stop, stopped) = mpsc::channel();
        let watched = paths.clone();
        let watcher = thread::spawn(move || {
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                // After a failure it is tried again in a moment.
                if let Ok(_turn) = watched.take_turn() {
                    _ = watched.reconcile();
                }
            }
        });
        Ok(Self { paths, in_use: Some(in_use), watcher: Some((stop, watcher)) })
    }

    /// Returns the folder that the program is given.
    pub fn folder(&self) -> PathBuf {
        self.paths.folder()
    }

    fn finish(&mut self) -> Result<()> {
        let _turn = self.paths.take_turn()?;
        self.paths.reconcile()?;
        self.in_use = None;
        if !Lock::is_held(&self.paths.users_lock()) {
            files::remove(&self.paths.folder())?;
        }
        Ok(())
    }
}

impl Drop for LoginMirror {
    fn drop(&mut self) {
        if let Some((stop, watcher)) = self.watcher.take() {
            drop(stop);
            _ = watcher.join();
        }
        // If this fails the copy stays, and the next run brings it back.
        _ = self.finish();
    }
}

impl Paths {
    fn folder(&self) -> PathBuf {
        self.top.join("copy")
    }

    fn users_lock(&self) -> PathBuf {
        self.top.join("users.flock")
    }

    /// Waits until no other run is reconciling the two files.
    fn take_turn(&self) -> Result<Lock> {
        Lock::wait(&self.top.join("turn.flock"))
    }

    /// Brings a change of either file to the other. If both have changed, the user's own counts.
    fn reconcile(&self) -> Result<()> {
        let copy_path = self.folder().join(self.real.file_name().unwrap_or_default());
        let Ok(real) = fs::read(&self.real) else {
            // The user has logged out.
            return files::remove(&copy_path);
        };
        let is_plain_file = copy_path.symlink_metadata().is_ok_and(|file| file.is_file());
        let copy = if is_plain_file { fs::read(&copy_path).unwrap_or_default() } else { Vec::new() };
        if copy == real {
            return Ok(());
        }

        // This file holds the digest of the login on which the two last agreed.
        let agreed_path = self.top.join("agreed");
        let real_is_unchanged = fs::read_to_string(&agreed_path).is_ok_and(|agreed| agreed == *Digest::of(&real));
        let copy_is_a_login = serde_json::from_slice::<serde_json::Value>(&copy).is_ok_and(|json| json.is_object());
        if real_is_unchanged && copy_is_a_login {
            files::write_private(&self.real, &copy)?;
            files::write(&agreed_path, &*Digest::of(&copy))
        } else {
            files::write_private(&copy_path, &real)?;
            files::write(&agreed_path, &*Digest::of(&real))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = r#"{"token": "old"}"#;
    const RENEWED: &str = r#"{"token": "renewed"}"#;

    fn login() -> (tempfile::TempDir, PathBuf) {
        let scratch = files::scratch().unwrap();
        let real = scratch.path().join("real/login.json");
        files::write(&real, OLD).unwrap();
        (scratch, real)
    }

    #[test]
    fn a_renewal_reaches_the_real_file_and_the_other_runs() {
        let (scratch, real) = login();
        let first = LoginMirror::start(real.clone(), scratch.path()).unwrap();
        let second = LoginMirror::start(real.clone(), scratch.path()).unwrap();
        let copy = first.folder().join("login.json");
        assert_eq!(fs::read_to_string(&copy).unwrap(), OLD);

        files::write_private(&copy, RENEWED).unwrap();
        drop(first);
        assert_eq!(fs::read_to_string(&real).unwrap(), RENEWED);
        assert_eq!(fs::read_to_string(second.folder().join("login.json")).unwrap(), RENEWED);
    }

    #[test]
    fn the_users_own_change_wins_and_junk_never_comes_back() {
        let (scratch, real) = login();
        let paths = Paths { real: real.clone(), top: scratch.path().join("mirror") };
        let copy = paths.folder().join("login.json");
        paths.reconcile().unwrap();

        fs::write(&copy, "junk").unwrap();
        paths.reconcile().unwrap();
        assert_eq!(fs::read_to_string(&real).unwrap(), OLD);

        fs::write(&copy, r#"{"token": "the agent's"}"#).unwrap();
        fs::write(&real, RENEWED).unwrap();
        paths.reconcile().unwrap();
        assert_eq!(fs::read_to_string(&real).unwrap(), RENEWED);
        assert_eq!(fs::read_to_string(&copy).unwrap(), RENEWED);
    }
}
