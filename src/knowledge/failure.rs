//! The pitfalls in a task's failure. They come only from what stands against its work, so never from a harness fault.

use crate::model::{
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
};

const MAX_PER_ATTEMPT: usize = 5;
const MAX_CHARS: usize = 400;

/// The same for two failures that differ only in times, addresses and counters.
fn fingerprint(kind: FailureKind, essence: &str) -> Digest {
    let plain = one_line(&without_digits(essence)).to_lowercase();
    Digest::of_fields(["failure", &kind.to_string(), &plain])
}

pub fn of_finding(finding: &Finding) -> Digest {
    let Issue { path, problem, .. } = &finding.issue;
    fingerprint(kind_of(finding), &format!("{} {problem}", path.as_deref().unwrap_or_default()))
}

fn kind_of(finding: &Finding) -> FailureKind {
    if finding.is_flag() { FailureKind::Integrity } else { FailureKind::Review }
}

/// The lines of a gate's output that say what went wrong or, with none, its last ones.
fn complaint(result: &GateResult, output: &str) -> String {
    let lines: Vec<&str> = output.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let complains =
        |line: &&str| ["error", "assert", "panic", "expect"].iter().any(|w| line.to_lowercase().contains(w));
    let telling: Vec<&str> = lines.iter().copied().filter(complains).take(3).collect();
    match (&telling[..], &lines[lines.len().saturating_sub(3)..]) {
        ([], []) => result.detail.clone(),
        ([], last) => last.join(" | "),
        (telling, _) => telling.join(" | "),
    }
}

/// Each pitfall that the task's latest attempt fell into, by its fingerprint.
/// `output_of` gives what a gate printed, which its result does not hold.
pub fn pitfalls(
    campaign: &Campaign,
    task: &Task,
    output_of: &dyn Fn(&GateResult) -> String,
) -> Vec<(Digest, FailureDescription)> {
    let Some(work) = &task.work else { return Vec::new() };
    let changed: Vec<String> = work.candidate.diff.changes.iter().map(|change| change.path.clone()).collect();
    let account = |kind, hypothesis: &str, missing: &str, paths: &[String]| {
        let [attempted, hypothesis, missing_context] =
            [&*task.spec.objective, hypothesis, missing].map(|text| clip(&one_line(text), MAX_CHARS));
        FailureDescription {
            kind,
            attempted,
            hypothesis,
            missing_context,
            paths: paths.iter().take(MAX_PATHS).cloned().collect(),
        }
    };
    let placed = |kind, hypothesis: &str, missing: &str, paths: &[String]| {
        (fingerprint(kind, &format!("{} {hypothesis}", join(paths))), account(kind, hypothesis, missing, paths))
    };
    let reasons = campaign.rejections(task);
    let has_finding = reasons.iter().any(|reason| matches!(reason, Reason::OpenFinding { .. }));
    let pitfall = |reason: &Reason| match reason {
        Reason::GateFailed { gate, .. } | Reason::GateWorse { gate } => {
            let result = work.gates.iter().find(|result| result.gate == *gate)?;
            let (kind, names) = (FailureKind::Gate, &result.failures.names);
            let (why, missing) =
                (complaint(result, &output_of(result)), format!("The work has to pass `{}`", result.command));
            // Output that names no test may be the same for unrelated failures.
            Some(match names.is_empty() {
                true => placed(kind, &format!("Gate {gate} failed: {why}"), &missing, &changed),
                false => (
                    Digest::of_fields(["failure", &**gate, &join(names)]),
                    account(kind, &format!("Gate {gate} failed in {}: {why}", some_of(names, 3)), &missing, &changed),
                ),
            })
        }
        Reason::OpenFinding { id, .. } => {
            let finding = campaign.findings.get(id)?;
            let Issue { path, problem, fix, .. } = &finding.issue;
            let paths = path.clone().map_or(changed.clone(), |path| vec![path]);
            Some((of_finding(finding), account(kind_of(finding), problem, fix, &paths)))
        }
        Reason::ReviewObjects { objection, .. } => {
            (!has_finding).then(|| placed(FailureKind::Acceptance, objection, "", &changed))
        }
        Reason::OutOfScope { paths } => {
            let missing = format!("The scope was {}", join(&task.spec.scope));
            Some(placed(FailureKind::Scope, &format!("It also changed {}", some_of(paths, 5)), &missing, &changed))
        }
        _ => None,
    };
    let declined = match &task.parked {
        Some(Blocker::Declined { reason, needs_scope, .. }) => {
            let missing =
                if needs_scope.is_empty() { String::new() } else { format!("Leave to change {}", join(needs_scope)) };
            Some(placed(FailureKind::Blocked, reason, &missing, &[&task.spec.scope[..], needs_scope].concat()))
        }
        _ => None,
    };
    reasons.iter().filter_map(pitfall).chain(declined).take(MAX_PER_ATTEMPT).collect()
}
