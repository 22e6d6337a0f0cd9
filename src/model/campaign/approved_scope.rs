//! What an approval allows to tasks that are added after it.

use super::{extension::Cause, state::Campaign, task::Task};
use crate::model::{
    base::{scope::Scope, text::join},
    evidence::approval::ApprovalMethod,
    terms::{
        approved_scope::ApprovedScope,
        charter::Milestone,
        effect::Effect,
        envelope::{ChangeClass, Envelope},
        plan::TaskSpec,
    },
};

impl Campaign {
    /// That of one milestone or, with none, of the whole plan.
    pub fn approved_scope(&self, milestone: Option<&Milestone>) -> ApprovedScope {
        let Some(plan) = &self.plan else { return ApprovedScope::default() };
        let of_task = |task: &TaskSpec| (task.scope.clone(), task.may_change_tests.clone(), task.effects.clone());
        let of_milestone =
            |it: &Milestone| (plan.scope_of(it).to_vec(), it.may_change_tests.clone(), it.effects.clone());
        let parts: Vec<_> = match milestone {
            Some(milestone) => vec![of_milestone(milestone)],
            None => plan.tasks.iter().map(of_task).chain(plan.milestones.iter().map(of_milestone)).collect(),
        };
        let mut approved_scope = ApprovedScope::default();
        approved_scope.scope.extend(plan.scope.iter().filter(|_| milestone.is_none()).cloned());
        for (scope, tests, effects) in parts {
            approved_scope.scope.extend(scope);
            approved_scope.may_change_tests.extend(tests);
            approved_scope.effects.extend(effects);
        }
        ApprovedScope {
            scope: once_each(approved_scope.scope),
            may_change_tests: once_each(approved_scope.may_change_tests),
            effects: once_each(approved_scope.effects),
        }
    }

    /// A milestone's own work stays in its scope. What a person or a finding brings may use all of the plan's.
    pub fn approved_scope_for(&self, cause: Cause) -> ApprovedScope {
        let own = self.open_milestone().filter(|_| matches!(cause, Cause::Milestone | Cause::Audit));
        self.approved_scope(own.map(|(milestone, _)| milestone))
    }

    /// Absent for a task that is in the approved plan itself.
    pub fn approved_scope_of(&self, task: &Task) -> Option<ApprovedScope> {
        task.added.map(|cause| self.approved_scope_for(cause))
    }

    /// Every way in which a new task would go beyond what was approved.
    pub fn excess_of(&self, spec: &TaskSpec, cause: Cause) -> Vec<String> {
        let approved_scope = self.approved_scope_for(cause);
        let scope = Scope::new(&approved_scope.scope);
        let whole_files = Scope::new(approved_scope.may_change_tests.iter().filter(|entry| !entry.contains("::")));
        let is_freed = |(entry, glob): &(&String, &str)| {
            approved_scope.may_change_tests.contains(entry) || whole_files.covers(glob)
        };
        // What is reserved waits for a person in any case.
        let is_allowed = |effect: &&Effect| approved_scope.effects.contains(effect) || effect.is_reserved(&self.policy);
        let beyond = [
            ("reaches", join(spec.scope.iter().filter(|pattern| !scope.covers(pattern)))),
            (
                "may weaken",
                join(spec.may_change_tests.iter().zip(spec.test_globs()).filter(|it| !is_freed(it)).map(|it| it.0)),
            ),
            ("has the effects", join(spec.effects.iter().filter(|effect| !is_allowed(effect)))),
            ("brings the gates", join(spec.gates.iter().map(|gate| &gate.name))),
        ];
        let beyond = beyond.into_iter().filter(|(_, what)| !what.is_empty());
        let beyond = beyond.map(|(verb, what)| format!("it {verb} {what}, beyond what was approved"));
        beyond.chain(self.envelope().into_iter().flat_map(|envelope| envelope.excess_of(spec))).collect()
    }

    /// The paths that an added task has asked for, if the approval covers them all. It gets them with no question.
    pub(super) fn paths_to_grant(&self, task: &Task) -> Option<Vec<String>> {
        let (allowed, own) = (Scope::new(self.approved_scope_of(task)?.scope), Scope::new(&task.spec.scope));
        let wanted: Vec<String> = task.wanted_scope().iter().filter(|path| !own.covers(path)).cloned().collect();
        let is_allowed = |path: &String| Scope::check(path).is_ok() && allowed.covers(path);
        (!wanted.is_empty() && wanted.iter().all(is_allowed)).then_some(wanted)
    }
}

fn once_each<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items.dedup();
    items
}

impl Campaign {
    /// The envelope, if that is the only authority that the campaign has.
    pub fn envelope(&self) -> Option<&Envelope> {
        let by_machine = || self.approval().is_some_and(|approval| approval.method == ApprovalMethod::Envelope);
        self.policy.envelope.as_ref().filter(|_| by_machine())
    }

    /// The classes that a task's diff is held to. A correction may do what the approved tasks could.
    pub(super) fn classes_of(&self, spec: &TaskSpec) -> Vec<ChangeClass> {
        let approved = || self.plan.iter().flat_map(|plan| &plan.tasks).filter_map(ChangeClass::of).collect();
        self.envelope().map(|_| ChangeClass::of(spec).map_or_else(approved, |own| vec![own])).unwrap_or_default()
    }
}
