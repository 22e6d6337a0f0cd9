use std::path::{Path, PathBuf};

use super::{Session, Terms, run, some_words};
use crate::{
    campaign::{
        amendment::Amendment,
        driver,
        open::{self, NewCampaign},
    },
    config::parse,
    error::{Error, Exit, Result},
    model::{
        base::text::some_of, campaign::blocker::Blocker, evidence::approval::ApprovalMethod, terms::policy::Overrides,
    },
    runner::{Observer, preflight},
    status::{Status, report},
    sys::files,
};

#[derive(clap::Args)]
pub struct Args {
    /// What you want done
    #[arg(conflicts_with = "file")]
    goal: Option<String>,
    /// Read the goal from a file, or from standard input with `-`
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Use a plan or a charter of your own, in TOML, JSON or YAML
    #[arg(long, value_name = "FILE", visible_alias = "charter")]
    plan: Option<PathBuf>,
    /// Have the planner complete a plan whose tasks lack scopes or criteria
    #[arg(long, value_name = "FILE", conflicts_with = "plan")]
    draft: Option<PathBuf>,
    /// Walk the plan with a scripted agent, spending and storing nothing
    #[arg(long, requires = "plan", conflicts_with = "plan_only")]
    rehearse: bool,
    /// For a broad goal: have auditors find the gaps first, and plan from those
    #[arg(long, conflicts_with = "plan")]
    scan: bool,
    /// Go on to mend what reviews find, inside the approved scope and budget
    #[arg(long)]
    follow_up: bool,
    /// Ask the planner even if it has answered for this very state before
    #[arg(long, conflicts_with = "plan")]
    replan: bool,
    /// Stop once there is a plan
    #[arg(long)]
    plan_only: bool,
    /// Approve whatever plan passes the critic
    #[arg(long, short)]
    yes: bool,
    /// Start from your uncommitted work, and not from HEAD
    #[arg(long)]
    allow_dirty: bool,
    /// Go without the plan's critic, for a reason that is recorded
    #[arg(long, value_name = "REASON", value_parser = some_words)]
    skip_critic: Option<String>,
    #[command(flatten)]
    terms: Terms,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    if args.yes {
        preflight::as_a_person(&session.repo)?;
    }
    if let Some(name) = args.goal.as_ref().filter(|goal| goal.contains('.') && Path::new(goal).is_file()) {
        return Err(Error::usage(format!("the goal is the name of a file, {name}"))
            .hint("give a plan with --plan FILE, or a goal that is written down with --file FILE"));
    }
    let notice = &|text: &str| session.progress.notice(text);
    let plan = args.plan.as_deref().map(|path| parse::plan(path, notice)).transpose()?;
    let draft = args.draft.as_deref().map(|path| parse::draft(path, notice)).transpose()?;
    let given = args.file.as_deref().map(files::read_text).transpose()?.or(args.goal);
    // A plan that names no goal is known by its tasks.
    let from_plan = plan.as_ref().or(draft.as_ref()).map(|plan| match plan.goal.trim() {
        "" => format!("Carry out the tasks {}", some_of(&Vec::from_iter(plan.tasks.iter().map(|task| &task.id)), 5)),
        goal => goal.to_owned(),
    });
    let goal = given.or(from_plan).map(|goal| goal.trim().to_owned()).filter(|goal| !goal.is_empty());
    let goal = goal.ok_or_else(|| {
        Error::usage("the goal is missing or empty").hint("give it in quotes, or with --file FILE, or give --plan FILE")
    })?;
    let brief = NewCampaign { goal, draft, config: session.config(), allow_dirty: args.allow_dirty };
    let overrides = Overrides { scan: args.scan, follow_up: args.follow_up, replan: args.replan, ..args.terms.into() };
    let amendment = Amendment { plan, skip_critic: args.skip_critic, amends: None, overrides, drives: true };
    if args.rehearse {
        let rehearsal = open::rehearse(&session.repo, brief, amendment)?;
        session.print(&rehearsal, report::rehearsal);
        return Ok(rehearsal.blocker.map_or(Exit::Success, |blocker| blocker.exit()));
    }
    let log = open::create(&session.repo, brief, amendment, &session.progress)?;
    let campaign = driver::drive(log, &session.progress)?;
    if args.plan_only && campaign.blocker == Some(Blocker::Approval) {
        let proposal = session.proposal(&campaign)?.text();
        return Ok(session.print(&session.status(&campaign), |status: &Status| proposal + "\n" + &status.text()));
    }
    let campaign = run::past_approval(session, campaign, args.yes.then_some(ApprovalMethod::DoYes))?;
    Ok(run::conclude(session, &campaign, true))
}
