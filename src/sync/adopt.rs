//! Taking over the evidence that a fork holds, so that it outlives the fork.
//!
//! A fork's owner can write anything there. So only what the trusted policy vouches for is taken, with the campaign
//! logs and the reviewed commits that it needs.

use std::collections::{BTreeSet, HashSet};

use crate::{
    error::{Error, Result},
    model::{
        base::{
            ids::{CampaignId, CommitId},
            refs::{HEADS, NOTES, REVIEWS, campaign_log},
        },
        evidence::{
            attestation::{Attestation, Claim},
            review::Review,
        },
    },
    store::{
        attest,
        ledger::Ledger,
        notes::{self, Notes},
        sync::{self, Refs, Synced},
    },
    sys::git::{Remote, Repo},
    verify::rules::{self, TrustedPolicy},
};

/// Where the trusted commit is looked for. It is never the checkout, which may hold the fork's own list of keys.
const MAIN_BRANCHES: [&str; 5] =
    ["origin/HEAD", "origin/main", "origin/master", "refs/heads/main", "refs/heads/master"];

/// What was taken from a fork.
#[derive(Default)]
pub struct Adopted {
    /// What could not be taken.
    pub problems: Vec<String>,
    /// The refs that keep reviewed commits. After a squash or a rebase, no branch has those commits.
    pub heads: Vec<String>,
}

/// Adds the fork's vouched evidence to this clone's. `remote` is where it will be published.
pub fn adopt(repo: &Repo, fork: &Remote, remote: &Remote, policy_from: Option<&str>) -> Result<Adopted> {
    let trusted = trusted_commit(repo, policy_from)?;
    let Some(rules) = TrustedPolicy::at(repo, &trusted)? else { return Err(rules::no_policy(&trusted)) };
    // What the project already has decides which of the fork's reviews are new.
    sync::fetch(repo, remote)?;
    let theirs = sync::fetch(repo, fork)?;
    let ours = sync::local_refs(repo)?;

    let mut vouched = attestations_in(repo, &theirs)?;
    vouched.retain(|attestation| rules.is_signed(attestation) || rules.distrust(attestation).is_none());
    let reviews = reviews_among(&vouched);

    let mut wanted = heads_of_reviews_by_hand(&reviews, &theirs);
    for id in campaigns_with_new_reviews(repo, &reviews)? {
        wanted.extend(refs_of_campaign(repo, &id, &theirs, &ours)?);
    }

    // The logs come first, so that an adoption which was cut short still finds their reviews new.
    let mut taken_in = Synced::default();
    sync::take_in(repo, &wanted, &mut taken_in)?;
    attest::copied(repo, vouched)?;
    let heads = wanted.into_keys().filter(|name| name.starts_with(HEADS)).collect();
    Ok(Adopted { problems: taken_in.problems, heads })
}

fn trusted_commit(repo: &Repo, policy_from: Option<&str>) -> Result<CommitId> {
    if let Some(revision) = policy_from {
        return repo.commit_named(revision);
    }
    for name in MAIN_BRANCHES {
        if let Some(commit) = repo.resolve(name)? {
            return Ok(commit);
        }
    }
    Err(Error::usage("there is no main branch to read the allowed signers from").hint("name one with --policy-from"))
}

/// Returns the readable attestations in these refs.
fn attestations_in(repo: &Repo, refs: &Refs) -> Result<Vec<Attestation>> {
    let objects = repo.objects();
    let ledger_tip = refs.get(REVIEWS).cloned();
    let mut attestations: Vec<Attestation> = Ledger::at(&objects, ledger_tip.as_slice())?.into_entries().collect();
    if let Some(tip) = refs.get(NOTES) {
        let tree = objects.commit(tip)?.tree;
        let mut notes = Notes::open(&objects, Some(&tree))?;
        for object in notes::blobs(&objects, &tree)?.keys() {
            attestations.extend(notes.readable_on(object)?);
        }
    }
    Ok(attestations)
}

fn reviews_among(attestations: &[Attestation]) -> Vec<&Review> {
    let mut reviews = Vec::new();
    for attestation in attestations {
        if let Claim::Review(review) = &attestation.claim {
            reviews.push(&**review);
        }
    }
    reviews
}

fn heads_of_reviews_by_hand(reviews: &[&Review], theirs: &Refs) -> Refs {
    let mut heads = Refs::new();
    for review in reviews {
        let name = format!("{HEADS}{}", review.id);
        if theirs.get(&name) == Some(&review.head) {
            heads.insert(name, review.head.clone());
        }
    }
    heads
}

/// A log is not signed. A fork that merely copied the project's reviews of a campaign must not add steps to its log.
fn campaigns_with_new_reviews(repo: &Repo, reviews: &[&Review]) -> Result<BTreeSet<CampaignId>> {
    let ledger = Ledger::local(repo)?;
    let known: HashSet<_> = ledger.reviews().into_iter().map(|review| &review.id).collect();
    let mut campaigns = BTreeSet::new();
    for review in reviews {
        if let Some(link) = &review.campaign
            && !known.contains(&review.id)
        {
            campaigns.insert(link.id.clone());
        }
    }
    Ok(campaigns)
}

/// Returns a campaign's log and heads in the fork. There are none if that log would replace ours.
fn refs_of_campaign(repo: &Repo, id: &CampaignId, theirs: &Refs, ours: &Refs) -> Result<Refs> {
    let log = campaign_log(id);
    let Some(their_tip) = theirs.get(&log) else { return Ok(Refs::new()) };
    if let Some(our_tip) = ours.get(&log)
        && !repo.is_ancestor(our_tip, their_tip)?
    {
        return Ok(Refs::new());
    }
    let head = format!("{HEADS}{id}");
    let prefix_of_other_heads = format!("{head}.");
    let mut refs = theirs.clone();
    refs.retain(|name, _| *name == log || *name == head || name.starts_with(&prefix_of_other_heads));
    Ok(refs)
}
