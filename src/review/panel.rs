//! A review by a panel: perspectives derived from the case, members who work alone, and a consensus.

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

/// What a sitting has come to so far.
#[derive(Default)]
struct PanelProgress {
    panel: Panel,
    runs: Vec<AgentRun>,
    first_errors: Vec<String>,
}

impl PanelProgress {
    /// A reply that cannot be used leaves the panel short. Any other fault, such as a usage limit, ends the sitting.
    fn take<T>(&mut self, reply: Result<Reply<T>, StepError>) -> Result<Result<T, String>, StepError> {
        match reply {
            Ok(Reply { value, run, first_error }) => {
                self.runs.push(run);
                self.first_errors.extend(first_error);
                Ok(Ok(value))
            }
            Err(StepError::Fault(Fault { kind: FaultKind::Reply, message, .. })) => Ok(Err(message)),
            Err(halt) => Err(halt),
        }
    }

    fn or_degraded<T>(&mut self, reply: Result<Reply<T>, StepError>) -> Result<Option<T>, StepError> {
        Ok(self.take(reply)?.map_err(|why| self.panel.degraded.push(why)).ok())
    }
}

pub fn convene(ctx: &StepContext, brief: &ReviewQuestion) -> Result<ReviewAnswer, StepError> {
    let mut progress = PanelProgress::default();
    let mut context = brief.context.clone();
    (context["sources"], context["on_panel"]) = (sources(ctx, brief, &mut progress.panel)?, json!(true));
    let brief = &ReviewQuestion { context, ..*brief };
    let perspectives = progress.or_degraded(brief.ask_role(ctx, Role::Framer, json!({}), verdict::perspectives))?;
    let answers = hear_members(ctx, brief, perspectives.unwrap_or_default(), &mut progress)?;
    let Some(worst) = answers.iter().cloned().reduce(|mut ours, theirs| {
        ours.merge(theirs);
        ours
    }) else {
        return Err(StepError::Fault(Fault::new(FaultKind::Reply, progress.panel.degraded.join("; "))));
    };
    let answer = consensus(ctx, brief, &answers, &mut progress)?.unwrap_or(worst);
    let PanelProgress { panel, runs, first_errors } = progress;
    Ok(ReviewAnswer { answer, runs, panel: Some(panel), first_errors })
}

/// The output of the policy's context commands, run on the tree under review.
fn sources(ctx: &StepContext, brief: &ReviewQuestion, panel: &mut Panel) -> Result<Value> {
    let mut sources = Vec::new();
    for argv in &ctx.runtime.policy.review.context {
        let (workspace, _) = ctx.reading_workspace(&brief.candidate.base, &brief.candidate.tree)?;
        let command = command_line(argv);
        let mut text = String::new();
        ctx.progress(&format!("context: {command}"));
        let keep =
            |line: &str| text.push_str(&line[..line.floor_char_boundary(MAX_CONTEXT_BYTES.saturating_sub(text.len()))]);
        match workspace.run(&Gate::for_command("context", argv, CONTEXT_TIMEOUT), keep)?.ending {
            ending if ending.is_success() => {
                sources.push(json!({ "command": command, "text": ctx.runtime.redactor.text(&text) }))
            }
            ending => panel
                .degraded
                .push(format!("the context command `{}` failed: {ending}", private_text::conceal(&command)?)),
        }
    }
    Ok(sources.into())
}

