//! The read-only judge of a range of commits. It needs no agent.

mod coverage;
mod disguises;
mod evidence;
pub mod export;
mod flags;
mod gates;
pub mod inspect;
pub mod protocol;
pub mod range_flags;
pub mod report;
pub mod rules;
mod spans;
pub mod text;

use std::collections::BTreeSet;

use coverage::Coverage;
use evidence::StoredEvidence;
use range_flags::RangeFlags;
use report::{Level, PolicyUsed, Problem, VerifyReport, VerifyStatus};
use rules::TrustedPolicy;
use spans::Chain;

use crate::{
    error::{Cause, Error, Result},
    model::{
        base::ids::CommitId,
        evidence::{flag::Flag, gate_result::GateResult},
        terms::policy::Policy,
    },
    store::sync::Refs,
    sys::{
        git::{DEEPEN, Range, Repo},
        threads::side_by_side,
    },
};

/// Runs a policy's gates here and now.
pub trait Rerun {
    fn gates(&self, policy: &Policy, commit: &CommitId) -> Result<Vec<GateResult>>;
    /// Runs them on a change's tip, and holds its tests against those of its base.
    fn with_behaviour(&self, policy: &Policy, change: &RangeFlags) -> Result<(Vec<GateResult>, Vec<Flag>)>;
}

pub struct VerifyRequest<'a> {
    pub range: Range,
    /// The trusted commit. The default is the range's base.
    pub policy_from: Option<CommitId>,
    pub each_commit: bool,
    /// A remote's evidence, to be read beside our own.
    pub fetched: Option<Refs>,
    pub rerun: Option<&'a dyn Rerun>,
}

pub fn verify(repo: &Repo, request: VerifyRequest) -> Result<VerifyReport> {
    let VerifyRequest { range, policy_from, each_commit, fetched, rerun } = request;
    let trusted = policy_from.unwrap_or(range.base.clone());
    let mut rules = TrustedPolicy::at(repo, &trusted)?.ok_or_else(|| rules::no_policy(&trusted))?;
    let (evidence, commits) = side_by_side(
        || StoredEvidence::gather(repo, fetched, &range.tip),
        || repo.change_in(&range).map(|change| (change, Chain::of(repo, &range.base, &range.tip))),
    );
    let (mut evidence, (change, chain)) = (evidence?, commits?);
    let mut policy =
        PolicyUsed { from: trusted.clone(), changed: rules::changes_policy(repo, &change)?, approved_by: None };
    if policy.changed {
        policy.approved_by = evidence.policy_approver(&rules, &rules::transition(repo, &trusted, &range.tip)?);
        if policy.approved_by.is_some() {
            rules.adopt(repo, &range.tip)?;
        }
    }
    evidence.weigh(&rules);

    let mut report = VerifyReport::new(Some(&range), Some(policy));
    let coverage = Coverage { repo, rules: &rules, evidence: &evidence, trusted: &trusted };
    coverage.judge(&range.base, &chain?, &mut report)?;
    for id in report.made_by.values().cloned().collect::<BTreeSet<_>>() {
        evidence.research_history(&id)?.map_or(Ok(()), |history| protocol::judge(repo, &history, &mut report))?;
    }
    let fresh = flags::judge(repo, &rules, &evidence, &change, rerun, &mut report)?;
    gates::GateCheck { repo, rules: &rules, evidence: &evidence, rerun, fresh }.judge(each_commit, &mut report)?;
    let signed = !report.used.is_empty() && report.used.iter().all(|used| rules.is_signed(used));
    let all_ran_green = !report.gates.is_empty() && report.gates.iter().all(|line| line.status != VerifyStatus::Waived);
    let level = match (rerun.is_some() && all_ran_green, signed) {
        (true, _) => Level::Rerun,
        (false, true) => Level::Signed,
        (false, false) => Level::Recorded,
    };
    Ok(report.conclude(level, signed))
}

/// A clone that is too shallow gets a verdict, where other failures are errors.
pub fn or_too_shallow(result: Result<VerifyReport>) -> Result<VerifyReport> {
    result.or_else(|error: Error| {
        if error.cause != Cause::TooShallow {
            return Err(error);
        }
        let mut report = VerifyReport::new(None, None);
        report.problems.push(Problem::new(VerifyStatus::TooShallow, error.message, &DEEPEN));
        Ok(report.conclude(Level::Recorded, false))
    })
}
