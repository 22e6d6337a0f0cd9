//! Whether the gates are worth believing, and mending those that are not.

#[cfg(test)]
mod tests;
pub mod text;
pub mod vacuous;

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    check::Checker,
    config::{
        detect::{self, Project},
        edit::Draft,
    },
    error::{Error, Result},
    integrity::is_test_file,
    model::{
        base::{
            files,
            ids::{CommitId, GateName},
            text::display_as_json,
        },
        evidence::gate_result::Outcome,
        terms::{gate::Gate, policy::Policy},
    },
    runner::{Observer, policy::PolicySources, preflight},
    sys::git::{Edits, Repo},
};

/// No language takes this for a program.
const BROKEN: &str = "}{ )( this file was broken to probe the gates \"\n";
const MAX_BROKEN_FILES: usize = 5000;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Soundness {
    Sound,
    CannotFail,
    CannotRun,
    /// It passed on code that was broken on purpose.
    Blind,
    /// The project has this check, and no gate runs it.
    Missing,
}
display_as_json!(Soundness);

#[derive(Serialize, JsonSchema)]
pub struct Audited {
    pub gate: Gate,
    pub status: Soundness,
    pub detail: String,
    /// What `gates maintain --apply` would put in its place.
    pub mend: Option<Gate>,
}

#[derive(Serialize, JsonSchema)]
pub struct Audit {
    pub ok: bool,
    pub gates: Vec<Audited>,
    /// Whether the config was rewritten.
    pub applied: bool,
}

/// Reads the gates' text. With `probe`, also runs them on the code as it is, and on broken code.
pub fn audit(repo: &Repo, sources: &PolicySources, probe: Option<&dyn Observer>) -> Result<Audit> {
    let head = preflight::head(repo)?;
    let project = Project::at(repo, &repo.tree_of(&head)?)?;
    let detected = detect::detect(&project, true)?.gates;
    let policy = match &sources.settings.gates {
        Some(gates) if gates.is_empty() && !detected.is_empty() => sources.agents_only_policy(&[])?,
        _ => sources.resolve(&project, &[])?,
    };
    let mut gates = policy.gates.iter().map(|gate| read(gate, &policy, &project)).collect::<Result<Vec<_>>>()?;
    if let Some(observer) = probe {
        run_probe(&Checker { repo, cached: true, observer }, &policy, &project, &head, &mut gates)?;
    }
    let mut unused = unused(detected, &gates, &policy, &project)?;
    for audited in gates.iter_mut().filter(|audited| audited.status != Soundness::Sound) {
        let line = audited.gate.line();
        let bare = vacuous::unmuffled(&line).map(|line| Gate {
            command: Vec::new(),
            shell: Some(line.into()),
            ..audited.gate.clone()
        });
        audited.mend =
            bare.filter(|bare| read(bare, &policy, &project).is_ok_and(|read| read.status == Soundness::Sound));
        let named = unused.iter().position(|found| {
            found.name == audited.gate.name || audited.mend.as_ref().is_some_and(|own| runs(own, found))
        });
        let found = named.map(|at| unused.remove(at));
        let replaced = found.map(|found| Gate { command: found.command, shell: None, ..audited.gate.clone() });
        audited.mend = audited.mend.take().or(replaced);
    }
    for found in unused {
        match gates.iter_mut().find(|audited| audited.status != Soundness::Sound && audited.mend.is_none()) {
            Some(audited) => audited.mend = Some(Gate { command: found.command, shell: None, ..audited.gate.clone() }),
            None => {
                let taken = gates.iter().any(|audited| audited.gate.name == found.name);
                let name: GateName = if taken {
                    format!("detected-{}", found.name).parse().map_err(Error::usage)?
                } else {
                    found.name.clone()
                };
                gates.push(missing(Gate { name, ..found }));
            }
        }
    }
    Ok(Audit { ok: gates.iter().all(|audited| audited.status == Soundness::Sound), gates, applied: false })
}

/// What reading shows of a campaign's frozen gates.
pub fn of_policy(policy: &Policy, project: &Project) -> Result<Vec<Audited>> {
    let gates = policy.gates.iter().map(|gate| read(gate, policy, project)).collect::<Result<Vec<_>>>()?;
    let unused =
        unused(detect::detect(project, true).map(|found| found.gates).unwrap_or_default(), &gates, policy, project)?;
    Ok(gates.into_iter().chain(unused.into_iter().map(missing)).collect())
}

/// The project's own checks that are sound, and that no sound gate runs.
fn unused(detected: Vec<Gate>, gates: &[Audited], policy: &Policy, project: &Project) -> Result<Vec<Gate>> {
    let mut unused = Vec::new();
    for found in detected {
        let is_run = gates.iter().any(|known| known.status == Soundness::Sound && runs(&known.gate, &found));
        unused.extend((!is_run && read(&found, policy, project)?.status == Soundness::Sound).then_some(found));
    }
    Ok(unused)
}

fn missing(gate: Gate) -> Audited {
    let detail = "the project has this check, and no gate runs it".into();
    Audited { mend: Some(gate.clone()), gate, status: Soundness::Missing, detail }
}

