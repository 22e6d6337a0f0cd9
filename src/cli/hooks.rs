use std::{env, io};

use super::{Options, Session};
use crate::{
    error::{Context, Exit, Result},
    hooks::{
        self,
        checks::{self, Pushed, Staged},
    },
    model::base::ids::CommitId,
    sys::git::Repo,
};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Add pre-commit and pre-push hooks, after any that are there
    Install {
        /// Let the hooks warn and never refuse
        #[arg(long)]
        warn_only: bool,
    },
    /// Remove them, and put back what was there
    Uninstall,
    /// Run one, as git or a hook manager does
    Run {
        hook: Hook,
        /// Warn and never refuse
        #[arg(long)]
        warn_only: bool,
        /// Whatever git passes to the hook
        #[arg(hide = true)]
        _passed: Vec<String>,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Hook {
    PreCommit,
    PrePush,
}

pub(super) fn run(options: Options, action: Action) -> Result<Exit> {
    let staged = matches!(action, Action::Run { hook: Hook::PreCommit, .. }).then(Staged::start);
    let session = Session::new(Repo::discover()?.offline(), options);
    let (repo, warn_only) = match action {
        Action::Install { warn_only } => {
            return Ok(session.print(&hooks::install(&session.repo, warn_only)?, hooks::text::hooks));
        }
        Action::Uninstall => return Ok(session.print(&hooks::uninstall(&session.repo)?, hooks::text::hooks)),
        Action::Run { warn_only, .. } => (&session.repo, warn_only),
    };
    let guarded = match staged {
        Some(staged) => checks::pre_commit(repo, staged),
        None => pushes(repo).and_then(|pushes| checks::pre_push(repo, pushes)),
    };
    // A check that cannot be made has not passed, and warn-only mode must get past that too.
    let guarded =
        guarded.unwrap_or_else(|error| checks::HookVerdict { refusals: vec![error.message], ..Default::default() });
    session.print(&guarded, |guarded| hooks::text::guarded(guarded, warn_only));
    Ok(Exit::verdict(guarded.ok || warn_only))
}

fn pushes(repo: &Repo) -> Result<Vec<Pushed>> {
    let commit = |id: &str| id.parse::<CommitId>().ok().filter(|id| id.bytes().any(|digit| digit != b'0'));
    // The pre-commit framework reads git's lines itself, and passes on one ref in variables.
    if let Ok(name) = env::var("PRE_COMMIT_REMOTE_BRANCH") {
        let variable = |name| env::var(format!("PRE_COMMIT_{name}")).ok();
        let new = variable("TO_REF").or(variable("LOCAL_BRANCH")).map(|rev| repo.commit_named(&rev)).transpose()?;
        let old = variable("FROM_REF").and_then(|id| commit(&id));
        return Ok(Vec::from_iter(new.map(|new| Pushed { name, old, new })));
    }
    let pushed = |line: &str| match line.rsplitn(4, ' ').collect::<Vec<_>>()[..] {
        [old, name, new, _] => Some(Pushed { name: name.to_owned(), old: commit(old), new: commit(new)? }),
        _ => None,
    };
    Ok(io::read_to_string(io::stdin())
        .context("cannot read what is being pushed")?
        .lines()
        .filter_map(pushed)
        .collect())
}
