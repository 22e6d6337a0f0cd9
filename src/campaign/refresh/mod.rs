//! Moving a campaign onto a new base. The request only leaves a mark, and the next drive carries it out as a rewind.

pub mod overlap;
pub mod target;

pub use self::overlap::conflicting_paths;
use self::target::TargetBranch;
use super::requests;
use crate::{
    config::POLICY_DIR,
    error::{Error, Result},
    model::{
        base::{
            ids::{CampaignId, CommitId, short},
            text::some_of,
        },
        campaign::state::Campaign,
        evidence::approval::Ask,
        terms::{
            new_base::{LowerCampaign, NewBase},
            raise::Raise,
        },
    },
    runner::Observer,
    store::campaigns::{self, Purpose},
    sys::{clock, git::Repo},
    verify::protocol,
};

/// Sends the request, and returns the campaign once it is marked. It does nothing if the campaign is on `onto`
/// already, or is about to be. If `onto` is the work of another open campaign, this one is stacked on that.
pub fn request(repo: &Repo, id: &CampaignId, onto: &CommitId, observer: &dyn Observer) -> Result<Campaign> {
    let Some(campaign) = requests::select_with_waiting_requests(repo, Some(id), Purpose::Change)? else {
        return Err(Error::usage(format!("there is no campaign {id}")));
    };
    if campaign.coming_base() == onto {
        return Ok(campaign);
    }
    if !campaign.state.is_open() {
        return Err(Error::usage(format!("campaign {id} is {}, so it cannot be refreshed", campaign.state))
            .hint("start a new one with `git autopilot do GOAL`"));
    }

    let new_base = describe_base(repo, &campaign, onto)?;
    refuse_a_changed_protocol(repo, &campaign, &new_base)?;
    refuse_to_leave_uncommitted_work(repo, &campaign, onto)?;
    let objects = repo.objects();
    if objects.lookup(campaign.base_tree(), POLICY_DIR)? != objects.lookup(&new_base.tree, POLICY_DIR)? {
        observer.notice(&format!(
            "{POLICY_DIR}/ is different on the new base, and `verify` goes by that one; the campaign keeps the policy \
             that was approved until your checkout has another"
        ));
    }
    requests::ask(repo, id, Ask::Refresh { onto: new_base }, observer)
}

/// Lifts a deadline that would stop the refresh with its tasks taken back. Whoever asks for one is there to see it.
pub fn lift_a_spent_deadline(repo: &Repo, campaign: &Campaign, observer: &dyn Observer) -> Result<()> {
    let budget = campaign.budget();
    let Some(deadline) = budget.deadline else { return Ok(()) };
    if budget.leaves_time(clock::now(), budget.agent_timeout) {
        return Ok(());
    }
    observer.notice(&format!("its deadline of {deadline} leaves no time for this, so that no longer holds"));
    requests::ask(repo, campaign.id(), Ask::RaiseBudget { raise: Raise::Deadline(deadline) }, observer)?;
    Ok(())
}

fn describe_base(repo: &Repo, campaign: &Campaign, onto: &CommitId) -> Result<NewBase> {
    let mut base = NewBase { commit: onto.clone(), tree: repo.tree_of(onto)?, stacked_on: None };
    if let Some(target) = TargetBranch::of_campaign(repo, campaign)?
        && target.has(repo, onto)?
    {
        return Ok(base);
    }

    // Those tasks would count as part of the base, and `accept` would leave them out of the target.
    if let Some((_, first)) = campaign.landings().first()
        && repo.is_ancestor(&first.commit, onto)?
    {
        let message =
            format!("campaign {} cannot be built on {}, which holds its own work", campaign.id(), short(onto));
        return Err(Error::usage(message).hint("name a commit that lacks it, or refresh it onto its target"));
    }

    for other in campaigns::open_besides(repo, campaign.id())? {
        if other.landings().iter().any(|(_, landing)| landing.commit == *onto) {
            base.stacked_on =
                Some(LowerCampaign { id: other.id().clone(), trusted_base: other.trusted_base().clone() });
        }
    }
    Ok(base)
}

fn refuse_a_changed_protocol(repo: &Repo, campaign: &Campaign, onto: &NewBase) -> Result<()> {
    let Some(protocol) = campaign.protocol() else { return Ok(()) };
    let on_the_new_base = protocol::matching(repo, &protocol.files, &onto.tree)?;
    if on_the_new_base == protocol.frozen
        || on_the_new_base == protocol::matching(repo, &protocol.files, campaign.base_tree())?
    {
        return Ok(());
    }
    let message = format!("{} has changed files that the campaign's protocol froze", short(&onto.commit));
    Err(Error::needs_person(message).hint(format!(
        "keep the results on a branch from before that change: `git branch NAME {}`, then accept --into NAME",
        short(campaign.base())
    )))
}

/// An implementer that resolved a conflict with such work would put it into the campaign's own commits.
fn refuse_to_leave_uncommitted_work(repo: &Repo, campaign: &Campaign, onto: &CommitId) -> Result<()> {
    let paths = overlap::uncommitted_paths_of_the_base(repo, campaign, onto)?;
    if paths.is_empty() {
        return Ok(());
    }
    let message = format!("the campaign is built on your uncommitted changes to {}", some_of(&paths, 8));
    Err(Error::needs_person(message).hint("commit them, then run `git autopilot refresh` again"))
}

/// Reports whether a commit is built on an earlier base that the present one lacks, as after a rebase of the target.
/// `sync` never sends such a commit, so no other clone could follow a review of it over a replay.
pub(super) fn is_on_a_lost_base(repo: &Repo, campaign: &Campaign, commit: &CommitId, base: &CommitId) -> Result<bool> {
    for earlier in campaign.trusted_bases() {
        if earlier == base || !repo.objects().has(earlier) {
            continue;
        }
        if repo.is_ancestor(earlier, commit)? && !repo.is_ancestor(earlier, base)? {
            return Ok(true);
        }
    }
    Ok(false)
}
