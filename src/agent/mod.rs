//! Starts an agent program on a prompt, and makes sense of what it prints.

mod adapter;
mod aider;
pub mod billing;
mod claude;
mod codex;
mod command;
pub mod demo;
mod dialect;
mod fault;
mod gemini;
mod jcode;
mod kimi;
mod opencode;
pub mod providers;
pub mod reply;
pub mod saved;
mod transcript;
pub mod verdict;
mod wrapper;

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use serde_json::Value;

pub use self::adapter::usage_in_log;
use self::{
    adapter::{Adapter, Invocation, adapter},
    transcript::Transcript,
};
use crate::{
    error::{Error, Result},
    model::{
        base::{
            ids::{CampaignId, Digest, RecordId, TaskId},
            text::{clip, one_line, pretty},
        },
        evidence::{
            agent_run::{self, AgentRun},
            fault::{Fault, FaultKind},
        },
        terms::{
            budget::{Budget, Metering, Resource},
            profile::{Agent, AgentKind, Billing, Profile},
            role::Role,
            spend::Usage,
        },
    },
    sys::{
        cancel::Cancel,
        clock, files, private_text,
        process::{self, Ending, Environment, Launch, LineKind},
        redact::Redactor,
        sandbox::Access,
    },
    workspace::{
        Workspace,
        confinement::{self, AgentHome, Need},
    },
};

pub const PROMPT_FILE: &str = "prompt.md";
pub const OUTPUT_LOG: &str = "output.log";
const CONTEXT_FILE: &str = "context.json";
const REPLY_FILE: &str = "reply.json";
const SCHEMA_FILE: &str = "schema.json";

const CLOUD_LOGINS: [&str; 4] = ["AWS_*", "GOOGLE_*", "CLOUD_ML_*", "AZURE_*"];

#[derive(Clone, Copy)]
pub struct Assignment<'a> {
    pub role: Role,
    pub campaign: Option<&'a CampaignId>,
    pub task: Option<&'a TaskId>,
    pub attempt: u32,
}

/// The most that one run may spend.
#[derive(Clone, Copy)]
pub struct Cap {
    pub cost_usd: f64,
    pub tokens: Option<u64>,
}

impl Cap {
    fn reached_by(self, mut usage: Usage, profile: &Profile) -> Option<Resource> {
        if let Some(prices) = &profile.prices {
            prices.fill_in(&mut usage);
        }
        if usage.cost_usd.is_some_and(|cost| cost >= self.cost_usd) {
            Some(Resource::CostUsd)
        } else if self.tokens.is_some_and(|cap| usage.tokens() >= cap) {
            Some(Resource::Tokens)
        } else {
            None
        }
    }
}

pub fn metering(profile: &Profile, workspace: &Path) -> Metering {
    let adapter = adapter(profile.kind);
    match profile.prices {
        Some(prices) if prices.all() == [0.0; 4] => Metering::Never,
        Some(_) => adapter.metering_with_prices,
        None if profile.kind == AgentKind::Command && !wrapper::may_report_cost(profile, workspace) => Metering::Never,
        None => adapter.metering,
    }
}

pub struct Call<'a> {
    pub agent: &'a Agent,
    pub assignment: Assignment<'a>,
    pub prompt: &'a str,
    pub context: &'a Value,
    /// Variables that this run alone gets, and whose values are kept out of its log and reply.
    pub secrets: &'a [String],
    pub workspace: &'a Workspace<'a>,
    pub budget: &'a Budget,
    pub cap: Cap,
    pub state_dir: &'a Path,
    pub cancel: &'a Cancel,
    pub redactor: &'a Redactor,
    pub progress: &'a dyn Fn(&str),
    /// Puts the launch on record. The agent starts only if that succeeds.
    pub announce: &'a dyn Fn(agent_run::Launch) -> Result<()>,
}

pub struct Response {
    pub run: AgentRun,
    /// The reply as given, unredacted.
    pub text: String,
    /// Its JSON, redacted, or why there is none.
    pub reply: Result<Value, String>,
    /// Whether the model came to the end of its turn.
    pub completed: bool,
    /// Whether a program that does not announce its end gave an exit status other than 0.
    pub exited_badly: bool,
    /// The limit at whose cap it was cut short.
    pub cut_at: Option<Resource>,
    /// A fault that the program reported, or its failure to start.
    pub fault: Option<Fault>,
    /// Set when the program died with no result. That is a fault only if it also left no work.
    pub crash: Option<Fault>,
    /// The first path that the sandbox refused it, as far as its output shows.
    pub refusal: Option<String>,
}

/// Where a run's prompt, context and raw output stay.
pub fn run_directory(state_dir: &Path, run: &RecordId) -> PathBuf {
    state_dir.join("runs").join(&**run)
}

