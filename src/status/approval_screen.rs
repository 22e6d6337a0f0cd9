//! The approval screen: everything that an approval covers.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::unlocks::Unlocked;
use crate::{
    agent::may_be_unpriced,
    config::prompts,
    gate_audit,
    model::{
        base::{
            ids::{Digest, TaskId, short},
            text::{count, join},
        },
        campaign::state::{Campaign, Planning},
        terms::{
            budget::{Budget, UNPRICED_TOKENS},
            charter::Quality,
            gate::{Gate, command_line},
            plan::{Plan, TaskSpec},
            policy::Policy,
            profile::Agent,
        },
    },
    page::Page,
    report::Summary,
    workspace::confinement,
};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Proposal")]
pub struct ApprovalScreen {
    pub campaign: Summary,
    /// What an approval would bind to. Null until a plan has got past the critic.
    pub digest: Option<Digest>,
    pub plan: Option<Plan>,
    pub planning: Planning,
    /// The reason for an amendment of the protocol that awaits approval.
    pub amendment: Option<String>,
    pub policy: Policy,
    pub unlocks: BTreeMap<TaskId, Unlocked>,
    #[serde(skip)]
    pub baseline: Vec<Option<String>>,
    /// Whether it is being approved in advance, by someone who did not write it.
    #[serde(skip)]
    pub is_unseen: bool,
}

impl ApprovalScreen {
    pub fn of(campaign: &Campaign, has_driver: bool, unlocks: BTreeMap<TaskId, Unlocked>) -> Self {
        let outcome = |gate| campaign.tip_result(gate).map(|result| result.outcome.to_string());
        Self {
            campaign: Summary::of(campaign, has_driver),
            digest: campaign.terms().map(|terms| terms.digest()),
            plan: campaign.plan.as_deref().cloned(),
            planning: campaign.planning.clone(),
            policy: campaign.policy.clone(),
            unlocks,
            amendment: campaign.study.as_ref().and_then(|study| study.amending.clone()),
            is_unseen: false,
            baseline: campaign.policy.gates.iter().map(outcome).collect(),
        }
    }

    pub fn text(&self) -> String {
        let (mut page, summary, planning) = (Page::default(), &self.campaign, &self.planning);
        page.line(format!("Plan of {}", summary.id)).field(1, "goal", &summary.goal);
        let target = summary.target.as_ref().map(|branch| format!(" on {branch}")).unwrap_or_default();
        page.field(1, "base", format!("{}{target}", short(&summary.base)));
        page.field(
            1,
            "critic",
            match (&planning.critic_passed, &planning.critic_skipped) {
                (Some(summary), _) => format!("passed it: {summary}"),
                (None, Some(reason)) => format!("skipped: {reason}"),
                (None, None) => planning.objections.join("\n"),
            },
        );
        match &self.plan {
            Some(plan) => self.write_plan(&mut page, plan),
            None => _ = page.heading("There is no plan yet."),
        }
        self.write_policy(&mut page);
        if let Some(digest) = &self.digest {
            let given = summary.approval.as_ref().map(|a| format!(" Approved {}, {}.", a.narrate(), a.at));
            let covers = format!("Digest {} covers all of this.{}", short(digest), given.unwrap_or_default());
            page.gap().hang("", covers);
        }
        page.finish()
    }

    fn write_plan(&self, page: &mut Page, plan: &Plan) {
        page.field(1, "constraints", plan.constraints.join("\n"));
        page.field(1, "done when", points(&plan.definition_of_done)).field(1, "not goals", points(&plan.non_goals));
        page.field(1, "invariants", points(plan.invariants.iter().map(|invariant| &invariant.text)));
        page.field(1, "scope", join(&plan.scope)).field(1, "rubric", rubric(&plan.rubric)).field(
            1,
            "artifacts",
            join(&plan.artifacts),
        );
        if self.policy.overrides.follow_up {
            let rounds = count(self.policy.budget.follow_ups as usize, "round");
            page.field(1, "follows up", format!("findings, inside this scope and budget, for up to {rounds}"));
        }
        for decision in &plan.decisions {
            page.field(1, "decided", format!("{} ({})", decision.choice, decision.reason));
        }
        if let Some(protocol) = &plan.protocol {
            page.heading(format!("Protocol {}, which your approval freezes", short(&protocol.hash())));
            protocol.parts().iter().for_each(|(name, text)| _ = page.field(1, name, text));
            page.field(1, "AMENDMENT", self.amendment.as_deref().unwrap_or_default());
        }
        for (milestone, number) in plan.milestones_in_turn().into_iter().zip(1..) {
            page.heading(format!("Milestone {number} of {}: {}", plan.milestones.len(), milestone.id));
            page.field(1, "objective", &milestone.objective).field(1, "done when", points(&milestone.acceptance));
            page.field(1, "rubric", rubric(&milestone.rubric)).field(
                1,
                "must score",
                plan.required_score_of(milestone),
            );
            page.field(1, "scope", join(plan.scope_of(milestone))).field(1, "after", join(&milestone.depends_on));
            page.field(1, "fixes gate", join(&milestone.fixes)).field(1, "EFFECTS", points(&milestone.effects));
            page.field(1, "may weaken", join(&milestone.may_change_tests));
        }
        for (task, number) in plan.tasks.iter().zip(1..) {
            page.heading(format!("Task {number} of {}: {}", plan.tasks.len(), task.id));
            write_task(page, task);
            if let Some(Unlocked { tests, tests_in_scope, gate_files }) = self.unlocks.get(&task.id) {
                page.field(1, "may add to", join(tests_in_scope));
                page.field(1, "UNLOCKS", join(tests.iter().map(|path| format!("test file {path}"))));
                page.field(
                    1,
                    if self.is_unseen { "not unlocked" } else { "UNLOCKS" },
                    join(gate_files.iter().map(|path| format!("gate file {path}"))),
                );
            }
        }
    }

