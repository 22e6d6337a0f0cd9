//! Lets the checks work on a gate that was red before the change. Its exit status tells nothing, so each run is held
//! against the failures that the change's own run has.

use super::BehaviourCheck;
use crate::{
    error::Result,
    gate::{self, Census},
    model::{evidence::gate_result::GateResult, terms::gate::Gate},
};

impl BehaviourCheck<'_> {
    /// Reports whether a result on the change is one that the work could be accepted on: a pass, or a whole run of a
    /// gate in which tests failed on the base too. Whether those are the same tests is for `accept` to say.
    pub(super) fn may_be_accepted(&self, gate: &Gate, result: &GateResult) -> Result<bool> {
        if result.outcome.is_pass() {
            return Ok(true);
        }
        if !result.names_all_its_failures() || !gate.required || !self.ctx.runtime.policy.gates.contains(gate) {
            return Ok(false);
        }
        if self.ctx.census(gate, &self.base_tree).is_none() {
            self.ctx.gates([gate], &self.change.base, true)?;
        }
        Ok(self.census(gate, &self.base_tree).is_some_and(|census| !census.failing.is_empty()))
    }

    /// Returns what a gate reported on the change, if tests fail there.
    pub(super) fn census_of_red_change(&self, gate: &Gate) -> Option<Census> {
        if !gate::has_failed(&self.ctx.runtime.pool, gate, &self.change.tree) {
            return None;
        }
        self.census(gate, &self.change.tree).filter(|census| !census.failing.is_empty())
    }
}

/// Reports whether a run on a tree that a check has put together fails only what the change fails anyway.
pub(super) fn shows_no_other_failure(run: &GateResult, on_change: &GateResult) -> bool {
    if run.outcome.is_pass() {
        return true;
    }
    on_change.names_all_its_failures() && !run.failures.worse_than(&on_change.failures)
}
