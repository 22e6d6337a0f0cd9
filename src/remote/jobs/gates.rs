//! A gate with `runs_on`, run as a job. Its id follows from its work, which is how a restart finds it again.

use serde_json::json;

use super::{Address, Desk, Job, Queue, Step, request::Request, spec::Work, state::JobStatus};
use crate::{
    error::{Error, Exit, Result},
    gate::Census,
    model::{
        gate::Gate,
        gate_result::GateResult,
        ids::{CommitId, Digest, JobId, short},
        policy::WorkspacePolicy,
        remote::{JobRunner, JobsPolicy, RemoteRun},
        time::Period,
    },
    remote::{Watch, location::Location},
    sys::files,
    workspace::{Pool, confinement, log_path},
};

const DEFAULT_WAIT: Period = Period::minutes(12 * 60);

pub fn run(
    pool: &Pool,
    policy: &JobsPolicy,
    gate: &Gate,
    commit: &CommitId,
    watch: Watch,
) -> Result<(GateResult, Option<Census>)> {
    let repo = pool.repo;
    let desk = Desk { queue: Queue::new(repo, Address::of(None, policy, Some(repo))?), policy, watch };
    let store = Location::store(None, policy, Some(repo))?;
    let request = Request {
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
        ..Request::default()
    };
    // Those name files of this machine.
    let workspace = WorkspacePolicy { copy: Vec::new(), read_only: Vec::new(), ..pool.policy.clone() };
    let work = Work { gate: Some(gate.clone()), ..desk.work(request, commit, &store, workspace)? };
    let mut job = find_or_submit(&desk, pool, gate, commit, &work)?;
    desk.wait(&mut job, Some(policy.wait.unwrap_or(DEFAULT_WAIT))).inspect_err(|error| {
        if error.kind == Exit::Interrupted {
            (watch.notice)(&format!("job {0} goes on without you; `git autopilot job cancel {0}` ends it", job.id()));
        }
    })?;
    let verdict = read_verdict(&job, policy, gate, pool.policy);
    // The verdict stands without the log, which is only for people to read.
    if let Some(log) = job.state.attempts.last().and_then(|attempt| desk.log(attempt, &store).ok()?) {
        files::write(&log_path(&pool.state_dir, &Digest::of(&log)), log)?;
    }
    desk.queue.update(&mut job, |job| Step::of(job, "Collect", |state| state.collected = true))?;
    verdict
}

/// A job whose end nobody has read yet is the one that an earlier run left.
fn find_or_submit(desk: &Desk, pool: &Pool, gate: &Gate, commit: &CommitId, work: &Work) -> Result<Job> {
    // Workers that declined an unsigned job should get a signed one once there is a key.
    let key = pool.repo.signer()?.map(|signer| signer.fingerprint()).transpose()?;
    let digest = Digest::of(json!([work, key]).to_string());
    let prefix = format!("{}-{}-", &gate.name[..gate.name.len().min(40)], short(&digest));
    for number in 1..100_000 {
        let id: JobId = format!("{prefix}{number}").parse().map_err(Error::environment)?;
        let job = match desk.queue.look_for(&id)? {
            Some(job) => job,
            None => {
                pool.check_deadline(gate.timeout)?;
                match desk.submit(id.clone(), commit, work.clone())? {
                    Some(job) => return Ok(job),
                    None => desk.queue.job(&id)?,
                }
            }
        };
        let is_ours = job.spec.work == *work && job.spec.signer().ok() == key;
        if is_ours && !job.state.collected && job.state.status != JobStatus::Cancelled {
            if work.runner == JobRunner::Slurm {
                desk.cluster(&job)?.prepare(&job.spec, desk.policy)?;
            }
            (desk.watch.notice)(&format!("gate {} has found its job again: {id}", gate.name));
            return Ok(job);
        }
    }
    Err(Error::environment(format!("the ids that start with {prefix} are used up")))
}

/// A job that ended with no verdict is a fault of the harness, and says nothing of the tree.
fn read_verdict(
    job: &Job,
    policy: &JobsPolicy,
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
    if let Some(allowed) = &policy.worker_keys
        && !worker_key.as_ref().is_ok_and(|key| allowed.contains(key))
    {
        let why = worker_key.map_or_else(str::to_owned, |key| format!("its key, {key}, is not in jobs.worker_keys"));
        return Err(fault(format!("has a result from {} that does not count: {why}", report.worker))
            .hint("give the worker a listed key with `git config --global autopilot.signingKey FILE`"));
    }
    let remote = RemoteRun {
        job: id.clone(),
        class: work.class,
        worker: report.worker.clone(),
        worker_key: worker_key.ok(),
        token: report.token,
        inputs: work.inputs.clone(),
        outputs: report.outputs.clone(),
    };
    Ok((
        GateResult { definition: gate.definition(workspace), remote: Some(remote), ..result.clone() },
        report.census.clone(),
    ))
}
