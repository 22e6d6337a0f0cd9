//! The review of a change that was made by hand, filed by its diff hash.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::{
    Observer,
    bench::Workshop,
    judge::{self, COHERENT, Case},
    policy::Sources,
    preflight,
};
use crate::{
    agent::Assignment,
    config::detect::Project,
    error::{Error, Result},
    model::{
        accept::{Evidence, Reason, Reviewed, accept},
        attestation::Claim,
        diff::{Candidate, Diff},
        finding::{Finding, fold},
        ids::{CommitId, DiffHash, TreeId},
        policy::Role,
        review::{Criterion, Judgement, Review},
    },
    store::{HEADS, attest, ledger::Ledger},
    sys::{
        git::{Range, Repo},
        process::Cancel,
    },
};

const NO_TASK: &str = "None was given. Judge the change by what it does.";
const DOES_THE_TASK: &str = "The change does all that the task asks";

#[derive(Serialize, JsonSchema)]
pub struct Heard {
    pub ok: bool,
    pub review: Review,
    /// What this review raised, upheld or settled.
    pub findings: Vec<Finding>,
    /// What stands against the change.
    pub reasons: Vec<Reason>,
}

pub fn review(
    repo: &Repo,
    sources: &Sources,
    range: &Range,
    task: Option<&str>,
    observer: &dyn Observer,
) -> Result<Heard> {
    let candidate = repo.change_in(range)?;
    if candidate.diff.files == 0 {
        return Err(Error::usage("there is no change to review")
            .hint("give a range such as main..HEAD, or stage a change and add --staged"));
    }
    let (policy, base_tree) = (sources.casting(&[Role::Reviewer])?, repo.tree_of(&candidate.base)?);
    preflight::evidence_key(repo)?;
    preflight::can_start(repo, &Project::at(repo, &candidate.tree)?, &policy.agents[&Role::Reviewer])?;
    let ledger = Ledger::local(repo)?;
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
        let shop = Workshop::new(repo, &policy, &base_tree, cancel, observer)?;
        let objective = shop.redactor.text(task.unwrap_or(NO_TASK));
        let case = Case {
            assignment: Assignment { role: Role::Reviewer, campaign: None, task: None, attempt: 1 },
            candidate: &candidate,
            campaign: None,
            branch: range.branch.clone(),
            criteria: Criterion::numbered(task.map(|_| DOES_THE_TASK).into_iter().chain([COHERENT])),
            open: findings.values().filter(matters).collect(),
            earlier: &judgements,
            context: json!({ "task": { "objective": objective, "may_change_tests": [] }, "constraints": [] }),
        };
        Ok(judge::review(&shop.bench("reviewer".into(), |_| {}), case)?)
    })?;
    repo.move_ref(&format!("{HEADS}{}", review.id), None, &candidate.commit)?;
    attest::witnessed(repo, vec![Claim::Review(Box::new(review.clone()))])?;

    let ledger = Ledger::local(repo)?;
    let reasons = standing_against(&ledger, &candidate.diff, &candidate.tree);
    let mentioned = review.findings.iter().map(|raised| &raised.id).chain(review.resolutions.iter().map(|r| &r.id));
    let mut all = ledger.findings();
    let findings = mentioned.chain(&review.upheld).filter_map(|id| all.remove(id)).collect();
    Ok(Heard { ok: reasons.is_empty(), review, findings, reasons })
}

/// What the reviews of exactly this diff hold against it.
pub fn standing_against(ledger: &Ledger, diff: &Diff, tree: &TreeId) -> Vec<Reason> {
    let judgements: Vec<Judgement> =
        ledger.reviews().iter().filter(|review| review.diff_hash == diff.hash).map(|r| r.judgement()).collect();
    let (findings, waivers) = (ledger.findings(), ledger.waivers());
    let verdict =
        accept(&Evidence { change: Some(Reviewed::new(diff, &judgements, &findings)), ..Evidence::on(tree, &waivers) });
    verdict.err().unwrap_or_default().into_iter().filter(|reason| !reason.is_missing_evidence()).collect()
}

/// Earlier reviews that bear on this change: those of its branch, of its diff, and of commits in it.
fn history<'l>(repo: &Repo, ledger: &'l Ledger, range: &Range, candidate: &Candidate) -> Result<Vec<&'l Review>> {
    let commits: Vec<CommitId> = repo.first_parents(&range.base, &range.tip)?;
    let trees =
        [&candidate.base].into_iter().chain(&commits).map(|commit| repo.tree_of(commit)).collect::<Result<Vec<_>>>()?;
    let singles = repo.raw_changes_along(&trees.iter().collect::<Vec<_>>())?.into_iter().map(|raw| Diff::new(raw).hash);
    let hashes: BTreeSet<DiffHash> = singles.chain([candidate.diff.hash.clone()]).collect();
    let bears = |review: &&Review| {
        review.branch.is_some() && review.branch == range.branch
            || hashes.contains(&review.diff_hash)
            || review.task().is_none() && trees.contains(&review.tree)
    };
    // A finding that they uphold is stated in the review that raised it, wherever that was made.
    let all = ledger.reviews();
    let raised: BTreeSet<_> = all.iter().copied().filter(bears).flat_map(|review| &review.upheld).collect();
    let concerns = |review: &Review| review.findings.iter().any(|finding| raised.contains(&finding.id));
    Ok(all.into_iter().filter(|review| bears(review) || concerns(review)).collect())
}
