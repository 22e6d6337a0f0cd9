//! A review by a panel: perspectives derived from the question, members who work alone, and a consensus.

use serde_json::{Value, json};

use super::judge::{ReviewAnswer, ReviewQuestion};
use crate::{
    agent::verdict,
    error::Result,
    model::{
        base::{text::clip, time::Period},
        evidence::{
            agent_run::AgentRun,
            answer::Answer,
            fault::{Fault, FaultKind},
            finding::{Finding, FindingStatus},
            panel::{Panel, PanelMember, Perspective},
        },
        terms::{
            gate::{Gate, command_line},
            role::Role,
        },
    },
    runner::{
        context::{StepContext, StepError},
        question::{Reply, findings_context},
    },
    sys::{private_text, threads::each_at_once},
};

const CONTEXT_TIMEOUT: Period = Period::minutes(5);
const MAX_CONTEXT_BYTES: usize = 40_000;
const MAX_SUMMARY_LENGTH: usize = 500;
const MAX_DISMISSAL_LENGTH: usize = 600;

/// These sit on every panel, after one member for each perspective.
const PERMANENT_MEMBERS: [Role; 3] = [Role::Investigator, Role::Dependency, Role::Adversarial];

/// All that a panel has produced so far.
#[derive(Default)]
struct PanelProgress {
    panel: Panel,
    runs: Vec<AgentRun>,
    first_errors: Vec<String>,
}

impl PanelProgress {
    /// Records the run behind a reply, and returns the reply's value.
    fn record<T>(&mut self, reply: Reply<T>) -> T {
        self.runs.push(reply.run);
        self.first_errors.extend(reply.first_error);
        reply.value
    }

