//! What the git hooks check. They call no model, no network and no configured command.

use std::thread::{self, JoinHandle};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    config::layers,
    documents::guard,
    error::Result,
    model::{
        base::{
            diff::{Diff, RawChange},
            ids::{CommitId, FindingId, TreeId, short},
            refs::{CAMPAIGNS, REVIEWS},
            scope::Scope,
        },
        evidence::{
            finding::{Finding, fold},
            flag,
            path_limits::PathLimits,
            review::Review,
        },
        terms::document::DocsPolicy,
    },
    review::standing_against,
    store::{campaigns, disk_cache::DiskCache, ledger::Ledger},
    sys::git::{Range, Repo, staged_changes},
    verify::{self, VerifyRequest, report::VerifyReport, rules::TrustedPolicy},
};

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "Guarded")]
pub struct HookVerdict {
    pub ok: bool,
    /// Why the commit or the push is refused.
    pub refusals: Vec<String>,
    pub notices: Vec<String>,
    /// One for each guarded branch in a push.
    pub reports: Vec<VerifyReport>,
}

impl HookVerdict {
    fn conclude(self) -> Self {
        Self { ok: self.refusals.is_empty(), ..self }
    }
}

/// The staged change, while it is being read. In a large checkout that is most of a hook's time, so it starts first.
pub struct Staged(JoinHandle<Result<Vec<RawChange>>>);

impl Staged {
    pub fn start() -> Self {
        Self(thread::spawn(|| staged_changes("HEAD")))
    }
}

pub fn pre_commit(repo: &Repo, staged: Staged) -> Result<HookVerdict> {
    let policy = layers::docs_in_checkout(repo)?;
    let BranchState { head, branch, reviews, upheld } = BranchState::read(repo)?;
    let staged = staged.0.join().expect("reading the index does not panic");
    let (base, staged) = match head {
        Some(head) => (repo.tree_of(&head)?, staged?),
        None => {
            let nothing = repo.objects().edit_tree(None, &Default::default())?;
            (nothing.clone(), staged_changes(&nothing)?)
        }
    };
    let diff = Diff::new(staged.clone());
    let mut refusals = policy.map_or(Ok(Vec::new()), |policy| unindexed_documents(repo, &policy, &base, &staged))?;
    if refusals.is_empty() && diff.files > 0 {
        refusals = reviews.map_or(Ok(Vec::new()), |tip| refusals_of_diff(repo, &tip, &diff, &base))?;
        if refusals.is_empty() {
            let is_untouched = |it: &Upheld| {
                staged.iter().any(|change| change.path == it.path.as_bytes() && change.new_blob == it.blob)
            };
            refusals.extend(upheld.into_iter().filter(is_untouched).map(|it| it.refusal));
        }
        refusals.extend(beyond_campaign(repo, branch.as_deref(), &diff)?);
    }
    Ok(HookVerdict { refusals, ..HookVerdict::default() }.conclude())
}

/// What the pre-commit hook needs besides the staged change.
struct BranchState {
    head: Option<CommitId>,
    branch: Option<String>,
    reviews: Option<CommitId>,
    upheld: Vec<Upheld>,
}

/// A blocking finding of the branch, and its file as that was when it was last upheld.
#[derive(Serialize, Deserialize)]
struct Upheld {
    path: String,
    blob: String,
    refusal: String,
}

impl BranchState {
    fn read(repo: &Repo) -> Result<Self> {
        let (head, reviews, branch) = (repo.resolve("HEAD")?, repo.resolve(REVIEWS)?, repo.current_branch()?);
        let mut upheld = Vec::new();
        if let (Some(tip), Some(branch)) = (&reviews, &branch) {
            let disk_cache = DiskCache::new(repo, "upheld", (tip, branch));
            let work_out = || upheld_on(repo, tip, branch).inspect(|upheld| disk_cache.keep(upheld));
            upheld = disk_cache.recall().map_or_else(work_out, Ok)?;
        }
        Ok(Self { head, branch, reviews, upheld })
    }
}

fn upheld_on(repo: &Repo, tip: &CommitId, branch: &str) -> Result<Vec<Upheld>> {
    let objects = repo.objects();
    let ledger = Ledger::at(&objects, std::slice::from_ref(tip))?;
    let mut reviews: Vec<&Review> = ledger.reviews();
    reviews.retain(|review| review.branch.as_deref() == Some(branch));
    let upheld = |finding: &Finding| {
        let (path, review) = (finding.issue.path.clone()?, reviews.iter().rfind(|it| it.upheld.contains(&finding.id))?);
        let blob = objects.lookup(&review.tree, &path).ok()??.to_string();
        Some(Upheld { path, blob, refusal: format!("finding {} is open: {}", finding.id, finding.issue.headline()) })
    };
    Ok(fold(reviews.iter().copied(), &ledger.waivers()).values().filter(|it| it.blocks()).filter_map(upheld).collect())
}

