//! Storing what was read from another tool. It only adds: a key or a file that is there already stands.

use std::{collections::BTreeSet, fs, path::Path};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::{ImportedItems, Skipped};
use crate::{
    config::{
        FILE,
        edit::{Draft, EditOutcome},
        layers,
    },
    documents::{self, content_hash},
    error::{Context, Error, Result},
    import, knowledge, meta,
    model::{
        base::text::pretty,
        evidence::{
            knowledge::operation::{KnowledgeChange, Operation},
            meta_problem::MetaProblem,
        },
        terms::{
            document::{DocsPolicy, IndexEntry, Place, entry_path},
            plan::Plan,
            role::Role,
        },
    },
    runner::{policy::PolicySources, preflight},
    sys::{clock, files, git::Repo, lock::Lock, redact::Redactor},
};

const DIRECTORY: &str = ".autopilot/imported";

/// What was new, or in a dry run would have been.
#[derive(Default, Serialize, JsonSchema)]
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

/// A file of the checkout with its new text, and its text before.
struct Write {
    path: String,
    text: String,
    before: Option<String>,
}

pub fn run(
    repo: &Repo,
    sources: &PolicySources,
    from: Option<&Path>,
    template: Option<&str>,
    dry_run: bool,
) -> Result<Imported> {
    let top = repo.checkout()?;
    let absent =
        |cause| Error::usage(format!("cannot read {}: {cause}", from.unwrap_or(top).display())).hint("check its path");
    let mut haul = import::read(top, &from.unwrap_or(top).canonicalize().map_err(absent)?, template, clock::now())?;
    let _turn = (!dry_run)
        .then(|| preflight::as_a_person(repo).and_then(|()| Lock::wait(&repo.lock_path("docs"))))
        .transpose()?;
    let mut imported = Imported { dry_run, tools: haul.tools.clone(), ..Imported::default() };
    let mut writes = Vec::from_iter(configure(repo, sources, &mut haul, &mut imported)?);
    let docs = sources.settings.docs.clone().unwrap_or_default();
    haul.documents.retain(|paper| !top.join(docs.path(&Place { archived: true, ..paper.place.clone() })).exists());
    for group in contents(&haul, &docs, &mut imported)? {
        let present: Vec<_> =
            group.iter().map(|(path, _)| fs::read(top.join(path)).ok().map(|own| content_hash(&own))).collect();
        if present
            .iter()
            .zip(&group)
            .any(|(own, (_, text))| own.as_ref().is_some_and(|own| *own != content_hash(text.as_bytes())))
        {
            haul.leave(
                &group[0].0,
                "its source's content",
                "this file differs, and is kept; delete it to import it afresh",
            );
            continue;
        }
        let new = group.into_iter().zip(present).filter(|(_, present)| present.is_none());
        writes.extend(new.map(|((path, text), _)| Write { path, text, before: None }));
    }
    writes.iter().try_for_each(|write| files::refuse_links(top, Path::new(&write.path)))?;
    imported.files = writes.iter().map(|write| write.path.clone()).collect();

    let redactor = Redactor::new([]);
    let operation = |(fingerprint, at, change)| {
        Ok(Operation { fingerprint, at, by: repo.bookkeeper(), change: redactor.record(&change)? })
    };
    let operations = knowledge::read(repo)?.news(haul.knowledge.into_iter().map(operation).collect::<Result<_>>()?);
    let is_on_a_pitfall = |operation: &&Operation| {
        matches!(operation.change, KnowledgeChange::Record { .. } | KnowledgeChange::Resolve { .. })
    };
    let (pitfalls, rules): (Vec<_>, Vec<_>) = operations.iter().partition(is_on_a_pitfall);
    [imported.pitfalls, imported.rules] = [pitfalls, rules]
        .map(|some| some.iter().map(|operation| &operation.fingerprint).collect::<BTreeSet<_>>().len());
    let known = meta::store::all(repo)?;
    let new = haul.meta_problems.into_iter().filter(|new| !known.iter().any(|problem| problem.id == new.id));
    let problems = new.map(|new| Ok(MetaProblem { report: meta::fit_to_share(repo, &new.report)?, ..new }));
    let problems = problems.collect::<Result<Vec<_>>>()?;
    (imported.meta_problems, imported.not_carried) = (problems.len(), haul.left);
    if !dry_run {
        let written = writes.iter().try_for_each(|write| files::replace(top, Path::new(&write.path), &write.text));
        written.and_then(|()| knowledge::store::add(repo, operations)).inspect_err(|_| undo(top, &writes))?;
        meta::store::put(repo, problems, |stored, _| stored)?;
    }
    Ok(imported)
}

