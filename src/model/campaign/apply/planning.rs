//! Applies a proposed plan, and what the critic says of a plan or a draft.

use std::sync::Arc;

use super::{Illegal, forget_what_depends_on_the_terms, recheck_approval, replanning};
use crate::model::{
    base::{digest::Sealed, ids::TaskId},
    campaign::{
        event::Author,
        extension::{Cause, Extension},
        state::Campaign,
        task::Task,
    },
    evidence::{answer::Answer, approval::Person},
    terms::plan::{Plan, TaskSpec},
};

/// Makes a plan the campaign's own, in place of any earlier one.
pub fn propose(campaign: &mut Campaign, sealed: &Sealed<Plan>, author: Author) -> Result<(), Illegal> {
    let plan = &sealed.content;
    check_replacement(campaign, plan)?;

    let order = task_order(campaign, plan);
    campaign.tasks.retain(|id| order.contains(id));
    campaign.findings.retain(|_, finding| match &finding.task {
        Some(id) if finding.is_flag() => order.contains(id),
        _ => true,
    });

    let mut specs: Vec<&TaskSpec> = plan.tasks.iter().collect();
    specs.retain(|spec| !stays_as_it_is(campaign, spec));
    let old_constraints = campaign.constraints();
    campaign.order = order;
    campaign.plan = Some(Arc::new(plan.clone()));
    campaign.plan_digest = Some(sealed.sha256.clone());
    let constraints_changed = campaign.constraints() != old_constraints;
    update_planned_tasks(campaign, &specs, constraints_changed);
    update_added_tasks(campaign);
    replanning::make_dependants_wait_for_all_parts(campaign);

    let planning = &mut campaign.planning;
    if author == Author::Planner {
        planning.rounds += 1;
    } else {
        planning.approved_in_advance_by = None;
    }
    planning.author = Some(author);
    planning.critic_passed = None;
    planning.objections.clear();

    forget_what_depends_on_the_terms(campaign);
    recheck_approval(campaign);
    Ok(())
}

/// Refuses a plan that changes an approved charter, a frozen protocol or a task that has landed.
fn check_replacement(campaign: &Campaign, plan: &Plan) -> Result<(), Illegal> {
    if let Some(charter) = campaign.plan.as_deref()
        && charter.is_charter()
        && !campaign.approvals.is_empty()
    {
        // The protocol has rules of its own, so it is left out of this comparison.
        let with_the_old_protocol = Plan { protocol: charter.protocol.clone(), ..plan.clone() };
        if *charter != with_the_old_protocol {
            return Err("a charter cannot change once it is approved: steer the campaign, or start a new one".into());
        }
    }
    campaign.check_new_protocol(plan.protocol.as_ref())?;

    for task in campaign.tasks.iter().filter(|task| task.is_landed()) {
        let is_kept = match plan.task(&task.spec.id) {
            Some(spec) => *spec == task.spec || stays_as_it_is(campaign, spec),
            None => task.added.is_some(),
        };
        if !is_kept {
            return Err(format!("task `{}` has landed, so the plan must keep it as it is", task.spec.id));
        }
    }
    Ok(())
}

/// A task that was replaced, or that has landed, can differ from its entry in the plan. A new plan that only repeats
/// that entry does not take the task back to it.
fn stays_as_it_is(campaign: &Campaign, spec: &TaskSpec) -> bool {
    let Some(task) = campaign.tasks.get(&spec.id) else { return false };
    (task.added.is_some() || task.is_landed()) && campaign.entry_in_the_plan(&spec.id) == Some(spec)
}

/// A task that was added after approval outlives a plan that does not list it.
fn stays_an_added_task(task: &Task, plan: &Plan) -> bool {
    task.added.is_some() && !plan.tasks.iter().any(|spec| spec.id == task.spec.id)
}

/// Lists the plan's tasks, and then the added ones.
fn task_order(campaign: &Campaign, plan: &Plan) -> Vec<TaskId> {
    let mut order: Vec<TaskId> = plan.tasks.iter().map(|spec| spec.id.clone()).collect();
    order.retain(|id| !campaign.is_dropped(id));
    for task in campaign.ordered_tasks() {
        if stays_an_added_task(task, plan) {
            order.push(task.spec.id.clone());
        }
    }
    order
}

