//! The variables that a process in a workspace does not get.

use std::env;

use crate::{
    model::terms::policy::WorkspacePolicy,
    sys::{process::Environment, redact::is_secret_name},
};

/// All that `strict_env` lets through unasked: what programs need in order to find themselves.
const BASICS: &str = "PATH HOME USER LOGNAME SHELL LANG LC_* TERM TMPDIR TZ XDG_* SSL_CERT_* CARGO_HOME RUSTUP_* \
                      GOPATH GOROOT GOCACHE GOMODCACHE JAVA_HOME PYENV_* NVM_*";

pub(super) fn matches(pattern: &str, name: &str) -> bool {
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

/// No signing key is in reach in the sandbox, so a test that commits would fail under a config that always signs.
pub(super) fn git_without_signing() -> Environment {
    let count = env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0);
    let keys = ["commit.gpgSign", "tag.gpgSign"];
    let mut variables = Environment::new();
    for (number, key) in (count..).zip(keys) {
        variables.insert(format!("GIT_CONFIG_KEY_{number}"), Some(key.into()));
        variables.insert(format!("GIT_CONFIG_VALUE_{number}"), Some("false".into()));
    }
    variables.insert("GIT_CONFIG_COUNT".into(), Some((count + keys.len()).to_string().into()));
    variables
}
