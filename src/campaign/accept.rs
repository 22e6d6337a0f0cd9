//! The person's step: bringing a ready campaign into a branch.

use super::{commit_rules, red_base::carry_over, requests};
use crate::{
    check::Checker,
    error::{Error, Result},
    examples::{report as example_report, run},
    model::{
        base::{
            ids::{CampaignId, CommitId, DiffHash, RecordId, TreeId, short},
            text::{join, some_of},
        },
        campaign::{
            event::{Event, Merge, MergeMethod},
            message::{self, Message},
            state::{Campaign, CampaignState},
        },
        evidence::{
            attestation::{Claim, Landing},
            exam::Examination,
            flag::{Flag, MAX_FLAGS},
            gate_result::GateResult,
            review::{CampaignLink, Judgement},
        },
    },
    page::Page,
    runner::{Observer, context::Runtime, policy},
    store::{attest, ledger::Ledger, log::Log, publish},
    sys::{
        cancel::Cancel,
        git::{Git, Repo},
        private_text,
    },
    verify::protocol,
};

/// How the person wants the campaign brought in.
pub struct Choice<'a> {
    pub into: Option<String>,
    pub squash: bool,
    /// This is called before any of the campaign's commands runs, and may refuse that.
    pub before_running: &'a dyn Fn(&Campaign) -> Result<()>,
}

pub fn accept(repo: &Repo, id: &CampaignId, choice: Choice, observer: &dyn Observer) -> Result<Campaign> {
    let mut log = Log::open(repo, id)?;
    requests::take_waiting(&mut log)?;
    let campaign = log.campaign().clone();
    match campaign.state {
        CampaignState::Ready => {}
        CampaignState::Accepted => return Ok(campaign),
        state => {
            return Err(Error::usage(format!("campaign {id} is {state}, and only a ready one can be accepted"))
                .hint("run `git autopilot status` to see what it needs"));
        }
    }
    let Some(into) = choice.into.or(campaign.origin.target.clone()) else {
        return Err(Error::usage("the campaign started on a detached HEAD").hint("name the branch with --into BRANCH"));
    };
    let Some(old) = repo.branch_tip(&into)? else {
        return Err(Error::usage(format!("there is no branch {into}")).hint("name the branch with --into BRANCH"));
    };
    // Commits added to the campaign's branch by hand would be left behind, and its reader would expect all of it.
    if let Some(moved) = repo.branch_tip(&campaign.branch())?
        && !repo.is_ancestor(&moved, campaign.tip())?
        && !repo.is_ancestor(&moved, &old)?
    {
        return Err(publish::moved_by_hand(&campaign.branch(), &moved));
    }

    let target =
        Target { repo, campaign: &campaign, branch: &into, old: &old, before_running: choice.before_running, observer };
    // New commits are under no ref until the gates have passed on them.
    let _hold = repo.hold_off_gc()?;
    let (method, landings) = target.prepare(choice.squash)?;
    let commit = match (method, landings.last()) {
        (MergeMethod::FastForward, _) => campaign.tip().clone(),
        (_, Some(last)) => last.commit.clone(),
        (_, None) => old.clone(),
    };
    let gates = if commit == old { Vec::new() } else { target.gate(&commit)? };
    let examinations = if commit == old { Vec::new() } else { target.examine(&commit)? };

    let merge = Merge { into: into.clone(), commit: commit.clone(), method, by: repo.person()?.clone() };
    let event = Event::Accepted { merge, landings, gates };
    // Evidence goes first, so that the branch never holds a commit without it.
    publish::list_as_own(repo, std::slice::from_ref(&event))?;
    publish::evidence(repo, std::slice::from_ref(&event))?;
    attest::witnessed(repo, examinations)?;
    if commit != old {
        target.advance(&commit)?;
    }
    log.record(event)?;
    log.flush()?;
    Ok(log.campaign().clone())
}

/// The branch that the campaign goes into.
struct Target<'a> {
    repo: &'a Repo,
    campaign: &'a Campaign,
    branch: &'a str,
    /// The branch's tip before the campaign comes in.
    old: &'a CommitId,
    before_running: &'a dyn Fn(&Campaign) -> Result<()>,
    observer: &'a dyn Observer,
}

/// A reviewed change, to be made again on another parent.
struct ReviewedChange<'a> {
    from: TreeId,
    to: &'a TreeId,
    link: CampaignLink,
    review: RecordId,
    reviewed: DiffHash,
    sandboxed: bool,
    unlocked: Vec<Flag>,
}

