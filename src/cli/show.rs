use std::fs;

use super::Session;
use crate::{
    agent::{self, OUTPUT_LOG, PROMPT_FILE},
    error::{Error, Exit, Result},
    model::{
        base::{
            ids::RecordId,
            text::{count, plain, some_of},
        },
        campaign::{event::runs_in, task::Task},
        evidence::finding::ranked,
    },
    status::{
        approval_screen::ApprovalScreen,
        lineage,
        show::{Findings, RawText, RunDetail, TaskDetail},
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
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let (repo, wants_a_part) = (&session.repo, args.diff || args.prompt || args.log);
    let Some(id) = args.id.as_deref().filter(|id| *id != "plan") else {
        return Ok(session.page(&session.proposal(&session.campaign(Purpose::Look)?)?, ApprovalScreen::text));
    };
    let selected = session.selected(Purpose::Look)?;
    if let Some(campaign) = &selected {
        let (History { campaign, steps }, state_dir) = (campaigns::history(repo, campaign.id())?, repo.state_dir()?);
        match (campaign.ordered_tasks().find(|task| *task.spec.id == *id), runs_in(&steps).find(|run| *run.id == *id)) {
            (Some(task), _) if wants_a_part => return attempt(session, task, &args),
            (Some(task), _) => {
                return Ok(session.page(&TaskDetail::of(&campaign, &steps, task), |detail| detail.text(&state_dir)));
            }
            (_, Some(run)) if args.prompt || args.log => return local_file(session, &run.id, &args),
            (_, Some(run)) if !args.diff => return Ok(session.page(&RunDetail::of(run, &state_dir), RunDetail::text)),
            _ => {}
        }
    }
    let hint = selected
        .as_ref()
        .map(|campaign| format!("the tasks of {} are: {}", campaign.id(), some_of(&campaign.order, 20)));
    let unknown = |what| {
        Error::usage(format!("there is no {what} {id:?}")).hint(hint.unwrap_or("run `git autopilot list`".into()))
    };
    if wants_a_part {
        return Err(unknown(if args.diff { "task" } else { "task or run" }));
    }
    if id.starts_with("f-") && id.len() > 5 {
        let mut known = Ledger::local(repo)?.findings();
        known.extend(selected.into_iter().flat_map(|campaign| campaign.findings));
        let findings = ranked(known.values().filter(|finding| finding.id.starts_with(id)));
        if !findings.is_empty() {
            return Ok(session.page(&Findings { findings }, Findings::text));
        }
    }
    if let Ok(commit) = repo.commit_named(id) {
        return Ok(session.page(&lineage::of(repo, commit)?, lineage::text::text));
    }
    let named = campaigns::select(repo, Some(id), Purpose::Look).ok().flatten();
    let named = named.ok_or_else(|| unknown("commit, task, finding, run or campaign"))?;
    Ok(session.page(&session.proposal(&named)?, ApprovalScreen::text))
}

fn attempt(session: &Session, task: &Task, args: &Args) -> Result<Exit> {
    let (id, number) = (&task.spec.id, args.attempt.unwrap_or(task.attempt_count()));
    let attempt = task.attempts.iter().find(|attempt| attempt.number == number).ok_or_else(|| {
        Error::usage(format!("task {id} has had {}", count(task.attempts.len(), "attempt")))
            .hint(format!("run `git autopilot show {id}`"))
    })?;
    if !args.diff {
        return local_file(session, &attempt.run, args);
    }
    let repo = &session.repo;
    let landed = task.landing.as_ref().filter(|landing| landing.diff_hash == attempt.diff_hash);
    let (base, commit) = landed.map_or((&attempt.base, &attempt.commit), |landing| (&landing.parent, &landing.commit));
    if !repo.objects().has(commit) {
        return Err(not_here("that attempt"));
    }
    Ok(session.page(&RawText { text: repo.patch(base, commit)?.concat() }, |raw| raw.text.clone()))
}

fn local_file(session: &Session, run: &RecordId, args: &Args) -> Result<Exit> {
    let file =
        agent::run_directory(&session.repo.state_dir()?, run).join(if args.log { OUTPUT_LOG } else { PROMPT_FILE });
    let bytes = fs::read(file).map_err(|_| not_here(if args.log { "that log" } else { "that prompt" }))?;
    let text = plain(&bytes);
    Ok(session.page(&RawText { text }, |raw| raw.text.clone()))
}

fn not_here(what: &str) -> Error {
    Error::usage(format!("{what} is not on this machine"))
        .hint("it stays in the clone that ran it, until `gc` prunes it")
}
