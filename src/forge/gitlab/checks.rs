//! The jobs of a merge request's pipeline, of its child pipelines, and what other services posted to it.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::{
    forge::{Check, CheckState, ForgeResult, api::Api, pipelines::jobs_and_unexplained},
    model::base::ids::CommitId,
};

/// GitLab nests child pipelines no deeper.
const MAX_DEPTH: usize = 2;

/// A job that failed for one of these reasons never got to judge the code.
const FAULTS_OF_THE_RUNNER: [&str; 3] = ["runner_system_failure", "stuck_or_timeout_failure", "scheduler_failure"];

#[derive(Deserialize)]
pub struct PipelineReply {
    id: u64,
    project_id: u64,
    sha: CommitId,
    #[serde(rename = "ref")]
    ref_name: Option<String>,
    status: String,
    web_url: Option<String>,
    yaml_errors: Option<String>,
}

/// A job, a job that starts another pipeline, or a status from another service.
#[derive(Deserialize)]
struct JobReply {
    id: u64,
    name: String,
    status: String,
    #[serde(default)]
    allow_failure: bool,
    failure_reason: Option<String>,
    description: Option<String>,
    web_url: Option<String>,
    target_url: Option<String>,
    pipeline_id: Option<u64>,
    downstream_pipeline: Option<PipelineReply>,
}

/// Lists the checks on `head`. After a push, GitLab goes on naming the earlier pipeline until there is a new one.
pub fn of_head(api: &Api, pipeline: &PipelineReply, head: &CommitId) -> ForgeResult<Vec<Check>> {
    if !is_for(api, pipeline, head)? {
        return Ok(Vec::new());
    }
    of_pipeline(api, pipeline, 0)
}

/// A pipeline for merged results runs on a commit of its own, which has the head as a parent.
fn is_for(api: &Api, pipeline: &PipelineReply, head: &CommitId) -> ForgeResult<bool> {
    #[derive(Deserialize)]
    struct CommitReply {
        parent_ids: Vec<CommitId>,
    }

    if pipeline.sha == *head {
        return Ok(true);
    }
    let ref_name = pipeline.ref_name.as_deref().unwrap_or_default();
    if !ref_name.starts_with("refs/merge-requests/") || ref_name.ends_with("/head") {
        return Ok(false);
    }
    let commit: CommitReply =
        api.get(&format!("projects/{}/repository/commits/{}", pipeline.project_id, pipeline.sha))?;
    Ok(commit.parent_ids.contains(head))
}

fn of_pipeline(api: &Api, pipeline: &PipelineReply, depth: usize) -> ForgeResult<Vec<Check>> {
    let project = format!("projects/{}", pipeline.project_id);
    let jobs: Vec<JobReply> = api.list(&format!("{project}/pipelines/{}/jobs", pipeline.id))?;
    let bridges: Vec<JobReply> = api.list(&format!("{project}/pipelines/{}/bridges", pipeline.id))?;

    let mut checks = Vec::new();
    for job in &jobs {
        checks.push(Check { job: Some(job.id), ..check_of_job(job, pipeline) });
    }
    for bridge in &bridges {
        checks.extend(of_bridge(api, bridge, pipeline, depth)?);
    }
    if depth == 0 {
        // This route has the jobs again, and is the only one that has other services' statuses.
        let known: BTreeSet<&str> = jobs.iter().chain(&bridges).map(|job| job.name.as_str()).collect();
        let path = format!("{project}/repository/commits/{}/statuses?pipeline_id={}", pipeline.sha, pipeline.id);
        for status in api.list::<JobReply>(&path)? {
            if !known.contains(status.name.as_str()) && status.pipeline_id.is_none_or(|id| id == pipeline.id) {
                checks.push(check_of_job(&status, pipeline));
            }
        }
    }

    let whole = Check {
        name: "pipeline".into(),
        run: format!("pipeline-{}", pipeline.id),
        state: state_of(&pipeline.status),
        summary: pipeline.yaml_errors.clone().unwrap_or_default(),
        url: pipeline.web_url.clone(),
        job: None,
    };
    Ok(jobs_and_unexplained(whole, checks))
}

/// Gives a child pipeline's jobs in place of the job that started it, since only they have logs.
fn of_bridge(api: &Api, bridge: &JobReply, parent: &PipelineReply, depth: usize) -> ForgeResult<Vec<Check>> {
    let own_check = check_of_job(bridge, parent);
    let Some(child) = &bridge.downstream_pipeline else { return Ok(vec![own_check]) };
    if child.project_id != parent.project_id || bridge.allow_failure || depth == MAX_DEPTH {
        return Ok(vec![own_check]);
    }
    let mut checks = of_pipeline(api, child, depth + 1)?;
    for check in &mut checks {
        check.name = format!("{} / {}", bridge.name, check.name);
    }
    Ok(jobs_and_unexplained(own_check, checks))
}

fn state_of(status: &str) -> CheckState {
    match status {
        "success" => CheckState::Passed,
        "failed" => CheckState::Failed,
        "canceled" => CheckState::Cancelled,
        "skipped" => CheckState::Skipped,
        "manual" => CheckState::WaitsForPerson,
        _ => CheckState::Pending,
    }
}

fn check_of_job(job: &JobReply, pipeline: &PipelineReply) -> Check {
    let reason = job.failure_reason.as_deref().unwrap_or_default();
    let state = match state_of(&job.status) {
        CheckState::Failed | CheckState::Cancelled | CheckState::WaitsForPerson if job.allow_failure => {
            CheckState::Skipped
        }
        CheckState::Failed if FAULTS_OF_THE_RUNNER.contains(&reason) => CheckState::Cancelled,
        // It comes after a job that a person has to start.
        CheckState::Pending if job.status == "created" && pipeline.status == "manual" => CheckState::WaitsForPerson,
        state => state,
    };
    Check {
        name: job.name.clone(),
        run: format!("job-{}", job.id),
        state,
        summary: job.description.clone().unwrap_or_else(|| reason.replace('_', " ")),
        url: job.web_url.clone().or(job.target_url.clone()),
        job: None,
    }
}
