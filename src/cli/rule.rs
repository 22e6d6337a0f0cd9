//! `rule` keeps the rules that agents are given.

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Session, pitfall,
    values::{named_variant, non_empty_text, scope_patterns},
};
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
        #[arg(value_parser = non_empty_text)]
        statement: String,
        /// A file, directory or pattern where it applies. With no path and no topic, it applies to all work
        #[arg(long = "path", value_name = "PATH")]
        paths: Vec<String>,
        /// It applies to work that speaks of this
        #[arg(long = "topic", value_name = "WORDS", value_parser = non_empty_text)]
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
        #[arg(long, value_parser = non_empty_text)]
        evidence: Option<String>,
    },
    /// Say whether a rule has helped
    Feedback {
        id: String,
        /// `effective` refreshes it, and `ineffective` retires it
        #[arg(value_parser = named_variant::<RuleEffect>)]
        effect: RuleEffect,
        #[arg(long, value_parser = non_empty_text)]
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
        #[arg(long, value_name = "LINE", value_parser = non_empty_text)]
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
    #[arg(long, value_parser = non_empty_text)]
    reason: String,
}

#[derive(Serialize, JsonSchema)]
pub struct GateAdded {
    gate: Gate,
    file: &'static str,
}

pub fn run(session: &Session, action: Action) -> Result<Exit> {
    let repo = &session.repo;
    let half_life_days = session.half_life_days()?;
    let find_rule = |id: &str| listing::rules(repo, half_life_days)?.named(id);

    let id_to_show = match action {
        Action::List { all } => {
            let mut listing = listing::rules(repo, half_life_days)?;
            if !all {
                listing.rules.retain(|line| line.state != RuleState::Retired);
            }
            return Ok(session.print(&listing, knowledge::text::rules));
        }
        Action::Accept(acceptance) => return pitfall::accept(session, acceptance),
        Action::AddGate { id, yes } => return add_gate(session, &find_rule(&id)?, yes),
        Action::Show { id } => id,
        Action::Add { statement, paths, topics } => {
            let wording = Wording { statement, origin: Origin::Curated, paths: scope_patterns(paths), topics };
            KnowledgeEditor::new(repo)?.add_rule(wording)?.to_string()
        }
        Action::Promote { id, evidence } => {
            KnowledgeEditor::new(repo)?.promote(&find_rule(&id)?, evidence)?;
            id
        }
        Action::Feedback { id, effect, evidence } => {
            KnowledgeEditor::new(repo)?.feedback(&find_rule(&id)?, effect, evidence)?;
            id
        }
        Action::Conflict(Pair { id, other, reason }) => {
            KnowledgeEditor::new(repo)?.declare_conflict(&find_rule(&id)?, &find_rule(&other)?, reason)?;
            id
        }
        Action::Clear(Pair { id, other, reason }) => {
            KnowledgeEditor::new(repo)?.clear_conflict(&find_rule(&id)?, &find_rule(&other)?, reason)?;
            id
        }
        Action::ProposeGate { id, name, shell } => {
            let gate = Gate { shell: Some(shell), ..Gate::new(name, Vec::new()) };
            KnowledgeEditor::new(repo)?.propose_gate(&find_rule(&id)?, gate)?;
            id
        }
    };
    Ok(session.print(&find_rule(&id_to_show)?, knowledge::text::rule))
}

fn add_gate(session: &Session, rule: &listing::RuleLine, yes: bool) -> Result<Exit> {
    let editor = KnowledgeEditor::new(&session.repo)?;
    let (gate, config) = editor.config_with_gate(rule, &session.sources(None)?.settings)?;

    let mut screen = Page::default();
    screen.line(format!("Gate `{}` would run on every task, as:", gate.name));
    screen.quote(&gate_table(&gate)?.to_string());
    if !session.consent(&screen.finish(), &format!("Add it to {FILE}?"), yes)? {
        return Err(Error::needs_person("the gate was not added").hint("once you have read it, add --yes"));
    }

    config.save(&session.repo)?;
    let added = GateAdded { gate, file: FILE };
    Ok(session.print(&added, |added| format!("Gate `{}` is in {FILE}. Commit it.\n", added.gate.name)))
}