impl Target<'_> {
    /// Returns how the campaign gets there, and the commits that had to be made for it.
    fn prepare(&self, squash: bool) -> Result<(MergeMethod, Vec<Landing>)> {
        let Self { repo, campaign, old, .. } = *self;
        let origin = &campaign.origin;
        let tip = campaign.tip();
        if repo.is_ancestor(tip, old)? {
            return Ok((MergeMethod::AlreadyThere, Vec::new()));
        }
        // From anywhere else, a fast-forward would bring commits that are no part of the campaign.
        if !squash && repo.is_ancestor(&origin.base, old)? && repo.is_ancestor(old, tip)? {
            return Ok((MergeMethod::FastForward, Vec::new()));
        }
        let old_tree = repo.tree_of(old)?;
        let at_once = repo.replay(&origin.base_tree, campaign.tip_tree(), &old_tree)?;
        if at_once.conflicts.is_none() && at_once.tree == old_tree {
            return Ok((MergeMethod::AlreadyThere, Vec::new()));
        }
        if squash { Ok((MergeMethod::Squash, self.squash()?)) } else { Ok((MergeMethod::Replay, self.replay()?)) }
    }

    fn squash(&self) -> Result<Vec<Landing>> {
        let campaign = self.campaign;
        let audit = self.judge(campaign.tip_tree(), &campaign.tip_gates)?;
        let landings = campaign.landings();
        let unlocked = landings.iter().flat_map(|(_, landing)| landing.unlocked.clone());
        let change = ReviewedChange {
            from: campaign.origin.base_tree.clone(),
            to: campaign.tip_tree(),
            link: campaign.link(None).expect("an accepted change has its approval"),
            review: audit.review,
            reviewed: audit.diff_hash,
            sandboxed: landings.iter().all(|(_, landing)| landing.sandboxed),
            unlocked: unlocked.take(MAX_FLAGS).collect(),
        };
        let squashed = self.commit_on(self.old, change, |change, diff, tree| {
            self.worded(&Message::for_squash(campaign, &change.link, diff, &change.review), tree)
        })?;
        Ok(squashed.into_iter().collect())
    }

    /// Passes a message through the user's `commit-msg` hook, which may need the campaign's setup.
    fn worded(&self, message: &Message, tree: &TreeId) -> Result<String> {
        if self.repo.hook("commit-msg")?.is_some() {
            (self.before_running)(self.campaign)?;
        }
        let policy = policy::revealed(&self.campaign.policy);
        Cancel::on_signals(|cancel| {
            let runtime =
                Runtime::new(self.repo, &policy, &self.campaign.origin.base_tree, None, cancel, self.observer)?;
            Ok(commit_rules::message_for(&runtime.step_context("hook"), self.campaign, message, self.old, tree)?)
        })
    }

    fn replay(&self) -> Result<Vec<Landing>> {
        let mut made: Vec<Landing> = Vec::new();
        for (_, landing) in self.campaign.landings() {
            let change = ReviewedChange {
                from: self.repo.tree_of(&landing.parent)?,
                to: &landing.tree,
                link: landing.campaign.clone(),
                review: landing.review.clone(),
                reviewed: landing.reviewed_diff_hash.clone(),
                sandboxed: landing.sandboxed,
                unlocked: landing.unlocked.clone(),
            };
            let parent = match made.last() {
                Some(last) => &last.commit,
                None => self.old,
            };
            // Its message has passed the hook already.
            let earlier = self.repo.objects().commit(&landing.commit)?.message;
            made.extend(self.commit_on(parent, change, |_, diff, _| Ok(message::with_diff(&earlier, diff)))?);
        }
        Ok(made)
    }

    /// Commits the change on another parent. It makes no commit if the parent has the change already.
    fn commit_on(
        &self,
        parent: &CommitId,
        change: ReviewedChange,
        write_message: impl Fn(&ReviewedChange, &DiffHash, &TreeId) -> Result<String>,
    ) -> Result<Option<Landing>> {
        let replay = self.repo.replay(&change.from, change.to, &self.repo.tree_of(parent)?)?;
        if let Some(paths) = replay.conflicts {
            return Err(self.refusal(format!("the campaign conflicts with {} in {}", self.branch, some_of(&paths, 8))));
        }
        let diff = self.repo.diff(parent, &replay.tree)?;
        if diff.files == 0 {
            return Ok(None);
        }
        let message = write_message(&change, &diff.hash, &replay.tree)?;
        Ok(Some(Landing {
            campaign: change.link,
            commit: self.repo.commit(&replay.tree, parent, &message)?,
            parent: parent.clone(),
            tree: replay.tree,
            diff_hash: diff.hash,
            review: change.review,
            reviewed_diff_hash: change.reviewed,
            sandboxed: change.sandboxed,
            unlocked: change.unlocked,
            protocol: None,
        }))
    }

    /// Fails unless the gates pass on the tree that the branch is about to get. Returns the results that are new.
    fn gate(&self, commit: &CommitId) -> Result<Vec<GateResult>> {
        let observer = self.observer;
        let tree = self.repo.tree_of(commit)?;
        if tree == *self.campaign.tip_tree() {
            self.judge(&tree, &self.campaign.tip_gates)?;
            return Ok(Vec::new());
        }
        if let Some(drift) = protocol::describe(&protocol::drift(self.repo, self.campaign.protocol(), &tree)?) {
            let hint = format!(
                "keep the results on a branch from before that change: `git branch NAME {}`, then accept --into NAME",
                short(&self.campaign.origin.base)
            );
            return Err(
                Error::needs_person(format!("on top of {}, {drift}; nothing was changed", self.branch)).hint(hint)
            );
        }
        (self.before_running)(self.campaign)?;
        observer.notice(&format!("{} differs from the campaign's base, so the gates run again", self.branch));
        let checker = Checker { repo: self.repo, cached: true, observer };
        let results = checker.gates(&policy::revealed(&self.campaign.policy), commit)?;
        for failed in results.iter().filter(|result| !result.outcome.is_pass()) {
            let output = textwrap::indent(&private_text::reveal(&failed.excerpt), "    | ");
            observer.notice(&format!("{}\n{output}", failed.narrate()));
        }
        let campaign = &carry_over::to_a_moved_target(&checker, self.campaign, self.old, &results)?;
        Target { campaign, ..*self }.judge(&tree, &results)?;
        Ok(results)
    }

    /// Fails unless every task's examples pass on the tree that the branch is about to get. Returns the new evidence.
    /// Call it after `gate`, which has asked whether the campaign's commands may run.
    fn examine(&self, commit: &CommitId) -> Result<Vec<Claim>> {
        let mut examinations = self.examinations_due_on(&self.repo.tree_of(commit)?)?;
        if examinations.is_empty() {
            return Ok(Vec::new());
        }
        self.observer.notice("the examples run again too");
        let exams = examinations.iter_mut().map(|examination| &mut examination.exam).collect();
        let checker = Checker { repo: self.repo, cached: true, observer: self.observer };
        let policy = policy::revealed(&self.campaign.policy);
        checker.in_context("examples", &policy, commit, |ctx| Ok(run::those_not_run_yet(ctx, exams, commit)?))?;

        let reasons: Vec<_> = examinations.iter().flat_map(Examination::reasons).collect();
        if !reasons.is_empty() {
            let details: Vec<_> =
                examinations.iter().flat_map(|examination| example_report::details(&examination.exam)).collect();
            let mut page = Page::default();
            example_report::write_failures(&mut page, &details);
            self.observer.notice(page.finish().trim_end());
            let message = format!("on top of {}, {}; nothing was changed", self.branch, join(reasons));
            let hint = format!("mend {}, or waive the example if it is out of date, then accept again", self.branch);
            return Err(Error::needs_person(message).hint(hint));
        }
        Ok(examinations.into_iter().map(|examination| Claim::Examination(Box::new(examination))).collect())
    }

    /// Returns an examination of each task that has examples, none of which has run. The campaign's own tree needs none.
    fn examinations_due_on(&self, tree: &TreeId) -> Result<Vec<Examination>> {
        let mut examinations = Vec::new();
        if tree == self.campaign.tip_tree() {
            return Ok(examinations);
        }
        let waivers = Ledger::local(self.repo)?.waivers();
        for (task, landing) in self.campaign.landed_tasks() {
            let Some(exam) = self.campaign.exam_of(task).filter(|exam| !exam.entries.is_empty()) else { continue };
            let mut examination = Examination::of_landed(landing, exam.clone(), tree);
            examination.exam.forget_runs();
            examinations.push(examination.after_waivers(&waivers));
        }
        Ok(examinations)
    }

    /// Fails unless the whole campaign is acceptable on this tree. Returns the audit that this rests on.
    fn judge(&self, tree: &TreeId, results: &[GateResult]) -> Result<Judgement> {
        match self.campaign.judge_whole(tree, results) {
            Ok(accepted) => Ok(accepted.into_judgement()),
            Err(reasons) => Err(self.refusal(format!("on top of {}, {}", self.branch, join(reasons)))),
        }
    }

    fn refusal(&self, problem: String) -> Error {
        let hint = if self.campaign.origin.dirty_base {
            "the campaign was built on your uncommitted work: commit that, then accept again".into()
        } else {
            format!("merge {} by hand, then accept again to record it", self.campaign.branch())
        };
        Error::needs_person(format!("{problem}; nothing was changed")).hint(hint)
    }

    /// Moves the branch, and the checkout that has it.
    fn advance(&self, commit: &CommitId) -> Result<()> {
        let Self { repo, branch, old, .. } = *self;
        if repo.is_rebasing(branch) {
            return Err(
                Error::needs_person(format!("{branch} is being rebased")).hint("finish that, then accept again")
            );
        }
        let Some(worktree) = repo.worktree_of(branch)? else {
            return repo.move_ref(&format!("refs/heads/{branch}"), Some(old), commit);
        };
        // Git refuses before it would overwrite a changed, untracked or ignored file.
        let flags = ["--quiet", "--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore"];
        let merged = Git::outside(&worktree).attended().args(["merge"]).args(flags).args([&**commit]).run();
        merged.map_err(|error| {
            Error::needs_person(format!("{branch} was left as it is: {}", error.message))
                .hint("commit or move your own changes, then accept again")
        })
    }
}
