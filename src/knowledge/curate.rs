//! Makes a person's changes to pitfalls and rules.

use super::{
    listing::{PitfallLine, RuleLine},
    store::{self, Memory, Operations},
};
use crate::{
    config::{
        self,
        detect::Project,
        edit::{ConfigDraft, EditOutcome},
        settings::Settings,
    },
    error::{Error, Result},
    model::{
        base::{
            ids::{self, Digest, LessonId},
            scope::Scope,
        },
        evidence::knowledge::{
            operation::{KnowledgeChange, Operation},
            pitfall::{FailureDescription, MAX_PATHS, Pitfall, Source},
            rule::{RuleEffect, RuleState, Wording},
        },
        terms::gate::{self, Gate},
    },
    runner::preflight,
    sys::{clock, git::Repo, redact::Redactor},
};

/// This keeps each acceptance under the size limit of a record.
const MAX_ACCEPTED_AT_ONCE: usize = 5000;

/// Changes pitfalls and rules. They end up in prompts, so only a person may do that.
pub struct KnowledgeEditor<'r> {
    repo: &'r Repo,
    memory: Memory,
}

fn check_paths(paths: &[String]) -> Result<()> {
    let hint = "give a few paths or patterns, such as src/db/**";
    if paths.len() > MAX_PATHS {
        return Err(Error::usage(format!("there are over {MAX_PATHS} paths")).hint(hint));
    }
    for path in paths {
        Scope::check(path).map_err(|problem| Error::usage(problem).hint(hint))?;
    }
    Ok(())
}

fn check_accepted(id: &LessonId, accepted: bool) -> Result<()> {
    if accepted {
        return Ok(());
    }
    Err(Error::usage(format!("{id} was fetched, and nobody here has accepted it"))
        .hint(format!("run `git autopilot pitfall accept {id}` first")))
}

impl<'r> KnowledgeEditor<'r> {
    pub fn new(repo: &'r Repo) -> Result<Self> {
        preflight::require_a_person(repo)?;
        Ok(Self { repo, memory: super::read(repo)? })
    }

    /// Stores changes, each with the fingerprint of its entry, under the person's name and with secrets redacted.
    fn record(&self, changes: Vec<(Digest, KnowledgeChange)>) -> Result<()> {
        let person = self.repo.person()?;
        let now = clock::now();
        let redactor = Redactor::new([]);

        let mut operations = Vec::new();
        for (fingerprint, change) in changes {
            let change = redactor.record(&change)?;
            let at = self.memory.accepted.next_time(&fingerprint, now);
            operations.push(Operation { at, fingerprint, by: person.clone(), change });
        }
        store::add(self.repo, operations)
    }

    fn change_rule(&self, line: &RuleLine, change: KnowledgeChange) -> Result<()> {
        check_accepted(&line.rule.id, line.accepted)?;
        self.record(vec![(line.rule.fingerprint.clone(), change)])
    }

    pub fn add_pitfall(&self, account: FailureDescription) -> Result<LessonId> {
        check_paths(&account.paths)?;
        let fingerprint = account.fingerprint();
        self.record(vec![(fingerprint.clone(), KnowledgeChange::Record { account, source: Source::Person })])?;
        Ok(LessonId::of_pitfall(&fingerprint))
    }

    /// Resolves a pitfall. With a `statement`, it also states a rule that was learned from it.
    pub fn resolve(&self, line: &PitfallLine, resolution: String, statement: Option<String>) -> Result<()> {
        let Pitfall { id, fingerprint, .. } = &line.pitfall;
        check_accepted(id, line.accepted)?;
        if !line.pitfall.is_open() {
            return Err(Error::usage(format!("{id} is resolved already"))
                .hint(format!("run `git autopilot pitfall show {id}`")));
        }

        let mut changes = vec![(fingerprint.clone(), KnowledgeChange::Resolve { resolution })];
        if let Some(statement) = statement {
            let wording = Wording::learned(statement, fingerprint);
            changes.push((wording.fingerprint(), KnowledgeChange::State { wording }));
        }
        self.record(changes)
    }

    pub fn add_rule(&self, wording: Wording) -> Result<LessonId> {
        check_paths(&wording.paths)?;
        let fingerprint = wording.fingerprint();
        self.record(vec![(fingerprint.clone(), KnowledgeChange::State { wording })])?;
        Ok(LessonId::of_rule(&fingerprint))
    }

    /// Makes a rule active. If the person gives no evidence, that in the logs is taken.
    pub fn promote(&self, line: &RuleLine, evidence: Option<String>) -> Result<()> {
        let id = &line.rule.id;
        if line.state == RuleState::Active {
            return Err(Error::usage(format!("{id} is active already"))
                .hint(format!("refresh it with `git autopilot rule feedback {id} effective --evidence TEXT`")));
        }
        if evidence.is_none() && line.support.is_empty() {
            return Err(Error::usage(format!("promotion needs evidence, and the logs hold none for {id}"))
                .hint("say what shows that the rule works, with --evidence TEXT"));
        }
        let evidence = evidence.unwrap_or_else(|| line.support.join("; "));
        self.change_rule(line, KnowledgeChange::Promote { evidence })
    }

