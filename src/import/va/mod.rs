//! va-auto-pilot: its config here, and each of its stores in a file beside this one.

mod backlog;
mod documents;
mod knowledge;

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::{
    ImportedItems, safe_name,
    source::{self, ImportFile, RequiredText, Rest},
};
use crate::{
    error::Result,
    model::{
        base::{ids::RecordId, time::Time},
        terms::{
            gate::Gate,
            profile::{AgentKind, Dialect, Profile},
        },
    },
    sys::files,
};

pub const DIRECTORY: &str = ".va-auto-pilot";
const TOOL: &str = "va-auto-pilot";
const BACKLOG: &str = "sprint-state.json";

/// Keys of its config that mean nothing outside it.
const IGNORED: [&str; 7] = ["version", "projectPrefix", "review", "api", "testing", "confirmed", "confirmedAt"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    sprint: Files,
    quality_gate: Gates,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Files {
    state_file: Option<String>,
    board_file: Option<String>,
    run_journal_file: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Gates {
    build_command: String,
    acceptance_test_command: String,
    smoke_test_command: String,
    eval_command: String,
    eval_gates: Vec<Listed>,
    adaptive_gates: Vec<Listed>,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Deserialize)]
struct Listed {
    name: RequiredText,
    #[serde(default)]
    command: String,
    #[serde(default)]
    required: Value,
    #[serde(default)]
    status: String,
}

fn why_left(key: &str) -> &'static str {
    match key {
        "reviewCommand" | "reviewFallbackCommand" | "reviewRequired" | "allowAdvisoryReview" | "review.required" => {
            "the reviewer role reviews every task; add it as a gate if it is a linter"
        }
        "smokeTest" => "there is no browser runner; make it a gate's command",
        "approvalPolicy" => "standing authority is for a person to write, as [envelope]",
        "worktreeIsolation" => "every task has a workspace of its own",
        "constraintInjection" => "relevant active rules always enter prompts",
        "budget" => "set [budget], whose limits differ",
        "gates" => "va-auto-pilot does not run these either",
        _ => "it has no counterpart",
    }
}

fn gates(source: &ImportFile, config: &Config, haul: &mut ImportedItems) {
    let Gates { build_command, acceptance_test_command, smoke_test_command, eval_command, rest, .. } =
        &config.quality_gate;
    let gate = |name: &str, line: &str, required| Gate {
        shell: Some(line.trim().into()),
        required,
        ..Gate::new(safe_name(name), Vec::new())
    };
    let named = [
        ("build", build_command),
        ("acceptance", acceptance_test_command),
        ("smoke", smoke_test_command),
        ("eval", eval_command),
    ];
    haul.gates
        .extend(named.iter().filter(|(_, line)| !line.trim().is_empty()).map(|(name, line)| gate(name, line, true)));
    for Listed { name: RequiredText(name), command, required, status } in
        config.quality_gate.eval_gates.iter().chain(&config.quality_gate.adaptive_gates)
    {
        match command.trim().is_empty() || matches!(&**status, "retired" | "disabled") {
            true => haul.leave(&source.name, format!("gate {name}"), "it is switched off, or has no command"),
            false => {
                let is_taken = haul.gates.iter().any(|other| *other.name == **name && other.line() != command.trim());
                let name = if is_taken { format!("{name} {}", haul.gates.len()) } else { name.clone() };
                haul.gates.push(gate(&name, command, *required != false));
            }
        }
    }
    for (prefix, keys) in [("qualityGate.", rest), ("", &config.rest)] {
        let unheeded = keys.keys().filter(|key| !IGNORED.contains(&key.as_str()));
        unheeded.for_each(|key| haul.leave(&source.name, format!("{prefix}{key}"), why_left(key)));
    }
}

pub fn read(top: &Path, project: &Path, now: Time, haul: &mut ImportedItems) -> Result<()> {
    let own = project.join(DIRECTORY);
    if project.join(documents::DIRECTORY).is_dir() {
        haul.found(TOOL);
        documents::read(top, &project.join(documents::DIRECTORY), haul)?;
    }
    if !own.is_dir() {
        return Ok(());
    }
    haul.found(TOOL);
    let settings = ImportFile::if_there(top, &own.join("config.yaml"))?;
    let config: Config = settings.as_ref().map(ImportFile::parse).transpose()?.unwrap_or_default();
    settings.iter().for_each(|source| gates(source, &config, haul));

    let Files { state_file, board_file, run_journal_file } = config.sprint;
    let state = state_file.as_ref().map_or(own.join(BACKLOG), |path| project.join(path));
    if let (Some(source), Some(path), false) = (&settings, &state_file, state.exists()) {
        return Err(source.damaged("sprint.stateFile", format!("{path} does not exist")));
    }
    // The board for people is beside the generated one, wherever that was moved.
    let boards = [board_file.as_deref(), Some("docs/todo/sprint.md")].into_iter().flatten();
    let board = boards.map(|path| project.join(path).with_file_name("human-board.md")).find(|path| path.is_file());
    let board = board.map(|path| source::text(top, &path)).transpose()?;
    backlog::read("", ImportFile::if_there(top, &state)?, board, haul)?;
    for directory in files::children(own.join("workspaces")).iter().filter(|path| path.is_dir()) {
        let name: RecordId = safe_name(&directory.file_name().unwrap_or_default().to_string_lossy());
        let board = Some(directory.join("human-board.md")).filter(|path| path.is_file());
        let board = board.map(|path| source::text(top, &path)).transpose()?;
        backlog::read(&format!("-{name}"), ImportFile::if_there(top, &directory.join(BACKLOG))?, board, haul)?;
    }
    let journal = project.join(run_journal_file.as_deref().unwrap_or("docs/todo/run-journal.md"));
    if journal.exists() {
        haul.leave(&source::name_of(top, &journal), "the run journal", "it is history, and can be read where it is");
    }
    knowledge::read(top, &own, now, haul)
}

/// The line that was given to its `--agent-template`.
pub fn wrapper(line: &str, haul: &mut ImportedItems) {
    let (command, dialect) = (["/bin/sh", "-c", line].map(String::from).into(), Some(Dialect::VaAutoPilot));
    haul.profiles.push((safe_name("va-worker"), Profile { command, dialect, ..Profile::of_kind(AgentKind::Command) }));
    haul.set("roles", "implementer", "va-worker");
}
