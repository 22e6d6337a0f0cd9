//! `waive` lets a finding or a red gate stand.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Session, values::non_empty_text};
use crate::{
    campaign::{
        decide,
        waive::{self, Target},
    },
    check::{Checker, Gates},
    error::{Error, Exit, Result},
    model::{
        base::ids::{GateName, TaskId},
        campaign::{next_steps::NextStep, questions::YesOrNo},
        evidence::{approval::Ask, waiver::Waiver},
    },
    page::{Page, next_steps},
    runner::policy::PolicySources,
    store::campaigns::Purpose,
};

#[derive(clap::Args)]
pub struct Args {
    /// A finding, a question, a failing example, or a review that objects without a finding. With --gate, a commit [default: HEAD]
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
    #[arg(long, value_parser = non_empty_text)]
    reason: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Outcome")]
pub struct WaiveOutput {
    waiver: Waiver,
    next: Vec<NextStep>,
}

impl WaiveOutput {
    fn text(&self) -> String {
        let mut page = Page::default();
        page.hang("", &self.waiver);
        next_steps::write(&mut page, &self.next);
        page.finish()
    }
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    if let Some(id) = args.id.as_ref().filter(|id| id.starts_with("q-") && args.gate.is_none()) {
        return waive_question(session, id, args.reason);
    }
    let target = match &args.gate {
        Some(gate) => find_gate(session, gate, args.id.as_deref(), args.task.as_ref())?,
        None => find_by_id(session, args.id.as_deref().unwrap_or_default(), args.range.as_deref())?,
    };
    let (waiver, campaign) = waive::waive(&session.repo, target, args.reason, &session.progress)?;
    let next = match campaign {
        Some(campaign) => session.status(&campaign).next,
        None => Vec::new(),
    };
    Ok(session.print(&WaiveOutput { waiver, next }, WaiveOutput::text))
}

/// A yes to such a question is a waiver, so this is `decide ID --yes` without going on.
fn waive_question(session: &Session, id: &str, reason: String) -> Result<Exit> {
    let campaign = session.campaign(Purpose::Change)?;
    let questions = decide::named(&campaign, &[id.to_owned()])?;
    let mut asks = questions.iter().flat_map(|question| campaign.requests_for(question, YesOrNo::Yes, None));
    if !asks.all(|ask| matches!(ask, Ask::Waive { .. })) {
        return Err(Error::usage(format!("{id} asks for no waiver")).hint(format!("run `git autopilot decide {id}`")));
    }

    let answered = super::decide::answer_all(session, &campaign, questions, YesOrNo::Yes, Some(reason))?;
    let answered = answered.expect("a yes makes a request");
    let waiver = answered.waivers.last().expect("the request was for a waiver").clone();
    Ok(session.print(&WaiveOutput { waiver, next: session.status(&answered).next }, WaiveOutput::text))
}

/// Finds the red gate where it holds up the campaign or, failing that, on a commit.
fn find_gate(session: &Session, gate: &GateName, revision: Option<&str>, task: Option<&TaskId>) -> Result<Target> {
    if revision.is_none()
        && let Some(campaign) = session.campaign_if_any(Purpose::Change)?
        && campaign.state.is_unfinished()
        && let Some(target) = waive::campaign_gate(&campaign, gate, task)?
    {
        return Ok(target);
    }
    if let Some(task) = task {
        return Err(Error::usage(format!("gate `{gate}` is not red on the work of task `{task}`"))
            .hint("run `git autopilot status`"));
    }
    let commit = session.repo.commit_named(revision.unwrap_or("HEAD"))?;
    waive::commit_gate(&session.repo, gate, &commit)
}

/// Finds a finding, or a review that objects.
fn find_by_id(session: &Session, id: &str, range: Option<&str>) -> Result<Target> {
    if let Some(target) = waive::named(&session.repo, id)? {
        return Ok(target);
    }
    // `verify` records nothing, so what it found has to be found again.
    record_integrity_findings(session, range)?;
    waive::named(&session.repo, id)?.ok_or_else(|| {
        Error::usage(format!("no finding, failing example or review that objects has the id {id:?}"))
            .hint("run `git autopilot findings`")
    })
}

/// Runs the integrity checks on the given range, or else on what the current branch adds, if that can be found.
fn record_integrity_findings(session: &Session, given_range: Option<&str>) -> Result<()> {
    let repo = &session.repo;
    let range = match repo.range(given_range) {
        Ok(range) => range,
        Err(_) if given_range.is_none() => return Ok(()),
        Err(error) => return Err(error),
    };
    let sources = match PolicySources::committed(repo, &range.base)? {
        Some(sources) => sources,
        None => session.sources(None)?,
    };
    let checker = Checker { repo, cached: true, observer: &session.progress };
    checker.check(&sources, &range.base, range.tip.clone(), Some(repo.change_in(&range)?), Gates::None)?;
    Ok(())
}
