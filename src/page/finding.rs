//! Writes one finding in full.

use super::Page;
use crate::model::{base::ids::short, evidence::finding::Finding};

pub fn write_finding(page: &mut Page, finding: &Finding) {
    let issue = &finding.issue;
    page.heading(format!("Finding {}: {}, {}", finding.id, issue.severity, finding.status));
    page.field(1, "problem", &issue.problem);
    page.field(1, "where", issue.place().unwrap_or_default());
    page.field(1, "category", &issue.category);
    page.field(1, "evidence", &issue.evidence);
    page.field(1, "fix", &issue.fix);
    page.optional_field(1, "task", finding.task.as_ref());

    let raised_by = match &finding.raised_by {
        Some(judge) => format!("{} ({})", judge.role, judge.profile),
        None => "integrity checks".to_owned(),
    };
    page.field(1, "raised", format!("by the {raised_by} on diff {}", short(&finding.diff_hash)));
    if let Some(waiver) = &finding.waiver {
        page.field(1, "waived", format!("by {}: {}", waiver.by.name, waiver.reason));
    }
    if let Some(resolution) = &finding.resolution {
        let judge = &resolution.verified_by;
        let diff = short(&resolution.diff_hash);
        let text = format!("by the {} ({}) on diff {diff}\n{}", judge.role, judge.profile, resolution.evidence);
        page.field(1, "verified", text);
    }
}
