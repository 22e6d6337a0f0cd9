//! Whose word a trusted policy takes: which signers, workers, approvers and reviewers count.

use super::rules::{NamedReviewer, TrustedPolicy};
use crate::{
    config::trust::{Demand, SIGNERS_FILE, Unsigned},
    error::Result,
    model::{
        base::{
            ids::{Digest, ProfileName},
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
            policy::{Depth, SelfReview},
            remote::RemoteRun,
        },
    },
    store::attest::attested,
    sys::{
        git::Repo,
        sign::{self, SignatureStatus},
    },
};

impl TrustedPolicy {
    /// Reports whether an allowed signer signed it or, for a gate that ran elsewhere, a worker that the policy names.
    pub fn is_signed(&self, attestation: &Attestation) -> bool {
        match remote_gate_in(attestation) {
            Some((result, remote)) => self.is_by_a_named_worker(result, remote, attestation),
            None => !self.signers.is_empty() && self.has_an_allowed_signature(attestation),
        }
    }

    /// Says why an attestation does not count, or returns `None` if it does.
    pub fn distrust(&self, attestation: &Attestation) -> Option<String> {
        self.distrust_of(attestation, self.own_evidence.holds(attestation))
    }

    /// Says why a claim that this user made now would not count, or returns `None` if it would.
    pub fn would_distrust(&self, repo: &Repo, claim: Claim) -> Result<Option<String>> {
        let attestation = attested(claim, repo.signer()?)?;
        Ok(self.distrust_of(&attestation, true))
    }

    /// Says why an approval by machine does not hold under this policy's envelope, or returns `None` if it does.
    pub(super) fn beyond_envelope(&self, attestation: &Attestation, campaign: &Campaign) -> Option<String> {
        if !matches!(&attestation.claim, Claim::Approval(approval) if approval.method == ApprovalMethod::Envelope) {
            return None;
        }
        let envelope = match &self.policy.envelope {
            Some(trusted) if campaign.policy.envelope.as_ref() == Some(trusted) => trusted,
            _ => {
                return Some("it was given by machine, under an envelope that the trusted policy does not have".into());
            }
        };
        if envelope.narrow(&campaign.policy.budget) != campaign.policy.budget {
            return Some("its budget is over the envelope's ceilings".into());
        }
        envelope.excess(campaign.plan.as_ref()?).into_iter().next()
    }

    fn distrust_of(&self, attestation: &Attestation, is_own: bool) -> Option<String> {
        if let Some((_, remote)) = remote_gate_in(attestation) {
            return self.distrust_of_worker(attestation, remote, is_own);
        }
        if let Some(why) = self.distrust_of_signer(attestation) {
            return Some(why);
        }
        if let Claim::Review(review) = &attestation.claim
            && let Some(why) = self.distrust_of_reviewer(&review.reviewer)
        {
            return Some(why);
        }
        if is_own || self.accepts_unsigned() || self.is_signed(attestation) {
            return None;
        }
        let rerun = if attestation.claim.is_note() { "repeat the gates with --rerun; " } else { "" };
        Some(format!(
            "this clone did not make it, and no key in {SIGNERS_FILE} signed it. The ways on: {rerun}make it again \
             here; have its author run `git autopilot init`, commit that and make it again; \
             or commit verify.unsigned = \"accept\""
        ))
    }

    fn distrust_of_worker(&self, attestation: &Attestation, remote: &RemoteRun, is_own: bool) -> Option<String> {
        if self.is_signed(attestation) {
            return None;
        }
        // This clone checked the worker's key against the user's own config when the result came.
        let was_checked_here = is_own && remote.signature.is_some();
        let is_believed = self.accepts_unsigned() && remote.worker_key.is_some();
        if (was_checked_here || is_believed) && !self.verify.demands(Demand::Signatures) {
            return None;
        }
        Some(format!("its worker, {}, has no key in jobs.worker_keys", remote.worker))
    }

