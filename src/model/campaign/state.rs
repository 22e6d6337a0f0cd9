//! A campaign's state, and the questions that can be asked of it.

use std::{collections::BTreeMap, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    blocker::Blocker,
    event::{Author, Job, Merge, Origin, Owner},
    extension::{Extension, Suggestion},
    hold::Holds,
    intent::Intent,
    milestone::Progress,
    study::Study,
    task::Task,
    tasks::Tasks,
};
use crate::{
    error::Exit,
    model::{
        base::{
            diff::Candidate,
            ids::{CampaignId, CommitId, Digest, FindingId, MilestoneId, RecordId, TaskId, TreeId},
            text::display_as_json,
            time::Time,
        },
        evidence::{
            accept::Reason,
            agent_run::Launch,
            approval::{Approval, IntentKind, Terms},
            attestation::Landing,
            finding::Finding,
            gate_result::GateResult,
            review::{CampaignLink, Judgement},
            scan::Scan,
            waiver::Waiver,
        },
        terms::{
            budget::Resource,
            plan::{Decision, Plan, TaskSpec},
            policy::Policy,
            protocol::Protocol,
            spend::Spend,
        },
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CampaignState {
    Planning,
    AwaitingApproval,
    Approved,
    Running,
    Stopped,
    Blocked,
    Ready,
    Accepted,
    Abandoned,
}
display_as_json!(CampaignState);

impl CampaignState {
    pub fn is_open(self) -> bool {
        !matches!(self, Self::Accepted | Self::Abandoned)
    }

    /// Whether a driver was at work when this state was recorded.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Planning | Self::Running)
    }

    /// Whether the plan and policy can still change.
    pub fn is_unfinished(self) -> bool {
        self.is_open() && self != Self::Ready
    }
}

/// Serialises as `campaign.json`. The skipped fields have files of their own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Campaign {
    #[serde(flatten)]
    pub origin: Origin,
    pub state: CampaignState,
    pub blocker: Option<Blocker>,
    pub step: u64,
    pub updated_at: Time,
    pub policy_digest: Digest,
    pub plan_digest: Option<Digest>,
    pub planning: Planning,
    /// Task ids in the order of the plan, then those that were added.
    pub order: Vec<TaskId>,
    pub owner: Owner,
    pub running: Vec<Job>,
    /// Agents that have started, and whose end is not on record.
    pub launches: Vec<Launch>,
    pub holds: Holds,
    /// The budgets that have been warned of.
    pub warned: Vec<Resource>,
    /// The runs of superseded drivers that the spend includes.
    pub recounted: Vec<RecordId>,
    /// All that has landed, as one change to the base.
    pub whole: Option<Candidate>,
    /// Gate results on the tip, which is the base until a task lands.
    pub tip_gates: Vec<GateResult>,
    pub audits: Vec<Judgement>,
    pub waivers: Vec<Waiver>,
    pub spend: Spend,
    pub handled_requests: Vec<RecordId>,
    pub merge: Option<Merge>,
    pub scan: Option<Scan>,
    /// The tasks that are being planned now, after approval.
    pub extension: Option<Extension>,
    pub intents: Vec<Intent>,
    /// Whether steering has added something that no final audit was asked about.
    pub needs_new_audit: bool,
    /// Those that came with added tasks.
    pub decisions: Vec<Decision>,
    /// The findings that have been weighed as follow-ups.
    pub followed: Vec<FindingId>,
    pub follow_up_rounds: u32,
    pub suggestions: Vec<Suggestion>,
    pub study: Option<Study>,
    #[serde(skip)]
    pub milestones: BTreeMap<MilestoneId, Progress>,
    #[serde(skip)]
    pub policy: Policy,
    #[serde(skip)]
    pub plan: Option<Arc<Plan>>,
    #[serde(skip)]
    pub tasks: Tasks,
    #[serde(skip)]
    pub findings: BTreeMap<FindingId, Finding>,
    #[serde(skip)]
    pub approvals: BTreeMap<RecordId, Approval>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Planning {
    /// How many times the planner has replied.
    pub rounds: u32,
    pub author: Option<Author>,
    /// Why the last plan went back.
    pub objections: Vec<String>,
    /// The critic's summary, once it has passed the current plan.
    pub critic_passed: Option<String>,
    pub critic_skipped: Option<String>,
}

impl Campaign {
    pub fn id(&self) -> &CampaignId {
        &self.origin.id
    }

    pub fn branch(&self) -> String {
        format!("autopilot/{}", self.id())
    }

    /// How a command that drove the campaign to this state ends.
    pub fn exit(&self) -> Exit {
        match self.state {
            CampaignState::Ready | CampaignState::Accepted => Exit::Success,
            _ => self.blocker.as_ref().map_or(Exit::Interrupted, Blocker::exit),
        }
    }

    pub fn tip(&self) -> &CommitId {
        self.whole.as_ref().map_or(&self.origin.base, |whole| &whole.commit)
    }

    pub fn tip_tree(&self) -> &TreeId {
        self.whole.as_ref().map_or(&self.origin.base_tree, |whole| &whole.tree)
    }

    pub fn ordered_tasks(&self) -> impl Iterator<Item = &Task> + Clone {
        self.order.iter().filter_map(|id| self.tasks.get(id))
    }

    /// What has landed, oldest first.
    pub fn landings(&self) -> Vec<(&Task, &Landing)> {
        let landed = self.tasks.iter().filter_map(|task| Some((task, task.landing.as_ref()?)));
        let mut by_parent: BTreeMap<_, _> = landed.map(|(task, landing)| (&landing.parent, (task, landing))).collect();
        let first = by_parent.remove(&self.origin.base);
        std::iter::successors(first, |(_, landing)| by_parent.remove(&landing.commit)).collect()
    }

    /// What holds for all of the work.
    pub fn constraints(&self) -> Vec<String> {
        let Some(plan) = &self.plan else { return Vec::new() };
        let invariants = plan.invariants.iter().map(|invariant| &invariant.text);
        let stated = plan.constraints.iter().chain(invariants).chain(self.steered(IntentKind::Constraint)).cloned();
        let non_goals = plan.non_goals.iter().map(|text| format!("This is not a goal, and is left alone: {text}"));
        stated.chain(non_goals).chain(plan.protocol.iter().flat_map(Protocol::as_constraints)).collect()
    }

    /// The planner's choices so far.
    pub fn all_decisions(&self) -> Vec<&Decision> {
        self.plan.iter().flat_map(|plan| &plan.decisions).chain(&self.decisions).collect()
    }

    /// The paths outside its scope that a task asked for or strayed into.
    pub fn wanted_paths(&self, task: &Task) -> Vec<String> {
        let outside = self.rejections(task).into_iter().flat_map(|reason| match reason {
            Reason::OutOfScope { paths } => paths,
            _ => Vec::new(),
        });
        task.wanted_scope().iter().cloned().chain(outside).collect()
    }

    /// The plan with the scope that parked tasks have asked for, if any has.
    pub fn widened_plan(&self) -> Option<Plan> {
        let widened = |task: &Task| {
            let mut spec: TaskSpec = task.spec.clone();
            for path in self.wanted_paths(task) {
                spec.scope.extend((!spec.scope.contains(&path)).then_some(path));
            }
            Some(spec).filter(|spec| *spec != task.spec)
        };
        let parked = self.ordered_tasks().filter(|task| task.parked.is_some() && !task.spec.id.is_reserved());
        let plan =
            self.plan.as_deref().filter(|plan| !plan.is_charter())?.clone().with_tasks(parked.filter_map(widened));
        Some(plan).filter(|plan| Some(plan) != self.plan.as_deref())
    }

    /// What a person would be approving. Absent until a plan has got past the critic.
    pub fn terms(&self) -> Option<Terms> {
        let Planning { objections, critic_passed, critic_skipped, .. } = &self.planning;
        let settled = objections.is_empty() && (critic_passed.is_some() || critic_skipped.is_some());
        Some(Terms {
            campaign: self.id().clone(),
            base: self.origin.base.clone(),
            plan: self.plan_digest.clone().filter(|_| settled)?,
            policy: self.policy_digest.clone(),
        })
    }

    /// The approval that covers the campaign as it now stands.
    pub fn approval(&self) -> Option<&Approval> {
        let terms = self.terms()?;
        self.approvals.values().filter(|approval| approval.covers == terms).max_by_key(|approval| approval.at)
    }

    pub fn link(&self, task: Option<&TaskId>) -> Option<CampaignLink> {
        Some(CampaignLink { id: self.id().clone(), task: task.cloned(), approval: self.approval()?.digest.clone() })
    }

    /// The open findings of a task or, with none, those that stand against the whole change.
    pub fn open_findings(&self, task: Option<&TaskId>) -> Vec<&Finding> {
        let belongs = |finding: &&Finding| finding.task.as_ref() == task || (task.is_none() && finding.blocks());
        self.findings.values().filter(|finding| finding.is_open()).filter(belongs).collect()
    }

    /// Those of them that a reviewer can settle.
    pub fn findings_to_review(&self, task: Option<&TaskId>) -> Vec<&Finding> {
        self.open_findings(task).into_iter().filter(|finding| !finding.is_flag()).collect()
    }
}
