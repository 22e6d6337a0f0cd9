//! `sync`, with a look at each record before it leaves: one that holds private text waits for a person's word.
//!
//! Earlier versions stored gate output and private settings as they were. This version does so only with gates and
//! setup commands from a private config, since evidence is bound to those very commands.

pub mod automatic;
pub mod text;

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::{
    config::{FILE, detect::Project, layers, settings::Settings},
    error::Result,
    model::{
        base::{
            ids::CommitId,
            refs::{CAMPAIGNS, HEADS, NOTES},
        },
        campaign::event::Event,
        terms::{
            gate::{Gate, command_line},
            policy::Policy,
        },
    },
    store::{
        campaigns::{self, Depth},
        sync::{self, Options, Synced},
    },
    sys::{
        git::{Remote, Repo, Update, gix_id},
        private_text,
    },
};

const OUTPUT: &str = "what a gate or an agent printed";
const SETTINGS: &str = "values from a config that is not committed";

/// `include_private` is a person's word that such records may go too.
pub fn sync(repo: &Repo, remote: &Remote, options: Options, include_private: bool) -> Result<Synced> {
    let own = Settings::from_layers(&Vec::from_iter(layers::of_user()?))?;
    let private_in = |update: &Update| if include_private { Ok(None) } else { private_in(repo, &own, update) };
    sync::sync(repo, remote, options, &private_in)
}

/// What is private in the part of a ref that the remote lacks.
fn private_in(repo: &Repo, own: &Settings, update: &Update) -> Result<Option<&'static str>> {
    if update.name.starts_with(HEADS) {
        return Ok(None);
    }
    let objects = repo.objects();
    let known = update.old.iter().map(|old| format!("^{old}"));
    let listing = repo.git(["rev-list", "--objects", &update.new]).args(known).text()?;
    let is_a_log = update.name.starts_with(CAMPAIGNS);
    let already_there = lines_already_there(repo, update)?;
    let mut has_a_policy = false;
    for (blob, path) in listing.lines().filter_map(|line| line.split_once(' ')) {
        // A step's other files follow from the events, of this step or of one that is published.
        has_a_policy |= is_a_log && path == "policy.json";
        if is_a_log && path != "events.json" {
            continue;
        }
        // Trees are listed too, and are no blobs.
        let Ok(bytes) = objects.record(gix_id(blob)) else { continue };
        let records = serde_json::Deserializer::from_slice(&bytes).into_iter::<Value>().map_while(Result::ok);
        for record in records.filter(|record| !already_there.contains(&record.to_string())) {
            if let Some(what) = private_within(&record, own) {
                return Ok(Some(what));
            }
        }
    }
    if has_a_policy && holds_private_settings(repo, own, update)? { Ok(Some(SETTINGS)) } else { Ok(None) }
}

/// A note that gains a line is a new blob, which repeats the lines that were published before.
fn lines_already_there(repo: &Repo, update: &Update) -> Result<HashSet<String>> {
    let mut lines = HashSet::new();
    let Some(old) = update.old.as_ref().filter(|_| update.name == NOTES) else { return Ok(lines) };
    let objects = repo.objects();
    for change in repo.raw_changes(old, &update.new)? {
        let bytes = objects.record(gix_id(&change.old_blob)).unwrap_or_default();
        let records = serde_json::Deserializer::from_slice(&bytes).into_iter::<Value>().map_while(Result::ok);
        lines.extend(records.map(|record| record.to_string()));
    }
    Ok(lines)
}

