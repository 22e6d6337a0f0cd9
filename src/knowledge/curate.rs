//! What a person does to pitfalls and rules.

use super::{
    listing::{PitfallLine, RuleLine},
    store::{self, Memory, Operations},
};
use crate::{
    config::{
        self,
        detect::Project,
        edit::{Draft, EditOutcome},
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
            pitfall::{FailureDescription, MAX_PATHS, Source},
            rule::{RuleEffect, RuleState, Wording},
        },
        terms::gate::{self, Gate},
    },
    runner::preflight,
    sys::{clock, git::Repo, redact::Redactor},
};

/// Keeps each acceptance under the size limit of a record.
const MAX_ACCEPTED_AT_ONCE: usize = 5000;

/// Everything here ends up in prompts, so it is a person's to do.
pub struct KnowledgeEditor<'r> {
    repo: &'r Repo,
    memory: Memory,
}

fn check_paths(paths: &[String]) -> Result<()> {
    let too_many = (paths.len() > MAX_PATHS).then(|| format!("there are over {MAX_PATHS} paths"));
    let problem = too_many.or_else(|| paths.iter().find_map(|path| Scope::check(path).err()));
    problem.map_or(Ok(()), |problem| Err(Error::usage(problem).hint("give a few paths or patterns, such as src/db/**")))
}

fn check_accepted(id: &LessonId, accepted: bool) -> Result<()> {
    let unread = || Error::usage(format!("{id} was fetched, and nobody here has accepted it"));
    if accepted { Ok(()) } else { Err(unread().hint(format!("run `git autopilot pitfall accept {id}` first"))) }
}

impl<'r> KnowledgeEditor<'r> {
    pub fn new(repo: &'r Repo) -> Result<Self> {
        preflight::as_a_person(repo)?;
        Ok(Self { repo, memory: super::read(repo)? })
    }

    fn record(&self, changes: Vec<(Digest, KnowledgeChange)>) -> Result<()> {
        let (by, now, redactor) = (self.repo.person()?, clock::now(), Redactor::new([]));
        let operation = |(fingerprint, change): (Digest, KnowledgeChange)| {
            let change = redactor.record(&change)?;
            Ok(Operation { at: self.memory.accepted.next_time(&fingerprint, now), fingerprint, by: by.clone(), change })
        };
        store::add(self.repo, changes.into_iter().map(operation).collect::<Result<_>>()?)
    }

    fn change(&self, line: &RuleLine, change: KnowledgeChange) -> Result<()> {
        check_accepted(&line.rule.id, line.accepted)?;
        self.record(vec![(line.rule.fingerprint.clone(), change)])
    }

    pub fn add_pitfall(&self, account: FailureDescription) -> Result<LessonId> {
        check_paths(&account.paths)?;
        let fingerprint = account.fingerprint();
        self.record(vec![(fingerprint.clone(), KnowledgeChange::Record { account, source: Source::Person })])?;
        Ok(LessonId::of_pitfall(&fingerprint))
    }

    /// `statement` is that of the rule which it yields.
    pub fn resolve(&self, line: &PitfallLine, resolution: String, statement: Option<String>) -> Result<()> {
        let (id, fingerprint) = (&line.pitfall.id, &line.pitfall.fingerprint);
        check_accepted(id, line.accepted)?;
        if !line.pitfall.is_open() {
            return Err(Error::usage(format!("{id} is resolved already"))
                .hint(format!("run `git autopilot pitfall show {id}`")));
        }
        let rule = statement.map(|statement| Wording::learned(statement, fingerprint));
        let rule = rule.map(|wording| (wording.fingerprint(), KnowledgeChange::State { wording }));
        self.record([(fingerprint.clone(), KnowledgeChange::Resolve { resolution })].into_iter().chain(rule).collect())
    }

    pub fn add_rule(&self, wording: Wording) -> Result<LessonId> {
        check_paths(&wording.paths)?;
        let fingerprint = wording.fingerprint();
        self.record(vec![(fingerprint.clone(), KnowledgeChange::State { wording })])?;
        Ok(LessonId::of_rule(&fingerprint))
    }

    /// Without evidence of the person's own, that in the logs is taken.
    pub fn promote(&self, line: &RuleLine, evidence: Option<String>) -> Result<()> {
        let id = &line.rule.id;
        if line.state == RuleState::Active {
            return Err(Error::usage(format!("{id} is active already"))
                .hint(format!("refresh it with `git autopilot rule feedback {id} effective --evidence TEXT`")));
        }
        let evidence =
            evidence.or(Some(line.support.join("; ")).filter(|found| !found.is_empty())).ok_or_else(|| {
                Error::usage(format!("promotion needs evidence, and the logs hold none for {id}"))
                    .hint("say what shows that the rule works, with --evidence TEXT")
            })?;
        self.change(line, KnowledgeChange::Promote { evidence })
    }

