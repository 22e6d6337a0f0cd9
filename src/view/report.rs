//! A report, a rehearsal and a bundle's verdict, for a terminal.

use super::{next_steps, page::Page, status::Status};
use crate::{
    bundle::Verified,
    model::{
        campaign::Campaign,
        ids::short,
        rehearsal::Rehearsal,
        text::{count, join},
    },
    report::Report,
    store::log::has_driver,
    sys::git::Repo,
};

/// With the risk and the trust, which a bundle's report leaves out since they depend on the clone.
pub fn of(repo: &Repo, campaign: &Campaign) -> Report {
    let (mut report, status) = (Report::of(campaign, has_driver(repo, campaign.id())), Status::of(repo, campaign));
    report.outline.facts.extend(status.judgements());
    report
}

pub fn text(report: &Report) -> String {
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

pub fn verified(verified: &Verified) -> String {
    let mut page = Page::default();
    match (&verified.provenance, &verified.digest) {
        (Some(provenance), Some(digest)) => {
            let (change, ready) = (&provenance.change, if verified.ready { "and ready" } else { "and NOT ready" });
            page.hang("", format!("The bundle of {} is intact, {ready}", provenance.subject))
                .field(1, "digest", digest);
            page.field(1, "change", format!("commit {} to tree {}", short(&change.base), short(&change.tree)));
            page.field(
                1,
                "signed by",
                if verified.signed_by.is_empty() { "nobody".into() } else { join(&verified.signed_by) },
            );
            let absent = provenance.absent.len();
            page.field(1, "digests only", if absent > 0 { count(absent, "local file") } else { String::new() })
        }
        _ => page.line("The bundle is NOT intact"),
    };
    verified.problems.iter().chain(&verified.reasons).fold(&mut page, |page, why| page.hang("  - ", why)).finish()
}
