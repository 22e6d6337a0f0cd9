use super::{Session, Terms, approve, some_words};
use crate::{
    campaign::{
        amendment::Amendment,
        auto_approve, driver, notices, open, requests,
        unseen::{self, PolicyInForce},
    },
    error::{Error, Exit, Result},
    model::{
        base::{ids::TaskId, text::one_line},
        campaign::{
            blocker::Blocker,
            event::Event,
            state::{Campaign, CampaignState},
        },
        evidence::approval::{ApprovalMethod, Ask},
    },
    runner::{Observer, preflight},
    status::dry_run,
    store::{campaigns::Purpose, fetched, log::Log},
};

#[derive(clap::Args)]
pub struct Args {
    /// Go without the plan's critic, for a reason that is recorded
    #[arg(long, value_name = "REASON", value_parser = some_words)]
    skip_critic: Option<String>,
    /// Show what recovery would do and what would start, and change nothing
    #[arg(long, conflicts_with_all = ["skip_critic", "now", "reconciled", "deadline", "agent_template"])]
    dry_run: bool,
    /// Agree to the commands and variables that a campaign from another clone brings
    #[arg(long, short)]
    yes: bool,
    /// Try agents at once, without waiting for a usage limit to reset
    #[arg(long)]
    now: bool,
    /// Say that you have seen to this task's effects: those that are a person's, or those of an interrupted attempt
    #[arg(long, value_name = "TASK")]
    reconciled: Vec<TaskId>,
    #[command(flatten)]
    terms: Terms,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let campaign = session.campaign(Purpose::Change)?;
    if campaign.state == CampaignState::Abandoned {
        return Err(Error::usage(format!("campaign {} was abandoned", campaign.id()))
            .hint("start a new one with `git autopilot do GOAL`"));
    }
    let mut unseen = Vec::new();
    if campaign.state.is_unfinished() {
        unseen = unseen::of(&session.repo, &campaign, session.config(), PolicyInForce::Resolved)?;
    }
    if args.dry_run {
        for line in &unseen {
            session.progress.notice(&format!("`run` will ask about this, which is new here: {}", one_line(line)));
        }
        return Ok(session.print(&dry_run::dry_run(&session.repo, campaign)?, dry_run::text::text));
    }
    session.agree_to(&unseen, "run", args.yes)?;
    for task in args.reconciled {
        preflight::as_a_person(&session.repo)?;
        if campaign.tasks.get(&task).is_none_or(|task| task.spec.effects.is_empty()) {
            return Err(Error::usage(format!("there is no task `{task}` with effects to reconcile"))
                .hint("run `git autopilot status`"));
        }
        requests::ask(&session.repo, campaign.id(), Ask::Reconcile { task }, &session.progress)?;
    }
    let amendment =
        Amendment { skip_critic: args.skip_critic, overrides: args.terms.into(), drives: true, ..Amendment::default() };
    let mut log = open::reopen(&session.repo, campaign.id(), session.config(), amendment, &session.progress)?;
    // A sync may have brought more steps while the question stood.
    if log.campaign().state.is_unfinished() {
        let now = unseen::of(&session.repo, log.campaign(), session.config(), PolicyInForce::Resolved)?;
        if now.iter().any(|line| !unseen.contains(line)) {
            return Err(unseen::refuse(&now, "run"));
        }
        fetched::clear(&session.repo, campaign.id())?;
    }
    open::check_machine(&log)?;
    let had_work = log.campaign().state.is_unfinished();
    if args.now && had_work {
        log.record(Event::HoldsLifted)?;
    }
    let campaign = past_approval(session, driver::drive(log, &session.progress)?, None)?;
    Ok(conclude(session, &campaign, had_work))
}

/// Goes on with a campaign that paused for approval, if that can be had here and now.
pub fn past_approval(session: &Session, mut campaign: Campaign, mut given: Option<ApprovalMethod>) -> Result<Campaign> {
    // What is given in advance is for the first plan, and not for one that steering widens later.
    while campaign.blocker == Some(Blocker::Approval)
        && (given.is_none() && auto_approve::approve(&session.repo, &campaign, &session.progress)?
            || approve::seek(session, &campaign, given.take())?.is_some())
    {
        campaign = driver::drive(Log::open(&session.repo, campaign.id())?, &session.progress)?;
    }
    Ok(campaign)
}

/// Prints where a drive ended, tells whoever is not watching if that `is_news`, and gives the exit code for it.
pub fn conclude(session: &Session, campaign: &Campaign, is_news: bool) -> Exit {
    let status = session.status(campaign);
    session.print(&status, |status| format!("\n{}", status.text()));
    if is_news {
        notices::notify_of_end(&session.repo, campaign, &serde_json::json!(status), &session.progress);
    }
    campaign.exit()
}
