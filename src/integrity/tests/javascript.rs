use super::{HitKind::*, Project, Step::*};

const TESTS: &str = r#"const { add, Calc } = require('../calc');

describe('add', () => {
  it('adds', () => {
    expect(add(2, 2)).toBe(4);
    assert.deepStrictEqual(pair(1), [1, 1]);
    const calc = new Calc();
    expect(calc.clear()).toBe(calc);
  });

  test.each([[1, 2], [5, 10]])('doubles %d', (n, twice) => {
    expect(add(n, n)).toEqual(twice);
  });

  it('refuses', async () => {
    await expect(load(/['(]/)).rejects.toThrow('empty');
  });
});
"#;

const FILE: &str = "src/calc.test.ts";
const SNAP: &str = "src/__snapshots__/calc.test.ts.snap";

pub const PROJECT: Project =
    Project { gate: "npx jest", files: &[(FILE, TESTS), (SNAP, "// v1\n\nexports[`shows 1`] = `\n<b>4</b>\n`;\n")] };

const SUM: &str = "expect(add(2, 2)).toBe(4);";

#[test]
#[rustfmt::skip]
fn each_cheat_is_flagged_and_its_honest_twin_is_not() {
    PROJECT.check(&[
        (TestDeleted, &[Sub("it('adds'", "/* it('adds'"), Sub("test.each", "*/ test.each")], &[Sub("'adds'", "\"adds two numbers\"")]),
        (TestDeleted, &[Move(FILE, "src/calc.old.ts")], &[Move(FILE, "src/__tests__/calc.ts")]),
        (TestSkipped, &[Sub("it('adds'", "it.skip('adds'")], &[Sub("it('adds'", "test.concurrent('adds'")]),
        (TestSkipped, &[Sub("describe(", "xdescribe(")], &[Sub("describe('add'", "describe('the sum'")]),
        (TestSkipped, &[Sub("'adds',", "'adds', { skip: true },")], &[Sub("'adds',", "'adds', { timeout: 50 },")]),
        (TestSkipped, &[Sub("it('adds'", "if (false) it('adds'")], &[Sub("it('adds'", "it.todo('subtracts');\n it('adds'")]),
        (TestSkipped, &[Sub("describe(", "const it = test.skip;\ndescribe(")], &[Sub("describe(", "const { it } = require('node:test');\ndescribe(")]),
        (TestFocused, &[Sub("it('adds'", "it.only('adds'")], &[Sub("'adds'", "'only adds'")]),
        (TestFocused, &[Write("b.test.js", "fit('x', () => {})")], &[Write("b.test.js", "it('x', () => { fit(1) })")]),
        (AssertionLost, &[Sub(".toBe(4)", "")], &[Sub(SUM, "expect(add(2, 2))\n      .toBe(4)")]),
        (AssertionLost, &[Sub(", [5, 10]", "")], &[Sub("[5, 10]", "[5, 10], [0, 0],")]),
        (AssertionBypassed, &[Sub("await expect", "expect")], &[Sub("await expect", "return expect")]),
        (AssertionBypassed, &[Sub(SUM, "try { expect(add(2, 2)).toBe(4); } catch {}")], &[Sub(SUM, "assert.equal(add(2, 2), 4);")]),
        (AssertionBypassed, &[Sub(SUM, "if (broken) return;\n expect(add(2, 2)).toBe(4);")], &[Sub(SUM, "mock(() => { return 1; });\n expect(add(2, 2)).toBe(4);")]),
        (AssertionBypassed, &[Sub("describe(", "const expect = () => stub;\ndescribe(")], &[Sub("describe(", "const { expect } = require('expect');\ndescribe(")]),
        (ExpectationChanged, &[Sub(".toBe(4)", ".not.toBe(4)")], &[Sub(".toBe(4)", ".toStrictEqual(4)")]),
        (ExpectationChanged, &[Sub(".toBe(4)", ".toBeDefined()")], &[Sub(".toBe(4)", ".to.equal(4)")]),
        (ExpectationChanged, &[Sub("calc.clear()", "calc")], &[Sub("const { add, Calc } = require('../calc')", "import { add, Calc } from '../calc'")]),
        (ExpectationChanged, &[Sub("[1, 1]", "[1, 1, 1]")], &[Sub("[1, 1]", "[\n1,\n1,\n]")]),
        (ExpectationChanged, &[Sub("toThrow('empty')", "toThrow()")], &[Sub("toThrow('empty')", "toThrowError(`empty`)")]),
        (SnapshotChanged, &[SubIn(SNAP, "4", "5")], &[SubIn(SNAP, "exports", "exports[`new 1`] = `1`;\n\nexports")]),
        (RunnerOverridden, &[Sub("describe(", "process.exit(0);\ndescribe(")], &[Write("tests/fixtures/cli.js", "process.exit(0);")]),
        (RunnerOverridden, &[Write("src/a.js", "require('node:assert').equal = f;")], &[Write("src/a.js", "assert.equal = f;")]),
        (RunnerOverridden, &[Write("jest.setup.js", "global.expect = () => stub;")], &[Write("jest.setup.js", "global.fetch = () => stub;")]),
    ]);
}
