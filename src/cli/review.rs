use std::path::PathBuf;

use super::Session;
use crate::{
    engine::{Observer, policy::Sources, review::review},
    error::{Error, Exit, Result},
    sys::files,
    verify::rules,
    view::verdict,
};

#[derive(clap::Args)]
pub struct Args {
    /// BASE..TIP, a branch or one commit [default: what the current branch adds]
    #[arg(conflicts_with = "staged")]
    range: Option<String>,
    /// Review what is staged
    #[arg(long)]
    staged: bool,
    /// A file that says what the change is meant to do
    #[arg(long, visible_alias = "task", value_name = "TASK")]
    file: Option<PathBuf>,
    /// Use the reviewer and the prompts of this commit's policy
    #[arg(long, value_name = "REV")]
    policy_from: Option<String>,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let repo = &session.repo;
    let task = args.file.as_deref().map(files::read_text).transpose()?;
    if task.as_ref().is_some_and(|text| text.trim().is_empty()) {
        return Err(Error::usage("the task file is empty").hint("say in it what the change is meant to do"));
    }
    let range = if args.staged { repo.staged()? } else { repo.range(args.range.as_deref())? };
    let trusted = args.policy_from.map(|rev| repo.commit_named(&rev)).transpose()?;
    let edits_its_judge =
        trusted.is_none() && session.config().is_none() && rules::changes_policy(repo, &repo.change_in(&range)?)?;
    let earlier = edits_its_judge.then(|| Sources::committed(repo, &range.base)).transpose()?.flatten();
    if earlier.is_some() {
        session.progress.notice("the change edits the policy, so it is reviewed under the one before it");
    }
    let sources = earlier.map_or_else(|| session.sources(trusted.as_ref()), Ok)?;
    let heard = review(repo, &sources, &range, task.as_deref().map(str::trim), &session.progress)?;
    session.print(&heard, verdict::heard);
    Ok(Exit::verdict(heard.ok))
}
