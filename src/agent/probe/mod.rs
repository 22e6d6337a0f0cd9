//! Finds out whether an agent can do its job here, before anything is spent on it. No model is asked.

mod flags;

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use super::{
    Protocol, ToolAccess,
    acp::Errand,
    arguments::{Invocation, Session},
    program::Program,
    transcript::Transcript,
    watcher::Watcher,
};
use crate::{
    error::{Context, Error, Result},
    model::{
        base::{
            files::script_of,
            text::{clip, join, one_line, plain},
            time::Period,
        },
        evidence::fault::FaultKind,
        terms::{policy::WorkspacePolicy, profile::Agent, role::Role},
    },
    sys::{
        cancel::Cancel,
        files,
        git::Repo,
        process::{self, Confinement, Environment, Finished, Input, Launch, LineKind},
        redact::Redactor,
        sandbox::Access,
        threads::each_at_once,
    },
    workspace::confinement::{SandboxBuilder, new_hidden_folder, variables},
};

/// A program may unpack or download itself at its first start.
const TIMEOUT: Period = Period::minutes(2);

const MAX_CAUSE_CHARS: usize = 400;

/// It reads one file, writes another, and runs that. It needs no program but the shell.
const READ_WRITE_AND_RUN: &str = "read -r line <given && echo \"$line\" >script && ./script";

/// These start a program from the project's own dependencies.
const PROJECT_RUNNERS: &str = "bun bunx devbox direnv mise nix npm npx pdm pipenv pixi pnpm poetry uv yarn";

/// What a probe has shown of an agent that can be used.
pub struct Fitness {
    pub version: Option<String>,
    /// Why its flags or its session could not be checked, if so.
    pub unchecked: Option<String>,
}

/// Probes each agent in the sandbox that its runs will have, and returns the results in the same order.
pub fn each(repo: &Repo, policy: &WorkspacePolicy, agents: &[&Agent]) -> Result<Vec<Result<Fitness>>> {
    let builder = SandboxBuilder::new(repo, policy, &repo.state_dir()?, &super::home_layouts())?;
    Ok(each_at_once(agents, |agent| probe(repo, policy, builder.as_ref(), agent)))
}

fn probe(repo: &Repo, policy: &WorkspacePolicy, builder: Option<&SandboxBuilder>, agent: &Agent) -> Result<Fitness> {
    // The temporary directory would prove nothing, since everything may write there.
    let folder = new_hidden_folder("probe-")?;
    let workspace = folder.path().join("workspace");
    let directory = folder.path().join("run");
    files::write(&workspace.join("given"), "#!/bin/sh\n")?;
    let script = workspace.join("script");
    files::write(&script, "")?;
    fs::set_permissions(&script, Permissions::from_mode(0o700)).context("cannot make a file runnable")?;
    files::create_private_dir(&directory)?;

    let program = Program { agent, access: ToolAccess::Edit, directory: &directory, workspace: &workspace };
    let wanted = program.wanted_variables();
    let mut env = variables::withheld(policy, &wanted);
    program.add_variables(&mut env);
    let mut confinement = Confinement { repository: repo.common_dir.clone(), ..Confinement::default() };
    if let Some(builder) = builder {
        let mut sandbox = builder.sandbox_for(program.need(), &[&wanted[..], &policy.pass_env].concat());
        sandbox.rules.set(&workspace, Access::Write);
        confinement.variables = builder.variables_for(program.need(), &sandbox, &directory)?;
        confinement.sandbox = Some(sandbox);
    }
    let _homes = program.confine(&mut confinement, &mut env, None)?;

    let probe = Probe { program, env, confinement, log: &folder.path().join("log"), redactor: Redactor::new([]) };
    probe.check_workspace()?;
    let outcome = match program.adapter().protocol {
        Protocol::Command => return Ok(Fitness { version: None, unchecked: None }),
        Protocol::Printing { help, known_version, .. } => probe.check_flags(help, known_version),
        Protocol::Acp(_) => probe.open_a_session(),
    };
    let fitness = match outcome {
        Err(error) if probe.may_need_the_project() => {
            let reason = format!("it may work only among the project's files, and without them {}", error.message);
            return Ok(Fitness { version: None, unchecked: Some(reason) });
        }
        outcome => outcome?,
    };
    probe.check_own_sandbox()?;
    Ok(fitness)
}

