//! The results of `verify` and the hooks, as text.

use super::report::{Level, VerifyReport, VerifyStatus};
use crate::{
    model::{
        base::{ids::short, text::count},
        terms::gate::command_line,
    },
    page::Page,
};

/// In a longer range, only the commits that are in the way are listed.
const MAX_LISTED_COMMITS: usize = 50;

pub fn words(standing: VerifyStatus) -> String {
    standing.to_string().replace('_', " ")
}

pub fn headline(report: &VerifyReport) -> String {
    let range = report.base.as_ref().zip(report.tip.as_ref());
    let range = range
        .map(|(base, tip)| format!(" {}..{} ({})", short(base), short(tip), count(report.commits.len(), "commit")));
    let level = match report.level {
        Some(Level::Rerun) if report.signed => "rerun here, and signed".into(),
        Some(Level::Rerun) => "rerun here".into(),
        Some(level) => level.to_string(),
        None => return format!("NOT verified{}: {}", range.unwrap_or_default(), words(report.status)),
    };
    format!("Verified{}: {}; level: {level}", range.unwrap_or_default(), words(report.status))
}

/// What a reader should know besides the commits, the gates and the problems.
pub fn remarks(report: &VerifyReport) -> Vec<String> {
    let policy = report.policy.iter().filter(|policy| policy.changed).map(|policy| match &policy.approved_by {
        Some(person) => format!("The range changes the policy. {} approved that, so its own gates apply.", person.name),
        None => format!(
            "The range changes the policy, and is judged by the one at {}. `git autopilot approve --policy RANGE` lets its own gates apply.",
            short(&policy.from)
        ),
    });
    let unlocked = report.unlocked.iter().take(20).map(|flag| format!("Allowed: {flag}"));
    let protocols = report.protocols.iter().map(|it| {
        let frozen = it
            .freezes
            .last()
            .map(|last| format!("{} was frozen in step {}, at {}", short(&last.hash), last.step, it.frozen_at));
        let results = it
            .results_step
            .zip(it.results_at)
            .map(|(step, at)| format!("The first results came in step {step}, at {at}."));
        let amended = count(it.freezes.len().saturating_sub(1), "amendment");
        format!(
            "Protocol {}, after {amended}. {}",
            frozen.unwrap_or_default(),
            results.unwrap_or("There are no results yet.".into())
        )
    });
    policy.chain(protocols).chain(report.waivers.iter().map(ToString::to_string)).chain(unlocked).collect()
}

pub fn rows(report: &VerifyReport) -> Vec<Vec<String>> {
    let is_listed = |status| report.commits.len() <= MAX_LISTED_COMMITS || status > VerifyStatus::Rebased;
    let commits = report.commits.iter().filter(|line| is_listed(line.status));
    let commits = commits.map(|line| vec![words(line.status), short(&line.commit).into(), line.subject.clone()]);
    let gates = report
        .gates
        .iter()
        .filter(|line| report.gates.len() <= MAX_LISTED_COMMITS || line.status > VerifyStatus::Rebased);
    let gates = gates.map(|line| {
        let passed = line
            .result
            .as_ref()
            .filter(|_| line.status <= VerifyStatus::Unverified)
            .map(|result| result.outcome.to_string());
        vec![
            passed.unwrap_or(words(line.status)),
            short(&line.commit).into(),
            format!("gate {}{}", line.gate, if line.status == VerifyStatus::Unverified { " [advisory]" } else { "" }),
        ]
    });
    commits.chain(gates).collect()
}

pub fn verified(report: &VerifyReport) -> String {
    let mut page = Page::default();
    page.line(headline(report)).table("  ", rows(report));
    remarks(report).iter().for_each(|remark| _ = page.gap().hang("", remark));
    for problem in &report.problems {
        page.gap().hang(&format!("{}: ", words(problem.kind)), &problem.message);
        page.line(format!("    {}", command_line(&problem.mend)));
    }
    page.finish()
}
