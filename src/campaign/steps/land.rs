//! Brings accepted work onto the campaign's tip.

use super::{TaskWork, deviations, examples};
use crate::{
    campaign::{commit_rules, refresh},
    error::{Error, Result},
    model::{
        base::ids::{Digest, TreeId},
        campaign::{event::Event, message::Message, state::Campaign},
        evidence::{attestation::Landing, flag::Flag},
    },
    runner::context::{StepContext, StepError},
    store::publish,
    sys::git::Repo,
    verify::protocol,
};

/// Makes the work's change again on the present tip, which has moved since the work began.
pub fn replay(repo: &Repo, task_work: &TaskWork) -> Result<Vec<Event>> {
    let TaskWork { campaign, task, work } = task_work;
    let id = task.spec.id.clone();
    let _hold = repo.hold_off_gc()?;
    let replay = repo.replay(&repo.tree_of(&work.candidate.base)?, &work.candidate.tree, campaign.tip_tree())?;
    if let Some(paths) = replay.conflicts {
        return Ok(vec![Event::Conflicted { task: id, paths }]);
    }
    let candidate = repo.keep(&task_work.ref_prefix(), campaign.tip(), &replay.tree)?;

    // A task that lands again may have been reviewed in another clone, or before `gc` pruned its attempts.
    let mut loses_its_review = false;
    if let Some(judgement) = task.judgements.last()
        && judgement.diff_hash != candidate.diff.hash
    {
        loses_its_review = !repo.objects().has(&judgement.head)
            || refresh::is_on_a_lost_base(repo, campaign, &judgement.head, campaign.trusted_base())?;
    }
    let mut events = vec![Event::Replayed { task: id.clone(), candidate }];
    if loses_its_review {
        events.push(Event::ReviewedCommitLost { task: id });
    }
    Ok(events)
}

/// The commit is unreachable until the event is stored, so a crash in between lands nothing.
pub fn land(ctx: &StepContext, task_work: &TaskWork) -> Result<Vec<Event>, StepError> {
    let repo = ctx.runtime.repo;
    let TaskWork { campaign, task, work } = task_work;
    let id = &task.spec.id;
    let candidate = &work.candidate;
    let Ok(accepted) = campaign.judge_work(task, work) else {
        return Err(not_accepted(task_work));
    };
    let Some(link) = campaign.link(Some(id)) else {
        return Err(not_accepted(task_work));
    };
    let judgement = accepted.into_judgement();
    if judgement.diff_hash != candidate.diff.hash {
        publish::keep_reviewed_commit(repo, campaign, &judgement)?;
    }

    let commit = if candidate.diff.files == 0 {
        candidate.base.clone()
    } else {
        let message = Message::for_task(&task.spec, &link, &candidate.diff.hash, &judgement.review);
        let message = commit_rules::message_for(ctx, campaign, &message, &candidate.base, &candidate.tree)?;
        repo.commit(&candidate.tree, &candidate.base, &message)?
    };
    let whole = repo.candidate(campaign.base(), commit.clone())?;
    let since_baseline = match campaign.open_milestone() {
        Some((_, progress)) => Some(repo.diff(&progress.baseline.commit, &commit)?),
        None => None,
    };

    let landing = Landing {
        campaign: link,
        commit,
        parent: candidate.base.clone(),
        tree: candidate.tree.clone(),
        diff_hash: candidate.diff.hash.clone(),
        review: judgement.review,
        reviewed_diff_hash: judgement.diff_hash,
        sandboxed: task.attempts.iter().all(|attempt| attempt.sandboxed),
        unlocked: flags_that_the_plan_allowed(task_work),
        protocol: protocol_hash(repo, campaign, &candidate.tree)?,
    };
    let publication = match campaign.exam_of(task) {
        Some(exam) if !exam.entries.is_empty() => {
            Some(examples::publication(ctx, task, exam, &landing, &landing.tree)?)
        }
        _ => None,
    };
    let deviations = deviations::at_landing(ctx, task_work)?;
    let gates = work.gates.clone();
    let mut events = vec![Event::Landed { task: id.clone(), landing, gates, whole, since_baseline, deviations }];
    events.extend(publication);
    Ok(events)
}

fn not_accepted(task_work: &TaskWork) -> StepError {
    let id = &task_work.task.spec.id;
    Error::environment(format!("task `{id}` was scheduled to land without being accepted")).into()
}

fn flags_that_the_plan_allowed(task_work: &TaskWork) -> Vec<Flag> {
    let grant = task_work.campaign.allowance(task_work.task).grant;
    task_work.work.flags.iter().flatten().filter(|flag| grant.clears(flag)).cloned().collect()
}

fn protocol_hash(repo: &Repo, campaign: &Campaign, tree: &TreeId) -> Result<Option<Digest>> {
    let Some(protocol) = campaign.protocol() else {
        return Ok(None);
    };
    let files = protocol::matching(repo, &protocol.files, tree)?;
    Ok(Some(protocol.hash_with(&files)))
}
