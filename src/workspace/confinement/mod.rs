//! What agents, gates and setup commands may read and write.

mod agent_home;
mod caches;
mod credentials;
mod login_mirror;
mod ssh;
pub mod variables;

use std::{
    env, fs,
    path::{Path, PathBuf},
};

pub use agent_home::{AgentHome, kinds_named_in};
pub use credentials::Need;
use serde::Deserialize;
use tempfile::TempDir;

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
const SETTINGS: [&str; 3] = ["~/.gitconfig", "$XDG_CONFIG_HOME/git", "$XDG_CONFIG_HOME/git-autopilot"];

/// What the user's own config says of the sandbox. A repository, a fetched campaign or a job cannot say it for them.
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
        let Some(path) = places::own_config_file().filter(|path| path.exists()) else { return Ok(Self::default()) };
        match toml::from_str::<File>(&files::read_text(&path)?) {
            Ok(file) => Ok(file.workspace),
            Err(cause) => Err(Error::usage(format!("{}: {}", path.display(), cause.message()))
                .hint("correct the file and run the command again")),
        }
    }
}

/// The sandbox that this machine has. There is none only if the user has turned it off.
pub fn available(policy: &WorkspacePolicy) -> Result<Option<Sandbox>> {
    let is_required = policy.sandbox == SandboxMode::Required;
    if !is_required && OwnSettings::read()?.sandbox == SandboxMode::Off {
        return Ok(None);
    }
    let why = match Sandbox::open() {
        Ok(sandbox) => return Ok(Some(sandbox)),
        Err(why) => why,
    };
    if is_required {
        return Err(Error::environment(format!("the policy requires a sandbox, and {why}"))
            .hint("install bubblewrap, or use Linux 6.2 or later with Landlock"));
    }
    let file = places::own_config_file().map_or("your own config".into(), |path| places::abbreviate(&path));
    Err(Error::environment(format!("nothing was started, because there is no sandbox: {why}")).hint(format!(
        "install bubblewrap or, on a machine with nothing to lose, set `sandbox = \"off\"` under [workspace] in {file}"
    )))
}

/// The rules that every process of a pool starts from.
pub struct SandboxBuilder {
    sandbox: Sandbox,
    /// The signing key, which nothing inside may read whatever else it is given.
    signing_key: Option<PathBuf>,
    /// Whether the SSH agent may hold that key.
    agent_can_sign: bool,
    /// It stands in for the temporary directory, where nothing new can be made in that.
    temporary: Option<TempDir>,
}

impl SandboxBuilder {
    pub fn new(repo: &Repo, policy: &WorkspacePolicy, state_dir: &Path) -> Result<Option<Self>> {
        let Some(mut sandbox) = available(policy)? else { return Ok(None) };
        let top = repo.checkout().unwrap_or(&repo.git_dir);
        let rules = &mut sandbox.rules;
        for folder in TEMPORARY_FOLDERS.into_iter().filter_map(places::expand) {
            rules.set(folder, Access::Write);
        }
        caches::open(rules);
        let checkouts = [repo.worktrees()?, vec![top.to_owned()]].concat();
        for folder in places::home().iter().chain(&checkouts) {
            rules.set(folder, Access::Read);
        }
        credentials::hide(rules, &checkouts);
        hide_private_files(rules, repo, policy)?;
        agent_home::hide_all(rules);
        protect_programs(rules);
        apply_settings(rules, policy, top)?;
        protect_what_judges(rules, repo, state_dir)?;
        ssh::keep_its_settings_usable(&mut sandbox, state_dir)?;

        let mut temporary = None;
        if !sandbox.can_create_in(&env::temp_dir()) {
            let folder = temporary.insert(files::scratch()?);
            sandbox.rules.set(folder.path(), Access::Write);
        }

        let signer = repo.signer()?;
        // Git takes the public half's name for the key, too.
        let key_file = signer.and_then(|signer| signer.key_file());
        let signing_key = key_file.map(|file| PathBuf::from(file.trim_end_matches(".pub")));
        let own_folder = places::expand("$XDG_CONFIG_HOME/git-autopilot");
        let is_our_own_key = signing_key.as_ref().zip(own_folder).is_some_and(|(key, own)| key.starts_with(own));
        Ok(Some(Self { sandbox, signing_key, agent_can_sign: signer.is_some() && !is_our_own_key, temporary }))
    }

