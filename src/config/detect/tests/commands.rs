//! How single commands of CI are understood, and what wraps them.

use super::*;

const COMPOSER: File = ("composer.json", "{}");

fn gates(files: &[File], lines: &[&str]) -> Vec<String> {
    detected(&[files, &[(WORKFLOW, &workflow(lines))]].concat()).gate_lines()
}

#[test]
fn a_run_that_excludes_some_tests_is_not_a_run_of_only_those() {
    let manifest = package(&[("test", "vitest run --exclude 'tests/slow/**'"), ("test:slow", "vitest run tests/slow")]);
    let files = [("package.json", manifest.as_str()), ("tests/slow/a.test.js", "")];
    assert_eq!(gates(&files, &["npm run test:slow", "npm test"]), ["test: npm run test:slow", "test-2: npm run test"]);

    let files = [PYPROJECT, PYTHON_TEST, ("tests/slow/test_b.py", "")];
    let lines = ["pytest tests/slow", "pytest --ignore tests/slow"];
    assert_eq!(
        gates(&files, &lines),
        ["test: python -m pytest tests/slow", "test-2: python -m pytest --ignore tests/slow"]
    );
}

#[test]
fn a_run_of_a_path_that_is_gone_is_not_the_whole_suite() {
    let files = [("package.json", "{}")];
    assert_eq!(gates(&files, &["npx jest tests/gone", "npx jest"]), ["test: npx jest"]);
}

#[test]
fn a_run_of_every_suite_covers_a_named_one_unless_the_config_has_a_default() {
    let lines = ["phpunit --testsuite unit", "phpunit"];
    assert_eq!(gates(&[COMPOSER, ("phpunit.xml", "")], &lines), ["test: vendor/bin/phpunit"]);
    assert_eq!(gates(&[COMPOSER, ("phpunit.xml", "<phpunit defaultTestSuite='other'>")], &lines).len(), 2);
}

#[test]
fn a_plain_run_goes_before_one_under_a_memory_checker() {
    let files = [GO, ("Makefile", "valgrind:\n\tgo test ./...\n")];
    assert_eq!(gates(&files, &["make valgrind", "go test ./..."]), ["test: go test ./..."]);
}

#[test]
fn what_only_provides_the_tools_is_dropped() {
    for wrapper in ["nix develop .#ci --command", "mise exec go@1 --", "conda run -p ./env", "timeout -k 5 60"] {
        assert_eq!(gates(&[GO], &[&format!("{wrapper} go test -race ./...")]), ["test: go test -race ./..."]);
    }
    let files = [GO, ("Makefile", "test:\n\tnix develop -c go test -race ./...\n")];
    assert_eq!(gates(&files, &["make test"]), ["test: go test -race ./..."]);
}

#[test]
fn a_check_in_a_container_runs_without_it_in_the_project_that_fits() {
    let ci = workflow(&["bin/in-api black --check .", "bin/in-api pytest -m fast"]);
    let helper = ("bin/in-api", "#!/bin/sh\ndocker compose run --rm -e A=1 api \"$@\"\n");
    let files = [("api/pyproject.toml", ""), ("web/package.json", "{}"), helper, (WORKFLOW, &ci)];
    let detected = detected(&files);
    assert_eq!(
        detected.gate_lines(),
        ["api-test: python -m pytest -m fast [in api]", "api-lint-black: black --check . [in api]"]
    );
    assert_says(&detected.doubts, "is declared with containers");
}

#[test]
fn nothing_but_a_known_check_is_taken_from_a_container() {
    for command in [
        "app ./migrate",
        "app go test /app/tests",
        "app go build ./...",
        "--entrypoint go app go vet ./...",
        "app git push",
    ] {
        let ci = workflow(&["go test ./...", &format!("docker run --rm {command}")]);
        let detected = detected(&[GO, GO_TEST, (WORKFLOW, &ci)]);
        assert_eq!(detected.gate_lines(), ["test: go test ./..."], "{command}");
        assert_says(&detected.not_run, "`docker run --rm");
    }
}

#[test]
fn a_function_is_read_where_it_is_called() {
    let script = "run() {\n  local folder=$1\n  (cd $folder && go test -race ./...)\n}\nrun b";
    let ci = workflow(&[script]);
    let detected = detected(&[("b/go.mod", ""), (WORKFLOW, &ci)]);
    assert_eq!(detected.gate_lines(), ["b-test: go test -race ./... [in b]"]);
    assert_eq!(detected.not_run, [""; 0]);
}

#[test]
fn gofmt_fails_when_it_lists_a_file() {
    let gate = "lint-gofmt: sh -c 'gofmt -l -s . >/dev/null && ! gofmt -l -s . | grep .'";
    for line in ["test -z \"$(gofmt -s -l .)\"", "files=$(gofmt -s -d $SOURCES)", "gofmt -s -l . | tee log"] {
        assert_eq!(gates(&[GO], &["go test ./...", line]), [gate, "test: go test ./..."], "{line}");
    }
    assert_eq!(gates(&[GO], &["go test ./...", "gofmt -w ."]), ["test: go test ./..."]);
}

