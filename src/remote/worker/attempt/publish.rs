//! The end of an attempt: its outputs and its log go to the store, and its result goes to the job.

use std::path::{Path, PathBuf};

use super::{AttemptOutcome, Run};
use crate::{
    error::{Cause, Result},
    model::{
        base::{ids::Key, text::clip},
        evidence::gate_result::Outcome,
        terms::remote::{Artifact, RemoteRun},
    },
    remote::{
        artifacts,
        jobs::{
            JobChange, Signed,
            spec::JobResult,
            state::{JobStatus, Phase, State},
        },
        worker::outputs,
    },
    sys::files,
};

const MAX_DETAIL_LENGTH: usize = 1000;

impl Run<'_> {
    /// Uploads the outputs, and lists them in the report. A failed job's outputs are kept too, since they often say
    /// why it failed. Stopping the worker does not cut this short.
    pub(super) fn upload_outputs(&self, mut report: JobResult, root: &Path) -> Result<JobResult> {
        self.lease.enter(Phase::Uploading);
        let work = &self.spec.work;
        let folder = self.spec.folder_of(&self.lease.attempt).join("outputs");
        let found = outputs::find(work, root)?;
        let watch = self.watch(&self.lease.lost);
        for path in &found.paths {
            let artifact = self.lease.retry_through_outage(|| {
                watch.cancel.check()?;
                artifacts::put(&self.store, &folder, root, path, work.packing, watch)
            })?;
            report.outputs.push(artifact);
        }

        if report.succeeded
            && let Some(problem) = found.problem
        {
            if let Some(result) = &mut report.gate {
                result.outcome = Outcome::Failed;
                result.detail = problem.clone();
            }
            report.succeeded = false;
            report.detail = problem;
        }
        Ok(report)
    }

    /// Stores the log. A failure is only reported, since a result is worth publishing without its log.
    pub(super) fn store_log(&self) {
        match self.upload_log() {
            Ok(log) => _ = self.lease.stored_log.set(log),
            Err(error) if error.cause == Cause::Cancelled => {}
            Err(error) => (self.worker.watch.notice)(&format!("the log was not stored: {error}")),
        }
    }

    fn upload_log(&self) -> Result<Artifact> {
        self.lease.lost.check()?;
        let name: Key = "log.txt".parse().expect("a plain name");
        let live_log = self.lease.live_log.get().map(PathBuf::as_path);
        let text = outputs::log(&self.state_dir().join("logs"), live_log, &self.worker.redactor);
        files::write(&self.directory.join(&*name), text)?;

        let folder = self.spec.folder_of(&self.lease.attempt);
        let watch = self.watch(&self.lease.lost);
        artifacts::put(&self.store, &folder, &self.directory, &name, self.spec.work.packing, watch)
    }

    /// Completes a gate's result with where it ran, and signs it. The submitter files it as it is.
    fn sign_gate_result(&self, mut report: JobResult) -> Result<JobResult> {
        let work = &self.spec.work;
        let Some(gate) = &work.gate else { return Ok(report) };
        let Some(result) = &mut report.gate else { return Ok(report) };
        result.log = self.lease.stored_log.get().map(|log| log.sha256.clone());
        result.definition = gate.definition(&work.workspace);

        let worker_key = match self.worker.signer {
            Some(signer) => Some(signer.fingerprint()?),
            None => None,
        };
        let mut remote = RemoteRun {
            job: self.spec.id.clone(),
            class: work.class,
            worker: report.worker.clone(),
            worker_key,
            token: report.token,
            inputs: work.inputs.clone(),
            outputs: report.outputs.clone(),
            signature: None,
        };
        // The signature covers where the gate ran, so that is filled in first.
        result.remote = Some(Box::new(remote.clone()));
        if let Some(signer) = self.worker.signer {
            remote.signature = Some(signer.sign(result.as_its_worker_signs().as_bytes())?);
        }
        result.remote = Some(Box::new(remote));
        Ok(report)
    }

    /// Writes the attempt's end to the job, and returns its outcome with a line of detail.
    /// A fault of this machine gives the job back. A fault of the job fails it, since every worker would meet it.
    pub(super) fn publish(&self, executed: Result<JobResult>) -> Result<(AttemptOutcome, String)> {
        let executed = executed.and_then(|report| self.sign_gate_result(report));
        let (outcome, detail) = match &executed {
            Ok(report) if report.succeeded => (AttemptOutcome::Succeeded, report.detail.clone()),
            Ok(report) => (AttemptOutcome::Failed, report.detail.clone()),
            Err(error) if error.cause == Cause::Cancelled => {
                (AttemptOutcome::Released, format!("{} was stopped", self.worker.id))
            }
            Err(error) if error.cause.is_environmental() => (AttemptOutcome::Released, error.message.clone()),
            Err(error) => (AttemptOutcome::Failed, error.message.clone()),
        };
        let detail = clip(&self.worker.redactor.text(&detail), MAX_DETAIL_LENGTH);
        let report = match executed {
            Ok(report) => Some(Signed::new(report, self.worker.signer)?),
            Err(_) => None,
        };

        let written = self
            .lease
            .retry_through_outage(|| self.lease.write(|state| self.final_change(state, outcome, &detail, &report)));
        match written {
            Ok(()) => return Ok((outcome, detail)),
            Err(error) if error.cause != Cause::Cancelled => return Err(error),
            Err(_lease_is_lost) => {}
        }

        let job = self.lease.job();
        if job.state.status == JobStatus::Cancelled {
            return Ok((AttemptOutcome::Fenced, job.state.detail));
        }
        // A push can land although its answer is lost.
        if let Some(published) = &job.report
            && let Some(ours) = &report
            && published.bytes == ours.bytes
        {
            return Ok((outcome, detail));
        }
        Ok((AttemptOutcome::Fenced, "it lost its lease, and published nothing".into()))
    }

    fn final_change(
        &self,
        mut state: State,
        outcome: AttemptOutcome,
        detail: &str,
        report: &Option<Signed<JobResult>>,
    ) -> JobChange {
        match outcome {
            AttemptOutcome::Succeeded => state.end(JobStatus::Succeeded, detail),
            AttemptOutcome::Failed => state.end(JobStatus::Failed, detail),
            AttemptOutcome::Released | AttemptOutcome::Fenced => state.interrupt(detail, self.spec.work.retries),
        }
        let subject = if report.is_some() { "Publish" } else { "Release" };
        JobChange { state, report: report.clone(), subject: subject.into() }
    }
}
