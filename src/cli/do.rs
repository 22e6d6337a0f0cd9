//! `do` opens a campaign and drives it as far as it can go.

use std::path::{Path, PathBuf};

use super::{Session, arguments::Terms, away::Away, pr::Publishing, run, values::non_empty_text};
use crate::{
    campaign::{
        amendment::Amendment,
        driver,
        open::{self, NewCampaign},
    },
    error::{Error, Exit, Result},
    forge::{self, IssueNumber},
    model::{
        base::text::some_of,
        campaign::{
            blocker::Blocker,
            event::{Author, IssueLink},
        },
        terms::{plan::Plan, policy::Overrides, run_limits::RunLimits},
    },
    runner::{Observer, preflight},
    status::report,
    store::campaigns,
    sys::files,
    task_files,
    tracker::issue,
};

#[derive(clap::Args)]
pub struct Args {
    /// What you want done
    #[arg(conflicts_with = "file")]
    goal: Option<String>,
    /// Read the goal from a file, or from standard input with `-`
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Read the goal from an issue in the forge's tracker, with the comments of people who have write access
    #[arg(long, value_name = "N", value_parser = issue::parse_number)]
    #[arg(conflicts_with_all = ["goal", "file", "rehearse"])]
    issue: Option<IssueNumber>,
    /// Use a plan or a charter of your own, in TOML, JSON or YAML
    #[arg(long, value_name = "FILE", visible_alias = "charter")]
    plan: Option<PathBuf>,
    /// Record that an agent wrote that plan, and not you
    #[arg(long)]
    by_agent: bool,
    /// Have the planner complete a list of tasks: a checklist, another tool's task file, or a plan without scopes
    #[arg(long, value_name = "FILE", conflicts_with = "plan")]
    draft: Option<PathBuf>,
    /// Take only this id, epic, label, heading or tag from that list; give it again for more
    #[arg(long, value_name = "NAME", requires = "draft")]
    only: Vec<String>,
    /// Walk the plan with a scripted agent, spending and storing nothing
    #[arg(long, requires = "plan", conflicts_with_all = ["plan_only", "detach", "until", "pr"])]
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
    #[arg(long, conflicts_with_all = ["detach", "pr"])]
    plan_only: bool,
    /// Approve the first plan that passes the critic, even if a later `run` has to finish the planning
    #[arg(long, short)]
    yes: bool,
    /// Start from your uncommitted work, and not from HEAD
    #[arg(long, conflicts_with = "pr")]
    allow_dirty: bool,
    /// Go without the plan's critic, for a reason that is recorded
    #[arg(long, value_name = "REASON", value_parser = non_empty_text)]
    skip_critic: Option<String>,
    #[command(flatten)]
    terms: Terms,
    #[command(flatten)]
    away: Away,
    #[command(flatten)]
    publishing: Publishing,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    if args.yes {
        preflight::require_a_person(&session.repo)?;
    }
    if let Some(goal) = &args.goal
        && goal.contains('.')
        && Path::new(goal).is_file()
    {
        return Err(Error::usage(format!("the goal is the name of a file, {goal}"))
            .hint("give a plan with --plan FILE, a task list with --draft FILE, or a written goal with --file FILE"));
    }

    let plan = match &args.plan {
        Some(path) => Some(task_files::plan(path, &|text| session.progress.notice(text))?),
        None => None,
    };
    let draft = match &args.draft {
        Some(path) => Some(task_files::draft(&session.repo, path, &args.only, &|text| session.progress.notice(text))?),
        None => None,
    };
    let (goal, issue) = match args.issue {
        Some(number) => {
            let issue = issue::read(&*forge::connect(&session.repo, None)?, number, &session.progress)?;
            refuse_a_second_campaign(session, &issue.link)?;
            (issue.goal, Some(issue.link))
        }
        None => (read_goal(&args, plan.as_ref().or(draft.as_ref()))?, None),
    };
    args.publishing.check_ahead(session)?;

    let new_campaign = NewCampaign {
        goal,
        issue,
        draft,
        config: session.config(),
        allow_dirty: args.allow_dirty,
        ..NewCampaign::default()
    };
    let overrides = Overrides { scan: args.scan, follow_up: args.follow_up, replan: args.replan, ..args.terms.into() };
    let amendment = Amendment {
        plan,
        author: if args.by_agent { Some(Author::Agent) } else { None },
        skip_critic: args.skip_critic,
        approves_in_advance: args.yes && !args.plan_only && !args.rehearse,
        overrides,
        drives: true,
        ..Amendment::default()
    };
    if args.rehearse {
        let rehearsal = open::rehearse(&session.repo, new_campaign, amendment)?;
        session.print(&rehearsal, report::rehearsal);
        return match rehearsal.blocker {
            Some(blocker) => Ok(blocker.exit()),
            None => Ok(Exit::Success),
        };
    }

    let log = open::create(&session.repo, new_campaign, amendment, &session.progress)?;
    if !args.plan_only {
        return run::carry_out(session, log, args.away, args.publishing);
    }

    let campaign = driver::drive(log, RunLimits::until(args.away.until), &session.progress)?;
    if campaign.blocker != Some(Blocker::Approval) {
        run::report_the_end(session, &campaign, true);
        return Ok(campaign.exit());
    }
    let status = session.status(&campaign);
    let screen = session.approval_screen(&campaign)?.text();
    Ok(session.print(&status, |status| format!("{screen}\n{}", status.text())))
}

fn refuse_a_second_campaign(session: &Session, link: &IssueLink) -> Result<()> {
    let (all, _unreadable) = campaigns::all(&session.repo)?;
    let Some(open) = issue::campaign_for(&all, link).filter(|campaign| campaign.state.is_open()) else { return Ok(()) };
    let id = open.id();
    Err(Error::usage(format!("campaign {id} is open, and has that issue"))
        .hint(format!("see `git autopilot status --campaign {id}`, or abandon it to start again")))
}

/// Takes the goal from `--file`, from the argument, or else from the plan.
fn read_goal(args: &Args, plan: Option<&Plan>) -> Result<String> {
    let text = if let Some(file) = &args.file {
        files::read_text(file)?
    } else if let Some(goal) = &args.goal {
        goal.clone()
    } else {
        plan.map(goal_of_plan).unwrap_or_default()
    };
    let goal = text.trim();
    if goal.is_empty() {
        return Err(Error::usage("the goal is missing or empty")
            .hint("give it in quotes, or with --file FILE, or give --plan FILE"));
    }
    Ok(goal.to_owned())
}

/// Returns the plan's own goal. A plan that names no goal is known by its tasks.
pub fn goal_of_plan(plan: &Plan) -> String {
    if !plan.goal.trim().is_empty() {
        return plan.goal.clone();
    }
    let task_ids: Vec<_> = plan.tasks.iter().map(|task| &task.id).collect();
    format!("Carry out the tasks {}", some_of(&task_ids, 5))
}
