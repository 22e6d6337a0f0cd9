//! The folder in which an agent program keeps its state.
//!
//! The real one also holds the program's settings and hooks, which run outside the sandbox the next time that the
//! user starts it. So each run gets a folder of its own, with links to the real settings and the real login.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use super::login_mirror::LoginMirror;
use crate::{
    error::{Context, Result},
    model::{base::text::words, terms::profile::AgentKind},
    sys::{
        files, places,
        process::Environment,
        sandbox::{Access, Backend, Sandbox, SandboxRules},
    },
};

/// Below the state root. It holds every run's folder.
const FOLDER: &str = "agents";

/// A program that can be told where its folder is.
struct Movable {
    variable: &'static str,
    /// Where the folder is, below the one that the variable names.
    below: &'static str,
    /// Names in the folder. One may start with `*`.
    settings: &'static [&'static str],
    login: Login,
}

enum Login {
    /// These are rewritten in place, so a link to each will do.
    Linked(&'static [&'static str]),
    /// This file is replaced whole, beside locks, in the folder that the variable names.
    Replaced { file: &'static str, variable: &'static str },
}

/// Where a program keeps things in the user's home.
#[derive(Default)]
struct Layout {
    movable: Option<Movable>,
    /// It holds no settings, and is written where it is.
    state: &'static [&'static str],
    /// Settings that may hold keys, outside its folder.
    private: &'static [&'static str],
    /// A file among its settings, with its text. The program would make it at its first start, and here it cannot.
    first_file: Option<(&'static str, &'static str)>,
}

const KINDS: [AgentKind; 7] = [
    AgentKind::Claude,
    AgentKind::Codex,
    AgentKind::Gemini,
    AgentKind::Opencode,
    AgentKind::Aider,
    AgentKind::Kimi,
    AgentKind::Jcode,
];

/// Claude Code rewrites this at every start. It also names the user's MCP servers, so a run gets a copy.
const CLAUDE_STATE: &str = ".claude.json";

fn layout(kind: AgentKind) -> Layout {
    let movable = |variable, below, settings, login| Some(Movable { variable, below, settings, login });
    match kind {
        AgentKind::Claude => Layout {
            movable: movable(
                "CLAUDE_CONFIG_DIR",
                "",
                &["settings.json", "settings.local.json", "*.md", "agents", "commands", "hooks", "rules", "skills"],
                Login::Replaced { file: ".credentials.json", variable: "CLAUDE_SECURESTORAGE_CONFIG_DIR" },
            ),
            private: &["~/.claude.json", "~/.claude.json.backup"],
            ..Layout::default()
        },
        AgentKind::Codex => Layout {
            movable: movable(
                "CODEX_HOME",
                "",
                &["*.toml", "*.md", ".env", "hooks.json", "agents", "prompts", "rules"],
                Login::Linked(&["auth.json", "auth.lock", ".credentials.json"]),
            ),
            ..Layout::default()
        },
        AgentKind::Gemini => Layout {
            movable: movable(
                "GEMINI_CLI_HOME",
                ".gemini",
                &["settings.json", "trustedFolders.json", "installation_id", "*.md", ".env", "policies", "skills"],
                Login::Linked(&["oauth_creds.json", "google_accounts.json", "gemini-credentials.json"]),
            ),
            ..Layout::default()
        },
        AgentKind::Kimi => Layout {
            movable: movable(
                "KIMI_CODE_HOME",
                "",
                &["*.toml", "*.md", "mcp.json", "device_id", "agents", "skills"],
                Login::Linked(&["credentials", "oauth"]),
            ),
            ..Layout::default()
        },
        AgentKind::Jcode => Layout {
            movable: movable("JCODE_HOME", "", &["*.toml", "*.md", "skills"], Login::Linked(&["*auth.json"])),
            private: &["$XDG_CONFIG_HOME/jcode"],
            ..Layout::default()
        },
        AgentKind::Opencode => Layout {
            state: &["$XDG_DATA_HOME/opencode", "$XDG_STATE_HOME/opencode", "$XDG_CACHE_HOME/opencode"],
            private: &["$XDG_CONFIG_HOME/opencode"],
            first_file: Some((
                "$XDG_CONFIG_HOME/opencode/.gitignore",
                ".gitignore\nbun.lock\nnode_modules\npackage-lock.json\npackage.json\n",
            )),
            ..Layout::default()
        },
        AgentKind::Aider => Layout {
            state: &["~/.aider/caches"],
            private: &["~/.aider/oauth-keys.env", "~/.aider.conf.yml", "~/.env"],
            ..Layout::default()
        },
        AgentKind::Command => Layout::default(),
    }
}

impl Movable {
    /// A profile may name another folder than the user's shell does.
    fn real_folder(&self, env: &Environment) -> Option<PathBuf> {
        let top = match env.get(self.variable) {
            Some(Some(given)) => PathBuf::from(given),
            _ => places::expand(&format!("${}", self.variable))?,
        };
        Some(top.join(self.below))
    }
}

