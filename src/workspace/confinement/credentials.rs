//! The credentials that the sandbox hides, and who gets which of them.

use std::{
    env, fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;

use super::variables::name_matches;
use crate::{
    error::Result,
    model::base::text::pattern,
    sys::{
        files, places,
        process::Environment,
        sandbox::{Access, SandboxRules},
    },
};

pub const SSH_AGENT: &str = "SSH_AUTH_SOCK";

/// The credentials that a process needs in order to do its job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Nothing,
    /// Setup fetches from private registries, and over ssh.
    Dependencies,
    /// An agent that is billed through a cloud signs in to that cloud.
    Cloud,
}

const FOR_DEPENDENCIES: &[&str] = &[
    "~/.ssh",
    "~/.netrc",
    "$NETRC",
    "~/.git-credentials",
    "~/.git-credential-cache",
    "$XDG_CONFIG_HOME/git/credentials",
    "$XDG_CACHE_HOME/git/credential",
    "~/.gcm",
    "$GCM_PLAINTEXT_STORE_PATH",
    "$VSCODE_GIT_IPC_HANDLE",
    "$CARGO_HOME/credentials",
    "$CARGO_HOME/credentials.toml",
    "$XDG_CONFIG_HOME/pypoetry/auth.toml",
    "$XDG_DATA_HOME/uv/credentials",
    "$XDG_CONFIG_HOME/composer/auth.json",
    "~/.composer/auth.json",
    "~/.m2/settings-security.xml",
    "~/.ivy2/.credentials",
    "~/.sbt/.credentials",
];

const NPM_SETTINGS: &str = "~/.npmrc";

/// A package manager reads these for more than its login, so they are hidden only when they hold one.
const REGISTRY_SETTINGS: &[&str] = &[
    NPM_SETTINGS,
    "~/.yarnrc",
    "~/.yarnrc.yml",
    "~/.bunfig.toml",
    "$XDG_CONFIG_HOME/pnpm/rc",
    "$XDG_CONFIG_HOME/pip/pip.conf",
    "~/.pip/pip.conf",
    "$XDG_CONFIG_HOME/uv/uv.toml",
    "~/.condarc",
    "~/.m2/settings.xml",
    "$GRADLE_USER_HOME/gradle.properties",
    "~/.bundle/config",
    "~/.nuget/NuGet/NuGet.Config",
    "~/.hex/hex.config",
];

static HOLDS_A_LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)_auth|token|passw|passphrase|secret|api_?key|authident|://[^/\s]+@|BUNDLE_\w+__\w+: *.\w+:")
});

const FOR_CLOUDS: &[&str] = &[
    "~/.aws",
    "$AWS_SHARED_CREDENTIALS_FILE",
    "$AWS_WEB_IDENTITY_TOKEN_FILE",
    "~/.config/gcloud",
    "$CLOUDSDK_CONFIG",
    "$GOOGLE_APPLICATION_CREDENTIALS",
    "~/.azure",
    "$AZURE_CONFIG_DIR",
];

const FOR_NOBODY: &[&str] = &[
    // This tool's own settings and key.
    "$XDG_CONFIG_HOME/git-autopilot/config.toml",
    "$XDG_CONFIG_HOME/git-autopilot/signing-key",
    // Publishing.
    "~/.pypirc",
    "~/.gem/credentials",
    "$XDG_DATA_HOME/gem/credentials",
    "$XDG_CACHE_HOME/huggingface/token",
    "$XDG_CACHE_HOME/huggingface/stored_tokens",
    "~/.kaggle",
    // Infrastructure.
    "~/.kube",
    "$KUBECONFIG",
    "~/.docker/config.json",
    "$DOCKER_CONFIG/config.json",
    "$XDG_CONFIG_HOME/containers/auth.json",
    "$XDG_CONFIG_HOME/helm",
    "$XDG_CONFIG_HOME/rclone",
    "$XDG_CONFIG_HOME/doctl",
    "$XDG_CONFIG_HOME/hcloud",
    "$XDG_CONFIG_HOME/netlify",
    "$XDG_CONFIG_HOME/.wrangler",
    "$XDG_CONFIG_HOME/stripe",
    "$XDG_CONFIG_HOME/configstore/firebase-tools.json",
    "$XDG_DATA_HOME/com.vercel.cli",
    "~/.terraformrc",
    "~/.terraform.d/credentials.tfrc.json",
    "~/.pulumi/credentials.json",
    "~/.fly/config.yml",
    "~/.oci",
    "~/.boto",
    "~/.s3cfg",
    "~/.databrickscfg",
    "~/.sentryclirc",
    "~/.vault-token",
    // Databases.
    "~/.pgpass",
    "$PGPASSFILE",
    "~/.pg_service.conf",
    "~/.my.cnf",
    "~/.mylogin.cnf",
    "~/.dbt/profiles.yml",
    // Keys and password stores.
    "~/.gnupg",
    "$GNUPGHOME",
    "~/.password-store",
    "~/.authinfo",
    "~/.env",
    "$XDG_CONFIG_HOME/op",
    "$XDG_CONFIG_HOME/sops",
    "$XDG_DATA_HOME/keyrings",
    "$XDG_DATA_HOME/kwalletd",
    "$XDG_DATA_HOME/python_keyring",
    // Agent programs that this tool does not run.
    "$XDG_CONFIG_HOME/github-copilot",
    "$XDG_CONFIG_HOME/anthropic",
    "$XDG_CONFIG_HOME/cursor",
    "~/.copilot",
    "~/.kimi",
    "~/.qwen",
    // Browsers and mail hold sessions, and a history holds whatever was once typed.
    "~/.mozilla",
    "~/.thunderbird",
    "~/snap/firefox",
    "$XDG_CONFIG_HOME/google-chrome",
    "$XDG_CONFIG_HOME/chromium",
    "$XDG_CONFIG_HOME/BraveSoftware",
    "$XDG_CONFIG_HOME/microsoft-edge",
    "~/Library/Cookies",
    "~/Library/Application Support/Google/Chrome",
    "~/Library/Application Support/Firefox",
    "~/.bash_history",
    "~/.zsh_history",
    "~/.psql_history",
    "~/.mysql_history",
    "$XDG_DATA_HOME/fish/fish_history",
    // Whoever reaches one of these sockets can use a key, or run a command outside the sandbox.
    "$SSH_AUTH_SOCK",
    "$XDG_RUNTIME_DIR/bus",
    "$XDG_RUNTIME_DIR/systemd",
    "$XDG_RUNTIME_DIR/gnupg",
    "$XDG_RUNTIME_DIR/keyring",
    "$XDG_RUNTIME_DIR/gcr",
    "$XDG_RUNTIME_DIR/containers/auth.json",
    "$XDG_RUNTIME_DIR/podman/podman.sock",
    "$XDG_RUNTIME_DIR/docker.sock",
    "~/.docker/run/docker.sock",
    "/var/run/docker.sock",
    "/run/podman/podman.sock",
    "/run/containerd/containerd.sock",
];

