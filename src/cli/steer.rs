//! `steer` adds instructions to a campaign that is under way.

use std::path::PathBuf;

use super::{Session, values::non_empty_text};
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
    #[arg(value_parser = non_empty_text)]
    text: Option<String>,
    /// Something more to achieve
    #[arg(long, value_name = "TEXT", value_parser = non_empty_text)]
    objective: Vec<String>,
    /// A rule for all the work from now on, which the final audit checks
    #[arg(long, value_name = "TEXT", value_parser = non_empty_text)]
    constraint: Vec<String>,
    /// Something that could go wrong
    #[arg(long, value_name = "TEXT", value_parser = non_empty_text)]
    risk: Vec<String>,
    /// A point that the final audit must find met
    #[arg(long, value_name = "TEXT", value_parser = non_empty_text)]
    acceptance: Vec<String>,
    /// Anything else that the agents should know
    #[arg(long, value_name = "TEXT", value_parser = non_empty_text)]
    note: Vec<String>,
    /// An outside reviewer's reply to a bundle's review-prompt.md. It becomes a correction task
    #[arg(long, value_name = "FILE", conflicts_with_all = ["text", "objective", "constraint", "risk", "acceptance", "note"])]
    review: Option<PathBuf>,
}

impl Args {
    fn into_intents(self) -> Vec<(IntentKind, String)> {
        let mut intents = Vec::new();
        if let Some(text) = self.text {
            intents.push((IntentKind::Objective, text));
        }
        let texts_by_kind = [
            (IntentKind::Objective, self.objective),
            (IntentKind::Constraint, self.constraint),
            (IntentKind::Risk, self.risk),
            (IntentKind::Acceptance, self.acceptance),
            (IntentKind::Note, self.note),
        ];
        for (kind, texts) in texts_by_kind {
            for text in texts {
                intents.push((kind, text));
            }
        }
        intents
    }
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let repo = &session.repo;
    let campaign = session.campaign(Purpose::Change)?;
    let steered = match &args.review {
        Some(file) => steer::correct(repo, campaign, &files::read_text(file)?, &session.progress)?,
        None => steer::steer(repo, campaign, args.into_intents(), &session.progress)?,
    };
    Ok(session.print_status(&steered))
}
