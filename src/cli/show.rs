use super::Session;
use crate::{
    error::{Error, Exit, Result},
    model::text::some_of,
    store::{
        campaigns::{self, History, Purpose},
        ledger::Ledger,
    },
    view::{
        plan::Proposal,
        records::{self, Findings, RunDetail, TaskDetail},
    },
};

#[derive(clap::Args)]
pub struct Args {
    /// The id of a task, a finding, an agent run or a campaign [default: the plan]
    id: Option<String>,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let repo = &session.repo;
    if let Some(id) = args.id.as_ref().filter(|id| id.starts_with("f-") && id.len() > 5) {
        let mut known = Ledger::local(repo)?.findings();
        known.extend(session.selected(Purpose::Look)?.into_iter().flat_map(|campaign| campaign.findings));
        let findings = records::ranked(known.values().filter(|finding| finding.id.starts_with(id)));
        if !findings.is_empty() {
            return Ok(session.print(&Findings { findings }, Findings::text));
        }
    }
    let campaign = session.campaign(Purpose::Look)?;
    let Some(id) = args.id else { return Ok(session.print(&session.proposal(&campaign)?, Proposal::text)) };
    let (History { campaign, steps }, state_dir) = (campaigns::history(repo, campaign.id())?, repo.state_dir()?);
    if let Some(task) = campaign.ordered_tasks().find(|task| *task.spec.id == id) {
        return Ok(session.print(&TaskDetail::of(&campaign, &steps, task), |detail| detail.text(&state_dir)));
    }
    if let Some(run) = records::runs(&steps).find(|run| *run.id == id) {
        return Ok(session.print(&RunDetail::of(run, &state_dir), RunDetail::text));
    }
    let named = if id == "plan" {
        Some(campaign.clone())
    } else {
        campaigns::select(repo, Some(&id), Purpose::Look).ok().flatten()
    };
    let named = named.ok_or_else(|| {
        Error::usage(format!("campaign {} has no task, finding or run {id:?}", campaign.id()))
            .hint(format!("its tasks are: {}", some_of(&campaign.order, 20)))
    })?;
    Ok(session.print(&session.proposal(&named)?, Proposal::text))
}
