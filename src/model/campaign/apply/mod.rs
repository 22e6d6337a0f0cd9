//! The fold: how each event changes a campaign.

mod planning;
mod requests;

use std::collections::BTreeMap;

use super::{
    blocker::Blocker,
    event::{Event, Job, Origin, Owner, Step},
    extension::{Cause, Extension},
    state::{Campaign, CampaignState, Planning},
    task::{Blocked, Task, TaskState, Work},
};
use crate::model::{
    base::{digest::Sealed, ids::TaskId},
    evidence::{fault::FaultKind, finding::FindingStatus, flag},
    terms::{policy::Policy, protocol::Protocol},
};

/// An event that cannot follow the state before it. In a stored log, that is corruption.
pub type Illegal = String;

pub fn open(origin: Origin, policy: Sealed<Policy>) -> Campaign {
    Campaign {
        updated_at: origin.opened_at,
        owner: Owner { clone: origin.opened_in.clone(), epoch: 1 },
        origin,
        state: CampaignState::Planning,
        blocker: None,
        step: 0,
        policy_digest: policy.sha256,
        plan_digest: None,
        planning: Planning::default(),
        order: Vec::new(),
        running: Vec::new(),
        launches: Vec::new(),
        holds: BTreeMap::new(),
        warned: Vec::new(),
        recounted: Vec::new(),
        whole: None,
        tip_gates: Vec::new(),
        audits: Vec::new(),
        waivers: Vec::new(),
        spend: Default::default(),
        handled_requests: Vec::new(),
        merge: None,
        scan: None,
        extension: None,
        intents: Vec::new(),
        needs_new_audit: false,
        decisions: Vec::new(),
        followed: Vec::new(),
        follow_up_rounds: 0,
        suggestions: Vec::new(),
        study: None,
        milestones: BTreeMap::new(),
        policy: policy.content,
        plan: None,
        tasks: Default::default(),
        findings: BTreeMap::new(),
        approvals: BTreeMap::new(),
    }
}

/// Folds a whole step, starting a campaign if there is none yet.
pub fn apply_step(before: Option<Campaign>, step: &Step) -> Result<Campaign, Illegal> {
    apply_step_watched(before, step, |_, _| {})
}

/// `watch` sees each event with the state before it.
pub fn apply_step_watched(
    before: Option<Campaign>,
    step: &Step,
    mut watch: impl FnMut(&Campaign, &Event),
) -> Result<Campaign, Illegal> {
    let (mut campaign, events) = match (before, step.events.as_slice()) {
        (Some(campaign), events) => (campaign, events),
        (None, [Event::Opened { origin, policy }, rest @ ..]) => (open(origin.clone(), (**policy).clone()), rest),
        (None, _) => return Err("the log does not start by opening a campaign".into()),
    };
    if step.step != campaign.step + 1 {
        return Err(format!("step {} follows step {}", step.step, campaign.step));
    }
    for event in events {
        watch(&campaign, event);
        apply(&mut campaign, event)?;
    }
    stamp(&mut campaign, step);
    Ok(campaign)
}

/// Records when a step was written. Its events have been applied already.
pub fn stamp(campaign: &mut Campaign, step: &Step) {
    (campaign.step, campaign.updated_at, campaign.spend.runtime_ms) = (step.step, step.at, step.runtime_ms);
}

