//! The policy of a trusted commit: what it asks for, and whose word it takes.

use super::report::VerifyStatus;
use crate::{
    config::{
        self, FILE, POLICY_DIR,
        detect::Project,
        prompts,
        settings::Settings,
        trust::{self, Demand, SIGNERS_FILE, Unsigned, VerifySettings},
    },
    error::{Error, Result},
    model::{
        base::{
            diff::Candidate,
            ids::{CommitId, Digest, ProfileName, short},
            text::join,
        },
        campaign::state::Campaign,
        evidence::{
            approval::{ApprovalMethod, Person},
            attestation::{Attestation, Claim},
            gate_result::GateResult,
            review::Reviewer,
        },
        terms::{
            policy::{Depth, Policy, SelfReview},
            role::Role,
        },
    },
    store::{attest::attested, own_evidence::OwnEvidence},
    sys::{
        git::Repo,
        sign::{self, AllowedSigners, SignatureStatus},
    },
};

pub struct TrustedPolicy {
    pub verify: VerifySettings,
    /// The gates and their workspace, and the commit that they were read from.
    pub policy: Policy,
    pub policy_commit: CommitId,
    /// Empty when the policy names none, and then any review counts.
    reviewers: Vec<Named>,
    signers: AllowedSigners,
    own: OwnEvidence,
}

struct Named {
    name: ProfileName,
    /// Absent when the profile is left to each person's own config.
    profile: Option<Digest>,
    own_prompts: Option<Digest>,
}

pub fn no_policy(commit: &CommitId) -> Error {
    Error::usage(format!("no policy is committed at {}, so nothing says what to verify", short(commit))).hint(format!(
        "run `git autopilot init` and commit {FILE} on your main branch; for earlier work, name that commit with --policy-from"
    ))
}

impl TrustedPolicy {
    /// Reads its policy from nothing but the commit: not the checkout, and not the user's config.
    pub fn at(repo: &Repo, commit: &CommitId) -> Result<Option<Self>> {
        let project = Project::at(repo, &repo.tree_of(commit)?)?;
        let Some((layer, overrides)) = trust::committed(&project, short(commit))? else { return Ok(None) };
        let settings = Settings::from_layers(&[layer])?;
        let verify = settings.verify.clone();
        let (gates, workspace) = match config::gates_and_workspace(&settings, &project) {
            Err(_) if !verify.demands(Demand::Gates) => Default::default(),
            found => found?,
        };
        let in_signers_file = |problem| Error::usage(format!("{}:{SIGNERS_FILE}: {problem}", short(commit)));
        let signers: AllowedSigners =
            project.read_written(SIGNERS_FILE)?.unwrap_or_default().parse().map_err(in_signers_file)?;
        if verify.demands(Demand::Signatures) && signers.is_empty() {
            return Err(in_signers_file("the policy requires signatures, and allows no key".into())
                .hint("commit a line `PRINCIPAL KEY-TYPE KEY` for each signer there"));
        }
        let review = settings.review.resolve();
        let judges = [Role::Reviewer, Role::Auditor]
            .into_iter()
            .chain(settings.panel_roles())
            .filter_map(|role| settings.profile_for(role));
        let named = |name: &ProfileName| Named {
            name: name.clone(),
            profile: settings.profiles.get(name).map(|profile| profile.digest()),
            own_prompts: prompts::judging_digest(&overrides),
        };
        let with_fallbacks = |name| {
            let fallback = |name: &&ProfileName| settings.profiles.get(*name)?.fallback.as_ref();
            std::iter::successors(Some(name), fallback).take(settings.profiles.len() + 1)
        };
        let reviewers = judges.chain(verify.reviewers.iter().flatten()).flat_map(with_fallbacks).map(named).collect();
        let (agent_scripts, envelope, docs, jobs) =
            (settings.agent_scripts(), settings.envelope.clone(), settings.docs.clone(), settings.jobs.clone());
        let own = OwnEvidence::read(repo)?;
        let policy = Policy { gates, workspace, review, agent_scripts, envelope, docs, jobs, ..Policy::default() };
        Ok(Some(Self { verify, policy, policy_commit: commit.clone(), reviewers, signers, own }))
    }

