//! A small process that stands between the driver and each agent or gate, so that nothing outlives its run.
//!
//! Its standard input is a socket to the driver. When that closes, whether the driver asked or was killed,
//! or when the program exits, it ends every descendant and writes back how the program ended. On Linux it
//! adopts orphans, so `setsid` and `nohup` do not escape it. Elsewhere it ends the process group.

use std::{
    ffi::{OsStr, OsString},
    fs::{self, File},
    io::{self, Read, Write},
    os::{
        fd::AsFd,
        unix::{
            ffi::OsStrExt,
            process::{CommandExt, ExitStatusExt},
        },
    },
    path::Path,
    process::{Command, ExitStatus},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use rustix::process::{self as os, Pid, Signal, WaitOptions};
use serde::{Deserialize, Serialize};

use crate::sys::{files, sandbox};

/// The hidden first argument that makes this program a supervisor.
pub const ARGUMENT: &str = "__supervise";

/// How long a process has between TERM and KILL.
const GRACE: Duration = Duration::from_secs(5);

/// How long a program that is interrupted first has before TERM.
const TIME_TO_REPORT: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
pub enum ChildExit {
    Status(i32),
    NotStarted(String),
}

/// `arguments` are the repository that it works for, a lock to share, the file for the program's standard input,
/// what it is told about the sandbox, the program, and its arguments.
pub fn main(arguments: &[OsString]) -> io::Result<()> {
    let [_repository, lock, input, rest @ ..] = arguments else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let Some((about_sandbox, [program, arguments @ ..])) = sandbox::split_arguments(rest) else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let mut driver = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    // With no terminal, a password prompt fails at once, and Ctrl-C reaches only the driver.
    os::setsid()?;
    #[cfg(target_os = "linux")]
    os::set_child_subreaper(Some(os::getpid()))?;
    let _shared = File::open(lock).inspect(|lock| _ = lock.lock_shared());
    // The program starts only on the driver's word, which comes once the launch is on record.
    let mut word = [0];
    if driver.write_all(&[0]).and_then(|()| driver.read_exact(&mut word)).is_err() {
        return Ok(());
    }
    // The word also says how the program is to be ended.
    let interrupt_first = word == [u8::from(true)];
    let started = File::open(input).and_then(|input| {
        let mut command = Command::new(program);
        command.args(arguments).stdin(input).process_group(0);
        sandbox::spawn(about_sandbox, command)
    });
    let report = match started {
        Ok(child) => {
            let status = supervise(Pid::from_child(&child), driver.try_clone()?, interrupt_first)?;
            ChildExit::Status(status.into_raw())
        }
        Err(cause) => ChildExit::NotStarted(cause.to_string()),
    };
    // The driver may be dead, and then there is nobody to tell.
    _ = driver.write_all(&serde_json::to_vec(&report)?);
    Ok(())
}

/// Whether this process was started, however indirectly, by an agent or a gate that works for the repository.
/// A supervisor adopts orphans, so no descendant is without one among its ancestors.
pub fn is_supervised_for(repository: &Path) -> bool {
    let process = |pid: u32, file: &str| fs::read(format!("/proc/{pid}/{file}")).ok();
    let parent = |pid: &u32| {
        let status = String::from_utf8_lossy(&process(*pid, "status")?).into_owned();
        status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
    };
    let supervises = |command_line: Vec<u8>| {
        let mut words = command_line.split(|byte| *byte == 0).skip(1);
        words.next() == Some(ARGUMENT.as_bytes())
            && words.next().is_some_and(|theirs| {
                let theirs = Path::new(OsStr::from_bytes(theirs)).canonicalize();
                theirs.is_ok_and(|theirs| repository.canonicalize().is_ok_and(|ours| ours == theirs))
            })
    };
    let mut ancestors = std::iter::successors(Some(std::os::unix::process::parent_id()), parent);
    ancestors.any(|pid| process(pid, "cmdline").is_some_and(supervises))
}

enum Wake {
    AskedToEnd,
    ProgramExited,
}

fn supervise(child: Pid, mut driver: File, interrupt_first: bool) -> io::Result<ExitStatus> {
    let (wake, woken) = mpsc::channel();
    let (on_hangup, on_signal) = (wake.clone(), wake.clone());
    thread::spawn(move || {
        _ = driver.read(&mut [0]);
        on_hangup.send(Wake::AskedToEnd)
    });
    let mut signals = signal_hook::iterator::Signals::new([signal_hook::consts::SIGTERM])?;
    thread::spawn(move || signals.forever().next().map(|_| on_signal.send(Wake::AskedToEnd)));
    let (all_gone, gone) = mpsc::channel();
    thread::spawn(move || {
        let mut status = None;
        while let Ok(Some((pid, ended))) = rustix::io::retry_on_intr(|| os::wait(WaitOptions::empty())) {
            if pid == child {
                status = Some(ExitStatus::from_raw(ended.as_raw()));
                _ = wake.send(Wake::ProgramExited);
            }
        }
        all_gone.send(status)
    });

    if matches!(woken.recv(), Ok(Wake::AskedToEnd)) && interrupt_first {
        _ = os::kill_process(child, Signal::INT);
        _ = woken.recv_timeout(TIME_TO_REPORT);
    }
    let asked = Instant::now();
    let mut signal = Some(Signal::TERM);
    while asked.elapsed() < GRACE * 2 {
        if let Some(signal) = signal {
            signal_descendants(child, signal);
        }
        if let Ok(status) = gone.recv_timeout(Duration::from_millis(50)) {
            return status.ok_or_else(|| io::Error::other("the program's exit status was lost"));
        }
        signal = (asked.elapsed() > GRACE).then_some(Signal::KILL);
    }
    Err(io::Error::other("a process survived SIGKILL"))
}

fn signal_descendants(child: Pid, signal: Signal) {
    _ = os::kill_process_group(child, signal);
    let mut unvisited = children(os::getpid());
    while let Some(pid) = unvisited.pop() {
        unvisited.extend(children(pid));
        if os::getpgid(Some(pid)).is_ok_and(|group| group != child) {
            _ = os::kill_process(pid, signal);
        }
    }
}

fn children(parent: Pid) -> Vec<Pid> {
    let threads = files::children(Path::new("/proc").join(parent.as_raw_nonzero().to_string()).join("task"));
    let lists = threads.iter().filter_map(|thread| fs::read_to_string(thread.join("children")).ok());
    lists.collect::<Vec<_>>().join(" ").split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)).collect()
}
