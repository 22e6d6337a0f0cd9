//! What a person adds to a campaign under way: intent, or the reply of a reviewer outside the tool.

use super::requests;
use crate::{
    agent::{
        reply::{self, text},
        verdict,
    },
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

/// With 10,000 bytes each, this many leave room in `campaign.json`.
const MAX_INTENT_BYTES: usize = 200_000;
const MAX_PROSE_CHARS: usize = 20_000;

pub fn steer(
    repo: &Repo,
    mut campaign: Campaign,
    items: Vec<(IntentKind, String)>,
    observer: &dyn Observer,
) -> Result<Campaign> {
    must_be_open(&campaign)?;
    let texts = campaign.intents.iter().map(|intent| &intent.text).chain(items.iter().map(|item| &item.1));
    if texts.map(String::len).sum::<usize>() > MAX_INTENT_BYTES {
        return Err(Error::usage("the campaign's steering would be over the limit of 200 kB")
            .hint("start a new campaign for the rest"));
    }
    for (kind, text) in items {
        campaign = requests::ask(repo, campaign.id(), Ask::Steer { kind, text }, observer)?;
    }
    Ok(campaign)
}

/// The reply makes a task and is never evidence, since nothing shows who wrote it.
pub fn correct(repo: &Repo, campaign: Campaign, reply: &str, observer: &dyn Observer) -> Result<Campaign> {
    must_be_open(&campaign)?;
    if campaign.whole.is_none() {
        return Err(Error::usage(format!(
            "nothing has landed in campaign {}, so there is nothing to correct",
            campaign.id()
        ))
        .hint("choose the campaign that was reviewed with --campaign"));
    }
    let unusable = |problem| {
        Error::usage(format!("the reply cannot be used: {problem}")).hint("save all of it, or ask the reviewer again")
    };
    let points = points(reply).map_err(unusable)?;
    if points.is_empty() {
        observer.notice("the reviewer asks for no change");
        return Ok(campaign);
    }
    requests::ask(repo, campaign.id(), Ask::Correct { points }, observer)
}

/// Each finding of a verdict or, where the reviewer wrote prose, all of that.
fn points(reply: &str) -> Result<Vec<String>, String> {
    if !["\"verdict\"", "\"findings\"", "\"criteria\""].iter().any(|key| reply.to_lowercase().contains(key)) {
        return match reply.trim() {
            "" => Err("it is empty".into()),
            prose if clip(prose, MAX_PROSE_CHARS) != prose => {
                Err("as prose, it is over the limit of 20,000 characters".into())
            }
            prose => Ok(vec![format!("Whatever this review rightly asks for is done: {prose}")]),
        };
    }
    let json = reply::last_json(reply)?;
    let answer = verdict::answer(&json, &[], &[])?;
    let mut points: Vec<String> =
        answer.findings.iter().map(|issue| format!("This no longer holds: {}", issue.text())).collect();
    if points.is_empty() && answer.verdict == Verdict::Fail {
        points.push(format!(
            "This no longer holds: {}",
            text(&json, &["summary"]).ok_or("it fails the change, and gives no reason")?
        ));
    }
    if points.len() > MAX_CRITERIA { Err("it has over 100 findings".into()) } else { Ok(points) }
}

fn must_be_open(campaign: &Campaign) -> Result<()> {
    match campaign.state.is_open() {
        true => Ok(()),
        false => Err(Error::usage(format!("campaign {} is {}", campaign.id(), campaign.state))
            .hint("start a new one with `git autopilot do GOAL`")),
    }
}
