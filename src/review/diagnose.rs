//! A panel's diagnosis of a problem that has no diff yet, and the task that any report ends with.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::{judge::ReviewQuestion, panel};
use crate::{
    agent::Assignment,
    config::detect::Project,
    error::Result,
    model::{
        base::{
            ids::{CommitId, Digest, short},
            text::{display_as_json, one_line},
        },
        evidence::{finding::Issue, panel::Panel},
        terms::{criterion::Criterion, role::Role},
    },
    runner::{Observer, context::Runtime, policy::PolicySources, preflight},
    sys::{cancel::Cancel, files, git::Repo},
};

const EXPLAINED: &str = "The root cause is found, and evidence from the repository shows it";

#[derive(Serialize, JsonSchema)]
pub struct Diagnosed {
    /// False when the panel was degraded and the policy does not allow that.
    pub ok: bool,
    pub commit: CommitId,
    pub root_cause: Option<String>,
    /// From 0 to 1.
    pub confidence: Option<f64>,
    pub summary: String,
    pub findings: Vec<Issue>,
    pub environment: Environment,
    pub panel: Panel,
    pub next_task: NextTask,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Environment {
    Full,
    Degraded,
}
display_as_json!(Environment);

/// A goal for `do --file`.
#[derive(Serialize, JsonSchema)]
pub struct NextTask {
    pub text: String,
    pub file: PathBuf,
}

impl NextTask {
    pub fn write<'i>(repo: &Repo, opening: &str, issues: impl IntoIterator<Item = &'i Issue>) -> Result<Self> {
        let point = |issue: &Issue| {
            let details =
                [("Evidence", &issue.evidence), ("Fix", &issue.fix)].into_iter().filter(|(_, text)| !text.is_empty());
            details.fold(format!("- {}\n", issue.headline()), |text, (label, detail)| {
                format!("{text}  {label}: {}\n", one_line(detail))
            })
        };
        let text =
            format!("{opening}\n\n{}", issues.into_iter().map(point).collect::<String>()).trim_end().to_owned() + "\n";
        let file = repo.state_dir()?.join("reports").join(format!("task-{}.md", short(&Digest::of(&text))));
        files::write(&file, &text)?;
        Ok(Self { text, file })
    }
}

/// Nothing is filed, since there is no content to bind it to. `recalls` reads saved replies again.
pub fn diagnose(
    repo: &Repo,
    sources: &PolicySources,
    commit: CommitId,
    problem: &str,
    use_saved_replies: bool,
    observer: &dyn Observer,
) -> Result<Diagnosed> {
    let (policy, candidate) =
        (sources.agents_only_policy(&sources.settings.panel_roles())?, repo.candidate(&commit, commit.clone())?);
    preflight::agents(repo, &Project::at(repo, &candidate.tree)?, &policy)?;
    let (problem, heard) = Cancel::on_signals(|cancel| {
        let runtime = Runtime::new(repo, &policy, &candidate.tree, None, cancel, observer)?;
        let (problem, mut ctx) = (runtime.redactor.text(problem), runtime.step_context("panel"));
        ctx.use_saved_replies = use_saved_replies;
        let brief = ReviewQuestion {
            assignment: Assignment { role: Role::Consensus, campaign: None, task: None, attempt: 1 },
            candidate: &candidate,
            criteria: &Criterion::numbered([EXPLAINED]),
            open: &[],
            context: json!({ "diagnosis": true, "commit": commit, "task": { "objective": problem }, "constraints": [] }),
        };
        Ok((problem, panel::convene(&ctx, &brief)?))
    })?;
    let (answer, panel) = (heard.answer, heard.panel.unwrap_or_default());
    let mut findings: Vec<Issue> = Vec::new();
    for issue in answer.findings {
        findings.extend((!findings.iter().any(|known| known.is_same_as(&issue))).then_some(issue));
    }
    findings.sort_by_key(|issue| issue.severity);
    let cause = answer.root_cause.as_ref().map(|cause| format!("\n\nA review panel puts the root cause here: {cause}"));
    let opening = format!("Fix this, starting from a test that shows it: {problem}{}", cause.unwrap_or_default());
    Ok(Diagnosed {
        ok: panel.degraded.is_empty() || policy.review.allow_degraded,
        environment: if panel.degraded.is_empty() { Environment::Full } else { Environment::Degraded },
        next_task: NextTask::write(repo, &opening, &findings)?,
        root_cause: answer.root_cause,
        confidence: answer.confidence,
        summary: answer.summary,
        commit,
        findings,
        panel,
    })
}
