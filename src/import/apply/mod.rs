//! Stores what was read from another tool. It only adds: a key or a file that is there already stands.

mod checkout;
mod config;

use std::{collections::BTreeSet, path::Path};

use schemars::JsonSchema;
use serde::Serialize;

use self::checkout::FileWrite;
use super::items::{ImportedChange, Skipped};
use crate::{
    error::{Error, Result},
    knowledge, meta,
    model::evidence::{
        knowledge::operation::{KnowledgeChange, Operation},
        meta_problem::MetaProblem,
    },
    runner::{policy::PolicySources, preflight},
    sys::{clock, files, git::Repo, lock::Lock, redact::Redactor},
};

/// What was new, or in a dry run would have been.
#[derive(Serialize, JsonSchema)]
pub struct Imported {
    pub dry_run: bool,
    pub tools: Vec<&'static str>,
    /// The keys that were added to the config.
    pub settings: Vec<String>,
    pub files: Vec<String>,
    pub pitfalls: usize,
    pub rules: usize,
    pub meta_problems: usize,
    /// Each draft and charter, new or not.
    pub plans: Vec<ImportedPlan>,
    pub not_carried: Vec<Skipped>,
}

#[derive(Serialize, JsonSchema)]
pub struct ImportedPlan {
    pub path: String,
    pub tasks: usize,
    pub milestones: usize,
}

/// Imports from a file or a directory, or else from the top of the checkout. A dry run writes nothing.
pub fn run(
    repo: &Repo,
    sources: &PolicySources,
    from: Option<&Path>,
    agent_template: Option<&str>,
    dry_run: bool,
) -> Result<Imported> {
    let top = repo.checkout()?;
    let from = from.unwrap_or(top);
    let absolute_path = from
        .canonicalize()
        .map_err(|cause| Error::usage(format!("cannot read {}: {cause}", from.display())).hint("check its path"))?;
    let mut items = super::read(top, &absolute_path, agent_template, clock::now())?;

    let _documents_lock = if dry_run {
        None
    } else {
        preflight::require_a_person(repo)?;
        Some(Lock::wait(&repo.lock_path("docs"))?)
    };

    let config_change = config::change(repo, sources, &mut items)?;
    let mut writes = Vec::new();
    if !config_change.added_keys.is_empty() {
        writes.push(config_change.write);
    }
    let docs = sources.settings.docs.clone().unwrap_or_default();
    writes.extend(checkout::new_files(top, &docs, &mut items)?);
    for write in &writes {
        files::refuse_links(top, Path::new(&write.path))?;
    }

    let operations = new_operations(repo, items.knowledge)?;
    let problems = new_meta_problems(repo, items.meta_problems)?;
    let (pitfalls, rules) = count_pitfalls_and_rules(&operations);
    let mut plans = Vec::new();
    for (name, plan) in &items.plans {
        let path = checkout::plan_path(name);
        plans.push(ImportedPlan { path, tasks: plan.tasks.len(), milestones: plan.milestones.len() });
    }
    let imported = Imported {
        dry_run,
        tools: items.tools,
        settings: config_change.added_keys,
        files: writes.iter().map(|write| write.path.clone()).collect(),
        pitfalls,
        rules,
        meta_problems: problems.len(),
        plans,
        not_carried: items.skipped,
    };

    if !dry_run {
        if let Err(error) = store_files_and_knowledge(repo, top, &writes, operations) {
            checkout::undo(top, &writes);
            return Err(error);
        }
        meta::store::put(repo, problems, |stored, _| stored)?;
    }
    Ok(imported)
}

fn store_files_and_knowledge(repo: &Repo, top: &Path, writes: &[FileWrite], operations: Vec<Operation>) -> Result<()> {
    for write in writes {
        files::replace(top, Path::new(&write.path), &write.text)?;
    }
    knowledge::store::add(repo, operations)
}

/// Returns the changes that the repository does not have yet, with their secrets taken out.
fn new_operations(repo: &Repo, changes: Vec<ImportedChange>) -> Result<Vec<Operation>> {
    let redactor = Redactor::new([]);
    let stored = knowledge::read(repo)?;

    let mut operations = Vec::new();
    for ImportedChange { fingerprint, at, change } in changes {
        operations.push(Operation { fingerprint, at, by: repo.record_author(), change: redactor.record(&change)? });
    }
    Ok(stored.only_new(operations))
}

/// Counts each pitfall and each rule once, however many operations are about it.
fn count_pitfalls_and_rules(operations: &[Operation]) -> (usize, usize) {
    let mut pitfalls = BTreeSet::new();
    let mut rules = BTreeSet::new();
    for operation in operations {
        match operation.change {
            KnowledgeChange::Record { .. } | KnowledgeChange::Resolve { .. } => pitfalls.insert(&operation.fingerprint),
            _ => rules.insert(&operation.fingerprint),
        };
    }
    (pitfalls.len(), rules.len())
}

/// Returns the problems that the repository does not have yet, made fit to share.
fn new_meta_problems(repo: &Repo, offered: Vec<MetaProblem>) -> Result<Vec<MetaProblem>> {
    let stored = meta::store::all(repo)?;

    let mut problems = Vec::new();
    for mut problem in offered {
        if stored.iter().any(|known| known.id == problem.id) {
            continue;
        }
        problem.report = meta::fit_to_share(repo, &problem.report)?;
        problems.push(problem);
    }
    Ok(problems)
}
