//! `approve` shows a plan or a change of policy, and records the approval.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Session, arguments::Terms, decide, values::non_empty_text};
use crate::{
    campaign::{amendment::Amendment, open, requests, waive},
    config::POLICY_DIR,
    error::{Error, Exit, Result},
    model::{
        campaign::{
            questions::{Topic, YesOrNo},
            state::{Campaign, CampaignState},
        },
        evidence::approval::{ApprovalMethod, Ask, PolicyApproval},
        terms::plan::Plan,
    },
    page::Page,
    runner::{Observer, preflight},
    status::approval_screen::write_task,
    store::campaigns::Purpose,
    task_files,
};

#[derive(clap::Args)]
pub struct Args {
    /// Approve without being asked
    #[arg(long, short)]
    yes: bool,
    /// Replace the plan with this one first, such as an edit of `show --editable`. Landed tasks must stay as they are
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Say yes to every change that goes beyond the plan, as `decide` would, and do not go on
    #[arg(long, conflicts_with_all = ["plan", "policy"])]
    widen: bool,
    /// Say why the plan changes the frozen research protocol. Its files are frozen anew, as they are in HEAD
    #[arg(long, value_name = "REASON", requires = "plan", value_parser = non_empty_text)]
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
        return approve_policy(session, range, args.yes);
    }
    let new_plan = match &args.plan {
        Some(path) => Some(task_files::plan(path, &|text| session.progress.notice(text))?),
        None => None,
    };
    let current = session.campaign(Purpose::Change)?;
    if let Some(plan) = &new_plan
        && !agrees_to_edited_tasks(session, &current, plan, args.yes)?
    {
        session.progress.notice("nothing was changed; to make these changes without being asked, add --yes");
        session.print_status(&current);
        return Ok(Exit::NeedsPerson);
    }
    if args.widen && !agrees_to_deviations(session, &current, args.yes)? {
        session.print_status(&current);
        return Ok(Exit::NeedsPerson);
    }

    let id = current.id();
    let changes_plan = new_plan.is_some();
    let amendment =
        Amendment { plan: new_plan, amends: args.amend, overrides: args.terms.into(), ..Amendment::default() };
    // The log is dropped at once, so that its lock is not held while the person reads.
    let campaign = open::reopen(&session.repo, id, session.config(), amendment, &session.progress)?.campaign().clone();
    // A finished campaign can still gain the approval of someone whom the policy trusts.
    if !campaign.state.is_unfinished() && (changes_plan || campaign.state == CampaignState::Abandoned) {
        return Err(Error::usage(format!("campaign {id} is {}, so there is nothing to approve", campaign.state))
            .hint("run `git autopilot status`"));
    }

    // The person has read the deviations and not the plan, so the plan is approved only if it needs that.
    if args.widen && campaign.approval().is_some() {
        return Ok(session.print_status(&campaign));
    }
    let Some(approved) = ask_for_approval(session, &campaign, args.yes)? else {
        session.print_status(&campaign);
        return Ok(Exit::NeedsPerson);
    };
    Ok(session.print_status(&approved))
}

/// Shows the open deviations, and records a yes to each if the person agrees.
fn agrees_to_deviations(session: &Session, campaign: &Campaign, yes: bool) -> Result<bool> {
    let mut questions = campaign.stops_and_questions();
    questions.retain(|question| matches!(question.topic, Topic::Deviation(_)));
    if questions.is_empty() {
        return Err(Error::usage("no task waits for leave to go beyond the plan")
            .hint("run `git autopilot status`, or change the plan with --plan FILE"));
    }
    if !session.consent(&decide::screen_of(session, campaign, &questions)?, "Allow all of these?", yes)? {
        return Ok(false);
    }
    decide::answer_all(session, campaign, questions, YesOrNo::Yes, None)?;
    Ok(true)
}

/// A change to an added task that no plan can hold does not void the approval, so it is agreed to before it is made.
fn agrees_to_edited_tasks(session: &Session, campaign: &Campaign, plan: &Plan, yes: bool) -> Result<bool> {
    // The problems of a plan are reported when it is put to the campaign.
    let Ok(edit) = campaign.edit_of(plan.clone()) else { return Ok(true) };
    if edit.added_tasks.is_empty() {
        return Ok(true);
    }
    preflight::require_a_person(&session.repo)?;
    let mut page = Page::default();
    for task in &edit.added_tasks {
        page.heading(format!("Task {}, as you have edited it", task.id));
        write_task(&mut page, task);
    }
    session.consent(&page.finish(), "Make these changes?", yes)
}

/// Shows the plan, and returns the campaign if the person approves it. The approval covers just what was shown.
pub fn ask_for_approval(session: &Session, campaign: &Campaign, yes: bool) -> Result<Option<Campaign>> {
    let Some(covers) = campaign.terms() else {
        return Err(Error::usage(format!("campaign {} has no plan that passed the critic", campaign.id()))
            .hint("go on with `git autopilot run`, or give your own with `git autopilot approve --plan FILE`"));
    };
    let screen = session.approval_screen(campaign)?;
    if !session.consent(&screen.text(), "Approve this plan?", yes)? {
        return Ok(None);
    }

    preflight::require_a_person(&session.repo)?;
    let method = if yes { ApprovalMethod::ApproveYes } else { ApprovalMethod::Terminal };
    let approved = requests::ask(&session.repo, campaign.id(), Ask::Approve { covers, method }, &session.progress)?;
    Ok(Some(approved))
}

fn approve_policy(session: &Session, range: &str, yes: bool) -> Result<Exit> {
    let repo = &session.repo;
    let range = repo.range(Some(range))?;
    let approval = waive::policy_approval(repo, &range)?;
    let mut patch = repo.patch(&range.base, &range.tip)?;
    patch.retain(|section| is_for_policy_file(section));

    if !session.consent(&patch.concat(), "Approve this change of policy?", yes)? {
        session.print(&PolicyOutcome { approval: None }, |_| "Not approved. To approve it, add --yes.\n".into());
        return Ok(Exit::NeedsPerson);
    }
    waive::approve_policy(repo, &approval)?;
    let outcome = PolicyOutcome { approval: Some(approval) };
    Ok(session.print(&outcome, |_| "Approved. The new policy's gates apply to this change.\n".into()))
}

fn is_for_policy_file(patch_section: &str) -> bool {
    let header = patch_section.lines().next().unwrap_or_default();
    header.contains(&format!("a/{POLICY_DIR}/"))
}
