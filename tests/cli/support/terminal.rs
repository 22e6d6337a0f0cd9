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

    pub fn program_at_terminal(&self, program: &str, arguments: &[&str], typed: &str) -> Outcome {
        let near = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&near).and_then(|()| unlockpt(&near)).unwrap();
        let path = ptsname(&near, Vec::new()).unwrap().into_string().unwrap();
        let far = || File::options().read(true).write(true).open(&path).unwrap();
        let mut command = self.with_env("TERM", "xterm").command(program, arguments);
        let mut child = command.stdin(far()).stdout(far()).stderr(far()).spawn().unwrap();
        drop(command);
        let (mut near, mut shown) = (File::from(near), Vec::new());
        near.write_all(typed.as_bytes()).unwrap();
        // Linux reports an error, and not an end, once the other side is closed.
        _ = near.read_to_end(&mut shown);
        Outcome {
            code: child.wait().unwrap().code(),
            stdout: String::from_utf8_lossy(&shown).into_owned(),
            stderr: String::new(),
        }
    }
}
