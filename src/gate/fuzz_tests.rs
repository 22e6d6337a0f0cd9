//! No output of a test runner may crash the code that reads it.

use super::reading::OutputReader;
use crate::sys::{fuzz::fuzz, redact::Redactor};

const OUTPUTS: [&str; 8] = [
    "test a::b ... ok\ntest a::c ... FAILED\ntest result: FAILED. 1 passed; 1 failed; 2 ignored; 0 measured\n",
    "t/a.py::Case::adds[1-2] PASSED\nFAILED t/a.py::b - assert 1\n===== 1 failed, 4 passed, 2 skipped in 0.12s =====\n",
    "adds (t.Case.adds) ... ok\nRan 4 tests in 0.001s\n\nFAILED (failures=1, errors=2, skipped=1)\n",
    "ok 1 - sum › adds\nnot ok 2 - b\n# pass 2\n# fail 1\n\u{1b}[31mTests:  1 failed, 2 passed, 3 total\u{1b}[0m\n",
    "--- PASS: TestA/x (0s)\n--- FAIL: TestB (0s)\nok  \texample.com/a\t0.01s\n",
    "[ERROR] Tests run: 5, Failures: 1, Errors: 1, Skipped: 1\n  7 passing (4ms)\n  2 failing\n",
    "MUST: PASS a\nSHOULD: FAIL b\n",
    r#"<testsuite><testcase name="a.B.adds()"><failure/></testcase><testcase name="b"><skipped/></testcase></testsuite>"#,
];

#[test]
fn no_output_crashes_its_reader() {
    let redactor = Redactor::of_shapes();
    fuzz(&OUTPUTS, |bytes| {
        let text = String::from_utf8_lossy(bytes);
        let mut reader = OutputReader::default();
        for line in text.split_inclusive('\n') {
            reader.read(line);
        }
        reader.tests.add_junit_report(&text);

        _ = reader.failures(&redactor);
        _ = reader.score.reaches(0.5);
        _ = reader.score.to_string();
        reader.tests.finish().is_some()
    });
}
