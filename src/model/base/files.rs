//! What a path is for, told from its name: a manifest, a lockfile, a test, or part of a gate.

use super::scope::is_within;

/// Each lockfile, and the manifests that it is made from.
const LOCKFILES: &[(&str, &[&str])] = &[
    ("Cargo.lock", &["Cargo.toml"]),
    ("package-lock.json", &["package.json"]),
    ("npm-shrinkwrap.json", &["package.json"]),
    ("pnpm-lock.yaml", &["package.json"]),
    ("yarn.lock", &["package.json"]),
    ("uv.lock", &["pyproject.toml"]),
    ("poetry.lock", &["pyproject.toml"]),
    ("pdm.lock", &["pyproject.toml"]),
    ("Pipfile.lock", &["Pipfile"]),
    ("go.sum", &["go.mod"]),
    ("go.work.sum", &["go.mod", "go.work"]),
    ("gradle.lockfile", &["build.gradle", "build.gradle.kts"]),
    ("Gemfile.lock", &["Gemfile"]),
    ("composer.lock", &["composer.json"]),
];

const OTHER_SETUP_INPUTS: &[&str] =
    &["setup.py", "setup.cfg", "pom.xml", "pnpm-workspace.yaml", ".npmrc", ".yarnrc.yml"];

const JUDGING_PATHS: &[&str] = &[
    ".autopilot",
    ".github/workflows",
    ".github/actions",
    ".gitea/workflows",
    ".forgejo/workflows",
    ".gitlab-ci.yml",
    ".gitlab/ci",
    ".circleci",
    ".buildkite",
    ".ci",
    ".travis.yml",
    ".drone.yml",
    ".woodpecker",
    ".woodpecker.yml",
    "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
    "Jenkinsfile",
];

const RUNNER_CONFIGS: &[&str] = &[
    "Makefile",
    "makefile",
    "GNUmakefile",
    "package.json",
    "Cargo.toml",
    "pyproject.toml",
    "setup.cfg",
    "pytest.ini",
    "tox.ini",
    "conftest.py",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
];

const RUNNER_CONFIG_PREFIXES: &[&str] = &["jest.config.", "vitest.config.", ".mocharc."];

/// A path's directory, with its trailing slash, and its name.
fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

fn manifests_of(path: &str) -> Option<&'static [&'static str]> {
    LOCKFILES.iter().find(|(lockfile, _)| *lockfile == split(path).1).map(|(_, manifests)| *manifests)
}

pub fn is_lockfile(path: &str) -> bool {
    manifests_of(path).is_some()
}

/// The manifests that stand beside a lockfile. Empty for any other file.
pub fn manifests_beside(lockfile: &str) -> impl Iterator<Item = String> {
    let directory = split(lockfile).0;
    manifests_of(lockfile).unwrap_or_default().iter().map(move |name| format!("{directory}{name}"))
}

/// Whether `manifest` feeds `lockfile`, from its directory or, as a workspace member, from below it.
pub fn feeds(manifest: &str, lockfile: &str) -> bool {
    manifest.starts_with(split(lockfile).0)
        && manifests_of(lockfile).is_some_and(|names| names.contains(&split(manifest).1))
}

/// Whether a change to this file can change what setup installs.
pub fn is_setup_input(path: &str) -> bool {
    let name = split(path).1;
    LOCKFILES.iter().any(|(lockfile, manifests)| *lockfile == name || manifests.contains(&name))
        || OTHER_SETUP_INPUTS.contains(&name)
        || (path.contains("requirements") && name.ends_with(".txt"))
}

/// A guess that holds in any language. The integrity checks know what each runner picks up.
pub fn is_test(path: &str) -> bool {
    let in_tests = |part| matches!(part, "test" | "tests" | "__tests__" | "spec" | "testdata");
    split(path).0.split('/').any(in_tests) || is_named_like_a_test(path)
}

pub fn is_named_like_a_test(path: &str) -> bool {
    let name = split(path).1;
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    matches!(stem, "test" | "tests")
        || stem.starts_with("test_")
        || ["_test", ".test", ".spec", "Test", "Tests"].iter().any(|end| stem.ends_with(end))
            && !stem.starts_with("run")
}

/// Prose and its pictures. A file that a program reads as its instructions or its settings is not one.
pub fn is_document(path: &str) -> bool {
    let (directory, name) = split(path);
    let in_docs = directory.split('/').any(|part| matches!(part, "doc" | "docs"));
    let is_prose = match name.rsplit_once('.').map(|(_, extension)| extension) {
        Some("md" | "markdown" | "rst" | "adoc") => true,
        Some("txt" | "png" | "jpg" | "jpeg" | "gif" | "svg") => in_docs,
        Some(_) => false,
        None => matches!(name, "README" | "CHANGELOG" | "AUTHORS"),
    };
    is_prose
        && !is_setup_input(path)
        && !matches!(name, "AGENTS.md" | "CLAUDE.md" | "GEMINI.md" | "SKILL.md" | "CMakeLists.txt")
}

/// Whether the file is this tool's policy or a CI definition.
pub fn is_policy_or_ci(path: &str) -> bool {
    JUDGING_PATHS.iter().any(|root| is_within(path, root))
}

/// Whether the file can decide which tests a runner runs.
pub fn is_runner_config(path: &str) -> bool {
    let name = split(path).1;
    RUNNER_CONFIGS.contains(&name) || RUNNER_CONFIG_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// The file that a command executes: its program, or the script handed to an interpreter.
pub fn script_of(argv: &[String]) -> Option<&str> {
    let is_prefix = |word: &&String| word.contains('=') || matches!(word.as_str(), "env" | "exec" | "time" | "!");
    let (program, arguments) = argv[argv.iter().take_while(is_prefix).count()..].split_first()?;
    let interpreter = split(program).1.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let script = if matches!(interpreter, "" | "source" | "sh" | "bash" | "zsh" | "python" | "node" | "ruby" | "perl") {
        let mut before_inline_code = arguments.iter().take_while(|word| {
            !matches!(word.as_str(), "-c" | "-m" | "-e" | "<") || interpreter.ends_with("sh") && *word == "-e"
        });
        before_inline_code.find(|word| !word.starts_with('-'))?
    } else {
        Some(program).filter(|program| program.contains('/'))?
    };
    Some(script.trim_start_matches("./"))
}

/// The words of a script or a config that could be paths.
pub fn paths_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"/._-".contains(c));
    words.map(|word| word.trim_start_matches("./").trim_end_matches('.')).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_what_runs_and_not_what_it_is_given() {
        for (line, script) in [
            ("./check.sh src/a.c", Some("check.sh")),
            ("bash -e ci/run.sh", Some("ci/run.sh")),
            ("python3.12 tools/lint.py app.py", Some("tools/lint.py")),
            ("env MODE=ci ./check.sh", Some("check.sh")),
            (". ci/env.sh", Some("ci/env.sh")),
            ("python3 -m pytest app.py", None),
            ("grep -q hello hello.txt", None),
        ] {
            assert_eq!(script_of(&shlex::split(line).unwrap()), script, "{line}");
        }
    }

    #[test]
    fn a_member_manifest_feeds_the_lockfile_above_it() {
        assert!(feeds("crates/a/Cargo.toml", "Cargo.lock"));
        assert!(!feeds("Cargo.toml", "tools/Cargo.lock"));
        assert!(!feeds("package.json", "Cargo.lock"));
    }
}
