//! A workbench: what one piece of work needs in order to run gates and agents under a policy.

use serde_json::{Value, json};

use super::{Observer, memory::meta};
use crate::{
    agent::{
        self, Assignment, Call, Response, reply,
        saved::{Replies, Saved},
    },
    config::{detect::Project, prompts},
    error::{Error, Exit, Result},
    gate::{self, Census, Run, Runner},
    model::{
        agent_run::AgentRun,
        blocker::{Fault, FaultKind},
        event::Event,
        finding::Finding,
        gate::Gate,
        hold::{Holds, available},
        ids::{CommitId, TreeId},
        policy::{Agent, Policy},
        role::Role,
        text::clip,
        time::Time,
    },
    remote::{self, Watch},
    sys::{cancel::Cancel, git::Repo, redact::Redactor},
    workspace::{Pool, Use, Workspace},
};

const INSTRUCTION_FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const MAX_INSTRUCTION_CHARS: usize = 40_000;
const MAX_QUOTED_REPLY_CHARS: usize = 20_000;

/// Why a piece of work ended without its result.
pub enum Halt {
    Cancelled,
    /// Saved replies were to be read again, and cannot be.
    Refused(Error),
    /// What it had to start next could have run past the deadline.
    OutOfTime,
    Fault(Fault),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        match error.kind {
            Exit::Interrupted => Self::Cancelled,
            Exit::BudgetSpent => Self::OutOfTime,
            _ => Self::Fault(error.into()),
        }
    }
}

impl From<Halt> for Error {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Cancelled => Self::new(Exit::Interrupted, "stopped"),
            Halt::Refused(error) => error,
            Halt::OutOfTime => Self::new(Exit::BudgetSpent, "the deadline is too near"),
            Halt::Fault(Fault { kind: FaultKind::Tampering, message, .. }) => Self::needs_person(message),
            Halt::Fault(fault) => Self::environment(fault.message).hint("mend the cause and run the command again"),
        }
    }
}

/// What all the work of one command shares.
pub struct Workshop<'a> {
    pub repo: &'a Repo,
    pub policy: &'a Policy,
    pub pool: Pool<'a>,
    pub cancel: &'a Cancel,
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
        branch: Option<&str>,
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
        Ok(Self {
            repo,
            policy,
            pool: Pool::new(repo, &policy.workspace, branch)?,
            cancel,
            redactor,
            observer,
            instructions,
        })
    }

    /// One whose agent runs go on no campaign's record.
    pub fn bench(&'a self, label: &str) -> Bench<'a> {
        let (label, cancel, record) = (label.to_owned(), self.cancel.part(), Box::new(|_| Ok(())));
        Bench { shop: self, label, cancel, record, holds: Holds::new(), recalls: false }
    }
}

pub struct Bench<'a> {
    pub shop: &'a Workshop<'a>,
    label: String,
    pub cancel: Cancel,
    /// Takes each launch before it happens and each run as soon as it ends, so that what was spent is never lost.
    pub record: Box<dyn Fn(Event) -> Result<()> + Sync + 'a>,
    /// The holds that were in force when the work began.
    pub holds: Holds,
    /// Read saved replies, and start no agent.
    pub recalls: bool,
}

impl Drop for Bench<'_> {
    fn drop(&mut self) {
        self.shop.observer.finished(&self.label);
    }
}

/// A prompt, and the values that it was made from.
pub struct Question<'a> {
    assignment: Assignment<'a>,
    /// The role whose profile answers.
    pub cast: Role,
    /// Variables that this run alone gets.
    pub secrets: Vec<String>,
    context: Value,
    prompt: String,
}

