//! Lays out a campaign's report and a rehearsal for a terminal.

use std::fmt::Display;

use super::{Status, target};
use crate::{
    model::{
        base::text::count,
        campaign::{rehearsal::Rehearsal, state::Campaign},
    },
    page::{Page, next_steps},
    report::CampaignReport,
    store::log::has_driver,
    sys::git::Repo,
};

/// Returns the report with the risk and the trust, which a bundle's report leaves out since they depend on the clone.
pub fn of(repo: &Repo, campaign: &Campaign) -> CampaignReport {
    let status = Status::of(repo, campaign);
    let mut report = CampaignReport::of(campaign, &status.proofs, has_driver(repo, campaign.id()));
    if let Some(outlook) = &status.outlook {
        report.outline.facts.push(("target".into(), target::describe(outlook)));
        report.offer(status.next.clone());
    }
    let facts = &mut report.outline.facts;
    if let Some(risk) = &status.risk {
        facts.push(("risk".into(), level_with_all_reasons(risk.level, &risk.reasons)));
    }
    if let Some(trust) = &status.trust {
        facts.push(("trust".into(), level_with_all_reasons(trust.level, &trust.reasons)));
    }
    report
}

fn level_with_all_reasons(level: impl Display, reasons: &[String]) -> String {
    let text = format!("{level}: {}", reasons.join("; "));
    text.trim_end_matches(": ").to_owned()
}

pub fn text(report: &CampaignReport) -> String {
    let outline = &report.outline;
    let mut page = Page::default();
    page.hang("", &outline.title);
    for (label, text) in &outline.facts {
        page.field(1, label, text);
    }
    for section in &outline.sections {
        page.heading(section.heading);
        for entry in &section.entries {
            page.item("  ", format!("{}: {}", entry.label, entry.text));
            for detail in &entry.details {
                page.hang("    - ", detail);
            }
        }
    }
    next_steps::write(&mut page, &report.next);
    page.finish()
}

pub fn rehearsal(rehearsal: &Rehearsal) -> String {
    let mut page = Page::default();
    page.hang("", "A rehearsal: a script plays every agent and gate. Nothing is run, spent or stored.").gap();
    for (step, number) in rehearsal.steps.iter().zip(1..) {
        page.hang(&format!("{number:>4}  "), step);
    }
    if !rehearsal.needs_a_person.is_empty() {
        page.heading("Besides its approval, a real run would wait for you here");
        for place in &rehearsal.needs_a_person {
            page.hang("  - ", place);
        }
    }
    if let Some(blocker) = &rehearsal.blocker {
        page.gap().hang("It cannot come to ready: ", blocker);
    } else {
        page.heading(format!("It comes to ready, after at least {}.", count(rehearsal.agent_runs, "agent run")));
    }
    page.finish()
}
