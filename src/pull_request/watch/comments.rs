//! Turns the comments of people with write access into steering, and answers each thread. No agent sees any other.

use std::collections::{BTreeMap, BTreeSet};

use super::Watch;
use crate::{
    campaign::{requests, steer},
    forge::{Comment, CommentKind, ForgeFailureKind, ForgeResult, PullRequest},
    model::{
        base::{
            ids::{Digest, RecordId},
            text::{clip, one_line},
        },
        campaign::{intent::Intent, state::Campaign},
        evidence::approval::{Ask, IntentKind, Person},
    },
    notify::Occasion,
    pull_request::body::shown,
    store::pull_requests,
    tracker::{visible_text, writers::Writers},
};

/// We post under the person's own login, so only this last line tells our comments from theirs.
const MARK_START: &str = "<!-- git-autopilot answers:";
const MARK_END: &str = "-->";

const NO_REPLY: &str = "No reply";

const MAX_COMMENT_CHARS: usize = 10_000;
const DEFAULT_REVIEW_ROUNDS: u32 = 10;

impl Watch<'_> {
    /// Returns the campaign with a piece of steering for each comment that it has not had yet.
    pub(super) fn take_comments_as_steering(
        &mut self,
        mut campaign: Campaign,
        pull: &PullRequest,
    ) -> ForgeResult<Campaign> {
        let publisher = self.publisher;
        let mut writers = Writers::new(&*publisher.forge);
        let mut has_taken_any = false;
        for comment in publisher.forge.comments(pull.number)? {
            let request_id = request_id_of(pull, &comment);
            if campaign.handled_requests.contains(&request_id) || self.ignored_comments.contains(&request_id) {
                continue;
            }
            let Some(text) = steering_in(&comment) else { continue };
            let login = one_line(&comment.author.login);
            let is_a_writer = match writers.include(&comment.author) {
                // One comment whose author cannot be looked up must not keep the watch from all else.
                Err(failure) if failure.kind == ForgeFailureKind::Refused => {
                    self.tell_of_error(&failure.error);
                    continue;
                }
                answer => answer?,
            };
            if !is_a_writer {
                self.say(&format!("{login} has no write access, so no agent gets their comments"));
                self.ignored_comments.insert(request_id);
                continue;
            }
            if let Err(error) = steer::check_room(&campaign, text.len()) {
                self.tell_of_error(&error.within(format!("a comment by {login} was not taken up")));
                continue;
            }

            if !has_taken_any && !self.begin_a_round_of_review(&campaign)? {
                break;
            }
            has_taken_any = true;
            publisher.observer.notice(&format!("{}: a comment by {login} becomes steering", self.id));
            let author = Person { name: login, email: String::new() };
            let ask = Ask::Steer { kind: IntentKind::Objective, text };
            campaign = requests::ask_once(publisher.repo, &self.id, request_id, Some(author), ask, publisher.observer)?;
        }
        Ok(campaign)
    }

    /// Counts a round, unless the limit is reached. An account that answers every answer would otherwise never stop.
    fn begin_a_round_of_review(&mut self, campaign: &Campaign) -> ForgeResult<bool> {
        let limit = self.publisher.settings.review_rounds.unwrap_or(DEFAULT_REVIEW_ROUNDS);
        let rounds = pull_requests::read(self.publisher.repo, &self.id)?.rounds_of_review;
        let this_round = campaign.intents.len();
        if rounds.len() >= limit as usize && !rounds.contains(&this_round) {
            let message = format!("comments are no longer taken up, since pull_request.review_rounds is {limit}");
            self.tell(Occasion::Blocked, &message);
            return Ok(false);
        }
        pull_requests::update(self.publisher.repo, &self.id, |record| _ = record.rounds_of_review.insert(this_round))?;
        Ok(true)
    }

    /// Tells the reviewers, once, that the work on their comments has not reached the pull request.
    pub(super) fn say_that_answers_must_wait(&mut self, campaign: &Campaign, pull: &PullRequest) -> ForgeResult<()> {
        let recorded = pull_requests::read(self.publisher.repo, &self.id)?.answered;
        let Some(waiting) = campaign.intents.iter().find(|intent| !recorded.contains(&intent.id)) else {
            return Ok(());
        };
        if !self.told.insert(format!("an answer to {} must wait", waiting.id)) {
            return Ok(());
        }
        let comments = self.publisher.forge.comments(pull.number)?;
        if unanswered_threads(campaign, pull, &comments, &recorded.into_iter().collect()).is_empty() {
            return Ok(());
        }
        let cause = RecordId::from_digest(&Digest::of_fields(["waiting", &*waiting.id]));
        self.comment_once(
            pull,
            &cause,
            "The work on the latest comments needs a person. Each is answered once that work is here.",
        )
    }

    /// Posts one answer in each thread that has steering without one. The work that it names must have been pushed.
    pub(super) fn answer_comments(&mut self, campaign: &Campaign, pull: &PullRequest) -> ForgeResult<()> {
        let publisher = self.publisher;
        let recorded = pull_requests::read(publisher.repo, &self.id)?.answered;
        if campaign.intents.iter().all(|intent| recorded.contains(&intent.id)) {
            return Ok(());
        }

        let _only_publisher = publisher.lock_pull_request(&self.id)?;
        let comments = publisher.forge.comments(pull.number)?;
        // An answer that was posted just before a kill is on the forge, and not in the record.
        let mut answered: BTreeSet<RecordId> = comments.iter().flat_map(answered_by).collect();
        answered.extend(recorded);

        for (comment, intents) in unanswered_threads(campaign, pull, &comments, &answered) {
            match publisher.forge.reply(pull.number, comment, &answer(campaign, comment, &intents)) {
                Ok(()) => {
                    publisher.observer.notice(&format!("{}: answered {}", self.id, one_line(&comment.author.login)))
                }
                // A locked conversation or a deleted thread must not keep the watch from the checks.
                Err(failure) if matches!(failure.kind, ForgeFailureKind::Refused | ForgeFailureKind::NotFound) => {
                    self.tell_of_error(&failure.error.within("a comment could not be answered"));
                }
                Err(failure) => return Err(failure),
            }
        }
        let all = campaign.intents.iter().map(|intent| intent.id.clone()).collect();
        Ok(pull_requests::update(publisher.repo, &self.id, |record| record.answered = all)?)
    }

    /// Says something in the pull request's conversation, unless a comment of ours has said it for this `cause`.
    pub(super) fn comment_once(&self, pull: &PullRequest, cause: &RecordId, markdown: &str) -> ForgeResult<()> {
        let forge = &self.publisher.forge;
        let _only_publisher = self.publisher.lock_pull_request(&self.id)?;
        if forge.comments(pull.number)?.iter().flat_map(answered_by).any(|answered| answered == *cause) {
            return Ok(());
        }
        forge.comment(pull.number, &signed(markdown, &[cause]))
    }
}

