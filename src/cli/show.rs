//! `show` prints the plan, or one commit, task, finding or agent run.

use std::fs;

use super::Session;
use crate::{
    agent::{self, OUTPUT_LOG, PROMPT_FILE},
    error::{Error, Exit, Result},
    model::{
        base::{
            ids::RecordId,
            text::{count, plain, pretty, some_of},
        },
        campaign::{event::runs_in, state::Campaign, task::Task},
        evidence::finding::{Finding, ranked},
    },
    status::{
        approval_screen::ApprovalScreen,
        lineage,
        show::{Findings, RunDetail, TaskDetail},
    },
    store::{
        campaigns::{self, History, Purpose},
        ledger::Ledger,
    },
};

#[derive(clap::Args)]
pub struct Args {
    /// A commit, or the id of a task, a finding, an agent run or a campaign [default: the plan]
    id: Option<String>,
    /// The attempt of a task that --diff, --prompt or --log is about [default: the latest]
    #[arg(long, value_name = "N", requires = "part")]
    attempt: Option<u32>,
    /// Print an attempt's diff
    #[arg(long, group = "part", requires = "id")]
    diff: bool,
    /// Print the prompt of an attempt or an agent run
    #[arg(long, group = "part", requires = "id")]
    prompt: bool,
    /// Print the raw output of an attempt or an agent run
    #[arg(long, group = "part", requires = "id")]
    log: bool,
    /// Print the plan and the tasks that were added to it, as a .json file for `approve --plan`
    #[arg(long, conflicts_with = "id")]
    editable: bool,
}

impl Args {
    fn wants_a_part(&self) -> bool {
        self.diff || self.prompt || self.log
    }
}

/// Tries the id as a task, an agent run, a finding, a commit and a campaign, in that order.
pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let repo = &session.repo;
    if args.editable {
        return print_editable_plan(session, &session.campaign(Purpose::Change)?);
    }
    let id = match args.id.as_deref() {
        None | Some("plan") => return show_plan(session, &session.campaign(Purpose::Look)?),
        Some(id) => id,
    };

    let campaign = session.campaign_if_any(Purpose::Look)?;
    if let Some(campaign) = &campaign
        && let Some(exit) = show_task_or_run(session, campaign, id, &args)?
    {
        return Ok(exit);
    }
    if args.wants_a_part() {
        let kinds = if args.diff { "task" } else { "task or run" };
        return Err(unknown_id(kinds, id, campaign.as_ref()));
    }

    if id.starts_with("f-") && id.len() > 5 {
        let findings = findings_starting_with(session, campaign.as_ref(), id)?;
        if !findings.is_empty() {
            return Ok(session.page(&Findings { findings }, Findings::text));
        }
    }
    if let Ok(commit) = repo.commit_named(id) {
        return Ok(session.page(&lineage::of(repo, commit)?, lineage::text::text));
    }
    if let Ok(Some(named_campaign)) = campaigns::select(repo, Some(id), Purpose::Look) {
        return show_plan(session, &named_campaign);
    }
    Err(unknown_id("commit, task, finding, run or campaign", id, campaign.as_ref()))
}

fn show_plan(session: &Session, campaign: &Campaign) -> Result<Exit> {
    Ok(session.page(&session.approval_screen(campaign)?, ApprovalScreen::text))
}

/// Private text keeps its marks here, so that the plan can be given back as it is stored.
fn print_editable_plan(session: &Session, campaign: &Campaign) -> Result<Exit> {
    let Some(plan) = campaign.editable_plan() else {
        return Err(
            Error::usage(format!("campaign {} has no plan yet", campaign.id())).hint("go on with `git autopilot run`")
        );
    };
    Ok(session.page_text(pretty(&plan)))
}

/// Returns nothing if the campaign has no such task or run, or if a run's diff is asked for.
fn show_task_or_run(session: &Session, campaign: &Campaign, id: &str, args: &Args) -> Result<Option<Exit>> {
    let History { campaign, steps } = campaigns::history(&session.repo, campaign.id())?;
    let state_dir = session.repo.state_dir()?;

    if let Some(task) = campaign.ordered_tasks().find(|task| *task.spec.id == *id) {
        if args.wants_a_part() {
            return Ok(Some(show_part_of_attempt(session, task, args)?));
        }
        let detail = TaskDetail::of(&campaign, &steps, task, &state_dir);
        return Ok(Some(session.page(&detail, |detail| detail.text(&state_dir))));
    }
    if let Some(run) = runs_in(&steps).find(|run| *run.id == *id) {
        if args.prompt || args.log {
            return Ok(Some(show_file_of_run(session, &run.id, args)?));
        }
        if !args.diff {
            return Ok(Some(session.page(&RunDetail::of(run, &state_dir), RunDetail::text)));
        }
    }
    Ok(None)
}

fn findings_starting_with(session: &Session, campaign: Option<&Campaign>, prefix: &str) -> Result<Vec<Finding>> {
    let mut known = Ledger::local(&session.repo)?.findings();
    if let Some(campaign) = campaign {
        known.extend(campaign.findings.clone());
    }
    Ok(ranked(known.values().filter(|finding| finding.id.starts_with(prefix))))
}

fn show_part_of_attempt(session: &Session, task: &Task, args: &Args) -> Result<Exit> {
    let number = args.attempt.unwrap_or(task.attempt_count());
    let Some(attempt) = task.attempts.iter().find(|attempt| attempt.number == number) else {
        let id = &task.spec.id;
        return Err(Error::usage(format!("task {id} has had {}", count(task.attempts.len(), "attempt")))
            .hint(format!("run `git autopilot show {id}`")));
    };
    if !args.diff {
        return show_file_of_run(session, &attempt.run, args);
    }

    // The landed commit is preferred, because it is still there when the attempt's own commit has been pruned.
    let (base, commit) = match &task.landing {
        Some(landing) if landing.diff_hash == attempt.diff_hash => (&landing.parent, &landing.commit),
        _ => (&attempt.base, &attempt.commit),
    };
    if !session.repo.objects().has(commit) {
        return Err(not_on_this_machine("that attempt"));
    }
    let patch = session.repo.patch(base, commit)?;
    Ok(session.page_text(patch.concat()))
}

/// Shows an agent run's raw output or its prompt.
fn show_file_of_run(session: &Session, run: &RecordId, args: &Args) -> Result<Exit> {
    let (file_name, description) = if args.log { (OUTPUT_LOG, "that log") } else { (PROMPT_FILE, "that prompt") };
    let directory = agent::run_directory(&session.repo.state_dir()?, run);
    let bytes = fs::read(directory.join(file_name)).map_err(|_| not_on_this_machine(description))?;
    Ok(session.page_text(plain(&bytes)))
}

fn unknown_id(kinds: &str, id: &str, campaign: Option<&Campaign>) -> Error {
    if let Some(campaign) = campaign
        && let Some(dropped) = campaign.dropped.iter().find(|dropped| *dropped.id == *id)
    {
        return Error::usage(format!("task `{id}` is no longer in the campaign: {}", dropped.cause_in_words()))
            .hint("`git autopilot log` has all that happened to it");
    }
    let hint = match campaign {
        Some(campaign) => format!("the tasks of {} are: {}", campaign.id(), some_of(&campaign.order, 20)),
        None => "run `git autopilot list`".to_owned(),
    };
    Error::usage(format!("there is no {kinds} {id:?}")).hint(hint)
}

fn not_on_this_machine(what: &str) -> Error {
    Error::usage(format!("{what} is not on this machine"))
        .hint("it stays in the clone that ran it, until `gc` prunes it")
}
