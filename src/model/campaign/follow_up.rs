//! Which findings that did not block become more work, and which are only proposed.

use super::{
    event::Event,
    extension::{Cause, Draft, Item, Suggestion},
    state::Campaign,
};
use crate::model::{
    base::{
        ids::Digest,
        scope::Scope,
        text::{clip, words},
    },
    evidence::finding::Finding,
    terms::{budget::Resource, plan::TaskSpec, severity::Severity},
};

const MAX_ITEMS: usize = 20;
const REPEAT: &str = "it repeats earlier work";

/// The same for two statements that differ only in case, punctuation or the order of their words.
fn fingerprint<'a>(places: impl IntoIterator<Item = &'a String>, text: &str) -> Digest {
    let mut places: Vec<&String> = places.into_iter().collect();
    places.sort();
    Digest::of_fields([Digest::of_fields(places), Digest::of_fields(words(text))].map(|part| part.to_string()))
}

impl Campaign {
    /// The next step of following up, while the campaign would otherwise be ready.
    pub(super) fn follow_up(&self) -> Option<Event> {
        let is_new =
            |finding: &&Finding| finding.is_open() && !finding.is_flag() && !self.followed.contains(&finding.id);
        let fresh: Vec<&Finding> =
            self.findings.values().filter(|_| self.policy.overrides.follow_up).filter(is_new).collect();
        let passed_over = fresh.iter().filter_map(|finding| {
            let suggestion =
                Suggestion { text: clip(&finding.issue.headline(), 500), why_not_run: self.why_not(finding)?.into() };
            Some((finding.id.clone(), suggestion))
        });
        let (findings, suggestions): (Vec<_>, Vec<_>) = passed_over.unzip();
        if !findings.is_empty() {
            return Some(Event::Suggested { findings, suggestions });
        }
        let item = |finding: &&Finding| Item { id: finding.id.clone().into(), text: finding.text() };
        let items: Vec<Item> = fresh.iter().take(MAX_ITEMS).map(item).collect();
        (!items.is_empty()).then_some(Event::ExtensionOpened { cause: Cause::FollowUp, items })
    }

    fn why_not(&self, finding: &Finding) -> Option<&'static str> {
        let print = |finding: &Finding| fingerprint(&finding.issue.path, &finding.issue.problem);
        let mut earlier = self.followed.iter().filter_map(|id| self.findings.get(id));
        let scope = Scope::new(self.approved_scope(None).scope);
        let reasons = [
            (earlier.any(|known| print(known) == print(finding) || known.issue.is_same_as(&finding.issue)), REPEAT),
            (finding.issue.evidence.trim().is_empty(), "it came with no evidence"),
            (finding.issue.severity == Severity::P3, "it is a matter of taste"),
            (finding.issue.path.as_ref().is_some_and(|path| !scope.contains(path)), "it is outside the approved scope"),
            (self.follow_up_rounds >= self.policy.budget.follow_ups, "budget.follow_ups is spent"),
            (self.warned.iter().any(|resource| *resource != Resource::Attempts), "the budget is nearly spent"),
        ];
        reasons.into_iter().find_map(|(holds, reason)| holds.then_some(reason))
    }

    /// Takes out of a follow-up the tasks that must not run, and those that depend on them.
    pub(super) fn sift(&self, draft: &mut Draft) -> Vec<Suggestion> {
        let print = |spec: &TaskSpec| fingerprint(&spec.scope, &spec.objective);
        let room = (self.policy.budget.tasks as usize).saturating_sub(self.tasks.len());
        let mut suggestions = Vec::new();
        loop {
            let why_not = |(at, spec): (usize, &TaskSpec)| {
                let is_known = |id| self.tasks.contains(id) || draft.tasks.iter().any(|other| other.id == *id);
                let why = [
                    self.tasks.iter().any(|task| print(&task.spec) == print(spec)).then(|| REPEAT.to_owned()),
                    self.excess_of(spec, Cause::FollowUp).into_iter().next(),
                    (!spec.effects.is_empty()).then(|| "it has effects outside the repository".into()),
                    (!spec.depends_on.iter().all(is_known)).then(|| "it depends on work that was not run".into()),
                    (at >= room).then(|| "budget.tasks is spent".into()),
                ];
                Some((at, why.into_iter().flatten().next()?))
            };
            let Some((at, why_not_run)) = draft.tasks.iter().enumerate().find_map(why_not) else { return suggestions };
            suggestions.push(Suggestion { text: clip(&draft.tasks.remove(at).objective, 500), why_not_run });
        }
    }
}