    /// After an approved change of policy, its gates apply and its reviewers count too. Who may sign and
    /// approve, and what is demanded, stay as they were until the change has landed.
    pub(super) fn adopt(&mut self, repo: &Repo, tip: &CommitId) -> Result<()> {
        let new = Self::at(repo, tip)?.ok_or_else(|| no_policy(tip))?;
        let Policy { review, envelope, .. } = self.policy.clone();
        (self.policy, self.policy_commit) = (Policy { review, envelope, ..new.policy }, new.policy_commit);
        if !self.reviewers.is_empty() {
            self.reviewers.extend(new.reviewers);
        }
        Ok(())
    }

    pub fn is_signed(&self, attestation: &Attestation) -> bool {
        match &attestation.claim {
            Claim::Gate(result) if result.remote.is_some() => self.is_by_a_named_worker(result, attestation),
            _ => !self.signers.is_empty() && matches!(self.signers.seal(attestation), SignatureStatus::Allowed(_)),
        }
    }

    fn is_by_a_named_worker(&self, result: &GateResult, attestation: &Attestation) -> bool {
        let Some(remote) = &result.remote else { return false };
        let key = match &remote.signature {
            Some(signature) => sign::signed_by(signature, result.as_its_worker_signs().as_bytes()),
            // In a record of an earlier version, the submitter signed for the key that it had seen.
            None if matches!(self.signers.seal(attestation), SignatureStatus::Allowed(_)) => remote.worker_key.clone(),
            None => None,
        };
        let mut named = self.policy.jobs.worker_keys.iter().flatten().cloned().chain(self.signers.fingerprints());
        key.is_some_and(|key| named.any(|named| named == key))
    }

    /// Why nobody vouches for an attestation, if nobody does.
    fn unvouched(&self, attestation: &Attestation, is_own: bool) -> Option<String> {
        if self.is_signed(attestation) {
            return None;
        }
        let remote = match &attestation.claim {
            Claim::Gate(result) => result.remote.as_ref(),
            _ => None,
        };
        if let Some(remote) = remote {
            // This clone checked the worker's key against the user's own config when the result came.
            let was_checked_here = is_own && remote.signature.is_some() && !self.verify.demands(Demand::Signatures);
            let is_believed = self.verify.unsigned == Some(Unsigned::Accept) && remote.worker_key.is_some();
            if was_checked_here || is_believed && !self.verify.demands(Demand::Signatures) {
                return None;
            }
            return Some(format!("its worker, {}, has no key in jobs.worker_keys", remote.worker));
        }
        if is_own || self.verify.unsigned == Some(Unsigned::Accept) {
            return None;
        }
        let rerun = if attestation.claim.is_note() { "repeat the gates with --rerun; " } else { "" };
        Some(format!(
            "this clone did not make it, and no key in {SIGNERS_FILE} signed it. The ways on: {rerun}make it again \
             here; have its author run `git autopilot init`, commit that and make it again; \
             or commit verify.unsigned = \"accept\""
        ))
    }

    /// Why an attestation does not count, if it does not.
    pub fn distrust(&self, attestation: &Attestation) -> Option<String> {
        self.distrust_of(attestation, self.own.holds(attestation))
    }

    fn distrust_of(&self, attestation: &Attestation, is_own: bool) -> Option<String> {
        if let Claim::Gate(result) = &attestation.claim
            && result.remote.is_some()
        {
            return self.unvouched(attestation, is_own);
        }
        let person: Option<&Person> = match &attestation.claim {
            Claim::Waiver(waiver) => Some(&waiver.by),
            // The envelope is its authority, and `beyond_envelope` checks that.
            Claim::Approval(approval) if approval.method == ApprovalMethod::Envelope => None,
            Claim::Approval(approval) => Some(&approval.by),
            Claim::PolicyApproval(approval) => Some(&approval.by),
            Claim::Gate(_) | Claim::Landing(_) | Claim::Review(_) | Claim::Inspection(_) | Claim::Knowledge(_) => None,
        };
        let approvers = self.verify.approvers.as_ref().filter(|_| person.is_some());
        let needs_signature =
            self.verify.demands(Demand::Signatures) || approvers.is_some() && !self.signers.is_empty();
        let identities = match self.signers.seal(attestation) {
            SignatureStatus::Broken => return Some("its signature does not fit it".into()),
            SignatureStatus::Unsigned if needs_signature => return Some("it is not signed".into()),
            SignatureStatus::Unknown(key) if needs_signature => {
                return Some(format!("its signer {key} is not allowed"));
            }
            SignatureStatus::Allowed(principals) => principals,
            SignatureStatus::Unsigned | SignatureStatus::Unknown(_) => {
                person.iter().map(|person| person.email.clone()).collect()
            }
        };
        if approvers.is_some_and(|approvers| !identities.iter().any(|identity| approvers.contains(identity))) {
            return Some(format!("{} is not an approver", join(identities)));
        }
        if let Claim::Review(review) = &attestation.claim
            && let Some(why) = self.unfit(&review.reviewer)
        {
            return Some(why);
        }
        self.unvouched(attestation, is_own)
    }

