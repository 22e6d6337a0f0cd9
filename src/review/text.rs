//! A review and a diagnosis, as text.

use super::{
    diagnose::{Diagnosed, NextTask},
    outcome::ReviewOutput,
};
use crate::{
    examples::report::write_failures,
    model::{
        base::ids::short,
        evidence::{
            panel::{Panel, PanelMember},
            proof::Proof,
        },
        terms::gate::command_line,
    },
    page::{Page, criteria::write_criteria, finding::write_finding},
};

pub fn review_output(output: &ReviewOutput) -> String {
    let review = &output.review;
    let reviewer = &review.reviewer;
    let verdict = if output.ok { "passes" } else { "does not pass" };
    let mut page = Page::default();
    page.line(format!("Review {} by {}: diff {} {verdict}", review.id, reviewer.profile, short(&review.diff_hash)));
    page.hang("  ", &review.summary);
    page.field(1, "confidence", percent(review.confidence));
    page.field(1, "first error", reviewer.first_errors.join("\n"));
    if let Some(panel) = &reviewer.panel {
        write_panel(&mut page, panel);
    }
    // A lone criterion is the tool's own, and the verdict has answered it, unless the judge could not tell.
    if output.criteria.len() > 1 || output.criteria.iter().any(|criterion| criterion.proof == Proof::Unverified) {
        write_criteria(&mut page, &output.criteria);
    }
    write_failures(&mut page, &output.examples);
    for finding in &output.findings {
        write_finding(&mut page, finding);
    }

    if !output.ok {
        page.heading("In the way");
        for reason in &output.reasons {
            page.hang("  - ", reason);
        }
        page.heading("Fix it and review again, or run `git autopilot waive ID --reason WHY`.");
    }
    if let Some(task) = &output.next_task {
        write_next_task(&mut page, task);
    }
    page.finish()
}

pub fn diagnosed(diagnosed: &Diagnosed) -> String {
    let mut page = Page::default();
    page.line(format!("Diagnosis at {}", short(&diagnosed.commit)));
    page.hang("  ", &diagnosed.summary);
    page.field(1, "root cause", diagnosed.root_cause.as_deref().unwrap_or("none was found"));
    page.field(1, "confidence", percent(diagnosed.confidence));
    write_panel(&mut page, &diagnosed.panel);
    for issue in &diagnosed.findings {
        page.gap().hang("", issue.headline());
        page.field(1, "evidence", &issue.evidence);
        page.field(1, "fix", &issue.fix);
    }
    write_next_task(&mut page, &diagnosed.next_task);
    page.finish()
}

fn percent(share: Option<f64>) -> String {
    share.map(|share| format!("{:.0}%", share * 100.0)).unwrap_or_default()
}

fn write_panel(page: &mut Page, panel: &Panel) {
    if panel.degraded.is_empty() {
        page.field(1, "environment", "full");
    } else {
        page.field(1, "environment", format!("degraded\n{}", panel.degraded.join("\n")));
    }
    page.heading("Panel");
    page.table("  ", panel.seats.iter().map(member_row));
    page.field(1, "set aside", panel.dismissed.join("\n"));
}

fn member_row(member: &PanelMember) -> Vec<String> {
    let name = match &member.perspective {
        Some(perspective) => perspective.name.clone(),
        None => member.role.to_string(),
    };
    vec![name, member.profile.to_string(), member.verdict.to_string(), percent(member.confidence)]
}

fn write_next_task(page: &mut Page, task: &NextTask) {
    let argv = ["git", "autopilot", "do", "--file", &task.file.to_string_lossy()].map(String::from);
    page.heading("Next task");
    page.quote(&task.text);
    page.line(format!("    {}", command_line(&argv)));
}
