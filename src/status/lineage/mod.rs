//! Why a commit is here. It is found by its content, so a rebased or reworded commit still has an answer.

pub mod text;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    error::Result,
    model::{
        base::ids::{CampaignId, CommitId, DiffHash},
        campaign::event::runs_in,
        evidence::{
            agent_run::AgentRun, approval::Approval, attestation::Claim, gate_result::GateResult, review::Review,
        },
        terms::plan::TaskSpec,
    },
    store::{campaigns, ledger::Ledger, notes},
    sys::git::Repo,
};

#[derive(Serialize, JsonSchema)]
pub struct Lineage {
    pub commit: CommitId,
    pub subject: String,
    /// Null for a commit with no parent here.
    pub diff_hash: Option<DiffHash>,
    pub campaign: Option<CampaignId>,
    /// This and the next three are null or empty unless this clone has the campaign's record.
    pub goal: Option<String>,
    /// One task or, for a squash, all of them.
    pub tasks: Vec<TaskSpec>,
    pub approval: Option<Approval>,
    pub implementers: Vec<AgentRun>,
    /// The latest result of each gate on the commit's tree.
    pub gates: Vec<GateResult>,
    pub review: Option<Review>,
}

pub fn of(repo: &Repo, id: CommitId) -> Result<Lineage> {
    let (commit, ledger) = (repo.objects().commit(&id)?, Ledger::local(repo)?);
    let parent = commit.parents.first().filter(|parent| repo.objects().has(parent));
    let diff_hash = parent.map(|parent| repo.diff(parent, &id)).transpose()?.map(|diff| diff.hash);
    let landing = notes::on(repo, &id)?
        .into_iter()
        .find_map(|it| if let Claim::Landing(landing) = it.claim { Some(landing) } else { None });
    let covers = |review: &&Review| match &landing {
        Some(landing) => review.id == landing.review,
        None => Some(&review.diff_hash) == diff_hash.as_ref() || review.head == id,
    };
    // The audit of a campaign with one task has that task's diff.
    let review = ledger.reviews().into_iter().filter(covers).max_by_key(|review| review.task().is_some()).cloned();
    let link = landing.map(|landing| landing.campaign).or(review.as_ref().and_then(|review| review.campaign.clone()));
    let mut gates: Vec<GateResult> = Vec::new();
    for result in notes::gate_results(repo, &commit.tree)? {
        gates.retain(|earlier| earlier.gate != result.gate);
        gates.push(result);
    }
    let (campaign, (goal, tasks, approval, implementers)) =
        (link.as_ref().map(|link| link.id.clone()), Default::default());
    let mut lineage = Lineage {
        commit: id,
        subject: commit.subject(),
        diff_hash,
        campaign,
        goal,
        tasks,
        approval,
        implementers,
        gates,
        review,
    };
    if let Some(link) = link.filter(|link| campaigns::tip(repo, &link.id).is_ok()) {
        let history = campaigns::history(repo, &link.id)?;
        let tasks =
            history.campaign.ordered_tasks().filter(|task| link.task.as_ref().is_none_or(|id| *id == task.spec.id));
        let attempts: Vec<_> = tasks.clone().flat_map(|task| &task.attempts).map(|attempt| &attempt.run).collect();
        lineage.implementers = runs_in(&history.steps).filter(|run| attempts.contains(&&run.id)).cloned().collect();
        lineage.tasks = tasks.map(|task| task.spec.clone()).collect();
        lineage.approval =
            history.campaign.approvals.values().find(|approval| approval.digest == link.approval).cloned();
        lineage.goal = Some(history.campaign.origin.goal);
    }
    Ok(lineage)
}
