//! Keeps runs apart that could clash over something outside their workspaces, such as a fixed port.
//!
//! The turns are file locks, so they hold between all commands and campaigns of one repository.

use std::{
    fs,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use crate::{
    error::{Context, Result},
    model::base::ids::GateName,
    sys::{cancel::Cancel, clock, lock::Lock},
};

const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// How much is kept away from a run, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Isolation {
    SideBySide,
    /// No gate, example or hook runs beside it.
    Alone,
    /// No agent that may run the project's code is at work either.
    AloneWithoutAgents,
}

/// Hands out turns to one piece of work.
pub struct Turns<'a> {
    pub locks_dir: PathBuf,
    pub cancel: &'a Cancel,
    pub progress: &'a dyn Fn(&str),
}

/// The right to run, which lasts until this is dropped.
pub struct Turn {
    pub isolation: Isolation,
    locks: Vec<Lock>,
    other_runs: Option<Watch>,
}

impl Turn {
    /// Reports whether a gate, an example or a hook has run at some time during this turn.
    pub fn was_shared(&self) -> bool {
        self.other_runs.as_ref().is_some_and(Watch::has_seen_anyone)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        for lock in self.locks.drain(..) {
            lock.release();
        }
    }
}

/// Tells whether any member of a group has been at work since the watch began.
pub struct Watch {
    last_start_file: PathBuf,
    last_start: Option<Vec<u8>>,
    was_anyone_at_work: bool,
}

impl Watch {
    pub fn has_seen_anyone(&self) -> bool {
        self.was_anyone_at_work || fs::read(&self.last_start_file).ok() != self.last_start
    }
}

/// The files of a group whose members work side by side, unless someone keeps them all out.
struct Group {
    /// A member holds this only while it joins. Holding it for longer keeps new members out.
    entry_lock: PathBuf,
    /// Each member shares this while it works.
    work_lock: PathBuf,
    /// Each member writes a random number here once it has joined.
    last_start_file: PathBuf,
}

impl Group {
    fn named(locks_dir: &Path, name: &str) -> Self {
        Self {
            entry_lock: locks_dir.join(format!("{name}-entry.flock")),
            work_lock: locks_dir.join(format!("{name}-at-work.flock")),
            last_start_file: locks_dir.join(format!("{name}-last-start")),
        }
    }

    fn is_anyone_at_work(&self) -> Result<bool> {
        let Some(lock) = Lock::attempt(&self.work_lock)? else { return Ok(true) };
        lock.release();
        Ok(false)
    }

    fn watch(&self) -> Result<Watch> {
        // The file is read first, so that a member who joins between the two steps is not missed.
        let last_start = fs::read(&self.last_start_file).ok();
        let was_anyone_at_work = self.is_anyone_at_work()?;
        Ok(Watch { last_start_file: self.last_start_file.clone(), last_start, was_anyone_at_work })
    }
}