/// An entry in the environment of a run's processes, and of no others.
pub fn mark_of(state_dir: &Path, run: &RecordId) -> Vec<u8> {
    [b"AUTOPILOT_OUTPUT_FILE=", run_directory(state_dir, run).join(REPLY_FILE).as_os_str().as_encoded_bytes()].concat()
}

pub fn run(call: Call) -> Result<Response> {
    let (profile, Assignment { role, task, attempt, .. }) = (&call.agent.profile, call.assignment);
    let (adapter, id) = (adapter(profile.kind), clock::new_id());
    let directory = run_directory(call.state_dir, &id);
    files::write(&directory.join(PROMPT_FILE), call.prompt)?;
    files::write(&directory.join(CONTEXT_FILE), pretty(&dialect::context(&call)))?;
    if let Some(schema) = verdict::schema_for(role) {
        files::write(&directory.join(SCHEMA_FILE), schema.to_string())?;
    }
    let wanted = wanted_variables(&call, &adapter);
    let mut env = environment(&call, &adapter, &directory, &wanted);
    let is_billed_through_a_cloud = matches!(call.agent.billing, Billing::Provider { .. });
    let need = if is_billed_through_a_cloud { Need::Cloud } else { Need::Nothing };
    let mut confinement = call.workspace.confinement(need, &wanted)?;
    let mut homes = Vec::new();
    if let Some(sandbox) = &mut confinement.sandbox {
        sandbox.rules.set(&directory, Access::Write);
        if profile.kind == AgentKind::Codex && codex::needs_a_read_only_workspace(role, &sandbox.backend) {
            sandbox.rules.set(call.workspace.directory(), Access::Read);
        }
        for kind in wrapper::programs_of(profile, call.workspace.directory()) {
            homes.push(AgentHome::open(kind, sandbox, &mut env)?);
        }
    }
    confinement.secrets = !call.secrets.is_empty();
    confinement.interrupt_first = adapter.reports_when_interrupted;
    let (prompt, sandboxed) = (Digest::of(call.prompt), confinement.sandbox.is_some());
    let before = |process| {
        let (run, task, name, model) = (id.clone(), task.cloned(), call.agent.name.clone(), profile.model.clone());
        let (kind, prompt) = (profile.kind, prompt.clone());
        (call.announce)(agent_run::Launch {
            run,
            role,
            task,
            attempt,
            profile: name,
            kind,
            model,
            prompt,
            sandboxed,
            process,
        })
    };
    let sandbox = confinement.sandbox.as_ref().map(|sandbox| &sandbox.backend);
    let invocation = Invocation { profile, role, directory: &directory, sandbox, cost_cap: call.cap.cost_usd };
    let launch = Launch {
        argv: &[launcher(profile, task), adapter.prepare(invocation)?].concat(),
        directory: call.workspace.directory(),
        env: &env,
        input: Some(&directory.join(PROMPT_FILE)),
        log: &directory.join(OUTPUT_LOG),
        timeout: call.budget.agent_timeout,
        idle_timeout: Some(call.budget.idle_timeout),
        cancel: call.cancel,
        confinement: &confinement,
        before: &before,
    };
    let (mut transcript, top) = (Transcript::default(), format!("{}/", call.workspace.directory().display()));
    let mut refusal = None;
    let mut reached = None;
    let finished = process::run(&launch, |stream, line| {
        if let Some(sandbox) = &confinement.sandbox
            && refusal.is_none()
        {
            refusal = sandbox.refusal_in(line);
        }
        let sign = adapter.read_line(&mut transcript, stream, line);
        if let Some(activity) = transcript.activity.take() {
            (call.progress)(&activity.replace(&top, ""));
        }
        reached = reached.or(call.cap.reached_by(transcript.usage, profile));
        // What has come to its end is paid for, and is kept.
        if reached.is_some() && !transcript.ended { LineKind::OverBudget } else { sign }
    })?;
    drop(homes);
    adapter.finish(&mut transcript, &finished.ending, &directory, call.workspace.directory());

    let describe = |kind, cause: &str| {
        let cause = clip(&one_line(&call.redactor.text(cause)), 500);
        let cause = private_text::conceal(&cause)?;
        Ok::<_, Error>(Fault::new(kind, format!("the {role} ({}) failed: {cause}", call.agent.name)))
    };
    let completed = adapter.completed(&transcript, &finished.ending);
    let cut_at = match finished.ending {
        _ if completed => None,
        Ending::OverBudget => reached,
        _ if transcript.reached_cap => Some(Resource::CostUsd),
        _ => None,
    };
    let died = adapter.died(&transcript, &finished.ending);
    let last_words = finished.tail.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("no output");
    let crash =
        died.then(|| describe(FaultKind::Environment, &format!("{}: {last_words}", finished.outcome()))).transpose()?;
    let fault = match &finished.ending {
        Ending::NotStarted(cause) => Some(describe(FaultKind::Environment, cause)?),
        _ => match transcript.fault {
            Some(fault) => Some(Fault { resets_at: fault.resets_at, ..describe(fault.kind, &fault.message)? }),
            None => None,
        },
    };
    // The start of such a file must not pass for the reply, since its last word is the one that counts.
    let is_too_long = directory.join(REPLY_FILE).metadata().is_ok_and(|file| file.len() > reply::MAX_BYTES as u64);
    let text = if is_too_long { String::new() } else { written_reply(&directory).unwrap_or(transcript.reply) };
    if confinement.secrets {
        files::write(&directory.join(REPLY_FILE), call.redactor.text(&text))?;
    }
    let text = dialect::reply(&call, text);
    let reply = if is_too_long { Err(reply::TOO_LONG.into()) } else { reply::json_of(role, &text, call.redactor) };
    let run = AgentRun {
        id,
        role,
        task: task.cloned(),
        attempt,
        profile: call.agent.name.clone(),
        model: transcript.model.or_else(|| profile.model.clone()),
        prompt,
        output: finished.log,
        ending: finished.ending.to_string(),
        duration_ms: finished.duration_ms,
        usage: transcript.usage,
        sandboxed,
        fault: fault.as_ref().map(|fault| fault.kind),
    };
    let exited_badly = !adapter.announces_end && !finished.ending.is_success();
    Ok(Response { run, text, reply, completed, exited_badly, cut_at, fault, crash, refusal })
}

