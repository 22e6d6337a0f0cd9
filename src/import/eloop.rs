//! Reads eloop's config. Its profiles become ours, and its pipeline becomes a review panel.

use std::{collections::BTreeMap, path::Path};

use serde::Deserialize;

use super::{
    items::ImportedItems,
    safe_name,
    source::{ImportFile, OtherKeys, RequiredText, TextOrNumber},
};
use crate::{
    error::Result,
    model::{
        base::ids::ProfileName,
        terms::profile::{AgentKind, Profile},
    },
};

const UNKNOWN_KEY: &str = "its meaning is not known";

/// The adapter for jcode passes these by itself.
const JCODE_ARGUMENTS: [&str; 5] = ["run", "--ndjson", "--quiet", "--no-update", "--no-selfdev"];

#[derive(Deserialize)]
struct Config {
    profiles: BTreeMap<String, Program>,
    pipeline: Pipeline,
    prompts: Option<OtherKeys>,
    #[serde(flatten)]
    other_keys: OtherKeys,
}

#[derive(Deserialize)]
struct Program {
    command: RequiredText,
    #[serde(default)]
    arguments: Vec<TextOrNumber>,
    #[serde(flatten)]
    other_keys: OtherKeys,
}

/// The name of the profile for each stage.
#[derive(Deserialize)]
struct Pipeline {
    executor: String,
    investigator: String,
    dependency: String,
    adversarial: String,
    consensus: String,
    consensus_fallback: Option<String>,
    #[serde(flatten)]
    other_keys: OtherKeys,
}

pub fn read(source: &ImportFile, items: &mut ImportedItems) -> Result<()> {
    let config: Config = source.parse()?;
    items.add_tool("eloop");

    add_roles(source, &config, items)?;
    items.add_setting("review", "depth", "panel");
    items.default_role = Some(safe_name(&config.pipeline.consensus));
    for (name, program) in &config.profiles {
        items.profiles.push((safe_name(name), profile_of(program)));
    }

    skip_other_keys(source, &config, items);
    Ok(())
}

fn add_roles(source: &ImportFile, config: &Config, items: &mut ImportedItems) -> Result<()> {
    let pipeline = &config.pipeline;
    let mut stages = vec![
        ("executor", "implementer", &pipeline.executor),
        ("investigator", "investigator", &pipeline.investigator),
        ("dependency", "dependency", &pipeline.dependency),
        ("adversarial", "adversarial", &pipeline.adversarial),
        ("consensus", "consensus", &pipeline.consensus),
        ("consensus", "reviewer", &pipeline.consensus),
    ];
    if let Some(fallback) = &pipeline.consensus_fallback {
        stages.push(("consensus_fallback", "consensus_fallback", fallback));
    }

    for (stage, role, profile) in stages {
        if !config.profiles.contains_key(profile) {
            return Err(source.damaged(format!("pipeline.{stage}"), format!("there is no profile {profile:?}")));
        }
        items.add_setting("roles", role, safe_name::<ProfileName>(profile).to_string());
    }
    Ok(())
}

fn profile_of(program: &Program) -> Profile {
    let executable = &program.command.0;
    let mut arguments: Vec<String> = program.arguments.iter().cloned().map(String::from).collect();

    // eloop reads jcode's events, so a wrapper that is asked for them is taken for jcode.
    let asks_for_events = arguments.iter().any(|argument| argument == "--ndjson");
    let kind = if asks_for_events || Path::new(executable).ends_with("jcode") {
        arguments.retain(|argument| !JCODE_ARGUMENTS.contains(&argument.as_str()));
        AgentKind::Jcode
    } else {
        AgentKind::Command
    };

    let mut command = vec![executable.clone()];
    command.extend(arguments);
    Profile { command, ..Profile::of_kind(kind) }
}

fn skip_other_keys(source: &ImportFile, config: &Config, items: &mut ImportedItems) {
    for (name, program) in &config.profiles {
        for key in program.other_keys.keys() {
            items.skip(&source.name, format!("profiles.{name}.{key}"), UNKNOWN_KEY);
        }
    }
    for key in config.prompts.iter().flat_map(OtherKeys::keys) {
        let why = if key == "directory" {
            "prompts here are templates that ask for another reply; `git autopilot init --prompts` copies them out"
        } else {
            UNKNOWN_KEY
        };
        items.skip(&source.name, format!("prompts.{key}"), why);
    }
    for key in config.pipeline.other_keys.keys() {
        items.skip(&source.name, format!("pipeline.{key}"), UNKNOWN_KEY);
    }
    for key in config.other_keys.keys() {
        items.skip(&source.name, key, UNKNOWN_KEY);
    }
}
