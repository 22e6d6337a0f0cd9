//! Works out what an approval allows to tasks that are added after it.

use std::fmt::Display;

use super::{extension::Cause, state::Campaign, task::Task};
use crate::model::{
    base::{scope::Scope, text::join},
    evidence::approval::ApprovalMethod,
    terms::{
        approved_scope::ApprovedScope,
        charter::Milestone,
        envelope::{ChangeClass, Envelope},
        plan::TaskSpec,
    },
};

impl Campaign {
    /// Returns what was approved for one milestone or, with none, for the whole plan.
    pub fn approved_scope(&self, milestone: Option<&Milestone>) -> ApprovedScope {
        let mut approved = ApprovedScope::default();
        let Some(plan) = &self.plan else { return approved };
        if let Some(milestone) = milestone {
            approved.allow(plan.scope_of(milestone), &milestone.may_change_tests, &milestone.effects);
        } else {
            approved.scope = plan.scope.clone();
            for task in &plan.tasks {
                approved.allow(&task.scope, &task.may_change_tests, &task.effects);
            }
            for milestone in &plan.milestones {
                approved.allow(plan.scope_of(milestone), &milestone.may_change_tests, &milestone.effects);
            }
        }
        approved.without_repeats()
    }

    /// A milestone's own work stays in its scope. Work that a person or a finding brings may use all of the plan's.
    pub fn approved_scope_for(&self, cause: Cause) -> ApprovedScope {
        match (cause, self.open_milestone()) {
            (Cause::Milestone | Cause::Audit, Some((milestone, _))) => self.approved_scope(Some(milestone)),
            _ => self.approved_scope(None),
        }
    }

    /// Returns what the approved plan allows to an added task. A task that is in that plan itself has no such limits.
    pub fn approved_scope_of(&self, task: &Task) -> Option<ApprovedScope> {
        let cause = task.added?;
        // A task that was sent back may land again after its milestone has been accepted.
        if matches!(cause, Cause::Milestone | Cause::Audit)
            && let Some(id) = &task.milestone
            && let Some(plan) = &self.plan
        {
            return Some(self.approved_scope(plan.milestone(id)));
        }
        Some(self.approved_scope_for(cause))
    }

    /// Returns what an added task may do: all that was approved, in the paths that steering has brought as well.
    pub fn mandate_for(&self, cause: Cause) -> ApprovedScope {
        self.with_steered_paths(self.approved_scope_for(cause))
    }

    pub(super) fn with_steered_paths(&self, mut approved: ApprovedScope) -> ApprovedScope {
        approved.scope.extend_from_slice(&self.steered_scope);
        approved.without_repeats()
    }

    /// Returns the patterns in a new task's scope that its mandate does not cover.
    pub(super) fn scope_beyond_the_mandate(&self, spec: &TaskSpec, cause: Cause) -> Vec<String> {
        let mandated = Scope::new(self.mandate_for(cause).scope);
        spec.scope.iter().filter(|pattern| !mandated.covers(pattern)).cloned().collect()
    }

    /// Lists every way in which a new task would go beyond its mandate.
    pub fn excess_of(&self, spec: &TaskSpec, cause: Cause) -> Vec<String> {
        let mut excess = Vec::new();
        excess.extend(describe_excess("reaches", self.scope_beyond_the_mandate(spec, cause)));
        excess.extend(describe_excess("may weaken", self.approved_scope_for(cause).unapproved_test_changes(spec)));
        excess.extend(self.unsafe_excess_of(spec, cause));
        excess
    }

    /// Lists the part of that excess which not even steering brings without an approval.
    pub(super) fn unsafe_excess_of(&self, spec: &TaskSpec, cause: Cause) -> Vec<String> {
        let approved = self.approved_scope_for(cause);
        // A reserved effect waits for a person in any case, so it needs no approval here.
        let effects = spec
            .effects
            .iter()
            .filter(|effect| !approved.effects.contains(effect) && !effect.is_reserved(&self.policy));

        let mut excess = Vec::new();
        excess.extend(describe_excess("has the effects", effects));
        excess.extend(describe_excess("brings the gates", spec.gates.iter().map(|gate| &gate.name)));
        if let Some(envelope) = self.envelope() {
            excess.extend(envelope.excess_of(spec));
        }
        excess
    }

    /// Returns the envelope, if that is the only authority that the campaign has.
    pub fn envelope(&self) -> Option<&Envelope> {
        let envelope = self.policy.envelope.as_ref()?;
        if self.approval()?.method == ApprovalMethod::Envelope { Some(envelope) } else { None }
    }

    /// Returns the classes of change that the envelope holds a task's diff to.
    pub(super) fn classes_of(&self, spec: &TaskSpec) -> Vec<ChangeClass> {
        if self.envelope().is_none() {
            return Vec::new();
        }
        if let Some(class) = ChangeClass::of(spec) {
            return vec![class];
        }
        // A correction has no class of its own, and may do what the approved tasks could.
        let approved_tasks = self.plan.iter().flat_map(|plan| &plan.tasks);
        approved_tasks.filter_map(ChangeClass::of).collect()
    }
}

fn describe_excess(verb: &str, items: impl IntoIterator<Item = impl Display>) -> Option<String> {
    let list = join(items);
    if list.is_empty() { None } else { Some(format!("it {verb} {list}, beyond what was approved")) }
}
