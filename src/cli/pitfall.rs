use schemars::JsonSchema;
use serde::Serialize;

use super::{Session, one_of, some_words};
use crate::{
    error::{Error, Exit, Result},
    knowledge::{self, curate::KnowledgeEditor, listing, matcher::Topic, remind},
    model::{
        base::{ids::TaskId, text::count},
        evidence::knowledge::pitfall::{FailureDescription, FailureKind},
    },
    store::campaigns::Purpose,
};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Record a way in which work here has failed. A repeat joins the first
    Add {
        /// What was tried
        #[arg(long, value_parser = some_words)]
        attempted: String,
        /// Why it failed
        #[arg(long, value_parser = some_words)]
        hypothesis: String,
        /// What would have had to be known
        #[arg(long, value_parser = some_words)]
        missing_context: Option<String>,
        /// A file, directory or pattern that it concerns, from the repository's root
        #[arg(long = "path", value_name = "PATH")]
        paths: Vec<String>,
        /// gate, review, acceptance, integrity, scope, blocked or other
        #[arg(long, value_parser = one_of::<FailureKind>, default_value = "other")]
        kind: FailureKind,
    },
    /// List the open pitfalls
    List {
        /// The resolved ones too
        #[arg(long)]
        all: bool,
    },
    /// Show one pitfall
    Show { id: String },
    /// Close a pitfall, which yields a rule on probation
    Resolve {
        id: String,
        /// What mended it
        #[arg(long, value_parser = some_words)]
        resolution: String,
        /// The rule's wording [default: the resolution]
        #[arg(long, value_parser = some_words)]
        rule: Option<String>,
        /// There is nothing to learn from it
        #[arg(long, conflicts_with = "rule")]
        no_rule: bool,
    },
    /// Explain which pitfalls and rules a task's prompt would get
    Match {
        /// The id of one of the campaign's tasks, or any text
        #[arg(value_parser = some_words)]
        task: String,
        /// With a text, a path or pattern that the work would change
        #[arg(long = "path", value_name = "PATH")]
        paths: Vec<String>,
    },
    /// Read fetched pitfalls and rules, and let them reach prompts
    Accept(Acceptance),
}

#[derive(clap::Args)]
pub struct Acceptance {
    /// Pitfalls and rules [default: all that wait]
    ids: Vec<String>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Accepted {
    /// How many fetched operations now count.
    accepted: usize,
}

pub fn run(session: &Session, action: Action) -> Result<Exit> {
    let repo = &session.repo;
    let show = |id: &str| Ok(session.print(&listing::pitfalls(repo)?.named(id)?, knowledge::text::pitfall));
    match action {
        Action::Add { attempted, hypothesis, missing_context, paths, kind } => {
            let (missing_context, paths) = (missing_context.unwrap_or_default(), super::from_the_root(paths));
            show(&KnowledgeEditor::new(repo)?.add_pitfall(FailureDescription {
                kind,
                attempted,
                hypothesis,
                missing_context,
                paths,
            })?)
        }
        Action::List { all } => {
            let listing = listing::pitfalls(repo)?;
            Ok(session.print(&if all { listing } else { listing.only_open() }, knowledge::text::pitfalls))
        }
        Action::Show { id } => show(&id),
        Action::Resolve { id, resolution, rule, no_rule } => {
            let statement = rule.or(Some(resolution.clone())).filter(|_| !no_rule);
            KnowledgeEditor::new(repo)?.resolve(&listing::pitfalls(repo)?.named(&id)?, resolution, statement)?;
            show(&id)
        }
        Action::Match { task, paths } => explain(session, task, &super::from_the_root(paths)),
        Action::Accept(acceptance) => accept(session, acceptance),
    }
}

fn explain(session: &Session, text: String, paths: &[String]) -> Result<Exit> {
    let campaign = session.selected(Purpose::Look)?;
    let named = campaign.as_ref().and_then(|campaign| Some((campaign, campaign.tasks.get(&text.parse().ok()?)?)));
    let explanation = match named {
        Some((campaign, task)) => {
            remind::explain(&session.repo, Some(campaign), &Topic::task(campaign.id(), &task.spec), None)?
        }
        None if paths.is_empty() && text.parse::<TaskId>().is_ok() => {
            return Err(Error::usage(format!("there is no task `{text}`"))
                .hint("give a task of the campaign, or describe the work in a few words, in quotes"));
        }
        None => remind::explain(&session.repo, None, &Topic { text, paths, own: None }, session.half_life_days()?)?,
    };
    Ok(session.print(&explanation, knowledge::text::explanation))
}

pub fn accept(session: &Session, Acceptance { ids, yes }: Acceptance) -> Result<Exit> {
    let curator = KnowledgeEditor::new(&session.repo)?;
    let waiting = curator.waiting(&ids)?;
    if !waiting.is_empty() {
        if !session.consent(&knowledge::text::waiting(&waiting), "Let this reach agents' prompts?", yes)? {
            return Err(Error::needs_person("nothing was accepted").hint("once you have read it, add --yes"));
        }
        curator.accept(&waiting)?;
    }
    Ok(session.print(&Accepted { accepted: waiting.len() }, |_| match waiting.len() {
        0 => "Nothing waits to be accepted.\n".into(),
        accepted => format!("Accepted {}.\n", count(accepted, "change")),
    }))
}
