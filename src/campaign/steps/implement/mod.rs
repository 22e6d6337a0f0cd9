//! One attempt at a task. Only the tree that it leaves counts.

mod conversation;
mod disputes;
mod failed_example;
mod lockfiles;
mod new_base;
mod prompt;
mod starting_point;
mod tick;

use std::time::SystemTime;

use conversation::TaskConversation;
use disputes::Disputes;
use starting_point::StartingPoint;
use tick::Ticker;

use super::{assignment, unmarked_conflicts};
use crate::{
    agent::{Response, reply},
    campaign::commit_rules,
    error::Result,
    instructions::AskedAbout,
    knowledge::remind,
    model::{
        base::{
            diff::{Candidate, Diff},
            text::some_of,
        },
        campaign::{
            blocker::Blocker,
            event::Event,
            job::Job,
            message::Message,
            next::roles,
            state::Campaign,
            task::{Attempt, ImplementerReport, Task},
        },
        evidence::{
            deviation::Declarations,
            fault::{Fault, FaultKind},
            flag::{Flag, FlagKind},
        },
        terms::role::Role,
    },
    runner::{
        context::{StepContext, StepError},
        preflight,
        question::Question,
    },
    store::attempt_prefix,
    sys::{clock, private_text, threads::side_by_side},
    workspace::{SavedWork, Workspace, WorkspaceUse},
};

pub fn run(ctx: &StepContext, campaign: &Campaign, task: &Task, events: &mut Vec<Event>) -> Result<(), StepError> {
    let number = task.attempt_count() + 1;
    let ref_prefix = attempt_prefix(campaign.id(), &task.spec.id, number);
    let pool = &ctx.runtime.pool;
    let conversation = TaskConversation::of(&pool.state_dir, campaign, task);
    let preference = conversation.slot_preference(&pool.state_dir, campaign);
    let workspace = pool.take_preferring(WorkspaceUse::Implement, &preference, &ctx.cancel)?;
    if let Some(candidate) = take_leftover_work(ctx, &ref_prefix)? {
        // The job is scheduled again, and then goes on from this work.
        events.push(Event::Salvaged { task: task.spec.id.clone(), candidate });
        return Ok(());
    }

    let is_fresh_start = task.work.is_none();
    if is_fresh_start {
        try_commit_message(ctx, campaign, task)?;
    }
    let start = starting_point::of_task(ctx.runtime.repo, campaign, task)?;
    if !start.unmarked_conflicts.is_empty() {
        // Work that is salvaged after a halt no longer conflicts, so this is stored before the implementer starts.
        let conflicts = start.unmarked_conflicts.clone();
        (ctx.record)(Event::ConflictedWithoutMarkers { task: task.spec.id.clone(), conflicts })?;
    }
    let question = implementers_question(ctx, campaign, task, number, &start)?;
    let setup_failure = workspace.prepare(campaign.tip(), &start.tree, &|doing| ctx.progress(doing))?;
    // If earlier work broke the setup, mending that is part of the job.
    if is_fresh_start && let Some(failure) = setup_failure {
        return Err(StepError::Fault(Fault::new(FaultKind::Environment, ctx.runtime.redactor.text(&failure.cause))));
    }

    let attempt = PreparedAttempt { ctx, campaign, task, number, ref_prefix, workspace: &workspace, start, question };
    attempt.run(conversation, events)
}

/// Returns the work that was saved from this attempt's workspace after a halt, if there is any.
fn take_leftover_work(ctx: &StepContext, ref_prefix: &str) -> Result<Option<Candidate>> {
    let repo = ctx.runtime.repo;
    let Some(commit) = ctx.runtime.pool.take_leftover(ref_prefix)? else { return Ok(None) };
    let Some(base) = repo.objects().commit(&commit)?.parents.pop() else { return Ok(None) };
    Ok(Some(repo.candidate(&base, commit)?))
}

/// Fails if the `commit-msg` hook refuses the task's message. No agent could mend that, so none is paid to try.
pub(super) fn try_commit_message(ctx: &StepContext, campaign: &Campaign, task: &Task) -> Result<(), StepError> {
    let Some(link) = campaign.link(Some(&task.spec.id)) else { return Ok(()) };
    let empty_diff = Diff::new(Vec::new());
    let message = Message::for_task(&task.spec, &link, &empty_diff.hash, &clock::new_id());
    commit_rules::message_for(ctx, campaign, &message, campaign.tip(), campaign.tip_tree())?;
    Ok(())
}

