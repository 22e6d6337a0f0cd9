//! Words the parts of a pull request's body. It leaves the machine, so it has nothing that the log keeps private.

use super::Body;
use crate::{
    error::Result,
    model::{
        base::{
            ids::short,
            text::{self, clip, join, without_invisible},
        },
        campaign::state::Campaign,
        evidence::{
            gate_result::GateResult,
            proof::{self, CriterionProof, Proof},
        },
        terms::plan::subject,
    },
    report::{CampaignReport, TaskLine},
    status,
    sys::{git::Repo, private_text},
};

const MAX_TEXT_CHARS: usize = 1500;

pub fn of(repo: &Repo, campaign: &Campaign) -> Result<Body> {
    let report = status::report::of(repo, campaign);
    Ok(Body {
        questions: questions(campaign, &report),
        change: change(repo, campaign, &report)?,
        proof: proof(&report),
        not_checked: not_checked(campaign, &report),
    })
}

/// Returns Markdown that shows just this text, on one line.
pub fn shown(words: &str) -> String {
    text::markdown(&without_invisible(&clip(&private_text::left_out(words), MAX_TEXT_CHARS)))
}

/// The items are Markdown. A list with no items is left out, with its heading.
pub fn list(heading: &str, items: &[String]) -> String {
    if items.is_empty() {
        return String::new();
    }
    let bullets: String = items.iter().map(|item| format!("- {item}\n")).collect();
    format!("**{heading}**\n\n{bullets}\n")
}

fn questions(campaign: &Campaign, report: &CampaignReport) -> String {
    let questions: Vec<String> = report.questions.iter().map(|question| shown(&question.text)).collect();
    let mut part = list("Open questions", &questions);
    if !questions.is_empty() {
        part += &format!(
            "This is a draft until `git autopilot decide --campaign {}` has answered them.\n\n",
            campaign.id()
        );
    }
    if !campaign.has_finished_its_work() {
        let reason = report.campaign.reason.as_deref().unwrap_or("it has not run to its end");
        part += &format!("**The work is not finished**: {}\n\n", shown(reason));
        let unlanded = report.tasks.iter().filter(|task| !task.is_landed());
        part += &list("Still to do", &unlanded.map(|task| shown(&task.title)).collect::<Vec<_>>());
    }
    part
}

fn change(repo: &Repo, campaign: &Campaign, report: &CampaignReport) -> Result<String> {
    let goal = &campaign.origin.goal;
    let mut part = match &campaign.origin.issue {
        Some(issue) if campaign.has_finished_its_work() => {
            format!("Closes #{}: {}\n\n", issue.number, shown(&subject(goal)))
        }
        Some(issue) => format!("Part of #{}: {}\n\n", issue.number, shown(&subject(goal))),
        None => format!("The goal: {}\n\n", shown(goal)),
    };

    let mut commits = Vec::new();
    for (task, landing) in campaign.landings() {
        commits.push(format!("{} {}", short(&landing.commit), shown(&task.spec.objective)));
    }
    part += &list("What changed", &commits);
    let statistics = repo.git(["diff-tree", "-r", "-M", "--shortstat", campaign.base(), campaign.tip()]).text()?;
    part += &format!("In all: {}.\n\n", statistics.trim());

    let mut beyond_the_plan = Vec::new();
    for (_, deviation) in campaign.landed_deviations() {
        beyond_the_plan.push(format!("It changes {}", shown(&deviation.describe())));
    }
    part += &list("Beyond the plan", &beyond_the_plan);

    let mut left_out: Vec<String> = campaign.dropped.iter().map(|task| shown(&task.title)).collect();
    for declined in &report.declined {
        left_out.push(shown(&declined.answer));
    }
    part += &list("Dropped or declined", &left_out);

    let mut decisions = Vec::new();
    for decision in campaign.all_decisions() {
        decisions.push(shown(&format!("{} ({})", decision.choice, decision.reason)));
    }
    Ok(part + &list("Decided by the planner", &decisions))
}

fn landed_tasks(report: &CampaignReport) -> impl Iterator<Item = &TaskLine> {
    report.tasks.iter().filter(|task| task.is_landed())
}

fn proof(report: &CampaignReport) -> String {
    let tally = proof::tally(landed_tasks(report).flat_map(|task| &task.criteria));
    let gates = join(report.gates.iter().map(GateResult::narrate));
    let mut facts = vec![format!("Criteria: {}", shown(&tally)), format!("Gates: {}", shown(&gates))];
    if let Some(approval) = &report.campaign.approval {
        facts.push(format!("The plan was approved {}", shown(&approval.narrate())));
    }
    for waiver in &report.campaign.waivers {
        facts.push(shown(&waiver.to_string()));
    }
    for finding in report.findings.iter().filter(|finding| finding.is_open()) {
        facts.push(format!("Still open: {}", shown(&finding.issue.headline())));
    }

    let mut part = list("Proof", &facts);
    for task in landed_tasks(report) {
        part += &list(&shown(&task.title), &task.criteria.iter().map(criterion).collect::<Vec<_>>());
    }
    part + &list("The whole change", &report.criteria.iter().map(criterion).collect::<Vec<_>>())
}

fn criterion(criterion: &CriterionProof) -> String {
    format!("`{}` {}<br>{}", criterion.proof, shown(&criterion.text), shown(&criterion.grounds().join("; ")))
}

fn not_checked(campaign: &Campaign, report: &CampaignReport) -> Vec<String> {
    let mut sentences = campaign.explain_red_gates();
    sentences.extend(campaign.not_checked());
    if !campaign.has_finished_its_work() {
        sentences.push("No final audit covers this change".into());
    }
    let criteria: Vec<&CriterionProof> = landed_tasks(report).flat_map(|task| &task.criteria).collect();
    for criterion in criteria.iter().filter(|criterion| criterion.proof == Proof::Unverified) {
        sentences.push(format!("Nothing shows that this holds: {}", criterion.text));
    }
    let on_a_word = criteria.iter().filter(|criterion| criterion.proof == Proof::Reviewed).count();
    if on_a_word > 0 {
        sentences.push(format!(
            "Criteria that rest on a reviewer's word, with no example: {on_a_word} of {}",
            criteria.len()
        ));
    }
    if landed_tasks(report).any(|task| task.self_review) {
        sentences.push("The reviewer had the implementer's own profile".into());
    }
    sentences.push("Agents wrote and reviewed this change. The record does not show that a person has read it".into());
    sentences.iter().map(|sentence| shown(sentence)).collect()
}
