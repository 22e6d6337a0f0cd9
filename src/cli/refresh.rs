//! `refresh` moves a campaign onto its target's new tip, and goes on with it.

use super::{Session, run};
use crate::{
    campaign::{
        merged,
        refresh::{
            self,
            target::{BranchTip, TargetBranch},
        },
    },
    error::{Error, Exit, Result},
    model::campaign::state::{Campaign, CampaignState},
    runner::Observer,
    store::campaigns::Purpose,
    sys::git::Repo,
};

#[derive(clap::Args)]
pub struct Args {
    /// The branch or commit to build on [default: the branch that it started on, or its upstream if that is ahead]
    #[arg(long, value_name = "REVISION")]
    onto: Option<String>,
}

pub fn run(session: &Session, Args { onto }: Args) -> Result<Exit> {
    let repo = &session.repo;
    let campaign = session.campaign(Purpose::Change)?;
    let onto = match onto {
        Some(name) => BranchTip { commit: repo.commit_named(&name)?, name },
        None => tip_of_the_target(repo, &campaign)?,
    };

    let marked = refresh::request(repo, campaign.id(), &onto.commit, &session.progress)?;
    if marked.state.is_open() && *campaign.base() != onto.commit {
        session.progress.notice(&format!("refreshing onto {}", onto.name));
        refresh::lift_a_spent_deadline(repo, &marked, &session.progress)?;
    } else {
        session.progress.notice(&format!("the campaign is built on the tip of {} already", onto.name));
    }
    run::go_on(session, campaign.id())
}

fn tip_of_the_target(repo: &Repo, campaign: &Campaign) -> Result<BranchTip> {
    let Some(target) = TargetBranch::of_campaign(repo, campaign)? else {
        let message = match &campaign.origin.target {
            Some(branch) => format!("there is no branch {branch}"),
            None => "the campaign started on a detached HEAD".into(),
        };
        return Err(Error::usage(message).hint("name what to build on with --onto REVISION"));
    };
    if campaign.state == CampaignState::Ready
        && let Some(found) = merged::find(repo, campaign, &target)?
    {
        let message = if found.has_changed_since {
            merged::describe_a_later_change(&found.at.name, &found.at.commit)
        } else {
            format!("{} has all of the campaign's work already", found.at.name)
        };
        return Err(
            Error::usage(message).hint(format!("close it with `git autopilot accept --campaign {}`", campaign.id()))
        );
    }
    Ok(target.newest(repo)?.clone())
}
