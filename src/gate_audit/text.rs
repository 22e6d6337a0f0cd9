//! The gates and their audit, as text.

use super::{Audit, Audited};
use crate::{
    config::FILE,
    model::terms::gate::{Gate, Stage},
    page::Page,
};

/// How a gate differs from an ordinary one.
pub fn traits(gate: &Gate) -> String {
    let traits = [
        (gate.stage == Stage::Final, "final"),
        (!gate.required, "advisory"),
        (!gate.network, "offline"),
        (gate.min_should.is_some(), "scored"),
    ];
    let place = gate.runs_on.map(|class| format!(" [runs on {class}]"));
    traits.iter().filter(|(has, _)| *has).map(|(_, word)| format!(" [{word}]")).chain(place).collect()
}

pub fn audit(audit: &Audit) -> String {
    let mut page = Page::default();
    for Audited { gate, status, detail, mend } in &audit.gates {
        page.heading(format!("Gate {}{}: {}", gate.name, traits(gate), status.to_string().replace('_', " ")));
        page.field(1, "runs", gate.line()).field(1, "why", detail);
        page.field(
            1,
            if audit.applied { "now runs" } else { "mend" },
            mend.as_ref().map(Gate::line).unwrap_or_default(),
        );
    }
    if audit.applied {
        page.heading(format!("Wrote {FILE}. Read the change, and commit it."));
    } else if audit.gates.iter().any(|audited| audited.mend.is_some()) {
        page.heading("`git autopilot gates maintain --apply` writes those mends.");
    } else if !audit.ok {
        page.heading(format!("Detection has no mend for that. Edit {FILE}, or what the gate runs."));
    }
    page.finish()
}
