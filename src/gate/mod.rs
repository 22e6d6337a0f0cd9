//! Runs gates on a tree, in a workspace that no agent has touched.

mod cache;
mod census;
#[cfg(test)]
mod fuzz_tests;
mod junit;
mod reading;

use std::{thread, time::Duration};

pub use census::Census;
use reading::OutputReader;

use crate::{
    error::Result,
    model::{
        base::{
            files::is_lockfile,
            ids::{CommitId, Digest, TreeId},
            text::{clip, some_of, without_digits},
        },
        evidence::gate_result::{Failures, GateResult, Outcome, Score},
        terms::gate::Gate,
    },
    sys::{
        cancel::Cancel,
        clock,
        lock::Lock,
        private_text,
        process::{Ending, Finished},
        redact::Redactor,
    },
    workspace::{Pool, Workspace, WorkspaceUse},
};

const EXCERPT_CHARS: usize = 4000;

/// The shell's statuses for a command that is not executable, and one that is not found.
const CANNOT_EXECUTE: [i32; 2] = [126, 127];

const TURN_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Runs gates in the workspaces of a pool.
pub struct Runner<'a> {
    pub pool: &'a Pool<'a>,
    pub cancel: &'a Cancel,
    pub redactor: &'a Redactor,
    pub progress: &'a dyn Fn(&str),
    /// Whether a pass that this machine has seen on the same tree is enough.
    pub use_cache: bool,
    /// Runs a gate that has `runs_on`. A worker has none, since it is that other machine.
    pub elsewhere: Option<RemoteGateRunner<'a>>,
}

/// Runs a gate on another machine, and waits for its result.
pub type RemoteGateRunner<'a> = &'a dyn Fn(&Gate, &CommitId) -> Result<(GateResult, Option<Census>)>;

/// The results of several gates on one commit.
#[derive(Default)]
pub struct Run {
    pub results: Vec<GateResult>,
    /// The tree with the lockfiles that passing gates rewrote.
    pub relocked: Option<TreeId>,
}

struct Attempt {
    result: GateResult,
    may_be_flaky: bool,
}

