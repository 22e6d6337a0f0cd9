//! `gates` lists, tries, audits and mends the gates.

use super::Session;
use crate::{
    error::{Exit, Result},
    gate_audit,
    runner::{Observer, preflight},
    trial::{self, report::TrialReport},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Run the detected gates, and have an agent look for others if they do not work or are in doubt
    Try,
    /// Find gates that cannot fail, cannot run, or are missing
    Audit {
        /// Also run each gate on code that was broken on purpose
        #[arg(long)]
        probe: bool,
    },
    /// Show how detection would mend those gates
    Maintain {
        /// Write the mends into .autopilot/config.toml
        #[arg(long)]
        apply: bool,
    },
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    if let Some(Action::Try) = args.action {
        let report = trial::on_head(&session.repo, &session.sources(None)?, &session.progress)?;
        session.print(&report, TrialReport::text);
        return Ok(Exit::verdict(report.ok));
    }
    let probe_observer: Option<&dyn Observer> = match args.action {
        Some(Action::Audit { probe: true }) => Some(&session.progress),
        _ => None,
    };
    let mut audit = gate_audit::audit(&session.repo, &session.sources(None)?, probe_observer)?;
    if let Some(Action::Maintain { apply: true }) = args.action {
        preflight::require_a_person(&session.repo)?;
        gate_audit::apply(&session.repo, &mut audit)?;
    }
    session.print(&audit, gate_audit::text::audit);

    // Listing the gates or the possible mends gives no verdict.
    match args.action {
        None | Some(Action::Maintain { apply: false }) => Ok(Exit::Success),
        Some(_) => Ok(Exit::verdict(audit.ok)),
    }
}
