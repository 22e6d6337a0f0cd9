//! A campaign's state, and the questions that can be asked of it.

use std::{collections::BTreeMap, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    blocker::Blocker,
    dropping::DroppedTask,
    event::{Author, Merge, Origin, Owner},
    extension::{Extension, Suggestion},
    gate_history::GateHistory,
    grants::Grants,
    hold::Holds,
    intent::Intent,
    job::Job,
    milestone::Progress,
    red_base::BaseFailure,
    refusal::RefusedDeviation,
    rewind::Rewinds,
    study::Study,
    task::Task,
    tasks::Tasks,
};
use crate::{
    error::Exit,
    model::{
        base::{
            diff::Candidate,
            ids::{CampaignId, CommitId, Digest, FindingId, GateName, MilestoneId, RecordId, TaskId, TreeId},
            text::display_as_json,
            time::Time,
        },
        evidence::{
            agent_run::Launch,
            approval::{Approval, IntentKind, Person, Terms},
            attestation::Landing,
            finding::Finding,
            gate_result::GateResult,
            probe::Probe,
            review::{CampaignLink, Judgement},
            scan::Scan,
            waiver::Waiver,
        },
        terms::{
            budget::Resource,
            plan::{Decision, Plan},
            policy::Policy,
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
    /// Reports whether the campaign is neither accepted nor abandoned.
    pub fn is_open(self) -> bool {
        !matches!(self, Self::Accepted | Self::Abandoned)
    }

    /// Reports whether a driver was at work when this state was recorded.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Planning | Self::Running)
    }

    /// Reports whether the plan and the policy can still change.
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
    /// The tasks that a person took out. They are no longer in `order`, though the plan may still list them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<DroppedTask>,
    #[serde(default, skip_serializing_if = "Rewinds::is_empty")]
    pub rewinds: Rewinds,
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
    /// Results from before the tip, of the gates that no landing since could affect.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unaffected_gates: Vec<GateResult>,
    #[serde(default, skip_serializing_if = "GateHistory::is_empty")]
    pub gate_history: GateHistory,
    /// The required gates that failed on the base.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub red_on_base: BTreeMap<GateName, BaseFailure>,
    /// The latest probe of the changed source files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probe: Option<Probe>,
    /// The tree for which the present driver has looked for earlier waivers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waivers_sought_on: Option<TreeId>,
    /// Their ids are not used again, since their attempts are still on record.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withdrawn_fix_tasks: Vec<TaskId>,
    pub audits: Vec<Judgement>,
    /// Those of the audits that were checks against the goal.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub goal_checks: Vec<RecordId>,
    /// Whether the last of them saw all that has landed, and all the steering.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub goal_check_is_current: bool,
    pub waivers: Vec<Waiver>,
    #[serde(default, skip_serializing_if = "Grants::is_empty")]
    pub grants: Grants,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refusals: Vec<RefusedDeviation>,
    pub spend: Spend,
    pub handled_requests: Vec<RecordId>,
    pub merge: Option<Merge>,
    pub scan: Option<Scan>,
    /// The tasks that are being planned now, after approval.
    pub extension: Option<Extension>,
    pub intents: Vec<Intent>,
    /// The patterns beyond the approved plan's scope that steered tasks have brought.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steered_scope: Vec<String>,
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
    /// Who ran `do --yes`, until that is used, or the policy, the owner or the way to the plan changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved_in_advance_by: Option<Person>,
}

impl Planning {
    /// Reports whether the plan has got past the critic, or the critic was skipped.
    fn is_settled(&self) -> bool {
        self.objections.is_empty() && (self.critic_passed.is_some() || self.critic_skipped.is_some())
    }
}

impl Campaign {
    pub fn id(&self) -> &CampaignId {
        &self.origin.id
    }

    pub fn branch(&self) -> String {
        format!("autopilot/{}", self.id())
    }

    /// Returns the exit status of a command that drove the campaign to this state.
    pub fn exit(&self) -> Exit {
        if matches!(self.state, CampaignState::Ready | CampaignState::Accepted) {
            return Exit::Success;
        }
        match &self.blocker {
            Some(blocker) => blocker.exit(),
            None => Exit::Interrupted,
        }
    }

    /// Reports whether all the work is done and judged. Questions may still be open.
    pub fn has_finished_its_work(&self) -> bool {
        self.state == CampaignState::Ready || self.blocker == Some(Blocker::QuestionsOpen)
    }

    /// Reports whether the work would go on if a driver took it up, with nothing needed from a person.
    pub fn waits_for_a_driver(&self) -> bool {
        self.state.is_active() || matches!(self.state, CampaignState::Approved | CampaignState::Stopped)
    }

    /// Returns the commit that landed last, or the base if none has.
    pub fn tip(&self) -> &CommitId {
        match &self.whole {
            Some(whole) => &whole.commit,
            None => self.base(),
        }
    }

    pub fn tip_tree(&self) -> &TreeId {
        match &self.whole {
            Some(whole) => &whole.tree,
            None => self.base_tree(),
        }
    }

    /// Gives the tasks in the order of the plan, and then those that were added.
    pub fn ordered_tasks(&self) -> impl Iterator<Item = &Task> + Clone {
        self.order.iter().filter_map(|id| self.tasks.get(id))
    }

    /// Gives the tasks that have landed, with a commit or without, in the order of the plan.
    pub fn landed_tasks(&self) -> impl Iterator<Item = (&Task, &Landing)> {
        self.ordered_tasks().filter_map(|task| Some((task, task.landing.as_ref()?)))
    }

    /// Returns the tasks that have landed with a commit, oldest first.
    pub fn landings(&self) -> Vec<(&Task, &Landing)> {
        let mut by_parent = BTreeMap::new();
        for task in self.tasks.iter() {
            if let Some(landing) = &task.landing
                && landing.makes_a_commit()
            {
                by_parent.insert(&landing.parent, (task, landing));
            }
        }

        let mut landings = Vec::new();
        let mut parent = self.base();
        while let Some((task, landing)) = by_parent.remove(parent) {
            landings.push((task, landing));
            parent = &landing.commit;
        }
        landings
    }

    /// Reports whether tasks have landed, and none of them needed a change.
    pub fn has_changed_nothing(&self) -> bool {
        self.whole.is_some() && self.tip() == self.base()
    }

    /// Returns the statements that hold for all of the work.
    pub fn constraints(&self) -> Vec<String> {
        let Some(plan) = &self.plan else { return Vec::new() };
        let mut constraints = plan.constraints.clone();
        constraints.extend(plan.invariants.iter().map(|invariant| invariant.text.clone()));
        constraints.extend(self.steered(IntentKind::Constraint).cloned());
        for non_goal in &plan.non_goals {
            constraints.push(format!("This is not a goal, and is left alone: {non_goal}"));
        }
        constraints.extend(self.constraints_of_dropped_tasks());
        if let Some(protocol) = &plan.protocol {
            constraints.extend(protocol.as_constraints());
        }
        constraints
    }

    /// Returns the planner's decisions: those of the plan, and then those that came with added tasks.
    pub fn all_decisions(&self) -> Vec<&Decision> {
        let of_the_plan = self.plan.iter().flat_map(|plan| &plan.decisions);
        of_the_plan.chain(&self.decisions).collect()
    }

    /// Returns the terms that a person would be approving. There are none until a plan has got past the critic.
    /// They name the commit that the campaign was opened on, so a refresh needs no new approval.
    pub fn terms(&self) -> Option<Terms> {
        if !self.planning.is_settled() {
            return None;
        }
        Some(Terms {
            campaign: self.id().clone(),
            base: self.origin.base.clone(),
            plan: self.plan_digest.clone()?,
            policy: self.policy_digest.clone(),
        })
    }

    /// Returns the latest approval of the present terms.
    pub fn approval(&self) -> Option<&Approval> {
        let terms = self.terms()?;
        self.approvals.values().filter(|approval| approval.covers == terms).max_by_key(|approval| approval.at)
    }

    /// Returns what ties a record to this campaign and its approval. There is none without an approval.
    pub fn link(&self, task: Option<&TaskId>) -> Option<CampaignLink> {
        let approval = self.approval()?;
        Some(CampaignLink { id: self.id().clone(), task: task.cloned(), approval: approval.digest.clone() })
    }

    /// Returns the open findings of a task. With no task, it returns those that stand against the whole change:
    /// the findings of no task, and every task's blocking ones.
    pub fn open_findings(&self, task: Option<&TaskId>) -> Vec<&Finding> {
        let mut open = Vec::new();
        for finding in self.findings.values() {
            let applies = match task {
                Some(id) => finding.task.as_ref() == Some(id),
                None => finding.task.is_none() || finding.blocks(),
            };
            if finding.is_open() && applies {
                open.push(finding);
            }
        }
        open
    }

    /// Returns the open findings that a reviewer can settle, which leaves out those of the integrity checks.
    pub fn findings_to_review(&self, task: Option<&TaskId>) -> Vec<&Finding> {
        let mut findings = self.open_findings(task);
        findings.retain(|finding| !finding.is_flag());
        findings
    }
}
