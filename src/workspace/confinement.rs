//! What agents and gates are kept from: the repository, each other, the signing key, and the user's secrets.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use etcetera::BaseStrategy;

use crate::{
    error::{Error, Result},
    model::policy::{SandboxMode, WorkspacePolicy},
    sys::{git::Repo, process::Environment, redact::is_secret_name, sandbox::Sandbox},
};

/// All that `strict_env` lets through unasked: what programs need in order to find themselves.
const BASICS: &str = "PATH HOME USER LOGNAME SHELL LANG LC_* TERM TMPDIR TZ XDG_* SSL_CERT_* CARGO_HOME RUSTUP_* \
                      GOPATH GOROOT GOCACHE GOMODCACHE JAVA_HOME PYENV_* NVM_*";

const KEY_AGENT: &str = "SSH_AUTH_SOCK";

/// The sandbox, or why the work goes on without one. Fails where the policy does not allow that.
pub fn available(policy: &WorkspacePolicy) -> Result<Result<Sandbox, &'static str>> {
    let found = if policy.sandbox == SandboxMode::Off { Err("the policy turns it off") } else { Sandbox::open() };
    match found {
        Err(why) if policy.sandbox == SandboxMode::Required => {
            Err(Error::environment(format!("the policy requires the sandbox, and {why}"))
                .hint("install bubblewrap, or set workspace.sandbox = \"auto\""))
        }
        found => Ok(found),
    }
}

/// What every process of a pool is kept from.
pub fn sandbox(repo: &Repo, policy: &WorkspacePolicy, state_dir: &Path) -> Result<Option<Sandbox>> {
    let Ok(mut sandbox) = available(policy)? else { return Ok(None) };
    let top = repo.checkout().unwrap_or(&repo.git_dir);
    let base = etcetera::base_strategy::Xdg::new().ok();
    let home = base.as_ref().map(|base| base.home_dir());
    let data = policy.read_only.iter().map(|path| match (path.strip_prefix("~/"), home) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => top.join(path),
    });
    // This tool obeys these files, and it runs outside the sandbox.
    let settings = base.iter().flat_map(|base| ["git", "git-autopilot"].map(|name| base.config_dir().join(name)));
    // A mount needs something to cover. Where this cannot be made, an agent cannot make it either.
    let settings = settings.inspect(|directory| _ = fs::create_dir_all(directory));
    let hooks = repo.config(&["--type=path", "core.hooksPath"])?.map(|path| top.join(path));
    let settings = settings.chain(home.map(|home| home.join(".gitconfig"))).chain(hooks.filter(|path| path.is_dir()));
    let own = [top, &repo.common_dir, &repo.objects_dir, state_dir.parent().unwrap_or(state_dir)].map(Path::to_owned);
    sandbox.read_only = repo.worktrees()?.into_iter().chain(own).chain(settings).chain(data).collect();
    if let Some(signer) = repo.signer()? {
        // Git takes the public half's name for the key, too.
        sandbox.hidden.extend(signer.key_file().map(|file| PathBuf::from(file.trim_end_matches(".pub"))));
        let is_wanted = policy.pass_env.iter().any(|pattern| matches(pattern, KEY_AGENT));
        sandbox.hidden.extend(env::var_os(KEY_AGENT).filter(|_| !is_wanted).map(PathBuf::from));
    }
    Ok(Some(sandbox))
}

fn matches(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
}

/// Removes the variables that a process neither needs nor lists.
pub fn withheld(policy: &WorkspacePolicy, wanted: &[String]) -> Environment {
    let is_wanted = |name: &str| policy.pass_env.iter().chain(wanted).any(|pattern| matches(pattern, name));
    let is_basic = |name: &str| BASICS.split_whitespace().any(|pattern| matches(pattern, name));
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let unwanted =
        names.filter(|name| !is_wanted(name) && (is_secret_name(name) || policy.strict_env && !is_basic(name)));
    unwanted.map(|name| (name, None)).collect()
}

/// The variables that a command spells out, as `$NAME` or `${NAME}`. It plainly needs them.
pub fn named_in(argv: &[String]) -> Vec<String> {
    let after_dollars = argv.iter().flat_map(|argument| argument.split('$').skip(1));
    let name = |rest: &str| {
        rest.trim_start_matches('{').chars().take_while(|c| c.is_ascii_alphanumeric() || *c == '_').collect::<String>()
    };
    after_dollars.map(name).collect()
}
