use super::Session;
use crate::{
    engine::init::init,
    error::{Exit, Result},
    view::setup,
};

#[derive(clap::Args)]
pub struct Args {
    /// Also copy the prompts out, for editing
    #[arg(long)]
    prompts: bool,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    Ok(session.print(&init(&session.repo, args.prompts)?, setup::initialized))
}
