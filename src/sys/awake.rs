//! Holds off system sleep, where the machine has a program for that.

use std::{
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

/// Each holds for as long as `cat` runs, and `cat` ends with our end of its pipe, however this process ends.
const INHIBITORS: [&[&str]; 2] = [
    &["systemd-inhibit", "--what=sleep:idle", "--who=git autopilot", "--why=A campaign is running", "cat"],
    &["caffeinate", "-i", "cat"],
];

pub struct Awake(Child);

impl Awake {
    pub fn hold() -> Option<Self> {
        let start = |argv: &&[&str]| {
            let mut command = Command::new(argv[0]);
            command
                .args(&argv[1..])
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .process_group(0)
                .spawn()
                .ok()
        };
        INHIBITORS.iter().find_map(start).map(Self)
    }
}

impl Drop for Awake {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
