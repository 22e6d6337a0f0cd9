//! Decides what agents, gates and setup commands may read and write.

mod agent_home;
pub mod caches;
mod credentials;
pub mod forge_logins;
mod git_logins;
mod login_mirror;
mod ssh;
pub mod variables;

use std::{
    env, fs,
    path::{Path, PathBuf},
};

pub use agent_home::{AgentHome, HomeLayout, Login, MovableFolder, new_hidden_folder};
pub use credentials::Need;
use serde::Deserialize;
use tempfile::TempDir;

use self::git_logins::GitLogins;
use super::location;
use crate::{
    error::{Error, Result},
    model::terms::policy::{SandboxMode, WorkspacePolicy},
    sys::{
        files,
        git::{Repo, path_from, records},
        places, private_text,
        process::Environment,
        sandbox::{Access, Sandbox, SandboxRules},
    },
};

const TEMPORARY_FOLDERS: [&str; 4] = ["/tmp", "/var/tmp", "/dev/shm", "$TMPDIR"];

/// This tool and git obey these, and they run outside the sandbox.
const OBEYED_SETTINGS: [&str; 3] = ["~/.gitconfig", "$XDG_CONFIG_HOME/git", "$XDG_CONFIG_HOME/git-autopilot"];

/// These hold private text, secret examples, and work that an examiner must not see. A process is given only its own
/// workspace and its own run's folder.
const HIDDEN_STATE_FOLDERS: [&str; 6] =
    [private_text::FOLDER, "conversations", "logs", "replies", "runs", location::FOLDER_IN_STATE];

/// The sandbox settings in the user's own config. A repository, a fetched campaign or a job cannot set these for them.
#[derive(Default, Deserialize)]
#[serde(default)]
struct OwnSettings {
    sandbox: SandboxMode,
    writable: Vec<String>,
    readable: Vec<String>,
}

impl OwnSettings {
    fn read() -> Result<Self> {
        #[derive(Deserialize)]
        struct File {
            #[serde(default)]
            workspace: OwnSettings,
        }

        let Some(path) = places::own_config_file() else { return Ok(Self::default()) };
        if !path.exists() {
            return Ok(Self::default());
        }
        match toml::from_str::<File>(&files::read_text(&path)?) {
            Ok(file) => Ok(file.workspace),
            Err(cause) => Err(Error::usage(format!("{}: {}", path.display(), cause.message()))
                .hint("correct the file and run the command again")),
        }
    }
}

/// Returns the sandbox that this machine has. There is none only if the user has turned it off.
pub fn available(policy: &WorkspacePolicy) -> Result<Option<Sandbox>> {
    let is_required = policy.sandbox == SandboxMode::Required;
    if !is_required && OwnSettings::read()?.sandbox == SandboxMode::Off {
        return Ok(None);
    }
    let reason = match Sandbox::open() {
        Ok(sandbox) => return Ok(Some(sandbox)),
        Err(reason) => reason,
    };
    if is_required {
        return Err(Error::environment(format!("the policy requires a sandbox, and {reason}"))
            .hint("install bubblewrap, or use Linux 6.2 or later with Landlock"));
    }
    let file = match places::own_config_file() {
        Some(path) => places::abbreviate(&path),
        None => "your own config".into(),
    };
    Err(Error::environment(format!("nothing was started, because there is no sandbox: {reason}")).hint(format!(
        "install bubblewrap or, on a machine with nothing to lose, set `sandbox = \"off\"` under [workspace] in {file}"
    )))
}

/// The rules that every process of a pool starts from.
pub struct SandboxBuilder {
    sandbox: Sandbox,
    /// The signing key, which nothing inside may read whatever else it is given.
    signing_key: Option<PathBuf>,
    /// True if the SSH agent may hold that key.
    ssh_agent_can_sign: bool,
    git_logins: GitLogins,
    /// A stand-in for the temporary directory, if the sandbox lets nothing new be made there.
    temporary_folder: Option<TempDir>,
}

