//! Turns what people wrote, and what the repository shows, into a policy and a plan.

pub mod agents;
pub mod campaign_gates;
pub mod detect;
pub mod edit;
pub mod layers;
pub mod limits;
pub mod parse;
mod problems;
pub mod prompts;
pub mod settings;
pub mod starter;
#[cfg(test)]
mod tests;
pub mod tried;
pub mod trust;
pub mod yaml;

use detect::Project;
use settings::Settings;

use crate::{
    error::{Error, Result},
    model::{
        base::text::join,
        terms::{gate::Gate, policy::WorkspacePolicy, setup_step::SetupStep},
    },
};

pub use crate::model::base::files::POLICY_DIR;
pub const FILE: &str = ".autopilot/config.toml";
pub const PROMPTS_DIR: &str = ".autopilot/prompts";

/// Returns the gates and the workspace that they need. Whatever the settings leave out is detected.
pub fn gates_and_workspace(settings: &Settings, project: &Project) -> Result<(Vec<Gate>, WorkspacePolicy)> {
    let (gates, workspace) = any_gates_and_workspace(settings, project)?;
    if gates.is_empty() {
        return Err(no_gate_found());
    }
    Ok((gates, workspace))
}

/// Does as `gates_and_workspace`, for a project that may have a setup and no gate.
pub fn any_gates_and_workspace(settings: &Settings, project: &Project) -> Result<(Vec<Gate>, WorkspacePolicy)> {
    let detected = detect::detect(project, settings.gates.is_none())?;
    let gates = settings.gates.clone().unwrap_or_else(|| detected.gates());
    let given = &settings.workspace;
    let setup = given.setup.clone().unwrap_or(detected.setup);
    let copy = given.copy.clone().unwrap_or_default();
    refuse_tracked_files(&copy, project)?;
    // An environment that no setup fills would only hide the user's own packages.
    let python_env =
        given.python_env.unwrap_or(detected.python && setup.iter().any(SetupStep::installs_python_packages));
    let ignore = given.ignore.clone().unwrap_or(detected.ignore);
    Ok((gates, WorkspacePolicy { setup, copy, ignore, python_env, ..given.confinement() }))
}

pub fn no_gate_found() -> Error {
    Error::usage(format!(
        "no gate is configured, and no test command was found (looked for CI files, and for {} in the last commit)",
        detect::STACKS
    ))
    .hint(format!("`git autopilot gates try` has an agent look for one, and `init` saves what it finds. Or add the command that proves the project works to {FILE}:\n\n{}", starter::GATE_EXAMPLE))
}

fn refuse_tracked_files(copied_paths: &[String], project: &Project) -> Result<()> {
    let tracked: Vec<&String> = copied_paths.iter().filter(|path| project.tracks(path)).collect();
    if tracked.is_empty() {
        return Ok(());
    }
    Err(Error::usage(format!("workspace.copy names tracked files: {}", join(tracked)))
        .hint("remove them from the list: every workspace has the tracked files already"))
}
