//! Putting a question to an agent, and getting a reply that can be used.

use serde_json::{Value, json};

use super::{
    context::{Runtime, StepContext, StepError},
    spending::{Share, SpendRequest},
};
use crate::{
    agent::{
        self, Assignment, Call, Cap, Response, reply,
        saved::{Replies, SavedReply},
        verdict,
    },
    config::prompts,
    error::{Error, Result},
    meta,
    model::{
        base::text::clip,
        campaign::event::Event,
        evidence::{
            agent_run::AgentRun,
            fault::{Fault, FaultKind},
            finding::Finding,
        },
        terms::{budget::Resource, role::Role},
    },
    sys::{files, private_text},
    workspace::Workspace,
};

const MAX_QUOTED_REPLY_CHARS: usize = 20_000;

/// A prompt, and the values that it was made from.
pub struct Question<'a> {
    assignment: Assignment<'a>,
    /// The role whose profile answers.
    pub profile_role: Role,
    /// Variables that this run alone gets.
    pub secrets: Vec<String>,
    context: Value,
    prompt: String,
}

pub struct Reply<T> {
    pub value: T,
    pub run: AgentRun,
    /// For a saved reply, what was wrong when it was first read.
    pub first_error: Option<String>,
}

impl StepContext<'_> {
    pub fn question<'q>(&self, assignment: Assignment<'q>, context: Value) -> Result<Question<'q>> {
        self.question_from(&assignment.role.template(), assignment, context)
    }

    pub fn question_from<'q>(
        &self,
        template: &str,
        assignment: Assignment<'q>,
        mut context: Value,
    ) -> Result<Question<'q>> {
        context["role"] = json!(assignment.role);
        context["campaign"] = json!(assignment.campaign);
        context["attempt"] = json!(assignment.attempt);
        context["instructions"] = json!(self.runtime.instructions);
        let context = private_text::revealed(context);
        let prompt = prompts::render(&self.runtime.policy.prompts, template, &context)?;
        Ok(Question { assignment, profile_role: assignment.role, secrets: Vec::new(), context, prompt })
    }

    /// Waits until the budget has a share for this question's run, or is sure to have none.
    pub fn share(&self, workspace: &Workspace, question: &Question) -> Result<Share<'_>, StepError> {
        let agent = self.agent(question.profile_role)?;
        let role = question.assignment.role;
        // A planner that could take all that is left would leave nothing for its plan.
        let tracks = if role == Role::Planner { self.tracks.max(2) } else { self.tracks };
        let metering = agent::metering(&agent.profile, workspace.directory());
        let demand = SpendRequest { profile: &agent.name, role, metering, tracks };
        let on_wait = || self.progress("waiting for a share of the budget");
        self.runtime.spending.share(&demand, &self.cancel, on_wait)
    }

    pub fn run_agent(&self, workspace: &Workspace, question: &Question) -> Result<Response, StepError> {
        let Runtime { policy, pool, redactor, .. } = self.runtime;
        let agent = self.agent(question.profile_role)?;
        let role = question.assignment.role;
        let share = self.share(workspace, question)?;
        pool.check_deadline(policy.budget.agent_timeout)?;
        self.progress(&format!("{} is at work", agent.name));
        let mut response = agent::run(Call {
            agent,
            assignment: question.assignment,
            prompt: &question.prompt,
            context: &question.context,
            secrets: &question.secrets,
            workspace,
            budget: &policy.budget,
            cap: Cap { cost_usd: share.cost_usd, tokens: share.tokens },
            state_dir: &pool.state_dir,
            cancel: &self.cancel,
            announce: &|launch| (self.record)(Event::Launched { launch }),
            redactor,
            progress: &|doing| self.progress(doing),
        })?;
        agent.profile.prices.iter().for_each(|prices| prices.fill_in(&mut response.run.usage));
        let reached = if response.cut_at == Some(Resource::CostUsd) { Some(share.cost_usd) } else { None };
        self.runtime.spending.count(&response.run, reached);
        drop(share);
        response.fault.iter_mut().for_each(|fault| fault.profile = Some(agent.name.clone()));
        (self.record)(Event::AgentRan { run: response.run.clone() })?;
        pool.tripwire.check()?;
        // An agent that could not write is no more at fault than one that could not log in.
        files::check_room(workspace.directory())?;
        if let Some(refusal) = &response.refusal {
            self.runtime.observer.notice(&format!("for the {role}, {refusal}"));
        }
        if let Ok(Err(error)) = response.reply.as_ref().map(|reply| meta::record_from_reply(self.runtime.repo, reply)) {
            self.runtime.observer.notice(&format!("an agent's meta-problem was not recorded: {error}"));
        }
        Ok(response)
    }

    /// Asks for a reply that `read` can use, with one request to repair it.
    pub fn ask_for_json<T>(
        &self,
        workspace: &Workspace,
        mut question: Question,
        read: impl Fn(&Value) -> Result<T, String>,
    ) -> Result<Reply<T>, StepError> {
        let role = question.assignment.role;
        let saved = Replies::to(&self.runtime.pool.state_dir, self.agent(role)?, &question.prompt);
        if self.use_saved_replies {
            return self.recall(&saved, read);
        }
        let mut may_repair = true;
        loop {
            let Response { run, text, reply, completed, exited_badly, cut_at, fault, crash, .. } =
                self.run_agent(workspace, &question)?;
            let says_pass = reply.as_ref().is_ok_and(verdict::says_pass);
            self.cancel.check()?;
            if role.judges() && !workspace.is_untouched()? {
                let message = format!("the {role} ({}) changed files, which voids its review", run.profile);
                return Err(StepError::Fault(Fault::new(FaultKind::Reply, message)));
            }
            if let Some(resource) = cut_at {
                return Err(StepError::OverBudget(resource));
            }
            let outcome = reply.and_then(|reply| read(&reply)).map_err(|problem| self.runtime.redactor.text(&problem));
            if let Some(fault) = fault {
                return Err(StepError::Fault(fault));
            }
            if let Some(crash) = crash
                && (outcome.is_err() || !completed)
            {
                return Err(StepError::Fault(crash));
            }
            // A program may exit with an error to say that it objects. A pass before a crash is only a draft.
            let completed = completed && !(role.judges() && exited_badly && says_pass);
            // A note on the way can have the very form of a verdict. It is neither read, saved nor quoted back.
            if !completed {
                if std::mem::take(&mut may_repair) {
                    continue;
                }
                return Err(unusable(&run, "twice gave no usable reply", "its turn did not come to its end"));
            }
            saved.add(&run, &text, outcome.as_ref().err())?;
            let problem = match outcome {
                Ok(value) => return Ok(Reply { value, run, first_error: None }),
                Err(problem) if std::mem::take(&mut may_repair) => problem,
                Err(problem) => return Err(unusable(&run, "twice gave no usable reply", &problem)),
            };
            let reply = clip(&text, MAX_QUOTED_REPLY_CHARS);
            let repair = json!({ "prompt": question.prompt, "problem": problem, "reply": reply });
            question.prompt = prompts::render(&self.runtime.policy.prompts, "repair.md", &repair)?;
            question.context["repair"] = json!({ "problem": problem });
        }
    }

    /// The earliest reply that can be read counts, so that nobody can choose among them.
    fn recall<T>(&self, saved: &Replies, read: impl Fn(&Value) -> Result<T, String>) -> Result<Reply<T>, StepError> {
        let nothing = Error::usage("no saved reply is for this content: the change, the task or the reviewer differs");
        let (all, mut halt) =
            (saved.all().map_err(StepError::Refused)?, StepError::Refused(nothing.hint("ask for a new review")));
        let first_error = all.first().and_then(|first| first.problem.clone());
        for SavedReply { run, text, .. } in all {
            match reply::json_of(run.role, &text, &self.runtime.redactor).and_then(|reply| read(&reply)) {
                Ok(value) => return Ok(Reply { value, run, first_error }),
                Err(problem) => halt = unusable(&run, "gave a reply that still cannot be used", &problem),
            }
        }
        Err(halt)
    }
}

fn unusable(AgentRun { role, profile, ending, id, .. }: &AgentRun, what: &str, problem: &str) -> StepError {
    // It may quote the reply.
    let problem = match private_text::conceal(problem) {
        Ok(mark) => mark,
        Err(error) => return error.into(),
    };
    StepError::Fault(Fault::new(
        FaultKind::Reply,
        format!("the {role} ({profile}) {what}: {problem} ({ending}; run {id})"),
    ))
}

/// Findings as agents get them: every field, and the whole statement as `text`.
pub fn findings_context(findings: &[&Finding]) -> Value {
    let with_text = |finding: &&Finding| {
        let mut value = json!(finding);
        value["text"] = finding.text().into();
        value
    };
    findings.iter().map(with_text).collect()
}
