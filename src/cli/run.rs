//! `run` starts, resumes or recovers a campaign.

use super::{Session, approve, arguments::Terms, values::non_empty_text};
use crate::{
    campaign::{
        advance_approval,
        amendment::Amendment,
        auto_approve, driver, notices, open, requests,
        unseen::{self, PolicyInForce},
    },
    error::{Error, Exit, Result},
    model::{
        base::{
            ids::{CampaignId, TaskId},
            text::one_line,
        },
        campaign::{
            blocker::Blocker,
            event::{Author, Event},
            state::{Campaign, CampaignState},
        },
        evidence::approval::Ask,
    },
    runner::{Observer, preflight},
    status::dry_run,
    store::{
        campaigns::Purpose,
        fetched,
        log::{Log, has_driver},
    },
};

#[derive(clap::Args, Default)]
pub struct Args {
    /// Go without the plan's critic, for a reason that is recorded
    #[arg(long, value_name = "REASON", value_parser = non_empty_text)]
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
    run_campaign(session, session.campaign(Purpose::Change)?, args)
}

/// Goes on after a person's decision, as `run` would. A campaign that has a driver, here or elsewhere, is left to it.
pub fn go_on(session: &Session, id: &CampaignId) -> Result<Exit> {
    let campaign = requests::select_with_waiting_requests(&session.repo, Some(id), Purpose::Change)?;
    let campaign = campaign.ok_or_else(|| Error::usage(format!("campaign {id} is gone")))?;
    if has_driver(&session.repo, id) || campaign.owner.clone != session.repo.clone_id() {
        return Ok(session.print_status(&campaign));
    }
    run_campaign(session, campaign, Args::default())
}

fn run_campaign(session: &Session, campaign: Campaign, args: Args) -> Result<Exit> {
    if campaign.state == CampaignState::Abandoned {
        return Err(Error::usage(format!("campaign {} was abandoned", campaign.id()))
            .hint("start a new one with `git autopilot do GOAL`"));
    }
    if args.dry_run {
        let unseen = unseen_commands(session, &campaign)?;
        return print_dry_run(session, campaign, &unseen);
    }
    let Drive { campaign, had_work } = drive(session, campaign, args)?;
    Ok(report_end_of_drive(session, &campaign, had_work))
}

fn unseen_commands(session: &Session, campaign: &Campaign) -> Result<Vec<String>> {
    if !campaign.state.is_unfinished() {
        return Ok(Vec::new());
    }
    unseen::of(&session.repo, campaign, session.config(), PolicyInForce::Resolved)
}

/// Where a drive ended.
pub struct Drive {
    campaign: Campaign,
    had_work: bool,
}

/// Drives a campaign as far as it goes, and prints only its progress.
pub fn drive(session: &Session, campaign: Campaign, args: Args) -> Result<Drive> {
    let unseen = unseen_commands(session, &campaign)?;
    session.agree_to(&unseen, "run", args.yes)?;
    for task in args.reconciled {
        reconcile(session, &campaign, task)?;
    }

    let amendment =
        Amendment { skip_critic: args.skip_critic, overrides: args.terms.into(), drives: true, ..Amendment::default() };
    let mut log = open::reopen(&session.repo, campaign.id(), session.config(), amendment, &session.progress)?;
    let had_work = log.campaign().state.is_unfinished();
    if had_work {
        refuse_more_than_agreed(session, log.campaign(), &unseen)?;
        fetched::clear(&session.repo, campaign.id())?;
    }
    open::check_machine(&log)?;
    if args.now && had_work {
        log.record(Event::HoldsLifted)?;
    }

    let campaign = driver::drive(log, &session.progress)?;
    Ok(Drive { campaign: drive_past_approval(session, campaign)?, had_work })
}

fn print_dry_run(session: &Session, campaign: Campaign, unseen: &[String]) -> Result<Exit> {
    for line in unseen {
        session.progress.notice(&format!("`run` will ask about this, which is new here: {}", one_line(line)));
    }
    let dry_run = dry_run::dry_run(&session.repo, campaign)?;
    Ok(session.print(&dry_run, dry_run::text::text))
}

/// Records that a person has seen to a task's effects.
fn reconcile(session: &Session, campaign: &Campaign, task: TaskId) -> Result<()> {
    preflight::require_a_person(&session.repo)?;
    let has_effects = campaign.tasks.get(&task).is_some_and(|task| !task.spec.effects.is_empty());
    if !has_effects {
        return Err(Error::usage(format!("there is no task `{task}` with effects to reconcile"))
            .hint("run `git autopilot status`"));
    }
    requests::ask(&session.repo, campaign.id(), Ask::Reconcile { task }, &session.progress)?;
    Ok(())
}

/// Fails if the campaign would now run more than the person agreed to. A sync may have brought more steps while the
/// question stood.
fn refuse_more_than_agreed(session: &Session, campaign: &Campaign, agreed: &[String]) -> Result<()> {
    let unseen = unseen::of(&session.repo, campaign, session.config(), PolicyInForce::Resolved)?;
    if unseen.iter().any(|line| !agreed.contains(line)) {
        return Err(unseen::refuse(&unseen, "run"));
    }
    Ok(())
}

/// Goes on with a campaign that paused for approval, if that can be had here and now.
pub fn drive_past_approval(session: &Session, mut campaign: Campaign) -> Result<Campaign> {
    while campaign.blocker == Some(Blocker::Approval) {
        if !obtain_approval(session, &campaign)? {
            break;
        }
        let log = Log::open(&session.repo, campaign.id())?;
        campaign = driver::drive(log, &session.progress)?;
    }
    Ok(campaign)
}

/// Reports whether `do --yes`, the envelope or the person approved the plan.
fn obtain_approval(session: &Session, campaign: &Campaign) -> Result<bool> {
    if let Some(request) = advance_approval::request(&session.repo, campaign)? {
        let mut screen = session.approval_screen(campaign)?;
        screen.is_unseen = campaign.planning.author != Some(Author::Person);
        session.show_what_is_agreed(&screen.text());
        advance_approval::record(&session.repo, campaign, &request, &session.progress)?;
        return Ok(true);
    }
    if auto_approve::approve(&session.repo, campaign, &session.progress)? {
        return Ok(true);
    }
    let approved = approve::ask_for_approval(session, campaign, false)?;
    Ok(approved.is_some())
}

/// Prints where a drive ended, and returns the exit code for it. With `notify`, it also tells whoever is not watching.
pub fn report_end_of_drive(session: &Session, campaign: &Campaign, notify: bool) -> Exit {
    let status = session.status(campaign);
    session.print(&status, |status| format!("\n{}", status.text()));
    if notify {
        notices::notify_of_end(&session.repo, campaign, &serde_json::json!(status), &session.progress);
    }
    campaign.exit()
}
