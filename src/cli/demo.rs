//! `demo` runs a scripted campaign in a new repository.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Session, arguments::Options, run};
use crate::{
    agent::demo::GOAL,
    campaign::{
        amendment::Amendment,
        open::{self, NewCampaign},
    },
    error::{Exit, Result},
    model::terms::run_limits::RunLimits,
    runner::Observer,
    setup::{self, demo},
    status::Status,
    sys::git::Repo,
};

#[derive(clap::Args)]
pub struct Args {
    /// Where to make the repository [default: a new temporary directory]
    #[arg(value_name = "DIR")]
    place: Option<PathBuf>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Outcome")]
pub struct DemoOutput {
    directory: String,
    #[serde(flatten)]
    status: Status,
}

pub fn run(options: Options, args: Args) -> Result<Exit> {
    let directory = demo::create(args.place.as_deref())?;
    let session = &Session::new(Repo::at(&directory)?, options);
    session.progress.notice("this demo is scripted: a built-in script plays every agent, and no model is called");

    let new_campaign = NewCampaign { goal: GOAL.into(), ..NewCampaign::default() };
    let amendment = Amendment { approves_in_advance: true, ..Amendment::default() };
    let log = open::create(&session.repo, new_campaign, amendment, &session.progress)?;
    let campaign = run::drive_with_approvals(session, log, RunLimits::default())?;

    // The tour takes the place of the decision and the next steps.
    let status = Status { decision: None, next: Vec::new(), ..session.status(&campaign) };
    let output = DemoOutput { directory: directory.display().to_string(), status };
    session.print(&output, |output| {
        format!("\n{}\n{}", output.status.text(), setup::text::demo_tour(&directory, &campaign))
    });
    Ok(campaign.exit())
}
