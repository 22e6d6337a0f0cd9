//! Confinement by bubblewrap. The file system stays as it is, except for the paths that are named.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
};

/// With any of these, root could undo a mount or reach past one. It keeps its other powers.
const DROPPED_CAPABILITIES: [&str; 6] =
    ["CAP_SYS_ADMIN", "CAP_SYS_PTRACE", "CAP_DAC_READ_SEARCH", "CAP_SYS_MODULE", "CAP_SYS_RAWIO", "CAP_MKNOD"];

#[derive(Clone)]
pub struct Sandbox {
    program: &'static Path,
    pub read_only: Vec<PathBuf>,
    /// Exceptions to `read_only`.
    pub writable: Vec<PathBuf>,
    /// Files and sockets that are out of reach altogether.
    pub hidden: Vec<PathBuf>,
    pub network: bool,
}

impl Sandbox {
    /// One that restricts nothing yet, or the reason why this machine has none.
    pub fn open() -> Result<Self, &'static str> {
        static PROGRAM: LazyLock<Result<PathBuf, String>> = LazyLock::new(|| {
            let program = which::which("bwrap").map_err(|_| "bubblewrap is not installed")?;
            let mut trial = Command::new(&program);
            trial.args(common_arguments()).args(["--", "/bin/sh", "-c", ":"]).stdin(Stdio::null());
            match trial.output().map_err(|cause| format!("bubblewrap cannot start: {cause}"))? {
                output if output.status.success() => Ok(program),
                output => {
                    Err(format!("bubblewrap does not work here: {}", String::from_utf8_lossy(&output.stderr).trim()))
                }
            }
        });
        let (read_only, writable, hidden) = Default::default();
        Ok(Self { program: PROGRAM.as_ref().map_err(String::as_str)?, read_only, writable, hidden, network: true })
    }

    /// A command that runs, in the sandbox, whatever is added to its arguments.
    pub fn command(&self) -> Command {
        let mut command = Command::new(self.program);
        command.args(common_arguments());
        let real = |paths: &[PathBuf]| -> Vec<OsString> {
            paths.iter().filter_map(|path| path.canonicalize().ok()).map(PathBuf::into_os_string).collect()
        };
        // A later mount covers an earlier one.
        for (option, paths) in [("--ro-bind", &self.read_only), ("--bind", &self.writable)] {
            real(paths).iter().for_each(|path| _ = command.arg(option).args([path, path]));
        }
        real(&self.hidden).iter().for_each(|path| _ = command.args(["--ro-bind", "/dev/null"]).arg(path));
        command.args((!self.network).then_some("--unshare-net")).arg("--");
        command
    }
}

fn common_arguments() -> impl Iterator<Item = &'static str> {
    let dropped = DROPPED_CAPABILITIES.into_iter().filter(|_| rustix::process::geteuid().is_root());
    ["--dev-bind", "/", "/"].into_iter().chain(dropped.flat_map(|capability| ["--cap-drop", capability]))
}
