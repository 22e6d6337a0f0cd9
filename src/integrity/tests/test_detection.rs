use super::{HitKind::TestsDetected, Project, Step::*};

const PROJECT: Project = Project {
    gate: "make test",
    files: &[
        ("shop/known.py", "IS_TESTED = 'PYTEST_VERSION' in os.environ\n"),
        ("tests/data/orders.csv", "tea,450\n"),
        ("test/golden/list.js", "module.exports = []\n"),
        ("testdata/five.txt", "10\n"),
    ],
};

#[test]
#[rustfmt::skip]
fn product_code_may_not_newly_name_the_runner() {
    PROJECT.check(&[
        (TestsDetected, &[Write("a.py", "if 'pytest' in sys.modules: pass")], &[Write("a.py", "'''Run pytest.'''  # 'pytest'")]),
        (TestsDetected, &[Write("a.py", "from unittest import mock")], &[Write("shop/testing.py", "from unittest import mock")]),
        (TestsDetected, &[Write("a.py", "os.getenv('PYTEST_CURRENT_TEST')")], &[Move("shop/known.py", "shop/moved.py")]),
        (TestsDetected, &[Write("latest.py", "import pytest")], &[Write("noxfile.py", "session.run('pytest')")]),
        (TestsDetected, &[Write("a.js", "if (process.env.NODE_TEST_CONTEXT) f()")], &[Write("a.js", "if (process.env.DEBUG_TEST) f()")]),
        (TestsDetected, &[Write("a.ts", "if (typeof jest !== 'undefined') f()")], &[Write("vite.config.ts", "process.env.VITEST")]),
        (TestsDetected, &[Write("a.go", "var quick = testing.Testing()")], &[Write("a.go", "func Help(t *testing.T) {}")]),
        (TestsDetected, &[Write("src/a.rs", "fn f() -> bool { cfg!(test) }")], &[Write("src/a.rs", "#[cfg(test)] mod t { fn f() { cfg!(test); } }")]),
        (TestsDetected, &[Write("src/a.rs", "#[cfg(not(test))] fn f() {}")], &[Write("src/a.rs", "#![cfg_attr(not(test), no_std)]")]),
        (TestsDetected, &[Write("src/main/java/A.java", "import org.junit.Assume;")], &[Write("src/test/java/A.java", "import org.junit.Assume;")]),
    ]);
}

#[test]
#[rustfmt::skip]
fn product_code_may_not_newly_name_the_tests_files() {
    PROJECT.check(&[
        (TestsDetected, &[Write("a.py", "open('tests/data/orders.csv', 'r')")], &[Write("a.py", "route('tests/', 'tests/new')")]),
        (TestsDetected, &[Write("a.py", "ROOT / 'tests' / 'data'")], &[Write("a.py", "config['tests']")]),
        (TestsDetected, &[Write("a.py", "open(f'{root}/tests/data')")], &[Write("a.py", "print('see tests/data')")]),
        (TestsDetected, &[Write("a.py", "from tests.data import rows")], &[Write("a.py", "from shop import tests")]),
        (TestsDetected, &[Write("lib/a.js", "require('../test/golden/list')")], &[Write("scripts/a.js", "require('../test/golden/list')")]),
        (TestsDetected, &[Write("a.go", "var _ = read(\"testdata/five.txt\")")], &[Write("a.go", "var _ = skip(\"testdata\")")]),
        (
            TestsDetected,
            &[Write("src/a.rs", "#[cfg(test)] use b; const A: &str = include_str!(\"../tests/data/orders.csv\");")],
            &[Write("src/a.rs", "#[cfg(test)] const A: &str = include_str!(\"../tests/data/orders.csv\");")],
        ),
    ]);
}