#[test]
fn a_lint_of_the_changed_files_checks_the_whole_tree() {
    let lines = ["pytest", "ruff check ${{ steps.changed.outputs.files }}", "black --check src --exclude $SKIP"];
    assert_eq!(gates(&[PYPROJECT], &lines), ["test: python -m pytest", "lint-ruff: ruff check ."]);
}

#[test]
fn a_script_that_is_named_as_a_check_is_a_lint_and_gets_the_build_before_it() {
    let manifest = package(&[
        ("test", "jest"),
        ("build", "tsup"),
        ("check:exports", "node exports.js"),
        ("check:links", "node links.js"),
    ]);
    let lines = ["npm test", "npm run build", "npm run check:exports", "npm run check:links"];
    assert_eq!(
        gates(&[("package.json", &manifest)], &lines),
        ["test: npm run test", "lint-check-exports: npm run build && npm run check:exports"]
    );
}

#[test]
fn a_lint_in_the_background_is_no_server() {
    let detected = detected(&[GO, (WORKFLOW, &workflow(&["go vet ./... & go test ./..."]))]);
    assert_eq!(detected.gate_lines(), ["test: go test ./...", "lint-go-vet: go vet ./..."]);
    assert_eq!(detected.doubts, [""; 0]);
}

#[test]
fn a_program_is_built_before_the_tests_of_another_stack() {
    let gates = gates(&[GO, PYPROJECT], &["go build -o tool .", "go test ./...", "pytest"]);
    assert_eq!(gates, ["python-test: go build -o tool . && python -m pytest", "go-test: go test ./..."]);
}

#[test]
fn an_action_that_is_named_after_a_tool_runs_it_with_its_arguments() {
    let ci = "on: push\njobs:\n  a: {steps: [{run: cargo test}, {uses: shop/clippy-action@v1, with: {args: --tests}}]}";
    assert_eq!(detected(&[CARGO, (WORKFLOW, ci)]).gate_lines()[1], "lint-clippy: cargo clippy --tests");
}

#[test]
fn symfony_prepares_only_the_database_for_tests() {
    let lines = [
        "php bin/console doctrine:database:drop --force --env=test",
        "php bin/console doctrine:schema:update --force",
        "php bin/console doctrine:database:create --env=test || true",
        "phpunit",
        "php bin/console lint:twig",
    ];
    assert_eq!(
        gates(&[COMPOSER, ("bin/console", "")], &lines),
        [
            "test: (php bin/console doctrine:database:create '--env=test' || true) && vendor/bin/phpunit",
            "lint-twig: php bin/console lint:twig",
        ]
    );
}

#[test]
fn the_variables_of_nox_and_the_tasks_of_pixi_are_filled_in() {
    let noxfile = "
SOURCES = ('a', 'tests')

@nox.session
def check(session):
    args = session.posargs or ['--strict', *SOURCES]
    extra = session.posargs
    session.run('mypy', *args)
    session.run('pytest', '-v', *extra)
";
    let expected = ["test: python -m pytest -v", "mypy: mypy --strict a tests"];
    assert_eq!(gates(&[PYPROJECT, ("noxfile.py", noxfile)], &["nox -s check"]), expected);

    let tasks =
        "[tasks]\nunit = 'pytest -v'\ntypes = 'mypy --strict a tests'\nall = { depends-on = ['unit', 'types'] }";
    assert_eq!(gates(&[PYPROJECT, ("pixi.toml", tasks)], &["pixi run -e ci all"]), expected);
}

#[test]
fn a_linter_with_a_config_is_a_gate_only_where_there_is_no_ci_to_go_by() {
    let files = [PYPROJECT, PYTHON_TEST, ("ruff.toml", "")];
    assert_eq!(detected(&files).gate_lines(), ["test: python -m pytest", "lint-ruff: ruff check ."]);
    assert_eq!(gates(&files, &["pytest"]), ["test: python -m pytest"]);

    let files = [GO, GO_TEST, (".golangci.yml", "")];
    assert_eq!(detected(&files).gate_lines(), ["test: go test ./...", "golangci-lint?: golangci-lint run"]);
}

#[test]
fn with_no_test_script_the_tests_name_their_runner() {
    for (import, gate) in [("bun:test", "test: bun test"), ("node:test", "test: node --test")] {
        let test = format!("import {{ test }} from '{import}'");
        assert_eq!(detected(&[("package.json", "{}"), ("a.test.js", &test)]).gate_lines(), [gate]);
    }
}

