//! The variables that an agent run gets.

use std::{ffi::OsString, path::Path};

use super::{
    Adapter, Assignment, Call,
    adapter::Restriction,
    dialect, providers,
    run_files::{CONTEXT_FILE, REPLY_FILE},
};
use crate::{model::terms::profile::Billing, sys::process::Environment, workspace::confinement::variables};

const CLOUD_LOGINS: [&str; 4] = ["AWS_*", "GOOGLE_*", "CLOUD_ML_*", "AZURE_*"];

/// Returns the user's variables that a run gets although they look secret.
pub fn wanted_variables(call: &Call, adapter: &Adapter) -> Vec<String> {
    let mut wanted: Vec<String> = adapter.needed_variables.iter().copied().map(String::from).collect();
    if adapter.uses_any_provider {
        wanted.extend(providers::variables().map(String::from));
    }
    // An agent that is billed through a cloud signs in to that cloud.
    if matches!(call.agent.billing, Billing::Provider { .. }) {
        wanted.extend(CLOUD_LOGINS.map(String::from));
    }
    let profile = &call.agent.profile;
    wanted.extend(variables::named_in(&profile.command));
    wanted.extend_from_slice(&profile.pass_env);
    wanted.extend_from_slice(call.secrets);
    wanted
}

/// Returns the changes to the user's environment for one run. Each later source overrides the earlier ones.
pub fn for_run(call: &Call, adapter: &Adapter, directory: &Path, wanted: &[String]) -> Environment {
    let mut env = call.workspace.environment(wanted);
    for (name, value) in adapter.variables_for(call.tool_access()) {
        env.insert(name.to_owned(), value.map(OsString::from));
    }
    if let Some(Restriction { file: Some((file, _)), file_variable: Some(name), .. }) =
        adapter.restriction(call.tool_access())
        && std::env::var_os(name).is_none()
    {
        env.insert((*name).to_owned(), Some(directory.join(file).into()));
    }
    for (name, value) in &call.agent.profile.env {
        env.insert(name.clone(), Some(value.into()));
    }
    for (name, value) in protocol_variables(call, directory) {
        env.insert(name.to_owned(), Some(value));
    }
    for (name, value) in dialect::variables(call, directory) {
        env.insert(name.to_owned(), Some(value));
    }
    env
}

/// Returns the variables of the `command` protocol, which every kind of agent gets.
fn protocol_variables(call: &Call, directory: &Path) -> Vec<(&'static str, OsString)> {
    let Assignment { role, campaign, task, attempt } = call.assignment;
    vec![
        ("AUTOPILOT_ROLE", role.to_string().into()),
        ("AUTOPILOT_CAMPAIGN", campaign.map(ToString::to_string).unwrap_or_default().into()),
        ("AUTOPILOT_TASK", task.map(ToString::to_string).unwrap_or_default().into()),
        ("AUTOPILOT_ATTEMPT", attempt.to_string().into()),
        ("AUTOPILOT_MODEL", call.agent.profile.model.clone().unwrap_or_default().into()),
        ("AUTOPILOT_CONTEXT_FILE", directory.join(CONTEXT_FILE).into()),
        ("AUTOPILOT_OUTPUT_FILE", directory.join(REPLY_FILE).into()),
        ("AUTOPILOT_MAX_COST_USD", format!("{:.4}", call.cap.cost_usd).into()),
    ]
}