/// Every member runs at once, so that none can lean on another.
fn hear_members(
    ctx: &StepContext,
    brief: &ReviewQuestion,
    perspectives: Vec<Perspective>,
    progress: &mut PanelProgress,
) -> Result<Vec<Answer>, StepError> {
    let standing = [Role::Investigator, Role::Dependency, Role::Adversarial].map(|role| (role, None));
    let members: Vec<_> = perspectives.into_iter().map(|own| (Role::Perspective, Some(own))).chain(standing).collect();
    let ask = |(role, perspective): &(Role, Option<Perspective>)| {
        brief.ask_role(ctx, *role, json!({ "perspective": perspective }), |reply| {
            verdict::answer(reply, brief.criteria, brief.open)
        })
    };
    let replies = each_at_once(&members, ask);
    let mut answers = Vec::new();
    for ((role, perspective), reply) in members.into_iter().zip(replies) {
        let (Some(answer), agent) = (progress.or_degraded(reply)?, ctx.agent(role)?) else { continue };
        let Answer { verdict, confidence, .. } = answer;
        let (profile, profile_digest, summary) =
            (agent.name.clone(), agent.profile.digest(), clip(&answer.summary, 500));
        progress.panel.seats.push(PanelMember {
            role,
            perspective,
            profile,
            profile_digest,
            verdict,
            confidence,
            summary,
        });
        answers.push(answer);
    }
    Ok(answers)
}

/// The members' findings go to the consensus as open ones, so it cannot drop a blocking one without answering it.
fn consensus(
    ctx: &StepContext,
    brief: &ReviewQuestion,
    answers: &[Answer],
    progress: &mut PanelProgress,
) -> Result<Option<Answer>, StepError> {
    let mut issues: Vec<_> = answers.iter().flat_map(|answer| &answer.findings).collect();
    issues.sort_by_key(|issue| issue.severity);
    let (diff, mut raised) = (&brief.candidate.diff.hash, Vec::<Finding>::new());
    for issue in issues {
        if !raised.iter().chain(brief.open.iter().copied()).any(|known| known.issue.is_same_as(issue)) {
            raised.push(Finding::new(issue.id_on(diff), issue.clone(), diff, None));
        }
    }
    let open: Vec<&Finding> = brief.open.iter().copied().chain(&raised).collect();
    let report = |(seat, answer): (&PanelMember, &Answer)| {
        let member =
            seat.perspective.as_ref().map_or(seat.role.to_string(), |own| format!("perspective: {}", own.name));
        json!({ "member": member, "answer": answer, "text": format!("{:#}", json!(answer)) })
    };
    let reports: Value = progress.panel.seats.iter().zip(answers).map(report).collect();
    let more = json!({ "reports": reports, "open_findings": findings_context(&open) });
    let read = |reply: &Value| match verdict::answer(reply, brief.criteria, &open)? {
        Answer { root_cause: None, .. } if brief.context["diagnosis"] == true => {
            Err("`root_cause` is missing".to_owned())
        }
        Answer { confidence: None, .. } if brief.context["diagnosis"] == true => {
            Err("`confidence` is missing".to_owned())
        }
        answer => Ok(answer),
    };

    let mut failures = Vec::new();
    for role in [Role::Consensus, Role::ConsensusFallback].into_iter().filter(|role| ctx.agent(*role).is_ok()) {
        let has_fallback = role == Role::Consensus && ctx.agent(Role::ConsensusFallback).is_ok();
        let outcome = match brief.ask_role(ctx, role, more.clone(), read) {
            Err(StepError::Fault(fault)) if has_fallback && fault.kind != FaultKind::Tampering => Err(fault.message),
            reply => progress.take(reply)?,
        };
        match outcome {
            Ok(answer) => return Ok(Some(settle(answer, raised, &mut progress.panel))),
            Err(why) => failures.push(why),
        }
    }
    progress.panel.degraded.push(format!("there is no consensus: {}", failures.join("; ")));
    Ok(None)
}

/// Makes the members' findings that the consensus kept its own.
fn settle(mut answer: Answer, raised: Vec<Finding>, panel: &mut Panel) -> Answer {
    for finding in raised {
        let at = answer.resolutions.iter().position(|resolution| resolution.id == finding.id);
        match at.map(|at| answer.resolutions.remove(at)).filter(|resolution| resolution.status != FindingStatus::Open) {
            Some(dismissal) => {
                panel.dismissed.push(clip(&format!("{} ({})", finding.issue.headline(), dismissal.evidence), 600))
            }
            None => answer.findings.push(finding.issue),
        }
    }
    answer
}
