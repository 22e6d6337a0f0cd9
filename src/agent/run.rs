//! One run of an agent program, from writing its prompt to reading its reply.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{
    Adapter, Call, Response, ToolAccess, adapter,
    arguments::Invocation,
    dialect, environment, reply,
    run_files::{self, CONTEXT_FILE, OUTPUT_LOG, PROMPT_FILE, REPLY_FILE, SCHEMA_FILE},
    transcript::Transcript,
    verdict, wrapper,
};
use crate::{
    error::Result,
    model::{
        base::{
            ids::{Digest, RecordId},
            text::{clip, one_line, pretty},
        },
        evidence::{
            agent_run::{self, AgentRun},
            fault::{Fault, FaultKind},
        },
        terms::{
            budget::Resource,
            profile::{AgentKind, Billing},
        },
    },
    sys::{
        clock, files, private_text,
        process::{self, Confinement, Ending, Environment, Finished, Launch, LineKind},
        sandbox::{Access, Sandbox},
    },
    workspace::confinement::{AgentHome, Need},
};

const MAX_CAUSE_CHARS: usize = 500;

/// Runs the agent to its end. A failure of the program or of its provider is part of the response, and no error.
pub fn run(call: Call) -> Result<Response> {
    let id = clock::new_id();
    let run = Run {
        call: &call,
        adapter: adapter(call.agent.profile.kind),
        directory: run_files::run_directory(call.state_dir, &id),
        prompt_digest: Digest::of(call.prompt),
        id,
    };
    run.write_inputs()?;

    let wanted = environment::wanted_variables(&call, run.adapter);
    let mut env = environment::for_run(&call, run.adapter, &run.directory, &wanted);
    let mut confinement = run.confinement(&wanted)?;
    let homes = match &mut confinement.sandbox {
        Some(sandbox) => run.open_homes(sandbox, &mut env)?,
        None => Vec::new(),
    };

    let (finished, mut observed) = run.launch_and_watch(&env, &confinement)?;
    drop(homes);
    run.adapter.finish(&mut observed.transcript, &finished.ending, &run.directory, call.workspace.directory());
    run.response(finished, observed, confinement.sandbox.is_some())
}

struct Run<'a> {
    call: &'a Call<'a>,
    adapter: &'static Adapter,
    id: RecordId,
    directory: PathBuf,
    prompt_digest: Digest,
}

/// What was learned from the program's output while it ran.
#[derive(Default)]
struct Observed {
    transcript: Transcript,
    /// The first path that the sandbox refused.
    refusal: Option<String>,
    /// The first resource whose cap was reached.
    cap_reached: Option<Resource>,
}

