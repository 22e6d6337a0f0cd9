//! Gates on any commit, with the result recorded on its tree.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Observer, bench::Workshop, policy::Sources, preflight};
use crate::{
    config::detect::Project,
    error::Result,
    model::{
        attestation::Claim,
        gate::GateResult,
        ids::{CommitId, TreeId},
        policy::Policy,
    },
    store::attest,
    sys::{git::Repo, process::Cancel},
};

#[derive(Serialize, JsonSchema)]
pub struct Checked {
    pub ok: bool,
    pub commit: CommitId,
    pub tree: TreeId,
    pub gates: Vec<GateResult>,
}

/// `described_by` is the commit that gates and setup are detected in.
pub fn check(
    repo: &Repo,
    sources: &Sources,
    described_by: &CommitId,
    commit: CommitId,
    cached: bool,
    observer: &dyn Observer,
) -> Result<Checked> {
    let policy = sources.resolve(&Project::at(repo, &repo.tree_of(described_by)?)?, &[])?;
    preflight::evidence_key(repo)?;
    let gates = run_gates(repo, &policy, &commit, cached, observer)?;
    attest::witnessed(repo, gates.iter().cloned().map(Claim::Gate).collect())?;
    Ok(Checked { ok: gates.iter().all(|result| result.outcome.is_pass()), tree: repo.tree_of(&commit)?, commit, gates })
}

pub fn run_gates(
    repo: &Repo,
    policy: &Policy,
    commit: &CommitId,
    cached: bool,
    observer: &dyn Observer,
) -> Result<Vec<GateResult>> {
    Cancel::on_signals(|cancel| {
        let shop = Workshop::new(repo, policy, &repo.tree_of(commit)?, cancel, observer)?;
        Ok(shop.bench("gates".into(), |_| {}).gates(&policy.gates, commit, cached)?.results)
    })
}
