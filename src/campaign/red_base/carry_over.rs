//! Carries a person's waiver over to a new tree: that of failing tests while no other fails, and that of unchecked source.

use crate::{
    check::Checker,
    error::Result,
    model::{
        base::ids::{CommitId, GateName, TreeId},
        campaign::{event::Event, state::Campaign},
        evidence::{
            attestation::{Attestation, Claim},
            gate_result::GateResult,
            waiver::{Waived, Waiver},
        },
    },
    runner::policy,
    store::{attest, ledger::Ledger, own_evidence::OwnEvidence},
    sys::{clock, git::Repo},
    verify::rules::TrustedPolicy,
};

/// Looks for an earlier waiver of each gate and each folder that a person would otherwise be asked about.
pub fn to_the_tip(repo: &Repo, campaign: &Campaign) -> Result<Event> {
    let earlier = EarlierWaivers::read(repo, campaign.trusted_base())?;
    let tree = campaign.tip_tree();
    let mut waivers = Vec::new();
    for (gate, failing_now) in campaign.gates_for_earlier_waivers() {
        let failing_on_base = &campaign.red_on_base[&gate.name].failures.names;
        waivers.extend(earlier.carry_failing_tests(&gate.name, failing_on_base, failing_now, tree)?);
    }
    for unchecked in campaign.unchecked_source_to_ask_about() {
        let language = unchecked.language.clone();
        let waived = Waived::UncheckedSource { language, folders: vec![unchecked.folder.clone()], tree: tree.clone() };
        waivers.extend(earlier.carry(waived, |waiver| waiver.lifts_unchecked(unchecked))?);
    }
    Ok(Event::WaiversCarried { tree: tree.clone(), waivers })
}

/// Files a waiver for each of `results` that fails only waived tests which fail on `target` too. The results are those
/// of the campaign's work on top of `target`. Returns the campaign with these waivers, to judge that tree by.
pub fn to_a_moved_target(
    checker: &Checker,
    campaign: &Campaign,
    target: &CommitId,
    results: &[GateResult],
) -> Result<Campaign> {
    let mut with_waivers = campaign.clone();
    let mut policy = policy::revealed(&campaign.policy);
    let red_gates: Vec<&GateResult> = results.iter().filter(|result| result.names_all_its_failures()).collect();
    policy.gates.retain(|gate| {
        gate.required && !campaign.is_to_be_made_green(gate) && red_gates.iter().any(|red| red.gate == gate.name)
    });
    if policy.gates.is_empty() {
        return Ok(with_waivers);
    }

    checker.observer.notice("the red gates run without the campaign's work too, to see what failed before it");
    let earlier = EarlierWaivers::read(checker.repo, target)?;
    for before in checker.gates(&policy, target)? {
        let Some(now) = red_gates.iter().find(|red| red.gate == before.gate) else { continue };
        if !before.names_all_its_failures() || now.failures.worse_than(&before.failures) {
            continue;
        }
        let failing = &now.failures.names;
        if let Some(waiver) = earlier.carry_failing_tests(&now.gate, failing, failing, &now.tree)? {
            attest::witnessed(checker.repo, vec![Claim::Waiver(waiver.clone())])?;
            checker.observer.notice(&waiver.to_string());
            with_waivers.waivers.push(waiver);
        }
    }
    Ok(with_waivers)
}

/// The waivers on file, and what decides whose word counts.
struct EarlierWaivers<'a> {
    repo: &'a Repo,
    ledger: Ledger,
    own_evidence: OwnEvidence,
    policy: Option<TrustedPolicy>,
}

impl<'a> EarlierWaivers<'a> {
    /// `trusted` is a commit that the work has not touched.
    fn read(repo: &'a Repo, trusted: &CommitId) -> Result<Self> {
        Ok(Self {
            repo,
            ledger: Ledger::local(repo)?,
            own_evidence: OwnEvidence::read(repo)?,
            policy: TrustedPolicy::at(repo, trusted)?,
        })
    }

    /// Makes a waiver of `failing` on `tree`, if a person has waived all of `needed` in a gate of this name.
    fn carry_failing_tests(
        &self,
        gate: &GateName,
        needed: &[String],
        failing: &[String],
        tree: &TreeId,
    ) -> Result<Option<Waiver>> {
        let waived = Waived::Gate { gate: gate.clone(), tree: tree.clone(), failing: failing.to_vec() };
        self.carry(waived, |waiver| waiver.names_tests_of_gate(gate, needed))
    }

    /// Makes a waiver of `waived`, if a person's own waiver counts and is one that `covers_it`.
    fn carry(&self, waived: Waived, covers_it: impl Fn(&Waiver) -> bool) -> Result<Option<Waiver>> {
        let mut candidates = Vec::new();
        for attestation in &self.ledger.entries {
            if let Claim::Waiver(waiver) = &attestation.claim
                && waiver.carried_from.is_none()
                && covers_it(waiver)
            {
                candidates.push((waiver, attestation));
            }
        }
        candidates.sort_by_key(|(waiver, _)| waiver.at);

        for (waiver, attestation) in candidates.into_iter().rev() {
            let carried = waiver.carried_over(waived.clone(), clock::new_id(), clock::now());
            if self.counts(waiver, attestation, &carried)? {
                return Ok(Some(carried));
            }
        }
        Ok(None)
    }

    /// This clone signs the new waiver, so it must never make a word count for more than it did.
    fn counts(&self, earlier: &Waiver, attestation: &Attestation, carried: &Waiver) -> Result<bool> {
        let was_made_here = self.own_evidence.holds(attestation);
        if was_made_here && earlier.by == *self.repo.person()? {
            return Ok(true);
        }
        let Some(policy) = &self.policy else { return Ok(false) };
        let is_vouched_for = was_made_here || policy.is_signed(attestation);
        if !is_vouched_for || policy.distrust(attestation).is_some() {
            return Ok(false);
        }
        // A waiver that `verify` will refuse is no help, so the question stays for someone who may answer it.
        Ok(policy.would_distrust(self.repo, Claim::Waiver(carried.clone()))?.is_none())
    }
}
