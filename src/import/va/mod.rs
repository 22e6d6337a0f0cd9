//! Reads va-auto-pilot's files. This file finds them, and each kind has its reader beside it.

mod backlog;
mod board;
mod config;
mod documents;
mod knowledge;

use std::path::Path;

use self::{
    backlog::BacklogFiles,
    config::{Config, Files},
};
use super::{
    items::ImportedItems,
    safe_name,
    source::{self, ImportFile},
};
use crate::{
    error::Result,
    model::{
        base::{ids::RecordId, time::Time},
        terms::profile::{AgentKind, Dialect, Profile},
    },
    sys::files,
};

pub const DIRECTORY: &str = ".va-auto-pilot";
const TOOL: &str = "va-auto-pilot";
const STATE_FILE: &str = "sprint-state.json";
const HUMAN_BOARD_FILE: &str = "human-board.md";
const DEFAULT_GENERATED_BOARD: &str = "docs/todo/sprint.md";
const DEFAULT_JOURNAL: &str = "docs/todo/run-journal.md";

/// Reads all that va-auto-pilot keeps in a project. A project without its files adds nothing.
pub fn read(top: &Path, project: &Path, now: Time, items: &mut ImportedItems) -> Result<()> {
    let document_store = project.join(documents::DIRECTORY);
    if document_store.is_dir() {
        items.add_tool(TOOL);
        documents::read(top, &document_store, items)?;
    }

    let directory = project.join(DIRECTORY);
    if !directory.is_dir() {
        return Ok(());
    }
    items.add_tool(TOOL);

    let paths = read_config(top, project, items)?;
    backlog::read(top, &main_backlog(project, &paths), items)?;
    for workspace in files::children(directory.join("workspaces")) {
        if workspace.is_dir() {
            backlog::read(top, &workspace_backlog(&workspace), items)?;
        }
    }

    let journal = project.join(paths.run_journal_file.as_deref().unwrap_or(DEFAULT_JOURNAL));
    if journal.exists() {
        items.skip(&source::name_of(top, &journal), "the run journal", "it is history, and can be read where it is");
    }
    knowledge::read(top, &directory, now, items)
}

/// Makes an implementer of the line that was given to va-auto-pilot's `--agent-template`.
pub fn add_implementer(line: &str, items: &mut ImportedItems) {
    let profile = Profile {
        command: vec!["/bin/sh".into(), "-c".into(), line.into()],
        dialect: Some(Dialect::VaAutoPilot),
        ..Profile::of_kind(AgentKind::Command)
    };
    items.profiles.push((safe_name("va-worker"), profile));
    items.add_setting("roles", "implementer", "va-worker");
}

/// Imports the config's gates, and returns the paths that it gives for the other files.
fn read_config(top: &Path, project: &Path, items: &mut ImportedItems) -> Result<Files> {
    let Some(source) = ImportFile::read_if_present(top, &project.join(DIRECTORY).join("config.yaml"))? else {
        return Ok(Files::default());
    };
    let config: Config = source.parse()?;
    config.add_gates(&source, items);
    config.skip_other_keys(&source, items);

    if let Some(path) = &config.sprint.state_file
        && !project.join(path).exists()
    {
        return Err(source.damaged("sprint.stateFile", format!("{path} does not exist")));
    }
    Ok(config.sprint)
}

fn main_backlog(project: &Path, paths: &Files) -> BacklogFiles {
    let state = match &paths.state_file {
        Some(path) => project.join(path),
        None => project.join(DIRECTORY).join(STATE_FILE),
    };

    // The board for people is beside the generated one, wherever that was moved.
    let mut board = project.join(DEFAULT_GENERATED_BOARD).with_file_name(HUMAN_BOARD_FILE);
    if let Some(generated_board) = &paths.board_file {
        let moved = project.join(generated_board).with_file_name(HUMAN_BOARD_FILE);
        if moved.is_file() {
            board = moved;
        }
    }
    BacklogFiles { state, board, name_suffix: String::new() }
}

fn workspace_backlog(workspace: &Path) -> BacklogFiles {
    let name: RecordId = safe_name(&workspace.file_name().unwrap_or_default().to_string_lossy());
    BacklogFiles {
        state: workspace.join(STATE_FILE),
        board: workspace.join(HUMAN_BOARD_FILE),
        name_suffix: format!("-{name}"),
    }
}
