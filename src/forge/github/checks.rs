//! A commit's checks, which GitHub keeps in three places: check runs, workflow runs and statuses.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use crate::{
    forge::{
        Check, CheckState, ForgeFailureKind, ForgeResult, failure::unless, pipelines::jobs_and_unexplained,
        shared_routes::SharedRoutes,
    },
    model::base::{ids::CommitId, text::clip},
};

const MAX_SUMMARY_CHARACTERS: usize = 4000;

#[derive(Deserialize)]
struct CheckRunReply {
    id: u64,
    name: String,
    status: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    output: Option<OutputReply>,
    check_suite: Option<SuiteReply>,
    app: Option<AppReply>,
}

#[derive(Deserialize)]
struct OutputReply {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
}

#[derive(Deserialize)]
struct SuiteReply {
    id: u64,
}

#[derive(Deserialize)]
struct AppReply {
    slug: Option<String>,
}

#[derive(Deserialize)]
struct WorkflowRunReply {
    id: u64,
    workflow_id: u64,
    check_suite_id: Option<u64>,
    run_attempt: Option<u64>,
    /// The workflow's file. Its `name` may differ from run to run.
    path: String,
    event: String,
    status: Option<String>,
    conclusion: Option<String>,
    html_url: String,
}

#[derive(Deserialize)]
struct StatusReply {
    id: u64,
    context: String,
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

pub fn of_commit(routes: &SharedRoutes, commit: &CommitId) -> ForgeResult<Vec<Check>> {
    let api = &routes.api;
    // Workflows are read first. One that ends meanwhile then shows as pending, and not as a failure without a job.
    let path = routes.route(&format!("actions/runs?head_sha={commit}"))?;
    // A server without Actions has no such route.
    let workflows = unless(ForgeFailureKind::NotFound, api.list_under(&path, Some("workflow_runs")))?;
    let path = routes.route(&format!("commits/{commit}/check-runs?filter=latest"))?;
    let check_runs = api.list_under(&path, Some("check_runs"))?;
    let path = routes.route(&format!("commits/{commit}/status"))?;
    let statuses: Vec<StatusReply> = api.list_under(&path, Some("statuses"))?;

    let mut checks = by_workflow(workflows.unwrap_or_default(), check_runs);
    checks.extend(statuses.into_iter().map(check_of_status));
    Ok(checks)
}

/// A workflow may run again on one commit, as when a draft ends. Only its latest run for each event counts.
fn by_workflow(workflows: Vec<WorkflowRunReply>, mut check_runs: Vec<CheckRunReply>) -> Vec<Check> {
    let mut latest_runs = BTreeMap::new();
    for workflow in &workflows {
        let latest = latest_runs.entry((workflow.workflow_id, workflow.event.as_str())).or_insert(workflow.id);
        *latest = workflow.id.max(*latest);
    }

    let mut checks = Vec::new();
    for workflow in &workflows {
        let is_its_job = |run: &mut CheckRunReply| {
            run.check_suite.as_ref().is_some_and(|suite| Some(suite.id) == workflow.check_suite_id)
        };
        let own_runs: Vec<CheckRunReply> = check_runs.extract_if(.., is_its_job).collect();
        if latest_runs[&(workflow.workflow_id, workflow.event.as_str())] != workflow.id {
            continue;
        }
        let mut jobs: Vec<Check> = own_runs.into_iter().map(check_of_run).collect();
        for job in &mut jobs {
            job.name = format!("{} / {} ({})", file_of(workflow), job.name, workflow.event);
        }
        checks.extend(jobs_and_unexplained(check_of_workflow(workflow), jobs));
    }
    checks.extend(check_runs.into_iter().map(check_of_run));
    checks
}

fn file_of(workflow: &WorkflowRunReply) -> &str {
    workflow.path.rsplit('/').next().unwrap_or_default()
}

fn state_of(status: &str, conclusion: Option<&str>) -> CheckState {
    match (status, conclusion) {
        ("waiting" | "action_required", _) | ("completed", Some("action_required")) => CheckState::WaitsForPerson,
        ("completed", Some("success")) => CheckState::Passed,
        ("completed", Some("failure" | "timed_out" | "startup_failure")) => CheckState::Failed,
        ("completed", Some("skipped" | "neutral" | "stale")) => CheckState::Skipped,
        ("completed", Some("cancelled")) => CheckState::Cancelled,
        _ => CheckState::Pending,
    }
}

fn check_of_run(run: CheckRunReply) -> Check {
    let mut paragraphs = Vec::new();
    if let Some(output) = run.output {
        paragraphs.extend([output.title, output.summary, output.text].into_iter().flatten());
    }
    let is_a_job = run.app.is_some_and(|app| app.slug.as_deref() == Some("github-actions"));
    Check {
        name: run.name,
        run: format!("check-{}", run.id),
        state: state_of(&run.status, run.conclusion.as_deref()),
        summary: clip(paragraphs.join("\n").trim(), MAX_SUMMARY_CHARACTERS),
        url: run.html_url,
        // A job of Actions has the id of its check run.
        job: if is_a_job { Some(run.id) } else { None },
    }
}

fn check_of_workflow(workflow: &WorkflowRunReply) -> Check {
    let status = workflow.status.as_deref().unwrap_or_default();
    let state = state_of(status, workflow.conclusion.as_deref());
    let summary = match state {
        CheckState::Failed => format!("The workflow failed outside its jobs, as when {} is not valid.", workflow.path),
        _ => String::new(),
    };
    Check {
        name: format!("{} ({})", file_of(workflow), workflow.event),
        run: format!("workflow-{}-{}", workflow.id, workflow.run_attempt.unwrap_or(1)),
        state,
        summary,
        url: Some(workflow.html_url.clone()),
        job: None,
    }
}

fn check_of_status(status: StatusReply) -> Check {
    let state = match status.state.as_str() {
        "success" => CheckState::Passed,
        "failure" | "error" => CheckState::Failed,
        _ => CheckState::Pending,
    };
    let summary = status.description.unwrap_or_default();
    Check {
        name: status.context,
        run: format!("status-{}", status.id),
        state,
        summary,
        url: status.target_url,
        job: None,
    }
}

/// Runs again all the jobs of the workflow that did not pass, since GitHub takes no second request while one runs.
pub fn rerun(routes: &SharedRoutes, job: u64) -> ForgeResult<bool> {
    match request_rerun(routes, job) {
        Ok(()) => Ok(true),
        Err(failure) if failure.is_about_the_call() => Ok(false),
        Err(failure) => Err(failure),
    }
}

fn request_rerun(routes: &SharedRoutes, job: u64) -> ForgeResult<()> {
    #[derive(Deserialize)]
    struct JobReply {
        run_id: u64,
        run_attempt: Option<u64>,
    }

    let job_path = routes.route(&format!("actions/jobs/{job}"))?;
    let job: JobReply = routes.api.get(&job_path)?;
    let run_path = routes.route(&format!("actions/runs/{}", job.run_id))?;
    let workflow: WorkflowRunReply = routes.api.get(&run_path)?;
    let runs_again_already = workflow.run_attempt > job.run_attempt;
    if runs_again_already {
        return Ok(());
    }
    match routes.api.post(&format!("{run_path}/rerun-failed-jobs"), &json!({})) {
        // GitHub's manual does not promise that a cancelled job counts as a failed one.
        Err(failure) if failure.is_about_the_call() => routes.api.post(&format!("{job_path}/rerun"), &json!({})),
        result => result,
    }
}