fn request_id_of(pull: &PullRequest, comment: &Comment) -> RecordId {
    RecordId::from_digest(&Digest::of_fields([&pull.number.0.to_string(), &comment.id.0]))
}

/// Words a comment as steering, unless it asks for nothing.
fn steering_in(comment: &Comment) -> Option<String> {
    let place = match &comment.kind {
        CommentKind::Approval => return None,
        CommentKind::InThread(thread) if thread.is_resolved => return None,
        CommentKind::InThread(thread) => match (&thread.path, thread.line) {
            (Some(path), Some(line)) => format!(", at line {line} of {}", one_line(path)),
            (Some(path), None) => format!(", on {}", one_line(path)),
            (None, _) => String::new(),
        },
        CommentKind::Conversation => String::new(),
    };
    let text = visible_text::of(&comment.body);
    if text.is_empty() || is_ours(comment) {
        return None;
    }
    Some(format!(
        "Deal with this review comment on the pull request{place}. The planner's answer is posted as the reply, once \
         any work for it has landed. A question may need only an answer. To mere thanks, answer just \
         \"{NO_REPLY}\".{}\n\n{}",
        visible_text::caution_about_quotations(&text),
        clip(&text, MAX_COMMENT_CHARS)
    ))
}

fn needs_no_reply(intent: &Intent) -> bool {
    let answer = intent.answer.as_deref().unwrap_or_default();
    intent.task.is_none() && answer.trim().trim_end_matches('.').eq_ignore_ascii_case(NO_REPLY)
}

