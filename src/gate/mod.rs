//! Runs gates on a tree, in a workspace that no agent has touched.

mod cache;
mod census;
mod failures;
#[cfg(test)]
mod fuzz_tests;
mod reading;

use std::fs;

use census::Counter;
pub use census::{Census, bare_name};
use reading::OutputReader;

use crate::{
    error::Result,
    model::{
        base::{
            files::is_lockfile,
            ids::{CommitId, Digest, TreeId},
            text::{clip, some_of, without_digits},
        },
        evidence::gate_result::{GateResult, Outcome},
        terms::gate::Gate,
    },
    sys::{
        cancel::Cancel,
        clock, files,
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

/// Where a build tool leaves its JUnit reports, by a word in the gate's command. Gradle prints no count.
const USUAL_REPORTS: [(&str, &str); 2] =
    [("mvn", "**/target/surefire-reports/TEST-*.xml"), ("gradle", "**/build/test-results/**/TEST-*.xml")];

const MAX_REPORT_BYTES: u64 = 32 << 20;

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

pub type RemoteGateRunner<'a> = &'a dyn Fn(&Gate, &CommitId) -> Result<(GateResult, Option<Census>)>;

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
            if let Some(elsewhere) = self.elsewhere.filter(|_| gate.runs_on.is_some()) {
                // Others can use the workspace during the wait.
                prepared = None;
                let _turn = gate.exclusive.then(|| self.wait_for_turn(gate)).transpose()?;
                let (result, census) = elsewhere(gate, commit)?;
                entry.write_census(&census).and_then(|()| entry.write(&result))?;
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
            entry.write(&result)?;
            run.results.push(result);
        }
        Ok(run)
    }

    pub fn run_gate(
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
            let (mut result, finished) = self.run_once(gate, workspace, tree)?;
            let outcome = result.outcome;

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
                    let GateResult { rewrote, tests, score, .. } = result;
                    return Ok(GateResult { outcome: Outcome::Flaky, detail, rewrote, tests, score, ..first });
                }
                _ => return Ok(result),
            }
        }
    }

    fn run_once(&self, gate: &Gate, workspace: &Workspace, tree: &TreeId) -> Result<(GateResult, Finished)> {
        let usual = USUAL_REPORTS.iter().find(|(word, _)| gate.line().contains(word)).map(|(_, pattern)| *pattern);
        let reports = || gate.junit.as_deref().or(usual).map_or(Ok(Vec::new()), |pattern| workspace.outputs(pattern));
        // Another tree's reports would be counted with this one's.
        reports()?.iter().try_for_each(|stale| files::remove(stale))?;
        let mut reading = OutputReader::default();
        let finished = workspace.run(gate, |line| reading.read(line))?;
        let mut junit = Counter::default();
        let is_small =
            |path: &&std::path::PathBuf| path.metadata().is_ok_and(|m| m.is_file() && m.len() <= MAX_REPORT_BYTES);
        reports()?
            .iter()
            .filter(is_small)
            .filter_map(|path| fs::read_to_string(path).ok())
            .for_each(|xml| junit.read_junit(&xml));
        let census = junit.finish().or(reading.tests.finish());
        cache::Entry::new(self.pool, gate, tree).write_census(&census)?;

        let falls_short = gate.min_should.is_some_and(|share| !reading.score.reaches(share));
        let (outcome, detail) = match &finished.ending {
            ending if ending.is_success() && falls_short => (Outcome::Failed, reading.score.to_string()),
            ending if ending.is_success() => (Outcome::Passed, ending.to_string()),
            ending
                if matches!(ending, Ending::NotStarted(_))
                    || ending.code().is_some_and(|code| CANNOT_EXECUTE.contains(&code)) =>
            {
                (Outcome::CouldNotRun, finished.outcome())
            }
            _ => (Outcome::Failed, finished.outcome()),
        };
        let result = GateResult {
            failures: if outcome == Outcome::Failed {
                reading.failures.finish(self.redactor)
            } else {
                Default::default()
            },
            tests: census.map(|census| census.ran),
            score: gate.min_should.map(|_| reading.score),
            ..self.result(gate, tree, outcome, &detail, Some(&finished))?
        };
        Ok((result, finished))
    }

    fn wait_for_turn(&self, gate: &Gate) -> Result<Lock> {
        loop {
            if let Some(turn) = Lock::attempt(&self.pool.repo.lock_path(&format!("gate-{}", gate.name)))? {
                return Ok(turn);
            }
            self.cancel.check()?;
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
    }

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
            duration_ms: finished.map_or(0, |run| run.duration_ms),
            ..GateResult::of(gate, self.pool.policy, tree, outcome, clock::now())
        })
    }
}

/// The tests that a gate ran on a tree, if it has run there on this machine and its runner was recognised.
pub fn census(pool: &Pool, gate: &Gate, tree: &TreeId) -> Option<Option<Census>> {
    cache::Entry::new(pool, gate, tree).census()
}

/// The end of the output. It is cut after redaction, so that no part of a secret is left.
pub fn excerpt(redactor: &Redactor, output: &str) -> String {
    let text = redactor.text(output.trim());
    let start = text.char_indices().nth_back(EXCERPT_CHARS).map_or(0, |(start, _)| start);
    text[start..].to_owned()
}
