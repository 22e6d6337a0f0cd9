//! A commit's statuses, and the jobs of Gitea Actions behind them.

use serde::Deserialize;

use crate::{
    forge::{
        Check, CheckState, ForgeFailureKind, ForgeResult, api::encode, failure::unless, shared_routes::SharedRoutes,
    },
    model::base::ids::CommitId,
};

/// Gitea Actions posts a cancelled job as a failure, and a skipped one on some versions as a success.
const CANCELLED: &str = "Has been cancelled";
const SKIPPED: &str = "Has been skipped";

#[derive(Deserialize)]
struct StatusReply {
    id: u64,
    context: String,
    status: String,
    description: Option<String>,
    target_url: Option<String>,
}

#[derive(Deserialize)]
struct RunsReply {
    workflow_runs: Option<Vec<RunReply>>,
}

#[derive(Deserialize)]
struct RunReply {
    id: u64,
    html_url: String,
}

/// Forgejo gives a bare list.
#[derive(Deserialize)]
#[serde(untagged)]
enum JobsReply {
    Bare(Vec<JobReply>),
    Wrapped { jobs: Vec<JobReply> },
}

#[derive(Deserialize)]
struct JobReply {
    id: u64,
    name: String,
}

pub fn of_commit(routes: &SharedRoutes, commit: &CommitId) -> ForgeResult<Vec<Check>> {
    // The reply's own sum covers only its page, so it is not used.
    let path = routes.route(&format!("commits/{commit}/status"))?;
    let statuses: Vec<StatusReply> = routes.api.list_under(&path, Some("statuses"))?;
    let mut checks: Vec<Check> = statuses.into_iter().map(check_of).collect();

    for check in &mut checks {
        if check.state != CheckState::Failed {
            continue;
        }
        match job_behind(routes, commit, check) {
            Ok(job) => check.job = job,
            // The server may have no routes for jobs, or keep them from us. The check is red all the same.
            Err(failure) if failure.is_about_the_call() => {}
            Err(failure) => return Err(failure),
        }
    }
    Ok(checks)
}

fn check_of(status: StatusReply) -> Check {
    let summary = status.description.unwrap_or_default();
    let state = match status.status.as_str() {
        "failure" | "error" if summary == CANCELLED => CheckState::Cancelled,
        "failure" | "error" => CheckState::Failed,
        "success" if summary == SKIPPED => CheckState::Skipped,
        "success" => CheckState::Passed,
        "warning" | "skipped" => CheckState::Skipped,
        _ => CheckState::Pending,
    };
    let url = status.target_url.filter(|url| !url.is_empty());
    Check { name: status.context, run: format!("status-{}", status.id), state, summary, url, job: None }
}

/// A job's status links to `…/actions/runs/NUMBER/jobs/…`, and is called `WORKFLOW / JOB (EVENT)`.
fn job_behind(routes: &SharedRoutes, commit: &CommitId, check: &Check) -> ForgeResult<Option<u64>> {
    let Some((run_page, _)) = check.url.as_deref().and_then(|url| url.rsplit_once("/jobs/")) else { return Ok(None) };
    let Some(run) = run_with_page(routes, commit, run_page)? else { return Ok(None) };

    let (name_without_event, _) = check.name.rsplit_once(" (").unwrap_or_default();
    let path = routes.route(&format!("actions/runs/{}/jobs", run.id))?;
    let jobs = match routes.api.get(&path)? {
        JobsReply::Bare(jobs) => jobs,
        JobsReply::Wrapped { jobs } if jobs.is_empty() => jobs,
        JobsReply::Wrapped { .. } => routes.api.list_under(&path, Some("jobs"))?,
    };
    let fitting = jobs.into_iter().filter(|job| name_without_event.ends_with(&format!("/ {}", job.name)));
    Ok(fitting.max_by_key(|job| job.name.len()).map(|job| job.id))
}

/// The number in a run's page is its id on some versions. On others only a list gives the id, and Gitea 1.25 shows
/// that list only to the repository's owner.
fn run_with_page(routes: &SharedRoutes, commit: &CommitId, page: &str) -> ForgeResult<Option<RunReply>> {
    let Some((_, number)) = page.rsplit_once("/actions/runs/") else { return Ok(None) };
    let path = routes.route(&format!("actions/runs/{}", encode(number)))?;
    if let Some(run) = unless(ForgeFailureKind::NotFound, routes.api.get::<RunReply>(&path))?
        && run.html_url.ends_with(page)
    {
        return Ok(Some(run));
    }
    let runs: RunsReply = routes.api.get(&routes.route(&format!("actions/runs?head_sha={commit}&limit=50"))?)?;
    Ok(runs.workflow_runs.into_iter().flatten().find(|run| run.html_url.ends_with(page)))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::forge::{
        api::{
            Paging, Reply,
            scripted::{Script, project},
        },
        gitea::DRAFTS,
    };

    fn status(word: &str, description: &str) -> Value {
        let url = "/team/app/actions/runs/3/jobs/1";
        json!({ "id": 1, "context": "CI / test (3.12) (push)", "status": word, "description": description, "target_url": url })
    }

    #[test]
    fn only_a_success_is_green() {
        for (word, description, state) in [
            ("success", "", CheckState::Passed),
            ("success", SKIPPED, CheckState::Skipped),
            ("warning", "", CheckState::Skipped),
            ("error", "", CheckState::Failed),
            ("failure", CANCELLED, CheckState::Cancelled),
            ("splendid", "", CheckState::Pending),
        ] {
            assert_eq!(check_of(serde_json::from_value(status(word, description)).unwrap()).state, state, "{word}");
        }
    }

    #[test]
    fn a_failed_status_is_traced_to_its_job_where_the_server_has_jobs() {
        let commit: CommitId = "a".repeat(40).parse().unwrap();
        let jobs = json!([{ "id": 70, "name": "test (3.11)" }, { "id": 71, "name": "test (3.12)" }]);
        let reply = |body: Value| Reply::of(200, &[], &body.to_string());
        for (jobs_reply, job) in [
            (reply(json!({ "jobs": jobs })), Some(71)),
            (reply(jobs.clone()), Some(71)),
            (Reply::of(404, &[], ""), None),
        ] {
            let script = Script::default();
            let owner = json!({ "id": 1, "login": "team" });
            script.json(
                "GET repos/team/app",
                json!({ "id": 1, "full_name": "team/app", "default_branch": "main", "owner": owner }),
            );
            let statuses = format!("GET repos/team/app/commits/{commit}/status");
            script.json(&statuses, json!({ "statuses": [status("failure", "")] }));
            script.json(&statuses, json!({ "statuses": null }));
            let run = |id, number| json!({ "id": id, "html_url": format!("https://example.com/team/app/actions/runs/{number}") });
            script.json("GET repos/team/app/actions/runs/3", run(3, 1));
            script.json("GET repos/team/app/actions/runs", json!({ "workflow_runs": [run(8, 13), run(9, 3)] }));
            script.reply("GET repos/team/app/actions/runs/9/jobs", jobs_reply.clone());
            script.reply("GET repos/team/app/actions/runs/9/jobs", jobs_reply);
            script.json("GET repos/team/app/actions/runs/9/jobs", json!({ "jobs": [] }));

            let routes = SharedRoutes::new(script.api(Paging::UntilEmpty), project(), &DRAFTS);
            let checks = of_commit(&routes, &commit).unwrap();
            assert_eq!((checks[0].state, checks[0].job), (CheckState::Failed, job));
        }
    }
}
