//! Works out the config file with the imported gates, profiles and settings added.

use super::checkout::FileWrite;
use crate::{
    config::{
        FILE,
        edit::{ConfigDraft, EditOutcome},
        layers,
    },
    error::Result,
    import::items::{ImportedItems, ImportedSetting},
    model::{
        base::ids::ProfileName,
        terms::{
            gate::{Gate, Stage},
            role::Role,
        },
    },
    runner::policy::PolicySources,
    sys::git::Repo,
};

/// The config file as it would be. It needs writing only if a key was added.
pub struct ConfigChange {
    /// Each key is worded for the user, with its value.
    pub added_keys: Vec<String>,
    pub write: FileWrite,
}

/// Offers each imported value to the config. Where the config has another value, the imported one is skipped.
pub fn change(repo: &Repo, sources: &PolicySources, items: &mut ImportedItems) -> Result<ConfigChange> {
    let mut config = ConfigDraft::read(repo)?;
    let mut outcomes = Vec::new();

    let mut duplicates = Vec::new();
    for gate in &items.gates {
        let mut configured = sources.settings.gates.iter().flatten();
        if let Some(same) = configured.find(|other| does_the_job_of(other, gate))
            && same.name != gate.name
        {
            duplicates.push((format!("gate {}", gate.name), format!("gate {} runs the same command", same.name)));
            continue;
        }
        let outcome = config.offer_gate(gate)?;
        outcomes.push((format!("gate {}: {}", gate.name, gate.line()), outcome));
    }
    for (what, why) in duplicates {
        items.skip(FILE, what, &why);
    }
    let mut adds_a_profile = false;
    for (name, profile) in &items.profiles {
        let outcome = config.offer("profiles", name, profile)?;
        adds_a_profile |= outcome == EditOutcome::Added;
        outcomes.push((format!("profiles.{name}"), outcome));
    }
    for ImportedSetting { section, key, value } in &items.settings {
        let outcome = config.offer(section, key, value)?;
        outcomes.push((format!("{section}.{key} = {value}"), outcome));
    }

    // A config with one profile or none needs no default role. It needs one once a profile is added.
    if adds_a_profile && sources.settings.roles.default.is_none() {
        if let Some(name) = default_profile(sources, items) {
            let outcome = config.offer("roles", "default", &name)?;
            outcomes.push((format!("roles.default = \"{name}\""), outcome));
        } else if !items.fills_role("reviewer") {
            items.skip(FILE, "a planner and a reviewer", "none was found; name one as roles.default");
        }
    }

    let mut added_keys = Vec::new();
    for (description, outcome) in outcomes {
        match outcome {
            EditOutcome::Added => added_keys.push(description),
            EditOutcome::Differs => items.skip(FILE, description, "the config has another value, which stands"),
            EditOutcome::AlreadyThere => {}
        }
    }

    let text = config.text()?;
    let previous_text = layers::checkout_file(repo, FILE)?;
    Ok(ConfigChange { added_keys, write: FileWrite { path: FILE.into(), text, previous_text } })
}

/// Reports whether a configured gate runs an imported one's command, and demands at least as much.
fn does_the_job_of(configured: &Gate, imported: &Gate) -> bool {
    let runs_as_often =
        configured.paths.is_empty() && (configured.stage == imported.stage || imported.stage == Stage::Final);
    configured.line() == imported.line()
        && configured.dir == imported.dir
        && runs_as_often
        && (configured.required || !imported.required)
}

/// Chooses the profile for the roles that the import leaves open. An agent on this machine is the last resort.
fn default_profile(sources: &PolicySources, items: &ImportedItems) -> Option<ProfileName> {
    if let Some(configured) = sources.settings.profile_for(Role::Planner) {
        return Some(configured.clone());
    }
    if let Some(imported) = &items.default_role {
        return Some(imported.clone());
    }
    if items.fills_role("reviewer") && items.fills_role("implementer") {
        return None;
    }

    let mut detected = sources.agents(&[Role::Planner]).ok()?;
    let planner = detected.remove(&Role::Planner)?;
    Some(planner.name)
}
