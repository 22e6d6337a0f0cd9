//! Recognises a process after the driver that started it has died. Only Linux gives enough information for that.

use std::{fs, path::Path};

use rustix::process::{Pid, Signal, kill_process};

use super::files;
use crate::model::{base::ids::Digest, evidence::agent_run::Process};

pub fn identify(pid: u32) -> Process {
    Process { pid, birth: birth_of(pid) }
}

/// Returns a digest of the boot id and the start time, which tells a process from a later one with the same pid.
/// A zombie has none.
fn birth_of(pid: u32) -> Option<Digest> {
    let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);

    // The name comes in brackets, and may hold anything. After it come the state and, 19 later, the start time.
    let (_, after_name) = stat.rsplit_once(')')?;
    let mut fields = after_name.split_whitespace();
    let state = fields.next()?;
    if state == "Z" {
        return None;
    }
    let start_time = fields.nth(18)?;
    Some(Digest::of_fields([boot_id.trim(), start_time]))
}

pub fn is_alive(process: &Process) -> bool {
    process.birth.is_some() && identify(process.pid) == *process
}

/// Kills the processes that inherited exactly this `NAME=value`, and reports whether there were any.
/// This finds an agent whose supervisor was killed along with the driver.
pub fn kill_marked(variable: &[u8]) -> bool {
    let mut killed_any = false;
    for folder in files::children("/proc") {
        let Some(pid) = pid_of_folder(&folder) else { continue };
        let Ok(environment) = fs::read(folder.join("environ")) else { continue };
        let is_marked = environment.split(|byte| *byte == 0).any(|entry| entry == variable);
        if is_marked && kill_process(pid, Signal::KILL).is_ok() {
            killed_any = true;
        }
    }
    killed_any
}

fn pid_of_folder(folder: &Path) -> Option<Pid> {
    let name = folder.file_name()?.to_str()?;
    Pid::from_raw(name.parse().ok()?)
}