impl Runner<'_> {
    /// Runs every gate, even after one fails, so that a correction can address them all.
    pub fn run<'g>(&self, gates: impl IntoIterator<Item = &'g Gate>, commit: &CommitId) -> Result<Run> {
        let tree = self.pool.repo.tree_of(commit)?;
        let mut run = Run::default();
        let mut prepared = None;
        for gate in gates {
            let entry = cache::Entry::new(self.pool, gate, &tree);
            if self.use_cache
                && let Some(pass) = entry.read_pass()
            {
                run.results.push(pass);
                continue;
            }

            if gate.runs_on.is_some()
                && let Some(elsewhere) = self.elsewhere
            {
                // Others can use the workspace during the wait.
                prepared = None;
                let _turn = self.wait_for_turn_if_exclusive(gate)?;
                let (result, census) = elsewhere(gate, commit)?;
                entry.write_census(&census)?;
                entry.write_result(&result)?;
                run.results.push(result);
                continue;
            }

            let (workspace, setup_failure) = match &prepared {
                Some(prepared) => prepared,
                None => {
                    let workspace = self.pool.take(WorkspaceUse::Gate, self.cancel)?;
                    let failure = workspace.prepare(commit, &tree, self.progress)?;
                    prepared.insert((workspace, failure))
                }
            };
            let result = match setup_failure {
                Some(failure) => {
                    self.result(gate, &tree, Outcome::CouldNotRun, &failure.cause, failure.finished.as_ref())?
                }
                None => self.run_gate(gate, workspace, commit, &tree, &mut run.relocked)?,
            };
            entry.write_result(&result)?;
            run.results.push(result);
        }
        Ok(run)
    }

    /// Runs a gate in a prepared workspace. One that fails is run again, and is flaky if it then passes.
    pub fn run_gate(
        &self,
        gate: &Gate,
        workspace: &Workspace,
        commit: &CommitId,
        tree: &TreeId,
        relocked: &mut Option<TreeId>,
    ) -> Result<GateResult> {
        let _turn = self.wait_for_turn_if_exclusive(gate)?;
        (self.progress)(&format!("gate {}: {}", gate.name, gate.line()));
        let first = self.attempt(gate, workspace, commit, tree, relocked)?;
        if !first.may_be_flaky {
            return Ok(first.result);
        }

        (self.progress)(&format!("gate {}: {}, again to see if it is flaky", gate.name, gate.line()));
        let second = self.attempt(gate, workspace, commit, tree, relocked)?.result;
        if !second.outcome.is_pass() {
            return Ok(second);
        }
        Ok(GateResult {
            outcome: Outcome::Flaky,
            detail: format!("{}, then passed", first.result.detail),
            rewrote: second.rewrote,
            tests: second.tests,
            score: second.score,
            ..first.result
        })
    }

    /// Runs the gate once, and puts back any tracked file that it changed. It may change only lockfiles.
    fn attempt(
        &self,
        gate: &Gate,
        workspace: &Workspace,
        commit: &CommitId,
        tree: &TreeId,
        relocked: &mut Option<TreeId>,
    ) -> Result<Attempt> {
        let (mut result, finished) = self.execute(gate, workspace, tree)?;
        // A run that timed out or was killed is not worth a second one.
        let mut may_be_flaky = result.outcome == Outcome::Failed && finished.ending.code().is_some();

        let modified = workspace.modified_paths()?;
        if modified.is_empty() {
            return Ok(Attempt { result, may_be_flaky });
        }
        if !modified.iter().all(|path| is_lockfile(path)) {
            result.outcome = Outcome::Failed;
            result.detail = format!("it changed tracked files: {}", some_of(&modified, 5));
            may_be_flaky = false;
        } else if result.outcome.is_pass() {
            relocked.get_or_insert(workspace.tree_with(&modified)?);
            result.rewrote = modified;
        }
        workspace.fill(commit, tree)?;
        Ok(Attempt { result, may_be_flaky })
    }

    fn execute(&self, gate: &Gate, workspace: &Workspace, tree: &TreeId) -> Result<(GateResult, Finished)> {
        junit::remove_reports(gate, workspace)?;
        let mut reader = OutputReader::default();
        let finished = workspace.run(gate, |line| reader.read(line))?;

        let (outcome, detail) = outcome_of(gate, &finished, &reader.score);
        let failures = if outcome == Outcome::Failed { reader.failures(self.redactor) } else { Failures::default() };
        let census = junit::census(gate, workspace)?.or(reader.tests.finish());
        cache::Entry::new(self.pool, gate, tree).write_census(&census)?;

        let mut result = self.result(gate, tree, outcome, &detail, Some(&finished))?;
        result.failures = failures;
        result.tests = census.map(|census| census.ran);
        if gate.min_should.is_some() {
            result.score = Some(reader.score);
        }
        Ok((result, finished))
    }

    /// The turn lasts as long as the returned lock.
    fn wait_for_turn_if_exclusive(&self, gate: &Gate) -> Result<Option<Lock>> {
        if !gate.exclusive {
            return Ok(None);
        }
        loop {
            if let Some(turn) = Lock::attempt(&self.pool.repo.lock_path(&format!("gate-{}", gate.name)))? {
                return Ok(Some(turn));
            }
            self.cancel.check()?;
            thread::sleep(TURN_POLL_INTERVAL);
        }
    }

    /// Makes the record of a run, without its secrets. `finished` is `None` if no process ran.
    pub fn result(
        &self,
        gate: &Gate,
        tree: &TreeId,
        outcome: Outcome,
        detail: &str,
        finished: Option<&Finished>,
    ) -> Result<GateResult> {
        let output = match finished {
            Some(run) if !outcome.is_pass() => Some(excerpt(self.redactor, &run.tail)),
            _ => None,
        };
        Ok(GateResult {
            command: clip(&gate.line(), 1000),
            detail: self.redactor.text(detail),
            excerpt: private_text::conceal(output.as_deref().unwrap_or_default())?,
            likeness: output.map(|text| Digest::of(without_digits(&text))),
            sandboxed: self.pool.is_sandboxed(),
            log: finished.map(|run| run.log.clone()),
            duration_ms: finished.map(|run| run.duration_ms).unwrap_or(0),
            ..GateResult::of(gate, self.pool.policy, tree, outcome, clock::now())
        })
    }
}

/// Returns the outcome of a run, and the words that explain it.
fn outcome_of(gate: &Gate, finished: &Finished, score: &Score) -> (Outcome, String) {
    let ending = &finished.ending;
    if ending.is_success() {
        if gate.min_should.is_some_and(|share| !score.reaches(share)) {
            return (Outcome::Failed, score.to_string());
        }
        return (Outcome::Passed, ending.to_string());
    }

    let shell_could_not_execute = ending.code().is_some_and(|code| CANNOT_EXECUTE.contains(&code));
    if matches!(ending, Ending::NotStarted(_)) || shell_could_not_execute {
        return (Outcome::CouldNotRun, finished.outcome());
    }
    (Outcome::Failed, finished.outcome())
}

/// Returns the tests that a gate ran on a tree.
///
/// The outer `None` means that it has not run there on this machine, and the inner that no runner was recognised.
pub fn census(pool: &Pool, gate: &Gate, tree: &TreeId) -> Option<Option<Census>> {
    cache::Entry::new(pool, gate, tree).read_census()
}

/// Returns the end of the output. It is cut after redaction, so that no part of a secret is left.
pub fn excerpt(redactor: &Redactor, output: &str) -> String {
    let text = redactor.text(output.trim());
    match text.char_indices().nth_back(EXCERPT_CHARS) {
        Some((start, _)) => text[start..].to_owned(),
        None => text,
    }
}
