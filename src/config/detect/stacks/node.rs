//! JavaScript projects that npm, pnpm, yarn or bun installs.

use serde_json::Value;

use super::{CommandWords, Needs, Nesting, Stack, StackId, deno, lists_member};
use crate::{
    config::detect::{
        layout::Subproject,
        steps::{
            BUILD, LINT, Refusal, Role, Step, TEST, TYPES,
            arguments::{self, words},
        },
        tree::{Tree, strings},
    },
    model::{base::paths, terms::folder::and_those_above},
};

const MANIFEST: &str = "package.json";

/// `npm init` puts these words in the test script.
const PLACEHOLDER: &str = "no test specified";

const LOCKFILES: &[(&str, &str)] = &[
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("package-lock.json", "npm"),
    ("npm-shrinkwrap.json", "npm"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
];

/// These only say how to report, and may name a package that CI installs by itself.
const REPORTING_OPTIONS: &[&str] =
    &["--coverageReporters", "--coverageDirectory", "--coverage.reporter", "--reporters"];

/// The usual names of the script for each kind of check. The first that a package has counts.
const USUAL_SCRIPTS: &[&[&str]] = &[
    &["test", "test:unit", "test:ci", "test:run"],
    &["lint:check", "lint:ci", "lint", "check"],
    &["typecheck", "type-check", "check-types", "check:types", "test:types"],
    &["build"],
];

#[rustfmt::skip]
pub const NODE: Stack = Stack {
    id: StackId::Node,
    gate_prefix: manager,
    title: "Node",
    language: "JavaScript or TypeScript",
    extensions: &["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "vue", "svelte"],
    manifests: &[MANIFEST],
    nesting,
    tools: &[
        (Role::Install, &[
            "npm ci", "npm install", "npm i", "npm clean-install", "pnpm install", "pnpm i", "yarn install",
            "bun install", "bun i", "bun ci",
        ]),
        (Role::Plumbing, &[
            "npm config", "pnpm config", "yarn config", "yarn set", "yarn cache", "npm cache", "pnpm store", "npm ls",
            "npm list", "npm -s ls", "npm rebuild", "nyc", "c8", "husky",
        ]),
        (Role::Refused(Refusal::Browser), &[
            "playwright", "cypress", "karma", "ng e2e", "wdio", "testcafe", "nightwatch", "protractor",
            "web-test-runner", "wtr", "start-server-and-test", "ember test", "vscode-test", "detox", "test-storybook",
            "vue-cli-service test:e2e",
        ]),
        (Role::Refused(Refusal::KeepsRunning), &[
            "nodemon", "next dev", "next start", "vite dev", "vite preview", "pm2",
        ]),
        (Role::Unknown, &["vitest bench"]),
        (TEST, &[
            "jest", "vitest", "mocha", "_mocha", "ava", "tap", "tape", "uvu", "jasmine", "borp", "qunit", "bun test",
            "react-scripts test", "craco test", "react-app-rewired test", "vue-cli-service test:unit", "hardhat test",
            "ng test", "vp test",
        ]),
        (TYPES, &[
            "tsc", "tsgo", "vue-tsc", "svelte-check", "tsd", "tstyche", "astro check", "nuxi typecheck",
            "nuxt typecheck",
        ]),
        (LINT, &[
            "eslint", "oxlint", "oxfmt", "prettier", "biome", "standard", "semistandard", "xo", "stylelint", "jshint",
            "tslint", "next lint", "ng lint", "vue-cli-service lint", "expo lint", "dprint check", "knip", "vp check",
            "vp lint", "markdownlint", "markdownlint-cli2", "cspell", "ts-standard", "ultracite check", "depcruise",
            "sherif", "htmlhint",
        ]),
        (BUILD, &[
            "vite build", "next build", "nuxt build", "nuxi build", "astro build", "ng build", "nest build", "tsup",
            "tsdown", "unbuild", "rollup", "webpack", "esbuild", "parcel build", "react-scripts build", "bun build",
            "vue-cli-service build", "react-router build", "babel",
        ]),
        (Role::Generate, &["prisma generate", "svelte-kit sync", "nuxi prepare", "nuxt prepare", "next typegen"]),
        (Role::Unknown, &["node", "tsx", "yarn"]),
    ],
    adapt,
    usual_checks,
    install,
    ..Stack::EMPTY
};

/// Returns the body of a package's script.
pub fn script<'p>(package: &'p Value, name: &str) -> Option<&'p str> {
    package["scripts"][name].as_str().filter(|body| !body.contains(PLACEHOLDER))
}

