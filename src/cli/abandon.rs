//! `abandon` closes a campaign for good.

use super::{Session, values::non_empty_text};
use crate::{
    campaign::requests,
    error::{Error, Exit, Result},
    model::{campaign::state::CampaignState, evidence::approval::Ask},
    store::campaigns::Purpose,
};

#[derive(clap::Args)]
pub struct Args {
    /// Why, for the record
    #[arg(long, value_parser = non_empty_text)]
    reason: Option<String>,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let campaign = session.campaign(Purpose::Change)?;
    let abandoned = match campaign.state {
        CampaignState::Abandoned => campaign,
        CampaignState::Accepted => {
            return Err(Error::usage(format!("campaign {} has been accepted", campaign.id()))
                .hint("undo its commits with `git revert`"));
        }
        _ => {
            let ask = Ask::Abandon { reason: args.reason };
            requests::ask(&session.repo, campaign.id(), ask, &session.progress)?
        }
    };
    Ok(session.print_status(&abandoned))
}
