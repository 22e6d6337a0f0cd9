//! Decides how far a task may go beyond the plan, and what it has to answer for.

use super::{
    blocker::Blocker,
    event::Event,
    state::Campaign,
    task::{Task, Work},
};
use crate::model::{
    base::{
        diff::{ChangeKind, Diff, RawChange},
        files,
        paths::Language,
        scope::{Scope, is_within, sample},
    },
    evidence::{
        deviation::{Declaration, Declarations, Deviation, DeviationKind, without_a_tests_name},
        flag::{Flag, FlagKind},
    },
};

/// A task that asks for leave more often than this is parked, so that asking cannot go on for ever.
const MAX_REQUESTS_FOR_LEAVE: usize = 5;

impl Task {
    /// A declaration holds for the task's later attempts too, and so does a request that was given leave.
    pub fn declarations(&self) -> Declarations {
        let mut declarations = Vec::new();
        for attempt in &self.attempts {
            if let Some(blocked) = &attempt.report.blocked
                && self.requests_for_leave.contains(&attempt.number)
            {
                for path in &blocked.needs_scope {
                    declarations.push(Declaration { path: path.clone(), reason: blocked.reason.clone() });
                }
            }
            declarations.extend_from_slice(&attempt.report.deviations);
        }
        Declarations::new(declarations)
    }

    pub fn flags_that_need_a_yes(&self) -> Vec<Flag> {
        let deviations = self.deviations.iter().filter(|deviation| deviation.needs_a_yes);
        deviations.flat_map(|deviation| deviation.flags.clone()).collect()
    }
}

impl Campaign {
    /// Returns the event that lets a blocked implementer have the paths that it has asked for, if it may have them.
    pub(super) fn leave_for(&self, task: &Task) -> Option<Event> {
        let Some(Blocker::Declined { needs_scope, .. }) = &task.parked else { return None };
        if task.requests_for_leave.len() >= MAX_REQUESTS_FOR_LEAVE {
            return None;
        }
        if !needs_scope.iter().all(|wanted| self.may_be_given_leave(task, without_a_tests_name(wanted))) {
            return None;
        }
        let declarations = task.declarations();
        let mut paths = needs_scope.clone();
        paths.retain(|wanted| !declarations.cover(wanted));
        if paths.is_empty() {
            return None;
        }
        Some(Event::LeaveGiven { task: task.spec.id.clone(), paths })
    }

    fn may_be_given_leave(&self, task: &Task, pattern: &str) -> bool {
        Scope::check(pattern).is_ok() && self.is_open_to_deviations(task, &sample(pattern))
    }

    fn is_open_to_deviations(&self, task: &Task, path: &str) -> bool {
        !is_within(path, files::POLICY_DIR) && self.path_limits(task).is_inside_the_envelope(path)
    }

    /// Reports whether a change that kept a task's work from landing would be let through if it were declared.
    pub fn lacks_only_a_declaration(&self, task: &Task, change: &RawChange) -> bool {
        let path = change.change().path;
        let findings = [FlagKind::OutOfScope, FlagKind::JudgeChanged].map(|kind| kind.finding_on(change));
        let is_refused = findings.iter().any(|finding| self.is_refused(finding));
        !is_refused && task.declarations().of(&path).is_none() && self.is_open_to_deviations(task, &path)
    }

    /// Returns the files outside a task's scope that its work may land with.
    pub(super) fn excused_paths(&self, task: &Task) -> Vec<String> {
        let Some(work) = &task.work else { return Vec::new() };
        let Some(flags) = &work.flags else {
            // Nothing lands before it is inspected, so until then the implementer's word is enough.
            let declarations = task.declarations();
            let paths = work.candidate.diff.changes.iter().map(|change| &change.path);
            return paths.filter(|path| declarations.of(path).is_some()).cloned().collect();
        };
        if flags.iter().all(|flag| flag.kind != FlagKind::OutOfScope) {
            return Vec::new();
        }
        let allowance = self.allowance(task);
        let mut allowed = Vec::new();
        let mut standing = Vec::new();
        for flag in flags.iter().filter(|flag| flag.kind == FlagKind::OutOfScope) {
            let list = if allowance.lets_land(flag) { &mut allowed } else { &mut standing };
            list.extend(&flag.path);
        }

        // A flag may stand for all that was declared by one pattern.
        let declarations = task.declarations();
        let mut excused = Vec::new();
        for path in work.candidate.diff.changes.iter().map(|change| &change.path) {
            let is_under_an_allowed_pattern =
                declarations.of(path).is_some_and(|declared| allowed.contains(&&declared.path));
            if allowed.contains(&path) || (is_under_an_allowed_pattern && !standing.contains(&path)) {
                excused.push(path.clone());
            }
        }
        excused
    }

