//! Knowing a process again after the driver that started it has died. Only Linux tells enough for that.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use super::files;
use crate::model::{base::ids::Digest, evidence::agent_run::Process};

pub fn identify(pid: u32) -> Process {
    let birth = || {
        let (boot, stat) =
            (fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?, fs::read(format!("/proc/{pid}/stat")).ok()?);
        let stat = String::from_utf8_lossy(&stat).into_owned();
        // The name comes in brackets, and may hold anything. After it come the state and, 19 later, the start time.
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        fields.next().filter(|state| *state != "Z")?;
        Some(Digest::of_fields([boot.trim(), fields.nth(18)?]))
    };
    Process { pid, birth: birth() }
}

pub fn is_alive(process: &Process) -> bool {
    process.birth.is_some() && identify(process.pid) == *process
}

/// Kills the processes that inherited this very `NAME=value`, and says whether there were any.
/// It finds an agent whose supervisor was killed along with the driver.
pub fn kill_marked(variable: &[u8]) -> bool {
    let pids =
        files::children("/proc").into_iter().filter_map(|entry| entry.file_name()?.to_str()?.parse::<i32>().ok());
    let is_marked = |pid: &i32| {
        fs::read(format!("/proc/{pid}/environ"))
            .is_ok_and(|all| all.split(|byte| *byte == 0).any(|one| one == variable))
    };
    pids.filter(is_marked).filter_map(Pid::from_raw).filter(|pid| kill_process(*pid, Signal::KILL).is_ok()).count() > 0
}
