//! Decides whether a task may have another attempt.

use super::{blocker::Blocker, state::Campaign, task::Task};

/// A task is parked when this many earlier attempts have failed in the same way as its latest.
const REPEATS_THAT_STALL: usize = 2;

impl Campaign {
    /// Returns why a task may not have another attempt, if it may not.
    pub(super) fn reason_to_park(&self, task: &Task) -> Option<Blocker> {
        let policy = &self.policy;
        let mut reserved_effects = task.spec.effects.clone();
        reserved_effects.retain(|effect| effect.is_reserved(policy));
        if !reserved_effects.is_empty() && !task.released {
            return Some(Blocker::Reserved { effects: reserved_effects });
        }

        let reasons = self.rejections(task);
        if self.attempts_charged_to(task) >= policy.budget.attempts {
            return Some(Blocker::AttemptsSpent { attempts: task.attempt_count(), reasons });
        }
        let rounds = task.rejecting_reviews();
        if rounds >= policy.review.rounds {
            return Some(Blocker::ReviewRoundsSpent { rounds, reasons });
        }
        // Attempts that a flaky test sent back all fail alike, through no fault of theirs.
        let excused = self.gate_history.attempts_given_back(task) as usize;
        if self.repeats_of_latest_setback(task) >= REPEATS_THAT_STALL + excused {
            return Some(Blocker::Stalled { reasons });
        }
        None
    }
}
