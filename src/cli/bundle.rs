//! `bundle` writes a change with its evidence, or checks such a bundle.

use std::path::{Path, PathBuf};

use super::{Session, output};
use crate::{
    bundle::{self, BundleSubject, archive, gather, manifest},
    error::{Error, Exit, Result},
    model::base::ids::{MilestoneId, TaskId},
    store::campaigns::{self, Purpose},
    sys::{files, sign::AllowedSigners},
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
            let subject = if let Some(milestone) = args.milestone {
                BundleSubject::Milestone { campaign, milestone }
            } else if let Some(task) = args.task {
                BundleSubject::Task { campaign, task }
            } else {
                BundleSubject::Campaign { campaign }
            };
            gather::of_campaign(repo, subject, steps)?
        }
    };
    if args.sign {
        let Some(signer) = repo.signer()? else {
            return Err(Error::usage("no SSH key signs evidence here")
                .hint("name one with `git config autopilot.signingKey FILE`"));
        };
        manifest::sign(&mut files, signer)?;
    }
    archive::write(&args.out, &files)?;

    let verified = bundle::verify(&args.out, None)?;
    Ok(session
        .print(&verified, |verified| format!("Wrote {}\n{}", args.out.display(), bundle::text::verified(verified))))
}

pub fn verify(json: bool, args: Verify) -> Result<Exit> {
    let signers = match &args.signers {
        Some(path) => Some(read_signers(path)?),
        None => None,
    };
    let verified = bundle::verify(&args.path, signers.as_ref())?;
    output::print(json, &verified, bundle::text::verified);
    Ok(Exit::verdict(verified.ok))
}

fn read_signers(path: &Path) -> Result<AllowedSigners> {
    let text = files::read_text(path)?;
    text.parse().map_err(|problem: String| Error::usage(problem).within(path.display()))
}
