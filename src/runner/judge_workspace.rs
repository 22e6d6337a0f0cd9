//! The workspace of a role that only reads. In it, whatever configures an agent program is as it is on the base.

use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;

use super::context::StepContext;
use crate::{
    agent::project_files,
    error::Result,
    model::{
        base::{
            diff::RawChange,
            file_mode,
            ids::{CommitId, TreeId},
        },
        terms::policy::Policy,
    },
    sys::git::{Repo, TreeEntry},
    workspace::{Workspace, WorkspaceUse},
};

impl StepContext<'_> {
    /// Returns a workspace that holds `tree`, and the changed paths that it shows as they are on the base.
    pub fn reading_workspace(&self, head: &CommitId, tree: &TreeId) -> Result<(Workspace<'_>, Vec<String>)> {
        let held_back = self.changes_to_agent_configuration(tree)?;
        let shown_tree =
            if held_back.is_empty() { tree.clone() } else { self.runtime.repo.objects().revert(tree, &held_back)? };

        let workspace = self.workspace(WorkspaceUse::Read)?;
        workspace.fill(head, &shown_tree)?;
        let held_back_paths = held_back.iter().map(|change| change.change().path).collect();
        Ok((workspace, held_back_paths))
    }

    fn changes_to_agent_configuration(&self, tree: &TreeId) -> Result<Vec<RawChange>> {
        let runtime = self.runtime;
        if *tree == runtime.base {
            return Ok(Vec::new());
        }
        let reached = runtime
            .reached_from_agent_files
            .get_or_init(|| paths_reached_from_agent_files(runtime.repo, runtime.policy, &runtime.base));
        let reached = reached.as_ref().map_err(Clone::clone)?;

        let mut changes = runtime.repo.raw_changes(&runtime.base, tree)?;
        changes.retain(|change| configures_an_agent(&change.path.to_str_lossy(), reached));
        Ok(changes)
    }
}

fn configures_an_agent(path: &str, reached: &[PathBuf]) -> bool {
    project_files::is_loaded_unasked(path) || reached.iter().any(|start| Path::new(path).starts_with(start))
}

/// Returns the profiles' scripts, and all that they and the base's agent files bring in through links and imports.
fn paths_reached_from_agent_files(repo: &Repo, policy: &Policy, base: &TreeId) -> Result<Vec<PathBuf>> {
    let mut reached: Vec<PathBuf> = policy.agent_scripts.iter().map(|script| resolve_beside("", script)).collect();
    let mut unread = repo.entries(base)?;
    loop {
        let found: Vec<TreeEntry> = unread.extract_if(.., |entry| configures_an_agent(&entry.path, &reached)).collect();
        if found.is_empty() {
            return Ok(reached);
        }
        for entry in found {
            if entry.mode == file_mode::LINK {
                let target = repo.blob(&entry)?;
                reached.push(resolve_beside(&entry.path, &target.to_str_lossy()));
            } else if entry.is_file() {
                let content = repo.blob(&entry)?;
                reached.extend(imported_files(&entry.path, &content.to_str_lossy(), &unread));
            }
        }
        // A link to the top of the tree would hold back the whole change.
        reached.retain(|path| !path.as_os_str().is_empty());
    }
}

/// Returns the files that the agent file at `path` imports, as paths from the top of the tree.
fn imported_files(path: &str, text: &str, entries: &[TreeEntry]) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for import in project_files::imports(path, text) {
        let file = resolve_beside(path, import);
        // `@types/node` and `@src` are no imports, so one must be a file, or Markdown that is yet to be made.
        let exists = entries.iter().any(|entry| file == Path::new(&entry.path));
        if exists || file.extension().is_some_and(|extension| extension == "md") {
            files.push(file);
        }
    }
    files
}

/// Returns where `target` leads from the folder of `file`, as a path from the top of the tree.
fn resolve_beside(file: &str, target: &str) -> PathBuf {
    let mut path = Path::new(file).parent().unwrap_or(Path::new("")).to_owned();
    for component in Path::new(target).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                path.pop();
            }
            other => path.push(other),
        }
    }
    path
}