pub fn apply(campaign: &mut Campaign, event: &Event) -> Result<(), Illegal> {
    match event {
        Event::Opened { .. } => return Err("the campaign is opened twice".into()),
        Event::PolicyChanged { policy } => {
            (campaign.policy, campaign.policy_digest) = (policy.content.clone(), policy.sha256.clone());
            campaign.tip_gates.retain(|result| result.outcome.is_pass());
            (campaign.holds, campaign.warned) = Default::default();
            inspect_again(campaign);
            amended(campaign);
        }
        Event::Scanned { scan } => campaign.scan = Some(scan.clone()),
        Event::PlanRecalled => {}
        Event::PlanProposed { plan, author } => planning::propose(campaign, plan, *author)?,
        Event::PlanRefused { problems } => planning::refuse(campaign, problems),
        Event::PlanCritiqued { answer } => planning::critique(campaign, answer),
        Event::AmendmentRecorded { reason } => {
            campaign.study.as_mut().ok_or("no protocol has been frozen, so there is none to amend")?.amending =
                Some(reason.clone())
        }
        Event::MilestoneOpened { milestone } => planning::open_milestone(campaign, milestone)?,
        Event::MilestoneAccepted { milestone, acceptance } => {
            planning::accept_milestone(campaign, milestone, acceptance)?
        }
        Event::ExtensionOpened { cause, items } => planning::open_extension(campaign, *cause, items),
        Event::Drafted { draft } => planning::draft(campaign, draft)?,
        Event::Extended { revised } => planning::extend(campaign, revised.as_deref())?,
        Event::Suggested { findings, suggestions } => {
            campaign.followed.extend_from_slice(findings);
            planning::suggest(campaign, suggestions);
        }
        Event::ScopeGranted { task: id, paths } => {
            let task = task(campaign, id)?;
            task.spec.scope.extend_from_slice(paths);
            task.unpark();
        }
        Event::CriticSkipped { reason } => {
            campaign.planning.critic_skipped = Some(reason.clone());
            campaign.planning.objections.clear();
            amended(campaign);
        }
        Event::Requested { request } => requests::grant(campaign, request),
        Event::Resumed => resume(campaign),
        Event::Started { job } => start(campaign, job)?,
        Event::Ended { job } => end(campaign, job)?,
        // One agent's bad reply need not hold up the other tasks.
        Event::Faulted { job, fault } => match job.task().filter(|_| fault.kind == FaultKind::Reply) {
            Some(id) => task(campaign, id)?.park(Blocker::Fault { fault: fault.clone() }),
            None => _ = campaign.blocker.get_or_insert(Blocker::Fault { fault: fault.clone() }),
        },
        Event::TookOver { owner } if owner.epoch <= campaign.owner.epoch => {
            return Err("a takeover does not raise the epoch".into());
        }
        Event::TookOver { owner } => (campaign.owner, campaign.holds) = (owner.clone(), BTreeMap::new()),
        Event::LeftBehind { task: id } => {
            let had_failed = campaign.tasks.get(id).and_then(|task| campaign.setback(task)).is_some();
            let task = set_aside_work(campaign, id)?;
            if task.work.take().is_some_and(|work| work.finished) && !had_failed {
                task.attempts.pop();
            }
        }
        Event::Launched { launch } => campaign.launches.push(launch.clone()),
        Event::Reminded { .. } => {}
        Event::HeldOff { profile, hold } => _ = campaign.holds.insert(profile.clone(), hold.clone()),
        Event::HoldsLifted => campaign.holds.clear(),
        Event::Warned { gauge } => campaign.warned.push(gauge.resource),
        Event::Unparked { task: id } => task(campaign, id)?.unpark(),
        Event::AgentRan { run } => {
            campaign.launches.retain(|launch| launch.run != run.id);
            campaign.spend.add(run);
            campaign
                .holds
                .get_mut(&run.profile)
                .into_iter()
                .filter(|_| run.fault.is_none())
                .for_each(|hold| hold.strikes = 0);
        }
        Event::Attempted { task: id, attempt, candidate } => {
            campaign.note_results(&candidate.diff);
            let task = set_aside_work(campaign, id)?;
            task.attempts.push(attempt.clone());
            task.work = Some(Work::new(candidate.clone(), attempt.report.blocked.is_none()));
            if let Some(Blocked { reason, needs_scope, resume_when }) = attempt.report.blocked.clone() {
                task.park(Blocker::Declined { reason, needs_scope, resume_when });
            }
        }
        Event::Salvaged { task: id, candidate } => {
            campaign.note_results(&candidate.diff);
            set_aside_work(campaign, id)?.work = Some(Work::new(candidate.clone(), false))
        }
        // The diff is a new one, so no earlier review carries over to it.
        Event::LockfilesJoined { task, paths, candidate } => {
            let work = work(campaign, task)?;
            *work = Work { joined: [&work.joined[..], paths].concat(), ..Work::new(candidate.clone(), true) };
        }
        Event::Inspected { task, flags } => {
            work(campaign, task)?.flags = Some(flags.clone());
            raise_flags(campaign, task);
        }
        Event::GatesRan { task: Some(task), results } => work(campaign, task)?.gates = results.clone(),
        Event::GatesRan { task: None, results } => campaign.tip_gates = results.clone(),
        Event::Reviewed { review } => {
            match review.task() {
                Some(id) => task(campaign, id)?.judge(review.judgement()),
                None => {
                    campaign.audits.push(review.judgement());
                    let counts = review.degraded().is_empty() || campaign.policy.review.allow_degraded;
                    match campaign.open_progress() {
                        Some(progress) if counts => progress.note_review(review),
                        Some(_) => {}
                        None => {
                            campaign.needs_new_audit &= !counts || campaign.intents.iter().any(|it| it.answer.is_none())
                        }
                    }
                }
            }
            review.update(&mut campaign.findings);
        }
        Event::Replayed { task, candidate } => {
            let work = work(campaign, task)?;
            let before = std::mem::replace(&mut work.candidate, candidate.clone());
            work.replayed_from.push(before.diff.hash);
            (work.gates, work.flags) = Default::default();
        }
        Event::Conflicted { task, paths } => work(campaign, task)?.conflicts = paths.clone(),
        Event::Landed { task: id, landing, gates, whole, since_baseline } => {
            if landing.protocol != campaign.protocol().map(Protocol::hash) {
                return Err(format!("task `{id}` lands with another protocol than the frozen one"));
            }
            if campaign.link(Some(id)).as_ref() != Some(&landing.campaign) {
                return Err(format!("task `{id}` lands without an approval that holds"));
            }
            if landing.parent != *campaign.tip() || landing.tree != work(campaign, id)?.candidate.tree {
                return Err(format!("task `{id}` lands something other than its work on the tip"));
            }
            let task = task(campaign, id)?;
            (task.state, task.landing) = (TaskState::Landed, Some(landing.clone()));
            (task.work, task.parked, task.setbacks) = Default::default();
            (campaign.whole, campaign.tip_gates) = (Some(whole.clone()), gates.clone());
            campaign.open_progress().into_iter().for_each(|progress| progress.note_landing(since_baseline.clone()));
        }
        Event::Parked { task: id, blocker } => task(campaign, id)?.park(blocker.clone()),
        Event::FixTaskAdded { task, findings } => {
            for finding in campaign.findings.values_mut().filter(|finding| findings.contains(&finding.id)) {
                finding.task = Some(task.id.clone());
            }
            planning::add_task(campaign, task, Cause::Audit);
        }
        Event::Paused { blocker } if !campaign.running.is_empty() => {
            _ = campaign.blocker.get_or_insert(blocker.clone())
        }
        Event::Paused { blocker } => pause(campaign, blocker.clone()),
        Event::Ready => campaign.state = CampaignState::Ready,
        Event::Accepted { merge, .. } => {
            if campaign.state != CampaignState::Ready {
                return Err("the campaign is accepted before it is ready".into());
            }
            (campaign.state, campaign.merge) = (CampaignState::Accepted, Some(merge.clone()));
        }
    }
    Ok(())
}

