//! The variables that a process in a workspace does not get.

use std::env;

use super::{Need, forge_logins, git_logins};
use crate::{
    model::terms::policy::WorkspacePolicy,
    sys::{process::Environment, redact::is_secret_name},
};

/// The variables that `strict_env` lets through unasked, because programs need them in order to find their own files.
const BASICS: &str = "PATH HOME USER LOGNAME SHELL LANG LC_* TERM TMPDIR TZ XDG_* SSL_CERT_* CARGO_HOME RUSTUP_* \
                      GOPATH GOROOT GOCACHE GOMODCACHE JAVA_HOME PYENV_* NVM_*";

/// `strict_env` lets these through too, in either letter case, because behind a company's proxy nothing connects
/// without them. A password in a proxy's address is redacted from output.
const PROXY_AND_CERTIFICATES: &str = "HTTP_PROXY HTTPS_PROXY ALL_PROXY FTP_PROXY NO_PROXY GRPC_PROXY \
    NODE_USE_ENV_PROXY NPM_CONFIG_PROXY NPM_CONFIG_HTTPS_PROXY NPM_CONFIG_NOPROXY YARN_HTTP_PROXY YARN_HTTPS_PROXY \
    CARGO_HTTP_PROXY PIP_PROXY \
    NODE_EXTRA_CA_CERTS NODE_USE_SYSTEM_CA NPM_CONFIG_CAFILE DENO_CERT DENO_TLS_CA_STORE REQUESTS_CA_BUNDLE \
    CURL_CA_BUNDLE PIP_CERT UV_NATIVE_TLS GIT_SSL_CAINFO GIT_SSL_CAPATH CARGO_HTTP_CAINFO AWS_CA_BUNDLE \
    GRPC_DEFAULT_SSL_ROOTS_FILE_PATH NIX_SSL_CERT_FILE CODEX_CA_CERTIFICATE";

/// Reports whether a name matches a pattern, which may end in `*`.
pub fn name_matches(pattern: &str, name: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => pattern == name,
    }
}

/// Returns the changes that remove the variables which an agent or a gate neither needs nor lists. No list can give
/// it a forge's token.
pub fn withheld(policy: &WorkspacePolicy, wanted: &[String]) -> Environment {
    let mut changes = unlisted(policy, wanted);
    changes.extend(forge_logins::without_variables());
    changes.extend(git_logins::without_logins_in_variables());
    changes
}

/// Does as `withheld`, except that setup keeps what it needs to fetch a private dependency from a forge.
pub fn withheld_from(need: Need, policy: &WorkspacePolicy, wanted: &[String]) -> Environment {
    if need != Need::Dependencies {
        return withheld(policy, wanted);
    }
    let mut changes = unlisted(policy, wanted);
    for (name, removal) in forge_logins::without_variables() {
        // A pattern such as `GITHUB_*` is not meant for the token.
        let is_listed_in_full = policy.pass_env.contains(&name) || wanted.contains(&name);
        if forge_logins::is_a_token_variable(&name) && !is_listed_in_full {
            changes.insert(name, removal);
        }
    }
    changes
}

fn unlisted(policy: &WorkspacePolicy, wanted: &[String]) -> Environment {
    let mut removals = Environment::new();
    for (name, value) in env::vars_os() {
        let Ok(name) = name.into_string() else { continue };
        if policy.pass_env.iter().chain(wanted).any(|pattern| name_matches(pattern, &name)) {
            continue;
        }
        let is_a_git_setting = name.starts_with("GIT_CONFIG_");
        let repeats_a_token = !is_a_git_setting && forge_logins::is_repeated_in(&value.to_string_lossy());
        let every_program_needs_it = is_basic(&name) || is_for_a_proxy_or_certificates(&name);
        if is_secret_name(&name) || repeats_a_token || (policy.strict_env && !every_program_needs_it) {
            removals.insert(name, None);
        }
    }
    removals
}

/// Explains why a command that asked for a forge's token did not get it.
pub fn refusal_of_a_token(wanted: &[String], changes: &Environment) -> Option<String> {
    let is_withheld = |name: &&String| forge_logins::is_a_token_variable(name) && changes.get(*name) == Some(&None);
    let name = wanted.iter().find(is_withheld)?;
    Some(format!("no gate gets {name}; if it needs a token, give it one with fewer rights under another name"))
}

pub fn is_basic(name: &str) -> bool {
    BASICS.split_whitespace().any(|pattern| name_matches(pattern, name))
}

fn is_for_a_proxy_or_certificates(name: &str) -> bool {
    PROXY_AND_CERTIFICATES.split_whitespace().any(|known| known.eq_ignore_ascii_case(name))
}

/// Returns the variables that a command spells out, as `$NAME` or `${NAME}`. It plainly needs them.
pub fn named_in(argv: &[String]) -> Vec<String> {
    let mut names = Vec::new();
    for argument in argv {
        for after_dollar in argument.split('$').skip(1) {
            let characters = after_dollar.trim_start_matches('{').chars();
            names.push(characters.take_while(|c| c.is_ascii_alphanumeric() || *c == '_').collect());
        }
    }
    names
}

pub(super) fn count_of_git_settings() -> usize {
    env::var("GIT_CONFIG_COUNT").unwrap_or_default().parse().unwrap_or(0)
}

/// Returns the variables that give git these settings, after those that this process was given.
pub(super) fn git_settings(settings: &[(&str, &str)]) -> Environment {
    let inherited_count = count_of_git_settings();
    let mut variables = Environment::new();
    for (number, (key, value)) in (inherited_count..).zip(settings) {
        variables.insert(format!("GIT_CONFIG_KEY_{number}"), Some(key.into()));
        variables.insert(format!("GIT_CONFIG_VALUE_{number}"), Some(value.into()));
    }
    let count = inherited_count + settings.len();
    variables.insert("GIT_CONFIG_COUNT".into(), Some(count.to_string().into()));
    variables
}
