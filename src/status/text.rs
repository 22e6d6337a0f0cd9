//! Lays out a campaign's status for a terminal.

use std::cmp::Reverse;

use super::{Status, open_campaigns, target};
use crate::{
    model::{
        base::{
            ids::TaskId,
            text::{clip, count, join, one_line, some_of},
        },
        campaign::{action::Condition, blocker::Blocker, task::TaskState},
        evidence::{
            gate_result::{GateResult, Outcome},
            proof::{self, Proof},
        },
        terms::{
            budget::{Gauge, Resource},
            plan::subject,
            spend::Spend,
        },
    },
    page::{Page, next_steps},
    report::{MilestoneState, Summary, TaskLine},
    sys::private_text,
    workspace::log_path,
};

// With these limits, an ordinary campaign fits 80 by 24. The JSON and `report` have everything.
const MAX_ROWS: usize = 4;
const MAX_OUTPUT_LINES: usize = 15;
const MAX_REASON_CHARS: usize = 110;
const MAX_FACT_CHARS: usize = 64;
const MAX_NAMED_CRITERIA: usize = 2;
const MAX_DECLINED_ITEMS: usize = 3;
const MAX_DECLINED_CHARS: usize = 240;

impl Status {
    pub fn text(&self) -> String {
        let mut page = Page::default();
        if let Some(summary) = &self.campaign {
            open_campaigns::write(&mut page, &self.open_campaigns, &summary.id);
            self.write_declined_steering(&mut page);
            page.hang("Decide: ", self.decision.as_deref().unwrap_or_default());
            page.line(format!("Campaign {}: {}", summary.id, summary.state_in_words()));
            for (label, text) in self.facts(summary) {
                page.field(1, label, text);
            }
            self.write_task_table(&mut page, summary);
            self.write_questions(&mut page);
            self.write_output_of_blocking_gate(&mut page, summary);
            self.write_why_tasks_have_not_landed(&mut page, summary);
        } else {
            page.line("There is no campaign in this repository.");
        }
        next_steps::write(&mut page, &self.next);
        page.finish()
    }

    /// This comes first, since a person who reads "ready" takes all that they asked for as done.
    fn write_declined_steering(&self, page: &mut Page) {
        for declined in self.declined.iter().rev().take(MAX_DECLINED_ITEMS) {
            page.hang(&format!("{}: ", declined.label()), clip(&one_line(&declined.text), MAX_DECLINED_CHARS));
            page.hang("  The planner: ", clip(&one_line(&declined.answer), MAX_DECLINED_CHARS));
        }
        if self.declined.len() > MAX_DECLINED_ITEMS {
            let earlier = count(self.declined.len() - MAX_DECLINED_ITEMS, "earlier item");
            page.line(format!("`report` has the same of {earlier}."));
        }
        page.gap();
    }

    /// Returns the labelled lines under the campaign's name. None of them is empty.
    pub fn facts(&self, summary: &Summary) -> Vec<(&'static str, String)> {
        let mut facts = Vec::new();
        let is_explained_below = matches!(summary.blocker, Some(Blocker::TasksParked { .. } | Blocker::Approval));
        if !is_explained_below && let Some(reason) = &summary.reason {
            facts.push(("why", reason.clone()));
        }
        facts.push(("goal", clip(&subject(&summary.goal), MAX_FACT_CHARS)));
        facts.push(("progress", self.describe_progress(summary)));
        if let Some(outlook) = &self.outlook {
            facts.push(("target", target::describe(outlook)));
        }
        if let Some(pull_request) = &self.pull_request {
            let watched = if pull_request.is_watched { ", watched" } else { "" };
            facts.push(("pull request", format!("{}{watched}", pull_request.url)));
        }
        let dropped: Vec<&TaskId> = summary.dropped.iter().map(|task| &task.id).collect();
        facts.push(("dropped", some_of(&dropped, 8)));
        facts.push(("dropping", some_of(&summary.dropping, 8)));
        facts.push(("red", self.red_gates.join("\n")));
        // The reasons why a task is parked need the room more, and the trust line has the reservations.
        if summary.landed > 0 && self.tasks.iter().all(|task| task.blocker.is_none()) {
            facts.push(("criteria", self.describe_criteria()));
        }

        if summary.landed > 0 {
            facts.push(("not checked", self.describe_what_was_not_checked()));
        }
        facts.push(("replanned", self.describe_replannings()));

        if let Some(risk) = &self.risk {
            facts.push(("risk", level_with_first_reasons(risk.level.to_string(), &risk.reasons)));
        }
        if let Some(trust) = &self.trust {
            facts.push(("trust", level_with_first_reasons(trust.level.to_string(), &trust.reasons)));
        }
        if let Some(freshness) = &self.approval {
            let mut level = freshness.level.to_string();
            if let Some(approval) = &summary.approval {
                level += &format!(", {}", approval.narrate());
            }
            facts.push(("approval", level_with_first_reasons(level, &freshness.reasons)));
        }

        facts.push(("spent", self.describe_spend(&summary.spend)));
        if matches!(summary.blocker, Some(Blocker::BudgetSpent { .. })) {
            facts.push(("not done", self.describe_work_left()));
        }
        let unanswered = self.steering.iter().filter(|intent| intent.answer.is_none()).count();
        if unanswered > 0 {
            facts.push(("steering", format!("{} for the planner to answer", count(unanswered, "item"))));
        }
        facts.push(("waiting", self.describe_waits()));
        if let Some(merge) = &summary.merge {
            facts.push(("accepted", merge.narrate()));
        }

        facts.retain(|(_, text)| !text.is_empty());
        facts
    }

