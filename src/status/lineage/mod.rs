//! Explains why a commit is here. It is found by its content, so a rebased or reworded commit still has an answer.

pub mod text;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    error::Result,
    model::{
        base::ids::{CampaignId, CommitId, DiffHash, TaskId, TreeId},
        campaign::{event::runs_in, extension::Cause},
        evidence::{
            agent_run::AgentRun,
            approval::Approval,
            attestation::{Claim, Landing},
            gate_result::GateResult,
            review::{CampaignLink, Review},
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
    /// This and the next four are null or empty unless this clone has the campaign's record.
    pub goal: Option<String>,
    /// One task or, for a squash, all of them.
    pub tasks: Vec<TaskSpec>,
    /// Those of the tasks that were added after the approval, and why.
    pub added: BTreeMap<TaskId, Cause>,
    pub approval: Option<Approval>,
    pub implementers: Vec<AgentRun>,
    /// The latest result of each gate on the commit's tree.
    pub gates: Vec<GateResult>,
    pub review: Option<Review>,
}

pub fn of(repo: &Repo, id: CommitId) -> Result<Lineage> {
    let commit = repo.objects().commit(&id)?;
    let ledger = Ledger::local(repo)?;
    let diff_hash = match commit.parents.first() {
        Some(parent) if repo.objects().has(parent) => Some(repo.diff(parent, &id)?.hash),
        _ => None,
    };
    let landing = landing_of(repo, &id)?;

    let mut reviews = ledger.reviews();
    match &landing {
        Some(landing) => reviews.retain(|review| review.id == landing.review),
        None => reviews.retain(|review| Some(&review.diff_hash) == diff_hash.as_ref() || review.head == id),
    }
    // The audit of a campaign with one task has that task's diff, so a task's own review is preferred.
    let review = reviews.into_iter().max_by_key(|review| review.task().is_some()).cloned();
    let link = match landing {
        Some(landing) => Some(landing.campaign),
        None => review.as_ref().and_then(|review| review.campaign.clone()),
    };

    let mut lineage = Lineage {
        commit: id,
        subject: commit.subject(),
        diff_hash,
        campaign: link.as_ref().map(|link| link.id.clone()),
        goal: None,
        tasks: Vec::new(),
        added: BTreeMap::new(),
        approval: None,
        implementers: Vec::new(),
        gates: latest_gate_results(repo, &commit.tree)?,
        review,
    };
    if let Some(link) = link
        && campaigns::tip(repo, &link.id).is_ok()
    {
        add_from_campaign_log(repo, &link, &mut lineage)?;
    }
    Ok(lineage)
}

fn landing_of(repo: &Repo, commit: &CommitId) -> Result<Option<Landing>> {
    for attestation in notes::on(repo, commit)? {
        if let Claim::Landing(landing) = attestation.claim {
            return Ok(Some(landing));
        }
    }
    Ok(None)
}

fn latest_gate_results(repo: &Repo, tree: &TreeId) -> Result<Vec<GateResult>> {
    let mut latest: Vec<GateResult> = Vec::new();
    for result in notes::gate_results(repo, tree)? {
        latest.retain(|earlier| earlier.gate != result.gate);
        latest.push(result);
    }
    Ok(latest)
}

/// Fills in the goal, the approval, and the tasks with their implementers. A link with no task means all of them.
fn add_from_campaign_log(repo: &Repo, link: &CampaignLink, lineage: &mut Lineage) -> Result<()> {
    let history = campaigns::history(repo, &link.id)?;
    let campaign = &history.campaign;

    let mut implementer_runs = Vec::new();
    for task in campaign.ordered_tasks() {
        if link.task.as_ref().is_none_or(|id| *id == task.spec.id) {
            lineage.tasks.push(task.spec.clone());
            if let Some(cause) = task.added {
                lineage.added.insert(task.spec.id.clone(), cause);
            }
            implementer_runs.extend(task.attempts.iter().map(|attempt| &attempt.run));
        }
    }
    lineage.implementers = runs_in(&history.steps).filter(|run| implementer_runs.contains(&&run.id)).cloned().collect();
    lineage.approval = campaign.approvals.values().find(|approval| approval.digest == link.approval).cloned();
    lineage.goal = Some(campaign.origin.goal.clone());
    Ok(())
}
