//! Turns a command that would rewrite, watch, upload or check only a share of the files into one that checks all once.

use super::{
    LINT, Refusal, Role, Step, TEST, TYPES,
    arguments::{self, add_flag, remove_flags, take_values, words},
    variables::is_unresolved,
};

/// Any linter that is given one of these writes its corrections.
#[rustfmt::skip]
const FIXING_FLAGS: &[&str] = &[
    "--fix", "--fix-only", "--unsafe-fixes", "--exit-non-zero-on-fix", "--exit-non-zero-on-format", "--write",
    "--apply", "--apply-unsafe", "--unsafe", "--autocorrect", "--autocorrect-all", "--auto-correct", "--allow-dirty",
    "--in-place", "--reformat",
];

/// Each formatter, and the flags that make it only check. The first is added if it has none.
const CHECKING_FLAGS: &[(&str, &[&str])] = &[
    ("prettier", &["--check", "-c", "--list-different", "-l"]),
    ("oxfmt", &["--check", "--list-different"]),
    ("black", &["--check"]),
    ("isort", &["--check-only", "--check", "-c"]),
    ("ruff format", &["--check", "--diff"]),
    ("cargo fmt", &["--check"]),
    ("deno fmt", &["--check"]),
    ("pint", &["--test"]),
    ("php-cs-fixer fix", &["--dry-run"]),
    ("dotnet format", &["--verify-no-changes"]),
    ("autoflake", &["--check", "-c", "--check-diff"]),
    ("rector", &["--dry-run", "-n"]),
    ("composer normalize", &["--dry-run"]),
    ("mix format", &["--check-formatted"]),
];

/// These list the files that they would change, and succeed all the same.
pub const LISTING_FORMATTERS: &[&str] = &["gofmt", "gofumpt", "goimports"];

/// These take the whole tree as `.`, in place of a list of files.
const LINTERS_OF_FOLDERS: &[&str] = &[
    "ruff",
    "ruff check",
    "ruff format",
    "flake8",
    "black",
    "isort",
    "pylint",
    "mypy",
    "eslint",
    "prettier",
    "rubocop",
];

/// With one of these, a runner takes only its share of the tests, and other machines take the rest.
const SHARDING_OPTIONS: &[&str] = &["--shard", "--test-shard", "--shard-id", "--num-shards", "--splits", "--partition"];

/// These send a tool's results to a service.
const UPLOADING_FLAGS: &[&str] = &["--shepherd", "--scan", "--record", "--publish"];

pub fn tame(step: &mut Step) {
    if step.has_word(&["--splits"]) {
        take_values(&mut step.words, &["--group"]);
    }
    if !take_values(&mut step.words, SHARDING_OPTIONS).is_empty() {
        // A shard writes its results for another job to read.
        step.words.retain(|word| word != "--reporter=blob");
        step.runs_only_in_parts = true;
    }
    step.runs_only_in_parts |= remove_flags(&mut step.words, UPLOADING_FLAGS);

    if matches!(step.role, LINT | TYPES) {
        check_the_whole_tree(step);
    }
    if LISTING_FORMATTERS.contains(&step.name.as_str()) {
        fail_on_listed_files(step);
    } else if step.role == LINT && stop_rewriting(step) {
        // The project corrects what this finds, so its files may not pass as they are.
        step.is_advisory = true;
        step.runs_only_in_parts = true;
    }
    if step.role == TEST && !step.words.iter().any(|word| word.ends_with("=false")) {
        step.runs_only_in_parts |=
            remove_flags(&mut step.words, &["--watch", "--watchAll", "--ui", "--updateSnapshot"]);
    }
}

/// A list of files that only CI can work out, such as the changed ones, gives way to the whole tree.
fn check_the_whole_tree(step: &mut Step) {
    let [.., before, last] = step.words.as_mut_slice() else { return };
    let flags = ["--", "--check", "--check-only", "--diff", "--fix", "--write", "--force-exclude"];
    let is_an_options_value = before.starts_with('-') && !before.contains('=') && !flags.contains(&before.as_str());
    let is_a_computed_list = last.starts_with(['$', '`']) && is_unresolved(last) && !is_an_options_value;
    if is_a_computed_list && LINTERS_OF_FOLDERS.contains(&step.name.as_str()) {
        *last = ".".to_owned();
        step.selection.clear();
    }
}

pub fn tells_by_its_output(step: &Step) -> bool {
    step.role == LINT && LISTING_FORMATTERS.contains(&step.name.as_str())
}

fn fail_on_listed_files(step: &mut Step) {
    if step.has_word(&["-w"]) {
        step.role = Role::Refused(Refusal::Rewrites);
        return;
    }
    remove_flags(&mut step.words, &["-d", "-l"]);
    step.words.retain(|word| !is_unresolved(word));
    if arguments::operands(&step.words[1..], &["-local"]).is_empty() {
        step.words.push(".".to_owned());
    }
    step.words.insert(1, "-l".to_owned());
    // A formatter that fails lists nothing, and a pipe would hide its status.
    let line = format!("{0} >/dev/null && ! {0} | grep .", step.line());
    step.words = [words("sh -c"), vec![line]].concat();
}

/// Returns whether the command would have rewritten files.
fn stop_rewriting(step: &mut Step) -> bool {
    let mut rewrites = remove_flags(&mut step.words, FIXING_FLAGS);
    rewrites |= match step.name.as_str() {
        "markdownlint" => remove_flags(&mut step.words, &["-f"]),
        "autoflake" => remove_flags(&mut step.words, &["-i"]),
        "prettier" | "codespell" | "typos" => remove_flags(&mut step.words, &["-w", "--write-changes"]),
        "rubocop" | "standardrb" | "erb_lint" | "erblint" | "haml-lint" => remove_flags(&mut step.words, &["-a", "-A"]),
        _ => false,
    };
    if let Some((_, flags)) = CHECKING_FLAGS.iter().find(|(name, _)| *name == step.name)
        && !step.has_word(flags)
    {
        add_flag(&mut step.words, flags[0]);
        rewrites = true;
    }
    rewrites
}
