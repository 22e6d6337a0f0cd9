//! A report, a rehearsal and a bundle's verdict, for a terminal.

use super::Status;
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

/// With the risk and the trust, which a bundle's report leaves out since they depend on the clone.
pub fn of(repo: &Repo, campaign: &Campaign) -> CampaignReport {
    let (mut report, status) =
        (CampaignReport::of(campaign, has_driver(repo, campaign.id())), Status::of(repo, campaign));
    report.outline.facts.extend(status.judgements());
    report
}

pub fn text(report: &CampaignReport) -> String {
    let (mut page, outline) = (Page::default(), &report.outline);
    page.hang("", &outline.title);
    outline.facts.iter().for_each(|(label, text)| _ = page.field(1, label, text));
    for section in &outline.sections {
        page.heading(section.heading);
        for entry in &section.entries {
            page.item("  ", format!("{}: {}", entry.label, entry.text));
            entry.details.iter().for_each(|detail| _ = page.hang("    - ", detail));
        }
    }
    next_steps::write(&mut page, &report.next);
    page.finish()
}

pub fn rehearsal(rehearsal: &Rehearsal) -> String {
    let mut page = Page::default();
    page.hang("", "A rehearsal: a script plays every agent and gate. Nothing is run, spent or stored.").gap();
    rehearsal.steps.iter().zip(1..).for_each(|(step, number)| _ = page.hang(&format!("{number:>4}  "), step));
    if !rehearsal.needs_a_person.is_empty() {
        page.heading("Besides its approval, a real run would wait for you here");
        rehearsal.needs_a_person.iter().for_each(|place| _ = page.hang("  - ", place));
    }
    match &rehearsal.blocker {
        Some(blocker) => page.gap().hang("It cannot come to ready: ", blocker),
        None => {
            page.heading(format!("It comes to ready, after at least {}.", count(rehearsal.agent_runs, "agent run")))
        }
    };
    page.finish()
}
