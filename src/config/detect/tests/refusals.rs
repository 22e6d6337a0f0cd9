//! What never becomes a gate or a step of setup.

use super::*;

#[test]
fn a_step_that_may_not_run_is_listed_with_the_reason() {
    for (line, reason) in [
        ("cargo publish", "deploys or publishes"),
        ("git push origin main", "deploys or publishes"),
        ("cargo test -- $API_TOKEN", "needs a secret"),
        ("cargo test -- ${{ secrets.A }}", "needs a secret"),
        ("sudo apt-get install liba", "changes the system"),
        ("docker run a cargo test", "needs a container"),
        ("cargo +nightly test --features x", "needs another toolchain"),
        ("cargo test --target wasm32-wasip1", "needs another toolchain"),
        ("cargo test --test server &", "does not end by itself"),
        ("cargo test -- ${{ secrets['A'] }}", "needs a secret"),
        ("terraform -chdir=infra apply", "deploys or publishes"),
        ("curl -XPOST https://example.invalid", "deploys or publishes"),
        ("frobnicate", "is no known check"),
    ] {
        let detected = detected(&[CARGO, (WORKFLOW, &workflow(&[line]))]);
        assert_eq!(detected.gate_lines(), ["test: cargo test --workspace --no-fail-fast"], "{line}");
        assert_eq!(detected.setup_lines(), ["cargo fetch"]);
        assert_says(&detected.not_run, reason);
    }
}

#[test]
fn a_script_that_hides_a_deploy_or_a_secret_gives_no_gate() {
    let helpers =
        [("ci/finish.sh", "if true; then\n  aws s3 sync . s3://a\nfi\n"), ("Makefile", "a:\n\tfoo $(NPM_TOKEN)\n")];
    for hidden in [
        "npm publish",
        "pnpm -r publish",
        "npm run after",
        "sh ci/finish.sh",
        "node tools/deploy.js",
        "make a",
        "echo $(git push)",
        "false || sh -c 'npx vercel'",
        "curl -H \"Authorization: $API_KEY\" example.invalid",
    ] {
        let scripts = package(&[("test", &format!("jest && {hidden}")), ("after", "gh release create")]);
        let ci = workflow(&["npm test"]);
        let detected = detected(&[("package.json", &scripts), ("a.js", ""), (WORKFLOW, &ci), helpers[0], helpers[1]]);
        assert_eq!(detected.gate_lines(), [""; 0], "{hidden}");
        assert_says(&detected.not_run, "`npm run test`");
        assert!(!detected.doubts.is_empty(), "{hidden}");
    }
}

#[test]
fn a_build_tool_that_is_told_to_publish_is_not_taken() {
    for (manifest, line) in
        [("pom.xml", "mvn verify deploy"), ("build.gradle", "gradle build publish"), ("Gemfile", "rake spec release")]
    {
        let detected = detected(&[(manifest, ""), (WORKFLOW, &workflow(&[line]))]);
        assert!(detected.checks.iter().all(|check| check.declared_in.is_none()), "{line}");
        assert_says(&detected.not_run, "deploys or publishes");
    }
}

#[test]
fn a_step_that_is_given_a_secret_is_not_taken() {
    let step = |name: &str| {
        format!(
            "on: push\njobs:\n  a:\n    steps:\n      - run: go test -race ./...\n        env:\n          {name}: ${{{{ secrets.A }}}}\n"
        )
    };
    let needed = detected(&[GO, (WORKFLOW, &step("SHOP_KEY"))]);
    assert_eq!(needed.gate_lines(), ["test: go test ./..."]);
    assert_says(&needed.doubts, "needs the secret SHOP_KEY");

    let dispensable = detected(&[GO, (WORKFLOW, &step("CODECOV_TOKEN"))]);
    assert_eq!(dispensable.gate_lines(), ["test: go test -race ./..."]);
    assert!(dispensable.checks[0].gate.env.is_empty());
}

#[test]
fn a_script_that_starts_containers_gives_only_its_tests_and_a_doubt() {
    let detected = detected(&[("package.json", &package(&[("test", "docker compose up -d && jest")]))]);
    assert_eq!(detected.gate_lines(), ["test: npx --no-install jest"]);
    assert_says(&detected.doubts, "containers");
}

#[test]
fn tests_in_a_browser_are_no_gate() {
    let scripts = package(&[("test", "playwright test"), ("build", "vite build")]);
    let detected = detected(&[("package.json", &scripts), ("app.js", ""), ("tests/a.spec.js", "")]);
    assert_eq!(detected.gate_lines(), ["build: npm run build"]);
    assert_says(&detected.doubts, "No gate runs the tests of the Node project");
}

