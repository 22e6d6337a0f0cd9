//! The rules as bubblewrap's mounts.

use std::{path::Path, process::Command};

use super::{Access, Sandbox};

/// With any of these, root could undo a mount or reach past one. It keeps its other powers.
const DROPPED_CAPABILITIES: [&str; 6] =
    ["CAP_SYS_ADMIN", "CAP_SYS_PTRACE", "CAP_DAC_READ_SEARCH", "CAP_SYS_MODULE", "CAP_SYS_RAWIO", "CAP_MKNOD"];

/// Builds the call of bubblewrap, up to the program that it is to run.
pub fn command(program: &Path, sandbox: &Sandbox) -> Command {
    let mut command = Command::new(program);
    if rustix::process::geteuid().is_root() {
        for capability in DROPPED_CAPABILITIES {
            command.args(["--cap-drop", capability]);
        }
    }
    command.args(["--ro-bind", "/", "/"]);

    // A later mount covers an earlier one, and the rules come outermost first.
    let mut hidden_folders = Vec::new();
    for (path, access) in sandbox.rules.effective().filter(|(path, _)| path.exists()) {
        match access {
            Access::Write => command.arg("--dev-bind").args([path, path]),
            Access::Read => command.arg("--ro-bind").args([path, path]),
            Access::Hidden if path.is_dir() => {
                hidden_folders.push(path);
                command.arg("--tmpfs").arg(path)
            }
            Access::Hidden => command.args(["--ro-bind", "/dev/null"]).arg(path),
        };
    }

    // A hidden folder had to stay writable until the mount points in it were made.
    for folder in hidden_folders {
        command.arg("--remount-ro").arg(folder);
    }
    for (copy, place) in &sandbox.stand_ins {
        command.arg("--ro-bind").args([copy, place]);
    }
    if !sandbox.network {
        command.arg("--unshare-net");
    }
    command.arg("--");
    command
}
