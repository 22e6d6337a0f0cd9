//! `run` starts, resumes or recovers a campaign.

use super::{Session, approve, arguments::Terms, away::Away, pr::Publishing, values::non_empty_text};
use crate::{
    campaign::{
        advance_approval,
        amendment::Amendment,
        auto_approve, driver, open, requests,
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
        terms::run_limits::RunLimits,
    },
    notify::Notification,
    runner::{Observer, preflight},
    status::dry_run,
    store::{
        campaigns::{self, Purpose},
        log::{Log, has_driver},
    },
    unattended::{duty::Duty, follow},
};

#[derive(clap::Args, Default)]
pub struct Args {
    /// Go without the plan's critic, for a reason that is recorded
    #[arg(long, value_name = "REASON", value_parser = non_empty_text)]
    skip_critic: Option<String>,
    /// Show what recovery would do and what would start, and change nothing
    #[arg(long, conflicts_with_all = ["skip_critic", "now", "reconciled", "deadline", "agent_template"])]
    #[arg(conflicts_with_all = ["detach", "until", "pr"])]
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
    #[command(flatten)]
    away: Away,
    #[command(flatten)]
    publishing: Publishing,
}

impl Args {
    /// Reports whether any flag asks for something that only the campaign's driver can do.
    fn changes_the_run(&self) -> bool {
        let changes_the_terms = self.skip_critic.is_some() || self.terms.changes_any();
        let changes_its_end = self.away.until.is_some() || (self.away.detach && self.publishing.pr);
        changes_the_terms || changes_its_end || self.now || !self.reconciled.is_empty()
    }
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
    let Args { away, publishing, .. } = args;
    if publishing.pr {
        preflight::require_a_person(&session.repo)?;
    }
    let may_follow = !args.changes_the_run();
    match take_up(session, &campaign, args) {
        Ok(log) => carry_out(session, log, away, publishing),
        Err(_) if may_follow && has_driver(&session.repo, campaign.id()) => {
            follow_the_driver(session, &campaign, away, publishing)
        }
        Err(error) => Err(error),
    }
}

fn follow_the_driver(session: &Session, campaign: &Campaign, away: Away, publishing: Publishing) -> Result<Exit> {
    if away.detach {
        session.progress.notice("the campaign is running already");
        return Ok(session.print_status(campaign));
    }
    session.progress.notice("the campaign is running already, so this only follows it; Ctrl-C leaves it running");
    let campaign = follow::campaign(&session.repo, campaign.id(), &session.progress)?;
    session.print(&session.status(&campaign), |status| format!("\n{}", status.text()));
    Ok(publishing.after_the_work(session, &campaign, away))
}

/// Drives a campaign as far as it goes, here or in the background, and tells the person where that was.
pub fn carry_out(session: &Session, log: Log, away: Away, publishing: Publishing) -> Result<Exit> {
    let at_the_start = log.campaign().clone();
    let had_work = at_the_start.state.is_unfinished();
    let limits = RunLimits::until(away.until);
    let notify_of_failure =
        |error: &Error| Notification::of_failure(error).send_about(&session.repo, &at_the_start, &session.progress);
    if away.detach && (had_work || publishing.pr) {
        return detach_once_approved(session, log, away, publishing).inspect_err(notify_of_failure);
    }

    let campaign = drive_with_approvals(session, log, limits).inspect_err(notify_of_failure)?;
    report_the_end(session, &campaign, had_work);
    Ok(publishing.after_the_work(session, &campaign, away))
}

/// Prints where a run has ended. With `notify`, it also tells whoever is not watching.
pub fn report_the_end(session: &Session, campaign: &Campaign, notify: bool) {
    let status = session.status(campaign);
    session.print(&status, |status| format!("\n{}", status.text()));
    if notify {
        Notification::of_end(campaign, serde_json::json!(status)).send_about(
            &session.repo,
            campaign,
            &session.progress,
        );
    }
}

/// Stays at the terminal for as long as there may be a plan for the person to approve.
fn detach_once_approved(session: &Session, mut log: Log, away: Away, publishing: Publishing) -> Result<Exit> {
    let repo = &session.repo;
    let needs_to_ask = log.campaign().approval().is_none() && log.campaign().planning.approved_in_advance_by.is_none();
    let campaign = if needs_to_ask {
        driver::drive(log, RunLimits::until(away.until), &session.progress)?
    } else {
        log.flush()?;
        let campaign = log.campaign().clone();
        drop(log);
        campaign
    };

    let may_go_on = if needs_to_ask {
        campaign.blocker == Some(Blocker::Approval) && obtain_approval(session, &campaign)?
    } else {
        // A plan that is still to be written is approved in the background.
        campaign.terms().is_none() || campaign.approval().is_some() || obtain_approval(session, &campaign)?
    };
    if !may_go_on {
        report_the_end(session, &campaign, true);
        return Ok(campaign.exit());
    }

    let id = campaign.id();
    let step_before = campaigns::latest(repo, id)?.step;
    let has_begun = || {
        let is_driven = |now: Campaign| now.step > step_before && now.state.is_active() && has_driver(repo, id);
        campaigns::latest(repo, id).is_ok_and(is_driven) || Duty::WatchPullRequest(id.clone()).is_under_way(repo)
    };
    away.leave(session, id, &[&["run", "--campaign", id], &publishing.flags()[..]].concat(), has_begun)?;
    session.print(&session.status(&campaigns::latest(repo, id)?), |status| format!("\n{}", status.text()));
    Ok(Exit::Success)
}

fn unseen_commands(session: &Session, campaign: &Campaign) -> Result<Vec<String>> {
    if !campaign.state.is_unfinished() {
        return Ok(Vec::new());
    }
    unseen::of(&session.repo, campaign, session.config(), PolicyInForce::Resolved)
}

/// Drives a campaign as far as it goes, and prints only its progress.
pub fn drive(session: &Session, campaign: Campaign, args: Args) -> Result<Campaign> {
    drive_with_approvals(session, take_up(session, &campaign, args)?, RunLimits::default())
}

fn take_up<'s>(session: &'s Session, campaign: &Campaign, args: Args) -> Result<Log<'s>> {
    let unseen = unseen_commands(session, campaign)?;
    session.agree_to(&unseen, "run", args.yes)?;
    for task in args.reconciled {
        reconcile(session, campaign, task)?;
    }

    let amendment = Amendment { skip_critic: args.skip_critic, overrides: args.terms.into(), ..Amendment::default() };
    let mut log = open::take_up(&session.repo, campaign.id(), session.config(), amendment, &unseen, &session.progress)?;
    if args.now && log.campaign().state.is_unfinished() {
        log.record(Event::HoldsLifted)?;
    }
    Ok(log)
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

/// Drives a campaign, and goes on past each approval that can be had here and now.
pub fn drive_with_approvals(session: &Session, log: Log, limits: RunLimits) -> Result<Campaign> {
    let mut campaign = driver::drive(log, limits, &session.progress)?;
    while campaign.blocker == Some(Blocker::Approval) && obtain_approval(session, &campaign)? {
        let log = Log::open(&session.repo, campaign.id())?;
        campaign = driver::drive(log, limits, &session.progress)?;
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