    fn describe_progress(&self, summary: &Summary) -> String {
        let mut parts = Vec::new();
        if !self.milestones.is_empty() {
            let accepted = self.milestones.iter().filter(|line| line.state == MilestoneState::Accepted).count();
            parts.push(format!("{accepted} of {} accepted", count(self.milestones.len(), "milestone")));
        }
        if summary.tasks > 0 {
            parts.push(format!("{} of {} landed", summary.landed, summary.tasks));
        }
        if !self.gates.is_empty() {
            parts.push(describe_gates(&self.gates));
        }
        if !self.findings.is_empty() {
            let open = self.findings.iter().filter(|finding| finding.is_open()).count();
            parts.push(format!("findings: {open} open, {} settled", self.findings.len() - open));
        }
        parts.join("; ")
    }

    /// Counts the criteria by their proof, and names the first few that landed without being shown.
    fn describe_criteria(&self) -> String {
        let mut not_shown = Vec::new();
        for task in self.tasks.iter().filter(|task| task.is_landed()) {
            for criterion in task.criteria.iter().filter(|criterion| criterion.proof != Proof::Shown) {
                not_shown.push((&task.id, criterion));
            }
        }
        not_shown.sort_by_key(|(_, criterion)| Reverse(criterion.proof));

        let mut text = proof::tally(self.tasks.iter().flat_map(|task| &task.criteria));
        if not_shown.len() > MAX_NAMED_CRITERIA {
            text += "; `report` names them all";
        }
        for (task, criterion) in not_shown.iter().take(MAX_NAMED_CRITERIA) {
            text += "\n";
            text += &clip(&one_line(&format!("{task}, {}", criterion.headline())), MAX_FACT_CHARS);
        }
        text
    }

    fn describe_what_was_not_checked(&self) -> String {
        let Some((first, others)) = self.not_checked.split_first() else { return String::new() };
        let mut text = clip(&one_line(first), MAX_REASON_CHARS);
        if !others.is_empty() {
            text += &format!("; `report` has {} more", others.len());
        }
        text
    }

    /// Gives a line for each of the first few tasks that came out of a replanning.
    fn describe_replannings(&self) -> String {
        let mut lines = Vec::new();
        for task in &self.tasks {
            if let Some(story) = &task.replanned {
                let first_line = story.lines().next().unwrap_or_default();
                lines.push(clip(&format!("{}: {first_line}", task.id), MAX_REASON_CHARS));
            }
        }
        if lines.len() > MAX_ROWS {
            lines.truncate(MAX_ROWS - 1);
            lines.push("`report` names them all".into());
        }
        lines.join("\n")
    }

    fn describe_spend(&self, spend: &Spend) -> String {
        let gauges = join(self.budget.iter().filter(|gauge| is_worth_showing(gauge, spend)));
        let mut text = format!("{gauges}; {}", count(spend.agent_runs as usize, "agent run"));
        if spend.unpriced_runs > 0 {
            match spend.usage.cost_usd {
                Some(_) => text += &format!(", {} of unknown cost", spend.unpriced_runs),
                None => text += ", cost not reported",
            }
        }
        text
    }

    fn describe_work_left(&self) -> String {
        let unlanded: Vec<&TaskId> = self.tasks.iter().filter(|task| !task.is_landed()).map(|task| &task.id).collect();
        if unlanded.is_empty() {
            return "the final audit".into();
        }
        format!("{}, the final audit", some_of(&unlanded, 10))
    }

    /// Lists the profiles that are held and the gates that need a worker, a line each.
    fn describe_waits(&self) -> String {
        let mut lines = String::new();
        for (profile, hold) in &self.holds {
            lines += &format!("{profile}, until {}: {}\n", hold.until, hold.fault.message);
        }
        for gate in &self.remote_gates {
            lines += &format!("gate {gate}, which needs a worker\n");
        }
        lines
    }

    /// Writes a row for each task. Of many tasks, it writes only those that need watching.
    fn write_task_table(&self, page: &mut Page, summary: &Summary) {
        let mut shown: Vec<&TaskLine> = self.tasks.iter().collect();
        if shown.len() > MAX_ROWS {
            shown.retain(|task| task.state != TaskState::Landed);
            // Parked tasks come first, and those that have not started come last.
            shown.sort_by_key(|task| (task.state != TaskState::Parked, task.state == TaskState::Pending));
            shown.truncate(MAX_ROWS);
        }
        if !shown.is_empty() {
            page.gap().narrow_table("  ", shown.into_iter().map(|task| task_row(task, summary)));
        }
    }

