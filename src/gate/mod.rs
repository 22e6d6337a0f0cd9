//! Runs gates on a tree, in a workspace that no agent has touched.

mod cache;
mod failures;

use crate::{
    error::Result,
    model::{
        files::is_lockfile,
        gate::{Gate, GateResult, Outcome},
        ids::{CommitId, TreeId},
        text::{clip, some_of},
    },
    sys::{
        clock,
        lock::Lock,
        process::{Ending, Finished},
        redact::Redactor,
    },
    workspace::{Pool, Use, Workspace},
};

const EXCERPT_CHARS: usize = 4000;

/// The shell's statuses for a command that is not executable, and one that is not found.
const CANNOT_EXECUTE: [i32; 2] = [126, 127];

pub struct Runner<'a> {
    pub pool: &'a Pool<'a>,
    pub redactor: &'a Redactor,
    pub progress: &'a dyn Fn(&str),
    /// Whether a pass that this machine has seen on the same tree is enough.
    pub use_cache: bool,
}

#[derive(Default)]
pub struct Run {
    pub results: Vec<GateResult>,
    /// The tree with the lockfiles that passing gates rewrote.
    pub relocked: Option<TreeId>,
}

impl Runner<'_> {
    /// Runs every gate, even after one fails, so that a correction can address them all.
    pub fn run<'g>(&self, gates: impl IntoIterator<Item = &'g Gate>, commit: &CommitId) -> Result<Run> {
        let tree = self.pool.repo.tree_of(commit)?;
        let mut run = Run::default();
        let mut prepared = None;
        for gate in gates {
            let entry = cache::Entry::new(self.pool, gate, &tree);
            if let Some(pass) = entry.read().filter(|_| self.use_cache) {
                run.results.push(pass);
                continue;
            }
            let (workspace, setup_failure) = match &prepared {
                Some(prepared) => prepared,
                None => {
                    let workspace = self.pool.take(Use::Gate)?;
                    let failure = workspace.prepare(commit, &tree, self.progress)?;
                    prepared.insert((workspace, failure))
                }
            };
            let result = match setup_failure {
                Some(failure) => self.result(gate, &tree, Outcome::CouldNotRun, failure.describe(), &failure.finished),
                None => self.run_gate(gate, workspace, commit, &tree, &mut run.relocked)?,
            };
            entry.write(&result)?;
            run.results.push(result);
        }
        Ok(run)
    }

    fn run_gate(
        &self,
        gate: &Gate,
        workspace: &Workspace,
        commit: &CommitId,
        tree: &TreeId,
        relocked: &mut Option<TreeId>,
    ) -> Result<GateResult> {
        let _turn = gate.exclusive.then(|| self.wait_for_turn(gate)).transpose()?;
        let mut first_failure: Option<GateResult> = None;
        loop {
            let again = if first_failure.is_some() { ", again to see if it is flaky" } else { "" };
            (self.progress)(&format!("gate {}: {}{again}", gate.name, gate.line()));
            let mut failures = failures::Collector::default();
            let finished = workspace.run(&gate.argv(), &gate.env, gate.timeout, |line| failures.read(line))?;
            let outcome = match &finished.ending {
                ending if ending.is_success() => Outcome::Passed,
                Ending::NotStarted(_) => Outcome::CouldNotRun,
                ending if ending.code().is_some_and(|code| CANNOT_EXECUTE.contains(&code)) => Outcome::CouldNotRun,
                _ => Outcome::Failed,
            };
            let mut result = self.result(gate, tree, outcome, finished.ending.to_string(), &finished);
            if outcome == Outcome::Failed {
                result.failures = failures.finish(self.redactor);
            }

            let modified = workspace.modified_paths()?;
            let tampered = !modified.iter().all(|path| is_lockfile(path));
            if tampered {
                result.outcome = Outcome::Failed;
                result.detail = format!("it changed tracked files: {}", some_of(&modified, 5));
            } else if !modified.is_empty() && outcome.is_pass() {
                *relocked = relocked.take().or(Some(workspace.tree_with(&modified)?));
                result.rewrote = modified.clone();
            }
            if !modified.is_empty() {
                workspace.fill(commit, tree)?;
            }

            let worth_repeating = result.outcome == Outcome::Failed && !tampered && finished.ending.code().is_some();
            match first_failure {
                None if worth_repeating => first_failure = Some(result),
                Some(first) if result.outcome.is_pass() => {
                    let detail = format!("{}, then passed", first.detail);
                    return Ok(GateResult { outcome: Outcome::Flaky, detail, rewrote: result.rewrote, ..first });
                }
                _ => return Ok(result),
            }
        }
    }

    fn wait_for_turn(&self, gate: &Gate) -> Result<Lock> {
        loop {
            if let Some(turn) = Lock::attempt(&self.pool.repo.lock_path(&format!("gate-{}", gate.name)))? {
                return Ok(turn);
            }
            self.pool.cancel.check()?;
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
    }

    fn result(&self, gate: &Gate, tree: &TreeId, outcome: Outcome, detail: String, finished: &Finished) -> GateResult {
        GateResult {
            gate: gate.name.clone(),
            command: clip(&self.redactor.text(&gate.line()), 1000),
            definition: gate.definition(self.pool.policy),
            tree: tree.clone(),
            outcome,
            detail: self.redactor.text(&detail),
            excerpt: if outcome.is_pass() { String::new() } else { excerpt(self.redactor, finished) },
            failures: Default::default(),
            rewrote: Vec::new(),
            log: Some(finished.log.clone()),
            at: clock::now(),
            duration_ms: finished.duration_ms,
        }
    }
}

/// The end of the output. It is cut after redaction, so that no part of a secret is left.
pub fn excerpt(redactor: &Redactor, finished: &Finished) -> String {
    let text = redactor.text(finished.tail.trim());
    let start = text.char_indices().nth_back(EXCERPT_CHARS).map_or(0, |(start, _)| start);
    text[start..].to_owned()
}
