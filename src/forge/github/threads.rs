//! Comments on lines, and their threads.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::json;

use super::graphql;
use crate::{
    forge::{
        Comment, CommentId, CommentKind, ForgeResult, PullNumber, Thread,
        api::encode,
        opening::Side,
        shared_routes::{ReviewReply, SharedRoutes, UserReply, account_of},
    },
    model::base::time::Time,
};

const THREADS: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        nodes { isResolved comments(first: 1) { nodes { id } } }
        pageInfo { hasNextPage endCursor }
      }
    }
  }
}";

#[derive(Deserialize)]
struct LineCommentReply {
    id: u64,
    node_id: String,
    /// The thread's first comment.
    in_reply_to_id: Option<u64>,
    pull_request_review_id: Option<u64>,
    user: Option<UserReply>,
    body: String,
    created_at: Time,
    path: String,
    /// It is missing once the line has changed.
    line: Option<u64>,
    original_line: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ThreadsReply {
    nodes: Vec<ThreadReply>,
    page_info: PageReply,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageReply {
    has_next_page: bool,
    end_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ThreadReply {
    is_resolved: bool,
    comments: NodesReply,
}

#[derive(Deserialize)]
struct NodesReply {
    nodes: Vec<NodeReply>,
}

#[derive(Deserialize)]
struct NodeReply {
    id: String,
}

pub fn comments_on_lines(
    routes: &SharedRoutes,
    pull: PullNumber,
    reviews: &[ReviewReply],
) -> ForgeResult<Vec<Comment>> {
    let mut replies: Vec<LineCommentReply> = routes.api.list(&routes.route(&format!("pulls/{}/comments", pull.0))?)?;
    for unsent in reviews.iter().filter(|review| review.is_unsent()) {
        replies.retain(|reply| reply.pull_request_review_id != Some(unsent.id));
    }
    if replies.is_empty() {
        return Ok(Vec::new());
    }
    replies.sort_by_key(|reply| reply.id);

    let resolved_nodes = first_comments_of_resolved_threads(routes, pull)?;
    let mut resolved_threads = BTreeSet::new();
    let mut comments = Vec::new();
    for reply in replies {
        let first_comment = reply.in_reply_to_id.unwrap_or(reply.id);
        if resolved_nodes.contains(&reply.node_id) {
            resolved_threads.insert(first_comment);
        }
        comments.push(Comment {
            id: CommentId(format!("line-{}", reply.id)),
            author: account_of(reply.user),
            body: reply.body,
            written_at: reply.created_at,
            kind: CommentKind::InThread(Thread {
                id: first_comment.to_string(),
                path: Some(reply.path),
                line: reply.line.or(reply.original_line),
                is_resolved: resolved_threads.contains(&first_comment),
            }),
        });
    }
    Ok(comments)
}

fn first_comments_of_resolved_threads(routes: &SharedRoutes, pull: PullNumber) -> ForgeResult<BTreeSet<String>> {
    let (owner, name) = routes.repository(Side::Target)?.full_name.split_once('/').unwrap_or_default();
    let mut node_ids = BTreeSet::new();
    let mut after = None;
    loop {
        let variables = json!({ "owner": owner, "name": name, "number": pull.0, "after": after });
        let data = graphql::call(&routes.api, THREADS, variables)?;
        let page: ThreadsReply =
            routes.api.convert("graphql", data["repository"]["pullRequest"]["reviewThreads"].clone())?;
        for thread in page.nodes.into_iter().filter(|thread| thread.is_resolved) {
            node_ids.extend(thread.comments.nodes.into_iter().map(|comment| comment.id));
        }
        if !page.page_info.has_next_page {
            return Ok(node_ids);
        }
        if page.page_info.end_cursor == after {
            return Err(routes.api.nonsense("graphql", "its next page is the same one"));
        }
        after = page.page_info.end_cursor;
    }
}

pub fn reply(routes: &SharedRoutes, pull: PullNumber, thread: &Thread, text: &str) -> ForgeResult<()> {
    let path = routes.route(&format!("pulls/{}/comments/{}/replies", pull.0, encode(&thread.id)))?;
    match routes.api.post(&path, &json!({ "body": text })) {
        // GitHub takes no reply while the person has begun a review under the same login, or once the thread is gone.
        Err(failure) if failure.is_about_the_call() => routes.comment(pull, text),
        result => result,
    }
}
