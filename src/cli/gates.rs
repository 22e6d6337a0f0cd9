use super::Session;
use crate::{
    error::{Exit, Result},
    gate_audit,
    runner::{Observer, preflight},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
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
    let probe =
        matches!(args.action, Some(Action::Audit { probe: true })).then_some(&session.progress as &dyn Observer);
    let mut audit = gate_audit::audit(&session.repo, &session.sources(None)?, probe)?;
    if let Some(Action::Maintain { apply: true }) = args.action {
        preflight::as_a_person(&session.repo)?;
        gate_audit::apply(&session.repo, &mut audit)?;
    }
    session.print(&audit, gate_audit::text::audit);
    Ok(match args.action {
        None | Some(Action::Maintain { apply: false }) => Exit::Success,
        Some(_) => Exit::verdict(audit.ok),
    })
}
