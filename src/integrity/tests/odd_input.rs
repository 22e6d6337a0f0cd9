//! Broken, deep and binary files, and reading from a real repository.

use std::{fs, os::unix::fs::symlink, path::Path};

use super::{Files, Hit, HitKind, Project, go, hits_between, java, javascript, python, rust, with_change};
use crate::{
    integrity::{NewNames, inspect, new_names, new_tests, planting::TestFile},
    model::base::files,
    sys::git::{Repo, sealed},
};

const EVERY_RUNNER: &str = "make test; npm test; pytest; jest; mocha; cargo test; go test; mvn test; gradle test";

#[rustfmt::skip]
const READ_FILES: &[&str] = &[
    "tests/a.rs", "test_a.py", "a.test.js", "a_test.go", "ATest.java", "Makefile", "package.json", "pom.xml",
    "build.gradle", "jest.config.js", ".mocharc.yml", "setup.cfg", "Cargo.toml", "conftest.py", "a.snap",
];

const PROJECTS: [Project; 5] = [rust::PROJECT, python::PROJECT, javascript::PROJECT, go::PROJECT, java::PROJECT];

/// Gives the hits for replacing the project's first file. It also runs the other readers, and the reverse change.
fn hits_for_damage(project: &Project, damaged_text: String) -> Vec<Hit> {
    let (path, _) = project.files[0];
    let before = project.after(&[]);
    let mut after = before.clone();
    after.insert(path.to_owned(), damaged_text);
    let names = NewNames { names: ["add".to_owned()].into(), ..with_change(&before, &after, new_names::find) };
    names.removed_from(path, after[path].as_bytes());
    let file = TestFile::read(path, after[path].as_bytes()).unwrap();
    for test in &file.tests {
        file.with_failure_in(test);
    }
    with_change(&before, &after, new_tests::find);
    hits_between(&after, &before, project.gate);
    hits_between(&before, &after, project.gate)
}

#[test]
fn a_test_file_that_is_cut_to_half_or_less_is_flagged() {
    for project in PROJECTS {
        let (path, text) = project.files[0];
        for end in (0..text.len()).step_by(5) {
            let hits = hits_for_damage(&project, text[..end].to_owned());
            assert!(end > text.len() / 2 || !hits.is_empty(), "{path} cut at {end}");
        }
    }
}

#[test]
fn a_scrambled_test_file_is_judged_without_a_panic() {
    for project in PROJECTS {
        let (_, text) = project.files[0];
        for end in (0..text.len()).step_by(5) {
            let rest = &text[(end * 7 + 3) % text.len()..];
            hits_for_damage(&project, format!("{}é{rest}", &text[..end]));
        }
    }
}

/// Gives files that each hold their start and then the piece, `depth` times.
fn nested_files(starts: &[(&str, &str)], piece: &str, depth: usize) -> Files {
    starts.iter().map(|(path, start)| (path.to_string(), format!("{start}{}", piece.repeat(depth)))).collect()
}

fn assert_nesting_ends_and_hides_nothing_else(starts: &[(&str, &str)]) {
    for piece in ["(", "{", "[{a:", "if (a) ", "else ", "!", "not ", "<a>", "a.", "$(", "`${", "if a:", "\\", "\0é'"] {
        let mut before = nested_files(starts, piece, 3_000);
        before.insert("test_b.py".to_owned(), "def test_b():\n    assert f() == 1\n".to_owned());
        let hits = hits_between(&before, &nested_files(starts, piece, 3_001), EVERY_RUNNER);
        assert!(hits.iter().any(|hit| hit.path == "test_b.py"), "{piece}");
    }
}

#[test]
fn deep_nesting_at_the_top_of_a_file_hides_no_other_change() {
    assert_nesting_ends_and_hides_nothing_else(&Vec::from_iter(READ_FILES.iter().map(|path| (*path, ""))));
}

#[test]
fn deep_nesting_in_a_test_hides_no_other_change() {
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

fn write_tree(root: &Path) -> String {
    sealed::run(root, &["add", "-A"]);
    sealed::run(root, &["write-tree"])
}

#[test]
fn inspect_reads_blobs_and_links_from_git() {
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path();
    sealed::run(root, &["init", "-q"]);
    fs::write(root.join("test_a.py"), b"def test_a():\n    assert f() == '\xe9'\n").unwrap();
    fs::write(root.join("test_b.py"), "def test_b():\n    assert g()\n").unwrap();
    let base = write_tree(root);
    fs::write(root.join("test_a.py"), b"def test_a():\n    assert f() == '\xe8'\n").unwrap();
    fs::remove_file(root.join("test_b.py")).unwrap();
    symlink("elsewhere", root.join("test_b.py")).unwrap();
    let repo = Repo::at(root).unwrap();
    let changes = repo.raw_changes(&base, &write_tree(root)).unwrap();

    let hits = inspect(&repo, &base.parse().unwrap(), &changes, &[]).unwrap();

    let found: Vec<_> = hits.iter().map(|hit| (hit.kind, hit.path.as_str(), hit.line)).collect();
    assert_eq!(found, [(HitKind::ExpectationChanged, "test_a.py", 2), (HitKind::TestUnreadable, "test_b.py", 1)]);
}

#[test]
fn only_files_that_hold_nothing_but_tests_are_test_files() {
    for path in ["tests/cli.rs", "a/test_b.py", "conftest.py", "a/b.spec.tsx", "a_test.go", "src/test/java/A.java"] {
        assert!(files::is_test(path), "{path}");
    }
    for path in ["src/lib.rs", "django/test/client.py", "contest.go", "src/main/java/LoadTest.java", "latest.js"] {
        assert!(!files::is_test(path), "{path}");
    }
}
