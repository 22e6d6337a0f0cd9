//! What GitHub's replies mean.

use serde_json::{Value, json};

use super::*;
use crate::forge::{
    CheckState, PullState,
    api::{
        Reply,
        scripted::{Script, project},
    },
};

const HEAD: &str = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";

fn github(owner_kind: &str) -> (Script, GitHub) {
    let script = Script::default();
    let owner = json!({ "id": 1, "login": "team", "type": owner_kind });
    script.json(
        "GET repos/team/app",
        json!({ "id": 5, "full_name": "team/app", "default_branch": "main", "owner": owner }),
    );
    let routes = SharedRoutes::new(script.api(Paging::ByHeader), project(), &DRAFTS);
    (script, GitHub { routes })
}

fn pull(number: u64, state: &str, title: &str, repository: u64) -> Value {
    let branch = |name| json!({ "ref": name, "sha": HEAD, "repo": { "id": repository } });
    json!({
        "number": number, "node_id": "PR_1", "html_url": "", "state": state, "title": title, "body": null,
        "merge_commit_sha": HEAD, "head": branch("work"), "base": branch("main"),
    })
}

fn draft() -> PullContent {
    PullContent { title: "Add".into(), body: String::new(), is_draft: true, target: "main".into() }
}

fn refusal(status: u16, words: &str) -> Reply {
    Reply::of(status, &[], &json!({ "message": words }).to_string())
}

#[test]
fn the_open_pull_request_of_our_own_branch_is_found() {
    let (script, github) = github("User");
    script.json(
        "GET repos/team/app/pulls",
        json!([pull(9, "open", "", 6), pull(8, "closed", "", 5), pull(7, "open", "", 5)]),
    );
    let found = github.find_pull("work").unwrap().unwrap();
    assert_eq!((found.number, found.state, found.merge_commit), (PullNumber(7), PullState::Open, None));
}

#[test]
fn where_there_are_no_drafts_the_title_says_it() {
    let words = "Draft pull requests are not supported in this repository.";
    let (script, github) = github("User");
    script.reply("POST repos/team/app/pulls", refusal(422, words));
    for call in ["POST repos/team/app/pulls", "GET repos/team/app/pulls/7", "PATCH repos/team/app/pulls/7"] {
        script.json(call, pull(7, "open", "Draft: Add", 5));
    }
    script.json("POST graphql", json!({ "errors": [{ "message": words }] }));

    let created = github.create_pull("work", &draft()).unwrap();
    assert_eq!(created.content, draft());
    github.update_pull(&created, &draft()).unwrap();
    github.update_pull(&created, &PullContent { is_draft: false, ..draft() }).unwrap();

    let titles: Vec<Value> = script.sent().iter().filter_map(|body| body.get("title").cloned()).collect();
    assert_eq!(titles, ["Add", "Draft: Add", "Draft: Add", "Add"]);
}

#[test]
fn a_refusal_to_open_gives_the_one_that_is_there_or_names_the_missing_branch() {
    let (script, github) = github("User");
    script.reply("POST repos/team/app/pulls", refusal(422, "Validation Failed"));
    script.json("GET repos/team/app/pulls", json!([pull(7, "open", "", 5)]));
    script.json("GET repos/team/app/pulls", json!([]));
    script.reply("GET repos/team/app/branches/work", refusal(404, "Branch not found"));

    assert_eq!(github.create_pull("work", &draft()).unwrap().number, PullNumber(7));
    let failure = github.create_pull("work", &draft()).unwrap_err();
    assert_eq!(failure.kind, ForgeFailureKind::NotFound);
    assert!(failure.error.message.ends_with("`origin` has no branch work"), "{}", failure.error);
}

#[test]
fn someone_who_works_from_a_fork_learns_what_can_be_learnt_of_rights() {
    for (owner_kind, assignee_status, expected) in [
        ("User", 204, WriteAccess::Yes),
        ("Organization", 204, WriteAccess::Withheld),
        ("Organization", 404, WriteAccess::No),
    ] {
        let (script, github) = github(owner_kind);
        script.reply("GET repos/team/app/collaborators/member/permission", refusal(403, "Must have push access"));
        script.reply("GET repos/team/app/assignees/member", Reply::of(assignee_status, &[], ""));
        assert_eq!(github.write_access_of(&Account { login: "member".into(), id: 3 }).unwrap(), expected);
        assert!(!github.has_write_access(&Account { login: "helper[bot]".into(), id: 4 }).unwrap());
    }
}

