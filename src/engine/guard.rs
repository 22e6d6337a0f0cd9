//! What the git hooks check. They call no model, no network and no configured command.

use schemars::JsonSchema;
use serde::Serialize;

use super::review::standing_against;
use crate::{
    config::settings,
    docstore,
    error::Result,
    model::{
        bounds::Bounds,
        diff::{Diff, RawChange},
        finding::fold,
        flag,
        ids::{CommitId, FindingId, short},
        review::Review,
        scope::Scope,
    },
    store::{CAMPAIGNS, REVIEWS, campaigns, ledger::Ledger},
    sys::git::{Range, Repo},
    verify::{self, Request, report::Report, rules::Rules},
};

#[derive(Default, Serialize, JsonSchema)]
pub struct Guarded {
    pub ok: bool,
    /// Why the commit or the push is refused.
    pub refusals: Vec<String>,
    pub notices: Vec<String>,
    /// One for each guarded branch in a push.
    pub reports: Vec<Report>,
}

impl Guarded {
    fn conclude(self) -> Self {
        Self { ok: self.refusals.is_empty(), ..self }
    }
}

pub fn pre_commit(repo: &Repo) -> Result<Guarded> {
    let (mut guarded, branch) = (Guarded::default(), repo.current_branch()?);
    guarded.refusals = unindexed_documents(repo)?;
    if !guarded.refusals.is_empty() {
        return Ok(guarded.conclude());
    }
    let campaign = branch.as_deref().and_then(|branch| branch.strip_prefix("autopilot/"));
    let reviews = repo.resolve(REVIEWS)?;
    let head = if reviews.is_some() || campaign.is_some() { repo.resolve("HEAD")? } else { None };
    let Some(head) = head else { return Ok(guarded.conclude()) };
    let staged = repo.staged_changes(&head)?;
    let diff = Diff::new(staged.clone());
    if diff.files == 0 {
        return Ok(guarded.conclude());
    }
    let ledger = Ledger::at(&repo.objects(), &Vec::from_iter(reviews))?;
    let against = standing_against(&ledger, &diff, &repo.tree_of(&head)?);
    guarded.refusals.extend(against.iter().filter(|reason| !reason.is_missing_evidence()).map(ToString::to_string));
    let flagged = ledger.inspections().filter(|found| found.diff_hash == diff.hash).flat_map(|found| &found.flags);
    let is_waived = |id: &FindingId| ledger.waivers().iter().any(|waiver| waiver.lifts_finding(id));
    let flagged = flag::grouped(flagged.filter(|flag| !is_waived(&flag.finding))).into_iter();
    guarded.refusals.extend(flagged.map(|(id, issue)| format!("finding {id} is open: {}", issue.headline())));
    if guarded.refusals.is_empty() {
        guarded.refusals = untouched_findings(repo, &ledger, &branch, &staged)?;
    }
    if let Some(id) = campaign.and_then(|id| id.parse().ok())
        && let Some(tip) = repo.resolve(&format!("{CAMPAIGNS}{id}"))?
    {
        let campaign = campaigns::read(&repo.objects(), &id, &tip)?;
        let bounds = Bounds::new(Scope::new(campaign.mandate(None).scope), campaign.policy.budget.changed_files);
        guarded.refusals.extend(bounds.reasons(&diff).iter().map(|reason| format!("on campaign {id}, {reason}")));
    }
    Ok(guarded.conclude())
}

fn unindexed_documents(repo: &Repo) -> Result<Vec<String>> {
    let Some(policy) = settings::docs_in_checkout(repo)? else { return Ok(Vec::new()) };
    let nothing = || repo.objects().edit_tree(None, &Default::default());
    let base = repo.resolve("HEAD")?.map_or_else(nothing, |head| repo.tree_of(&head))?;
    let mut flags = docstore::guard::flags(repo, Some(&policy), &base, &repo.staged_changes(&base)?)?;
    let waivers = if flags.is_empty() { Vec::new() } else { Ledger::local(repo)?.waivers() };
    flags.retain(|flag| !waivers.iter().any(|waiver| waiver.lifts_finding(&flag.finding)));
    Ok(flags.iter().map(ToString::to_string).collect())
}

/// The branch's blocking findings whose file is staged just as it was when they were last upheld.
fn untouched_findings(
    repo: &Repo,
    ledger: &Ledger,
    branch: &Option<String>,
    staged: &[RawChange],
) -> Result<Vec<String>> {
    let mut reviews: Vec<&Review> = ledger.reviews();
    reviews.retain(|review| branch.is_some() && review.branch == *branch);
    let (objects, mut refusals) = (repo.objects(), Vec::new());
    for finding in fold(reviews.iter().copied(), &ledger.waivers()).values().filter(|finding| finding.blocks()) {
        let path = finding.issue.path.as_deref().unwrap_or_default();
        let reviewed = reviews.iter().rfind(|review| review.upheld.contains(&finding.id));
        let blob =
            reviewed.and_then(|review| objects.lookup(&review.tree, path).ok().flatten()).map(|id| id.to_string());
        if staged.iter().any(|change| change.path == path.as_bytes() && Some(&change.new_blob) == blob.as_ref()) {
            refusals.push(format!("finding {} is open: {}", finding.id, finding.issue.headline()));
        }
    }
    Ok(refusals)
}

/// One ref in a push. `old` is absent when the remote does not have the ref yet.
pub struct Pushed {
    pub name: String,
    pub old: Option<CommitId>,
    pub new: CommitId,
}

pub fn pre_push(repo: &Repo, pushes: Vec<Pushed>) -> Result<Guarded> {
    let mut guarded = Guarded::default();
    for Pushed { name, old, new } in pushes {
        let Some(branch) = name.strip_prefix("refs/heads/") else { continue };
        // The remote's own tip is the one commit that is trusted. The change's policy only decides what to say.
        let base = old.clone().filter(|old| repo.objects().has(old));
        let guards = |rules: &Rules| Scope::new(rules.verify.guarded_branches()).matches_whole(branch);
        let trusted = base.as_ref().map(|base| Rules::at(repo, base)).transpose()?.flatten();
        match (base, trusted) {
            (Some(base), Some(rules)) if guards(&rules) => {
                let range = Range { base, tip: new, branch: None };
                let request = Request { range, policy_from: None, each_commit: false, fetched: None, rerun: None };
                let report = verify::or_too_shallow(verify::verify(repo, request))?;
                guarded.refusals.extend((!report.ok).then(|| format!("what goes to {branch} is not verified")));
                guarded.reports.push(report);
            }
            (_, Some(_)) => {}
            (base, None) if Rules::at(repo, &new).ok().flatten().is_some_and(|rules| guards(&rules)) => {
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
