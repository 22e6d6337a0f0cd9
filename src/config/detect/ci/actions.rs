//! What the well-known actions of GitHub's marketplace do.

use crate::config::detect::steps::{Variables, arguments::name_has_word};

pub enum Action {
    /// It does what this shell line does.
    Runs(String),
    Plumbing,
    StartsService,
    Unknown,
}

/// Actions with one of these words in their names fetch, cache, install or report.
#[rustfmt::skip]
const PLUMBING_WORDS: &[&str] = &[
    "checkout", "cache", "setup", "install", "toolchain", "upload", "download", "artifact", "codecov", "coveralls",
    "coverallsapp", "harden", "filter", "changed", "labeler", "comment", "green", "script", "report", "reporter",
    "sccache", "ccache", "metadata", "cancel", "skip", "validation", "login", "lite", "results", "tmate", "mise",
    "composer",
];

const SERVICE_WORDS: &[&str] = &["postgres", "postgresql", "mysql", "mariadb", "mongodb", "redis", "elasticsearch"];

/// An action that is named after one of these tools runs it, with its `args`.
#[rustfmt::skip]
const TOOLS: &[(&str, &str)] = &[
    ("clippy", "cargo clippy"), ("rustfmt", "cargo fmt --all --check"), ("isort", "isort --check-only ."),
    ("pyright", "pyright"), ("flake8", "flake8"), ("golangci", "golangci-lint run"),
    ("staticcheck", "staticcheck ./..."), ("phpunit", "phpunit"), ("phpstan", "phpstan analyse"), ("psalm", "psalm"),
    ("pint", "pint --test"), ("rubocop", "rubocop"), ("standardrb", "standardrb"),
];

/// `name` has no version. `inputs` are the step's `with`.
pub fn identify(name: &str, inputs: &Variables) -> Action {
    let input = |key: &str, default: &'static str| inputs.get(key).map_or(default, String::as_str).to_owned();
    let line = match name.to_lowercase().as_str() {
        "pre-commit/action" | "j178/prek-action" | "tox-dev/action-pre-commit-uv" => {
            format!("pre-commit run {}", input("extra_args", ""))
        }
        "astral-sh/ruff-action" | "chartboost/ruff-action" => {
            format!("ruff {} {}", input("args", "check"), input("src", "."))
        }
        "psf/black" => format!("black {} {}", input("options", "--check"), input("src", ".")),
        "actions-rs/cargo" => format!("cargo {} {}", input("command", ""), input("args", "")),
        "gradle/gradle-build-action" if inputs.contains_key("arguments") => {
            format!("gradle {}", input("arguments", ""))
        }
        "gradle/gradle-build-action" => return Action::Plumbing,
        "nick-fields/retry" | "nick-invision/retry" => input("command", ""),
        "paambaati/codeclimate-action" => input("coverageCommand", ""),
        _ if name_has_word(name, SERVICE_WORDS) => return Action::StartsService,
        _ if name_has_word(name, PLUMBING_WORDS) => return Action::Plumbing,
        _ => match TOOLS.iter().find(|(word, _)| name_has_word(name, &[word])) {
            Some((_, line)) => format!("{line} {}", input("args", "")),
            None => return Action::Unknown,
        },
    };
    Action::Runs(line)
}

/// Whether the action makes a nightly Rust the default.
pub fn selects_nightly_rust(uses: &str, inputs: &Variables) -> bool {
    let asks_for_nightly =
        uses.ends_with("@nightly") || inputs.get("toolchain").is_some_and(|name| name.contains("nightly"));
    uses.contains("toolchain") && asks_for_nightly
}