/// Returns the package manager of a folder, or else of the workspace around it.
pub fn manager(tree: &Tree, dir: &str) -> &'static str {
    for folder in and_those_above(dir) {
        let package = tree.document(folder, MANIFEST);
        let declared = package["packageManager"].as_str().unwrap_or_default();
        let declared = ["pnpm", "yarn", "bun", "npm"].into_iter().find(|name| declared.starts_with(name));
        let locked: Vec<&str> =
            LOCKFILES.iter().filter(|(file, _)| tree.has(folder, file)).map(|(_, name)| *name).collect();
        match declared {
            Some(name) if locked.is_empty() || locked.contains(&name) => return name,
            _ if !locked.is_empty() => return locked[0],
            _ if tree.has(folder, "pnpm-workspace.yaml") => return "pnpm",
            _ if tree.has(folder, "bunfig.toml") => return "bun",
            _ => {}
        }
    }
    "npm"
}

fn nesting(tree: &Tree, outer: &str, inner: &str) -> Nesting {
    let workspaces = &tree.document(outer, MANIFEST)["workspaces"];
    let patterns = [
        strings(workspaces),
        strings(&workspaces["packages"]),
        strings(&tree.document(outer, "pnpm-workspace.yaml")["packages"]),
    ];
    if lists_member(&patterns.concat(), outer, inner) { Nesting::Member } else { Nesting::Separate }
}

fn adapt(tree: &Tree, step: &mut Step) {
    match step.name.as_str() {
        "yarn" if arguments::operands(&step.words, &["--cwd", "--network-timeout"]).len() == 1 => {
            step.role = Role::Install;
        }
        "ng test" if angular_tests_in_a_browser(tree, &step.dir) => step.role = Role::Refused(Refusal::Browser),
        "node" | "tsx" if step.has_word(&["--test"]) => step.role = TEST,
        "tsc" if !step.has_word(&["--noEmit"]) && writes_output(tree, step) => step.role = BUILD,
        _ => {}
    }
    match step.role {
        Role::Install if step.has_word(&["-g", "--global"]) => step.role = Role::Refused(Refusal::Housekeeping),
        TEST if runs_in_a_browser(step) => {
            step.role = Role::Refused(Refusal::Browser);
        }
        BUILD | TYPES if step.has_word(&["--watch", "-w"]) => step.role = Role::Refused(Refusal::KeepsRunning),
        _ => {}
    }

    arguments::take_values(&mut step.words, REPORTING_OPTIONS);
    step.words.retain(|word| !word.starts_with("--coverage"));
    step.filters = arguments::values(&step.words, &["-t", "--testNamePattern", "--grep"]);
    step.variant = arguments::values(&step.words, &["--config", "--project", "-p"]);
    step.selection.retain(|path| !step.variant.iter().any(|config| paths::join(&step.dir, config) == *path));
    if !matches!(step.words[0].as_str(), "node" | "bun" | "npm" | "pnpm" | "yarn") && !step.words[0].contains('/') {
        add_launcher(tree, step);
    }
}

fn angular_tests_in_a_browser(tree: &Tree, dir: &str) -> bool {
    let manifests: String = and_those_above(dir).into_iter().map(|folder| tree.text(folder, MANIFEST)).collect();
    let has_another_runner = manifests.contains("jest") || manifests.contains("vitest");
    !has_another_runner || manifests.contains("karma") || manifests.contains("@vitest/browser")
}

fn runs_in_a_browser(step: &Step) -> bool {
    let projects = arguments::values(&step.words, &["--project"]);
    let is_for_a_browser = |project: &String| arguments::name_has_word(project, &["browser", "storybook"]);
    step.words.iter().any(|word| word.starts_with("--browser")) || projects.iter().any(is_for_a_browser)
}

fn writes_output(tree: &Tree, step: &Step) -> bool {
    let config = arguments::values(&step.words, &["--project", "-p"]).pop();
    let text = tree.text(&step.dir, config.as_deref().unwrap_or("tsconfig.json"));
    text.contains("\"outDir\"") && !text.contains("\"noEmit\": true")
}

/// Outside a script, a package's program is not on PATH.
pub fn add_launcher(tree: &Tree, step: &mut Step) {
    if step.launcher.is_empty() {
        step.launcher = words(match manager(tree, &step.dir) {
            "pnpm" => "pnpm exec",
            "yarn" => "yarn run",
            "bun" => "bun run",
            _ => "npx --no-install",
        });
    }
}

