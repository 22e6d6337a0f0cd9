//! The rules as a Landlock ruleset, which needs nothing installed and no privilege.
//!
//! Landlock can only grant, and a grant covers all that is below its path. So a folder that holds something
//! protected is granted entry by entry.

use std::{
    io,
    path::{Path, PathBuf},
    process::{Child, Command},
    sync::mpsc,
    thread,
};

use landlock::{
    ABI, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use super::{Access, SandboxRules, rules::is_socket};
use crate::sys::files;

/// Before this version, which came with Linux 6.2, any file could be truncated.
const OLDEST: ABI = ABI::V3;

/// Starts the program under the rules. Without rules, it is only kept from reaching the processes outside.
///
/// Landlock binds the thread that asks for it, and that thread's children. So a separate thread starts the program,
/// and the supervisor stays out of the program's reach.
pub fn spawn(rules: Option<SandboxRules>, mut command: Command) -> io::Result<Child> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let started = match restrict(rules.as_ref()) {
            Ok(()) => give_up_reading_other_processes().and_then(|()| command.spawn()),
            Err(cause) => Err(io::Error::other(format!("this kernel has no Landlock of Linux 6.2 or later ({cause})"))),
        };
        _ = sender.send(started);
        // A program may ask to be killed when its parent ends, and for that purpose its parent is this thread.
        loop {
            thread::park();
        }
    });
    receiver.recv().map_err(io::Error::other)?
}

/// With either of these powers, root can read the variables of any process, the driver's tokens among them.
/// A sandboxed program gains no privilege when it starts, so it does not get them back.
fn give_up_reading_other_processes() -> io::Result<()> {
    let powers = CapabilitySet::PERFMON | CapabilitySet::SYS_ADMIN;
    let mut sets = capabilities(None)?;
    if !sets.permitted.intersects(powers) {
        return Ok(());
    }
    for set in [&mut sets.effective, &mut sets.permitted, &mut sets.inheritable] {
        set.remove(powers);
    }
    Ok(set_capabilities(None, sets)?)
}

fn restrict(rules: Option<&SandboxRules>) -> Result<(), RulesetError> {
    // Linux 6.12 and later can keep the program from signalling the user's own processes.
    let scoped = Ruleset::default().scope(Scope::Signal | Scope::AbstractUnixSocket)?;
    let Some(rules) = rules else {
        // The outer sandbox holds without this, so a kernel that lacks it is no fault.
        _ = scoped.create().and_then(RulesetCreated::restrict_self);
        return Ok(());
    };
    let reading = AccessFs::ReadFile | AccessFs::Execute;
    let writing = AccessFs::from_write(OLDEST);
    let mut ruleset = scoped
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(reading | writing)?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::ResolveUnix)?
        .create()?;

    // A socket is reached by connecting. Hiding one must not split the folder that it is in for reading and writing.
    ruleset = grant(ruleset, granted_paths(rules, Access::Read, is_a_file_or_folder), reading)?;
    ruleset = grant(ruleset, granted_paths(rules, Access::Write, is_a_file_or_folder), writing)?;
    ruleset = grant(ruleset, granted_paths(rules, Access::Read, |_| true), AccessFs::ResolveUnix.into())?;
    ruleset.restrict_self()?;
    Ok(())
}

fn is_a_file_or_folder(path: &Path) -> bool {
    !is_socket(path)
}

fn grant(
    mut ruleset: RulesetCreated,
    paths: Vec<PathBuf>,
    rights: BitFlags<AccessFs>,
) -> Result<RulesetCreated, RulesetError> {
    for path in paths {
        // A path that has vanished since it was listed needs no grant.
        if let Ok(handle) = PathFd::new(path) {
            ruleset = ruleset.add_rule(PathBeneath::new(handle, rights))?;
        }
    }
    Ok(ruleset)
}

/// Returns the paths to grant, so that exactly the files with at least the needed access are covered.
/// A rule that gives less access is ignored unless `can_deny` holds for its path.
fn granted_paths(rules: &SandboxRules, needed: Access, can_deny: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let mut denied = Vec::new();
    let mut unvisited = vec![PathBuf::from("/")];
    for (path, access) in rules.effective() {
        if access >= needed {
            unvisited.push(path.to_owned());
        } else if can_deny(path) {
            denied.push(path);
        }
    }
    let mut granted = Vec::new();
    while let Some(path) = unvisited.pop() {
        // A grant on a link would go to its target, which has a rule of its own.
        if rules.access_to_resolved(&path) < needed || path.is_symlink() {
            continue;
        }
        if denied.iter().any(|inner| inner.starts_with(&path)) {
            unvisited.extend(files::children(&path));
        } else {
            granted.push(path);
        }
    }
    granted
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[test]
    fn a_folder_that_holds_something_protected_is_granted_entry_by_entry_and_links_are_left_out() {
        let scratch = files::scratch().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        for folder in ["other", "home/.cache", "home/work"] {
            fs::create_dir_all(top.join(folder)).unwrap();
        }
        symlink(top.join("home/work"), top.join("link")).unwrap();
        let mut rules = SandboxRules::default();
        rules.set(&top, Access::Write);
        rules.set(top.join("home"), Access::Read);
        rules.set(top.join("home/.cache"), Access::Write);

        let mut granted = granted_paths(&rules, Access::Write, |_| true);

        granted.sort();
        assert_eq!(granted, [top.join("home/.cache"), top.join("other")]);
    }
}
