//! A review by a panel: perspectives derived from the case, members who work alone, and a consensus.

use serde_json::{Value, json};

use super::judge::{Brief, Heard};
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
            panel::{Panel, Perspective, Seat},
        },
        terms::{
            gate::{Gate, command_line},
            role::Role,
        },
    },
    runner::{
        context::{Bench, Halt},
        question::{Reply, findings_context},
    },
    sys::{private_text, threads::each_at_once},
};

const CONTEXT_TIMEOUT: Period = Period::minutes(5);
const MAX_CONTEXT_BYTES: usize = 40_000;

/// What a sitting has come to so far.
#[derive(Default)]
struct Minutes {
    panel: Panel,
    runs: Vec<AgentRun>,
    first_errors: Vec<String>,
}

impl Minutes {
    /// A reply that cannot be used leaves the panel short. Any other fault, such as a usage limit, ends the sitting.
    fn take<T>(&mut self, reply: Result<Reply<T>, Halt>) -> Result<Result<T, String>, Halt> {
        match reply {
            Ok(Reply { value, run, first_error }) => {
                self.runs.push(run);
                self.first_errors.extend(first_error);
                Ok(Ok(value))
            }
            Err(Halt::Fault(Fault { kind: FaultKind::Reply, message, .. })) => Ok(Err(message)),
            Err(halt) => Err(halt),
        }
    }

    fn or_degraded<T>(&mut self, reply: Result<Reply<T>, Halt>) -> Result<Option<T>, Halt> {
        Ok(self.take(reply)?.map_err(|why| self.panel.degraded.push(why)).ok())
    }
}

pub fn convene(bench: &Bench, brief: &Brief) -> Result<Heard, Halt> {
    let mut minutes = Minutes::default();
    let mut context = brief.context.clone();
    (context["sources"], context["on_panel"]) = (sources(bench, brief, &mut minutes.panel)?, json!(true));
    let brief = &Brief { context, ..*brief };
    let perspectives = minutes.or_degraded(brief.put(bench, Role::Framer, json!({}), verdict::perspectives))?;
    let answers = hear_members(bench, brief, perspectives.unwrap_or_default(), &mut minutes)?;
    let Some(worst) = answers.iter().cloned().reduce(|mut ours, theirs| {
        ours.merge(theirs);
        ours
    }) else {
        return Err(Halt::Fault(Fault::new(FaultKind::Reply, minutes.panel.degraded.join("; "))));
    };
    let answer = consensus(bench, brief, &answers, &mut minutes)?.unwrap_or(worst);
    let Minutes { panel, runs, first_errors } = minutes;
    Ok(Heard { answer, runs, panel: Some(panel), first_errors })
}

/// The output of the policy's context commands, run on the tree under review.
fn sources(bench: &Bench, brief: &Brief, panel: &mut Panel) -> Result<Value> {
    let mut sources = Vec::new();
    for argv in &bench.shop.policy.review.context {
        let (workspace, _) = bench.reading_workspace(&brief.candidate.base, &brief.candidate.tree)?;
        let command = command_line(argv);
        let mut text = String::new();
        bench.progress(&format!("context: {command}"));
        let keep =
            |line: &str| text.push_str(&line[..line.floor_char_boundary(MAX_CONTEXT_BYTES.saturating_sub(text.len()))]);
        match workspace.run(&Gate::for_command("context", argv, CONTEXT_TIMEOUT), keep)?.ending {
            ending if ending.is_success() => {
                sources.push(json!({ "command": command, "text": bench.shop.redactor.text(&text) }))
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
    bench: &Bench,
    brief: &Brief,
    perspectives: Vec<Perspective>,
    minutes: &mut Minutes,
) -> Result<Vec<Answer>, Halt> {
    let standing = [Role::Investigator, Role::Dependency, Role::Adversarial].map(|role| (role, None));
    let members: Vec<_> = perspectives.into_iter().map(|own| (Role::Perspective, Some(own))).chain(standing).collect();
    let ask = |(role, perspective): &(Role, Option<Perspective>)| {
        brief.put(bench, *role, json!({ "perspective": perspective }), |reply| {
            verdict::answer(reply, brief.criteria, brief.open)
        })
    };
    let replies = each_at_once(&members, ask);
    let mut answers = Vec::new();
    for ((role, perspective), reply) in members.into_iter().zip(replies) {
        let (Some(answer), agent) = (minutes.or_degraded(reply)?, bench.agent(role)?) else { continue };
        let Answer { verdict, confidence, .. } = answer;
        let (profile, profile_digest, summary) =
            (agent.name.clone(), agent.profile.digest(), clip(&answer.summary, 500));
        minutes.panel.seats.push(Seat { role, perspective, profile, profile_digest, verdict, confidence, summary });
        answers.push(answer);
    }
    Ok(answers)
}

/// The members' findings go to the consensus as open ones, so it cannot drop a blocking one without answering it.
fn consensus(bench: &Bench, brief: &Brief, answers: &[Answer], minutes: &mut Minutes) -> Result<Option<Answer>, Halt> {
    let mut issues: Vec<_> = answers.iter().flat_map(|answer| &answer.findings).collect();
    issues.sort_by_key(|issue| issue.severity);
    let (diff, mut raised) = (&brief.candidate.diff.hash, Vec::<Finding>::new());
    for issue in issues {
        if !raised.iter().chain(brief.open.iter().copied()).any(|known| known.issue.is_same_as(issue)) {
            raised.push(Finding::new(issue.id_on(diff), issue.clone(), diff, None));
        }
    }
    let open: Vec<&Finding> = brief.open.iter().copied().chain(&raised).collect();
    let report = |(seat, answer): (&Seat, &Answer)| {
        let member =
            seat.perspective.as_ref().map_or(seat.role.to_string(), |own| format!("perspective: {}", own.name));
        json!({ "member": member, "answer": answer, "text": format!("{:#}", json!(answer)) })
    };
    let reports: Value = minutes.panel.seats.iter().zip(answers).map(report).collect();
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
    for role in [Role::Consensus, Role::ConsensusFallback].into_iter().filter(|role| bench.agent(*role).is_ok()) {
        let has_fallback = role == Role::Consensus && bench.agent(Role::ConsensusFallback).is_ok();
        let outcome = match brief.put(bench, role, more.clone(), read) {
            Err(Halt::Fault(fault)) if has_fallback && fault.kind != FaultKind::Tampering => Err(fault.message),
            reply => minutes.take(reply)?,
        };
        match outcome {
            Ok(answer) => return Ok(Some(settle(answer, raised, &mut minutes.panel))),
            Err(why) => failures.push(why),
        }
    }
    minutes.panel.degraded.push(format!("there is no consensus: {}", failures.join("; ")));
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
