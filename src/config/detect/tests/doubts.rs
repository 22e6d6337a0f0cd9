//! What detection says when its gates may be wrong or too few.

use super::*;

fn after_these_steps(lines: &[&str]) -> Detected {
    detected(&[GO, GO_TEST, (WORKFLOW, &workflow(lines))])
}

#[test]
fn a_step_that_may_prepare_the_tests_is_a_doubt() {
    for line in ["frobnicate --seed", "sudo apt-get install libsqlite3-dev", "go generate ./..."] {
        let detected = after_these_steps(&[line, "go test ./..."]);
        assert_eq!(detected.doubts, [format!("CI runs `{line}` before its tests, and no gate does.")]);
    }
}

#[test]
fn a_step_that_only_reports_or_comes_after_the_tests_is_no_doubt() {
    let lines = ["free -m", "node -p process.versions", "go mod tidy", "go build ./...", "go test ./...", "frobnicate"];
    assert_eq!(after_these_steps(&lines).doubts, [""; 0]);
}

#[test]
fn a_lint_of_ci_that_no_gate_runs_is_a_doubt() {
    for line in ["secretlint src", "clang-format -n a.c", "frobnicate check"] {
        let detected = after_these_steps(&["go test ./...", line]);
        assert_eq!(detected.doubts, [format!("Finished work may still fail CI, since no gate runs `{line}`.")]);
    }

    let with_an_action = "on: push\njobs:\n  a: {steps: [{run: go test ./...}, {uses: shop/super-linter@v1}]}";
    assert_says(&detected(&[GO, GO_TEST, (WORKFLOW, with_an_action)]).doubts, "the action shop/super-linter");

    let hooks = "repos: [{repo: other, hooks: [{id: check-yaml}, {id: prettier}]}]";
    let ci = workflow(&["go test ./...", "pre-commit run --all-files"]);
    let with_hooks = detected(&[GO, GO_TEST, (WORKFLOW, &ci), (".pre-commit-config.yaml", hooks)]);
    assert_eq!(with_hooks.doubts, ["Finished work may still fail CI, since no gate runs the hook prettier."]);
}

#[test]
fn a_library_that_starts_containers_is_a_doubt() {
    let manifest = ("go.mod", "module a\nrequire github.com/testcontainers/testcontainers-go v1.0.0");
    assert_says(&detected(&[manifest, GO_TEST]).doubts, "may start containers");

    let test_project = ("a.Tests/a.Tests.csproj", r#"<PackageReference Include="Testcontainers" />"#);
    assert_says(&detected(&[("a.sln", ""), test_project]).doubts, "may start containers");
}

#[test]
fn an_image_with_more_than_a_toolchain_is_a_doubt() {
    let doubts_in = |image: &str| {
        let ci = format!("on: push\njobs:\n  a: {{container: '{image}', steps: [{{run: go test ./...}}]}}");
        detected(&[GO, GO_TEST, (WORKFLOW, &ci)]).doubts
    };
    assert_says(&doubts_in("ghcr.io/shop/with-solver:2"), "runs in the image ghcr.io/shop/with-solver:2");
    assert_eq!(doubts_in("golang:1.25"), [""; 0]);
}

#[test]
fn tests_that_ci_runs_as_root_are_a_doubt() {
    let detected = after_these_steps(&["sudo ./run-tests"]);
    assert_eq!(detected.gate_lines(), ["test: go test ./..."]);
    assert_says(&detected.doubts, "`sudo ./run-tests` changes the system");
}

#[test]
fn a_native_build_before_the_tests_of_another_stack_is_a_doubt() {
    let ci = workflow(&["cmake -B build", "cmake --build build", "pytest"]);
    let detected = detected(&[PYPROJECT, PYTHON_TEST, ("CMakeLists.txt", ""), (WORKFLOW, &ci)]);
    assert_says(&detected.doubts, "CI runs `cmake --build");
}

#[test]
fn tests_that_may_need_a_display_or_a_browser_are_a_doubt() {
    assert_says(&after_these_steps(&["xvfb-run go test ./..."]).doubts, "`xvfb-run go test ./...` needs a browser");

    let manifest = r#"{"scripts": {"test": "vitest"}, "devDependencies": {"@vitest/browser": "4"}}"#;
    assert_says(&detected(&[("package.json", manifest)]).doubts, "may need a browser");
}

#[test]
fn a_file_of_variables_that_ci_writes_is_a_doubt() {
    let detected = after_these_steps(&["echo A=1 >> $GITHUB_ENV", "echo A=1 > tests/.env.test", "go test ./..."]);
    assert_eq!(detected.doubts, ["CI runs `echo > tests/.env.test` before its tests, and no gate does."]);
}

#[test]
fn one_cause_is_one_doubt_however_many_projects_it_is_for() {
    let ci = workflow(&["mage test"]);
    let files = [("a/go.mod", ""), ("a/a_test.go", ""), ("b/go.mod", ""), ("b/b_test.go", ""), (WORKFLOW, &ci)];
    assert_eq!(detected(&files).doubts.len(), 1);
}
