//! Which flags on a range of commits still stand. A range's net change to a file may be made of steps
//! that were each cleared by themselves: by a waiver, or by the approved plan of a campaign.

use std::collections::BTreeSet;

use super::inspect::Inspector;
use crate::{
    config::POLICY_DIR,
    error::{Error, Result},
    model::{
        base::{
            diff::{Candidate, RawChange},
            ids::{CommitId, FindingId},
            scope::is_within,
        },
        campaign::state::Campaign,
        evidence::{
            flag::{Flag, FlagKind, MAX_FLAGS},
            waiver::Waiver,
        },
    },
    store::campaigns::{self, Purpose},
    sys::git::{Commit, Repo},
};

/// A file that was changed in more commits than this has to be waived as one change.
const MAX_STEPS: usize = 200;

/// What was allowed to one commit.
#[derive(Clone)]
pub enum CommitAllowance {
    /// Flags of these categories on these paths.
    For(BTreeSet<(String, String)>),
    /// The policy asks nothing of the commit.
    Exempt,
}

impl CommitAllowance {
    pub const NONE: Self = Self::For(BTreeSet::new());

    /// What the campaign's plan unlocked, and what was waived in it by a waiver that counts.
    pub fn of(campaign: &Campaign, waivers: &[Waiver]) -> Self {
        let unlocked = campaign.tasks.iter().flat_map(|task| &task.landing).flat_map(|landing| &landing.unlocked);
        let unlocked = unlocked.filter_map(|flag| Some((flag.kind.category().to_owned(), flag.path.clone()?)));
        let waived = campaign.findings.values().filter(|finding| finding.is_flag() && is_waived(waivers, &finding.id));
        let waived = waived.filter_map(|finding| Some((finding.issue.category.clone(), finding.issue.path.clone()?)));
        Self::For(unlocked.chain(waived).collect())
    }

    /// Takes a commit's word for which campaign made it. `verify` does not: it goes by the review of its diff.
    pub fn claimed(repo: &Repo, commit: &Commit, waivers: &[Waiver]) -> Self {
        let named = |id| campaigns::select(repo, Some(id), Purpose::Look).ok().flatten();
        let campaign = commit.trailers("Autopilot-Campaign").next().and_then(named);
        campaign.map_or(Self::NONE, |campaign| Self::of(&campaign, waivers))
    }

    fn covers(&self, kind: FlagKind, path: &str) -> bool {
        match self {
            Self::For(allowed) => allowed.contains(&(kind.category().to_owned(), path.to_owned())),
            Self::Exempt => true,
        }
    }
}

fn is_waived(waivers: &[Waiver], id: &FindingId) -> bool {
    waivers.iter().any(|waiver| waiver.lifts_finding(id))
}

pub struct RangeFlags<'a> {
    pub inspector: Inspector<'a>,
    pub change: &'a Candidate,
    pub waivers: &'a [Waiver],
    pub allowance: &'a dyn Fn(&CommitId, &Commit) -> CommitAllowance,
}

/// One commit's change to one file.
struct Step {
    id: CommitId,
    commit: Commit,
    changes: Vec<RawChange>,
    own: RawChange,
}

impl RangeFlags<'_> {
    /// The static flags on the net change. A change to the policy is not among them: the policy before it judges it.
    pub fn flags(&self) -> Result<Vec<Flag>> {
        let (repo, Candidate { base, commit, .. }) = (self.inspector.repo, self.change);
        let mut flags = self.inspector.flags(&repo.tree_of(base)?, &repo.raw_changes(base, commit)?)?;
        let is_policy = |flag: &Flag| flag.path.as_ref().is_some_and(|path| is_within(path, POLICY_DIR));
        flags.retain(|flag| flag.kind != FlagKind::JudgeChanged || !is_policy(flag));
        Ok(flags)
    }

    pub fn standing(&self, mut flags: Vec<Flag>) -> Result<Vec<Flag>> {
        flags.retain(|flag| !is_waived(self.waivers, &flag.finding));
        flags.sort_by(|a, b| (&a.path, &a.finding).cmp(&(&b.path, &b.finding)));
        let mut standing = Vec::new();
        for group in flags.chunk_by(|a, b| a.finding == b.finding) {
            let path = group[0].path.as_deref().filter(|_| standing.len() < MAX_FLAGS);
            if !path.map_or(Ok(false), |path| self.cleared_step_by_step(group[0].kind, path))? {
                standing.extend_from_slice(group);
            }
        }
        standing.truncate(MAX_FLAGS);
        Ok(standing)
    }

    pub fn clears(&self, kind: FlagKind, change: &RawChange) -> Result<bool> {
        Ok(is_waived(self.waivers, &kind.finding_on(change))
            || self.cleared_step_by_step(kind, &change.change().path)?)
    }

    /// Steps that raise no flag do not clear anything by themselves, or a change could be smuggled in small pieces.
    fn cleared_step_by_step(&self, kind: FlagKind, path: &str) -> Result<bool> {
        let Some(steps) = self.steps(path)? else { return Ok(false) };
        let mut allowed: Vec<bool> =
            steps.iter().map(|step| (self.allowance)(&step.id, &step.commit).covers(kind, path)).collect();
        for (first, from) in steps.iter().enumerate().filter(|_| !self.waivers.is_empty()) {
            for (last, to) in steps.iter().enumerate().skip(first) {
                if is_waived(self.waivers, &kind.finding(path.as_bytes(), &from.own.old_blob, &to.own.new_blob)) {
                    allowed[first..=last].fill(true);
                }
            }
        }
        if !allowed.contains(&true) {
            return Ok(false);
        }
        for (step, _) in steps.iter().zip(allowed).filter(|(_, allowed)| !allowed) {
            let flags = self.inspector.flags(&self.inspector.repo.tree_of(&step.commit.parents[0])?, &step.changes)?;
            if flags.iter().any(|flag| flag.finding == kind.finding_on(&step.own)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Oldest first. A merge is a step only if it adds content of its own.
    fn steps(&self, path: &str) -> Result<Option<Vec<Step>>> {
        let (repo, Candidate { base, commit: tip, .. }) = (self.inspector.repo, self.change);
        let listing = repo.git(["rev-list", "--topo-order", "--reverse", tip, &format!("^{base}"), "--", path]);
        let listing = listing.env("GIT_LITERAL_PATHSPECS", "1").text()?;
        if listing.lines().count() > MAX_STEPS {
            return Ok(None);
        }
        let mut steps = Vec::new();
        for id in listing.lines() {
            let id: CommitId = id.parse().map_err(Error::environment)?;
            let commit = repo.objects().commit(&id)?;
            let first = match &commit.parents[..] {
                parents if parents.is_empty() || !parents.iter().all(|parent| repo.objects().has(parent)) => {
                    return Ok(None);
                }
                [first, side] if repo.clean_merge(first, side)?.as_ref() == Some(&commit.tree) => continue,
                parents => &parents[0],
            };
            let changes = repo.raw_changes(first, &id)?;
            let own = changes.iter().find(|change| change.path == path.as_bytes()).cloned();
            steps.extend(own.map(|own| Step { id, commit, changes, own }));
        }
        Ok(Some(steps))
    }
}
