//! Runs the gates and the examples on the tree that a branch is about to get.

use super::Target;
use crate::{
    campaign::red_base::carry_over,
    check::Checker,
    error::{Error, Result},
    examples::{report as example_report, run},
    model::{
        base::{
            ids::{CommitId, TreeId, short},
            text::join,
        },
        evidence::{attestation::Claim, exam::Examination, gate_result::GateResult, review::Judgement},
    },
    page::Page,
    runner::policy,
    store::ledger::Ledger,
    sys::private_text,
    verify::protocol,
};

impl Target<'_> {
    /// Fails unless the gates pass on the tree that the branch is about to get. Returns the results that are new.
    pub(super) fn gate(&self, commit: &CommitId) -> Result<Vec<GateResult>> {
        let observer = self.observer;
        let tree = self.repo.tree_of(commit)?;
        if self.is_checked_already(&tree) {
            self.judge_whole(&tree, &self.campaign.tip_gates)?;
            return Ok(Vec::new());
        }
        if let Some(drift) = protocol::describe(&protocol::drift(self.repo, self.campaign.protocol(), &tree)?) {
            let hint = format!(
                "keep the results on a branch from before that change: `git branch NAME {}`, then accept --into NAME",
                short(self.campaign.base())
            );
            return Err(
                Error::needs_person(format!("on top of {}, {drift}; nothing was changed", self.branch)).hint(hint)
            );
        }
        (self.before_running)(self.campaign)?;
        if self.partial.is_some() {
            observer.notice("all gates run on the part that is accepted");
        } else {
            observer.notice(&format!("{} differs from the campaign's base, so the gates run again", self.branch));
        }
        let checker = Checker { repo: self.repo, cached: true, observer };
        let results = checker.gates(&policy::revealed(&self.campaign.policy), commit)?;
        for failed in results.iter().filter(|result| !result.outcome.is_pass()) {
            let output = textwrap::indent(&private_text::reveal(&failed.excerpt), "    | ");
            observer.notice(&format!("{}\n{output}", failed.narrate()));
        }
        let campaign = &carry_over::to_a_moved_target(&checker, self.campaign, self.old, &results)?;
        if self.partial.is_some() {
            self.judge_gates_of_part(commit, &tree, &results)?;
        } else {
            Target { campaign, ..*self }.judge_whole(&tree, &results)?;
        }
        Ok(results)
    }

    /// Only a ready campaign has had its final gates and all its examples run on its tip.
    fn is_checked_already(&self, tree: &TreeId) -> bool {
        self.partial.is_none() && tree == self.campaign.tip_tree()
    }

    fn judge_gates_of_part(&self, commit: &CommitId, tree: &TreeId, results: &[GateResult]) -> Result<()> {
        // A waiver on a commit is on file, and in no campaign's state.
        let waivers = Ledger::local(self.repo)?.waivers();
        let reasons = self.campaign.judge_gates_of_part(tree, results, &waivers);
        if reasons.is_empty() {
            return Ok(());
        }
        let message = format!("with only that part on top of {}, {}; nothing was changed", self.branch, join(reasons));
        let commit = short(commit);
        Err(Error::needs_person(message).hint(format!(
            "finish the campaign; or, to let the gate stand, run `git autopilot check {commit}`, then \
             `waive --gate NAME {commit} --reason WHY`, and accept again"
        )))
    }

    /// Fails unless the taken tasks' examples pass on the tree that the branch will get. Returns the new evidence.
    /// Call it after `gate`, which has asked whether the campaign's commands may run.
    pub(super) fn examine(&self, commit: &CommitId) -> Result<Vec<Claim>> {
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
            let hint = format!("{}; or waive the example if it is out of date", self.way_out()?);
            return Err(Error::needs_person(message).hint(hint));
        }
        Ok(examinations.into_iter().map(|examination| Claim::Examination(Box::new(examination))).collect())
    }

    /// Returns an examination of each taken task that has examples, none of which has run.
    fn examinations_due_on(&self, tree: &TreeId) -> Result<Vec<Examination>> {
        let mut examinations = Vec::new();
        if self.is_checked_already(tree) {
            return Ok(examinations);
        }
        let waivers = Ledger::local(self.repo)?.waivers();
        for (task, landing) in self.campaign.landed_tasks().filter(|(task, _)| self.takes(task)) {
            let Some(exam) = self.campaign.exam_of(task).filter(|exam| !exam.entries.is_empty()) else { continue };
            let mut examination = Examination::of_landed(landing, exam.clone(), tree);
            examination.exam.forget_runs();
            examinations.push(examination.after_waivers(&waivers));
        }
        Ok(examinations)
    }

    /// Fails unless the whole campaign is acceptable on this tree. Returns the audit that this rests on.
    pub(super) fn judge_whole(&self, tree: &TreeId, results: &[GateResult]) -> Result<Judgement> {
        match self.campaign.judge_whole(tree, results) {
            Ok(accepted) => Ok(accepted.into_judgement()),
            Err(reasons) => Err(self.refusal(format!("on top of {}, {}", self.branch, join(reasons)))),
        }
    }
}
