//! Holds off system sleep, where the machine has a program for that.

use std::{
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

/// Each command holds off sleep for as long as `cat` runs.
/// `cat` ends when our end of its pipe closes, however this process ends.
const INHIBITORS: [&[&str]; 2] = [
    &["systemd-inhibit", "--what=sleep:idle", "--who=git autopilot", "--why=A campaign is running", "cat"],
    &["caffeinate", "-i", "cat"],
];

/// Keeps the machine awake until it is dropped.
pub struct Awake(Child);

impl Awake {
    pub fn hold() -> Option<Self> {
        for argv in INHIBITORS {
            let mut command = Command::new(argv[0]);
            command.args(&argv[1..]).process_group(0);
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            if let Ok(child) = command.spawn() {
                return Some(Self(child));
            }
        }
        None
    }
}

impl Drop for Awake {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