impl SandboxBuilder {
    /// Builds the rules, unless the user has turned the sandbox off. Each step may override those before it.
    pub fn new(
        repo: &Repo,
        policy: &WorkspacePolicy,
        state_dir: &Path,
        agent_homes: &[&HomeLayout],
    ) -> Result<Option<Self>> {
        let Some(mut sandbox) = available(policy)? else { return Ok(None) };
        let top = repo.checkout().unwrap_or(&repo.git_dir);
        let rules = &mut sandbox.rules;
        for folder in TEMPORARY_FOLDERS.into_iter().filter_map(places::expand) {
            rules.set(folder, Access::Write);
        }
        caches::open(rules);
        let mut checkouts = repo.worktrees()?;
        checkouts.push(top.to_owned());
        for folder in places::home().iter().chain(&checkouts) {
            rules.set(folder, Access::Read);
        }

        credentials::hide(rules, &checkouts);
        forge_logins::hide(rules, &repo.common_dir);
        let git_logins = GitLogins::read(repo)?;
        git_logins.hide(rules, &repo.common_dir);
        hide_private_files(rules, repo, policy)?;
        agent_home::hide_all(rules, agent_homes);
        protect_programs(rules);
        apply_settings(rules, policy, top, agent_homes)?;
        protect_evidence_and_settings(rules, repo, state_dir)?;
        ssh::keep_settings_usable(&mut sandbox, state_dir)?;

        let mut temporary_folder = None;
        if !sandbox.can_create_in(&env::temp_dir()) {
            let folder = files::scratch()?;
            sandbox.rules.set(folder.path(), Access::Write);
            temporary_folder = Some(folder);
        }

        let signer = repo.signer()?;
        let key_file = signer.and_then(|signer| signer.key_file());
        // Git takes the public half's name for the key, too.
        let signing_key = key_file.map(|file| PathBuf::from(file.trim_end_matches(".pub")));
        let ssh_agent_can_sign = signer.is_some() && !signing_key.as_deref().is_some_and(is_our_own_key);
        Ok(Some(Self { sandbox, signing_key, ssh_agent_can_sign, git_logins, temporary_folder }))
    }

    /// Returns the sandbox for one process. `wanted` are the variables that it needs or lists.
    pub fn sandbox_for(&self, need: Need, wanted: &[String]) -> Sandbox {
        let mut sandbox = self.sandbox.clone();
        credentials::reveal(&mut sandbox.rules, need, wanted);
        if need == Need::Dependencies {
            self.git_logins.reveal_for_dependencies(&mut sandbox.rules);
        }
        if need == Need::Dependencies && !self.ssh_agent_can_sign {
            credentials::reveal(&mut sandbox.rules, Need::Nothing, &[credentials::SSH_AGENT.into()]);
        }
        if let Some(key) = &self.signing_key {
            sandbox.rules.set(key, Access::Hidden);
        }
        sandbox
    }

    /// Returns the variables that keep programs working without what the sandbox hides. `folder` is for our files.
    pub fn variables_for(&self, need: Need, sandbox: &Sandbox, folder: &Path) -> Result<Environment> {
        // No signing key is in reach, so a test that commits would fail under a config that always signs.
        let mut git_settings = vec![("commit.gpgSign", "false"), ("tag.gpgSign", "false")];
        // A helper may keep its logins where no rule for a path reaches, as a keychain or a daemon does.
        if need != Need::Dependencies {
            git_settings.extend(self.git_logins.keys_of_helpers().into_iter().map(|key| (key, "")));
        }
        let mut variables = variables::git_settings(&git_settings);
        variables.extend(self.git_logins.copies_without_logins(&sandbox.rules, folder)?);
        variables.extend(credentials::npm_without_logins(&sandbox.rules, folder)?);
        if let Some(temporary) = &self.temporary_folder {
            variables.insert("TMPDIR".into(), Some(temporary.path().into()));
        }
        let ssh_agent = env::var_os(credentials::SSH_AGENT);
        if ssh_agent.is_some_and(|socket| sandbox.rules.access_to(Path::new(&socket)) == Access::Hidden) {
            variables.insert(credentials::SSH_AGENT.into(), None);
        }
        Ok(variables)
    }
}

fn is_our_own_key(key: &Path) -> bool {
    places::expand("$XDG_CONFIG_HOME/git-autopilot").is_some_and(|own_folder| key.starts_with(own_folder))
}

/// Hides the checkout's ignored `.env` files and its copied files.
///
/// Judges' words are published, so they must not find in the checkout what their workspace is not given.
fn hide_private_files(rules: &mut SandboxRules, repo: &Repo, policy: &WorkspacePolicy) -> Result<()> {
    let Ok(top) = repo.checkout() else { return Ok(()) };
    let listing = repo.git(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]).bytes()?;
    let ignored = records(&listing).map(|path| top.join(path_from(path)));
    let env_files = ignored.filter(|path| credentials::is_env_file(path));
    let copied = policy.copy.iter().map(|path| top.join(path));
    for path in env_files.chain(copied) {
        // A copied folder, such as a virtual environment, may point back to its original.
        if path.symlink_metadata().is_ok_and(|file| file.is_file()) {
            rules.set(path, Access::Hidden);
        }
    }
    Ok(())
}

