//! What can be told of a `command` profile before it runs, from its command line and its script.

use std::path::Path;

use crate::{
    model::{
        files::script_of,
        profile::{AgentKind, Profile},
    },
    sys::files,
    workspace::confinement,
};

/// The text of the script that it runs, if it is one that can be read.
fn script_text(profile: &Profile, workspace: &Path) -> Option<String> {
    let mut candidates: Vec<_> = script_of(&profile.command).map(|script| workspace.join(script)).into_iter().collect();
    candidates.extend(profile.command.first().and_then(|program| which::which(program).ok()));
    candidates.iter().filter(|path| path.is_file()).find_map(|path| files::read_text(path).ok())
}

fn command_line(profile: &Profile) -> String {
    [profile.command.clone(), profile.args.clone()].concat().join(" ")
}

/// The agent programs whose logins a run needs. A wrapper needs those that it names.
pub fn programs_of(profile: &Profile, workspace: &Path) -> Vec<AgentKind> {
    if profile.kind != AgentKind::Command {
        return vec![profile.kind];
    }
    let script = script_text(profile, workspace).unwrap_or_default();
    confinement::kinds_named_in(&format!("{}\n{script}", command_line(profile)))
}

/// A cost is reported under this key. A program that cannot be read may report one.
pub fn may_report_cost(profile: &Profile, workspace: &Path) -> bool {
    const KEY: &str = "cost_usd";
    command_line(profile).contains(KEY) || script_text(profile, workspace).is_none_or(|script| script.contains(KEY))
}
