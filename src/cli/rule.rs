use schemars::JsonSchema;
use serde::Serialize;

use super::{Session, one_of, pitfall, some_words};
use crate::{
    config::{FILE, edit::gate_table},
    error::{Error, Exit, Result},
    knowledge::{self, curate::KnowledgeEditor, listing},
    model::{
        base::ids::GateName,
        evidence::knowledge::rule::{Origin, RuleEffect, RuleState, Wording},
        terms::gate::Gate,
    },
    page::Page,
};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Add a curated rule, which is active at once and does not decay
    Add {
        #[arg(value_parser = some_words)]
        statement: String,
        /// A file, directory or pattern where it applies. With no path and no topic, it applies to all work
        #[arg(long = "path", value_name = "PATH")]
        paths: Vec<String>,
        /// It applies to work that speaks of this
        #[arg(long = "topic", value_name = "WORDS", value_parser = some_words)]
        topics: Vec<String>,
    },
    /// List the rules, and suggest promotions
    List {
        /// The retired ones too
        #[arg(long)]
        all: bool,
    },
    /// Show one rule
    Show { id: String },
    /// Make a rule active, so that it enters prompts
    Promote {
        id: String,
        /// What shows that it works [default: what the logs hold]
        #[arg(long, value_parser = some_words)]
        evidence: Option<String>,
    },
    /// Say whether a rule has helped
    Feedback {
        id: String,
        /// `effective` refreshes it, and `ineffective` retires it
        #[arg(value_parser = one_of::<RuleEffect>)]
        effect: RuleEffect,
        #[arg(long, value_parser = some_words)]
        evidence: String,
    },
    /// Declare that two rules contradict each other
    Conflict(Pair),
    /// End a declared conflict
    Clear(Pair),
    /// Suggest a gate that would enforce a rule
    ProposeGate {
        id: String,
        #[arg(long)]
        name: GateName,
        /// A shell line that fails when the rule is broken
        #[arg(long, value_name = "LINE", value_parser = some_words)]
        shell: String,
    },
    /// Add the gate that a rule proposes to the config
    AddGate {
        id: String,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Read fetched pitfalls and rules, and let them reach prompts
    Accept(pitfall::Acceptance),
}

#[derive(clap::Args)]
pub struct Pair {
    id: String,
    other: String,
    #[arg(long, value_parser = some_words)]
    reason: String,
}

#[derive(Serialize, JsonSchema)]
pub struct GateAdded {
    gate: Gate,
    file: &'static str,
}

pub fn run(session: &Session, action: Action) -> Result<Exit> {
    let (repo, half_life_days) = (&session.repo, session.half_life_days()?);
    let named = |id: &str| listing::rules(repo, half_life_days)?.named(id);
    let id = match action {
        Action::List { all } => {
            let mut listing = listing::rules(repo, half_life_days)?;
            listing.rules.retain(|line| all || line.state != RuleState::Retired);
            return Ok(session.print(&listing, knowledge::text::rules));
        }
        Action::Accept(acceptance) => return pitfall::accept(session, acceptance),
        Action::AddGate { id, yes } => return add_gate(session, &named(&id)?, yes),
        Action::Show { id } => id,
        Action::Add { statement, paths, topics } => {
            let wording = Wording { statement, origin: Origin::Curated, paths: super::from_the_root(paths), topics };
            KnowledgeEditor::new(repo)?.add_rule(wording)?.to_string()
        }
        Action::Promote { id, evidence } => KnowledgeEditor::new(repo)?.promote(&named(&id)?, evidence).map(|()| id)?,
        Action::Feedback { id, effect, evidence } => {
            KnowledgeEditor::new(repo)?.feedback(&named(&id)?, effect, evidence).map(|()| id)?
        }
        Action::Conflict(Pair { id, other, reason }) => {
            KnowledgeEditor::new(repo)?.declare_conflict(&named(&id)?, &named(&other)?, reason).map(|()| id)?
        }
        Action::Clear(Pair { id, other, reason }) => {
            KnowledgeEditor::new(repo)?.clear_conflict(&named(&id)?, &named(&other)?, reason).map(|()| id)?
        }
        Action::ProposeGate { id, name, shell } => {
            let gate = Gate { shell: Some(shell), ..Gate::new(name, Vec::new()) };
            KnowledgeEditor::new(repo)?.propose_gate(&named(&id)?, gate).map(|()| id)?
        }
    };
    Ok(session.print(&named(&id)?, knowledge::text::rule))
}

fn add_gate(session: &Session, line: &listing::RuleLine, yes: bool) -> Result<Exit> {
    let (gate, config) =
        KnowledgeEditor::new(&session.repo)?.config_with_gate(line, &session.sources(None)?.settings)?;
    let screen = Page::default()
        .line(format!("Gate `{}` would run on every task, as:", gate.name))
        .quote(&gate_table(&gate)?.to_string())
        .finish();
    if !session.consent(&screen, &format!("Add it to {FILE}?"), yes)? {
        return Err(Error::needs_person("the gate was not added").hint("once you have read it, add --yes"));
    }
    config.save(&session.repo)?;
    Ok(session
        .print(&GateAdded { gate, file: FILE }, |it| format!("Gate `{}` is in {FILE}. Commit it.\n", it.gate.name)))
}
