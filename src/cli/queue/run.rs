//! `queue run` asks for the evening's approvals, and starts the night.

use std::{
    collections::BTreeSet,
    io::{self, IsTerminal},
};

use crate::{
    campaign::requests,
    cli::{
        Session,
        away::Away,
        pr::{self, Publishing},
    },
    error::{Cause, Error, Exit, Result},
    model::{
        base::text::count,
        campaign::state::Campaign,
        evidence::approval::{ApprovalMethod, Ask},
    },
    notify::{Notification, Occasion},
    pull_request::Publisher,
    queue::{listing::QueueListing, night, runner::QueueRunner},
    runner::Observer,
    store::queue::{self, Night, QueueItem, Wishes},
    sys::cancel::Cancel,
    unattended::{duty::Duty, until},
};

#[derive(clap::Args)]
pub struct Args {
    /// Approve every plan that passes the critic, without being asked
    #[arg(long, short)]
    yes: bool,
    /// Stop once every goal has a plan
    #[arg(long, conflicts_with_all = ["yes", "detach", "pr"])]
    plan_only: bool,
    /// What all the goals together may cost [default: budget.cost_usd]
    #[arg(long, value_name = "USD", value_parser = positive_amount)]
    cost_usd: Option<f64>,
    #[command(flatten)]
    away: Away,
    #[command(flatten)]
    publishing: Publishing,
}

fn positive_amount(text: &str) -> Result<f64, &'static str> {
    match text.trim_start_matches('$').parse::<f64>() {
        Ok(amount) if amount.is_finite() && amount > 0.0 => Ok(amount),
        _ => Err("give a number of dollars above 0, such as 40"),
    }
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let repo = &session.repo;
    let duty = Duty::RunTheQueue;
    if duty.is_under_way(repo) {
        return Err(duty
            .already_under_way()
            .hint("it takes up what you add; `git autopilot queue list` shows it, and `git autopilot stop` ends it"));
    }
    if queue::read(repo)?.items.is_empty() {
        return Err(Error::usage("the queue is empty").hint("add to it with `git autopilot queue add GOAL`"));
    }

    let runner = begin(session, &args)?;
    let evening = duty.carry_out(repo, |cancel| {
        runner.open_all()?;
        let planned = runner.plan_for_approval(cancel)?;
        cancel.check()?;
        Ok(planned)
    });
    let planned = evening.inspect_err(|error| notify(session, &Notification::of_failure(error)))?;
    if args.plan_only {
        show_plans(session, &planned)?;
        return Ok(session.print(&QueueListing::read(repo)?, QueueListing::text));
    }
    let unapproved = planned.len() - ask_for_approvals(session, planned.clone(), args.yes)?;

    let items = queue::read(repo)?.items;
    let has_work = unapproved < items.iter().filter(|item| item.problem.is_none()).count();
    if args.away.detach && has_work {
        // The stored night has the budget.
        let words = [&["queue", "run"], &flags_of(runner.wishes)[..]].concat();
        args.away.leave(session, &duty.name(), &words, || duty.is_under_way(repo))?;
        return Ok(session.print(&QueueListing::read(repo)?, |listing| format!("\n{}", listing.text())));
    }
    let outcome = duty.carry_out(repo, |cancel| work_and_sum_up(session, &runner, cancel));
    outcome.inspect_err(|error| notify(session, &Notification::of_failure(error)))
}

fn begin<'s>(session: &'s Session, args: &Args) -> Result<QueueRunner<'s>> {
    let wishes = Wishes {
        until: args.away.until,
        approves_in_advance: args.yes,
        opens_pull_requests: args.publishing.pr,
        watches: args.publishing.watch,
    };
    // A forge or a login that is missing must leave no night behind that asks for it.
    let mut publisher = if args.publishing.pr { Some(logged_in_publisher(session)?) } else { None };
    let budget = session.sources(None)?.settings.budget.resolve();
    let (mut night, is_taken_up) = night::begin(&session.repo, wishes, &budget, args.cost_usd)?;
    if args.plan_only {
        night.wishes = wishes;
    }
    if night.wishes.opens_pull_requests && publisher.is_none() {
        publisher = Some(logged_in_publisher(session)?);
    }
    session.progress.notice(&describe(&night, is_taken_up));
    Ok(QueueRunner {
        repo: &session.repo,
        config: session.config(),
        wishes: night.wishes,
        publisher,
        observer: &session.progress,
    })
}