fn task<'a>(campaign: &'a mut Campaign, id: &TaskId) -> Result<&'a mut Task, Illegal> {
    campaign.tasks.get_mut(id).ok_or_else(|| format!("there is no task `{id}`"))
}

/// Notes why the work on offer failed, before other work takes its place.
fn set_aside_work<'a>(campaign: &'a mut Campaign, id: &TaskId) -> Result<&'a mut Task, Illegal> {
    let setback = campaign.tasks.get(id).and_then(|task| campaign.setback(task));
    let task = task(campaign, id)?;
    task.setbacks.extend(setback);
    Ok(task)
}

fn work<'a>(campaign: &'a mut Campaign, id: &TaskId) -> Result<&'a mut Work, Illegal> {
    task(campaign, id)?.work.as_mut().ok_or_else(|| format!("task `{id}` has no work on offer"))
}

/// Makes a task's flag findings those that stand against its work now.
fn raise_flags(campaign: &mut Campaign, id: &TaskId) {
    let task = &campaign.tasks[id];
    let Some(work) = &task.work else { return };
    let standing = flag::findings(campaign.inspected(task, work).standing_flags(), &work.candidate.diff.hash, Some(id));
    let earlier = campaign.findings.values_mut().filter(|known| known.is_flag() && known.task.as_ref() == Some(id));
    earlier.filter(|finding| finding.is_open()).for_each(|finding| finding.status = FindingStatus::Fixed);
    campaign.findings.extend(standing.into_iter().map(|finding| (finding.id.clone(), finding)));
}

