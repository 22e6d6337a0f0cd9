//! Runs examples on one commit, in a gate's workspace and sandbox, and compares what they print.

use std::path::PathBuf;

use super::secrets;
use crate::{
    error::Result,
    gate::{self, turns::Isolation},
    model::{
        base::{
            ids::{CommitId, TreeId},
            text::clip,
        },
        evidence::{
            exam::{Dropped, Exam, ExamEntry, ExampleOutcome, ExampleRun},
            example::{Example, ExampleKind},
            fault::{Fault, FaultKind},
        },
    },
    runner::context::{StepContext, StepError},
    sys::{private_text, process::Ending},
    workspace::{ExampleOutput, Workspace, WorkspaceUse},
};

const MAX_SHOWN_STDOUT_CHARS: usize = 4000;

/// Runs the examples of these entries on a commit. It stops at one that runs out of time, since the others may too.
pub fn on_commit(ctx: &StepContext, entries: &[&ExamEntry], commit: &CommitId) -> Result<Vec<ExampleRun>, StepError> {
    let mut runs = Vec::new();
    if entries.is_empty() {
        return Ok(runs);
    }

    let runner = ExampleRunner::on(ctx, commit)?;
    for entry in entries {
        ctx.progress(&format!("example {} of {}", runs.len() + 1, entries.len()));
        let example = secrets::read(&ctx.runtime.pool.state_dir, entry)?;
        let first = runner.run(&example, Isolation::SideBySide)?;
        let outcome = runner.outcome_after(&example, &first)?;
        let output = if outcome == ExampleOutcome::Passed { String::new() } else { runner.describe(&first)? };
        let sandboxed = ctx.runtime.pool.is_sandboxed();
        runs.push(ExampleRun { example: entry.id.clone(), tree: runner.tree.clone(), outcome, output, sandboxed });
        if ran_out_of_time(&first) {
            break;
        }
    }
    Ok(runs)
}

/// Runs the examples of these exams that have not run on a commit's tree, and records that. Returns how many ran.
pub fn those_not_run_yet(ctx: &StepContext, mut exams: Vec<&mut Exam>, commit: &CommitId) -> Result<usize, StepError> {
    let tree = ctx.runtime.repo.tree_of(commit)?;
    let entries: Vec<&ExamEntry> = exams.iter().flat_map(|exam| exam.not_run_on(&tree)).collect();
    let runs = on_commit(ctx, &entries, commit)?;
    for exam in &mut exams {
        for run in &runs {
            exam.record_run(run);
        }
    }
    Ok(runs.len())
}

/// Runs new examples twice on the base, and returns an entry for each that says what it turned out to be.
pub(super) fn on_the_base(
    ctx: &StepContext,
    examples: &[Example],
    base: &CommitId,
) -> Result<Vec<ExamEntry>, StepError> {
    let mut entries = Vec::new();
    if examples.is_empty() {
        return Ok(entries);
    }

    let runner = ExampleRunner::on(ctx, base)?;
    for example in examples {
        ctx.progress(&format!("trying example {} of {} on the base", entries.len() + 1, examples.len()));
        let mut entry = ExamEntry::of(example);
        match runner.verdict_of_the_base(example)? {
            BaseVerdict::Passes => entry.kind = ExampleKind::Kept,
            BaseVerdict::Fails if example.kind == ExampleKind::New => {}
            BaseVerdict::Fails => entry.dropped = Some(Dropped::FailsOnTheBase),
            BaseVerdict::Unusable(cause) => entry.dropped = Some(cause),
        }
        entries.push(entry);
    }
    Ok(entries)
}

enum BaseVerdict {
    Passes,
    Fails,
    Unusable(Dropped),
}

/// A workspace that is set up for one commit, and that is put back after each run.
struct ExampleRunner<'a> {
    ctx: &'a StepContext<'a>,
    workspace: Workspace<'a>,
    tree: TreeId,
    /// What the setup and the gates had left in it.
    untracked_at_first: Vec<PathBuf>,
}

impl<'a> ExampleRunner<'a> {
    fn on(ctx: &'a StepContext<'a>, commit: &CommitId) -> Result<Self, StepError> {
        let tree = ctx.runtime.repo.tree_of(commit)?;
        let workspace = ctx.workspace(WorkspaceUse::Gate)?;
        if let Some(failure) = workspace.prepare(commit, &tree, &|doing| ctx.progress(doing))? {
            let message = format!("the examples cannot run: {}", ctx.runtime.redactor.text(&failure.cause));
            return Err(StepError::Fault(Fault::new(FaultKind::Environment, message)));
        }
        let untracked_at_first = workspace.untracked_paths()?;
        Ok(Self { ctx, workspace, tree, untracked_at_first })
    }