    /// Checks the signature where one is needed, and that a person's decision was made by an approver.
    fn distrust_of_signer(&self, attestation: &Attestation) -> Option<String> {
        let person = deciding_person(&attestation.claim);
        let approvers = match person {
            Some(_) => self.verify.approvers.as_ref(),
            None => None,
        };
        let can_check_approvers = approvers.is_some() && !self.signers.is_empty();
        let needs_signature = self.verify.demands(Demand::Signatures) || can_check_approvers;
        let identities = match self.signers.signature_status(attestation) {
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
        if let Some(approvers) = approvers
            && !identities.iter().any(|identity| approvers.contains(identity))
        {
            return Some(format!("{} is not an approver", join(identities)));
        }
        None
    }

    fn distrust_of_reviewer(&self, reviewer: &Reviewer) -> Option<String> {
        let mut profiles = Vec::new();
        for seat in reviewer.panel.iter().flat_map(|panel| &panel.seats) {
            profiles.push((&seat.profile, &seat.profile_digest));
        }
        profiles.push((&reviewer.profile, &reviewer.profile_digest));
        for (name, digest) in profiles {
            let is_named = self.reviewers.iter().any(|named| named.matches(name, digest, &reviewer.own_prompts));
            if !is_named && !self.reviewers.is_empty() {
                return Some(format!("its profile `{name}` or its prompts are not those that the policy names"));
            }
        }
        if self.policy.review.depth == Depth::Panel && reviewer.panel.is_none() {
            return Some("the policy asks for a panel".into());
        }
        if self.policy.review.self_review == SelfReview::Forbid && reviewer.self_review {
            return Some("the implementer's own profile made it, which the policy forbids".into());
        }
        None
    }

    fn is_by_a_named_worker(&self, result: &GateResult, remote: &RemoteRun, attestation: &Attestation) -> bool {
        let worker_key = match &remote.signature {
            Some(signature) => sign::signed_by(signature, result.as_its_worker_signs().as_bytes()),
            // In a record of an earlier version, the submitter signed for the key that it had seen.
            None if self.has_an_allowed_signature(attestation) => remote.worker_key.clone(),
            None => None,
        };
        let Some(worker_key) = worker_key else { return false };
        let mut named_keys = self.policy.jobs.worker_keys.iter().flatten().cloned().chain(self.signers.fingerprints());
        named_keys.any(|named| named == worker_key)
    }

    fn has_an_allowed_signature(&self, attestation: &Attestation) -> bool {
        matches!(self.signers.signature_status(attestation), SignatureStatus::Allowed(_))
    }

    fn accepts_unsigned(&self) -> bool {
        self.verify.unsigned == Some(Unsigned::Accept)
    }
}

impl NamedReviewer {
    fn matches(&self, name: &ProfileName, digest: &Digest, own_prompts: &Option<Digest>) -> bool {
        let is_the_profile = match &self.profile {
            Some(named_digest) => named_digest == digest,
            None => self.name == *name,
        };
        is_the_profile && self.own_prompts == *own_prompts
    }
}

fn remote_gate_in(attestation: &Attestation) -> Option<(&GateResult, &RemoteRun)> {
    let Claim::Gate(result) = &attestation.claim else { return None };
    Some((result, result.remote.as_deref()?))
}

/// Returns the person whose decision a claim records.
fn deciding_person(claim: &Claim) -> Option<&Person> {
    match claim {
        Claim::Waiver(waiver) => Some(&waiver.by),
        // The envelope is its authority, and `beyond_envelope` checks that.
        Claim::Approval(approval) if approval.method == ApprovalMethod::Envelope => None,
        Claim::Approval(approval) => Some(&approval.by),
        Claim::PolicyApproval(approval) => Some(&approval.by),
        Claim::Gate(_)
        | Claim::Landing(_)
        | Claim::Review(_)
        | Claim::Examination(_)
        | Claim::Inspection(_)
        | Claim::Knowledge(_) => None,
    }
}
