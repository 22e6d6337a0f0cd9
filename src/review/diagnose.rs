//! A panel's diagnosis of a problem that has no diff yet, and the task that any report ends with.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::{
    judge::{ReviewAnswer, ReviewQuestion},
    panel,
};
use crate::{
    agent::Assignment,
    config::detect::Project,
    error::Result,
    model::{
        base::{
            diff::Candidate,
            ids::{CommitId, Digest, short},
            text::{display_as_json, one_line},
        },
        evidence::{finding::Issue, panel::Panel},
        terms::{criterion::Criterion, role::Role},
    },
    runner::{
        Observer,
        context::{Runtime, StepContext},
        policy::PolicySources,
        preflight,
    },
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
    /// Writes a goal that lists the issues after `opening`, and saves it in the state directory.
    pub fn write<'i>(repo: &Repo, opening: &str, issues: impl IntoIterator<Item = &'i Issue>) -> Result<Self> {
        let mut text = format!("{opening}\n\n");
        for issue in issues {
            text += &format!("- {}\n", issue.headline());
            if !issue.evidence.is_empty() {
                text += &format!("  Evidence: {}\n", one_line(&issue.evidence));
            }
            if !issue.fix.is_empty() {
                text += &format!("  Fix: {}\n", one_line(&issue.fix));
            }
        }
        let text = format!("{}\n", text.trim_end());

        let file = repo.state_dir()?.join("reports").join(format!("task-{}.md", short(&Digest::of(&text))));
        files::write(&file, &text)?;
        Ok(Self { text, file })
    }
}

/// Asks a panel for the root cause of a problem. Nothing is filed, since there is no content to bind it to.
/// With `use_saved_replies`, the saved replies are read again.
pub fn diagnose(
    repo: &Repo,
    sources: &PolicySources,
    commit: CommitId,
    problem: &str,
    use_saved_replies: bool,
    observer: &dyn Observer,
) -> Result<Diagnosed> {
    let policy = sources.agents_only_policy(&sources.settings.panel_roles())?;
    let candidate = repo.candidate(&commit, commit.clone())?;
    preflight::agents(repo, &Project::at(repo, &candidate.tree)?, &policy)?;
    let (redacted_problem, reply) = Cancel::on_signals(|cancel| {
        let runtime = Runtime::new(repo, &policy, &candidate.tree, None, cancel, observer)?;
        let redacted_problem = runtime.redactor.text(problem);
        let mut ctx = runtime.step_context("panel");
        ctx.use_saved_replies = use_saved_replies;
        let reply = ask_panel(&ctx, &candidate, &redacted_problem)?;
        Ok((redacted_problem, reply))
    })?;

    let answer = reply.answer;
    let panel = reply.panel.unwrap_or_default();
    let findings = distinct_by_severity(answer.findings);
    let mut opening = format!("Fix this, starting from a test that shows it: {redacted_problem}");
    if let Some(cause) = &answer.root_cause {
        opening += &format!("\n\nA review panel puts the root cause here: {cause}");
    }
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

fn ask_panel(ctx: &StepContext, candidate: &Candidate, problem: &str) -> Result<ReviewAnswer> {
    let question = ReviewQuestion {
        assignment: Assignment { role: Role::Consensus, campaign: None, task: None, attempt: 1 },
        candidate,
        criteria: &Criterion::numbered([EXPLAINED]),
        open: &[],
        context: json!({
            "diagnosis": true,
            "commit": candidate.commit,
            "task": { "objective": problem },
            "constraints": [],
        }),
    };
    Ok(panel::ask(ctx, &question)?)
}

/// Drops the repeated issues, and puts the most severe first.
fn distinct_by_severity(issues: Vec<Issue>) -> Vec<Issue> {
    let mut distinct: Vec<Issue> = Vec::new();
    for issue in issues {
        if !distinct.iter().any(|known| known.is_same_as(&issue)) {
            distinct.push(issue);
        }
    }
    distinct.sort_by_key(|issue| issue.severity);
    distinct
}