fn mark_of(comment: &Comment) -> Option<&str> {
    let last_line = comment.body.trim_end().lines().last()?;
    last_line.strip_prefix(MARK_START)?.strip_suffix(MARK_END)
}

fn is_ours(comment: &Comment) -> bool {
    mark_of(comment).is_some()
}

fn answered_by(comment: &Comment) -> Vec<RecordId> {
    mark_of(comment).unwrap_or_default().split_whitespace().filter_map(|id| id.parse().ok()).collect()
}

fn signed(markdown: &str, causes: &[&RecordId]) -> String {
    let ids: Vec<&str> = causes.iter().map(|id| &***id).collect();
    format!("{markdown}\n\n<sub>Written by git autopilot</sub>\n\n{MARK_START} {} {MARK_END}", ids.join(" "))
}

/// Returns the last comment of each thread that waits for an answer, with the steering that the thread has given.
fn unanswered_threads<'a>(
    campaign: &'a Campaign,
    pull: &PullRequest,
    comments: &'a [Comment],
    answered: &BTreeSet<RecordId>,
) -> Vec<(&'a Comment, Vec<&'a Intent>)> {
    let mut threads: BTreeMap<&str, (&Comment, Vec<&Intent>)> = BTreeMap::new();
    for comment in comments {
        let request_id = request_id_of(pull, comment);
        let Some(intent) = campaign.intents.iter().find(|intent| intent.id == request_id) else { continue };
        if answered.contains(&request_id) || needs_no_reply(intent) {
            continue;
        }
        let thread_id = match &comment.kind {
            CommentKind::InThread(thread) => &thread.id,
            CommentKind::Conversation | CommentKind::Approval => &comment.id.0,
        };
        let (last_comment, intents) = threads.entry(thread_id).or_insert((comment, Vec::new()));
        *last_comment = comment;
        intents.push(intent);
    }
    let mut threads: Vec<_> = threads.into_values().collect();
    threads.sort_by_key(|(comment, _)| comment.written_at);
    threads
}

fn answer(campaign: &Campaign, comment: &Comment, intents: &[&Intent]) -> String {
    let mut paragraphs = Vec::new();
    // The conversation has no threads, so the answer says what it is to.
    if comment.kind == CommentKind::Conversation {
        paragraphs.push(format!("> {}", shown(&clip(&visible_text::of(&comment.body), 200))));
    }
    for intent in intents {
        let planners_words = shown(intent.answer.as_deref().unwrap_or_default());
        paragraphs.push(format!("{} {planners_words}", what_became_of(campaign, intent)));
    }
    paragraphs.dedup();
    let causes: Vec<&RecordId> = intents.iter().map(|intent| &intent.id).collect();
    signed(&paragraphs.join("\n\n"), &causes)
}

/// This goes by what landed, and not by what the planner meant to do.
fn what_became_of(campaign: &Campaign, intent: &Intent) -> String {
    let Some(id) = &intent.task else { return "Nothing was changed.".into() };
    match campaign.tasks.get(id).and_then(|task| task.landing.as_ref()) {
        Some(landing) if !landing.makes_a_commit() => "It holds already, so nothing was changed.".into(),
        Some(landing) if intent.declined().is_some() => format!("Done in part, in {}.", landing.commit),
        Some(landing) => format!("Done in {}.", landing.commit),
        None => "The task for this was dropped.".into(),
    }
}
