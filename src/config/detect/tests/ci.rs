//! What is taken from each CI system's files.

use super::*;

fn with_go(file: &str, text: &str) -> Detected {
    detected(&[GO, GO_TEST, (file, text)])
}

#[test]
fn the_workflows_of_github_gitea_and_forgejo_are_read() {
    for file in [WORKFLOW, ".gitea/workflows/a.yaml", ".forgejo/workflows/a.yml"] {
        let detected = with_go(file, &workflow(&["go vet ./...", "go test -race -bench . -coverprofile=c.out ./..."]));
        assert_eq!(detected.gate_lines(), ["test: go test -race ./...", "lint-go-vet: go vet ./..."]);
        assert_eq!(detected.checks[0].declared_in.as_deref(), Some(file));
    }
}

#[test]
fn a_workflow_that_judges_no_change_is_passed_over() {
    for trigger in
        ["release", "{schedule: [{cron: '0 0 * * *'}]}", "{push: {tags: ['v*']}}", "{push: {branches: [release]}}"]
    {
        let text = workflow(&["go test -race ./..."]).replace("on: push", &format!("on: {trigger}"));
        assert_eq!(with_go(WORKFLOW, &text).gate_lines(), ["test: go test ./..."], "{trigger}");
    }
}

#[test]
fn the_first_linux_entry_of_a_matrix_counts() {
    let text = "
on: [pull_request]
env: {MODE: strict, FORCE_COLOR: 1, MODULES: on, EMPTY: }
jobs:
  test:
    runs-on: ${{ matrix.os }}
    strategy:
      matrix:
        os: [windows-latest, ubuntu-latest]
        count: [3, 4]
        include: [{os: ubuntu-latest, flags: -race}]
    steps:
      - {run: go test -tags windows ./..., if: runner.os == 'Windows'}
      - run: go test ${{ matrix.flags || '-v' }} -count ${{ matrix.count }} ${{ env.EMPTY }} ./...
";
    let detected = with_go(WORKFLOW, text);
    assert_eq!(detected.gate_lines(), ["test: go test -race -count 3 ./..."]);
    assert_eq!(detected.checks[0].gate.env, [("MODE".into(), "strict".into()), ("MODULES".into(), "on".into())].into());
    assert_says(&detected.not_run, "A matrix");
}

#[test]
fn local_workflows_and_actions_are_followed_with_their_inputs() {
    let caller = "on: push\njobs:\n  all: {uses: ./.github/workflows/shared.yml, with: {flag: -race}}\n";
    let called = "
on: {workflow_call: {inputs: {flag: {type: string}}}}
jobs:
  test:
    steps:
      - uses: golangci/golangci-lint-action@v8
      - {uses: ./.github/test, with: {flag: '${{ inputs.flag }}'}}
";
    let action = "inputs: {flag: {}}\nruns:\n  steps:\n    - run: go test ${{ inputs.flag }} ./...\n";
    let files = [GO, (WORKFLOW, caller), (".github/workflows/shared.yml", called), (".github/test/action.yml", action)];
    assert_eq!(detected(&files).gate_lines(), ["test: go test -race ./...", "golangci-lint?: golangci-lint run"]);
}

#[test]
fn tests_that_need_a_service_stay_only_if_there_are_no_others() {
    let with_service =
        "  db:\n    services: {postgres: {image: postgres}}\n    steps: [{run: go test -tags db ./...}]\n";
    let alone = with_go(WORKFLOW, &format!("on: push\njobs:\n{with_service}"));
    assert_eq!(alone.gate_lines(), ["test: go test -tags db ./..."]);
    assert_says(&alone.doubts, "is declared with postgres");

    let beside_others = with_go(WORKFLOW, &(workflow(&["go test ./..."]) + with_service));
    assert_eq!(beside_others.gate_lines(), ["test: go test ./..."]);
    assert_says(&beside_others.not_run, "`go test -tags db ./...` needs postgres");
    assert_eq!(beside_others.doubts, [""; 0]);
}

