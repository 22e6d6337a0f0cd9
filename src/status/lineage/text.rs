//! Why a commit is here, as text.

use super::Lineage;
use crate::{
    model::base::{
        ids::{ProfileName, short},
        text::join,
    },
    page::Page,
};

pub fn text(lineage: &Lineage) -> String {
    let mut page = Page::default();
    let who = |profile: &ProfileName, model: &Option<String>| {
        model.as_ref().map_or(profile.to_string(), |model| format!("{profile} ({model})"))
    };
    page.hang(&format!("Commit {}: ", short(&lineage.commit)), &lineage.subject);
    page.field(1, "campaign", lineage.campaign.as_deref().unwrap_or("none on record"));
    page.field(1, "goal", lineage.goal.as_deref().unwrap_or_default());
    for task in &lineage.tasks {
        page.field(1, "task", format!("{}: {}", task.id, task.objective));
    }
    page.field(
        1,
        "approved",
        join(lineage.approval.iter().map(|approval| format!("{}, {}", approval.narrate(), approval.at))),
    );
    let attempts =
        lineage.implementers.iter().map(|run| format!("{}, in run {}\n", who(&run.profile, &run.model), run.id));
    page.field(1, "written by", attempts.collect::<String>());
    let gates: String =
        lineage.gates.iter().map(|result| format!("{}: {}\n", result.narrate(), result.command)).collect();
    page.field(1, "gates", if gates.is_empty() { "none is recorded on its tree" } else { &gates });
    match &lineage.review {
        Some(review) => {
            let (by, verdict) = (&review.reviewer, if review.judgement().is_clean() { "passed" } else { "rejected" });
            page.field(
                1,
                "review",
                format!(
                    "{} {verdict} it, as {}, in {}\n{}",
                    who(&by.profile, &by.model),
                    by.role,
                    review.id,
                    review.summary
                ),
            );
            let points = review
                .criteria
                .iter()
                .map(|it| format!("{}: {}\n", if it.met { "met" } else { "NOT met" }, it.criterion.text));
            page.field(1, "criteria", points.collect::<String>())
        }
        None => page.field(1, "review", "none covers just this diff"),
    };
    match lineage.review.is_none() || lineage.campaign.is_some() && lineage.goal.is_none() {
        true => page.heading("A clone does not bring evidence: `git autopilot sync` fetches any that there is."),
        false => page.heading("This is what is on record. `git autopilot verify` judges it."),
    };
    page.finish()
}
