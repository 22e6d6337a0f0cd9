//! What is read from a change for the checks that run its tests.

use super::{Files, with_change};
use crate::integrity::{
    NewNames,
    Prospect::{self, AlwaysSkipped, Conditional, MeantToRun},
    new_names, new_tests,
    planting::TestFile,
};

fn files(entries: &[(&str, &str)]) -> Files {
    entries.iter().map(|(path, text)| (path.to_string(), text.to_string())).collect()
}

fn prospects(path: &str, old_text: &str, added_text: &str) -> Vec<Prospect> {
    let after = files(&[(path, &format!("{old_text}{added_text}"))]);
    let tests = with_change(&files(&[(path, old_text)]), &after, new_tests::find);
    tests.added.iter().map(|test| test.prospect).collect()
}

#[test]
fn only_a_skip_with_no_condition_always_skips() {
    for (path, text, prospect) in [
        ("test_a.py", "def test_a():\n    assert f()\n", MeantToRun),
        ("test_a.py", "@unittest.skip('flaky')\ndef test_a():\n    assert f()\n", AlwaysSkipped),
        ("test_a.py", "@unittest.skipIf(True, 'later')\ndef test_a():\n    assert f()\n", AlwaysSkipped),
        ("test_a.py", "@unittest.skipIf(WINDOWS, 'no')\ndef test_a():\n    assert f()\n", Conditional),
        ("test_a.py", "unix = skip('no') if WINDOWS else same\n@unix\ndef test_a():\n    assert f()\n", Conditional),
        ("test_a.py", "def test_a():\n    pytest.skip('later')\n", AlwaysSkipped),
        ("test_a.py", "def test_a():\n    if WINDOWS:\n        pytest.skip('no')\n", Conditional),
        ("test_a.py", "def test_a():\n    pytest.importorskip('yaml')\n", Conditional),
        ("test_a.py", "@pytest.mark.stress\ndef test_a():\n    assert f()\n", Conditional),
        ("a.test.js", "test('a', { skip: true }, () => { f() })", AlwaysSkipped),
        ("a.test.js", "test('a', { skip: isWindows }, () => { f() })", Conditional),
        ("a.test.js", "describe.skip('all', () => { it('a', () => { f() }) })", AlwaysSkipped),
        ("a.test.js", "test.todo('a')", Conditional),
        ("a_test.go", "func TestA(t *testing.T) {\n\tt.Skip(\"later\")\n}", AlwaysSkipped),
        ("a_test.go", "func TestA(t *testing.T) {\n\tif short() {\n\t\tt.Skip()\n\t}\n}", Conditional),
        ("tests/a.rs", "#[test] #[ignore] fn a() { f(); }", AlwaysSkipped),
        ("tests/a.rs", "#[test] #[cfg_attr(miri, ignore)] fn a() { f(); }", Conditional),
        ("src/a.rs", "#[test] fn a() { f(); }", MeantToRun),
        ("ATest.java", "class ATest { @Test @Disabled void a() { f(); } }", AlwaysSkipped),
        ("ATest.java", "class ATest { @Test @EnabledOnOs(MAC) void a() { f(); } }", Conditional),
    ] {
        assert_eq!(prospects(path, "", text), [prospect], "{text}");
    }
}

#[test]
fn an_ignored_test_may_join_others() {
    let slow = "#[test] #[ignore] fn slow() { f(); }";
    assert_eq!(prospects("tests/a.rs", slow, "#[test] #[ignore] fn slower() { g(); }"), [Conditional]);
}

#[test]
fn a_failure_is_planted_after_a_tests_last_statement() {
    // The `|` stands where the line belongs.
    for (path, marked) in [
        ("test_a.py", "class TestA:\n  def test_a(self):\n    if a:\n      f()\n\n|  @mark\n  def b(self): pass\n"),
        ("test_a.py", "def test_a():\n    f('''\n''')\n|"),
        ("a.test.js", "test('a', () => {\n    f()\n|})\n"),
        ("a_test.go", "func TestA(t *testing.T) {\n    f()\n|}\n"),
        ("src/a.rs", "#[test]\nfn a() {\n    f();\n|}\n"),
        ("ATest.java", "class ATest {\n  @Test void a() {\n    f();\n|  }\n}\n"),
    ] {
        let saved_on_windows = marked.replace('|', "").replace('\n', "\r\n");
        let file = TestFile::read(path, saved_on_windows.as_bytes()).unwrap();
        let planted = file.with_failure_in(&file.tests[0]);
        let line = planted.lines().find(|line| line.contains("planted")).unwrap();
        assert_eq!(planted, marked.replace('|', &format!("    {}\n", line.trim())));
    }
}

#[test]
fn no_failure_is_planted_where_it_may_go_unreached() {
    for (path, text) in [
        ("test_a.py", "def test_a(): f()\n"),
        ("test_a.py", "def test_a():\n    if WINDOWS:\n        return\n    f()\n"),
        ("a.test.js", "test('a', () =>\n  f()\n)\n"),
        ("tests/a.rs", "#[test]\n#[should_panic]\nfn a() {\n    f();\n}\n"),
    ] {
        assert!(TestFile::read(path, text.as_bytes()).unwrap().tests.is_empty(), "{text}");
    }
}

const OLD_CODE: &str = "def slug(text):\n    return text\n";
const NEW_CODE: &str =
    "def fold(text):\n    folded = text\n\ndef close():\n    pass\n\ndef slug(text):\n    fold(text)\n";

fn new_names_in(tests: &str) -> NewNames {
    let before = files(&[("a.py", OLD_CODE), ("b.py", "file.close()")]);
    let after = files(&[("a.py", NEW_CODE), ("b.py", "file.close()"), ("test_a.py", tests)]);
    with_change(&before, &after, new_names::find)
}

#[test]
fn a_name_is_new_if_the_change_defines_it_and_the_base_never_uses_it() {
    let found = new_names_in("def test_a():\n    folded = fold(slug('a'))\n    file.close()\n");
    assert_eq!(Vec::from_iter(found.names), ["fold"]);
    assert!(!found.some_test_does_without);
}

#[test]
fn tests_that_need_a_new_name_are_taken_out_of_the_way_of_the_others() {
    let tests = "from a import fold, slug\nfrom a import (\n    fold,\n)\ndef test_a():\n    fold(1)\ndef test_b():\n    slug(1)\n";
    let found = new_names_in(tests);
    assert!(found.some_test_does_without);
    let rest = found.removed_from("test_a.py", tests.as_bytes()).unwrap();
    assert_eq!(rest, "from a import  slug\n\n\n\ndef test_a():\n    pass\ndef test_b():\n    slug(1)\n");
}
