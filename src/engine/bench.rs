//! A workbench: what one piece of work needs in order to run gates and agents under a policy.

use serde_json::{Value, json};

use super::Observer;
use crate::{
    agent::{self, Assignment, Call, Response},
    config::{detect::Project, prompts},
    error::{Error, Exit, Result},
    gate::{Run, Runner},
    model::{
        agent_run::AgentRun,
        blocker::{Fault, FaultKind},
        finding::Finding,
        gate::Gate,
        ids::{CommitId, TreeId},
        policy::{Agent, Policy, Role},
        text::clip,
    },
    sys::{git::Repo, process::Cancel, redact::Redactor},
    workspace::{Pool, Workspace},
};

const INSTRUCTION_FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const MAX_INSTRUCTION_CHARS: usize = 40_000;
const MAX_QUOTED_REPLY_CHARS: usize = 20_000;

/// Why a piece of work ended without its result.
pub enum Halt {
    Cancelled,
    Fault(Fault),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        if error.kind == Exit::Interrupted { Self::Cancelled } else { Self::Fault(error.into()) }
    }
}

impl From<Halt> for Error {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Cancelled => Self::new(Exit::Interrupted, "stopped"),
            Halt::Fault(fault) => Self::environment(fault.message).hint("mend the cause and run the command again"),
        }
    }
}

/// What all the work of one command shares.
pub struct Workshop<'a> {
    pub repo: &'a Repo,
    pub policy: &'a Policy,
    pub pool: Pool<'a>,
    pub redactor: Redactor,
    pub observer: &'a dyn Observer,
    /// The project's conventions, from a tree that the work cannot edit.
    instructions: Vec<Value>,
}

impl<'a> Workshop<'a> {
    pub fn new(
        repo: &'a Repo,
        policy: &'a Policy,
        base: &TreeId,
        cancel: &'a Cancel,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let project = Project::top_of(repo, base)?;
        let mut instructions: Vec<Value> = Vec::new();
        for path in INSTRUCTION_FILES {
            let text = project.read(path)?.map(|text| clip(&text, MAX_INSTRUCTION_CHARS));
            let is_new = |text: &String| !instructions.iter().any(|known| known["text"] == *text);
            instructions.extend(text.filter(is_new).map(|text| json!({ "path": path, "text": text })));
        }
        let redactor = Redactor::for_workspace(repo, &policy.workspace);
        Ok(Self { repo, policy, pool: Pool::new(repo, &policy.workspace, cancel)?, redactor, observer, instructions })
    }

    /// `on_run` hears of each agent run as soon as it ends, so that what it spent is never lost.
    pub fn bench(&'a self, label: String, on_run: impl Fn(&AgentRun) + Send + 'a) -> Bench<'a> {
        Bench { shop: self, label, on_run: Box::new(on_run) }
    }

    pub fn agent(&self, role: Role) -> Result<&Agent> {
        self.policy.agents.get(&role).ok_or_else(|| Error::usage(format!("the policy names no {role}")))
    }
}

pub struct Bench<'a> {
    pub shop: &'a Workshop<'a>,
    label: String,
    on_run: Box<dyn Fn(&AgentRun) + Send + 'a>,
}

impl Drop for Bench<'_> {
    fn drop(&mut self) {
        self.shop.observer.finished(&self.label);
    }
}

/// A prompt, and the values that it was made from.
pub struct Question<'a> {
    assignment: Assignment<'a>,
    context: Value,
    prompt: String,
}

impl Bench<'_> {
    pub fn progress(&self, doing: &str) {
        self.shop.observer.activity(&self.label, &self.shop.redactor.text(doing));
    }

    pub fn gates<'g>(&self, gates: impl IntoIterator<Item = &'g Gate>, commit: &CommitId, cached: bool) -> Result<Run> {
        let Workshop { pool, redactor, .. } = self.shop;
        Runner { pool, redactor, progress: &|doing| self.progress(doing), use_cache: cached }.run(gates, commit)
    }

    pub fn question<'q>(&self, assignment: Assignment<'q>, mut context: Value) -> Result<Question<'q>> {
        context["role"] = json!(assignment.role);
        context["campaign"] = json!(assignment.campaign);
        context["attempt"] = json!(assignment.attempt);
        context["instructions"] = json!(self.shop.instructions);
        let prompt = prompts::render(&self.shop.policy.prompts, &format!("{}.md", assignment.role), &context)?;
        Ok(Question { assignment, context, prompt })
    }

    pub fn ask(&self, workspace: &Workspace, question: &Question) -> Result<Response> {
        let Workshop { policy, pool, redactor, .. } = self.shop;
        pool.cancel.check()?;
        let agent = self.shop.agent(question.assignment.role)?;
        self.progress(&format!("{} is at work", agent.name));
        let response = agent::run(Call {
            agent,
            assignment: question.assignment,
            prompt: &question.prompt,
            context: &question.context,
            directory: workspace.directory(),
            env: workspace.environment(),
            budget: &policy.budget,
            state_dir: &pool.state_dir,
            cancel: pool.cancel,
            redactor,
            progress: &|doing| self.progress(doing),
        })?;
        (self.on_run)(&response.run);
        Ok(response)
    }

    /// Asks for a reply that `read` can use, with one request to repair it. Also gives the run that replied.
    pub fn consult<T>(
        &self,
        workspace: &Workspace,
        mut question: Question,
        read: impl Fn(&Value) -> Result<T, String>,
    ) -> Result<(T, AgentRun), Halt> {
        let mut may_repair = true;
        loop {
            let Response { run, text, reply, fault, crash } = self.ask(workspace, &question)?;
            self.shop.pool.cancel.check()?;
            let problem = match (fault, reply.and_then(|reply| read(&reply)), crash) {
                (Some(fault), ..) | (None, Err(_), Some(fault)) => return Err(Halt::Fault(fault)),
                (None, Ok(value), _) => return Ok((value, run)),
                (None, Err(problem), None) => problem,
            };
            if !std::mem::take(&mut may_repair) {
                let AgentRun { role, profile, ending, id, .. } = run;
                let message =
                    format!("the {role} ({profile}) twice gave no usable reply: {problem} ({ending}; run {id})");
                return Err(Halt::Fault(Fault::new(FaultKind::Reply, self.shop.redactor.text(&message))));
            }
            let reply = clip(&text, MAX_QUOTED_REPLY_CHARS);
            let repair = json!({ "prompt": question.prompt, "problem": problem, "reply": reply });
            question.prompt = prompts::render(&self.shop.policy.prompts, "repair.md", &repair)?;
            question.context["repair"] = json!({ "problem": problem });
        }
    }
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