    pub fn feedback(&self, line: &RuleLine, effect: RuleEffect, evidence: String) -> Result<()> {
        if effect == RuleEffect::Effective && matches!(line.state, RuleState::Probation | RuleState::Retired) {
            return Err(Error::usage(format!("{} is in no prompt, so there is nothing to refresh", line.rule.id))
                .hint(format!("run `git autopilot rule promote {} --evidence TEXT`", line.rule.id)));
        }
        self.change_rule(line, KnowledgeChange::Feedback { effect, evidence })
    }

    pub fn declare_conflict(&self, line: &RuleLine, other: &RuleLine, reason: String) -> Result<()> {
        check_accepted(&other.rule.id, other.accepted)?;
        if line.rule.id == other.rule.id {
            return Err(Error::usage("a rule cannot be in conflict with itself").hint("name two different rules"));
        }
        self.change_rule(line, KnowledgeChange::Conflict { with: other.rule.fingerprint.clone(), reason })
    }

    pub fn clear_conflict(&self, line: &RuleLine, other: &RuleLine, reason: String) -> Result<()> {
        if !line.conflicts_with.contains(&other.rule.id) {
            return Err(Error::usage(format!("{} and {} are not in conflict", line.rule.id, other.rule.id))
                .hint("run `git autopilot rule list`"));
        }
        self.change_rule(line, KnowledgeChange::Clear { with: other.rule.fingerprint.clone(), reason })
    }

    pub fn propose_gate(&self, line: &RuleLine, gate: Gate) -> Result<()> {
        if let Some(problem) = gate::problems([&gate]).pop() {
            return Err(Error::usage(problem).hint("give a shell line that fails when the rule is broken"));
        }
        self.change_rule(line, KnowledgeChange::ProposeGate { gate })
    }

    /// Returns the gate that a rule proposes, and the config with that gate added but not saved yet.
    pub fn config_with_gate(&self, line: &RuleLine, in_force: &Settings) -> Result<(Gate, ConfigDraft)> {
        let id = &line.rule.id;
        check_accepted(id, line.accepted)?;
        let Some(gate) = line.rule.proposed_gate.clone() else {
            return Err(Error::usage(format!("{id} proposes no gate"))
                .hint(format!("run `git autopilot rule propose-gate {id} --name NAME --shell LINE`")));
        };

        let mut config = ConfigDraft::read(self.repo)?;
        let head = preflight::head(self.repo)?;
        let project = Project::at(self.repo, &self.repo.tree_of(&head)?)?;
        // Gates in the file replace all others, so those that were detected have to come along.
        if let Ok((gates_in_force, _)) = config::gates_and_workspace(in_force, &project)
            && config.settings.gates.is_none()
        {
            for gate_in_force in &gates_in_force {
                config.offer_gate(gate_in_force)?;
            }
        }

        match config.offer_gate(&gate)? {
            EditOutcome::Differs => Err(Error::usage(format!("another gate is named `{}`", gate.name))
                .hint("propose it again under a different name")),
            EditOutcome::Added | EditOutcome::AlreadyThere => Ok((gate, config)),
        }
    }

    /// Returns the fetched operations that wait on these entries or, if none is named, on any.
    pub fn waiting(&self, ids: &[String]) -> Result<Operations> {
        let mut waiting = self.memory.waiting.clone();
        if ids.is_empty() {
            return Ok(waiting);
        }

        let all = self.memory.with_waiting();
        let mut fingerprints = Vec::new();
        for id in ids {
            let pitfalls = all.pitfalls.values().map(|pitfall| (&*pitfall.id, &pitfall.fingerprint));
            let rules = all.rules.values().map(|rule| (&*rule.id, &rule.fingerprint));
            fingerprints.push(ids::find(pitfalls.chain(rules), id, "pitfall")?);
        }
        waiting.retain(|_, operation| fingerprints.contains(&&operation.fingerprint));
        Ok(waiting)
    }

    /// Accepts exactly the operations that were shown, and none that arrives later.
    pub fn accept(&self, shown: &Operations) -> Result<()> {
        let digests: Vec<Digest> = shown.keys().cloned().collect();
        let mut acceptances = Vec::new();
        for batch in digests.chunks(MAX_ACCEPTED_AT_ONCE) {
            let fingerprint = Digest::of_fields(batch.iter().map(|digest| &**digest));
            acceptances.push((fingerprint, KnowledgeChange::Accept { operations: batch.into() }));
        }
        self.record(acceptances)
    }
}