#[test]
fn a_test_step_that_is_not_understood_makes_the_usual_command_a_doubt() {
    for line in ["go test $(./pick-packages)", "mage test"] {
        let detected = with_go(WORKFLOW, &workflow(&[line]));
        assert_eq!(detected.gate_lines(), ["test: go test ./..."]);
        assert_says(&detected.doubts, line);
    }
}

#[test]
fn ci_that_cannot_be_followed_makes_the_usual_command_a_doubt() {
    assert_says(&with_go("Jenkinsfile", "").doubts, "Jenkinsfile");
    for (job, cause) in [
        ("{runs-on: windows-latest, steps: [{run: go test}]}", "only on other systems"),
        ("{uses: shop/shared/.github/workflows/go.yml@v1}", "shop/shared"),
        ("{steps: [{name: Run the tests, uses: shop/prove@v1}]}", "shop/prove"),
    ] {
        assert_says(&with_go(WORKFLOW, &format!("on: push\njobs:\n  a: {job}")).doubts, cause);
    }
}

#[test]
fn a_script_that_is_tests_by_its_name_alone_gives_way_to_known_ones() {
    let ci = workflow(&["ci/test-all.sh"]);
    let script = ("ci/test-all.sh", "#!/bin/sh\n./frobnicate\n");
    assert_eq!(detected(&[script, (WORKFLOW, &ci)]).gate_lines(), ["test: ci/test-all.sh"]);

    let with_known_tests = detected(&[GO, GO_TEST, script, (WORKFLOW, &ci)]);
    assert_eq!(with_known_tests.gate_lines(), ["test: go test ./..."]);
    assert_says(&with_known_tests.doubts, "ci/test-all.sh");
}

#[test]
fn a_run_of_one_file_among_many_is_not_the_suite() {
    let names: Vec<String> = (0..5).map(|number| format!("tests/test_{number}.py")).collect();
    let ci = workflow(&["pytest tests/test_0.py"]);
    let mut files = vec![PYPROJECT, (WORKFLOW, &ci)];
    files.extend(names.iter().map(|name| (name.as_str(), "")));
    assert_eq!(detected(&files).gate_lines(), ["test: python -m pytest"]);

    let only_doctests = detected(&[CARGO, (WORKFLOW, &workflow(&["cargo test --doc"]))]);
    assert_eq!(only_doctests.gate_lines(), ["test: cargo test --workspace --no-fail-fast"]);
}

#[test]
fn a_file_that_does_not_parse_is_a_doubt() {
    for file in [WORKFLOW, ".gitlab-ci.yml", "web/package.json"] {
        let detected = with_go(file, "{ [: a");
        assert_eq!(detected.gate_lines(), ["test: go test ./..."]);
        assert_says(&detected.doubts, &format!("{file} does not parse"));
    }
}

#[test]
fn a_file_of_the_wrong_shape_gives_nothing() {
    for text in
        ["3", "[a]", "on: push\njobs: [1]", "on: push\nenv: a\njobs: {a: {steps: [1, {run: [b]}], strategy: 2}}"]
    {
        for file in [WORKFLOW, ".gitlab-ci.yml", ".travis.yml", ".circleci/config.yml", ".pre-commit-config.yaml"] {
            assert_eq!(with_go(file, text).gate_lines(), ["test: go test ./..."]);
        }
    }
}

#[test]
fn a_build_goes_in_the_gate_and_a_copy_of_the_settings_in_setup() {
    let scripts = package(&[("test", "vitest"), ("build", "vite build")]);
    let ci = workflow(&["mv .env.example .env", "cp a.example a.txt", "MODE=ci npm run build", "npm test"]);
    let files = [("package.json", &*scripts), (".env.example", ""), ("a.example", ""), ("a.txt", ""), (WORKFLOW, &ci)];
    let detected = detected(&files);
    assert_eq!(detected.gate_lines(), ["test: env 'MODE=ci' npm run build && npm run test"]);
    assert_eq!(detected.setup_lines(), ["cp .env.example .env"]);
}

