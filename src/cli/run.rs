use super::{Session, approve, some_words};
use crate::{
    engine::{
        driver,
        open::{self, Amendment},
    },
    error::{Error, Exit, Result},
    model::{
        approval::ApprovalMethod,
        blocker::Blocker,
        campaign::{Campaign, CampaignState},
    },
    store::{campaigns::Purpose, log::Log},
};

#[derive(clap::Args)]
pub struct Args {
    /// Go without the plan's critic, for a reason that is recorded
    #[arg(long, value_name = "REASON", value_parser = some_words)]
    skip_critic: Option<String>,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let campaign = session.campaign(Purpose::Change)?;
    if campaign.state == CampaignState::Abandoned {
        return Err(Error::usage(format!("campaign {} was abandoned", campaign.id()))
            .hint("start a new one with `git autopilot do GOAL`"));
    }
    let amendment = Amendment { plan: None, skip_critic: args.skip_critic };
    let log = open::reopen(&session.repo, campaign.id(), session.config(), amendment, &session.progress)?;
    open::check_machine(&log)?;
    let campaign = past_approval(session, driver::drive(log, &session.progress)?, None)?;
    Ok(conclude(session, &campaign))
}

/// Goes on with a campaign that paused for approval, if that can be had here and now.
pub fn past_approval(session: &Session, campaign: Campaign, given: Option<ApprovalMethod>) -> Result<Campaign> {
    if campaign.blocker != Some(Blocker::Approval) {
        return Ok(campaign);
    }
    match approve::seek(session, &campaign, given)? {
        Some(_) => driver::drive(Log::open(&session.repo, campaign.id())?, &session.progress),
        None => Ok(campaign),
    }
}

/// Prints where a drive ended, and gives the exit code for it.
pub fn conclude(session: &Session, campaign: &Campaign) -> Exit {
    session.print(&session.status(campaign), |status| format!("\n{}", status.text()));
    campaign.exit()
}
