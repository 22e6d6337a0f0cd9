//! The pre-commit hook, which holds the staged change against what is already known about it.

use std::thread::{self, JoinHandle};

use serde::{Deserialize, Serialize};

use super::HookVerdict;
use crate::{
    config::layers,
    documents::guard,
    error::Result,
    model::{
        base::{
            diff::{Diff, RawChange},
            ids::{CampaignId, CommitId, TreeId},
            refs::{REVIEWS, campaign_log},
            scope::Scope,
        },
        evidence::{
            accept::{Evidence, FlagEvidence, Part, reasons_against},
            allowance::Allowance,
            finding::{Finding, fold},
            flag::Flag,
            path_limits::PathLimits,
            review::Review,
        },
        terms::document::DocsPolicy,
    },
    review::outcome::reasons_from_reviews,
    store::{campaigns, disk_cache::DiskCache, ledger::Ledger},
    sys::git::{Repo, staged_changes},
};

/// The staged change, while it is being read. In a large checkout that is most of a hook's time, so it starts first.
pub struct Staged(JoinHandle<Result<Vec<RawChange>>>);

impl Staged {
    pub fn start() -> Self {
        Self(thread::spawn(|| staged_changes("HEAD")))
    }

    /// Returns the tree that the change starts from, and the change.
    fn finish(self, repo: &Repo, head: Option<&CommitId>) -> Result<(TreeId, Vec<RawChange>)> {
        let against_head = self.0.join().expect("reading the index does not panic");
        if let Some(head) = head {
            return Ok((repo.tree_of(head)?, against_head?));
        }
        let empty_tree = repo.objects().edit_tree(None, &Default::default())?;
        let changes = staged_changes(&empty_tree)?;
        Ok((empty_tree, changes))
    }
}

pub fn check(repo: &Repo, staged: Staged) -> Result<HookVerdict> {
    let docs_policy = layers::docs_in_checkout(repo)?;
    let state = BranchState::read(repo)?;
    let (base, changes) = staged.finish(repo, state.head.as_ref())?;

    let mut refusals = Vec::new();
    if let Some(docs_policy) = &docs_policy {
        refusals = unindexed_documents(repo, docs_policy, &base, &changes)?;
    }
    let diff = Diff::new(changes.clone());
    if refusals.is_empty() && diff.files > 0 {
        if let Some(ledger_tip) = &state.ledger_tip {
            refusals = refusals_of_diff(repo, ledger_tip, &diff)?;
        }
        if refusals.is_empty() {
            refusals = state.findings_on_unmended_files(&changes);
        }
        refusals.extend(beyond_campaign(repo, state.branch.as_deref(), &diff)?);
    }
    Ok(HookVerdict { refusals, ..HookVerdict::default() }.conclude())
}

/// What the hook needs besides the staged change.
struct BranchState {
    head: Option<CommitId>,
    branch: Option<String>,
    ledger_tip: Option<CommitId>,
    upheld: Vec<UpheldFinding>,
}

/// A blocking finding of the branch, and its file as that was when it was last upheld.
#[derive(Serialize, Deserialize)]
struct UpheldFinding {
    path: String,
    blob: String,
    refusal: String,
}

impl BranchState {
    fn read(repo: &Repo) -> Result<Self> {
        let head = repo.resolve("HEAD")?;
        let ledger_tip = repo.resolve(REVIEWS)?;
        let branch = repo.current_branch()?;
        let upheld = match (&ledger_tip, &branch) {
            (Some(ledger_tip), Some(branch)) => upheld_on(repo, ledger_tip, branch)?,
            _ => Vec::new(),
        };
        Ok(Self { head, branch, ledger_tip, upheld })
    }

    /// Returns the refusals for files that are staged exactly as a review found fault with them.
    fn findings_on_unmended_files(&self, changes: &[RawChange]) -> Vec<String> {
        let mut refusals = Vec::new();
        for upheld in &self.upheld {
            if changes.iter().any(|change| change.path == upheld.path.as_bytes() && change.new_blob == upheld.blob) {
                refusals.push(upheld.refusal.clone());
            }
        }
        refusals
    }
}