/// Whether a gate looks as if it covers a detected check. A script or a task runner of the project's own is trusted to.
fn runs(gate: &Gate, detected: &Gate) -> bool {
    let line = gate.line();
    let words: Vec<&str> = line.split([' ', '/', ';', '&']).collect();
    let is_own = !gate.scripts().is_empty()
        || !gate.test_files().is_empty()
        || words.iter().any(|word| matches!(*word, "make" | "just" | "tox" | "nox" | "nextest"));
    let last_word = detected.command.iter().rfind(|word| !word.starts_with(['-', '.']));
    is_own || gate.name == detected.name || last_word.is_some_and(|word| words.contains(&word.as_str()))
}

fn read(gate: &Gate, policy: &Policy, project: &Project) -> Result<Audited> {
    let (status, detail) = match (vacuous::why_it_cannot_fail(gate, project)?, why_it_cannot_run(gate, policy, project))
    {
        (Some(why), _) => (Soundness::CannotFail, why),
        (None, Some(why)) => (Soundness::CannotRun, why),
        (None, None) => (Soundness::Sound, String::new()),
    };
    Ok(Audited { gate: gate.clone(), status, detail, mend: None })
}

fn why_it_cannot_run(gate: &Gate, policy: &Policy, project: &Project) -> Option<String> {
    if gate.runs_on.is_some() {
        return None;
    }
    let workspace = &policy.workspace;
    let may_be_installed =
        |path: &String| !workspace.setup.is_empty() && path.contains("bin/") || workspace.copy.contains(path);
    let is_absent = |path: &String| {
        if path.starts_with('/') { !Path::new(path).exists() } else { !project.has(path) && !may_be_installed(path) }
    };
    let plain = gate
        .shell
        .as_ref()
        .map_or(Some(gate.command.clone()), |line| shlex::split(line).filter(|_| !line.contains(['$', '(', '=', '!'])));
    let first_command: Vec<String> = plain?.into_iter().take_while(|word| !word.contains([';', '&', '|'])).collect();
    if let Some(script) = files::script_of(&first_command).map(str::to_owned).filter(is_absent) {
        return Some(format!("{script} is not in the last commit"));
    }
    let program = first_command.first().filter(|program| !program.contains('/') && !workspace.python_env)?;
    let is_shell_word = gate.shell.is_some()
        && "cd echo printf true : test [ [[ if for while set exit export exec source . { command"
            .split(' ')
            .any(|word| word == program);
    (!is_shell_word && !gate.env.contains_key("PATH") && which::which(program).is_err())
        .then(|| format!("`{program}` is not on PATH"))
}

fn run_probe(
    keeper: &Checker,
    policy: &Policy,
    project: &Project,
    head: &CommitId,
    gates: &mut [Audited],
) -> Result<()> {
    let (repo, scripts) =
        (keeper.repo, [policy.scripts([]), policy.gates.iter().flat_map(Gate::test_files).collect()].concat());
    let is_code = |path: &&str| {
        let is_setting = files::is_setup_input(path)
            || files::is_runner_config(path)
            || path.starts_with('.')
            || path.contains("/.");
        !(is_setting
            || is_test_file(path)
            || scripts.iter().any(|script| script == path)
            || path.ends_with(".md")
            || path.starts_with("LICENSE"))
    };
    let edits: Edits = project
        .files()
        .filter(is_code)
        .take(MAX_BROKEN_FILES)
        .map(|path| (path.to_owned(), Some(BROKEN.into())))
        .collect();
    if edits.is_empty() {
        return Err(Error::usage("the last commit has no code to break").hint("run the audit without --probe"));
    }
    let objects = repo.objects();
    let broken = objects.write_commit(
        &objects.edit_tree(Some(&repo.tree_of(head)?), &edits)?,
        &[head],
        &repo.bookkeeper(),
        "Probe",
    )?;
    let results = keeper.gates(policy, head)?.into_iter().zip(keeper.gates(policy, &broken)?);
    for (audited, (whole, broken)) in
        gates.iter_mut().zip(results).filter(|(audited, _)| audited.status == Soundness::Sound)
    {
        (audited.status, audited.detail) = match (whole.outcome, broken.outcome) {
            (Outcome::CouldNotRun, _) => (Soundness::CannotRun, whole.detail),
            (Outcome::Failed, _) => (Soundness::Sound, "it fails already, so the probe shows nothing".into()),
            (_, Outcome::CouldNotRun) => {
                (Soundness::Sound, format!("the probe shows nothing, since {}", broken.detail))
            }
            (_, Outcome::Failed) => (Soundness::Sound, "it noticed broken code".into()),
            _ => (Soundness::Blind, "it passed with every source file broken".into()),
        };
    }
    Ok(())
}

/// Writes the mends into the repository's config, keeping its comments and layout.
pub fn apply(repo: &Repo, audit: &mut Audit) -> Result<()> {
    if audit.gates.iter().all(|audited| audited.mend.is_none()) {
        return Ok(());
    }
    let mut draft = Draft::read(repo)?;
    for Audited { gate, mend, .. } in &audit.gates {
        // Gates in this file replace all others, so those from elsewhere have to come along.
        draft.offer_gate(gate)?;
        mend.iter().for_each(|mend| draft.set_command(mend));
    }
    draft.save(repo)?;
    audit.applied = true;
    audit.ok = audit.gates.iter().all(|audited| audited.status == Soundness::Sound || audited.mend.is_some());
    Ok(())
}