impl Bench<'_> {
    /// The role's own profile or, while that is at its usage limit, the one that stands in for it.
    pub fn agent(&self, role: Role) -> Result<&Agent> {
        let first = self.shop.policy.agent(role).ok_or_else(|| Error::usage(format!("the policy names no {role}")))?;
        Ok(available(first, &self.holds, Time::default()).unwrap_or(first))
    }

    pub fn workspace(&self, purpose: Use) -> Result<Workspace<'_>> {
        self.shop.pool.take(purpose, &self.cancel)
    }

    pub fn progress(&self, doing: &str) {
        self.shop.observer.activity(&self.label, &self.shop.redactor.text(doing));
    }

    pub fn gates<'g>(&self, gates: impl IntoIterator<Item = &'g Gate>, commit: &CommitId, cached: bool) -> Result<Run> {
        let Workshop { pool, policy, redactor, observer, .. } = self.shop;
        let (cancel, progress) = (&self.cancel, &|doing: &str| self.progress(doing));
        let watch = Watch { cancel, progress, notice: &|text| observer.notice(text) };
        let as_a_job =
            |gate: &Gate, commit: &CommitId| remote::jobs::gates::run(pool, &policy.jobs, gate, commit, watch);
        Runner { pool, cancel, redactor, progress, use_cache: cached, elsewhere: Some(&as_a_job) }.run(gates, commit)
    }

    pub fn census(&self, gate: &Gate, tree: &TreeId) -> Option<Option<Census>> {
        gate::census(&self.shop.pool, gate, tree)
    }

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
        context["instructions"] = json!(self.shop.instructions);
        let prompt = prompts::render(&self.shop.policy.prompts, template, &context)?;
        Ok(Question { assignment, cast: assignment.role, secrets: Vec::new(), context, prompt })
    }

    pub fn ask(&self, workspace: &Workspace, question: &Question) -> Result<Response> {
        let Workshop { policy, pool, redactor, .. } = self.shop;
        self.cancel.check()?;
        pool.check_deadline(policy.budget.agent_timeout)?;
        let agent = self.agent(question.cast)?;
        self.progress(&format!("{} is at work", agent.name));
        let mut response = agent::run(Call {
            agent,
            assignment: question.assignment,
            prompt: &question.prompt,
            context: &question.context,
            secrets: &question.secrets,
            workspace,
            budget: &policy.budget,
            state_dir: &pool.state_dir,
            cancel: &self.cancel,
            announce: &|launch| (self.record)(Event::Launched { launch }),
            redactor,
            progress: &|doing| self.progress(doing),
        })?;
        agent.profile.prices.iter().for_each(|prices| prices.fill_in(&mut response.run.usage));
        response.fault.iter_mut().for_each(|fault| fault.profile = Some(agent.name.clone()));
        (self.record)(Event::AgentRan { run: response.run.clone() })?;
        pool.tripwire.check()?;
        if let Ok(Err(error)) = response.reply.as_ref().map(|reply| meta::heard(self.shop.repo, reply)) {
            self.shop.observer.notice(&format!("an agent's meta-problem was not recorded: {error}"));
        }
        Ok(response)
    }

    /// Asks for a reply that `read` can use, with one request to repair it.
    pub fn consult<T>(
        &self,
        workspace: &Workspace,
        mut question: Question,
        read: impl Fn(&Value) -> Result<T, String>,
    ) -> Result<Reply<T>, Halt> {
        let role = question.assignment.role;
        let saved = Replies::to(&self.shop.pool.state_dir, self.agent(role)?, &question.prompt);
        if self.recalls {
            return self.recall(&saved, read);
        }
        let mut may_repair = true;
        loop {
            let Response { run, text, reply, fault, crash } = self.ask(workspace, &question)?;
            self.cancel.check()?;
            if role.judges() && !workspace.is_untouched()? {
                let message = format!("the {role} ({}) changed files, which voids its review", run.profile);
                return Err(Halt::Fault(Fault::new(FaultKind::Reply, message)));
            }
            let outcome = match (fault, reply.and_then(|reply| read(&reply)), crash) {
                (Some(fault), ..) | (None, Err(_), Some(fault)) => return Err(Halt::Fault(fault)),
                (None, outcome, _) => outcome.map_err(|problem| self.shop.redactor.text(&problem)),
            };
            saved.add(&run, &text, outcome.as_ref().err())?;
            let problem = match outcome {
                Ok(value) => return Ok(Reply { value, run, first_error: None }),
                Err(problem) if std::mem::take(&mut may_repair) => problem,
                Err(problem) => return Err(unusable(&run, "twice gave no usable reply", &problem)),
            };
            let reply = clip(&text, MAX_QUOTED_REPLY_CHARS);
            let repair = json!({ "prompt": question.prompt, "problem": problem, "reply": reply });
            question.prompt = prompts::render(&self.shop.policy.prompts, "repair.md", &repair)?;
            question.context["repair"] = json!({ "problem": problem });
        }
    }

    /// The earliest reply that can be read counts, so that nobody can choose among them.
    fn recall<T>(&self, saved: &Replies, read: impl Fn(&Value) -> Result<T, String>) -> Result<Reply<T>, Halt> {
        let nothing = Error::usage("no saved reply is for this content: the change, the task or the reviewer differs");
        let (all, mut halt) =
            (saved.all().map_err(Halt::Refused)?, Halt::Refused(nothing.hint("ask for a new review")));
        let first_error = all.first().and_then(|first| first.problem.clone());
        for Saved { run, text, .. } in all {
            match reply::redacted_json(&text, &self.shop.redactor).and_then(|reply| read(&reply)) {
                Ok(value) => return Ok(Reply { value, run, first_error }),
                Err(problem) => halt = unusable(&run, "gave a reply that still cannot be used", &problem),
            }
        }
        Err(halt)
    }
}

pub struct Reply<T> {
    pub value: T,
    pub run: AgentRun,
    /// For a saved reply, what was wrong when it was first read.
    pub first_error: Option<String>,
}

fn unusable(AgentRun { role, profile, ending, id, .. }: &AgentRun, what: &str, problem: &str) -> Halt {
    Halt::Fault(Fault::new(FaultKind::Reply, format!("the {role} ({profile}) {what}: {problem} ({ending}; run {id})")))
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
