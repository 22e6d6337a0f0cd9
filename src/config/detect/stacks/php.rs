//! PHP projects that Composer installs.

use super::{CommandWords, Needs, Stack, StackId};
use crate::config::detect::{
    layout::Subproject,
    steps::{
        LINT, Refusal, Role, Step, TEST, TYPES,
        arguments::{operands, remove_flags, take_values, values, words},
    },
    tree::Tree,
};
use crate::model::base::paths;

const MANIFEST: &str = "composer.json";
const PHPUNIT_CONFIGS: &[&str] = &["phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"];

pub const PHP: Stack = Stack {
    id: StackId::Php,
    gate_prefix: |_, _| "php",
    title: "PHP",
    language: "PHP",
    extensions: &["php"],
    manifests: &[MANIFEST],
    tools: &[
        (Role::Install, &["composer install", "composer update"]),
        (Role::Plumbing, &["composer config", "composer require"]),
        (LINT, &["composer validate"]),
        (Role::Plumbing, &["composer self-update", "artisan config:clear"]),
        (TEST, &["phpunit", "simple-phpunit", "pest", "paratest", "artisan test", "phpspec run", "codecept run"]),
        (TYPES, &["phpstan", "psalm"]),
        (LINT, &["phpcs", "pint", "php-cs-fixer fix", "php-cs-fixer check", "parallel-lint"]),
        (LINT, &["phpmd", "phplint", "ecs", "rector", "deptrac", "composer normalize", "composer-require-checker"]),
        (Role::Unknown, &["console"]),
        (Role::Prepare, &["artisan key:generate"]),
        (Role::Refused(Refusal::Browser), &["artisan dusk"]),
        (Role::Refused(Refusal::Rewrites), &["phpcbf"]),
    ],
    adapt,
    usual_checks,
    install,
    ignore: &["/vendor/", ".phpunit.cache/", ".phpunit.result.cache", ".php-cs-fixer.cache"],
    ..Stack::EMPTY
};

fn adapt(tree: &Tree, step: &mut Step) {
    take_values(&mut step.words, &["--coverage-clover", "--coverage-html", "--coverage-xml", "--log-junit", "--min"]);
    remove_flags(&mut step.words, &["--quiet", "--coverage", "--coverage-text", "--stop-on-failure"]);
    // `composer exec` needs these dashes before a tool's options, and the tool itself must not get them.
    if step.words.get(1).is_some_and(|word| word == "--") {
        step.words.remove(1);
    }
    step.filters = values(&step.words, &["--group", "--filter"]);
    // With no default in its config, PHPUnit runs every suite.
    let config = tree.first_of(&step.dir, PHPUNIT_CONFIGS).map(|file| tree.text(&step.dir, file));
    let suites = values(&step.words, &["--testsuite"]);
    if config.is_some_and(|config| config.contains("defaultTestSuite")) {
        step.variant.extend(suites);
    } else {
        step.selection.retain(|path| !PHPUNIT_CONFIGS.contains(&paths::name(path)));
        step.selection.extend(suites);
    }
    let program = &mut step.words[0];
    if step.name == "console" {
        step.launcher = words("php");
        return adapt_symfony_command(step);
    } else if step.name.starts_with("artisan") {
        *program = "artisan".to_owned();
        step.launcher = words("php");
    } else if !program.contains('/') && program != "composer" {
        // CI may install a tool that the project does not require, and setup will not.
        let package =
            program.trim_start_matches("simple-").replace("phpcs", "codesniffer").replace("ecs", "coding-standard");
        step.may_be_missing = step.role != TEST && !tree.text(&step.dir, MANIFEST).contains(&package);
        let manifest = tree.document(&step.dir, MANIFEST);
        let folder = manifest["config"]["bin-dir"].as_str().unwrap_or("vendor/bin");
        *program = format!("{}/{program}", folder.trim_end_matches('/'));
    }
    if step.role == TEST && matches!(step.name.as_str(), "pest" | "paratest" | "artisan test") {
        step.name = "phpunit".to_owned();
    }
}

fn adapt_symfony_command(step: &mut Step) {
    let command = operands(&step.words[1..], &["--env", "-e"]).into_iter().next().unwrap_or_default();
    // In any other environment, such a command could change the developer's own database.
    let is_for_tests =
        values(&step.words, &["--env", "-e"]).last().or(step.env.get("APP_ENV")).is_some_and(|name| name == "test");
    let prepares_tests =
        ["doctrine:", "cache:", "assets:", "importmap:install"].iter().any(|start| command.starts_with(start));
    if command.starts_with("lint:") {
        step.role = LINT;
        step.name = command;
    } else if is_for_tests && prepares_tests && !command.ends_with(":drop") {
        step.role = Role::Generate;
    }
}

fn usual_checks(tree: &Tree, subproject: &Subproject) -> Vec<String> {
    let dir = &subproject.dir;
    let manifest = tree.document(dir, MANIFEST);
    let line = if !manifest["scripts"]["test"].is_null() {
        "composer test"
    } else if subproject.test_files.is_empty() {
        return Vec::new();
    } else if !manifest["require-dev"]["pestphp/pest"].is_null() {
        "pest"
    } else if tree.has(dir, "bin/phpunit") {
        "php bin/phpunit"
    } else if tree.has_any(dir, PHPUNIT_CONFIGS) {
        "phpunit"
    } else {
        "phpunit tests"
    };
    vec![line.to_owned()]
}

fn install(tree: &Tree, subproject: &Subproject, _: &Needs) -> Vec<CommandWords> {
    let dir = &subproject.dir;
    let mut commands = vec![words("composer install --no-interaction --no-progress")];
    // A Laravel application does not start without a key.
    if tree.has(dir, "artisan") && tree.has(dir, ".env.example") && !tree.has(dir, ".env") {
        commands.push(words("cp .env.example .env"));
        commands.push(words("php artisan key:generate"));
    }
    commands
}
