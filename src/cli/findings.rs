use super::Session;
use crate::{
    error::{Exit, Result},
    store::campaigns::Purpose,
    view::records::{Findings, ranked},
};

#[derive(clap::Args)]
pub struct Args {
    /// Leave out those that are settled
    #[arg(long)]
    open: bool,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let campaign = session.selected(Purpose::Look)?;
    let all = campaign.iter().flat_map(|campaign| campaign.findings.values());
    let findings = ranked(all.filter(|finding| !args.open || finding.is_open()));
    Ok(session.print(&Findings { findings }, Findings::text))
}
