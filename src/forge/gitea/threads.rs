//! Comments on lines. Gitea has no threads as such: it shows together all that was said of one line.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use crate::{
    forge::{
        Comment, CommentId, CommentKind, ForgeResult, PullNumber, Thread,
        shared_routes::{ReviewReply, SharedRoutes, UserReply, account_of},
    },
    model::base::time::Time,
};

/// A thread's id starts with this if its line is in the file as it was before the change.
const OLD_SIDE: &str = "old:";
const NEW_SIDE: &str = "new:";

#[derive(Deserialize)]
struct LineCommentReply {
    id: u64,
    user: Option<UserReply>,
    body: String,
    created_at: Time,
    path: String,
    /// The line in the new file, or 0.
    position: u64,
    /// The line in the old file, or 0.
    original_position: u64,
    resolver: Option<IgnoredAny>,
}

pub fn comments_on_lines(
    routes: &SharedRoutes,
    pull: PullNumber,
    reviews: &[ReviewReply],
) -> ForgeResult<Vec<Comment>> {
    let mut replies: Vec<LineCommentReply> = Vec::new();
    for review in reviews {
        if !review.is_unsent() && review.comments_count != Some(0) {
            let path = routes.route(&format!("pulls/{}/reviews/{}/comments", pull.0, review.id))?;
            replies.extend(routes.api.get::<Vec<LineCommentReply>>(&path)?);
        }
    }
    replies.sort_by_key(|reply| reply.id);

    let mut is_resolved_by_thread = BTreeMap::new();
    let mut comments = Vec::new();
    for reply in replies {
        let (side, line) =
            if reply.position == 0 { (OLD_SIDE, reply.original_position) } else { (NEW_SIDE, reply.position) };
        let id = format!("{side}{line}:{}", reply.path);
        // Gitea folds a thread away if its first comment is marked as resolved.
        let is_resolved = *is_resolved_by_thread.entry(id.clone()).or_insert(reply.resolver.is_some());
        comments.push(Comment {
            id: CommentId(format!("line-{}", reply.id)),
            author: account_of(reply.user),
            body: reply.body,
            written_at: reply.created_at,
            kind: CommentKind::InThread(Thread { id, path: Some(reply.path), line: Some(line), is_resolved }),
        });
    }
    Ok(comments)
}

/// Answers with a review that has one comment, on the same line.
pub fn reply(routes: &SharedRoutes, pull: PullNumber, thread: &Thread, text: &str) -> ForgeResult<()> {
    // Gitea would send along with it a review that the person has begun under the same login.
    if routes.reviews(pull)?.iter().any(ReviewReply::is_unsent) {
        return routes.comment(pull, text);
    }
    let position = if thread.id.starts_with(OLD_SIDE) { "old_position" } else { "new_position" };
    let review =
        json!({ "event": "COMMENT", "comments": [{ "path": thread.path, position: thread.line, "body": text }] });
    routes.api.post(&routes.route(&format!("pulls/{}/reviews", pull.0))?, &review)
}
