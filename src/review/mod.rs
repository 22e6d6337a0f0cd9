//! The review of a change that was made by hand, filed by its diff hash.

pub mod diagnose;
pub mod diff;
mod history;
pub mod judge;
pub mod panel;
pub mod text;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use self::{
    diagnose::NextTask,
    history::EarlierReviews,
    judge::{COHERENT, ReviewRequest},
};
use crate::{
    agent::Assignment,
    check,
    config::detect::Project,
    error::{Cause, Error, Result},
    model::{
        base::{
            diff::{Candidate, Diff},
            refs::HEADS,
        },
        evidence::{
            accept::{Evidence, Part, Reason, ReviewEvidence, reasons_against},
            attestation::Claim,
            finding::{Finding, Issue},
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

/// Reviews a range, and files the review. With `use_saved_replies`, saved replies are read again and no agent starts.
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
    refuse_secrets(&flagged)?;

    let ledger = Ledger::local(repo)?;
    if use_saved_replies && let Some(filed) = last_complete_review(&ledger, &candidate.diff) {
        observer.notice("this change's review was read and filed already");
        return conclude(repo, &policy, &candidate, filed.clone(), flagged);
    }

    let earlier = EarlierReviews::of(repo, &ledger, range, &candidate)?;
    let review = Cancel::on_signals(|cancel| {
        let runtime = Runtime::new(repo, &policy, &base_tree, None, cancel, observer)?;
        let objective = runtime.redactor.sure_text(task.unwrap_or(NO_TASK));
        let criteria = if task.is_some() { vec![DOES_THE_TASK, COHERENT] } else { vec![COHERENT] };
        let request = ReviewRequest {
            assignment: Assignment { role: Role::Reviewer, campaign: None, task: None, attempt: 1 },
            candidate: &candidate,
            campaign: None,
            branch: range.branch.clone(),
            depth: runtime.policy.review.depth,
            criteria: Criterion::numbered(criteria),
            open: earlier.findings_to_answer(&candidate.diff),
            waived: earlier.waived_findings(&candidate.diff),
            earlier: &earlier.judgements,
            context: json!({ "task": { "objective": objective, "may_change_tests": [] }, "constraints": [] }),
        };
        let mut ctx = runtime.step_context("reviewer");
        ctx.use_saved_replies = use_saved_replies;
        Ok(judge::review(&ctx, request)?)
    })?;

    repo.move_ref(&format!("{HEADS}{}", review.id), None, &candidate.commit)?;
    attest::witnessed(repo, vec![Claim::Review(Box::new(review.clone()))])?;
    conclude(repo, &policy, &candidate, review, flagged)
}

/// Keeps a change that holds a secret from being sent to a reviewer.
fn refuse_secrets(flagged: &[Finding]) -> Result<()> {
    let Some(secret) = flagged.iter().find(|finding| finding.issue.category == FlagKind::Secret.category()) else {
        return Ok(());
    };
    let message = format!("nothing was sent to a reviewer: {}", secret.issue.headline());
    let hint = format!("take it out or, if it is no secret, run `git autopilot waive {} --reason WHY`", secret.id);
    Err(Error::new(Cause::FailedCheck, message).hint(hint))
}

/// Returns the last review of this diff that was not degraded.
fn last_complete_review<'l>(ledger: &'l Ledger, diff: &Diff) -> Option<&'l Review> {
    ledger.reviews().into_iter().rfind(|review| review.diff_hash == diff.hash && review.degraded().is_empty())
}

/// Works out the verdict and the next task, from a review that has been filed.
fn conclude(
    repo: &Repo,
    policy: &Policy,
    candidate: &Candidate,
    review: Review,
    flagged: Vec<Finding>,
) -> Result<ReviewOutput> {
    let ledger = Ledger::local(repo)?;
    let mut reasons = Vec::new();
    for finding in &flagged {
        reasons.push(Reason::OpenFinding { id: finding.id.clone(), headline: finding.issue.headline() });
    }
    for reason in reasons_from_reviews(&ledger, &candidate.diff) {
        let is_degraded = matches!(reason, Reason::ReviewDegraded { .. });
        if !reason.is_missing_evidence() || (is_degraded && !policy.review.allow_degraded) {
            reasons.push(reason);
        }
    }

    let mut findings = flagged;
    findings.extend(findings_mentioned_in(&review, &ledger));
    let next_task = write_next_task(repo, &review, &findings)?;
    Ok(ReviewOutput { ok: reasons.is_empty(), review, findings, reasons, next_task })
}

/// Returns the findings that a review raised, resolved or upheld, each once and as it stands now.
fn findings_mentioned_in(review: &Review, ledger: &Ledger) -> Vec<Finding> {
    let raised = review.findings.iter().map(|finding| &finding.id);
    let resolved = review.resolutions.iter().map(|resolution| &resolution.id);
    let mut filed = ledger.findings();
    raised.chain(resolved).chain(&review.upheld).filter_map(|id| filed.remove(id)).collect()
}

/// Writes a goal that mends what is open. Returns `None` if nothing is.
fn write_next_task(repo: &Repo, review: &Review, findings: &[Finding]) -> Result<Option<NextTask>> {
    let open: Vec<&Issue> = findings.iter().filter(|finding| finding.is_open()).map(|finding| &finding.issue).collect();
    let objections = review.judgement().objections;
    if open.is_empty() && objections.is_empty() {
        return Ok(None);
    }
    let mut paragraphs = vec!["Mend what the review of the last change found".to_owned()];
    paragraphs.extend(objections);
    Ok(Some(NextTask::write(repo, &paragraphs.join("\n\n"), open)?))
}

/// Returns what the reviews of exactly this diff hold against it, or lack.
pub fn reasons_from_reviews(ledger: &Ledger, diff: &Diff) -> Vec<Reason> {
    let judgements: Vec<Judgement> = ledger
        .reviews()
        .iter()
        .filter(|review| review.diff_hash == diff.hash)
        .map(|review| review.judgement())
        .collect();
    let findings = ledger.findings();
    let waivers = ledger.waivers();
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
