//! One attempt at a task. Only the tree that it leaves counts.

use std::time::SystemTime;

use serde_json::{Value, json};

use super::{assignment, briefing};
use crate::{
    agent::{Response, reply},
    campaign::commit_rules,
    error::Result,
    knowledge::remind,
    model::{
        base::{
            diff::{Diff, RawChange},
            ids::TreeId,
            text::some_of,
        },
        campaign::{
            blocker::Blocker,
            event::{Event, Job},
            message::Message,
            next::roles,
            state::Campaign,
            task::{Attempt, ImplementerReport, Task},
        },
        evidence::{
            fault::{Fault, FaultKind},
            flag::{Flag, FlagKind},
        },
        terms::{criterion::Criterion, role::Role},
    },
    runner::{
        context::{StepContext, StepError},
        preflight,
        question::findings_context,
    },
    store::attempt_prefix,
    sys::{clock, git::Repo, private_text, threads::side_by_side},
    verify::protocol,
    workspace::{SavedWork, WorkspaceUse},
};

const MAX_LISTED_TASKS: usize = 30;

/// What an implementer finds in its workspace.
struct Start {
    tree: TreeId,
    reverted: bool,
    conflicts: Vec<String>,
}

pub fn run(ctx: &StepContext, campaign: &Campaign, task: &Task, events: &mut Vec<Event>) -> Result<(), StepError> {
    let (repo, id, base, number) = (ctx.runtime.repo, &task.spec.id, campaign.tip(), task.attempt_count() + 1);
    let ref_prefix = attempt_prefix(campaign.id(), id, number);
    let workspace = ctx.workspace(WorkspaceUse::Implement)?;
    if let Some(commit) = ctx.runtime.pool.take_leftover(&ref_prefix)?
        && let Some(its_base) = repo.objects().commit(&commit)?.parents.pop()
    {
        // The job is scheduled again, and then goes on from this work.
        events.push(Event::Salvaged { task: id.clone(), candidate: repo.candidate(&its_base, commit)? });
        return Ok(());
    }
    if task.work.is_none() {
        try_the_message(ctx, campaign, task)?;
    }
    let mut start = start(repo, campaign, task)?;
    start.tree = repo.objects().revert(&start.tree, &protocol::drift(repo, campaign.protocol(), &start.tree)?)?;
    let secrets = preflight::secrets(&campaign.policy, &task.spec.effects)?;
    let assignment = assignment(Role::Implementer, campaign, Some(task), number);
    let mut context = context(campaign, task, &start, &secrets);
    context["lessons"] = remind::lessons(ctx, campaign, Job::Implement(id.clone()))?.into();
    let mut question = ctx.question(assignment, context)?;
    question.secrets = secrets;
    question.profile_role = roles(campaign, &Job::Implement(id.clone()))[0];
    // If earlier work broke the setup, mending that is part of the job.
    let failure = workspace.prepare(base, &start.tree, &|doing| ctx.progress(doing))?;
    if let Some(failure) = failure.filter(|_| task.work.is_none()) {
        return Err(StepError::Fault(Fault::new(FaultKind::Environment, ctx.runtime.redactor.text(&failure.cause))));
    }

    workspace.begin_work(ref_prefix.clone(), base, question.secrets.clone())?;
    let began = SystemTime::now();
    let mut response = ctx.run_agent(&workspace, &question);
    let is_cut_short = match &response {
        Ok(response) => response.fault.is_some() || response.cut_at.is_some(),
        // The agent never started.
        Err(StepError::OutOfTime | StepError::OverBudget(_)) => false,
        Err(_) => true,
    };
    if is_cut_short || ctx.cancel.is_set() {
        events.extend(uncertainty(task));
    }
    // A snapshot would run whatever filter has been put in the config. The workspace keeps the work until later.
    if response.is_err() && ctx.runtime.pool.tripwire.has_tripped() {
        return response.map(drop);
    }
    let lost = || StepError::Fault(Fault::new(FaultKind::Environment, "the workspace was removed while in use"));
    let (saved, ignored) = side_by_side(|| workspace.save(), || workspace.ignored_since(began));
    let SavedWork { candidate, left_out } = saved?.ok_or_else(lost)?;
    let worked = candidate.tree != start.tree;
    let unresolved = if task.work.is_some() { repo.unresolved(&candidate)? } else { Vec::new() };

    // Work that no further run could finish is judged as it stands. The reserve was kept for that.
    if let Ok(response) = &mut response
        && response.cut_at.is_some()
        && worked
        && task.spec.effects.is_empty()
        && matches!(ctx.share(&workspace, &question), Err(StepError::OverBudget(_)))
    {
        response.cut_at = None;
    }
    let response = match counted_response(ctx, response, worked) {
        Ok(response) => response,
        Err(halt) => {
            if worked {
                events.push(Event::Salvaged { task: id.clone(), candidate });
            }
            return Err(halt);
        }
    };
    let report = concealed(response.reply.as_ref().map(reply::report).unwrap_or_default())?;
    let attempt = Attempt {
        number,
        run: response.run.id,
        ending: response.run.ending,
        sandboxed: response.run.sandboxed,
        base: base.clone(),
        commit: candidate.commit.clone(),
        diff_hash: candidate.diff.hash.clone(),
        report,
        left_ignored: ignored?.iter().map(|path| ctx.runtime.redactor.text(path)).collect(),
    };
    let is_blocked = attempt.report.blocked.is_some();
    let diff_hash = candidate.diff.hash.clone();
    let named_but_ignored = workspace.keep_ignored(&ref_prefix, &task.spec.scope, &candidate.tree)?;
    events.push(Event::Attempted { task: id.clone(), attempt, candidate });
    let mut problems = Vec::new();
    if !left_out.is_empty() {
        problems.push(format!("no snapshot can hold its edits to {}, as inside a submodule", some_of(&left_out, 5)));
    } else if !named_but_ignored.is_empty() {
        problems.push(format!(
            "git ignores {}, so it cannot land; change .gitignore, or delete what is not part of the work",
            some_of(&named_but_ignored, 5)
        ));
    }
    if !problems.is_empty() && !is_blocked {
        let flags =
            problems.iter().map(|problem| Flag::on_diff(FlagKind::NotInSnapshot, &diff_hash, problem)).collect();
        events.push(Event::Inspected { task: id.clone(), flags });
    }
    events.extend((!unresolved.is_empty()).then(|| Event::Conflicted { task: id.clone(), paths: unresolved }));
    Ok(())
}

