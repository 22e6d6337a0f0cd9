//! Adds a person's intent, or the reply of a reviewer outside the tool, to a campaign that is under way.

use super::requests;
use crate::{
    agent::{reply, verdict},
    error::{Error, Result},
    model::{
        base::text::clip,
        campaign::state::Campaign,
        evidence::{
            answer::Verdict,
            approval::{Ask, IntentKind},
        },
        terms::criterion::MAX_CRITERIA,
    },
    runner::Observer,
    sys::git::Repo,
};

/// The limit on all of a campaign's steering together, which leaves room in `campaign.json`.
const MAX_INTENT_BYTES: usize = 200_000;
const MAX_PROSE_CHARS: usize = 20_000;

/// Sends each item as a request, and returns the campaign after the last.
pub fn steer(
    repo: &Repo,
    mut campaign: Campaign,
    items: Vec<(IntentKind, String)>,
    observer: &dyn Observer,
) -> Result<Campaign> {
    must_be_open(&campaign)?;
    check_room(&campaign, items.iter().map(|(_, text)| text.len()).sum())?;
    for (kind, text) in items {
        campaign = requests::ask(repo, campaign.id(), Ask::Steer { kind, text }, observer)?;
    }
    Ok(campaign)
}

/// Fails if a campaign cannot take this much more steering.
pub fn check_room(campaign: &Campaign, new_bytes: usize) -> Result<()> {
    let stored_bytes: usize = campaign.intents.iter().map(|intent| intent.text.len()).sum();
    if stored_bytes + new_bytes > MAX_INTENT_BYTES {
        return Err(Error::usage("the campaign's steering would be over the limit of 200 kB")
            .hint("start a new campaign for the rest"));
    }
    Ok(())
}

/// Makes a task of an outside reviewer's reply. The reply is never evidence, since nothing shows who wrote it.
pub fn correct(repo: &Repo, campaign: Campaign, reply: &str, observer: &dyn Observer) -> Result<Campaign> {
    must_be_open(&campaign)?;
    if campaign.whole.is_none() {
        let message = format!("nothing has landed in campaign {}, so there is nothing to correct", campaign.id());
        return Err(Error::usage(message).hint("choose the campaign that was reviewed with --campaign"));
    }

    let points = points_to_correct(reply).map_err(|problem| {
        Error::usage(format!("the reply cannot be used: {problem}")).hint("save all of it, or ask the reviewer again")
    })?;
    if points.is_empty() {
        observer.notice("the reviewer asks for no change");
        return Ok(campaign);
    }
    requests::ask(repo, campaign.id(), Ask::Correct { points }, observer)
}

/// Returns a point for each finding of a verdict or, if the reviewer wrote prose, one point for all of it.
fn points_to_correct(reply: &str) -> Result<Vec<String>, String> {
    let lowercase = reply.to_lowercase();
    let is_a_verdict = ["\"verdict\"", "\"findings\"", "\"criteria\""].iter().any(|key| lowercase.contains(key));
    if is_a_verdict {
        return points_of_verdict(reply);
    }

    let prose = reply.trim();
    if prose.is_empty() {
        return Err("it is empty".into());
    }
    if clip(prose, MAX_PROSE_CHARS) != prose {
        return Err("as prose, it is over the limit of 20,000 characters".into());
    }
    Ok(vec![format!("Whatever this review rightly asks for is done: {prose}")])
}

fn points_of_verdict(reply: &str) -> Result<Vec<String>, String> {
    let json = reply::last_json(reply)?;
    let answer = verdict::answer(&json, &[], &[])?;
    let mut points: Vec<String> =
        answer.findings.iter().map(|issue| format!("This no longer holds: {}", issue.text())).collect();
    if points.is_empty() && answer.verdict == Verdict::Fail {
        let summary = reply::text(&json, &["summary"]).ok_or("it fails the change, and gives no reason")?;
        points.push(format!("This no longer holds: {summary}"));
    }
    if points.len() > MAX_CRITERIA {
        return Err("it has over 100 findings".into());
    }
    Ok(points)
}

fn must_be_open(campaign: &Campaign) -> Result<()> {
    if campaign.state.is_open() {
        return Ok(());
    }
    Err(Error::usage(format!("campaign {} is {}", campaign.id(), campaign.state))
        .hint("start a new one with `git autopilot do GOAL`"))
}
