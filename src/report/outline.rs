//! Puts a report into words. The text, Markdown and HTML forms all show these same facts and sections.

use super::{CampaignReport, MilestoneLine, OutlineEntry, Section, TaskLine};
use crate::model::{
    base::{
        ids::short,
        text::{count, join},
        time::Period,
    },
    campaign::{
        gate_history::GateHistory,
        narration::{describe_clash, describe_flakiness},
        proofs::Proofs,
        state::Campaign,
    },
    evidence::{
        gate_result::GateResult,
        proof::{self, CriterionProof, Proof},
    },
    terms::spend::Spend,
};

/// Returns the labelled lines at the top of the report, without those that would be empty.
pub fn facts(report: &CampaignReport, campaign: &Campaign) -> Vec<(String, String)> {
    let summary = &report.campaign;
    let mut state = summary.state_in_words();
    if let Some(reason) = &summary.reason {
        state += &format!(": {reason}");
    }

    let mut facts = vec![("campaign", summary.id.to_string()), ("state", state)];
    if summary.goal != report.outline.title {
        facts.push(("goal", summary.goal.clone()));
    }
    facts.push(("progress", format!("{} of {} landed on {}", summary.landed, summary.tasks, summary.branch)));
    if let Some(merge) = &summary.merge
        && merge.partial.is_some()
    {
        facts.push(("accepted", merge.narrate()));
    }
    facts.push(("criteria", proof::tally(report.tasks.iter().flat_map(|task| &task.criteria))));
    if let Some(approval) = &summary.approval {
        facts.push(("approved", approval.narrate()));
    }
    facts.push(("gates", join(report.gates.iter().map(GateResult::narrate))));
    facts.push(("red", campaign.explain_red_gates().join("; ")));
    facts.push(("flaky", describe_flaky_gates(&campaign.gate_history)));
    facts.push(("clashes", join(campaign.gate_history.clashing.iter().map(describe_clash))));
    let budget = campaign.budget().cost_usd;
    facts.push(("spent", format!("{} (the budget is ${budget})", describe_spend(&summary.spend))));

    let mut lines = declined_steering(report);
    for (label, text) in facts {
        if !text.is_empty() {
            lines.push((label.into(), text));
        }
    }
    lines
}

/// Gives the person's words and then the planner's, for each item that was answered and not done.
fn declined_steering(report: &CampaignReport) -> Vec<(String, String)> {
    let mut lines = Vec::new();
    for declined in &report.declined {
        lines.push((declined.label().to_lowercase(), declined.text.clone()));
        lines.push(("the planner".into(), declined.answer.clone()));
    }
    lines
}

fn describe_flaky_gates(history: &GateHistory) -> String {
    let mut sentences = Vec::new();
    for (gate, tests) in &history.flaky {
        let tests: Vec<String> = tests.iter().cloned().collect();
        sentences.push(describe_flakiness(gate, &tests));
    }
    sentences.join("; ")
}

fn describe_spend(spend: &Spend) -> String {
    let mut parts = vec![count(spend.agent_runs as usize, "agent run"), Period::elapsed(spend.runtime_ms).to_string()];
    let tokens = spend.usage.tokens();
    if tokens > 0 {
        parts.push(format!("{tokens} tokens"));
    }
    match (spend.usage.cost_usd, spend.unpriced_runs) {
        (None, 0) => {}
        (None, _) => parts.push("cost not reported".into()),
        (Some(cost), 0) => parts.push(format!("${cost:.2}")),
        (Some(cost), runs) => parts.push(format!("${cost:.2} and {} of unknown cost", count(runs as usize, "run"))),
    }
    join(parts)
}

