//! The user's own rules for commits: their `pre-commit` and `commit-msg` hooks, and how they word a subject.
//!
//! The hooks run in the sandbox, in a gate's workspace, with their scripts and settings as they are on the base.

mod message;

use std::{
    fs,
    path::{Path, PathBuf},
};

pub use crate::campaign::commit_rules::message::message_for;
use bstr::ByteSlice;

use crate::{
    error::{Context, Result},
    gate, hooks,
    model::{
        base::{
            diff::{Candidate, RawChange},
            files::{paths_in, script_of},
            ids::{CommitId, TreeId},
            scope::is_within,
            time::Period,
        },
        evidence::{
            fault::{Fault, FaultKind},
            flag::{Flag, FlagKind},
        },
        terms::gate::Gate,
    },
    runner::context::{StepContext, StepError},
    sys::{files, git::TreeEntry, private_text, process::Finished},
    workspace::{Workspace, WorkspaceUse},
};

const TIMEOUT: Period = Period::minutes(20);

/// How the names begin under which hook managers and the usual checkers keep their settings.
const SETTINGS: [&str; 15] = [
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

pub enum PreCommit {
    Passed,
    /// It changed these of the task's files, as a formatter does, and the tree has them so.
    Rewrote {
        paths: Vec<String>,
        tree: TreeId,
    },
    Refused(Flag),
}

/// Stages the work, and asks the `pre-commit` hook.
pub fn pre_commit(ctx: &StepContext, candidate: &Candidate) -> Result<PreCommit, StepError> {
    let Some(hook) = Hook::find(ctx, "pre-commit")? else { return Ok(PreCommit::Passed) };
    // If setup fails, the gates say so.
    let Some(workspace) = hook.stage(&candidate.base, &candidate.tree)? else { return Ok(PreCommit::Passed) };
    let finished = hook.run(&workspace, None)?;

    let mut paths = workspace.modified_paths()?;
    paths.retain(|path| candidate.diff.changes.iter().any(|change| change.path == *path) && !hook.is_set_by(path));
    if !paths.is_empty() {
        let repo = ctx.runtime.repo;
        let mut rewrites = repo.raw_changes(&workspace.tree_with(&paths)?, &candidate.tree)?;
        rewrites.retain(|change| paths.contains(&change.change().path));
        return Ok(PreCommit::Rewrote { paths, tree: repo.objects().revert(&candidate.tree, &rewrites)? });
    }
    if finished.ending.is_success() {
        return Ok(PreCommit::Passed);
    }
    drop(workspace);
    let refusal = hook.refusal(&finished)?;
    if hook.cannot_run_here(&finished) {
        return Err(fault(&refusal, "to go without your hooks, set `hooks = false` under [commit]"));
    }
    Ok(PreCommit::Refused(Flag::on_diff(FlagKind::CommitRefused, &candidate.diff.hash, &refusal)))
}

fn fault(problem: &str, way_on: &str) -> StepError {
    StepError::Fault(Fault::new(FaultKind::Environment, format!("{problem}; {way_on}")))
}

struct Hook<'b> {
    ctx: &'b StepContext<'b>,
    name: &'static str,
    /// The hook that git would run in the user's checkout.
    file: PathBuf,
    /// Its folder, from the top of the checkout, if it is among the project's own files.
    folder_in_tree: Option<PathBuf>,
    /// The scripts on the base that it runs, itself or through a hook manager.
    scripts: Vec<String>,
}

impl<'b> Hook<'b> {
    fn find(ctx: &'b StepContext, name: &'static str) -> Result<Option<Self>> {
        let repo = ctx.runtime.repo;
        if ctx.runtime.policy.commit.hooks == Some(false) {
            return Ok(None);
        }
        let folder = ctx.runtime.hooks_dir.get_or_init(|| repo.hooks_dir()).as_ref().map_err(Clone::clone)?;
        let file = hooks::users_own(repo, folder, name);
        let mut folder_in_tree = None;
        if let Ok(inside) = folder.strip_prefix(repo.checkout()?)
            && !folder.starts_with(&repo.common_dir)
        {
            folder_in_tree = Some(inside.to_owned());
        }
        let is_on_the_base = match &folder_in_tree {
            Some(folder) => repo.objects().lookup(&ctx.runtime.base, &folder.join(name).to_string_lossy())?.is_some(),
            None => false,
        };
        let exists = is_on_the_base || which::which(&file).is_ok();
        if !exists {
            return Ok(None);
        }
        let mut hook = Self { ctx, name, file, folder_in_tree, scripts: Vec::new() };
        hook.find_its_scripts()?;
        Ok(Some(hook))
    }

