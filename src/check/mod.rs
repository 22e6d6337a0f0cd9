//! The checks on a change, and the `check` command, which records their results on its tree and its diff.

pub mod behaviour;
mod disguises;
pub mod inspect;
pub mod passing_tests;
pub mod pipeline;
pub mod range;
pub mod text;

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;

use self::{
    inspect::Inspector,
    pipeline::Observations,
    range::{CommitAllowance, RangeSubject},
};
use crate::{
    config::detect::Project,
    error::Result,
    model::{
        base::{
            diff::Candidate,
            ids::{CommitId, GateName, TreeId},
        },
        evidence::{
            accept::{Evidence, FlagEvidence, GateEvidence, Part, Requirement, reasons_against},
            allowance::Allowance,
            attestation::Claim,
            finding::Finding,
            flag::{self, Flag, Inspection},
            gate_result::GateResult,
        },
        terms::{gate::Stage, policy::Policy},
    },
    runner::{
        Observer,
        context::{Runtime, StepContext},
        policy::PolicySources,
        preflight,
    },
    store::{attest, ledger::Ledger},
    sys::{cancel::Cancel, git::Repo, redact::Redactor},
};

#[derive(Serialize, JsonSchema)]
pub struct Checked {
    pub ok: bool,
    /// What the commit was compared with. Null for a first commit.
    pub base: Option<CommitId>,
    pub commit: CommitId,
    pub tree: TreeId,
    pub gates: Vec<GateResult>,
    /// The gates whose outcome does not count.
    pub advisory: Vec<GateName>,
    /// What the integrity checks hold against the change.
    pub findings: Vec<Finding>,
}

/// The gates that a check is to run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gates {
    All,
    Fast,
    None,
}

/// Runs gates outside a campaign.
pub struct Checker<'a> {
    pub repo: &'a Repo,
    /// Says whether a pass that this machine has seen on the same tree is enough.
    pub cached: bool,
    pub observer: &'a dyn Observer,
}

impl Checker<'_> {
    /// `described_by` is the commit that gates and setup are detected in. A first commit has no `change`.
    pub fn check(
        &self,
        sources: &PolicySources,
        described_by: &CommitId,
        commit: CommitId,
        change: Option<Candidate>,
        gates: Gates,
    ) -> Result<Checked> {
        let repo = self.repo;
        let project = Project::at(repo, &repo.tree_of(described_by)?)?;
        let whole_policy = match gates {
            Gates::None => sources.for_reading(&project, &[])?,
            Gates::All | Gates::Fast => sources.resolve(&project, &[])?,
        };
        preflight::evidence_key(repo)?;
        // The change is read against every gate, also against those that are not run now.
        let mut policy = whole_policy.clone();
        policy.gates.retain(|gate| gates == Gates::All || gate.stage == Stage::Fast);

        let Observations { flags: standing, results } = match (&change, gates) {
            (Some(change), Gates::None) => check_and_file(repo, &whole_policy, change, None, self.cached)?,
            (Some(change), Gates::All | Gates::Fast) => self.in_context("gates", &policy, &commit, |ctx| {
                check_and_file(repo, &whole_policy, change, Some(ctx), self.cached)
            })?,
            (None, Gates::None) => Observations { flags: Vec::new(), results: None },
            (None, Gates::All | Gates::Fast) => {
                Observations { flags: Vec::new(), results: Some(self.gates(&policy, &commit)?) }
            }
        };
        let tree = repo.tree_of(&commit)?;
        let ok = is_acceptable(&policy, &tree, &standing, results.as_deref());
        let results = results.unwrap_or_default();
        attest::witnessed(repo, results.iter().cloned().map(Claim::Gate).collect())?;

        let findings = match &change {
            Some(change) => flag::findings(&standing, &change.diff.hash, None),
            None => Vec::new(),
        };
        let advisory = policy.gates.iter().filter(|gate| !gate.required).map(|gate| gate.name.clone()).collect();
        Ok(Checked { ok, base: change.map(|change| change.base), commit, tree, gates: results, advisory, findings })
    }

    /// Runs a policy's gates on a commit, and nothing else.
    pub fn gates(&self, policy: &Policy, commit: &CommitId) -> Result<Vec<GateResult>> {
        self.in_context("gates", policy, commit, |ctx| Ok(ctx.gates(&policy.gates, commit, self.cached)?.results))
    }

    /// Does the work in a context that can run the policy's gates, and that a signal cancels.
    /// The label starts its lines of progress.
    pub fn in_context<T>(
        &self,
        label: &str,
        policy: &Policy,
        commit: &CommitId,
        work: impl FnOnce(&StepContext) -> Result<T>,
    ) -> Result<T> {
        Cancel::on_signals(|cancel| {
            let runtime = Runtime::new(self.repo, policy, &self.repo.tree_of(commit)?, None, cancel, self.observer)?;
            work(&runtime.step_context(label))
        })
    }
}

/// Returns the findings that stand against a change made by hand, without running anything.
pub fn findings_from_reading(repo: &Repo, policy: &Policy, change: &Candidate) -> Result<Vec<Finding>> {
    let standing = check_and_file(repo, policy, change, None, true)?.flags;
    Ok(flag::findings(&standing, &change.diff.hash, None))
}

/// Checks a change made by hand, and keeps only the flags that stand. It files those, so that they can be looked up
/// and waived.
fn check_and_file(
    repo: &Repo,
    policy: &Policy,
    change: &Candidate,
    ctx: Option<&StepContext>,
    use_cache: bool,
) -> Result<Observations> {
    let ledger = Ledger::local(repo)?;
    let waivers = ledger.waivers();
    let earlier_checks = ledger.inspections().filter(|inspection| inspection.diff_hash == change.diff.hash);
    let mut subject = RangeSubject {
        inspector: Inspector {
            repo,
            policy,
            extra_gates: &[],
            redactor: &Redactor::for_workspace(repo, &policy.workspace),
        },
        change,
        waivers: &waivers,
        allowance_of: &|_, commit| CommitAllowance::claimed(repo, commit, &waivers),
        squashes: &HashMap::new(),
        stored_flags: earlier_checks.flat_map(|inspection| inspection.flags.clone()).collect(),
        use_cache,
    };
    let Observations { flags, results } = pipeline::check(&mut subject, ctx)?;
    let standing = subject.standing(flags)?;

    if !standing.is_empty() {
        let inspection = Inspection {
            diff_hash: change.diff.hash.clone(),
            base_tree: repo.tree_of(&change.base)?,
            tree: change.tree.clone(),
            flags: standing.clone(),
        };
        attest::witnessed(repo, vec![Claim::Inspection(inspection)])?;
    }
    Ok(Observations { flags: standing, results })
}

fn is_acceptable(policy: &Policy, tree: &TreeId, standing: &[Flag], results: Option<&[GateResult]>) -> bool {
    let gates = match results {
        Some(results) => Part::Judged(GateEvidence {
            tree,
            required: policy.gates.iter().map(|gate| Requirement::to_pass(gate, &policy.workspace)).collect(),
            results,
            // `check` says what the gates do. A waiver of a red gate is for `verify` to weigh.
            waivers: &[],
        }),
        None => Part::LeftOut,
    };
    let evidence = Evidence {
        // A change made by hand has no plan, and `review` is a command of its own.
        plan_is_approved: Part::LeftOut,
        examples: Part::LeftOut,
        review: Part::LeftOut,
        // Whatever was allowed has been taken out of these flags already.
        flags: Part::Judged(FlagEvidence { found: Some(standing), allowance: Allowance::of_waivers(&[]) }),
        gates,
    };
    reasons_against(&evidence).is_empty()
}
