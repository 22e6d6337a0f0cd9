//! A gate with `runs_on`, run as a job. Its id follows from its work, which is how a restart finds it again.

use serde_json::json;

use super::{
    Address, JobChange, JobClient, Queue, RemoteJob, Signed,
    request::JobRequest,
    spec::{JobResult, Work},
    state::JobStatus,
};
use crate::{
    error::{Cause, Error, Result},
    gate::{self, Census},
    model::{
        base::{
            ids::{CommitId, Digest, Fingerprint, JobId, short},
            text::plain,
            time::Period,
        },
        evidence::gate_result::GateResult,
        terms::{
            gate::Gate,
            policy::WorkspacePolicy,
            remote::{JobRunner, JobsPolicy},
        },
    },
    remote::{Watch, location::Location},
    sys::{files, git::Repo, private_text, redact::Redactor, sign},
    workspace::{Pool, confinement, log_path},
};

const END_OF_LOG_BYTES: usize = 16 << 10;
const DEFAULT_WAIT: Period = Period::minutes(12 * 60);

/// Runs a gate on a worker, and returns the result that the worker signed.
pub fn run(
    pool: &Pool,
    policy: &JobsPolicy,
    gate: &Gate,
    commit: &CommitId,
    watch: Watch,
) -> Result<(GateResult, Option<Census>)> {
    let repo = pool.repo;
    let allowed = allowed_keys(repo, policy, gate)?;
    let address = Address::of(None, policy, Some(repo))?;
    let client = JobClient { queue: Queue::new(repo, address), policy, watch };
    let store = Location::store(None, policy, Some(repo))?;

    // These three lists name files of this machine. `copy` does too, but stays, since it is a part of the gate's
    // definition. A worker copies nothing.
    let workspace =
        WorkspacePolicy { read_only: Vec::new(), writable: Vec::new(), readable: Vec::new(), ..pool.policy.clone() };
    let mut work = client.work(request_for(gate), commit, &store, workspace)?;
    work.gate = Some(gate.clone());

    let mut job = find_or_submit(&client, pool, gate, commit, &work)?;
    if let Err(error) = client.wait(&mut job, Some(policy.wait.unwrap_or(DEFAULT_WAIT))) {
        if error.cause == Cause::Cancelled {
            (watch.notice)(&format!("job {0} goes on without you; `git autopilot job cancel {0}` ends it", job.id()));
        }
        return Err(error);
    }
    let verdict = read_verdict(&job, &allowed, gate, pool.policy);

    // The verdict stands without the log, which is only for people to read.
    if let Some(attempt) = job.state.attempts.last()
        && let Ok(Some(log)) = client.log(attempt, &store)
    {
        if let Ok((result, _)) = &verdict {
            keep_excerpt(result, &log)?;
        }
        files::write(&log_path(&pool.state_dir, &Digest::of(&log)), log)?;
    }
    client.queue.update(&mut job, |job| JobChange::of(job, "Collect", |state| state.collected = true))?;
    verdict
}

fn request_for(gate: &Gate) -> JobRequest {
    let mut pass_env = confinement::variables::named_in(&gate.argv());
    pass_env.extend_from_slice(&gate.pass_env);
    pass_env.retain(|name| !name.is_empty());
    JobRequest {
        command: gate.argv(),
        class: gate.runs_on,
        inputs: gate.inputs.clone(),
        outputs: gate.outputs.clone(),
        resources: gate.resources,
        pass_env,
        timeout: Some(gate.timeout),
        retries: gate.retries,
        ..JobRequest::default()
    }
}

/// Makes the result's excerpt readable on this machine. The result holds only a mark that the worker made.
fn keep_excerpt(result: &GateResult, log: &[u8]) -> Result<()> {
    let end_of_log = plain(&log[log.len().saturating_sub(END_OF_LOG_BYTES)..]);
    private_text::keep_as(&result.excerpt, &gate::excerpt(&Redactor::of_shapes(), &end_of_log))
}

