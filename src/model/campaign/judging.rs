//! What a campaign asks of a task's work and of the whole change, put to `accept`.

use super::{
    event::Author,
    state::Campaign,
    task::{Task, Work},
};
use crate::model::{
    base::{
        ids::{FindingId, TaskId, TreeId},
        scope::Scope,
    },
    evidence::{
        accept::{Accepted, Evidence, Reason, Requirement, Reviewed, accept},
        approval::ApprovalMethod,
        flag::PlanAllowance,
        gate_result::GateResult,
        path_limits::PathLimits,
        waiver::Waived,
    },
    terms::gate::{Gate, Stage},
};

impl Campaign {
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

    pub fn tip_result(&self, gate: &Gate) -> Option<&GateResult> {
        self.must_pass(gate).result(self.tip_tree(), &self.tip_gates)
    }

    /// A final gate is among them only for the last task that fixes it.
    pub fn gates_of<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Gate> {
        let is_last_fixer = |gate: &Gate| self.fixers(gate).map(|fixer| &fixer.spec.id).eq([&task.spec.id]);
        let shared = self.policy.gates.iter().filter(move |gate| gate.stage == Stage::Fast || is_last_fixer(gate));
        shared.chain(&task.spec.gates)
    }

    /// The gates that need a result on the tip now. Final ones need it at the start and at the end.
    pub fn tip_gates_due(&self) -> impl Iterator<Item = &Gate> {
        let is_an_end = self.whole.is_none() || self.tasks.iter().all(Task::is_landed);
        self.policy.gates.iter().filter(move |gate| is_an_end || gate.stage == Stage::Fast)
    }

    /// Whether a person wrote the plan, or approved it once it could be read.
    pub fn plan_was_seen(&self) -> bool {
        match self.approval().map(|approval| approval.method) {
            Some(ApprovalMethod::Terminal | ApprovalMethod::ApproveYes) => true,
            Some(ApprovalMethod::DoYes) | None => self.planning.author == Some(Author::Person),
            Some(ApprovalMethod::Envelope) => false,
        }
    }

    /// A task's work, with nothing asked of it but that its flags are cleared.
    pub fn inspected<'a>(&'a self, task: &Task, work: &'a Work) -> Evidence<'a> {
        let mut allowance = PlanAllowance::of(&task.spec, self.plan_was_seen()).within(self.approved_scope_of(task));
        allowance.frozen.extend(self.protocol().into_iter().flat_map(|protocol| protocol.frozen.keys().cloned()));
        Evidence { flags: work.flags.as_deref(), allowance, ..Evidence::on(&work.candidate.tree, &self.waivers) }
    }

    /// The unlanded tasks that say they fix a gate.
    pub fn fixers<'a>(&'a self, gate: &'a Gate) -> impl Iterator<Item = &'a Task> {
        self.tasks.iter().filter(|task| !task.is_landed() && task.spec.fixes.contains(&gate.name))
    }

    /// Whether a person has let this gate be red on some tree of the campaign.
    pub fn tolerates_red(&self, gate: &Gate) -> bool {
        self.waivers
            .iter()
            .any(|waiver| matches!(&waiver.waived, Waived::Gate { gate: name, .. } if *name == gate.name))
    }

    /// A gate that is red on the tip must pass from the last task that fixes it onward.
    pub fn requirement<'a>(&'a self, task: &Task, gate: &'a Gate) -> Requirement<'a> {
        let red = self.tip_result(gate).filter(|result| !result.outcome.is_pass());
        let no_worse_than = red.filter(|_| {
            self.fixers(gate).any(|fixer| fixer.spec.id != task.spec.id)
                || self.is_promised(gate)
                || self.tolerates_red(gate) && !task.spec.fixes.contains(&gate.name)
        });
        Requirement { no_worse_than, ..self.must_pass(gate) }
    }

