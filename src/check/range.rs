//! A range of commits as the subject of the checks, and which of its flags still stand.
//!
//! A range's net change to a file may be made of steps that were each allowed by themselves: by a waiver, or by the
//! approved plan of a campaign.

use std::collections::{BTreeSet, HashMap};

use super::{inspect::Inspector, pipeline::Subject};
use crate::{
    config::POLICY_DIR,
    error::{Error, Result},
    model::{
        base::{
            diff::{Candidate, RawChange},
            ids::CommitId,
            scope::is_within,
        },
        campaign::state::Campaign,
        evidence::{
            allowance::{Allowance, Grant},
            flag::{Flag, FlagKind, MAX_FLAGS},
            gate_result::GateResult,
            waiver::Waiver,
        },
        terms::plan::TaskSpec,
    },
    runner::context::StepContext,
    store::campaigns::{self, Purpose},
    sys::git::{Commit, Repo},
};

/// A file that was changed in more commits than this has to be waived as one change.
const MAX_STEPS: usize = 200;

/// The record of what was allowed to one commit when it was made.
#[derive(Clone)]
pub enum CommitAllowance {
    /// Flags of these categories on these paths.
    For(BTreeSet<(String, String)>),
    /// The policy asks nothing of the commit.
    Exempt,
}

impl CommitAllowance {
    pub const NONE: Self = Self::For(BTreeSet::new());

    /// Collects what the campaign's plan unlocked, and what was waived in it by one of these waivers.
    pub fn of(campaign: &Campaign, waivers: &[Waiver]) -> Self {
        let mut allowed = BTreeSet::new();
        for landing in campaign.tasks.iter().flat_map(|task| &task.landing) {
            for flag in &landing.unlocked {
                if let Some(path) = &flag.path {
                    allowed.insert((flag.kind.category().to_owned(), path.clone()));
                }
            }
        }
        let by_waiver = Allowance::of_waivers(waivers);
        for finding in campaign.findings.values() {
            if let Some(path) = &finding.issue.path
                && finding.is_flag()
                && by_waiver.is_waived(&finding.id)
            {
                allowed.insert((finding.issue.category.clone(), path.clone()));
            }
        }

        let by_waiver = Allowance::of_waivers(waivers);
        let mut in_question = BTreeSet::new();
        for (_, deviation) in campaign.landed_deviations() {
            let Some(path) = &deviation.path else { continue };
            for flag in &deviation.flags {
                let is_allowed = !deviation.needs_a_yes || by_waiver.is_waived(&flag.finding);
                let set = if is_allowed { &mut allowed } else { &mut in_question };
                set.insert((flag.kind.category().to_owned(), path.clone()));
            }
        }
        // A yes to one change of a file is no yes to another.
        Self::For(&allowed - &in_question)
    }

    /// Takes a commit's word for which campaign made it. `verify` does not: it goes by the review of its diff.
    pub fn claimed(repo: &Repo, commit: &Commit, waivers: &[Waiver]) -> Self {
        let Some(id) = commit.trailers("Autopilot-Campaign").next() else {
            return Self::NONE;
        };
        match campaigns::select(repo, Some(id), Purpose::Look) {
            Ok(Some(campaign)) => Self::of(&campaign, waivers),
            Ok(None) | Err(_) => Self::NONE,
        }
    }

    fn covers(&self, kind: FlagKind, path: &str) -> bool {
        match self {
            Self::For(allowed) => allowed.contains(&(kind.category().to_owned(), path.to_owned())),
            Self::Exempt => true,
        }
    }
}

/// The net change of a range of commits, with what is known about it.
pub struct RangeSubject<'a> {
    pub inspector: Inspector<'a>,
    pub change: &'a Candidate,
    pub waivers: &'a [Waiver],
    pub allowance_of: &'a dyn Fn(&CommitId, &Commit) -> CommitAllowance,
    /// The commits that are known to be squashes, each with the last commit of the branch that it stands for.
    pub squashes: &'a HashMap<CommitId, CommitId>,
    /// The flags that earlier checks of this diff stored.
    pub stored_flags: Vec<Flag>,
    /// Says whether a pass that this machine has seen on the same tree is enough.
    pub use_cache: bool,
}

/// A commit's change to one file.
struct Step {
    id: CommitId,
    commit: Commit,
    all_changes: Vec<RawChange>,
    file_change: RawChange,
}

impl Subject for RangeSubject<'_> {
    type Error = Error;

    fn candidate(&self) -> &Candidate {
        self.change
    }

    /// A change to the policy raises no flag here, because the policy from before it judges the range.
    fn read_for_flags(&self) -> Result<Vec<Flag>> {
        let mut flags = self.inspector.flags_on(self.change)?;
        flags.retain(|flag| !is_change_of_policy(flag));
        Ok(flags)
    }

    fn stored_flags(&self) -> Vec<Flag> {
        self.stored_flags.clone()
    }

    fn clears(&self, flag: &Flag) -> Result<bool> {
        Ok(self.standing(vec![flag.clone()])?.is_empty())
    }

    /// A person asked for these gates, and gets their results beside any flags.
    fn admit(&mut self, _: &StepContext, _: &mut Vec<Flag>) -> Result<bool> {
        Ok(true)
    }

    fn run_gates(&mut self, ctx: &StepContext) -> Result<Vec<GateResult>> {
        Ok(ctx.gates(&ctx.runtime.policy.gates, &self.change.commit, self.use_cache)?.results)
    }

    fn task(&self) -> Option<&TaskSpec> {
        None
    }
}