    /// A reply that cannot be used leaves the panel degraded. Any other fault, such as a usage limit, ends the review.
    fn record_or_degrade<T>(&mut self, reply: Result<Reply<T>, StepError>) -> Result<Option<T>, StepError> {
        match reply {
            Ok(reply) => Ok(Some(self.record(reply))),
            Err(StepError::Fault(fault)) if fault.kind == FaultKind::Reply => {
                self.panel.degraded.push(fault.message);
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}

/// Puts a question to a panel. Without a consensus, the answer is the members' answers merged, so the worst one holds.
pub fn ask(ctx: &StepContext, question: &ReviewQuestion) -> Result<ReviewAnswer, StepError> {
    let mut progress = PanelProgress::default();
    let mut context = question.context.clone();
    context["sources"] = run_context_commands(ctx, question, &mut progress.panel)?;
    context["on_panel"] = json!(true);
    let question = &ReviewQuestion { context, ..*question };

    let framing = question.ask_role(ctx, Role::Framer, json!({}), verdict::perspectives);
    let perspectives = progress.record_or_degrade(framing)?.unwrap_or_default();
    let answers = ask_members(ctx, question, perspectives, &mut progress)?;
    let Some((first, others)) = answers.split_first() else {
        return Err(StepError::Fault(Fault::new(FaultKind::Reply, progress.panel.degraded.join("; "))));
    };
    let mut merged = first.clone();
    for other in others {
        merged.merge(other.clone());
    }

    let answer = ask_for_consensus(ctx, question, &answers, &mut progress)?.unwrap_or(merged);
    let PanelProgress { panel, runs, first_errors } = progress;
    Ok(ReviewAnswer { answer, runs, panel: Some(panel), first_errors })
}

/// Runs the policy's context commands on the tree under review, and returns their output for the prompts.
fn run_context_commands(ctx: &StepContext, question: &ReviewQuestion, panel: &mut Panel) -> Result<Value> {
    let mut sources = Vec::new();
    for argv in &ctx.runtime.policy.review.context {
        let (workspace, _) = ctx.reading_workspace(&question.candidate.base, &question.candidate.tree)?;
        let command = command_line(argv);
        ctx.progress(&format!("context: {command}"));

        let mut text = String::new();
        let finished = workspace.run(&Gate::for_command("context", argv, CONTEXT_TIMEOUT), |line| {
            let room = MAX_CONTEXT_BYTES.saturating_sub(text.len());
            text.push_str(&line[..line.floor_char_boundary(room)]);
        })?;
        if finished.ending.is_success() {
            sources.push(json!({ "command": command, "text": ctx.runtime.redactor.text(&text) }));
        } else {
            let command = private_text::guard(&command)?;
            panel.degraded.push(format!("the context command `{command}` failed: {}", finished.ending));
        }
    }
    Ok(sources.into())
}

/// Asks every member at once, so that none can lean on another. The answers are in the order of the panel's seats.
fn ask_members(
    ctx: &StepContext,
    question: &ReviewQuestion,
    perspectives: Vec<Perspective>,
    progress: &mut PanelProgress,
) -> Result<Vec<Answer>, StepError> {
    let mut members: Vec<(Role, Option<Perspective>)> =
        perspectives.into_iter().map(|perspective| (Role::Perspective, Some(perspective))).collect();
    members.extend(PERMANENT_MEMBERS.map(|role| (role, None)));
    let replies = each_at_once(&members, |(role, perspective)| {
        let extra_context = json!({ "perspective": perspective });
        question.ask_role(ctx, *role, extra_context, |reply| verdict::answer(reply, question.criteria, question.open))
    });

    let mut answers = Vec::new();
    for ((role, perspective), reply) in members.into_iter().zip(replies) {
        let answer = progress.record_or_degrade(reply)?;
        let agent = ctx.agent(role)?;
        let Some(answer) = answer else { continue };
        progress.panel.seats.push(PanelMember {
            role,
            perspective,
            profile: agent.name.clone(),
            profile_digest: agent.profile.digest(),
            verdict: answer.verdict,
            confidence: answer.confidence,
            summary: clip(&answer.summary, MAX_SUMMARY_LENGTH),
        });
        answers.push(answer);
    }
    Ok(answers)
}

/// Asks for one answer in place of the members' answers. Returns `None` if no usable one is given.
/// The members' findings go to the consensus as open ones, so it cannot drop a blocking one without answering it.
fn ask_for_consensus(
    ctx: &StepContext,
    question: &ReviewQuestion,
    answers: &[Answer],
    progress: &mut PanelProgress,
) -> Result<Option<Answer>, StepError> {
    let raised = new_findings(question, answers);
    let open: Vec<&Finding> = question.open.iter().copied().chain(&raised).collect();
    let reports: Value =
        progress.panel.seats.iter().zip(answers).map(|(member, answer)| member_report(member, answer)).collect();
    let extra_context = json!({ "reports": reports, "open_findings": findings_context(&open) });

    let mut failures = Vec::new();
    for role in [Role::Consensus, Role::ConsensusFallback] {
        if ctx.agent(role).is_err() {
            continue;
        }
        let has_fallback = role == Role::Consensus && ctx.agent(Role::ConsensusFallback).is_ok();
        let reply = question.ask_role(ctx, role, extra_context.clone(), |reply| read_consensus(reply, question, &open));
        let fault = match reply {
            Ok(reply) => {
                let answer = progress.record(reply);
                return Ok(Some(with_kept_findings(answer, raised, &mut progress.panel)));
            }
            Err(StepError::Fault(fault)) => fault,
            Err(error) => return Err(error),
        };
        let can_go_on = fault.kind == FaultKind::Reply || (has_fallback && fault.kind != FaultKind::Tampering);
        if !can_go_on {
            return Err(StepError::Fault(fault));
        }
        failures.push(fault.message);
    }
    progress.panel.degraded.push(format!("there is no consensus: {}", failures.join("; ")));
    Ok(None)
}

/// Returns the members' findings that are not open already, without repeats and the most severe first.
fn new_findings(question: &ReviewQuestion, answers: &[Answer]) -> Vec<Finding> {
    let mut issues: Vec<_> = answers.iter().flat_map(|answer| &answer.findings).collect();
    issues.sort_by_key(|issue| issue.severity);

    let diff_hash = &question.candidate.diff.hash;
    let mut raised: Vec<Finding> = Vec::new();
    for issue in issues {
        let is_known = raised.iter().chain(question.open.iter().copied()).any(|known| known.issue.is_same_as(issue));
        if !is_known {
            raised.push(Finding::new(issue.id_on(diff_hash), issue.clone(), diff_hash, None));
        }
    }
    raised
}

fn member_report(member: &PanelMember, answer: &Answer) -> Value {
    let name = match &member.perspective {
        Some(perspective) => format!("perspective: {}", perspective.name),
        None => member.role.to_string(),
    };
    json!({ "member": name, "answer": answer, "text": format!("{:#}", json!(answer)) })
}

fn read_consensus(reply: &Value, question: &ReviewQuestion, open: &[&Finding]) -> Result<Answer, String> {
    let answer = verdict::answer(reply, question.criteria, open)?;
    let is_diagnosis = question.context["diagnosis"] == true;
    if is_diagnosis && answer.root_cause.is_none() {
        return Err("`root_cause` is missing".to_owned());
    }
    if is_diagnosis && answer.confidence.is_none() {
        return Err("`confidence` is missing".to_owned());
    }
    Ok(answer)
}

/// Adds the members' findings that the consensus kept to its answer, and lists the others as dismissed.
fn with_kept_findings(mut answer: Answer, raised: Vec<Finding>, panel: &mut Panel) -> Answer {
    for finding in raised {
        if let Some(index) = answer.resolutions.iter().position(|resolution| resolution.id == finding.id) {
            let resolution = answer.resolutions.remove(index);
            if resolution.status != FindingStatus::Open {
                let dismissal = format!("{} ({})", finding.issue.headline(), resolution.evidence);
                panel.dismissed.push(clip(&dismissal, MAX_DISMISSAL_LENGTH));
                continue;
            }
        }
        answer.findings.push(finding.issue);
    }
    answer
}