    fn run(&self, example: &Example, isolation: Isolation) -> Result<ExampleOutput> {
        let _turn = self.ctx.turn_for_run(isolation)?;
        let output = self.workspace.run_example(example, self.ctx.runtime.policy.review.time_for_an_example())?;
        // Looking for changed files first lets the fill skip all the others.
        self.workspace.modified_paths()?;
        self.workspace.refill()?;
        self.workspace.remove_untracked_paths_but(&self.untracked_at_first)?;
        Ok(output)
    }

    /// A failure counts only if a second run fails too. That one is alone, so that no clash is held against the work.
    fn outcome_after(&self, example: &Example, first: &ExampleOutput) -> Result<ExampleOutcome> {
        if passes(example, first) {
            return Ok(ExampleOutcome::Passed);
        }
        if ran_out_of_time(first) {
            return Ok(ExampleOutcome::Failed);
        }
        let second = self.run(example, Isolation::Alone)?;
        if passes(example, &second) {
            return Ok(ExampleOutcome::Unrepeatable);
        }
        Ok(if are_alike(example, first, &second) { ExampleOutcome::Failed } else { ExampleOutcome::FailedUnevenly })
    }

    fn verdict_of_the_base(&self, example: &Example) -> Result<BaseVerdict> {
        // An example that brought its own copy of a file would not be running the project's.
        let objects = self.ctx.runtime.repo.objects();
        for path in example.files.keys() {
            if !objects.is_free(&self.tree, path)? {
                return Ok(BaseVerdict::Unusable(Dropped::CannotRun));
            }
        }

        let first = self.run_on_the_base(example)?;
        if ran_out_of_time(&first) {
            // The task may be to mend a hang.
            return Ok(BaseVerdict::Fails);
        }
        let second = self.run_on_the_base(example)?;
        Ok(match (passes(example, &first), passes(example, &second)) {
            (true, true) => BaseVerdict::Passes,
            (false, false) if are_alike(example, &first, &second) => BaseVerdict::Fails,
            _ => BaseVerdict::Unusable(Dropped::Unrepeatable),
        })
    }

    /// A failure that a clash caused would make an example look new. Nearly all examples fail here and gates can be
    /// slow, so one waits to run alone only if it found something in use.
    fn run_on_the_base(&self, example: &Example) -> Result<ExampleOutput> {
        let output = self.run(example, Isolation::SideBySide)?;
        if !passes(example, &output) && gate::says_something_is_in_use(&output.tail) {
            return self.run(example, Isolation::Alone);
        }
        Ok(output)
    }

    /// Returns the mark of a text that says what a run did. The text may quote the example, so it stays local.
    fn describe(&self, output: &ExampleOutput) -> Result<String> {
        let redactor = &self.ctx.runtime.redactor;
        let mut text = format!("It ended with: {}", redactor.text(&output.ending.to_string()));
        match &output.stdout {
            Some(stdout) if stdout.is_empty() => text += "\nIts standard output was empty.",
            Some(stdout) => {
                let shown = clip(redactor.text(stdout).trim_end_matches('\n'), MAX_SHOWN_STDOUT_CHARS);
                text += &format!("\nIts standard output:\n{shown}");
            }
            None => text += "\nIts standard output was over the limit of 1 MiB.",
        }
        if !output.tail.trim().is_empty() && output.stdout.as_deref().map(str::trim) != Some(output.tail.trim()) {
            text += &format!("\nThe end of all its output:\n{}", gate::excerpt(redactor, &output.tail));
        }
        private_text::guard(&text)
    }
}

fn passes(example: &Example, output: &ExampleOutput) -> bool {
    let prints_what_it_should = output.stdout.as_ref().is_some_and(|stdout| example.expect.allows_output(stdout));
    prints_what_it_should && output.ending.code() == Some(example.expect.exit)
}

/// Reports whether two runs gave the same result. Output that need not be exact may differ.
fn are_alike(example: &Example, first: &ExampleOutput, second: &ExampleOutput) -> bool {
    first.ending == second.ending && (example.expect.stdout.is_none() || first.stdout == second.stdout)
}

fn ran_out_of_time(output: &ExampleOutput) -> bool {
    matches!(output.ending, Ending::TimedOut(_))
}
