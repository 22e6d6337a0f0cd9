//! Lays out why a commit is here, for a terminal.

use super::Lineage;
use crate::{
    model::{
        base::ids::{ProfileName, short},
        evidence::review::Review,
    },
    page::Page,
};

pub fn text(lineage: &Lineage) -> String {
    let mut page = Page::default();
    page.hang(&format!("Commit {}: ", short(&lineage.commit)), &lineage.subject);
    page.field(1, "campaign", lineage.campaign.as_deref().unwrap_or("none on record"));
    page.optional_field(1, "goal", lineage.goal.as_ref());
    for task in &lineage.tasks {
        page.field(1, "task", format!("{}: {}", task.id, task.objective));
        if let Some(cause) = lineage.added.get(&task.id) {
            page.field(1, "added", format!("{}, and not part of the approved plan", cause.in_words()));
        }
    }
    if let Some(approval) = &lineage.approval {
        page.field(1, "approved", format!("{}, {}", approval.narrate(), approval.at));
    }

    let mut implementers = String::new();
    for run in &lineage.implementers {
        implementers += &format!("{}, in run {}\n", agent_name(&run.profile, run.model.as_deref()), run.id);
    }
    page.field(1, "written by", implementers);

    let gates: String =
        lineage.gates.iter().map(|result| format!("{}: {}\n", result.narrate(), result.command)).collect();
    page.field(1, "gates", if gates.is_empty() { "none is recorded on its tree" } else { &gates });

    if let Some(review) = &lineage.review {
        write_review(&mut page, review);
    } else {
        page.field(1, "review", "none covers just this diff");
    }

    let lacks_campaign_log = lineage.campaign.is_some() && lineage.goal.is_none();
    if lineage.review.is_none() || lacks_campaign_log {
        page.heading("A clone does not bring evidence: `git autopilot sync` fetches any that there is.");
    } else {
        page.heading("This is what is on record. `git autopilot verify` judges it.");
    }
    page.finish()
}

fn write_review(page: &mut Page, review: &Review) {
    let reviewer = &review.reviewer;
    let name = agent_name(&reviewer.profile, reviewer.model.as_deref());
    let verdict = if review.judgement().is_clean() { "passed" } else { "rejected" };
    page.field(1, "review", format!("{name} {verdict} it, as {}, in {}\n{}", reviewer.role, review.id, review.summary));

    let mut criteria = String::new();
    for answer in &review.criteria {
        criteria += &format!("{}: {}\n", answer.outcome, answer.criterion.text);
    }
    page.field(1, "criteria", criteria);
}

fn agent_name(profile: &ProfileName, model: Option<&str>) -> String {
    match model {
        Some(model) => format!("{profile} ({model})"),
        None => profile.to_string(),
    }
}