fn logged_in_publisher(session: &Session) -> Result<Publisher<'_>> {
    let publisher = pr::publisher(session, false)?;
    match publisher.check_login() {
        Ok(()) => {}
        Err(failure) if failure.error.cause == Cause::Unreachable => {
            session.progress.notice(&format!("{}; the work goes on, and is published later", failure.error));
        }
        Err(failure) => return Err(failure.error),
    }
    Ok(publisher)
}

fn flags_of(wishes: Wishes) -> Vec<&'static str> {
    let mut flags = Publishing { pr: wishes.opens_pull_requests, watch: wishes.watches }.flags();
    if wishes.approves_in_advance {
        flags.insert(0, "--yes");
    }
    flags
}

fn describe(night: &Night, is_taken_up: bool) -> String {
    let mut text = if is_taken_up {
        format!("going on with the run that began at {}", until::in_local_words(night.started_at))
    } else {
        "starting a run".to_owned()
    };
    text += &format!(", with ${} for all its goals", night.cost_usd);
    if let Some(time) = night.wishes.until {
        text += &format!(", until {}", until::in_local_words(time));
    }
    let flags = flags_of(night.wishes);
    if is_taken_up && !flags.is_empty() {
        text += &format!(", and {}", flags.join(" "));
    }
    text
}

fn show_plans(session: &Session, planned: &[(QueueItem, Campaign)]) -> Result<()> {
    for ((_, campaign), number) in planned.iter().zip(1..) {
        let screen = session.approval_screen(campaign)?.text();
        session.show_what_is_agreed(&format!("Plan {number} of {}\n\n{screen}", planned.len()));
    }
    Ok(())
}

/// A plan that is not approved waits, and the others go on without it. It returns how many were approved.
fn ask_for_approvals(session: &Session, mut planned: Vec<(QueueItem, Campaign)>, yes: bool) -> Result<usize> {
    if yes {
        planned.retain(|(item, _)| !item.needs_reading);
    }
    if planned.is_empty() {
        return Ok(0);
    }
    show_plans(session, &planned)?;
    let (numbers, method) = if yes {
        ((1..=planned.len()).collect(), ApprovalMethod::ApproveYes)
    } else if io::stdin().is_terminal() {
        (ask_which(session, planned.len())?, ApprovalMethod::Terminal)
    } else {
        return Ok(0);
    };

    for number in &numbers {
        let (_, campaign) = &planned[number - 1];
        if let Some(covers) = campaign.terms() {
            requests::ask(&session.repo, campaign.id(), Ask::Approve { covers, method }, &session.progress)?;
        }
    }
    Ok(numbers.len())
}

fn ask_which(session: &Session, plans: usize) -> Result<BTreeSet<usize>> {
    loop {
        let question = format!("Approve {}? [y/N, or the numbers of some]", count(plans, "plan"));
        let answer = session.read_line(&question)?.to_lowercase();
        match answer.as_str() {
            "y" | "yes" => return Ok((1..=plans).collect()),
            "" | "n" | "no" => return Ok(BTreeSet::new()),
            _ => {}
        }
        let words = answer.split([',', ' ']).filter(|word| !word.is_empty());
        let numbers: Option<BTreeSet<usize>> = words.map(|word| word.parse().ok()).collect();
        match numbers {
            Some(numbers) if numbers.iter().all(|number| (1..=plans).contains(number)) => return Ok(numbers),
            _ => session.progress.notice(&format!("answer y, n, or numbers from 1 to {plans}")),
        }
    }
}

fn work_and_sum_up(session: &Session, runner: &QueueRunner, cancel: &Cancel) -> Result<Exit> {
    runner.work(cancel)?;
    let mut listing = QueueListing::read(&session.repo)?;
    listing.is_running = false;
    night::end(&session.repo)?;
    let (occasion, exit) = if cancel.is_set() {
        (Occasion::Stopped, Exit::Interrupted)
    } else {
        // With nobody stopping it, only a limit of the run leaves a goal waiting.
        let exit = if listing.exit() == Exit::Interrupted { Exit::BudgetSpent } else { listing.exit() };
        (Occasion::QueueFinished, exit)
    };
    session.print(&listing, |listing| format!("\n{}", listing.text()));
    notify(session, &Notification { occasion, message: listing.tally(), details: serde_json::json!(listing) });
    Ok(exit)
}

fn notify(session: &Session, notification: &Notification) {
    match session.sources(None) {
        Ok(sources) => notification.send(&session.repo, &sources.settings.run.resolve(), None, &session.progress),
        Err(error) => session.progress.notice(&format!("nobody could be notified: {error}")),
    }
}
