//! `meta` records and reports faults of this tool itself.

use super::{
    Session,
    values::{named_variant, non_empty_text},
};
use crate::{
    error::{Error, Exit, Result},
    meta::{
        self,
        text::{MetaProblems, MetaReport},
    },
    model::evidence::meta_problem::{Category, MetaProblem, ProblemReport, ProblemSeverity, Reporter},
    runner::preflight,
    sys::git::{self, Repo},
};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Record a fault of this tool
    Add(Box<Sighting>),
    /// List the open ones
    List {
        /// The resolved ones too
        #[arg(long)]
        all: bool,
    },
    /// Close one. It opens again if it is seen again
    Resolve {
        id: String,
        #[arg(long, value_parser = non_empty_text)]
        resolution: String,
    },
    /// Print the open ones as Markdown, ready for a bug report
    Report {
        /// The resolved ones too
        #[arg(long)]
        all: bool,
    },
}

#[derive(clap::Args)]
pub struct Sighting {
    #[arg(value_parser = non_empty_text)]
    title: String,
    /// architecture, gate, protocol, ux, state or integration
    #[arg(long, value_parser = named_variant::<Category>)]
    category: Category,
    /// blocker, major, minor or nit
    #[arg(long, value_parser = named_variant::<ProblemSeverity>, default_value = "minor")]
    severity: ProblemSeverity,
    #[arg(long, value_parser = non_empty_text)]
    expected: String,
    #[arg(long, value_parser = non_empty_text)]
    actual: String,
    /// The command that showed it
    #[arg(long, value_parser = non_empty_text)]
    command: Option<String>,
    #[arg(long, allow_negative_numbers = true)]
    exit_code: Option<i32>,
    /// Its output, of which 500 characters are kept
    #[arg(long)]
    excerpt: Option<String>,
    /// A guess at the cause, or a suggestion
    #[arg(long, value_parser = non_empty_text)]
    notes: Option<String>,
    /// person or agent
    #[arg(long, value_parser = named_variant::<Reporter>, default_value = "person")]
    reporter: Reporter,
}

impl Sighting {
    fn into_report(self) -> ProblemReport {
        let Self { title, category, severity, expected, actual, command, exit_code, excerpt, notes, reporter } = self;
        ProblemReport { category, severity, title, expected, actual, command, exit_code, excerpt, notes, reporter }
    }
}

pub fn run(session: &Session, action: Action) -> Result<Exit> {
    let repo = &session.repo;
    let meta_problems = match action {
        Action::Add(sighting) => add(repo, sighting.into_report())?,
        Action::List { all } => list(repo, all)?,
        Action::Resolve { id, resolution } => meta::resolve(repo, &id, resolution)?,
        Action::Report { all } => {
            let report = MetaReport::of(list(repo, all)?, git::version()?);
            return Ok(session.print(&report, MetaReport::markdown));
        }
    };
    Ok(session.print(&MetaProblems { meta_problems }, MetaProblems::text))
}

fn add(repo: &Repo, report: ProblemReport) -> Result<Vec<MetaProblem>> {
    // An agent's workspace has a git directory of its own, where the record would be lost.
    if preflight::require_a_person(repo).is_err() {
        return Err(Error::usage("inside a campaign, a meta-problem goes in the agent's reply")
            .hint(r#"add "meta_problems": [{"title": "…", "expected": "…", "actual": "…"}] to its JSON"#));
    }
    meta::add(repo, &[report])
}

fn list(repo: &Repo, include_resolved: bool) -> Result<Vec<MetaProblem>> {
    let mut problems = meta::store::all(repo)?;
    if !include_resolved {
        problems.retain(|problem| problem.resolution.is_none());
    }
    Ok(problems)
}
