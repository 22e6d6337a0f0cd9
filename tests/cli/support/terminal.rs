//! Runs the command at a real terminal.

use std::{
    fs::File,
    io::{Read, Write},
};

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use super::{Outcome, World};

impl World {
    /// Gives all that the terminal was sent as `stdout`.
    pub fn at_terminal(&self, arguments: &[&str], typed: &str) -> Outcome {
        self.program_at_terminal("git", &[&["autopilot"], arguments].concat(), typed)
    }

    /// Calls `watch` with all that the terminal has been sent, each time that it is sent more.
    pub fn watch_at_terminal(&self, arguments: &[&str], watch: impl Fn(&str)) -> Outcome {
        self.attend_terminal("git-autopilot", arguments, "", watch)
    }

    pub fn program_at_terminal(&self, program: &str, arguments: &[&str], typed: &str) -> Outcome {
        self.attend_terminal(program, arguments, typed, |_| {})
    }

    fn attend_terminal(&self, program: &str, arguments: &[&str], typed: &str, watch: impl Fn(&str)) -> Outcome {
        let near = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&near).unwrap();
        unlockpt(&near).unwrap();
        let path = ptsname(&near, Vec::new()).unwrap().into_string().unwrap();
        let far = || File::options().read(true).write(true).open(&path).unwrap();
        let mut command = self.with_env("TERM", "xterm").command(program, arguments);
        let mut child = command.stdin(far()).stdout(far()).stderr(far()).spawn().unwrap();
        drop(command);
        let mut near = File::from(near);
        near.write_all(typed.as_bytes()).unwrap();

        let mut shown = Vec::new();
        let mut chunk = [0; 4096];
        // Linux reports an error, and not an end, once the other side is closed.
        while let Ok(length @ 1..) = near.read(&mut chunk) {
            shown.extend(&chunk[..length]);
            watch(&String::from_utf8_lossy(&shown));
        }
        Outcome {
            code: child.wait().unwrap().code(),
            stdout: String::from_utf8_lossy(&shown).into_owned(),
            stderr: String::new(),
        }
    }
}