    pub fn path_limits(&self, task: &Task) -> PathLimits {
        let rewritten = self.tip_gates.iter().flat_map(|result| &result.rewrote);
        let joined = task.work.iter().flat_map(|work| &work.joined);
        let frozen = self.protocol().into_iter().flat_map(|protocol| protocol.frozen.keys());
        let (approved_scope, envelope) =
            (self.approved_scope_of(task).map(|it| it.scope), self.envelope().map(|it| it.paths.clone()));
        let classes = self.classes_of(&task.spec);
        PathLimits {
            scope: Scope::new(&task.spec.scope),
            ceilings: approved_scope.into_iter().chain(envelope).map(Scope::new).collect(),
            max_files: classes.iter().map(|class| class.max_files()).fold(self.policy.budget.changed_files, usize::min),
            classes,
            brought: rewritten.chain(joined).chain(frozen).cloned().collect(),
        }
    }

    pub fn judge_work(&self, task: &Task, work: &Work) -> Result<Accepted, Vec<Reason>> {
        if !work.conflicts.is_empty() {
            return Err(vec![Reason::Conflict { paths: work.conflicts.clone() }]);
        }
        accept(&Evidence {
            approved: self.approval().is_some(),
            required: self.gates_of(task).map(|gate| self.requirement(task, gate)).collect(),
            results: &work.gates,
            change: Some(Reviewed {
                replayed_from: if self.policy.same_diff { &[] } else { &work.replayed_from },
                path_limits: Some(self.path_limits(task)),
                outstanding: self.outstanding(Some(&task.spec.id)),
                allow_degraded: self.policy.review.allow_degraded,
                ..Reviewed::new(&work.candidate.diff, &task.judgements, &self.findings)
            }),
            ..self.inspected(task, work)
        })
    }

    /// What is wrong with a task's finished work, leaving out evidence that has merely not been gathered.
    pub fn rejections(&self, task: &Task) -> Vec<Reason> {
        let work = task.work.as_ref().filter(|work| work.finished);
        let reasons = work.and_then(|work| self.judge_work(task, work).err()).unwrap_or_default();
        reasons.into_iter().filter(|reason| !reason.is_missing_evidence()).collect()
    }

    /// Judges all that has landed as one change, on the given gate results.
    pub fn judge_whole(&self, tree: &TreeId, results: &[GateResult]) -> Result<Accepted, Vec<Reason>> {
        let whole = self.whole.as_ref().ok_or(vec![Reason::NoChange])?;
        let mut reasons = self.unfinished();
        let unaccepted = self.open_milestone().map(|(open, _)| open).into_iter().chain(self.milestones_to_come());
        reasons.extend(unaccepted.map(|milestone| Reason::MilestoneOpen { milestone: milestone.id.clone() }));
        reasons.extend(self.protocol().filter(|it| !it.has_results_in(&whole.diff)).map(|_| Reason::NoResults));
        let verdict = accept(&Evidence {
            approved: self.approval().is_some(),
            required: self.policy.gates.iter().map(|gate| self.must_pass(gate)).collect(),
            results,
            change: Some(Reviewed {
                outstanding: self.outstanding(None),
                allow_degraded: self.policy.review.allow_degraded,
                ..Reviewed::new(&whole.diff, &self.audits, &self.findings)
            }),
            ..Evidence::on(tree, &self.waivers)
        });
        reasons.extend(verdict.clone().err().into_iter().flatten());
        reasons.extend(
            (self.needs_new_audit && !reasons.contains(&Reason::ReviewMissing)).then_some(Reason::ReviewMissing),
        );
        if reasons.is_empty() { verdict } else { Err(reasons) }
    }

    /// The work that is known and not done.
    pub(super) fn unfinished(&self) -> Vec<Reason> {
        let tasks: Vec<TaskId> =
            self.ordered_tasks().filter(|task| !task.is_landed()).map(|task| task.spec.id.clone()).collect();
        let steering = self.intents.iter().any(|intent| intent.answer.is_none()).then_some(Reason::UnhandledIntent);
        (!tasks.is_empty()).then_some(Reason::TasksOpen { tasks }).into_iter().chain(steering).collect()
    }
}
