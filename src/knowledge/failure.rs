//! Finds the pitfalls in a task's failure.
//!
//! They come only from what stands against its work, so never from a fault of this tool or of the machine.

use crate::{
    model::{
        base::{
            ids::Digest,
            text::{clip, join, one_line, some_of, without_digits},
        },
        campaign::{blocker::Blocker, state::Campaign, task::Task},
        evidence::{
            accept::Reason,
            finding::{Finding, Issue},
            gate_result::GateResult,
            knowledge::pitfall::{FailureDescription, FailureKind, MAX_PATHS},
        },
    },
    sys::private_text,
};

const MAX_PER_ATTEMPT: usize = 5;
const MAX_CHARS: usize = 400;
const MAX_QUOTED_LINES: usize = 3;

/// A line of a gate's output that has one of these words probably says what went wrong.
const ERROR_WORDS: [&str; 4] = ["error", "assert", "panic", "expect"];

/// One way in which an attempt failed. Failures with the same fingerprint are one pitfall.
pub struct FailedAttempt {
    pub fingerprint: Digest,
    pub account: FailureDescription,
}

/// Returns the failures of a task's latest attempt.
pub fn of_latest_attempt(campaign: &Campaign, task: &Task) -> Vec<FailedAttempt> {
    let Some(work) = &task.work else { return Vec::new() };
    let changed_paths = work.candidate.diff.changes.iter().map(|change| change.path.clone()).collect();
    let attempt = Attempt { task, changed_paths };
    let reasons = campaign.rejections(task);
    let has_finding = reasons.iter().any(|reason| matches!(reason, Reason::OpenFinding { .. }));

    let mut failures = Vec::new();
    for reason in &reasons {
        match reason {
            Reason::GateFailed { gate, .. } | Reason::GateWorse { gate } => {
                if let Some(result) = work.gates.iter().find(|result| result.gate == *gate) {
                    failures.push(attempt.failed_gate(result));
                }
            }
            Reason::OpenFinding { id, .. } => {
                if let Some(finding) = campaign.findings.get(id) {
                    failures.push(attempt.open_finding(finding));
                }
            }
            Reason::ReviewObjects { objection, .. } if !has_finding => {
                failures.push(attempt.failure(FailureKind::Acceptance, objection, "", &attempt.changed_paths));
            }
            Reason::OutOfScope { paths } => failures.push(attempt.out_of_scope(paths)),
            _ => {}
        }
    }
    if let Some(Blocker::Declined { reason, needs_scope, .. }) = &task.parked {
        failures.push(attempt.declined(reason, needs_scope));
    }
    failures.truncate(MAX_PER_ATTEMPT);
    failures
}

struct Attempt<'a> {
    task: &'a Task,
    changed_paths: Vec<String>,
}

impl Attempt<'_> {
    fn failed_gate(&self, result: &GateResult) -> FailedAttempt {
        let gate = &result.gate;
        let cause = cause_in_output(result);
        let missing = format!("The work has to pass `{}`", result.command);
        let failed_tests = &result.failures.names;
        if failed_tests.is_empty() {
            // Output that names no test may be the same for unrelated failures, so the paths tell them apart.
            let hypothesis = format!("Gate {gate} failed: {cause}");
            return self.failure(FailureKind::Gate, &hypothesis, &missing, &self.changed_paths);
        }
        let hypothesis = format!("Gate {gate} failed in {}: {cause}", some_of(failed_tests, 3));
        FailedAttempt {
            fingerprint: Digest::of_fields(["failure", &**gate, &join(failed_tests)]),
            account: self.account(FailureKind::Gate, &hypothesis, &missing, &self.changed_paths),
        }
    }

    fn open_finding(&self, finding: &Finding) -> FailedAttempt {
        let Issue { path, problem, fix, .. } = &finding.issue;
        let paths = match path {
            Some(path) => std::slice::from_ref(path),
            None => &self.changed_paths,
        };
        FailedAttempt {
            fingerprint: fingerprint_of_finding(finding),
            account: self.account(kind_of(finding), problem, fix, paths),
        }
    }

    fn out_of_scope(&self, paths: &[String]) -> FailedAttempt {
        let hypothesis = format!("It also changed {}", some_of(paths, 5));
        let missing = format!("The scope was {}", join(&self.task.spec.scope));
        self.failure(FailureKind::Scope, &hypothesis, &missing, &self.changed_paths)
    }

    fn declined(&self, reason: &str, needs_scope: &[String]) -> FailedAttempt {
        let missing =
            if needs_scope.is_empty() { String::new() } else { format!("Leave to change {}", join(needs_scope)) };
        let paths = [&self.task.spec.scope[..], needs_scope].concat();
        self.failure(FailureKind::Blocked, reason, &missing, &paths)
    }

    /// Returns a failure that is told from others by its kind, its paths and its hypothesis.
    fn failure(&self, kind: FailureKind, hypothesis: &str, missing: &str, paths: &[String]) -> FailedAttempt {
        FailedAttempt {
            fingerprint: fingerprint(kind, &format!("{} {hypothesis}", join(paths))),
            account: self.account(kind, hypothesis, missing, paths),
        }
    }

    fn account(&self, kind: FailureKind, hypothesis: &str, missing: &str, paths: &[String]) -> FailureDescription {
        FailureDescription {
            kind,
            attempted: short_line(&self.task.spec.objective),
            hypothesis: short_line(hypothesis),
            missing_context: short_line(missing),
            paths: paths.iter().take(MAX_PATHS).cloned().collect(),
        }
    }
}

fn short_line(text: &str) -> String {
    clip(&one_line(text), MAX_CHARS)
}

pub fn fingerprint_of_finding(finding: &Finding) -> Digest {
    let Issue { path, problem, .. } = &finding.issue;
    fingerprint(kind_of(finding), &format!("{} {problem}", path.as_deref().unwrap_or_default()))
}

/// Returns a digest that is the same for two failures that differ only in times, addresses and counters.
fn fingerprint(kind: FailureKind, text: &str) -> Digest {
    let plain = one_line(&without_digits(text)).to_lowercase();
    Digest::of_fields(["failure", &kind.to_string(), &plain])
}

fn kind_of(finding: &Finding) -> FailureKind {
    if finding.is_flag() { FailureKind::Integrity } else { FailureKind::Review }
}

/// Returns the lines of a gate's output that say what went wrong or, if none does, its last ones.
fn cause_in_output(result: &GateResult) -> String {
    // A result only refers to the output, which stays on this machine.
    let output = private_text::reveal_to_an_agent(&result.excerpt);
    let lines: Vec<&str> = output.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    if lines.is_empty() {
        return result.detail.clone();
    }
    let errors: Vec<&str> =
        lines.iter().copied().filter(|line| has_an_error_word(line)).take(MAX_QUOTED_LINES).collect();
    if !errors.is_empty() {
        return errors.join(" | ");
    }
    lines[lines.len().saturating_sub(MAX_QUOTED_LINES)..].join(" | ")
}

fn has_an_error_word(line: &str) -> bool {
    let line = line.to_lowercase();
    ERROR_WORDS.iter().any(|word| line.contains(word))
}
