//! The workspace of a role that only reads. In it, whatever configures an agent program is as it is on the base.

use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;

use super::context::StepContext;
use crate::{
    error::Result,
    model::{
        base::{
            diff::RawChange,
            files::paths_in,
            ids::{CommitId, TreeId},
        },
        terms::policy::Policy,
    },
    sys::git::{Repo, TreeEntry},
    workspace::{Workspace, WorkspaceUse},
};

/// Files and folders that some agent program loads unasked, at any depth. They are in lower case, since the file
/// system may not tell cases apart. One list serves every kind, because programs read each other's.
const AGENT_FILES: [&str; 29] = [
    ".agent",
    ".agents",
    ".claude",
    ".claude-plugin",
    ".clinerules",
    ".codex",
    ".cursor",
    ".cursorrules",
    ".env",
    ".gemini",
    ".geminiignore",
    ".ignore",
    ".jcode",
    ".kimi",
    ".kimi-code",
    ".mcp.json",
    ".opencode",
    ".rgignore",
    ".windsurfrules",
    "agent.md",
    "agents.md",
    "agents.override.md",
    "claude.local.md",
    "claude.md",
    "context.md",
    "copilot-instructions.md",
    "gemini.md",
    "opencode.json",
    "opencode.jsonc",
];

/// aider has several files, such as `.aider.conf.yml` and `.aiderignore`.
const AIDER_FILES: &str = ".aider";

const LINK_MODE: &str = "120000";

impl StepContext<'_> {
    /// Gives the workspace, and the changed paths that it does not show as changed.
    pub fn reading_workspace(&self, head: &CommitId, tree: &TreeId) -> Result<(Workspace<'_>, Vec<String>)> {
        let repo = self.runtime.repo;
        let mut held_back = Vec::new();
        if *tree != self.runtime.base {
            let reached = self
                .runtime
                .reached_from_agent_files
                .get_or_init(|| reached(repo, self.runtime.policy, &self.runtime.base));
            let reached = reached.as_ref().map_err(Clone::clone)?;
            held_back = repo.raw_changes(&self.runtime.base, tree)?;
            held_back.retain(|change| configures_an_agent(&change.path.to_str_lossy(), reached));
        }
        let shown = if held_back.is_empty() { tree.clone() } else { repo.objects().revert(tree, &held_back)? };
        let workspace = self.workspace(WorkspaceUse::Read)?;
        workspace.fill(head, &shown)?;
        Ok((workspace, held_back.iter().map(|change: &RawChange| change.change().path).collect()))
    }
}

fn is_agent_file(path: &str) -> bool {
    path.to_lowercase().split('/').any(|name| AGENT_FILES.contains(&name) || name.starts_with(AIDER_FILES))
}

fn configures_an_agent(path: &str, reached: &[PathBuf]) -> bool {
    is_agent_file(path) || reached.iter().any(|start| Path::new(path).starts_with(start))
}

/// What the base's agent files bring in, through symbolic links and `@path` imports, and the scripts of profiles.
fn reached(repo: &Repo, policy: &Policy, base: &TreeId) -> Result<Vec<PathBuf>> {
    let mut reached: Vec<PathBuf> = policy.agent_scripts.iter().map(|script| beside("", script)).collect();
    let mut unread = repo.entries(base)?;
    loop {
        let found: Vec<TreeEntry> = unread.extract_if(.., |entry| configures_an_agent(&entry.path, &reached)).collect();
        if found.is_empty() {
            return Ok(reached);
        }
        for entry in found {
            if entry.mode == LINK_MODE {
                reached.push(beside(&entry.path, &repo.blob(&entry)?.to_str_lossy()));
            } else if entry.is_file() {
                let text = repo.blob(&entry)?.to_str_lossy().into_owned();
                let named = imports(&entry.path, &text).into_iter().map(|import| beside(&entry.path, import));
                // `@types/node` and `@src` are no imports, so one must be a file, or Markdown that is yet to be made.
                let is_a_file = |path: &PathBuf| unread.iter().any(|other| *path == Path::new(&other.path));
                reached.extend(named.filter(|path| is_a_file(path) || path.extension().is_some_and(|it| it == "md")));
            }
        }
        // A link to the top would hold back the whole change.
        reached.retain(|path| !path.as_os_str().is_empty());
    }
}

/// The files that an agent program loads because this one names them.
fn imports<'t>(path: &str, text: &'t str) -> Vec<&'t str> {
    if path.ends_with(".aider.conf.yml") {
        return paths_in(text).collect();
    }
    text.split('@')
        .skip(1)
        .filter_map(|rest| paths_in(rest).next().filter(|word| rest.trim_start_matches("./").starts_with(word)))
        .collect()
}

/// Where `target` leads from the folder of `file`, as a path from the top of the tree.
fn beside(file: &str, target: &str) -> PathBuf {
    let mut path = Path::new(file).parent().unwrap_or(Path::new("")).to_owned();
    for component in Path::new(target).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = path.pop(),
            other => path.push(other),
        }
    }
    path
}
