//! `review` has a change reviewed, and `revalidate` reads the saved replies again.

use std::path::{Path, PathBuf};

use super::{Session, values::non_empty_text};
use crate::{
    campaign::{amendment::Amendment, open, revalidate},
    error::{Error, Exit, Result},
    meta,
    model::base::{diff::Candidate, ids::CommitId},
    review::{self, Intention, diagnose::diagnose, review},
    runner::{Observer, policy::PolicySources},
    store::campaigns::Purpose,
    sys::files,
    verify::rules,
};

#[derive(clap::Args)]
pub struct Args {
    /// BASE..TIP, a branch or one commit [default: what the current branch adds]
    #[arg(conflicts_with = "staged")]
    range: Option<String>,
    /// Review what is staged
    #[arg(long)]
    staged: bool,
    /// A file that says what the change is meant to do or, with no change, the problem to diagnose
    #[arg(long, visible_alias = "task", value_name = "TASK")]
    file: Option<PathBuf>,
    /// Something that must hold after the change. An examiner writes examples of it, and they are run (repeatable)
    #[arg(long = "criterion", value_name = "TEXT", value_parser = non_empty_text)]
    criteria: Vec<String>,
    /// The names, signatures, flags or routes that the change adds, for the examiner to go by
    #[arg(long, value_name = "TEXT", requires = "criteria", value_parser = non_empty_text)]
    interface: Option<String>,
    /// Use the reviewer and the prompts of this commit's policy
    #[arg(long, value_name = "REV")]
    policy_from: Option<String>,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    run_review(session, args, false).inspect_err(|error| meta::failure(&session.repo, error))
}

/// Reads saved replies again. With no change named, a campaign that waits for a readable review comes first.
pub fn revalidate(session: &Session, args: Args) -> Result<Exit> {
    let names_a_change = args.range.is_some() || args.staged || args.file.is_some() || !args.criteria.is_empty();
    if !names_a_change
        && let Some(campaign) = session.campaign_if_any(Purpose::Change)?
        && !revalidate::unread(&campaign).is_empty()
    {
        let amendment = Amendment { drives: true, ..Amendment::default() };
        let log = open::reopen(&session.repo, campaign.id(), session.config(), amendment, &session.progress)?;
        let campaign = revalidate::campaign(log, &session.progress)?;
        return Ok(session.print_status(&campaign));
    }
    run_review(session, args, true)
}

fn run_review(session: &Session, args: Args, use_saved_replies: bool) -> Result<Exit> {
    let repo = &session.repo;
    let task = match &args.file {
        Some(file) => Some(read_task(file)?),
        None => None,
    };
    let trusted = match &args.policy_from {
        Some(revision) => Some(repo.commit_named(revision)?),
        None => None,
    };

    // No ref holds what is staged until it has been reviewed.
    let _gc_hold = if args.staged { Some(repo.hold_off_gc()?) } else { None };
    let range = if args.staged {
        repo.staged()?
    } else if args.range.is_none() && task.is_some() && !repo.is_ahead()? {
        repo.range(Some("HEAD..HEAD"))?
    } else {
        repo.range(args.range.as_deref())?
    };
    let change = repo.change_in(&range)?;

    if let Some(problem) = &task
        && change.diff.files == 0
        && args.criteria.is_empty()
    {
        session.progress.notice("there is no change to review, so this is a diagnosis; name a commit to review that");
        let sources = session.sources(trusted.as_ref())?;
        let diagnosed = diagnose(repo, &sources, range.tip, problem, use_saved_replies, &session.progress)?;
        session.print(&diagnosed, review::text::diagnosed);
        return Ok(Exit::verdict(diagnosed.ok));
    }

    let sources = policy_for_review(session, trusted.as_ref(), &range.base, &change)?;
    let intention = Intention { task, criteria: args.criteria, interface: args.interface };
    let output = review(repo, &sources, &range, intention, use_saved_replies, &session.progress)?;
    session.print(&output, review::text::review_output);
    Ok(Exit::verdict(output.ok))
}

fn read_task(file: &Path) -> Result<String> {
    let task = files::read_text(file)?.trim().to_owned();
    if task.is_empty() {
        return Err(Error::usage("the task file is empty").hint("say in it what the change is meant to do"));
    }
    Ok(task)
}

/// Returns the policy to review under. A change must not choose its own reviewer by editing the policy.
fn policy_for_review(
    session: &Session,
    trusted: Option<&CommitId>,
    base: &CommitId,
    change: &Candidate,
) -> Result<PolicySources> {
    let is_chosen_by_user = trusted.is_some() || session.config().is_some();
    if !is_chosen_by_user
        && rules::changes_policy(&session.repo, change)?
        && let Some(sources_at_base) = PolicySources::committed(&session.repo, base)?
    {
        session.progress.notice("the change edits the policy, so it is reviewed under the one before it");
        return Ok(sources_at_base);
    }
    session.sources(trusted)
}