fn implementers_question<'c>(
    ctx: &StepContext,
    campaign: &'c Campaign,
    task: &'c Task,
    number: u32,
    start: &StartingPoint,
) -> Result<Question<'c>, StepError> {
    let job = Job::Implement(task.spec.id.clone());
    let secrets = preflight::secrets(&campaign.policy, &task.spec.effects)?;
    let mut context = prompt::context(campaign, task, start, &secrets);
    context["lockfiles"] = lockfiles::brought_by_scope(ctx.runtime.repo, campaign, task)?.into();
    context["base_gained"] = new_base::commits_gained(ctx.runtime.repo, campaign, task, &start.conflicts)?.into();
    context["unmarked_conflicts"] = describe_unmarked_conflicts(ctx, campaign, task, start)?.into();
    context["task_file"] = campaign.tick_in_commits(task).map(|tick| tick.file.clone()).into();
    context["lessons"] = remind::lessons(ctx, campaign, job.clone())?.into();
    failed_example::add_to(&mut context, &ctx.runtime.pool.state_dir, campaign, task)?;

    let about = AskedAbout::Scope(&task.spec.scope);
    let mut question = ctx.question(assignment(Role::Implementer, campaign, Some(task), number), about, context)?;
    question.secrets = secrets;
    question.profile_role = roles(campaign, &job)[0];
    Ok(question)
}

/// Those of earlier attempts are told again, since nothing in the files would remind the implementer of them.
fn describe_unmarked_conflicts(
    ctx: &StepContext,
    campaign: &Campaign,
    task: &Task,
    start: &StartingPoint,
) -> Result<Vec<String>> {
    let mut task = task.clone();
    task.note_unmarked_conflicts(&start.unmarked_conflicts);
    unmarked_conflicts::for_the_implementer(ctx.runtime.repo, &task.unmarked_conflicts, campaign.tip(), &start.tree)
}

/// An attempt whose workspace and prompt are ready.
struct PreparedAttempt<'a> {
    ctx: &'a StepContext<'a>,
    campaign: &'a Campaign,
    task: &'a Task,
    number: u32,
    ref_prefix: String,
    workspace: &'a Workspace<'a>,
    start: StartingPoint,
    question: Question<'a>,
}

impl PreparedAttempt<'_> {
    /// Runs the implementer, takes a snapshot of its workspace, and decides whether that counts as an attempt.
    fn run(&self, conversation: TaskConversation, events: &mut Vec<Event>) -> Result<(), StepError> {
        let Self { ctx, task, workspace, .. } = *self;
        let id = &task.spec.id;
        workspace.begin_work(self.ref_prefix.clone(), self.campaign.tip(), self.question.secrets.clone())?;
        let began = SystemTime::now();
        let mut response = self.run_implementer(conversation);
        if (was_cut_short(&response) || ctx.cancel.is_set())
            && let Some(parked) = park_if_effects_are_uncertain(task)
        {
            events.push(parked);
        }
        // A snapshot would run whatever filter has been put in the config. The workspace keeps the work until later.
        if response.is_err() && ctx.runtime.pool.tripwire.has_tripped() {
            return response.map(drop);
        }

        let (saved, new_ignored_paths) = side_by_side(|| workspace.save(), || workspace.ignored_since(began));
        let Some(SavedWork { candidate, left_out }) = saved? else {
            return Err(StepError::Fault(Fault::new(FaultKind::Environment, "the workspace was removed while in use")));
        };
        let candidate = self.with_newly_declared_changes(candidate, &response)?;
        let changed_files = candidate.tree != self.start.tree;
        let ticker = Ticker { runtime: ctx.runtime, campaign: self.campaign, task, ref_prefix: &self.ref_prefix };
        let candidate = ticker.own_work(candidate)?;
        let conflicts = if task.work.is_some() { ctx.runtime.repo.unresolved(&candidate)? } else { Vec::new() };

        let continues_unfinished_work = task.work.as_ref().is_some_and(|work| !work.finished);
        let has_unjudged_work = changed_files || (continues_unfinished_work && candidate.diff.files > 0);
        // Work that no further run could finish is judged as it stands. The budget's reserve was kept for that.
        if let Ok(response) = &mut response
            && response.cut_at.is_some()
            && has_unjudged_work
            && task.spec.effects.is_empty()
            && self.is_another_run_unaffordable()
        {
            response.cut_at = None;
        }
        let response = match counted_response(ctx, response, changed_files) {
            Ok(response) => response,
            Err(error) => {
                if changed_files {
                    events.push(Event::Salvaged { task: id.clone(), candidate });
                }
                return Err(error);
            }
        };

        if let Ok(reply) = &response.reply {
            let unchanged = if changed_files { None } else { Some(&self.start.tree) };
            let disputes = Disputes::in_reply(reply, self.campaign, task, unchanged)?;
            events.extend(disputes.events);
            if disputes.are_free {
                return Ok(());
            }
        }

        let mut report = concealed_report(&response)?;
        if candidate.diff.files > 0 {
            report.no_change = None;
        }
        // A tick must not make it look as if an implementer that did nothing had done something.
        let is_done = report.blocked.is_none() && (candidate.diff.files > 0 || report.no_change.is_some());
        let candidate = if is_done { ticker.with_tick(candidate)? } else { candidate };
        let attempt = self.record_of(response, &candidate, report, &new_ignored_paths?);
        let ignored_in_scope = workspace.keep_ignored(&self.ref_prefix, &task.spec.scope, &candidate.tree)?;
        let flag = flag_for_missing_work(&candidate, &left_out, &ignored_in_scope);
        let is_blocked = attempt.report.blocked.is_some();
        events.push(Event::Attempted { task: id.clone(), attempt, candidate });
        if !is_blocked && let Some(flag) = flag {
            events.push(Event::Inspected { task: id.clone(), flags: vec![flag] });
        }
        if !conflicts.is_empty() {
            events.push(Event::Conflicted { task: id.clone(), paths: conflicts });
        }
        Ok(())
    }

    /// Declaring a change that was undone is enough to have it back.
    fn with_newly_declared_changes(
        &self,
        snapshot: Candidate,
        response: &Result<Response, StepError>,
    ) -> Result<Candidate> {
        let Ok(Response { reply: Ok(reply), .. }) = response else { return Ok(snapshot) };
        let repo = self.ctx.runtime.repo;
        let declared = Declarations::new(reply::report(reply).deviations);
        match self.start.with_declared_changes(repo, &snapshot, &declared)? {
            Some(tree) => repo.keep(&self.ref_prefix, &snapshot.base, &tree),
            None => Ok(snapshot),
        }
    }

    fn is_another_run_unaffordable(&self) -> bool {
        matches!(self.ctx.share(self.workspace, &self.question), Err(StepError::OverBudget(_)))
    }

    fn record_of(
        &self,
        response: Response,
        candidate: &Candidate,
        report: ImplementerReport,
        new_ignored_paths: &[String],
    ) -> Attempt {
        Attempt {
            number: self.number,
            run: response.run.id,
            ending: response.run.ending,
            sandboxed: response.run.sandboxed,
            base: self.campaign.tip().clone(),
            commit: candidate.commit.clone(),
            diff_hash: candidate.diff.hash.clone(),
            report,
            left_ignored: new_ignored_paths.iter().map(|path| self.ctx.runtime.redactor.text(path)).collect(),
        }
    }
}