    fn write_policy(&self, page: &mut Page) {
        let Policy { gates, workspace, budget, agents, prompts, review, .. } = &self.policy;
        page.heading("Gates");
        for (gate, outcome) in gates.iter().zip(&self.baseline) {
            page.field(
                1,
                &gate.name,
                format!("{} (now: {})", gate_text(gate), outcome.as_deref().unwrap_or("not run")),
            );
        }
        page.field(1, "after setup", workspace.setup.iter().map(|argv| command_line(argv) + "\n").collect::<String>());
        page.field(1, "with copies", join(&workspace.copy));

        page.heading("Agents");
        for (agent, roles) in Agent::with_roles(agents) {
            let profile = &agent.profile;
            let program = command_line(&[profile.launcher(), profile.args.clone()].concat());
            let model = profile.model.as_ref().map(|model| format!(", model {model}")).unwrap_or_default();
            let runs = format!("{}{program}{model}{}", variables(&profile.env), passed(&profile.pass_env));
            page.field(1, &agent.name, format!("{}\nruns {runs}\n{}", join(roles), agent.billing));
        }
        let is_edited = |(name, text): &(&String, &String)| !prompts::BUILT_IN.contains(&(name, text));
        let sandbox = match confinement::available(workspace) {
            Ok(Some(sandbox)) => sandbox.backend.to_string(),
            Ok(None) => "none: your own config turns it off".into(),
            Err(error) => error.message,
        };
        page.field(1, "sandbox", sandbox).field(1, "also get", join(&workspace.pass_env));
        page.field(1, "may write", join(&workspace.writable)).field(1, "may read", join(&workspace.readable));
        for (name, secrets) in &self.policy.environments {
            page.field(1, "may deploy", format!("to {name}, if a task declares that{}", passed(secrets)));
        }
        page.field(1, "review", format!("{}, at most {} a task", review.depth, count(review.rounds as usize, "round")));
        page.field(1, "with context", review.context.iter().map(|argv| command_line(argv) + "\n").collect::<String>());
        if !self.policy.self_reviewing_roles().is_empty() {
            page.field(1, "note", "the implementer's own profile reviews its work");
        }
        page.field(1, "own prompts", join(prompts.iter().filter(is_edited).map(|(name, _)| name)));

        let Budget { attempts, parallel, audit_rounds, agent_timeout, idle_timeout, runtime, cost_usd, .. } = budget;
        let (attempts, audits) = (count(*attempts as usize, "attempt"), count(*audit_rounds as usize, "audit"));
        page.heading("Budget")
            .hang("  ", format!("${cost_usd} and {runtime} in all; {attempts} a task, {parallel} at once; {audits}"));
        page.hang("  ", format!("{agent_timeout} an agent run, or {idle_timeout} of silence"));
        let unpriced = Agent::with_roles(agents).into_iter().filter(|(agent, _)| may_be_unpriced(&agent.profile));
        let unpriced = join(unpriced.map(|(agent, _)| &agent.name));
        page.hang("  ", format!("it stops at {} tasks or {} failed attempts", budget.tasks, budget.failures));
        match budget.tokens {
            Some(tokens) => _ = page.hang("  ", format!("{tokens} tokens")),
            None if unpriced.is_empty() => {}
            None => {
                _ = page.hang(
                    "  ",
                    format!("{UNPRICED_TOKENS} tokens for runs that report no cost, as those of {unpriced} may"),
                )
            }
        }
        page.field(1, "deadline", budget.deadline.map(|deadline| deadline.to_string()).unwrap_or_default());
        page.field(1, "notifies", command_line(&self.policy.run.notify));
        page.field(
            1,
            "pushes",
            if self.policy.run.sync_interval.is_some() { "its record and its commits, at each landing" } else { "" },
        );
    }
}

pub fn write_task(page: &mut Page, task: &TaskSpec) {
    page.field(1, "objective", &task.objective);
    page.field(1, "done when", points(&task.acceptance));
    page.field(1, "scope", join(&task.scope)).field(1, "after", join(&task.depends_on));
    page.field(1, "fixes gate", join(&task.fixes));
    for gate in &task.gates {
        page.field(1, "extra gate", format!("{}: {}", gate.name, gate_text(gate)));
    }
    page.field(1, "priority", join(task.priority)).field(1, "EFFECTS", points(&task.effects)).field(
        1,
        "TOUCHES",
        join(&task.touches),
    );
    page.field(1, "must prove", if task.prove_tests { "that its new tests fail without it" } else { "" });
    page.field(1, "may weaken", join(&task.may_change_tests));
}

fn points(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| format!("- {}\n", item.to_string())).collect()
}

fn rubric(qualities: &[Quality]) -> String {
    points(qualities.iter().map(|quality| format!("{} (weight {})", quality.text, quality.weight)))
}

fn gate_text(gate: &Gate) -> String {
    variables(&gate.env) + &gate.line() + &gate_audit::text::traits(gate) + &passed(&gate.pass_env)
}

fn passed(names: &[String]) -> String {
    if names.is_empty() { String::new() } else { format!(" [gets {}]", join(names)) }
}

fn variables(env: &BTreeMap<String, String>) -> String {
    env.iter().map(|(name, value)| format!("{name}={} ", command_line(std::slice::from_ref(value)))).collect()
}
