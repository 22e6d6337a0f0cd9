//! The review of a change that was made by hand, filed by its diff hash.

pub mod diagnose;
pub mod diff;
pub mod judge;
pub mod panel;
pub mod text;

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use self::{
    diagnose::NextTask,
    judge::{COHERENT, ReviewRequest},
};
use crate::{
    agent::Assignment,
    check,
    config::detect::Project,
    error::{Cause, Error, Result},
    model::{
        base::{
            diff::{Candidate, Diff, Footprint},
            ids::{CommitId, DiffHash},
            refs::HEADS,
        },
        evidence::{
            accept::{Evidence, Part, Reason, ReviewEvidence, reasons_against},
            attestation::Claim,
            finding::{Finding, Issue, fold},
            flag::FlagKind,
            review::{Judgement, Review},
        },
        terms::{criterion::Criterion, policy::Policy, role::Role},
    },
    runner::{Observer, context::Runtime, policy::PolicySources, preflight},
    store::{attest, ledger::Ledger},
    sys::{
        cancel::Cancel,
        git::{Range, Repo},
    },
};

const NO_TASK: &str = "None was given. Judge the change by what it does.";
const DOES_THE_TASK: &str = "The change does all that the task asks";

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Heard")]
pub struct ReviewOutput {
    pub ok: bool,
    pub review: Review,
    /// What this review raised, upheld or settled.
    pub findings: Vec<Finding>,
    /// What stands against the change.
    pub reasons: Vec<Reason>,
    /// Null when nothing is left to do.
    pub next_task: Option<NextTask>,
}

/// `recalls` reads saved replies again, and starts no agent.
pub fn review(
    repo: &Repo,
    sources: &PolicySources,
    range: &Range,
    task: Option<&str>,
    use_saved_replies: bool,
    observer: &dyn Observer,
) -> Result<ReviewOutput> {
    let candidate = repo.change_in(range)?;
    if candidate.diff.files == 0 {
        return Err(Error::usage("there is no change to review")
            .hint("give a range such as main..HEAD, or stage a change and add --staged"));
    }
    let base_tree = repo.tree_of(&candidate.base)?;
    let policy = sources.for_reading(&Project::at(repo, &base_tree)?, &[Role::Reviewer])?;
    preflight::evidence_key(repo)?;
    preflight::agents(repo, &Project::at(repo, &candidate.tree)?, &policy)?;
    let flagged = check::findings_from_reading(repo, &policy, &candidate)?;
    if let Some(secret) = flagged.iter().find(|finding| finding.issue.category == FlagKind::Secret.category()) {
        return Err(Error::new(
            Cause::FailedCheck,
            format!("nothing was sent to a reviewer: {}", secret.issue.headline()),
        )
        .hint(format!("take it out or, if it is no secret, run `git autopilot waive {} --reason WHY`", secret.id)));
    }
    let ledger = Ledger::local(repo)?;
    let is_whole = |review: &&Review| review.diff_hash == candidate.diff.hash && review.degraded().is_empty();
    if let Some(filed) = ledger.reviews().into_iter().rfind(is_whole).filter(|_| use_saved_replies) {
        observer.notice("this change's review was read and filed already");
        return conclude(repo, &policy, &candidate, filed.clone(), flagged);
    }
    let earlier = history(repo, &ledger, range, &candidate)?;
    let judgements: Vec<Judgement> = earlier.iter().map(|review| review.judgement()).collect();
    let findings = fold(earlier.iter().copied(), &ledger.waivers());
    let upheld_here = |finding: &Finding| {
        judgements
            .iter()
            .any(|judgement| judgement.diff_hash == candidate.diff.hash && judgement.upheld.contains(&finding.id))
    };
    let is_touched = |finding: &Finding| {
        candidate.diff.changes.iter().any(|change| Some(&change.path) == finding.issue.path.as_ref())
    };
    let matters = |finding: &&Finding| {
        finding.blocks() || finding.is_open() && is_touched(finding) || finding.waiver.is_none() && upheld_here(finding)
    };

    let review = Cancel::on_signals(|cancel| {
        let runtime = Runtime::new(repo, &policy, &base_tree, None, cancel, observer)?;
        let objective = runtime.redactor.sure_text(task.unwrap_or(NO_TASK));
        let case = ReviewRequest {
            assignment: Assignment { role: Role::Reviewer, campaign: None, task: None, attempt: 1 },
            candidate: &candidate,
            campaign: None,
            branch: range.branch.clone(),
            depth: runtime.policy.review.depth,
            criteria: Criterion::numbered(task.map(|_| DOES_THE_TASK).into_iter().chain([COHERENT])),
            open: findings.values().filter(matters).collect(),
            waived: findings.values().filter(|finding| finding.waiver.is_some() && upheld_here(finding)).collect(),
            earlier: &judgements,
            context: json!({ "task": { "objective": objective, "may_change_tests": [] }, "constraints": [] }),
        };
        let mut ctx = runtime.step_context("reviewer");
        ctx.use_saved_replies = use_saved_replies;
        Ok(judge::review(&ctx, case)?)
    })?;
    repo.move_ref(&format!("{HEADS}{}", review.id), None, &candidate.commit)?;
    attest::witnessed(repo, vec![Claim::Review(Box::new(review.clone()))])?;
    conclude(repo, &policy, &candidate, review, flagged)
}

