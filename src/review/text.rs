//! The results of `check` and `review`, as text.

use super::{
    ReviewOutput,
    diagnose::{Diagnosed, NextTask},
};
use crate::{
    model::{
        base::ids::short,
        evidence::panel::{Panel, PanelMember},
        terms::gate::command_line,
    },
    page::{Page, finding::write_finding},
};

pub fn heard(heard: &ReviewOutput) -> String {
    let (mut page, review) = (Page::default(), &heard.review);
    let verdict = if heard.ok { "passes" } else { "does not pass" };
    page.line(format!(
        "Review {} by {}: diff {} {verdict}",
        review.id,
        review.reviewer.profile,
        short(&review.diff_hash)
    ));
    page.hang("  ", &review.summary);
    page.field(1, "confidence", percent(review.confidence)).field(
        1,
        "first error",
        review.reviewer.first_errors.join("\n"),
    );
    review.reviewer.panel.iter().for_each(|panel| write_panel(&mut page, panel));
    heard.findings.iter().for_each(|finding| write_finding(&mut page, finding));
    if !heard.ok {
        page.heading("In the way");
        heard.reasons.iter().for_each(|reason| _ = page.hang("  - ", reason));
        page.heading("Fix it and review again, or run `git autopilot waive ID --reason WHY`.");
    }
    heard.next_task.iter().for_each(|task| write_next_task(&mut page, task));
    page.finish()
}

pub fn diagnosed(diagnosed: &Diagnosed) -> String {
    let mut page = Page::default();
    page.line(format!("Diagnosis at {}", short(&diagnosed.commit))).hang("  ", &diagnosed.summary);
    page.field(1, "root cause", diagnosed.root_cause.as_deref().unwrap_or("none was found"));
    page.field(1, "confidence", percent(diagnosed.confidence));
    write_panel(&mut page, &diagnosed.panel);
    for issue in &diagnosed.findings {
        page.gap().hang("", issue.headline()).field(1, "evidence", &issue.evidence).field(1, "fix", &issue.fix);
    }
    write_next_task(&mut page, &diagnosed.next_task);
    page.finish()
}

fn percent(share: Option<f64>) -> String {
    share.map(|share| format!("{:.0}%", share * 100.0)).unwrap_or_default()
}

fn write_panel(page: &mut Page, panel: &Panel) {
    page.field(
        1,
        "environment",
        if panel.degraded.is_empty() { "full".into() } else { format!("degraded\n{}", panel.degraded.join("\n")) },
    );
    let row = |seat: &PanelMember| {
        let name = seat.perspective.as_ref().map_or(seat.role.to_string(), |own| own.name.clone());
        vec![name, seat.profile.to_string(), seat.verdict.to_string(), percent(seat.confidence)]
    };
    page.heading("Panel").table("  ", panel.seats.iter().map(row)).field(1, "set aside", panel.dismissed.join("\n"));
}

fn write_next_task(page: &mut Page, task: &NextTask) {
    let argv = ["git", "autopilot", "do", "--file", &task.file.to_string_lossy()].map(String::from);
    page.heading("Next task").quote(&task.text).line(format!("    {}", command_line(&argv)));
}