fn expand_all<'t>(table: &'t [&str]) -> impl Iterator<Item = PathBuf> + 't {
    table.iter().copied().filter_map(places::expand).filter(|path| !path.starts_with("/dev/null"))
}

/// Hides every known credential.
pub fn hide(rules: &mut SandboxRules, checkouts: &[PathBuf]) {
    for path in [FOR_DEPENDENCIES, FOR_CLOUDS, FOR_NOBODY].into_iter().flat_map(expand_all) {
        rules.set(path, Access::Hidden);
    }
    for path in expand_all(REGISTRY_SETTINGS) {
        if fs::read_to_string(&path).is_ok_and(|text| HOLDS_A_LOGIN.is_match(&text)) {
            rules.set(path, Access::Hidden);
        }
    }
    // A workspace has its own copies of the tracked `.env` files, and of those that `workspace.copy` names.
    for path in checkouts.iter().flat_map(files::children) {
        if is_env_file(&path) && path.symlink_metadata().is_ok_and(|metadata| metadata.is_file()) {
            rules.set(path, Access::Hidden);
        }
    }
    // A command that is sent to the user's tmux runs outside the sandbox.
    if let Some((socket, _)) = env::var("TMUX").unwrap_or_default().split_once(',') {
        rules.set(socket, Access::Hidden);
    }
}

pub fn is_env_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".env"))
}

/// Opens what a process needs, and each credential that a variable which it lists points to.
pub fn reveal(rules: &mut SandboxRules, need: Need, wanted: &[String]) {
    match need {
        Need::Nothing => {}
        Need::Dependencies => {
            for path in [FOR_DEPENDENCIES, REGISTRY_SETTINGS].into_iter().flat_map(expand_all) {
                rules.allow(path, Access::Read);
            }
        }
        Need::Cloud => {
            for path in expand_all(FOR_CLOUDS) {
                rules.allow(path, Access::Read);
            }
            // A login through single sign-on is renewed here.
            for path in expand_all(&["~/.aws/sso/cache", "~/.aws/cli/cache"]) {
                rules.allow(path, Access::Write);
            }
        }
    }
    for entry in [FOR_DEPENDENCIES, FOR_CLOUDS, FOR_NOBODY].concat() {
        let Some(variable) = entry.strip_prefix('$') else { continue };
        let is_listed = !variable.contains('/') && wanted.iter().any(|pattern| name_matches(pattern, variable));
        if is_listed && let Some(path) = places::expand(entry) {
            rules.allow(path, Access::Read);
        }
    }
}

/// Gives npm the user's settings without their logins, so that it still asks the registry that they chose.
pub fn npm_without_logins(rules: &SandboxRules, folder: &Path) -> Result<Environment> {
    let mut variables = Environment::new();
    if let Some(original) = places::expand(NPM_SETTINGS)
        && rules.access_to(&original) == Access::Hidden
        && let Ok(text) = fs::read_to_string(original)
    {
        let lines_without_logins: Vec<&str> = text.lines().filter(|line| !HOLDS_A_LOGIN.is_match(line)).collect();
        let copy = folder.join("npmrc");
        files::write(&copy, lines_without_logins.join("\n"))?;
        variables.insert("NPM_CONFIG_USERCONFIG".into(), Some(copy.into()));
    }
    Ok(variables)
}
