//! Rust projects.

use super::{Nesting, Stack, StackId, lists_member};
use crate::{
    config::detect::{
        layout::Subproject,
        steps::{
            BUILD, LINT, Refusal, Role, Step, TEST,
            arguments::{self, add_flag, after, remove_flags, take_values, words},
        },
        tree::{Tree, members, strings},
    },
    model::base::paths,
};

const MANIFEST: &str = "Cargo.toml";

pub const CARGO: Stack = Stack {
    id: StackId::Cargo,
    gate_prefix: |_, _| "cargo",
    title: "Cargo",
    language: "Rust",
    extensions: &["rs"],
    manifests: &[MANIFEST],
    nesting,
    tools: &[(LINT, &["cargo fmt"]), (Role::Unknown, &["cargo"])],
    adapt,
    usual_checks: |_, _| vec!["cargo test --workspace".to_owned()],
    install: |_, _, _| vec![words("cargo fetch")],
    tests_compile: true,
    ignore: &["/target/"],
    ..Stack::EMPTY
};

/// Commands that run the tests in a way of their own, and that a developer may not have installed.
const TEST_WRAPPERS: &[&str] =
    &["nextest run", "llvm-cov nextest", "llvm-cov test", "llvm-cov", "tarpaulin", "insta test", "test-all-features"];

#[rustfmt::skip]
const OPTIONS_WITH_VALUES_TO_KEEP: &[&str] = &["--features", "-F", "-p", "--package", "--exclude", "--manifest-path"];

#[rustfmt::skip]
const FLAGS_TO_KEEP: &[&str] =
    &["--all-features", "--no-default-features", "--workspace", "--all", "--lib", "--bins", "--tests", "--doc"];

fn nesting(tree: &Tree, outer: &str, inner: &str) -> Nesting {
    let workspace = &tree.document(outer, MANIFEST)["workspace"];
    let is_excluded = lists_member(&strings(&workspace["exclude"]), outer, inner);
    let has_own_workspace = tree.document(inner, MANIFEST)["workspace"].is_object();
    if workspace.is_object() && !is_excluded && !has_own_workspace { Nesting::Included } else { Nesting::Separate }
}

fn adapt(tree: &Tree, step: &mut Step) {
    let toolchain = step.words.get(1).and_then(|word| word.strip_prefix('+')).map(str::to_owned);
    if toolchain.is_some() {
        step.words.remove(1);
    }
    let toolchain = toolchain.or(step.env.remove("RUSTUP_TOOLCHAIN")).unwrap_or_default();
    let targets = take_values(&mut step.words, &["--target"]);
    let is_for_this_machine = |target: &String| target.contains("x86_64") && target.contains("linux");
    let needs_nightly = toolchain.contains("nightly") && !pins_nightly(tree, &step.dir)
        || step.words.iter().any(|word| word.starts_with("-Z"));
    if needs_nightly || !targets.iter().all(is_for_this_machine) {
        step.words.extend(targets.into_iter().map(|target| format!("--target={target}")));
        step.role = Role::Refused(Refusal::OtherToolchain);
        return;
    }

    if let Some(manifest) = take_values(&mut step.words, &["--manifest-path"]).pop() {
        step.dir = paths::join(&step.dir, paths::directory(&manifest));
    }
    remove_flags(&mut step.words, &["--verbose", "-v", "--locked", "--frozen", "--quiet", "-q", "--timings"]);
    unwrap_cargo_hack(tree, step);
    unwrap_test_wrapper(step);

    step.role = match step.words.get(1).map_or("", String::as_str) {
        "test" | "t" if !step.has_word(&["--no-run"]) => TEST,
        "test" | "build" | "check" => BUILD,
        "clippy" | "fmt" => LINT,
        "fetch" | "update" | "generate-lockfile" | "clean" | "tree" => Role::Plumbing,
        _ => return,
    };
    step.name = format!("cargo {}", step.words[1]);
    if step.words[1] == "fmt" && !step.has_word(&["--check"]) {
        add_flag(&mut step.words, "--check");
    }
    if step.words[1] == "clippy" {
        keep_denial_of_warnings(step);
    }
    step.selection = selection(step);
    if step.role == TEST {
        complete_test_command(tree, step);
    }
}

/// A gate gets no `RUSTFLAGS`, which would build every library anew. Without their denial, clippy passes any warning.
fn keep_denial_of_warnings(step: &mut Step) {
    let denies_warnings = |flags: &str| {
        let joined = flags.replace([' ', '='], "");
        joined.contains("-Dwarnings") || joined.contains("--denywarnings")
    };
    let is_denied_by_the_variable = step.env.get("RUSTFLAGS").is_some_and(|flags| denies_warnings(flags));
    if !is_denied_by_the_variable || denies_warnings(&step.words.join(" ")) {
        return;
    }
    // Later flags win, so those of the command have to stay behind this one.
    match step.words.iter().position(|word| word == "--") {
        Some(separator) => step.words.insert(separator + 1, "-Dwarnings".to_owned()),
        None => step.words.extend(words("-- -Dwarnings")),
    }
}

fn pins_nightly(tree: &Tree, dir: &str) -> bool {
    ["rust-toolchain.toml", "rust-toolchain"].iter().any(|file| tree.text(dir, file).contains("nightly"))
}

