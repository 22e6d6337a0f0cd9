use super::Session;
use crate::{
    engine::accept::{Choice, accept},
    error::{Exit, Result},
    store::campaigns::Purpose,
};

#[derive(clap::Args)]
pub struct Args {
    /// Make one commit of the whole campaign
    #[arg(long)]
    squash: bool,
    /// The branch to bring it into [default: the one that it started on]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
}

pub fn run(session: &Session, Args { squash, into }: Args) -> Result<Exit> {
    let id = session.campaign(Purpose::Change)?.origin.id;
    Ok(session.print_status(&accept(&session.repo, &id, Choice { into, squash }, &session.progress)?))
}