/// The error that made this necessary is the one to report.
fn undo(top: &Path, writes: &[Write]) {
    for Write { path, before, .. } in writes {
        _ = match before {
            Some(text) => files::replace(top, Path::new(path), text),
            None => files::remove(&top.join(path)),
        };
    }
}

fn configure(
    repo: &Repo,
    sources: &PolicySources,
    haul: &mut ImportedItems,
    imported: &mut Imported,
) -> Result<Option<Write>> {
    let (mut config, mut offers) = (Draft::read(repo)?, Vec::new());
    for gate in &haul.gates {
        offers.push((format!("gate {}: {}", gate.name, gate.line()), config.offer_gate(gate)?));
    }
    for (name, profile) in &haul.profiles {
        offers.push((format!("profiles.{name}"), config.offer("profiles", name, profile)?));
    }
    for (section, key, value) in &haul.settings {
        offers.push((format!("{section}.{key} = {value}"), config.offer(section, key, value)?));
    }
    // A config with one profile or none needs no [roles], and now it does.
    if offers.iter().any(|(what, offer)| what.starts_with("profiles.") && *offer == EditOutcome::Added)
        && sources.settings.roles.default.is_none()
    {
        let detected = || sources.agents(&[Role::Planner]).ok()?.remove(&Role::Planner).map(|agent| agent.name);
        let lacks = |role: &str| !haul.settings.iter().any(|(section, key, _)| (*section, &**key) == ("roles", role));
        let own = sources.settings.profile_for(Role::Planner).cloned().or(haul.default_role.clone());
        match own.or_else(|| (lacks("reviewer") || lacks("implementer")).then(detected).flatten()) {
            Some(name) => offers.push((format!("roles.default = \"{name}\""), config.offer("roles", "default", name)?)),
            None if lacks("reviewer") => {
                haul.leave(FILE, "a planner and a reviewer", "none was found; name one as roles.default")
            }
            None => {}
        }
    }
    for (what, offer) in offers {
        match offer {
            EditOutcome::Added => imported.settings.push(what),
            EditOutcome::Differs => haul.leave(FILE, what, "the config has another value, which stands"),
            EditOutcome::AlreadyThere => {}
        }
    }
    let (text, before) = (config.text()?, layers::checkout_file(repo, FILE)?);
    Ok((!imported.settings.is_empty()).then(|| Write { path: FILE.into(), text, before }))
}

/// Without the lists that are empty, except those that a draft leaves to be filled in.
fn plan_text(plan: &Plan) -> Result<String> {
    let mut document: toml_edit::DocumentMut =
        toml::to_string(plan).context("cannot write a plan")?.parse().context("cannot write a plan")?;
    let says_something = |key: &str, item: &mut toml_edit::Item| {
        matches!(key, "scope" | "acceptance")
            || item.as_array().is_none_or(|list| !list.is_empty()) && item.as_bool() != Some(false)
    };
    document.retain(says_something);
    let tasks = document.get_mut("tasks").and_then(toml_edit::Item::as_array_of_tables_mut);
    tasks.into_iter().flat_map(|tasks| tasks.iter_mut()).for_each(|task| task.retain(says_something));
    Ok(document.to_string())
}

/// The files to write, in groups that go together or not at all.
fn contents(haul: &ImportedItems, docs: &DocsPolicy, imported: &mut Imported) -> Result<Vec<Vec<(String, String)>>> {
    let mut groups = Vec::new();
    for (name, plan) in &haul.plans {
        let path = format!("{DIRECTORY}/{name}.toml");
        imported.plans.push(ImportedPlan {
            path: path.clone(),
            tasks: plan.tasks.len(),
            milestones: plan.milestones.len(),
        });
        groups.push(vec![(path, plan_text(plan)?)]);
    }
    for (name, tasks) in &haul.history {
        groups.push(vec![(format!("{DIRECTORY}/{name}.json"), pretty(&json!({ "finished_tasks": tasks })))]);
    }
    for paper in &haul.documents {
        let (path, text) =
            (docs.path(&paper.place), documents::with_title(&paper.title, &paper.body.replace("\r\n", "\n")));
        let entry =
            IndexEntry { sha256: content_hash(text.as_bytes()), revision: paper.revision, links: paper.links.clone() };
        groups.push(vec![(path.clone(), text), (entry_path(&path), documents::encode_entry(&entry))]);
    }
    Ok(groups)
}
