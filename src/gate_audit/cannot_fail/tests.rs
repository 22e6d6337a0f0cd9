//! Gates that cannot fail, each beside the files that it runs.

use std::fs;

use crate::{
    config::detect::Project,
    model::terms::gate::Gate,
    sys::git::{Repo, sealed},
};

/// Returns the audit's reason why a shell line cannot fail in a project that holds these files.
fn reason(line: &str, files: &[(&str, &str)]) -> Option<String> {
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path();
    for (path, text) in files {
        let path = root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    sealed::run(root, &["init", "-q"]);
    sealed::run(root, &["add", "-A"]);
    let tree = sealed::run(root, &["write-tree"]).parse().unwrap();

    let repo = Repo::at(root).unwrap();
    let gate = Gate { shell: Some(line.to_owned()), ..Gate::new("test".parse().unwrap(), Vec::new()) };
    super::reason(&gate, &Project::at(&repo, &tree).unwrap()).unwrap()
}

#[test]
fn a_recipe_that_hides_failures_is_found_however_it_is_reached() {
    const RECIPE: &str = "test:\n\tpytest || true\n";
    let mut missed = Vec::new();
    for (line, path, text) in [
        ("make test", "Makefile", RECIPE),
        ("make -s test", "Makefile", RECIPE),
        ("make test", "GNUmakefile", RECIPE),
        ("make test", "Makefile", "test: ## run the tests\n\tpytest || true\n"),
        ("just test", "justfile", "test:\n    pytest || true\n"),
        ("make", "makefile", RECIPE),
        ("CI=1 gmake -j 4 test V=1", "Makefile", RECIPE),
        ("make -C app test", "app/Makefile", RECIPE),
        ("cd app && make test", "app/Makefile", RECIPE),
        ("make --file=ci.mk test", "ci.mk", RECIPE),
        ("make test", "Makefile", "\u{feff}test:\r\n\t@pytest \\\r\n\t  -q || true\r\n"),
        ("make test", "Makefile", "check test: ; pytest || true\n"),
        ("make test", "Makefile", "RUN = pytest || true\ntest: app.py\n\t$(RUN)\n"),
        ("make test", "Makefile", "test:\n\t$(if $(V),,@)$(PYTHON) -m pytest $$ARGS || true\n"),
        (
            "just test -k a",
            "Justfile",
            "[group('ci')]\n@test mode='a:b' *args:\n  {{python}} -m pytest {{args}} || true\n",
        ),
        ("just test", ".justfile", "test:\n  #!/usr/bin/env bash\n  pytest\n  pytest || true\n"),
    ] {
        let found = reason(line, &[(path, text), ("app.py", "")]);
        if found.as_deref() != Some("in the recipe of `test`, `|| true` hides every failure") {
            missed.push(format!("{line} with {text:?} gave {found:?}"));
        }
    }
    assert!(missed.is_empty(), "{missed:#?}");
}

#[test]
fn other_ways_to_hide_the_failure_of_a_recipe_are_found() {
    for (line, makefile) in [
        ("make test", "test:\n\t@-pytest\n"),
        ("make test", "test:\n\tpytest; true\n"),
        ("make test", "test:\n\tpytest 2>&1 | tee log\n"),
        ("make test", "test: unit\nunit:\n\tpytest || true\n"),
        ("make test", "test:\n\t$(MAKE) unit\nunit:\n\tpytest || true\n"),
        ("make test", "include rules.mk\n"),
        ("make test", ".IGNORE:\ntest:\n\tpytest\n"),
        ("make test", ".ONESHELL:\ntest:\n\tpytest\n\techo done\n"),
        ("make -si test", "test:\n\tpytest\n"),
        ("make", ".DEFAULT_GOAL := test\nall:\n\tcc a.c\ntest:\n\ttrue\n"),
    ] {
        let files = [("Makefile", makefile), ("rules.mk", "test:\n\tpytest || true\n")];
        assert!(reason(line, &files).is_some(), "{line} with {makefile:?}");
    }
}

#[test]
fn a_recipe_that_can_fail_is_not_accused() {
    for (line, makefile) in [
        ("make test", "test:\n\t-rm log\n\tpytest\n\techo done\n"),
        ("make test", "test: unit\n\techo done\nunit:\n\tpytest\n"),
        ("make test", "test: a.o\n\techo built\na.o: a.c\n"),
        ("make test lint", "test:\n\ttrue\nlint:\n\truff check\n"),
        ("make absent", "test:\n\ttrue\n"),
        ("make test RUN=pytest", "RUN = true\ntest:\n\t$(RUN)\n"),
        ("make test", "RUN = true\nifdef CI\nRUN = pytest\nendif\ntest:\n\t$(RUN)\n"),
        ("make test", "SHELL = bash -o pipefail\ntest:\n\tpytest | tee log\n"),
        ("make test", ".SHELLFLAGS = -ec\ntest:\n\tpytest; echo done\n"),
        ("make test", "test:\n\t$(MAKE) test\n\t$(MAKE) test\n"),
        ("cd app; make test", "test:\n\ttrue\n"),
    ] {
        assert_eq!(reason(line, &[("Makefile", makefile), ("a.c", "")]), None, "{line} with {makefile:?}");
    }
}

#[test]
fn a_line_is_judged_by_its_structure() {
    for line in ["(pytest || true)", "pytest || { echo failed; }", "set -o pipefail; pytest; echo done # exit"] {
        assert!(reason(line, &[]).is_some(), "{line}");
    }
    for line in [
        "pytest # || true",
        "if [ -e skip ]; then\n  exit 0\nfi\npytest",
        "grep -q bad log && exit 1 || true",
        "set -e && pytest",
        "sh -ec 'pytest; echo done'",
        "! true",
    ] {
        assert_eq!(reason(line, &[]), None, "{line}");
    }
}