/// One run with every feature that cargo-hack would try takes the place of its many runs.
fn unwrap_cargo_hack(tree: &Tree, step: &mut Step) {
    if after(&step.words, "cargo hack").is_none() {
        return;
    }
    step.words.remove(1);
    let left_out = arguments::listed_values(&step.words, &["--exclude-features", "--skip"]);
    take_values(&mut step.words, &["--exclude-features", "--skip", "--depth", "--group-features", "--optional-deps"]);
    remove_flags(&mut step.words, &["--no-dev-deps", "--rust-version", "--ignore-private", "--keep-going"]);
    if !remove_flags(&mut step.words, &["--feature-powerset", "--each-feature"]) {
        return;
    }

    let mut features = features_of(tree, &step.dir);
    features.retain(|feature| !left_out.contains(feature));
    if left_out.is_empty() {
        add_flag(&mut step.words, "--all-features");
    } else if !features.is_empty() {
        add_flag(&mut step.words, &format!("--features={}", features.join(",")));
    }
}

fn unwrap_test_wrapper(step: &mut Step) {
    let Some(options) = TEST_WRAPPERS.iter().find_map(|wrapper| after(&step.words[1..], wrapper)) else { return };
    if arguments::has(options, &["report", "clean", "show-env"]) {
        return;
    }
    let mut command = words("cargo test");
    command.extend(options.iter().filter(|word| FLAGS_TO_KEEP.contains(&word.as_str())).cloned());
    for option in OPTIONS_WITH_VALUES_TO_KEEP {
        for value in arguments::values(options, &[option]) {
            command.extend([option.to_string(), value]);
        }
    }
    // What follows these dashes is for the tests themselves, such as a limit on threads.
    command.extend(options.iter().skip_while(|word| *word != "--").cloned());
    step.words = command;
}

fn selection(step: &Step) -> Vec<String> {
    let mut selection = arguments::values(&step.words, &["-p", "--package", "--test", "--bin", "--example"]);
    let narrowing = ["--lib", "--doc", "--bins", "--examples", "--benches", "--ignored"];
    if step.role == TEST {
        selection.extend(step.words.iter().filter(|word| narrowing.contains(&word.as_str())).cloned());
    }
    selection
}

fn complete_test_command(tree: &Tree, step: &mut Step) {
    // Where the top is a package too, CI may leave the other members out on purpose.
    let manifest = tree.document(&step.dir, MANIFEST);
    let is_workspace_with_defaults = manifest["workspace"].is_object()
        && (manifest["package"].is_object() || manifest["workspace"]["default-members"].is_array());
    let may_be_a_member = !step.dir.is_empty() && !manifest["workspace"].is_object();
    if !is_workspace_with_defaults && !may_be_a_member && !step.has_word(&["-p", "--package", "--all"]) {
        add_flag(&mut step.words, "--workspace");
    }
    // Without this, one red test binary would hide the failures of the others.
    add_flag(&mut step.words, "--no-fail-fast");
}

fn features_of(tree: &Tree, dir: &str) -> Vec<String> {
    let manifest = tree.document(dir, MANIFEST);
    members(&manifest["features"]).map(|(name, _)| name.clone()).filter(|name| name != "default").collect()
}

/// Turns on in one run of the tests the features that CI tries in another. By Cargo's rule, features only add.
pub fn take_in_features(test: &mut Step, other: &Step) {
    let is_plain =
        |step: &Step| step.name == "cargo test" && !step.has_word(&["--all-features", "--no-default-features"]);
    if !is_plain(test) || !is_plain(other) || test.dir != other.dir || test.selection != other.selection {
        return;
    }
    let mut features = arguments::listed_values(&test.words, &["--features", "-F"]);
    let mut added = arguments::listed_values(&other.words, &["--features", "-F"]);
    added.retain(|feature| !features.contains(feature));
    if added.is_empty() {
        return;
    }
    features.extend(added);
    take_values(&mut test.words, &["--features", "-F"]);
    add_flag(&mut test.words, &format!("--features={}", features.join(",")));
}

/// Ranks runs of the same tests by how much of the code they compile.
pub fn breadth(step: &Step) -> usize {
    if step.stack != Some(StackId::Cargo) {
        return 0;
    }
    let named_features = arguments::listed_values(&step.words, &["--features", "-F"]).len();
    let features = if step.has_word(&["--all-features"]) { 1000 } else { named_features };
    let defaults = if step.has_word(&["--no-default-features"]) { 0 } else { 2000 };
    2 * (features + defaults) + usize::from(!step.has_word(&["--release"]))
}

/// Returns commands that compile code which the given tests leave out.
pub fn spare_checks(tree: &Tree, subproject: &Subproject, tests: &[&Step]) -> Vec<String> {
    let is_whole = |test: &&&Step| test.has_word(&["--workspace", "--all"]);
    if tests.iter().filter(is_whole).any(|test| test.has_word(&["--all-features"])) {
        return Vec::new();
    }

    let manifest = tree.document(&subproject.dir, MANIFEST);
    let mut turned_on = strings(&manifest["features"]["default"]);
    for test in tests {
        turned_on.extend(arguments::listed_values(&test.words, &["--features", "-F"]));
    }
    let has_unused_feature = features_of(tree, &subproject.dir).iter().any(|feature| !turned_on.contains(feature));
    if !has_unused_feature && !manifest["workspace"]["members"].is_array() {
        return Vec::new();
    }
    ["cargo test --workspace --all-features", "cargo check --workspace --all-features"].map(String::from).into()
}