    /// Why an approval by machine does not hold under this policy's envelope, if it does not.
    pub(super) fn beyond_envelope(&self, attestation: &Attestation, campaign: &Campaign) -> Option<String> {
        if !matches!(&attestation.claim, Claim::Approval(approval) if approval.method == ApprovalMethod::Envelope) {
            return None;
        }
        match self.policy.envelope.as_ref().filter(|trusted| Some(*trusted) == campaign.policy.envelope.as_ref()) {
            None => Some("it was given by machine, under an envelope that the trusted policy does not have".into()),
            Some(envelope) if envelope.narrow(&campaign.policy.budget) != campaign.policy.budget => {
                Some("its budget is over the envelope's ceilings".into())
            }
            Some(envelope) => campaign.plan.iter().flat_map(|plan| envelope.excess(plan)).next(),
        }
    }

    fn unfit(&self, reviewer: &Reviewer) -> Option<String> {
        let is_named = |(name, digest): &(&ProfileName, &Digest)| {
            let is_it = |named: &Named| named.profile.as_ref().map_or(named.name == **name, |own| own == *digest);
            self.reviewers.is_empty()
                || self.reviewers.iter().any(|named| named.own_prompts == reviewer.own_prompts && is_it(named))
        };
        let seats =
            reviewer.panel.iter().flat_map(|panel| &panel.seats).map(|seat| (&seat.profile, &seat.profile_digest));
        if let Some((name, _)) =
            seats.chain([(&reviewer.profile, &reviewer.profile_digest)]).find(|judge| !is_named(judge))
        {
            Some(format!("its profile `{name}` or its prompts are not those that the policy names"))
        } else if self.policy.review.depth == Depth::Panel && reviewer.panel.is_none() {
            Some("the policy asks for a panel".into())
        } else {
            (self.policy.review.self_review == SelfReview::Forbid && reviewer.self_review)
                .then(|| "the implementer's own profile made it, which the policy forbids".into())
        }
    }

    /// Why a claim that this user made now would not count, if it would not.
    pub fn would_distrust(&self, repo: &Repo, claim: Claim) -> Result<Option<String>> {
        Ok(self.distrust_of(&attested(claim, repo.signer()?)?, true))
    }

    /// How a commit stands that no review covers, if the policy lets it pass so.
    pub(super) fn exempts(&self, is_campaign_work: bool) -> Option<VerifyStatus> {
        let only_campaigns = self.verify.applies_to == Some(trust::AppliesTo::Campaigns);
        (only_campaigns && !is_campaign_work).then_some(VerifyStatus::Unverified)
    }
}

/// The id of a commit's policy directory, or nothing if it has none.
fn policy_id(repo: &Repo, commit: &CommitId) -> Result<String> {
    repo.git(["ls-tree", "--full-tree", "--object-only", commit, POLICY_DIR]).text()
}

pub fn changes_policy(repo: &Repo, change: &Candidate) -> Result<bool> {
    Ok(policy_id(repo, &change.base)? != policy_id(repo, &change.commit)?)
}

/// What an approval of a change of policy binds to: the whole directory before, and after.
pub fn transition(repo: &Repo, from: &CommitId, to: &CommitId) -> Result<Digest> {
    Ok(Digest::of(format!("policy {}\nbecomes {}\n", policy_id(repo, from)?, policy_id(repo, to)?)))
}
