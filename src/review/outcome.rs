//! Works out the verdict on a change by hand, and the next task, from all that is on file about it.

use schemars::JsonSchema;
use serde::Serialize;

use super::diagnose::NextTask;
use crate::{
    error::Result,
    examples::report::{self as example_report, ExampleDetail},
    model::{
        base::diff::{Candidate, Diff},
        evidence::{
            accept::{Evidence, Part, Reason, ReviewEvidence, reasons_against},
            exam::Examination,
            finding::{Finding, Issue},
            proof::{CriterionProof, Examined},
            review::{Judgement, Review},
        },
        terms::policy::Policy,
    },
    store::ledger::Ledger,
    sys::git::Repo,
};

const MAX_EXAMPLES_IN_NEXT_TASK: usize = 3;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Heard")]
pub struct ReviewOutput {
    pub ok: bool,
    pub review: Review,
    /// Each is pending unless the change passes.
    pub criteria: Vec<CriterionProof>,
    /// The examples of its criteria, and any others that it fails.
    pub examples: Vec<ExampleDetail>,
    /// What this review raised, upheld or settled.
    pub findings: Vec<Finding>,
    /// What stands against the change.
    pub reasons: Vec<Reason>,
    /// Null when nothing is left to do.
    pub next_task: Option<NextTask>,
}

/// What one `review` has filed.
pub struct Filed {
    pub review: Review,
    pub examination: Option<Examination>,
    /// The findings of the integrity checks.
    pub flagged: Vec<Finding>,
}

pub fn conclude(repo: &Repo, policy: &Policy, candidate: &Candidate, filed: Filed) -> Result<ReviewOutput> {
    let Filed { review, examination, flagged } = filed;
    let ledger = Ledger::local(repo)?;
    let failed = ledger.failed_examinations(&candidate.diff.hash, Some(&candidate.tree));

    let mut reasons = Vec::new();
    for finding in &flagged {
        reasons.push(Reason::OpenFinding { id: finding.id.clone(), headline: finding.issue.headline() });
    }
    for reason in failed.iter().flat_map(Examination::reasons) {
        if !reasons.contains(&reason) {
            reasons.push(reason);
        }
    }
    for reason in reasons_from_reviews(&ledger, &candidate.diff) {
        let is_degraded = matches!(reason, Reason::ReviewDegraded { .. });
        if !reason.is_missing_evidence() || (is_degraded && !policy.review.allow_degraded) {
            reasons.push(reason);
        }
    }

    let ok = reasons.is_empty();
    let criteria = proofs(policy, &review, examination.as_ref(), ok);
    let examples = example_details(examination.as_ref(), &failed);
    let mut findings = flagged;
    findings.extend(findings_mentioned_in(&review, &ledger));
    let next_task = write_next_task(repo, &review, &findings, &examples)?;
    Ok(ReviewOutput { ok, review, criteria, examples, findings, reasons, next_task })
}

fn proofs(policy: &Policy, review: &Review, examination: Option<&Examination>, passes: bool) -> Vec<CriterionProof> {
    let examined = match examination {
        Some(examination) => Examined::By(&examination.exam),
        None if policy.review.examples => Examined::Not { because: "only a --criterion gets examples" },
        None => Examined::Not { because: "examples were turned off" },
    };
    let accepted_answers = if passes { review.criteria.as_slice() } else { &[] };
    review.criteria.iter().map(|answer| CriterionProof::of(&answer.criterion, examined, accepted_answers)).collect()
}

/// A failure that is on file takes the place of whatever the same example did later.
fn example_details(examination: Option<&Examination>, failed: &[Examination]) -> Vec<ExampleDetail> {
    let mut details = match examination {
        Some(examination) => example_report::details(&examination.exam),
        None => Vec::new(),
    };
    let on_file = failed.iter().flat_map(|examination| example_report::details(&examination.exam));
    for failing in on_file.filter(|detail| detail.failure.is_some()) {
        match details.iter_mut().find(|known| known.id == failing.id) {
            Some(known) => *known = failing,
            None => details.push(failing),
        }
    }
    details
}

/// Returns the findings that a review raised, resolved or upheld, each once and as it stands now.
fn findings_mentioned_in(review: &Review, ledger: &Ledger) -> Vec<Finding> {
    let raised = review.findings.iter().map(|finding| &finding.id);
    let resolved = review.resolutions.iter().map(|resolution| &resolution.id);
    let mut filed = ledger.findings();
    raised.chain(resolved).chain(&review.upheld).filter_map(|id| filed.remove(id)).collect()
}

/// Writes a goal that mends what is open. Returns `None` if nothing is.
fn write_next_task(
    repo: &Repo,
    review: &Review,
    findings: &[Finding],
    examples: &[ExampleDetail],
) -> Result<Option<NextTask>> {
    let open: Vec<&Issue> = findings.iter().filter(|finding| finding.is_open()).map(|finding| &finding.issue).collect();
    let mut problems = review.judgement().objections;
    problems.extend(examples.iter().filter_map(describe_failure).take(MAX_EXAMPLES_IN_NEXT_TASK));
    if open.is_empty() && problems.is_empty() {
        return Ok(None);
    }
    let mut paragraphs = vec!["Mend what the review of the last change found".to_owned()];
    paragraphs.extend(problems);
    Ok(Some(NextTask::write(repo, &paragraphs.join("\n\n"), open)?))
}

/// What the run printed is left out, since it is private and a goal goes on record.
fn describe_failure(detail: &ExampleDetail) -> Option<String> {
    let failure = detail.failure.as_ref()?;
    let example = detail.example.as_ref()?;
    Some(format!("It fails this example of the criterion: {}\n{}", failure.criterion, example.text()))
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
        examples: Part::LeftOut,
        review: Part::Judged(ReviewEvidence::on_its_own(diff, &judgements, &findings, &waivers)),
    })
}
