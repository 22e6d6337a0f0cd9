//! eloop: its profiles, and the pipeline that becomes a review panel.

use std::{collections::BTreeMap, path::Path};

use serde::Deserialize;

use super::{
    ImportedItems, safe_name,
    source::{ImportFile, RequiredText, Rest, Word},
};
use crate::{
    error::Result,
    model::{
        base::ids::ProfileName,
        terms::profile::{AgentKind, Profile},
    },
};

const UNKNOWN: &str = "its meaning is not known";

#[derive(Deserialize)]
struct Config {
    profiles: BTreeMap<String, Program>,
    pipeline: Pipeline,
    prompts: Option<Rest>,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Deserialize)]
struct Program {
    command: RequiredText,
    #[serde(default)]
    arguments: Vec<Word>,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Deserialize)]
struct Pipeline {
    executor: String,
    investigator: String,
    dependency: String,
    adversarial: String,
    consensus: String,
    consensus_fallback: Option<String>,
    #[serde(flatten)]
    rest: Rest,
}

/// What the adapter for jcode passes by itself.
const JCODE_ARGUMENTS: [&str; 5] = ["run", "--ndjson", "--quiet", "--no-update", "--no-selfdev"];

/// eloop reads jcode's events, so a wrapper that is asked for them is taken for jcode.
fn profile(Program { command: RequiredText(program), arguments, .. }: &Program) -> Profile {
    let arguments: Vec<String> = arguments.iter().cloned().map(String::from).collect();
    let is_jcode = Path::new(program).ends_with("jcode") || arguments.iter().any(|argument| argument == "--ndjson");
    let own = arguments.iter().filter(|argument| !is_jcode || !JCODE_ARGUMENTS.contains(&argument.as_str()));
    let command = [program].into_iter().chain(own).cloned().collect();
    Profile { command, ..Profile::of_kind(if is_jcode { AgentKind::Jcode } else { AgentKind::Command }) }
}

pub fn read(source: &ImportFile, haul: &mut ImportedItems) -> Result<()> {
    let Config { profiles, pipeline, prompts, rest } = source.parse()?;
    haul.found("eloop");
    let cast = [
        ("executor", "implementer", Some(&pipeline.executor)),
        ("investigator", "investigator", Some(&pipeline.investigator)),
        ("dependency", "dependency", Some(&pipeline.dependency)),
        ("adversarial", "adversarial", Some(&pipeline.adversarial)),
        ("consensus", "consensus", Some(&pipeline.consensus)),
        ("consensus", "reviewer", Some(&pipeline.consensus)),
        ("consensus_fallback", "consensus_fallback", pipeline.consensus_fallback.as_ref()),
    ];
    for (stage, role, name) in cast.into_iter().filter_map(|(stage, role, name)| Some((stage, role, name?))) {
        if !profiles.contains_key(name) {
            return Err(source.damaged(format!("pipeline.{stage}"), format!("there is no profile {name:?}")));
        }
        haul.set("roles", role, safe_name::<ProfileName>(name).to_string());
    }
    haul.set("review", "depth", "panel");
    haul.default_role = Some(safe_name(&pipeline.consensus));
    for (name, program) in &profiles {
        haul.profiles.push((safe_name(name), profile(program)));
        program.rest.keys().for_each(|key| haul.leave(&source.name, format!("profiles.{name}.{key}"), UNKNOWN));
    }
    for key in prompts.iter().flat_map(Rest::keys) {
        let why =
            "prompts here are templates that ask for another reply; `git autopilot init --prompts` copies them out";
        haul.leave(&source.name, format!("prompts.{key}"), if key == "directory" { why } else { UNKNOWN });
    }
    let unknown = pipeline.rest.keys().map(|key| format!("pipeline.{key}")).chain(rest.keys().cloned());
    unknown.for_each(|key| haul.leave(&source.name, key, UNKNOWN));
    Ok(())
}
