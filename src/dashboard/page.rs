//! The page. It is all rendered here, where every value is escaped, and its script only swaps in what has changed.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Query, diff, graph, timeline};
use crate::{
    campaign::requests,
    error::Result,
    knowledge::listing::{PitfallLine, pitfalls},
    model::{
        campaign::{
            event::{Event, Step},
            state::Campaign,
        },
        terms::{
            budget::{Gauge, Resource},
            plan::subject,
        },
    },
    report::{CampaignReport, OutlineEntry, Summary, pages},
    status::{Status, list::Listing},
    store::campaigns::{self, Purpose},
    sys::{clock, git::Repo, private_text},
    usage,
};

const SCRIPT: &str = include_str!("live.js");
const TEMPLATES: [(&str, &str); 2] = [("page.html", include_str!("page.html")), ("page.css", include_str!("page.css"))];
const MAX_PITFALLS: usize = 20;
const RECENT_EVENTS: usize = 12;

/// The facts of `status` that the page shows in places of their own.
const FACTS_SHOWN_ELSEWHERE: [&str; 5] = ["goal", "risk", "trust", "approval", "spent"];

/// Returns the content security policy, which lets only the page's own script run.
pub fn content_policy() -> String {
    let script_hash = BASE64_STANDARD.encode(Sha256::digest(SCRIPT));
    format!(
        "default-src 'none'; script-src 'sha256-{script_hash}'; style-src 'unsafe-inline'; connect-src 'self'; \
         img-src data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
    )
}

pub fn render(repo: &Repo, wanted_campaign: Option<&str>, query: &Query, token: &str) -> Result<String> {
    let listing = Listing::of(repo)?;
    let campaigns: Vec<Value> = listing.campaigns.iter().map(campaign_entry).collect();
    let board = match requests::select_with_waiting_requests(repo, wanted_campaign, Purpose::Look)? {
        Some(campaign) => board(repo, &campaign, query)?,
        None => Value::Null,
    };
    let open_pitfalls = pitfalls(repo)?.only_open().pitfalls;
    let pitfalls: Vec<OutlineEntry> = open_pitfalls.into_iter().take(MAX_PITFALLS).map(pitfall_entry).collect();

    let context = json!({
        "token": token,
        "script": SCRIPT,
        "campaigns": campaigns,
        "unreadable": listing.unreadable,
        "board": board,
        "pitfalls": pitfalls,
    });
    pages::render(&TEMPLATES, "page.html", &private_text::revealed(context))
}

fn campaign_entry(summary: &Summary) -> Value {
    json!({
        "id": summary.id,
        "title": subject(&summary.goal),
        "state": summary.state_in_words(),
        "landed": summary.landed,
        "tasks": summary.tasks,
    })
}

fn pitfall_entry(PitfallLine { pitfall, accepted, .. }: PitfallLine) -> OutlineEntry {
    let label = if accepted { pitfall.id.to_string() } else { format!("{} (not accepted)", pitfall.id) };
    OutlineEntry { label, text: pitfall.account.attempted, details: vec![pitfall.account.hypothesis] }
}

/// Gathers all that the page shows of one campaign.
fn board(repo: &Repo, campaign: &Campaign, query: &Query) -> Result<Value> {
    let status = Status::of(repo, campaign);
    let history = campaigns::history(repo, campaign.id())?;
    let summary = status.campaign.as_ref().expect("there is a campaign");

    let mut facts = status.facts(summary);
    facts.retain(|(label, _)| !FACTS_SHOWN_ELSEWHERE.contains(label));
    let gauges: Vec<Value> = status.budget.iter().filter(|gauge| is_shown(gauge)).map(gauge_entry).collect();
    let timeline = timeline::of(&history.steps, work_since_last_step(campaign, summary.has_driver));
    Ok(json!({
        "status": status,
        "state": summary.state_in_words(),
        "facts": facts,
        "outline": CampaignReport::of(campaign, &status.proofs, summary.has_driver).outline,
        "graph": graph::of(campaign),
        "timeline": timeline,
        "diff": diff::annotated(repo, campaign, query)?,
        "gauges": gauges,
        "usage": usage::account(&history, None),
        "recent": recent_events(&history.steps),
    }))
}

/// Returns how long work has run since the log last recorded a step.
fn work_since_last_step(campaign: &Campaign, has_driver: bool) -> Duration {
    if !has_driver || campaign.running.is_empty() {
        return Duration::ZERO;
    }
    let elapsed = clock::now().0.duration_since(campaign.updated_at.0);
    elapsed.try_into().unwrap_or(Duration::ZERO)
}

fn is_shown(gauge: &Gauge) -> bool {
    match gauge.resource {
        Resource::CostUsd | Resource::Runtime => true,
        Resource::Tokens => gauge.used > 0.0,
        _ => false,
    }
}

fn gauge_entry(gauge: &Gauge) -> Value {
    json!({ "text": gauge.to_string(), "used": gauge.used, "limit": gauge.limit })
}

/// Returns the time and the text of the latest events, the newest first.
fn recent_events(steps: &[Step]) -> Vec<(String, String)> {
    let mut recent = Vec::new();
    for step in steps.iter().rev() {
        for text in step.events.iter().rev().filter_map(Event::narrate) {
            recent.push((step.at.to_string(), text));
            if recent.len() == RECENT_EVENTS {
                return recent;
            }
        }
    }
    recent
}
