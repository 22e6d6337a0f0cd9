//! A person's waiver of a finding, of a review's objections, or of a red gate; and their approval of a policy.

use std::collections::BTreeMap;

use super::requests;
use crate::{
    error::{Error, Result},
    model::{
        base::{
            ids::{CampaignId, CommitId, GateName, TaskId, TreeId, short},
            text::{join, some_of},
        },
        campaign::state::Campaign,
        evidence::{
            approval::{Ask, PolicyApproval},
            attestation::Claim,
            finding::Finding,
            flag::FlagKind,
            gate_result::GateResult,
            review::Review,
            waiver::{Waived, Waiver},
        },
    },
    runner::Observer,
    store::{attest, campaigns, ledger::Ledger, notes},
    sys::{
        clock,
        git::{Range, Repo},
    },
    verify::rules::{self, TrustedPolicy},
};

/// What to waive, and the unfinished campaign that should hear of it.
pub struct Target {
    waived: Waived,
    campaign: Option<CampaignId>,
}

/// A finding or a review, by its id or the start of it.
pub fn named(repo: &Repo, id: &str) -> Result<Option<Target>> {
    let (ledger, mut open) = (Ledger::local(repo)?, campaigns::all(repo)?.0);
    open.retain(|campaign| campaign.state.is_open());
    let mut matches = BTreeMap::new();
    let filed = ledger.findings().into_values().map(|finding| (finding, None));
    let in_campaigns = open
        .iter()
        .flat_map(|campaign| campaign.findings.values().map(move |finding| (finding.clone(), Some(campaign))));
    for (finding, campaign) in filed.chain(in_campaigns) {
        if finding.is_flag() && finding.issue.category == FlagKind::ProtocolDrift.category() && *finding.id == *id {
            return Err(Error::usage("drift cannot be waived: only an amendment changes a frozen protocol")
                .hint("approve again to retry the task, or use `git autopilot approve --plan FILE --amend REASON`"));
        }
        let Finding { id, diff_hash, .. } = finding;
        matches.insert(id.to_string(), (Waived::Finding { finding: id, diff_hash }, campaign));
    }
    let falls_short = |review: &&Review| {
        let is_unmet = review.criteria.iter().any(|answer| !answer.met);
        is_unmet || !review.judgement().objections.is_empty() || !review.degraded().is_empty()
    };
    for review in ledger.reviews().into_iter().filter(falls_short) {
        let waived = Waived::Objections { review: review.id.clone(), diff_hash: review.diff_hash.clone() };
        let campaign =
            open.iter().find(|campaign| review.campaign.as_ref().is_some_and(|link| link.id == *campaign.id()));
        matches.insert(review.id.to_string(), (waived, campaign));
    }
    matches.retain(|name, _| id.len() >= 4 && name.starts_with(id));
    if matches.len() > 1 {
        let names = some_of(&Vec::from_iter(matches.keys()), 10);
        return Err(Error::usage(format!("{id:?} could be any of: {names}")).hint("give more of the id"));
    }
    Ok(matches
        .pop_first()
        .map(|(_, (waived, campaign))| Target { waived, campaign: campaign.map(|own| own.id().clone()) }))
}

fn is_red(results: &[GateResult], gate: &GateName) -> bool {
    results.iter().any(|result| result.gate == *gate && !result.outcome.is_pass())
}

/// A gate that holds up a campaign: on one task's work, or else on its tip.
pub fn campaign_gate(campaign: &Campaign, gate: &GateName, task: Option<&TaskId>) -> Result<Option<Target>> {
    let work = campaign.ordered_tasks().filter(|known| task.is_none_or(|id| *id == known.spec.id));
    let red: Vec<(&TaskId, &TreeId)> = work
        .filter_map(|task| Some((&task.spec.id, task.work.as_ref().filter(|work| is_red(&work.gates, gate))?)))
        .map(|(id, work)| (id, &work.candidate.tree))
        .collect();
    let tree = match red[..] {
        [(_, tree)] => Some(tree),
        [] => Some(campaign.tip_tree()).filter(|_| task.is_none() && is_red(&campaign.tip_gates, gate)),
        _ => {
            return Err(Error::usage(format!(
                "gate `{gate}` is red for several tasks: {}",
                join(red.iter().map(|r| r.0))
            ))
            .hint("choose one with --task ID"));
        }
    };
    let waived = tree.map(|tree| Waived::Gate { gate: gate.clone(), tree: tree.clone() });
    Ok(waived.map(|waived| Target { waived, campaign: Some(campaign.id().clone()) }))
}

/// Only a gate that has been seen red can be waived, so that a slip in its name cannot pass for a decision.
pub fn commit_gate(repo: &Repo, gate: &GateName, commit: &CommitId) -> Result<Target> {
    let tree = repo.tree_of(commit)?;
    if !is_red(&notes::gate_results(repo, &tree)?, gate) {
        return Err(Error::usage(format!("no red result of gate `{gate}` is recorded on {}", short(commit)))
            .hint(format!("run `git autopilot check {}` first", short(commit))));
    }
    Ok(Target { waived: Waived::Gate { gate: gate.clone(), tree }, campaign: None })
}

/// Gives the waiver, and the campaign as it now stands if it concerns one.
pub fn waive(
    repo: &Repo,
    target: Target,
    reason: String,
    observer: &dyn Observer,
) -> Result<(Waiver, Option<Campaign>)> {
    let request = requests::declare(repo, Ask::Waive { waived: target.waived, reason }, observer)?;
    let Some(Claim::Waiver(waiver)) = request.claim() else { unreachable!("the request is for a waiver") };
    Ok((waiver, target.campaign.map(|id| requests::deliver(repo, &id, &request, observer)).transpose()?))
}

/// The approval that a range's change of policy needs, refused unless the earlier policy would count it.
pub fn policy_approval(repo: &Repo, range: &Range) -> Result<PolicyApproval> {
    if !rules::changes_policy(repo, &repo.change_in(range)?)? {
        return Err(
            Error::usage("that range does not change .autopilot/").hint("give the range that does, such as main..HEAD")
        );
    }
    TrustedPolicy::at(repo, &range.tip)?.ok_or_else(|| rules::no_policy(&range.tip))?;
    let earlier = TrustedPolicy::at(repo, &range.base)?.ok_or_else(|| rules::no_policy(&range.base))?;
    let digest = rules::transition(repo, &range.base, &range.tip)?;
    let approval = PolicyApproval { digest, by: repo.person()?.clone(), at: clock::now() };
    match earlier.would_distrust(repo, Claim::PolicyApproval(approval.clone()))? {
        Some(why) => Err(Error::needs_person(format!("the earlier policy would not count your approval: {why}"))
            .hint("ask someone whom it trusts to run this command")),
        None => Ok(approval),
    }
}

pub fn approve_policy(repo: &Repo, approval: &PolicyApproval) -> Result<()> {
    attest::witnessed(repo, vec![Claim::PolicyApproval(approval.clone())])
}
