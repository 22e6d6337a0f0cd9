//! The files of a project that agent programs load unasked.

use super::{KINDS, adapter};
use crate::{model::base::files::paths_in, workspace::confinement::variables::name_matches};

/// The names that belong to no one adapter: common conventions, and the files of programs that this tool does not run.
const COMMON_NAMES: &[&str] = &[
    ".agent",
    ".agents",
    ".clinerules",
    ".cursor",
    ".cursorrules",
    ".env",
    ".ignore",
    ".mcp.json",
    ".rgignore",
    ".windsurfrules",
    "agent.md",
    "agents.md",
    "context.md",
    "copilot-instructions.md",
];

/// Reports whether some agent program loads this path. Every kind counts, because programs read each other's files.
pub fn is_loaded_unasked(path: &str) -> bool {
    path.to_lowercase().split('/').any(is_loaded_name)
}

fn is_loaded_name(name: &str) -> bool {
    let mut patterns = KINDS.iter().flat_map(|kind| adapter(*kind).project_files);
    COMMON_NAMES.contains(&name) || patterns.any(|pattern| name_matches(pattern, name))
}

/// Returns the paths that an agent program loads because the file at `path` names them.
pub fn imports<'t>(path: &str, text: &'t str) -> Vec<&'t str> {
    let mut files_that_list_paths = KINDS.iter().flat_map(|kind| adapter(*kind).project_files_that_list_paths);
    if files_that_list_paths.any(|name| path.ends_with(name)) {
        return paths_in(text).collect();
    }

    let mut imports = Vec::new();
    for after_at_sign in text.split('@').skip(1) {
        if let Some(first_path) = paths_in(after_at_sign).next()
            && after_at_sign.trim_start_matches("./").starts_with(first_path)
        {
            imports.push(first_path);
        }
    }
    imports
}