/// Hides every agent program's login and settings. A run of that program gets its own back.
pub fn hide_all(rules: &mut SandboxRules) {
    for layout in KINDS.map(layout) {
        let folder = layout.movable.and_then(|movable| movable.real_folder(&Environment::new()));
        let others = layout.state.iter().chain(layout.private).filter(|path| !path.starts_with("$XDG_CACHE_HOME"));
        for path in others.copied().filter_map(places::expand).chain(folder) {
            rules.set(path, Access::Hidden);
        }
    }
}

/// The agent programs that a wrapper's command line or script mentions.
pub fn kinds_named_in(text: &str) -> Vec<AgentKind> {
    let words = words(text);
    KINDS.into_iter().filter(|kind| words.contains(&kind.to_string())).collect()
}

/// What one run of a program was given. Dropping it brings a renewed login back, and removes the rest.
#[derive(Default)]
pub struct AgentHome {
    _mirror: Option<LoginMirror>,
    _folder: Option<TempDir>,
}

impl AgentHome {
    pub fn open(kind: AgentKind, sandbox: &mut Sandbox, env: &mut Environment) -> Result<Self> {
        let layout = layout(kind);
        let rules = &mut sandbox.rules;
        if let Some((file, text)) = layout.first_file
            && let Some(file) = places::expand(file).filter(|file| !file.exists())
        {
            // Where the user cannot write either, the program does without.
            _ = files::write(&file, text);
        }
        for path in layout.private.iter().copied().filter_map(places::expand) {
            rules.allow(path, Access::Read);
        }
        for folder in layout.state.iter().copied().filter_map(places::expand) {
            files::create_private_dir(&folder)?;
            rules.set(folder, Access::Write);
        }
        let Some(movable) = layout.movable else { return Ok(Self::default()) };
        let Some(real) = movable.real_folder(env) else { return Ok(Self::default()) };
        // The user has opened it through `workspace.writable`.
        if rules.access_to(&real) == Access::Write {
            return Ok(Self::default());
        }
        rules.allow(&real, Access::Read);
        // On macOS the login is in the keychain, under a name that depends on the folder's path.
        if sandbox.backend == Backend::Seatbelt {
            open_in_place(&movable, &real, rules);
            return Ok(Self::default());
        }
        open_a_new_folder(kind, &movable, &real, rules, env)
    }
}

/// Seatbelt can protect a file that does not exist yet, in a folder that is otherwise writable.
fn open_in_place(movable: &Movable, real: &Path, rules: &mut SandboxRules) {
    rules.set(real, Access::Write);
    let named = movable.settings.iter().filter(|name| !name.starts_with('*')).chain(&["plugins", "config.toml"]);
    for path in named.map(|name| real.join(name)).chain(entries_named(real, movable.settings)) {
        rules.forbid_writing(path);
    }
}

fn open_a_new_folder(
    kind: AgentKind,
    movable: &Movable,
    real: &Path,
    rules: &mut SandboxRules,
    env: &mut Environment,
) -> Result<AgentHome> {
    let homes = places::state_root()?.join(FOLDER);
    files::create_private_dir(&homes)?;
    let top = tempfile::Builder::new().prefix("run-").tempdir_in(&homes).context("cannot make the agent's folder")?;
    let folder = top.path().join(movable.below);
    files::create_private_dir(&folder)?;
    rules.set(top.path(), Access::Write);
    env.insert(movable.variable.into(), Some(top.path().into()));

    let mut linked = entries_named(real, movable.settings);
    let mut mirror = None;
    match movable.login {
        Login::Linked(names) => {
            for login in entries_named(real, names) {
                rules.set(&login, Access::Write);
                linked.push(login);
            }
        }
        Login::Replaced { file, variable } => {
            let real_login = places::expand(&format!("${variable}")).unwrap_or(real.to_owned()).join(file);
            if real_login.is_file() {
                let started = LoginMirror::start(real_login, &homes)?;
                rules.set(started.folder(), Access::Write);
                env.insert(variable.into(), Some(started.folder().into()));
                mirror = Some(started);
            }
        }
    }
    for target in linked {
        let link = folder.join(target.file_name().unwrap_or_default());
        symlink(&target, link).context(format!("cannot link to {}", target.display()))?;
    }
    if kind == AgentKind::Claude {
        let candidates = [Some(real.join(CLAUDE_STATE)), places::home().map(|home| home.join(CLAUDE_STATE))];
        if let Some(state) = candidates.into_iter().flatten().find_map(|path| fs::read(path).ok()) {
            files::write(&folder.join(CLAUDE_STATE), state)?;
        }
    }
    Ok(AgentHome { _mirror: mirror, _folder: Some(top) })
}

fn entries_named(folder: &Path, names: &[&str]) -> Vec<PathBuf> {
    let mut entries = files::children(folder);
    entries.retain(|entry| {
        let found = entry.file_name().unwrap_or_default().to_string_lossy();
        names.iter().any(|name| name.strip_prefix('*').map_or(found == *name, |end| found.ends_with(end)))
    });
    entries
}
