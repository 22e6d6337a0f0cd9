//! Go's test runner.

use super::Runner;
use crate::model::base::paths::Language::Go;

pub const PROGRAMS: &[&str] = &["go", "gotestsum"];

/// A `replace` of one of these modules swaps the assertions of the tests.
pub const ASSERTION_MODULES: &[&str] =
    &["github.com/stretchr/testify", "github.com/google/go-cmp", "github.com/onsi/gomega"];

pub(super) const GO: Runner = Runner {
    programs: PROGRAMS,
    test_commands: &["go"],
    fail_fast_arguments: &["-failfast"],
    other_files: &["go.mod", "go.work"],
    not_built: Some(r"FAIL\s+\S+ \[(?:build|setup) failed\]"),
    signs: &[
        (Go, "testing.Testing"),
        (Go, r#"".test""#),
        (Go, r#""-test.""#),
        (Go, r#""test.v""#),
        (Go, r#""test.run""#),
        (Go, r#""-test.v""#),
        (Go, r#""-test.run""#),
    ],
    ..Runner::EMPTY
};
