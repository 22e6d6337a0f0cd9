//! `pitfall` records, reads and resolves pitfalls.

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Session,
    values::{named_variant, non_empty_text, scope_patterns},
};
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
        #[arg(long, value_parser = non_empty_text)]
        attempted: String,
        /// Why it failed
        #[arg(long, value_parser = non_empty_text)]
        hypothesis: String,
        /// What would have had to be known
        #[arg(long, value_parser = non_empty_text)]
        missing_context: Option<String>,
        /// A file, directory or pattern that it concerns, from the repository's root
        #[arg(long = "path", value_name = "PATH")]
        paths: Vec<String>,
        /// gate, review, acceptance, integrity, scope, blocked or other
        #[arg(long, value_parser = named_variant::<FailureKind>, default_value = "other")]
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
        #[arg(long, value_parser = non_empty_text)]
        resolution: String,
        /// The rule's wording [default: the resolution]
        #[arg(long, value_parser = non_empty_text)]
        rule: Option<String>,
        /// There is nothing to learn from it
        #[arg(long, conflicts_with = "rule")]
        no_rule: bool,
    },
    /// Explain which pitfalls and rules a task's prompt would get
    Match {
        /// The id of one of the campaign's tasks, or any text
        #[arg(value_parser = non_empty_text)]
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
    match action {
        Action::Add { attempted, hypothesis, missing_context, paths, kind } => {
            let description = FailureDescription {
                kind,
                attempted,
                hypothesis,
                missing_context: missing_context.unwrap_or_default(),
                paths: scope_patterns(paths),
            };
            let id = KnowledgeEditor::new(repo)?.add_pitfall(description)?;
            show(session, &id)
        }
        Action::List { all } => {
            let mut pitfalls = listing::pitfalls(repo)?;
            if !all {
                pitfalls = pitfalls.only_open();
            }
            Ok(session.print(&pitfalls, knowledge::text::pitfalls))
        }
        Action::Show { id } => show(session, &id),
        Action::Resolve { id, resolution, rule, no_rule } => {
            let rule_statement = if no_rule { None } else { Some(rule.unwrap_or_else(|| resolution.clone())) };
            let editor = KnowledgeEditor::new(repo)?;
            let pitfall = listing::pitfalls(repo)?.named(&id)?;
            editor.resolve(&pitfall, resolution, rule_statement)?;
            show(session, &id)
        }
        Action::Match { task, paths } => explain_match(session, task, &scope_patterns(paths)),
        Action::Accept(acceptance) => accept(session, acceptance),
    }
}

fn show(session: &Session, id: &str) -> Result<Exit> {
    let pitfall = listing::pitfalls(&session.repo)?.named(id)?;
    Ok(session.print(&pitfall, knowledge::text::pitfall))
}

/// Explains the match for the task that `text` names or, failing that, for the work that it describes.
fn explain_match(session: &Session, text: String, paths: &[String]) -> Result<Exit> {
    let campaign = session.campaign_if_any(Purpose::Look)?;
    let task_id = text.parse::<TaskId>().ok();
    let explanation = if let Some(campaign) = &campaign
        && let Some(task_id) = &task_id
        && let Some(task) = campaign.tasks.get(task_id)
    {
        let topic = Topic::task(campaign.id(), &task.spec);
        remind::explain(&session.repo, Some(campaign), &topic, None)?
    } else if task_id.is_some() && paths.is_empty() {
        return Err(Error::usage(format!("there is no task `{text}`"))
            .hint("give a task of the campaign, or describe the work in a few words, in quotes"));
    } else {
        let topic = Topic { text, paths, own: None };
        remind::explain(&session.repo, None, &topic, session.half_life_days()?)?
    };
    Ok(session.print(&explanation, knowledge::text::explanation))
}

/// Runs `pitfall accept` and `rule accept`, which are the same command.
pub fn accept(session: &Session, Acceptance { ids, yes }: Acceptance) -> Result<Exit> {
    let editor = KnowledgeEditor::new(&session.repo)?;
    let waiting = editor.waiting(&ids)?;
    if waiting.is_empty() {
        return Ok(session.print(&Accepted { accepted: 0 }, |_| "Nothing waits to be accepted.\n".into()));
    }
    if !session.consent(&knowledge::text::waiting(&waiting), "Let this reach agents' prompts?", yes)? {
        return Err(Error::needs_person("nothing was accepted").hint("once you have read it, add --yes"));
    }
    editor.accept(&waiting)?;
    let accepted = waiting.len();
    Ok(session.print(&Accepted { accepted }, |_| format!("Accepted {}.\n", count(accepted, "change"))))
}
