use schemars::JsonSchema;
use serde::Serialize;

use super::Session;
use crate::{
    engine::tidy::{self, Traces},
    error::{Exit, Result},
    view::upkeep,
};

#[derive(clap::Args)]
pub struct Args {
    /// Purge without being asked
    #[arg(long, short)]
    yes: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Outcome {
    purged: bool,
    traces: Traces,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let traces = tidy::traces(&session.repo)?;
    let purged = session.consent(&upkeep::traces(&traces), "Remove all of this?", args.yes)?;
    if purged {
        tidy::purge(&session.repo, &traces)?;
    }
    let outcome = if purged { "Purged.\n" } else { "Nothing was removed. To go ahead: git autopilot purge --yes\n" };
    session.print(&Outcome { purged, traces }, |_| outcome.into());
    Ok(if purged { Exit::Success } else { Exit::NeedsPerson })
}
