//! Gathers what a successor needs in order to take over a campaign.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Status,
    approval_screen::{AddedTask, write_task},
};
use crate::{
    model::{
        base::{ids::TaskId, text::join},
        campaign::{extension::Cause, next_steps::NextStep, state::Campaign},
        terms::{
            gate::{Gate, command_line},
            plan::Plan,
            policy::Policy,
            profile::Agent,
            role::Role,
        },
    },
    page::{Page, finding::write_finding},
};

/// It is all made from the stored record, which holds no secret.
#[derive(Serialize, JsonSchema)]
pub struct Handoff {
    #[serde(flatten)]
    pub status: Status,
    pub plan: Option<Plan>,
    pub added_tasks: Vec<AddedTask>,
    pub required_gates: Vec<Gate>,
    pub agents: BTreeMap<Role, Agent>,
    /// The names of the variables that the policy passes on.
    pub variables: Vec<String>,
    /// The untracked files that the checkout must have.
    pub files: Vec<String>,
    pub assumptions: BTreeMap<TaskId, Vec<String>>,
    /// Whether the evidence remote has the latest step.
    pub synced: bool,
    /// False when it is built on uncommitted work, which never leaves its machine.
    pub portable: bool,
    /// What to run in the other clone.
    pub resume: Vec<NextStep>,
}

impl Handoff {
    pub fn of(campaign: &Campaign, status: Status, synced: bool) -> Self {
        let policy = &campaign.policy;
        Self {
            status,
            plan: campaign.plan.as_deref().cloned(),
            added_tasks: AddedTask::all(campaign),
            required_gates: policy.gates.iter().filter(|gate| gate.required).cloned().collect(),
            agents: policy.agents.clone(),
            variables: passed_variables(policy),
            files: policy.workspace.copy.clone(),
            assumptions: latest_assumptions(campaign),
            synced,
            portable: !campaign.has_a_dirty_base(),
            resume: vec![
                NextStep::new("Fetch its record and its commits", &["git", "autopilot", "sync"]),
                NextStep::new(
                    "Take it over. Other agents or settings need a new approval",
                    &["git", "autopilot", "run", "--campaign", campaign.id()],
                ),
            ],
        }
    }

    pub fn text(&self) -> String {
        let mut page = Page::default();
        page.line(self.status.text().trim_end());
        self.write_brief(&mut page);
        for finding in self.status.findings.iter().filter(|finding| finding.is_open()) {
            write_finding(&mut page, finding);
        }
        self.write_needs(&mut page);
        self.write_how_to_resume(&mut page);
        page.finish()
    }

    fn write_brief(&self, page: &mut Page) {
        page.heading("Brief");
        if let Some(summary) = &self.status.campaign {
            page.field(1, "goal", &summary.goal);
        }
        let Some(plan) = &self.plan else { return };
        page.field(1, "constraints", plan.constraints.join("\n"));
        for decision in &plan.decisions {
            page.field(1, "decided", format!("{} ({})", decision.choice, decision.reason));
        }
        for (task, assumptions) in &self.assumptions {
            page.field(1, "assumed", format!("{task}: {}", assumptions.join("; ")));
        }
        let added_tasks = self.added_tasks.iter().map(|task| task.spec.clone());
        for task in &plan.clone().with_tasks(added_tasks).tasks {
            let unlanded = self.status.tasks.iter().find(|line| line.id == task.id && !line.is_landed());
            if let Some(line) = unlanded {
                page.heading(format!("Still to do: {}", task.id));
                page.optional_field(1, "added", line.added.map(Cause::in_words));
                write_task(page, task);
            }
        }
    }

    fn write_needs(&self, page: &mut Page) {
        page.heading("It needs");
        let gates: String = self.required_gates.iter().map(|gate| format!("{gate}\n")).collect();
        page.field(1, "gates", gates);
        for (agent, roles) in Agent::with_roles(&self.agents) {
            page.field(1, &agent.name, format!("{}: {}", join(roles), command_line(&agent.profile.launcher())));
        }
        page.field(1, "variables", join(&self.variables));
        page.field(1, "files", join(&self.files));
        let gauges: String = self.status.budget.iter().map(|gauge| format!("{gauge}\n")).collect();
        page.field(1, "budget", gauges);
    }

    fn write_how_to_resume(&self, page: &mut Page) {
        if !self.portable {
            page.heading("It is built on uncommitted work, so no other clone can take it over.");
            return;
        }
        if !self.synced {
            page.heading("The remote lacks its latest steps: run `git autopilot sync` here first.");
        }
        page.heading("In the other clone");
        for step in &self.resume {
            page.hang("  ", format!("{}:", step.label));
            page.line(format!("    {}", command_line(&step.argv)));
        }
    }
}

/// Names the variables that any agent, gate or workspace is given, in order and once each.
fn passed_variables(policy: &Policy) -> Vec<String> {
    let mut names: BTreeSet<&String> = policy.workspace.pass_env.iter().collect();
    for agent in policy.agents.values().flat_map(Agent::chain) {
        names.extend(&agent.profile.pass_env);
    }
    for gate in &policy.gates {
        names.extend(&gate.pass_env);
    }
    names.into_iter().cloned().collect()
}

/// Returns what the implementer assumed in each task's last attempt.
fn latest_assumptions(campaign: &Campaign) -> BTreeMap<TaskId, Vec<String>> {
    let mut assumptions = BTreeMap::new();
    for task in campaign.tasks.iter() {
        if let Some(attempt) = task.attempts.last()
            && !attempt.report.assumptions.is_empty()
        {
            assumptions.insert(task.spec.id.clone(), attempt.report.assumptions.clone());
        }
    }
    assumptions
}
