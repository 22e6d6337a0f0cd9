//! What a judge is told of the gates.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    error::Result,
    model::{
        base::ids::TreeId,
        evidence::{attestation::Claim, gate_result::GateResult},
    },
    store::{notes, own_evidence::OwnEvidence},
    sys::git::Repo,
};

/// A gate's output is private and a judge's words are published, so only the outcome is given.
pub fn describe(results: &[GateResult]) -> Vec<Value> {
    let mut gates = Vec::new();
    for GateResult { gate, command, outcome, tests, .. } in results {
        gates.push(json!({ "name": gate, "command": command, "outcome": outcome, "tests": tests }));
    }
    gates
}

/// Returns the latest result of each gate on a tree. The judge relies on them, so another clone's are left out.
pub(super) fn seen_here(repo: &Repo, tree: &TreeId) -> Result<Vec<GateResult>> {
    let own_evidence = OwnEvidence::read(repo)?;
    let mut results = Vec::new();
    for attestation in notes::on(repo, tree)? {
        if own_evidence.holds(&attestation)
            && let Claim::Gate(result) = attestation.claim
        {
            results.push(result);
        }
    }
    results.sort_by_key(|result| result.at);

    let mut latest = BTreeMap::new();
    for result in results {
        latest.insert(result.gate.clone(), result);
    }
    Ok(latest.into_values().collect())
}
