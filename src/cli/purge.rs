use schemars::JsonSchema;
use serde::Serialize;

use super::Session;
use crate::{
    error::{Exit, Result},
    setup::{
        self,
        purge::{self, Traces},
    },
};

#[derive(clap::Args)]
pub struct Args {
    /// Purge without being asked
    #[arg(long, short)]
    yes: bool,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Outcome")]
pub struct PurgeOutput {
    purged: bool,
    traces: Traces,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let traces = purge::traces(&session.repo)?;
    let purged = session.consent(&setup::text::traces(&traces), "Remove all of this?", args.yes)?;
    if purged {
        purge::purge(&session.repo, &traces)?;
    }
    let outcome = if purged { "Purged.\n" } else { "Nothing was removed. To go ahead: git autopilot purge --yes\n" };
    session.print(&PurgeOutput { purged, traces }, |_| outcome.into());
    Ok(if purged { Exit::Success } else { Exit::NeedsPerson })
}