/// Returns the keys whose results count: those that the policy lists or, with no list, the user's own.
pub fn allowed_keys(repo: &Repo, policy: &JobsPolicy, gate: &Gate) -> Result<Vec<Fingerprint>> {
    let allowed = match &policy.worker_keys {
        Some(listed) => listed.clone(),
        None => repo.signing_fingerprint()?.into_iter().collect(),
    };
    if allowed.is_empty() {
        let message = format!("gate {} runs on a worker, and no key is named whose results count", gate.name);
        return Err(Error::usage(message).hint(
            "give the worker a key with `git config --global autopilot.signingKey FILE` on its machine, \
             and list that key's fingerprint in jobs.worker_keys",
        ));
    }
    Ok(allowed)
}

/// Returns the job that an earlier run left for this work, or else submits a new one.
/// A job counts as left if nobody has read how it ended.
fn find_or_submit(client: &JobClient, pool: &Pool, gate: &Gate, commit: &CommitId, work: &Work) -> Result<RemoteJob> {
    // Workers that declined an unsigned job should get a signed one once there is a key.
    let key = pool.repo.signing_fingerprint()?;
    let digest = Digest::of(json!([work, key]).to_string());
    let start_of_name = &gate.name[..gate.name.len().min(40)];
    let prefix = format!("{start_of_name}-{}-", short(&digest));

    for number in 1..100_000 {
        let id: JobId = format!("{prefix}{number}").parse().map_err(Error::environment)?;
        let job = match client.queue.look_for(&id)? {
            Some(job) => job,
            None => {
                pool.check_deadline(gate.timeout)?;
                match client.submit(id.clone(), commit, work.clone())? {
                    Some(job) => return Ok(job),
                    None => client.queue.job(&id)?,
                }
            }
        };

        let is_ours = job.spec.work == *work && job.spec.signer().ok() == key;
        if is_ours && !job.state.collected && job.state.status != JobStatus::Cancelled {
            if work.runner == JobRunner::Slurm {
                client.cluster(&job)?.prepare(&job.spec, client.policy)?;
            }
            (client.watch.notice)(&format!("gate {} has found its job again: {id}", gate.name));
            return Ok(job);
        }
    }
    Err(Error::environment(format!("the ids that start with {prefix} are used up")))
}

/// Returns the gate's result, if an allowed worker signed it for exactly this gate and tree.
/// A job that ended with no such result is a fault of the harness, and says nothing of the tree.
fn read_verdict(
    job: &RemoteJob,
    allowed: &[Fingerprint],
    gate: &Gate,
    workspace: &WorkspacePolicy,
) -> Result<(GateResult, Option<Census>)> {
    let Some(report) = &job.report else { return Err(no_verdict(job, gate)) };
    let Some(result) = &report.gate else { return Err(no_verdict(job, gate)) };
    if result.gate != gate.name || result.tree != job.spec.work.tree {
        return Err(no_verdict(job, gate));
    }

    let worker = &report.worker;
    let worker_key = allowed_signer_of(report, allowed).map_err(|reason| {
        job_fault(job, gate, &format!("has a result from {worker} that does not count: {reason}"))
            .hint("give the worker a listed key with `git config --global autopilot.signingKey FILE`")
    })?;
    if signer_of_result(result) != Some(worker_key) || result.definition != gate.definition(workspace) {
        return Err(job_fault(job, gate, &format!("has a result that {worker} did not sign for this very gate"))
            .hint("upgrade git-autopilot on that worker"));
    }
    Ok((result.clone(), report.census.clone()))
}

/// Returns the key that signed a report, or the reason why the report does not count.
fn allowed_signer_of(report: &Signed<JobResult>, allowed: &[Fingerprint]) -> Result<Fingerprint, String> {
    let key = report.signer()?;
    if !allowed.contains(&key) {
        return Err(format!("its key, {key}, is not in jobs.worker_keys"));
    }
    Ok(key)
}

fn signer_of_result(result: &GateResult) -> Option<Fingerprint> {
    let signature = result.remote.as_ref()?.signature.as_ref()?;
    sign::signed_by(signature, result.as_its_worker_signs().as_bytes())
}

fn no_verdict(job: &RemoteJob, gate: &Gate) -> Error {
    job_fault(job, gate, &format!("gave no verdict: {}", job.state.detail))
        .hint(format!("read `git autopilot job status {}`; running this again submits a new job", job.id()))
}

fn job_fault(job: &RemoteJob, gate: &Gate, problem: &str) -> Error {
    Error::environment(format!("gate {}: job {} {problem}", gate.name, job.id()))
}
