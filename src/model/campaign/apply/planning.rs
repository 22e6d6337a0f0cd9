//! How a plan, and each later addition to it, changes a campaign.

use super::{Illegal, amended, inspect_again};
use crate::model::{
    base::{
        digest::Sealed,
        ids::{FindingId, MilestoneId},
        text::clip,
    },
    campaign::{
        closing,
        event::Author,
        extension::{Cause, Draft, Extension, Item, Suggestion},
        intent::Intent,
        milestone::{Acceptance, Baseline, Progress},
        state::{Campaign, CampaignState},
        task::Task,
    },
    evidence::{answer::Answer, approval::IntentKind},
    terms::plan::{Plan, TaskSpec},
};

/// Keeps `campaign.json` under the limit of a record. The log has them all.
const MAX_SUGGESTIONS: usize = 200;

pub fn propose(campaign: &mut Campaign, plan: &Sealed<Plan>, author: Author) -> Result<(), Illegal> {
    let (new, specs) = (&plan.content, &plan.content.tasks);
    if let Some(charter) = campaign.plan.as_deref().filter(|old| old.is_charter() && !campaign.approvals.is_empty())
        && *charter != (Plan { protocol: charter.protocol.clone(), ..new.clone() })
    {
        return Err("a charter cannot change once it is approved: steer the campaign, or start a new one".into());
    }
    if let Some(refusal) = campaign.refuses(new.protocol.as_ref()) {
        return Err(refusal.into());
    }
    let is_listed = |task: &Task| specs.iter().any(|spec| spec.id == task.spec.id);
    let is_kept = |task: &&Task| specs.contains(&task.spec) || task.added.is_some() && !is_listed(task);
    if let Some(task) = campaign.tasks.iter().filter(|task| task.is_landed()).find(|task| !is_kept(task)) {
        return Err(format!("task `{}` has landed, so the plan must keep it as it is", task.spec.id));
    }
    let added = campaign.ordered_tasks().filter(|task| task.added.is_some() && !is_listed(task));
    let order: Vec<_> = specs.iter().chain(added.map(|task| &task.spec)).map(|spec| spec.id.clone()).collect();
    campaign.tasks.retain(|id| order.contains(id));
    campaign.findings.retain(|_, finding| !finding.is_flag() || finding.task.iter().all(|id| order.contains(id)));
    let old_constraints = campaign.constraints();
    (campaign.order, campaign.plan, campaign.plan_digest) =
        (order, Some(new.clone().into()), Some(plan.sha256.clone()));
    let new_constraints = campaign.constraints() != old_constraints;
    for spec in specs {
        let task = campaign.tasks.get_or_insert(&spec.id, || Task::new(spec.clone()));
        let new_brief = (&task.spec.objective, &task.spec.acceptance) != (&spec.objective, &spec.acceptance);
        if !task.is_landed() && (new_brief || new_constraints) {
            task.judgements.clear();
        }
        task.released &= task.spec.effects == spec.effects;
        (task.spec, task.added) = (spec.clone(), None);
    }
    let (approved_scope, order) = (campaign.approved_scope_for(Cause::Audit), &campaign.order);
    for task in campaign.tasks.iter_mut().filter(|task| task.added.is_some() && !task.is_landed()) {
        task.spec.depends_on.retain(|id| order.contains(id));
        if task.spec.id.is_reserved() {
            (task.spec.scope, task.spec.may_change_tests) =
                (approved_scope.scope.clone(), approved_scope.may_change_tests.clone());
        }
    }
    let planning = &mut campaign.planning;
    planning.rounds += u32::from(author == Author::Planner);
    (planning.author, planning.critic_passed) = (Some(author), None);
    planning.objections.clear();
    inspect_again(campaign);
    amended(campaign);
    Ok(())
}

/// The draft that is being planned, unless it is the plan itself that is unsettled.
fn extension(campaign: &mut Campaign) -> Option<&mut Extension> {
    campaign.terms().and(campaign.extension.as_mut())
}

pub fn refuse(campaign: &mut Campaign, problems: &[String]) {
    match extension(campaign) {
        Some(open) => (open.rounds, open.objections) = (open.rounds + 1, problems.to_vec()),
        None => {
            (campaign.planning.rounds, campaign.planning.objections) = (campaign.planning.rounds + 1, problems.to_vec())
        }
    }
}

pub fn critique(campaign: &mut Campaign, answer: &Answer) {
    let objections = answer.objections_to_plan();
    match extension(campaign) {
        Some(open) => (open.critic_passed, open.objections) = (objections.is_empty(), objections),
        None => {
            campaign.planning.critic_passed = objections.is_empty().then(|| answer.summary.clone());
            campaign.planning.objections = objections;
        }
    }
}