/// Reading the whole ledger is too slow for every commit, so the answer is cached.
fn upheld_on(repo: &Repo, ledger_tip: &CommitId, branch: &str) -> Result<Vec<UpheldFinding>> {
    let cache = DiskCache::new(repo, "upheld", (ledger_tip, branch));
    if let Some(upheld) = cache.recall() {
        return Ok(upheld);
    }
    let ledger = Ledger::at(&repo.objects(), std::slice::from_ref(ledger_tip))?;
    let mut reviews: Vec<&Review> = ledger.reviews();
    reviews.retain(|review| review.branch.as_deref() == Some(branch));
    let mut upheld = Vec::new();
    for finding in fold(reviews.iter().copied(), &ledger.waivers()).values() {
        if finding.blocks() {
            upheld.extend(as_last_upheld(repo, finding, &reviews));
        }
    }
    cache.keep(&upheld);
    Ok(upheld)
}

fn as_last_upheld(repo: &Repo, finding: &Finding, reviews: &[&Review]) -> Option<UpheldFinding> {
    let path = finding.issue.path.clone()?;
    let review = reviews.iter().rfind(|review| review.upheld.contains(&finding.id))?;
    let blob = repo.objects().lookup(&review.tree, &path).ok()??.to_string();
    let refusal = format!("finding {} is open: {}", finding.id, finding.issue.headline());
    Some(UpheldFinding { path, blob, refusal })
}

/// Returns what reviews and checks of this very diff hold against it.
fn refusals_of_diff(repo: &Repo, ledger_tip: &CommitId, diff: &Diff) -> Result<Vec<String>> {
    let objects = repo.objects();
    // Most diffs are unknown, and one folder of the ledger says so quickly.
    if Ledger::under(&objects, &repo.tree_of(ledger_tip)?, &diff.hash)?.entries.is_empty() {
        return Ok(Vec::new());
    }
    let ledger = Ledger::at(&objects, std::slice::from_ref(ledger_tip))?;
    let mut reasons = reasons_from_reviews(&ledger, diff);
    reasons.retain(|reason| !reason.is_missing_evidence());
    for examination in ledger.failed_examinations(&diff.hash, None) {
        reasons.extend(examination.reasons());
    }

    let waivers = ledger.waivers();
    let inspections = ledger.inspections().filter(|inspection| inspection.diff_hash == diff.hash);
    let flags: Vec<Flag> = inspections.flat_map(|inspection| inspection.flags.clone()).collect();
    reasons.extend(reasons_against(&Evidence {
        flags: Part::Judged(FlagEvidence { found: Some(&flags), allowance: Allowance::of_waivers(&waivers) }),
        // Reviews and examples are judged above, a commit by hand has no plan, and `verify` demands gates.
        review: Part::LeftOut,
        plan_is_approved: Part::LeftOut,
        gates: Part::LeftOut,
        examples: Part::LeftOut,
    }));
    Ok(reasons.iter().map(ToString::to_string).collect())
}

/// On a campaign's branch, a commit by hand is held to the approved scope too.
fn beyond_campaign(repo: &Repo, branch: Option<&str>, diff: &Diff) -> Result<Vec<String>> {
    let Some(id) = branch.and_then(campaign_of_branch) else { return Ok(Vec::new()) };
    let Some(tip) = repo.resolve(&campaign_log(&id))? else { return Ok(Vec::new()) };
    let campaign = campaigns::read(&repo.objects(), &id, &tip)?;
    let scope = Scope::new(campaign.approved_scope(None).scope);
    let path_limits = PathLimits::new(scope, campaign.policy.budget.changed_files);
    Ok(path_limits.reasons(diff).iter().map(|reason| format!("on campaign {id}, {reason}")).collect())
}

fn campaign_of_branch(branch: &str) -> Option<CampaignId> {
    branch.strip_prefix("autopilot/")?.parse().ok()
}

fn unindexed_documents(repo: &Repo, policy: &DocsPolicy, base: &TreeId, staged: &[RawChange]) -> Result<Vec<String>> {
    let mut flags = guard::flags(repo, Some(policy), base, staged)?;
    if flags.is_empty() {
        return Ok(Vec::new());
    }
    let waivers = Ledger::local(repo)?.waivers();
    let allowance = Allowance::of_waivers(&waivers);
    flags.retain(|flag| !allowance.clears(flag));
    Ok(flags.iter().map(ToString::to_string).collect())
}
