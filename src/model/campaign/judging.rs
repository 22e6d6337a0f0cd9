//! Gathers what a campaign asks of a task's work and of the whole change, and puts it to `accept`.

use super::{
    event::Author,
    state::Campaign,
    task::{Task, Work},
};
use crate::model::{
    base::{
        diff::Candidate,
        ids::{FindingId, TaskId, TreeId},
        scope::Scope,
    },
    evidence::{
        accept::{Accepted, Evidence, FlagEvidence, GateEvidence, Part, Reason, Requirement, ReviewEvidence, accept},
        allowance::{Allowance, Grant, PlanAllowance, Unlocks},
        approval::ApprovalMethod,
        gate_result::GateResult,
        path_limits::PathLimits,
        waiver::Waived,
    },
    terms::gate::Gate,
};

impl Campaign {
    /// Returns the blocking findings that the next review of a task, or of the whole change, has to settle.
    pub(super) fn outstanding(&self, task: Option<&TaskId>) -> Vec<&FindingId> {
        self.findings_to_review(task)
            .into_iter()
            .filter(|finding| finding.blocks())
            .map(|finding| &finding.id)
            .collect()
    }

    pub(super) fn must_pass<'a>(&self, gate: &'a Gate) -> Requirement<'a> {
        Requirement::to_pass(gate, &self.policy.workspace)
    }

    /// Reports whether a person wrote the plan, or approved it once it could be read.
    pub fn plan_was_seen(&self) -> bool {
        match self.approval().map(|approval| approval.method) {
            Some(ApprovalMethod::Terminal | ApprovalMethod::ApproveYes) => true,
            Some(ApprovalMethod::DoYes) | None => self.planning.author == Some(Author::Person),
            Some(ApprovalMethod::Envelope) => false,
        }
    }

    /// Returns what the plan and the waivers allow to a task.
    pub fn allowance(&self, task: &Task) -> Allowance<'_> {
        let mut plan = PlanAllowance {
            agreed: Unlocks::default(),
            planned: Unlocks::of(&task.spec, None),
            declared: task.declarations(),
            refused: self.refusals.iter().flat_map(|refusal| refusal.findings.clone()).collect(),
            frozen: self.protocol().iter().flat_map(|protocol| protocol.frozen.keys()).cloned().collect(),
        };
        if self.plan_was_seen() {
            plan.agreed = Unlocks::of(&task.spec, self.approved_scope_of(task));
        }
        if !self.policy.asks_about_planned_definitions() {
            plan.planned = plan.planned.of_tests_only();
        }
        Allowance { waivers: &self.waivers, grant: Grant::Plan(Box::new(plan)) }
    }

    /// Returns the flags on a task's work, together with what allows them.
    pub fn inspected<'a>(&'a self, task: &Task, work: &'a Work) -> FlagEvidence<'a> {
        FlagEvidence { found: work.flags.as_deref(), allowance: self.allowance(task) }
    }

    /// Returns the unlanded tasks that say they fix a gate.
    pub fn fixers<'a>(&'a self, gate: &'a Gate) -> impl Iterator<Item = &'a Task> {
        self.tasks.iter().filter(|task| !task.is_landed() && task.spec.fixes.contains(&gate.name))
    }

    /// Reports whether a person has let this gate be red on some tree of the campaign.
    pub fn tolerates_red(&self, gate: &Gate) -> bool {
        self.waivers
            .iter()
            .any(|waiver| matches!(&waiver.waived, Waived::Gate { gate: name, .. } if *name == gate.name))
    }

    /// A gate that is red on the tip must pass from the last task that fixes it onward.
    pub fn requirement<'a>(&'a self, task: &Task, gate: &'a Gate) -> Requirement<'a> {
        Requirement { no_worse_than: self.failures_allowed_to(task, gate), ..self.must_pass(gate) }
    }

    /// Returns which files a task may change, and how many.
    pub fn path_limits(&self, task: &Task) -> PathLimits {
        let classes = self.classes_of(&task.spec);
        let mut max_files = self.policy.budget.changed_files;
        for class in &classes {
            max_files = max_files.min(class.max_files());
        }

        let rewritten_by_gates = self.latest_results().flat_map(|result| &result.rewrote);
        let joined_to_the_work = task.work.iter().flat_map(|work| &work.joined);
        let frozen = self.protocol().into_iter().flat_map(|protocol| protocol.frozen.keys());
        let mut brought: Vec<String> = rewritten_by_gates.chain(joined_to_the_work).chain(frozen).cloned().collect();
        if let Some(tick) = self.tick_in_commits(task) {
            brought.push(tick.file.clone());
            max_files = max_files.saturating_add(1);
        }

        PathLimits {
            scope: Scope::new(&task.spec.scope),
            ceiling: self.approved_scope_of(task).map(|approved| Scope::new(self.with_steered_paths(approved).scope)),
            envelope: self.envelope().map(|envelope| Scope::new(&envelope.paths)),
            excused: self.excused_paths(task),
            max_files,
            classes,
            brought,
        }
    }

    pub fn judge_work(&self, task: &Task, work: &Work) -> Result<Accepted, Vec<Reason>> {
        if !work.conflicts.is_empty() {
            return Err(vec![Reason::Conflict { paths: work.conflicts.clone() }]);
        }
        let may_be_empty = task.reason_for_no_change().is_some() || self.is_in_the_base(task);
        let needs_no_change = work.candidate.diff.files == 0 && may_be_empty;
        let due_gates = self.gates_due_on(task, &work.candidate.diff);
        accept(&Evidence {
            plan_is_approved: Part::Judged(self.approval().is_some()),
            flags: Part::Judged(self.inspected(task, work)),
            gates: Part::Judged(GateEvidence {
                tree: &work.candidate.tree,
                required: due_gates.map(|gate| self.requirement(task, gate)).collect(),
                results: &work.gates,
                waivers: &self.waivers,
            }),
            examples: self.examples_on_work(task),
            review: Part::Judged(ReviewEvidence {
                diff: &work.candidate.diff,
                unchanged: if needs_no_change { Some(&work.candidate.base) } else { None },
                replayed_from: if self.policy.same_diff { &[] } else { &work.replayed_from },
                path_limits: Some(self.path_limits(task)),
                judgements: &task.judgements,
                findings: &self.findings,
                outstanding: self.outstanding(Some(&task.spec.id)),
                fixed_later: Vec::new(),
                overruled: self.overruled_findings(Some(task)),
                allow_degraded: self.policy.review.allow_degraded,
                waivers: &self.waivers,
            }),
        })
    }

    /// Returns what is wrong with a task's finished work, leaving out evidence that has merely not been gathered.
    pub fn rejections(&self, task: &Task) -> Vec<Reason> {
        let mut reasons = Vec::new();
        if let Some(work) = &task.work
            && work.finished
            && let Err(against) = self.judge_work(task, work)
        {
            reasons = against;
        }
        reasons.retain(|reason| !reason.is_missing_evidence());
        reasons
    }

    /// Judges all that has landed as one change, on the given gate results.
    pub fn judge_whole(&self, tree: &TreeId, results: &[GateResult]) -> Result<Accepted, Vec<Reason>> {
        let Some(whole) = &self.whole else {
            return Err(vec![Reason::NoChange]);
        };
        let mut reasons = self.unfinished();
        if let Some((open, _)) = self.open_milestone() {
            reasons.push(Reason::MilestoneOpen { milestone: open.id.clone() });
        }
        for milestone in self.milestones_to_come() {
            reasons.push(Reason::MilestoneOpen { milestone: milestone.id.clone() });
        }
        if self.protocol().is_some_and(|protocol| !protocol.has_results_in(&whole.diff)) {
            reasons.push(Reason::NoResults);
        }

        let required = self.policy.gates.iter().map(|gate| self.requirement_of_landed_work(gate, tree)).collect();
        let evidence = self.evidence_on_landed_work(whole, tree, required, results);
        let verdict = accept(&Evidence { examples: self.examples_on_the_tip(), ..evidence });
        if let Err(against) = &verdict {
            reasons.extend_from_slice(against);
        }
        reasons.extend(self.broken_spare_gates(tree));
        if self.needs_new_audit && !reasons.contains(&Reason::ReviewMissing) {
            reasons.push(Reason::ReviewMissing);
        }
        if self.lacks_a_goal_check() {
            reasons.push(Reason::GoalNotChecked);
        }
        let count = self.questions().len();
        if count > 0 {
            reasons.push(Reason::QuestionsOpen { count });
        }
        if reasons.is_empty() { verdict } else { Err(reasons) }
    }

    /// Gathers the evidence on several landed tasks as one change, which an audit reviews.
    pub(super) fn evidence_on_landed_work<'a>(
        &'a self,
        change: &'a Candidate,
        tree: &'a TreeId,
        required: Vec<Requirement<'a>>,
        results: &'a [GateResult],
    ) -> Evidence<'a> {
        Evidence {
            plan_is_approved: Part::Judged(self.approval().is_some()),
            // Each task's flags and paths were judged before it landed, against its own part of the plan.
            flags: Part::LeftOut,
            gates: Part::Judged(GateEvidence { tree, required, results, waivers: &self.waivers }),
            // Each task passed its examples when it landed. Only the final tree has them all run again.
            examples: Part::LeftOut,
            review: Part::Judged(ReviewEvidence {
                diff: &change.diff,
                // Each of the tasks was judged to need no change. Commits that undo each other are another matter.
                unchanged: if change.commit == change.base { Some(&change.base) } else { None },
                replayed_from: self.audited_diffs_replayed_as(change),
                path_limits: None,
                judgements: &self.audits,
                findings: &self.findings,
                outstanding: self.outstanding(None),
                fixed_later: Vec::new(),
                overruled: self.overruled_findings(None),
                allow_degraded: self.policy.review.allow_degraded,
                waivers: &self.waivers,
            }),
        }
    }

    /// Returns a reason for each kind of work that is known and not done.
    pub(super) fn unfinished(&self) -> Vec<Reason> {
        let mut reasons = Vec::new();
        let mut tasks = self.order.clone();
        tasks.retain(|id| !self.tasks[id].is_landed() || self.is_being_taken_back(id));
        if !tasks.is_empty() {
            reasons.push(Reason::TasksOpen { tasks });
        }
        if self.intents.iter().any(|intent| intent.answer.is_none()) {
            reasons.push(Reason::UnhandledIntent);
        }
        reasons
    }
}
