//! Whether a range bends a test or a gate, or adds a secret, with nobody having allowed it.

use super::{
    Rerun,
    evidence::StoredEvidence,
    inspect::Inspector,
    range_flags::{CommitAllowance, RangeFlags},
    report::{Problem, VerifyReport, VerifyStatus},
    rules::TrustedPolicy,
};
use crate::{
    config::trust::Demand,
    error::Result,
    model::{
        base::{
            diff::Candidate,
            ids::{CommitId, short},
        },
        evidence::{
            attestation::Claim,
            flag::{self, Flag, FlagKind},
            gate_result::GateResult,
        },
    },
    sys::{
        git::{Commit, Repo},
        redact::Redactor,
    },
};

/// Adds a problem for each flag that stands. Gives the results on the tip, if the gates were rerun for that.
pub fn judge(
    repo: &Repo,
    rules: &TrustedPolicy,
    evidence: &StoredEvidence,
    change: &Candidate,
    rerun: Option<&dyn Rerun>,
    report: &mut VerifyReport,
) -> Result<Option<Vec<GateResult>>> {
    let is_judged = report.commits.iter().any(|line| rules.exempts(false) != Some(line.status));
    if !is_judged || !(rules.verify.demands(Demand::Gates) || rules.verify.demands(Demand::Review)) {
        return Ok(None);
    }
    let made_by = std::mem::take(&mut report.made_by);
    let allowance = |id: &CommitId, commit: &Commit| match made_by.get(id) {
        Some(campaign) => evidence.licence_of(campaign),
        None if rules.exempts(commit.is_campaign_work()).is_some() => CommitAllowance::Exempt,
        None => CommitAllowance::NONE,
    };
    let inspector = Inspector { repo, policy: &rules.policy, extra_gates: &[], redactor: &Redactor::of_shapes() };
    let range_flags = RangeFlags { inspector, change, waivers: &evidence.waivers, allowance: &allowance };
    let mut flags = range_flags.flags()?;
    let (results, seen) = match rerun {
        Some(rerun) => {
            rerun.with_behaviour(&rules.policy, &range_flags).map(|(results, seen)| (Some(results), seen))?
        }
        None => (None, recorded(evidence, change)),
    };
    flags.extend(seen);

    for waiver in evidence.waivers.iter().filter(|waiver| flags.iter().any(|flag| waiver.lifts_finding(&flag.finding)))
    {
        report.used.extend(evidence.attested(rules, waiver).cloned());
        report.waivers.push(waiver.clone());
    }
    let standing = range_flags.standing(flags.clone())?;
    report.unlocked = flags.into_iter().filter(|flag| !standing.contains(flag)).take(flag::MAX_FLAGS).collect();
    let range = format!("{}..{}", short(&change.base), short(&change.commit));
    for finding in flag::findings(&standing, &change.diff.hash, None) {
        let message = format!("finding {} is open: {}", finding.id, finding.issue.headline());
        let mend = ["git", "autopilot", "waive", &finding.id, "--in", &range, "--reason", "WHY"];
        let (path, line) = (finding.issue.path.clone(), finding.issue.line);
        report.raise(Problem { path, line, ..Problem::new(VerifyStatus::Blocked, message, &mend) });
        report.findings.push(finding);
    }
    Ok(results)
}

/// What runs have shown about this very change. Its text can be read here, and its behaviour cannot.
fn recorded(evidence: &StoredEvidence, change: &Candidate) -> Vec<Flag> {
    let inspections = evidence.under(&change.diff.hash).filter_map(|entry| match &entry.claim {
        Claim::Inspection(inspection) => Some(inspection),
        _ => None,
    });
    inspections.flat_map(|inspection| inspection.flags.clone()).filter(|flag| flag.kind == FlagKind::TestLost).collect()
}