/// Reports whether the agent may have started and not reached its end.
fn was_cut_short(response: &Result<Response, StepError>) -> bool {
    match response {
        Ok(response) => response.fault.is_some() || response.cut_at.is_some(),
        // The agent never started.
        Err(StepError::OutOfTime | StepError::OverBudget(_)) => false,
        Err(_) => true,
    }
}

/// Returns the event that parks a task whose attempt was cut short, if it may have acted outside its workspace.
/// Any other task can be repeated without asking a person.
pub fn park_if_effects_are_uncertain(task: &Task) -> Option<Event> {
    if task.spec.effects.is_empty() {
        return None;
    }
    let blocker = Blocker::Uncertain { effects: task.spec.effects.clone() };
    Some(Event::Parked { task: task.spec.id.clone(), blocker })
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

/// Returns the implementer's report with a mark in place of each text, since it may quote gate output or copied files.
fn concealed_report(response: &Response) -> Result<ImplementerReport> {
    let mut report = match &response.reply {
        Ok(reply) => reply::report(reply),
        Err(_) => ImplementerReport::default(),
    };
    let mut texts: Vec<&mut String> = report.summary.iter_mut().chain(&mut report.assumptions).collect();
    texts.extend(&mut report.no_change);
    texts.extend(report.deviations.iter_mut().map(|declared| &mut declared.reason));
    if let Some(blocked) = &mut report.blocked {
        texts.push(&mut blocked.reason);
        texts.extend(&mut blocked.resume_when);
    }
    for text in texts {
        *text = private_text::conceal(text)?;
    }
    Ok(report)
}

/// Returns a flag if some of the implementer's work is not in the snapshot, and so would not land.
fn flag_for_missing_work(candidate: &Candidate, left_out: &[String], ignored_in_scope: &[String]) -> Option<Flag> {
    let problem = if !left_out.is_empty() {
        format!("no snapshot can hold its edits to {}, as inside a submodule", some_of(left_out, 5))
    } else if !ignored_in_scope.is_empty() {
        let paths = some_of(ignored_in_scope, 5);
        format!("git ignores {paths}, so it cannot land; change .gitignore, or delete what is not part of the work")
    } else {
        return None;
    };
    Some(Flag::on_diff(FlagKind::NotInSnapshot, &candidate.diff.hash, &problem))
}
