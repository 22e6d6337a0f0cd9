//! The config that `init` writes, and the examples that errors show.

use crate::model::terms::{budget::Budget, gate::Gate, policy::WorkspacePolicy};

pub const GATE_EXAMPLE: &str = "[[gates]]\nname = \"test\"\ncommand = [\"./run-tests\"]   # or shell = \"a && b\"\n";

pub const PROFILE_EXAMPLE: &str = "[profiles.mine]\nkind = \"command\"\ncommand = [\"my-agent\", \"--headless\"]\n";

fn commented(text: &str) -> String {
    text.lines().map(|line| format!("# {line}\n")).collect()
}

/// Pins the gates and setup that were detected. Agents differ from machine to machine, so they stay detected.
pub fn config(detected: Option<&(Vec<Gate>, WorkspacePolicy)>) -> String {
    let mut text =
        String::from("# git autopilot. Whatever is left out here is detected, or takes the default shown.\n\n");
    text += "# A task lands only when every gate passes on exactly its tree.\n";
    match detected {
        Some((gates, workspace)) => {
            for gate in gates {
                let command = toml::Value::from(gate.command.clone());
                text += &format!("[[gates]]\nname = \"{}\"\ncommand = {command}\n\n", gate.name);
            }
            text += &format!("[workspace]\nsetup = {}\n", toml::Value::from(workspace.setup.clone()));
            text += "# copy = [\".env.test\"]   # untracked files that gates need\n\n";
        }
        None => text += &format!("{}\n", commented(GATE_EXAMPLE)),
    }
    text += "# Claude Code and Codex are found on PATH. To choose for yourself:\n";
    text += &commented(
        "[profiles.coder]\nkind = \"claude\"   # or codex, gemini, opencode, aider, kimi, jcode, command\nmodel = \"sonnet\"",
    );
    text += &commented("[roles]\ndefault = \"coder\"   # or planner, critic, implementer, reviewer, auditor");
    let Budget { attempts, parallel, runtime, cost_usd, .. } = Budget::default();
    let budget = format!(
        "[budget]\nattempts = {attempts}\nparallel = {parallel}\nruntime = \"{runtime}\"\ncost_usd = {cost_usd}"
    );
    text + "\n" + &commented(&budget)
}

pub const CHARTER: &str = include_str!("charter.toml");