#[test]
fn words_of_the_repository_stay_words_in_a_shell_line() {
    let scripts = package(&[("build", "vite build")]);
    let ci = "on: push\njobs:\n  a:\n    steps:\n      - {run: npm run build, working-directory: 'a; b'}\n      - run: go test -skip 'A|B; c' ./...\n";
    let detected = detected(&[GO, ("a; b/package.json", &scripts), (WORKFLOW, ci)]);
    assert_eq!(detected.gate_lines(), ["test: (cd './a; b' && npm run build) && go test -skip 'A|B; c' ./..."]);
}

#[test]
fn a_job_or_a_step_that_is_said_to_deploy_gives_no_gate_whatever_it_runs() {
    let job = "on: push\njobs:\n  main:\n    runs-on: ubuntu-latest\n";
    let circleci =
        "jobs: {main: {steps: [run: go test -race ./...]}}\nworkflows: {all: {jobs: [main: {context: keys}]}}";
    for (file, text, reason) in [
        (WORKFLOW, format!("{job}    steps: [{{name: Build and deploy, run: go test -race ./...}}]"), "deploys"),
        (WORKFLOW, format!("{job}    environment: live\n    steps: [run: go test -race ./...]"), "deployments"),
        (".circleci/config.yml", circleci.to_owned(), "gets secrets"),
    ] {
        let detected = detected(&[GO, GO_TEST, (file, &text)]);
        assert_eq!(detected.gate_lines(), ["test: go test ./..."], "{text}");
        assert_says(&detected.not_run, reason);
    }
}

#[test]
fn a_function_bars_its_script_by_its_body_its_name_or_its_arguments() {
    for (functions, gate) in [
        ("ship() { git push; ship; }\ntrap ship EXIT", "test: go test ./..."),
        ("deploy() { frobnicate; }\ndeploy", "test: go test ./..."),
        ("use() { export AUTH=$1; }\nuse \"$API_TOKEN\"", "test: go test ./..."),
        ("clean() { psql -c 'drop database a'; }\ntrap clean EXIT", "test: go test -race ./..."),
    ] {
        let script = format!("#!/bin/sh\n{functions}\ngo test -race ./...\n");
        let detected = detected(&[GO, GO_TEST, ("test.sh", &script), (WORKFLOW, &workflow(&["./test.sh"]))]);
        assert_eq!(detected.gate_lines(), [gate], "{functions}");
    }
}

#[test]
fn a_recipe_after_the_arguments_of_another_is_read_too() {
    let justfile = ("justfile", "test what='./...':\n  go test -race {{what}}\nship:\n  git push\n");
    let detected = detected(&[GO, GO_TEST, justfile, (WORKFLOW, &workflow(&["just test ./... ship"]))]);
    assert_eq!(detected.gate_lines(), ["test: go test ./..."]);
}

#[test]
fn a_script_for_a_container_gives_only_its_checks() {
    let script = ("test.sh", "#!/bin/sh\nrm -rf ~/.cache\ngo test -race ./...\n");
    let detected = detected(&[GO, script, (WORKFLOW, &workflow(&["docker run --rm image ./test.sh"]))]);
    assert_eq!(detected.gate_lines(), ["test: go test -race ./..."]);
}

#[test]
fn a_name_that_sounds_like_a_check_does_not_excuse_shipping_or_rewriting() {
    let scripts = r#""scripts": {"test": "jest", "check:upload": "node send.js"}"#;
    let manifest = format!(r#"{{{scripts}, "devDependencies": {{"flint": "1", "lint-staged": "1"}}}}"#);
    let ci = workflow(&["npm test", "npm run check:upload", "npx flint deploy", "npx lint-staged", "typos -w"]);
    let detected = detected(&[("package.json", &manifest), (WORKFLOW, &ci)]);
    assert_eq!(detected.gate_lines(), ["lint-typos?: typos", "test: npm run test"]);
}

#[test]
fn a_check_of_a_deployment_is_no_gate() {
    let jobs = "{deploy: {steps: [{run: git push}]}, test: {needs: deploy, steps: [{run: go test -tags live ./...}]}}";
    let detected = detected(&[GO, GO_TEST, (".github/workflows/deploy.yml", &format!("on: push\njobs: {jobs}"))]);
    assert_eq!(detected.gate_lines(), ["test: go test ./..."]);
}
