//! Gates and integrity checks on any change, with the results recorded on its tree and its diff.

pub mod behaviour;
pub mod text;

use schemars::JsonSchema;
use serde::Serialize;

use self::behaviour::BehaviourCheck;
use crate::{
    config::detect::Project,
    error::Result,
    model::{
        base::{
            diff::Candidate,
            ids::{CommitId, GateName, TreeId},
        },
        evidence::{
            attestation::Claim,
            finding::Finding,
            flag::{self, Flag, FlagKind, Inspection},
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
    sys::{
        cancel::Cancel,
        git::{Commit, Repo},
        redact::Redactor,
    },
    verify::{
        Rerun,
        inspect::Inspector,
        range_flags::{CommitAllowance, RangeFlags},
    },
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gates {
    All,
    Fast,
    None,
}

/// Runs gates outside a campaign.
pub struct Checker<'a> {
    pub repo: &'a Repo,
    /// Whether a pass that this machine has seen on the same tree is enough.
    pub cached: bool,
    pub observer: &'a dyn Observer,
}

impl Checker<'_> {
    /// `described_by` is the commit that gates and setup are detected in. A first commit is no `change`.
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
        let mut policy =
            if gates == Gates::None { sources.for_reading(&project, &[])? } else { sources.resolve(&project, &[])? };
        preflight::evidence_key(repo)?;
        let all = policy.clone();
        policy.gates.retain(|gate| gates == Gates::All || gate.stage == Stage::Fast);
        let mut results = Vec::new();
        let findings = match &change {
            Some(change) => inspect(repo, &all, change, |range_flags| {
                let flags;
                (results, flags) =
                    if gates == Gates::None { Default::default() } else { self.with_behaviour(&policy, range_flags)? };
                Ok(flags)
            })?,
            None if gates == Gates::None => Vec::new(),
            None => self.gates(&policy, &commit).map(|ran| results = ran).map(|()| Vec::new())?,
        };
        attest::witnessed(repo, results.iter().cloned().map(Claim::Gate).collect())?;
        let advisory: Vec<GateName> =
            policy.gates.iter().filter(|gate| !gate.required).map(|gate| gate.name.clone()).collect();
        let ok = findings.is_empty()
            && results.iter().all(|result| result.outcome.is_pass() || advisory.contains(&result.gate));
        Ok(Checked {
            ok,
            base: change.map(|change| change.base),
            tree: repo.tree_of(&commit)?,
            commit,
            gates: results,
            advisory,
            findings,
        })
    }

    fn at_a_bench<T>(
        &self,
        policy: &Policy,
        commit: &CommitId,
        work: impl FnOnce(&StepContext) -> Result<T>,
    ) -> Result<T> {
        Cancel::on_signals(|cancel| {
            let runtime = Runtime::new(self.repo, policy, &self.repo.tree_of(commit)?, None, cancel, self.observer)?;
            work(&runtime.step_context("gates"))
        })
    }
}

impl Rerun for Checker<'_> {
    fn gates(&self, policy: &Policy, commit: &CommitId) -> Result<Vec<GateResult>> {
        self.at_a_bench(policy, commit, |ctx| Ok(ctx.gates(&policy.gates, commit, self.cached)?.results))
    }

    fn with_behaviour(&self, policy: &Policy, range_flags: &RangeFlags) -> Result<(Vec<GateResult>, Vec<Flag>)> {
        let change = range_flags.change;
        let any_changed = range_flags.flags()?.iter().any(|flag| flag.kind == FlagKind::TestBent);
        self.at_a_bench(policy, &change.commit, |ctx| {
            let mut results = ctx.gates(&policy.gates, &change.commit, self.cached)?.results;
            let is_cleared = |file: &_| range_flags.clears(FlagKind::TestBent, file);
            let flags = BehaviourCheck::new(ctx, change)?.compare(&mut results, &is_cleared, any_changed)?;
            Ok((results, flags))
        })
    }
}

/// The findings that stand against a change made by hand. They are filed, so that they can be looked up and waived.
/// `run` adds what running it shows.
pub fn inspect(
    repo: &Repo,
    policy: &Policy,
    change: &Candidate,
    run: impl FnOnce(&RangeFlags) -> Result<Vec<Flag>>,
) -> Result<Vec<Finding>> {
    let (ledger, redactor) = (Ledger::local(repo)?, &Redactor::for_workspace(repo, &policy.workspace));
    let waivers = &ledger.waivers();
    let allowance = |_: &CommitId, commit: &Commit| CommitAllowance::claimed(repo, commit, waivers);
    let range_flags = RangeFlags {
        inspector: Inspector { repo, policy, extra_gates: &[], redactor },
        change,
        waivers,
        allowance: &allowance,
    };
    let mut flags = [range_flags.flags()?, run(&range_flags)?].concat();
    // Asking again does not shake off what a run once showed.
    let earlier =
        ledger.inspections().filter(|earlier| earlier.diff_hash == change.diff.hash).flat_map(|earlier| &earlier.flags);
    for flag in earlier.filter(|flag| flag.kind == FlagKind::TestLost) {
        flags.extend((!flags.contains(flag)).then(|| flag.clone()));
    }
    let flags = range_flags.standing(flags)?;
    let findings = flag::findings(&flags, &change.diff.hash, None);
    let (diff_hash, base_tree, tree) = (change.diff.hash.clone(), repo.tree_of(&change.base)?, change.tree.clone());
    let filed = (!flags.is_empty()).then_some(Claim::Inspection(Inspection { diff_hash, base_tree, tree, flags }));
    attest::witnessed(repo, Vec::from_iter(filed))?;
    Ok(findings)
}