    fn find_its_scripts(&mut self) -> Result<()> {
        let repo = self.ctx.runtime.repo;
        let mut entries = repo.entries(&self.ctx.runtime.base)?;
        entries.retain(TreeEntry::is_file);
        let mut unread = Vec::from_iter(files::read_text(&self.file));
        loop {
            for entry in entries.extract_if(.., |entry| self.is_set_by(&entry.path)) {
                unread.push(repo.blob(&entry)?.to_str_lossy().into_owned());
            }
            let Some(text) = unread.pop() else { return Ok(()) };
            let words: Vec<String> = paths_in(&text).map(|word| word.trim_start_matches('/').to_owned()).collect();
            let interpreted: Vec<&str> = words.windows(2).filter_map(interpreted_script).collect();
            for entry in &entries {
                // What a hook only hands to a checker is the work, and is judged as it has become.
                if entry.mode == "100755" && words.contains(&entry.path) || interpreted.contains(&entry.path.as_str()) {
                    self.scripts.push(entry.path.clone());
                }
            }
        }
    }

    fn is_set_by(&self, path: &str) -> bool {
        let in_its_folder =
            self.folder_in_tree.as_ref().is_some_and(|folder| is_within(path, &folder.to_string_lossy()));
        in_its_folder
            || self.scripts.iter().any(|script| script == path)
            || path.split('/').any(|name| SETTINGS.iter().any(|start| name.starts_with(start)))
    }

    /// A workspace at `head` with `tree` staged. There is none if its setup fails.
    fn stage(&self, head: &CommitId, tree: &TreeId) -> Result<Option<Workspace<'b>>> {
        let runtime = self.ctx.runtime;
        let mut held_back: Vec<RawChange> = runtime.repo.raw_changes(&runtime.base, tree)?;
        held_back.retain(|change| self.is_set_by(&change.path.to_str_lossy()));
        let staged = runtime.repo.objects().revert(tree, &held_back)?;
        let workspace = self.ctx.workspace(WorkspaceUse::Gate)?;
        if workspace.prepare(head, &staged, &|doing| self.ctx.progress(doing))?.is_some() {
            return Ok(None);
        }
        if let (Some(folder), Some(original)) = (&self.folder_in_tree, self.file.parent()) {
            copy_missing(original, workspace.directory(), folder)?;
        }
        Ok(Some(workspace))
    }

    fn run(&self, workspace: &Workspace, argument: Option<&str>) -> Result<Finished> {
        self.ctx.progress(&format!("your {} hook", self.name));
        let folder = match &self.folder_in_tree {
            Some(folder) => workspace.directory().join(folder),
            None => self.file.parent().unwrap_or(Path::new("/")).to_owned(),
        };
        // Git runs it, so that it gets all that a hook is used to.
        let mut argv = vec!["git".into(), "-c".into(), format!("core.hooksPath={}", folder.display())];
        argv.extend(["hook", "run", "--ignore-missing", self.name, "--"].map(String::from));
        argv.extend(argument.map(String::from));
        workspace.run(&Gate::for_command("hook", &argv, TIMEOUT), |_| {})
    }

    fn refusal(&self, finished: &Finished) -> Result<String> {
        let output = private_text::conceal(&gate::excerpt(&self.ctx.runtime.redactor, &finished.tail))?;
        Ok(format!("your {} hook refused it ({}): {output}", self.name, finished.outcome()))
    }

    /// No attempt could mend a missing program, or a path that the sandbox keeps from the hook.
    fn cannot_run_here(&self, finished: &Finished) -> bool {
        finished.refusal.is_some() || matches!(finished.ending.code(), Some(126 | 127))
    }
}

/// The second of two words, if the first is an interpreter.
fn interpreted_script(pair: &[String]) -> Option<&str> {
    script_of(pair).filter(|script| *script == pair[1])
}

/// A hook manager such as husky writes files beside the committed ones, and git ignores them.
fn copy_missing(from: &Path, workspace: &Path, folder: &Path) -> Result<()> {
    for file in files::children(from).into_iter().filter(|file| file.is_file()) {
        let relative = folder.join(file.file_name().unwrap_or_default());
        if workspace.join(&relative).symlink_metadata().is_err() {
            files::make_room(workspace, &relative)?;
            fs::copy(&file, workspace.join(&relative)).context(format!("cannot copy {}", file.display()))?;
        }
    }
    Ok(())
}