fn usual_checks(tree: &Tree, subproject: &Subproject) -> Vec<String> {
    let package = tree.document(&subproject.dir, MANIFEST);
    let manager = manager(tree, &subproject.dir);
    let mut lines = Vec::new();
    for names in USUAL_SCRIPTS {
        if let Some(name) = names.iter().find(|name| script(&package, name).is_some()) {
            lines.push(format!("{manager} run {name}"));
        }
    }

    let has_test_script = USUAL_SCRIPTS[0].iter().any(|name| script(&package, name).is_some());
    if !has_test_script && !subproject.test_files.is_empty() && !tree.has_any(&subproject.dir, deno::CONFIGS) {
        let depends_on = |name: &str| !package["devDependencies"][name].is_null();
        let is_for_bun = manager == "bun" && !depends_on("@playwright/test");
        let first_test = tree.text(&subproject.dir, &subproject.test_files[0]);
        if depends_on("vitest") {
            lines.push("vitest run".to_owned());
        } else if depends_on("jest") {
            lines.push("jest".to_owned());
        } else if first_test.contains("node:test") {
            lines.push("node --test".to_owned());
        } else if (is_for_bun || first_test.contains("bun:test")) && !subproject.is_member() {
            lines.push("bun test".to_owned());
        }
    }
    lines
}

fn install(tree: &Tree, subproject: &Subproject, needs: &Needs) -> Vec<CommandWords> {
    let dir = &subproject.dir;
    let package = tree.document(dir, MANIFEST);
    let declared = [needs.installs_for_tests.as_slice(), &needs.other_installs].concat();

    let mut manager = manager(tree, dir);
    let is_locked_by = |name: &str| LOCKFILES.iter().any(|(file, owner)| *owner == name && tree.has(dir, file));
    let named_in_ci = LOCKFILES.iter().find(|(_, name)| declared.first().is_some_and(|step| step.words[0] == *name));
    if let Some((_, name)) = named_in_ci
        && (is_locked_by(name) || !is_locked_by(manager))
    {
        manager = name;
    }
    if !is_locked_by(manager) && !has_dependencies(&package) && !needs.has_members {
        return Vec::new();
    }

    let declared_version = package["packageManager"].as_str().unwrap_or_default();
    let is_modern_yarn = tree.has(dir, ".yarnrc.yml")
        || declared_version.starts_with("yarn@") && !declared_version.starts_with("yarn@1.");
    let mut command = words(match (manager, is_locked_by(manager)) {
        ("npm", true) => "npm ci --no-audit --no-fund",
        ("npm", false) => "npm install --no-package-lock --no-audit --no-fund",
        ("yarn", true) if is_modern_yarn => "yarn install --immutable",
        ("yarn", true) => "yarn install --frozen-lockfile",
        ("yarn", false) => "yarn install",
        ("pnpm", true) => "pnpm install --frozen-lockfile",
        ("pnpm", false) => "pnpm install",
        (_, true) => "bun install --frozen-lockfile",
        (_, false) => "bun install",
    });
    for flag in ["--legacy-peer-deps", "--force", "--ignore-engines"] {
        if declared.iter().any(|step| step.words[0] == manager && step.has_word(&[flag])) {
            command.push(flag.to_owned());
        }
    }
    let ci_ignores_scripts = declared.iter().any(|step| step.has_word(&["--ignore-scripts"]));
    if ci_ignores_scripts || has_an_install_hook_that_ships(&package) {
        let is_for_modern_yarn = manager == "yarn" && is_modern_yarn;
        command.push(if is_for_modern_yarn { "--mode=skip-build" } else { "--ignore-scripts" }.to_owned());
    }
    vec![command]
}

/// Such a hook is there for a hosting service, as with `prisma migrate deploy`.
fn has_an_install_hook_that_ships(package: &Value) -> bool {
    let mut hooks = ["preinstall", "install", "postinstall", "prepare"].iter().filter_map(|name| script(package, name));
    hooks.any(|body| arguments::name_has_word(body, &["deploy", "publish"]))
}

fn has_dependencies(package: &Value) -> bool {
    let lists = ["dependencies", "devDependencies", "optionalDependencies", "workspaces"];
    lists.iter().any(|list| match &package[list] {
        Value::Null => false,
        Value::Object(entries) => !entries.is_empty(),
        _ => true,
    })
}