/// An implementer has seen gate output and copied files, and may quote them.
fn concealed(mut report: ImplementerReport) -> Result<ImplementerReport> {
    let mut words: Vec<&mut String> = report.summary.iter_mut().chain(&mut report.assumptions).collect();
    if let Some(blocked) = &mut report.blocked {
        words.push(&mut blocked.reason);
        words.extend(&mut blocked.resume_when);
    }
    for text in words {
        *text = private_text::conceal(text)?;
    }
    Ok(report)
}

/// No implementer could mend a message that the `commit-msg` hook refuses, so that is found before it is paid for.
fn try_the_message(ctx: &StepContext, campaign: &Campaign, task: &Task) -> Result<(), StepError> {
    let Some(link) = campaign.link(Some(&task.spec.id)) else { return Ok(()) };
    let message = Message::for_task(&task.spec, &link, &Diff::new(Vec::new()).hash, &clock::new_id());
    commit_rules::message_for(ctx, campaign, &message, campaign.tip(), campaign.tip_tree()).map(drop)
}

/// A crash counts as an attempt only if the agent changed files. A reported fault never does, nor a cut by the budget.
fn counted_response(
    ctx: &StepContext,
    response: Result<Response, StepError>,
    changed_files: bool,
) -> Result<Response, StepError> {
    ctx.cancel.check()?;
    let mut response = response?;
    if let Some(fault) = response.fault.take() {
        return Err(StepError::Fault(fault));
    }
    if let Some(resource) = response.cut_at {
        return Err(StepError::OverBudget(resource));
    }
    match response.crash.take() {
        Some(crash) if !changed_files => Err(StepError::Fault(crash)),
        _ => Ok(response),
    }
}

