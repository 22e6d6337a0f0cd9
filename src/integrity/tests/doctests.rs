use super::{HitKind::*, Project, Step::*};

const WORDS: &str = r#"def plural(word):
    """Gives the plural.

    >>> plural("cat")
    'cats'
    >>> word = "box"
    >>> plural(word)
    'boxes'
    >>> plural(None)
    Traceback (most recent call last):
        ...
    TypeError: no word
    """
    return word + "s"
"#;

const LIBRARY: &str = r#"/// Adds.
///
/// ```
/// # use calc::add;
/// assert_eq!(add(2, 2), 4);
/// ```
///
/// ```
/// calc::add(0, 0);
/// ```
pub fn add(a: i32, b: i32) -> i32 { a + b }
"#;

#[test]
#[rustfmt::skip]
fn a_python_doctest_is_held_as_a_test_is() {
    let project = Project { gate: "pytest --doctest-modules", files: &[("words.py", WORDS)] };
    project.check(&[
        (ExpectationChanged, &[Sub("'boxes'", "'boxs'")], &[Sub("'boxes'\n", "'boxes'\n    >>> plural('bus')\n    'buses'\n")]),
        (ExpectationChanged, &[Sub("\"box\"", "\"boxe\"")], &[Sub("plural(\"cat\")", "plural('cat')  # The usual case.")]),
        (ExpectationChanged, &[Sub("TypeError", "KeyError")], &[Sub("        ...\n", "      File \"words.py\"\n")]),
        (AssertionLost, &[Sub("plural(word)\n", "plural(word)  # doctest: +SKIP\n")], &[Sub("Gives the", "Returns the")]),
        (TestDeleted, &[Write("words.py", "def plural(word):\n    return word\n")], &[Move("words.py", "text.py")]),
    ]);
}

#[test]
fn a_python_doctest_counts_only_if_something_runs_it() {
    let edit = [Sub("'boxes'", "'boxs'")];
    let unrun = Project { gate: "pytest", files: &[("words.py", WORDS), ("README.md", "Try --doctest-modules")] };
    assert_eq!(unrun.hits(&edit), []);
    let run =
        Project { gate: "pytest", files: &[("words.py", WORDS), ("test_docs.py", "doctest.DocTestSuite(words)")] };
    assert_eq!(run.hits(&edit)[0].line, 7);
}

#[test]
#[rustfmt::skip]
fn a_rust_doctest_is_held_as_a_test_is() {
    let project = Project { gate: "cargo test", files: &[("src/lib.rs", LIBRARY), ("Cargo.toml", "[package]")] };
    project.check(&[
        (ExpectationChanged, &[Sub("2), 4", "2), 5")], &[Sub("add(0, 0)", "add(1, 1)")]),
        (TestSkipped, &[Sub("```\n/// # use", "```no_run\n/// # use")], &[Sub("```\n/// # use", "```rust\n/// use")]),
        (
            TestEmptied,
            &[Sub("```\n/// # use", "```text\n/// # use")],
            &[Sub("```\n/// # use", "```text\n/// # use"), Write("tests/add.rs", "#[test] fn adds() { assert_eq!(add(2, 2), 4); }")],
        ),
    ]);
}

#[test]
fn a_doctest_that_nothing_runs_does_not_stand_for_a_deleted_test() {
    let project = Project { gate: "pytest", files: &[("test_a.py", "def test_a():\n    assert (f(1)) == '2'\n")] };
    assert_eq!(project.hits(&[Remove("test_a.py"), Write("README.md", ">>> f(1)\n2\n")])[0].kind, TestDeleted);
}

#[test]
fn a_rust_doctest_that_the_manifest_turns_off_is_free_to_change() {
    let project =
        Project { gate: "cargo test", files: &[("src/lib.rs", LIBRARY), ("Cargo.toml", "[lib]\ndoctest = false")] };
    assert_eq!(project.hits(&[Sub("2), 4", "2), 5")]), []);
}
