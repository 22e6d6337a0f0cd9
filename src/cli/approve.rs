use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Session, Terms, some_words};
use crate::{
    campaign::{amendment::Amendment, open, requests, waive},
    config::{POLICY_DIR, parse},
    error::{Error, Exit, Result},
    model::{
        campaign::{
            event::Author,
            state::{Campaign, CampaignState},
        },
        evidence::approval::{ApprovalMethod, Ask, PolicyApproval},
    },
    runner::{Observer, preflight},
    status::approval_screen::ApprovalScreen,
    store::campaigns::Purpose,
};

#[derive(clap::Args)]
pub struct Args {
    /// Approve without being asked
    #[arg(long, short)]
    yes: bool,
    /// Replace the plan with this one first. Tasks that have landed must stay as they are
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// First add to each parked task's scope the paths that its implementer asked for or strayed into
    #[arg(long, conflicts_with_all = ["plan", "policy"])]
    widen: bool,
    /// Say why the plan changes the frozen research protocol. Its files are frozen anew, as they are in HEAD
    #[arg(long, value_name = "REASON", requires = "plan", value_parser = some_words)]
    amend: Option<String>,
    /// Approve a range's change to .autopilot/ instead, so that its own gates apply to it
    #[arg(long, value_name = "RANGE", conflicts_with = "plan")]
    policy: Option<String>,
    #[command(flatten)]
    terms: Terms,
}

#[derive(Serialize, JsonSchema)]
pub struct PolicyOutcome {
    /// Null if it was not approved.
    approval: Option<PolicyApproval>,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    if let Some(range) = &args.policy {
        return policy(session, range, args.yes);
    }
    let notice = &|text: &str| session.progress.notice(text);
    let mut plan = args.plan.as_deref().map(|path| parse::plan(path, notice)).transpose()?;
    let before = session.campaign(Purpose::Change)?;
    if args.widen {
        let none = || Error::usage("no parked task has asked for more scope").hint("change the plan with --plan FILE");
        plan = Some(before.widened_plan().ok_or_else(none)?);
    }
    let (id, amends) = (before.origin.id, plan.is_some());
    let amendment = Amendment { plan, amends: args.amend, overrides: args.terms.into(), ..Amendment::default() };
    let campaign = open::reopen(&session.repo, &id, session.config(), amendment, &session.progress)?.campaign().clone();
    // A finished campaign can still gain the approval of someone whom the policy trusts.
    if !campaign.state.is_unfinished() && (amends || campaign.state == CampaignState::Abandoned) {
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
    let is_unseen = given == Some(ApprovalMethod::DoYes) && campaign.planning.author != Some(Author::Person);
    let proposal = ApprovalScreen { is_unseen, ..session.proposal(campaign)? };
    if !session.consent(&proposal.text(), "Approve this plan?", given.is_some())? {
        return Ok(None);
    }
    preflight::as_a_person(&session.repo)?;
    let method = given.unwrap_or(ApprovalMethod::Terminal);
    requests::ask(&session.repo, campaign.id(), Ask::Approve { covers, method }, &session.progress).map(Some)
}

fn policy(session: &Session, range: &str, yes: bool) -> Result<Exit> {
    let (repo, range) = (&session.repo, session.repo.range(Some(range))?);
    let approval = waive::policy_approval(repo, &range)?;
    let mut patch = repo.patch(&range.base, &range.tip)?;
    patch.retain(|section| section.lines().next().is_some_and(|header| header.contains(&format!("a/{POLICY_DIR}/"))));
    let approved = session.consent(&patch.concat(), "Approve this change of policy?", yes)?;
    if approved {
        waive::approve_policy(repo, &approval)?;
    }
    let outcome = if approved {
        "Approved. The new policy's gates apply to this change.\n"
    } else {
        "Not approved. To approve it, add --yes.\n"
    };
    session.print(&PolicyOutcome { approval: approved.then_some(approval) }, |_| outcome.into());
    Ok(if approved { Exit::Success } else { Exit::NeedsPerson })
}
