//! What can be told of a `command` profile before it runs, from its command line and its script.

use std::{
    collections::BTreeSet,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use crate::{
    model::{
        base::files::{paths_in, script_of},
        terms::profile::{AgentKind, Profile},
    },
    sys::files,
    workspace::confinement,
};

const SYSTEM_FOLDERS: [&str; 5] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/lib"];
const SCRIPT_ENDINGS: [&str; 9] = ["sh", "bash", "py", "js", "mjs", "cjs", "ts", "rb", "pl"];

/// A program that is made of more files than this is not read to its end.
const MOST_FILES: usize = 30;

/// The script that it runs and its text, if it is one that can be read.
fn script_of_profile(profile: &Profile, workspace: &Path) -> Option<(PathBuf, String)> {
    let mut candidates: Vec<_> = script_of(&profile.command).map(|script| workspace.join(script)).into_iter().collect();
    candidates.extend(profile.command.first().and_then(|program| which::which(program).ok()));
    candidates.iter().filter(|path| path.is_file()).find_map(|path| Some((path.clone(), files::read_text(path).ok()?)))
}

fn command_line(profile: &Profile) -> String {
    [profile.command.clone(), profile.args.clone()].concat().join(" ")
}

/// The agent programs whose logins a run needs. A wrapper needs those that it names.
pub fn programs_of(profile: &Profile, workspace: &Path) -> Vec<AgentKind> {
    if profile.kind != AgentKind::Command {
        return vec![profile.kind];
    }
    let (_, script) = script_of_profile(profile, workspace).unwrap_or_default();
    confinement::kinds_named_in(&format!("{}\n{script}", command_line(profile)))
}

/// A cost is reported under this key, by the program or by one that it starts. One that cannot be read may report one.
pub fn may_report_cost(profile: &Profile, workspace: &Path) -> bool {
    const KEY: &str = "cost_usd";
    let Some((script, _)) = script_of_profile(profile, workspace) else { return true };
    let mut unread = vec![(command_line(profile), script.parent().unwrap_or(workspace).to_owned())];
    let mut seen = BTreeSet::new();
    while let Some((text, folder)) = unread.pop() {
        if text.contains(KEY) || seen.len() > MOST_FILES {
            return true;
        }
        for file in files_named_in(&text, &folder, workspace) {
            if !seen.insert(file.clone()) {
                continue;
            }
            match files::read_text(&file) {
                Ok(text) if !text.contains('\0') => unread.push((text, file.parent().unwrap_or(workspace).to_owned())),
                _ if is_executable(&file) && !is_an_interpreter(&file) => return true,
                _ => {}
            }
        }
    }
    false
}

/// The programs and scripts that a script may start or import. The system's own tools are left out.
fn files_named_in(text: &str, folder: &Path, workspace: &Path) -> Vec<PathBuf> {
    let words: BTreeSet<&str> = paths_in(text).collect();
    let mut found = Vec::new();
    let beside = files::children(folder);
    for word in words {
        let name = word.rsplit('/').next().unwrap_or(word);
        let is_named =
            |file: &&PathBuf| file.file_name() == Some(name.as_ref()) || file.file_stem() == Some(name.as_ref());
        found.extend(beside.iter().filter(is_named).cloned());
        found.push(workspace.join(word));
        found.extend(which::which(word));
    }
    found.retain(|file| {
        let is_code = file.extension().is_some_and(|ending| SCRIPT_ENDINGS.iter().any(|known| ending == *known));
        file.is_file() && (is_code || is_executable(file)) && !is_of_the_system(file)
    });
    found
}

fn is_executable(file: &Path) -> bool {
    file.metadata().is_ok_and(|file| file.permissions().mode() & 0o111 != 0)
}

fn is_of_the_system(file: &Path) -> bool {
    let real = file.canonicalize().unwrap_or_default();
    let is_git = file.file_name().is_some_and(|name| name == "git" || name == "git-autopilot");
    is_git || SYSTEM_FOLDERS.iter().any(|folder| real.starts_with(folder))
}

fn is_an_interpreter(file: &Path) -> bool {
    let argv = [file.display().to_string(), "script".into()];
    script_of(&argv) == Some("script")
}
