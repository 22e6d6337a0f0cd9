//! The read-only judge of a range of commits. It needs no agent and no local state.

mod coverage;
mod evidence;
mod gates;
pub mod report;
pub mod rules;
mod spans;

use coverage::Coverage;
use evidence::Evidence;
pub use gates::Rerun;
use report::{Level, PolicyUsed, Problem, Report, Standing};
use rules::Rules;

use crate::{
    error::{Error, Exit, Result},
    model::ids::CommitId,
    store::sync::Refs,
    sys::git::{DEEPEN, Range, Repo},
};

pub struct Request<'a> {
    pub range: Range,
    /// The trusted commit. The default is the range's base.
    pub policy_from: Option<CommitId>,
    pub each_commit: bool,
    /// A remote's evidence, to be read beside our own.
    pub fetched: Option<Refs>,
    pub rerun: Option<Rerun<'a>>,
}

pub fn verify(repo: &Repo, request: Request) -> Result<Report> {
    let Request { range, policy_from, each_commit, fetched, rerun } = request;
    let trusted = policy_from.unwrap_or(range.base.clone());
    let mut rules = Rules::at(repo, &trusted)?.ok_or_else(|| rules::no_policy(&trusted))?;
    let mut evidence = Evidence::gather(repo, fetched, &range.tip)?;
    let change = repo.change_in(&range)?;
    let mut policy =
        PolicyUsed { from: trusted.clone(), changed: rules::changes_policy(repo, &change)?, approved_by: None };
    if policy.changed {
        policy.approved_by = evidence.policy_approver(&rules, &rules::transition(repo, &trusted, &range.tip)?);
        if policy.approved_by.is_some() {
            rules.adopt(repo, &range.tip)?;
        }
    }
    evidence.weigh(&rules);

    let mut report = Report::new(Some(&range), Some(policy));
    let coverage = Coverage { repo, rules: &rules, evidence: &evidence, trusted: &trusted };
    coverage.judge(&range.base, &range.tip, &mut report)?;
    gates::Judge { repo, rules: &rules, evidence: &evidence, rerun }.judge(each_commit, &mut report)?;
    let signed = !report.used.is_empty() && report.used.iter().all(|used| rules.is_signed(used));
    let level = match (rerun.is_some() && !report.gates.is_empty(), signed) {
        (true, _) => Level::Rerun,
        (false, true) => Level::Signed,
        (false, false) => Level::Recorded,
    };
    Ok(report.conclude(level, signed))
}

/// A clone that is too shallow gets a verdict, where other failures are errors.
pub fn or_too_shallow(result: Result<Report>) -> Result<Report> {
    result.or_else(|error: Error| {
        if error.kind != Exit::Negative {
            return Err(error);
        }
        let mut report = Report::new(None, None);
        report.problems.push(Problem::new(Standing::TooShallow, error.message, &DEEPEN));
        Ok(report.conclude(Level::Recorded, false))
    })
}