fn private_within(value: &Value, own: &Settings) -> Option<&'static str> {
    match value {
        Value::Array(items) => items.iter().find_map(|item| private_within(item, own)),
        Value::Object(fields) => {
            let text = |key: &str| fields.get(key).and_then(Value::as_str).unwrap_or_default();
            let is_plain = |key: &str| !text(key).is_empty() && !private_text::holds_a_mark(text(key));
            let is_a_gate_result = fields.contains_key("definition") && fields.contains_key("outcome");
            let is_a_pitfall_of_a_gate = text("kind") == "gate" && text("hypothesis").starts_with("Gate ");
            let is_an_agents_fault = text("message").starts_with("the ") && text("message").contains(") failed: ");
            let is_an_implementers_report = fields.contains_key("assumptions") && fields.contains_key("blocked");
            if is_a_gate_result && is_plain("excerpt")
                || is_an_implementers_report && has_plain_words(value)
                || (is_a_pitfall_of_a_gate || text("kind") == "blocked") && is_plain("hypothesis")
                || is_an_agents_fault && is_plain("message")
            {
                return Some(OUTPUT);
            }
            let is_own = own.gates.iter().flatten().any(|gate| gate.line() == text("command"));
            if is_a_gate_result && (is_own || private_text::is_private_command(text("command"))) {
                return Some(SETTINGS);
            }
            fields.values().find_map(|field| private_within(field, own))
        }
        _ => None,
    }
}

fn has_plain_words(report: &Value) -> bool {
    let assumptions = report["assumptions"].as_array().into_iter().flatten();
    let mut words = assumptions.chain([&report["summary"], &report["blocked"]["reason"]]).filter_map(Value::as_str);
    words.any(|text| !text.is_empty() && !private_text::is_mark(text))
}

fn holds_private_settings(repo: &Repo, own: &Settings, update: &Update) -> Result<bool> {
    let Some(id) = update.name.strip_prefix(CAMPAIGNS).and_then(|id| id.parse().ok()) else { return Ok(false) };
    // What cannot be read here came from elsewhere.
    let Ok(history) = campaigns::replay(&repo.objects(), &id, &update.new, Depth::Tip) else { return Ok(false) };
    let published = match &update.old {
        Some(old) => campaigns::read(&repo.objects(), &id, old).map_or(0, |campaign| campaign.step),
        None => 0,
    };
    let public = committed_text(repo, &history.campaign.origin.base)?;
    let unpublished = history.steps.iter().filter(|step| step.step > published).flat_map(|step| &step.events);
    for event in unpublished {
        if let Event::Opened { policy, .. } | Event::PolicyChanged { policy } = event
            && private_values(&policy.content, own).iter().any(|value| !public.contains(value))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Every text in the config that a commit has.
fn committed_text(repo: &Repo, commit: &CommitId) -> Result<Vec<String>> {
    let Ok(tree) = repo.tree_of(commit) else { return Ok(Vec::new()) };
    let config = Project::at(repo, &tree)?.read(FILE)?.unwrap_or_default();
    let mut unvisited = Vec::from_iter(toml::from_str::<toml::Table>(&config).map(toml::Value::Table));
    let mut texts = Vec::new();
    while let Some(value) = unvisited.pop() {
        match value {
            toml::Value::String(text) => texts.push(text),
            toml::Value::Array(items) => unvisited.extend(items),
            toml::Value::Table(table) => unvisited.extend(table.into_iter().map(|(_, value)| value)),
            _ => {}
        }
    }
    Ok(texts)
}

/// The values in a stored policy that are private unless the project has committed them.
fn private_values(policy: &Policy, own: &Settings) -> Vec<String> {
    let mut values: Vec<String> = policy.clone().private_values().into_iter().map(|value| value.clone()).collect();
    values.retain(|value| !value.is_empty() && !private_text::is_mark(value));
    let is_own = |gate: &&Gate| {
        private_text::is_private_command(&json!([gate.line(), gate.env]).to_string())
            || own.gates.iter().flatten().any(|own| own == *gate)
    };
    for gate in policy.gates.iter().filter(is_own) {
        values.extend(gate.command.iter().chain(&gate.shell).chain(gate.env.values()).cloned());
    }
    let own_setup: Vec<String> = own.workspace.setup.iter().flatten().map(|argv| command_line(argv)).collect();
    for argv in &policy.workspace.setup {
        let line = command_line(argv);
        if own_setup.contains(&line) || private_text::is_private_command(&line) {
            values.extend(argv.clone());
        }
    }
    values
}