#[test]
fn checks_come_from_all_three_places_and_only_from_the_latest_runs() {
    let workflow = |id: u64, file: &str, conclusion: &str| {
        json!({
            "id": id, "workflow_id": file.len(), "check_suite_id": id, "path": format!(".github/workflows/{file}"),
            "event": "push", "status": "completed", "conclusion": conclusion, "html_url": "",
        })
    };
    let run = |id: u64, suite: u64, conclusion: &str, app: &str| {
        json!({
            "id": id, "name": "test", "status": "completed", "conclusion": conclusion,
            "check_suite": { "id": suite }, "app": { "slug": app },
        })
    };
    let (script, github) = github("User");
    let workflows =
        [workflow(2, "ci.yml", "success"), workflow(1, "ci.yml", "cancelled"), workflow(3, "broken.yml", "failure")];
    script.json("GET repos/team/app/actions/runs", json!({ "workflow_runs": workflows }));
    let runs = [
        run(10, 1, "cancelled", "github-actions"),
        run(20, 2, "success", "github-actions"),
        run(40, 4, "new", "other"),
    ];
    script.json(&format!("GET repos/team/app/commits/{HEAD}/check-runs"), json!({ "check_runs": runs }));
    let status = json!({ "id": 1, "context": "outside", "state": "error" });
    script.json(
        &format!("GET repos/team/app/commits/{HEAD}/status"),
        json!({ "state": "success", "statuses": [status] }),
    );
    script.json("GET repos/team/app/pulls/7", pull(7, "open", "", 5));

    let checks = github.checks(&github.pull(PullNumber(7)).unwrap()).unwrap();
    assert_eq!(
        checks.iter().map(|check| (check.name.as_str(), check.state, check.job)).collect::<Vec<_>>(),
        [
            ("ci.yml / test (push)", CheckState::Passed, Some(20)),
            ("broken.yml (push)", CheckState::Failed, None),
            ("test", CheckState::Pending, None),
            ("outside", CheckState::Failed, None),
        ]
    );
}

#[test]
fn comments_of_all_kinds_are_listed_but_none_that_is_unsent() {
    let at = |second: u64| format!("2030-01-01T00:00:{second:02}Z");
    let user = json!({ "login": "writer", "id": 3 });
    let review =
        |id: u64, state: &str| json!({ "id": id, "user": user, "body": state, "state": state, "submitted_at": at(id) });
    let on_line = |id: u64, first: Option<u64>, review: u64| {
        json!({
            "id": id, "node_id": format!("C_{id}"), "in_reply_to_id": first, "pull_request_review_id": review,
            "user": user, "body": "", "created_at": at(id), "path": "a.txt", "line": null, "original_line": 4,
        })
    };
    let threads = |is_resolved: bool, first: &str, has_next_page: bool| {
        let nodes = json!([{ "isResolved": is_resolved, "comments": { "nodes": [{ "id": first }] } }]);
        let page = json!({ "nodes": nodes, "pageInfo": { "hasNextPage": has_next_page, "endCursor": first } });
        json!({ "data": { "repository": { "pullRequest": { "reviewThreads": page } } } })
    };
    let (script, github) = github("User");
    script.json(
        "GET repos/team/app/issues/7/comments",
        json!([{ "id": 1, "user": null, "body": "", "created_at": at(9) }]),
    );
    script.json(
        "GET repos/team/app/pulls/7/reviews",
        json!([review(1, "APPROVED"), review(2, "PENDING"), review(3, "DISMISSED")]),
    );
    script.json(
        "GET repos/team/app/pulls/7/comments",
        json!([on_line(4, None, 1), on_line(5, None, 1), on_line(6, Some(5), 1), on_line(7, None, 2)]),
    );
    script.json("POST graphql", threads(false, "C_4", true));
    script.json("POST graphql", threads(true, "C_5", false));

    let comments = github.comments(PullNumber(7)).unwrap();
    let thread = |id: &str, is_resolved| {
        CommentKind::InThread(crate::forge::Thread {
            id: id.into(),
            path: Some("a.txt".into()),
            line: Some(4),
            is_resolved,
        })
    };
    assert_eq!(
        comments.iter().map(|comment| (comment.id.0.as_str(), comment.kind.clone())).collect::<Vec<_>>(),
        [
            ("review-1", CommentKind::Approval),
            ("line-4", thread("4", false)),
            ("line-5", thread("5", true)),
            ("line-6", thread("5", true)),
            ("comment-1", CommentKind::Conversation),
        ]
    );
    assert!(!github.has_write_access(&comments[4].author).unwrap());
}
