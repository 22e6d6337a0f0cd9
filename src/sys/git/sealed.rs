//! Git for unit tests, which must not see the config of whoever runs them.

use std::{env, path::Path, process::Command};

/// Returns what git printed, and fails the test if git fails.
pub fn run(directory: &Path, arguments: &[&str]) -> String {
    let mut command = Command::new("git");
    command.env_clear().env("PATH", env::var_os("PATH").unwrap()).current_dir(directory).args(arguments);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}
