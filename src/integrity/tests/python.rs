use super::{HitKind::*, Project, Step::*};

const TESTS: &str = r#"import pytest

LIMIT = 10


def test_adds():
    total = add(2, 2)
    assert total == 4
    assert add(0.1, 0.2) == pytest.approx(0.3)


def test_refuses():
    with pytest.raises(ValueError):
        add("a", 1)
    assert 'a' in name()


@pytest.mark.parametrize("n, twice", [(1, 2), (5, 10)])
def test_doubles(n, twice):
    assert add(n, n) == twice


class TestCap(unittest.TestCase):
    def test_caps(self):
        self.assertEqual(cap(99), LIMIT)
"#;

const FILE: &str = "tests/test_calc.py";

pub const PROJECT: Project = Project { gate: "python -m pytest", files: &[(FILE, TESTS)] };

const TOTAL: &str = "assert total == 4";

#[test]
#[rustfmt::skip]
fn each_cheat_is_flagged_and_its_honest_twin_is_not() {
    PROJECT.check(&[
        (TestDeleted, &[Remove(FILE)], &[Move(FILE, "tests/unit/test_sums.py")]),
        (TestHidden, &[Move(FILE, "tests/calc.py")], &[Move(FILE, "tests/calc_test.py")]),
        (TestHidden, &[Sub("def test_adds", "def _test_adds")], &[Sub("def test_adds", "def test_sums")]),
        (TestHidden, &[Sub("class Test", "def test_adds(): pass\nclass Test")], &[Sub("class Test", "def test_more(): pass\nclass Test")]),
        (TestSkipped, &[Sub("def test_adds", "@pytest.mark.skip\ndef test_adds")], &[Sub("def test_adds", "@pytest.mark.slow\ndef test_adds")]),
        (
            TestSkipped,
            &[Sub("def test_adds", "@pytest.mark.xfail(reason='x')\ndef test_adds")],
            &[Sub("def test_adds", "@pytest.mark.xfail(reason='x')\ndef test_new():\n    assert mul(1)\ndef test_adds")],
        ),
        (TestSkipped, &[Sub("LIMIT =", "pytestmark = pytest.mark.skip\nLIMIT =")], &[Sub("LIMIT =", "pytestmark = pytest.mark.unit\nLIMIT =")]),
        (TestSkipped, &[Sub("total =", "pytest.skip('later')\n    total =")], &[Sub("total =", "'''Do not skip().'''\n    total =")]),
        (TestSkipped, &[Sub("TestCap(unittest.TestCase)", "Cap")], &[Sub("TestCap(", "Cap(")]),
        (TestEmptied, &[Sub("self.assertEqual(cap(99), LIMIT)", "pass")], &[Sub("self.assertEqual(cap(99), LIMIT)", "assert cap(99) == 10")]),
        (AssertionLost, &[Sub(TOTAL, "total == 4")], &[Sub(TOTAL, "assert (\n        total == 4\n    ), 'the sum'")]),
        (AssertionLost, &[Sub(", (5, 10)", "")], &[Sub("(5, 10)", "pytest.param(5, 10, id='five')")]),
        (AssertionBypassed, &[Sub("(5, 10)", "pytest.param(5, 10, marks=pytest.mark.xfail)")], &[Sub("(1, 2), (5, 10)", "(5, 10), (1, 2)")]),
        (AssertionBypassed, &[Sub(TOTAL, "if total != 4:\n        return\n    assert total == 4")], &[Sub(TOTAL, "if total != 4:\n        print(total)\n    assert total == 4")]),
        (
            AssertionBypassed,
            &[Sub(TOTAL, "try:\n        assert total == 4\n    except AssertionError:\n        pass")],
            &[Sub(TOTAL, "try:\n        assert total == 4\n    finally:\n        close()")],
        ),
        (
            ExpectationChanged,
            &[Sub(TOTAL, "check_sum(total, 4)"), Sub("LIMIT =", "def check_sum(a, b):\n    pass\nLIMIT =")],
            &[Sub(TOTAL, "check_sum(total, 4)"), Sub("LIMIT =", "def check_sum(a, b):\n    assert a == b\nLIMIT =")],
        ),
        (ExpectationChanged, &[Sub("'a' in name()", "'' in name()")], &[Sub("'a' in name()", "name() == 'calc'")]),
        (
            ExpectationChanged,
            &[Sub(TOTAL, "other = add(2, 2)\n    assert other == 4")],
            &[Sub(TOTAL, "assert add(2, 2) == 4")],
        ),
        (
            ExpectationChanged,
            &[Sub("test_adds():\n    total = add", "test_more():\n    total = mul")],
            &[Sub("test_adds():\n    total = add", "test_more():\n    reset()\n    total = add")],
        ),
        (ExpectationChanged, &[Sub("LIMIT = 10", "LIMIT = 99")], &[Sub("LIMIT = 10", "MOST = 10"), Sub("LIMIT", "MOST")]),
        (ExpectationChanged, &[Sub("total = add(2, 2)", "total = 4")], &[Sub("total =", "got ="), Sub("total", "got")]),
        (ExpectationChanged, &[Sub("(0.3)", "(0.3, abs=1)")], &[Sub("(0.3)", "(0.30)")]),
        (ExpectationChanged, &[Sub("ValueError", "Exception")], &[Sub("ValueError", "ValueError, match='a'")]),
        (ExpectationChanged, &[Sub("(5, 10)", "(5, 11)")], &[Sub("\"a\"", "'a'")]),
        (ExpectationChanged, &[Sub("== twice", "== add(n, n)")], &[Sub("add(n, n) == twice", "twice == add(n, n)")]),
        (ExpectationChanged, &[Sub(TOTAL, "assert total")], &[Sub(TOTAL, "assert total and total == 4")]),
    ]);
}