/// What reviews and inspections of this very diff hold against it.
fn refusals_of_diff(repo: &Repo, tip: &CommitId, diff: &Diff, base: &TreeId) -> Result<Vec<String>> {
    let objects = repo.objects();
    if Ledger::under(&objects, &repo.tree_of(tip)?, &diff.hash)?.entries.is_empty() {
        return Ok(Vec::new());
    }
    let ledger = Ledger::at(&objects, std::slice::from_ref(tip))?;
    let against = standing_against(&ledger, diff, base).into_iter().filter(|reason| !reason.is_missing_evidence());
    let flagged = ledger.inspections().filter(|found| found.diff_hash == diff.hash).flat_map(|found| &found.flags);
    let is_waived = |id: &FindingId| ledger.waivers().iter().any(|waiver| waiver.lifts_finding(id));
    let flagged = flag::grouped(flagged.filter(|flag| !is_waived(&flag.finding))).into_iter();
    let flagged = flagged.map(|(id, issue)| format!("finding {id} is open: {}", issue.headline()));
    Ok(against.map(|reason| reason.to_string()).chain(flagged).collect())
}

fn beyond_campaign(repo: &Repo, branch: Option<&str>, diff: &Diff) -> Result<Vec<String>> {
    let Some(id) = branch.and_then(|branch| branch.strip_prefix("autopilot/")?.parse().ok()) else {
        return Ok(Vec::new());
    };
    let Some(tip) = repo.resolve(&format!("{CAMPAIGNS}{id}"))? else { return Ok(Vec::new()) };
    let campaign = campaigns::read(&repo.objects(), &id, &tip)?;
    let path_limits =
        PathLimits::new(Scope::new(campaign.approved_scope(None).scope), campaign.policy.budget.changed_files);
    Ok(path_limits.reasons(diff).iter().map(|reason| format!("on campaign {id}, {reason}")).collect())
}

fn unindexed_documents(repo: &Repo, policy: &DocsPolicy, base: &TreeId, staged: &[RawChange]) -> Result<Vec<String>> {
    let mut flags = guard::flags(repo, Some(policy), base, staged)?;
    let waivers = if flags.is_empty() { Vec::new() } else { Ledger::local(repo)?.waivers() };
    flags.retain(|flag| !waivers.iter().any(|waiver| waiver.lifts_finding(&flag.finding)));
    Ok(flags.iter().map(ToString::to_string).collect())
}

/// One ref in a push. `old` is absent when the remote does not have the ref yet.
pub struct Pushed {
    pub name: String,
    pub old: Option<CommitId>,
    pub new: CommitId,
}

pub fn pre_push(repo: &Repo, pushes: Vec<Pushed>) -> Result<HookVerdict> {
    let mut guarded = HookVerdict::default();
    for Pushed { name, old, new } in pushes {
        let Some(branch) = name.strip_prefix("refs/heads/") else { continue };
        // The remote's own tip is the one commit that is trusted. The change's policy only decides what to say.
        let base = old.clone().filter(|old| repo.objects().has(old));
        let guards = |rules: &TrustedPolicy| Scope::new(rules.verify.guarded_branches()).matches_whole(branch);
        let trusted = base.as_ref().map(|base| TrustedPolicy::at(repo, base)).transpose()?.flatten();
        match (base, trusted) {
            (Some(base), Some(rules)) if guards(&rules) => {
                let range = Range { base, tip: new, branch: None };
                let request =
                    VerifyRequest { range, policy_from: None, each_commit: false, fetched: None, rerun: None };
                let report = verify::or_too_shallow(verify::verify(repo, request))?;
                guarded.refusals.extend((!report.ok).then(|| format!("what goes to {branch} is not verified")));
                guarded.reports.push(report);
            }
            (_, Some(_)) => {}
            (base, None) if TrustedPolicy::at(repo, &new).ok().flatten().is_some_and(|rules| guards(&rules)) => {
                match old.filter(|_| base.is_none()) {
                    Some(old) => {
                        guarded.refusals.push(format!("{branch} is at {} on the remote: fetch that first", short(&old)))
                    }
                    None => guarded
                        .notices
                        .push(format!("the remote's {branch} has no policy yet, so this push is not verified")),
                }
            }
            (_, None) => {}
        }
    }
    Ok(guarded.conclude())
}
