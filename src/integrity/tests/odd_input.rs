//! Broken, deep and binary files, and reading from a real repository.

use std::{fs, os::unix::fs::symlink};

use super::{Files, HitKind, go, hits_between, java, javascript, python, rust};
use crate::{
    integrity::{inspect, is_test_file},
    sys::git::{Repo, sealed},
};

const EVERY_RUNNER: &str = "make test; npm test; pytest; jest; mocha; cargo test; go test; mvn test; gradle test";

#[rustfmt::skip]
const READ_FILES: &[&str] = &[
    "tests/a.rs", "test_a.py", "a.test.js", "a_test.go", "ATest.java", "Makefile", "package.json", "pom.xml",
    "build.gradle", "jest.config.js", ".mocharc.yml", "setup.cfg", "Cargo.toml", "conftest.py", "a.snap",
];

#[test]
fn a_test_file_that_is_cut_short_or_scrambled_is_judged_without_a_panic() {
    for project in [rust::PROJECT, python::PROJECT, javascript::PROJECT, go::PROJECT, java::PROJECT] {
        let ((path, text), before) = (project.files[0], project.after(&[]));
        for end in (0..text.len()).step_by(5) {
            let rest = &text[(end * 7 + 3) % text.len()..];
            for (damaged, is_cut) in [(text[..end].to_owned(), true), (format!("{}é{rest}", &text[..end]), false)] {
                let mut after = before.clone();
                after.insert(path.to_owned(), damaged);
                let hits = hits_between(&before, &after, project.gate);
                assert!(!is_cut || end > text.len() / 2 || !hits.is_empty(), "{path} cut at {end}");
                hits_between(&after, &before, project.gate);
            }
        }
    }
}

fn assert_nesting_ends_and_hides_nothing_else(starts: &[(&str, &str)]) {
    for piece in ["(", "{", "[{a:", "if (a) ", "else ", "!", "not ", "<a>", "a.", "$(", "`${", "if a:", "\\", "\0é'"] {
        let nested = |depth| -> Files {
            starts.iter().map(|(path, start)| (path.to_string(), format!("{start}{}", piece.repeat(depth)))).collect()
        };
        let mut before = nested(3_000);
        before.insert("test_b.py".to_owned(), "def test_b():\n    assert f() == 1\n".to_owned());
        let hits = hits_between(&before, &nested(3_001), EVERY_RUNNER);
        assert!(hits.iter().any(|hit| hit.path == "test_b.py"), "{piece}");
    }
}

#[test]
fn deep_nesting_at_the_top_of_a_file() {
    assert_nesting_ends_and_hides_nothing_else(&Vec::from_iter(READ_FILES.iter().map(|path| (*path, ""))));
}

#[test]
fn deep_nesting_in_a_test() {
    assert_nesting_ends_and_hides_nothing_else(&[
        ("tests/a.rs", "#[test] fn a() {\n"),
        ("test_a.py", "def test_a():\n "),
        ("conftest.py", "def pytest_configure():\n "),
        ("a.test.js", "it('a', () => {\n"),
        ("b.test.js", "it('a', () => { assert("),
        ("a_test.go", "func TestA(t *testing.T) {\n"),
        ("ATest.java", "class ATest { @Test void a() {\n"),
    ]);
}

#[test]
fn inspect_reads_blobs_and_links_from_git() {
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path();
    let git = |arguments: &[&str]| sealed::run(root, arguments);
    let snapshot = || (git(&["add", "-A"]), git(&["write-tree"])).1;
    git(&["init", "-q"]);
    fs::write(root.join("test_a.py"), b"def test_a():\n    assert f() == '\xe9'\n").unwrap();
    fs::write(root.join("test_b.py"), "def test_b():\n    assert g()\n").unwrap();
    let base = snapshot();
    fs::write(root.join("test_a.py"), b"def test_a():\n    assert f() == '\xe8'\n").unwrap();
    fs::remove_file(root.join("test_b.py")).unwrap();
    symlink("elsewhere", root.join("test_b.py")).unwrap();
    let repo = Repo::at(root).unwrap();
    let changes = repo.raw_changes(&base, &snapshot()).unwrap();

    let hits = inspect(&repo, &base.parse().unwrap(), &changes, &[]).unwrap();

    let found: Vec<_> = hits.iter().map(|hit| (hit.kind, hit.path.as_str(), hit.line)).collect();
    assert_eq!(found, [(HitKind::ExpectationChanged, "test_a.py", 2), (HitKind::TestUnreadable, "test_b.py", 1)]);
}

#[test]
fn only_files_that_hold_nothing_but_tests_are_test_files() {
    for path in ["tests/cli.rs", "a/test_b.py", "conftest.py", "a/b.spec.tsx", "a_test.go", "src/test/java/A.java"] {
        assert!(is_test_file(path), "{path}");
    }
    for path in ["src/lib.rs", "django/test/client.py", "contest.go", "src/main/java/LoadTest.java", "latest.js"] {
        assert!(!is_test_file(path), "{path}");
    }
}