fn conclude(
    repo: &Repo,
    policy: &Policy,
    candidate: &Candidate,
    review: Review,
    flagged: Vec<Finding>,
) -> Result<ReviewOutput> {
    let ledger = Ledger::local(repo)?;
    let as_reason =
        |finding: &Finding| Reason::OpenFinding { id: finding.id.clone(), headline: finding.issue.headline() };
    let mut reasons: Vec<Reason> = flagged.iter().map(as_reason).collect();
    let is_degraded =
        |reason: &Reason| matches!(reason, Reason::ReviewDegraded { .. }) && !policy.review.allow_degraded;
    let all_reasons = standing_against(&ledger, &candidate.diff).into_iter();
    reasons.extend(all_reasons.filter(|reason| !reason.is_missing_evidence() || is_degraded(reason)));
    let mentioned = review.findings.iter().map(|raised| &raised.id).chain(review.resolutions.iter().map(|r| &r.id));
    let mut all = ledger.findings();
    let findings: Vec<Finding> =
        flagged.into_iter().chain(mentioned.chain(&review.upheld).filter_map(|id| all.remove(id))).collect();
    let open: Vec<&Issue> = findings.iter().filter(|finding| finding.is_open()).map(|finding| &finding.issue).collect();
    let objections = review.judgement().objections;
    let opening =
        [vec!["Mend what the review of the last change found".to_owned()], objections.clone()].concat().join("\n\n");
    let next_task =
        (!open.is_empty() || !objections.is_empty()).then(|| NextTask::write(repo, &opening, open)).transpose()?;
    Ok(ReviewOutput { ok: reasons.is_empty(), review, findings, reasons, next_task })
}

/// What the reviews of exactly this diff hold against it, or lack.
pub fn standing_against(ledger: &Ledger, diff: &Diff) -> Vec<Reason> {
    let judgements: Vec<Judgement> =
        ledger.reviews().iter().filter(|review| review.diff_hash == diff.hash).map(|r| r.judgement()).collect();
    let (findings, waivers) = (ledger.findings(), ledger.waivers());
    reasons_against(&Evidence {
        // The callers judge flags and gates apart from this, and a change by hand has no plan.
        plan_is_approved: Part::LeftOut,
        flags: Part::LeftOut,
        gates: Part::LeftOut,
        review: Part::Judged(ReviewEvidence {
            diff,
            replayed_from: &[],
            path_limits: None,
            judgements: &judgements,
            findings: &findings,
            outstanding: Vec::new(),
            fixed_later: Vec::new(),
            allow_degraded: false,
            waivers: &waivers,
        }),
    })
}

/// Earlier reviews that bear on this change: those of its branch, of its diff, and of commits in it.
fn history<'l>(repo: &Repo, ledger: &'l Ledger, range: &Range, candidate: &Candidate) -> Result<Vec<&'l Review>> {
    let commits: Vec<CommitId> = repo.first_parents(&range.base, &range.tip)?;
    let trees =
        [&candidate.base].into_iter().chain(&commits).map(|commit| repo.tree_of(commit)).collect::<Result<Vec<_>>>()?;
    let singles = repo.raw_changes_along(&trees.iter().collect::<Vec<_>>())?.into_iter().map(|raw| Diff::new(raw).hash);
    let hashes: BTreeSet<DiffHash> = singles.chain([candidate.diff.hash.clone()]).collect();
    let (branches, footprint) =
        (repo.refs("refs/heads/")?, Footprint::of(&repo.raw_changes(&candidate.base, &candidate.commit)?));
    // A branch that is gone, and that changed the same files from the same base, is this one under an earlier name.
    let was_renamed = |review: &Review| {
        review.branch.as_ref().is_some_and(|name| !branches.contains_key(name))
            && (&review.base, review.footprint) == (&candidate.base, footprint)
    };
    let bears = |review: &&Review| {
        review.branch.is_some() && review.branch == range.branch
            || was_renamed(review)
            || hashes.contains(&review.diff_hash)
            || review.task().is_none() && trees.contains(&review.tree)
    };
    // A finding that they uphold is stated in the review that raised it, wherever that was made.
    let all = ledger.reviews();
    let raised: BTreeSet<_> = all.iter().copied().filter(bears).flat_map(|review| &review.upheld).collect();
    let concerns = |review: &Review| review.findings.iter().any(|finding| raised.contains(&finding.id));
    Ok(all.into_iter().filter(|review| bears(review) || concerns(review)).collect())
}
