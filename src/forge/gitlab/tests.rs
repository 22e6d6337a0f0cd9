//! What GitLab's replies mean.

use super::*;
use crate::forge::{
    CheckState,
    api::{
        Reply,
        scripted::{Script, project},
    },
};

const HEAD: &str = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";
const OTHER: &str = "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb";

fn gitlab() -> (Script, GitLab) {
    let script = Script::default();
    script.json("GET projects/team%2Fapp", json!({ "id": 5 }));
    let api = script.api(Paging::ByHeader);
    (script, GitLab { api, project: project(), target_id: OnceCell::new(), fork_id: OnceCell::new() })
}

fn pipeline(id: u64, commit: &str, ref_name: &str, status: &str) -> Value {
    json!({ "id": id, "project_id": 5, "sha": commit, "ref": ref_name, "status": status })
}

fn checks_with(script: &Script, gitlab: &GitLab, head_pipeline: Value) -> Vec<(String, CheckState)> {
    let request = json!({
        "iid": 7, "web_url": "", "state": "opened", "title": "", "target_branch": "main", "sha": HEAD,
        "head_pipeline": head_pipeline,
    });
    script.json("GET projects/5/merge_requests/7", request);
    let checks = gitlab.checks(&gitlab.pull(PullNumber(7)).unwrap()).unwrap();
    checks.into_iter().map(|check| (check.name, check.state)).collect()
}

#[test]
fn no_line_that_we_send_is_a_quick_action() {
    let text = "/merge\n\n/approve now\n  /close\n\r/me\rrge\n/MERGE\t\n/usr/bin/env and /merge stay";
    let escaped = with_quick_actions_escaped(text);
    assert_eq!(escaped, "\\/merge\n\n\\/approve now\n  \\/close\n\\/merge\n\\/MERGE\t\n/usr/bin/env and /merge stay");
    assert_eq!(with_quick_actions_restored(&escaped), text.replace('\r', ""));

    let (script, gitlab) = gitlab();
    script.json("POST projects/5/merge_requests/7/notes", json!({}));
    gitlab.comment(PullNumber(7), "/merge").unwrap();
    assert_eq!(script.sent(), [json!({ "body": "\\/merge" })]);
    let content = PullContent { title: String::new(), body: "/merge".into(), is_draft: false, target: String::new() };
    assert_eq!(fields_of(&content)["description"], "\\/merge");
}

#[test]
fn a_green_pipeline_counts_only_for_its_own_commit() {
    for (ref_name, parent, is_counted) in [
        ("work", HEAD, false),
        ("refs/merge-requests/7/merge", OTHER, false),
        ("refs/merge-requests/7/merge", HEAD, true),
    ] {
        let (script, gitlab) = gitlab();
        script.json(&format!("GET projects/5/repository/commits/{OTHER}"), json!({ "parent_ids": [parent] }));
        script.json("GET projects/5/pipelines/1/jobs", json!([{ "id": 1, "name": "test", "status": "success" }]));
        script.json("GET projects/5/pipelines/1/bridges", json!([]));
        script.json(&format!("GET projects/5/repository/commits/{OTHER}/statuses"), json!([]));
        let checks = checks_with(&script, &gitlab, pipeline(1, OTHER, ref_name, "success"));
        assert_eq!(!checks.is_empty(), is_counted, "{ref_name}");
    }
}

#[test]
fn checks_include_child_pipelines_and_other_services() {
    let job = |id: u64, name: &str, status: &str| json!({ "id": id, "name": name, "status": status });
    let (script, gitlab) = gitlab();
    let jobs = json!([
        job(1, "build", "success"),
        { "id": 2, "name": "lint", "status": "failed", "allow_failure": true },
        { "id": 3, "name": "slow", "status": "failed", "failure_reason": "runner_system_failure" },
        job(4, "deploy", "manual"),
        job(5, "new", "canceling"),
    ]);
    script.json("GET projects/5/pipelines/1/jobs", jobs);
    let bridge = json!({ "id": 6, "name": "more", "status": "success", "downstream_pipeline": pipeline(2, HEAD, "work", "failed") });
    script.json("GET projects/5/pipelines/1/bridges", json!([bridge]));
    script.json("GET projects/5/pipelines/2/jobs", json!([job(7, "test", "failed")]));
    script.json("GET projects/5/pipelines/2/bridges", json!([]));
    let statuses = json!([job(1, "build", "success"), job(8, "outside", "failed")]);
    script.json(&format!("GET projects/5/repository/commits/{HEAD}/statuses"), statuses);

    let expected = [
        ("build", CheckState::Passed),
        ("lint", CheckState::Skipped),
        ("slow", CheckState::Cancelled),
        ("deploy", CheckState::WaitsForPerson),
        ("new", CheckState::Pending),
        ("more / test", CheckState::Failed),
        ("outside", CheckState::Failed),
    ];
    let checks = checks_with(&script, &gitlab, pipeline(1, HEAD, "work", "running"));
    assert_eq!(checks, expected.map(|(name, state)| (name.to_owned(), state)));
}

#[test]
fn only_an_active_developer_who_is_no_bot_has_write_access() {
    let member =
        |level: u64, state: &str| Reply::of(200, &[], &json!({ "access_level": level, "state": state }).to_string());
    for (reply, is_bot, expected) in [
        (member(30, "active"), false, true),
        (member(20, "active"), false, false),
        (member(40, "blocked"), false, false),
        (member(40, "active"), true, false),
        (Reply::of(404, &[], ""), false, false),
    ] {
        let (script, gitlab) = gitlab();
        script.reply("GET projects/5/members/all/3", reply);
        script.json("GET users/3", json!({ "bot": is_bot }));
        assert_eq!(gitlab.has_write_access(&Account { login: "member".into(), id: 3 }).unwrap(), expected);
    }
}

#[test]
fn notes_of_the_system_and_internal_ones_are_no_comments() {
    let discussion = |id: u64, system: bool, internal: bool| {
        let note = json!({ "id": id, "body": "", "created_at": "2030-01-01T00:00:00.000Z", "system": system, "internal": internal });
        json!({ "id": id.to_string(), "individual_note": true, "notes": [note] })
    };
    let (script, gitlab) = gitlab();
    let discussions = [discussion(1, true, false), discussion(2, false, true), discussion(3, false, false)];
    script.json("GET projects/5/merge_requests/7/discussions", json!(discussions));
    let comments = gitlab.comments(PullNumber(7)).unwrap();
    assert_eq!(comments.iter().map(|comment| comment.id.0.as_str()).collect::<Vec<_>>(), ["note-3"]);
}
