use std::path::PathBuf;

use super::{Session, some_words};
use crate::{
    campaign::steer,
    error::{Exit, Result},
    model::evidence::approval::IntentKind,
    store::campaigns::Purpose,
    sys::files,
};

#[derive(clap::Args)]
#[group(required = true)]
pub struct Args {
    /// The same as --objective
    #[arg(value_parser = some_words)]
    text: Option<String>,
    /// Something more to achieve
    #[arg(long, value_name = "TEXT", value_parser = some_words)]
    objective: Vec<String>,
    /// A rule for all the work from now on, which the final audit checks
    #[arg(long, value_name = "TEXT", value_parser = some_words)]
    constraint: Vec<String>,
    /// Something that could go wrong
    #[arg(long, value_name = "TEXT", value_parser = some_words)]
    risk: Vec<String>,
    /// A point that the final audit must find met
    #[arg(long, value_name = "TEXT", value_parser = some_words)]
    acceptance: Vec<String>,
    /// Anything else that the agents should know
    #[arg(long, value_name = "TEXT", value_parser = some_words)]
    note: Vec<String>,
    /// An outside reviewer's reply to a bundle's review-prompt.md. It becomes a correction task
    #[arg(long, value_name = "FILE", conflicts_with_all = ["text", "objective", "constraint", "risk", "acceptance", "note"])]
    review: Option<PathBuf>,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let (repo, campaign) = (&session.repo, session.campaign(Purpose::Change)?);
    let given = [
        (IntentKind::Objective, args.text.into_iter().chain(args.objective).collect()),
        (IntentKind::Constraint, args.constraint),
        (IntentKind::Risk, args.risk),
        (IntentKind::Acceptance, args.acceptance),
        (IntentKind::Note, args.note),
    ];
    let items = given.into_iter().flat_map(|(kind, texts)| texts.into_iter().map(move |text| (kind, text)));
    Ok(session.print_status(&match args.review {
        Some(file) => steer::correct(repo, campaign, &files::read_text(&file)?, &session.progress)?,
        None => steer::steer(repo, campaign, items.collect(), &session.progress)?,
    }))
}