    /// The sandbox for one process. `wanted` are the variables that it needs or lists.
    pub fn sandbox_for(&self, need: Need, wanted: &[String]) -> Sandbox {
        let mut sandbox = self.sandbox.clone();
        credentials::reveal(&mut sandbox.rules, need, wanted);
        if need == Need::Dependencies && !self.agent_can_sign {
            credentials::reveal(&mut sandbox.rules, Need::Nothing, &[credentials::SSH_AGENT.into()]);
        }
        if let Some(key) = &self.signing_key {
            sandbox.rules.set(key, Access::Hidden);
        }
        sandbox
    }

    /// The variables that keep programs working without what this sandbox hides. `folder` is for files of ours.
    pub fn variables_for(&self, sandbox: &Sandbox, folder: &Path) -> Result<Environment> {
        let mut variables = variables::git_without_signing();
        variables.extend(credentials::npm_without_logins(&sandbox.rules, folder)?);
        if let Some(temporary) = &self.temporary {
            variables.insert("TMPDIR".into(), Some(temporary.path().into()));
        }
        let ssh_agent = env::var_os(credentials::SSH_AGENT);
        if ssh_agent.is_some_and(|socket| sandbox.rules.access_to(Path::new(&socket)) == Access::Hidden) {
            variables.insert(credentials::SSH_AGENT.into(), None);
        }
        Ok(variables)
    }
}

/// Judges' words are published, so they must not find in the checkout what their workspace is not given.
fn hide_private_files(rules: &mut SandboxRules, repo: &Repo, policy: &WorkspacePolicy) -> Result<()> {
    let Ok(top) = repo.checkout() else { return Ok(()) };
    let listing = repo.git(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]).bytes()?;
    let ignored = records(&listing).map(|path| top.join(path_from(path)));
    let env_files =
        ignored.filter(|path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".env")));
    for path in env_files.chain(policy.copy.iter().map(|path| top.join(path))) {
        // A copied folder, such as a virtual environment, may point back to its original.
        if path.symlink_metadata().is_ok_and(|file| file.is_file()) {
            rules.set(path, Access::Hidden);
        }
    }
    Ok(())
}

/// A folder on PATH may lie in one that is writable or hidden. Its programs keep running, and cannot be changed.
fn protect_programs(rules: &mut SandboxRules) {
    let temporary: Vec<PathBuf> = TEMPORARY_FOLDERS.into_iter().filter_map(places::expand).collect();
    for folder in env::split_paths(&env::var_os("PATH").unwrap_or_default()) {
        if folder.is_absolute() && !temporary.contains(&folder) {
            rules.set(folder, Access::Read);
        }
    }
}

fn apply_settings(rules: &mut SandboxRules, policy: &WorkspacePolicy, top: &Path) -> Result<()> {
    let own = OwnSettings::read()?;
    let locate = |path: &String| places::expand(path).unwrap_or_else(|| top.join(path));
    for path in policy.readable.iter().chain(&own.readable).map(locate) {
        rules.allow(path, Access::Read);
    }
    for path in policy.writable.iter().chain(&own.writable).map(locate) {
        // Only what exists can be opened, and a program inside could not make it.
        if !path.exists() && places::home().is_some_and(|home| path.starts_with(home)) && !path.starts_with(top) {
            _ = fs::create_dir_all(&path);
        }
        rules.set(path, Access::Write);
    }
    for path in policy.read_only.iter().map(locate) {
        rules.forbid_writing(path);
    }
    Ok(())
}

/// No setting opens these: whoever could write them could forge evidence, or run a command outside the sandbox.
fn protect_what_judges(rules: &mut SandboxRules, repo: &Repo, state_dir: &Path) -> Result<()> {
    let top = repo.checkout().unwrap_or(&repo.git_dir);
    for path in SETTINGS.into_iter().filter_map(places::expand) {
        // A rule needs something to cover, or an agent could make the folder itself.
        if rules.access_to(&path) == Access::Write && !path.ends_with(".gitconfig") {
            _ = fs::create_dir_all(&path);
        }
        rules.forbid_writing(path);
    }
    // A worker on this machine keeps its jobs here.
    rules.forbid_writing(places::required("$XDG_CACHE_HOME/git-autopilot")?);
    rules.forbid_writing(repo.hooks_dir()?);
    for path in [&repo.common_dir, &repo.objects_dir, &top.join(".autopilot"), &places::state_root()?] {
        rules.forbid_writing(path);
    }
    rules.forbid_writing(state_dir.parent().unwrap_or(state_dir));
    // Other repositories' logs and workspaces are theirs, and an agent's folder holds its login.
    rules.set(places::state_root()?, Access::Hidden);
    rules.set(state_dir, Access::Read);
    files::create_private_dir(&state_dir.join(private_text::FOLDER))?;
    rules.set(state_dir.join(private_text::FOLDER), Access::Hidden);
    Ok(())
}