#[test]
fn the_build_of_a_dependency_comes_before_the_checks_that_need_it() {
    let files = [
        ("shared/package.json", r#"{"name": "shared", "scripts": {"build": "tsup"}}"#),
        ("other/package.json", r#"{"name": "other", "scripts": {"build": "tsup"}}"#),
        ("app/package.json", r#"{"dependencies": {"shared": "*"}, "scripts": {"test": "jest"}}"#),
    ];
    let lines = ["cd shared && npm run build", "cd other && npm run build", "cd app && npm test"];
    assert_eq!(
        gates(&files, &lines),
        [
            "app-test: (cd ./../shared && npm run build) && npm run test [in app]",
            "other-build: npm run build [in other]"
        ]
    );
}

#[test]
fn an_empty_file_in_a_new_folder_is_made_by_setup() {
    let detected = detected(&[GO, (WORKFLOW, &workflow(&["mkdir dist && touch dist/index.html", "go test ./..."]))]);
    assert_eq!(detected.setup_lines(), ["go mod download", "sh -c mkdir -p ./dist && touch dist/index.html"]);
}

#[test]
fn a_program_that_is_named_as_a_linter_is_one_if_the_project_installs_it() {
    let lines = ["rspec", "bundle exec yard-lint"];
    let expected = ["test: bundle exec rspec", "yard-lint: bundle exec yard-lint"];
    assert_eq!(gates(&[("Gemfile", "gem 'yard-lint'")], &lines), expected);
    assert_eq!(gates(&[("Gemfile", "")], &lines), expected[..1]);
}

#[test]
fn a_lint_with_a_few_chosen_rules_does_not_stand_for_the_whole_one() {
    let gates = gates(&[PYPROJECT, ("src/a.py", "")], &["pytest", "flake8 src --select=E9", "flake8 src"]);
    assert_eq!(gates[1..], ["lint-flake8: flake8 src '--select=E9'", "lint-flake8-2: flake8 src"]);
}

#[test]
fn a_check_that_only_searches_is_a_lint_if_it_can_fail() {
    let searches = ("check_prints.sh", "if grep -r Println .; then exit 1; fi");
    let prints = ("check_later.sh", "echo later");
    let gates = gates(&[GO, searches, prints], &["go test ./...", "sh check_prints.sh", "sh check_later.sh"]);
    assert_eq!(gates, ["lint-check-prints: sh check_prints.sh", "test: go test ./..."]);
}

#[test]
fn the_folders_that_pre_commit_names_hold_for_every_hook() {
    let config = "files: |\n  (?x)^(\n    src|\n    tests\n  )/.*\\.py$\nrepos: [{repo: a, hooks: [{id: black}]}]";
    let files = [PYPROJECT, PYTHON_TEST, ("src/a.py", ""), (".pre-commit-config.yaml", config)];
    assert_eq!(detected(&files).gate_lines()[1], "lint-black: black --check src tests");
}

#[test]
fn a_recipe_of_just_gets_its_arguments() {
    let justfile = ("justfile", "run command='build' *options:\n  go {{command}} {{options}} ./...\n");
    let gates = gates(&[GO, justfile], &["just run test -race", "just run vet"]);
    assert_eq!(gates, ["test: just run test -race", "lint-run: just run vet"]);
}

#[test]
fn the_tasks_of_an_included_taskfile_are_followed() {
    let main = ("Taskfile.yml", "includes: {go: {taskfile: tasks/go.yml, dir: '{{.ROOT_DIR}}/api'}}");
    let included = ("tasks/go.yml", "tasks: {test: {deps: [vet], cmds: [go test -race ./...]}, vet: go vet ./...}");
    assert_eq!(
        gates(&[("api/go.mod", ""), main, included], &["task go:test"]),
        ["api-test: go test -race ./... [in api]", "api-lint-go-vet: go vet ./... [in api]"]
    );
}

#[test]
fn a_reporter_that_only_ci_installs_is_dropped() {
    let manifest = package(&[("test", "jest")]);
    let line = "npm test -- --ci --reporters=jest-junit";
    assert_eq!(gates(&[("package.json", &manifest)], &[line]), ["test: npm run test -- --ci"]);
}

#[test]
fn a_function_that_is_called_in_another_way_is_still_read() {
    for call in ["A=1 suite", "time suite", "retry suite"] {
        let script = format!("suite() {{ go test -race ./...; }}\n{call}");
        assert_eq!(gates(&[GO], &[&script]), ["test: go test -race ./..."], "{call}");
    }
}

#[test]
fn gofmt_keeps_the_patterns_that_the_shell_expands() {
    let gates = gates(&[GO], &["go test ./...", "test -z \"$(gofmt -l *.go)\""]);
    assert_eq!(gates[0], "lint-gofmt: sh -c 'gofmt -l *.go >/dev/null && ! gofmt -l *.go | grep .'");
}

#[test]
fn a_script_that_leaves_its_lints_in_the_background_is_taken_apart() {
    let files = [GO, ("Makefile", "lint:\n\tgo vet ./... &\n")];
    assert_eq!(gates(&files, &["go test ./...", "make lint"]), ["test: go test ./...", "lint-go-vet: go vet ./..."]);
}

#[test]
fn the_arguments_of_a_pixi_task_go_to_its_own_command() {
    let tasks = "[tasks]\nlint = 'ruff check .'\ntest = { cmd = 'pytest', depends-on = ['lint'] }";
    let gates = gates(&[PYPROJECT, ("pixi.toml", tasks)], &["pixi run test -v"]);
    assert_eq!(gates, ["test: python -m pytest -v", "lint-ruff: ruff check ."]);
}
