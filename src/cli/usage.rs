use super::Session;
use crate::{
    error::{Exit, Result},
    model::base::text::pretty,
    store::campaigns::{self, Purpose},
    usage,
};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Count afresh from the agents' raw output, where this machine has it
    #[arg(long)]
    from_logs: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let history = campaigns::history(&session.repo, session.campaign(Purpose::Look)?.id())?;
    let logs = args.from_logs.then(|| session.repo.state_dir()).transpose()?;
    Ok(session.page(&usage::account(&history, logs.as_deref()), |account| match args.format {
        Format::Text => usage::text::text(account),
        Format::Markdown => usage::text::markdown(account),
        Format::Json => pretty(&account),
    }))
}
