//! The result of `verify`, as text.

use super::{
    protocol::Chronology,
    report::{CriterionLine, GateLine, Level, PolicyUsed, VerifyReport, VerifyStatus},
};
use crate::{
    examples::report::write_failures,
    model::{
        base::{ids::short, text::count},
        evidence::proof::{self, Proof},
        terms::gate::command_line,
    },
    page::Page,
};

/// In a longer range, only the commits that are in the way are listed.
const MAX_LISTED_COMMITS: usize = 50;

const MAX_LISTED_CRITERIA: usize = 50;
const MAX_LISTED_UNLOCKS: usize = 20;

pub fn verified(report: &VerifyReport) -> String {
    let mut page = Page::default();
    page.line(headline(report)).table("  ", rows(report));
    write_criteria(&mut page, report);
    write_failures(&mut page, &report.failed_examples);
    for remark in remarks(report) {
        page.gap().hang("", remark);
    }
    for problem in &report.problems {
        page.gap().hang(&format!("{}: ", words(problem.kind)), &problem.message);
        page.line(format!("    {}", command_line(&problem.mend)));
    }
    page.finish()
}

fn write_criteria(page: &mut Page, report: &VerifyReport) {
    let Some(headline) = criteria_headline(report) else { return };
    page.heading(headline);
    for CriterionLine { commit, criterion, .. } in listed_criteria(report) {
        page.hang(&format!("  {:<10}  {}  ", criterion.proof.to_string(), short(commit)), &criterion.text);
        if criterion.proof == Proof::Unverified {
            page.hang("    - ", criterion.grounds().join("; "));
        }
    }
}

/// Counts the criteria by their proof. There is no such line if no change is covered.
pub fn criteria_headline(report: &VerifyReport) -> Option<String> {
    if report.criteria.is_empty() {
        return None;
    }
    let mut headline = format!("Criteria: {}", proof::tally(report.criteria.iter().map(|line| &line.criterion)));
    if report.examples_rerun > 0 {
        headline += &format!("; {} rerun here", count(report.examples_rerun, "example"));
    }
    Some(headline)
}

/// Of many criteria, only those with less proof than a judge's word are listed. The JSON has them all.
pub fn listed_criteria(report: &VerifyReport) -> impl Iterator<Item = &CriterionLine> {
    let are_few = report.criteria.len() <= MAX_LISTED_CRITERIA;
    let listed = report.criteria.iter().filter(move |line| are_few || line.criterion.proof > Proof::Reviewed);
    listed.take(MAX_LISTED_CRITERIA)
}

pub fn words(status: VerifyStatus) -> String {
    status.to_string().replace('_', " ")
}

pub fn headline(report: &VerifyReport) -> String {
    let range = match (&report.base, &report.tip) {
        (Some(base), Some(tip)) => {
            format!(" {}..{} ({})", short(base), short(tip), count(report.commits.len(), "commit"))
        }
        _ => String::new(),
    };
    let status = words(report.status);
    let level = match report.level {
        Some(Level::Rerun) if report.signed => "rerun here, and signed".into(),
        Some(Level::Rerun) => "rerun here".into(),
        Some(level) => level.to_string(),
        None => return format!("NOT verified{range}: {status}"),
    };
    format!("Verified{range}: {status}; level: {level}")
}

/// Returns what a reader should know besides the commits, the gates and the problems.
pub fn remarks(report: &VerifyReport) -> Vec<String> {
    let mut remarks = Vec::new();
    if let Some(policy) = &report.policy
        && policy.changed
    {
        remarks.push(policy_remark(policy));
    }
    remarks.extend(report.protocols.iter().map(protocol_remark));
    remarks.extend(report.waivers.iter().map(ToString::to_string));
    for flag in report.unlocked.iter().take(MAX_LISTED_UNLOCKS) {
        remarks.push(format!("Allowed: {flag}"));
    }
    remarks
}

fn policy_remark(policy: &PolicyUsed) -> String {
    match &policy.approved_by {
        Some(person) => format!("The range changes the policy. {} approved that, so its own gates apply.", person.name),
        None => format!(
            "The range changes the policy, and is judged by the one at {}. \
             `git autopilot approve --policy RANGE` lets its own gates apply.",
            short(&policy.from)
        ),
    }
}

fn protocol_remark(chronology: &Chronology) -> String {
    let frozen = match chronology.freezes.last() {
        Some(last) => format!("{} was frozen in step {}, at {}", short(&last.hash), last.step, chronology.frozen_at),
        None => String::new(),
    };
    let amendments = count(chronology.freezes.len().saturating_sub(1), "amendment");
    let results = match (chronology.results_step, chronology.results_at) {
        (Some(step), Some(at)) => format!("The first results came in step {step}, at {at}."),
        _ => "There are no results yet.".into(),
    };
    format!("Protocol {frozen}, after {amendments}. {results}")
}

/// Returns the table of commits and gates. Each row has a status, a commit and a description.
pub fn rows(report: &VerifyReport) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for line in &report.commits {
        if is_listed(line.status, report.commits.len()) {
            rows.push(vec![words(line.status), short(&line.commit).into(), line.subject.clone()]);
        }
    }
    for line in &report.gates {
        if is_listed(line.status, report.gates.len()) {
            rows.push(gate_row(line));
        }
    }
    rows
}

fn is_listed(status: VerifyStatus, lines_of_its_kind: usize) -> bool {
    lines_of_its_kind <= MAX_LISTED_COMMITS || status > VerifyStatus::Rebased
}

fn gate_row(line: &GateLine) -> Vec<String> {
    let status = match &line.result {
        Some(result) if line.status <= VerifyStatus::Unverified => result.outcome.to_string(),
        _ => words(line.status),
    };
    let advisory = if line.status == VerifyStatus::Unverified { " [advisory]" } else { "" };
    vec![status, short(&line.commit).into(), format!("gate {}{advisory}", line.gate)]
}
