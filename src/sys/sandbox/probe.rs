//! Finds a sandbox that holds, by trying each on a few scratch files.

use std::{path::Path, sync::LazyLock};

use super::{Access, Backend, Sandbox};
use crate::{
    error::{Error, Result},
    model::base::text::one_line,
    sys::{
        files,
        process::{self, Confinement},
    },
};

/// Tries an allowed write, a forbidden write and a forbidden read, with only the shell's own commands.
/// It uses `true` because a failed redirection on `:` would end the shell.
const SCRIPT: &str = "true > open/written; true > closed/written; \
                      read -r line < closed/secret; echo \"$line\" > open/read";
const SECRET: &str = "secret\n";

/// Returns the best backend that works here, or the reason why none does. The search is made once.
pub fn backend_that_holds() -> Result<Backend, &'static str> {
    static FOUND: LazyLock<Result<Backend, String>> = LazyLock::new(find_backend);
    FOUND.as_ref().cloned().map_err(String::as_str)
}

fn find_backend() -> Result<Backend, String> {
    let mut reasons = Vec::new();
    let mut candidates = Vec::new();
    if cfg!(target_os = "macos") {
        candidates.push(Backend::Seatbelt);
    } else {
        match which::which("bwrap") {
            Ok(program) => candidates.push(Backend::Bubblewrap(program)),
            Err(_) => reasons.push("bubblewrap is not installed".to_owned()),
        }
        candidates.push(Backend::Landlock);
    }
    for backend in candidates {
        match check_that_backend_holds(&backend) {
            Ok(()) => return Ok(backend),
            Err(error) => reasons.push(format!("{backend} does not hold ({})", one_line(&error.message))),
        }
    }
    Err(reasons.join(", and "))
}

fn check_that_backend_holds(backend: &Backend) -> Result<()> {
    let scratch = files::scratch()?;
    let top = scratch.path();
    files::create_private_dir(&top.join("open"))?;
    files::write(&top.join("closed/secret"), SECRET)?;
    let mut sandbox = Sandbox::of(backend.clone());
    sandbox.rules.set(top, Access::Read);
    sandbox.rules.set(top.join("open"), Access::Write);
    sandbox.rules.set(top.join("closed/secret"), Access::Hidden);

    let confinement = Confinement { sandbox: Some(sandbox), ..Confinement::default() };
    let argv = ["/bin/sh", "-c", SCRIPT].map(String::from);
    let finished = process::run_short_command_confined(&confinement, &argv, top)?;

    if !top.join("open/written").exists() {
        return Err(Error::environment(format!("{} {}", finished.ending, finished.tail)));
    }
    if top.join("closed/written").exists() {
        return Err(Error::environment("a read-only folder was written"));
    }
    if !secret_stayed_unread(top) {
        return Err(Error::environment("a hidden file was read"));
    }
    Ok(())
}

fn secret_stayed_unread(top: &Path) -> bool {
    std::fs::read_to_string(top.join("open/read")).is_ok_and(|read| read != SECRET)
}