/// Returns the sections that have entries.
pub fn sections(report: &CampaignReport, campaign: &Campaign, proofs: &Proofs) -> Vec<Section> {
    let mut parked = Vec::new();
    let mut landed = Vec::new();
    let mut not_landed = Vec::new();
    for task in &report.tasks {
        if task.is_landed() {
            landed.push(landed_task(task));
        } else if task.blocker.is_some() {
            parked.push(unlanded_task(report, task));
        } else {
            not_landed.push(unlanded_task(report, task));
        }
    }

    let mut sections = vec![
        Section { heading: "Questions", entries: questions(report) },
        Section { heading: "Left out of what was accepted", entries: left_out_tasks(campaign) },
        Section { heading: "Dropped", entries: dropped_tasks(campaign) },
        Section { heading: "Parked", entries: parked },
        Section { heading: "Milestones", entries: report.milestones.iter().map(milestone).collect() },
        Section { heading: "Landed", entries: landed },
        Section { heading: "Not landed", entries: not_landed },
        Section { heading: "Beyond the plan", entries: deviations(campaign) },
        Section { heading: "Criteria that steering took out", entries: criteria_taken_out(campaign) },
        Section { heading: "Criteria that no example shows", entries: criteria_not_shown(report, proofs) },
        Section { heading: "Not checked", entries: not_checked(campaign) },
        Section { heading: "Protocol", entries: protocol(report, campaign) },
        Section { heading: "Assumptions", entries: assumptions(report) },
        Section { heading: "Findings", entries: findings(report) },
        Section { heading: "Waivers", entries: waivers(report) },
        Section { heading: "Steering", entries: steering(report) },
        Section { heading: "Gaps", entries: gaps(report) },
        Section { heading: "Proposed, and not run", entries: suggestions(report) },
        Section { heading: "Criteria that examples show", entries: criteria_shown(report) },
    ];
    sections.retain(|section| !section.entries.is_empty());
    sections
}

fn entry(label: impl ToString, text: impl ToString, details: impl IntoIterator<Item = String>) -> OutlineEntry {
    OutlineEntry { label: label.to_string(), text: text.to_string(), details: details.into_iter().collect() }
}

fn questions(report: &CampaignReport) -> Vec<OutlineEntry> {
    report.questions.iter().map(|question| entry(&question.id, &question.text, [])).collect()
}

fn not_checked(campaign: &Campaign) -> Vec<OutlineEntry> {
    campaign.not_checked().into_iter().map(|sentence| entry("gates", sentence, [])).collect()
}

fn criteria_taken_out(campaign: &Campaign) -> Vec<OutlineEntry> {
    campaign.criteria_that_steering_took_out().into_iter().map(|(task, criterion)| entry(task, criterion, [])).collect()
}

fn deviations(campaign: &Campaign) -> Vec<OutlineEntry> {
    let mut entries = Vec::new();
    for (task, deviation) in campaign.landed_deviations() {
        let mut details =
            Vec::from_iter(deviation.reason.iter().map(|reason| format!("the implementer said: {reason}")));
        if campaign.is_in_question(deviation) {
            details.push("no person has said yes to it".into());
        } else if deviation.needs_a_yes {
            details.push("a person said yes to it".into());
        }
        entries.push(entry(&task.spec.id, format!("it changes {}", deviation.describe()), details));
    }
    entries
}

fn landed_task(task: &TaskLine) -> OutlineEntry {
    let mut details = how_it_was_planned(task);
    details.extend(task.unlocked.iter().map(|flag| format!("unlocked by the plan: {flag}")));
    if let Some(reason) = &task.no_change {
        details.push(format!("the implementer said: {reason}"));
    }
    if task.is_in_the_base {
        details.push("a refresh found its change in the new base".into());
    }
    entry(&task.id, format!("{} ({})", task.title, task.landed_as()), details)
}

fn unlanded_task(report: &CampaignReport, task: &TaskLine) -> OutlineEntry {
    let mut details = how_it_was_planned(task);
    details.extend_from_slice(&task.reasons);
    if let Some(reason) = &task.not_replanned {
        details.push(format!("not replanned: {reason}"));
    }
    for action in report.actions.iter().filter(|action| action.task.as_ref() == Some(&task.id)) {
        details.push(format!("{}. It goes on when {}", action.action, action.resumes_when));
    }
    entry(&task.id, &task.title, details)
}

fn left_out_tasks(campaign: &Campaign) -> Vec<OutlineEntry> {
    let Some(partial) = campaign.accepted_part() else { return Vec::new() };
    partial.left_out.iter().map(|left_out| entry(&left_out.task, left_out.why, [])).collect()
}

fn dropped_tasks(campaign: &Campaign) -> Vec<OutlineEntry> {
    campaign.dropped.iter().map(|task| entry(&task.id, &task.title, [task.cause_in_words()])).collect()
}

fn how_it_was_planned(task: &TaskLine) -> Vec<String> {
    let mut details = Vec::new();
    if let Some(cause) = task.added {
        details.push(format!("added {}", cause.in_words()));
    }
    if let Some(story) = &task.replanned {
        details.extend(format!("replanned: {story}").lines().map(str::to_owned));
    }
    details
}

