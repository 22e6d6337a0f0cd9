//! Go's test runner.

use super::{
    OutputLine::{NoneRan, PackageRan, TestFailed, TestRan},
    Runner,
};

pub const PROGRAMS: &[&str] = &["go", "gotestsum"];

/// A `replace` of one of these modules swaps the assertions of the tests.
pub const ASSERTION_MODULES: &[&str] =
    &["github.com/stretchr/testify", "github.com/google/go-cmp", "github.com/onsi/gomega"];

pub(super) const GO: Runner = Runner {
    programs: PROGRAMS,
    test_commands: &["go"],
    other_files: &["go.mod", "go.work"],
    output: &[
        (TestRan, r"--- (?:PASS|FAIL): (\S+)"),
        (TestFailed, r"\s*--- FAIL: (\S+)"),
        (NoneRan, r"\?\s+\S+\s+\[no test files\]"),
        (NoneRan, r"ok\s+\S+\s.*\[no tests to run\]"),
        (PackageRan, r"(?:ok  |FAIL)\t\S+\t(?:\(cached\)|[\d.]+s)"),
    ],
    ..Runner::EMPTY
};
