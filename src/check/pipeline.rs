//! The one sequence of checks on a change. Campaigns, `check`, `review` and `verify` all go through it.

use super::behaviour::BehaviourCheck;
use crate::{
    error::{Error, Result},
    model::{
        base::diff::{Candidate, RawChange},
        evidence::{
            flag::{Flag, FlagKind, FoundBy},
            gate_result::GateResult,
        },
        terms::{gate::Gate, plan::TaskSpec},
    },
    runner::context::StepContext,
};

/// A change to be checked: a task's work, or a range of commits.
///
/// No method has a default, so a new stage does not compile until each kind of change has decided about it.
pub trait Subject {
    type Error: From<Error>;

    /// Returns the change as it is now. A hook or a gate that rewrites files may replace it.
    fn candidate(&self) -> &Candidate;

    /// Returns the flags that the change's content gives, with nothing run.
    fn read_for_flags(&self) -> Result<Vec<Flag>>;

    /// Returns the flags that earlier checks of this very diff stored.
    fn stored_flags(&self) -> Vec<Flag>;

    fn clears(&self, flag: &Flag) -> Result<bool>;

    /// Decides whether the gates may run, given the flags so far, which it may add to.
    fn admit(&mut self, ctx: &StepContext, flags: &mut Vec<Flag>) -> Result<bool, Self::Error>;

    fn run_gates(&mut self, ctx: &StepContext) -> Result<Vec<GateResult>, Self::Error>;

    /// Returns the task that the change is for. It may have gates of its own, and may have to prove its tests.
    fn task(&self) -> Option<&TaskSpec>;
}

/// What the checks found. Whether that is acceptable is for `accept` to say.
pub struct Observations {
    /// Every flag, also those that something allows.
    pub flags: Vec<Flag>,
    /// This is `None` if the gates were not run.
    pub results: Option<Vec<GateResult>>,
}

/// Reads the change. Given a context to run in, it then runs the gates and compares the tests with the base's.
pub fn check<S: Subject>(subject: &mut S, ctx: Option<&StepContext>) -> Result<Observations, S::Error> {
    let mut flags = subject.read_for_flags()?;
    let mut results = None;
    if let Some(ctx) = ctx
        && subject.admit(ctx, &mut flags)?
    {
        let mut gate_results = subject.run_gates(ctx)?;
        check_behaviour(subject, ctx, &mut gate_results, &mut flags)?;
        results = Some(gate_results);
    }
    for stored in subject.stored_flags() {
        if outlasts_its_check(stored.kind) && !flags.contains(&stored) {
            flags.push(stored);
        }
    }
    Ok(Observations { flags, results })
}

fn check_behaviour(
    subject: &impl Subject,
    ctx: &StepContext,
    results: &mut [GateResult],
    flags: &mut Vec<Flag>,
) -> Result<()> {
    let behaviour = BehaviourCheck::new(ctx, subject.candidate())?;
    let some_test_changed = flags.iter().any(|flag| flag.kind == FlagKind::TestBent);
    flags.extend(behaviour.compare(results, &|file| may_change_all_tests_in(subject, file), some_test_changed)?);

    let mut gates: Vec<&Gate> = ctx.runtime.policy.gates.iter().collect();
    if let Some(task) = subject.task() {
        gates.extend(&task.gates);
        // Where nothing changes, there is no fix for a test to fail without.
        let task_file = task.imported.as_ref().and_then(|imported| imported.tick.as_ref()).map(|tick| &tick.file);
        let changes_something = subject.candidate().diff.changes.iter().any(|change| Some(&change.path) != task_file);
        if task.prove_tests && changes_something {
            flags.extend(behaviour.prove(task, &gates, results)?);
        }
    }
    flags.extend(behaviour.new_tests_that_did_not_run(&gates, results)?);
    Ok(())
}

fn may_change_all_tests_in(subject: &impl Subject, file: &RawChange) -> Result<bool> {
    subject.clears(&Flag::on_file(FlagKind::TestBent, file, 1, ""))
}

/// Asking again without a run must not shake off what a run once showed.
fn outlasts_its_check(kind: FlagKind) -> bool {
    match kind.found_by() {
        FoundBy::Running => true,
        FoundBy::Reading | FoundBy::Campaign => false,
    }
}
