use schemars::JsonSchema;
use serde::Serialize;

use super::{Session, some_words};
use crate::{
    campaign::waive::{self, Target},
    check::{Checker, Gates},
    error::{Error, Exit, Result},
    model::{
        base::ids::{GateName, TaskId},
        campaign::next_steps::NextStep,
        evidence::waiver::Waiver,
    },
    page::{Page, next_steps},
    runner::policy::PolicySources,
    store::campaigns::Purpose,
};

#[derive(clap::Args)]
pub struct Args {
    /// A finding, or a review that objects without one. With --gate, a commit [default: HEAD]
    #[arg(required_unless_present = "gate")]
    id: Option<String>,
    /// Waive this red gate, on a commit or where it holds up a campaign
    #[arg(long, value_name = "NAME")]
    gate: Option<GateName>,
    /// With --gate, the task whose work it is red on
    #[arg(long, value_name = "ID", requires = "gate", conflicts_with = "id")]
    task: Option<TaskId>,
    /// The range that `verify` found it in, if it has not been recorded in this clone
    #[arg(long = "in", value_name = "RANGE", conflicts_with = "gate")]
    range: Option<String>,
    /// Why, for the record
    #[arg(long, value_parser = some_words)]
    reason: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Outcome")]
pub struct WaiveOutput {
    waiver: Waiver,
    next: Vec<NextStep>,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let (waiver, campaign) = waive::waive(&session.repo, target(session, &args)?, args.reason, &session.progress)?;
    let next = campaign.map(|campaign| session.status(&campaign).next).unwrap_or_default();
    Ok(session.print(&WaiveOutput { waiver, next }, |WaiveOutput { waiver, next }| {
        let mut page = Page::default();
        next_steps::write(page.hang("", waiver), next);
        page.finish()
    }))
}

fn target(session: &Session, args: &Args) -> Result<Target> {
    let (repo, id) = (&session.repo, args.id.as_deref());
    let Some(gate) = &args.gate else { return named(session, id.unwrap_or_default(), args.range.as_deref()) };
    let campaign = if id.is_none() { session.selected(Purpose::Change)? } else { None };
    let unfinished = campaign.filter(|campaign| campaign.state.is_unfinished());
    let held_up = unfinished.map(|campaign| waive::campaign_gate(&campaign, gate, args.task.as_ref())).transpose()?;
    match (held_up.flatten(), &args.task) {
        (Some(target), _) => Ok(target),
        (None, Some(task)) => Err(Error::usage(format!("gate `{gate}` is not red on the work of task `{task}`"))
            .hint("run `git autopilot status`")),
        (None, None) => waive::commit_gate(repo, gate, &repo.commit_named(id.unwrap_or("HEAD"))?),
    }
}

fn named(session: &Session, id: &str, range: Option<&str>) -> Result<Target> {
    let repo = &session.repo;
    if let Some(target) = waive::named(repo, id)? {
        return Ok(target);
    }
    // `verify` records nothing, so what it found is found again.
    if let Some(range) = range.map(|range| repo.range(Some(range))).transpose()?.or_else(|| repo.range(None).ok()) {
        let sources = PolicySources::committed(repo, &range.base)?.map_or_else(|| session.sources(None), Ok)?;
        let keeper = Checker { repo, cached: true, observer: &session.progress };
        keeper.check(&sources, &range.base, range.tip.clone(), Some(repo.change_in(&range)?), Gates::None)?;
    }
    waive::named(repo, id)?.ok_or_else(|| {
        Error::usage(format!("no finding, and no review that objects, has the id {id:?}"))
            .hint("run `git autopilot findings`")
    })
}
