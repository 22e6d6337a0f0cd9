//! Checks that would otherwise fail in the night, made before anything is spent.

use std::path::Path;

use crate::{
    agent::providers,
    config::{FILE, detect::Project},
    error::{Error, Result},
    model::{
        base::{files::script_of, ids::CommitId},
        terms::{
            effect::Effect,
            policy::{Policy, WorkspacePolicy},
            profile::Agent,
        },
    },
    remote,
    sys::{
        files,
        git::{self, Repo},
        redact::{MIN_SECRET_BYTES, is_secret_name},
    },
    workspace::confinement,
};

pub fn all(repo: &Repo, base: &CommitId, project: &Project, policy: &Policy) -> Result<()> {
    git::version()?;
    branch_name_is_free(repo)?;
    signing(repo, base)?;
    evidence_key(repo)?;
    copied_files(repo, &policy.workspace)?;
    confinement::available(&policy.workspace)?;
    if let Some(gate) = policy.gates.iter().find(|gate| gate.runs_on.is_some()) {
        remote::jobs::gates::allowed_keys(repo, &policy.jobs, gate)?;
    }
    agents(repo, project, policy)
}

/// Git cannot have both a branch `autopilot` and branches below that name. Some file systems ignore its case.
pub fn branch_name_is_free(repo: &Repo) -> Result<()> {
    let ignores_case =
        || Ok::<_, Error>(repo.config(&["--type=bool", "core.ignoreCase"])?.is_some_and(|it| it == "true"));
    for branch in repo.refs("refs/heads/")?.into_keys().filter(|branch| branch.eq_ignore_ascii_case("autopilot")) {
        if branch == "autopilot" || ignores_case()? {
            return Err(Error::usage(format!(
                "your branch `{branch}` is in the way of the branches autopilot/<campaign>"
            ))
            .hint(format!("rename it: `git branch -m {branch} NAME`")));
        }
    }
    Ok(())
}

pub fn agents(repo: &Repo, project: &Project, policy: &Policy) -> Result<()> {
    Agent::with_roles(&policy.agents).into_iter().try_for_each(|(agent, _)| can_start(repo, project, agent))
}

/// Approving, waiving and accepting are a person's.
pub fn as_a_person(repo: &Repo) -> Result<()> {
    match std::env::var_os("AUTOPILOT_ROLE").is_some_and(|role| !role.is_empty()) || repo.is_agents_doing() {
        true => Err(Error::needs_person("this command grants authority, so it does not run inside an agent or a gate")
            .hint("a person must run it, in a terminal of their own")),
        false => Ok(()),
    }
}

pub fn head(repo: &Repo) -> Result<CommitId> {
    repo.checkout()?;
    repo.resolve("HEAD")?.ok_or_else(|| Error::usage("this branch has no commits yet").hint("make a first commit"))
}

/// Whether commits will be signed. If so, one is signed now, as a trial.
pub fn signing(repo: &Repo, base: &CommitId) -> Result<bool> {
    repo.person()?;
    let signs = repo.signs_commits()?;
    if signs {
        repo.commit(&repo.tree_of(base)?, base, "Signing trial")?;
    }
    Ok(signs)
}

/// The fingerprint of the key that signs evidence, from a trial signature.
pub fn evidence_key(repo: &Repo) -> Result<Option<String>> {
    repo.signer()?.map(|signer| Ok(signer.fingerprint()?.to_string())).transpose()
}

pub fn copied_files(repo: &Repo, workspace: &WorkspacePolicy) -> Result<()> {
    let checkout = repo.checkout()?;
    match workspace.copy.iter().find(|path| !checkout.join(path).exists()) {
        Some(path) => Err(Error::usage(format!("workspace.copy names {path}, which is not in the checkout"))
            .hint(format!("create it, or remove it from the list in {FILE}"))),
        None => Ok(()),
    }
}

/// Some agents read `.env`, and a key there would be billed whatever login they report.
pub fn keys_in_copies(repo: &Repo, workspace: &WorkspacePolicy) -> Vec<String> {
    let warning = |path: &String| {
        let text = files::read_text(&repo.checkout().ok()?.join(path)).ok()?;
        let key = providers::variables().filter(|name| is_secret_name(name)).find(|name| text.contains(name))?;
        Some(format!("{path} sets {key} and is copied to the implementer, which may bill that key"))
    };
    workspace.copy.iter().filter_map(warning).collect()
}

pub fn can_start(repo: &Repo, project: &Project, agent: &Agent) -> Result<()> {
    let (name, launcher) = (&agent.name, agent.profile.launcher());
    let in_workspace = |path: &&str| Path::new(path).is_relative();
    if let Some(script) = script_of(&launcher).filter(in_workspace)
        && !project.has(script)
        && (launcher[0].contains('/') && in_workspace(&&*launcher[0]) || repo.checkout()?.join(script).exists())
    {
        return Err(Error::usage(format!("profile `{name}` runs {script}, which is not committed"))
            .hint("agents start in a copy of the last commit: commit the file, or give its absolute path"));
    }
    let program = launcher[0].as_str();
    let is_relative_path = program.contains('/') && in_workspace(&program);
    let search = agent.profile.env.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH"));
    if !is_relative_path && which::which_in(program, search, "/").is_err() {
        return Err(Error::environment(format!("profile `{name}` runs `{program}`, which was not found"))
            .hint(format!("install it, or correct the profile in {FILE}")));
    }
    Ok(())
}

/// The variables that these effects need. Each must be set, and long enough to be recognised in output.
pub fn secrets(policy: &Policy, effects: &[Effect]) -> Result<Vec<String>> {
    let names: Vec<String> =
        effects.iter().filter_map(|effect| effect.environment(policy)).flat_map(|it| it.1.clone()).collect();
    match names.iter().find(|name| !std::env::var(name).is_ok_and(|value| value.trim().len() >= MIN_SECRET_BYTES)) {
        Some(name) => Err(Error::environment(format!(
            "a deployment needs the secret {name}, which is not set or is under 8 characters"
        ))
        .hint("export it in your shell")),
        None => Ok(names),
    }
}
