//! Go modules.

use super::{Stack, StackId};
use crate::config::detect::{
    layout::Subproject,
    steps::{
        BUILD, LINT, Refusal, Role, Step, TEST,
        arguments::{self, remove_flags, take_values, words},
    },
    tree::Tree,
};

pub const GO: Stack = Stack {
    id: StackId::Go,
    gate_prefix: |_, _| "go",
    title: "Go",
    language: "Go",
    extensions: &["go"],
    manifests: &["go.mod"],
    tools: &[
        (TEST, &["go test", "gotestsum"]),
        (BUILD, &["go build"]),
        (LINT, &["go vet", "golangci-lint run", "staticcheck", "revive", "errcheck"]),
        (Role::Refused(Refusal::Rewrites), &["go mod tidy", "go fmt", "go generate"]),
        (Role::Plumbing, &["go mod", "go get", "go env", "go clean", "go list", "go tool cover"]),
    ],
    adapt,
    usual_checks,
    install: |_, _, _| vec![words("go mod download")],
    tests_compile: true,
    ..Stack::EMPTY
};

fn usual_checks(tree: &Tree, subproject: &Subproject) -> Vec<String> {
    let mut lines = vec!["go test ./...".to_owned()];
    if tree.has_any(&subproject.dir, &[".golangci.yml", ".golangci.yaml", ".golangci.toml"]) {
        lines.push("golangci-lint run".to_owned());
    }
    lines
}

fn adapt(_: &Tree, step: &mut Step) {
    if step.name == "gotestsum" {
        let dashes = step.words.iter().position(|word| word == "--");
        let arguments = dashes.map_or_else(|| words("./..."), |index| step.words[index + 1..].to_vec());
        step.words = [words("go test"), arguments].concat();
        step.name = "go test".to_owned();
    }
    take_values(&mut step.words, &["-coverprofile", "--coverprofile", "-covermode", "-coverpkg"]);
    remove_flags(&mut step.words, &["-cover", "-failfast"]);
    for word in &mut step.words {
        if word == "$(go list ./...)" {
            *word = "./...".to_owned();
        }
    }

    let is_for_another_machine = step.env.get("GOOS").is_some_and(|system| system != "linux")
        || step.env.get("GOARCH").is_some_and(|processor| processor != "amd64");
    if is_for_another_machine {
        step.role = Role::Refused(Refusal::OtherToolchain);
    } else if step.has_word(&["-fuzz"]) || step.has_word(&["-bench"]) && step.has_word(&["-run"]) {
        step.role = Role::Unknown;
    } else {
        // Benchmarks take long, and judge nothing.
        take_values(&mut step.words, &["-bench", "-benchtime"]);
        remove_flags(&mut step.words, &["-benchmem"]);
    }

    step.may_be_missing = step.role == LINT && step.name != "go vet";
    step.variant = arguments::values(&step.words, &["-tags", "--tags"]);
    step.filters = arguments::values(&step.words, &["-run"]);
    if step.has_word(&["-short"]) {
        step.filters.push("-short".to_owned());
    }
    if step.role == TEST && step.selection.is_empty() && !step.has_word(&["./..."]) {
        step.selection.push(".".to_owned());
    }
}
