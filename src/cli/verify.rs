//! `git autopilot verify`.

use std::{env, fs::File, io::Write};

use super::{Session, terminal};
use crate::{
    check::Checker,
    error::{Context, Exit, Result},
    model::base::text::pretty,
    page::json::pretty_json,
    store::sync,
    verify::{self, VerifyRequest, export, report::VerifyReport},
};

#[derive(clap::Args)]
pub struct Args {
    /// BASE..TIP, a branch or one commit [default: what the current branch adds]
    range: Option<String>,
    /// The trusted commit that policy and signers are read from [default: the range's base]
    #[arg(long, value_name = "REV")]
    policy_from: Option<String>,
    /// Fetch evidence from this remote or URL first. Repeat it for a fork and its parent
    #[arg(long, value_name = "REMOTE")]
    fetch: Vec<String>,
    /// Run the gates here, and not take the recorded results
    #[arg(long)]
    rerun: bool,
    /// Require the gates on every commit's tree, and not only on the tip's
    #[arg(long)]
    each_commit: bool,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    /// Annotations, and a job summary in $GITHUB_STEP_SUMMARY
    Github,
    Sarif,
    /// The attestations that the verdict rests on, an envelope a line
    Dsse,
    /// The gates as in-toto test results, a statement a line
    InToto,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let report = verify::or_too_shallow(judge(session, &args))?;
    if args.format == Format::Github {
        append_job_summary(&report)?;
    }
    // Its lines are commands for the runner on purpose, and have made other people's text harmless already.
    if args.format == Format::Github && !session.json() {
        terminal::write(&export::github(&report));
        return Ok(Exit::verdict(report.ok));
    }
    session.print(&report, |report| match args.format {
        Format::Text | Format::Github => verify::text::verified(report),
        Format::Json => pretty_json(report),
        Format::Sarif => pretty(&export::sarif(report)),
        Format::Dsse => export::dsse(report),
        Format::InToto => export::test_results(report),
    });
    Ok(Exit::verdict(report.ok))
}

fn append_job_summary(report: &VerifyReport) -> Result<()> {
    let Some(path) = env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else { return Ok(()) };
    let file = File::options().create(true).append(true).open(path);
    let written = file.and_then(|mut file| file.write_all(export::job_summary(report).as_bytes()));
    written.context("cannot write the job summary")
}

fn judge(session: &Session, args: &Args) -> Result<VerifyReport> {
    let repo = &session.repo;
    let mut fetched = Vec::new();
    for address in &args.fetch {
        fetched.push(sync::fetch(repo, &repo.remote(Some(address), true)?)?);
    }
    let range = repo.range(args.range.as_deref())?;
    let policy_from = match &args.policy_from {
        Some(rev) => Some(repo.commit_named(rev)?),
        None => None,
    };
    let checker = Checker { repo, cached: false, observer: &session.progress };
    let rerun = if args.rerun { Some(&checker) } else { None };
    let request = VerifyRequest { range, policy_from, each_commit: args.each_commit, fetched, rerun };
    let mut report = verify::verify(repo, request)?;

    // A command that runs `verify` again must do so on the same range.
    for problem in &mut report.problems {
        if problem.mend.get(2).is_some_and(|word| word == "verify") {
            problem.mend.extend(args.range.clone());
        }
    }
    Ok(report)
}
