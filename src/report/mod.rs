//! The morning summary of a campaign. It lies below the engine, since every bundle carries one.

mod lines;
pub mod pages;

use lines::spent;
pub use lines::{MilestoneLine, MilestoneState, Summary, TaskLine};
use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{
    base::{
        ids::{TaskId, short},
        text::join,
    },
    campaign::{
        action::Action,
        extension::Suggestion,
        intent::Intent,
        next_steps::{self, NextStep},
        state::Campaign,
        study::Study,
        task::Task,
    },
    evidence::{
        answer::CriterionAnswer,
        finding::{Finding, ranked},
        gate_result::GateResult,
        scan::Scan,
    },
    terms::{gate::command_line, plan::subject},
};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Report")]
pub struct CampaignReport {
    pub campaign: Summary,
    pub milestones: Vec<MilestoneLine>,
    pub tasks: Vec<TaskLine>,
    pub actions: Vec<Action>,
    pub assumptions: Vec<Assumption>,
    pub findings: Vec<Finding>,
    pub gates: Vec<GateResult>,
    pub steering: Vec<Intent>,
    /// Work that was found and not run.
    pub suggestions: Vec<Suggestion>,
    pub scan: Option<Scan>,
    pub study: Option<Study>,
    pub next: Vec<NextStep>,
    /// All of it in words, as the text, Markdown and HTML forms show it.
    pub outline: Outline,
}

#[derive(Serialize, JsonSchema)]
pub struct Assumption {
    /// Null for one of the planner's.
    pub task: Option<TaskId>,
    pub text: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Outline {
    pub title: String,
    pub facts: Vec<(String, String)>,
    /// Only those that have entries.
    pub sections: Vec<Section>,
    /// Each a label and a command line.
    pub commands: Vec<(String, String)>,
}

#[derive(Serialize, JsonSchema)]
pub struct Section {
    pub heading: &'static str,
    pub entries: Vec<OutlineEntry>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Entry")]
pub struct OutlineEntry {
    pub label: String,
    pub text: String,
    pub details: Vec<String>,
}

fn entry(label: impl ToString, text: impl ToString, details: impl IntoIterator<Item = String>) -> OutlineEntry {
    OutlineEntry { label: label.to_string(), text: text.to_string(), details: details.into_iter().collect() }
}

fn assumptions(campaign: &Campaign) -> Vec<Assumption> {
    let decided = campaign
        .all_decisions()
        .into_iter()
        .map(|it| Assumption { task: None, text: format!("{} ({})", it.choice, it.reason) });
    let of_task = |task: &Task| {
        let mut texts: Vec<&String> = Vec::new();
        for text in task.attempts.iter().flat_map(|attempt| &attempt.report.assumptions) {
            texts.extend((!texts.contains(&text)).then_some(text));
        }
        Vec::from_iter(
            texts.into_iter().map(|text| Assumption { task: Some(task.spec.id.clone()), text: text.clone() }),
        )
    };
    decided.chain(campaign.ordered_tasks().flat_map(of_task)).collect()
}

impl CampaignReport {
    pub fn of(campaign: &Campaign, has_driver: bool) -> Self {
        let actions = campaign.actions();
        let next = next_steps::of(campaign, &actions, has_driver);
        let commands = next.iter().map(|step| (step.label.clone(), command_line(&step.argv))).collect();
        let mut report = Self {
            campaign: Summary::of(campaign, has_driver),
            milestones: MilestoneLine::all(campaign),
            tasks: campaign.ordered_tasks().map(|task| TaskLine::of(campaign, task)).collect(),
            assumptions: assumptions(campaign),
            findings: ranked(campaign.findings.values()),
            gates: campaign.tip_gates.clone(),
            steering: campaign.intents.clone(),
            suggestions: campaign.suggestions.clone(),
            scan: campaign.scan.clone(),
            study: campaign.study.clone(),
            outline: Outline {
                title: subject(&campaign.origin.goal),
                facts: Vec::new(),
                sections: Vec::new(),
                commands,
            },
            actions,
            next,
        };
        (report.outline.facts, report.outline.sections) = (report.facts(campaign), report.sections(campaign));
        report
    }

