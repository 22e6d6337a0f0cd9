use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
};

use super::Session;
use crate::{
    config::parse,
    engine::{
        open::{self, Amendment},
        requests,
    },
    error::{Context, Error, Exit, Result},
    model::{
        approval::{ApprovalMethod, Ask},
        campaign::Campaign,
    },
    store::campaigns::Purpose,
    view::page::harmless,
};

#[derive(clap::Args)]
pub struct Args {
    /// Approve without being asked
    #[arg(long, short)]
    yes: bool,
    /// Replace the plan with this one first. Tasks that have landed must stay as they are
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let amendment = Amendment { plan: args.plan.as_deref().map(parse::plan).transpose()?, skip_critic: None };
    let id = session.campaign(Purpose::Change)?.origin.id;
    let campaign = open::reopen(&session.repo, &id, session.config(), amendment, &session.progress)?.campaign().clone();
    if !campaign.state.is_unfinished() {
        return Err(Error::usage(format!("campaign {id} is {}, so there is nothing to approve", campaign.state))
            .hint("run `git autopilot status`"));
    }
    let Some(approved) = seek(session, &campaign, args.yes.then_some(ApprovalMethod::ApproveYes))? else {
        session.print_status(&campaign);
        return Ok(Exit::NeedsPerson);
    };
    Ok(session.print_status(&approved))
}

/// Shows the plan and, unless approval is `given`, asks at the terminal. What was shown is what gets approved.
pub fn seek(session: &Session, campaign: &Campaign, given: Option<ApprovalMethod>) -> Result<Option<Campaign>> {
    let covers = campaign.terms().ok_or_else(|| {
        Error::usage(format!("campaign {} has no plan that passed the critic", campaign.id()))
            .hint("go on with `git autopilot run`, or give your own with `git autopilot approve --plan FILE`")
    })?;
    let can_ask = given.is_none() && io::stdin().is_terminal();
    if can_ask || !session.json() {
        let screen = harmless(&format!("\n{}\n", session.proposal(campaign)?.text()));
        // It is the result when the command ends here, and otherwise part of the way there.
        _ = match can_ask || given.is_some() {
            true => io::stderr().write_all(screen.as_bytes()),
            false => io::stdout().write_all(screen.as_bytes()),
        };
    }
    let method = if can_ask && confirmed()? { Some(ApprovalMethod::Terminal) } else { given };
    method.map(|method| requests::ask(&session.repo, campaign.id(), Ask::Approve { covers, method })).transpose()
}

fn confirmed() -> Result<bool> {
    _ = write!(io::stderr(), "Approve this plan? [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).context("cannot read the answer")?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
