use super::{Session, one_of, some_words};
use crate::{
    error::{Error, Exit, Result},
    meta::{
        self,
        text::{MetaProblems, MetaReport},
    },
    model::evidence::meta_problem::{Category, ProblemReport, ProblemSeverity, Reporter},
    runner::preflight,
    sys::git,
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
        #[arg(long, value_parser = some_words)]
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
    #[arg(value_parser = some_words)]
    title: String,
    /// architecture, gate, protocol, ux, state or integration
    #[arg(long, value_parser = one_of::<Category>)]
    category: Category,
    /// blocker, major, minor or nit
    #[arg(long, value_parser = one_of::<ProblemSeverity>, default_value = "minor")]
    severity: ProblemSeverity,
    #[arg(long, value_parser = some_words)]
    expected: String,
    #[arg(long, value_parser = some_words)]
    actual: String,
    /// The command that showed it
    #[arg(long, value_parser = some_words)]
    command: Option<String>,
    #[arg(long, allow_negative_numbers = true)]
    exit_code: Option<i32>,
    /// Its output, of which 500 characters are kept
    #[arg(long)]
    excerpt: Option<String>,
    /// A guess at the cause, or a suggestion
    #[arg(long, value_parser = some_words)]
    notes: Option<String>,
    /// person or agent
    #[arg(long, value_parser = one_of::<Reporter>, default_value = "person")]
    reporter: Reporter,
}

pub fn run(session: &Session, action: Action) -> Result<Exit> {
    let repo = &session.repo;
    let listed = |all: bool| -> Result<Vec<_>> {
        Ok(meta::store::all(repo)?.into_iter().filter(|problem| all || problem.resolution.is_none()).collect())
    };
    let meta_problems = match action {
        Action::Add(sighting) => {
            // An agent's workspace has a git directory of its own, where the record would be lost.
            preflight::as_a_person(repo).map_err(|_| {
                Error::usage("inside a campaign, a meta-problem goes in the agent's reply")
                    .hint(r#"add "meta_problems": [{"title": "…", "expected": "…", "actual": "…"}] to its JSON"#)
            })?;
            let Sighting { title, category, severity, expected, actual, command, exit_code, excerpt, notes, reporter } =
                *sighting;
            let report = ProblemReport {
                category,
                severity,
                title,
                expected,
                actual,
                command,
                exit_code,
                excerpt,
                notes,
                reporter,
            };
            meta::add(repo, &[report])?
        }
        Action::List { all } => listed(all)?,
        Action::Resolve { id, resolution } => meta::resolve(repo, &id, resolution)?,
        Action::Report { all } => {
            return Ok(session.print(&MetaReport::of(listed(all)?, git::version()?), MetaReport::markdown));
        }
    };
    Ok(session.print(&MetaProblems { meta_problems }, MetaProblems::text))
}