#[test]
fn python_gets_what_ci_installs_but_for_its_own_tools() {
    let ci = workflow(&[
        "pip install -U pip coveralls six",
        "pip install -e '.[fast]'",
        "coverage run -m pytest -x",
        "uvx ruff@0.5.0 check",
    ]);
    let detected = detected(&[PYPROJECT, PYTHON_TEST, (WORKFLOW, &ci)]);
    assert_eq!(detected.gate_lines(), ["test: python -m pytest", "lint-ruff: ruff check"]);
    let installs =
        ["python -m pip install --quiet pytest --editable .[fast]", "python -m pip install --quiet six ruff==0.5.0"];
    assert_eq!(detected.setup_lines(), installs);
}

#[test]
fn gitlab_jobs_inherit_from_templates_anchors_and_defaults() {
    let text = "
include: [{local: /ci/base.yml}]
default:
  before_script: [cd api]
.vet: &vet [go vet ./...]
.flags: {script: [export FLAGS=-race]}
unit:
  extends: .base
  script: [!reference [.flags, script], *vet, go test $FLAGS -count $COUNT ./...]
nightly: {script: [go test -tags slow ./...], only: [schedules]}
ship: {stage: deploy, script: [go test -tags live ./...]}
";
    let base = ".base:\n  variables: {COUNT: '2'}\n";
    let detected = detected(&[("api/go.mod", ""), (".gitlab-ci.yml", text), ("ci/base.yml", base)]);
    let gates = ["api-test: go test -race -count 2 ./... [in api]", "api-lint-go-vet: go vet ./... [in api]"];
    assert_eq!(detected.gate_lines(), gates);
}