/// What the checks look for depends on the terms.
fn inspect_again(campaign: &mut Campaign) {
    campaign.extension.iter_mut().for_each(|open| *open = Extension::new(open.cause, open.items.clone()));
    campaign.tasks.iter_mut().filter_map(|task| task.work.as_mut()).for_each(|work| work.flags = None);
}

/// After a change to the terms while no driver runs, says whether they now need approval.
fn amended(campaign: &mut Campaign) {
    if campaign.state.is_active() || campaign.terms().is_none() {
        return;
    }
    match campaign.approval() {
        None => pause(campaign, Blocker::Approval),
        Some(_) => (campaign.state, campaign.blocker) = (CampaignState::Approved, None),
    }
}

fn resume(campaign: &mut Campaign) {
    campaign.running.clear();
    campaign.holds.retain(|_, hold| hold.fault.resets_at.is_some());
    campaign.holds.values_mut().for_each(|hold| hold.strikes = 0);
    for task in campaign.tasks.iter_mut() {
        match task.parked {
            Some(Blocker::Fault { .. } | Blocker::Stopped) => task.unpark(),
            None if !task.is_landed() => task.state = TaskState::Pending,
            _ => {}
        }
    }
    // The person may have mended the machine since.
    if matches!(campaign.blocker.take(), Some(Blocker::RedBase { .. })) {
        campaign.tip_gates.retain(|result| result.outcome.is_pass());
    }
    campaign.state = if campaign.approval().is_some() { CampaignState::Running } else { CampaignState::Planning };
}

fn start(campaign: &mut Campaign, job: &Job) -> Result<(), Illegal> {
    if let Some(id) = job.task() {
        task(campaign, id)?.state = match job {
            Job::Implement(_) => TaskState::Implementing,
            Job::Gate(_) => TaskState::Gating,
            Job::Review(_) => TaskState::Reviewing,
            _ => TaskState::Landing,
        };
    }
    campaign.running.push(job.clone());
    Ok(())
}

fn end(campaign: &mut Campaign, job: &Job) -> Result<(), Illegal> {
    campaign.running.retain(|running| running != job);
    if let Some(id) = job.task() {
        let task = task(campaign, id)?;
        if !matches!(task.state, TaskState::Landed | TaskState::Parked) {
            task.state = TaskState::Pending;
        }
    }
    Ok(())
}

fn pause(campaign: &mut Campaign, blocker: Blocker) {
    campaign.state = match blocker {
        Blocker::Approval => CampaignState::AwaitingApproval,
        Blocker::Stopped => CampaignState::Stopped,
        _ => CampaignState::Blocked,
    };
    campaign.blocker = Some(blocker);
}
