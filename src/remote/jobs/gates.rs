//! A gate with `runs_on`, run as a job. Its id follows from its work, which is how a restart finds it again.

use serde_json::json;

use super::{Address, JobClient, Queue, RemoteJob, Step, request::JobRequest, spec::Work, state::JobStatus};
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

pub fn run(
    pool: &Pool,
    policy: &JobsPolicy,
    gate: &Gate,
    commit: &CommitId,
    watch: Watch,
) -> Result<(GateResult, Option<Census>)> {
    let repo = pool.repo;
    let allowed = allowed_keys(repo, policy, gate)?;
    let client = JobClient { queue: Queue::new(repo, Address::of(None, policy, Some(repo))?), policy, watch };
    let store = Location::store(None, policy, Some(repo))?;
    let request = JobRequest {
        command: gate.argv(),
        class: gate.runs_on,
        inputs: gate.inputs.clone(),
        outputs: gate.outputs.clone(),
        resources: gate.resources,
        pass_env: [confinement::variables::named_in(&gate.argv()), gate.pass_env.clone()]
            .concat()
            .into_iter()
            .filter(|name| !name.is_empty())
            .collect(),
        timeout: Some(gate.timeout),
        retries: gate.retries,
        ..JobRequest::default()
    };
    // Those name files of this machine. `copy` is a part of the gate's definition, and a worker copies nothing.
    let workspace =
        WorkspacePolicy { read_only: Vec::new(), writable: Vec::new(), readable: Vec::new(), ..pool.policy.clone() };
    let work = Work { gate: Some(gate.clone()), ..client.work(request, commit, &store, workspace)? };
    let mut job = find_or_submit(&client, pool, gate, commit, &work)?;
    client.wait(&mut job, Some(policy.wait.unwrap_or(DEFAULT_WAIT))).inspect_err(|error| {
        if error.cause == Cause::Cancelled {
            (watch.notice)(&format!("job {0} goes on without you; `git autopilot job cancel {0}` ends it", job.id()));
        }
    })?;
    let verdict = read_verdict(&job, &allowed, gate, pool.policy);
    // The verdict stands without the log, which is only for people to read.
    if let Some(log) = job.state.attempts.last().and_then(|attempt| client.log(attempt, &store).ok()?) {
        if let Ok((result, _)) = &verdict {
            let end = plain(&log[log.len().saturating_sub(END_OF_LOG_BYTES)..]);
            private_text::keep_as(&result.excerpt, &gate::excerpt(&Redactor::of_shapes(), &end))?;
        }
        files::write(&log_path(&pool.state_dir, &Digest::of(&log)), log)?;
    }
    client.queue.update(&mut job, |job| Step::of(job, "Collect", |state| state.collected = true))?;
    verdict
}

/// The keys whose word counts: those that the policy lists or, with no list, the user's own.
pub fn allowed_keys(repo: &Repo, policy: &JobsPolicy, gate: &Gate) -> Result<Vec<Fingerprint>> {
    let allowed = match &policy.worker_keys {
        Some(listed) => listed.clone(),
        None => Vec::from_iter(repo.signer()?.map(|signer| signer.fingerprint()).transpose()?),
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

/// A job whose end nobody has read yet is the one that an earlier run left.
fn find_or_submit(client: &JobClient, pool: &Pool, gate: &Gate, commit: &CommitId, work: &Work) -> Result<RemoteJob> {
    // Workers that declined an unsigned job should get a signed one once there is a key.
    let key = pool.repo.signer()?.map(|signer| signer.fingerprint()).transpose()?;
    let digest = Digest::of(json!([work, key]).to_string());
    let prefix = format!("{}-{}-", &gate.name[..gate.name.len().min(40)], short(&digest));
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

/// A job that ended with no verdict is a fault of the harness, and says nothing of the tree.
fn read_verdict(
    job: &RemoteJob,
    allowed: &[Fingerprint],
    gate: &Gate,
    workspace: &WorkspacePolicy,
) -> Result<(GateResult, Option<Census>)> {
    let (id, work) = (job.id(), &job.spec.work);
    let fault = |what: String| Error::environment(format!("gate {}: job {id} {what}", gate.name));
    let is_for_it = |result: &&GateResult| result.gate == gate.name && result.tree == work.tree;
    let Some((report, result)) =
        job.report.as_ref().and_then(|report| Some((report, report.gate.as_ref().filter(is_for_it)?)))
    else {
        return Err(fault(format!("gave no verdict: {}", job.state.detail))
            .hint(format!("read `git autopilot job status {id}`; running this again submits a new job")));
    };
    let worker_key = report.signer();
    if !worker_key.as_ref().is_ok_and(|key| allowed.contains(key)) {
        let why = worker_key.map_or_else(str::to_owned, |key| format!("its key, {key}, is not in jobs.worker_keys"));
        return Err(fault(format!("has a result from {} that does not count: {why}", report.worker))
            .hint("give the worker a listed key with `git config --global autopilot.signingKey FILE`"));
    }
    let signature = result.remote.as_ref().and_then(|remote| remote.signature.as_ref());
    let signed_by = signature.and_then(|signature| sign::signed_by(signature, result.as_its_worker_signs().as_bytes()));
    if signed_by != worker_key.ok() || result.definition != gate.definition(workspace) {
        return Err(fault(format!("has a result that {} did not sign for this very gate", report.worker))
            .hint("upgrade git-autopilot on that worker"));
    }
    Ok((result.clone(), report.census.clone()))
}
