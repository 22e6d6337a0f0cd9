//! The `verify` command. It judges a range of commits by the stored evidence, changes nothing and needs no agent.

mod coverage;
mod evidence;
mod examples;
pub mod export;
mod flags;
mod gates;
pub mod protocol;
pub mod report;
pub mod rules;
mod spans;
pub mod text;
mod vouching;

use std::collections::BTreeSet;

use self::{
    coverage::{Coverage, SquashFinder},
    evidence::StoredEvidence,
    examples::ExampleCheck,
    gates::GateCheck,
    report::{Level, PolicyUsed, Problem, VerifyReport, VerifyStatus},
    rules::TrustedPolicy,
    spans::Chain,
};
use crate::{
    check::Checker,
    error::{Cause, Result},
    model::base::{
        diff::Candidate,
        ids::{CampaignId, CommitId},
    },
    store::sync::Refs,
    sys::{
        git::{DEEPEN, Range, Repo},
        threads::side_by_side,
    },
};

pub struct VerifyRequest<'a> {
    pub range: Range,
    /// The trusted commit. The default is the range's base.
    pub policy_from: Option<CommitId>,
    pub each_commit: bool,
    /// The evidence of remotes, to be read beside our own.
    pub fetched: Vec<Refs>,
    /// If this is given, it runs the gates and the examples, and their stored results are not read.
    pub rerun: Option<&'a Checker<'a>>,
}

pub fn verify(repo: &Repo, request: VerifyRequest) -> Result<VerifyReport> {
    let VerifyRequest { range, policy_from, each_commit, fetched, rerun } = request;
    let trusted = policy_from.unwrap_or(range.base.clone());
    let Some(mut rules) = TrustedPolicy::at(repo, &trusted)? else {
        return Err(rules::no_policy(&trusted));
    };
    let (evidence, commits) =
        side_by_side(|| StoredEvidence::gather(repo, fetched, &range.tip), || read_commits(repo, &range));
    let mut evidence = evidence?;
    let (change, chain) = commits?;

    let mut policy_used =
        PolicyUsed { from: trusted.clone(), changed: rules::changes_policy(repo, &change)?, approved_by: None };
    if policy_used.changed {
        let transition = rules::transition(repo, &trusted, &range.tip)?;
        policy_used.approved_by = evidence.policy_approver(&rules, &transition);
    }
    if policy_used.approved_by.is_some() {
        rules.adopt(repo, &range.tip)?;
    }
    evidence.collect_waivers_and_findings(&rules);

    let mut report = VerifyReport::new(Some(&range), Some(policy_used));
    let squashes = SquashFinder::new(repo, &rules, &evidence, &range.tip);
    let coverage = Coverage { repo, rules: &rules, evidence: &evidence, trusted: &trusted, squashes: &squashes };
    coverage.judge(&chain, &mut report)?;
    judge_protocols(repo, &evidence, &mut report)?;
    let rerun_on_tip = flags::judge(repo, &rules, &evidence, &change, rerun, &mut report)?;
    GateCheck { repo, rules: &rules, evidence: &evidence, rerun, rerun_on_tip }.judge(each_commit, &mut report)?;
    ExampleCheck { rules: &rules, evidence: &evidence, rerun }.judge(&range.tip, &mut report)?;

    let signed = !report.used.is_empty() && report.used.iter().all(|used| rules.is_signed(used));
    let no_gate_is_waived = report.gates.iter().all(|line| line.status != VerifyStatus::Waived);
    let level = if rerun.is_some() && !report.gates.is_empty() && no_gate_is_waived {
        Level::Rerun
    } else if signed {
        Level::Signed
    } else {
        Level::Recorded
    };
    Ok(report.conclude(level, signed))
}

fn read_commits(repo: &Repo, range: &Range) -> Result<(Candidate, Chain)> {
    let change = repo.change_in(range)?;
    let chain = Chain::of(repo, vec![range.base.clone()], &range.tip)?;
    Ok((change, chain))
}

fn judge_protocols(repo: &Repo, evidence: &StoredEvidence, report: &mut VerifyReport) -> Result<()> {
    let campaigns: BTreeSet<CampaignId> = report.made_by.values().cloned().collect();
    for id in campaigns {
        if let Some(history) = evidence.research_history(&id)? {
            protocol::judge(repo, &history, report)?;
        }
    }
    Ok(())
}

/// Turns the error of a clone that is too shallow into a verdict. Other failures stay errors.
pub fn or_too_shallow(result: Result<VerifyReport>) -> Result<VerifyReport> {
    match result {
        Err(error) if error.cause == Cause::TooShallow => {
            let mut report = VerifyReport::new(None, None);
            report.problems.push(Problem::new(VerifyStatus::TooShallow, error.message, &DEEPEN));
            Ok(report.conclude(Level::Recorded, false))
        }
        other => other,
    }
}