impl Run<'_> {
    fn write_inputs(&self) -> Result<()> {
        files::write(&self.directory.join(PROMPT_FILE), self.call.prompt)?;
        files::write(&self.directory.join(CONTEXT_FILE), pretty(&dialect::context(self.call)))?;
        if let Some(schema) = verdict::schema_for(self.call.assignment.role) {
            files::write(&self.directory.join(SCHEMA_FILE), schema.to_string())?;
        }
        Ok(())
    }

    fn confinement(&self, wanted_variables: &[String]) -> Result<Confinement> {
        let need = match self.call.agent.billing {
            Billing::Provider { .. } => Need::Cloud,
            _ => Need::Nothing,
        };
        let mut confinement = self.call.workspace.confinement(need, wanted_variables)?;
        if let Some(sandbox) = &mut confinement.sandbox {
            sandbox.rules.set(&self.directory, Access::Write);
            let only_reads = self.call.tool_access() == ToolAccess::Read;
            if only_reads && self.adapter.lacks_read_only_mode_in.contains(&sandbox.backend) {
                sandbox.rules.set(self.call.workspace.directory(), Access::Read);
            }
        }
        confinement.secrets = !self.call.secrets.is_empty();
        confinement.interrupt_first = self.adapter.reports_when_interrupted;
        Ok(confinement)
    }

    /// Gives each program that the run starts its login and settings. They last until the result is dropped.
    fn open_homes(&self, sandbox: &mut Sandbox, env: &mut Environment) -> Result<Vec<AgentHome>> {
        let mut homes = Vec::new();
        for kind in wrapper::programs_of(&self.call.agent.profile, self.call.workspace.directory()) {
            homes.push(AgentHome::open(&adapter(kind).home, sandbox, env)?);
        }
        Ok(homes)
    }

    fn launch_and_watch(&self, env: &Environment, confinement: &Confinement) -> Result<(Finished, Observed)> {
        let call = self.call;
        let sandbox = confinement.sandbox.as_ref();
        let launch = Launch {
            argv: &self.command_line(sandbox)?,
            directory: call.workspace.directory(),
            env,
            input: Some(&self.directory.join(PROMPT_FILE)),
            log: &self.directory.join(OUTPUT_LOG),
            timeout: call.budget.agent_timeout,
            idle_timeout: Some(call.budget.idle_timeout),
            cancel: call.cancel,
            confinement,
            before: &|process| {
                (call.announce)(agent_run::Launch {
                    run: self.id.clone(),
                    role: call.assignment.role,
                    task: call.assignment.task.cloned(),
                    attempt: call.assignment.attempt,
                    profile: call.agent.name.clone(),
                    kind: call.agent.profile.kind,
                    model: call.agent.profile.model.clone(),
                    prompt: self.prompt_digest.clone(),
                    sandboxed: sandbox.is_some(),
                    process,
                })
            },
        };

        let mut observed = Observed::default();
        let finished = process::run(&launch, |stream, line| {
            if let Some(sandbox) = sandbox
                && observed.refusal.is_none()
            {
                observed.refusal = sandbox.refusal_in(line);
            }
            let line_kind = self.adapter.read_line(&mut observed.transcript, stream, line);
            if let Some(activity) = observed.transcript.activity.take() {
                (call.progress)(&with_relative_paths(&activity, call.workspace.directory()));
            }
            if observed.cap_reached.is_none() {
                observed.cap_reached = call.cap.reached_by(observed.transcript.usage, &call.agent.profile);
            }
            // A run that has come to its end is already paid for, so its result is kept.
            if observed.cap_reached.is_some() && !observed.transcript.ended {
                return LineKind::OverBudget;
            }
            line_kind
        })?;
        Ok((finished, observed))
    }

    fn command_line(&self, sandbox: Option<&Sandbox>) -> Result<Vec<String>> {
        let profile = &self.call.agent.profile;

        // A task's id is safe in a shell line as it is.
        let task_id = self.call.assignment.task.map(ToString::to_string).unwrap_or_default();
        let mut argv: Vec<String> = profile.launcher().iter().map(|word| word.replace("{taskId}", &task_id)).collect();

        // The program is found on the user's PATH, since a workspace's PATH starts with the project's own environment.
        if !argv[0].contains('/')
            && !profile.env.contains_key("PATH")
            && let Ok(program) = which::which(&argv[0])
        {
            argv[0] = program.display().to_string();
        }

        let invocation = Invocation {
            profile,
            role: self.call.assignment.role,
            access: self.call.tool_access(),
            directory: &self.directory,
            sandbox: sandbox.map(|sandbox| &sandbox.backend),
            cost_cap: self.call.cap.cost_usd,
        };
        argv.extend(self.adapter.prepare(invocation)?);
        Ok(argv)
    }

    fn response(self, finished: Finished, observed: Observed, sandboxed: bool) -> Result<Response> {
        let Observed { transcript, refusal, cap_reached } = observed;
        let completed = self.adapter.completed(&transcript, &finished.ending);
        let cut_at = if completed {
            None
        } else if matches!(finished.ending, Ending::OverBudget) {
            cap_reached
        } else if transcript.stopped_at_cost_cap {
            Some(Resource::CostUsd)
        } else {
            None
        };
        let exited_badly = !self.adapter.announces_end && !finished.ending.is_success();
        let crash = self.crash(&transcript, &finished)?;
        let fault = self.fault(&transcript, &finished.ending)?;
        let (text, reply) = self.read_reply(transcript.reply)?;

        let Call { agent, assignment, .. } = self.call;
        let run = AgentRun {
            id: self.id,
            role: assignment.role,
            task: assignment.task.cloned(),
            attempt: assignment.attempt,
            profile: agent.name.clone(),
            model: transcript.model.or_else(|| agent.profile.model.clone()),
            prompt: self.prompt_digest,
            output: finished.log,
            ending: finished.ending.to_string(),
            duration_ms: finished.duration_ms,
            usage: transcript.usage,
            sandboxed,
            fault: fault.as_ref().map(|fault| fault.kind),
        };
        Ok(Response { run, text, reply, completed, exited_badly, cut_at, fault, crash, refusal })
    }

    /// Returns a fault if the program died with no result.
    fn crash(&self, transcript: &Transcript, finished: &Finished) -> Result<Option<Fault>> {
        if !self.adapter.died(transcript, &finished.ending) {
            return Ok(None);
        }
        let last_line = finished.tail.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("no output");
        let cause = format!("{}: {last_line}", finished.outcome());
        Ok(Some(self.describe_fault(FaultKind::Environment, &cause)?))
    }

    /// Returns the program's failure to start, or else the fault that it reported.
    fn fault(&self, transcript: &Transcript, ending: &Ending) -> Result<Option<Fault>> {
        if let Ending::NotStarted(cause) = ending {
            return Ok(Some(self.describe_fault(FaultKind::Environment, cause)?));
        }
        let Some(reported) = &transcript.fault else { return Ok(None) };
        let described = self.describe_fault(reported.kind, &reported.message)?;
        Ok(Some(Fault { resets_at: reported.resets_at, ..described }))
    }

    /// Makes a fault that names the agent, and whose message is safe to store.
    fn describe_fault(&self, kind: FaultKind, cause: &str) -> Result<Fault> {
        let redacted = self.call.redactor.text(cause);
        let cause = private_text::conceal(&clip(&one_line(&redacted), MAX_CAUSE_CHARS))?;
        let role = self.call.assignment.role;
        Ok(Fault::new(kind, format!("the {role} ({}) failed: {cause}", self.call.agent.name)))
    }

    /// Returns the reply's text and its JSON. The reply file counts before what the program printed.
    fn read_reply(&self, printed_reply: String) -> Result<(String, Result<Value, String>)> {
        // The code that a judge runs could write a verdict into that file, and only a `command` agent needs it.
        if self.call.tool_access() == ToolAccess::Run && self.call.agent.profile.kind != AgentKind::Command {
            files::remove(&self.directory.join(REPLY_FILE))?;
        }
        // The start of an overlong file must not pass for the reply, since its last word is the one that counts.
        let is_too_long = run_files::written_reply_is_too_long(&self.directory);
        let text = if is_too_long {
            String::new()
        } else {
            run_files::written_reply(&self.directory).unwrap_or(printed_reply)
        };
        if !self.call.secrets.is_empty() {
            files::write(&self.directory.join(REPLY_FILE), self.call.redactor.text(&text))?;
        }

        let text = dialect::translate_reply(self.call, text);
        if is_too_long {
            return Ok((text, Err(reply::TOO_LONG.into())));
        }
        let json = reply::json_of(self.call.assignment.role, &text, self.call.redactor);
        Ok((text, json))
    }
}

fn with_relative_paths(activity: &str, workspace: &Path) -> String {
    activity.replace(&format!("{}/", workspace.display()), "")
}
