//! `hooks` installs, removes and runs the git hooks.

use std::{env, io};

use super::{Session, arguments::Options};
use crate::{
    error::{Context, Exit, Result},
    hooks::{
        self, HookVerdict,
        pre_commit::{self, Staged},
        pre_push::{self, Pushed},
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

pub fn run(options: Options, action: Action) -> Result<Exit> {
    match action {
        Action::Install { warn_only } => {
            let session = offline_session(options)?;
            let changes = hooks::install(&session.repo, warn_only)?;
            Ok(session.print(&changes, hooks::text::changes))
        }
        Action::Uninstall => {
            let session = offline_session(options)?;
            let changes = hooks::uninstall(&session.repo)?;
            Ok(session.print(&changes, hooks::text::changes))
        }
        Action::Run { hook: Hook::PreCommit, warn_only, .. } => {
            // Reading what is staged takes longest, so it starts before the repository is opened.
            let staged = Staged::start();
            let session = offline_session(options)?;
            let verdict = pre_commit::check(&session.repo, staged);
            Ok(print_verdict(&session, verdict, warn_only))
        }
        Action::Run { hook: Hook::PrePush, warn_only, .. } => {
            let session = offline_session(options)?;
            let verdict = read_pushes(&session.repo).and_then(|pushes| pre_push::check(&session.repo, pushes));
            Ok(print_verdict(&session, verdict, warn_only))
        }
    }
}

fn offline_session(options: Options) -> Result<Session> {
    Ok(Session::new(Repo::discover()?.offline(), options))
}

fn print_verdict(session: &Session, verdict: Result<HookVerdict>, warn_only: bool) -> Exit {
    // A check that cannot be made has not passed, and warn-only mode must get past that too.
    let verdict = verdict.unwrap_or_else(|error| HookVerdict { refusals: vec![error.message], ..Default::default() });
    session.print(&verdict, |verdict| hooks::text::verdict(verdict, warn_only));
    Exit::verdict(verdict.ok || warn_only)
}

fn read_pushes(repo: &Repo) -> Result<Vec<Pushed>> {
    // The pre-commit framework reads git's lines itself, and passes on one ref in variables.
    if let Ok(name) = env::var("PRE_COMMIT_REMOTE_BRANCH") {
        let Ok(revision) = env::var("PRE_COMMIT_TO_REF").or_else(|_| env::var("PRE_COMMIT_LOCAL_BRANCH")) else {
            return Ok(Vec::new());
        };
        let new = repo.commit_named(&revision)?;
        let old = env::var("PRE_COMMIT_FROM_REF").ok().and_then(|id| parse_commit(&id));
        return Ok(vec![Pushed { name, old, new }]);
    }
    let input = io::read_to_string(io::stdin()).context("cannot read what is being pushed")?;
    Ok(input.lines().filter_map(parse_push).collect())
}

/// Parses a line that git gives to pre-push. A deletion gives nothing.
fn parse_push(line: &str) -> Option<Pushed> {
    // The line is read from its end, because the local ref at its start may hold spaces.
    let fields: Vec<&str> = line.rsplitn(4, ' ').collect();
    let [old, remote_ref, new, _local_ref] = fields[..] else { return None };
    Some(Pushed { name: remote_ref.to_owned(), old: parse_commit(old), new: parse_commit(new)? })
}

/// Parses a commit's id. Git writes all zeros for a ref that does not exist.
fn parse_commit(id: &str) -> Option<CommitId> {
    if id.bytes().all(|digit| digit == b'0') {
        return None;
    }
    id.parse().ok()
}
