//! What a successor needs in order to take over a campaign.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Status, approval_screen::write_task};
use crate::{
    model::{
        base::{ids::TaskId, text::join},
        campaign::{next_steps::NextStep, state::Campaign},
        terms::{
            gate::{Gate, command_line},
            plan::Plan,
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
        let listed = policy.agents.values().flat_map(Agent::chain).flat_map(|agent| &agent.profile.pass_env);
        let mut variables: Vec<String> = listed
            .chain(policy.gates.iter().flat_map(|gate| &gate.pass_env))
            .chain(&policy.workspace.pass_env)
            .cloned()
            .collect();
        variables.sort();
        variables.dedup();
        let assumed = campaign
            .tasks
            .iter()
            .filter_map(|task| Some((task.spec.id.clone(), task.attempts.last()?.report.assumptions.clone())));
        Self {
            status,
            plan: campaign.plan.as_deref().cloned(),
            required_gates: policy.gates.iter().filter(|gate| gate.required).cloned().collect(),
            agents: policy.agents.clone(),
            variables,
            files: policy.workspace.copy.clone(),
            assumptions: assumed.filter(|(_, assumptions)| !assumptions.is_empty()).collect(),
            synced,
            portable: !campaign.origin.dirty_base,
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
        page.line(self.status.text().trim_end()).heading("Brief");
        page.field(1, "goal", self.status.campaign.as_ref().map_or("", |summary| &summary.goal));
        if let Some(plan) = &self.plan {
            page.field(1, "constraints", plan.constraints.join("\n"));
            plan.decisions.iter().for_each(|decision| {
                _ = page.field(1, "decided", format!("{} ({})", decision.choice, decision.reason))
            });
            self.assumptions
                .iter()
                .for_each(|(task, all)| _ = page.field(1, "assumed", format!("{task}: {}", all.join("; "))));
            let is_left = |id: &TaskId| self.status.tasks.iter().any(|task| task.id == *id && task.commit.is_none());
            plan.tasks
                .iter()
                .filter(|task| is_left(&task.id))
                .for_each(|task| write_task(page.heading(format!("Still to do: {}", task.id)), task));
        }
        self.status
            .findings
            .iter()
            .filter(|finding| finding.is_open())
            .for_each(|finding| write_finding(&mut page, finding));
        page.heading("It needs").field(
            1,
            "gates",
            self.required_gates.iter().map(|gate| gate.line() + "\n").collect::<String>(),
        );
        for (agent, roles) in Agent::with_roles(&self.agents) {
            page.field(1, &agent.name, format!("{}: {}", join(roles), command_line(&agent.profile.launcher())));
        }
        page.field(1, "variables", join(&self.variables)).field(1, "files", join(&self.files));
        page.field(1, "budget", self.status.budget.iter().map(|gauge| format!("{gauge}\n")).collect::<String>());
        if !self.portable {
            return page.heading("It is built on uncommitted work, so no other clone can take it over.").finish();
        }
        if !self.synced {
            page.heading("The remote lacks its latest steps: run `git autopilot sync` here first.");
        }
        page.heading("In the other clone");
        self.resume.iter().for_each(|step| {
            _ = page.hang("  ", format!("{}:", step.label)).line(format!("    {}", command_line(&step.argv)))
        });
        page.finish()
    }
}
