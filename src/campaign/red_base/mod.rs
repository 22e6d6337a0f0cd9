//! The work around gates that fail before any change. `model/campaign/red_base.rs` has the rules.

pub mod carry_over;

use std::collections::BTreeMap;

use crate::{
    check::passing_tests,
    error::Result,
    model::{
        campaign::{event::Event, red_base::BaseFailure, state::Campaign},
        evidence::gate_result::GateResult,
    },
    runner::context::StepContext,
};

/// Returns the event that records the red gates among the results of a baseline. There is none once work has landed,
/// or if it would say nothing new.
pub fn record(ctx: &StepContext, campaign: &Campaign, results: &[GateResult]) -> Result<Option<Event>> {
    if campaign.whole.is_some() {
        return Ok(None);
    }
    let mut gates = BTreeMap::new();
    for gate in campaign.policy.gates.iter().filter(|gate| gate.required) {
        let Some(result) = results.iter().find(|result| result.gate == gate.name) else { continue };
        if result.outcome.is_pass() {
            continue;
        }
        // A score can fall while the same tests fail.
        let is_comparable = result.names_all_its_failures()
            && gate.min_should.is_none()
            && passing_tests::are_any(ctx, gate, campaign.tip())?;
        gates.insert(gate.name.clone(), BaseFailure { failures: result.failures.clone(), is_comparable });
    }
    if gates == campaign.red_on_base { Ok(None) } else { Ok(Some(Event::RedOnBase { gates })) }
}
