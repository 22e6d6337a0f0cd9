//! Tells a gate in which a few tests fail from one in which nothing works.

use crate::{
    error::Result,
    model::{base::ids::CommitId, terms::gate::Gate},
    runner::context::StepContext,
};

const GO_FLAGS: &str = "GOFLAGS";

/// Reports whether any test passed when the gate last ran on a commit.
pub fn are_any(ctx: &StepContext, gate: &Gate, commit: &CommitId) -> Result<bool> {
    let tree = ctx.runtime.repo.tree_of(commit)?;
    let mut census = ctx.census(gate, &tree).flatten();
    if census.as_ref().is_some_and(|census| census.by_package) {
        let verbose = listing_go_tests(gate);
        ctx.progress("listing the tests that run");
        ctx.passes_against_expectation(&verbose, commit)?;
        census = ctx.census(&verbose, &tree).flatten();
    }
    Ok(census.is_some_and(|census| census.some_test_passed()))
}

/// Plain `go test` names only the tests that fail. Returns the gate with the flag that has it name them all.
pub(super) fn listing_go_tests(gate: &Gate) -> Gate {
    let own_flags = gate.env.get(GO_FLAGS).cloned().or_else(|| std::env::var(GO_FLAGS).ok()).unwrap_or_default();
    let mut verbose = gate.clone();
    verbose.env.insert(GO_FLAGS.into(), format!("{own_flags} -v"));
    verbose
}