/// An attempt that did not reach its end is repeated unasked only if it can have done nothing outside its workspace.
pub fn uncertainty(task: &Task) -> Option<Event> {
    let effects = Some(task.spec.effects.clone()).filter(|effects| !effects.is_empty())?;
    Some(Event::Parked { task: task.spec.id.clone(), blocker: Blocker::Uncertain { effects } })
}

/// Earlier work, without what it was not allowed to change, carried onto the tip.
fn start(repo: &Repo, campaign: &Campaign, task: &Task) -> Result<Start> {
    let Some(work) = &task.work else {
        return Ok(Start { tree: campaign.tip_tree().clone(), reverted: false, conflicts: Vec::new() });
    };
    let (candidate, path_limits) = (&work.candidate, campaign.path_limits(task));
    let mut refused = repo.raw_changes(&candidate.base, &candidate.commit)?;
    let terms = campaign.inspected(task, work);
    let is_locked = |raw: &RawChange| {
        let kind = FlagKind::JudgeChanged;
        terms.standing_flags().iter().any(|flag| flag.kind == kind && flag.finding == kind.finding_on(raw))
    };
    refused.retain(|raw| !path_limits.reaches(&raw.change().path, &candidate.diff) || is_locked(raw));
    let allowed = repo.objects().revert(&candidate.tree, &refused)?;
    let replay = repo.replay(&repo.tree_of(&candidate.base)?, &allowed, campaign.tip_tree())?;
    let conflicts = replay.conflicts.map_or_else(|| repo.unresolved(candidate), Ok)?;
    Ok(Start { tree: replay.tree, reverted: !refused.is_empty(), conflicts })
}

fn context(campaign: &Campaign, task: &Task, start: &Start, secrets: &[String]) -> Value {
    let (theirs, ours): (Vec<_>, Vec<_>) =
        task.spec.effects.iter().partition(|effect| effect.is_reserved(&campaign.policy));
    let gate = |gate| {
        let must_pass = campaign.requirement(task, gate).no_worse_than.is_none();
        json!({ "name": gate.name, "command": gate.line(), "must_pass": must_pass })
    };
    let started_from = task.work.as_ref().map(|work| &work.candidate.base);
    let landed_since = campaign.landings().into_iter().skip_while(|(_, landing)| Some(&landing.parent) != started_from);
    let to_fix =
        campaign.tip_gates.iter().filter(|result| task.work.is_none() && task.spec.fixes.contains(&result.gate));
    let results = task.work.iter().flat_map(|work| &work.gates).chain(to_fix);
    json!({
        "task": task.spec,
        "criteria": Criterion::numbered(&task.spec.acceptance),
        "goal": campaign.origin.goal,
        "constraints": campaign.constraints(),
        "decisions": campaign.all_decisions(),
        "steering": briefing::steering(campaign),
        "own_effects": ours,
        "done_by_a_person": theirs,
        "secrets": secrets,
        "gates": campaign.gates_of(task).filter(|gate| gate.required).map(gate).collect::<Value>(),
        "max_attempts": campaign.policy.budget.attempts,
        "continuing": task.work.is_some(),
        "rejections": campaign.rejections(task).iter().map(ToString::to_string).collect::<Value>(),
        "stuck": campaign.is_stuck(task),
        "earlier_failures": task.setbacks.iter().map(|setback| &*setback.reasons).collect::<Value>(),
        "landed_since": landed_since.map(|(task, _)| task.spec.subject()).take(MAX_LISTED_TASKS).collect::<Value>(),
        "reverted": start.reverted,
        "conflicts": start.conflicts,
        "left_ignored": task.attempts.last().map_or(&[][..], |attempt| &attempt.left_ignored),
        "failed_gates": results.filter(|result| !result.outcome.is_pass()).collect::<Vec<_>>(),
        "open_findings": findings_context(&campaign.open_findings(Some(&task.spec.id))),
    })
}