/// Makes each folder on PATH readable and no more, since it may lie in one that is writable or hidden.
fn protect_programs(rules: &mut SandboxRules) {
    let temporary: Vec<PathBuf> = TEMPORARY_FOLDERS.into_iter().filter_map(places::expand).collect();
    for folder in env::split_paths(&env::var_os("PATH").unwrap_or_default()) {
        if folder.is_absolute() && !temporary.contains(&folder) {
            rules.set(folder, Access::Read);
        }
    }
}

/// Applies `readable`, `writable` and `read_only`, from the policy and from the user's own config.
fn apply_settings(
    rules: &mut SandboxRules,
    policy: &WorkspacePolicy,
    top: &Path,
    agent_homes: &[&HomeLayout],
) -> Result<()> {
    let own = OwnSettings::read()?;
    // Only the user's own config can open their login to a forge.
    let may_be_opened = |path: &&String| !forge_logins::is_in_a_folder(&resolve_setting(path, top, agent_homes));
    for path in policy.readable.iter().filter(may_be_opened).chain(&own.readable) {
        rules.allow(resolve_setting(path, top, agent_homes), Access::Read);
    }
    for path in policy.writable.iter().filter(may_be_opened).chain(&own.writable) {
        let path = resolve_setting(path, top, agent_homes);
        // Only what exists can be opened, and a program inside could not make it.
        let is_in_home = places::home().is_some_and(|home| path.starts_with(home));
        if !path.exists() && is_in_home && !path.starts_with(top) {
            _ = fs::create_dir_all(&path);
        }
        rules.set(path, Access::Write);
    }
    for path in &policy.read_only {
        rules.forbid_writing(resolve_setting(path, top, agent_homes));
    }
    Ok(())
}

/// Returns the place that a path in the settings means. A relative path starts from `top`.
fn resolve_setting(path: &str, top: &Path, agent_homes: &[&HomeLayout]) -> PathBuf {
    let expanded = places::expand(path).or_else(|| agent_home::expand_with_usual_value(path, agent_homes));
    expanded.unwrap_or_else(|| top.join(path))
}

/// Closes what no setting may open. Whoever could write these could forge evidence, or run a command unconfined.
fn protect_evidence_and_settings(rules: &mut SandboxRules, repo: &Repo, state_dir: &Path) -> Result<()> {
    let top = repo.checkout().unwrap_or(&repo.git_dir);
    for path in OBEYED_SETTINGS.into_iter().filter_map(places::expand) {
        // A rule needs something to cover, or an agent could make the folder itself.
        if rules.access_to(&path) == Access::Write && !path.ends_with(".gitconfig") {
            _ = fs::create_dir_all(&path);
        }
        rules.forbid_writing(path);
    }
    // A worker on this machine may keep its jobs here.
    rules.forbid_writing(places::required("$XDG_CACHE_HOME/git-autopilot")?);
    rules.forbid_writing(repo.hooks_dir()?);
    for path in [&repo.common_dir, &repo.objects_dir, &top.join(".autopilot"), &places::state_root()?] {
        rules.forbid_writing(path);
    }
    rules.forbid_writing(state_dir.parent().unwrap_or(state_dir));

    // Other repositories' logs and workspaces are theirs, and an agent's folder holds its login.
    rules.set(places::state_root()?, Access::Hidden);
    if let Some(workspaces) = places::workspaces_root() {
        rules.forbid_writing(&workspaces);
        rules.set(&workspaces, Access::Hidden);
        // A worker keeps a job's repository here, and the workspace borrows its objects.
        if repo.common_dir.starts_with(files::resolve_links(&workspaces)) {
            rules.set(&repo.common_dir, Access::Read);
        }
    }
    rules.set(location::Location::of(state_dir).folder, Access::Hidden);
    rules.set(state_dir, Access::Read);
    for name in HIDDEN_STATE_FOLDERS {
        files::create_private_dir(&state_dir.join(name))?;
        rules.set(state_dir.join(name), Access::Hidden);
    }
    Ok(())
}