impl Turns<'_> {
    /// Waits until a gate, an example or a hook may run on this machine.
    pub fn for_run(&self, isolation: Isolation) -> Result<Turn> {
        if isolation == Isolation::SideBySide {
            return self.join(&self.runs());
        }
        let mut turn = Turn { isolation, locks: Vec::new(), other_runs: None };
        // Agents take longest, so other gates go on during the wait for them.
        if isolation == Isolation::AloneWithoutAgents {
            self.keep_out(&self.agents(), &mut turn, "waiting for the agents at work to end, to run alone")?;
        }
        self.keep_out(&self.runs(), &mut turn, "waiting for other gates and examples to end, to run alone")?;
        Ok(turn)
    }

    /// Waits until an agent that may run the project's code can start.
    pub fn for_agent(&self) -> Result<Turn> {
        self.join(&self.agents())
    }

    /// Waits until no other copy of a gate is running on a worker. It can clash with nothing on this machine.
    pub(super) fn for_remote_gate(&self, gate: &GateName) -> Result<Turn> {
        let path = self.locks_dir.join(format!("gate-{gate}.flock"));
        let lock = self.wait_for("waiting for another copy of the gate to end", || Lock::attempt(&path))?;
        Ok(Turn { isolation: Isolation::SideBySide, locks: vec![lock], other_runs: None })
    }

    pub(super) fn watch_agents(&self) -> Result<Watch> {
        self.agents().watch()
    }

    fn runs(&self) -> Group {
        Group::named(&self.locks_dir, "runs")
    }

    fn agents(&self) -> Group {
        Group::named(&self.locks_dir, "agents")
    }

    fn join(&self, group: &Group) -> Result<Turn> {
        let entry = self.wait_for("waiting for a gate that runs alone", || Lock::attempt(&group.entry_lock))?;
        let was_anyone_at_work = group.is_anyone_at_work()?;
        let work = Lock::wait_to_share(&group.work_lock)?;
        let start = clock::random().to_string().into_bytes();
        fs::write(&group.last_start_file, &start).context("cannot write in the git directory")?;
        entry.release();

        let last_start_file = group.last_start_file.clone();
        let watch = Watch { last_start_file, last_start: Some(start), was_anyone_at_work };
        Ok(Turn { isolation: Isolation::SideBySide, locks: vec![work], other_runs: Some(watch) })
    }

    fn keep_out(&self, group: &Group, turn: &mut Turn, doing: &str) -> Result<()> {
        turn.locks.push(self.wait_for(doing, || Lock::attempt(&group.entry_lock))?);
        turn.locks.push(self.wait_for(doing, || Lock::attempt(&group.work_lock))?);
        Ok(())
    }

    fn wait_for(&self, doing: &str, attempt: impl Fn() -> Result<Option<Lock>>) -> Result<Lock> {
        loop {
            if let Some(lock) = attempt()? {
                return Ok(lock);
            }
            self.cancel.check()?;
            (self.progress)(doing);
            thread::sleep(POLL_INTERVAL);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Isolation::*, *};

    /// Runs a test with turns that are cancelled, so that asking for one fails where it would have to wait.
    fn with_turns(test: impl FnOnce(&Turns)) {
        let folder = tempfile::tempdir().unwrap();
        let cancel = Cancel::default();
        cancel.set();
        test(&Turns { locks_dir: folder.path().to_owned(), cancel: &cancel, progress: &|_| {} });
    }

    #[test]
    fn a_turn_was_shared_only_if_another_overlapped_it() {
        with_turns(|turns| {
            drop(turns.for_run(SideBySide).unwrap());
            let first = turns.for_run(SideBySide).unwrap();
            let _agent = turns.for_agent().unwrap();
            assert!(!first.was_shared());

            let second = turns.for_run(SideBySide).unwrap();
            assert!(second.was_shared());
            drop(second);
            assert!(first.was_shared());
        });
    }

    #[test]
    fn a_run_that_is_alone_waits_for_other_runs_and_they_for_it() {
        with_turns(|turns| {
            let other = turns.for_run(SideBySide).unwrap();
            assert!(turns.for_run(Alone).is_err());
            drop(other);

            let _alone = turns.for_run(Alone).unwrap();
            assert!(turns.for_run(SideBySide).is_err());
            assert!(turns.for_run(Alone).is_err());
            assert!(turns.for_agent().is_ok());
        });
    }

    #[test]
    fn only_a_run_without_agents_waits_for_them() {
        with_turns(|turns| {
            let agent = turns.for_agent().unwrap();
            assert!(turns.for_run(Alone).is_ok());
            assert!(turns.for_run(AloneWithoutAgents).is_err());
            drop(agent);

            let _alone = turns.for_run(AloneWithoutAgents).unwrap();
            assert!(turns.for_agent().is_err());
        });
    }

    #[test]
    fn a_watch_sees_an_agent_that_came_and_went() {
        with_turns(|turns| {
            let watch = turns.watch_agents().unwrap();
            assert!(!watch.has_seen_anyone());
            drop(turns.for_agent().unwrap());
            assert!(watch.has_seen_anyone());
            assert!(!turns.watch_agents().unwrap().has_seen_anyone());
        });
    }
}