#[test]
fn circleci_travis_and_heroku_are_read() {
    for (file, text) in [
        (".circleci/config.yml", "jobs: {unit: {steps: [checkout, {run: {command: go test -race ./...}}]}}"),
        (".travis.yml", "script: go test -race ./..."),
        ("app.json", r#"{"environments": {"test": {"scripts": {"test": "go test -race ./..."}}}}"#),
    ] {
        assert_eq!(with_go(file, text).gate_lines(), ["test: go test -race ./..."], "{file}");
    }
}

#[test]
fn configured_gates_get_only_the_installs_at_the_top() {
    let ci = workflow(&["cp .env.example .env", "go test ./..."]);
    let web = ("web/package.json", r#"{"scripts": {"test": "jest"}, "dependencies": {"a": "1"}}"#);
    let sample = SampleProject::with(&[GO, web, ("Gemfile", ""), (".env.example", ""), (WORKFLOW, &ci)]);
    assert_eq!(detect(&sample.project(), false).unwrap().setup_lines(), ["go mod download"]);
}

#[test]
fn a_run_of_one_group_of_tests_does_not_stand_for_them_all() {
    let manifest = ("composer.json", r#"{"require-dev": {"phpunit/phpunit": "^11"}}"#);
    let ci = workflow(&["composer exec phpunit -- --group search"]);
    let detected = detected(&[manifest, ("phpunit.xml", ""), ("tests/ATest.php", ""), (WORKFLOW, &ci)]);
    assert_eq!(detected.gate_lines(), ["test: vendor/bin/phpunit"]);
}

#[test]
fn tests_that_ci_runs_only_on_another_toolchain_make_the_usual_ones_a_guess() {
    let detected = detected(&[CARGO, (WORKFLOW, &workflow(&["cargo +nightly test --features x"]))]);
    assert_says(&detected.doubts, "needs another toolchain");
}

#[test]
fn settings_that_ci_copies_into_a_folder_are_part_of_setup_unless_they_replace_a_file() {
    let ci = workflow(&["cp ci/settings/* config/", "go test ./..."]);
    let mut files = vec![GO, GO_TEST, (WORKFLOW, &ci), ("ci/settings/a.yml", ""), ("ci/settings/b.key", "")];
    files.push(("config/app.yml", ""));
    assert_eq!(detected(&files).setup_lines(), ["go mod download", "cp ci/settings/a.yml ci/settings/b.key config/"]);

    files.push(("config/a.yml", ""));
    assert_eq!(detected(&files).setup_lines(), ["go mod download"]);
}

#[test]
fn a_share_of_the_tests_becomes_all_of_them_also_through_a_script() {
    let package = package(&[("test", "vitest run")]);
    for (line, gate) in
        [("npx vitest run --shard 1/4", "test: npx vitest run"), ("npm test -- --shard=1/4", "test: npm run test")]
    {
        let detected = detected(&[("package.json", &package), (WORKFLOW, &workflow(&[line]))]);
        assert_eq!(detected.gate_lines(), [gate]);
    }
}

#[test]
fn options_for_the_tests_outlast_their_wrapper() {
    let detected = detected(&[CARGO, (WORKFLOW, &workflow(&["cargo llvm-cov --lcov -- --test-threads 1"]))]);
    assert_eq!(detected.gate_lines(), ["test: cargo test --workspace --no-fail-fast -- --test-threads 1"]);
}

#[test]
fn a_check_never_uploads_its_results() {
    let manifest = ("composer.json", r#"{"require-dev": {"vimeo/psalm": "5"}, "scripts": {"psalm": "psalm"}}"#);
    let detected = detected(&[manifest, (WORKFLOW, &workflow(&["composer psalm -- --shepherd"]))]);
    assert_eq!(detected.gate_lines(), ["psalm: vendor/bin/psalm"]);
}

#[test]
fn a_script_that_installs_the_program_gives_only_its_tests() {
    let makefile = ("Makefile", "test:\n\t./suite\ninstall:\n\tcp a /usr/local/bin\n");
    let script = ("ci.sh", "#!/bin/sh\nmake test\nmake install\n");
    assert_eq!(detected(&[makefile, script, (WORKFLOW, &workflow(&["./ci.sh"]))]).gate_lines(), ["test: make test"]);
}

#[test]
fn a_build_that_the_gate_lacks_and_ci_that_runs_no_tests_are_doubts() {
    let package = package(&[("build", "bundler && prettier --write ."), ("test", "vitest run")]);
    let with_a_build = detected(&[("package.json", &package), (WORKFLOW, &workflow(&["npm run build", "npm test"]))]);
    assert_says(&with_a_build.doubts, "and no gate does");
    assert_says(&with_go(WORKFLOW, &workflow(&["go vet ./..."])).doubts, "The tests are a guess");
}

#[test]
fn a_program_that_ci_starts_in_the_background_is_a_doubt() {
    let detected = with_go(WORKFLOW, &workflow(&["node server.js &", "go test -race ./..."]));
    assert_eq!(detected.gate_lines(), ["test: go test -race ./..."]);
    assert_says(&detected.doubts, "a program in the background");
}

#[test]
fn a_field_of_a_computed_matrix_is_unknown_and_not_empty() {
    let workflow = "on: push
jobs:
  each:
    strategy: {matrix: {part: '${{ fromJson(needs.list.outputs.parts) }}'}}
    steps: [{run: 'go test -short \"${{ matrix.part.path }}\"'}]
  whole:
    steps: [{run: go test -race ./...}]
";
    let detected = with_go(WORKFLOW, workflow);
    assert_eq!(detected.gate_lines(), ["test: go test -race ./..."]);
    assert_says(&detected.not_run, "depends on values that only CI has");
}

#[test]
fn a_script_that_builds_a_system_package_is_no_gate() {
    let script = ("build_deb.sh", "#!/bin/sh\nnfpm package --packager deb\n");
    let detected = detected(&[GO, GO_TEST, script, (WORKFLOW, &workflow(&["./build_deb.sh", "go test ./..."]))]);
    assert_eq!(detected.gate_lines(), ["test: go test ./..."]);
    assert_says(&detected.not_run, "builds a package");
}

#[test]
fn clippy_denies_warnings_if_the_flags_of_the_compiler_do() {
    for (line, gate) in [
        ("RUSTFLAGS='--deny warnings' cargo clippy", "cargo clippy -- -Dwarnings"),
        ("RUSTFLAGS=-Dwarnings cargo clippy -- -A unused", "cargo clippy -- -Dwarnings -A unused"),
        ("RUSTFLAGS=-Dwarnings cargo clippy -- -D warnings", "cargo clippy -- -D warnings"),
        ("RUSTFLAGS=-Cdebuginfo=0 cargo clippy", "cargo clippy"),
    ] {
        let detected = detected(&[CARGO, (WORKFLOW, &workflow(&["cargo test", line]))]);
        assert_eq!(detected.gate_lines()[1], format!("lint-clippy: {gate}"));
    }
}

#[test]
fn a_lint_that_ci_repeats_with_other_options_is_listed_as_not_run() {
    let lines = ["cargo test", "cargo clippy --all-features", "cargo clippy --no-default-features"];
    let detected = detected(&[CARGO, (WORKFLOW, &workflow(&lines))]);
    assert_says(&detected.not_run, "`cargo clippy --no-default-features` is a check that a gate runs with other");
}

#[test]
fn a_check_with_the_config_of_a_subfolder_is_a_gate_of_its_own() {
    let manifest = ("composer.json", r#"{"require-dev": {"phpstan/phpstan": "2"}}"#);
    let lines = ["vendor/bin/phpstan -c phpstan.neon", "vendor/bin/phpstan -c tests/phpstan.neon"];
    let detected =
        detected(&[manifest, ("phpstan.neon", ""), ("tests/phpstan.neon", ""), (WORKFLOW, &workflow(&lines))]);
    assert_says(&detected.gate_lines(), "-c phpstan.neon");
    assert_says(&detected.gate_lines(), "-c tests/phpstan.neon");
}

#[test]
fn node_packages_that_ci_installs_beside_other_tests_are_installed() {
    let package = ("package.json", r#"{"dependencies": {"esbuild": "1"}}"#);
    let installs_them = |lines: &[&str]| {
        let detected = detected(&[GO, GO_TEST, package, (WORKFLOW, &workflow(lines))]);
        detected.setup_lines().iter().any(|line| line.starts_with("npm install"))
    };
    assert!(installs_them(&["npm install", "go test ./..."]));
    assert!(!installs_them(&["go test ./..."]));
}

#[test]
fn a_task_that_serves_the_tests_is_no_gate() {
    let detected = detected(&[("package.json", &package(&[("test", "gulp serve-specs")]))]);
    assert_eq!(detected.gate_lines(), [""; 0]);
    assert_says(&detected.not_run, "does not end by itself");
}

#[test]
fn a_release_workflow_that_runs_for_every_push_gives_only_its_checks() {
    let text = "on: push\njobs:\n  lint: {steps: [{run: go vet ./...}]}\n  pack: {steps: [{run: staticcheck ./...}]}";
    let detected = with_go(".github/workflows/release.yml", text);
    assert_eq!(detected.gate_lines(), ["test: go test ./...", "lint-go-vet: go vet ./..."]);
}

#[test]
fn a_script_that_ci_does_not_run_does_not_replace_the_tests_that_it_repeats() {
    let top = r#"{"workspaces": ["api"], "scripts": {"build": "tsup && npm test -w api"}}"#;
    let ci = workflow(&["cd api && npm test"]);
    let files = [("package.json", top), ("api/package.json", &package(&[("test", "jest")])), (WORKFLOW, &ci)];
    assert_eq!(detected(&files).gate_lines(), ["api-test: npm run test [in api]"]);
}

#[test]
fn poetry_leaves_out_the_project_if_ci_never_installs_it() {
    let setup_for = |lines: &[&str]| {
        let files = [PYPROJECT, ("poetry.lock", "name = \"pytest\""), (WORKFLOW, &workflow(lines))];
        detected(&files).setup_lines()
    };
    assert_eq!(setup_for(&["poetry install --no-root", "pytest"]), ["poetry install --no-interaction --no-root"]);
    assert_eq!(
        setup_for(&["poetry install --no-root", "poetry install", "pytest"]),
        ["poetry install --no-interaction"]
    );
}