/// The program is found on the user's PATH. A workspace's PATH starts with the project's own environment.
/// A task's id is safe in a shell line as it is.
fn launcher(profile: &Profile, task: Option<&TaskId>) -> Vec<String> {
    let mut launcher: Vec<String> =
        profile.launcher().iter().map(|word| word.replace("{taskId}", task.map_or("", |id| id))).collect();
    if !launcher[0].contains('/') && !profile.env.contains_key("PATH") {
        launcher[0] = which::which(&launcher[0]).map_or(launcher[0].clone(), |found| found.display().to_string());
    }
    launcher
}

/// The variables that a run gets although they look secret.
fn wanted_variables(call: &Call, adapter: &Adapter) -> Vec<String> {
    let keys = providers::variables().filter(|_| adapter.any_provider);
    let needs = adapter.needs.iter().copied().chain(keys).map(String::from).collect();
    let Agent { profile, billing, .. } = call.agent;
    // An agent that is billed through a cloud signs in to that.
    let cloud = CLOUD_LOGINS.iter().filter(|_| matches!(billing, Billing::Provider { .. })).map(ToString::to_string);
    [
        needs,
        cloud.collect(),
        confinement::variables::named_in(&profile.command),
        profile.pass_env.clone(),
        call.secrets.to_vec(),
    ]
    .concat()
}

fn environment(call: &Call, adapter: &Adapter, directory: &Path, wanted: &[String]) -> Environment {
    let Assignment { role, campaign, task, attempt } = call.assignment;
    let mut env = call.workspace.environment(wanted);
    env.extend(adapter.variables_for(role).map(|(name, value)| (name.to_string(), value.map(Into::into))));
    env.extend(call.agent.profile.env.iter().map(|(name, value)| (name.clone(), Some(value.into()))));
    for (name, value) in [
        ("ROLE", role.to_string().into()),
        ("CAMPAIGN", campaign.map_or("", |id| id).into()),
        ("TASK", task.map_or("", |id| id).into()),
        ("ATTEMPT", attempt.to_string().into()),
        ("MODEL", call.agent.profile.model.clone().unwrap_or_default().into()),
        ("CONTEXT_FILE", directory.join(CONTEXT_FILE).into_os_string()),
        ("OUTPUT_FILE", directory.join(REPLY_FILE).into_os_string()),
    ] {
        env.insert(format!("AUTOPILOT_{name}"), Some(value));
    }
    env.insert("AUTOPILOT_MAX_COST_USD".into(), Some(format!("{:.4}", call.cap.cost_usd).into()));
    env.extend(dialect::variables(call, directory).into_iter().map(|(name, value)| (name.into(), Some(value))));
    env
}

fn written_reply(directory: &Path) -> Option<String> {
    let path = Some(directory.join(REPLY_FILE)).filter(|path| path.is_file())?;
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(reply::MAX_BYTES as u64).read_to_end(&mut bytes).ok()?;
    Some(files::decode_lossy(&bytes)).filter(|text| !text.trim().is_empty())
}

#[cfg(test)]
mod capture_tests;
#[cfg(test)]
mod event_tests;
#[cfg(test)]
mod fuzz_tests;
#[cfg(test)]
mod tests;