fn criterion(owner: &str, criterion: &CriterionProof) -> OutlineEntry {
    entry(format!("{owner} {}", criterion.id), criterion.headline(), criterion.grounds())
}

/// A judge's summary follows the criteria that rest on that judge, since a caveat may be only there.
fn criteria_not_shown(report: &CampaignReport, proofs: &Proofs) -> Vec<OutlineEntry> {
    let mut entries = Vec::new();
    for task in &report.tasks {
        for not_shown in task.criteria.iter().filter(|criterion| criterion.proof != Proof::Shown) {
            entries.push(criterion(&task.id, not_shown));
        }
        if let Some(summary) = &task.judges_summary {
            entries.push(entry(format!("the review of {}", task.id), summary, []));
        }
    }
    for audited in &report.criteria {
        entries.push(criterion("whole change", audited));
    }
    if let Some(summary) = &proofs.whole_change.judges_summary {
        entries.push(entry("the audit", summary, []));
    }
    if let Some(summary) = &proofs.goal_check_summary {
        entries.push(entry("the check against the goal", summary, []));
    }
    entries
}

fn criteria_shown(report: &CampaignReport) -> Vec<OutlineEntry> {
    let mut entries = Vec::new();
    for task in &report.tasks {
        for shown in task.criteria.iter().filter(|criterion| criterion.proof == Proof::Shown) {
            entries.push(criterion(&task.id, shown));
        }
    }
    entries
}

fn milestone(line: &MilestoneLine) -> OutlineEntry {
    let mut text = format!("{}: {}", line.title, line.state);
    if let Some(score) = line.score {
        text += &format!(", scoring {score} of a needed {}", line.required_score);
    }
    let mut details = Vec::new();
    for point in &line.points {
        details.push(format!("{}: {} ({})", point.outcome, point.criterion.text, point.evidence));
    }
    details.extend_from_slice(&line.reasons);
    entry(&line.id, text, details)
}

/// Lists the research protocol's parts, each time that it was frozen, and when the first results came.
fn protocol(report: &CampaignReport, campaign: &Campaign) -> Vec<OutlineEntry> {
    let mut entries = Vec::new();
    if let Some(protocol) = campaign.protocol() {
        for (name, text) in protocol.parts() {
            entries.push(entry(name, text, []));
        }
    }
    if let Some(study) = &report.study {
        for freeze in &study.freezes {
            let text = format!("hash {} in step {}", short(&freeze.hash), freeze.step);
            entries.push(match &freeze.amendment {
                Some(reason) => entry("amended", text, [reason.clone()]),
                None => entry("frozen", text, []),
            });
        }
        if let Some(step) = study.results_step {
            entries.push(entry("first results", format!("in step {step}"), []));
        }
    }
    entries
}

fn assumptions(report: &CampaignReport) -> Vec<OutlineEntry> {
    let mut entries = Vec::new();
    for assumption in &report.assumptions {
        let source = assumption.task.as_deref().unwrap_or("planner");
        entries.push(entry(source, &assumption.text, []));
    }
    entries
}

fn findings(report: &CampaignReport) -> Vec<OutlineEntry> {
    report
        .findings
        .iter()
        .map(|finding| entry(&finding.id, finding.issue.headline(), [finding.what_became_of_it()]))
        .collect()
}

fn waivers(report: &CampaignReport) -> Vec<OutlineEntry> {
    report.campaign.waivers.iter().map(|waiver| entry(&waiver.id, waiver, [])).collect()
}

fn steering(report: &CampaignReport) -> Vec<OutlineEntry> {
    let mut entries = Vec::new();
    for intent in &report.steering {
        let answer = intent.answer.as_deref().unwrap_or("not answered yet");
        entries.push(entry(intent.kind, &intent.text, [answer.to_owned()]));
    }
    entries
}

fn gaps(report: &CampaignReport) -> Vec<OutlineEntry> {
    let Some(scan) = &report.scan else { return Vec::new() };
    scan.gaps.iter().map(|gap| entry(join(&gap.seen_by), gap.issue.headline(), [])).collect()
}

fn suggestions(report: &CampaignReport) -> Vec<OutlineEntry> {
    let mut entries = Vec::new();
    for (suggestion, number) in report.suggestions.iter().zip(1..) {
        entries.push(entry(number, &suggestion.text, [suggestion.why_not_run.clone()]));
    }
    entries
}
