//! Notes and their threads, and keeping GitLab from obeying the text that we send.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::json;

use crate::{
    forge::{Account, Comment, CommentId, CommentKind, ForgeResult, Thread, api::Api},
    model::base::{text::pattern, time::Time},
};

/// GitLab carries out a line such as `/merge` in a description or a note, with the rights of whoever sent it.
static QUICK_ACTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^([^\S\n]*)(/\w+(?:[^\S\n]|$))"));
static ESCAPED_QUICK_ACTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^([^\S\n]*)\\(/\w+(?:[^\S\n]|$))"));

/// Escapes each line that has the shape of a quick action, whatever its name. Markdown does not show the backslash.
pub fn with_quick_actions_escaped(text: &str) -> String {
    // GitLab drops these before it looks, so they could hide a line's start.
    let text = text.replace(['\r', '\0'], "");
    QUICK_ACTION.replace_all(&text, r"$1\$2").into_owned()
}

pub fn with_quick_actions_restored(text: &str) -> String {
    ESCAPED_QUICK_ACTION.replace_all(text, "$1$2").into_owned()
}

#[derive(Deserialize)]
pub struct UserReply {
    id: u64,
    username: String,
}

/// GitLab files imported text under an account that did not write it.
pub fn account_of(user: Option<UserReply>, is_from_elsewhere: bool) -> Account {
    match user {
        Some(user) if !is_from_elsewhere => Account { login: user.username, id: user.id },
        _ => Account::ghost(),
    }
}

#[derive(Deserialize)]
struct DiscussionReply {
    id: String,
    individual_note: bool,
    notes: Vec<NoteReply>,
}

#[derive(Deserialize)]
struct NoteReply {
    id: u64,
    body: String,
    author: Option<UserReply>,
    created_at: Time,
    /// Set if GitLab wrote it, as in "added 1 commit".
    system: bool,
    internal: Option<bool>,
    confidential: Option<bool>,
    imported: Option<bool>,
    resolved: Option<bool>,
    position: Option<PositionReply>,
}

#[derive(Deserialize)]
struct PositionReply {
    new_path: Option<String>,
    new_line: Option<u64>,
    old_line: Option<u64>,
}

/// Lists the comments on the issue or the merge request at this path.
pub fn under(api: &Api, path: &str) -> ForgeResult<Vec<Comment>> {
    let mut comments = Vec::new();
    for discussion in api.list::<DiscussionReply>(&format!("{path}/discussions"))? {
        let kind = kind_of(&discussion);
        for note in discussion.notes {
            // What we read may end up in a plan or a pull request, which more people can see than an internal note.
            if note.system || note.internal == Some(true) || note.confidential == Some(true) {
                continue;
            }
            comments.push(Comment {
                id: CommentId(format!("note-{}", note.id)),
                author: account_of(note.author, note.imported == Some(true)),
                body: with_quick_actions_restored(&note.body),
                written_at: note.created_at,
                kind: kind.clone(),
            });
        }
    }
    comments.sort_by_key(|comment| comment.written_at);
    Ok(comments)
}

fn kind_of(discussion: &DiscussionReply) -> CommentKind {
    let Some(first) = discussion.notes.first() else { return CommentKind::Conversation };
    if discussion.individual_note {
        return CommentKind::Conversation;
    }
    let position = first.position.as_ref();
    CommentKind::InThread(Thread {
        id: discussion.id.clone(),
        path: position.and_then(|position| position.new_path.clone()),
        line: position.and_then(|position| position.new_line.or(position.old_line)),
        is_resolved: first.resolved == Some(true) && discussion.notes.iter().all(|note| note.resolved != Some(false)),
    })
}

pub fn post(api: &Api, path: &str, text: &str) -> ForgeResult<()> {
    api.post(path, &json!({ "body": with_quick_actions_escaped(text) }))
}
