//! Whether a range bends a test or a gate, or adds a secret, with nobody having allowed it.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{
    evidence::StoredEvidence,
    report::{Problem, VerifyReport, VerifyStatus},
    rules::TrustedPolicy,
};
use crate::{
    check::{
        Checker,
        inspect::Inspector,
        pipeline::{self, Observations},
        range::{CommitAllowance, RangeSubject},
    },
    config::trust::Demand,
    error::Result,
    model::{
        base::{
            diff::Candidate,
            ids::{CampaignId, CommitId, DiffHash, short},
        },
        evidence::{
            attestation::Claim,
            flag::{self, Flag, MAX_FLAGS},
            gate_result::GateResult,
        },
    },
    sys::{
        git::{Commit, Repo},
        redact::Redactor,
    },
};

/// Adds a problem for each flag that stands. Returns the gates' results on the tip, if they were rerun for that.
pub fn judge(
    repo: &Repo,
    rules: &TrustedPolicy,
    evidence: &StoredEvidence,
    change: &Candidate,
    rerun: Option<&Checker>,
    report: &mut VerifyReport,
) -> Result<Option<Vec<GateResult>>> {
    let asks_for_evidence = rules.verify.demands(Demand::Gates) || rules.verify.demands(Demand::Review);
    if !asks_for_evidence || report.commits.iter().all(|line| rules.is_exempt_status(line.status)) {
        return Ok(None);
    }
    let made_by = std::mem::take(&mut report.made_by);
    let squashes = std::mem::take(&mut report.squashes);
    let mut subject = RangeSubject {
        inspector: Inspector { repo, policy: &rules.policy, extra_gates: &[], redactor: &Redactor::of_shapes() },
        change,
        waivers: &evidence.waivers,
        allowance_of: &|id, commit| allowance_of(rules, evidence, &made_by, id, commit),
        squashes: &squashes,
        stored_flags: Vec::new(),
        use_cache: false,
    };
    let Observations { flags, results } = match rerun {
        Some(checker) => checker
            .in_context("gates", &rules.policy, &change.commit, |ctx| pipeline::check(&mut subject, Some(ctx)))?,
        None => {
            // The change's text can be read here, but its behaviour is known only from earlier runs.
            subject.stored_flags = stored_flags(evidence, change);
            pipeline::check(&mut subject, None)?
        }
    };

    for waiver in &evidence.waivers {
        if flags.iter().any(|flag| waiver.lifts_finding(&flag.finding)) {
            report.used.extend(evidence.attestation_of(rules, waiver).cloned());
            report.waivers.push(waiver.clone());
        }
    }
    let mut standing = subject.standing(flags.clone())?;
    report.unlocked = flags.into_iter().filter(|flag| !standing.contains(flag)).take(MAX_FLAGS).collect();
    for flag in flags_in_question(repo, evidence, &made_by, &report.landed_changes)? {
        if !standing.iter().any(|known| known.path == flag.path) {
            standing.push(flag);
        }
    }
    raise_findings(&standing, change, report);
    Ok(results)
}

/// Returns the flags with which these commits landed, and that still lack a yes. Reading cannot find all of them again.
fn flags_in_question(
    repo: &Repo,
    evidence: &StoredEvidence,
    made_by: &HashMap<CommitId, CampaignId>,
    landed_changes: &HashSet<DiffHash>,
) -> Result<Vec<Flag>> {
    let mut flags = Vec::new();
    let campaigns: BTreeSet<&CampaignId> = made_by.values().collect();
    for campaign in campaigns {
        let mut in_question = evidence.flags_in_question(campaign);
        if in_question.is_empty() {
            continue;
        }
        let mut changes = BTreeSet::new();
        for commit in made_by.keys().filter(|commit| made_by[*commit] == *campaign) {
            changes.extend(repo.objects().commit(commit)?.trailers("Autopilot-Diff").map(str::to_owned));
        }
        // A squash has lost its trailers, and a change that was taken back is no longer among the landed ones.
        in_question.retain(|diff, _| landed_changes.contains(diff) || changes.contains(&**diff));
        flags.extend(in_question.into_values().flatten());
    }
    Ok(flags)
}

fn allowance_of(
    rules: &TrustedPolicy,
    evidence: &StoredEvidence,
    made_by: &HashMap<CommitId, CampaignId>,
    id: &CommitId,
    commit: &Commit,
) -> CommitAllowance {
    match made_by.get(id) {
        Some(campaign) => evidence.allowance_in(campaign),
        None if rules.exempts(commit) => CommitAllowance::Exempt,
        None => CommitAllowance::NONE,
    }
}

fn stored_flags(evidence: &StoredEvidence, change: &Candidate) -> Vec<Flag> {
    let mut flags = Vec::new();
    for entry in evidence.under(&change.diff.hash) {
        if let Claim::Inspection(inspection) = &entry.claim {
            flags.extend_from_slice(&inspection.flags);
        }
    }
    flags
}

fn raise_findings(standing: &[Flag], change: &Candidate, report: &mut VerifyReport) {
    let range = format!("{}..{}", short(&change.base), short(&change.commit));
    for finding in flag::findings(standing, &change.diff.hash, None) {
        let message = format!("finding {} is open: {}", finding.id, finding.issue.headline());
        let mend = ["git", "autopilot", "waive", &finding.id, "--in", &range, "--reason", "WHY"];
        report.raise(Problem::new(VerifyStatus::Blocked, message, &mend).at_the_place_of(&finding));
        report.findings.push(finding);
    }
}