    fn write_questions(&self, page: &mut Page) {
        if self.questions.is_empty() {
            return;
        }
        page.heading(count(self.questions.len(), "question"));
        for question in self.questions.iter().take(MAX_ROWS) {
            page.hang(&format!("  {}  ", question.id), &question.text);
        }
        if self.questions.len() > MAX_ROWS {
            page.line("  `decide` shows them all.");
        }
    }

    fn write_output_of_blocking_gate(&self, page: &mut Page, summary: &Summary) {
        let is_base_red = matches!(summary.blocker, Some(Blocker::RedBase { .. }));
        let blocking_gate = self
            .gates
            .iter()
            .find(|result| result.outcome == Outcome::CouldNotRun || (is_base_red && !result.outcome.is_pass()));
        let Some(result) = blocking_gate else { return };
        if result.excerpt.is_empty() {
            return;
        }

        page.heading(format!("Output of gate {}", result.gate));
        page.quote(&most_useful_lines(&private_text::reveal(&result.excerpt)));
        if let Some(state_dir) = &self.state_dir
            && let Some(log) = &result.log
        {
            let path = log_path(state_dir, log);
            if path.exists() {
                page.line(format!("The whole log: {}", path.display()));
            }
        }
    }

    fn write_why_tasks_have_not_landed(&self, page: &mut Page, summary: &Summary) {
        // While the driver is at work, only a parked task needs explaining.
        let is_at_work = summary.state.is_active() && summary.has_driver;
        let tasks =
            self.tasks.iter().filter(|task| !task.reasons.is_empty() && (task.blocker.is_some() || !is_at_work));
        for task in tasks.take(MAX_ROWS) {
            page.heading(format!("Why {} has not landed", task.id));
            for reason in &task.reasons {
                page.hang("  - ", reason);
            }
            let its_actions = self.actions.iter().filter(|action| action.task.as_ref() == Some(&task.id));
            // The first line of the screen says so already.
            for action in its_actions.filter(|action| action.resumes_when != Condition::Decided) {
                page.item("  ", format!("It goes on when {}.", action.resumes_when));
            }
        }
    }
}

/// Returns a level, and as many of its reasons as fit two lines.
fn level_with_first_reasons(level: String, reasons: &[String]) -> String {
    let Some((first, others)) = reasons.split_first() else { return level };
    let mut text = format!("{level}: {}", clip(first, MAX_REASON_CHARS));
    for (index, reason) in others.iter().enumerate() {
        if text.len() + reason.len() > MAX_REASON_CHARS {
            return format!("{text}; {} more", others.len() - index);
        }
        text += &format!("; {reason}");
    }
    text
}

fn describe_gates(results: &[GateResult]) -> String {
    if results.len() > 1 && results.iter().all(|result| result.outcome == Outcome::Passed) {
        return format!("{} passed", count(results.len(), "gate"));
    }
    join(results.iter().map(|result| format!("{} {}", result.gate, result.outcome).replace("_not_", " not ")))
}

fn is_worth_showing(gauge: &Gauge, spend: &Spend) -> bool {
    match gauge.resource {
        Resource::CostUsd => spend.usage.cost_usd.is_some() || spend.unpriced_runs == 0,
        Resource::Runtime | Resource::Deadline => true,
        Resource::Tokens => gauge.is_low() || (gauge.used > 0.0 && spend.unpriced_runs > 0),
        Resource::Attempts => false,
        Resource::Tasks | Resource::Failures => gauge.is_low(),
    }
}

fn task_row(task: &TaskLine, summary: &Summary) -> Vec<String> {
    let accepted_part = summary.merge.as_ref().and_then(|merge| merge.partial.as_ref());
    let is_left_out = task.is_landed() && accepted_part.is_some_and(|part| part.leaves_out(&task.id));
    vec![
        task.id.to_string(),
        if is_left_out { "not accepted".into() } else { task.state.to_string() },
        count(task.attempts as usize, "attempt"),
        task.landed_as().to_owned(),
        task.title.clone(),
    ]
}

/// Returns the last lines of a gate's output or, if an error comes before those, the lines from that error on.
fn most_useful_lines(output: &str) -> String {
    let lines: Vec<&str> = output.lines().collect();
    let start_of_tail = lines.len().saturating_sub(MAX_OUTPUT_LINES);
    let earlier_error = lines[..start_of_tail].iter().position(|line| line.trim_start().starts_with("error:"));
    let start = earlier_error.unwrap_or(start_of_tail);
    let end = lines.len().min(start + MAX_OUTPUT_LINES);
    lines[start..end].join("\n")
}
