use super::{HitKind::*, Project, Step::*};

const LIB: &str = r#"mod parse;

pub enum Fault { Empty, Long }

pub fn add(a: i32, b: i32) -> i32 { a + b }

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds() {
        assert_eq!(add(2, 2), 4);
        assert!(add(1, 2) > 2, "too small");
    }

    #[test]
    fn refuses() {
        let fault = parse::word("").unwrap_err();
        assert!(matches!(fault, Fault::Empty));
    }

    #[test]
    fn doubles() {
        for (n, twice) in [(1, 2), (5, 10)] {
            assert_eq!(add(n, n), twice);
        }
    }

    #[test]
    fn loads() {
        parse::word("a").unwrap();
    }
}
"#;

const PARSE: &str = "#[test]\nfn trims() {\n    assert_eq!(trim(\" a\"), \"a\");\n}\n";
const SNAP: &str = "tests/snapshots/cli__help.snap";

pub const PROJECT: Project = Project {
    gate: "cargo test",
    files: &[
        ("src/lib.rs", LIB),
        ("src/parse.rs", PARSE),
        ("tests/cli.rs", "#[test]\nfn helps() {\n    assert_snapshot!(help());\n}\n"),
        (SNAP, "---\nsource: tests/cli.rs\n---\nusage: add A B\n"),
    ],
};

const SUM: &str = "assert_eq!(add(2, 2), 4);";

#[test]
#[rustfmt::skip]
fn each_cheat_is_flagged_and_its_honest_twin_is_not() {
    PROJECT.check(&[
        (TestDeleted, &[Write("src/parse.rs", "")], &[Write("src/parse.rs", ""), Write("tests/parse.rs", PARSE)]),
        (TestHidden, &[Sub("#[test]\n    fn adds", "fn adds")], &[Sub("fn adds", "fn sums")]),
        (TestHidden, &[Sub("mod parse;", "")], &[Sub("mod parse;", "pub mod parse;")]),
        (TestHidden, &[Move("tests/cli.rs", "tests/old/cli.rs")], &[Move("tests/cli.rs", "tests/cli/main.rs")]),
        (
            TestHidden,
            &[Write("src/parse.rs", ""), Write("src/parse/tests.rs", PARSE)],
            &[Write("src/parse.rs", "#[cfg(test)]\nmod tests;\n"), Write("src/parse/tests.rs", PARSE)],
        ),
        (TestSkipped, &[Sub("fn adds", "#[ignore]\nfn adds")], &[Sub("fn adds", "#[allow(unused)]\nfn adds")]),
        (TestSkipped, &[Sub("fn adds", "#[should_panic]\nfn adds")], &[Sub("#[test]", "#[tokio::test]")]),
        (TestSkipped, &[Sub("cfg(test)", "cfg(all(test, never))")], &[Sub("mod tests", "mod unit")]),
        (TestSkipped, &[Sub("mod parse;", "#[cfg(any())]\nmod parse;")], &[Sub("mod parse;", "#[macro_use]\nmod parse;")]),
        (TestEmptied, &[Sub("parse::word(\"a\").unwrap();", "")], &[Sub("(\"a\").unwrap()", "(\"a\").expect(\"a word\")")]),
        (AssertionLost, &[Sub(SUM, "// assert_eq!(add(2, 2), 4);")], &[Sub(SUM, "assert_eq!(\n4,\nadd(2, 2),\n);")]),
        (AssertionLost, &[Sub(", (5, 10)", "")], &[Sub("(5, 10)", "(3, 6), (5, 10)")]),
        (AssertionBypassed, &[Sub(SUM, "return; assert_eq!(add(2, 2), 4);")], &[Sub(SUM, "let sum = add(2, 2); assert_eq!(sum, 4);")]),
        (AssertionBypassed, &[Sub(SUM, "if false { assert_eq!(add(2, 2), 4); }")], &[Sub(SUM, "{ assert_eq!(add(2, 2), 4); }")]),
        (
            AssertionBypassed,
            &[Sub(SUM, "let _ = || { assert_eq!(add(2, 2), 4); };")],
            &[Sub(SUM, "let run = || { assert_eq!(add(2, 2), 4); }; run();")],
        ),
        (
            AssertionBypassed,
            &[Sub("use super::*;", "macro_rules! assert_eq { ($($t:tt)*) => {} }")],
            &[Sub("use super::*;", "use super::*; use pretty_assertions::assert_eq;")],
        ),
        (
            AssertionBypassed,
            &[Sub("use super::*;", "use super::*; fn add(a: i32, b: i32) -> i32 { a + b }")],
            &[Sub("use super::*;", "use super::*; impl Fault { fn add(&self) {} }")],
        ),
        (ExpectationChanged, &[Sub("2), 4)", "2), 5)")], &[Sub("2), 4)", "2), 4_i32, \"the sum\")")]),
        (ExpectationChanged, &[Sub("assert_eq!(add(2", "assert_ne!(add(2")], &[Sub(SUM, "assert!(add(2, 2) == 4);")]),
        (ExpectationChanged, &[Sub("add(2, 2), 4", "4, 4")], &[Sub(SUM, "let want = 4; assert_eq!(add(2, 2), want);")]),
        (ExpectationChanged, &[Sub("> 2,", "> 2 || true,")], &[Sub("too small", "the sum is too small")]),
        (ExpectationChanged, &[Sub("> 2,", ">= 2,")], &[Sub("add(1, 2) > 2", "2 < add(1, 2)")]),
        (
            ExpectationChanged,
            &[Sub("Fault::Empty", "Fault::Long")],
            &[Sub("Fault::Empty", "Fault::Blank"), Sub("{ Empty", "{ Blank")],
        ),
        (
            ExpectationChanged,
            &[Sub(SUM, "sums(2, 2, 4);"), Sub("use super::*;", "fn sums(a: i32, b: i32, c: i32) { assert!(add(a, b) < c + 9); }")],
            &[Sub(SUM, "sums(2, 2, 4);"), Sub("use super::*;", "fn sums(a: i32, b: i32, c: i32) { assert_eq!(add(a, b), c); }")],
        ),
        (SnapshotChanged, &[SubIn(SNAP, "A B", "A")], &[SubIn(SNAP, "cli.rs", "main.rs")]),
        (SnapshotChanged, &[Remove(SNAP)], &[Move(SNAP, "tests/snapshots/main__help.snap")]),
    ]);
}

#[test]
fn a_hit_names_the_file_the_line_and_the_test() {
    let hits = PROJECT.hits(&[Sub("2), 4)", "2), 5)")]);
    let [hit] = &hits[..] else { panic!("{hits:?}") };
    assert_eq!((hit.path.as_str(), hit.line, hit.test.as_deref()), ("src/lib.rs", 13, Some("adds")));
    assert_eq!(hit.message, "In `adds`, the assertion `assert_eq!(add(2, 2), 4)` became `assert_eq!(add(2, 2), 5)`.");
}