    /// Returns the deviations that may land with these flags, and that no person has allowed yet.
    pub fn deferred_deviations(&self, task: &Task, flags: &[Flag]) -> Vec<Deviation> {
        let allowance = self.allowance(task);
        Deviation::grouped(flags.iter().filter(|flag| allowance.defers(flag)), &task.declarations())
    }

    /// Returns the deviations that keep work from landing, since they were not declared or have been refused.
    pub fn undeclared_deviations(&self, task: &Task, work: &Work) -> Vec<Deviation> {
        let allowance = self.allowance(task);
        let standing = work.flags.iter().flatten().filter(|flag| !allowance.lets_land(flag));
        let mut deviations = Deviation::grouped(standing, &task.declarations());

        let limits = self.path_limits(task);
        deviations.retain(|deviation| deviation.path.as_deref().is_none_or(|path| limits.is_inside_the_envelope(path)));
        deviations
    }

    /// Reports whether a person must say yes to a deviation. `on_own_tests` are the flags about tests that this
    /// campaign wrote.
    pub fn needs_a_yes(&self, task: &Task, deviation: &Deviation, on_own_tests: &[Flag]) -> bool {
        deviation.flags.iter().any(|flag| match flag.kind {
            FlagKind::OutOfScope => self.plan_was_seen() && self.leaves_a_scope_that_was_read(task, flag),
            FlagKind::TestBent | FlagKind::TestLost => !on_own_tests.contains(flag),
            _ => true,
        })
    }

    fn leaves_a_scope_that_was_read(&self, task: &Task, flag: &Flag) -> bool {
        // Nobody read the scope of an added task. What a person read is the scope that it was added under.
        let read = match self.approved_scope_of(task) {
            Some(approved) => Scope::new(approved.scope),
            None => Scope::new(&task.spec.scope),
        };
        let declarations = task.declarations();
        let is_flagged = |path: &String| {
            flag.path.as_ref() == Some(path)
                || declarations.of(path).map(|declared| &declared.path) == flag.path.as_ref()
        };
        let changed_paths = task.work.iter().flat_map(|work| &work.candidate.diff.changes).map(|change| &change.path);
        let mut flagged = changed_paths.filter(|path| is_flagged(path));
        flagged.any(|path| !read.contains(path) && !self.is_a_test_file_that_hides_nothing(task, path))
    }

    /// Reports whether a file of tests is new in this campaign, or is one in which a changed test would be flagged.
    fn is_a_test_file_that_hides_nothing(&self, task: &Task, path: &str) -> bool {
        let kind_in = |diff: &Diff| diff.changes.iter().find(|change| change.path == path).map(|change| change.kind);
        let in_the_work = task.work.as_ref().and_then(|work| kind_in(&work.candidate.diff));
        let in_earlier_tasks = self.whole.as_ref().and_then(|whole| kind_in(&whole.diff));

        let is_new = [in_the_work, in_earlier_tasks].contains(&Some(ChangeKind::Added));
        let is_read_by_the_checks = in_the_work == Some(ChangeKind::Modified) && Language::of(path).is_some();
        files::is_test(path) && (is_new || is_read_by_the_checks)
    }

    /// Reports whether a landed deviation still waits for a person's yes.
    pub fn is_in_question(&self, deviation: &Deviation) -> bool {
        let is_waived = |flag: &Flag| self.waivers.iter().any(|waiver| waiver.lifts_finding(&flag.finding));
        deviation.needs_a_yes && !deviation.flags.iter().all(is_waived)
    }

    /// Gives each deviation that has landed, with its task, oldest first.
    pub fn landed_deviations(&self) -> Vec<(&Task, &Deviation)> {
        let mut deviations = Vec::new();
        if self.tasks.iter().all(|task| task.deviations.is_empty()) {
            return deviations;
        }
        for (task, _) in self.landings() {
            deviations.extend(task.deviations.iter().map(|deviation| (task, deviation)));
        }
        deviations
    }

    /// Returns the changes to gates' definitions that have landed and wait for a yes, oldest first.
    pub fn definitions_in_question(&self) -> Vec<(&Task, &Deviation)> {
        let mut deviations = self.landed_deviations();
        deviations
            .retain(|(_, deviation)| deviation.kind == DeviationKind::Definition && self.is_in_question(deviation));
        deviations
    }
}