pub fn open_extension(campaign: &mut Campaign, cause: Cause, items: &[Item]) {
    if cause == Cause::FollowUp {
        campaign.follow_up_rounds += 1;
        campaign.followed.extend(items.iter().filter_map(|item| item.id.parse::<FindingId>().ok()));
    }
    campaign.extension = Some(Extension::new(cause, items.to_vec()));
}

pub fn draft(campaign: &mut Campaign, draft: &Draft) -> Result<(), Illegal> {
    let open = extension(campaign).ok_or("tasks are drafted that nothing asked for")?;
    (open.rounds, open.draft, open.critic_passed) = (open.rounds + 1, Some(draft.clone()), false);
    open.objections.clear();
    Ok(())
}

/// Brings the draft in. With none that passed, the items are only proposed.
pub fn extend(campaign: &mut Campaign, revised: Option<&Sealed<Plan>>) -> Result<(), Illegal> {
    let Extension { cause, items, objections, draft, .. } = campaign.extension.take().ok_or("nothing was drafted")?;
    let mut draft = draft.filter(|_| objections.is_empty()).unwrap_or_default();
    let mut suggestions = if cause == Cause::FollowUp { campaign.sift(&mut draft) } else { Vec::new() };
    match revised {
        Some(plan) => {
            propose(campaign, plan, Author::Planner)?;
            campaign.planning.critic_passed = Some("the changes answer the steering".into());
        }
        None => draft.tasks.iter().for_each(|spec| add_task(campaign, spec, cause)),
    }
    for item in &items {
        let given = draft.answer_to(&item.id);
        let (answer, task) = (given.map(|given| given.answer.clone()), given.and_then(|given| given.task.clone()));
        let finding = item.id.parse().ok().and_then(|id| campaign.findings.get_mut(&id));
        match (campaign.intents.iter_mut().find(|intent| intent.id == item.id), finding) {
            (Some(intent), _) => (intent.answer, intent.task) = (answer, task),
            (None, Some(finding)) if task.is_none() => {
                let why_not_run = answer.unwrap_or("no plan for it passed".into());
                suggestions.push(Suggestion { text: clip(&finding.issue.headline(), 500), why_not_run });
            }
            (None, Some(finding)) if task.as_ref().is_some_and(|id| campaign.tasks.contains(id)) => finding.task = task,
            _ => {}
        }
    }
    campaign.decisions.extend(draft.decisions);
    suggest(campaign, &suggestions);
    Ok(())
}

pub fn suggest(campaign: &mut Campaign, suggestions: &[Suggestion]) {
    campaign.suggestions.extend_from_slice(suggestions);
    campaign.suggestions.truncate(MAX_SUGGESTIONS);
}

pub fn add_task(campaign: &mut Campaign, spec: &TaskSpec, cause: Cause) {
    let milestone = campaign.open_milestone().map(|(milestone, _)| milestone.id.clone());
    campaign.order.push(spec.id.clone());
    campaign.tasks.insert(Task { added: Some(cause), milestone, ..Task::new(spec.clone()) });
}

pub fn open_milestone(campaign: &mut Campaign, id: &MilestoneId) -> Result<(), Illegal> {
    if campaign.open_milestone().is_some() || campaign.milestones_to_come().first().is_none_or(|due| due.id != *id) {
        return Err(format!("milestone `{id}` opens out of turn"));
    }
    let (commit, tree, gates) = (campaign.tip().clone(), campaign.tip_tree().clone(), campaign.tip_gates.clone());
    let (baseline, (diff, audited, scorecard, accepted)) = (Baseline { commit, tree, gates }, Default::default());
    campaign.milestones.insert(id.clone(), Progress { id: id.clone(), baseline, diff, audited, scorecard, accepted });
    open_extension(campaign, Cause::Milestone, &[]);
    Ok(())
}

pub fn accept_milestone(campaign: &mut Campaign, id: &MilestoneId, acceptance: &Acceptance) -> Result<(), Illegal> {
    let open = campaign.open_progress().filter(|progress| progress.id == *id);
    open.ok_or_else(|| format!("milestone `{id}` is accepted out of turn"))?.accepted = Some(acceptance.clone());
    Ok(())
}

pub fn steer(campaign: &mut Campaign, intent: Intent) {
    // No audit so far has been asked about it.
    campaign.needs_new_audit |= matches!(intent.kind, IntentKind::Constraint | IntentKind::Acceptance);
    campaign.intents.push(intent);
    reopen(campaign);
}

pub fn correct(campaign: &mut Campaign, points: &[String]) {
    let objective = "Correct what an outside review found".into();
    let spec = closing::mending(campaign, Cause::Correction, objective, points.to_vec());
    add_task(campaign, &spec, Cause::Correction);
    reopen(campaign);
}

fn reopen(campaign: &mut Campaign) {
    if matches!(campaign.state, CampaignState::Ready | CampaignState::Blocked) {
        amended(campaign);
    }
}
