//! Bringing accepted work onto the campaign's tip.

use super::TaskWork;
use crate::{
    campaign::commit_rules,
    error::{Error, Result},
    model::{
        base::refs::HEADS,
        campaign::{event::Event, message::Message},
        evidence::{attestation::Landing, review::Judgement},
        terms::protocol::Protocol,
    },
    runner::context::{StepContext, StepError},
    sys::git::Repo,
    verify::protocol,
};

pub fn replay(repo: &Repo, offer: &TaskWork) -> Result<Event> {
    let (campaign, old, task) = (offer.campaign, &offer.work.candidate, offer.task.spec.id.clone());
    let _hold = repo.hold_off_gc()?;
    let replay = repo.replay(&repo.tree_of(&old.base)?, &old.tree, campaign.tip_tree())?;
    Ok(match replay.conflicts {
        Some(paths) => Event::Conflicted { task, paths },
        None => Event::Replayed { task, candidate: repo.keep(&offer.ref_prefix(), campaign.tip(), &replay.tree)? },
    })
}

/// The commit is unreachable until the event is stored, so a crash in between lands nothing.
pub fn land(ctx: &StepContext, offer: &TaskWork) -> Result<Event, StepError> {
    let repo = ctx.runtime.repo;
    let TaskWork { campaign, task, work } = offer;
    let (id, candidate) = (&task.spec.id, &work.candidate);
    let (Ok(accepted), Some(link)) = (campaign.judge_work(task, work), campaign.link(Some(id))) else {
        return Err(Error::environment(format!("task `{id}` was scheduled to land without being accepted")).into());
    };
    let Judgement { review, diff_hash: reviewed_diff_hash, head, .. } = accepted.into_judgement();
    // Other clones need the reviewed commit in order to replay it for themselves.
    let keeper = format!("{HEADS}{}.{review}", campaign.id());
    if reviewed_diff_hash != candidate.diff.hash && repo.resolve(&keeper)?.is_none() {
        repo.move_ref(&keeper, None, &head)?;
    }
    let message = Message::for_task(&task.spec, &link, &candidate.diff.hash, &review);
    let message = commit_rules::message_for(ctx, campaign, &message, &candidate.base, &candidate.tree)?;
    let commit = repo.commit(&candidate.tree, &candidate.base, &message)?;
    let whole = repo.candidate(&campaign.origin.base, commit.clone())?;
    let since_baseline =
        campaign.open_milestone().map(|(_, open)| repo.diff(&open.baseline.commit, &commit)).transpose()?;
    let hash_here =
        |it: &Protocol| protocol::matching(repo, &it.files, &candidate.tree).map(|found| it.hash_with(&found));
    let allowance = campaign.inspected(task, work).allowance;
    let landing = Landing {
        campaign: link,
        commit,
        parent: candidate.base.clone(),
        tree: candidate.tree.clone(),
        diff_hash: candidate.diff.hash.clone(),
        review,
        reviewed_diff_hash,
        sandboxed: task.attempts.iter().all(|attempt| attempt.sandboxed),
        unlocked: work.flags.iter().flatten().filter(|flag| allowance.clears(flag)).cloned().collect(),
        protocol: campaign.protocol().map(hash_here).transpose()?,
    };
    Ok(Event::Landed { task: id.clone(), landing, gates: work.gates.clone(), whole, since_baseline })
}