struct Probe<'a> {
    program: Program<'a>,
    env: Environment,
    confinement: Confinement,
    log: &'a Path,
    redactor: Redactor,
}

impl Probe<'_> {
    fn check_workspace(&self) -> Result<()> {
        let (finished, _) = self.run(&shell_line(READ_WRITE_AND_RUN))?;
        if finished.ending.is_success() {
            return Ok(());
        }
        let error = self.failure("cannot read, write and run a file in its workspace", &self.cause_of(&finished));
        Err(error.hint("set XDG_STATE_HOME to a folder on a disk where programs may run"))
    }

    fn check_own_sandbox(&self) -> Result<()> {
        // Inside our sandbox it does not use its own.
        if self.confinement.sandbox.is_some() {
            return Ok(());
        }
        let own_sandbox = (self.program.adapter().own_sandbox)(&self.program.agent.profile);
        let Some(arguments) = own_sandbox else { return Ok(()) };
        let (finished, _) = self.run(&[self.program_with(arguments), shell_line(READ_WRITE_AND_RUN)].concat())?;
        if finished.ending.is_success() {
            return Ok(());
        }
        let error = self.failure("can run no command in its own sandbox", &self.cause_of(&finished));
        Err(error.hint(
            "turn this tool's sandbox on again, which replaces it. On Ubuntu, AppArmor may be what refuses bubblewrap. \
             On a machine with nothing to lose, add --dangerously-bypass-approvals-and-sandbox to the profile's `args`",
        ))
    }

    fn check_flags(&self, help_arguments: &[&str], known_version: [u64; 3]) -> Result<Fitness> {
        let (finished, printed) = self.run(&self.program_with(&["--version"]))?;
        if !finished.ending.is_success() {
            return Err(self.failure_to_start(&self.cause_of(&finished)));
        }
        let version = printed.lines().rfind(|line| !line.trim().is_empty()).map(|line| self.shown(line));

        let (_, help) = self.run(&self.program_with(help_arguments))?;
        let Some(missing) = flags::missing_from(&help, self.program.adapter(), self.invocation()) else {
            return Ok(Fitness { version, unchecked: Some("it lists no flags, so they were not checked".into()) });
        };
        if missing.is_empty() {
            return Ok(Fitness { version, unchecked: None });
        }
        // A later version may have a flag and no longer list it. That must not keep anyone from using it.
        if flags::version_in(&printed).is_none_or(|installed| installed >= known_version) {
            return Ok(Fitness { version, unchecked: Some(format!("its help does not list {}", join(missing))) });
        }
        let title = self.program.adapter().title;
        let cause = format!("{} has no {}", version.unwrap_or_default(), join(missing));
        let [major, minor, patch] = known_version;
        let error = self.failure(&format!("runs a version of {title} that is too old"), &cause);
        Err(error.hint(format!("update it to {major}.{minor}.{patch} or later")))
    }

    fn open_a_session(&self) -> Result<Fitness> {
        let Program { workspace, directory, .. } = self.program;
        let adapter = self.program.adapter();
        let invocation = self.invocation();
        let mut spends_nothing = |_: &mut Transcript| false;
        let mut watcher = Watcher::new(adapter, self.confinement.sandbox.as_ref(), &mut spends_nothing);
        let input = watcher.begin_dialogue(invocation, workspace, Errand::Probe).unwrap_or(Input::Nothing);
        let argv = self.program.command_line(None, invocation)?;
        let finished = self.launch(&argv, input, |launch| process::run_with_peer(launch, &mut watcher))?;

        let Watcher { mut transcript, client, refusal, .. } = watcher;
        // `finish` would blame a timeout on a model, and none was asked.
        (adapter.conclude)(&mut transcript, Some(&finished.ending), directory);
        let version = client.and_then(|client| client.version).map(|version| self.shown(&version));
        let Some(fault) = transcript.fault else {
            if transcript.ended {
                return Ok(Fitness { version, unchecked: None });
            }
            return Err(self.failure_to_start(&format!("it opened no session ({})", self.cause_of(&finished))));
        };
        let cause = self.shown(&fault.message);
        match fault.kind {
            // A campaign waits these out.
            FaultKind::Provider | FaultKind::UsageLimit => {
                Ok(Fitness { version, unchecked: Some(format!("it could open no session just now: {cause}")) })
            }
            FaultKind::Login => Err(self.failure("is not logged in", &cause).hint(self.how_to_log_in())),
            _ => Err(self.failure_to_start(&join([cause].into_iter().chain(refusal)))),
        }
    }

    /// Reports whether the project's files choose or hold the program. The probe's workspace has none of them.
    fn may_need_the_project(&self) -> bool {
        let launcher = self.program.launcher(None);
        let program = Path::new(&launcher[0]);
        let is_a_version_managers_shim = program.parent().is_some_and(|folder| folder.ends_with("shims"));
        let is_a_runner = PROJECT_RUNNERS.split_whitespace().any(|runner| program.ends_with(runner));
        let is_in_the_project = script_of(&launcher).is_some_and(|script| Path::new(script).is_relative());
        is_a_version_managers_shim || is_a_runner || is_in_the_project
    }

    fn invocation(&self) -> Invocation<'_> {
        Invocation {
            profile: &self.program.agent.profile,
            role: Role::Implementer,
            access: self.program.access,
            directory: self.program.directory,
            is_sandboxed: self.confinement.sandbox.is_some(),
            session: Session::Throwaway,
            cost_cap: 0.0,
        }
    }

    fn program_with(&self, arguments: &[&str]) -> Vec<String> {
        let mut argv = self.program.launcher(None);
        argv.extend(arguments.iter().copied().map(String::from));
        argv
    }

    /// Runs a command where the agent would run, and returns all that it printed too.
    fn run(&self, argv: &[String]) -> Result<(Finished, String)> {
        let finished = self.launch(argv, Input::Nothing, |launch| process::run(launch, |_, _| LineKind::Progress))?;
        let printed = fs::read(self.log).context("cannot read what an agent printed")?;
        Ok((finished, plain(&printed)))
    }

    fn launch(&self, argv: &[String], input: Input, run: impl FnOnce(&Launch) -> Result<Finished>) -> Result<Finished> {
        run(&Launch {
            argv,
            directory: self.program.workspace,
            env: &self.env,
            input,
            log: self.log,
            timeout: TIMEOUT,
            idle_timeout: None,
            cancel: &Cancel::default(),
            confinement: &self.confinement,
            before: &|_| Ok(()),
        })
    }

    fn cause_of(&self, finished: &Finished) -> String {
        match finished.last_words() {
            Some(words) => format!("{}: {}", finished.outcome(), self.shown(words)),
            None => finished.outcome(),
        }
    }

    fn shown(&self, printed: &str) -> String {
        clip(&one_line(&self.redactor.text(printed)), MAX_CAUSE_CHARS)
    }

    fn how_to_log_in(&self) -> String {
        let program = &self.program.agent.profile.launcher()[0];
        match self.program.adapter().needed_variables {
            [] => format!("run `{program}` and log in, or export its key and list that in the profile's `pass_env`"),
            names => format!("run `{program}` and log in, or export its key. It is given {}", join(names)),
        }
    }

    fn failure_to_start(&self, cause: &str) -> Error {
        let place = if self.confinement.sandbox.is_some() { "cannot start in the sandbox" } else { "cannot start" };
        self.failure(place, cause).hint("mend or update the program, or correct the profile")
    }

    fn failure(&self, what: &str, cause: &str) -> Error {
        Error::environment(format!("profile `{}` {what}: {cause}", self.program.agent.name))
    }
}

fn shell_line(line: &str) -> Vec<String> {
    ["/bin/sh", "-c", line].map(String::from).into()
}
