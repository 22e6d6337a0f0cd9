//! Keeps ssh working in bubblewrap for a user who is not root.
//!
//! In a user namespace root's files seem to belong to nobody, and ssh refuses to include such a file in its settings.

use std::{
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use crate::{
    error::Result,
    model::base::ids::Digest,
    sys::{
        files,
        sandbox::{Backend, Sandbox},
    },
};

const INCLUDED_FOLDERS: [&str; 2] = ["/etc/ssh/ssh_config.d", "/usr/etc/ssh/ssh_config.d"];

/// Red Hat's own file in those folders includes this one.
const CRYPTO_POLICY: &str = "/etc/crypto-policies/back-ends/openssh.config";

/// Puts a copy that the user owns in the place of each included file.
pub fn keep_settings_usable(sandbox: &mut Sandbox, state_dir: &Path) -> Result<()> {
    if !matches!(sandbox.backend, Backend::Bubblewrap(_)) || rustix::process::geteuid().is_root() {
        return Ok(());
    }
    let mut included: Vec<PathBuf> = INCLUDED_FOLDERS.into_iter().flat_map(files::children).collect();
    included.push(CRYPTO_POLICY.into());
    for file in included {
        let Ok(file) = file.canonicalize() else { continue };
        let Ok(text) = fs::read(&file) else { continue };
        // Its name comes from its content, so a copy that another process has mounted is never rewritten.
        let digest = Digest::of_fields([file.as_os_str().as_bytes(), &text]);
        let copy = state_dir.join("ssh").join(&*digest);
        if !copy.exists() {
            files::write_private(&copy, &text)?;
        }
        sandbox.stand_ins.push((copy, file));
    }
    Ok(())
}
