use std::path::PathBuf;

use super::Session;
use crate::{
    campaign::{amendment::Amendment, open, revalidate},
    error::{Error, Exit, Result},
    meta,
    review::{self, diagnose::diagnose, review},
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
    /// Use the reviewer and the prompts of this commit's policy
    #[arg(long, value_name = "REV")]
    policy_from: Option<String>,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    run_review(session, args, false).inspect_err(|error| meta::failure(&session.repo, error))
}

/// With nothing named, a campaign that waits for a readable review comes first.
pub fn revalidate(session: &Session, args: Args) -> Result<Exit> {
    let names_a_change = args.range.is_some() || args.staged || args.file.is_some();
    let campaign = if names_a_change { None } else { session.selected(Purpose::Change)? };
    match campaign.filter(|campaign| !revalidate::unread(campaign).is_empty()) {
        Some(campaign) => {
            let log = open::reopen(
                &session.repo,
                campaign.id(),
                session.config(),
                Amendment { drives: true, ..Amendment::default() },
                &session.progress,
            )?;
            Ok(session.print_status(&revalidate::campaign(log, &session.progress)?))
        }
        None => run_review(session, args, true),
    }
}

fn run_review(session: &Session, args: Args, use_saved_replies: bool) -> Result<Exit> {
    let repo = &session.repo;
    let task = args.file.as_deref().map(files::read_text).transpose()?.map(|text| text.trim().to_owned());
    if task.as_ref().is_some_and(String::is_empty) {
        return Err(Error::usage("the task file is empty").hint("say in it what the change is meant to do"));
    }
    let trusted = args.policy_from.map(|rev| repo.commit_named(&rev)).transpose()?;
    // No ref holds what is staged until it has been reviewed.
    let _hold = args.staged.then(|| repo.hold_off_gc()).transpose()?;
    let range = match (args.staged, args.range.as_deref()) {
        (true, _) => repo.staged()?,
        (false, None) if task.is_some() && !repo.is_ahead()? => repo.range(Some("HEAD..HEAD"))?,
        (false, range) => repo.range(range)?,
    };
    let change = repo.change_in(&range)?;
    if let Some(problem) = task.as_ref().filter(|_| change.diff.files == 0) {
        session.progress.notice("there is no change to review, so this is a diagnosis; name a commit to review that");
        let diagnosed = diagnose(
            repo,
            &session.sources(trusted.as_ref())?,
            range.tip,
            problem,
            use_saved_replies,
            &session.progress,
        )?;
        session.print(&diagnosed, review::text::diagnosed);
        return Ok(Exit::verdict(diagnosed.ok));
    }
    let edits_its_judge = trusted.is_none() && session.config().is_none() && rules::changes_policy(repo, &change)?;
    let earlier = edits_its_judge.then(|| PolicySources::committed(repo, &range.base)).transpose()?.flatten();
    if earlier.is_some() {
        session.progress.notice("the change edits the policy, so it is reviewed under the one before it");
    }
    let sources = earlier.map_or_else(|| session.sources(trusted.as_ref()), Ok)?;
    let heard = review(repo, &sources, &range, task.as_deref(), use_saved_replies, &session.progress)?;
    session.print(&heard, review::text::heard);
    Ok(Exit::verdict(heard.ok))
}
