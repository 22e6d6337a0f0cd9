//! The results of `check`, `review`, `verify` and the hooks, as text.

use super::{page::Page, records::write_finding};
use crate::{
    engine::{
        check::Checked,
        diagnose::{Diagnosed, NextTask},
        guard::Guarded,
        review::Heard,
    },
    model::{
        gate::command_line,
        ids::short,
        panel::{Panel, Seat},
        text::count,
    },
    verify::report::{Level, Report, Standing},
};

/// In a longer range, only the commits that are in the way are listed.
const MAX_LISTED_COMMITS: usize = 50;

pub fn words(standing: Standing) -> String {
    standing.to_string().replace('_', " ")
}

pub fn checked(checked: &Checked) -> String {
    let mut page = Page::default();
    for result in &checked.gates {
        let advisory = if checked.advisory.contains(&result.gate) { " [advisory]" } else { "" };
        page.hang("", result.narrate() + advisory).quote(&result.excerpt);
    }
    checked.findings.iter().for_each(|finding| write_finding(&mut page, finding));
    if !checked.findings.is_empty() {
        page.heading("Undo that, or run `git autopilot waive ID --reason WHY`.");
    } else if let Some(base) = &checked.base {
        page.line(format!("The integrity checks hold nothing against the change from {}.", short(base)));
    }
    if !checked.gates.is_empty() {
        page.line(format!("Recorded on tree {}.", short(&checked.tree)));
    }
    page.finish()
}

pub fn heard(heard: &Heard) -> String {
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
    let row = |seat: &Seat| {
        let name = seat.perspective.as_ref().map_or(seat.role.to_string(), |own| own.name.clone());
        vec![name, seat.profile.to_string(), seat.verdict.to_string(), percent(seat.confidence)]
    };
    page.heading("Panel").table("  ", panel.seats.iter().map(row)).field(1, "set aside", panel.dismissed.join("\n"));
}

fn write_next_task(page: &mut Page, task: &NextTask) {
    let argv = ["git", "autopilot", "do", "--file", &task.file.to_string_lossy()].map(String::from);
    page.heading("Next task").quote(&task.text).line(format!("    {}", command_line(&argv)));
}

pub fn headline(report: &Report) -> String {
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
pub fn remarks(report: &Report) -> Vec<String> {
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

pub fn rows(report: &Report) -> Vec<Vec<String>> {
    let is_listed = |status| report.commits.len() <= MAX_LISTED_COMMITS || status > Standing::Rebased;
    let commits = report.commits.iter().filter(|line| is_listed(line.status));
    let commits = commits.map(|line| vec![words(line.status), short(&line.commit).into(), line.subject.clone()]);
    let gates =
        report.gates.iter().filter(|line| report.gates.len() <= MAX_LISTED_COMMITS || line.status > Standing::Rebased);
    let gates = gates.map(|line| {
        let passed = line
            .result
            .as_ref()
            .filter(|_| line.status <= Standing::Unverified)
            .map(|result| result.outcome.to_string());
        vec![
            passed.unwrap_or(words(line.status)),
            short(&line.commit).into(),
            format!("gate {}{}", line.gate, if line.status == Standing::Unverified { " [advisory]" } else { "" }),
        ]
    });
    commits.chain(gates).collect()
}

pub fn verified(report: &Report) -> String {
    let mut page = Page::default();
    page.line(headline(report)).table("  ", rows(report));
    remarks(report).iter().for_each(|remark| _ = page.gap().hang("", remark));
    for problem in &report.problems {
        page.gap().hang(&format!("{}: ", words(problem.kind)), &problem.message);
        page.line(format!("    {}", command_line(&problem.mend)));
    }
    page.finish()
}

pub fn guarded(guarded: &Guarded, warn_only: bool) -> String {
    let mut page = Page::default();
    guarded.reports.iter().filter(|report| !report.ok).for_each(|report| _ = page.line(verified(report)));
    guarded.notices.iter().chain(&guarded.refusals).for_each(|text| _ = page.hang("git autopilot: ", text));
    match (guarded.ok, warn_only) {
        (true, _) => {}
        (false, true) => _ = page.line("git autopilot: going on, since this hook only warns"),
        (false, false) => _ = page.line("git autopilot: mend or waive that, or skip this check with --no-verify"),
    }
    page.finish()
}
