use std::path::PathBuf;

use super::{Session, session};
use crate::{
    bundle::{self, BundleSubject, archive, gather, manifest},
    error::{Error, Exit, Result},
    model::base::ids::{MilestoneId, TaskId},
    store::campaigns::{self, Purpose},
    sys::files,
};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Write the bundle of a campaign, or of one milestone, task or review
    Create(Create),
    /// Check a bundle's files and signature, and work out afresh whether it is ready
    Verify(Verify),
}

#[derive(clap::Args)]
pub struct Create {
    /// A new directory or, if it ends in .zip, a new zip
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// Bundle this milestone
    #[arg(long, value_name = "ID", group = "part")]
    milestone: Option<MilestoneId>,
    /// Bundle this task
    #[arg(long, value_name = "ID", group = "part")]
    task: Option<TaskId>,
    /// Bundle this review, which may be of a change made by hand
    #[arg(long, value_name = "ID", group = "part")]
    review: Option<String>,
    /// Sign it with the key that signs evidence
    #[arg(long)]
    sign: bool,
}

#[derive(clap::Args)]
pub struct Verify {
    /// The bundle's directory or zip
    path: PathBuf,
    /// Require a signature by one of the keys in this allowed_signers file
    #[arg(long, value_name = "FILE")]
    signers: Option<PathBuf>,
}

pub fn create(session: &Session, args: Create) -> Result<Exit> {
    let repo = &session.repo;
    let mut files = match args.review {
        Some(review) => gather::of_review(repo, &review)?,
        None => {
            let campaign = session.campaign(Purpose::Look)?.origin.id;
            let steps = campaigns::history(repo, &campaign)?.steps;
            let subject = match (args.milestone, args.task) {
                (Some(milestone), _) => BundleSubject::Milestone { campaign, milestone },
                (_, Some(task)) => BundleSubject::Task { campaign, task },
                _ => BundleSubject::Campaign { campaign },
            };
            gather::of_campaign(repo, subject, steps)?
        }
    };
    if args.sign {
        let no_key = || {
            Error::usage("no SSH key signs evidence here").hint("name one with `git config autopilot.signingKey FILE`")
        };
        manifest::sign(&mut files, repo.signer()?.ok_or_else(no_key)?)?;
    }
    archive::write(&args.out, &files)?;
    let wrote = |verified: &_| format!("Wrote {}\n{}", args.out.display(), bundle::text::verified(verified));
    Ok(session.print(&bundle::verify(&args.out, None)?, wrote))
}

pub fn verify(json: bool, args: Verify) -> Result<Exit> {
    let read = |path: &PathBuf| {
        files::read_text(path)?.parse().map_err(|problem: String| Error::usage(problem).within(path.display()))
    };
    let verified = bundle::verify(&args.path, args.signers.as_ref().map(read).transpose()?.as_ref())?;
    session::print(json, &verified, bundle::text::verified);
    Ok(Exit::verdict(verified.ok))
}
