//! Decides which findings that did not block become more work, and which are only suggested to a person.

use super::{
    event::Event,
    extension::{Cause, Draft, Item, Suggestion},
    state::Campaign,
};
use crate::model::{
    base::{ids::Digest, scope::Scope, text::words},
    evidence::finding::{Finding, Issue},
    terms::{budget::Resource, plan::TaskSpec, severity::Severity},
};

/// The number of findings that the planner is given in one round.
const MAX_ITEMS: usize = 20;
const REPEAT: &str = "it repeats earlier work";

impl Campaign {
    /// Returns the next step of following up, for a campaign that would otherwise be ready.
    pub(super) fn next_follow_up_event(&self) -> Option<Event> {
        if !self.policy.overrides.follow_up {
            return None;
        }
        let unweighed: Vec<&Finding> = self
            .findings
            .values()
            .filter(|finding| finding.is_open() && !finding.is_flag() && !self.followed.contains(&finding.id))
            .collect();
        if unweighed.is_empty() {
            return None;
        }

        // The findings that are not worth a task are set aside first. The planner gets the others in the next step.
        let mut passed_over = Vec::new();
        let mut suggestions = Vec::new();
        for finding in &unweighed {
            if let Some(reason) = self.reason_not_to_follow_up(&finding.issue) {
                passed_over.push(finding.id.clone());
                suggestions.push(Suggestion::new(&finding.issue.headline(), reason.into()));
            }
        }
        if !passed_over.is_empty() {
            return Some(Event::Suggested { findings: passed_over, suggestions });
        }

        let mut items = Vec::new();
        for finding in unweighed.iter().take(MAX_ITEMS) {
            items.push(Item { id: finding.id.clone().into(), text: finding.text() });
        }
        Some(Event::ExtensionOpened { cause: Cause::FollowUp, items })
    }

    fn reason_not_to_follow_up(&self, issue: &Issue) -> Option<&'static str> {
        let mut earlier_findings = self.followed.iter().filter_map(|id| self.findings.get(id));
        if earlier_findings.any(|earlier| is_same_problem(&earlier.issue, issue)) {
            return Some(REPEAT);
        }
        if issue.evidence.trim().is_empty() {
            return Some("it came with no evidence");
        }
        if issue.severity == Severity::P3 {
            return Some("it is a matter of taste");
        }
        if let Some(path) = &issue.path
            && !Scope::new(self.mandate_for(Cause::FollowUp).scope).contains(path)
        {
            return Some("it is outside the approved scope");
        }
        if self.follow_up_rounds >= self.policy.budget.follow_ups {
            return Some("budget.follow_ups is spent");
        }
        if self.warned.iter().any(|resource| *resource != Resource::Attempts) {
            return Some("the budget is nearly spent");
        }
        None
    }

    /// Takes out of a follow-up the tasks that must not run, and returns them as suggestions.
    pub(super) fn remove_unfit_follow_ups(&self, draft: &mut Draft) -> Vec<Suggestion> {
        let mut suggestions = Vec::new();
        // The search starts again after each removal, because any other task may depend on the removed one.
        while let Some((position, reason)) = self.first_unfit_follow_up(draft) {
            let removed = draft.tasks.remove(position);
            suggestions.push(Suggestion::new(&removed.objective, reason));
        }
        suggestions
    }

    /// Returns the position of the first drafted task that must not run, with the reason.
    fn first_unfit_follow_up(&self, draft: &Draft) -> Option<(usize, String)> {
        let room = self.room_for_tasks();
        for (position, spec) in draft.tasks.iter().enumerate() {
            if let Some(reason) = self.reason_not_to_run(spec, draft) {
                return Some((position, reason));
            }
            if position >= room {
                return Some((position, "budget.tasks is spent".into()));
            }
        }
        None
    }

    fn reason_not_to_run(&self, spec: &TaskSpec, draft: &Draft) -> Option<String> {
        if self.tasks.iter().any(|task| is_same_work(&task.spec, spec)) {
            return Some(REPEAT.into());
        }
        if let Some(excess) = self.excess_of(spec, Cause::FollowUp).into_iter().next() {
            return Some(excess);
        }
        if !spec.effects.is_empty() {
            return Some("it has effects outside the repository".into());
        }
        if !spec.depends_on.iter().all(|id| self.tasks.contains(id) || draft.has_task(id)) {
            return Some("it depends on work that was not run".into());
        }
        None
    }
}

fn is_same_problem(earlier: &Issue, later: &Issue) -> bool {
    fingerprint(&earlier.path, &earlier.problem) == fingerprint(&later.path, &later.problem)
        || earlier.is_same_as(later)
}

fn is_same_work(earlier: &TaskSpec, later: &TaskSpec) -> bool {
    fingerprint(&earlier.scope, &earlier.objective) == fingerprint(&later.scope, &later.objective)
}

/// Two statements about the same paths get one digest if they differ only in case, punctuation or order of words.
fn fingerprint<'a>(paths: impl IntoIterator<Item = &'a String>, statement: &str) -> Digest {
    let mut paths: Vec<&String> = paths.into_iter().collect();
    paths.sort();
    let of_paths = Digest::of_fields(paths);
    let of_words = Digest::of_fields(words(statement));
    Digest::of_fields([of_paths.to_string(), of_words.to_string()])
}
