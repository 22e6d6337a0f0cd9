//! A finding, as text.

use super::Page;
use crate::model::{base::ids::short, evidence::finding::Finding};

pub fn write_finding(page: &mut Page, finding: &Finding) {
    let issue = &finding.issue;
    let by = finding.raised_by.as_ref().map_or("integrity checks".into(), |by| format!("{} ({})", by.role, by.profile));
    page.heading(format!("Finding {}: {}, {}", finding.id, issue.severity, finding.status));
    page.field(1, "problem", &issue.problem).field(1, "where", issue.place().unwrap_or_default());
    page.field(1, "category", &issue.category).field(1, "evidence", &issue.evidence).field(1, "fix", &issue.fix);
    page.field(1, "task", finding.task.as_deref().unwrap_or_default());
    page.field(1, "raised", format!("by the {by} on diff {}", short(&finding.diff_hash)));
    page.field(
        1,
        "waived",
        finding.waiver.as_ref().map(|w| format!("by {}: {}", w.by.name, w.reason)).unwrap_or_default(),
    );
    if let Some(check) = &finding.resolution {
        let (by, diff) = (&check.verified_by, short(&check.diff_hash));
        page.field(1, "verified", format!("by the {} ({}) on diff {diff}\n{}", by.role, by.profile, check.evidence));
    }
}