fn update_planned_tasks(campaign: &mut Campaign, specs: &[&TaskSpec], constraints_changed: bool) {
    for &spec in specs {
        if campaign.is_dropped(&spec.id) {
            continue;
        }
        let task = campaign.tasks.get_or_insert(&spec.id, || Task::new(spec.clone()));
        change_spec(task, spec, constraints_changed);
        task.added = None;
    }
}

/// Gives a task a new spec, and discards the evidence that held only for the old one.
pub fn change_spec(task: &mut Task, spec: &TaskSpec, constraints_changed: bool) {
    // A review holds only for the question that the reviewer was asked.
    let brief_changed = asks_for_other_work(&task.spec, spec);
    if !task.is_landed() && (brief_changed || constraints_changed) {
        task.judgements.clear();
        task.rejections_before_a_retry = None;
    }
    if !task.is_landed() && (brief_changed || task.spec.interface != spec.interface) {
        task.forget_examples();
    }
    if task.spec.effects != spec.effects {
        task.released = false;
    }
    task.spec = spec.clone();
}

pub fn asks_for_other_work(old: &TaskSpec, new: &TaskSpec) -> bool {
    old.objective != new.objective || old.acceptance != new.acceptance
}

/// Added tasks stop waiting for tasks that are gone, and fix tasks get the scope of the new plan.
fn update_added_tasks(campaign: &mut Campaign) {
    let approved = campaign.mandate_for(Cause::Audit);
    for task in campaign.tasks.iter_mut() {
        if task.added.is_none() || task.is_landed() {
            continue;
        }
        task.spec.depends_on.retain(|id| campaign.order.contains(id));
        if task.spec.id.is_reserved() {
            task.spec.scope = approved.scope.clone();
            task.spec.may_change_tests = approved.may_change_tests.clone();
        }
    }
}

/// Returns the extension that the planner and the critic are working on. An unsettled plan comes before it.
pub fn extension_being_planned(campaign: &mut Campaign) -> Option<&mut Extension> {
    let plan_is_settled = campaign.terms().is_some();
    if plan_is_settled { campaign.extension.as_mut() } else { None }
}

/// Sends back a reply of the planner's that cannot run. It counts as a round.
pub fn refuse(campaign: &mut Campaign, problems: &[String]) {
    if let Some(extension) = extension_being_planned(campaign) {
        extension.rounds += 1;
        extension.objections = problems.to_vec();
    } else {
        campaign.planning.rounds += 1;
        campaign.planning.objections = problems.to_vec();
    }
}

pub fn critique(campaign: &mut Campaign, answer: &Answer) {
    let objections = answer.objections_to_plan();
    let passed = objections.is_empty();
    if let Some(extension) = extension_being_planned(campaign) {
        extension.critic_passed = passed;
        extension.objections = objections;
    } else {
        campaign.planning.critic_passed = if passed { Some(answer.summary.clone()) } else { None };
        campaign.planning.objections = objections;
    }
}

pub fn approve_in_advance(campaign: &mut Campaign, by: &Person) -> Result<(), Illegal> {
    if campaign.step > 0 {
        return Err("a plan is approved in advance after the campaign was opened".into());
    }
    campaign.planning.approved_in_advance_by = Some(by.clone());
    Ok(())
}

pub fn skip_critic(campaign: &mut Campaign, reason: &str) {
    campaign.planning.approved_in_advance_by = None;
    campaign.planning.critic_skipped = Some(reason.to_owned());
    campaign.planning.objections.clear();
    recheck_approval(campaign);
}

pub fn record_amendment(campaign: &mut Campaign, reason: &str) -> Result<(), Illegal> {
    let study = campaign.study.as_mut().ok_or("no protocol has been frozen, so there is none to amend")?;
    study.amending = Some(reason.to_owned());
    Ok(())
}
