//! Finds and runs one of the user's git hooks.
//!
//! A hook runs in the sandbox, in a gate's workspace, with its scripts and settings as they are on the base.

use std::{
    fs,
    path::{Path, PathBuf},
};

use bstr::ByteSlice;

use crate::{
    error::{Context, Result},
    gate::{self, turns::Isolation},
    hooks,
    model::{
        base::{
            file_mode,
            files::{paths_in, script_of},
            ids::{CommitId, TreeId},
            scope::is_within,
            time::Period,
        },
        evidence::fault::{Fault, FaultKind},
        terms::gate::Gate,
    },
    runner::context::{StepContext, StepError},
    sys::{files, git::TreeEntry, private_text, process::Finished},
    workspace::{Workspace, WorkspaceUse},
};

const TIMEOUT: Period = Period::minutes(20);

/// Hook managers and the usual checkers keep their settings under names that begin with these.
const SETTINGS_PREFIXES: [&str; 15] = [
    ".commitlintrc",
    ".cz",
    ".githooks",
    ".gitleaks",
    ".gitlint",
    ".husky",
    ".lefthook",
    ".lintstagedrc",
    ".overcommit",
    ".pre-commit-config.",
    ".secrets.baseline",
    "commitlint.config.",
    "lefthook.",
    "lint-staged.config.",
    "prek.toml",
];

/// Makes the error for a problem with a hook that no agent could mend.
pub(super) fn hook_fault(problem: &str, remedy: &str) -> StepError {
    StepError::Fault(Fault::new(FaultKind::Environment, format!("{problem}; {remedy}")))
}

pub(super) struct Hook<'c> {
    ctx: &'c StepContext<'c>,
    name: &'static str,
    /// The hook that git would run in the user's checkout.
    file: PathBuf,
    /// The hook's folder, from the top of the checkout, if it is among the project's own files.
    folder_in_tree: Option<PathBuf>,
    /// The scripts on the base that the hook runs, itself or through a hook manager.
    scripts: Vec<String>,
}

impl<'c> Hook<'c> {
    /// Returns the hook of this name, if the user has one and the policy lets hooks run.
    pub(super) fn find(ctx: &'c StepContext, name: &'static str) -> Result<Option<Self>> {
        let repo = ctx.runtime.repo;
        if ctx.runtime.policy.commit.hooks == Some(false) {
            return Ok(None);
        }
        let folder = ctx.runtime.hooks_dir.get_or_init(|| repo.hooks_dir()).as_ref().map_err(Clone::clone)?;
        let file = hooks::users_own(repo, folder, name);
        let folder_in_tree = match folder.strip_prefix(repo.checkout()?) {
            Ok(relative) if !folder.starts_with(&repo.common_dir) => Some(relative.to_owned()),
            _ => None,
        };

        let is_on_the_base = match &folder_in_tree {
            Some(folder) => repo.objects().lookup(&ctx.runtime.base, &folder.join(name).to_string_lossy())?.is_some(),
            None => false,
        };
        let exists = is_on_the_base || which::which(&file).is_ok();
        if !exists {
            return Ok(None);
        }

        let mut hook = Self { ctx, name, file, folder_in_tree, scripts: Vec::new() };
        hook.find_scripts()?;
        Ok(Some(hook))
    }

    /// Follows the paths in the hook, in its settings and in each script that is found, until there is no new one.
    fn find_scripts(&mut self) -> Result<()> {
        let repo = self.ctx.runtime.repo;
        let mut other_files = repo.entries(&self.ctx.runtime.base)?;
        other_files.retain(TreeEntry::is_file);
        let mut unread_texts = Vec::new();
        if let Ok(text) = files::read_text(&self.file) {
            unread_texts.push(text);
        }
        loop {
            for entry in other_files.extract_if(.., |entry| self.is_defined_by(&entry.path)) {
                unread_texts.push(repo.blob(&entry)?.to_str_lossy().into_owned());
            }
            let Some(text) = unread_texts.pop() else { return Ok(()) };
            self.scripts.extend(scripts_run_by(&text, &other_files));
        }
    }