    pub fn feedback(&self, line: &RuleLine, effect: RuleEffect, evidence: String) -> Result<()> {
        if effect == RuleEffect::Effective && matches!(line.state, RuleState::Probation | RuleState::Retired) {
            return Err(Error::usage(format!("{} is in no prompt, so there is nothing to refresh", line.rule.id))
                .hint(format!("run `git autopilot rule promote {} --evidence TEXT`", line.rule.id)));
        }
        self.change(line, KnowledgeChange::Feedback { effect, evidence })
    }

    pub fn declare_conflict(&self, line: &RuleLine, other: &RuleLine, reason: String) -> Result<()> {
        check_accepted(&other.rule.id, other.accepted)?;
        if line.rule.id == other.rule.id {
            return Err(Error::usage("a rule cannot be in conflict with itself").hint("name two different rules"));
        }
        self.change(line, KnowledgeChange::Conflict { with: other.rule.fingerprint.clone(), reason })
    }

    pub fn clear_conflict(&self, line: &RuleLine, other: &RuleLine, reason: String) -> Result<()> {
        if !line.conflicts_with.contains(&other.rule.id) {
            return Err(Error::usage(format!("{} and {} are not in conflict", line.rule.id, other.rule.id))
                .hint("run `git autopilot rule list`"));
        }
        self.change(line, KnowledgeChange::Clear { with: other.rule.fingerprint.clone(), reason })
    }

    pub fn propose_gate(&self, line: &RuleLine, gate: Gate) -> Result<()> {
        match gate::problems([&gate]).pop() {
            Some(problem) => Err(Error::usage(problem).hint("give a shell line that fails when the rule is broken")),
            None => self.change(line, KnowledgeChange::ProposeGate { gate }),
        }
    }

    /// The gate that a rule proposes, and the config with it, not saved yet.
    pub fn config_with_gate(&self, line: &RuleLine, in_force: &Settings) -> Result<(Gate, Draft)> {
        let id = &line.rule.id;
        check_accepted(id, line.accepted)?;
        let gate = line.rule.proposed_gate.clone().ok_or_else(|| {
            Error::usage(format!("{id} proposes no gate"))
                .hint(format!("run `git autopilot rule propose-gate {id} --name NAME --shell LINE`"))
        })?;
        let mut config = Draft::read(self.repo)?;
        // Gates in the file replace all others, so those that were detected have to come along.
        let project = Project::at(self.repo, &self.repo.tree_of(&preflight::head(self.repo)?)?)?;
        let present = config::gates_and_workspace(in_force, &project).map(|(gates, _)| gates).unwrap_or_default();
        for own in present.iter().filter(|_| config.settings.gates.is_none()).collect::<Vec<_>>() {
            config.offer_gate(own)?;
        }
        match config.offer_gate(&gate)? {
            EditOutcome::Differs => Err(Error::usage(format!("another gate is named `{}`", gate.name))
                .hint("propose it again under a different name")),
            EditOutcome::Added | EditOutcome::AlreadyThere => Ok((gate, config)),
        }
    }

    /// The fetched operations on these entries or, with none named, on all.
    pub fn waiting(&self, ids: &[String]) -> Result<Operations> {
        let all = self.memory.with_waiting();
        let entries = || {
            let pitfalls = all.pitfalls.values().map(|pitfall| (&*pitfall.id, &pitfall.fingerprint));
            pitfalls.chain(all.rules.values().map(|rule| (&*rule.id, &rule.fingerprint)))
        };
        let named = ids.iter().map(|id| ids::find(entries(), id, "pitfall")).collect::<Result<Vec<_>>>()?;
        let mut waiting = self.memory.waiting.clone();
        waiting.retain(|_, operation| named.is_empty() || named.contains(&&operation.fingerprint));
        Ok(waiting)
    }

    /// It binds to the operations that were shown, and to none that arrives later.
    pub fn accept(&self, shown: &Operations) -> Result<()> {
        let digests: Vec<Digest> = shown.keys().cloned().collect();
        let acceptance = |some: &[Digest]| {
            (Digest::of_fields(some.iter().map(|one| &**one)), KnowledgeChange::Accept { operations: some.into() })
        };
        self.record(digests.chunks(MAX_ACCEPTED_AT_ONCE).map(acceptance).collect())
    }
}
