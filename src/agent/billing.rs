//! Finds out who pays for a profile, so that an inherited API key is no surprise.
//!
//! Each adapter has its own rule. This file holds the look-ups that those rules share.

use std::{env, path::PathBuf};

use serde_json::Value;

use super::adapter_of;
use crate::{
    model::terms::profile::{Billing, Profile},
    sys::{files, process},
    workspace::confinement::forge_logins,
};

/// Returns who pays for a profile. It may start the program in order to ask.
pub fn route(profile: &Profile) -> Billing {
    (adapter_of(profile).billing)(profile).unwrap_or(Billing::Unknown)
}

/// Returns the value that a variable would have in the profile's runs, unless that is empty.
pub(super) fn variable(profile: &Profile, name: &str) -> Option<String> {
    let value = match profile.env.get(name) {
        Some(value) => value.clone(),
        None => env::var(name).ok()?,
    };
    if value.is_empty() { None } else { Some(value) }
}

pub(super) fn is_set(profile: &Profile, name: &str) -> bool {
    variable(profile, name).is_some()
}

/// Returns billing to the key in the first of these variables that is set.
pub(super) fn key_in_variables(profile: &Profile, names: &[&str]) -> Option<Billing> {
    let name = names.iter().find(|name| is_set(profile, name))?;
    Some(api_key(&format!("${name}")))
}

pub(super) fn api_key(source: &str) -> Billing {
    Billing::ApiKey { source: source.to_owned() }
}

pub(super) fn provider(name: &str) -> Billing {
    Billing::Provider { name: name.to_owned() }
}

/// Reads a file of the program's, in the folder that `folder_variable` names, or else in `usual_folder` in HOME.
pub(super) fn read_own_file(
    profile: &Profile,
    folder_variable: &str,
    usual_folder: &str,
    file: &str,
) -> Option<String> {
    let folder = match variable(profile, folder_variable) {
        Some(folder) => PathBuf::from(folder),
        None => PathBuf::from(variable(profile, "HOME")?).join(usual_folder),
    };
    files::read_text(&folder.join(file)).ok()
}

/// Does as `read_own_file`, and parses the file as JSON.
pub(super) fn read_settings(profile: &Profile, folder_variable: &str, usual_folder: &str, file: &str) -> Option<Value> {
    parse_settings(&read_own_file(profile, folder_variable, usual_folder, file)?)
}

/// Parses JSON in which people may have written comments and trailing commas.
pub(super) fn parse_settings(text: &str) -> Option<Value> {
    jsonc_parser::parse_to_serde_value(text, &Default::default()).ok()?
}

/// Runs the profile's program with these arguments, and returns the end of its output.
pub(super) fn ask_program(profile: &Profile, arguments: &[&str]) -> Option<String> {
    let mut argv = profile.launcher();
    argv.extend(arguments.iter().copied().map(String::from));
    let mut env = forge_logins::without_variables();
    env.extend(profile.env.iter().map(|(name, value)| (name.clone(), Some(value.into()))));
    let finished = process::query(&argv, &env).ok()?;
    Some(finished.tail)
}