impl RangeSubject<'_> {
    /// Returns those of the flags that nothing allows, in the order of their paths.
    pub fn standing(&self, mut flags: Vec<Flag>) -> Result<Vec<Flag>> {
        flags.sort_by(|one, other| (&one.path, &one.finding).cmp(&(&other.path, &other.finding)));
        let allowance = self.allowance_for(&flags)?;
        flags.retain(|flag| !allowance.clears(flag));
        flags.truncate(MAX_FLAGS);
        Ok(flags)
    }

    /// Reading a file's history is slow, so it stops once as many flags stand as can be reported.
    fn allowance_for(&self, sorted_flags: &[Flag]) -> Result<Allowance<'_>> {
        let by_waiver = Allowance::of_waivers(self.waivers);
        let mut allowed = BTreeSet::new();
        let mut standing_count = 0;
        for group in sorted_flags.chunk_by(|one, other| one.finding == other.finding && one.path == other.path) {
            let flag = &group[0];
            if standing_count >= MAX_FLAGS {
                break;
            }
            if by_waiver.clears(flag) {
                continue;
            }
            if let Some(path) = &flag.path
                && self.was_allowed_in_steps(flag.kind, path)?
            {
                allowed.insert((flag.finding.clone(), path.clone()));
            } else {
                standing_count += group.len();
            }
        }
        Ok(Allowance { waivers: self.waivers, grant: Grant::AllowedInSteps(allowed) })
    }

    /// Steps that raise no flag do not clear anything by themselves, or a change could be smuggled in small pieces.
    fn was_allowed_in_steps(&self, kind: FlagKind, path: &str) -> Result<bool> {
        let Some(steps) = self.steps(&self.change.base, &self.change.commit, path, self.squashes)? else {
            return Ok(false);
        };
        let allowed = self.which_are_allowed(&steps, kind, path);
        if !allowed.contains(&true) {
            return Ok(false);
        }
        for (step, is_allowed) in steps.iter().zip(allowed) {
            if !is_allowed && self.raises_flag(step, kind)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Says of each step whether its campaign allowed it, or a waiver covers a run of steps that includes it.
    fn which_are_allowed(&self, steps: &[Step], kind: FlagKind, path: &str) -> Vec<bool> {
        let mut allowed: Vec<bool> =
            steps.iter().map(|step| (self.allowance_of)(&step.id, &step.commit).covers(kind, path)).collect();
        if self.waivers.is_empty() {
            return allowed;
        }
        let by_waiver = Allowance::of_waivers(self.waivers);
        for first in 0..steps.len() {
            for last in first..steps.len() {
                let old_blob = &steps[first].file_change.old_blob;
                let new_blob = &steps[last].file_change.new_blob;
                if by_waiver.is_waived(&kind.finding(path.as_bytes(), old_blob, new_blob)) {
                    allowed[first..=last].fill(true);
                }
            }
        }
        allowed
    }

    fn raises_flag(&self, step: &Step, kind: FlagKind) -> Result<bool> {
        let parent_tree = self.inspector.repo.tree_of(&step.commit.parents[0])?;
        let finding = kind.finding_on(&step.file_change);
        let flags = self.inspector.flags(&parent_tree, &step.all_changes)?;
        Ok(flags.iter().any(|flag| flag.finding == finding))
    }

    /// Lists the commits that changed a file, oldest first, or gives `None` if they are too many or not all here.
    /// A merge is a step only if it adds content of its own. A known squash gives the steps of its branch.
    fn steps(
        &self,
        base: &CommitId,
        tip: &CommitId,
        path: &str,
        squashes: &HashMap<CommitId, CommitId>,
    ) -> Result<Option<Vec<Step>>> {
        let repo = self.inspector.repo;
        let not_in_base = format!("^{base}");
        let listing = repo
            .git(["rev-list", "--topo-order", "--reverse", tip, &not_in_base, "--", path])
            .env("GIT_LITERAL_PATHSPECS", "1")
            .text()?;
        if listing.lines().count() > MAX_STEPS {
            return Ok(None);
        }

        let mut steps = Vec::new();
        for line in listing.lines() {
            let id: CommitId = line.parse().map_err(Error::environment)?;
            let commit = repo.objects().commit(&id)?;
            if commit.parents.is_empty() || !commit.parents.iter().all(|parent| repo.objects().has(parent)) {
                return Ok(None);
            }
            if let [first, side] = &commit.parents[..]
                && repo.clean_merge(first, side)?.as_ref() == Some(&commit.tree)
            {
                continue;
            }
            if let Some(head) = squashes.get(&id) {
                // A squash within the branch stays one step, since the branch may hold this very commit.
                let Some(steps_of_branch) = self.steps(&commit.parents[0], head, path, &HashMap::new())? else {
                    return Ok(None);
                };
                steps.extend(steps_of_branch);
                continue;
            }
            let all_changes = repo.raw_changes(&commit.parents[0], &id)?;
            if let Some(file_change) = all_changes.iter().find(|change| change.path == path.as_bytes()).cloned() {
                steps.push(Step { id, commit, all_changes, file_change });
            }
        }
        Ok(Some(steps))
    }
}

fn is_change_of_policy(flag: &Flag) -> bool {
    flag.kind == FlagKind::JudgeChanged && flag.path.as_ref().is_some_and(|path| is_within(path, POLICY_DIR))
}