    /// Reports whether a file decides what the hook does: it is in the hook's folder, a script of it, or a setting.
    pub(super) fn is_defined_by(&self, path: &str) -> bool {
        if let Some(folder) = &self.folder_in_tree
            && is_within(path, &folder.to_string_lossy())
        {
            return true;
        }
        self.scripts.iter().any(|script| script == path) || path.split('/').any(is_name_of_settings)
    }

    /// Returns a workspace at `head` with `tree` staged, or `None` if its setup fails.
    /// The files that define the hook are put back as they are on the base.
    pub(super) fn stage(&self, head: &CommitId, tree: &TreeId) -> Result<Option<Workspace<'c>>> {
        let runtime = self.ctx.runtime;
        let mut changes_to_the_hook = runtime.repo.raw_changes(&runtime.base, tree)?;
        changes_to_the_hook.retain(|change| self.is_defined_by(&change.path.to_str_lossy()));
        let staged = runtime.repo.objects().revert(tree, &changes_to_the_hook)?;

        let workspace = self.ctx.workspace(WorkspaceUse::Gate)?;
        let setup_failure = workspace.prepare(head, &staged, &|doing| self.ctx.progress(doing))?;
        if setup_failure.is_some() {
            return Ok(None);
        }
        if let Some(folder) = &self.folder_in_tree
            && let Some(users_folder) = self.file.parent()
        {
            copy_missing_files(users_folder, workspace.directory(), folder)?;
        }
        Ok(Some(workspace))
    }

    pub(super) fn run(&self, workspace: &Workspace, argument: Option<&str>) -> Result<Finished> {
        self.ctx.progress(&format!("your {} hook", self.name));
        let folder = match &self.folder_in_tree {
            Some(folder) => workspace.directory().join(folder),
            None => self.file.parent().unwrap_or(Path::new("/")).to_owned(),
        };
        // Git runs the hook, so that it gets the environment that it is used to.
        let mut argv = vec!["git".into(), "-c".into(), format!("core.hooksPath={}", folder.display())];
        argv.extend(["hook", "run", "--ignore-missing", self.name, "--"].map(String::from));
        if let Some(argument) = argument {
            argv.push(argument.to_owned());
        }
        let _turn = self.ctx.turn_for_run(Isolation::SideBySide)?;
        workspace.run(&Gate::for_command("hook", &argv, TIMEOUT), |_| {})
    }

    pub(super) fn describe_refusal(&self, finished: &Finished) -> Result<String> {
        let output = private_text::conceal(&gate::excerpt(&self.ctx.runtime.redactor, &finished.tail))?;
        Ok(format!("your {} hook refused it ({}): {output}", self.name, finished.outcome()))
    }
}

fn is_name_of_settings(name: &str) -> bool {
    SETTINGS_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Returns the paths of those `files` that a text runs, directly or through an interpreter.
/// A file that it only hands to a checker is the task's work, and is judged as it has become.
fn scripts_run_by(text: &str, files: &[TreeEntry]) -> Vec<String> {
    let words: Vec<String> = paths_in(text).map(|word| word.trim_start_matches('/').to_owned()).collect();
    let interpreted: Vec<&str> = words.windows(2).filter_map(interpreted_script).collect();
    let mut scripts = Vec::new();
    for file in files {
        let is_run_directly = file.mode == file_mode::EXECUTABLE && words.contains(&file.path);
        if is_run_directly || interpreted.contains(&file.path.as_str()) {
            scripts.push(file.path.clone());
        }
    }
    scripts
}

/// Returns the second of two words, if the first is an interpreter.
fn interpreted_script(pair: &[String]) -> Option<&str> {
    script_of(pair).filter(|script| *script == pair[1])
}

/// Copies the files that the workspace's hook folder lacks.
/// A hook manager such as husky writes files beside the committed ones, and git ignores them.
fn copy_missing_files(from: &Path, workspace: &Path, folder: &Path) -> Result<()> {
    for file in files::children(from).into_iter().filter(|file| file.is_file()) {
        let relative = folder.join(file.file_name().unwrap_or_default());
        let destination = workspace.join(&relative);
        if destination.symlink_metadata().is_err() {
            files::make_room(workspace, &relative)?;
            fs::copy(&file, destination).context(format!("cannot copy {}", file.display()))?;
        }
    }
    Ok(())
}
