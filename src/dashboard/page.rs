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
        campaign::{event::Event, state::Campaign},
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

pub fn content_policy() -> String {
    let script = BASE64_STANDARD.encode(Sha256::digest(SCRIPT));
    format!(
        "default-src 'none'; script-src 'sha256-{script}'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
    )
}

pub fn render(repo: &Repo, wanted: Option<&str>, query: &Query, token: &str) -> Result<String> {
    let listing = Listing::of(repo)?;
    let line = |it: &Summary| json!({ "id": it.id, "title": subject(&it.goal), "state": it.state_in_words(), "landed": it.landed, "tasks": it.tasks });
    let context = json!({
        "token": token,
        "script": SCRIPT,
        "campaigns": listing.campaigns.iter().map(line).collect::<Value>(),
        "unreadable": listing.unreadable,
        "board": requests::foreseen(repo, wanted, Purpose::Look)?.map(|campaign| board(repo, &campaign, query)).transpose()?,
        "pitfalls": Vec::from_iter(pitfalls(repo)?.only_open().pitfalls.into_iter().take(MAX_PITFALLS).map(pitfall)),
    });
    pages::render(&TEMPLATES, "page.html", &private_text::revealed(context))
}

fn pitfall(PitfallLine { pitfall, accepted, .. }: PitfallLine) -> OutlineEntry {
    let label = format!("{}{}", pitfall.id, if accepted { "" } else { " (not accepted)" });
    OutlineEntry { label, text: pitfall.account.attempted, details: vec![pitfall.account.hypothesis] }
}

fn board(repo: &Repo, campaign: &Campaign, query: &Query) -> Result<Value> {
    let (status, history) = (Status::of(repo, campaign), campaigns::history(repo, campaign.id())?);
    let summary = status.campaign.as_ref().expect("there is a campaign");
    let since_last_step = clock::now().0.duration_since(campaign.updated_at.0).try_into().unwrap_or(Duration::ZERO);
    let running_for = if summary.has_driver && !campaign.running.is_empty() { since_last_step } else { Duration::ZERO };
    let narrated = history
        .steps
        .iter()
        .flat_map(|step| step.events.iter().filter_map(Event::narrate).map(|text| (step.at.to_string(), text)));
    let is_shown = |gauge: &&Gauge| {
        matches!(gauge.resource, Resource::CostUsd | Resource::Runtime)
            || gauge.resource == Resource::Tokens && gauge.used > 0.0
    };
    let gauge = |gauge: &Gauge| json!({ "text": gauge.to_string(), "used": gauge.used, "limit": gauge.limit });
    let outline = CampaignReport::of(campaign, summary.has_driver).outline;
    Ok(json!({
        "status": status,
        "state": summary.state_in_words(),
        "facts": status.facts(summary).into_iter().filter(|(label, text)| !text.is_empty() && !["goal", "risk", "trust", "approval", "spent"].contains(label)).collect::<Vec<_>>(),
        "outline": outline,
        "graph": graph::of(campaign),
        "timeline": timeline::of(&history.steps, running_for),
        "diff": diff::annotated(repo, campaign, query)?,
        "gauges": status.budget.iter().filter(is_shown).map(gauge).collect::<Value>(),
        "usage": usage::account(&history, None),
        "recent": narrated.rev().take(RECENT_EVENTS).collect::<Vec<_>>(),
    }))
}
