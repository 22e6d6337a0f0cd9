//! Whether the trusted policy's own gates passed on a range's trees.

use super::{
    Rerun,
    evidence::{StoredEvidence, unreadable},
    report::{GateLine, Problem, VerifyReport, VerifyStatus},
    rules::TrustedPolicy,
};
use crate::{
    config::trust::Demand,
    error::Result,
    model::{
        base::{
            ids::{CommitId, TreeId, short},
            record::Unreadable,
            refs::NOTES,
        },
        evidence::{
            accept::{self, Requirement, accept},
            attestation::{Attestation, Claim},
            gate_result::GateResult,
        },
        terms::gate::Gate,
    },
    store::notes::NoteLine,
    sys::git::Repo,
};

pub struct GateCheck<'a> {
    pub repo: &'a Repo,
    pub rules: &'a TrustedPolicy,
    pub evidence: &'a StoredEvidence<'a>,
    pub rerun: Option<&'a dyn Rerun>,
    /// Results that have been rerun already.
    pub fresh: Option<Vec<GateResult>>,
}

impl GateCheck<'_> {
    pub fn judge(&self, each_commit: bool, report: &mut VerifyReport) -> Result<()> {
        if !self.rules.verify.demands(Demand::Gates) && self.rerun.is_none() {
            return Ok(());
        }
        let is_exempt = |status| self.rules.exempts(false) == Some(status);
        let judged = report.commits.iter().filter(|line| !is_exempt(line.status));
        let mut commits: Vec<(CommitId, VerifyStatus)> =
            judged.map(|line| (line.commit.clone(), line.status)).collect();
        commits.drain(..if each_commit { 0 } else { commits.len().saturating_sub(1) });
        commits.iter().try_for_each(|(commit, standing)| self.judge_commit(commit, *standing, report))
    }

    fn judge_commit(&self, commit: &CommitId, standing: VerifyStatus, report: &mut VerifyReport) -> Result<()> {
        let (policy, tree) = (&self.rules.policy, self.repo.tree_of(commit)?);
        let lines = if self.rerun.is_some() { Vec::new() } else { self.evidence.notes_on(&tree)? };
        let mut counted: Vec<(&GateResult, &Attestation)> =
            results(&lines).filter(|(_, attestation)| self.rules.distrust(attestation).is_none()).collect();
        // The last one counts. A failure on one machine does not undo a pass on another.
        counted.sort_by_key(|(result, attestation)| {
            (result.outcome.is_pass(), self.rules.is_signed(attestation), result.at)
        });
        let stored = || Ok(counted.iter().map(|(result, _)| (*result).clone()).collect());
        let fresh = self.fresh.clone().filter(|results| results.iter().all(|result| result.tree == tree));
        let results = self.rerun.map_or_else(stored, |rerun| fresh.map_or_else(|| rerun.gates(policy, commit), Ok))?;
        for gate in &policy.gates {
            let requirement = Requirement::to_pass(gate, &policy.workspace);
            let result = requirement
                .result(&tree, &results)
                .or(results.iter().find(|r| self.rerun.is_some() && r.gate == gate.name));
            let waivers = &self.evidence.waivers;
            let verdict = accept(&accept::Evidence {
                required: vec![requirement],
                results: &results,
                ..accept::Evidence::on(&tree, waivers)
            });
            let status = match (verdict, result) {
                (Ok(_), Some(result)) if result.outcome.is_pass() => {
                    report.used.extend(
                        counted.iter().rfind(|(stored, _)| *stored == result).map(|(_, used)| (*used).clone().into()),
                    );
                    VerifyStatus::Exact
                }
                _ if !gate.required => VerifyStatus::Unverified,
                (Ok(_), _) => {
                    let waiver = waivers.iter().find(|waiver| waiver.lifts_gate(&gate.name, &tree));
                    report.used.extend(waiver.and_then(|waiver| self.evidence.attested(self.rules, waiver)).cloned());
                    report.waivers.extend(waiver.cloned());
                    VerifyStatus::Waived
                }
                (Err(_), result) => {
                    let problem = self.explain(gate, commit, &tree, standing, result, &lines);
                    let kind = problem.kind;
                    report.raise(problem);
                    kind.max(VerifyStatus::Missing)
                }
            };
            report.gates.push(GateLine {
                gate: gate.name.clone(),
                commit: commit.clone(),
                tree: tree.clone(),
                status,
                result: result.cloned(),
            });
        }
        Ok(())
    }

    fn explain(
        &self,
        gate: &Gate,
        commit: &CommitId,
        tree: &TreeId,
        standing: VerifyStatus,
        result: Option<&GateResult>,
        lines: &[NoteLine],
    ) -> Problem {
        let check = ["git", "autopilot", "check", short(commit), "--policy-from", short(&self.rules.policy_commit)];
        let problem =
            |kind, what: &str| Problem::new(kind, format!("gate `{}` on {} {what}", gate.name, short(commit)), &check);
        if let Some(result) = result {
            return problem(VerifyStatus::Failed, &format!("did not pass ({})", result.detail));
        }
        let named = || results(lines).filter(|(result, _)| result.gate == gate.name && result.tree == *tree);
        let definition = gate.definition(&self.rules.policy.workspace);
        let mut unread = lines.iter().filter_map(|line| line.as_ref().err());
        if let Some(why) =
            named().filter(|(result, _)| result.definition == definition).find_map(|(_, a)| self.rules.distrust(a))
        {
            problem(VerifyStatus::Untrusted, &format!("has a result that does not count: {why}"))
        } else if let Some(newer) = unread.clone().find(|why| matches!(why, Unreadable::Newer(_))) {
            unreadable(newer)
        } else if let Some(Unreadable::Malformed(cause)) = unread.next() {
            problem(VerifyStatus::Untrusted, &format!("has a note that does not count: {cause}"))
        } else if named().any(|(result, _)| result.definition != definition) {
            problem(VerifyStatus::Changed, "ran under another definition than the trusted policy's")
        } else if standing == VerifyStatus::Rebased {
            problem(VerifyStatus::Rebased, "must run again: the review holds after the rebase, and the tree is new")
        } else {
            self.evidence.not_fetched(NOTES).unwrap_or_else(|| problem(VerifyStatus::Missing, "has not run"))
        }
    }
}

fn results(lines: &[NoteLine]) -> impl Iterator<Item = (&GateResult, &Attestation)> {
    lines.iter().flatten().filter_map(|attestation| match &attestation.claim {
        Claim::Gate(result) => Some((result, attestation)),
        _ => None,
    })
}