    fn facts(&self, campaign: &Campaign) -> Vec<(String, String)> {
        let summary = &self.campaign;
        let facts = [
            ("campaign", summary.id.to_string()),
            (
                "state",
                [summary.state_in_words()].into_iter().chain(summary.reason.clone()).collect::<Vec<_>>().join(": "),
            ),
            ("goal", Some(summary.goal.clone()).filter(|goal| *goal != self.outline.title).unwrap_or_default()),
            ("progress", format!("{} of {} landed on {}", summary.landed, summary.tasks, summary.branch)),
            ("approved", summary.approval.as_ref().map(|approval| approval.narrate()).unwrap_or_default()),
            ("gates", join(self.gates.iter().map(GateResult::narrate))),
            ("spent", format!("{} (the budget is ${})", spent(&summary.spend), campaign.policy.budget.cost_usd)),
        ];
        facts.into_iter().filter(|(_, text)| !text.is_empty()).map(|(label, text)| (label.into(), text)).collect()
    }

    fn sections(&self, campaign: &Campaign) -> Vec<Section> {
        let milestone = |line: &MilestoneLine| {
            let score = line.score.map(|score| format!(", scoring {score} of a needed {}", line.required_score));
            let point = |it: &CriterionAnswer| {
                format!("{}: {} ({})", if it.met { "met" } else { "NOT met" }, it.criterion.text, it.evidence)
            };
            let text = format!("{}: {}{}", line.title, line.state, score.unwrap_or_default());
            entry(&line.id, text, line.points.iter().map(point).chain(line.reasons.clone()))
        };
        let landed = |task: &TaskLine| {
            let unlocked = task.unlocked.iter().map(|flag| format!("unlocked by the plan: {flag}"));
            Some(entry(&task.id, format!("{} ({})", task.title, short(task.commit.as_ref()?)), unlocked))
        };
        let unlanded = |task: &TaskLine| {
            let actions = self.actions.iter().filter(|action| action.task.as_ref() == Some(&task.id));
            let actions = actions.map(|it| format!("{}. It goes on when {}", it.action, it.resumes_when));
            entry(&task.id, &task.title, task.reasons.iter().cloned().chain(actions))
        };
        let (parked, waiting): (Vec<_>, Vec<_>) =
            self.tasks.iter().filter(|task| task.commit.is_none()).partition(|task| task.blocker.is_some());
        let freezes = self.study.iter().flat_map(|study| &study.freezes).map(|freeze| {
            let text = format!("hash {} in step {}", short(&freeze.hash), freeze.step);
            entry(if freeze.amendment.is_some() { "amended" } else { "frozen" }, text, freeze.amendment.clone())
        });
        let results = self
            .study
            .iter()
            .flat_map(|study| study.results_step)
            .map(|step| entry("first results", format!("in step {step}"), []));
        let protocol =
            campaign.protocol().into_iter().flat_map(|it| it.parts()).map(|(name, text)| entry(name, text, []));
        let gaps = self.scan.iter().flat_map(|scan| &scan.gaps);
        let sections: [(_, Vec<OutlineEntry>); 11] = [
            ("Parked", parked.into_iter().map(unlanded).collect()),
            ("Milestones", self.milestones.iter().map(milestone).collect()),
            ("Landed", self.tasks.iter().filter_map(landed).collect()),
            ("Not landed", waiting.into_iter().map(unlanded).collect()),
            ("Protocol", protocol.chain(freezes).chain(results).collect()),
            (
                "Assumptions",
                self.assumptions
                    .iter()
                    .map(|it| entry(it.task.as_deref().unwrap_or("planner"), &it.text, []))
                    .collect(),
            ),
            ("Findings", self.findings.iter().map(|it| entry(&it.id, it.issue.headline(), [it.fate()])).collect()),
            ("Waivers", self.campaign.waivers.iter().map(|waiver| entry(&waiver.id, waiver, [])).collect()),
            (
                "Steering",
                self.steering
                    .iter()
                    .map(|it| entry(it.kind, &it.text, [it.answer.clone().unwrap_or("not answered yet".into())]))
                    .collect(),
            ),
            ("Gaps", gaps.map(|gap| entry(join(&gap.seen_by), gap.issue.headline(), [])).collect()),
            (
                "Proposed, and not run",
                self.suggestions.iter().zip(1..).map(|(it, n)| entry(n, &it.text, [it.why_not_run.clone()])).collect(),
            ),
        ];
        sections
            .into_iter()
            .filter(|(_, entries)| !entries.is_empty())
            .map(|(heading, entries)| Section { heading, entries })
            .collect()
    }
}
